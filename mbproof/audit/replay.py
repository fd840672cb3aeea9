"""A whole log through the bandit loop in compiled code, judging each choice of arm."""

import math
from dataclasses import replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from mbproof.bandit.arms.divergence import conjugate_at, find_cell, search_cell
from mbproof.bandit.arms.means import statistic
from mbproof.bandit.compiling import Floats, Memory, Record, Records, compiled, helper, inlined
from mbproof.bandit.decider import Decider, State
from mbproof.bandit.loop import NO_ARM
from mbproof.bandit.rule import Rule, Terms, Threshold, is_function
from mbproof.bandit.sampling.common import must_explore
from mbproof.bandit.sampling.weights import new_search, track
from mbproof.bandit.stopping.statistic import threshold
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


class _InformationalThreshold(Threshold):
    def terms(self, rule: Rule, arms: int) -> Terms:
        return Terms(math.log(2 * (arms - 1)) - math.log(rule.delta), log=1.0)


class Informational(Rule):
    """Garivier and Kaufmann's β = log(2t(K − 1)/δ), which is proved for Bernoulli arms."""

    @property
    def kind(self) -> Threshold:
        return _InformationalThreshold()


_SETTINGS = np.dtype(
    [
        ("margin", np.float64),
        ("initial", np.int64),  # the N that every arm must reach first
        ("uniform", np.int64),
        ("until", np.int64),
        ("shortfall", np.float64),
    ]
)


@helper
def _judge(known: Memory, run: Record, search: Records, settings: Record, pulled: int) -> int:
    """The `Choice` of pulling this arm now."""
    cells, _, arms = known
    fewest, count = arms[0].count, arms[pulled].count
    for index in range(len(arms)):
        fewest = min(fewest, arms[index].count)
    if fewest < settings.initial <= count:
        return Choice.INITIAL.value
    if pulled == run.next_arm:
        return Choice.OURS.value
    if fewest < settings.initial:
        return Choice.TIE_BREAK.value
    if settings.uniform or must_explore(arms, run):
        clause = Choice.UNIFORM.value if settings.uniform else Choice.FORCED.value
        return Choice.TIE_BREAK.value if count == fewest else clause

    track(cells, arms, search, run.leader, run.runner_up, run.time, 0.0)
    leader, best, least_rate = arms[run.leader], -math.inf, math.inf
    for index in range(len(arms)):
        best = max(best, search[index].weight - arms[index].count / run.time)
        if index != run.leader:
            rate = statistic(cells, leader, arms[index]) / (leader.count + arms[index].count)
            least_rate = min(least_rate, rate)
    shortfall = best - (search[pulled].weight - count / run.time)
    # w* rests on ratios of KL rates, so it blurs as the top means meet. At a tie any w is optimal.
    if shortfall <= settings.margin or (shortfall - settings.margin) * least_rate <= KL_ERROR:
        return Choice.TIE_BREAK.value
    settings.shortfall = max(settings.shortfall, shortfall)
    return Choice.TRACKING.value


@inlined
def _draw(source: Memory, known: Memory, run: Record) -> tuple[int, int]:
    pulled, levels, choices, excess, search, settings, stopping = source
    cells, _, arms = known
    if run.answer != NO_ARM:
        least = math.inf
        for rival in range(len(arms)):
            if rival != run.leader:
                z = statistic(cells, arms[run.leader], arms[rival])
                least = min(least, z - threshold(stopping, known, run, rival))
        excess[run.time - 1] = least
    if run.time == settings[0].until:
        return NO_ARM, 0
    arm = np.int64(pulled[run.time])
    choices[run.time] = _judge(known, run, search, settings[0], arm)  # type: ignore[arg-type]
    return arm, np.int64(levels[run.time])  # type: ignore[return-value]


class Replay(Decider):
    """A `Decider` that has seen the pulls given, and kept two things about each.

    `choices[t]` is the `Choice` of pull t + 1. `excess[t]` is the least Z − β after it, or 0 unless
    that is positive. `shortfall` is the largest that any pull departing from tracking fell short.
    """

    draw = staticmethod(_draw)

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
        # Other sampling rules and users' thresholds are not judged, so any stand-in will do.
        if rule.sampling != "tracking":
            rule = replace(rule, sampling="uniform")
        self._knows_threshold = not is_function(rule.threshold)
        if not self._knows_threshold:
            rule = replace(rule, threshold="heuristic")
        super().__init__(model, arms, rule)
        self.known[2]["count"] = int(count_first_reward) - 1
        self.choices, self.excess = np.zeros(len(pulled), np.uint8), np.zeros(len(pulled))
        settings = np.array([(margin, initial_count, rule.sampling == "uniform", 0, 0)], _SETTINGS)
        pulls = (pulled, levels, self.choices, self.excess)
        self.source = (*pulls, new_search(arms), settings, self.stopping)
        while self.time < len(pulled):
            settings["until"] = self.time = min(self.time + _WORK_AT_ONCE // arms, len(pulled))
            self.play()
            if progress is not None:
                progress(self.time, len(pulled))
        self.shortfall = float(settings["shortfall"][0])

    def state(self) -> State:
        state = super().state()
        if not self._knows_threshold:
            state.thresholds[:] = math.nan
        return state

    def penalties(self) -> tuple[Floats, Floats]:
        """Lower and upper bounds, under 0.001 apart, on each arm's r(N, μ̂). Needs every N ≥ 1."""
        cells, _, records = self.known
        bounds = [_penalty(cells, int(arm["count"]), float(arm["mean"])) for arm in records]
        lower, upper = np.transpose(bounds)
        return lower, upper

    def mixture(self, delta: float, spread: float) -> tuple[Floats, Floats]:
        """Bounds on the mixture threshold with the true r, for the leader against each arm."""
        shared = Rule(delta, "mixture", spread=1).terms(self.arms).offset + 2 * math.log(spread)
        lower, upper = (shared + r[self.run["leader"]] + r for r in self.penalties())
        return lower, upper


@compiled
def _penalty(cells: Floats, count: int, mean: float) -> tuple[float, float]:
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
