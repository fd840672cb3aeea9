"""The interval that a known bound on the return time gives, even if a state was never left."""

import numpy as np

from mbproof.inference.certificates.events import deviation_bound
from mbproof.inference.certificates.rounding import EPSILON, INFLATE, Floats

_ROUNDS = 6


def narrow_by_return_time(
    counts: Floats, rewards: Floats, return_time: float, delta: float, lower: Floats, upper: Floats
) -> tuple[Floats, Floats]:
    """Narrower ends, which may cross. Each round bounds |f − μ| by the ends of the last."""
    size = len(rewards)
    arrivals, departures = counts.sum(axis=1), counts.sum(axis=2)
    steps = arrivals.sum(axis=1)
    steps[steps > 1e300] = np.nan  # a sum that overflows would divide the radius to nothing
    stays, moves = counts.diagonal(0, 1, 2), (counts * ~np.eye(size, dtype=bool)).sum(axis=1)
    average = np.vecdot(arrivals, rewards) / steps
    imbalance = np.abs(arrivals - departures).sum(axis=1) / (2 * steps)
    offset = return_time * imbalance + 4 * (size + 4) * EPSILON * (1 + return_time)
    for _ in range(_ROUNDS):
        distance = np.maximum(rewards - lower[:, None], upper[:, None] - rewards).clip(0)
        squares = np.vecdot(stays, distance**2) + np.vecdot(moves, (distance + return_time) ** 2)
        largest = distance.max(axis=1) + return_time
        deviation = deviation_bound(squares * INFLATE, largest * INFLATE, delta)
        radius = (deviation / steps + offset) * INFLATE
        lower, upper = np.fmax(lower, average - radius), np.fmin(upper, average + radius)
    return lower, upper
