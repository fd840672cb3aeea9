"""θ(μ), by safeguarded Newton steps on the logit of the mean within its range.

The logit is close to linear in θ towards both ends, where the mean itself saturates.
"""

import math
from typing import NamedTuple

from mbproof.numeric.jit import NO_ALLOCATION, jit
from mbproof.numeric.kernels.layout import (
    EPSILON,
    EVERYTHING,
    FAILED,
    TINY,
    Arrays,
    Moments,
    Work,
    inlined,
)
from mbproof.numeric.kernels.moments import find_moments
from mbproof.numeric.kernels.perron import find_root

MAX_STEPS = 400


class Target(NamedTuple):
    """A mean, with its distances to the top and the bottom of the range."""

    mean: float
    above: float
    below: float


class Search(NamedTuple):
    """The next θ, in a bracket. Once `done`, it is the answer."""

    theta: float
    low: float
    high: float
    last_miss: float
    done: bool


START = Search(0.0, -math.inf, math.inf, math.inf, False)


@inlined
def invert(chain: Arrays, work: Work, target: Target) -> tuple[float, int]:
    """θ(μ) and its flags."""
    search = START
    for _ in range(MAX_STEPS):
        root = find_root(chain, work, search.theta)
        if root.flags & (FAILED | EVERYTHING):
            break
        moments = find_moments(chain, work, root)
        search = advance(search, target, moments, root.amplification)
        if search.done:
            return search.theta, FAILED * is_coarse(search.theta, target, moments)
    return math.nan, FAILED


@jit(**NO_ALLOCATION)
def is_coarse(theta: float, target: Target, at: Moments) -> bool:
    """Whether rounding θ moves the mean by too much of its distance from the ends."""
    room = min(target.above, target.below)
    miss = at.above - target.above if target.above < target.below else at.below - target.below
    return max(abs(theta) * at.variance, abs(miss) / EPSILON) > 2000 * room + TINY


@jit(**NO_ALLOCATION)
def advance(search: Search, target: Target, at: Moments, amplification: float) -> Search:
    """One step, given the moments at `search.theta`."""
    theta, low, high, last_miss, _ = search
    # Of three ways to measure how far the mean overshoots, take the one with the smallest terms.
    excess, size = at.mean - target.mean, at.size
    if at.above <= size:
        excess, size = target.above - at.above, at.above
    if at.below <= size:
        excess, size = at.below - target.below, at.below
    if abs(excess) < min(target.above, target.below) / 2:
        miss = math.log1p(excess / target.below) - math.log1p(-excess / target.above)
    else:
        miss = math.log(at.below / target.below) - math.log(at.above / target.above)
    step = -miss / (at.variance / at.above + at.variance / at.below)
    stalled = abs(miss) > last_miss / 2
    if abs(excess) <= EPSILON * size * (4 * amplification if stalled else 1.0):
        return Search(theta, low, high, 0.0, True)
    if abs(step) <= 2 * EPSILON * abs(theta) and abs(miss) < 1e-3:
        return Search(theta + step, low, high, 0.0, True)
    low, high = (low, theta) if excess > 0 else (theta, high)
    near, far = min(abs(low), abs(high)), max(abs(low), abs(high))
    direction = 1.0 if low >= 0 else -1.0
    if far == math.inf:
        # The bound keeps a step from a plateau of the mean in reach.
        reach = 8 * near + min(abs(miss), 750.0) + 8
        distance = abs(step) if abs(step) < reach else reach
        theta += direction * (max(distance, near) if stalled else distance)
    elif low < theta + step < high and not stalled:
        theta += step
    elif near == 0:
        theta = direction * far / 16
    else:
        theta = direction * math.sqrt(near) * math.sqrt(far) if far > 4 * near else (low + high) / 2
    return Search(theta, low, high, abs(miss), not low < theta < high)
