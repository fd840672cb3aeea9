"""Whether some tie-break and some valid constant make the rule pull and stop as the log does.

A larger C adds the same amount to the paper's β at every pull. So with the excess e_t = min Z − β
taken at the least valid C, a stop after τ pulls is the rule's for some valid C exactly when e_τ is
positive and above every earlier e_t. A bound on the mixture's r may be loose at one pull and tight
at the next, so there only a stop before the true β is ruled out.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mbproof.audit.log import Log
from mbproof.audit.records import Departure, arm_states
from mbproof.audit.replay import KL_ERROR, Choice, Informational, Replay
from mbproof.bandit.decider import State
from mbproof.bandit.rule import Rule, constant_bound
from mbproof.bounds.sharp import constants
from mbproof.model import Model
from mbproof.report.verdict import Check, Verdict

STOP_MARGIN = 1e-6  # on Z − β, besides KL_ERROR for each pull
_USUAL_PENALTY_LOSS = 1.0  # by a reasonable bound on r, for both arms together
_ROUNDING = 1e-4  # relative: a constant typed to five digits is that constant
_LOOSE_SOLVER = 0.01
_FIRST_LOOK = 2000  # pulls; enough to discard most explanations


@dataclass(frozen=True)
class Run:
    """A log and all that is said about it.

    `ending` is "stopped", "undecided" (it did not stop at its last pull) or "open" (it might have).
    Unless `stated`, the rule's C or Γ is the least valid one. `own` runs use mbproof's bound on r.
    """

    model: Model
    log: Log
    rule: Rule
    ending: str
    answer: int | None
    stated: bool
    own: bool
    margin: float
    count_first_reward: bool = False

    @property
    def has_constant(self) -> bool:
        return self.rule.threshold in ("paper", "mixture")

    @property
    def is_iid(self) -> bool:
        return not np.ptp(self.model.float_P, axis=0).any()

    def replay(self, pulls: int | None = None, **changes: Any) -> Replay:
        log = self.log
        settings: dict[str, Any] = {"count_first_reward": self.count_first_reward} | changes
        seen = log.arms[:pulls], log.levels[:pulls]
        return Replay(self.model, len(log.labels), self.rule, *seen, margin=self.margin, **settings)

    def departure(self, kind: str, pull: int, state: State, statement: str) -> Departure:
        return Departure(kind, pull, state.time, statement, arm_states(state, self.log.labels))


@dataclass(frozen=True)
class Finding:
    check: Check
    departure: Departure | None = None
    hints: tuple[str, ...] = ()
    constants: tuple[float, float] | None = None


def _finder(name: str, statement: str) -> Callable[..., Finding]:
    def found(verdict: Verdict, evidence: str | Departure, **rest: Any) -> Finding:
        if isinstance(evidence, Departure):
            return Finding(Check(name, statement, verdict, evidence.statement), evidence, **rest)
        return Finding(Check(name, statement, verdict, evidence), **rest)

    return found


_sampling = _finder("sampling", "Every pull follows the rule")
_stopping = _finder("stopping", "The stop and the answer follow the rule")


def judge_sampling(run: Run, replay: Replay) -> Finding:
    wrong = np.flatnonzero(replay.choices >= Choice.INITIAL)
    if not len(wrong):
        others = np.count_nonzero(replay.choices)
        return _sampling(
            Verdict.CHECKED,
            f"All {replay.time:,} do; {others:,} by another tie-break than mbproof's, "
            f"or within the margin of {run.margin:g}.",
        )
    time, labels = int(wrong[0]), run.log.labels
    choice, arm = Choice(replay.choices[time]), int(run.log.arms[time])
    state = run.replay(time).state()
    counts, due = state.counts, int(state.pulls.argmin())
    if choice == Choice.INITIAL:
        needed = "a pull" if run.count_first_reward else "two pulls"
        reason = f"arm {labels[due]} has yet to have {needed}"
    elif choice == Choice.TRACKING:
        scores = state.weights - counts / time
        due = int(scores.argmax())
        reason = (
            f"tracking asks for arm {labels[due]}, whose w* − N/t is {scores[due]:.6g} "
            f"against {scores[arm]:.6g}"
        )
    else:
        bound = math.sqrt(time) - len(labels) / 2
        reason = (
            f"{choice.name.lower()} sampling asks for arm {labels[due]}, with N = {counts[due]}"
        )
        if choice == Choice.FORCED:
            reason = reason.replace("sampling", "exploration", 1) + f" < √t − K/2 = {bound:.6g}"
    statement = (
        f"Pull {time + 1:,} is of arm {labels[arm]} (N = {counts[arm]:,}), but {reason}. "
        f"In all, {len(wrong):,} of {replay.time:,} pulls depart."
    )
    departure = run.departure(choice.name.lower(), time + 1, state, statement)
    return _sampling(Verdict.REFUTED, departure, hints=_sampling_hints(run, replay))


def _sampling_hints(run: Run, replay: Replay) -> tuple[str, ...]:
    broken = set(np.unique(replay.choices).tolist()) - {Choice.OURS, Choice.TIE_BREAK}
    for initial_count in () if run.count_first_reward else (1, 2):
        others = (
            run.replay(pulls, count_first_reward=True, initial_count=initial_count)
            for pulls in (_FIRST_LOOK, None)
        )
        if all(other.choices.max() < Choice.INITIAL for other in others):
            mend = "leave it out, as it depends on how the arm was started."
            return (
                "Every pull follows the rule if each arm's first reward is counted in N and μ̂. "
                "That is sound for i.i.d. arms only; "
                + ("--count-first-reward declares it." if run.is_iid else mend),
            )
    if broken == {Choice.FORCED}:
        return (
            "Only forced exploration is broken: it is missing, or its N counts the first pull.",
        )
    if broken == {Choice.TRACKING} and replay.shortfall < _LOOSE_SOLVER:
        return (
            f"No pull falls short by more than {replay.shortfall:.2g}. Either w* is slightly "
            "wrong, or its solver is loose; then state its accuracy with --margin.",
        )
    if broken == {Choice.TRACKING}:
        return ("Only tracking is broken: compare your w* with the table, and check the model.",)
    return ()


def judge_constant(run: Run) -> Check | None:
    """Whether a stated C or Γ is a bound at all."""
    name, value, lower, upper = _constant(run)
    if not run.stated or not run.has_constant:
        return None
    if value >= upper:
        verdict = Verdict.CERTIFIED
    elif value < lower * (1 - _ROUNDING):
        verdict = Verdict.REFUTED
    else:
        verdict = Verdict.CHECKED if value >= upper * (1 - 2 * _ROUNDING) else Verdict.UNDECIDED
    evidence = f"The least valid {name} lies in [{lower:.7g}, {upper:.7g}]."
    return Check("constant", f"{name} = {value:.7g} is a valid bound", verdict, evidence)


def _constant(run: Run) -> tuple[str, float, float, float]:
    """Its name, its value in the rule, and the enclosure of the least valid value."""
    found = constants(run.model)
    if run.rule.threshold == "mixture":
        return "Γ", run.rule.spread or 1.0, found.spread.lower, found.spread.upper
    return "C", run.rule.constant or 1.0, found.sharp.lower, found.sharp.upper


def judge_stopping(run: Run, replay: Replay) -> Finding:
    state, time, mixture = replay.state(), replay.time, run.rule.threshold == "mixture"
    slack, stopped = STOP_MARGIN + KL_ERROR * time, run.ending == "stopped"
    free = not run.stated and run.has_constant
    went_on = replay.excess if run.ending == "undecided" else replay.excess[:-1]
    least_rise, last = float(went_on.max(initial=0)), -math.inf
    thresholds = state.thresholds
    if stopped and state.leader is not None:
        if mixture:
            penalties = replay.penalties()[0]
            offset = run.rule.coefficients(len(penalties))[0]
            thresholds = run.rule.scale * (offset + penalties[state.leader] + penalties)
        last = float(np.nanmin(state.statistics - thresholds))
    early = stopped and last < -slack

    allowed = 0.0
    if (mixture and not run.own) or (free and (early or not stopped)):
        allowed = math.inf
    elif free:
        allowed = max(last, 0) + slack
    if least_rise > allowed + slack:
        return _late(run, int(np.argmax(went_on > allowed + slack)) + 1, allowed if free else None)
    if early:
        return _early(run, state, thresholds, least_rise)
    if stopped and run.answer not in (None, state.leader):
        given, leader = run.answer or 0, state.leader or 0
        statement = (
            f"The answer is arm {run.log.labels[given]}, with mean {state.means[given]:.6g}, but "
            f"the rule answers arm {run.log.labels[leader]}, with mean {state.means[leader]:.6g}."
        )
        return _stopping(Verdict.REFUTED, run.departure("answer", time, state, statement))
    return _consistent(run, time, max(least_rise - slack, 0), last + slack)


def _weakest(run: Run, state: State, thresholds: Any) -> str:
    rival, labels = int(np.nanargmin(state.statistics - thresholds)), run.log.labels
    return (
        f"arm {labels[state.leader or 0]} against its closest rival, arm {labels[rival]}, has "
        f"Z = {state.statistics[rival]:.8g} and β = {thresholds[rival]:.8g}"
    )


def _late(run: Run, time: int, rise: float | None) -> Finding:
    """`rise` is the most that β can have been raised by, if C is free."""
    state, pulls = run.replay(time).state(), len(run.log.arms)
    numbers = _weakest(run, state, state.thresholds + (rise or 0))
    statement = f"The run goes on after pull {time:,}, where the rule stops: {numbers}"
    hints = _threshold_hints(run) + _settings_hints(run)
    if rise is not None:
        largest = _raised(run, rise)
        statement += f" with C = {largest:.6g}, the largest that allows a stop after pull {pulls:,}"
        hints += ("If the log was cut off before the rule stopped, give --unfinished.",)
    departure = run.departure("late stop", min(time + 1, pulls), state, statement + ".")
    return _stopping(Verdict.REFUTED, departure, hints=hints)


def _early(run: Run, state: State, thresholds: Any, least_rise: float) -> Finding:
    statement, hints = f"The run stops after pull {state.time:,}, too early: ", _settings_hints(run)
    if state.leader is None:
        statement += f"arm {run.log.labels[int(state.pulls.argmin())]} has no reward that counts"
    else:
        statement += _weakest(run, state, thresholds)
        name, value, *_ = _constant(run)
        if run.has_constant:
            statement += f", with {'' if run.stated else 'the least valid '}{name} = {value:.6g}"
        if run.rule.threshold == "mixture":
            statement += " and the true r"
        if not least_rise:
            hints = _threshold_hints(run) + hints
    if not run.own:
        hints += ("If the log was cut off before the rule stopped, give --unfinished.",)
    departure = run.departure("early stop", state.time, state, statement + ".")
    return _stopping(Verdict.REFUTED, departure, hints=hints)


def _threshold_hints(run: Run) -> tuple[str, ...]:
    """Names the mistakes and other thresholds that give this very stop."""
    if run.ending != "stopped":
        return ()
    delta, alpha, others = run.rule.delta, run.rule.alpha, {}
    if run.rule.threshold == "paper":
        usual = _constant(run)[1] if run.stated else min(constant_bound(run.model), 1e300)
        if usual > 1:
            others["C in place of C² in B"] = Rule(delta, alpha=alpha, constant=math.sqrt(usual))
            others["no C at all in B"] = Rule(delta, alpha=alpha, constant=1.0)
        others["β without its factor 2"] = Rule(delta, alpha=alpha, constant=usual, scale=0.5)
    others["--threshold heuristic"] = Rule(delta, "heuristic")
    others["--threshold informational"] = Informational(delta, "informational")
    for counted in dict.fromkeys((run.count_first_reward, run.count_first_reward or run.is_iid)):
        also = " --count-first-reward" * (counted > run.count_first_reward)
        fitting = [
            name + also
            for name, rule in others.items()
            if _stops_at_the_end(replace(run, rule=rule, count_first_reward=counted))
        ]
        if fitting:
            return (f"This is the very stop that {' or '.join(fitting)} gives.",)
    return ()


def _stops_at_the_end(run: Run) -> bool:
    """And no sooner. A wrong guess mostly stops much sooner, so ever longer parts are tried."""
    pulls = _FIRST_LOOK
    while not (excess := run.replay(pulls).excess)[: len(run.log.arms) - 1].any():
        if pulls >= len(run.log.arms):
            return bool(excess[-1] > 0)
        pulls *= 8
    return False


def _settings_hints(run: Run) -> tuple[str, ...]:
    if run.own:
        return ()
    alpha = f" with α = {run.rule.alpha:g}" if run.rule.threshold == "paper" else ""
    return (
        f"The stop is judged by the {run.rule.threshold} threshold{alpha}; "
        "--threshold and --alpha state others.",
    )


def _raised(run: Run, rise: float) -> float:
    """The C that raises the paper's β by `rise`."""
    return (run.rule.constant or 1.0) * math.exp(min(rise / 4, 700))


