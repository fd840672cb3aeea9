"""The shipped decisions discriminate by construction, as Bernoulli's closed forms confirm."""

import math
from collections import defaultdict
from itertools import permutations, product

import numpy as np
import pytest
from scipy.special import rel_entr

from mbproof.conformance.interface import CONVENTIONS, resolve_conventions
from mbproof.conformance.vectors.cases import select
from mbproof.conformance.vectors.document import builtin_vectors

THRESHOLDS = {
    "paper": lambda t, k, delta, a: 2 * np.log(2 * a * k / (a - 1) * t**a / delta),
    "heuristic": lambda t, k, delta, a: np.log((np.log(t) + 1) / delta),
    "informational": lambda t, k, delta, a: np.log(2 * t * (k - 1) / delta),
    "other": lambda t, k, delta, a: np.log(k / delta) + 6 * np.log(1 + np.log(t)),
}


def cases(method, **conventions):
    ordinary = select(builtin_vectors(), level="ordinary", only=method, iid=True)
    return [case for case in ordinary if case.applies(resolve_conventions(conventions))]


def course(case, first_reward, threshold):
    """After each pull: every arm's N and mean, and whether the leader has yet to beat it."""
    arms, history, delta, alpha, _ = case.args
    pulled = np.eye(arms)[[arm for arm, _ in history]]
    counted = pulled * (pulled.cumsum(axis=0) > (first_reward == "skipped"))
    counts = counted.cumsum(axis=0)
    means = (counted * np.array(history)[:, 1:]).cumsum(axis=0) / np.maximum(counts, 1)
    leads = np.eye(arms, dtype=bool)[means.argmax(axis=1)]
    n, x = counts[leads][:, None], means[leads][:, None]
    pooled = (n * x + counts * means) / np.maximum(n + counts, 1)
    with np.errstate(invalid="ignore"):
        z = n * (rel_entr(x, pooled) + rel_entr(1 - x, 1 - pooled))
        z = z + counts * (rel_entr(means, pooled) + rel_entr(1 - means, 1 - pooled))
    beta = THRESHOLDS[threshold](np.arange(1.0, len(history) + 1), arms, delta, alpha)
    return counts, means, ~leads & ~((z > beta[:, None]) & (counts > 0))


@pytest.mark.parametrize(
    ("first_reward", "threshold"), list(product(CONVENTIONS["first_reward"], THRESHOLDS))
)
def test_every_position_and_kind_of_rival_decides_an_answer(first_reward, threshold):
    named, holding_out = defaultdict(set), defaultdict(set)
    for case in cases("answer", first_reward=first_reward, threshold=threshold):
        if not case.args[1]:
            continue
        counts, means, unbeaten = course(case, first_reward, threshold)
        # A run that is fed pull by pull must come to the same answer.
        answers = means.argmax(axis=1)[~unbeaten.any(axis=1)].tolist()
        assert (answers[:1] or [None]) == case.expected, case.id
        counts, means, leader = counts[-1], means[-1], means[-1].argmax()
        if answers:
            named[len(counts), "least pulled" if counts.argmin() == leader else "other"].add(leader)
            named["last pulled", case.args[1][-1][0] == leader].add(leader)
        elif unbeaten[-1].sum() == 1:
            rival = unbeaten[-1].argmax()
            kind = "runner-up" if np.sort(means)[-2] == means[rival] else "lower"
            kind = "tied" if means[rival] == means[leader] else kind
            holding_out[len(counts), kind if counts[rival] else "uncounted"].add((leader, rival))
    assert named[2, "least pulled"] == {0, 1} and named[4, "other"] == {0, 1, 2, 3}
    assert named[3, "least pulled"] == named[3, "other"] == {0, 1, 2}
    assert named["last pulled", True] and named["last pulled", False]
    assert holding_out[3, "runner-up"] == holding_out[3, "lower"] == {*permutations(range(3), 2)}
    assert len(holding_out[3, "tied"]) == 3
    assert {rival for _, rival in holding_out[3, "uncounted"]} == {0, 1, 2}
    assert {rival for _, rival in holding_out[5, "lower"]} == {0, 1, 2, 3, 4}


@pytest.mark.parametrize("first_reward", CONVENTIONS["first_reward"])
def test_a_rival_in_each_position_is_beaten_and_then_alone_keeps_the_run_going(first_reward):
    recovered = set()
    for case in cases("answer", first_reward=first_reward):
        if case.expected == [None] and case.args[1]:
            _, means, unbeaten = course(case, first_reward, "paper")
            beaten = ~unbeaten & (means < means.max(axis=1, keepdims=True))
            if unbeaten[-1].sum() == 1 and beaten[:, unbeaten[-1].argmax()].any():
                recovered.add(unbeaten[-1].argmax())
    assert recovered == {0, 1, 2}


@pytest.mark.parametrize("first_reward", CONVENTIONS["first_reward"])
def test_every_position_is_the_only_right_arm_under_every_clause(first_reward):
    due = defaultdict(set)
    for case in cases("next_arm", first_reward=first_reward):
        arms, history = case.args
        pulls = np.bincount([arm for arm, _ in history], minlength=arms)
        least = pulls.min() - (first_reward == "skipped")
        is_forced = least < math.sqrt(len(history)) - arms / 2
        clause = "start" if least < 1 else "forced" if is_forced else "tracking"
        if len(case.expected) == 1:
            due[clause, arms].update(case.expected)
    for clause, arms in [
        ("start", 3),
        ("tracking", 2),
        ("tracking", 3),
        *product(["forced"], (3, 4, 5)),
    ]:
        assert due[clause, arms] == set(range(arms)), (clause, arms)
