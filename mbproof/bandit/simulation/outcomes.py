"""What a simulation found, and its summaries."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mbproof.bandit.compiling import Floats, Integers
from mbproof.bandit.rule import Rule
from mbproof.errors import InputError
from mbproof.inference.certificates.rounding import Mask
from mbproof.inference.decision import SelectionGoal
from mbproof.report.blocks import Block, Paragraph
from mbproof.report.described import Described
from mbproof.report.renderers.terminal import plain
from mbproof.report.values import equations

UNDECIDED = -1


class Difference(NamedTuple):
    mean: float
    lower: float
    upper: float


@dataclass(frozen=True, eq=False)
class Simulation(Described):
    """The finished runs of one rule, with their summaries.

    Attributes
    ----------
    stopping_times, answers, pulls : arrays
        For each run its τ, the arm named, and a row of pulls by arm. A run that reached
        `max_pulls` has that as its τ, and the answer −1. With `top` over 1, an answer is a row.
    numbers : array
        The runs' numbers, from 0. After an interruption there are fewer than `requested_runs`.
    rule, seed, max_pulls, requested_runs, means, thetas, goal
        What was simulated; `goal` has `minimize`, `epsilon` and `top`.
    weights, characteristic_time
        w* and T* at the true means.
    why_unproved : str or None
        None if the rule's error is proved to be at most δ.
    runs, errors, undecided : int
        How many runs finished, named a wrong arm, and reached `max_pulls`.
    is_undecided : array
        For each run, whether it reached `max_pulls`.
    mean_stopping_time, standard_error : float
        NaN if any run is undecided.
    shares : array
        Each arm's share of all the pulls, to set against `weights`.
    asymptotic_bound : float
        T* log(1/δ), which E τ cannot beat as δ → 0. It is no sample budget.

    Examples
    --------
    >>> from mbproof import load, simulate
    >>> found = simulate(load("two_state"), [0.7, 0.4], runs=200)
    >>> round(found.mean_stopping_time), round(found.standard_error), found.quantile(0.9)
    (1274, 21, 1672.0)
    >>> found.errors, found.undecided, round(found.error_interval()[1], 3)
    (0, 0, 0.018)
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
    numbers: Integers
    why_unproved: str | None
    goal: SelectionGoal

    @property
    def runs(self) -> int:
        """Fewer than `requested_runs` if the simulation was interrupted."""
        return len(self.answers)

    @property
    def is_undecided(self) -> Mask:
        """For each run, whether it reached `max_pulls`."""
        return np.asarray(self.answers.reshape(-1, self.goal.top)[:, 0] == UNDECIDED)

    @property
    def undecided(self) -> int:
        return int(np.sum(self.is_undecided))

    @property
    def errors(self) -> int:
        """The runs that left out an arm that beats one that they named, by more than `epsilon`."""
        means = -self.means if self.goal.minimize else self.means
        named = means[self.answers[~self.is_undecided].reshape(-1, self.goal.top)]
        bar = named.min(axis=1) + self.goal.epsilon
        better = len(means) - np.searchsorted(np.sort(means), bar, side="right")
        return int(np.sum(better > (named > bar[:, None]).sum(axis=1)))

    def error_interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """Clopper and Pearson's exact interval for the chance of a wrong answer within the cap.

        Parameters
        ----------
        confidence : float
            The level of the interval.

        Returns
        -------
        lower, upper : float

        Examples
        --------
        >>> lower, upper = simulate(load("two_state"), [0.7, 0.4], runs=20).error_interval(0.99)
        >>> lower, round(upper, 3)
        (0.0, 0.233)
        """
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
        """The least time by which a given share of the runs had stopped.

        Parameters
        ----------
        level : float
            That share, from 0 to 1.

        Returns
        -------
        float
            It is infinite if too many runs are undecided.

        Examples
        --------
        >>> found = simulate(load("two_state"), [0.7, 0.4], runs=20)
        >>> found.quantile(1) == max(found.stopping_times.tolist())
        True
        """
        times = np.where(self.is_undecided, np.inf, self.stopping_times)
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

    def difference(self, other: "Simulation", confidence: float = 0.95) -> Difference:
        """Compare the stopping times with another rule's on the same rewards, run by run.

        Parameters
        ----------
        other : Simulation
            One of the same arms, with the same seed.
        confidence : float
            The level of Student's interval.

        Returns
        -------
        Difference
            The `mean` of this τ less the other's, between `lower` and `upper`. They are NaN if any
            of the runs is undecided.

        Examples
        --------
        >>> from mbproof import load, simulate
        >>> found = simulate(load("two_state"), [0.7, 0.4], runs=20)
        >>> found.difference(found)
        Difference(mean=0.0, lower=0.0, upper=0.0)
        """
        from scipy.special import stdtrit

        if self.seed != other.seed or not np.array_equal(self.means, other.means):
            raise InputError("runs are paired only if they have the same arms and the same seed")
        _, ours, theirs = np.intersect1d(self.numbers, other.numbers, True, return_indices=True)
        if not len(ours) or (self.is_undecided[ours] | other.is_undecided[theirs]).any():
            return Difference(math.nan, math.nan, math.nan)
        changes = self.stopping_times[ours] - other.stopping_times[theirs]
        mean, half = float(changes.mean()), math.nan
        if len(ours) > 1:
            factor = stdtrit(len(ours) - 1, (1 + confidence) / 2) / math.sqrt(len(ours))
            half = float(factor * changes.std(ddof=1))
        return Difference(mean, mean - half, mean + half)

    def __str__(self) -> str:
        return plain(self.describe())

    def describe(self) -> list[Block]:
        """The errors, the mean stopping time and the arms' shares of the pulls."""
        counts = f"{self.runs:,} runs: {self.errors:,} errors, {self.undecided:,} undecided."
        if self.why_unproved:
            counts += f" The error is not proved to be at most δ: {self.why_unproved}."
        lines = (
            ("mean τ", r"\bar\tau", self.mean_stopping_time),
            ("T* log(1/δ)", r"T^* \log(1/\delta)", self.asymptotic_bound),
            ("shares", r"\text{shares}", self.shares.round(4)),
            ("w*", "w^*", self.weights),
        )
        return [
            Paragraph(counts),
            equations(*(x for x in lines if x is lines[0] or not np.isnan(x[2]).any())),
        ]
