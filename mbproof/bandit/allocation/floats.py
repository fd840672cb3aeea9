"""w* and T* in float64.

For a rival b of the best arm a, let x = w_b/w_a and g(x) = min over m of D(a‖m) + x D(b‖m). At the
optimum every g has the same level y, and Σ D(a‖m)/D(b‖m) = 1. Each step fits a hyperbola to every
g, which is exact for Gaussian arms, and solves the fitted problem. All of it is done in θ, where KL
rates keep their digits at any distance, and then scaled to the exact gaps between the means.
"""

import math
from typing import Any

import numpy as np

from mbproof.bandit.allocation.decimals import decimal_ratios
from mbproof.errors import InputError
from mbproof.model.numbers import to_exact
from mbproof.numeric import Family
from mbproof.numeric.arguments import split_floats
from mbproof.numeric.chain import as_fraction
from mbproof.numeric.jit import NO_ALLOCATION, jit
from mbproof.numeric.kernels.layout import REMAINDER, Floats
from mbproof.numeric.solver import Mask

# As a share of the range of the rewards. Closer still, T* soon overflows.
LEAST_GAP = 1e-100
_BOLD_STEPS, _DAMPED_STEPS = 12, 60

# Rows of the fits, with one entry for each rival at its pooled mean m.
_RATIO, _OWN, _RIVAL, _BEND, _NEXT_RATIO, _CHANGE, _ROWS = range(7)


def float_allocation(family: Family, means: list[Any]) -> tuple[Floats, float]:
    family.require_mean_varies()
    chain = family.solver.chain
    mean, remainder = split_floats(means)
    for side, end in enumerate(family.mean_range[::-1]):
        at_end = [arm for arm in (mean == end).nonzero()[0] if isinstance(means[arm], float)]
        remainder[at_end] = chain.arrays.numbers[REMAINDER + side] * chain.unit
    theta, coarse = family.solver.locate(mean, remainder)
    best, gaps = _gaps(means, mean, remainder)
    rivals = gaps.nonzero()[0]
    weights, time = (gaps == 0).astype(float), math.inf
    if len(rivals) == len(means) - 1:
        gaps, found = gaps[rivals], None
        if gaps.min() < LEAST_GAP * chain.unit:
            raise InputError("the two best means are too close for floats: use PreciseFamily")
        if not coarse.any():
            found = _Problem(
                family, mean[best], remainder[best], theta[best], theta[rivals], gaps
            ).solve()
        if found is None:
            order, gap = [best, *rivals], min(gaps.min(), family.solver.room(mean))
            found = decimal_ratios(chain, mean[order], remainder[order], theta[order], gap)
        weights[rivals], level = found
        time = float(weights.sum()) / level
    weights /= weights.sum()
    weights.flags.writeable = False
    return weights, time


def _gaps(means: list[Any], mean: Floats, remainder: Floats) -> tuple[int, Floats]:
    """A best arm, and how far below it each arm is."""
    best = int(np.lexsort((remainder, mean))[-1])
    gaps = (mean[best] - mean) + (remainder[best] - remainder)
    # Means given exactly can be closer than a float and its remainder can tell.
    near = (gaps <= 1e-20 * abs(mean[best])).nonzero()[0].tolist()
    if len(near) > 1 and not any(isinstance(means[arm], float) for arm in near):
        exact = [as_fraction(to_exact(means[arm]), 150) for arm in near]
        highest = max(exact)
        best, gaps[near] = near[exact.index(highest)], [highest - value for value in exact]
    return best, gaps


class _Problem:
    def __init__(
        self,
        family: Family,
        mean: float,
        remainder: float,
        best: float,
        rivals: Floats,
        gaps: Floats,
    ) -> None:
        if best < math.inf:
            # Rounding may merge the θ of nearly tied arms. Scaling to the gaps undoes this shift.
            rivals = np.minimum(
                rivals, best - (1e-12 * abs(best) or 1e-60 / family.solver.chain.unit)
            )
        self.solver, self.best, self.rivals, self.gaps = family.solver, best, rivals, gaps
        self.mean, self.remainder = mean, remainder
        self.arms = np.concatenate((np.full(len(gaps), best), rivals))
        self.at_ends = np.isinf(self.arms)
        self.fits = np.empty((_ROWS, len(gaps)))

    def solve(self) -> tuple[Any, float] | None:
        """The ratios x and their level, if the steps converge."""
        # Gaussian arms would have about these.
        nearness = (self.gaps.min() / self.gaps) ** 2
        start = nearness / math.sqrt(nearness @ nearness)
        for bold, steps in ((True, _BOLD_STEPS), (False, _DAMPED_STEPS)):
            pooled = self._pool(start, slice(None))
            for _ in range(steps):
                level, change = self._fit(pooled)
                if change < 2e-7:
                    return self.fits[_NEXT_RATIO], level
                if not bold:
                    # Long moves go half way, by inverting the mean and not by one Newton step.
                    far = self.fits[_CHANGE] > 1e-2
                    old, new = np.sqrt(np.abs(self.fits[[_RATIO, _NEXT_RATIO]][:, far]))
                    pooled[far] = self._pool(old * new, far)
                if not (level > 0 and np.abs(pooled).max() <= self.solver.chain.saturation):
                    break
        return None

    def _pool(self, ratios: Floats, which: Mask | slice) -> Floats:
        """The θ of the pooled means of some rivals."""
        ratios = np.fmin(np.fmax(ratios, 1e-200), 1e6)
        falls = self.gaps[which] * ratios / (1 + ratios)
        pooled = self.solver.inverses(np.full(len(falls), self.mean), self.remainder - falls)
        top, rivals = min(self.best, self.solver.chain.saturation), self.rivals[which]
        return np.where(pooled > rivals, np.minimum(pooled, top), (rivals + top) / 2)

    def _fit(self, pooled: Floats) -> tuple[float, float]:
        """Fit at `pooled`, and move it on. Returns the level, and how far the fits were trusted."""
        at = self.solver.members(pooled, ("variance",))
        twice = np.concatenate((pooled, pooled))
        forward = self.solver.rates_with_ends(self.arms, twice)
        # The reverse rate is not used for an arm at an end, where it is infinite.
        reverse = self.solver.rates(twice, np.where(self.at_ends, twice, self.arms))
        moments = (at["variance"], at["above"], at["below"])
        return _step(self.arms, self.gaps, forward, reverse, moments, pooled, self.fits)


