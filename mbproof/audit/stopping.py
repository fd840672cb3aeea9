"""Whether some valid constant makes the rule stop where the log does, and with its answer.

A larger C adds the same amount to the paper's β at every pull. So with the excess e_t = min Z − β
taken at the least valid C, a stop after τ pulls is the rule's for some valid C exactly when e_τ is
positive and above every earlier e_t. A bound on the mixture's r may be loose at one pull and tight
at the next, so there only a stop before the true β is ruled out.
"""

import math
from dataclasses import replace

import numpy as np

from mbproof.audit.replay import KL_ERROR, Informational, Replay
from mbproof.audit.run import FIRST_LOOK, AuditFinding, Run
from mbproof.bandit.compiling import Floats
from mbproof.bandit.decider import State
from mbproof.bandit.rule import Rule, constant_bound, is_function
from mbproof.bounds.sharp import constants
from mbproof.report.numbers import interval, number
from mbproof.report.verdict import Check, Verdict

STOP_MARGIN = 1e-6  # on Z − β, besides KL_ERROR for each pull
_USUAL_PENALTY_LOSS = 1.0  # by a reasonable bound on r, for both arms together
_FLOAT_ERROR = 1e-14  # relative: 4/3 as a float, or to 15 digits, stands for 4/3
_CUT_OFF = "If the log was cut off before the rule stopped, give --unfinished."
_MAY_BE_A_FAULT = "That is valid, but a fault that delays the stop would look the same"


def judge_constant(run: Run) -> Check:
    """Whether a stated C or Γ is a bound at all."""
    name, value, lower, upper = _constant(run)
    verdict, evidence = (
        Verdict.CERTIFIED,
        f"The least valid {name} is in {interval(lower, upper, 8)}.",
    )
    if value < lower * (1 - _FLOAT_ERROR):
        verdict = Verdict.REFUTED
        evidence += " A bound must be rounded up." * (value > 0.99 * lower)
    elif value < upper:
        verdict = Verdict.CHECKED if value >= upper * (1 - _FLOAT_ERROR) else Verdict.UNDECIDED
    return Check("constant", f"{name} = {number(value, 15)} is a valid bound", verdict, evidence)


def _constant(run: Run) -> tuple[str, float, float, float]:
    """Its name, its value in the rule, and an enclosure of the least valid value."""
    found = constants(run.model)
    if run.rule.threshold == "mixture":
        return "Γ", run.rule.spread or 1.0, found.spread.lower, found.spread.upper
    upper = min(found.sharp.upper, constant_bound(run.model))
    return "C", run.rule.constant or 1.0, found.sharp.lower, upper


def judge_extra_pull(run: Run, replay: Replay) -> AuditFinding | None:
    """The finding for code that stops by the rule and then pulls once more; None for other code."""
    time = replay.time - 1
    if run.ending != "stopped" or time < 1:
        return None
    before = run.replay(time)
    if judge_stopping(run, before, explain=False).verdict != Verdict.CHECKED:
        return None
    return run.refuted(
        "late stop",
        replay.time,
        before.state(),
        f"The rule stops after pull {time:,}, but the run makes one more pull.",
        "The code seems to pull once more after it decides to stop, as Kaufmann's public code "
        "does. Leave the loop before that pull, or drop the log's last row.",
    )


def judge_stopping(run: Run, replay: Replay, explain: bool = True) -> AuditFinding:
    """Looking for the cause of a departure takes more replays, and needs `explain`."""
    if is_function(run.rule.threshold):
        return AuditFinding(
            Verdict.UNDECIDED, "The threshold is a function that the log only names."
        )
    state, time, mixture = replay.state(), replay.time, run.rule.threshold == "mixture"
    slack, stopped = STOP_MARGIN + KL_ERROR * time, run.ending == "stopped"
    free = not run.stated and bool(run.rule.kind.field)
    went_on = replay.excess if run.ending == "undecided" else replay.excess[:-1]
    least_rise, last = float(went_on.max(initial=0)), -math.inf
    thresholds = state.thresholds
    if stopped and state.leader is not None:
        if mixture:
            thresholds = run.rule.scale * replay.mixture(run.rule.delta, _constant(run)[1])[0]
        last = float(np.nanmin(state.statistics - thresholds))
    early = stopped and last < -slack

    allowed = max(last, 0) + slack if free else 0.0
    if (mixture and not run.own) or (free and (early or not stopped)):
        allowed = math.inf
    late = least_rise > allowed + slack
    if (late or early) and not explain:
        return AuditFinding(Verdict.REFUTED, "")
    if late:
        return _late(run, int(np.argmax(went_on > allowed + slack)) + 1, allowed)
    if early:
        return _early(run, state, thresholds, least_rise)
    if stopped and run.answer not in (None, state.leader):
        given, leader = (
            f"{run.name(arm)}, with mean {number(state.means[arm])}"
            for arm in (run.answer, state.leader)
        )
        statement = f"The answer is {given}, but the rule answers {leader}."
        return run.refuted("answer", time, state, statement)
    return _consistent(run, len(went_on), max(least_rise - slack, 0), last + slack)


def _closest(run: Run, state: State, thresholds: Floats) -> str:
    rival = np.nanargmin(state.statistics - thresholds)
    return (
        f"{run.name(state.leader)} against its closest rival, {run.name(rival)}, has "
        f"Z = {number(state.statistics[rival], 8)} and β = {number(thresholds[rival], 8)}"
    )


