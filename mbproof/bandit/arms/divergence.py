"""KL rates read from a family's table (see `table.py`), compiled.

A row of the table is a cell of means, on which A* is a polynomial in the distance from the centre.
"""

import math

import numpy as np

from mbproof.bandit.compiling import Floats, Record, helper, inlined

DEGREE = 9  # of A*″ = 1/A″ on a cell
LOW, HIGH, CENTRE, INVERSE_WIDTH, FROM_BOTTOM, FROM_TOP, CONJUGATE = range(7)
COLUMNS = CONJUGATE + DEGREE + 3

# Below this fraction of its terms, a difference of A* has lost four digits: integrate instead.
_CANCELLATION = 1e-4
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss((DEGREE + 3) // 2)


@inlined
def search_cell(cells: Floats, mean: float) -> int:
    low, high = 0, len(cells) - 1
    while low < high:
        middle = (low + high) // 2
        if mean < cells[middle, HIGH]:
            high = middle
        else:
            low = middle + 1
    return low


@inlined
def find_cell(cells: Floats, guess: int, mean: float) -> int:
    if cells[guess, LOW] <= mean < cells[guess, HIGH]:
        return guess
    return search_cell(cells, mean)


@inlined
def conjugate_at(cells: Floats, cell: int, mean: float, drop: float) -> tuple[float, float, float]:
    """A*, θ and 1/A″ at mean − drop, a difference that need not be a float."""
    x = (mean - cells[cell, CENTRE]) - drop
    value, slope, half_curvature = cells[cell, COLUMNS - 1], 0.0, 0.0
    for power in range(DEGREE + 2):
        half_curvature = half_curvature * x + slope
        slope = slope * x + value
        value = value * x + cells[cell, COLUMNS - 2 - power]
    return value, slope, 2 * half_curvature


@helper
def _integrated(cells: Floats, cell: int, mean: float, drop: float, far_cell: int) -> float:
    """D(mean‖mean − drop) as the integral of s/A″(mean − s) from 0 to drop: nothing cancels."""
    total = start = 0.0
    if mean == 0:
        cell, total, start = far_cell, cells[far_cell, FROM_BOTTOM], -cells[far_cell, LOW]
    elif mean == 1:
        cell, total, start = far_cell, cells[far_cell, FROM_TOP], 1 - cells[far_cell, HIGH]
    while True:
        end = drop if cell == far_cell else mean - cells[cell, LOW if cell > far_cell else HIGH]
        middle, half = (start + end) / 2, (end - start) / 2
        for node in range(len(_NODES)):
            s = middle + half * _NODES[node]
            total += half * _WEIGHTS[node] * s * conjugate_at(cells, cell, mean, s)[2]
        if cell == far_cell:
            return total
        cell += -1 if cell > far_cell else 1
        start = end


@inlined
def divergence(
    cells: Floats,
    cell: int,
    mean: float,
    conjugate: float,
    drop: float,
    far_cell: int,
    far_conjugate: float,
    far_theta: float,
    addend: float,
) -> float:
    """D(mean‖mean − drop), accurate relative to its sum with `addend`."""
    plain = conjugate - far_conjugate - far_theta * drop
    if plain + addend >= _CANCELLATION * (conjugate + far_conjugate + cells[far_cell, CONJUGATE]):
        return plain
    return _integrated(cells, cell, mean, drop, far_cell)


@inlined
def pooled_divergences(
    cells: Floats, leader: Record, rival: Record, share: float, odds: float, guess: int
) -> tuple[float, float, float, int]:
    """D(μ_a‖m), D(μ_b‖m), 1/A″ at m and m's cell, for m a `share` of the way from μ_a to μ_b.

    `odds` is share/(1 − share).
    """
    gap = leader.mean - rival.mean
    drop = share * gap
    cell = find_cell(cells, guess, leader.mean - drop)
    value, theta, curvature = conjugate_at(cells, cell, leader.mean, drop)
    below = divergence(
        cells, rival.cell, rival.mean, rival.conjugate, drop - gap, cell, value, theta, 0.0
    )
    above = divergence(
        cells, leader.cell, leader.mean, leader.conjugate, drop, cell, value, theta, odds * below
    )
    return above, below, curvature, cell


@inlined
def reach_of(
    cells: Floats,
    origin: tuple[int, float, float],
    side: float,
    root: float,
    least: float,
    room: float,
    reach: float,
    far_cell: int,
) -> tuple[float, float, int]:
    """How far above (`side` = 1) or below (-1) a mean √D(mean‖ν) is `root`, by Newton's method.

    `origin` is the mean's cell, the mean and A* there. The answer lies between `least` and `room`,
    and the search begins at `reach`. Also returns its derivative in `root`, and ν's cell.
    """
    cell, mean, conjugate = origin
    low, high, slope = least, room, 0.0
    for _ in range(100):
        if not low < reach < high:
            reach = (low + high) / 2
        drop = -side * reach
        far_cell = find_cell(cells, far_cell, mean - drop)
        value, theta, curvature = conjugate_at(cells, far_cell, mean, drop)
        rate = divergence(cells, cell, mean, conjugate, drop, far_cell, value, theta, 0.0)
        found = math.sqrt(rate)
        low, high = (reach, high) if found < root else (low, reach)
        slope = 2 * found / (reach * curvature)
        change = (root - found) * slope
        if abs(change) < 1e-6 * min(reach, room - reach):
            return reach + change, slope, far_cell
        if high - low < 1e-14 * high:
            return low, slope, far_cell
        reach += change
    return reach, slope, far_cell
