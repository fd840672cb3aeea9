"""Every public function that takes a model gives the same result for a family of any tier."""

import inspect

import pytest

import mbproof
from mbproof import ExactFamily, Family, PreciseFamily, load
from mbproof.conformance.testing import conformance_tests

MODEL = load("two_state", parameters={"p": "3/10", "q": "2/5"})
MEANS = [0.8, 0.2]
STATES = [0, 1, 1, 0, 0, 1] * 5
PULLS = [(0, 1), (1, 0), (0, 1), (1, 0)]


def simulate_rules(given):
    rules = [mbproof.make_rule(MODEL, 0.1)]
    return mbproof.simulate_rules(given, rules, MEANS, runs=3)[0].stopping_times.tolist()


def simulate(given):
    members = mbproof.simulate(given, MEANS, 0.1, runs=3)
    chains = mbproof.simulate(chains=[given, [[0.1, 0.9], [0.1, 0.9]]], runs=1, max_pulls=50)
    return members.stopping_times.tolist(), chains.means.tolist()


CALLS = {
    "BestArm": lambda m: mbproof.BestArm(2, [0, 1], allowed=m).next_arm(),
    "ExactFamily": lambda m: ExactFamily(m).mean(0),
    "Family": lambda m: Family(m).mean(1.0),
    "PreciseFamily": lambda m: PreciseFamily(m).mean(1),
    "TrackAndStop": lambda m: mbproof.TrackAndStop(m, 2, 0.1).rule,
    "audit_trace": lambda m: str(mbproof.audit_trace(PULLS, m, 0.1, unfinished=True)),
    "check_claim": lambda m: mbproof.check_claim(m, "mean(0) == 3/7").verdict,
    "compare_arms": lambda m: str(mbproof.compare_arms([STATES, STATES], [0, 1], allowed=m)),
    "constants": mbproof.constants,
    "derive_family": lambda m: mbproof.derive_family(m).checks,
    "make_rule": lambda m: mbproof.make_rule(m, 0.1),
    "mean_interval": lambda m: mbproof.mean_interval(STATES, [0, 1], allowed=m).upper,
    "optimal_allocation": lambda m: round(
        float(mbproof.optimal_allocation(m, MEANS).weights[0]), 9
    ),
    "prove_two_state": mbproof.prove_two_state,
    "simulate": simulate,
    "simulate_rules": simulate_rules,
    "steps_for_tail": lambda m: mbproof.steps_for_tail(m, "4/5", 0.01),
    "study_tail": lambda m: str(mbproof.study_tail(m, "4/5", n=10)),
    "sum_table": lambda m: mbproof.sum_table(m, 3).weights.tolist(),
    "sum_tables": lambda m: [table.sums for table in mbproof.sum_tables(m, 3)],
    "tail_bounds": lambda m: mbproof.tail_bounds(m, "4/5"),
    "tail_probability": lambda m: mbproof.tail_probability(m, 10, "4/5"),
    "verify_claims": lambda m: mbproof.verify_claims(m, "convexity").findings,
    "conformance_tests": lambda m: (
        conformance_tests(lambda P, f: None, model=m, only="mean").pytestmark[0].args
    ),
}


def test_every_public_function_of_a_model_is_tried():
    for name in set(mbproof.__all__) - set(CALLS) - {"InputError", "Verdict"}:
        arguments = inspect.signature(getattr(mbproof, name)).parameters
        assert not {"model", "family", "allowed"} & set(arguments), name


@pytest.mark.parametrize("name", CALLS)
def test_a_family_stands_for_its_model(name):
    expected = CALLS[name](MODEL)
    for tier in (ExactFamily, PreciseFamily, Family):
        assert CALLS[name](tier(MODEL)) == expected
