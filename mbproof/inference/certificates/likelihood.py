"""The likelihood interval: the range of means over all chains that fit within the budget.

The range is no convex problem, but pricing each row's misfit at κ N(x)/cap(x) relaxes it to a
decision process, and any price κ and any values bound that. Policy iteration finds the values and
cutting planes find κ, for many problems at once.
"""

from typing import NamedTuple

import numpy as np

from mbproof.inference.certificates.fit import Fit
from mbproof.inference.certificates.rounding import EPSILON, TINY, Floats, Mask, inverses, times

_MAX_SWEEPS = 12
_MAX_ROUNDS = 40
_CAP_TOLERANCE = 1e-2
_END_TOLERANCE = 1e-3


class _Problems(NamedTuple):
    """Means to bound from above, one for each entry of the first axis."""

    rows: Floats  # P̂, with zeros where N(x) = 0
    rewards: Floats
    weights: Floats  # N(x)/cap(x)
    budget: Floats
    leak: Floats  # a discount that lets the search evaluate chains with several classes
    fitted: Floats  # the mean under P̂


def likelihood_bounds(fit: Fit, rewards: Floats, allowed: Mask, budget: Floats) -> Floats:
    """Upper bounds on the stationary mean of each row of `rewards`, which lie in [0, 1]."""
    tables, size = fit.totals.shape
    steps = fit.totals.sum(axis=1)
    leak = np.maximum(1e-4 / (steps + 1e3), 1e-15)
    seen_rows = fit.rows * (fit.totals > 0)[:, :, None]
    targets = np.concatenate([np.eye(size), rewards])
    resolvent = _resolvent(fit.rows, leak)
    fitted = resolvent.mean(axis=1) @ targets.T
    values = targets + (resolvent @ fit.rows @ targets.T).mT
    prices = np.repeat(0.5 / np.sqrt(budget * (steps + 1))[:, None], len(targets), axis=1)
    bounds = np.ones((tables, len(targets)))
    caps = bounds[:, :size]

    def tighten(wanted: Mask, tolerance: float) -> None:
        at = table, target = np.nonzero(wanted)
        weights = fit.totals[table] / caps[table]
        problems = _Problems(
            seen_rows[table], targets[target], weights, budget[table], leak[table], fitted[at]
        )
        found, prices[at], values[at] = _search(
            problems, allowed, prices[at], values[at], tolerance
        )
        bounds[at] = np.fmin(bounds[at], found)

    is_cap = np.arange(len(targets)) < size
    improving = np.ones(tables, bool)
    for _ in range(_MAX_SWEEPS):
        before = caps.copy()
        tighten(improving[:, None] & is_cap, _CAP_TOLERANCE)
        improving &= (caps < (1 - _CAP_TOLERANCE) * before).any(axis=1)
        if not improving.any():
            break
    tighten(np.tile(~is_cap, (tables, 1)), _END_TOLERANCE)
    return bounds[:, size:].T


def _resolvent(chains: Floats, leak: Floats) -> Floats:
    """It turns rewards into values, and the mean of its rows is the stationary law."""
    size = chains.shape[-1]
    return inverses(np.eye(size) + 1 / size - (1 - leak)[:, None, None] * chains)


