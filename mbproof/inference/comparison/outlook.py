"""What would settle an undecided comparison, if the estimated chains are the true ones."""

from collections.abc import Sequence

import numpy as np

from mbproof.inference.certificates.rounding import Floats, Mask
from mbproof.inference.decision import Goal
from mbproof.inference.interval import MeanInterval
from mbproof.model.graph import reachable

_MOST_DOUBLINGS = 32
_BISECTIONS = 9


def ends_of(intervals: Sequence[MeanInterval]) -> Floats:
    """Lower ends, upper ends and estimates, in three rows."""
    return np.array([(i.lower, i.upper, i.estimate) for i in intervals]).T


def seen_paths(interval: MeanInterval) -> Mask:
    """Whether the steps that were seen lead from each context (a row) to each other."""
    steps = interval.chain.between_contexts(interval.counts > 0)
    return np.array([reachable(steps, x) for x in range(len(steps))])


@np.errstate(all="ignore")
def further_steps(intervals: Sequence[MeanInterval], goal: Goal) -> list[int] | None:
    """About how many more steps each arm needs; None if more of the same would never do.

    It draws a line between the chosen arms and the others, and repeats each arm's recurring steps
    until its interval clears the line.
    """
    recurring = [_recurring_steps(interval) for interval in intervals]

    def ends_after(arm: int, doublings: float) -> Floats:
        interval = intervals[arm]
        counts = interval.counts + recurring[arm] * (2.0**doublings - 1)
        return np.array(interval.chain.bounds(counts, interval.delta)[:3])

    limits = np.array([ends_after(arm, _MOST_DOUBLINGS) for arm in range(len(intervals))]).T
    is_settled, chosen, leader, rival, _ = goal.decide(*limits)
    if not is_settled:
        return None

    def margins(ends: Floats, is_chosen: object = chosen) -> Floats:
        worst, best = goal.oriented(ends[0], ends[1])
        return np.where(np.asarray(is_chosen), worst + goal.epsilon, best)

    now, at_last = margins(ends_of(intervals)), margins(limits)
    # With widths c/√n, the fewest steps in all come from sharing the room as c^(2/3).
    weights = np.cbrt((now - at_last) ** 2 * [i.steps for i in intervals])
    share = np.nan_to_num(weights[rival] / (weights[rival] + weights[leader]), nan=0.5)
    line = at_last[rival] * (1 - share) + at_last[leader] * share
    line = np.clip(line, now[chosen].min(), now[~chosen].max())

    needed = []
    for arm, (is_chosen, margin) in enumerate(zip(chosen, now, strict=True)):
        sign = 1 if is_chosen else -1
        low, high = 0.0, 0.0 if sign * (margin - line) >= 0 else float(_MOST_DOUBLINGS)
        for _ in range(_BISECTIONS if high else 0):
            middle = (low + high) / 2
            clears = sign * (margins(ends_after(arm, middle), is_chosen) - line) >= 0
            low, high = (low, middle) if clears else (middle, high)
        needed.append(_two_digits(recurring[arm].sum() * (2**high - 1)))
    return needed


def _recurring_steps(interval: MeanInterval) -> Floats:
    """The counts, less the rows that the fitted chain leaves for good."""
    paths, is_visited = seen_paths(interval), interval.counts.any(axis=1)
    is_transient = (paths & ~paths.T & is_visited).any(axis=1, keepdims=True)
    return np.where(is_transient, 0.0, interval.counts)


def _two_digits(steps: float) -> int:
    """Rounded up."""
    unit: int = 10 ** max(len(str(int(steps))) - 2, 0)
    return int(-(-steps // unit)) * unit
