"""The optimal allocation and the characteristic time of the user's arms."""

from collections.abc import Sequence
from dataclasses import dataclass

from mbproof.bandit.allocation import optimal_allocation
from mbproof.errors import InputError, require_at_most
from mbproof.exact.text.page import Typist
from mbproof.model.numbers import (
    Exact,
    exact_text,
    ranks,
    sign_of,
    to_sympy,
)
from mbproof.precise import PreciseFamily
from mbproof.report.blocks import Math
from mbproof.report.numbers import exact_decimal, number_of_text, number_text

MAX_ARMS = 30
DIGITS = 5


@dataclass(frozen=True)
class Bandit:
    """The arms count from 1, as they do in a paper."""

    means: list[Math]
    best: int
    weights: list[Math]
    characteristic_time: Math


def bandit_of(typist: Typist, means: Sequence[Exact]) -> Bandit:
    model = typist.tilt.model
    require_at_most("arms in an appendix", len(means), MAX_ARMS, "use `mbproof eval --means`")
    model.require_mean_varies()
    low, high = model.mean_range
    for mean in means:
        if sign_of(mean - low) <= 0 or sign_of(high - mean) <= 0:
            raise InputError(
                f"no member has the mean {exact_decimal(mean) or exact_text(mean)}; "
                f"take means strictly between {exact_text(low)} and {exact_text(high)}"
            )
    found, order = optimal_allocation(PreciseFamily(model, 30), means), ranks(means)
    if order.count(max(order)) > 1:
        raise InputError("several arms share the highest mean, so none is best and T* is infinite")
    shown = [
        number_of_text(text) if (text := exact_decimal(mean)) else typist.math(to_sympy(mean))
        for mean in means
    ]
    *weights, time = (
        number_of_text(number_text(value, DIGITS, zeros=True))
        for value in (*found.weights, found.characteristic_time)
    )
    return Bandit(shown, 1 + order.index(max(order)), weights, time)
