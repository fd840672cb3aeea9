"""Whether the data justify an answer, however they were sampled and whenever they were stopped.

The test is always the mixture threshold, with this model's Γ and the true r. It holds at all times
at once, under any sampling rule. And since no setting changes it, trying other thresholds or
constants on the same data cannot add to the chance of a wrong "justified".
"""

import math
from typing import NamedTuple

import numpy as np

from mbproof.audit.intervals import intervals_check, judge_intervals
from mbproof.audit.replay import Replay
from mbproof.audit.run import Run
from mbproof.bandit.live.comparing import compare_pulls
from mbproof.bandit.live.conclusions import MISFIT_CAUSES, assumptions_of, conclude_from
from mbproof.bandit.live.fit import FALSE_ALARMS, Fit, FitTest
from mbproof.bandit.live.headers import Header
from mbproof.bounds.sharp import constants
from mbproof.report.numbers import number
from mbproof.report.verdict import Check, Verdict


class Evidence(NamedTuple):
    answer: int | None
    least_delta: float
    fit: Check
    justified: Check
    intervals: Check
    assumptions: tuple[str, ...]


def weigh(run: Run, replay: Replay, stop_is_sound: bool) -> Evidence:
    """`stop_is_sound` says that the run's own threshold is a proved one, and was passed."""
    if run.count_first_reward:
        replay = run.replay(count_first_reward=False)
    state, delta, least_delta = replay.state(), run.rule.delta, 1.0
    answer = state.leader if run.answer is None else run.answer
    fit, fit_check = _test_fit(run)
    # A run that gave no answer has claimed nothing.
    verdict = Verdict.REFUTED if run.ending == "stopped" else Verdict.UNDECIDED
    if fit_check.verdict == Verdict.REFUTED:
        verdict, evidence = Verdict.NOT_APPLICABLE, "The guarantee needs the true generator."
    elif state.leader is None:
        evidence = f"There are fewer than two pulls of {run.name(state.pulls.argmin())}."
    elif answer != state.leader:
        evidence = f"The mean of {run.name(state.leader)} is at least as high."
    else:
        spread, z = constants(run.model).spread, state.statistics
        beta = replay.mixture(delta, spread.upper)[1]
        rival = np.nanargmax(beta - z)
        least_delta = math.exp(min(max(math.log(delta) + beta[rival] - z[rival], -690), 0))
        met = f"Any δ above {number(least_delta, 3, 'up')}" if least_delta < 1 else "No δ"
        evidence = (
            f"At its closest, against {run.name(rival)}"
            f"{', and without the first rewards' * run.count_first_reward}, Z = {number(z[rival])} "
            f"and the mixture threshold is {number(beta[rival])}. {met} is met."
        )
        if z[rival] > beta[rival]:
            verdict = Verdict.CHECKED
        elif np.nanmin(z - replay.mixture(delta, spread.lower)[0]) > 0:
            verdict = Verdict.UNDECIDED
            evidence += " Tighter bounds on Γ and r might pass."
        elif stop_is_sound:
            verdict = Verdict.UNDECIDED
            evidence += " The run's own threshold is passed, which suffices if fixed in advance."
    intervals, assumptions = _without_generator(run, answer if run.ending == "stopped" else None)
    if verdict == Verdict.REFUTED and assumptions:
        verdict = Verdict.UNDECIDED
        evidence += " The intervals suffice, as the run was set up to wait for them."
    subject = "an answer" if answer is None else run.name(answer)
    statement = f"The data justify {subject} at δ = {number(delta)}"
    if verdict == Verdict.CHECKED and not assumptions and intervals.verdict != Verdict.REFUTED:
        assumptions = assumptions_of(run.model, fit)
    justified = Check("justified", statement, verdict, evidence)
    return Evidence(answer, least_delta, fit_check, justified, intervals, assumptions)


def _without_generator(run: Run, answer: int | None) -> tuple[Check, tuple[str, ...]]:
    """With what the answer assumes, if the run waited for the intervals and they give it."""
    log, header = run.log, Header(run.model, len(run.log.labels), run.rule, None, True)
    name = None if answer is None else log.labels[answer]
    if reason := header.why_unconfirmable:
        evidence = f"{reason.capitalize()}."
        return intervals_check(name, run.rule.delta, Verdict.NOT_APPLICABLE, evidence), ()
    comparison = compare_pulls(header.without_generator(), log.arms, log.levels, log.labels)
    check = judge_intervals(comparison, name, run.confirms)
    if run.confirms and name is not None and check.verdict == Verdict.CHECKED:
        return check, conclude_from(comparison, len(log.arms)).assumptions
    return check, ()


def _test_fit(run: Run) -> tuple[Fit | None, Check]:
    test = FitTest(run.model, len(run.log.labels), run.log.labels)
    impossible = bytes(map(test.observe, run.log.arms.data, run.log.levels.data)).find(0) + 1
    fit = test.result()
    if fit is None:
        verdict, evidence = Verdict.NOT_APPLICABLE, "The rewards do not identify the states."
    elif fit.misfit:
        where = f" The first impossible step is pull {impossible:,}." if impossible else ""
        verdict, evidence = Verdict.REFUTED, f"A{fit.misfit[1:]}.{where} {MISFIT_CAUSES}"
    else:
        verdict = Verdict.EVIDENCE
        evidence = (
            f"A test with false alarms under {number(FALSE_ALARMS)} finds no misfit, "
            "though a short run can hide one."
        )
    return fit, Check("fit", "Every arm is a member of the model's family", verdict, evidence)
