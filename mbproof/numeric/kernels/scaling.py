"""The scaled matrix M(x, y) = P(x, y) e^{-|θ| slack(x, y)}, whose entries cannot overflow.

It is the tilted matrix, divided by e^{θ·end} and balanced by the potentials (see chain.py). Where
that leaves a Perron vector out of range, as in a long queue, row LEVEL balances it once more.
"""

import math

import numpy as np

from mbproof.numeric.kernels.lanes import LANES, add_up, load, repeat, store
from mbproof.numeric.kernels.layout import (
    BOTTOM,
    EPSILON,
    LEAST_ENTRY,
    OFF_DIAGONAL,
    TINY,
    TOP,
    Arrays,
    Row,
    Work,
    kernel,
)


@kernel
def side_of(theta: float) -> int:
    return TOP if theta >= 0 else BOTTOM


@kernel
def write_scaled(chain: Arrays, work: Work, theta: float) -> bool:
    """Write the scaled matrix, and say whether an entry of it underflows."""
    P, slack = chain.P, chain.slack[side_of(theta)]
    matrix, _, rows = work
    size = len(P)
    underflows = False
    for x in range(size):
        if x < len(slack):
            for y in range(size):
                exponent = -abs(theta) * slack[x, y]
                if exponent > -0.5:
                    rows[Row.SHORTFALL, y] = -math.expm1(exponent)
                    rows[Row.WEIGHT, y] = 1 - rows[Row.SHORTFALL, y]
                else:
                    rows[Row.WEIGHT, y] = math.exp(exponent)
                    rows[Row.SHORTFALL, y] = 1 - rows[Row.WEIGHT, y]
                    underflows |= rows[Row.WEIGHT, y] * chain.numbers[LEAST_ENTRY] < TINY
        loss = repeat(0.0)
        for y in range(0, size, LANES):
            store(matrix[x], y, load(P[x], y) * load(rows[Row.WEIGHT], y))
            loss = loss + load(P[x], y) * load(rows[Row.SHORTFALL], y)
        rows[Row.LOSS, x], rows[Row.LEVEL, x] = add_up(loss), 0.0
        rows[Row.STAY, x] = P[x, x] * rows[Row.WEIGHT, x]
        rows[Row.LEAVE, x] = chain.by_state[OFF_DIAGONAL, x] + P[x, x] * rows[Row.SHORTFALL, x]
        matrix[x, x] = 0.0
    return underflows


@kernel
def balance(chain: Arrays, work: Work, theta: float, root: float, pin: int, vector: Row) -> None:
    """Set LEVEL and the matrix so that the entries of `vector` (LEFT or RIGHT) come out near 1.

    An entry that left the range of floats is estimated by its heaviest path to those that did not.
    """
    matrix, logs, rows = work
    size = len(matrix)
    slack, by_edge = chain.slack[side_of(theta)], chain.slack.shape[1] > 1
    sign = 1 if vector == Row.RIGHT else -1
    for x in range(size):
        known = 1e-250 < rows[vector, x] < 1e250
        rows[Row.SCRATCH, x] = (
            math.log(rows[vector, x]) + sign * rows[Row.LEVEL, x] if known else -math.inf
        )
        holding = math.log(max(root - rows[Row.STAY, x], EPSILON * root))
        for y in range(size):
            source, target = (x, y) if vector == Row.RIGHT else (y, x)
            logs[x, y] = -math.inf
            if x != y and x != pin and chain.P[source, target] > 0:
                exponent = abs(theta) * slack[source * by_edge, target]
                logs[x, y] = math.log(chain.P[source, target]) - exponent - holding
    for sweep in range(size):
        changed = False
        for i in range(size):
            x = size - 1 - i if sweep % 2 else i
            for y in range(size):
                if logs[x, y] + rows[Row.SCRATCH, y] > rows[Row.SCRATCH, x] + 0.1:
                    rows[Row.SCRATCH, x], changed = logs[x, y] + rows[Row.SCRATCH, y], True
        if not changed:
            break
    for x in range(size):
        rows[Row.LEVEL, x] = sign * np.rint(rows[Row.SCRATCH, x])
        # Row sums are no longer known, which keeps the elimination from using them.
        rows[Row.LOSS, x] = math.inf
    for x in range(size):
        for y in range(size):
            if x != y and chain.P[x, y] > 0:
                exponent = (rows[Row.LEVEL, y] - rows[Row.LEVEL, x]) - abs(theta) * slack[
                    x * by_edge, y
                ]
                half = math.exp(exponent / 2)
                matrix[x, y] = chain.P[x, y] * half * half
            else:
                matrix[x, y] = 0.0
