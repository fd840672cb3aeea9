"""Track-and-Stop on a real experiment, one pull at a time."""

from pathlib import Path
from typing import Any

import numpy as np

from mbproof.bandit.decider import Decider, State
from mbproof.bandit.live.comparing import Comparer
from mbproof.bandit.live.conclusions import (
    Conclusion,
    conclude,
    confirm,
    notes_of,
    require_stated_generator,
)
from mbproof.bandit.live.fit import Fit, FitTest
from mbproof.bandit.live.headers import ChainHeader, Header
from mbproof.bandit.live.run import LEVELS, LiveRun
from mbproof.bandit.rule import MAX_ARMS, MAX_PULLS, Choice, make_rule
from mbproof.errors import InputError, whole_number
from mbproof.model import ModelLike, model_of
from mbproof.report.numbers import number

# The default cap on confirming: so many times the rule's pulls, and so many for each arm and state.
_CAP_FACTOR, _CAP_PER_STATE = 10, 1000


class TrackAndStop(LiveRun):
    """Find the arm with the highest mean, with a probability of error of at most `delta`.

    This runs the paper's (α, δ)-Track-and-Stop. It gives that answer only once intervals that need
    no generator agree, and until then samples as `BestArm` would. So the bound holds even if the
    generator is wrong.

    Parameters
    ----------
    family : Model or Family
        Every arm is taken to be a member of the family that this generates.
    arms : int
        The number of arms.
    delta : number
        The probability of error allowed.
    threshold : {"paper", "mixture", "heuristic"} or callable
        The mixture threshold is proved too, and needs far fewer pulls. The heuristic one and a
        function `threshold(state, a, b)` have no guarantee of their own, and so none at all with
        `trust_generator`; see `make_rule`.
    alpha : number
        The α of the paper's threshold.
    constant : {"explicit", "sharp"}
        The C of the paper's threshold.
    sampling : str or callable
        "tracking", a baseline such as "top-two", or a function `sampling(state, rng)`.
    trust_generator : bool
        Answer as soon as the rule stops, as the paper does. A wrong generator then gives wrong
        answers. It is required where rewards do not identify states.
    max_pulls : int, optional
        The run ends at this many pulls. Without it, a run whose rule stops after τ pulls ends
        unconfirmed at 10τ + 1,000 × arms × states.
    trace : str or Path, optional
        A new file, to which every pull is appended; see `resume`.
    seed : int, optional
        For the `rng` that a sampling function gets.

    Examples
    --------
    >>> from mbproof import Model, TrackAndStop
    >>> run = TrackAndStop(Model([[0.5, 0.5], [0.5, 0.5]]), arms=2, delta=0.1)
    >>> import random
    >>> coin = random.Random(0)
    >>> while not run.done:
    ...     arm = run.next_arm()
    ...     run.observe(arm, reward=coin.random() < [0.3, 0.7][arm])
    >>> run.best_arm
    1
    """

    _seed: int | None = None

    def __init__(
        self,
        family: ModelLike,
        arms: int,
        delta: Any,
        *,
        threshold: Choice = "paper",
        alpha: Any = 1.1,
        constant: str = "explicit",
        sampling: Choice = "tracking",
        trust_generator: bool = False,
        max_pulls: int | None = None,
        trace: str | Path | None = None,
        seed: int | None = None,
    ) -> None:
        self._seed = None if seed is None else whole_number("the seed", seed, 0, 2**128)
        model = model_of(family)
        require_stated_generator(model)
        rule = make_rule(
            model, delta, threshold=threshold, alpha=alpha, constant=constant, sampling=sampling
        )
        arms = whole_number("the number of arms", arms, 2, MAX_ARMS)
        self._begin(Header(model, arms, rule, max_pulls, trust_generator), trace)

    @property
    def state(self) -> State:
        """The counts, means, w*, Z and β as they stand.

        Examples
        --------
        >>> from mbproof import Model, TrackAndStop
        >>> run = TrackAndStop(Model([[0.5, 0.5], [0.5, 0.5]]), 2, 0.1)
        >>> run.observe(1, 0)
        >>> run.state.pulls.tolist()
        [0, 1]
        """
        return self._current(lambda: self._decider.state())

    @property
    def fit(self) -> Fit | None:
        """The test of fit as it stands; None if the rewards do not identify the states.

        Examples
        --------
        >>> from mbproof import Model, TrackAndStop
        >>> TrackAndStop(Model([[0.5, 0.5], [0.5, 0.5]]), 2, 0.1).fit.log_evidence
        (0.0, 0.0)
        """
        return self._current(lambda: self._fit.result())

    def _reset(self, header: Header | ChainHeader) -> None:
        if not isinstance(header, Header):
            raise InputError("this is a trace of BestArm; use BestArm.resume")
        self._family_header = header
        self._answer: int | None = None  # the rule's, when it first says stop
        self._stop = 0
        self._comparer: Comparer | None = None
        self.model, self.arms, self.rule = header.model, header.arms, header.rule
        self._decider = Decider(self.model, self.arms, self.rule, self._seed)
        self._decider.play()  # compile now, and not half-way through recording the first pull
        self._fit = FitTest(self.model, self.arms)

    def _level(self, observation: Any) -> int:
        return self._decider.table.rewards.level(observation)

    def _count(self, arm: int, level: int) -> bool:
        self._decider.observe(arm, level)
        if not self._fit.observe(arm, level):
            return True
        time = self._decider.time
        if self._comparer is not None:
            cap = _CAP_FACTOR * self._stop + _CAP_PER_STATE * self.arms * self.model.size
            is_over = self._comparer.observe(arm, level) or (time >= cap and self._cap == MAX_PULLS)
            return is_over and self._is_last(time)
        if self._decider.answer is None:
            return False
        self._answer, self._stop = self._decider.answer, time
        if self._family_header.trust_generator or getattr(self._fit.result(), "misfit", None):
            return True
        arms, levels = np.divmod(self._pulls[:time], LEVELS)
        header = self._family_header.without_generator()
        self._comparer = Comparer(header, arms.tolist(), levels.tolist())
        return self._is_last(time) and self._comparer.compare().status != "undecided"

    def _choice(self) -> int:
        return (self._decider if self._comparer is None else self._comparer.loop).next_arm

    def _obstacle(self) -> str:
        if self._comparer is not None:
            return f"The rule named arm {self._answer}. {notes_of(self._comparer.compare())}"
        state = self._decider.state()
        if state.leader is None:
            return f"Arm {state.pulls.argmin()} has had fewer than two pulls."
        pair = state.leader, np.nanargmin(state.statistics)
        leader, rival = (f"arm {arm}, with mean {number(state.means[arm])}" for arm in pair)
        return (
            f"It cannot yet tell {leader}, from {rival}. If they tie it may never stop; "
            "`BestArm` takes an epsilon for that."
        )

    def _conclude(self) -> Conclusion:
        time, fit = self._decider.time, self._fit.result()
        claimed = conclude(self.model, self.rule, time, self._answer, fit)
        if self._comparer is None or claimed.best_arm is None:
            return claimed
        return confirm(claimed, self._stop, self._comparer.compare())

    def __repr__(self) -> str:
        return f"<TrackAndStop of {self.arms} {self.model.name} arms: {self}>"
