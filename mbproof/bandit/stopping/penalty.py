"""The mixture threshold's penalty r(n, x) = −log ∫ exp(−n D(x‖ν)) dF(ν), bounded from above.

F is the arcsine law. On each side of x, cell j ends where n D(x‖ν) = j²/32, so the integrand is at
least exp(−j²/32) on it, and the sum over ten cells a side is below the integral.
"""

import math

import numpy as np

from mbproof.bandit.arms.divergence import HIGH, LOW, conjugate_at, reach_of, search_cell
from mbproof.bandit.compiling import Floats, Record, compiled, helper, inlined

# What is kept of an arm's penalty.
PENALTY = np.dtype(
    [
        ("value", np.float64),  # r, as of `count` pulls
        ("count", np.int64),
        ("floor", np.float64),  # below r from now on, while the mean stays between:
        ("lowest", np.float64),
        ("highest", np.float64),
    ]
)
_EDGES = 10
_HEIGHTS = np.exp(-(np.arange(_EDGES + 1) ** 2) / 32)
_WIDEST_FLOOR = 3.0  # in standard errors of the mean


@helper
def _side_sum(cells: Floats, count: int, mean: float, side: float) -> float:
    """The lower Riemann sum above (`side` = 1) or below (-1) the mean, in angles asin √ν."""
    room = cells[-1, LOW] - mean if side > 0 else mean - cells[0, HIGH]
    if room <= 0:
        return 0.0
    cell = far_cell = search_cell(cells, mean)
    conjugate, _, curvature = conjugate_at(cells, cell, mean, 0.0)
    rung = 1 / math.sqrt(32 * count)  # √D grows by this from one edge to the next
    total, near, angle = 0.0, 0.0, math.asin(math.sqrt(mean))
    reach = rung * math.sqrt(2 / curvature)
    for edge in range(1, _EDGES + 1):
        reach, step, far_cell = reach_of(
            cells, (cell, mean, conjugate), side, edge * rung, near, room, reach, far_cell
        )
        far_angle = math.asin(math.sqrt(mean + side * reach))
        total += _HEIGHTS[edge] * abs(far_angle - angle)
        # The next edge: along the tangent, bent as the last cell was.
        reach, near, angle = reach + 1.5 * rung * step - (reach - near) / 2, reach, far_angle
    return total


@compiled
def least_penalty(cells: Floats, count: int, lowest: float, highest: float) -> float:
    """The r in use if `lowest` = `highest`; else below it at any mean between, and any later count.

    Edges rise with the mean and close in as the count grows, so the cells here cover theirs.
    """
    between = math.asin(math.sqrt(highest)) - math.asin(math.sqrt(lowest))
    total = _HEIGHTS[1] * between
    total += _side_sum(cells, count, lowest, -1.0) + _side_sum(cells, count, highest, 1.0)
    return -math.log(total * 2 / math.pi)


@inlined
def penalty(cells: Floats, arm: Record, kept: Record) -> float:
    if kept.count != arm.count:
        kept.value, kept.count = least_penalty(cells, arm.count, arm.mean, arm.mean), arm.count
    return float(kept.value)


@inlined
def penalty_floor(arm: Record, kept: Record) -> float:
    """The best lower bound on r that is at hand."""
    if kept.count == arm.count:
        return float(kept.value)
    return float(kept.floor) if kept.lowest <= arm.mean <= kept.highest else 0.0


@helper
def renew_floor(cells: Floats, arm: Record, kept: Record, slack: float) -> None:
    """Store a lower bound on r that gives away about a fifth of `slack`, and so lasts."""
    if kept.lowest <= arm.mean <= kept.highest and kept.value - kept.floor < slack / 3:
        return
    curvature = conjugate_at(cells, arm.cell, arm.mean, 0.0)[2]
    reach = min(slack / 4, _WIDEST_FLOOR) / math.sqrt(arm.count * curvature)
    if reach * arm.count < 1:  # a pull or two would end it
        return
    kept.lowest, kept.highest = max(arm.mean - reach, 0.0), min(arm.mean + reach, 1.0)
    kept.floor = least_penalty(cells, arm.count, kept.lowest, kept.highest)