@jit(**NO_ALLOCATION)
def _step(
    arms: Floats,
    gaps: Floats,
    forward: Floats,
    reverse: Floats,
    moments: tuple[Floats, Floats, Floats],
    pooled: Floats,
    fits: Floats,
) -> tuple[float, float]:
    variance, above, below = moments
    count, best = len(gaps), arms[0]
    for b in range(count):
        # D(θ‖λ) + D(λ‖θ) = (θ − λ)(μ(θ) − μ(λ)) gives the distances between means, uncancelled.
        rival = count + b
        up, down = above[b], below[b]
        if best < math.inf:
            up = (forward[b] + reverse[b]) / (best - pooled[b]) if best > pooled[b] else 0.0
        if arms[rival] > -math.inf:
            down = (forward[rival] + reverse[rival]) / (pooled[b] - arms[rival])
        scale = (gaps[b] / (up + down)) ** 2
        fits[_RATIO, b] = up / down
        fits[_OWN, b], fits[_RIVAL, b] = forward[b] * scale, forward[rival] * scale
        fits[_BEND, b] = down / (up + down) * down / variance[b] * down / forward[rival] / 2
        reverse[b] = up + down
    level, change = _fitted_level(fits), 0.0
    for b in range(count):
        ratio, bend = fits[_RATIO, b], fits[_BEND, b]
        move = (level - fits[_OWN, b]) / fits[_RIVAL, b] - ratio
        # Written so that a ratio far below the present one keeps its digits.
        wanted = (level - fits[_OWN, b]) / fits[_RIVAL, b] + bend * move * move / (1 - bend * move)
        feasible = wanted > 0
        wanted = fits[_NEXT_RATIO, b] = wanted if feasible else ratio / 16
        fall = reverse[b] * (wanted - ratio) / (1 + wanted) / (1 + ratio)
        # A fit is trusted for a move that is small both in its slope and in the mean.
        room = min(reverse[b] / (1 + ratio), above[b], below[b])
        size = abs(bend * move) + abs(fall) / room
        # Its error, of third order in the move, must also be small beside a tiny ratio.
        size += 1e4 * (bend * move) ** 2 * abs(move) / wanted
        if best - arms[count + b] < 1e-8 * abs(pooled[b]):
            # θ is too coarse to settle here, but arms this close are as good as Gaussian.
            size *= 1e-5
        fits[_CHANGE, b] = size if feasible and 0 <= size < math.inf else math.inf
        change = max(change, fits[_CHANGE, b])
        # One Newton step on the logit of the mean, kept between the two arms.
        logit = math.log1p(max(-fall / below[b], -0.999999)) - math.log1p(
            max(fall / above[b], -0.999999)
        )
        moved = pooled[b] + logit / (variance[b] / above[b] + variance[b] / below[b])
        if not moved > arms[count + b]:
            moved = (pooled[b] + arms[count + b]) / 2
        pooled[b] = min(moved, best)
    return level, change


@jit(**NO_ALLOCATION, no_cpython_wrapper=True)
def _fitted_level(fits: Floats) -> float:
    """The y at which the hyperbolas g + J·d/(1 + bend·d), with J = D(b‖m), are optimal."""
    low, high, level = 0.0, math.inf, math.inf
    for b in range(fits.shape[1]):
        own_level = fits[_OWN, b] + fits[_RATIO, b] * fits[_RIVAL, b]
        high = min(high, own_level + fits[_RIVAL, b] / fits[_BEND, b])
        level = min(level, own_level if own_level > 0 else math.inf)
    for _ in range(100):
        level = level if low < level < high else (low + high) / 2
        total, slope = 0.0, 0.0
        for b in range(fits.shape[1]):
            ratio, rival, bend = fits[_RATIO, b], fits[_RIVAL, b], fits[_BEND, b]
            move = (level - fits[_OWN, b]) / rival - ratio
            shrink = 1 - bend * move
            if ratio * shrink + move > 0:
                own = fits[_OWN, b] / rival + bend * move * (ratio * (1 + shrink) + move)
                total += max(own, 0.0) / shrink**2
                slope += 2 * bend * level / rival / rival / shrink**3
        low, high = (low, level) if total > 1 else (level, high)
        # The reciprocal root of the total is nearly linear in the reciprocal level.
        step = 2 * total * (math.sqrt(total) - 1) / slope
        level = level / (1 + step / level)
        if abs(step) <= 1e-14 * level:
            break
    return level
