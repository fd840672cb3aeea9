"""A tail study as sentences, table rows and JSON."""

from fractions import Fraction
from typing import Any

import mpmath
from flint import arb

from mbproof.bounds.study import Plan, Study
from mbproof.bounds.tail_bounds import TailBound
from mbproof.bounds.tails import Tail
from mbproof.model.numbers import Exact, exact_text, to_ball
from mbproof.model.precision import working_bits
from mbproof.precise.digits import Real, ball_of, floor_of
from mbproof.report.verdict import Verdict

DOWN, NEAREST, UP = -1, 0, 1
_TABLE_DIGITS = 4
_JSON_DIGITS = 12
_STATES_SHOWN = 6


def decimal(value: Exact | Real, digits: int, rounding: int = NEAREST) -> str:
    """A number of any size, 0 or more, to that many digits; bounds round in the safe direction."""
    if value == 0:
        return "0"
    with working_bits(4 * digits + 256):
        ball = ball_of(value) if isinstance(value, mpmath.mpf) else to_ball(value)
        exponent = floor_of((ball.log() / arb(10).log()).upper())
        shift = digits - 1 - exponent
        if isinstance(value, Fraction) and abs(shift) < 1000:
            scaled = to_ball(value * Fraction(10) ** shift)
        else:
            scaled = ball * arb(10) ** shift if shift >= 0 else ball / arb(10) ** -shift
        if rounding == UP:
            whole = -floor_of(-scaled.upper())
        else:
            whole = floor_of(scaled.lower() if rounding == DOWN else (scaled + 0.5).mid())
    text = exact_text(whole)
    exponent += len(text) - digits
    text = text.rstrip("0")
    if -4 <= exponent < 0:
        return "0." + "0" * (-exponent - 1) + text
    point = exponent + 1 if 0 <= exponent < 6 else 1
    number = f"{text[:point].ljust(point, '0')}.{text[point:]}".rstrip(".")
    return number if 0 <= exponent < 6 else f"{number}e{exponent}"


def short(value: Exact) -> str:
    """An argument as it was probably typed: 0.25, 1e-6, 3/7."""
    text = exact_text(value)
    if isinstance(value, Fraction) and value > 0:
        plain = decimal(value, 20)
        if len(plain) <= len(text) + 2 and plain == decimal(value, 40):
            return plain
    return text


def tail_text(tail: Tail, digits: int) -> str:
    if isinstance(tail, Fraction):
        return decimal(tail, digits)
    if tail.digits >= digits:
        return decimal(tail.midpoint, digits)
    shown = max(_TABLE_DIGITS, tail.digits + 3)
    return f"{decimal(tail.lower, shown, DOWN)} to {decimal(tail.upper, shown, UP)}"


def event_text(study: Study, n: int | None = None) -> str:
    count = "n" if n is None else n
    return f"Pr(S_{count} / {count} {'≤' if study.lower else '≥'} {short(study.mean)})"


def start_text(study: Study) -> str:
    if study.law is None:
        return "the stationary law"
    if study.law.count(0) == len(study.law) - 1:
        return f"state {study.model.states[study.law.index(1)]}"
    return f"the law ({', '.join(map(short, study.law))})"


def setting_text(study: Study) -> str:
    """It names the rewards, which a file need not give."""
    model, centre = study.model, mpmath.nstr(study.stationary_mean, 8)
    pairs = zip(model.states[:_STATES_SHOWN], model.exact_f, strict=False)
    rewards = ", ".join(f"f({state}) = {short(reward)}" for state, reward in pairs)
    return (
        f"{model.name} at θ = {short(study.theta)}, from {start_text(study)}. "
        f"S_n is the sum of n rewards, whose stationary mean is {centre}.\n"
        f"Rewards: {rewards}{', …' if model.size > _STATES_SHOWN else '.'}"
    )


def plan_text(study: Study, plan: Plan) -> str:
    claim = f"{event_text(study)} ≤ {short(plan.delta)}"
    if plan.best_bound is None:
        return f"No bound gives {claim} at any n up to 1e18."
    claim = f"From {start_text(study)}, {claim} for every n ≥ {plan.steps:,}"
    if plan.by_tail is None:
        return f"{claim}, by the best bound. Fewer steps may do, but {plan.why_no_tail}."
    bound = f"({study.bounds[plan.best_bound].name}) gives {plan.by_bound[plan.best_bound]:,}"
    return f"{claim}{', and from no earlier n' * (plan.by_tail > 1)}. The best bound {bound}."


