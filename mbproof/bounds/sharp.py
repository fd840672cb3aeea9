"""The constant of Lemma 11 and the spread, enclosed over all θ.

C* = sup v_θ(y)/v_θ(x) over θ, x, y, and Γ = sup v_θ(y) v_λ(x) / (v_θ(x) v_λ(y)) over θ, λ, x, y.
"""

import math
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
from flint import arb

from mbproof.bounds.enclosure import Enclosure, float_above, float_below
from mbproof.bounds.ratio.caps import ratio_caps
from mbproof.bounds.ratio.curve import ratio_curve
from mbproof.bounds.ratio.lumping import lumped
from mbproof.bounds.ratio.scaled import Floats, WorkBudget
from mbproof.bounds.ratio.search import RatioSearch
from mbproof.errors import InputError
from mbproof.model import Model, ModelLike, model_of
from mbproof.model.graph import GeneratorCondition
from mbproof.model.numbers import Exact, as_fraction_if_rational, least_and_greatest, to_ball
from mbproof.model.precision import working_bits
from mbproof.progress import Progress
from mbproof.report.blocks import Block, Equations, Figure, Math
from mbproof.report.described import Described
from mbproof.report.numbers import interval, number_text
from mbproof.report.values import equations

DEFAULT_TOLERANCE = 1e-4
MIN_TOLERANCE = 1e-6
MAX_EFFORT = 1000
# One unit is about the time of ten operations on balls.
_WORK = 5_000_000
_WORK_WITHOUT_CONDITIONS = 300_000
# Not an argument of the cached function, so that it is no part of the key.
_PROGRESS: ContextVar[Progress | None] = ContextVar("progress", default=None)


@dataclass(frozen=True)
class Ratio:
    """v_θ(y)/v_θ(x); at an infinite `theta`, its limit."""

    theta: float
    x: int
    y: int


@dataclass(frozen=True)
class SupremumBounds(Enclosure):
    """The product of the ratios in `attained` is at least `lower`: one for C*, two for Γ.

    Where the supremum is proved infinite, `lower` is inf too and `attained` is empty.
    """

    attained: tuple[Ratio, ...]


@dataclass(frozen=True)
class Constants(Described):
    """The bounds on how uneven v_θ can be, as `constants` returns them.

    Attributes
    ----------
    explicit : Fraction, SymPy constant or None
        C, the greatest P(y,z)/P(x,z); None unless P is positive.
    witness : tuple or None
        The (x, y, z) that gives C.
    sharp, spread : Supremum
        Enclosures of C* and Γ, whose `lower` and `upper` are floats rounded outward.
    failed_conditions : tuple
        The generator conditions that fail, each with its witness.

    Examples
    --------
    >>> found = constants(load("land_of_oz"))
    >>> found.explicit, 2 in found.sharp, 4 in found.spread
    (None, True, True)
    """

    explicit: Exact | None
    witness: tuple[int, int, int] | None
    sharp: SupremumBounds
    spread: SupremumBounds
    failed_conditions: tuple[GeneratorCondition, ...]

    def describe(self) -> list[Block]:
        """C where it exists, and the enclosures of C* and Γ."""
        lines = list(equations(("C", "C", self.explicit)).lines)
        for name, found in (Math("C*", "C^*"), self.sharp), (Math("Γ", r"\Gamma"), self.spread):
            ends = interval(found.lower, found.upper, 8)
            within = Math(f"∈ {ends}", rf"\in {ends.latex}")
            lines.append((name, Math("= ∞", r"= \infty") if found.lower == math.inf else within))
        return [Equations(lines)]


def constants(
    model: ModelLike,
    *,
    tolerance: float = DEFAULT_TOLERANCE,
    effort: float = 1,
    progress: Progress | None = None,
) -> Constants:
    """The explicit C, and rigorous enclosures of C* and Γ, at the parameters' values.

    Parameters
    ----------
    model : Model or family
    tolerance : float, default 1e-4
        The relative width to which the enclosures are narrowed, from 1e-6 to 1.
    effort : float, default 1
        Multiplies the budget of work, up to 1,000. If the budget runs out, the enclosures are
        wider, and still rigorous.
    progress : callable, optional
        Called with (work done, budget).

    Returns
    -------
    Constants
        With the fields `explicit` (C), `sharp` (C*) and `spread` (Γ).

    Examples
    --------
    >>> found = constants(load("three_state"))
    >>> found.explicit, round(found.sharp.upper, 3)
    (Fraction(8, 1), 2.693)
    """
    model = model_of(model)
    if not (isinstance(tolerance, Real) and MIN_TOLERANCE <= tolerance <= 1):
        raise InputError(f"tolerance must be a number from {number_text(MIN_TOLERANCE)} to 1")
    if not (isinstance(effort, Real) and 0 <= effort <= MAX_EFFORT):
        raise InputError(f"effort must be a number from 0 to {MAX_EFFORT:,}")
    token = _PROGRESS.set(progress)
    try:
        return cached_constants(model, float(tolerance), float(effort))
    finally:
        _PROGRESS.reset(token)


