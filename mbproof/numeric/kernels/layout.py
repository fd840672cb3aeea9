"""What the kernels share: their arguments, the rows of their workspace, and their flags.

Kernels allocate nothing, and measure rewards in a unit near their range (see chain.py).
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mbproof.numeric.jit import NO_ALLOCATION, jit
from mbproof.numeric.kernels.lanes import LANES, padded

Floats = NDArray[np.float64]

EPSILON = 2.0**-52
# Smaller results may be flushed to zero.
TINY = 1e-300

TOP, BOTTOM = 0, 1

# Entries of `Arrays.numbers`, after the two ends of the mean range.
# An end is the sum of its entry and entry REMAINDER + side.
REMAINDER, WIDTH, LEAST_ENTRY, UNIT = 2, 4, 5, 6

# Rows of `Arrays.by_state`; a side's potential is row POTENTIAL + side.
REWARD, OFF_DIAGONAL, POTENTIAL = 0, 1, 2


class Row(IntEnum):
    """The rows of `Work.rows`, each with one entry for each state."""

    WEIGHT = 0  # e^{-|θ| slack} along one row
    SHORTFALL = 1  # 1 - WEIGHT
    STAY = 2  # the diagonal of the scaled matrix
    LEAVE = 3  # 1 - STAY
    LOSS = 4  # 1 - its row sum
    DIAGONAL = 5  # root - STAY
    PIVOT = 6  # reciprocal pivots
    ROUNDING = 7  # the size of what was subtracted to get each pivot
    RIGHT = 8  # the right vector of the scaled matrix, 1 at the pinned state
    LEFT = 9  # its left vector, likewise
    RETURN = 10  # the resolvent applied to RIGHT
    SCRATCH = 11
    STATIONARY = 12
    STAYING = 13  # the diagonal of P_θ
    BIAS = 14  # the solution of Poisson's equation
    LEVEL = 15  # whole numbers; the scaled matrix is balanced by e^{LEVEL(y) - LEVEL(x)}
    OTHER_LEFT = 16  # LEFT at the second argument of a KL rate
    OTHER_LEVEL = 17


# Flags, as bits, for the results that may have lost digits.
FAILED = 1  # there is no answer
EVERYTHING = 2
LOG_PERRON = 4
MEAN = 8
VARIANCE = 16
VECTORS = 32
REFUSED = 64  # the argument is out of range


class Arrays(NamedTuple):
    """A model as the kernels see it. Rows of `P` and `slack` are padded: see lanes.py."""

    P: Floats
    slack: Floats  # [side, x, y], with a single x when it depends on y alone
    by_state: Floats
    numbers: Floats


class Work(NamedTuple):
    matrix: Floats  # the scaled matrix without its diagonal, later P_θ
    factors: Floats  # its elimination, with two more columns
    rows: Floats


def workspace(size: int) -> tuple[Floats, Floats, Floats]:
    """The fields of a `Work`."""
    width = padded(size)
    return np.zeros((size, width)), np.zeros((size, size + 1 + LANES)), np.zeros((len(Row), width))


class Root(NamedTuple):
    """The Perron root of the scaled matrix. Errors are in units of EPSILON."""

    log: float
    log_error: float
    amplification: float  # the relative error of the two vectors
    pin: int
    return_time: float  # the longest mean time to the pinned state under P_θ
    balanced: bool  # whether LEVEL is in use
    flags: int


class Moments(NamedTuple):
    mean: float
    size: float  # the mean of |f|
    above: float  # from the mean up to the top of its range
    below: float
    variance: float
    flags: int


# Without reference counts or a Python entry point, kernels compile and run much faster.
# Calling one from Python is therefore not possible: only `driver.run` does.
kernel = jit(**NO_ALLOCATION, no_cpython_wrapper=True, fastmath={"contract"})
# For one that only passes work on: compiled alone, it would optimise all its callees over again.
inlined = jit(inline="always")


@kernel
def tolerated(size: int) -> float:
    """The most that rounding may be amplified, for an error near 1e-12."""
    return 4000.0 + 4.0 * size