def table(study: Study) -> tuple[list[str], list[list[object]]]:
    """The columns and the rows: the tail itself, then the bounds that apply."""
    columns = ["", "prefactor", "rate"]
    first: list[object] = ["exact tail", "", ""]
    if study.n is not None:
        columns.append(f"at n = {study.n:,}")
        first.append("" if study.tail is None else tail_text(study.tail, _TABLE_DIGITS))
    if study.plan is not None:
        columns.append(f"≤ {short(study.plan.delta)} from n =")
        first.append(f"{study.plan.by_tail:,}" if study.plan.by_tail else "")
    rows = [first] if any(first[1:]) else []
    return columns, rows + [_row(study, b) for b in study.bounds.values() if b.applies]


def _row(study: Study, bound: TailBound) -> list[object]:
    types = f" × binom(n+{bound.degree}, {bound.degree})" if bound.degree else ""
    prefactor = decimal(bound.prefactor, _TABLE_DIGITS, UP) + types
    row: list[object] = [bound.name, prefactor, decimal(bound.rate, _TABLE_DIGITS + 2, DOWN)]
    if study.n is not None:
        row.append(decimal(bound.at(study.n), _TABLE_DIGITS, UP))
    if study.plan is not None:
        steps = study.plan.by_bound[bound.key]
        row.append("over 1e18" if steps is None else f"{steps:,}")
    return row


def not_applicable(study: Study) -> list[str]:
    """One line for each hypothesis that fails."""
    names: dict[str, list[str]] = {}
    for bound in study.bounds.values():
        if bound.why_not is not None:
            names.setdefault(bound.why_not, []).append(bound.name)
    return [
        f"{'Every bound' if len(failed) == len(study.bounds) else ', '.join(failed)}: "
        f"not applicable, as {reason}."
        for reason, failed in names.items()
    ]


def document(study: Study, digits: int) -> dict[str, Any]:
    """Numbers are text, since a float holds neither their digits nor their exponents."""
    plan = study.plan
    return {
        "format": "mbproof-tail",
        "version": 1,
        "model": {"name": study.model.name, **study.model.to_dict()},
        "side": "lower" if study.lower else "upper",
        "mean": exact_text(study.mean),
        "theta": exact_text(study.theta),
        "start": "stationary" if study.law is None else list(map(exact_text, study.law)),
        "stationary_mean": mpmath.nstr(study.stationary_mean, 30),
        "n": study.n,
        "tail": _tail_document(study, digits),
        "bounds": {key: _bound_document(study, bound) for key, bound in study.bounds.items()},
        "plan": plan
        and {
            "delta": exact_text(plan.delta),
            "steps": plan.steps,
            "steps_by_tail": plan.by_tail,
            "best_bound": plan.best_bound,
        },
    }


def _tail_document(study: Study, digits: int) -> dict[str, Any] | None:
    tail = study.tail
    if tail is None:
        return (
            None if study.n is None else {"verdict": Verdict.UNDECIDED, "reason": study.why_no_tail}
        )
    exact = isinstance(tail, Fraction)
    low, high = (tail, tail) if isinstance(tail, Fraction) else (tail.lower, tail.upper)
    return {
        "verdict": Verdict.PROVED if exact else Verdict.CERTIFIED,
        "exact": exact_text(tail) if exact else None,
        "lower": decimal(low, digits, DOWN),
        "upper": decimal(high, digits, UP),
    }


def _bound_document(study: Study, bound: TailBound) -> dict[str, Any]:
    if not bound.applies:
        return {"name": bound.name, "verdict": Verdict.NOT_APPLICABLE, "reason": bound.why_not}
    return {
        "name": bound.name,
        "verdict": Verdict.CERTIFIED,
        "prefactor": decimal(bound.prefactor, _JSON_DIGITS, UP),
        "degree": bound.degree,
        "rate": decimal(bound.rate, _JSON_DIGITS, DOWN),
        "value": study.n and decimal(bound.at(study.n), _JSON_DIGITS, UP),
        "steps": study.plan and study.plan.by_bound[bound.key],
    }
