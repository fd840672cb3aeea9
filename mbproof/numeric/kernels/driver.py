"""The one compiled entry point: it loops over arguments and converts units."""

import math

import numpy as np
from numpy.typing import NDArray

from mbproof.numeric.jit import NO_ALLOCATION, jit
from mbproof.numeric.kernels.divergence import kl_rate
from mbproof.numeric.kernels.inverse import Target, invert
from mbproof.numeric.kernels.layout import (
    BOTTOM,
    FAILED,
    LOG_PERRON,
    REFUSED,
    REMAINDER,
    TOP,
    UNIT,
    VECTORS,
    Arrays,
    Floats,
    Row,
    Work,
    inlined,
)
from mbproof.numeric.kernels.moments import find_moments
from mbproof.numeric.kernels.perron import find_root
from mbproof.numeric.kernels.vectors import log_perron, vectors

MEMBERS, RATES, INVERSES = range(3)

# For |θ| times the range of the rewards.
MAX_EXPONENT = 1e200

# Rows of scalars, then P_θ, π_θ, u_θ and v_θ, of which an empty one is not wanted. The scalars of
# MEMBERS are A, A′, A″, and the mean's distances to the ends of its range.
Results = tuple[Floats, Floats, Floats, Floats, Floats]


@jit(**NO_ALLOCATION)
def run(
    task: int,
    model: tuple[Floats, Floats, Floats, Floats],
    scratch: tuple[Floats, Floats, Floats],
    arguments: tuple[Floats, Floats],
    results: Results,
    flags: NDArray[np.uint8],
    start: int,
    stop: int,
) -> bool:
    """Answer arguments `start` to `stop`, and say whether one was refused.

    Plain tuples stand for the named ones because Numba takes them from Python far faster.
    """
    chain, work = Arrays(*model), Work(*scratch)
    scalars, unit = results[0], chain.numbers[UNIT]
    for i in range(start, stop):
        first, second = arguments[0][i], arguments[1][i]
        if task == INVERSES:
            theta, flag = _theta_of(chain, work, first / unit, second / unit)
            scalars[0, i] = theta / unit
        elif not (abs(first * unit) <= MAX_EXPONENT and abs(second * unit) <= MAX_EXPONENT):
            flag = REFUSED
        elif task == RATES:
            scalars[0, i], flag = kl_rate(chain, work, first * unit, second * unit)
        else:
            flag = _member(chain, work, first * unit, results, i)
        flags[i] = flag
        if flag & REFUSED:
            return True
    return False


@jit(**NO_ALLOCATION)
def target_of(numbers: Floats, mean: float, remainder: float) -> Target:
    above = (numbers[TOP] - mean) + (numbers[REMAINDER + TOP] - remainder)
    below = (mean - numbers[BOTTOM]) + (remainder - numbers[REMAINDER + BOTTOM])
    return Target(mean + remainder, above, below)


@inlined
def _theta_of(chain: Arrays, work: Work, mean: float, remainder: float) -> tuple[float, int]:
    target = target_of(chain.numbers, mean, remainder)
    if target.above == 0 or (mean == chain.numbers[TOP] and remainder == 0):
        return math.inf, 0
    if target.below == 0 or (mean == chain.numbers[BOTTOM] and remainder == 0):
        return -math.inf, 0
    if not (target.above > 0 and target.below > 0):
        return math.nan, REFUSED
    return invert(chain, work, target)


@inlined
def _member(chain: Arrays, work: Work, theta: float, results: Results, i: int) -> int:
    scalars, transitions, stationaries, lefts, rights = results
    root = find_root(chain, work, theta)
    if root.flags & FAILED:
        return FAILED
    moments = find_moments(chain, work, root)
    flags, size, unit = moments.flags, len(chain.P), chain.numbers[UNIT]
    scalars[1, i] = min(max(moments.mean, chain.numbers[BOTTOM]), chain.numbers[TOP]) * unit
    scalars[2, i] = moments.variance * unit * unit
    scalars[3, i] = moments.above * unit
    scalars[4, i] = moments.below * unit
    if len(stationaries):
        for x in range(size):
            stationaries[i, x] = work.rows[Row.STATIONARY, x]
    if len(transitions):
        for x in range(size):
            for y in range(size):
                transitions[i, x, y] = work.matrix[x, y]
    left = lefts[i] if len(lefts) else work.rows[Row.RETURN, :size]
    right = rights[i] if len(rights) else work.rows[Row.BIAS, :size]
    if vectors(chain, work, root, theta, left, right):
        flags |= VECTORS
        left[0] = math.nan
    scalars[0, i], cancelled = log_perron(chain, root, theta, left)
    return flags | LOG_PERRON * cancelled
