"""A global search for a chain that beats an interval. It shares no code with `inference`.

The intervals rest on two events, which are evaluated here from their definitions. A chain for
which both hold, and whose mean is outside the interval, would be a counterexample.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
_LEAST_STEP = 1e-9  # keeps every candidate irreducible


def poisson_increments(chains: Array, rewards: Array) -> tuple[Array, Array]:
    """Each chain's stationary mean μ, and d(x, y) = f(y) − μ + h(y) − h(x) with h(0) = 0."""
    system = np.eye(len(rewards)) - chains
    system[..., 0] = 1
    solution = np.linalg.solve(system, (chains @ rewards)[..., None])[..., 0]
    mean, bias = solution[..., 0].copy(), solution
    bias[..., 0] = 0
    return mean, rewards - mean[..., None, None] + bias[..., None, :] - bias[..., :, None]


def row_allowance(counts: Array, allowed: Array, delta: float) -> float:
    """log(4/δ) plus the exact regret of each row that has a choice."""
    totals = counts.sum(axis=1)[allowed.sum(axis=1) > 1]
    regrets = (math.lgamma(0.5) + math.lgamma(n + 1) - math.lgamma(n + 0.5) for n in totals)
    return math.log(4 / delta) + sum(regrets)


def events_hold(
    chains: Array, counts: Array, rewards: Array, allowed: Array, delta: float
) -> Array:
    """Whether neither bet against each chain has won. The rewards must span [0, 1]."""
    d = np.where(allowed, poisson_increments(chains, rewards)[1], 0)

    low, high = -1 / d.max(axis=-1).clip(1e-100), 1 / (-d.min(axis=-1)).clip(1e-100)
    low, high = low * (1 - 1e-12), high * (1 - 1e-12)
    for _ in range(45):
        bet = (low + high) / 2
        rises = (counts * d / (1 + bet[..., None] * d)).sum(axis=-1) > 0
        low, high = np.where(rises, bet, low), np.where(rises, high, bet)
    best_wealth = (counts * np.log1p(bet[..., None] * d)).sum(axis=-1).clip(0)
    by_row = (best_wealth * (allowed.sum(axis=1) > 1)).sum(axis=-1)

    total, squares = ((counts * d**power).sum(axis=(-2, -1))[..., None] for power in (1, 2))
    largest = np.abs(d).max(axis=(-2, -1))[..., None].clip(1e-100)
    j = np.arange(48)
    stakes = largest / 2.0**j
    psi = -np.log1p(-stakes * (stakes < 1)) - stakes
    wealth = np.abs(total) / 2.0**j - squares * psi / largest**2 + np.log((7 / 8) ** j / 8)
    overall = np.logaddexp.reduce(np.where(stakes < 1, wealth, -np.inf), axis=-1)
    limits = row_allowance(counts, allowed, delta), math.log(8 / (3 * delta))
    return np.asarray((by_row <= limits[0]) & (overall <= limits[1]))


def extreme_means(
    is_admitted: Callable[[Array], Array],
    counts: Array,
    rewards: Array,
    allowed: Array,
    random: np.random.Generator,
    generations: int,
    population: int = 48,
) -> tuple[float, float]:
    """The least and greatest mean that differential evolution finds among admitted chains.

    Mutations at all scales, and ones that make a state sticky, look beyond the nearest optimum.
    """

    def as_chains(rows: Array) -> Array:
        rows = rows.clip(_LEAST_STEP) * allowed
        return np.asarray(rows / rows.sum(axis=-1, keepdims=True))

    size, shape = len(rewards), (2, population)
    sides, signs = np.arange(2)[:, None], np.array([[-1], [1]])
    chains = np.tile(as_chains(counts), (*shape, 1, 1))
    scores = np.full(shape, -np.inf)
    for _ in range(generations):
        first, second = (chains[sides, random.integers(population, size=shape)] for _ in range(2))
        leaders = chains[sides, scores.argmax(axis=1)[:, None]]
        pull, spread, noise, stick = random.random((4, *shape, 1, 1))
        trials = chains + pull**2 * (leaders - chains) + spread * (first - second)
        scales = np.sqrt((chains + 1e-4) / (counts.sum(axis=1, keepdims=True) + 1))
        trials += 3 * 100**-noise * scales * random.standard_normal(chains.shape)
        sticky = np.eye(size) * (random.random((*shape, size, 1)) < 0.1 / size)
        trials = as_chains(trials + sticky * 1e4**stick / 10)
        means = poisson_increments(trials, rewards)[0]
        better = is_admitted(trials) & (signs * means > scores)
        chains[better], scores[better] = trials[better], (signs * means)[better]
    return -float(scores[0].max()), float(scores[1].max())
