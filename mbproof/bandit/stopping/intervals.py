"""For unknown chains: stop when the rigorous intervals settle the goal. See `arms/unknown.py`."""

from collections.abc import Sequence

import numpy as np

from mbproof.bandit.arms.unknown import FEWEST_PULLS, UnknownArms
from mbproof.bandit.compiling import Memory, Record, Records, inlined
from mbproof.bandit.loop import NO_ARM, Loop, Part, Parts
from mbproof.bandit.sampling.blocks import Sampling
from mbproof.inference.assumptions import split_delta
from mbproof.inference.chain import MeanBounds

_LOOK = np.dtype([("due", np.int64), ("earliest", np.int64), ("separation", np.float64)])
_GROWTH = 1.5  # of the pulls, from one look to the next at the latest
_CELLS_AT_ONCE = 2**20


@inlined
def _is_due(memory: Memory, known: Memory, run: Record) -> bool:
    """Look when the forecasts part, or first come near it; and now and then, as they may be off."""
    look, separation = memory[0][0], known[-1][0].separation
    run.answer = NO_ARM
    due = run.time >= look.due or separation > 1 or separation > 0.85 > look.separation
    due &= run.time >= look.earliest
    if due:
        look.due, look.separation = int(_GROWTH * run.time), separation
    return bool(due)


class Stopping(Part):
    """Its answer is the first chosen arm, and all of them are last in its memory, best first.

    An empty interval stops it too, as nothing can follow.
    """

    step = staticmethod(_is_due)

    def __init__(self, known: UnknownArms, delta: float) -> None:
        self.known, self.delta = known, split_delta(delta, known.arms)[0]
        cells = known.arms * (known.arms + known.chain.next_states.size)
        self.lanes = int(np.clip(_CELLS_AT_ONCE // cells, 1, 128))

    def state(self) -> tuple[Records, ...]:
        arms, warm_up = self.known.arms, self.known.warm_up
        look = np.array([(warm_up * arms, (warm_up - FEWEST_PULLS) * arms, 0)], _LOOK)
        # For each arm, the steps that it had at the last look, and the bounds that they gave.
        last = np.full((arms, 1 + len(MeanBounds._fields)), -1.0)
        return look, last, np.zeros(self.known.goal.top, np.int64)

    def consult(self, memory: Memory, loop: Loop) -> None:
        self.consult_all([loop])

    def consult_all(self, loops: Sequence[Loop]) -> None:
        counts = np.array([loop.known[-4] for loop in loops])
        last, steps = np.array([loop.stopping[1] for loop in loops]), counts.sum(axis=(2, 3))
        moved = steps != last[..., 0]
        last[moved] = np.transpose(
            [steps[moved], *self.known.chain.bounds(counts[moved], self.delta)]
        )
        for loop, row in zip(loops, last, strict=True):
            loop.stopping[1][:] = row
        _, lower, upper, estimate, is_empty = np.moveaxis(last, -1, 0)
        self.act_on(loops, MeanBounds(lower, upper, estimate, is_empty > 0))

    def act_on(self, loops: Sequence[Loop], bounds: MeanBounds) -> None:
        """Set each loop's answer, and start its forecasts afresh from its row of intervals."""
        goal, (lower, upper, estimate, is_empty) = self.known.goal, bounds
        decision = goal.decide(lower, upper, estimate)
        stops = decision.is_settled | is_empty.any(axis=-1)
        worst, best = goal.oriented(lower, upper)
        estimate = -estimate if goal.minimize else estimate
        chosen = np.lexsort((-estimate, ~decision.chosen))[:, : goal.top]
        answers = np.where(stops, chosen[:, 0], NO_ARM)
        for place in np.flatnonzero(stops).tolist():
            loops[place].stopping[-1][:] = chosen[place]

        arms: Records = np.empty(estimate.shape, loops[0].known[-3].dtype)
        for row, loop in zip(arms, loops, strict=True):
            row[:] = loop.known[-3]
        roots = np.sqrt(arms["pulls"])
        arms["estimate"] = estimate
        arms["below"], arms["above"] = (estimate - worst) * roots, (best - estimate) * roots
        for loop, row, answer in zip(loops, arms, answers.tolist(), strict=True):
            loop.known[-3][:], loop.run["answer"] = row, answer


def interval_parts(known: UnknownArms, delta: float) -> Parts:
    return Parts(known, Stopping(known, delta), Sampling())
