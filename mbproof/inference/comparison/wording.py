"""The sentences, the table and the figure in which a comparison of arms describes itself."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from mbproof.inference.chain import UnknownChain
from mbproof.inference.comparison.arms import Arm
from mbproof.inference.comparison.outlook import ends_of, seen_paths
from mbproof.inference.decision import SelectionGoal
from mbproof.inference.interval import assumptions, binding_traps, shown, trap_clause
from mbproof.report.blocks import Figure, Strong, Table, Text
from mbproof.report.numbers import number, number_text
from mbproof.report.prose import joined

_MOST_DRAWN = 7  # as many as there are colours


def table(arms: Sequence[Arm]) -> Table:
    rows: list[list[Text]] = []
    for arm in arms:
        interval = arm.interval
        estimate, ends = shown(interval)
        order, bounds = ("", "") if arm.fault else (number(interval.chain.order), ends)
        centre = estimate if interval.steps else ""
        rows.append([str(arm.name), number(interval.steps), order, centre, bounds])
    return Table(["arm", "steps", "order", "estimate", "interval"], rows)


def headline(status: str, best: Any, goal: SelectionGoal, delta: float) -> Text:
    at_delta = ("δ = ", number(delta))
    if status == "refuted":
        return Strong("No answer."), " The data contradict an assumption."
    if status == "one arm":
        return "The interval holds the stationary mean at all times, at ", *at_delta, "."
    if status == "undecided":
        return Strong("Undecided"), " at ", *at_delta, "."
    answer = Strong(f"Best: {best if goal.top == 1 else joined(map(str, best))}.")
    extreme, better = ("least", "less") if goal.minimize else ("greatest", "greater")
    if goal.epsilon:
        beaten = f" No other arm's mean is {better} by more than "
        return answer, beaten, number(goal.epsilon), ", at ", *at_delta, "."
    has = f"It has the {extreme} mean" if goal.top == 1 else f"They have the {extreme} means"
    return answer, f" {has}, at ", *at_delta, "."


def findings(arms: Sequence[Arm], chain: UnknownChain) -> list[str]:
    """What the tests of order and drift found."""
    notes = []
    for arm in arms:
        first, order = arm.examinations[0], arm.interval.chain.order
        if arm.fault:
            is_once = arm.drifts_from and not arm.examinations[-1].changes_often
            advice = " Compare the parts before and after it separately." if is_once else ""
            notes.append(f"Arm {arm.name} has no interval: {arm.fault}.{advice}")
        elif order > chain.order:
            refuted = joined(map(str, range(chain.order, order)))
            evidence, threshold = (
                number_text(x, 3) for x in (first.order_evidence, first.threshold)
            )
            unused = f" The return time is about order {chain.order}, so it is not used."
            notes.append(
                f"Arm {arm.name} uses order {order}, as its data refute "
                f"order{'s' * (order > chain.order + 1)} {refuted} (log evidence {evidence} "
                f"against order {chain.order}, past {threshold})."
                + (unused if chain.return_time else "")
            )
    return notes


def trap_notes(arms: Iterable[Arm]) -> list[str]:
    notes = []
    for arm in arms:
        if not arm.interval.steps:
            notes.append(f"Arm {arm.name} has no steps: it needs two observations in a row.")
        elif traps := binding_traps(arm.interval):
            notes.append(f"Arm {arm.name} has {trap_clause(traps)}.")
    return notes


def obstacles(
    arms: Sequence[Arm], goal: SelectionGoal, steps: dict[Hashable, int] | None
) -> list[str]:
    """Why a comparison is undecided, and what would settle it."""
    ends = ends_of([arm.interval for arm in arms])
    decision = goal.decide(*ends)
    leader, rival = arms[int(decision.leader)], arms[int(decision.rival)]
    by_more = f" by more than {number_text(goal.epsilon)}" if goal.epsilon else ""
    notes = [f"The intervals of {leader.name} and {rival.name} overlap{by_more}."]
    worst, best = goal.oriented(ends[0], ends[1])
    worst = worst + goal.epsilon
    in_the_way = np.where(
        decision.chosen, worst <= best[decision.rival], best >= worst[decision.leader]
    )
    blocking = [arm for arm, flag in zip(arms, in_the_way, strict=True) if flag]
    if steps is not None:
        needs = joined(f"{count:,} more steps of {name}" for name, count in steps.items() if count)
        needs = needs or "no more steps"
        estimate = f"Estimate: about {needs} would settle it, if the fitted chains are true."
        traps = trap_notes(blocking)
        if not traps and sum(steps.values()) > 30 * sum(arm.interval.steps for arm in arms):
            estimate += " That is rough, as the estimates are close; an epsilon would need fewer."
        return [*notes, estimate, *traps]
    reasons = trap_notes(blocking) or [note for arm in blocking for note in _unlinked(arm)]
    tie = "The estimates are all but equal, so more steps may never settle it; an epsilon would."
    return notes + (reasons or [tie])


def _unlinked(arm: Arm) -> list[str]:
    """Gaps in what was seen that keep an interval wide, short of a single state that may trap."""
    chain, counts = arm.interval.chain, arm.interval.counts
    if chain.return_time is not None or chain.least == chain.greatest:
        return []
    unseen = np.flatnonzero(~counts.any(axis=1) & chain.recurrent).tolist()
    if unseen:
        name = chain.context_name(unseen[0])
        return [f'Arm {arm.name} has never been seen to leave "{name}"; it needs steps from there.']
    if seen_paths(arm.interval)[chain.recurrent].all(axis=0).any():
        return []
    return [
        f"The steps of arm {arm.name} fall into groups of states that were never seen to be left; "
        "it needs a step between them, or a return time."
    ]


def assumed(arms: Sequence[Arm], chain: UnknownChain) -> list[str]:
    orders = {arm.interval.chain.order for arm in arms if not arm.fault} or {chain.order}
    order = f"of order {min(orders)}" if len(orders) == 1 else "of the order shown for its arm"
    return [
        *assumptions(chain, order),
        "The tests of order and drift did not miss a fault: they can refute, but not confirm.",
    ]


def figure(arms: Sequence[Arm], goal: SelectionGoal) -> Figure:
    hopes = goal.oriented(*ends_of([arm.interval for arm in arms])[:2])[1]
    drawn = [arms[at] for at in np.argsort(-hopes, kind="stable")[:_MOST_DRAWN]]
    drawn.sort(key=lambda arm: arm.interval.estimate, reverse=not goal.minimize)

    def draw(canvas: Any) -> None:
        from mbproof.report.figures.intervals import draw_intervals

        intervals = [None if arm.fault else arm.interval for arm in drawn]
        draw_intervals(
            canvas,
            [str(arm.name) for arm in drawn],
            [(i.lower, i.upper, i.estimate) if i else None for i in intervals],
            [None if arm.fault else arm.narrowing() for arm in drawn],
        )

    some = f"The {len(drawn)} leading arms' intervals"
    which = "Each arm's interval" if len(drawn) == len(arms) else some
    return Figure("intervals", f"{which}, now and as the steps arrived. Dots mark estimates.", draw)
