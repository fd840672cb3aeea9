"""Audit a log of pulls and rewards against Track-and-Stop."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mbproof.audit.confirming import confirmation_hint, until_stop
from mbproof.audit.evidence import weigh
from mbproof.audit.intervals import audit_best_arm
from mbproof.audit.log import LogReader, PullLog, is_trace
from mbproof.audit.records import Audit, arm_states
from mbproof.audit.replay import Choice, Informational
from mbproof.audit.run import Run
from mbproof.audit.sampling import judge_sampling
from mbproof.audit.stopping import judge_constant, judge_extra_pull, judge_stopping
from mbproof.bandit.live.conclusions import require_stated_generator
from mbproof.bandit.live.headers import ChainHeader, Header
from mbproof.bandit.live.trace import Trace, read_trace
from mbproof.bandit.rule import (
    CONSTANTS,
    INTERVALS,
    MAX_ARMS,
    Rule,
    constant_bound,
)
from mbproof.bounds.sharp import constants
from mbproof.errors import InputError, quoted, whole_number
from mbproof.files.text import split_sheet
from mbproof.model import Model, ModelLike, model_of
from mbproof.model.numbers import real_number
from mbproof.progress import Progress
from mbproof.report.numbers import number_text
from mbproof.report.verdict import Check, Verdict

DEFAULT_MARGIN = 1e-6
_ENDINGS = {"answered": "stopped", None: "open"}


def audit_trace(
    log: str | Path | Iterable[tuple[Any, Any]],
    model: ModelLike | None = None,
    delta: Any = None,
    *,
    threshold: str | None = None,
    alpha: Any = None,
    constant: Any = None,
    spread: Any = None,
    sampling: str | None = None,
    count_first_reward: bool = False,
    answer: Any = None,
    unfinished: bool = False,
    arms: int | None = None,
    first_arm: int | None = None,
    columns: Sequence[str | int] | None = None,
    margin: Any = DEFAULT_MARGIN,
    progress: Progress | None = None,
) -> Audit:
    """Replay a log against Track-and-Stop, and say whether the data justify its answer.

    A trace carries its model and rule. Any other log needs `model` and `delta`, and is taken to
    follow the paper's rule with α = 1.1 and any valid C, and to end where it stopped.

    Parameters
    ----------
    log : path or iterable
        A trace, a table, or (arm, reward) pairs. A state's name may stand for its reward.
    model : Model or Family, optional
        What generates the arms' family.
    delta : number, optional
        The probability of error that the run allowed.
    threshold, alpha, sampling : optional
        The rule, as for `TrackAndStop`; the threshold may also be "informational".
    constant, spread : optional
        The C (a number, "explicit" or "sharp") or the Γ that the code used.
    count_first_reward : bool
        The i.i.d. convention: every reward counts, and one pull starts an arm.
    answer : optional
        The arm that the code named.
    unfinished : bool
        The code had not stopped when the log ends.
    arms, first_arm, columns : optional
        The number of arms, 0 or 1, and two headings or positions, where a table leaves them open.
    margin : number
        How far a pull's w* − N/t may fall short of the greatest.
    progress : callable, optional
        Called with the pulls replayed so far, and their total.

    Returns
    -------
    Audit
        The verdicts, and the first departure from the rule.

    Examples
    --------
    >>> pulls = [(0, 1), (0, 0), (0, 1), (1, 0)]
    >>> audit = audit_trace(pulls, load("bernoulli"), 0.1, unfinished=True)
    >>> audit.departure.kind, audit.departure.pull
    ('initial', 3)
    """
    margin = real_number("the margin", margin)
    if not 0 <= margin < 1:
        raise InputError(
            f"the margin is an error in w*, from 0 to below 1, not {number_text(margin)}"
        )
    if unfinished and answer is not None:
        raise InputError("an unfinished run has given no answer; drop --answer or --unfinished")
    family = None if model is None else model_of(model)
    arms = None if arms is None else whole_number("the number of arms", arms, 2, MAX_ARMS)
    first_arm = None if first_arm is None else whole_number("the first arm", first_arm, 0, 1)
    settings = {"delta": delta, "threshold": threshold, "alpha": alpha, "sampling": sampling}
    settings |= {"constant": constant, "spread": spread}
    settings = {name: value for name, value in settings.items() if value is not None}
    path = os.fspath(log) if isinstance(log, str | os.PathLike) else None
    if path is not None and is_trace(path):
        if count_first_reward or first_arm or columns:
            raise InputError("--count-first-reward, --first-arm and --columns are not for traces")
        trace = read_trace(path)
        if unfinished and trace.outcome == "answered":
            raise InputError(f"{path} records an answer; drop --unfinished")
        if isinstance(trace.header, ChainHeader):
            if family or settings or arms or answer is not None:
                raise InputError(f"{path} is a trace of BestArm, with its own settings; give none")
            return audit_best_arm(trace, trace.header)
        run = _traced_run(path, trace, family, settings, arms, margin)
    else:
        if path is not None and path != "-" and not split_sheet(path)[0].exists():
            raise InputError(f"there is no file {path}; the log comes first, and then the model")
        if family is None or delta is None:
            raise InputError(
                "a plain log needs its model and δ, as in: "
                "mbproof audit pulls.csv two_state --set p=0.3,q=0.4 --delta 0.05"
            )
        require_stated_generator(family)
        family.require_conditions("Track-and-Stop")
        if count_first_reward and np.ptp(family.float_P, axis=0).any():
            raise InputError(
                "the first reward may count only for i.i.d. arms, with equal rows in P"
            )
        reader = LogReader(family, arms, first_arm, 2 - count_first_reward)
        chosen = None if columns is None else [str(column) for column in columns]
        pulls = reader.pairs(log) if path is None else reader.table(path, chosen)  # type: ignore[arg-type]
        rule = _stated_rule(family, _numbers(family, settings))
        stated = bool({"constant", "spread"} & set(settings))
        ending = "open" if unfinished else "stopped"
        run = Run(family, pulls, rule, ending, margin, stated, False, count_first_reward)
    return _audit(run if unfinished else _with_answer(run, answer), progress)


def _with_answer(run: Run, stated: Any) -> Run:
    """The answer is the one that the file records or the user states, and they must agree."""
    log = run.log
    answers = {log.arm(label) for label in (log.answer, stated) if label is not None}
    if len(answers) > 1 or (answers and run.ending not in ("stopped", "open")):
        recorded = "no answer" if log.answer is None else f"the answer {log.answer}"
        raise InputError(f"the log records {recorded}; drop --answer")
    if log.unread and not answers:
        raise InputError(
            f"the log has {quoted(log.unread)}, which may be its answer; "
            "say how the run ended with --answer or --unfinished"
        )
    return replace(run, ending="stopped", answer=answers.pop()) if answers else run


def _numbers(model: Model, settings: dict[str, Any]) -> dict[str, Any]:
    def parsed(name: str, value: Any) -> Any:
        if name == "constant" and value in CONSTANTS:
            return constant_bound(model, value)
        return value if name in ("threshold", "sampling") else real_number(name, value)

    return {name: parsed(name, value) for name, value in settings.items()}


def _stated_rule(model: Model, settings: dict[str, Any]) -> Rule:
    """The rule, with the least C or Γ that can be valid unless one is stated."""
    threshold = settings.setdefault("threshold", "mixture" if "spread" in settings else "paper")
    for name, owner in (("constant", "paper"), ("alpha", "paper"), ("spread", "mixture")):
        if name in settings and threshold != owner:
            raise InputError(f"--{name} belongs to the {owner} threshold, not the {threshold} one")
    if threshold == INTERVALS:
        raise InputError("a plain log is compared by its intervals with `mbproof best`")
    if threshold == "informational":
        return Informational(**settings)
    found = constants(model)
    least = {"paper": {"constant": found.sharp.lower}, "mixture": {"spread": found.spread.lower}}
    return Rule(**least.get(threshold, {}) | settings)  # type: ignore[arg-type]


def _traced_run(
    path: str,
    trace: Trace,
    model: Model | None,
    settings: dict[str, Any],
    arms: int | None,
    margin: float,
) -> Run:
    header = trace.header
    assert isinstance(header, Header)
    if model is not None and not (
        np.array_equal(model.float_P, header.model.float_P)
        and np.array_equal(model.float_f, header.model.float_f)
    ):
        raise InputError(f"{path} carries its own model, which is not the one given; give none")
    recorded = vars(header.rule) | {"arms": header.arms}
    for name, value in (_numbers(header.model, settings) | {"arms": arms or header.arms}).items():
        if value != recorded[name] and not (
            isinstance(value, float) and abs(value - (recorded[name] or 0)) <= 1e-12 * value
        ):
            raise InputError(
                f"{path} records {name} = {recorded[name]}, not {value}; drop --{name}"
            )
    if not trace.arms:
        raise InputError("the trace holds no pulls yet")
    # What a killed writer left of a pull counts for nothing; any other scrap may be an answer.
    is_pull = "tarmreward".startswith("".join(re.findall("[a-zA-Z]{2,}|[tar]", trace.torn)))
    pulls = np.array(trace.arms, np.uint16), np.array(trace.levels, np.uint16)
    log = PullLog(tuple(range(header.arms)), *pulls, trace.answer, None if is_pull else trace.torn)
    ending = _ENDINGS.get(trace.outcome, str(trace.outcome))
    return Run(header.model, log, header.rule, ending, margin, confirms=not header.trust_generator)


def _audit(whole: Run, progress: Progress | None) -> Audit:
    at_end, labels = whole.replay(progress=progress), whole.log.labels
    (run, replay), stopped = until_stop(whole, at_end), whole.ending == "stopped"
    stopping, wrong = judge_stopping(run, replay), np.flatnonzero(replay.choices >= Choice.INITIAL)
    pulls = replay.time
    if (stopping.departure or pulls - 1 in wrong[:1]) and (extra := judge_extra_pull(run, replay)):
        stopping, pulls = extra, pulls - 1
    sampling = judge_sampling(run, replay, pulls)
    ends = "The stop follows" if run.answer is None else "The stop and the answer follow"
    checks = [
        Check("sampling", "Every pull follows the rule", *sampling[:2]),
        Check("stopping", f"{ends} the rule", *stopping[:2]),
    ]
    proved = bool(run.rule.kind.field) and run.rule.scale >= 1
    if run.stated and run.rule.kind.field:
        checks.append(judge_constant(run))
    if run.rule.threshold == "informational":
        proved = run.is_iid and run.count_first_reward and len(set(run.model.exact_f)) == 2
    sound = all(check.verdict != Verdict.REFUTED for check in checks[1:])
    evidence = weigh(whole, at_end, proved and stopped and sound)
    if whole.ending == "misfit" and evidence.fit.verdict != Verdict.REFUTED:
        raise InputError('the trace ends with the outcome "misfit", but its pulls fit the model')
    # At any one time the rule decides whether to stop before it chooses an arm.
    departures = [found.departure for found in (stopping, sampling) if found.departure]
    hints = sampling.hints + stopping.hints
    follows = stopping.verdict == Verdict.CHECKED and not departures
    if not follows and (explanation := confirmation_hint(run, replay)):
        hints = (explanation,)
    if replay.time < at_end.time:
        hints += (
            f"The rule stops after pull {replay.time:,}. The later pulls seek to confirm its "
            "answer, which is valid under any sampling, so they are not replayed.",
        )
    if evidence.justified.verdict == Verdict.REFUTED and follows and not proved:
        hints += (
            "The code follows its rule. But that threshold has no guarantee for these arms, so it "
            "may stop before the data justify the answer.",
        )
    return Audit(
        pulls=at_end.time,
        rule=run.rule,
        stopped=stopped,
        departure=min(departures, key=lambda departure: departure.time, default=None),
        wrong_pulls=int(np.count_nonzero(wrong < pulls)) if sampling.departure else 0,
        constants=stopping.constants,
        answer=None if evidence.answer is None else labels[evidence.answer],
        justified=bool(evidence.assumptions),
        least_delta=evidence.least_delta,
        arms=arm_states(at_end.state(), labels),
        checks=(*checks, evidence.intervals, evidence.fit, evidence.justified),
        hints=hints,
        assumptions=evidence.assumptions,
    )
