"""Whether some way of breaking ties makes the rule pull the arms that the log does."""

import math

import numpy as np

from mbproof.audit.replay import Choice, Replay
from mbproof.audit.run import FIRST_LOOK, AuditFinding, Run
from mbproof.bandit.rule import is_function
from mbproof.report.numbers import number
from mbproof.report.verdict import Verdict

_LOOSE_SOLVER = 0.01


def judge_sampling(run: Run, replay: Replay, pulls: int) -> AuditFinding:
    """The first `pulls` are judged: the rule has nothing to say of one that follows its stop."""
    if run.rule.sampling not in ("tracking", "uniform"):
        evidence = "Only tracking and uniform sampling are replayed; the guarantee holds under any."
        return AuditFinding(Verdict.NOT_APPLICABLE, evidence)
    if run.confirms and is_function(run.rule.threshold):
        return AuditFinding(Verdict.NOT_APPLICABLE, "The log does not say when confirming began.")
    wrong = np.flatnonzero(replay.choices[:pulls] >= Choice.INITIAL)
    if not len(wrong):
        return AuditFinding(
            Verdict.CHECKED,
            f"All {pulls:,}{' before the stop' * (pulls < replay.time)} do; "
            f"{np.count_nonzero(replay.choices[:pulls]):,} by another tie-break than mbproof's, "
            f"or within the margin of {number(run.margin)}.",
        )
    time = int(wrong[0])
    choice, arm, state = Choice(replay.choices[time]), run.log.arms[time], run.replay(time).state()
    due, scores = state.pulls.argmin(), state.weights - state.counts / time
    reason = f"asks for {run.name(due)}, with N = {state.counts[due]}"
    reason = {
        Choice.INITIAL: f"{run.name(due)} has yet to have "
        + ("a pull" if run.count_first_reward else "two pulls"),
        Choice.UNIFORM: f"uniform sampling {reason}",
        Choice.FORCED: f"forced exploration {reason} < √t − K/2",
        Choice.TRACKING: f"tracking asks for {run.name(scores.argmax())}, whose w* − N/t is "
        f"{number(scores.max())} against {number(scores[arm])}",
    }[choice]
    statement = (
        f"Pull {time + 1:,} is of {run.name(arm)} (N = {state.counts[arm]:,}), but {reason}. "
        f"In all, {len(wrong):,} of {pulls:,} pulls depart."
    )
    return run.refuted(choice.name.lower(), time + 1, state, statement, *_hints(run, replay))


def _hints(run: Run, replay: Replay) -> list[str]:
    broken = _broken_clauses(run, replay, run.count_first_reward)
    if not broken:
        if replay.choices[:-1].max() < Choice.INITIAL:
            return ["Only the last pull departs; the code may pull once more after it stops."]
        return ["The code forces exploration at N ≤ √t − K/2, where the rule has <."]
    for initial_count in () if run.count_first_reward else (1, 2):
        others = (
            run.replay(pulls, count_first_reward=True, initial_count=initial_count)
            for pulls in (FIRST_LOOK, None)
        )
        if not any(_broken_clauses(run, other, True) for other in others):
            advice = "leave it out, as it depends on how the arm was started."
            return [
                "The pulls follow the rule if each arm's first reward is counted in N and μ̂. "
                "That is sound for i.i.d. arms only; "
                + ("--count-first-reward declares it." if run.is_iid else advice)
            ]
    if broken == {Choice.FORCED}:
        return ["Only forced exploration is broken: it is missing, or its N counts the first pull."]
    if broken == {Choice.TRACKING} and replay.shortfall < _LOOSE_SOLVER:
        return [
            f"No pull falls short by more than {number(replay.shortfall, 2, 'up')}. Either w* is "
            "slightly wrong, or its solver is loose; then state its accuracy with --margin."
        ]
    if broken == {Choice.TRACKING}:
        return ["Only tracking is broken: compare your w* with the table, and check the model."]
    return []


def _broken_clauses(run: Run, replay: Replay, first_counts: bool) -> set[int]:
    """Leaves out a pull that may follow the stop, and those that ≤ in place of < would force."""
    choices, arms = replay.choices.copy(), len(run.log.labels)
    if run.ending == "stopped" and len(choices) == len(run.log.arms):
        choices[-1] = Choice.OURS
    for root in range(1, math.isqrt(len(choices) - 1) + 1):
        if choices[time := root**2] == Choice.TRACKING:
            counts = np.bincount(run.log.arms[:time], minlength=arms) - (not first_counts)
            if counts[run.log.arms[time]] == counts.min() == root - arms / 2:
                choices[time] = Choice.OURS
    return {choice for choice in np.unique(choices).tolist() if choice >= Choice.INITIAL}
