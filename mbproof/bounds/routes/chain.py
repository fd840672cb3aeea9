"""The chain whose tail is asked for: a member P_θ and a starting law, exactly or as balls."""

from fractions import Fraction
from functools import cached_property, lru_cache
from math import lcm
from numbers import Integral
from typing import Any

import numpy as np
from flint import arb, arb_mat
from numpy.typing import NDArray

from mbproof.errors import InputError, listed, quoted
from mbproof.model import Model, ModelLike, model_of
from mbproof.model.entries import as_list
from mbproof.model.numbers import (
    Exact,
    as_fraction_if_rational,
    sign_of,
    to_ball,
    to_exact,
    to_float,
)
from mbproof.precise import PreciseFamily
from mbproof.precise.digits import accurate
from mbproof.report.numbers import number_text

STATIONARY = "stationary"
MAX_STEPS = 10**12


class TailChain:
    """`law` is None for the member's own stationary law."""

    def __init__(self, model: ModelLike, theta: object = 0, start: object = 0) -> None:
        self.model = model_of(model)
        self.family = _family_of(self.model)
        self.theta = self.family.exact_theta(theta)
        self.law = _starting_law(self.model, start)

    @cached_property
    def denominator(self) -> int:
        """The least common denominator of P, or 0 if an entry is irrational."""
        entries = [entry for row in self.model.exact_P for entry in row]
        if not all(isinstance(entry, Fraction) for entry in entries):
            return 0
        return lcm(*{entry.denominator for entry in entries})

    @property
    def starts(self) -> NDArray[np.bool_]:
        return np.array([share != 0 for share in self.law or [1] * self.model.size])

    @property
    def why_irrational(self) -> str | None:
        """Why probabilities under this chain are not rational; None if they are."""
        if sign_of(self.theta):
            return "θ is not 0"
        if not self.denominator:
            return "P has an irrational entry"
        if not all(isinstance(share, Fraction) for share in self.law or ()):
            return "the starting law has an irrational entry"
        return None

    @property
    def weights(self) -> list[list[int]]:
        """A rational P times its denominator."""
        scale = self.denominator
        return [[p.numerator * (scale // p.denominator) for p in row] for row in self.model.exact_P]

    @cached_property
    def start_weights(self) -> list[int]:
        """Whole numbers in proportion to a rational starting law."""
        law = self.law or self.family.enclosures.exact_stationary
        scale = lcm(*(share.denominator for share in law))
        return [int(share * scale) for share in law]

    # These are balls at the working precision.

    def transition(self) -> arb_mat:
        if self.theta == 0:
            return arb_mat([[to_ball(entry) for entry in row] for row in self.model.exact_P])
        size = self.model.size
        return arb_mat(size, size, _finite(self.family.enclosures.at(self.theta).transition()))

    def stationary(self) -> list[arb]:
        return _finite(self.family.enclosures.at(self.theta).stationary())

    def start(self) -> list[arb]:
        return self.stationary() if self.law is None else [to_ball(share) for share in self.law]


@lru_cache(maxsize=8)
def _family_of(model: Model) -> PreciseFamily:
    """Cached, because the family caches its solves."""
    return PreciseFamily(model, digits=30)


def _finite(balls: list[arb]) -> list[arb]:
    return [accurate(ball, 8) for ball in balls]


def _starting_law(model: Model, start: Any) -> tuple[Exact, ...] | None:
    if isinstance(start, str):
        if start in model.states:
            start = model.states.index(start)
        elif start == STATIONARY:
            return None
        else:
            names = listed(model.states, 8)
            raise InputError(
                f"no state is named {quoted(start)}; start from one of {names}, "
                f"from {STATIONARY}, or from a list of {model.size} probabilities"
            )
    if isinstance(start, Integral) and not isinstance(start, bool):
        if not 0 <= int(start) < model.size:
            raise InputError(f"there is no state {start}; they count from 0 to {model.size - 1}")
        return tuple(Fraction(int(x == start)) for x in range(model.size))
    law = [to_exact(share) for share in as_list(start, "a starting law")]
    if len(law) != model.size:
        raise InputError(f"the starting law has {len(law)} entries for {model.size} states")
    if any(sign_of(share) < 0 for share in law):
        raise InputError("the starting law has a negative entry")
    total = as_fraction_if_rational(sum(law))
    if abs(to_float(total) - 1) > 1e-12:
        raise InputError(f"the starting law sums to {number_text(total, 15)}; make it sum to 1")
    return tuple(
        as_fraction_if_rational(share / total) if sign_of(share) else Fraction(0) for share in law
    )
