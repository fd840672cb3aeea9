"""The one loop of live runs, simulations and replays: count a pull, ask to stop, choose an arm.

It has three parts. Each has a compiled `step`, which gets its own memory first:

- What is known of the arms: `step(known, run, arm, observed)` counts a pull. While it is too early
  to judge, it sets `run.next_arm` and returns False.
- A stopping rule: `step(memory, known, run)` sets `run.answer` and `run.blocker`.
- A sampling rule: `step(memory, known, run)` sets `run.next_arm`.

A rule's step returns True when it needs plain Python. The loop then calls the rule's `consult`,
which finishes the step, and goes on. The loop is compiled once for each combination of steps.
"""

import traceback
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np

from mbproof.bandit.compiling import OPTIONS, Memory, Record, Records
from mbproof.errors import InputError
from mbproof.numeric.jit import bind, jit

NO_ARM = -1
RUN = np.dtype(
    [
        ("time", np.int64),
        ("leader", np.int64),  # the arm with the highest mean; ties go to the lowest, as below
        ("runner_up", np.int64),
        ("neglected", np.int64),  # the arm with the fewest pulls
        ("blocker", np.int64),  # a rival that the leader does not beat; tested first next time
        ("next_arm", np.int64),
        ("answer", np.int64),  # NO_ARM unless the stopping rule says stop
        ("number", np.int64),  # of the run, in a simulation
    ]
)
_STOPPING, _SAMPLING = 1, 2  # their places in `Parts`
_FOLDER = str(Path(__file__).parent)
_MARGIN = 16  # words, so that no cache line is shared with another thread's memory


class Part:
    """Settings only. Loops in several threads share a part, and a cluster gets it by pickle."""

    #: Compiled; as a class attribute, it is wrapped in `staticmethod`.
    step: Any
    #: Whether `step` asks for Python at every pull, so that threads would gain nothing.
    is_interpreted = False
    #: How to name a user's code in it, should that raise an exception.
    description = ""
    #: For a stopping rule, how many simulated runs should wait to be consulted together.
    lanes = 1

    def constants(self) -> Memory:
        """What `step` finds first in its memory. Called once for each loop."""
        return ()

    def state(self) -> tuple[Records, ...]:
        """The rest of its memory, as it is when a run begins: arrays of 8-byte numbers."""
        return ()

    def consult(self, memory: Memory, loop: "Loop") -> None:
        """Finish, in plain Python, a step that returned True."""
        raise NotImplementedError

    def consult_all(self, loops: Sequence["Loop"]) -> None:
        """`consult` for each of the loops at once, if `lanes` is over 1."""
        raise NotImplementedError


class Parts(NamedTuple):
    known: Part
    stopping: Part
    sampling: Part


class Loop:
    """A subclass says where pulls come from, by a compiled `draw(source, known, run)`.

    That gets the tuple `self.source`, and returns an arm and what was observed of it, or NO_ARM to
    make `play` return. All state lies in `block`, so copying `fresh` over it begins a new run.
    """

    draw: Any
    source: Memory

    def __init__(self, parts: Parts, seed: int | None = None) -> None:
        self.parts, self.seed = parts, np.random.SeedSequence(seed)
        runs = np.zeros(1, RUN)
        runs["answer"] = runs["leader"] = NO_ARM
        states = [part.state() for part in parts]
        initial = [runs, *(array for state in states for array in state)]
        self.fresh = np.concatenate([array.ravel().view(np.int64) for array in initial])
        self.block = np.pad(self.fresh, _MARGIN)[_MARGIN:-_MARGIN]
        pieces = np.split(self.block, np.cumsum([array.nbytes // 8 for array in initial]))
        views = (p.view(a.dtype).reshape(a.shape) for p, a in zip(pieces, initial, strict=False))
        self.runs = next(views)
        self.memory = tuple(
            (*part.constants(), *(next(views) for _ in state))
            for part, state in zip(parts, states, strict=True)
        )
        self.known, self.stopping, self.sampling = self.memory
        self.asking = 0  # the place of the rule that waits to be consulted, if any

    @property
    def run(self) -> Record:
        """The `RUN` record, whose fields Python reads and sets as `run["time"]`."""
        return self.runs[0]

    @cached_property
    def rng(self) -> np.random.Generator:
        """For a rule's `consult`, which must seed it for each run."""
        return np.random.default_rng()

    def play(self, choosing: bool = True) -> tuple[int, int]:
        """Go on until `draw` has no more pulls; return the next arm and the answer.

        Unless `choosing`, it returns NO_ARM rather than consult the sampling rule. A later call
        does that, and likewise repeats a consultation that raised an exception.
        """
        turns, asking = self.compiled, self.asking
        try:
            while True:
                if asking:
                    self.parts[asking].consult(self.memory[asking], self)
                judged, asking = asking == _STOPPING, 0
                asking, next_arm, answer = turns(self.source, *self.memory, self.runs, judged)
                self.asking = asking
                if not asking:
                    return next_arm, answer
                if asking == _SAMPLING and not choosing:
                    return NO_ARM, answer
        except (Exception, SystemExit) as error:
            suspects = [self.parts[asking]] if asking else self.parts
            who = " or ".join(part.description for part in suspects if part.description)
            if not who or isinstance(error, InputError):
                raise
            frames = traceback.extract_tb(error.__traceback__)
            theirs = [frame for frame in frames if not frame.filename.startswith(_FOLDER)][:1]
            where = "".join(f" at {frame.filename}, line {frame.lineno}," for frame in theirs)
            raise InputError(
                f"{who} raised {type(error).__name__}{where} after {self.run['time']:,} pulls: "
                f"{error}"
            ) from error

    def advance(self) -> bool:
        """`play` until the stopping rule asks, and say if it does. The caller then consults it."""
        judged = self.asking == _STOPPING
        self.asking = self.compiled(self.source, *self.memory, self.runs, judged)[0]
        return self.asking == _STOPPING

    @cached_property
    def compiled(self) -> Callable[..., tuple[int, int, int]]:
        """The machine code. Calling it directly spares Numba's look at the types at each pull."""
        turns = _turns_of(self.draw, *(part.step for part in self.parts))
        arguments = (self.source, *self.memory, self.runs, False)
        return turns.compile(tuple(map(numba.typeof, arguments)))  # type: ignore[no-any-return]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "compiled"}


# `_turns_of` gives these their values.
draw: Any = None
count: Any = None
stop: Any = None
choose: Any = None


def _turns(
    source: Memory, known: Memory, stopping: Memory, sampling: Memory, runs: Records, judged: bool
) -> tuple[int, int, int]:
    """Which rule asks for Python, if any, then the next arm and the answer."""
    run, asking = runs[0], 0
    while not asking:
        if not judged:
            arm, observed = draw(source, known, run)
            if arm == NO_ARM:
                break
            run.time += 1
            if not count(known, run, arm, observed):
                continue
            if stop(stopping, known, run):
                asking = _STOPPING
                break
        judged = False
        if choose(sampling, known, run):
            asking = _SAMPLING
    return asking, run.next_arm, run.answer


@lru_cache(maxsize=128)
def _turns_of(*steps: Any) -> Any:
    bound = bind(_turns, **dict(zip(("draw", "count", "stop", "choose"), steps, strict=True)))
    # A step that calls a user's function is not cached, and neither is a loop that holds it.
    return jit(cache=all(step.stats.cache_path for step in steps), **OPTIONS)(bound)
