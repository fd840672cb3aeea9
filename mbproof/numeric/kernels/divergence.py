"""The KL rate D(θ‖λ), with its relative accuracy however small it is."""

import math

from mbproof.numeric.kernels.layout import (
    BOTTOM,
    EPSILON,
    EVERYTHING,
    FAILED,
    POTENTIAL,
    TINY,
    TOP,
    VARIANCE,
    WIDTH,
    Arrays,
    Moments,
    Root,
    Row,
    Work,
    inlined,
    kernel,
    tolerated,
)
from mbproof.numeric.kernels.moments import find_moments
from mbproof.numeric.kernels.perron import find_root
from mbproof.numeric.kernels.scaling import side_of

_LEAST_FLOAT = 1e-320


@inlined
def kl_rate(chain: Arrays, work: Work, theta: float, lam: float) -> tuple[float, int]:
    """The rate and its flags: by its Bregman form, unless that cancels."""
    if theta == lam:
        return 0.0, 0
    other = find_root(chain, work, lam)
    for x in range(len(chain.P)):
        work.rows[Row.OTHER_LEFT, x] = work.rows[Row.LEFT, x]
        work.rows[Row.OTHER_LEVEL, x] = work.rows[Row.LEVEL, x]
    root = find_root(chain, work, theta)
    if (other.flags | root.flags) & FAILED:
        return math.nan, FAILED
    moments = find_moments(chain, work, root)
    flags = (other.flags | root.flags) & EVERYTHING
    tangent = (lam - theta) * (moments.above if side_of(theta) == TOP else -moments.below)
    crossing = abs(lam) * chain.numbers[WIDTH] if side_of(theta) != side_of(lam) else 0.0
    rate = (other.log - root.log) + (tangent + crossing)
    error = other.log_error + root.log_error + abs(tangent) * root.amplification + crossing
    if not error < 200 * rate:
        small, small_error = _without_cancellation(chain, work, root, moments, theta, lam)
        if small + EPSILON * small_error < TINY:
            return small if small > 1e-308 else 0.0, flags
        if small_error < error:
            rate, error = small, small_error
            flags |= EVERYTHING if moments.flags & VARIANCE else 0
    if not error <= tolerated(len(chain.P)) * rate:
        flags |= EVERYTHING
    return max(rate, 0.0), flags


@kernel
def _without_cancellation(
    chain: Arrays, work: Work, root: Root, moments: Moments, theta: float, lam: float
) -> tuple[float, float]:
    """The rate as a sum of non-negative terms, and its error in units of EPSILON.

    Let m be the martingale increments of the reward under P_θ and t = (λ − θ) m. The matrix
    P_θ e^t has Perron root e^D and a left vector q that follows from u_λ. Since t has mean zero in
    each row, summing its eigen-equation gives e^D − 1 = Σ q(x) P_θ(x, y) (e^t − 1 − t) / Σ q.
    """
    transition, _, rows = work
    size = len(transition)
    near = TOP if moments.above <= moments.below else BOTTOM
    gap, sign = min(moments.above, moments.below), 1.0 if near == TOP else -1.0
    own, step = side_of(theta), sign * (theta - lam)
    # Multiples of the two potentials, collected first so that they cancel exactly where they can.
    near_multiple = (sign * lam if own == near else -step) - abs(lam) * (side_of(lam) == near)
    far_multiple = abs(theta) * (own != near) - abs(lam) * (side_of(lam) != near)
    # Levels may share a huge offset. They are whole numbers, so it comes off exactly.
    largest, offset = -math.inf, rows[Row.LEVEL, root.pin] - rows[Row.OTHER_LEVEL, root.pin]
    for x in range(size):
        rows[Row.SCRATCH, x] = (
            math.log(max(rows[Row.OTHER_LEFT, x], _LEAST_FLOAT))
            + math.log(rows[Row.RIGHT, x])
            + (rows[Row.LEVEL, x] - rows[Row.OTHER_LEVEL, x] - offset)
            + step * rows[Row.BIAS, x]
            + near_multiple * chain.by_state[POTENTIAL + near, x]
            + far_multiple * chain.by_state[POTENTIAL + 1 - near, x]
        )
        largest = max(largest, rows[Row.SCRATCH, x])
    total, excess, error, total_error = 0.0, 0.0, 0.0, 0.0
    for x in range(size):
        log_weight, row = rows[Row.SCRATCH, x] - largest, x * (chain.slack.shape[1] > 1)
        weight, bias = math.exp(log_weight), rows[Row.BIAS, x]
        # A relative error, in units of EPSILON.
        blur = _LEAST_FLOAT / max(rows[Row.OTHER_LEFT, x], _LEAST_FLOAT) / EPSILON + abs(
            step * bias
        )
        blur += abs(near_multiple * chain.by_state[POTENTIAL + near, x])
        blur += abs(far_multiple * chain.by_state[POTENTIAL + 1 - near, x])
        blur += abs(rows[Row.LEVEL, x] - rows[Row.OTHER_LEVEL, x] - offset)
        total += weight
        total_error += weight * blur
        for y in range(size):
            if chain.P[x, y] == 0:
                continue
            slack, drift = chain.slack[near, row, y], (rows[Row.BIAS, y] - bias) - gap
            t = step * (slack + drift)
            rounding = abs(step) * (gap + (abs(rows[Row.BIAS, y]) + abs(bias) if y != x else 0.0))
            if t < 2:
                flow = weight * transition[x, y]
                term = flow * _exp_remainder(t)
                rounding += abs(step) * slack
                error += flow * rounding * (min(1.0, abs(t)) + EPSILON * rounding)
            else:
                # P_θ(x, y) may have underflowed where its product with e^t has not.
                exponent = -sign * lam * slack
                if own != near:
                    exponent = step * slack - abs(theta) * chain.slack[own, row, y]
                    rounding += abs(step) * slack
                exponent += rows[Row.LEVEL, y] - rows[Row.LEVEL, x] + math.log(chain.P[x, y])
                exponent += math.log(rows[Row.RIGHT, y] / rows[Row.RIGHT, x]) - root.log
                term = math.exp(log_weight + exponent + step * drift) * (1 - (1 + t) * math.exp(-t))
                error += term * rounding
            excess += term
            error += term * blur
    error += excess * total_error / total
    return math.log1p(excess / total), error / (total + excess)


@kernel
def _exp_remainder(t: float) -> float:
    """e^t − 1 − t."""
    if abs(t) > 0.25:
        return math.expm1(t) - t
    series = 1.0
    for k in range(13, 2, -1):
        series = 1 + series * t * (1 / k)
    return series * t * t / 2
