"""The Perron root and vectors of the scaled matrix M.

The last pivot of root·I − M vanishes at the Perron root. It is a concave function of the trial
root, with poles below it, and the search fits it with a line and one pole.
"""

import math
from typing import Any

import numpy as np

from mbproof.numeric.kernels.elimination import eliminate, solve_left, solve_right, swapped
from mbproof.numeric.kernels.layout import (
    EPSILON,
    EVERYTHING,
    FAILED,
    LEAST_ENTRY,
    TINY,
    Arrays,
    Root,
    Row,
    Work,
    inlined,
    kernel,
    tolerated,
)
from mbproof.numeric.kernels.power import guess_root
from mbproof.numeric.kernels.scaling import balance, write_scaled

_MAX_STEPS = 150
# Within these, nothing that underflows can affect the root or the right vector.
_LEAST_LOG_ROOT = -230.0
_WIDEST_SPREAD = 1e100
# What underflows is known to 5e-324. Multiplied by this, it would show in a result above TINY.
_UNDERFLOW_GAIN = 1e11
_NO_ROOT = Root(0.0, 0.0, 0.0, 0, 0.0, False, FAILED)


def pole_step(pivot: Any, slope: Any, bend: Any) -> Any:
    """The greater d with pivot + d + slope·d/(1 + d·bend/slope) = 0, for floats or decimals."""
    nearness = bend / slope * pivot if slope > 0 else slope
    linear = 1 + slope + nearness
    if pivot > 0:
        radical = np.sqrt((1 + slope - nearness) ** 2 + 4 * slope * nearness)
    else:
        radical = np.sqrt(linear**2 - 4 * nearness)
    return -2 * pivot / (linear + radical) if linear > 0 else (radical - linear) * slope / bend / 2


_pole_step = kernel(pole_step)


@kernel
def find_root(chain: Arrays, work: Work, theta: float) -> Root:
    """Leave the vectors in rows RIGHT and LEFT, and the factors at the root in `work.factors`."""
    if chain.numbers[LEAST_ENTRY] < 1e-310:
        return _NO_ROOT
    underflows = write_scaled(chain, work, theta)
    rows = work.rows
    size = len(chain.P)
    pin, least_loss = 0, 1.0
    for x in range(size):
        least_loss = min(least_loss, rows[Row.LOSS, x])
        if rows[Row.LEAVE, x] < rows[Row.LEAVE, pin]:
            pin = x
    trial = math.log1p(-min(least_loss, 0.999))
    low, high = _LEAST_LOG_ROOT, trial * (1 - 8 * size * EPSILON)
    guess, likeliest = guess_root(work)
    if low < guess < high:
        trial, pin = guess, likeliest
    # A step that leaves the bracket usually ends just short of the root, so the next trial goes
    # this share of the way up from the low end: less each time that proves to be enough.
    probe, probing, balanced = 0.5, False, False
    for _ in range(_MAX_STEPS):
        stopped, pivot = eliminate(work, trial, pin)
        root, improved, margin = math.exp(trial), math.nan, 0.0
        if stopped == pin:
            spread, left_underflows = _vectors(work, pin)
            underflows |= left_underflows
            if not spread < (1e6 if underflows else _WIDEST_SPREAD):
                balance(chain, work, theta, root, pin, Row.RIGHT)
                balanced = True
                continue
            slope, bend, rounding, time, heaviest = 0.0, 0.0, 0.0, 0.0, 4.0
            for x in range(size):
                mass = rows[Row.LEFT, x] * rows[Row.RIGHT, x]
                slope += mass if x != pin else 0.0
                bend += rows[Row.LEFT, x] * rows[Row.RETURN, x]
                rounding += mass * rows[Row.ROUNDING, x]
                time = max(time, rows[Row.RETURN, x] / rows[Row.RIGHT, x])
                if mass > heaviest:
                    stopped, heaviest = x, mass
            # A much smaller pivot marks a part of the chain that is nearer to having this root.
            for k in range(size - 1):
                if rows[Row.PIVOT, k] * pivot > heaviest:
                    stopped, heaviest = swapped(k, pin, size - 1), rows[Row.PIVOT, k] * pivot
            if stopped != pin and not bend < 1e100:
                pin = stopped
                continue
            step = _pole_step(pivot, slope, bend)
            rounding /= 1 + slope
            improved = trial + math.log1p(max(step / root, -0.999))
            if not root * time < _WIDEST_SPREAD:
                break
            if stopped == pin and (abs(step) <= 2 * EPSILON * rounding or improved == trial):
                amplification = _amplification(work, pin, abs(step) / EPSILON + rounding)
                is_flagged = not amplification <= tolerated(size)
                is_flagged |= underflows and spread * (1 / root + time) > _UNDERFLOW_GAIN
                flags = EVERYTHING * is_flagged
                error = rounding / root
                return Root(improved, error, amplification, pin, root * time, balanced, flags)
            # A change of pin may change the last digits of the root, so the bracket gives a little.
            margin = 4 * EPSILON * rounding / root
        if pivot > 0:
            high, probe = trial + margin, probe * probe if probing else probe
        else:
            low, probe = trial - margin, min(0.5, math.sqrt(probe)) if probing else probe
        probing = not low < improved <= high
        trial, pin = low + probe * (high - low) if probing else improved, stopped
        if not low < trial:
            break
    return _NO_ROOT


@inlined
def _vectors(work: Work, pin: int) -> tuple[float, bool]:
    """Fill RIGHT, LEFT and RETURN. Returns mean/min of the first, and if the second underflows."""
    rows = work.rows
    size = len(work.matrix)
    for x in range(size):
        rows[Row.RIGHT, x] = 0.0
    solve_right(work, Row.RIGHT, pin, 1.0)
    solve_left(work, pin)
    least, total, underflows = 1.0, 0.0, False
    for x in range(size):
        rows[Row.RETURN, x] = rows[Row.RIGHT, x]
        least, total = min(least, rows[Row.RIGHT, x]), total + rows[Row.RIGHT, x]
        underflows |= rows[Row.LEFT, x] < TINY
    solve_right(work, Row.RETURN, pin, 0.0)
    return total / size / least, underflows


@inlined
def _amplification(work: Work, pin: int, root_error: float) -> float:
    """How far rounding in the pivots and the root moves the right vector, to first order."""
    rows = work.rows
    size = len(work.matrix)
    for x in range(size):
        rows[Row.SCRATCH, x] = (rows[Row.ROUNDING, x] + root_error) * rows[Row.RIGHT, x]
    solve_right(work, Row.SCRATCH, pin, 0.0)
    worst = 0.0
    for x in range(size):
        worst = max(worst, rows[Row.SCRATCH, x] / rows[Row.RIGHT, x])
    return 1 + worst / 2