def _consistent(run: Run, time: int, least_rise: float, greatest_rise: float) -> Finding:
    """Any rise of β in this range gives the log. One that no usual bound explains is not a pass."""
    stopped, (name, value, _, upper) = run.ending == "stopped", _constant(run)
    event = f"stops after pull {time:,}" if stopped else f"goes on for {time:,} pulls"
    usual = constant_bound(run.model)
    if run.rule.threshold == "mixture" and not run.own:
        looseness = _USUAL_PENALTY_LOSS + (0 if run.stated else 4 * math.log(usual / value**0.5))
        if least_rise > looseness:
            return _stopping(
                Verdict.UNDECIDED,
                f"It {event} only if its bounds on Γ and r raise β by {least_rise:.3g} over "
                "mbproof's. That is valid, but a fault that delays the stop would look the same.",
            )
    if run.stated or run.rule.threshold != "paper":
        bounds = "" if run.own or name == "C" else ", for valid bounds on Γ and r"
        return _stopping(Verdict.CHECKED, f"The rule too {event}{bounds}.")
    low, high = _raised(run, least_rise), _raised(run, greatest_rise) if stopped else math.inf
    span = f"from {low:.6g} to {high:.6g}" if stopped else f"of {low:.6g} or more"
    verdict, evidence = Verdict.CHECKED, f"The rule too {event}, for any C {span}."
    if low > usual:
        verdict = Verdict.UNDECIDED
        evidence += (
            f" That is valid, but mbproof's C is {usual:.6g}, and a fault that delays the stop "
            "would look the same; state yours with --constant."
        )
    elif high < upper * (1 - _ROUNDING):
        verdict = Verdict.UNDECIDED
        evidence += f" Only a C of {upper:.6g} or more is known to be valid."
    return _stopping(verdict, evidence, constants=(low, high))
