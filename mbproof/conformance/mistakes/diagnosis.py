"""Which known mistake, if any, explains a method's failures."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from statistics import median

from mbproof.conformance.interface import DECISIONS, Conventions
from mbproof.conformance.judge import CaseResult, Status, compare
from mbproof.conformance.mistakes.bandit import BANDIT_MISTAKES, PAIRED_MISTAKES
from mbproof.conformance.mistakes.family import FAMILY_MISTAKES
from mbproof.conformance.mistakes.known import Mistake
from mbproof.conformance.vectors.cases import VectorCase
from mbproof.conformance.vectors.oracle import Oracle
from mbproof.errors import InputError
from mbproof.model import Model
from mbproof.verify.compare import entries

ResultsOf = Callable[[str], Sequence[CaseResult]]
MISTAKES = (*FAMILY_MISTAKES, *BANDIT_MISTAKES)

# A mistake must explain this many wrong values, small and large, or else every decision.
_SAMPLE = 5
_MATCH_TOLERANCE = 1e-6
_HAZARDS = {
    "inexact_mean": "a float mean of equal rewards that falls just outside their range: clip it",
    "end_of_range": "a mean at an end of its range, where every run begins",
    "near_end": "a mean near an end of its range",
    "beyond_range": "a mean beyond its range",
    "overflow": "overflow",
    "tiny_entries": "tiny entries",
    "cancellation": "cancellation",
    "close_means": "close means",
    "tied_means": "tied means",
    "periodic": "a periodic chain",
    "nearly_decomposable": "a nearly decomposable chain",
    "conditions_fail": "a model that fails the generator conditions",
}


def diagnose(method: str, results_of: ResultsOf, conventions: Conventions) -> str:
    """What explains one method's failures; empty if nothing known does."""
    ordered = sorted(results_of(method), key=lambda result: result.case.size)
    failed = [o for o in ordered if o.status == Status.FAILED and o.case.check != "refused"]
    failed = [result for result in failed if result.case.level == failed[0].case.level]
    if not failed:
        return ""
    if all(result.finding == "infinity lost in JSON" for result in failed):
        return "null for an infinite result: write it as text, or declare infinity=null"
    wrong = [result for result in failed if result.finding in ("wrong value", "wrong decision")]
    if wrong and (places := _places_printed(wrong)):
        return (
            f"rounded to {places} decimal places; write 17 digits, as with %.17g, or "
            "digits = I(17) in R's jsonlite"
        )
    for suspects in (MISTAKES, PAIRED_MISTAKES) if wrong else ():
        if found := _matching(suspects, wrong, ordered, conventions):
            return "matches " + "; or ".join(mistake.explanation for mistake in found)
    if all("uncounted_arm" in result.case.flags for result in failed):
        return "fails while an arm has N = 0: a history need not follow your sampling rule"
    if wrong and method == "answer":
        return _wrong_answers(wrong, results_of, conventions)
    if wrong and method == "next_arm":
        return _wrong_pulls(wrong, results_of, conventions)
    if wrong and method == "weights" and all(map(_is_reordered, wrong)):
        return "the right weights in another order: they must follow the order of the means"
    hazards = [[flag for flag in result.case.flags if flag in _HAZARDS] for result in failed]
    if all(hazards):
        met = {flags[0] for flags in hazards}
        return "fails on " + "; ".join(text for flag, text in _HAZARDS.items() if flag in met)
    errors = [result.error for result in wrong] or [math.inf]
    if max(errors) < 0.5 and _only_unrounded_fail(wrong, ordered):
        return "right only at round arguments, as with a cache or a table keyed on rounded ones"
    if max(errors) < 1e-2:
        return (
            f"right to about {round(-math.log10(max(errors)))} digits only, as with a loose solver "
            "tolerance, finite differences, single precision, or a cache on rounded arguments"
        )
    # An approximation is a little off nearly everywhere; a fault in a special case is not.
    if median(errors) < 0.05 and len(wrong) > sum(o.status == Status.PASSED for o in ordered):
        return "mostly within 5%, as with a loose solver tolerance or an approximation"
    return ""


