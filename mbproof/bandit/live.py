"""Track-and-Stop on a real experiment, one pull at a time."""

from pathlib import Path
from typing import Any, Self

from mbproof.bandit.decider import Decider, State
from mbproof.bandit.rule import MAX_PULLS, make_rule
from mbproof.bandit.stopping.fit import Fit, FitTest
from mbproof.bandit.stopping.guards import Conclusion, conclude, require_stated_generator
from mbproof.bandit.trace import Header, TraceWriter, read_trace, require_arm
from mbproof.errors import InputError, whole_number
from mbproof.model import model_of
from mbproof.numeric import Family


class TrackAndStop:
    """Finds the arm with the highest mean, and errs with probability at most `delta`.

    Every arm must be a member of `family`. By default this is the paper's (α, δ)-Track-and-Stop.

    - `threshold`: "paper"; "mixture", which is proved too and needs far fewer pulls; or
      "heuristic", which has no guarantee.
    - `alpha`, `constant` ("explicit" or "sharp"): the α and the C of the paper's threshold.
    - `sampling`: "tracking", or "uniform" as a baseline.
    - `max_pulls`: the run ends undecided at this many pulls.
    - `trace`: a new file, to which every pull is appended; see `resume`.
    """

    _writer: TraceWriter | None = None

    def __init__(
        self,
        family: Family,
        arms: int,
        delta: Any,
        *,
        threshold: str = "paper",
        alpha: Any = 1.1,
        constant: str = "explicit",
        sampling: str = "tracking",
        max_pulls: int | None = None,
        trace: str | Path | None = None,
    ) -> None:
        model = model_of(family)
        require_stated_generator(model)
        rule = make_rule(
            model, delta, threshold=threshold, alpha=alpha, constant=constant, sampling=sampling
        )
        self._begin(Header(model, arms, rule, max_pulls))
        if trace is not None:
            self._writer = TraceWriter(trace, model)
            self._writer.begin(Header(model, self.arms, rule, max_pulls and self._cap))

    def _begin(self, header: Header) -> None:
        self.model, self.rule = header.model, header.rule
        self._cap = _cap(header.max_pulls)
        self._decider = Decider(self.model, header.arms, self.rule)
        self.arms = self._decider.arms
        self._level = self._decider.table.rewards.level
        self._fit = FitTest(self.model, self.arms)
        self.conclusion: Conclusion | None = None

    @classmethod
    def resume(cls, trace: str | Path, *, max_pulls: int | None = None) -> Self:
        """The run that a trace records, ready to go on appending to it.

        `max_pulls` replaces the cap that the run began with.
        """
        log = read_trace(trace)
        cap = _cap(log.header.max_pulls if max_pulls is None else max_pulls)
        run = cls.__new__(cls)
        run._begin(log.header)
        run._cap = max(cap, len(log.arms))
        for arm, level in zip(log.arms, log.levels, strict=True):
            if run.done:
                raise InputError(
                    f"{trace} goes on past pull {run.time}, where its rule ends the run; "
                    "`mbproof audit` explains such a log"
                )
            run._count(arm, level)
        if not (run.conclusion and log.outcome):
            run._writer = TraceWriter(trace, run.model)
            run._writer.mend(log.torn)
            run._end_trace()
        return run

    @property
    def done(self) -> bool:
        """Whether the run has ended, with an answer or without; `conclusion` then says which."""
        return self.conclusion is not None

    @property
    def best_arm(self) -> int | None:
        """The answer: None until done, and if the run ended undecided or the data do not fit."""
        return None if self.conclusion is None else self.conclusion.best_arm

    @property
    def time(self) -> int:
        """The pulls so far, of all arms."""
        return self._decider.time

    @property
    def state(self) -> State:
        """The counts, means, w*, Z and β as they stand."""
        return self._decider.state()

    @property
    def fit(self) -> Fit | None:
        """The test of fit as it stands; None if the rewards do not identify the states."""
        return self._fit.result()

    def next_arm(self) -> int:
        """The arm to pull. Asking changes nothing."""
        if self.conclusion is not None:
            raise InputError(f"the run is over. {self.conclusion.statement}")
        return self._decider.next_arm

    def observe(self, arm: int, reward: Any) -> None:
        """Record a pull of any arm, asked for or not. A pull that is refused changes nothing."""
        self.next_arm()
        arm, level = require_arm(arm, self.arms), self._level(reward)
        if self._writer is not None:
            self._writer.pull(self._decider.time + 1, arm, level)
        self._count(arm, level)

    def _count(self, arm: int, level: int) -> None:
        decider = self._decider
        decider.observe(arm, level)
        possible = self._fit.observe(arm, level)
        if decider.answer is not None or decider.time >= self._cap or not possible:
            self.conclusion = conclude(self.model, self.rule, self.time, decider.answer, self.fit)
            self._end_trace()

    def _end_trace(self) -> None:
        if self._writer is not None and self.conclusion is not None:
            writer, self._writer = self._writer, None
            writer.end(self.conclusion)
            writer.close()

    def __str__(self) -> str:
        return str(self.conclusion or f"Running, after {self.time:,} pulls.")

    def __repr__(self) -> str:
        return f"<TrackAndStop of {self.arms} {self.model.name} arms: {self}>"


def _cap(max_pulls: int | None) -> int:
    return MAX_PULLS if max_pulls is None else whole_number("max_pulls", max_pulls, 1, MAX_PULLS)
