"""A whole log through the decision kernel in compiled code, judging each choice of arm."""

import math
from dataclasses import replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from mbproof.bandit import kernel
from mbproof.bandit.arms.divergence import conjugate_at, find_cell, search_cell
from mbproof.bandit.arms.table import Floats
from mbproof.bandit.decider import Decider
from mbproof.bandit.layout import Arms, Cells, Record, compiled, helper
from mbproof.bandit.rule import Rule
from mbproof.model import Model
from mbproof.progress import Progress

# The absolute error allowed in a subject's KL rates: float64's cancellation, or a bisection's end.
KL_ERROR = 1e-10
_WORK_AT_ONCE = 2**18  # pulls times arms, between two reports of progress
_PENALTY_WIDTH = 5e-4

Indices = NDArray[np.uint16]


class Choice(IntEnum):
    """How a pull stands to the rule. From INITIAL on, it departs from the clause named."""

    OURS = 0
    TIE_BREAK = 1
    INITIAL = 2
    FORCED = 3
    UNIFORM = 4
    TRACKING = 5


class Informational(Rule):
    """Garivier and Kaufmann's β = log(2t(K − 1)/δ), which is proved for Bernoulli arms."""

    def __post_init__(self) -> None:
        Rule(self.delta, "heuristic", sampling=self.sampling)  # refuses bad settings

    def coefficients(self, arms: int) -> tuple[float, float]:
        return math.log(2 * (arms - 1)) - math.log(self.delta), 1.0


class Replay(Decider):
    """A `Decider` that has seen the pulls given, and kept two things about each.

    `choices[t]` is the `Choice` of pull t + 1. `excess[t]` is the least Z − β after it, or 0 unless
    that is positive. `shortfall` is the largest that any pull departing from tracking fell short.
    """

    def __init__(
        self,
        model: Model,
        arms: int,
        rule: Rule,
        pulled: Indices,
        levels: Indices,
        *,
        margin: float = math.inf,
        count_first_reward: bool = False,
        initial_count: int = 1,
        progress: Progress | None = None,
    ) -> None:
        if isinstance(rule, Informational):  # like the paper's, it is linear in log t
            rule = replace(rule, threshold="paper")
        super().__init__(model, arms, rule)
        self.choices, self.excess = np.zeros(len(pulled), np.uint8), np.zeros(len(pulled))
        self.shortfall = 0.0
        pulls = (pulled, levels, self.choices, self.excess)
        settings = (np.empty((3, arms)), margin, int(count_first_reward) - 1, initial_count)
        while self.time < len(pulled):
            self.time = min(self.time + _WORK_AT_ONCE // arms, len(pulled))
            shortfall = _replay(*self._memory, *pulls, self.time, *settings)
            self.shortfall = max(self.shortfall, shortfall)
            if progress is not None:
                progress(self.time, len(pulled))

    def penalties(self) -> tuple[Floats, Floats]:
        """Lower and upper bounds, under 0.001 apart, on each arm's r(N, μ̂). Needs every N ≥ 1."""
        cells, _, records, _ = self._memory
        bounds = [_penalty(cells, int(arm["count"]), float(arm["mean"])) for arm in records]
        lower, upper = np.transpose(bounds)
        return lower, upper


@helper
def _judge(
    cells: Cells, arms: Arms, runs: Arms, columns: Cells, pulled: int, margin: float, initial: int
) -> tuple[int, float]:
    """The `Choice` of pulling this arm now, and by how much it departs from tracking."""
    run, fewest, count = runs[0], arms[0].count, arms[pulled].count
    for index in range(len(arms)):
        fewest = min(fewest, arms[index].count)
    if fewest < initial and count >= initial:
        return Choice.INITIAL.value, 0.0
    if pulled == run.next_arm:
        return Choice.OURS.value, 0.0
    if fewest < initial:
        return Choice.TIE_BREAK.value, 0.0
    if run.uniform or (2 * fewest + len(arms)) ** 2 < 4 * run.time:
        clause = Choice.UNIFORM.value if run.uniform else Choice.FORCED.value
        return Choice.TIE_BREAK.value if count == fewest else clause, 0.0

    leader = kernel.describe(cells, arms, runs, columns)
    best, least_rate = -math.inf, math.inf
    for index in range(len(arms)):
        best = max(best, columns[0, index] - arms[index].count / run.time)
        if index != leader:
            rate = columns[1, index] / (arms[leader].count + arms[index].count)
            least_rate = min(least_rate, rate)
    shortfall = best - (columns[0, pulled] - count / run.time)
    # w* rests on ratios of KL rates, so it blurs as the top means meet. At a tie any w is optimal.
    if shortfall <= margin or (shortfall - margin) * least_rate <= KL_ERROR:
        return Choice.TIE_BREAK.value, 0.0
    return Choice.TRACKING.value, shortfall


@compiled
def _replay(
    cells: Cells,
    limbs: kernel.Limbs,
    arms: Arms,
    runs: Arms,
    pulled: Indices,
    levels: Indices,
    choices: NDArray[np.uint8],
    excess: Floats,
    until: int,
    columns: Cells,
    margin: float,
    first_count: int,
    initial: int,
) -> float:
    run: Record = runs[0]
    if run.time == 0:
        kernel.reset(arms, run)
        for index in range(len(arms)):
            arms[index].count = first_count
    worst = 0.0
    for time in range(run.time, until):
        arm, level = np.int64(pulled[time]), np.int64(levels[time])
        choices[time], shortfall = _judge(cells, arms, runs, columns, arm, margin, initial)  # type: ignore[arg-type]
        worst = max(worst, shortfall)
        kernel.advance(cells, limbs, arms, run, arm, level)  # type: ignore[arg-type]
        if run.answer >= 0:
            leader, least = kernel.describe(cells, arms, runs, columns), math.inf
            for index in range(len(arms)):
                if index != leader:
                    least = min(least, columns[1, index] - columns[2, index])
            excess[time] = least
    return worst


@compiled
def _penalty(cells: Cells, count: int, mean: float) -> tuple[float, float]:
    """r between its upper and lower Riemann sums, in angles asin √ν on either side of the mean."""
    cell = search_cell(cells, mean)
    conjugate, angle = conjugate_at(cells, cell, mean, 0.0)[0], math.asin(math.sqrt(mean))
    under = over = 0.0
    for side, room in ((-1.0, angle), (1.0, math.pi / 2 - angle)):
        near, height, step = 0.0, 1.0, 1e-5 / count
        while near + step < room and height * room > 1e-6 * under:
            far = math.sin(angle + side * (near + step)) ** 2
            cell = find_cell(cells, cell, far)
            value, theta, _ = conjugate_at(cells, cell, far, 0.0)
            lower = math.exp(-count * max(conjugate - value - theta * (mean - far), 0.0))
            under, over, near = under + lower * step, over + height * step, near + step
            # Steps in proportion to the distance keep the sums that close, whatever the shape.
            height, step = lower, max(step, _PENALTY_WIDTH * near)
        over += height * (room - near)
    return -math.log(over * 2 / math.pi), -math.log(under * 2 / math.pi)
