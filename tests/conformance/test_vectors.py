import json
import math
import zlib
from dataclasses import replace
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from hypothesis import given, settings

from examples.textbook import Textbook
from mbproof import InputError, Model, PreciseFamily, load, strategies
from mbproof.conformance.interface import METHODS, resolve_conventions
from mbproof.conformance.mistakes.diagnosis import MISTAKES
from mbproof.conformance.run import Settings, run_cases
from mbproof.conformance.subjects.in_process import InProcess
from mbproof.conformance.vectors.cases import select
from mbproof.conformance.vectors.document import (
    BUILTIN_PATH,
    SCHEMA_PATH,
    builtin_vectors,
    read_vectors,
    vectors_text,
)
from mbproof.conformance.vectors.generate import builtin_cases, cases_for
from mbproof.verify.compare import Call
from mbproof.verify.conditioning import float_tolerance, rounding_is_negligible

SAMPLES = Path(__file__).with_name("samples")
CASES = {case.id: case for case in builtin_vectors()}


def test_the_shipped_vectors_are_what_the_precise_tier_gives():
    """After a change: mbproof vectors --all-conventions --recompute -o <the shipped file>."""
    assert vectors_text(builtin_cases()).split("\n") == BUILTIN_PATH.read_text().split("\n")


def test_the_shipped_vectors_follow_the_schema():
    jsonschema.Draft202012Validator.check_schema(json.loads(SCHEMA_PATH.read_text()))
    assert read_vectors(BUILTIN_PATH) == list(builtin_vectors())
    assert {case.method for case in builtin_vectors()} == set(METHODS)


def test_version_1_vectors_open_and_their_ids_still_mean_the_same():
    old = read_vectors(SAMPLES / "vectors-1.json")
    assert {case.check for case in old} == {"value", "up_to_scale", "at_least", "one_of", "refused"}
    for case in old:
        now = CASES[case.id]
        assert (now.model, now.args, now.expected) == (case.model, case.args, case.expected)


def test_every_released_case_is_unchanged():
    """The sample has each id with a checksum of all but the flags, to which mistakes get added."""
    shipped = json.loads(BUILTIN_PATH.read_text())
    for case in shipped["cases"]:
        if case["id"].endswith("/skipped,apart,2,2,2"):  # it depends on how t is counted
            assert case["level"] == "extreme"
            case["level"] = "ordinary"
    sums = {
        case["id"]: zlib.crc32(
            repr([shipped["models"][case["model"]], case | {"flags": 0}]).encode()
        )
        for case in shipped["cases"]
    }
    released = dict(map(str.split, (SAMPLES / "released-cases.txt").read_text().splitlines()))
    assert {case_id: f"{sums[case_id]:x}" for case_id in released} == released


@pytest.mark.parametrize(
    ("case_id", "value"),
    [
        ("kl_rate/two_state/10,10.0000001", 7.57e-20),
        ("stationary/weak_link/0", [8 / 17, 6 / 17, 3 / 17]),
        ("stationary/periodic/0", [1 / 8, 4 / 8, 3 / 8]),
        ("log_perron/flip/2", 1),
        ("explicit_constant/equal_rows", 1),
        ("kl_mean/bernoulli/0,0.25", math.log(4 / 3)),
        ("kl_mean/bernoulli/1,1", 0),
        ("kl_mean/bernoulli/0.25,0", math.inf),
        ("characteristic_time/bernoulli/0.5,0.45,0.43,0.4", 989.792140262),
        ("characteristic_time/bernoulli/0.5,0.49,0.3", 20009.83),
        ("characteristic_time/bernoulli/0.5,0.499999", 2e12),
        ("characteristic_time/bernoulli/0.5,0.2,0", 21.322),
        ("characteristic_time/bernoulli/1,0", 1.4427),
        ("characteristic_time/bernoulli/0.5,0,0", 6.9521),
        ("characteristic_time/bernoulli/1,0,0", 2.0781),
        ("characteristic_time/bernoulli/0.5,0.5,0.4", math.inf),
        ("weights/bernoulli/0.5,0.499999", [0.5, 0.5]),
    ],
)
def test_known_values(case_id, value):
    assert CASES[case_id].expected == pytest.approx(value, rel=5e-4, abs=0)


