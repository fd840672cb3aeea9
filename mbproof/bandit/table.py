"""A family's KL rates, tabulated once with a checked error, so a pull costs the same at any size.

The means are cut into cells, fine where A″ changes fast and geometrically finer towards the ends.
On each, 1/A″ = dθ/dμ is interpolated as a polynomial in the mean and integrated twice to give A*.
A cell is split until the polynomial agrees with the family between its nodes, and its integral with
the rise in θ, which catches whatever the nodes miss.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from mbproof.bandit.arms import divergence
from mbproof.bandit.arms.divergence import DEGREE
from mbproof.bandit.arms.means import LIMB_BITS, Means
from mbproof.bandit.arms.members import Members
from mbproof.bandit.arms.rewards import Rewards
from mbproof.bandit.compiling import Floats, Integers
from mbproof.bandit.stopping.penalty import least_penalty
from mbproof.errors import InputError, require_at_most
from mbproof.model import Model
from mbproof.report.numbers import interval

MAX_STATES = 200
TOLERANCE = 2e-11  # relative, in 1/A″ and so in every KL rate
WORST_ERROR = 1e-6  # on cells so narrow that rounding a mean changes A″ by more than that
_MAX_CELLS = 3000
_END = 2.0**-44  # the table reaches this close to either end of [0, 1]
_MOST_ROUNDING = 1e12  # a mean or a θ over its cell's width; past this, nodes run together
_ENTRIES_AT_ONCE = 2**22

_FITTED = (1 - np.cos(np.pi * np.arange(DEGREE + 1) / DEGREE)) / 2
_NODES = np.concatenate([_FITTED, (_FITTED[[0, 4, -2]] + _FITTED[[1, 5, -1]]) / 2])
_POWERS = np.arange(DEGREE + 1)
_TAIL_NODES, _TAIL_WEIGHTS = np.polynomial.laguerre.laggauss(24)


@dataclass(frozen=True, eq=False)
class RateTable:
    """`error` is the largest relative error that the checks met."""

    cells: Floats
    limbs: Integers
    rewards: Rewards
    members: Members
    error: float

    def known(self, arms: int, observes_states: bool = False) -> Means:
        """The part of the loop that counts these arms' levels of reward, or their states."""
        limbs = self.limbs[self.rewards.level_of_state] if observes_states else self.limbs
        return Means(self.cells, limbs, arms, (self.rewards.values[0], self.rewards.values[-1]))

    def cell_of(self, height: Any) -> Any:
        return np.searchsorted(self.cells[:-1, divergence.HIGH], height, side="right")

    def conjugate(self, height: float, derivative: int = 0) -> float:
        """A* at the mean that lies `height` of the way from the least reward to the greatest."""
        row = self.cells[self.cell_of(height)]
        polynomial = np.polyder(row[divergence.CONJUGATE :][::-1], derivative)
        return float(np.polyval(polynomial, height - row[divergence.CENTRE]))

    def penalty(self, count: int, mean: float) -> float:
        """The upper bound on r(count, mean) that the mixture threshold uses."""
        least, greatest = self.rewards.values[0], self.rewards.values[-1]
        if count < 1 or not least <= mean <= greatest:
            ends = interval(least, greatest)
            raise InputError(f"r needs a count of 1 or more and a mean in {ends}")
        height = (float(mean) - least) / (greatest - least)
        return least_penalty(self.cells, int(count), height, height)


@lru_cache(maxsize=16)
def table_of(model: Model) -> RateTable:
    require_at_most("states of a bandit's model", model.size, MAX_STATES, "merge states")
    model.require_conditions("Track-and-Stop")
    rewards = Rewards(model)
    mask = 2**LIMB_BITS - 1
    limbs = [
        (point >> 2 * LIMB_BITS, point >> LIMB_BITS & mask, point & mask)
        for point in rewards.fixed_point(3 * LIMB_BITS)
    ]
    members = Members(model, rewards)
    cells, error = _Tabulator(members).tabulate()
    return RateTable(cells, np.array(limbs, dtype=np.int64), rewards, members, error)