def _wrong_answers(wrong: list[CaseResult], results_of: ResultsOf, conventions: Conventions) -> str:
    """The symptom, and where to look given what the subject's other methods got right."""
    early = any(result.case.expected == [None] for result in wrong)
    late = any(result.value is None for result in wrong)
    if any(result.case.expected != [None] and result.value is not None for result in wrong):
        return "stops with an arm that does not have the greatest mean"
    symptom = "stops too early, so the guarantee on the error may be lost"
    if late:
        symptom = "stops now too early and now too late" if early else "stops too late"
    statuses = {part: _statuses(results_of(part)) for part in ("statistic", "threshold")}
    if faulty := [part for part, seen in statuses.items() if Status.FAILED in seen]:
        return f"{symptom}; fix {' and '.join(faulty)} first"
    # A higher threshold misses every stop that has Z just over β, and no other.
    close_stops = [o for o in results_of("answer") if "threshold" in o.case.when]
    close_stops = [o for o in close_stops if o.case.expected != [None]]
    is_higher = not early and Status.PASSED not in _statuses(close_stops) | statuses["threshold"]
    is_declared = conventions["threshold"] in ("mixture", "other")
    if is_higher and not is_declared and all(result.case.when for result in wrong):
        return (
            f"{symptom}, as when it tests before the last pull is counted, or has a threshold of "
            "its own; only for the second, declare threshold=other"
        )
    return (
        f"{symptom}; check the N, means, t and settings that go into Z and β, "
        "and that every rival is tested afresh after every pull"
    )


def _wrong_pulls(wrong: list[CaseResult], results_of: ResultsOf, conventions: Conventions) -> str:
    """Which clause of the sampling rule the failures fall under."""
    try:
        forced = {_oracle(o.case, conventions).state(*o.case.args).explores for o in wrong}
    except (InputError, LookupError):  # a file of vectors may hold anything
        return ""
    if forced == {True}:
        return "wrong only where a pull is forced: the least N is due while under 1 or √t − K/2"
    if True in forced:
        return ""
    if Status.FAILED in _statuses(results_of("weights")):
        return "wrong only where it should track w*; fix weights first"
    return (
        "wrong only where it should track w*: check N and the means, that it takes the argmax of "
        "w* − N/t at the present means, and that it forces no pull while every N ≥ √t − K/2"
    )


def _statuses(results: Sequence[CaseResult]) -> set[Status]:
    return {result.status for result in results if result.case.level == "ordinary"}


def _is_reordered(result: CaseResult) -> bool:
    if result.error == math.inf:
        return False
    return compare(result.case, sorted(result.value), sorted(result.case.expected)).passed


def _only_unrounded_fail(wrong: list[CaseResult], all_of: list[CaseResult]) -> bool:
    """Whether some cases with short arguments were asked, and no such case is wrong."""

    def is_round(result: CaseResult) -> bool:
        return all(value == round(value, 2) for _, value in entries(result.case.args))

    asked = [r for r in all_of if r.status == Status.PASSED and is_round(r)]
    return len(asked) >= _SAMPLE and not any(map(is_round, wrong))


def _places_printed(wrong: list[CaseResult]) -> int | None:
    """The number of decimal places, if each wrong value is the right one rounded to them."""
    if any(result.case.check != "value" or result.error == math.inf for result in wrong):
        return None
    values = [value for result in wrong for _, value in entries(result.value)]
    truths = [value for result in wrong for _, value in entries(result.case.expected)]
    for places in range(2, 12):
        if all(value == round(value, places) for value in values):
            gap = max(abs(value - truth) for value, truth in zip(values, truths, strict=True))
            return places if gap <= 0.51 * 10.0**-places else None
    return None


def _matching(
    suspects: Sequence[Mistake],
    wrong: list[CaseResult],
    all_of: list[CaseResult],
    conventions: Conventions,
) -> list[Mistake]:
    method = wrong[0].case.method
    evidence = wrong[:: math.ceil(len(wrong) / _SAMPLE)]
    if method in DECISIONS:  # so few results are possible that a sample could match by chance
        right = [o for o in all_of if o.status == Status.PASSED and o.case.check == "one_of"]
        evidence = wrong + right
    found = []
    for mistake in suspects:
        if method in mistake.methods and all(_explains(mistake, o, conventions) for o in evidence):
            found.append(mistake)
            if method not in DECISIONS:
                break
    return found if len(found) <= 2 else []  # else there is too little evidence to choose


def _explains(mistake: Mistake, result: CaseResult, conventions: Conventions) -> bool:
    case = result.case
    try:
        value = mistake.result(_oracle(case, conventions), case.method, case.args)
    except (InputError, LookupError):  # a file of vectors may hold anything
        return False
    if value is None:
        return False
    if case.check == "one_of":
        return result.value in value
    # Far nearer to the mistake than to the truth, or any small error would match a small mistake.
    match = compare(case, result.value, value, _MATCH_TOLERANCE)
    return match.passed and min(float(match.error), match.excess) < result.error / 100


def _oracle(case: VectorCase, conventions: Conventions) -> Oracle:
    model = case.model
    return _cached_oracle(tuple(map(tuple, model.P)), tuple(model.f), tuple(conventions.items()))


@lru_cache(32)
def _cached_oracle(
    P: tuple[tuple[float, ...], ...], f: tuple[float, ...], conventions: tuple[tuple[str, str], ...]
) -> Oracle:
    return Oracle(Model(P, f), dict(conventions))
