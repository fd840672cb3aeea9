"""The pulls that confirm an answer: those that `TrackAndStop` makes after its rule has stopped."""

from dataclasses import replace
from functools import partial

import numpy as np

from mbproof.audit.replay import Choice, Replay
from mbproof.audit.run import Run
from mbproof.bandit.live.comparing import Comparer
from mbproof.bandit.live.headers import Header
from mbproof.bandit.rule import CONSTANTS, Rule, is_function, make_rule

_FEWEST_PULLS = 8  # fewer could agree by chance


def until_stop(run: Run, replay: Replay) -> tuple[Run, Replay]:
    """The part of a run that its rule governs. While it confirms, any sampling is valid."""
    if not run.confirms:
        return run, replay
    if is_function(run.rule.threshold) or not replay.excess.any():
        return replace(run, ending="stopped") if run.ending == "unconfirmed" else run, replay
    stop = int(np.argmax(replay.excess > 0)) + 1
    log = replace(run.log, arms=run.log.arms[:stop], levels=run.log.levels[:stop])
    run = replace(run, log=log, ending="stopped")
    return run, replay if stop == replay.time else run.replay()


def confirmation_hint(run: Run, replay: Replay) -> str | None:
    """Says so if a plain log holds the very pulls of a `TrackAndStop` that went on to confirm."""
    if run.own or run.count_first_reward:
        return None
    header = Header(run.model, len(run.log.labels), run.rule, None, True)
    if header.why_unconfirmable:
        return None
    wrong = np.flatnonzero(replay.choices >= Choice.INITIAL)
    followed = int(wrong[0]) if len(wrong) else replay.time
    for rule in _likely_rules(run):
        excess = replace(run, rule=rule).replay(followed).excess
        if excess.any() and _confirms(run, header, stop := int(np.argmax(excess > 0)) + 1):
            return (
                f"Every pull up to {stop:,} follows the rule, which stops there under the "
                f"{rule.threshold} threshold. The later pulls are the very ones that mbproof's "
                "TrackAndStop makes by default, to confirm its answer without the generator. Audit "
                f"the run's trace or the first {stop:,} pulls, or run it with trust_generator=True."
            )
    return None


def _likely_rules(run: Run) -> list[Rule]:
    """The rule stated, or else mbproof's own proved ones, since a threshold may go unstated."""
    rule = run.rule
    if run.stated or not rule.kind.field:
        return [rule]
    make = partial(make_rule, run.model, rule.delta, alpha=rule.alpha, sampling=rule.sampling)
    return [make(threshold="mixture"), *(make(constant=constant) for constant in CONSTANTS)]


def _confirms(run: Run, header: Header, stop: int) -> bool:
    """Whether confirming, if begun after `stop` pulls, makes the log's later pulls."""
    arms, levels = run.log.arms.data, run.log.levels.data
    if stop == len(arms):
        return False
    comparer, is_over = Comparer(header.without_generator(), arms[:stop], levels[:stop]), False
    if comparer.compare().status != "undecided":
        return False
    for arm, level in zip(arms[stop:], levels[stop:], strict=True):
        if is_over or arm != comparer.loop.next_arm:
            return False
        is_over = comparer.observe(arm, level)
    return is_over or len(arms) - stop >= _FEWEST_PULLS