class _Tabulator:
    def __init__(self, members: Members) -> None:
        self.members = members

    def sample(self, thetas: Floats) -> tuple[Floats, Floats, Floats]:
        """The mean's distances from 0 and from 1, each to its own last digits, and 1/A″."""
        pieces = 1 + thetas.size * self.members.model.size**2 // _ENTRIES_AT_ONCE
        solved = map(self.members.at, np.array_split(thetas.ravel(), pieces))
        columns = [(member.up, member.down, member.variance) for member in solved]
        up, down, variance = np.concatenate(columns, axis=1).reshape(3, *thetas.shape)
        return up, down, 1 / np.maximum(variance, 1e-280)

    def first_edges(self) -> Floats:
        """Values of θ, 0 among them, between which neither distance nor A″ changes by much."""
        reach = np.concatenate([[0], 2.0 ** np.arange(4, 60)])
        up, down = self.sample(-reach)[0], self.sample(reach)[1]
        edges = np.unique([-reach[np.argmax(up < _END)], 0, reach[np.argmax(down < _END)]])
        values = np.array(self.sample(edges))
        while True:
            up, down, _ = values
            inside = (up[1:] >= _END) & (down[:-1] >= _END)
            change = np.abs(np.diff(np.log(np.maximum(values, 1e-300)))).max(axis=0)
            coarse = np.flatnonzero(inside & (change > 0.3))
            if not len(coarse):
                return edges[np.argmax(inside) : len(edges) - np.argmax(inside[::-1])]
            middles = (edges[coarse] + edges[coarse + 1]) / 2
            _require(len(edges) < _MAX_CELLS and bool(np.all(middles > edges[coarse])))
            edges = np.insert(edges, coarse + 1, middles)
            values = np.insert(values, coarse + 1, self.sample(middles), axis=1)

    def fit(self, starts: Floats, ends: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Each cell's two edges, its polynomial on [-1, 1], its error, and the error allowed."""
        thetas = starts[:, None] * (1 - _NODES) + ends[:, None] * _NODES
        up, down, curvature = self.sample(thetas)
        upper_half = up[:, :1] > 0.5
        edges = np.where(up > 0.5, 1 - down, up)[:, [0, DEGREE]]
        centres, halves = edges.mean(axis=1, keepdims=True), np.diff(edges) / 2
        nearest_end = np.minimum(up, down)[:, 0]
        with np.errstate(divide="ignore"):
            rounding = nearest_end / np.abs(halves[:, 0]) + np.abs(ends) / (ends - starts)
        _require(bool(np.all(rounding < _MOST_ROUNDING)))
        x = np.where(upper_half, (1 - centres) - down, up - centres) / halves
        powers = x[..., None] ** _POWERS
        polynomials = np.linalg.solve(powers[:, : DEGREE + 1], curvature[:, : DEGREE + 1, None])
        between = np.abs((powers @ polynomials)[..., 0] / curvature - 1).max(axis=1)
        areas = (powers[:, DEGREE] * x[:, DEGREE, None] - powers[:, 0] * x[:, :1]) / (_POWERS + 1)
        rise = (areas * polynomials[..., 0]).sum(axis=1) * halves[:, 0]
        errors = np.maximum(between, np.abs(rise / (ends - starts) - 1))
        allowed = np.minimum(TOLERANCE + 2e-15 * rounding, WORST_ERROR)
        return edges, polynomials[..., 0], errors, allowed

    def tabulate(self) -> tuple[Floats, float]:
        thetas = self.first_edges()
        _require(len(thetas) > 2)
        starts, ends = thetas[:-1], thetas[1:]
        done: list[tuple[Floats, ...]] = []
        budget = _MAX_CELLS
        while len(starts):
            budget -= len(starts)
            _require(budget >= 0)
            edges, polynomials, errors, allowed = self.fit(starts, ends)
            good = errors <= allowed
            done.append((starts[good], edges[good], polynomials[good], errors[good]))
            middles = (starts + ends)[~good] / 2
            starts, ends = np.append(starts[~good], middles), np.append(middles, ends[~good])
        starts, edges, polynomials, errors = map(np.concatenate, zip(*done, strict=True))
        order = np.argsort(starts)
        negative = int(np.sum(starts < 0))
        cells = _cells(edges[order], polynomials[order], self.end_rates(thetas), negative)
        return cells, float(errors.max())

    def end_rates(self, thetas: Floats) -> Floats:
        """The KL rates from the least and the greatest reward to the first and last of `thetas`."""
        outermost = thetas[[0, -1]]
        up, down, curvature = self.sample(outermost)
        # Each is the integral over θ of the distance to its end, which falls off by e in `scales`.
        scales = np.array([up[0], down[1]]) * curvature
        tails = self.sample(outermost[:, None] + np.outer(scales * [-1, 1], _TAIL_NODES))
        rates: Floats = np.array([tails[0][0], tails[1][1]]) @ (_TAIL_WEIGHTS * np.exp(_TAIL_NODES))
        rates *= scales
        # The last edge is 1 − down, rounded.
        rates[1] += down[1] * curvature[1] * ((1 - (1 - down[1])) - down[1])
        return rates


def _require(resolved: bool) -> None:
    if not resolved:
        raise InputError(
            "this family's KL rates cannot be tabulated in double precision: "
            "the chain is nearly reducible or periodic, or two rewards are too close together"
        )


def _cells(edges: Floats, polynomials: Floats, end_rates: Floats, negative: int) -> Floats:
    """Integrate 1/A″ outwards from the generator, which lies just above `negative` cells."""
    # Only an end itself is ever looked up beyond the table: a constant 1/A″ gives it its KL rate.
    caps = np.zeros((2, DEGREE + 1))
    caps[:, 0] = 2 * end_rates / np.array([edges[0, 0], 1 - edges[-1, 1]]) ** 2
    polynomials = np.vstack([caps[0], polynomials, caps[1]])
    low, high = np.vstack([(0, edges[0, 0]), edges, (edges[-1, 1], 1)]).T
    centre = (low + high) / 2
    curvature = polynomials / ((high - low)[:, None] / 2) ** _POWERS

    def integrals(x: Floats) -> tuple[Floats, Floats]:
        terms = curvature * x[:, None] ** (_POWERS + 1) / (_POWERS + 1)
        return terms.sum(axis=1), terms @ (1 / (_POWERS + 2)) * x

    left, right = low - centre, high - centre
    (theta_left, value_left), (theta_right, value_right) = integrals(left), integrals(right)
    rise, width = theta_right - theta_left, high - low
    downward = value_left - value_right + theta_right * width  # D(low‖high)
    upward = rise * width - downward  # D(high‖low)

    split = negative + 1
    theta_below, theta_above = -np.cumsum(rise[:split][::-1])[::-1], np.cumsum(rise[split:])
    theta = np.concatenate([theta_below, [0], theta_above])  # at every edge, as is `value`
    value_below = np.cumsum((downward - theta[1:] * width)[:split][::-1])[::-1]
    value_above = np.cumsum((upward + theta[:-1] * width)[split:])
    value = np.concatenate([value_below, [0], value_above])

    cells = np.empty((len(low), divergence.COLUMNS))
    cells[:, divergence.LOW], cells[:, divergence.HIGH] = low, high
    cells[:, divergence.CENTRE], cells[:, divergence.INVERSE_WIDTH] = centre, 1 / width
    from_bottom, from_top = downward + low * rise, upward + (1 - high) * rise
    cells[:, divergence.FROM_BOTTOM] = np.append(0, np.cumsum(from_bottom[:-1]))
    cells[:, divergence.FROM_TOP] = np.append(np.cumsum(from_top[:0:-1])[::-1], 0)
    slope = theta[:-1] - theta_left
    cells[:, divergence.CONJUGATE] = value[:-1] - slope * left - value_left
    cells[:, divergence.CONJUGATE + 1] = slope
    cells[:, divergence.CONJUGATE + 2 :] = curvature / ((_POWERS + 1) * (_POWERS + 2))
    return cells