def test_every_known_mistake_is_hunted_at_the_ordinary_level():
    hunted = {
        (f, case.method) for case in select(builtin_vectors(), level="ordinary") for f in case.flags
    }
    missed = {(m.flag, method) for m in MISTAKES for method in m.methods} - hunted
    assert {flag for flag, _ in missed} == {"clipped_means", "time_off_by_one"}
    assert "time_off_by_one" in CASES["next_arm/bernoulli/skipped,starved,23,13,6"].flags
    assert ("clipped_means", "statistic") in hunted


def test_an_ill_conditioned_case_allows_for_the_rounding_of_its_inputs():
    case = CASES["kl_rate/two_state/10,10.0000001"]
    effect = 2 * math.ulp(10) / 1e-7
    assert 10 * effect < case.absolute / case.expected < 1000 * effect
    assert CASES["kl_rate/two_state/0.5,0"].absolute == 1e-12


@pytest.mark.parametrize(("arguments", "negligible"), [((1, 0), True), ((1, 1.0000001), False)])
def test_one_probe_tells_whether_rounding_matters(arguments, negligible):
    model, call = load("four_state"), Call("kl_rate", arguments)
    value = float(call.on(PreciseFamily(model)))
    assert rounding_is_negligible(model, call, [value], [1e-10 * value]) == negligible
    assert (float_tolerance(model, call).absolute[0] < 1e-10 * value) == negligible


@settings(max_examples=4)
@given(strategies.models("positive", max_states=4))
def test_textbook_code_passes_the_ordinary_cases_of_any_mild_model(model):
    mixed = Model((model.float_P + 1 / model.size) / 2, model.exact_f, normalize=True)
    methods = {"transition", "right_vector", "variance", "kl_rate", "log_perron"}
    cases = cases_for(mixed, level="ordinary", only=methods)
    report = run_cases(InProcess(Textbook), cases, Settings(require=methods))
    assert [str(result) for result in report.failures] == [] and report.passed


def test_a_model_of_the_users_gets_possible_histories_that_stop_only_at_their_end():
    from examples.float_tier import FloatTier

    model = load("land_of_oz", f=[0.1, 0.2, 0.3])
    conventions = resolve_conventions()
    cases = cases_for(model, level="ordinary", only="answer next_arm", conventions=conventions)
    assert run_cases(InProcess(FloatTier), cases, Settings(require="answer next_arm")).passed
    assert run_cases(InProcess(Textbook), select(cases, patterns=["answer/*,paper,*"])).passed
    for case in cases:
        arms, history = case.args[:2]
        for arm in range(arms):
            path = [reward for pulled, reward in history if pulled == arm]
            assert (0.2, 0.2) not in zip(path, path[1:], strict=False)  # noqa: RUF007
    subject = FloatTier(model.float_P, model.float_f)
    stops = [case for case in cases if "skipped,paper" in case.id and case.expected != [None]]
    assert stops
    for arms, history, *rest in (case.args for case in stops):
        ends = range(len(history) - 10, len(history))
        assert all(subject.answer(arms, history[:end], *rest) is None for end in ends)


def test_the_largest_model_gets_cases():
    model = Model(np.random.default_rng(0).integers(1, 9, (50, 50)), normalize=True)
    cases = cases_for(model, level="ordinary", only="log_perron left_vector variance")
    assert run_cases(InProcess(Textbook), cases).passed


def test_a_model_that_fails_the_conditions_gets_no_bandit_cases():
    assert cases_for(load("hamilton"), only="bandit") == []


def test_too_large_a_model_is_refused():
    with pytest.raises(InputError, match="limit of 50"):
        cases_for(Model(np.full((51, 51), 1 / 51)))


ONE = CASES["stationary/two_state/0"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", "not a file of vectors"),
        (vectors_text([ONE]).replace('"version":1', '"version":2'), "upgrade"),
        (vectors_text([ONE, ONE]), "given twice"),
        (vectors_text([ONE]).replace('"model":"two_state"', '"model":"x"'), "not under models"),
        (vectors_text([replace(ONE, args=[])]), r"cases\[0\].args"),
        (vectors_text([replace(ONE, expected="2**3")]), "expected"),
        (vectors_text([replace(ONE, absolute=(1e-9,))]), "one tolerance for each entry"),
        (vectors_text([ONE]).replace("1e-09", "NaN"), "NaN"),
        (vectors_text([ONE]).replace("1e-09", "1e999"), "finite"),
        (vectors_text([ONE]).replace('"check"', '"args":[1],"check"'), "twice"),
    ],
)
def test_damaged_vectors_are_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "v.json").write_text(text)
    with pytest.raises(InputError, match=message):
        read_vectors(tmp_path / "v.json")
