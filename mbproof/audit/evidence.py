"""Whether the data justify an answer, however they were sampled and whenever they were stopped.

The test is always the mixture threshold, with this model's Γ and the true r. It holds at all times
at once, under any sampling rule. And since no setting changes it, trying other thresholds or
constants on the same data cannot add to the chance of a wrong "justified".
"""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mbproof.audit.replay import Replay
from mbproof.audit.rule import Run
from mbproof.bandit.rule import Rule
from mbproof.bandit.stopping.fit import FALSE_ALARMS, Fit, FitTest
from mbproof.bandit.stopping.guards import conclude
from mbproof.bounds.sharp import constants
from mbproof.report.verdict import Check, Verdict


@dataclass(frozen=True)
class Evidence:
    answer: int | None
    least_delta: float
    checks: tuple[Check, Check]
    assumptions: tuple[str, ...]


def weigh(run: Run, replay: Replay, stop_is_sound: bool) -> Evidence:
    """`stop_is_sound` says that the run's own threshold is a proved one, and was passed."""
    if run.count_first_reward:
        replay = run.replay(count_first_reward=False)
    state, labels, delta = replay.state(), run.log.labels, run.rule.delta
    answer = state.leader if run.answer is None else run.answer
    fit, fit_check = _test_fit(run)
    # A run that gave no answer has claimed nothing.
    verdict = Verdict.REFUTED if run.ending == "stopped" else Verdict.UNDECIDED
    least_delta = 1.0
    assumptions: tuple[str, ...] = ()
    if fit_check.verdict == Verdict.REFUTED:
        verdict, evidence = Verdict.NOT_APPLICABLE, "The guarantee needs the true generator."
    elif state.leader is None:
        evidence = f"Arm {labels[int(state.pulls.argmin())]} has fewer than two pulls."
    elif answer != state.leader:
        evidence = f"Arm {labels[state.leader]} has at least as high a mean."
    else:
        spread, (lower, upper) = constants(run.model).spread, replay.penalties()
        # The log of the δ at which Z meets β, against each rival.
        shared = math.log(len(labels) - 1) - state.statistics
        at_most = shared + 2 * math.log(spread.upper) + upper[answer] + upper
        at_least = shared + 2 * math.log(spread.lower) + lower[answer] + lower
        rival = int(np.nanargmax(at_most))
        least_delta = math.exp(min(max(at_most[rival], -690), 0))
        statistic = state.statistics[rival]
        basis = ", and without each arm's first reward" * run.count_first_reward
        evidence = (
            f"At its closest, against arm {labels[rival]}{basis}, Z = {statistic:.6g} and the "
            f"mixture threshold is {statistic + at_most[rival] - math.log(delta):.6g}. "
            + (f"Any δ above {least_delta:.3g} is met." if least_delta < 1 else "No δ is met.")
        )
        if at_most[rival] < math.log(delta):
            verdict, rule = Verdict.CHECKED, Rule(delta, "mixture", spread=spread.upper)
            assumptions = conclude(run.model, rule, state.time, answer, fit).assumptions
        elif np.nanmax(at_least) < math.log(delta):
            verdict = Verdict.UNDECIDED
            evidence += " Tighter bounds on Γ and r might pass."
        elif stop_is_sound:
            verdict = Verdict.UNDECIDED
            evidence += " The run's own threshold is passed, which suffices if fixed in advance."
    subject = "an answer" if answer is None else f"arm {labels[answer]}"
    check = Check("justified", f"The data justify {subject} at δ = {delta:g}", verdict, evidence)
    return Evidence(answer, least_delta, (fit_check, check), assumptions)


def _test_fit(run: Run) -> tuple[Fit | None, Check]:
    test = FitTest(run.model, len(run.log.labels))
    impossible = None
    if test.applies:
        possible = bytes(map(test.observe, run.log.arms.data, run.log.levels.data))
        impossible = possible.find(0) + 1
    fit = test.result()
    if fit is None:
        verdict, evidence = Verdict.NOT_APPLICABLE, "The rewards do not identify the states."
    elif fit.misfit is None and fit.unmoved:
        names: Any = tuple(run.log.labels[arm] for arm in fit.unmoved)
        fit, verdict = replace(fit, unmoved=names), Verdict.UNDECIDED
        evidence = f"No misfit is found, but arm {names[0]} never moved, so it may be far stickier."
    elif fit.misfit is None:
        verdict = Verdict.EVIDENCE
        evidence = (
            f"A test with false alarms under {FALSE_ALARMS:g} finds no misfit, "
            "though a short run can hide one."
        )
    else:
        misfit = re.sub(r"^arm (\d+)", lambda m: f"Arm {run.log.labels[int(m[1])]}", fit.misfit)
        where = f" The first impossible step is pull {impossible:,}." if impossible else ""
        verdict = Verdict.REFUTED
        cause = "Either the generator is wrong, or rewards are missing or out of order."
        evidence = f"{misfit}.{where} {cause}"
    return fit, Check("fit", "Every arm is a member of the model's family", verdict, evidence)
