"""A tail study as JSON, in the format `mbproof-tail`."""

from fractions import Fraction
from typing import Any

from mbproof.bounds.study.result import Study
from mbproof.bounds.tail_bounds import TailBound
from mbproof.model.numbers import exact_text
from mbproof.report.numbers import number_text
from mbproof.report.verdict import Verdict

_JSON_DIGITS = 12


def document(study: Study) -> dict[str, Any]:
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
        "stationary_mean": number_text(study.stationary_mean, 30),
        "n": study.n,
        "tail": _tail_document(study),
        "bounds": {key: _bound_document(study, bound) for key, bound in study.bounds.items()},
        "plan": plan
        and {
            "delta": exact_text(plan.delta),
            "steps": plan.steps,
            "steps_by_tail": plan.by_tail,
            "is_least": plan.is_least,
            "best_bound": plan.best_bound,
        },
    }


def _tail_document(study: Study) -> dict[str, Any] | None:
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
        "lower": number_text(low, study.digits, "down"),
        "upper": number_text(high, study.digits, "up"),
    }


def _bound_document(study: Study, bound: TailBound) -> dict[str, Any]:
    if not bound.applies:
        return {"name": bound.name, "verdict": Verdict.NOT_APPLICABLE, "reason": bound.why_not}
    return {
        "name": bound.name,
        "verdict": Verdict.CERTIFIED,
        "prefactor": number_text(bound.prefactor, _JSON_DIGITS, "up"),
        "degree": bound.degree,
        "rate": number_text(bound.rate, _JSON_DIGITS, "down"),
        "value": study.n and number_text(bound.at(study.n), _JSON_DIGITS, "up"),
        "steps": study.plan and study.plan.by_bound[bound.key],
    }
