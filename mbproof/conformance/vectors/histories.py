"""Random histories of pulls that end just before and just after a decision changes.

The float tier only searches for them; their expected decisions come from the precise tier. Where
a run must go on, no earlier part of its history stops it, so it may be fed in pull by pull.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice, pairwise
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mbproof.bandit.allocation import optimal_allocation
from mbproof.conformance.vectors.catalogue import Question, Scale
from mbproof.conformance.vectors.oracle import Oracle, pair_of, stopping_range
from mbproof.numeric import Family
from mbproof.report.numbers import rounded

MAX_PULLS = 3000
# Z is put this near to β: less than a mistake moves either, and more than a solver's error.
_NEARNESS = 0.05
_EARLIER = (0.2, 0.35, 0.7)
_BLOCK = 64  # of pulls, for which Z is found at once

# The arms' means as shares of the range, the cycle of pulls, δ, α, and each arm's first reward.
# Extreme first rewards move the stop of a run that counts them.
_STOPPING_RUNS = (
    ((0.9, 0.15), (0, 1), 0.1, 1.1, (min, max)),
    ((0.25, 0.9, 0.05), (1, 0, 1, 0, 2), 0.01, 2.0, (min, max, min)),
    ((0.03, 0.97), (1, 1, 0), 0.2, 1.5, (min, max)),  # unequal N, so that the pooling matters
)
_POOLING_RUN = 2


class Arms:
    """The rewards that each arm gives, in order."""

    def __init__(self, rewards: list[list[float]]) -> None:
        self.rewards = rewards

    def history(self, order: Sequence[int]) -> list[list[Any]]:
        streams = [iter(own) for own in self.rewards]
        return [[arm, next(streams[arm])] for arm in order]

    def after(self, pulls: Sequence[int] | NDArray[Any]) -> list[list[Any]]:
        """Round after round, until each arm has its number of pulls."""
        arms = range(len(pulls))
        return self.history([a for turn in range(max(pulls)) for a in arms if turn < pulls[a]])

    def means(self, pulls: NDArray[Any], skipped: int) -> NDArray[Any]:
        """The means after these numbers of pulls, whose last axis is the arms."""
        totals = [np.cumsum([0.0] * (skipped + 1) + own[skipped:]) for own in self.rewards]
        sums = np.stack([own[pulls[..., arm]] for arm, own in enumerate(totals)], axis=-1)
        means: NDArray[Any] = sums / np.maximum(pulls - skipped, 1)
        return means


def _drawn(oracle: Oracle, shares: Sequence[float], seed: int, firsts: Sequence[Any] = ()) -> Arms:
    """Seeded rewards for each arm, from its member of the family."""
    random, f, rewards = Random(seed), oracle.model.float_f.tolist(), []
    for arm, mean in enumerate(Scale(oracle.model).means(*shares)):
        rows = oracle("transition", oracle("theta_of", mean)).cumsum(axis=1).tolist()
        path = [f.index(firsts[arm](f)) if firsts else int(random.random() * len(f))]
        for _ in range(MAX_PULLS):
            draw = random.random() * rows[path[-1]][-1]
            path.append(bisect_right(rows[path[-1]], draw, hi=len(f) - 1))
        rewards.append([f[state] for state in path])
    return Arms(rewards)


def sampling_questions(oracle: Oracle, family: Family, constant: float) -> Iterator[Question]:
    first_reward = oracle.conventions["first_reward"]
    skipped = int(first_reward == "skipped")

    def ask(name: str, history: list[list[Any]], level: str = "ordinary") -> Question:
        pulls = [sum(arm == pulled for pulled, _ in history) for arm in range(3)]
        label = ",".join(map(str, (first_reward, name, *pulls)))
        when = {"first_reward": [first_reward]}
        return Question("next_arm", (3, history), level, when=when, label=label)

    # Some code takes t to include the coming pull. Only the extreme level asks where that alone
    # forces exploration: at t = 6 with N = 1, and at t = 42 with N = 5.
    apart = _drawn(oracle, (0.98, 0.02, 0.02), seed=0, firsts=(max, min, min))
    for pulls in ((0, 0, 0), (2, 1, 0), (2, 1, 1), (2, 2, 1), (2, 2, 2), (4, 2, 2)):
        level = "extreme" if skipped and pulls == (2, 2, 2) else "ordinary"
        yield ask("apart", apart.after(pulls), level)

    # Tracking would neglect the last arm, which has yet to be pulled twice.
    top, bottom = apart.rewards[0][0], apart.rewards[1][0]
    yield ask("mixed", [[0, top], [1, top], [2, bottom], [0, top], [1, bottom]])

    # Most runs meet a tie at once. Any arm will do, but there must be one, and no stop.
    tied = [[arm, reward] for reward in apart.rewards[0][:2] for arm in range(3)]
    yield replace(ask("tied", tied), flags=("tied_means",))
    for name, history, flags in (
        ("tied", tied, ("tied_means",)),
        ("apart", apart.after((2, 2, skipped)), ()),
    ):
        question = ask(name, history)
        yield replace(
            question, method="answer", args=(3, history, 0.001, 1.1, constant), flags=flags
        )

    # With N = 5 and K = 3, exploration is forced from t = 43.
    starved, least = _drawn(oracle, (0.75, 0.6, 0.02), seed=1), 5 + skipped
    for time, level in ((41, "ordinary"), (42, "extreme"), (43, "ordinary")):
        yield ask("starved", starved.after((time - least - 13, 13, least)), level)
    # How late exploration comes tells one mistake from another.
    for time in (60, 70):
        yield ask("starved", starved.after((time - least - 25, 25, least)))

    close = _drawn(oracle, (0.4, 0.75, 0.3), seed=2)
    splits = np.array([(pulls, 60 - pulls, 18) for pulls in range(12, 49)])
    means = np.clip(close.means(splits, skipped), *family.mean_range)
    chosen = (
        np.argmax(optimal_allocation(family, row).weights - pulls / pulls.sum())
        for row, pulls in zip(means, splits, strict=True)
    )
    change = next((i for i, (old, new) in enumerate(pairwise(chosen)) if old != new), 0)
    for index in (change, change + 1):
        yield ask("close", close.after(splits[index].tolist()))


def stopping_questions(
    oracle: Oracle, family: Family, constant: float, thresholds: Sequence[str]
) -> Iterator[Question]:
    first_reward = oracle.conventions["first_reward"]
    for seed, (shares, pattern, delta, alpha, firsts) in enumerate(_STOPPING_RUNS):
        arms, order = _drawn(oracle, shares, seed, firsts), list(islice(cycle(pattern), MAX_PULLS))
        history, size = arms.history(order), len(shares)
        statistics = until_past(oracle, family, arms, order, (delta, alpha, constant))
        for threshold in thresholds:
            rule = oracle.declaring(threshold=threshold)
            when = {"first_reward": [first_reward], "threshold": [threshold]}
            points = turns(rule, statistics, history, size, (delta, alpha, constant))
            if seed == _POOLING_RUN:  # only a sharp turn shows the pooling
                points = points[: 0 if threshold in ("mixture", "other") else 2]
            for time, risk in points:
                label = f"{first_reward},{threshold},run{seed},{time},{risk}"
                args = size, history[:time], risk, alpha, constant
                yield Question("answer", args, when=when, label=label)


def until_past(
    oracle: Oracle,
    family: Family,
    arms: Arms,
    order: list[int],
    settings: Sequence[float],
    factor: float = 2,
) -> NDArray[Any]:
    """The leader's least Z after 0, 1, … pulls, until it is past `factor` times the paper's β."""
    skipped = int(oracle.conventions["first_reward"] == "skipped")
    paper, least = oracle.declaring(threshold="paper"), np.empty(0)
    for start in range(0, len(order) + 1, _BLOCK):
        times = range(start, min(start + _BLOCK, len(order) + 1))
        least = np.append(least, rival_statistics(family, arms, order, times, skipped)[:, 0])
        if least[-1] > factor * paper.threshold(times[-1], len(arms.rewards), *settings):
            break
    return least


def rival_statistics(
    family: Family, arms: Arms, order: list[int], times: Sequence[int], skipped: int
) -> NDArray[Any]:
    """At each time, the leader's Z against its rivals, from the least. It is 0 where an N is 0."""
    size = len(arms.rewards)
    steps = np.eye(size, dtype=int)[order[: max(times)]]
    pulls = np.vstack([np.zeros(size, int), steps.cumsum(axis=0)])[list(times)]
    low, high = family.mean_range
    means = np.where(pulls > skipped, np.clip(arms.means(pulls, skipped), low, high), low)
    ranks = np.argsort(-means, axis=1, kind="stable")
    means, pulls = (np.take_along_axis(a, ranks, axis=1) for a in (means, pulls))
    counts = np.maximum(pulls - skipped, 1)
    # A pull changes one arm, so most pairs are those of the time before.
    pairs = np.stack(np.broadcast_arrays(counts[:, :1], means[:, :1], counts, means), axis=-1)
    distinct, places = np.unique(pairs[:, 1:].reshape(-1, 4), axis=0, return_inverse=True)
    count_a, mean_a, count_b, mean_b = distinct.T
    pooled = np.minimum(mean_b + (mean_a - mean_b) * count_a / (count_a + count_b), mean_a)
    rates = np.asarray(family.kl_mean([mean_a, mean_b], pooled))
    values = np.nan_to_num(count_a * rates[0] + count_b * rates[1], posinf=0)
    return np.sort(values[places].reshape(-1, size - 1) * (pulls[:, 1:] > skipped))


