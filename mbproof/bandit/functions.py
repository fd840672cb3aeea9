"""Users' own functions as sampling rules and thresholds.

The loop asks Python to call a plain function. One that Numba compiles is built into the loop, which
then computes only those fields of the state that the function reads.
"""

import itertools
import math
from collections import namedtuple
from collections.abc import Callable
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any, NamedTuple, NoReturn

import click
import numba
import numpy as np
from numba.extending import is_jitted

from mbproof.bandit.arms.means import Means, statistic
from mbproof.bandit.compiling import OPTIONS, Floats, Integers, Memory, Record, Records, inlined
from mbproof.bandit.loop import NO_ARM, Loop, Part
from mbproof.bandit.rule import Rule, name_of
from mbproof.bandit.sampling.weights import new_search, track
from mbproof.errors import InputError
from mbproof.numeric.jit import bind, jit


class RuleState(NamedTuple):
    """What a user's function sees. The fields mean what they do in `State`."""

    time: int
    leader: int
    counts: Integers
    means: Floats
    weights: Floats
    statistics: Floats

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"the state has no {name!r}, only {', '.join(self._fields)}")


_MEANS, _WEIGHTS, _STATISTICS = range(3)  # rows of `columns`
_NOTE = np.dtype([("seeded", np.int64), ("failed", np.int64), ("returned", np.float64)])
_OPTIONAL = ("statistics", "weights", "rng")


@inlined
def fill(known: Memory, run: Record, memory: Memory, weights: bool, statistics: bool) -> None:
    """Write N and the means, and if asked for w* and Z, into the arrays of `view_memory`."""
    cells, _, arms = known
    ends, counts, columns, search = memory[-4:]
    if weights:
        track(cells, arms, search, run.leader, run.runner_up, run.time, 0.0)
    for index in range(len(arms)):
        arm = arms[index]
        counts[index] = arm.count
        columns[_MEANS, index] = ends[0] * (1 - arm.mean) + ends[1] * arm.mean
        columns[_WEIGHTS, index] = search[index].weight
        if statistics and index != run.leader:
            columns[_STATISTICS, index] = statistic(cells, arms[run.leader], arm)
    columns[_STATISTICS, run.leader] = math.nan


def view_memory(known: Means) -> tuple[Records, ...]:
    columns = np.full((3, known.arms), np.nan)
    return np.array(known.ends), np.zeros(known.arms, np.int64), columns, new_search(known.arms)


@inlined
def _fill_and_ask(memory: Memory, known: Memory, run: Record) -> bool:
    fill(known, run, memory, True, True)
    return True


def _first_unbeaten(function: Any, state: Any, first: int, scale: float) -> tuple[int, float]:
    """A rival that the leader does not beat, or NO_ARM, with its β. It runs compiled or not."""
    arms, beta = len(state.counts), 0.0
    for turn in range(arms):
        rival = (first + turn) % arms
        if rival != state.leader:
            z, beta = state.statistics[rival], scale * function(state, state.leader, rival)
            if not (z > beta and z > 0):
                return rival, beta
    return NO_ARM, beta


_compiled_first_unbeaten = jit(cache=False, **OPTIONS)(_first_unbeaten)

# `_compile` gives these their values in the two steps below.
function: Any = None
View: Any = None
needs_statistics = needs_weights = needs_rng = False


def _choose(memory: Memory, known: Memory, run: Record) -> bool:
    rng, notes, _, counts, columns, _ = memory
    fill(known, run, memory, needs_weights, needs_statistics)
    if needs_rng and not notes[0].seeded:
        return True
    arm = function(View(run.time, run.leader, counts, columns[0], columns[1], columns[2]), rng)
    if 0 <= arm < len(counts):
        run.next_arm = arm
        return False
    notes[0].failed, notes[0].returned = 1, arm
    return True


def _stop(memory: Memory, known: Memory, run: Record) -> bool:
    scale, notes, _, counts, columns, _ = memory
    fill(known, run, memory, needs_weights, True)
    state = View(run.time, run.leader, counts, columns[0], columns[1], columns[2])
    rival, beta = _compiled_first_unbeaten(function, state, run.blocker, scale)
    run.answer = run.leader if rival == NO_ARM else NO_ARM
    run.blocker = run.blocker if rival == NO_ARM else rival
    notes[0].failed, notes[0].returned = math.isnan(beta), beta
    return math.isnan(beta)


class _Prepared(NamedTuple):
    call: Callable[..., Any]
    view: Any = RuleState
    needs_rng: bool = True
    step: Any = _fill_and_ask


