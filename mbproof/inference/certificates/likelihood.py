"""The likelihood interval: the range of means over all chains that fit within the budget.

The range is no convex problem. But given caps and floors on the stationary law, any price for
misfit and any values for the states bound it. Policy iteration finds the values and cutting
planes find the price, for many problems at once. The caps and floors are means of indicators,
so they come from the same bound.
"""

from typing import NamedTuple

import numpy as np

from mbproof.inference.certificates.fit import FittedChains
from mbproof.inference.certificates.rounding import EPSILON, TINY, Floats, Mask, inverses, times

_MAX_SWEEPS = 40
_MAX_ROUNDS, _FEW_ROUNDS = 40, 6
_CAP_TOLERANCE, _END_TOLERANCE = 1e-2, 1e-3


class _Problems(NamedTuple):
    """Means to bound from above, one for each entry of the first axis."""

    rows: Floats  # P̂, with zeros where N(x) = 0
    totals: Floats
    caps: Floats
    floors: Floats
    rewards: Floats
    budget: Floats
    leak: Floats  # a discount that lets the search evaluate chains with several classes
    fitted: Floats  # the mean under P̂


class _Response(NamedTuple):
    """The best rows against given values, when each row's KL divergence is penalised."""

    excess: Floats  # at least the best penalised value of the next state, less g(x)
    chains: Floats
    misfits: Floats  # N(x) KL


def likelihood_bounds(fit: FittedChains, rewards: Floats, allowed: Mask, budget: Floats) -> Floats:
    """Upper bounds on the stationary mean of each row of `rewards`, which lie in [0, 1]."""
    tables, size = fit.totals.shape
    steps = fit.totals.sum(axis=1)
    leak = np.maximum(1e-4 / (steps + 1e3), 1e-15)
    seen_rows = fit.rows * (fit.totals > 0)[:, :, None]
    targets = np.concatenate([np.eye(size), 1 - np.eye(size), rewards])
    is_cap, is_end = np.arange(len(targets)) < size, np.arange(len(targets)) >= 2 * size
    resolvent = _resolvent(fit.rows, leak)
    fitted = resolvent.mean(axis=1) @ targets.T
    values = targets + (resolvent @ fit.rows @ targets.T).mT
    prices = np.repeat(0.5 / np.sqrt(budget * (steps + 1))[:, None], len(targets), axis=1)
    bounds = np.ones((tables, len(targets)))
    caps, complements = bounds[:, :size], bounds[:, size : 2 * size]

    def tighten(which_tables: Mask, which: Mask, tolerance: float, rounds: int) -> None:
        at = table, target = np.nonzero(which_tables[:, None] & which)
        if len(table):
            floors = (1 - complements - EPSILON) * (complements < 1 - caps / 100)
            known = seen_rows[table], fit.totals[table], caps[table], floors[table].clip(0)
            problems = _Problems(*known, targets[target], budget[table], leak[table], fitted[at])
            found = _search(problems, allowed, prices[at], values[at], tolerance, rounds)
            bounds[at], prices[at], values[at] = np.fmin(bounds[at], found[0]), *found[1:]

    every, improving = np.ones((2, tables), bool)
    for _ in range(_MAX_SWEEPS):
        before = caps.copy()
        tighten(improving, is_cap, _CAP_TOLERANCE, _MAX_ROUNDS)
        improving &= (caps < (1 - _CAP_TOLERANCE / 2) * before).any(axis=1)
        if not improving.any():
            break
    tighten(every, is_end, _END_TOLERANCE, _MAX_ROUNDS)

    # With floors the search is no longer sure to converge, so it only polishes. It is skipped
    # if a state was never left, since a trap leaves the others no floor.
    is_linked = np.asarray((fit.totals > fit.counts.diagonal(0, 1, 2)).all(axis=1))
    tighten(is_linked, ~is_cap & ~is_end, _CAP_TOLERANCE, _MAX_ROUNDS)
    tighten(is_linked, ~is_end, _CAP_TOLERANCE, _FEW_ROUNDS)
    tighten(is_linked, is_end, _END_TOLERANCE, 2 * _FEW_ROUNDS)
    return bounds[:, is_end].T


def _resolvent(chains: Floats, leak: Floats) -> Floats:
    """It turns rewards into values, and the mean of its rows is the stationary law."""
    size = chains.shape[-1]
    return inverses(np.eye(size) + 1 / size - (1 - leak)[:, None, None] * chains)


def _search(
    problems: _Problems, allowed: Mask, price: Floats, values: Floats, tolerance: float, rounds: int
) -> tuple[Floats, Floats, Floats]:
    """The least certified bound that was met, with the price and values that gave it."""
    count = len(price)
    best, best_price, best_values = np.ones(count), price.copy(), values.copy()
    pending = np.arange(count)
    # The mean and cost of one policy within the budget and of one beyond it. No certificate can
    # be below the mixture of the two that spends the budget exactly.
    pair = np.zeros((count, 2, 2))
    pair[:, 0, 0], pair[:, 1, 1] = problems.fitted, 2 * problems.budget
    for attempt in range(rounds):
        at_cap = at_floor = _respond(problems, allowed, price, values, problems.caps)
        if problems.floors.any():
            floors = np.where(problems.floors > 0, problems.floors, problems.caps)
            at_floor = _respond(problems, allowed, price, values, floors)
        bound = _certify(problems, price, at_cap.excess, at_floor.excess)
        better = bound < best[pending]
        at = pending[better]
        best[at], best_price[at], best_values[at] = bound[better], price[better], values[better]

        gains, costs, mean, cost = _evaluate(problems, at_cap, at_floor)
        trial = pair.copy()
        trial[np.arange(len(pair)), (cost > problems.budget).astype(int)] = np.c_[mean, cost]
        is_higher = _mixture(trial, problems.budget)[0] >= _mixture(pair, problems.budget)[0]
        pair = np.where(is_higher[:, None, None], trial, pair)
        attainable, slope = _mixture(pair, problems.budget)

        # Near P̂ the cost falls as the price squared. The slope copes with kinks.
        rescaled = price * np.clip(np.abs(cost / problems.budget) ** 0.55, 1 / 16, 16)
        price = np.maximum(np.where((slope > 0) & (attempt >= 2), slope, rescaled), 1e-100)
        values = problems.rewards + gains - price[:, None] * costs
        goes_on = best[pending] - attainable > tolerance * (best[pending] - problems.fitted) + 1e-12
        if not goes_on.any():
            break
        if not goes_on.all():
            problems = _Problems(*(field[goes_on] for field in problems))
            pending = pending[goes_on]
            pair, price, values = pair[goes_on], price[goes_on], values[goes_on]
    return best, best_price, best_values


