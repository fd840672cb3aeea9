"""What a simulation found, and its summaries."""

import math
from dataclasses import dataclass

import numpy as np

from mbproof.bandit.compiling import Floats, Integers
from mbproof.bandit.rule import Rule
from mbproof.report.blocks import Block, Paragraph
from mbproof.report.described import Described
from mbproof.report.values import equations

UNDECIDED = -1


@dataclass(frozen=True, eq=False)
class Simulation(Described):
    """An entry for each finished run: `stopping_times`, `answers`, and a row of `pulls` by arm.

    A run that reached `max_pulls` has that as its stopping time and the answer −1. `weights` and
    `characteristic_time` are w* and T* at the true `means`.
    """

    rule: Rule
    means: Floats
    thetas: Floats
    weights: Floats
    characteristic_time: float
    seed: int
    max_pulls: int
    requested_runs: int
    stopping_times: Integers
    answers: Integers
    pulls: Integers

    @property
    def runs(self) -> int:
        """Fewer than `requested_runs` if the simulation was interrupted."""
        return len(self.answers)

    @property
    def undecided(self) -> int:
        return int(np.sum(self.answers == UNDECIDED))

    @property
    def errors(self) -> int:
        """The runs that named an arm whose mean is not the highest."""
        named = self.answers[self.answers != UNDECIDED]
        return int(np.sum(self.means[named] < self.means.max()))

    def error_interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """Clopper and Pearson's exact interval for the chance of a wrong answer within the cap."""
        from scipy.special import betaincinv

        wrong, others, tail = self.errors, self.runs - self.errors, (1 - confidence) / 2
        return (
            float(betaincinv(wrong, others + 1, tail)) if wrong else 0.0,
            float(betaincinv(wrong + 1, others, 1 - tail)) if others else 1.0,
        )

    @property
    def mean_stopping_time(self) -> float:
        """NaN if any run is undecided; `stopping_times.mean()` is then only a lower bound."""
        return math.nan if self.undecided or not self.runs else float(self.stopping_times.mean())

    @property
    def standard_error(self) -> float:
        """That of `mean_stopping_time`."""
        if self.undecided or self.runs < 2:
            return math.nan
        return float(self.stopping_times.std(ddof=1)) / math.sqrt(self.runs)

    def quantile(self, level: float) -> float:
        """The least time by which that share of the runs had stopped; inf if they had not."""
        times = np.where(self.answers == UNDECIDED, np.inf, self.stopping_times)
        return float(np.quantile(times, level, method="inverted_cdf")) if self.runs else math.nan

    @property
    def shares(self) -> Floats:
        """Each arm's share of all the pulls made, to set against `weights`."""
        totals: Floats = self.pulls.sum(axis=0) / (self.pulls.sum() or math.nan)
        return totals

    @property
    def asymptotic_bound(self) -> float:
        """T* log(1/δ): what E τ cannot beat as δ → 0. It is no sample budget."""
        return -self.characteristic_time * math.log(self.rule.delta)

    def describe(self) -> list[Block]:
        """The errors, the mean stopping time and the arms' shares of the pulls."""
        counts = f"{self.runs:,} runs: {self.errors:,} errors, {self.undecided:,} undecided."
        lines = (
            ("mean τ", r"\bar\tau", self.mean_stopping_time),
            ("T* log(1/δ)", r"T^* \log(1/\delta)", self.asymptotic_bound),
            ("shares", r"\text{shares}", self.shares),
            ("w*", "w^*", self.weights),
        )
        return [Paragraph(counts), equations(*lines)]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a simulation. `simulations` holds the runs that had finished, for each rule."""

    def __init__(self, simulations: tuple[Simulation, ...]) -> None:
        super().__init__()
        self.simulations = simulations
