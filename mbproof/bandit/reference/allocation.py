"""w* and T* to any digits.

Each rival b of the best arm a has a pooled member between the two. With x_b = w_b/w_a, the optimum
is where the levels D(μ_a‖m_b) + x_b D(μ_b‖m_b) are equal and the balances D(μ_a‖m_b)/D(μ_b‖m_b) sum
to 1. The unknowns are the pooled members' θ, in which both fall. Bracketed Newton steps find the
point, and one interval Newton step on the whole system encloses it.
"""

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction

import mpmath
from flint import arb

from mbproof.errors import InputError, require_at_most
from mbproof.model.numbers import Exact, ranks, to_ball
from mbproof.model.precision import TooCoarse
from mbproof.precise import PreciseFamily
from mbproof.precise.digits import Real, around
from mbproof.precise.enclosures import Enclosures
from mbproof.precise.member import BallMember
from mbproof.precise.roots import approach_root

MAX_ARMS = 10_000


def precise_allocation(
    family: PreciseFamily, means: Iterable[object]
) -> tuple[tuple[Real, ...], Real]:
    """(w*, T*). If several arms share the highest mean, w* is uniform on them and T* is ∞."""
    exact = [family.exact_mean(mean) for mean in means]
    if len(exact) < 2:
        raise InputError(f"an allocation needs at least 2 arms, not {len(exact)}")
    require_at_most("arms", len(exact), MAX_ARMS)
    leaders = best_arms(exact)
    if len(leaders) > 1:
        share = family.value(lambda: to_ball(Fraction(1, len(leaders))))
        weights = [mpmath.mp.zero] * len(exact)
        for arm in leaders:
            weights[arm] = share
        return tuple(weights), mpmath.inf
    best = exact[leaders[0]]
    counts = Counter(mean for mean in exact if mean != best)
    distinct = list(counts)
    distinct.insert(0, distinct.pop(best_arms(distinct)[0]))

    def enclose() -> list[arb]:
        return _solve([_Rival(family.enclosures, best, mean, counts[mean]) for mean in distinct])

    time, *shares = family.accuracy.refine(enclose)
    weight_of = dict(zip([best, *distinct], shares, strict=True))
    return tuple(weight_of[mean] for mean in exact), time


def best_arms(means: list[Exact]) -> list[int]:
    """The arms with the highest of these exact means."""
    places = ranks(means)
    highest = max(places)
    return [arm for arm, place in enumerate(places) if place == highest]


class _Pooled:
    """The optimality conditions' terms at one pooled member, and their slopes in its θ."""

    def __init__(self, enclosures: Enclosures, best: Exact, mean: Exact, tilt: BallMember) -> None:
        self.tilt = tilt
        self.above, self.below = -enclosures.excess(tilt, best), enclosures.excess(tilt, mean)
        leader, rival = enclosures.divergence(best, tilt), enclosures.divergence(mean, tilt)
        if not (self.above > 0 and self.below > 0 and leader > 0 and rival > 0):
            raise TooCoarse
        self.level = leader + rival * self.above / self.below
        self.level_slope = -rival * to_ball(best - mean) * tilt.variance / self.below**2
        self.balance = leader / rival
        balance_slope = -(self.above + self.balance * self.below) / rival
        self.balance_per_level = balance_slope / self.level_slope


class _Rival:
    """The `count` arms that have one mean below the best."""

    def __init__(self, enclosures: Enclosures, best: Exact, mean: Exact, count: int) -> None:
        self._enclosures, self._best, self._mean, self.count = enclosures, best, mean, count
        self.low, self.high = enclosures.dual(mean).theta, enclosures.dual(best).theta
        self.scale = 1 / enclosures.width()
        if not self.low < self.high:
            raise TooCoarse
        if self.high - self.low < 8 * self.scale:
            start = (self.low + self.high) / 2
        else:  # θ and the mean are far from proportional here
            start = enclosures.dual((best + mean) / 2).theta
        self.pooled = _Pooled(enclosures, best, mean, enclosures.tilt(start.mid()))

    def pooled_at(self, theta: arb) -> _Pooled:
        if theta == self.pooled.tilt.theta:
            return self.pooled
        tilt = self._enclosures.tilt(theta, self.pooled.tilt)
        return _Pooled(self._enclosures, self._best, self._mean, tilt)

    def reach(self, level: arb) -> None:
        def shortfall(theta: arb) -> tuple[arb, arb, BallMember]:
            self.pooled = self.pooled_at(theta)
            here, slope, tilt = self.pooled.level, -self.pooled.level_slope, self.pooled.tilt
            # The level falls linearly near the best arm's θ, and exponentially near an end.
            ratio = (level / here).log()
            if 2 * (self.high - theta) * slope > (here + level) * (2 + abs(ratio)):
                return ratio, slope / here, tilt
            return 1 - here / level, slope / level, tilt

        approach_root(shortfall, self.pooled.tilt.theta, self.low, self.high, self.scale)


def _linearised(rivals: list[_Rival], slopes: list[_Pooled], level: arb) -> tuple[arb, arb]:
    """The sum of balances if every rival moved to `level`, and its slope in the level."""
    total = slope = arb(0)
    for rival, at in zip(rivals, slopes, strict=True):
        move = at.balance_per_level * (level - rival.pooled.level)
        total += rival.count * (rival.pooled.balance + move)
        slope += rival.count * at.balance_per_level
    return total, slope


def _solve(rivals: list[_Rival]) -> list[arb]:
    """T*, the best arm's weight, then the rivals'. The first rival must be the runner-up."""
    first = rivals[0]

    def imbalance(theta: arb) -> tuple[arb, arb, BallMember]:
        first.pooled = first.pooled_at(theta)
        level = first.pooled.level.mid()
        for rival in rivals[1:]:  # each can reach any level that the runner-up can
            rival.reach(level)
        total, slope = _linearised(rivals, [rival.pooled for rival in rivals], level)
        return -total.log(), -slope * first.pooled.level_slope / total, first.pooled.tilt

    approach_root(imbalance, first.pooled.tilt.theta, first.low, first.high, first.scale)
    return _enclose(rivals)


def _enclose(rivals: list[_Rival]) -> list[arb]:
    points = [rival.pooled for rival in rivals]
    level = points[0].level.mid()
    total, slope = _linearised(rivals, points, level)
    uncertainty = ((1 - total) / slope).abs_upper() + max(
        (p.level - level).abs_upper() for p in points
    )
    radii = [(4 * uncertainty / point.level_slope).abs_upper() for point in points]
    if not all(radius.is_finite() for radius in radii):
        raise TooCoarse
    boxes = [
        rival.pooled_at(around(rival.pooled.tilt.theta, radius))
        for rival, radius in zip(rivals, radii, strict=True)
    ]
    total, slope = _linearised(rivals, boxes, level)
    level += (1 - total) / slope
    ratios = []
    for point, box, radius in zip(points, boxes, radii, strict=True):
        step = (level - point.level) / box.level_slope
        if not abs(step) <= radius:
            raise TooCoarse
        shift = step * box.tilt.variance
        ratios.append((point.above - shift) / (point.below + shift))
    whole = sum((rival.count * x for rival, x in zip(rivals, ratios, strict=True)), arb(1))
    return [whole / level, 1 / whole, *(ratio / whole for ratio in ratios)]