@lru_cache(maxsize=32)
def _compile(given: Any, step: Any, description: str) -> _Prepared:
    """Try the function on ever fuller arguments: it compiles once it has all that it reads."""
    floats, integer = numba.float64[::1], numba.int64
    fields = [integer, integer, integer[::1], floats, floats, floats]
    optional = _OPTIONAL if step is _choose else ("weights",)
    for count in range(len(optional) + 1):
        for needs in itertools.combinations(optional, count):
            absent = set(optional) - set(needs)
            names = [f"no_{name}" if name in absent else name for name in RuleState._fields]
            view = namedtuple("RuleState", names) if absent - {"rng"} else RuleState
            rng = numba.typeof(np.random.default_rng() if "rng" in needs else None)
            rest = (rng,) if step is _choose else (integer, integer)
            arguments = (numba.types.NamedTuple(fields, view), *rest)
            try:
                call = given.compile(arguments)
            except Exception as error:
                failure = error
                continue
            returned = given.overloads[arguments].signature.return_type
            wanted = (
                numba.types.Integer if step is _choose else numba.types.Integer | numba.types.Float
            )
            if not isinstance(returned, wanted):
                kind = "an arm's index" if step is _choose else "a number"
                raise InputError(f"{description} must always return {kind}, not {returned}")
            flags = {f"needs_{name}": name in needs for name in _OPTIONAL}
            bound = bind(step, function=given, View=view, **flags)
            options = OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}
            return _Prepared(call, view, "rng" in needs, jit(cache=False, **options)(bound))
    lines = [line for line in click.unstyle(str(failure)).splitlines() if line.strip()]
    raise InputError(f"Numba cannot compile {description}: {' '.join(lines[:2])}") from failure


class _OwnFunction(Part):
    """If `live`, Python makes every call, so that a function that fails loses no pull."""

    role: str  # the field of `Rule`
    compiled_step: Any

    def __init__(self, rule: Rule, known: Means, live: bool) -> None:
        self.function, self.scale, self.known = getattr(rule, self.role), rule.scale, known
        self.description = f"the {self.role} {name_of(self.function).replace(':', ' ', 1)}"
        self.is_interpreted = live or not is_jitted(self.function)

    @cached_property
    def prepared(self) -> _Prepared:
        if is_jitted(self.function):
            return _compile(self.function, self.compiled_step, self.description)
        return _Prepared(self.function if callable(self.function) else self._missing)

    @property
    def step(self) -> Any:
        return _fill_and_ask if self.is_interpreted else self.prepared.step

    def state(self) -> tuple[Records, ...]:
        return np.zeros(1, _NOTE), *view_memory(self.known)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "prepared"}

    def _missing(self, *_: object) -> None:
        raise InputError(
            f"this run uses {self.description}, and a trace holds no code; "
            f"give it as in TrackAndStop.resume(path, {self.role}=function)"
        )

    def _refusal(self, returned: object, wanted: str, run: Record) -> InputError:
        return InputError(
            f"{self.description} returned {returned!r:.40} after {run['time']:,} pulls; "
            f"it must return {wanted}"
        )


def _view(kind: Any, memory: Memory, run: Record) -> Any:
    """Copies, which a function may keep or change."""
    columns, (time, leader, *_) = memory[-2].copy(), run.item()
    return kind(time, leader, memory[-3].copy(), columns[0], columns[1], columns[2])


class OwnSampling(_OwnFunction):
    role, compiled_step = "sampling", staticmethod(_choose)

    def constants(self) -> Memory:
        # Passing a generator to compiled code takes microseconds, so it goes only where it is used.
        is_used = self.prepared.needs_rng and not self.is_interpreted
        return (np.random.default_rng() if is_used else None,)

    def consult(self, memory: Memory, loop: Loop) -> None:
        call, view, needs_rng, _ = self.prepared
        (seeded, failed, returned), run = memory[1].item(), loop.run
        rng = (memory[0] or loop.rng) if needs_rng else None
        if rng is not None and not seeded:  # each run has a stream of its own
            seed = np.random.SeedSequence(loop.seed.entropy, spawn_key=(run["number"],))
            rng.bit_generator.state, memory[1]["seeded"] = np.random.PCG64(seed).state, 1
        arm = int(returned) if failed else call(_view(view, memory, run), rng)
        is_index = isinstance(arm, int | np.integer) and not isinstance(arm, bool)
        if not (is_index and 0 <= arm < self.known.arms):
            raise self._refusal(arm, f"an arm's index, from 0 to {self.known.arms - 1}", run)
        run["next_arm"] = arm


class OwnThreshold(_OwnFunction):
    role, compiled_step = "threshold", staticmethod(_stop)

    def constants(self) -> Memory:
        return (float(self.scale),)

    def consult(self, memory: Memory, loop: Loop) -> None:
        run = loop.run
        if memory[1][0]["failed"]:
            raise self._refusal(math.nan, "a number", run)
        function, state = self._checked(memory, run)
        rival, _ = _first_unbeaten(function, state, int(run["blocker"]), self.scale)
        run["answer"] = state.leader if rival == NO_ARM else NO_ARM
        if rival != NO_ARM:
            run["blocker"] = rival

    def fill_thresholds(self, loop: Loop, thresholds: Floats) -> None:
        function, state = self._checked(loop.stopping, loop.run)
        for rival in set(range(len(thresholds))) - {state.leader}:
            thresholds[rival] = self.scale * function(state, state.leader, rival)

    def _checked(self, memory: Memory, run: Record) -> tuple[Callable[..., Any], Any]:
        call, view, *_ = self.prepared

        def checked(state: Any, leader: int, rival: int) -> Any:
            beta = call(state, leader, rival)
            if not isinstance(beta, float | Real) or isinstance(beta, bool) or math.isnan(beta):
                raise self._refusal(beta, "a number", run)
            return beta

        return checked, _view(view, memory, run)
