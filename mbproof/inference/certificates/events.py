"""The two events on which every certificate rests. Together they fail with chance at most δ."""

import math

import numpy as np

from mbproof.inference.certificates.rounding import INFLATE, Floats, Mask

ROW_SHARE = 0.25  # of δ, for the bets on single rows; the bet on all rows has the rest

BETS = 2.0 ** -np.arange(48)
# The weight of bets j and above is 56/(56 + j(j + 2)), which favours 10² to 10⁸ steps.
WEIGHTS = -np.diff([56 / (56 + j * (j + 2)) for j in range(len(BETS) + 1)])
_PRICES = -np.log(WEIGHTS)


def likelihood_budget(totals: Floats, allowed: Mask, delta: float) -> Floats:
    """β: the mean is that of some chain whose log-likelihood is within β of the greatest."""
    regrets = np.log1p(math.pi * totals) * (allowed.sum(axis=1) > 1)
    budget: Floats = regrets.sum(axis=-1) / 2 - math.log(ROW_SHARE) - math.log(delta)
    return budget * INFLATE


def deviation_bound(squares: Floats, largest: Floats, delta: float) -> Floats:
    """E: a bound on |Σ d| over the steps, given bounds on Σ d² and on |d|."""
    stakes = largest[:, None] * (BETS * INFLATE)
    # At least (−log(1 − c) − c)/c², and infinite for a bet that could lose everything.
    curvature = 0.5 + stakes * (1 / 3 + stakes / np.maximum(4 - 4 * stakes, 0))
    level = math.log(2 / (1 - ROW_SHARE)) - math.log(delta)
    costs = (squares[:, None] * BETS**2 * curvature + (_PRICES + level)) * INFLATE
    costs = np.fmin(costs, np.inf)  # 0·∞ is a bet not taken
    by_best_bet = (costs / BETS).min(axis=1)
    # The mixture's log wealth is convex in the sum, so a Newton step from above stays above.
    wealths = np.exp(by_best_bet[:, None] * BETS - costs)
    total = wealths.sum(axis=1)
    by_mixture = (by_best_bet - np.log(total) * total / (wealths * BETS).sum(axis=1)) * INFLATE
    holds = np.exp(by_mixture[:, None] * BETS - costs).sum(axis=1) >= 1
    return np.where(holds, by_mixture, by_best_bet)
