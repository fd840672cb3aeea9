"""The best arm of a real experiment whose chains are unknown, one pull at a time."""

from pathlib import Path
from typing import Any

import numpy as np

from mbproof.bandit.live.comparing import Comparer
from mbproof.bandit.live.conclusions import Conclusion, conclude_from, notes_of
from mbproof.bandit.live.headers import ChainHeader, Header
from mbproof.bandit.live.run import LiveRun
from mbproof.bandit.rule import INTERVALS, Rule
from mbproof.errors import InputError, quoted
from mbproof.inference.chain import UnknownChain
from mbproof.inference.comparison.result import Comparison
from mbproof.inference.decision import SelectionGoal
from mbproof.model.numbers import real_number


class BestArm(LiveRun):
    """Find the arm with the highest mean, with a probability of error of at most `delta`.

    Each arm is a Markov chain of its own, with an unknown transition matrix. The run answers once
    the arms' intervals settle the question, and its tests of order and drift refute nothing.

    Parameters
    ----------
    arms : int
        The number of arms.
    f : sequence or dict
        The reward of each state: a list for indices, or a dict for labels.
    delta : number
        The probability of error allowed.
    minimize, epsilon, top, order, allowed, return_time
        As for `compare_arms`. With `top` over 1, `best_arm` is a tuple.
    rested : bool
        Whether an arm moves only when pulled. If not, only its consecutive pulls make a step.
    max_pulls : int, optional
        The run ends at this many pulls, with an answer or undecided.
    trace : str or Path, optional
        A new file, to which every pull is appended; see `resume`.

    Examples
    --------
    >>> import random
    >>> chance = random.Random(0).random
    >>> run = BestArm(arms=2, f={"up": 1, "down": 0}, delta=0.05)
    >>> while not run.done:
    ...     arm = run.next_arm()
    ...     run.observe(arm, "up" if chance() < [0.5, 0.8][arm] else "down")
    >>> run.best_arm
    1
    """

    def __init__(
        self,
        arms: int,
        f: Any,
        delta: Any = 0.05,
        *,
        minimize: bool = False,
        epsilon: float = 0.0,
        top: int = 1,
        order: int | None = None,
        allowed: Any = None,
        return_time: float | None = None,
        rested: bool = True,
        max_pulls: int | None = None,
        trace: str | Path | None = None,
    ) -> None:
        chain = UnknownChain(
            f, allowed=allowed, order=1 if order is None else order, return_time=return_time
        )
        rule, goal = (
            Rule(real_number("delta", delta), INTERVALS),
            SelectionGoal(minimize, epsilon, top),
        )
        self._begin(ChainHeader(chain, arms, rule, max_pulls, goal, order is None, rested), trace)

    def observe(self, arm: int, state: Any) -> None:
        """Record a pull of any arm, asked for or not. A pull that is refused changes nothing.

        Parameters
        ----------
        arm : int
            The arm that was pulled, counted from 0.
        state : label, int or None
            The state that it showed, not its reward. None or NaN marks a gap: a reading that was
            lost, or a pause or restart. No step is counted across a gap.

        Examples
        --------
        >>> run = BestArm(2, [0, 1])
        >>> for state in (0, 1, None, 1):
        ...     run.observe(0, state)
        >>> run.time, run.comparison.intervals[0].steps
        (4, 1)
        """
        LiveRun.observe(self, arm, state)

    @property
    def comparison(self) -> Comparison:
        """What `compare_arms` makes of the pulls so far. Looking costs nothing in `delta`.

        Examples
        --------
        >>> BestArm(2, [0, 1]).comparison.status
        'undecided'
        """
        return self._current(lambda: self._comparer.compare())

    def _reset(self, header: Header | ChainHeader) -> None:
        if not isinstance(header, ChainHeader):
            raise InputError("this is a trace of TrackAndStop; use TrackAndStop.resume")
        self.arms, self._comparer = header.arms, Comparer(header)
        self._loop, self._chain_header = self._comparer.loop, header
        self._gap, self._last_arm = len(header.chain.states), -1
        self._last = [self._gap] * header.arms
        self._possible = np.pad(header.chain.allowed, (0, 1), constant_values=True).tolist()
        self._misfit: str | None = None

    def _level(self, observation: Any) -> int:
        return self._chain_header.level(observation)

    def _count(self, arm: int, level: int) -> bool:
        header = self._chain_header
        last = self._last[arm] if header.rested or arm == self._last_arm else self._gap
        self._last[arm], self._last_arm = level, arm
        if not self._possible[last][level]:
            source, target = (quoted(header.chain.states[state]) for state in (last, level))
            self._misfit = f"arm {arm} stepped from {source} to {target}, which is not allowed"
            return True
        return self._comparer.observe(arm, level) and self._is_last(self._loop.time)

    def _choice(self) -> int:
        return self._loop.next_arm

    def _obstacle(self) -> str:
        return notes_of(self._comparer.compare())

    def _conclude(self) -> Conclusion:
        pulls = len(self._pulls)
        if self._misfit:
            statement = f"No answer after {pulls:,} pulls: {self._misfit}."
            return Conclusion("misfit", None, pulls, statement)
        return conclude_from(self._comparer.compare(), pulls, self._chain_header.rested)

    def __repr__(self) -> str:
        return f"<BestArm of {self.arms} arms: {self}>"
