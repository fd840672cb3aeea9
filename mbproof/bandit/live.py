"""Track-and-Stop on a real experiment, one pull at a time."""

from pathlib import Path
from typing import Any

from mbproof.bandit.decider import Decider, State
from mbproof.bandit.rule import MAX_ARMS, Choice, make_rule
from mbproof.bandit.run import LiveRun
from mbproof.bandit.stopping.fit import Fit, FitTest
from mbproof.bandit.stopping.guards import Conclusion, conclude, require_stated_generator
from mbproof.bandit.trace import Header
from mbproof.errors import whole_number
from mbproof.model import ModelLike, model_of


class TrackAndStop(LiveRun):
    """Find the arm with the highest mean, with a probability of error of at most `delta`.

    By default this is the paper's (α, δ)-Track-and-Stop.

    Parameters
    ----------
    family : Model or Family
        Every arm must be a member of the family that this generates.
    arms : int
        The number of arms.
    delta : number
        The probability of error allowed.
    threshold : {"paper", "mixture", "heuristic"} or callable
        The mixture threshold is proved too, and needs far fewer pulls. The heuristic one has no
        guarantee, and nor has a function `threshold(state, a, b)`; see `make_rule`.
    alpha : number
        The α of the paper's threshold.
    constant : {"explicit", "sharp"}
        The C of the paper's threshold.
    sampling : str or callable
        "tracking", a baseline such as "top-two", or a function `sampling(state, rng)`.
    max_pulls : int, optional
        The run ends undecided at this many pulls.
    trace : str or Path, optional
        A new file, to which every pull is appended; see `resume`.
    seed : int, optional
        For the `rng` that a sampling function gets.

    Examples
    --------
    >>> from mbproof import Model, TrackAndStop
    >>> run = TrackAndStop(Model([[0.5, 0.5], [0.5, 0.5]]), arms=2, delta=0.1)
    >>> while not run.done:
    ...     arm = run.next_arm()
    ...     run.observe(arm, reward=arm)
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
        self._begin(Header(model, arms, rule, max_pulls), trace)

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

    def _reset(self, header: Header) -> None:
        self.model, self.arms, self.rule = header.model, header.arms, header.rule
        self._decider = Decider(self.model, self.arms, self.rule, self._seed)
        self._decider.play()  # compile now, and not half-way through recording the first pull
        self._fit = FitTest(self.model, self.arms)

    def _level(self, observation: Any) -> int:
        return self._decider.table.rewards.level(observation)

    def _count(self, arm: int, level: int) -> bool:
        self._decider.observe(arm, level)
        return not self._fit.observe(arm, level) or self._decider.answer is not None

    def _choice(self) -> int:
        return self._decider.next_arm

    def _conclude(self) -> Conclusion:
        decider = self._decider
        return conclude(self.model, self.rule, decider.time, decider.answer, self._fit.result())

    def __repr__(self) -> str:
        return f"<TrackAndStop of {self.arms} {self.model.name} arms: {self}>"
