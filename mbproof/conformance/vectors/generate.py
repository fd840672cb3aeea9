"""Making vectors: each question's precise result, its tolerance, and the mistakes that it hunts."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mbproof.conformance.interface import (
    CONVENTIONS,
    DECISIONS,
    FAMILY_METHODS,
    METHODS,
    Conventions,
    method_names,
    resolve_conventions,
)
from mbproof.conformance.judge import compare
from mbproof.conformance.mistakes.diagnosis import MISTAKES
from mbproof.conformance.vectors import catalogue
from mbproof.conformance.vectors.cases import Kind, RawModel, VectorCase
from mbproof.conformance.vectors.catalogue import Question
from mbproof.conformance.vectors.oracle import Oracle, precise_value
from mbproof.errors import require_at_most
from mbproof.model import Model, ModelLike, model_of
from mbproof.progress import Progress
from mbproof.report.numbers import rounded
from mbproof.verify.compare import Call
from mbproof.verify.conditioning import float_tolerance, rounding_is_negligible

MAX_STATES = 50

# The relative error allowed before conditioning: what an eigensolver gives with room to spare, and
# more where the usual method is a root search, a nest of them, or a difference quotient.
_DIRECT = 1e-9
_RELATIVE = {
    **dict.fromkeys(("theta_of", "conjugate", "kl_mean"), 1e-7),
    **dict.fromkeys(("variance", "statistic", "weights", "characteristic_time"), 1e-6),
    "mixture_threshold": 1e-6,
}
# Ordinary cases also allow an absolute error, in the result's own units, since plain code finds a
# small result as a difference of larger ones.
_FLOOR = 1e-12
_WIDEST_VECTOR = 1e150
_LENIENCE = 10
# The Bernoulli cases have every scene, so the other built-in models take one in this many.
_STRIDE = 5

Plan = list[tuple[Model, Question]]


def cases_for(
    model: ModelLike,
    *,
    level: str = "all",
    only: Iterable[str] | str = (),
    conventions: Conventions | None = None,
    progress: Progress | None = None,
) -> list[VectorCase]:
    """The cases for one model; only those of the level, methods and conventions given."""
    model = model_of(model)
    require_at_most("states in vectors", model.size, MAX_STATES, "test on a smaller model")
    methods = method_names(only) or list(METHODS)
    parts = ["family"] + ["extremes"] * (level != "ordinary")
    parts += ["bandit"] * (bool(set(methods) - set(FAMILY_METHODS)) and model.meets_conditions)
    parts += ["decisions"] * any(method in methods for method in DECISIONS)
    plan = [
        (model, question)
        for question in _questions(model, parts, (), conventions)
        if level in ("all", question.level) and question.method in methods
    ]
    return _answered(plan, progress)


def builtin_cases(progress: Progress | None = None) -> list[VectorCase]:
    """The cases that ship with the package, made afresh."""
    plan = [
        (model, question)
        for model, parts, flags in catalogue.builtin_models()
        for question in _questions(model, parts.split(), flags)
    ]
    refusals = [
        VectorCase(
            f"make/{model.name}", "invalid", "make", model, [], "refused", flags=(model.name,)
        )
        for model in catalogue.INVALID_MODELS
    ]
    return _answered(plan, progress) + refusals


def _questions(
    model: Model, parts: list[str], flags: tuple[str, ...], conventions: Conventions | None = None
) -> Iterator[Question]:
    groups: list[Iterable[Question]] = [catalogue.special_questions(part) for part in parts]
    if "family" in parts:
        groups.append(catalogue.family_questions(model))
    if {"family", "unrounded"} & set(parts) and not flags and catalogue.Scale(model).varies:
        groups.append(catalogue.unrounded_questions(model))
    if "extremes" in parts:
        groups.append(catalogue.extreme_family_questions(model))
    if "start" in parts:
        groups.append(_decision_questions(model, _constant(model), parts, conventions))
    if "bandit" in parts:
        constant = _constant(model)
        groups += [catalogue.bandit_questions(model), catalogue.threshold_questions(constant)]
        groups += [catalogue.extreme_bandit_questions(model)] * ("extremes" in parts)
        if "decisions" in parts:
            groups.append(_decision_questions(model, constant, parts, conventions))
    for question in (question for group in groups for question in group):
        level = "extreme" if question.level == "ordinary" else question.level
        yield replace(question, level=level, flags=question.flags or flags) if flags else question


def _decision_questions(
    model: Model, constant: float, parts: list[str], conventions: Conventions | None
) -> Iterator[Question]:
    """For these conventions, or for all."""
    from mbproof.conformance.vectors import histories, scenes  # these load Numba
    from mbproof.numeric import Family

    family, stride = Family(model), _STRIDE if "thinned" in parts else 1
    wanted = {name: (value,) for name, value in conventions.items()} if conventions else CONVENTIONS
    for first_reward in wanted["first_reward"]:
        oracle = Oracle(model, resolve_conventions({"first_reward": first_reward}))
        staged = scenes.Scenes(oracle, family, constant, stride)
        yield from staged.first_decisions()
        if "decisions" in parts:
            yield from histories.sampling_questions(oracle, family, constant)
            yield from histories.stopping_questions(oracle, family, constant, wanted["threshold"])
            yield from staged.forced_exploration()
            yield from staged.tracking()
            yield from staged.close_answers(wanted["threshold"])
    if "decisions" in parts:
        yield from staged.clear_answers()


def _constant(model: Model) -> float:
    if model.explicit_constant is not None:
        return float(model.explicit_constant.value)
    from mbproof.bandit.rule import constant_bound

    return _rounded_up(constant_bound(model))


def _answered(plan: Plan, progress: Progress | None) -> list[VectorCase]:
    raw_models = {model.name: catalogue.raw_model(model) for model in dict(plan)}
    # A large model's family keeps few solves, so all methods at one argument go together.
    order = sorted(range(len(plan)), key=lambda i: (plan[i][0].name, str(plan[i][1].args[:1])))
    made = {}
    for done, index in enumerate(order, 1):
        model, question = plan[index]
        made[index] = _case(model, raw_models[model.name], question)
        if progress:
            progress(done, len(plan))
    cases: dict[str, VectorCase] = {}
    for _, case in sorted(made.items()):
        if case:
            cases.setdefault(case.id, case)
    return list(cases.values())


def _case(model: Model, raw: RawModel, question: Question) -> VectorCase | None:
    """None if stopping and going on are both right, or floats cannot hold the result."""
    method, args = question.method, list(question.args)
    case = VectorCase(question.id(raw.name), question.level, method, raw, args)
    case = replace(case, when=question.when, flags=question.flags)
    if question.level == "invalid":
        return replace(case, check="refused")
    oracle = Oracle(model, resolve_conventions({k: v[0] for k, v in question.when.items()}))
    expected = oracle(method, *args)
    if method in DECISIONS:
        if not question.when:  # it must hold under every convention
            loosest = [
                oracle.declaring(first_reward=value, threshold="other")
                for value in CONVENTIONS["first_reward"]
            ]
            expected = list(dict.fromkeys(arm for rule in loosest for arm in rule(method, *args)))
        if method == "answer" and len(expected) > 1:
            return None
        at_end = set(oracle.state(*args[:2]).means) & set(model.mean_range)
        case = replace(case, flags=case.flags + ("end_of_range",) * bool(at_end))
        return _flagged(replace(case, check="one_of", expected=expected), oracle)
    check: Kind = "at_least" if method == "mixture_threshold" else "value"
    if method in ("left_vector", "right_vector"):
        check = "up_to_scale"
        if not 1 / _WIDEST_VECTOR < expected.min() <= expected.max() < _WIDEST_VECTOR:
            return None
    relative = _RELATIVE.get(method, _DIRECT)
    if question.lenient:
        relative = rounded(relative * _LENIENCE, 6)
    absolute = _absolute(model, question, np.ravel(expected), relative)
    expected = np.asarray(expected).tolist()
    case = replace(case, check=check, expected=expected, relative=relative, absolute=absolute)
    return _flagged(case, oracle)


def _absolute(
    model: Model, question: Question, expected: Any, relative: float
) -> float | tuple[float, ...]:
    """The floor, and the effect of rounding the inputs wherever that is not negligible."""
    method, args, allowed = question.method, question.args, relative * np.abs(expected)
    span, size = float(np.ptp(model.float_f)), float(np.abs(model.float_f).max())
    floor = {
        "mean": _FLOOR * size,
        "variance": _FLOOR * size**2,
        "theta_of": 1e4 * _FLOOR / span,
        "statistic": 10 * _FLOOR * sum(args[::2]) if method == "statistic" else 0,
    }.get(method, _FLOOR)
    # A result of exactly 0 has no digits to compare, at either level.
    lenient = question.level == "ordinary" or _is_plain_zero(question, allowed)
    floor = _rounded_up(floor) if lenient else 0.0
    if method in ("threshold", "explicit_constant", "mixture_threshold"):
        return floor

    def evaluate(family: Any, *moved: Any) -> Any:
        whole = (args[0], moved[0], args[2], moved[1]) if method == "statistic" else moved
        return precise_value(family, method, *whole)

    call = Call(method, args[1::2] if method == "statistic" else args)
    limits = (allowed + floor) / 10
    if rounding_is_negligible(model, call, expected.tolist(), limits.tolist(), evaluate=evaluate):
        return floor
    effects = np.array(float_tolerance(model, call, evaluate=evaluate).absolute, float)
    if np.all((effects <= limits) | np.isinf(allowed)):
        return floor
    entries = tuple(_rounded_up(floor + effect) for effect in effects.tolist())
    return entries if len(entries) > 1 else entries[0]


def _is_plain_zero(question: Question, allowed: Any) -> bool:
    underflows = "overflow" in question.flags
    return not underflows and not allowed.any()


def _rounded_up(value: float) -> float:
    """To two digits, of which the noise in a float's last bits decides none."""
    return rounded(value * (1 - 1e-15), 2, "up")


def _flagged(case: VectorCase, oracle: Oracle) -> VectorCase:
    """Add every known mistake that fails the case; an extreme case hunts its own hazard."""
    if case.level != "ordinary" and case.check != "one_of":
        return case
    flags = dict.fromkeys(case.flags)
    for mistake in MISTAKES:
        if case.method not in mistake.methods or mistake.flag in flags:
            continue
        result = mistake.result(oracle, case.method, case.args)
        if result is None:
            continue
        if case.check == "one_of":
            caught = not set(result) & set(case.expected)
        else:
            caught = not compare(case, result, case.expected).passed
        if caught:
            flags[mistake.flag] = None
    return replace(case, flags=tuple(flags) or (_plain_flag(case),))


def _plain_flag(case: VectorCase) -> str:
    if case.check == "at_least":
        return "threshold_too_low"
    return "wrong_decision" if case.check == "one_of" else "inaccuracy"
