"""What is known of arms that are unknown chains: their steps, and a forecast of their intervals.

A rigorous interval costs thousands of pulls' time. So between two looks at the intervals, each is
forecast to follow its arm's average reward and to narrow as 1/√n. Forecasts choose the arm to pull
and the time to look. They decide nothing, so no guarantee rests on them.
"""

import math
from dataclasses import dataclass

import numpy as np

from mbproof.bandit.compiling import Integers, Memory, Record, Records, helper, inlined
from mbproof.bandit.loop import Part
from mbproof.inference.chain import UnknownChain
from mbproof.inference.decision import SelectionGoal

FEWEST_PULLS = 32  # of an arm, for its interval to say anything
_PULLS_FOR_A_STEP = 4  # and so many for each allowed step but one, if that is more

_ARM = np.dtype(
    [
        ("pulls", np.int64),
        ("context", np.int64),  # a row of the automaton
        ("estimate", np.float64),  # signed, like the rewards, so that more is better
        ("below", np.float64),  # the interval's reach from the estimate, times √pulls
        ("above", np.float64),
    ]
)
_PLAN = np.dtype(
    [
        ("block_end", np.int64),
        ("last_arm", np.int64),
        ("separation", np.float64),  # of the leader and its rival; past 1, their forecasts part
    ]
)


@inlined
def _count(known: Memory, run: Record, pulled: int, state: int) -> bool:
    automaton, rewards, _, _, rested, counts, arms, _, plans = known
    arm, plan = arms[pulled], plans[0]
    if not rested and pulled != plan.last_arm:
        arm.context, plan.last_arm = len(automaton) - 1, pulled
    arm.pulls += 1
    if state < len(rewards):
        arm.estimate += (rewards[state] - arm.estimate) / arm.pulls
        if arm.context < counts.shape[1]:
            counts[pulled, arm.context, state] += 1
    arm.context = automaton[arm.context, state]
    if run.time < plan.block_end:
        return False
    find_pair(known, run)
    return True


@inlined
def reach(scaled: float, arm: Record) -> float:
    return scaled / math.sqrt(arm.pulls) if arm.pulls else math.inf


@helper
def find_pair(known: Memory, run: Record) -> None:
    """The leader is the weakest of the `top` estimates, and its rival the strongest other."""
    _, _, top, epsilon, _, _, arms, ranking, plans = known
    for start in range(1, len(arms)):  # an insertion sort, as few arms have moved
        place, moved = start, ranking[start]
        while place and arms[ranking[place - 1]].estimate < arms[moved].estimate:
            ranking[place], place = ranking[place - 1], place - 1
        ranking[place] = moved
    run.leader, run.blocker, lowest, highest = ranking[0], ranking[top], math.inf, -math.inf
    for place in range(len(arms)):
        arm = arms[ranking[place]]
        lower, upper = arm.estimate - reach(arm.below, arm), arm.estimate + reach(arm.above, arm)
        if place < top and lower < lowest:
            run.leader, lowest = ranking[place], lower
        if place >= top and upper > highest:
            run.blocker, highest = ranking[place], upper
    gap = arms[run.leader].estimate - arms[run.blocker].estimate
    plans[0].separation = (gap + epsilon) / (gap + highest - lowest)


@dataclass(frozen=True, eq=False)
class UnknownArms(Part):
    """It observes a state's index, or the number of states for a gap. Steps must be allowed.

    Unless `rested`, an arm moves while others are pulled, so only consecutive pulls make a step.
    """

    chain: UnknownChain
    arms: int
    goal: SelectionGoal
    rested: bool = True
    step = staticmethod(_count)

    @property
    def warm_up(self) -> int:
        """About how many pulls of an arm its interval needs before it narrows at all."""
        return max(FEWEST_PULLS, int(_PULLS_FOR_A_STEP * (self.chain.next_states.sum() - 1)))

    def constants(self) -> Memory:
        goal, rewards = self.goal, np.array(self.chain.rewards, float)
        signed = -rewards if goal.minimize else rewards
        return self._automaton(), signed, goal.top, goal.epsilon, self.rested

    def state(self) -> tuple[Records, ...]:
        arms, chain = np.zeros(self.arms, _ARM), self.chain
        arms["context"] = len(self._automaton()) - 1
        slowness = math.sqrt(self.warm_up / FEWEST_PULLS)
        arms["below"] = arms["above"] = (chain.greatest - chain.least) * slowness
        counts = np.zeros((self.arms, *chain.next_states.shape), np.int64)
        return counts, arms, np.arange(self.arms), np.zeros(1, _PLAN)

    def _automaton(self) -> Integers:
        """What follows each context and observation. After the contexts come their beginnings."""
        order, size = self.chain.order, len(self.chain.states)
        contexts = [*map(tuple, self.chain.contexts.tolist())]
        runs = dict.fromkeys(run[:end] for end in range(order, -1, -1) for run in contexts)
        rows = {run: row for row, run in enumerate(runs)}
        following = [[(*run, state)[-order:] for state in range(size + 1)] for run in runs]
        return np.array([[rows.get(run, rows[()]) for run in row] for row in following])
