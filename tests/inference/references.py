"""References for the interval that share no code with it, and the chains that it is tried on."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import rel_entr

from mbproof.verify.claims.adversary import poisson_increments


def two_state(p, q):
    return np.array([[1 - p, p], [q, 1 - q]])


def dense(size, seed=0):
    return np.random.default_rng(seed).dirichlet(np.full(size, 3), size)


def queue(size, up=0.25, down=0.4):
    moves = up * np.eye(size, k=1) + down * np.eye(size, k=-1)
    return moves + np.diag(1 - moves.sum(axis=1))


def flows(P):
    """π(x) P(x, y)."""
    stationary = [poisson_increments(P, indicator)[0] for indicator in np.eye(len(P))]
    return np.array(stationary).clip(0)[:, None] * P


def expected_counts(P, steps):
    return np.round(steps * flows(P))


def normal_width(P, f, steps):
    """The 95% interval of the central limit theorem, with the true variance."""
    return 2 * 1.959964 * np.sqrt((flows(P) * poisson_increments(P, f)[1] ** 2).sum() / steps)


def misfit(counts, chains):
    """Σ N(x) KL(P̂(x, ·) ‖ P(x, ·)) for each chain."""
    return rel_entr(counts, counts.sum(axis=1, keepdims=True) * chains).sum(axis=(-2, -1))


def published_width(P, f, steps, delta):
    """At most the width from inverting the test of Sethi et al., on the expected counts.

    It is the gap between two chains that the test accepts, so any error favours that test.
    """
    counts, others = steps * flows(P), len(P) - 1
    allowance = -np.log(delta) + others * (1 + np.log1p(counts.sum(axis=1) / others)).sum()
    increments = poisson_increments(P, f)[1]

    def tilted(amount):
        rows = P * np.exp(amount * increments / np.abs(increments).max())
        return rows / rows.sum(axis=1, keepdims=True)

    ends = [brentq(lambda a: misfit(counts, tilted(a)) - allowance, 0, far) for far in (-20, 20)]
    low, high = (poisson_increments(tilted(end), f)[0] for end in ends)
    return high - low


def chance_of_ever_missing(ends_of, pairs, horizon):
    """For each (p, q), the exact chance that an interval misses p/(p + q) within the horizon.

    Paths start in state 0, and are told apart by their switches and their stays in state 0.
    """
    p, q = np.array(pairs, float).T[:, :, None, None]
    mean, missed = (p / (p + q))[:, 0], np.zeros(len(pairs))
    alive = np.ones((len(pairs), 1, 1))
    for time in range(1, horizon + 1):
        in_zero = (np.arange(time) % 2 == 0)[:, None]
        before, alive = alive, np.zeros((len(pairs), time + 1, time + 1))
        alive[:, 1:, :-1] += before * np.where(in_zero, p, q)
        alive[:, :-1, 1:] += before * in_zero * (1 - p)
        alive[:, :-1, :-1] += before * ~in_zero * (1 - q)
        switches, stays = np.nonzero(alive.any(axis=0))
        cells = [stays, (switches + 1) // 2, switches // 2, time - switches - stays]
        lower, upper = ends_of(np.transpose(cells).reshape(-1, 2, 2))
        lost = alive[:, switches, stays] * ((mean < lower) | (mean > upper))
        missed += lost.sum(axis=1)
        alive[:, switches, stays] -= lost
    assert np.allclose(missed + alive.sum(axis=(1, 2)), 1)
    return missed


def sample(P, steps, seed=0, start=0):
    """One trajectory of that many steps."""
    draws = np.random.default_rng(seed).random(steps)
    following = [np.searchsorted(np.cumsum(row)[:-1], draws, "right").tolist() for row in P]
    path = [start]
    for time in range(steps):
        path.append(following[path[-1]][time])
    return np.array(path)