def _late(run: Run, time: int, rise: float) -> AuditFinding:
    """`rise` is the most that β can have been raised by, which is 0 unless C is free."""
    state, pulls = run.replay(time).state(), len(run.log.arms)
    statement = f"The run goes on after pull {time:,}, where the rule stops: "
    statement += _closest(run, state, state.thresholds + rise)
    if rise:
        largest = number(_raised(run, rise))
        statement += f" with C = {largest}, the largest that allows a stop after pull {pulls:,}"
    hints = _threshold_hints(run) + _settings_hints(run) + [_CUT_OFF] * bool(rise)
    return run.refuted("late stop", min(time + 1, pulls), state, statement + ".", *hints)


def _early(run: Run, state: State, thresholds: Floats, least_rise: float) -> AuditFinding:
    statement = f"The run stops after pull {state.time:,}, too early: "
    hints = _settings_hints(run) + [_CUT_OFF] * (not run.own)
    if state.leader is None:
        statement += f"{run.name(state.pulls.argmin())} has no reward that counts"
    else:
        statement += _closest(run, state, thresholds)
        if run.rule.kind.field:
            name, value, *_ = _constant(run)
            statement += f", with {'the least valid ' * (not run.stated)}{name} = {number(value)}"
            statement += " and the true r" * (run.rule.threshold == "mixture")
        hints = ([] if least_rise else _threshold_hints(run)) + hints
    return run.refuted("early stop", state.time, state, statement + ".", *hints)


def _threshold_hints(run: Run) -> list[str]:
    """Names the mistakes and other thresholds that give this very stop."""
    if run.ending != "stopped":
        return []
    delta, alpha, others = run.rule.delta, run.rule.alpha, {}
    if run.rule.threshold == "paper":
        usual = _constant(run)[1] if run.stated else min(constant_bound(run.model), 1e300)
        if usual > 1:
            others["C in place of C² in B"] = Rule(delta, alpha=alpha, constant=math.sqrt(usual))
            others["no C at all in B"] = Rule(delta, alpha=alpha, constant=1.0)
        others["β without its factor 2"] = Rule(delta, alpha=alpha, constant=usual, scale=0.5)
    others["--threshold heuristic"] = Rule(delta, "heuristic")
    others["--threshold informational"] = Informational(delta, "informational")
    stops = {
        name + " --count-first-reward" * (counted > run.count_first_reward): _first_stop(
            replace(run, rule=rule, count_first_reward=counted)
        )
        for counted in sorted({run.count_first_reward, run.count_first_reward or run.is_iid})
        for name, rule in others.items()
    }
    for extra, sequel in enumerate(("", ", followed by one more pull")):
        if fitting := [name for name, stop in stops.items() if stop == len(run.log.arms) - extra]:
            return [f"This is the very stop that {' or '.join(fitting)} gives{sequel}."]
    return []


def _first_stop(run: Run) -> int | None:
    """A wrong guess at the rule mostly stops long before the log ends, so try short parts first."""
    pulls = FIRST_LOOK
    while not (excess := run.replay(pulls).excess).any():
        if pulls >= len(run.log.arms):
            return None
        pulls *= 8
    return int(np.argmax(excess > 0)) + 1


def _settings_hints(run: Run) -> list[str]:
    alpha = f" with α = {number(run.rule.alpha)}" * (run.rule.threshold == "paper")
    hint = f"The stop is judged by the {run.rule.threshold} threshold{alpha}"
    return [] if run.own else [f"{hint}; --threshold and --alpha state others."]


def _raised(run: Run, rise: float) -> float:
    """The C that raises the paper's β by `rise`."""
    return (run.rule.constant or 1.0) * math.exp(min(rise / 4, 700))


def _consistent(run: Run, went_on: int, least_rise: float, greatest_rise: float) -> AuditFinding:
    """Any rise of β in this range gives the log. One that no usual bound explains is undecided."""
    stopped, (_, value, _, upper) = run.ending == "stopped", _constant(run)
    event = f"stops after pull {went_on + 1:,}" if stopped else f"goes on past pull {went_on:,}"
    usual, loose = constant_bound(run.model), run.rule.threshold == "mixture" and not run.own
    looseness = _USUAL_PENALTY_LOSS + (0 if run.stated else 4 * math.log(usual / value**0.5))
    if loose and least_rise > looseness:
        return AuditFinding(
            Verdict.UNDECIDED,
            f"The rule {event} only if the code's bounds on Γ and r raise β by "
            f"{number(least_rise, 3)} over mbproof's. {_MAY_BE_A_FAULT}; state Γ with --spread.",
        )
    if run.stated or run.rule.threshold != "paper":
        bounds = ", for valid bounds on Γ and r" * loose
        return AuditFinding(Verdict.CHECKED, f"The rule too {event}{bounds}.")
    low, high = _raised(run, least_rise), _raised(run, greatest_rise) if stopped else math.inf
    verdict, evidence = Verdict.UNDECIDED, f"The rule too {event}, for any C from {number(low)}"
    evidence += f" to {number(high)}." if stopped else " up."
    if low > usual:
        evidence += f" {_MAY_BE_A_FAULT}, as mbproof's C is {number(usual)};"
        evidence += " state yours with --constant."
    elif high < upper:
        evidence += f" Only a C of {number(upper, 6, 'up')} or more is known to be valid."
    else:
        verdict = Verdict.CHECKED
    return AuditFinding(verdict, evidence, constants=(low, high))
