"""The arms that a simulation draws from, and what is true of them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mbproof.bandit.allocation import optimal_allocation
from mbproof.bandit.arms.means import ARM
from mbproof.bandit.arms.members import Solved
from mbproof.bandit.compiling import Floats
from mbproof.bandit.rule import MAX_ARMS
from mbproof.bandit.sampling.weights import new_search, track
from mbproof.bandit.table import RateTable
from mbproof.errors import InputError, require_at_most, whole_number
from mbproof.model.numbers import real_number
from mbproof.report.numbers import number_text

MAX_ENTRIES = 100_000_000  # of runs × arms, and of arms × states²
_TOO_CLOSE = 1e-6  # for the table: a mean to an end or the best two, over the rewards' range


@dataclass(frozen=True, eq=False)
class Instance:
    """An entry for each arm. Arms of no one family have NaN for θ, w* and T*."""

    transitions: Floats
    stationary: Floats
    means: Floats
    thetas: Floats
    weights: Floats
    characteristic_time: float

    def start_laws(self, starts: Any) -> Floats:
        """Each arm's law of its first state: from `starts`, or else its stationary law."""
        if starts is None:
            return self.stationary
        given, (arms, size) = np.array(starts, dtype=object), self.stationary.shape
        if given.shape not in ((arms, size), (size,), (1, size)):
            raise InputError(
                f"a start law lists {size} probabilities, one for each state; "
                f"give one law, or one for each of the {arms} arms"
            )
        laws = np.array([real_number("a start probability", entry) for entry in given.flat])
        laws = np.broadcast_to(laws.reshape(given.shape), (arms, size))
        if laws.min() < 0 or np.abs(laws.sum(axis=1) - 1).max() > 1e-9:
            raise InputError("a start law's probabilities must sum to 1, and none be negative")
        return laws


def arm_values(means: Any, thetas: Any, states: int) -> Floats:
    """Whichever of the two lists is given."""
    if (means is None) == (thetas is None):
        raise InputError("give the arms by their means or by their thetas, and not by both")
    name, given = ("mean", means) if thetas is None else ("theta", thetas)
    if isinstance(given, str) or not np.iterable(given):
        raise InputError(f"give a list with a {name} for each arm, not {given!r:.40}")
    given = list(given)
    whole_number("the number of arms", len(given), 2, MAX_ARMS)
    require_at_most("arms × states²", len(given) * states**2, MAX_ENTRIES)
    return np.array([real_number(f"a {name}", value) for value in given])


def instance_of(table: RateTable, means: Any, thetas: Any) -> Instance:
    """The members of the table's family with these means, or else with these θ."""
    members = table.members
    values = arm_values(means, thetas, members.model.size)
    least, greatest, span = table.rewards.values[0], table.rewards.values[-1], table.rewards.span

    if means is None:
        if max(abs(float(theta)) * span for theta in values) > 1e200:
            raise InputError(f"a theta must be at most {number_text(1e200 / span, 3)} in size")
        solved, thetas = members.at(values * span), values
        heights = np.where(solved.up > 0.5, 1 - solved.down, solved.up)
        means = least * solved.down + greatest * solved.up
    else:
        for mean in values[(values <= least) | (values >= greatest)]:
            raise InputError(
                f"no member of the family has the mean {number_text(mean)}: a simulated arm's "
                f"mean lies strictly between the least reward, {number_text(least)}, and the "
                f"greatest, {number_text(greatest)}"
            )
        means, heights = values, (values - least) / (greatest - least)
        solved, tilts = _members_with_means(table, heights)
        thetas = tilts / span
    if min(heights.min(), *np.diff([*np.sort(heights)[-2:], 1])) >= _TOO_CLOSE:
        weights, time = _allocation(table, heights)
    else:
        allocation = optimal_allocation(members.family, heights)
        weights, time = allocation.weights, allocation.characteristic_time
    return Instance(solved.transition, solved.stationary, means, thetas, weights, time)


def _members_with_means(table: RateTable, heights: Floats) -> tuple[Solved, Floats]:
    """With their θ: the table's if those give the means back, else the float tier's."""
    tilts, slopes = np.array([[table.conjugate(h, order) for h in heights] for order in (1, 2)])
    tilts[np.abs(tilts) < 2e-15 * slopes * heights] = 0  # the generator itself, but for rounding
    solved = table.members.at(tilts)
    if np.any(np.abs(solved.up - heights) > 1e-11 * np.minimum(heights, 1 - heights)):
        tilts = table.members.family.theta_of(heights)
        solved = table.members.at(tilts)
    return solved, tilts


def _allocation(table: RateTable, heights: Floats) -> tuple[Floats, float]:
    """w* and T* by the tracking rule's own search, which a simulation compiles anyway."""
    arms, search = np.zeros(len(heights), ARM), new_search(len(heights))
    arms["mean"], arms["cell"] = heights, table.cell_of(heights)
    arms["conjugate"] = [table.conjugate(height) for height in heights]
    best, second = np.argsort(-heights, kind="stable")[:2].tolist()
    track(table.cells, arms, search, best, second, 1, 0.0)
    rate = float(search["weight"][best] * search["cost"][best])
    return search["weight"].copy(), 1 / rate if rate else math.inf