def _search(
    problems: _Problems, allowed: Mask, price: Floats, values: Floats, tolerance: float
) -> tuple[Floats, Floats, Floats]:
    """The least certified bound that was met, with the price and values that gave it."""
    count = len(price)
    best, best_price, best_values = np.ones(count), price.copy(), values.copy()
    pending = np.arange(count)
    # The mean and cost of one chain within the budget and of one beyond it. No certificate can
    # be below the mixture of the two that spends the budget exactly.
    pair = np.zeros((count, 2, 2))
    pair[:, 0, 0], pair[:, 1, 1] = problems.fitted, 2 * problems.budget
    for attempt in range(_MAX_ROUNDS):
        bound, chains, misfits = _certify(problems, allowed, price, values)
        better = bound < best[pending]
        at = pending[better]
        best[at], best_price[at], best_values[at] = bound[better], price[better], values[better]

        resolvent = _resolvent(chains, problems.leak)
        gains = times(resolvent, times(chains, problems.rewards))
        costs = times(resolvent, problems.weights * misfits)
        mean, cost = gains.mean(axis=1), costs.mean(axis=1)
        trial = pair.copy()
        trial[np.arange(len(pair)), (cost > problems.budget).astype(int)] = np.c_[mean, cost]
        is_higher = _mixture(trial, problems.budget)[0] >= _mixture(pair, problems.budget)[0]
        pair = np.where(is_higher[:, None, None], trial, pair)
        floor, slope = _mixture(pair, problems.budget)

        # Near P̂ the cost falls as the price squared. The slope copes with kinks.
        rescaled = price * np.clip(np.abs(cost / problems.budget) ** 0.55, 1 / 16, 16)
        price = np.maximum(np.where((slope > 0) & (attempt >= 2), slope, rescaled), 1e-100)
        values = problems.rewards + gains - price[:, None] * costs
        goes_on = best[pending] - floor > tolerance * (best[pending] - problems.fitted) + 1e-12
        if not goes_on.any():
            break
        if not goes_on.all():
            problems = _Problems(*(field[goes_on] for field in problems))
            pending, pair, price, values = (a[goes_on] for a in (pending, pair, price, values))
    return best, best_price, best_values


def _mixture(pair: Floats, budget: Floats) -> tuple[Floats, Floats]:
    """The best mean of a mixture of two chains within the budget, and its slope in the budget."""
    (mean, cost), (other_mean, other_cost) = pair.transpose(1, 2, 0)
    slope = np.maximum((other_mean - mean) / (other_cost - cost), 0)
    return mean + slope * (budget - cost), slope


def _certify(
    problems: _Problems, allowed: Mask, price: Floats, values: Floats
) -> tuple[Floats, Floats, Floats]:
    """The bound that a price and values prove, the chains that attain it, and their rows' KL."""
    rows, size = problems.rows, len(allowed)
    penalty = price[:, None] * problems.weights
    reachable = np.where(allowed, values[:, None, :], -np.inf)
    top = reachable.max(axis=2)
    gaps = np.where(rows > 0, top[:, :, None] - reachable, 1.0)
    masses = penalty[:, :, None] * rows
    # The best row is masses/(lift + gaps), with any remainder on the step of the top value.
    # Newton's method on the reciprocal of its sum climbs to the lift from these lower bounds.
    lift = np.maximum((masses - gaps).max(axis=2), penalty - np.vecdot(rows, gaps)).clip(TINY)
    for _ in range(3):
        reciprocals = 1 / (lift[:, :, None] + gaps)
        chains = masses * reciprocals
        total = chains.sum(axis=2)
        lift += np.fmax((total - 1) * total / np.vecdot(chains, reciprocals), 0)
    ratios = np.maximum(penalty, TINY)[:, :, None] / (lift[:, :, None] + gaps)
    logs = np.log(ratios)
    mean_log = np.vecdot(rows, logs)

    excess = top + lift + penalty * (mean_log - 1) - values + problems.rewards
    magnitude = np.abs(top) + lift + penalty * (np.vecdot(rows, np.abs(logs)) + 1) + np.abs(values)
    slack = 2 * (size + 16) * EPSILON
    bound = price * problems.budget * (1 + slack) + (excess + slack * (magnitude + 1)).max(axis=1)

    chains = rows * ratios
    total = chains.sum(axis=2)
    problem, state = np.indices(total.shape, sparse=True)
    chains[problem, state, reachable.argmax(axis=2)] += np.maximum(1 - total, 0)
    total = np.maximum(total, 1)
    return bound, chains / total[:, :, None], np.log(total) - mean_log
