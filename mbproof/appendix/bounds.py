"""What the propositions on the constant and on the tail state."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from mbproof.bounds.sharp import constants, stranded_state
from mbproof.bounds.tail_bounds import tail_bounds
from mbproof.exact.text.page import Line, Typist
from mbproof.model import Model
from mbproof.model.numbers import (
    Exact,
    part_way,
    sign_of,
    to_exact,
    to_sympy,
)
from mbproof.precise import PreciseFamily
from mbproof.report.blocks import Math
from mbproof.report.numbers import number, number_of_text, number_text
from mbproof.verify.derivation.constant_section import closed_constant

_DIGITS = 5
_EXAMPLE_DIGITS = 3
_MAX_EXAMPLE_STATES = 12


@dataclass(frozen=True)
class ConstantFacts:
    """`stranded` is the sign of an extreme reward, and a state with no transition to it.

    `closed_form` gives C* on two states. The numbers are at the parameters' example values.
    """

    stranded: tuple[int, int] | None
    closed_form: list[Line] | None = None
    explicit: Math | None = None
    lower: Math | None = None
    upper: Math | None = None


@dataclass(frozen=True)
class TailExample:
    """Under P and from any start, Pr(S_n/n ≥ level) ≤ factor · exp(−n · rate)."""

    level: Math
    factor: Math
    rate: Math


def constant_facts(typist: Typist) -> ConstantFacts:
    model = typist.tilt.model
    if stranded := stranded_state(model):
        return ConstantFacts(stranded)
    greatest = closed_constant(model)
    closed_form = None if greatest is None else typist.lines(Math("C*", "C^*"), greatest)
    if not model.has_values:
        return ConstantFacts(None, closed_form)
    found = constants(model)
    return ConstantFacts(
        None,
        closed_form,
        None if found.explicit is None else typist.short(to_sympy(found.explicit)),
        number(found.sharp.lower, _DIGITS, "down"),
        number(found.sharp.upper, _DIGITS, "up") if found.sharp.upper < math.inf else None,
    )


def tail_example(model: Model) -> TailExample | None:
    """At a round level about half way from the stationary mean to the top of its range."""
    if not (model.has_values and model.mean_varies and model.size <= _MAX_EXAMPLE_STATES):
        return None
    text = _round_number_between(to_exact(PreciseFamily(model).mean(0)), model.mean_range[1])
    if text is None:
        return None
    is_uniform = model.meets_conditions and constants(model).sharp.upper < math.inf
    key, starts = ("sharp", [0]) if is_uniform else ("pointwise", range(model.size))
    bounds: list[Any] = [tail_bounds(model, Fraction(text), start=start)[key] for start in starts]
    if not all(bound.applies for bound in bounds):
        return None
    return TailExample(
        number_of_text(text),
        number(max(bound.prefactor for bound in bounds), _EXAMPLE_DIGITS, "up"),
        number(min(bound.rate for bound in bounds), _EXAMPLE_DIGITS, "down"),
    )


def _round_number_between(low: Exact, high: Exact) -> str | None:
    """The shortest decimal in the middle half, unless it is too long for an example."""
    middle, margin = part_way((low, high), Fraction(1, 2)), (high - low) / 4
    for digits in range(1, 13):
        text = number_text(middle, digits)
        if sign_of(margin - abs(Fraction(text) - middle)) > 0:
            return text
    return None