def _mixture(pair: Floats, budget: Floats) -> tuple[Floats, Floats]:
    """The best mean of a mixture of two policies within the budget, and its slope in the budget."""
    (mean, cost), (other_mean, other_cost) = pair.transpose(1, 2, 0)
    slope = np.maximum((other_mean - mean) / (other_cost - cost), 0)
    return mean + slope * (budget - cost), slope


def _evaluate(
    problems: _Problems, at_cap: _Response, at_floor: _Response
) -> tuple[Floats, Floats, Floats, Floats]:
    """The states' values for reward and for misfit, and the mean reward and total misfit.

    Under this policy a state's flow and misfit run linearly from its floor to its cap.
    """
    floors, room = problems.floors, problems.caps - problems.floors
    base_misfits = at_floor.misfits * (floors > 0)
    difference = at_cap.chains - at_floor.chains
    chains = at_cap.chains + (floors / room)[:, :, None] * difference
    base_flow = -times(difference.mT, floors * problems.caps / room)
    rates = (at_cap.misfits - base_misfits) / room
    resolvent = _resolvent(chains, problems.leak)
    gains, costs = times(resolvent, times(chains, problems.rewards)), times(resolvent, rates)
    mean = gains.mean(axis=1) + np.vecdot(base_flow, problems.rewards + gains)
    cost = costs.mean(axis=1) + np.vecdot(base_flow, costs) + (base_misfits - floors * rates).sum(1)
    return gains, costs, mean, cost


def _certify(problems: _Problems, price: Floats, at_cap: Floats, at_floor: Floats) -> Floats:
    """The bound that the excesses prove, at the best of the levels where a state's terms meet."""
    caps, floors = problems.caps, problems.floors
    slack = 2 * (caps.shape[1] + 16) * EPSILON
    levels = (caps * at_cap - floors * at_floor) / (caps - floors)
    terms = np.maximum(
        caps[:, None] * (at_cap[:, None] - levels[:, :, None]),
        floors[:, None] * (at_floor[:, None] - levels[:, :, None]),
    )
    sums = levels + slack * np.abs(levels) + (terms + slack * np.abs(terms)).sum(axis=2)
    bound: Floats = price * problems.budget * (1 + slack) + np.fmin.reduce(sums, axis=1)
    return bound


def _respond(
    problems: _Problems, allowed: Mask, price: Floats, values: Floats, shares: Floats
) -> _Response:
    """Row x's divergence is penalised at price·N(x)/shares(x)."""
    rows, size = problems.rows, len(allowed)
    penalty = price[:, None] * problems.totals / shares
    reachable = np.where(allowed, values[:, None, :], -np.inf)
    top = reachable.max(axis=2)
    gaps = np.where(rows > 0, top[:, :, None] - reachable, 1.0)
    lift = _lift(penalty[:, :, None] * rows, gaps, penalty - np.vecdot(rows, gaps))
    ratios = np.maximum(penalty, TINY)[:, :, None] / (lift[:, :, None] + gaps)
    logs = np.log(ratios)
    mean_log = np.vecdot(rows, logs)

    excess = top + lift + penalty * (mean_log - 1) - values + problems.rewards
    magnitude = np.abs(top) + lift + penalty * (np.vecdot(rows, np.abs(logs)) + 1) + np.abs(values)
    excess += 2 * (size + 16) * EPSILON * (magnitude + 1)

    chains = rows * ratios  # and any remainder goes to the step of the top value
    total = chains.sum(axis=2)
    problem, state = np.indices(total.shape, sparse=True)
    chains[problem, state, reachable.argmax(axis=2)] += np.maximum(1 - total, 0)
    total = np.maximum(total, 1)
    misfits = problems.totals * (np.log(total) - mean_log)
    return _Response(excess, chains / total[:, :, None], misfits)


def _lift(masses: Floats, gaps: Floats, at_least: Floats) -> Floats:
    """The least positive t with Σ masses/(t + gaps) ≤ 1: those terms are the best row.

    Newton's method on the reciprocal of the sum climbs to it from below.
    """
    lift: Floats = np.maximum((masses - gaps).max(axis=2), at_least).clip(TINY)
    for _ in range(_MAX_ROUNDS):
        reciprocals = 1 / (lift[:, :, None] + gaps)
        terms = masses * reciprocals
        total = terms.sum(axis=2)
        is_low = total > 1 + 1e-9
        if not is_low.any():
            break
        lift += np.where(is_low, (total - 1) * total / np.vecdot(terms, reciprocals), 0)
    return lift
