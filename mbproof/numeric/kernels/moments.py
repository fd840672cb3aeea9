"""From the Perron data to the member: P_θ, π_θ, the mean and the variance."""

import math

from mbproof.numeric.kernels.elimination import solve_right
from mbproof.numeric.kernels.lanes import LANES, absolute, add_up, load, repeat, store
from mbproof.numeric.kernels.layout import (
    BOTTOM,
    EPSILON,
    MEAN,
    REWARD,
    TINY,
    TOP,
    VARIANCE,
    Arrays,
    Floats,
    Moments,
    Root,
    Row,
    Work,
    kernel,
    tolerated,
)

# A sum whose terms are this much larger than itself is worked out again with more digits.
CANCELLATION = 2000.0


@kernel
def find_moments(chain: Arrays, work: Work, root: Root) -> Moments:
    """Also leaves P_θ in `work.matrix`, and fills rows STATIONARY and BIAS.

    The variance is the mean square of the martingale increment slack(x, y) − gap + g(y) − g(x),
    for the slack and the gap to the nearer end of the range: near an end all its terms are small.
    """
    transition, _, rows = work
    size = len(transition)
    total = 0.0
    for x in range(size):
        total += rows[Row.LEFT, x] * rows[Row.RIGHT, x]
    mean, magnitude, above, below = 0.0, 0.0, 0.0, 0.0
    by_edge = chain.slack.shape[1] > 1
    # The diagonal of P_θ is kept apart until the end, since the biases cancel exactly on it.
    for x in range(size):
        mass = rows[Row.STATIONARY, x] = rows[Row.LEFT, x] * rows[Row.RIGHT, x] / total
        mean += mass * chain.by_state[REWARD, x]
        magnitude += mass * abs(chain.by_state[REWARD, x])
        stay = rows[Row.STAY, x] * rows[Row.RIGHT, x]
        scale = 1 / (stay + _dot(transition[x], rows[Row.RIGHT]))
        stay = rows[Row.STAYING, x] = stay * scale
        for y in range(0, size, LANES):
            store(
                transition[x],
                y,
                load(transition[x], y) * (load(rows[Row.RIGHT], y) * repeat(scale)),
            )
        top, bottom = chain.slack[TOP, x * by_edge], chain.slack[BOTTOM, x * by_edge]
        above += mass * (stay * top[x] + _dot(transition[x], top) if by_edge else top[x])
        below += mass * (stay * bottom[x] + _dot(transition[x], bottom) if by_edge else bottom[x])
    gap, slack = min(above, below), chain.slack[TOP if above <= below else BOTTOM]
    bias = rows[Row.BIAS]
    for x in range(size):
        row = slack[x * by_edge]
        bias[x] = (rows[Row.STAYING, x] * row[x] + _dot(transition[x], row) - gap) * rows[
            Row.RIGHT, x
        ]
    solve_right(work, Row.BIAS, root.pin, 0.0)
    scale = math.exp(root.log)
    for x in range(size):
        bias[x] *= scale / rows[Row.RIGHT, x]
    variance, error = 0.0, 0.0
    for x in range(size):
        row, stay = slack[x * by_edge], rows[Row.STAYING, x]
        square, rounding = _moves(transition[x], row, bias, bias[x], gap)
        square += stay * (row[x] - gap) ** 2
        rounding += stay * (row[x] + gap) * (abs(row[x] - gap) + EPSILON * (row[x] + gap))
        variance += rows[Row.STATIONARY, x] * square
        error += rows[Row.STATIONARY, x] * rounding
        transition[x, x] = stay
    # The second term is for the gap's own rounding, which adds up on the way to the pinned state.
    error += gap * math.sqrt(root.return_time) * math.sqrt(variance)
    flags = root.flags
    if not error <= tolerated(size) * variance + TINY:
        flags |= VARIANCE
    if magnitude > CANCELLATION * abs(mean):
        flags |= MEAN
    return Moments(mean, magnitude, above, below, variance, flags)


@kernel
def _dot(first: Floats, second: Floats) -> float:
    products = repeat(0.0)
    for y in range(0, len(first), LANES):
        products = products + load(first, y) * load(second, y)
    total: float = add_up(products)
    return total


@kernel
def _moves(
    transition: Floats, slack: Floats, bias: Floats, own_bias: float, gap: float
) -> tuple[float, float]:
    """The mean square of the increments along one row, and its error in units of EPSILON."""
    square = error = repeat(0.0)
    for y in range(0, len(transition), LANES):
        increment = (load(slack, y) - repeat(gap)) + (load(bias, y) - repeat(own_bias))
        rounding = load(slack, y) + absolute(load(bias, y)) + repeat(gap + abs(own_bias))
        square = square + load(transition, y) * increment * increment
        bound = absolute(increment) + repeat(EPSILON) * rounding
        error = error + load(transition, y) * rounding * bound
    return add_up(square), add_up(error)