def turns(
    rule: Oracle,
    statistics: NDArray[Any],
    history: list[list[Any]],
    arms: int,
    settings: tuple[float, float, float],
    lenient: bool = False,
) -> list[tuple[int, float]]:
    """Times and δ at which the run must only just go on, and at which it must stop.

    With `lenient`, the margin is wider in a run so short that counting t from 1 would use it up.
    """
    delta, name = settings[0], rule.conventions["threshold"]

    def crossing(side: int, excess: float = 0.0) -> int:
        """Thresholds grow with t, so no time is skipped by jumping to where Z passes this one."""
        time = 1
        while True:
            level = stopping_range(rule, time, arms, *settings)[side] + excess
            later = np.flatnonzero(statistics[time:] > level)
            if not len(later) or later[0] == 0:
                return time if len(later) else MAX_PULLS + 1
            time += int(later[0])

    if name not in ("mixture", "other") and (time := crossing(0, _NEARNESS)) <= MAX_PULLS:
        # One history, with δ lowered until β lies just either side of its Z.
        lead = statistics[time] - rule.threshold(time, arms, *settings)
        slope = 2 if name == "paper" else 1
        rise = rule.threshold(time + 1, arms, *settings) - rule.threshold(time, arms, *settings)
        gaps = [_NEARNESS, -_NEARNESS - rise * lenient] + [10 * _NEARNESS] * (name == "paper")
        points = [(time, rounded(delta * np.exp(-(lead + gap) / slope), 3)) for gap in gaps]
        # How much too early a run stops tells one mistake from another.
        return points + [(int(time * share), delta) for share in _EARLIER if name == "paper"]
    last = crossing(0) - 1
    if name == "mixture" and last < MAX_PULLS:
        state = rule.state(arms, history[: last + 1])
        pairs = (pair_of(state, arm) for arm in range(arms) if arm != state.leader)
        least = min(rule.least_mixture_threshold(*pair, arms, delta) for pair in pairs)
        last = crossing(0, least - stopping_range(rule, last, arms, *settings)[0]) - 1
    return [(time, delta) for time in (last, crossing(1)) if time <= MAX_PULLS]
