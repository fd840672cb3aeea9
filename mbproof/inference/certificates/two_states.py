"""The likelihood interval on two states, where it is a convex problem with one multiplier."""

import numpy as np

from mbproof.inference.certificates.rounding import EPSILON, TINY, Floats, Mask

_NEWTON_STEPS = 5
_SIGNS = np.array([1.0, -1.0])[:, None, None]


def share_bounds(counts: Floats, allowed: Mask, budget: Floats) -> Floats:
    """Upper bounds on the stationary shares of states 0 and 1, in two rows."""
    stays = np.stack([counts[:, 0, 0], counts[:, 1, 1]])
    # A state with no self-loop is known to be left at once, as if seen to be so without end.
    leaves = np.stack([counts[:, 0, 1], counts[:, 1, 0]]) + 1e30 * ~allowed.diagonal()[:, None]
    # Axis 0: the row that enters the state, and the row that leaves it. Axis 1: the state.
    moves, stays = np.stack([leaves[::-1], leaves]), np.stack([stays[::-1], stays])
    shift = _best_shift(moves, stays, budget)
    before, after = _entropy(moves, stays), _entropy(moves + _SIGNS * shift, stays)
    slack = 32 * EPSILON * (budget + (before + after).sum(axis=0))
    log_odds = (budget + (before - after).sum(axis=0) + slack) / shift
    bounds: Floats = np.fmin(1 / (1 + np.exp(-log_odds)) + 8 * EPSILON, 1)
    return bounds


def _entropy(moves: Floats, stays: Floats) -> Floats:
    """Minus the greatest log-likelihood of a row, as a sum of non-negative terms."""
    # fmax reads 0·∞ as 0; an overflow beside a positive count stays infinite.
    return np.fmax(moves * np.log1p(stays / moves), 0) + np.fmax(stays * np.log1p(moves / stays), 0)


def _best_shift(moves: Floats, stays: Floats, budget: Floats) -> Floats:
    """The η in (0, exits] that spends the budget when η exits are turned into entries.

    With η = exits·(1 − exp(−z)) the cost is near a power of z, so Newton's method runs on logs.
    """
    exits, totals = moves[1], moves + stays
    variance = (stays / ((moves + 1) * totals + TINY)).sum(axis=0)
    z = np.minimum(np.sqrt(2 * budget / variance) / exits, 30)
    for _ in range(_NEWTON_STEPS):
        shift = -exits * np.expm1(-z)
        signed = _SIGNS * shift
        costs = totals * np.log1p(signed / (totals + TINY)) - moves * np.log1p(
            signed / (moves + TINY)
        )
        cost = np.fmax(costs, 0).sum(axis=0) + TINY
        slope = shift * (stays / ((moves + signed) * (totals + signed))).sum(axis=0)
        power = np.fmax(slope * (exits - shift) * z / cost, 0.3)
        z = np.minimum(z * np.minimum((budget / cost) ** (1 / power), 100), 30)
    return np.asarray(np.minimum(-exits * np.expm1(-z), exits))
