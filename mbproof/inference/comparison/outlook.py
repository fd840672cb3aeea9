"""What would settle an undecided comparison, if the estimated chains are the true ones."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from mbproof.inference.certificates.rounding import Floats, Mask
from mbproof.inference.decision import SelectionGoal
from mbproof.inference.interval import MeanInterval
from mbproof.model.graph import closure

_MOST_DOUBLINGS = 32
_BISECTIONS = 9


def ends_of(intervals: Sequence[MeanInterval]) -> Floats:
    """Lower ends, upper ends and estimates, in three rows."""
    return np.array([(i.lower, i.upper, i.estimate) for i in intervals]).T


def seen_paths(interval: MeanInterval) -> Mask:
    """Whether the steps that were seen lead from each context (a row) to each other."""
    return closure(interval.chain.between_contexts(interval.counts > 0))


@np.errstate(all="ignore")
def further_steps(intervals: Sequence[MeanInterval], goal: SelectionGoal) -> list[int] | None:
    """About how many more steps each arm needs; None if more of the same would never do.

    It draws a line between the chosen arms and the others, and repeats each arm's recurring steps
    until its interval clears the line.
    """
    recurring = [_recurring_steps(interval) for interval in intervals]

    def ends_after(doublings: Floats) -> Floats:
        """Arms of the same order are bounded in one call, which costs little more than one arm."""
        ends, alike = ends_of(intervals), defaultdict(list)
        for arm in np.flatnonzero(doublings).tolist():
            alike[intervals[arm].chain.order, intervals[arm].delta].append(arm)
        for (_, delta), arms in alike.items():
            counts = [intervals[a].counts + recurring[a] * (2 ** doublings[a] - 1) for a in arms]
            ends[:, arms] = intervals[arms[0]].chain.bounds(counts, delta)[:3]
        return ends

    limits = ends_after(np.full(len(intervals), float(_MOST_DOUBLINGS)))
    is_settled, chosen, leader, rival = goal.decide(*limits)
    if not is_settled:
        return None

    def margins(ends: Floats) -> Floats:
        worst, best = goal.oriented(ends[0], ends[1])
        return np.where(chosen, worst + goal.epsilon, best)

    now, at_last = margins(ends_of(intervals)), margins(limits)
    # With widths c/√n, the fewest steps in all come from sharing the room as c^(2/3).
    weights = np.cbrt((now - at_last) ** 2 * [i.steps for i in intervals])
    share = np.nan_to_num(weights[rival] / (weights[rival] + weights[leader]), nan=0.5)
    line = at_last[rival] * (1 - share) + at_last[leader] * share
    line = np.clip(line, now[chosen].min(), now[~chosen].max())

    sign = np.where(chosen, 1, -1)
    low, high = np.zeros(len(now)), np.where(sign * (now - line) >= 0, 0.0, _MOST_DOUBLINGS)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        clears = sign * (margins(ends_after(middle)) - line) >= 0
        low, high = np.where(clears, low, middle), np.where(clears, middle, high)
    return [_two_digits(r.sum() * (2**h - 1)) for r, h in zip(recurring, high, strict=True)]


def _recurring_steps(interval: MeanInterval) -> Floats:
    """The counts, less the rows that the fitted chain leaves for good."""
    paths, is_visited = seen_paths(interval), interval.counts.any(axis=1)
    is_transient = (paths & ~paths.T & is_visited).any(axis=1, keepdims=True)
    return np.where(is_transient, 0.0, interval.counts)


def _two_digits(steps: float) -> int:
    """Rounded up."""
    unit: int = 10 ** max(len(str(int(steps))) - 2, 0)
    return int(-(-steps // unit)) * unit
