"""The chain that fits each count table best, with a bound on the error of solving it."""

from typing import NamedTuple

import numpy as np

from mbproof.inference.certificates.rounding import EPSILON, Floats, Mask, inverses, times


class FittedChains(NamedTuple):
    """Each field has one entry for each table. Poisson's equation is (I − P̂ + 1/S) h = P̂f."""

    counts: Floats
    totals: Floats  # N(x)
    rows: Floats  # P̂, uniform on the allowed steps where N(x) = 0
    inverse: Floats  # nearly that of I − P̂ + 1/S
    inverse_norm: Floats
    residual: Floats  # at least ‖I − (I − P̂ + 1/S)·inverse‖∞, with room for later rounding
    mean: Floats
    increments: Floats  # d̂(x, y) = f(y) − μ̂ + ĥ(y) − ĥ(x)
    squares: Floats  # Σ N d̂²

    @property
    def is_solved(self) -> Mask:
        """False where P̂ has several closed classes, or so nearly that floats cannot tell."""
        return self.residual < 0.5

    def only(self, chosen: Mask) -> "FittedChains":
        return self if chosen.all() else FittedChains(*(field[chosen] for field in self))


def fit_tables(counts: Floats, rewards: Floats, allowed: Mask) -> FittedChains:
    size = len(rewards)
    totals = counts.sum(axis=2)
    uniform = allowed / allowed.sum(axis=1, keepdims=True)
    rows = np.where(totals[..., None] > 0, counts / totals[..., None], uniform)
    identity = np.eye(size)
    system = identity + 1 / size - rows
    inverse = inverses(system)
    norm = np.abs(inverse).sum(axis=2).max(axis=1)
    residual = np.abs(identity - system @ inverse).sum(axis=2).max(axis=1)
    residual += 16 * (size + 4) * EPSILON * (1 + norm)
    bias = times(inverse, rows @ rewards)
    mean = bias.sum(axis=1) / size
    increments = (rewards + bias - mean[:, None])[:, None, :] - bias[:, :, None]
    squares = (counts * increments**2).sum(axis=(1, 2))
    return FittedChains(counts, totals, rows, inverse, norm, residual, mean, increments, squares)
