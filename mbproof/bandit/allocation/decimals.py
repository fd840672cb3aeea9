"""The float tier's w* and T* where its fitted steps fail: nested searches, in decimals.

That happens for means that all but tie, and where a chain is so nearly decomposable that the mean
is close to a step function of θ.
"""

from decimal import Decimal

import numpy as np

from mbproof.numeric.chain import Chain
from mbproof.numeric.decimal_means import Tangent, Tangents, find_zero, resolving
from mbproof.numeric.kernels.layout import BOTTOM, TOP, Floats


def decimal_ratios(
    chain: Chain, mean: Floats, remainder: Floats, theta: Floats, gap: float
) -> tuple[list[float], float]:
    """Each w_b/w_a and their common level, for arms listed with the best first."""
    beyond = float(np.abs(theta).max(where=np.isfinite(theta), initial=0))
    with resolving(chain, gap) as means:
        best, *others = (
            means.at_mean(Decimal(near) + Decimal(rest), guess)
            if np.isfinite(guess)
            else means.at_end(TOP if guess > 0 else BOTTOM, beyond)
            for near, rest, guess in zip(mean, remainder, theta, strict=True)
        )
        distinct = {arm: _Rival(means, best, arm) for arm in set(others)}
        rivals = [distinct[arm] for arm in others]

        def imbalance(level: Decimal) -> Decimal:
            total = sum((rival.at_level(level)[1] for rival in rivals), Decimal(0))
            return (total - 1) / (total + 1)

        ceiling, tolerance = min(map(best.rate, others)), Decimal("1e-14")
        ends = (Decimal(0), Decimal(-1)), (ceiling, Decimal(1))
        level = find_zero(imbalance, *ends, tolerance, width=tolerance)
        return [float(rival.at_level(level)[0]) for rival in rivals], float(level)


class _Rival:
    def __init__(self, means: Tangents, best: Tangent, arm: Tangent) -> None:
        self.means, self.best, self.arm = means, best, arm
        # By pooled θ: the level, D(a‖m) and D(b‖m). Earlier searches narrow the later ones.
        self.known = {
            best.theta: (Decimal(0), Decimal(0), arm.rate(best)),
            arm.theta: (best.rate(arm), best.rate(arm), Decimal(0)),
        }

    def at_level(self, level: Decimal) -> tuple[Decimal, Decimal]:
        """w_b/w_a and D(a‖m)/D(b‖m)."""

        def excess(theta: Decimal) -> Decimal:
            reached = self._terms(theta)[0]
            return (reached - level) / (reached + level)

        low = max(theta for theta, terms in self.known.items() if terms[0] >= level)
        high = min(theta for theta, terms in self.known.items() if terms[0] < level)
        theta = find_zero(excess, (low, excess(low)), (high, excess(high)), Decimal("1e-17"))
        _, own, rival = self._terms(theta)
        rival = max(rival, self.means.accuracy)
        return (level - own) / rival, own / rival

    def _terms(self, theta: Decimal) -> tuple[Decimal, Decimal, Decimal]:
        if theta not in self.known:
            pooled = self.means.at_theta(theta)
            own, rival = self.best.rate(pooled), self.arm.rate(pooled)
            up, down = self.best.mean - pooled.mean, pooled.mean - self.arm.mean
            resolved = down > 10**10 * self.means.accuracy * self.means.unit
            self.known[theta] = (
                max(own + up / down * rival if resolved else own, Decimal(0)),
                own,
                rival,
            )
        return self.known[theta]
