"""Signs that a log's rows were written, or lost, because of their states.

Each test looks at an arm's first rows, and has about one false alarm in a million.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]

ROWS_TESTED = 2**16


def shows_only_changes(columns: list[NDArray[Any]], pairs: Mask, has_many_gaps: bool) -> bool:
    """Whether no state follows itself, or no row of states, where independent draws would often.

    Rows that only show that the monitor is alive add a few repeats, and come with many gaps.
    """
    repeats = np.array([(states[:-1] == states[1:])[pairs] for states in columns])
    if not (count := repeats.shape[1]):
        return False
    chances = np.array([((np.bincount(s[1:][pairs]) / count) ** 2).sum() for s in columns])
    seen = repeats.sum(axis=1)
    if has_many_gaps and (2 * seen + 5 <= count * chances).any():
        return True
    by_arm = (seen == 0) & (count * chances >= 5)
    return bool(by_arm.any() or (not repeats.all(axis=0).any() and count * chances.prod() >= 8))


def state_linked_to(flags: Mask, states: NDArray[Any]) -> int | None:
    """The state that most clearly has more than its share of the flags, if they are uneven.

    Flags and states both come in spells, so the variance is taken from whole spells of a state.
    """
    if not 0 < np.count_nonzero(flags) < len(flags):
        return None
    rate, shares = flags.mean(), np.bincount(states) / len(states)
    starts = np.flatnonzero(np.r_[True, states[1:] != states[:-1]])
    excess = np.add.reduceat(flags - rate, starts)
    totals, squares = (np.bincount(states[starts], terms) for terms in (excess, excess**2))
    by_spells = (1 - shares) ** 2 * squares + shares**2 * (squares.sum() - squares)
    if_independent = len(flags) * rate * (1 - rate) * shares * (1 - shares)
    scores = totals / np.sqrt(np.maximum(by_spells, if_independent) + 1e-9)
    return int(scores.argmax()) if np.abs(scores).max() > 5 else None
