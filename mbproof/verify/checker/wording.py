"""The words for an outcome, which the terminal, notebooks and the lemma share."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from mbproof.model import Model
from mbproof.model.numbers import exact_text, to_exact
from mbproof.report.blocks import Math, Strong
from mbproof.report.numbers import interval, number, number_text
from mbproof.report.renderers.escape import escape, latex_text
from mbproof.report.values import value
from mbproof.report.verdict import Verdict
from mbproof.verify.checker.best import Best
from mbproof.verify.checker.deciding import CHECKED_DIGITS, Outcome
from mbproof.verify.checker.language import read_expression
from mbproof.verify.checker.notation import RELATIONS, definitions, formula, membership, name_of
from mbproof.verify.checker.points import Reading
from mbproof.verify.checker.problem import Problem, Values

Words = tuple[str | Math, ...]
_MAX_WRITTEN_STATES = 10
# In characters; `value` may round a longer fraction.
_MAX_FRACTION = 19
_POINTS_SHOWN = 4


@dataclass(frozen=True)
class Wording:
    """`heading` and `findings` stand round the formula on a screen.

    In the lemma, `setting` comes first, and `opening` and `closing` stand round the formula.
    """

    formula: tuple[Math, Math]
    heading: Words
    findings: Words
    setting: str
    opening: Words
    closing: Words


def wording_of(problem: Problem, outcome: Outcome, best: Best | None) -> Wording:
    statement, verdict, reading = problem.statement, outcome.verdict, outcome.reading
    names = [*problem.values, str(problem.best)]
    left, right = (formula(side, names) for side in (statement.left, statement.right))
    right = Math(f"{statement.relation} {right}", f"{RELATIONS[statement.relation]} {right.latex}")
    scope, given = _scope(problem, outcome), dict(problem.fixed)
    opening: Words = (*scope, ",") if scope else ("We have",)
    findings: Words = ()
    closing: Words = ()
    if reading:
        at = _assignments(plain_values(problem, reading.values), " at ")
        whatever = (
            (", as for every ", "positive " * best.is_positive, name_of(names[-1])) if best else ()
        )
        findings = ("It fails", *at, *whatever, ": ", *_sides(reading))
        findings += (". The precise tier confirms this.",)
        opening, closing = ("It is not true", *at, " that"), ("There ", *_sides(reading), ".")
    elif best:
        findings, closing = _about_constant(names[-1], best)
        if best.holds is not None:
            given = {names[-1]: best.holds} | given
            opening = (
                *_assignments({names[-1]: best.holds}, "With "),
                " and" * bool(scope),
                *scope,
                ",",
            )
    elif verdict is Verdict.CHECKED:
        varying = ({name: point[name] for name in problem.domains} for point in outcome.points)
        points = [_assignments(plain_values(problem, point), "; ") for point in varying]
        accuracy = number(Fraction(1, 10**CHECKED_DIGITS))
        agree = "agree to within ", accuracy, ", relatively where they exceed 1"
        more = len(points) - _POINTS_SHOWN
        findings = (
            "No exact proof was found. The sides ",
            *agree,
            *_listed(points[:_POINTS_SHOWN]),
        )
        findings += (f"; and at {more} more points" * (more > 0), ".")
        opening = ("Numerically,",)
        closing = ("Precisely, the sides ", *agree, *_listed(points), ".")
    if best and best.is_out_of_reach and not reading:
        findings += (" It may be that no constant will do.",)
    elif verdict is Verdict.UNDECIDED:
        findings += (" " * bool(findings), *_why_undecided(problem, outcome))
    elif outcome.open_ends:
        findings += (" " * bool(findings), "The ends are left out: a side may be undefined there.")
    is_shown = verdict in (Verdict.PROVED, Verdict.CERTIFIED) or not scope
    heading: Words = Strong(verdict.capitalize()), "" if is_shown else ". It was claimed", *scope
    heading += (*_assignments(given, ", with "), ":")
    return Wording((left, right), heading, findings, _setting(problem, names), opening, closing)


def plain_values(problem: Problem, values: Values) -> dict[str, Any]:
    """What the user gave or left to vary: whole numbers, fractions, and text for all else."""
    names = [*problem.ranges, *problem.free_parameters, *problem.given_parameters, problem.best]
    known = {name: values[name] for name in names if name in values}
    return {name: _plain(x) for name, x in known.items()}


def _plain(known: Any) -> Any:
    if known.is_Rational:
        return int(known) if known.is_Integer else to_exact(known)
    return exact_text(known)


def exactly(known: Any) -> Math:
    """As a decimal if that is exact and short."""
    if not isinstance(known, int | Fraction):
        return formula(read_expression(known if isinstance(known, str) else exact_text(known)))
    if Fraction(number_text(known, 20)) == known:
        return number(Fraction(known), 20)
    return Math(str(known), str(known))


def _scope(problem: Problem, outcome: Outcome) -> Words:
    ranges = dict(problem.ranges)
    ranges |= {name: replace(ranges[name], is_open=(True, True)) for name in outcome.open_ends}
    shown = {name: membership(name, extent) for name, extent in ranges.items()}
    words = _joined([m for name, m in shown.items() if name in problem.domains], " for all ")
    if free := problem.free_parameters:
        words += _joined(map(name_of, free), ", and all " if words else " for all ")
        entries = "entries" if problem.model.is_positive else "non-zero entries"
        words += (f" that keep the {entries} of ", Math("P", "P"), " positive")
    singles = (m for name, m in shown.items() if name not in problem.domains)
    words += _joined(singles, ", at " if words else " at ")
    is_partial = outcome.verdict is Verdict.PROVED and not outcome.is_defined
    return words + (", wherever both sides are defined",) * is_partial


def _about_constant(name: str, best: Best) -> tuple[Words, Words]:
    """For a screen, and for the lemma."""
    if best.fails is None:
        return ("No value of ", name_of(name), " was shown to be too good."), ()
    relation, limit = "<" if best.direction > 0 else ">", exactly(best.fails)
    beyond = Math(f"{name} {relation} {limit}", f"{name_of(name).latex} {relation} {limit.latex}")
    positive = "positive " * best.is_positive
    failure = "It fails for every ", positive, beyond, "."
    if best.holds is None:
        return failure, ()
    ends = interval(min(best.fails, best.holds), max(best.fails, best.holds), 16)
    kind = "The smallest " if best.direction > 0 else "The largest "
    places = _joined((_tight(*pair) for pair in best.tight.items()), "; it is tight at ")
    return (kind, positive, name_of(name), " lies in ", ends, *places, "."), failure


def _tight(name: str, place: float) -> Math:
    signs = ("→", r"\to") if math.isinf(place) else ("≈", r"\approx")
    sign, latex = ("=", "=") if isinstance(place, int) else signs
    shown = number(place, 3)
    return Math(f"{name} {sign} {shown}", f"{name_of(name).latex} {latex} {shown.latex}")


def _why_undecided(problem: Problem, outcome: Outcome) -> Words:
    if outcome.undefined:
        failure, point = outcome.undefined
        if point is None:
            return (f"It was not shown to be defined: it may be that {failure}.",)
        at = _assignments(plain_values(problem, point), " at ") if point else (" throughout",)
        hint = " Narrow the range; a round bracket, as in (0:1], leaves an end out."
        return "It is not defined", *at, f": {failure}.", hint * bool(problem.domains)
    cause = "The sides come too close to tell apart, or grow too large."
    if outcome.ran_out:
        cause = "Interrupted." if outcome.interrupted else "The work ran out; --effort allows more."
    spans = [
        Math(f"{name} in {interval(*ends)}", rf"{name_of(name).latex} \in {interval(*ends).latex}")
        for name, ends in outcome.remaining(problem).items()
    ]
    return cause, *_joined(spans, " What is left lies within "), "." * bool(spans)


def _sides(reading: Reading) -> Words:
    sides = reading.left, reading.right
    left, right = (side.ball if side.is_bounded else float(side.low) for side in sides)
    if reading.sign == 0:
        return "both sides are ", number(left if reading.left.sign else 0)
    digits = next((d for d in (6, 12, 20) if number_text(left, d) != number_text(right, d)), 0)
    if not digits:
        gap = number(abs(reading.margin).ball, 3)
        return "the sides are about ", number(left), ", and differ by ", gap
    return "the left side is ", number(left, digits), " and the right is ", number(right, digits)


def _setting(problem: Problem, variables: list[str]) -> str:
    used = {node.text for node in problem.statement.walk()}
    named = _assignments({k: v for k, v in problem.fixed.items() if k in used}, "Let ")
    clauses = definitions(problem.statement.walk(), variables)
    lines = [
        _written_out(problem.model),
        latex_text((*named, ".")) * bool(named),
        f"Here {'; '.join(clauses)}." * bool(clauses),
    ]
    return "\n".join(filter(None, lines))


def _written_out(model: Model) -> str:
    """In full only if every entry can be shown exactly."""
    entries = (
        [*sum(model.symbolic_P, ()), *model.symbolic_f] if model.size <= _MAX_WRITTEN_STATES else []
    )
    lengths = {entry: len(exact_text(entry)) for entry in entries}
    is_rounded = any(isinstance(x, Fraction) and n > _MAX_FRACTION for x, n in lengths.items())
    if is_rounded or not entries or max(lengths.values()) * model.size > 90:
        return f"Let $P$ and $f$ be the transition matrix and the rewards of {escape(model.name)}."
    matrix, rewards = value(model.symbolic_P).latex, value(model.symbolic_f).latex
    opening = (
        f"Give the states $0, \\dots, {model.size - 1}$"
        if model.size > 2
        else "Give the states $0, 1$"
    )
    return f"{opening} the rewards $f = {rewards}$ and the transition matrix\n\\[ P = {matrix}. \\]"


def _assignments(values: Mapping[str, Any], before: str) -> Words:
    shown = {name: exactly(known) for name, known in values.items()}
    pairs = (Math(f"{k} = {x}", f"{name_of(k).latex} = {x.latex}") for k, x in shown.items())
    return _joined(pairs, before)


def _joined(items: Iterable[Math], before: str) -> Words:
    """As "before a, b and c"; nothing at all for no items."""
    words: list[str | Math] = [word for item in items for word in (", ", item)]
    if words:
        words[-2], words[0] = " and ", before
    return tuple(words)


def _listed(points: list[Words]) -> Words:
    words = sum(points, ())
    return (", at ", *words[1:]) if words else ()
