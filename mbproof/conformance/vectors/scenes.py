"""Histories in which each arm's position, each kind of rival and each clause decides a case.

A scene gives its arms roles, such as "the leader" and "a rival with three pulls", and is asked with
those roles in different positions. Rewards are steered to keep each arm near its mean, so the roles
hold for any model. As in `histories`, floats only search, and the precise tier judges.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations, zip_longest
from random import Random
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mbproof.bandit.allocation import optimal_allocation
from mbproof.conformance.vectors.catalogue import Question
from mbproof.conformance.vectors.histories import (
    MAX_PULLS,
    Arms,
    rival_statistics,
    turns,
    until_past,
)
from mbproof.conformance.vectors.oracle import Oracle
from mbproof.numeric import Family
from mbproof.report.numbers import rounded

_HALF = MAX_PULLS // 2
_ALPHA = 1.37
# Two tracking scores are put this far apart: more than a solver's error, less than a mistake's.
_SCORE_GAP = 0.004
_CANDIDATES = 600


class Scene(NamedTuple):
    """For each role, its mean as a share of the range, and its pulls in the longest history."""

    name: str
    shares: tuple[float, ...]
    pulls: tuple[int, ...]


# Role 0 leads and every rival is well beaten but the last, so that one alone keeps the run going.
_ONE_RIVAL_LEFT = (
    Scene("close", (0.913, 0.061, 0.874), (900, 900, 1200)),
    Scene("scarce", (0.887, 0.137, 0.0), (_HALF, _HALF, 3)),
    Scene("level", (0.929, 0.043, 0.929), (1000, 1000, 1000)),
    Scene("unseen", (0.951, 0.037, 0.0), (_HALF, _HALF, 0)),
    Scene("once", (0.951, 0.037, 0.0), (_HALF, _HALF, 1)),
    Scene("scarce", (0.941, 0.113, 0.083, 0.029, 0.0), (1200, 700, 600, 500, 3)),
)
# Every rival is well beaten. The leader has the fewest pulls, neither, or the most.
_ALL_BEATEN = (
    Scene("fewest", (0.947, 0.171), (400, 2600)),
    Scene("fewest", (0.967, 0.083, 0.031), (700, 1000, 1300)),
    Scene("middle", (0.973, 0.107, 0.019), (1000, 1300, 700)),
    Scene("most", (1.0, 0.0, 0.0), (1200, 900, 900)),
    Scene("middle", (0.983, 0.067, 0.041, 0.013), (750, 900, 800, 550)),
)
# Z passes β against one rival last. Each is asked just before and after, with this δ and α.
_CROSSINGS = (
    (Scene("worst_last", (0.131, 0.373, 0.881), (273, 1636, 1091)), 0.00037, 1.23),
    (Scene("five", (0.113, 0.347, 0.021, 0.923, 0.379), (536, 429, 321, 857, 857)), 6.1e-6, 1.07),
    (Scene("runner_up_last", (0.311, 0.933, 0.071), (1333, 667, 1000)), 2.3e-9, 3.1),
    (Scene("low", (0.023, 0.371), (1300, 1700)), 0.071, 1.71),
    (Scene("starved", (0.0, 0.957, 0.619), (55, 2400, 545)), 0.013, 1.19),
    (Scene("ends", (0.0, 0.0, 1.0), (1000, 1000, 1000)), 0.43, 1.47),
    # One arm has so few pulls that one more or less, anywhere in Z, moves it past the margin.
    (Scene("few_of_rival", (1.0, 0.0), (2975, 25)), 0.61, 1.21),
    (Scene("few_of_leader", (0.0, 1.0), (2975, 25)), 0.59, 1.17),
)
# The means; the role that is pulled next; the role whose score is only just lower; the greatest t.
_TRACKING = (
    *(((0.623, 0.409, 0.337), *roles, 240) for roles in permutations(range(3), 2)),
    ((0.527, 0.193, 0.0), 1, 0, 240),
    ((1.0, 0.571, 0.443), 0, 1, 240),
    ((0.757, 0.353, 0.331, 0.317), 3, 2, 240),
    ((0.383, 0.161, 0.139, 0.113, 0.097), 2, 0, 240),
    ((0.357, 0.079), 1, 0, 240),
    ((0.937, 0.581), 0, 1, 240),
    ((1.0, 0.683), 0, 1, 44),  # so short that one pull more or less in t matters
    ((0.293, 0.0), 1, 0, 44),
)
# The means, and the N of the last role, which tracking would neglect.
_STARVED = (
    ((0.811, 0.693, 0.027), 3),
    ((0.811, 0.693, 0.027), 12),
    ((0.787, 0.659, 0.149, 0.053), 6),
    ((0.823, 0.707, 0.173, 0.119, 0.041), 4),
)


class Scenes:
    """The questions for one model, under the `first_reward` convention of `oracle`.

    Each group of scenes is thinned to one in `stride`, for models that only add to another's cases.
    """

    def __init__(self, oracle: Oracle, family: Family, constant: float, stride: int = 1) -> None:
        self._oracle, self._family, self._constant, self._stride = oracle, family, constant, stride
        self._first_reward = oracle.conventions["first_reward"]
        self._skipped = int(self._first_reward == "skipped")

    def clear_answers(self) -> Iterator[Question]:
        """Z is so far from every threshold that these hold under all conventions."""
        for scene in (*_ONE_RIVAL_LEFT, *_ALL_BEATEN)[:: self._stride]:
            stops, size = scene in _ALL_BEATEN, len(scene.shares)
            history, delta = self._decided(scene, stops)
            is_paired = size == 3 and scene.name in ("close", "scarce") and not stops
            placements = list(permutations(range(size))) if is_paired else _rotations(size)
            flags = ("uncounted_arm",) * (min(scene.pulls) < 2)
            yield from self._answers(scene.name, history, delta, placements, flags)
        yield from self._answers("recovered", *self._recovered(), _rotations(3))

    def _answers(
        self,
        name: str,
        history: list[list[Any]],
        delta: float,
        placements: Sequence[Sequence[int]],
        flags: tuple[str, ...] = (),
    ) -> Iterator[Question]:
        for places in placements[:: -self._stride]:
            args = len(places), _placed(history, places), delta, _ALPHA, self._constant
            yield Question("answer", args, flags=flags, label=",".join(map(str, (name, *places))))

    def _decided(self, scene: Scene, stops: bool) -> tuple[list[list[Any]], float]:
        """A short history in which the beaten rivals are past any threshold, and its δ."""
        arms, order, size = self._arms(scene.shares, scene.pulls), _order(scene), len(scene.shares)
        start, time, unbeaten = 0, 30, 0.0
        while True:
            ranked = self._ranked(arms, order, [time] if stops else range(start, time + 1))
            unbeaten = 0 if stops else max(unbeaten, ranked[..., 0].max())
            delta, beta = self._above(unbeaten, time, size)
            beaten = ranked[:, -1, 0 if stops else 1].min() > (2.05 if stops else 1.2) * beta
            if beaten or time == len(order):
                return arms.history(order[:time]), delta
            start, time = time + 1, min(time + 1 + time // 16, len(order))

    def _recovered(self) -> tuple[list[list[Any]], float]:
        """Role 1 is well beaten and then draws nearly level, before role 2 is beaten.

        So each rival has been beaten, though never both at once, and the run must go on.
        """
        for n in (80, 150, 280, MAX_PULLS // 6):
            changes = {n: 0.009}, {n: 0.987}, {6: 0.003}
            arms = self._arms((0.991, 0.013, 0.619), [2 * n] * 3, changes=changes)
            order = [0, 1, 2] * 6 + [0, 1] * (2 * n - 6 - n // 8) + [2] * (2 * n - 6)
            ranked = self._ranked(arms, order, range(len(order) + 1))
            delta, beta = self._above(ranked[..., 0].max(), len(order), 3)
            if ranked[:, [2 * n + 6, -1], 1].min() > 1.2 * beta:
                break
        return arms.history(order), delta

    def _ranked(self, arms: Arms, order: list[int], times: Sequence[int]) -> NDArray[Any]:
        """With and without first rewards, at each time, every rival's Z from the least."""
        return np.array([rival_statistics(self._family, arms, order, times, n) for n in (0, 1)])

    def _above(self, unbeaten: float, time: int, arms: int) -> tuple[float, float]:
        """A δ at which every threshold is above this Z, and the paper's β there."""
        delta = rounded(min(0.037, math.exp(-2 * min(unbeaten, 300) - 1)), 2)
        return delta, self._oracle.threshold(time, arms, delta, _ALPHA, self._constant)

    def close_answers(self, thresholds: Sequence[str]) -> Iterator[Question]:
        """Z is just under β, and just over it. The leader begins badly, and its rivals well."""
        for scene, delta, alpha in _CROSSINGS[:: (self._stride + 1) // 2]:
            arms = self._arms(scene.shares, scene.pulls, misleading={*scene.shares} != {0, 1})
            order, size = _order(scene), len(scene.shares)
            history = arms.history(order)
            settings = delta, alpha, self._constant
            least = until_past(self._oracle, self._family, arms, order, settings, factor=1.01)
            for threshold in (name for name in thresholds if name not in ("mixture", "other")):
                rule = self._oracle.declaring(threshold=threshold)
                when = {"first_reward": [self._first_reward], "threshold": [threshold]}
                for time, risk in turns(rule, least, history, size, settings, lenient=True)[:2]:
                    label = f"{self._first_reward},{threshold},{scene.name},{time},{risk}"
                    args = size, history[:time], risk, alpha, self._constant
                    yield Question("answer", args, when=when, label=label)

    def first_decisions(self) -> Iterator[Question]:
        """The start of a run, where every mean is at an end of the range."""
        ready, f = 1 + self._skipped, self._oracle.model.float_f
        rounds = ("inexact_mean",) * any(sum([end] * 3) / 3 != end for end in (f.min(), f.max()))
        for shares, pulls, flags in (
            ((1, 0, 0), (ready, 0, 0), ("uncounted_arm",)),
            ((1, 0, 0), (ready, ready, ready - 1), ("uncounted_arm",)),
            ((1, 0, 0, 0, 0), (ready,) * 5, ()),  # with three arms, t + 1 would force a pull
            ((1, 0, 0), (ready + 2,) * 3, rounds),
            ((1, 1, 0), (ready, ready + 1, ready), (*rounds, "tied_means")),
            ((1, 1, 0), (ready + 1,) * 3, ("tied_means",)),
            ((0, 0), (ready, ready), ("tied_means",)),
        ):
            history = self._arms(shares, pulls).after(pulls)
            for places in _rotations(len(pulls))[:: -self._stride]:
                question = self._next_arm("start", history, places, flags)
                yield question
                args = *question.args, 0.00043, _ALPHA, self._constant
                yield replace(question, method="answer", args=args)

    def forced_exploration(self) -> Iterator[Question]:
        """Just after exploration is forced, and just before, whichever way t is counted."""
        for index, (shares, least) in enumerate(_STARVED[:: self._stride]):
            size, last_free = len(shares), math.floor((least + len(shares) / 2) ** 2)
            arms, rotations = self._arms(shares, [last_free] * size), _rotations(size)
            rest = [least + self._skipped + extra for extra in reversed(range(size - 1))]
            for time, placements in (
                (last_free + 1, rotations),
                (last_free - 1, [rotations[index]]),
            ):
                history = arms.after([time - sum(rest), *rest])
                yield from (self._next_arm("forced", history, places) for places in placements)
        # Of three starved arms the least pulled is due, though its mean is neither end of theirs.
        pulls = 71, 43, 5, 3, 4
        history = self._arms((0.77, 0.61, 0.9, 0.5, 0), pulls).after(pulls)
        for places in _rotations(5)[:: self._stride]:
            yield self._next_arm("forced", history, places)

    def tracking(self) -> Iterator[Question]:
        """Each role is due just ahead of each other, and each position is due in turn."""
        for index, (shares, first, second, longest) in list(enumerate(_TRACKING))[:: self._stride]:
            history = self._just_ahead(shares, first, second, longest)
            yield self._next_arm(
                "due", history, _rotations(len(shares))[(index - first) % len(shares)]
            )

    def _just_ahead(
        self, shares: Sequence[float], first: int, second: int, longest: int
    ) -> list[list[Any]]:
        """Both roles lag well behind w*, so that comparing ratios would give another order."""
        arms, random = self._arms(shares, [longest] * len(shares)), Random(0)
        low, high = self._family.mean_range
        wanted = np.array(self._weights(low + (high - low) * np.array(shares)))
        lag = 0.3 * wanted[[first, second]].min()
        wanted += 2 * lag / max(len(shares) - 2, 1)
        wanted[[first, second]] -= lag + 2 * lag / max(len(shares) - 2, 1)

        def drawn() -> list[int]:
            time = random.uniform(0.3, 1) * longest
            split = wanted * time + [random.uniform(-2, 2) for _ in shares]
            return [max(round(pulls), math.ceil(time**0.5)) for pulls in split.tolist()]

        def miss(pulls: Sequence[int]) -> float:
            weights = self._weights(arms.means(np.array(pulls), self._skipped))
            scores = weights - np.outer(1 / (sum(pulls) + np.arange(2)), pulls)  # t from 0 or 1
            rivals = scores[:, second], np.delete(scores, first, axis=1).max(axis=1)
            return float(np.abs((scores[:, first] - rivals).min(axis=1) - _SCORE_GAP).max())

        misses = {}
        for pulls in dict.fromkeys(tuple(drawn()) for _ in range(_CANDIDATES)):
            misses[pulls] = miss(pulls)
            if misses[pulls] < _SCORE_GAP / 4:
                break
        return arms.after(min(misses, key=misses.__getitem__))

    def _weights(self, means: Any) -> Any:
        return optimal_allocation(self._family, np.clip(means, *self._family.mean_range)).weights

    def _next_arm(
        self, name: str, history: list[list[Any]], places: Sequence[int], flags: Any = ()
    ) -> Question:
        history = _placed(history, places)
        pulls = np.bincount([arm for arm, _ in history], minlength=len(places))
        label = ",".join(map(str, (self._first_reward, f"{name}{places[0]}", *pulls)))
        when = {"first_reward": [self._first_reward]}
        return Question("next_arm", (len(places), history), "ordinary", flags, when, label)

    def _arms(
        self,
        shares: Sequence[float],
        pulls: Sequence[int],
        misleading: bool = False,
        changes: Sequence[Mapping[int, float]] = (),
    ) -> Arms:
        """Each arm takes the possible step that keeps its total nearest to a noisy target.

        `changes` gives, for each arm, the shares that it takes on after some numbers of pulls.
        """
        model, streams = self._oracle.model, []
        f = model.float_f.tolist()
        levels = ((model.float_f - min(f)) / (max(f) - min(f))).tolist()
        steps = [np.flatnonzero(row).tolist() for row in model.support]
        for share, count, later in zip_longest(shares, pulls, changes):
            random, options, rewards = Random(str(share)), list(range(len(f))), []
            owed = 0.0
            for pull in range(count):
                share = later.get(pull, share) if later else share
                owed += share
                aim = owed + random.uniform(-2, 2) * min(share, 1 - share)
                if misleading and pull < (2 if share else 1):
                    aim = share < max(shares)
                state = min((abs(levels[state] - aim), state) for state in options)[1]
                owed, options = owed - levels[state], steps[state]
                rewards.append(f[state])
            streams.append(rewards)
        return Arms(streams)


def _order(scene: Scene) -> list[int]:
    """Three rounds of all the arms, and then each arm at its own steady rate."""
    times = (
        (pull if pull < 3 else 3 + pull / count, arm)
        for arm, count in enumerate(scene.pulls)
        for pull in range(count)
    )
    return [arm for _, arm in sorted(times)][:MAX_PULLS]


def _rotations(size: int) -> list[tuple[int, ...]]:
    return [tuple((role + shift) % size for role in range(size)) for shift in range(size)]


def _placed(history: list[list[Any]], places: Sequence[int]) -> list[list[Any]]:
    return [[places[role], reward] for role, reward in history]
