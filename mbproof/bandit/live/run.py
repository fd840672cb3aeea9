"""What every live run shares: each pull is counted and recorded once, or not at all.

A run is its list of pulls. A pull joins that list once its line is in the trace, and all else is
derived from the list. So a call that is interrupted needs no undoing: the next call asks the trace
whether the line was written, and counts the list again from the start.
"""

import logging
import threading
import warnings
from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar

from mbproof.bandit.live.conclusions import Conclusion
from mbproof.bandit.live.headers import ChainHeader, Header, read_cap
from mbproof.bandit.live.trace import cap_line, ending_line, read_trace, require_arm
from mbproof.bandit.rule import MAX_PULLS
from mbproof.errors import InputError
from mbproof.files.appending import Appender

T = TypeVar("T")
LEVELS = 1 << 16  # a pull is kept as arm · LEVELS + level
_FIRST_REMINDER = 100_000  # pulls


class LiveRun(ABC):
    """A kind of run calls `_begin`, supplies the abstract methods, and reads through `_current`."""

    @abstractmethod
    def _reset(self, header: Header | ChainHeader) -> None:
        """Set up all that depends on the pulls, as it stands before the first."""

    @abstractmethod
    def _level(self, observation: Any) -> int:
        """The number that stands for what a pull showed; InputError if it cannot show that."""

    @abstractmethod
    def _count(self, arm: int, level: int) -> bool:
        """Count a pull, and say whether it ends the run."""

    @abstractmethod
    def _choice(self) -> int:
        """The arm to pull next."""

    @abstractmethod
    def _conclude(self) -> Conclusion:
        """What may be said of a run that ends here, by its rule or at its cap."""

    @abstractmethod
    def _obstacle(self) -> str:
        """What keeps the run from ending."""

    def _begin(self, header: Header | ChainHeader, trace: str | Path | None = None) -> None:
        self._reset(header)
        self._header, self._cap = header, _cap(header.max_pulls)
        self._formats = header.pull_formats()
        self._pulls = array("I")
        self._conclusion: Conclusion | None = None
        self._trace: Appender | None = None
        self._mutex = threading.RLock()
        self._pending: tuple[int, int, int] | None = None  # a time, an arm and a level
        self._interrupted = False
        self._reminder = _FIRST_REMINDER
        if trace is not None:
            self.save_trace(trace)

    @classmethod
    def resume(
        cls,
        trace: str | Path,
        *,
        max_pulls: int | None = None,
        sampling: Callable[..., Any] | None = None,
        threshold: Callable[..., Any] | None = None,
    ) -> Self:
        """Rebuild the run that a trace records, ready to go on appending to it.

        This only reads, unless it changes the cap, so it can look at a run in progress.

        Parameters
        ----------
        trace : str or Path
            The trace.
        max_pulls : int, optional
            A new cap, which the trace remembers.
        sampling, threshold : callable, optional
            Your own functions, if the run began with any: a trace holds only their names.

        Returns
        -------
        The run, as it stood after its last recorded pull.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path, coin = f"{folder}/run.jsonl", load("bernoulli")
        ...     with TrackAndStop(coin, 2, 0.1, trace=path) as run:
        ...         run.observe(0, 1)
        ...     TrackAndStop.resume(path).time
        1
        """
        log = read_trace(trace)
        if log.position is None:
            raise InputError(f"{trace} is not an ordinary file, so it cannot be added to")
        run = cls.__new__(cls)
        rule = log.header.rule.with_functions(sampling=sampling, threshold=threshold)
        run._begin(replace(log.header, rule=rule))
        run._cap = _cap(log.max_pulls if max_pulls is None else max_pulls)
        pulls = zip(log.arms, log.levels, strict=True)
        run._pulls.extend(arm * LEVELS + level for arm, level in pulls)
        run._replay()
        if log.outcome == "answered" and run._conclusion is None:  # see `_is_last`
            run._conclusion = run._conclude()
        ended = run._conclusion
        if log.outcome == "answered" and (ended is None or ended.best_arm != log.answer):
            raise InputError(
                f"{trace} records the answer {log.answer}, which its rule does not give; "
                "`mbproof audit` explains such a log"
            )
        run._trace = Appender(trace, log.position)
        if run._cap != _cap(log.max_pulls) and (ended is None or log.outcome is None):
            run._trace.append(cap_line(run._cap))
            run._end_trace()
        return run

    @property
    def conclusion(self) -> Conclusion | None:
        """How the run ended, and what its answer assumes; None until it has.

        Examples
        --------
        >>> run = TrackAndStop(load("bernoulli"), 2, 0.1, max_pulls=1)
        >>> run.observe(0, 1)
        >>> run.conclusion.outcome
        'undecided'
        """
        if self._pending is not None:
            self._recover()
        return self._conclusion

    @property
    def done(self) -> bool:
        """Whether the run has ended, with an answer or without.

        Examples
        --------
        >>> TrackAndStop(load("bernoulli"), 2, 0.1).done
        False
        """
        return self.conclusion is not None

    @property
    def best_arm(self) -> Any:
        """The answer: None until done, and if the run ended without one.

        Examples
        --------
        >>> TrackAndStop(load("bernoulli"), 2, 0.1).best_arm is None
        True
        """
        conclusion = self.conclusion
        return None if conclusion is None else conclusion.best_arm

    @property
    def time(self) -> int:
        """The pulls so far, of all arms.

        Examples
        --------
        >>> TrackAndStop(load("bernoulli"), 2, 0.1).time
        0
        """
        with self._mutex:
            if self._interrupted:
                self._record_pending()
            return len(self._pulls)

    def next_arm(self) -> int:
        """Say which arm to pull. Asking again gives the same arm.

        Returns
        -------
        int
            An arm, counted from 0.

        Examples
        --------
        >>> TrackAndStop(load("bernoulli"), 2, 0.1).next_arm()
        0
        """
        with self._mutex:
            if self._pending is not None or self._conclusion is not None:
                self._require_running()
            if self._trace is not None:  # so that a second writer is refused before it pulls
                self._trace.claim()
            if len(self._pulls) >= self._reminder:
                self._remind()
            return self._choice()

    def observe(self, arm: int, reward: Any) -> None:
        """Record a pull of any arm, asked for or not. A pull that is refused changes nothing.

        After an interrupt, `time` tells whether the pull was counted.

        Parameters
        ----------
        arm : int
            The arm that was pulled, counted from 0.
        reward : number or str
            What it gave.

        Examples
        --------
        >>> run = TrackAndStop(load("bernoulli"), 2, 0.1)
        >>> run.observe(run.next_arm(), reward=1)
        >>> run.time
        1
        """
        with self._mutex:
            if self._pending is not None or self._conclusion is not None:
                self._require_running()
            if type(arm) is not int or not 0 <= arm < self._header.arms:
                arm = require_arm(arm, self._header.arms)
            time, level = len(self._pulls) + 1, self._level(reward)
            try:
                self._pending = time, arm, level
                if self._trace is not None:
                    self._trace.append(self._formats[level] % (time, arm))
                self._pulls.append(arm * LEVELS + level)
                if self._count(arm, level) or time >= self._cap:
                    self._conclusion = self._conclude()
                    self._end_trace()
                self._pending = None
            except BaseException as error:
                self._interrupted = self._pending is not None
                if len(self._pulls) == time:
                    error.add_note(f"Pull {time:,} was counted; do not report it again.")
                raise

    def save_trace(self, path: str | Path) -> None:
        """Write every pull so far to a new trace, and record later pulls there.

        This rescues a run whose trace was lost or whose disk is full, or that began without one.

        Parameters
        ----------
        path : str or Path
            A new or empty file.

        Examples
        --------
        >>> import tempfile
        >>> run = TrackAndStop(load("bernoulli"), 2, 0.1)
        >>> with tempfile.TemporaryDirectory() as folder, run:
        ...     run.save_trace(f"{folder}/run.jsonl")
        """
        with self._mutex:
            self.close()
            header = replace(self._header, max_pulls=None if self._cap == MAX_PULLS else self._cap)
            text = bytearray(header.line())
            for time, pull in enumerate(self._pulls, 1):
                text += self._formats[pull % LEVELS] % (time, pull // LEVELS)
            trace = Appender(path)
            trace.append(bytes(text))
            self._trace = trace
            self._end_trace()

    def close(self) -> None:
        """Unlock the trace, so that another process can resume it. A `with` block ends with this.

        Examples
        --------
        >>> TrackAndStop(load("bernoulli"), 2, 0.1).close()
        """
        with self._mutex:
            if self._interrupted:
                self._record_pending()
            if self._trace is not None:
                self._trace.close()

    def _remind(self) -> None:
        """A run with no cap may never end, so it says why it goes on, as its pulls grow tenfold."""
        pulls = len(self._pulls)
        self._reminder = 10 * pulls
        if self._cap == MAX_PULLS:
            lead = f"{type(self).__name__} has no answer after {pulls:,} pulls, and no max_pulls."
            logging.getLogger("mbproof").warning("%s %s", lead, self._obstacle())

    def _is_last(self, time: int) -> bool:
        """Whether no recorded pull follows this one.

        Intervals may stop a run only then. When they are looked at rests on rounding, so a trace
        from another machine or release may go on past a look, or answer between two.
        """
        return time == len(self._pulls)

    def _current(self, read: Callable[[], T]) -> T:
        """Read something that depends on the pulls, with none of them half counted."""
        with self._mutex:
            self._recover()
            return read()

    def _require_running(self) -> None:
        self._recover()
        if self._pending is not None:
            raise InputError("a rule or a signal handler cannot pull in the middle of `observe`")
        if self._conclusion is not None:
            raise InputError(f"the run is over. {self._conclusion.statement}")

    def _record_pending(self) -> None:
        """Add an interrupted pull to the list if its line is in the trace."""
        if self._pending is not None and self._trace is not None:
            time, arm, level = self._pending
            line = self._formats[level] % (time, arm)
            if len(self._pulls) < time and self._trace.was_written(line):
                self._pulls.append(arm * LEVELS + level)

    def _recover(self) -> None:
        with self._mutex:
            if self._pending is None or not self._interrupted:
                return
            try:
                self._interrupted = False
                self._record_pending()
                if len(self._pulls) == self._pending[0]:
                    self._reset(self._header)
                    self._replay()
                    self._end_trace()
                self._pending = None
            except BaseException:
                self._interrupted = self._pending is not None
                raise

    def _replay(self) -> None:
        over = False
        for time, pull in enumerate(self._pulls):
            if over:
                raise InputError(
                    f"the trace goes on past pull {time}, where its rule ends the run; "
                    "`mbproof audit` explains such a log"
                )
            over = self._count(pull // LEVELS, pull % LEVELS)
        if over or len(self._pulls) >= self._cap:
            self._conclusion = self._conclude()

    def _end_trace(self) -> None:
        if self._trace is None or self._conclusion is None:
            return
        line = ending_line(self._conclusion)
        try:
            if not self._trace.was_written(line):
                self._trace.append(line)
        except (OSError, InputError) as error:  # the last pull is recorded, so it must not fail
            warnings.warn(f"the trace has every pull, but not the outcome: {error}", stacklevel=3)
        trace, self._trace = self._trace, None
        trace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return self._current(lambda: vars(self) | {"_mutex": None})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _mutex=threading.RLock())

    def __str__(self) -> str:
        return str(self.conclusion or f"Running, after {self.time:,} pulls.")


def _cap(max_pulls: int | None) -> int:
    return read_cap(max_pulls) or MAX_PULLS
