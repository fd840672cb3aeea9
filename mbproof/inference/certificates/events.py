"""The two events on which every certificate rests. Together they fail with chance at most δ."""

import math

import numpy as np

from mbproof.inference.certificates.rounding import INFLATE, Floats, Mask

_ROW_SHARE = 0.25  # of δ, for the bets on single rows; the bet on all rows has the rest

_BETS = 2.0 ** -np.arange(48)
# Minus the logs of the bets' weights, which fall by an eighth at each halving of the bet.
_PRICES = math.log(8) + math.log(8 / 7) * np.arange(len(_BETS))


def likelihood_budget(totals: Floats, allowed: Mask, delta: float) -> Floats:
    """β: the mean is that of some chain whose log-likelihood is within β of the greatest."""
    regrets = np.log1p(math.pi * totals) * (allowed.sum(axis=1) > 1)
    budget: Floats = regrets.sum(axis=-1) / 2 - math.log(_ROW_SHARE) - math.log(delta)
    return budget * INFLATE


def deviation_bound(squares: Floats, largest: Floats, delta: float) -> Floats:
    """E: a bound on |Σ d| over the steps, given bounds on Σ d² and on |d|."""
    # The curvature rises with the stake, so raising a tiny stake is safe, and avoids cancellation.
    stakes = np.maximum(largest[:, None] * (_BETS * INFLATE), 2.0**-12)
    curvature = (-np.log1p(-stakes) - stakes) / stakes**2
    level = math.log(2 / (1 - _ROW_SHARE)) - math.log(delta)
    costs = (squares[:, None] * _BETS**2 * curvature + (_PRICES + level)) * INFLATE
    costs = np.fmin(costs, np.inf)  # a bet that could lose everything gave NaN
    by_best_bet = (costs / _BETS).min(axis=1)
    # The mixture's log wealth is convex in the sum, so a Newton step from above stays above.
    wealths = np.exp(by_best_bet[:, None] * _BETS - costs)
    total = wealths.sum(axis=1)
    by_mixture = (by_best_bet - np.log(total) * total / (wealths * _BETS).sum(axis=1)) * INFLATE
    holds = np.exp(by_mixture[:, None] * _BETS - costs).sum(axis=1) >= 1
    return np.asarray(np.where(holds, by_mixture, by_best_bet))
