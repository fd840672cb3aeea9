"""mbproof's own float tier and decision kernel as a subject. It passes every level.

    mbproof conform --python examples/float_tier.py:FloatTier --level all

`next_arm` and `answer` show how to adapt a live run: start one, and feed it the history.
"""

import math

from mbproof import Family, Model, optimal_allocation
from mbproof.bandit.decider import Decider
from mbproof.bandit.rule import Rule
from mbproof.bandit.table import table_of


class FloatTier(Family):
    def __init__(self, P, f):
        super().__init__(Model(P, f))

    def explicit_constant(self):
        return self.model.explicit_constant.value

    def weights(self, means):
        return optimal_allocation(self, means).weights

    def characteristic_time(self, means):
        return optimal_allocation(self, means).characteristic_time

    def statistic(self, count_a, mean_a, count_b, mean_b):
        pooled = mean_b + (mean_a - mean_b) * count_a / (count_a + count_b)
        value = self.kl_mean([mean_a, mean_b], pooled) @ [count_a, count_b]
        return math.copysign(value, mean_a - mean_b)

    def threshold(self, pulls, arms, delta, alpha, constant):
        offset, slope = Rule(delta, alpha=alpha, constant=constant).coefficients(arms)
        return offset + slope * math.log(pulls)

    def mixture_threshold(self, count_a, mean_a, count_b, mean_b, arms, delta, spread):
        offset, _ = Rule(delta, "mixture", spread=spread).coefficients(arms)
        penalty = table_of(self.model).penalty
        return offset + penalty(count_a, mean_a) + penalty(count_b, mean_b)

    def next_arm(self, arms, history):
        return self.replay(arms, history, Rule(1e-100, constant=1)).next_arm

    def answer(self, arms, history, delta, alpha, constant):
        return self.replay(arms, history, Rule(delta, alpha=alpha, constant=constant)).answer

    def replay(self, arms, history, rule):
        run = Decider(self.model, arms, rule)
        for arm, reward in history:
            run.observe(arm, run.table.rewards.level(reward))
        return run


# Compile while loading, which has a longer time limit than a case.
_warm = FloatTier([[0.5, 0.5], [0.5, 0.5]], [0, 1])
_warm.weights([0.5, 0.4])
_warm.mixture_threshold(1, 0.5, 1, 0.4, 2, 0.1, 1)
_warm.next_arm(2, [])