def constant_figure(model: Model, found: Constants) -> Figure:
    """The largest ratio of v_θ over θ, under the lines C* and C."""

    def draw(figure: Any) -> None:
        from mbproof.report.figures.constant import draw_constant

        sharp, peaks = found.sharp, [ratio.theta for ratio in found.sharp.attained]
        curve = ratio_curve(model, sharp.upper < math.inf, peaks)
        explicit = None if found.explicit is None else to_ball(found.explicit)
        draw_constant(figure, *curve, (sharp.lower, sharp.upper), [*peaks, math.inf][0], explicit)

    return Figure("constant", "The largest ratio of two entries of v_θ, over θ.", draw, (6.3, 2.9))


@lru_cache(maxsize=16)
def cached_constants(model: Model, tolerance: float, effort: float) -> Constants:
    with working_bits(128), np.errstate(all="ignore"):
        sharp, spread = _suprema(model, tolerance, effort)
    explicit = model.explicit_constant
    value, witness = (explicit.value, explicit.witness) if explicit else (None, None)
    return Constants(value, witness, sharp, spread, model.failed_conditions)


def _suprema(
    model: Model, tolerance: float, effort: float
) -> tuple[SupremumBounds, SupremumBounds]:
    if stranded_state(model):
        infinite = SupremumBounds(math.inf, math.inf, ())
        return infinite, infinite
    explicit = model.explicit_constant
    if explicit and explicit.value == 1:
        there, back = Ratio(0.0, 0, 1), Ratio(0.0, 1, 0)
        return SupremumBounds(1.0, 1.0, (there,)), SupremumBounds(1.0, 1.0, (there, back))
    if explicit and model.size == 2:
        return _two_states(model)
    smaller, members = lumped(model)
    if smaller is not model:
        sharp, spread = _suprema(smaller, tolerance, effort)
        return _renamed(sharp, members), _renamed(spread, members)
    sharp, spread = _searched(model, tolerance, effort)
    if explicit:
        sharp = replace(sharp, upper=min(sharp.upper, float_above(to_ball(explicit.value))))
    return sharp, spread


def stranded_state(model: Model) -> tuple[int, int] | None:
    """(sign, x) for a state x with no step into S_M (+1) or S_m (−1). Then C* = Γ = ∞.

    Were the ratios bounded, ρ v(x) = Σ P(x,z) e^{θ f(z)} v(z) would make ρ grow like the best
    step from x, and that rate would be the same for every x.
    """
    for sign, extreme in ((1, model.top_states), (-1, model.bottom_states)):
        steps_in = model.support[:, extreme].any(axis=1)
        if not steps_in.all():
            return sign, int(steps_in.argmin())
    return None


def _two_states(model: Model) -> tuple[SupremumBounds, SupremumBounds]:
    """v(1)/v(0) moves monotonically from one column's ratio to the other's, and is 1 at θ = 0."""
    P = model.exact_P
    ends = {math.inf: model.top_states[0], -math.inf: model.bottom_states[0]}
    limits = {
        Ratio(theta, x, 1 - x): as_fraction_if_rational(P[1 - x][z] / P[x][z])
        for theta, z in ends.items()
        for x in (0, 1)
    }
    largest = list(limits)[least_and_greatest(limits.values())[1]]
    back = Ratio(-largest.theta, largest.y, largest.x)
    return (
        _exactly(limits[largest], (largest,)),
        _exactly(limits[largest] * limits[back], (largest, back)),
    )


def _exactly(value: Exact, attained: tuple[Ratio, ...]) -> SupremumBounds:
    ball = to_ball(value)
    return SupremumBounds(float_below(ball), float_above(ball), attained)


def _renamed(supremum: SupremumBounds, names: list[int]) -> SupremumBounds:
    ratios = tuple(
        Ratio(ratio.theta, names[ratio.x], names[ratio.y]) for ratio in supremum.attained
    )
    return replace(supremum, attained=ratios)


def _searched(
    model: Model, tolerance: float, effort: float
) -> tuple[SupremumBounds, SupremumBounds]:
    work = _WORK if model.meets_conditions else _WORK_WITHOUT_CONDITIONS
    search = RatioSearch(model, ratio_caps(model), WorkBudget(int(effort * work)))
    if not model.meets_conditions:
        search.probe()
    # A little inside the tolerance, which then survives rounding outward.
    search.run(0.98 * math.log1p(tolerance), _PROGRESS.get())
    lower, upper = search.lower, search.upper

    def ratio(x: int, y: int) -> Ratio:
        return Ratio(float(search.thetas[x, y]), x, y)

    def best_pair(logs: Floats) -> tuple[int, int]:
        return divmod(int((logs - np.eye(model.size)).argmax()), model.size)

    x, y = best_pair(lower)
    sharp = _from_logs(lower[x, y], upper.max(), (ratio(x, y),))
    x, y = best_pair(lower + lower.T)
    round_trip = lower[x, y] + lower[y, x]
    return sharp, _from_logs(round_trip, (upper + upper.T).max(), (ratio(x, y), ratio(y, x)))


def _from_logs(lower: float, upper: float, attained: tuple[Ratio, ...]) -> SupremumBounds:
    return SupremumBounds(float_below(arb(lower).exp()), float_above(arb(upper).exp()), attained)
