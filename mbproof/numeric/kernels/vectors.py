"""From the Perron data of the scaled matrix back to u_θ, v_θ and A(θ)."""

import math

from mbproof.numeric.kernels.elimination import eliminate, solve_left
from mbproof.numeric.kernels.layout import (
    POTENTIAL,
    REWARD,
    TINY,
    Arrays,
    Floats,
    Root,
    Row,
    Work,
    inlined,
    kernel,
    tolerated,
)
from mbproof.numeric.kernels.moments import CANCELLATION
from mbproof.numeric.kernels.scaling import balance, side_of

_MAX_BALANCINGS = 20


@kernel
def vectors(chain: Arrays, work: Work, root: Root, theta: float, u: Floats, v: Floats) -> bool:
    """Write u_θ and v_θ, and say whether they have lost digits. Overwrites the workspace."""
    rows = work.rows
    size = len(u)
    total, mass, underflows = 0.0, 0.0, False
    for x in range(size):
        total += rows[Row.LEFT, x]
        mass += rows[Row.LEFT, x] * rows[Row.RIGHT, x]
        underflows |= rows[Row.LEFT, x] < TINY
        rows[Row.OTHER_LEVEL, x] = rows[Row.LEVEL, x]
    if chain.slack.shape[1] == 1 and not root.balanced:
        for x in range(size):
            u[x], v[x] = rows[Row.LEFT, x] / total, rows[Row.RIGHT, x] * (total / mass)
        return False
    # An entry that underflows in the scaled vector may be large in the true one.
    lost = underflows and not _recover_left(chain, work, root, theta)
    potential = chain.by_state[POTENTIAL + side_of(theta)]
    peak, largest = 0, -math.inf
    for x in range(size):
        level = math.log(rows[Row.LEFT, x]) - abs(theta) * potential[x] - rows[Row.LEVEL, x]
        if level > largest:
            peak, largest = x, level
    total = 0.0
    for x in range(size):
        # Relative to the largest entry of u_θ, and in halves, so that no factor overflows.
        climb = abs(theta) * (potential[x] - potential[peak])
        half = math.exp((rows[Row.LEVEL, peak] - rows[Row.LEVEL, x] - climb) / 2)
        u[x] = half * (rows[Row.LEFT, x] / rows[Row.LEFT, peak]) * half
        half = math.exp((rows[Row.OTHER_LEVEL, x] - rows[Row.LEVEL, peak] + climb) / 2)
        v[x] = half * (rows[Row.RIGHT, x] * rows[Row.LEFT, peak] / mass) * half
        total += u[x]
        if abs(theta) * (abs(potential[x]) + abs(potential[peak])) > 2 * tolerated(size):
            lost |= u[x] > 0 or 0 < v[x] < math.inf
    for x in range(size):
        u[x], v[x] = u[x] / total, v[x] * total
    return lost


@inlined
def _recover_left(chain: Arrays, work: Work, root: Root, theta: float) -> bool:
    """Balance until row LEFT is in range; false if that fails."""
    for _ in range(_MAX_BALANCINGS):
        balance(chain, work, theta, math.exp(root.log), root.pin, Row.LEFT)
        if eliminate(work, root.log, root.pin)[0] != root.pin:
            return False
        solve_left(work, root.pin)
        in_range = True
        for x in range(len(chain.P)):
            in_range &= 1e-100 < work.rows[Row.LEFT, x] < 1e100
        if in_range:
            return True
    return False


@kernel
def log_perron(chain: Arrays, root: Root, theta: float, left: Floats) -> tuple[float, bool]:
    """A(θ), and whether it has lost digits. `left` is u_θ, or holds a NaN if that is lost."""
    linear = theta * chain.numbers[side_of(theta)]
    value, error = linear + root.log, abs(linear) + root.log_error
    if error > 16 * abs(value):
        # Summing the left eigen-equation gives 1/ρ = Σ u e^{-θf}, with no linear part to cancel.
        total, magnitude = 0.0, 0.0
        for x in range(len(left)):
            exponent = -theta * chain.by_state[REWARD, x]
            term = left[x] * math.expm1(exponent) if exponent < 500 else math.nan
            total += term
            magnitude += abs(term)
        if abs(total) < 0.5 and magnitude < error:
            value, error = 0.0 - math.log1p(total), magnitude
    return value, error > CANCELLATION * abs(value)
