"""How a live run ends: what may be said, and on which assumptions."""

from dataclasses import dataclass, replace
from typing import Any

from mbproof.bandit.live.fit import FALSE_ALARMS, Fit
from mbproof.bandit.rule import Rule
from mbproof.errors import InputError, counted
from mbproof.inference.comparison.result import Comparison
from mbproof.model import Model
from mbproof.report.numbers import number

OUTCOMES = ("answered", "undecided", "misfit", "unconfirmed")
MISFIT_CAUSES = "Either the generator is wrong, or rewards are missing or out of order."


@dataclass(frozen=True)
class Conclusion:
    """How a run ended: `outcome` is "answered", "undecided" (at its cap), "misfit" (the data refute
    an assumption) or "unconfirmed" (Track-and-Stop named an arm, but the intervals do not).

    `guaranteed` says whether the error is proved to be at most δ, given the `assumptions`.
    """

    outcome: str
    best_arm: Any  # an arm, a tuple of the top few, or None
    pulls: int
    statement: str
    guaranteed: bool = False
    assumptions: tuple[str, ...] = ()
    fit: Fit | None = None

    def __str__(self) -> str:
        lead = [self.statement, "This assumes that:"] if self.assumptions else [self.statement]
        return "\n".join([*lead, *(f"- {assumption}" for assumption in self.assumptions)])


def require_stated_generator(model: Model) -> None:
    """The guarantee holds for the true generator only, and an example is nobody's."""
    if model.uses_example_values:
        names = ", ".join(map(str, model.parameters))
        raise InputError(
            f"{model.name} has example values for {names}, and real arms from another family get "
            "confident wrong answers; state yours with load(name, parameters=...) or --set"
        )


def conclude(
    model: Model, rule: Rule, pulls: int, answer: int | None, fit: Fit | None
) -> Conclusion:
    """What may be said when the stopping rule names `answer`, or nothing, after `pulls` pulls."""
    if fit is not None and fit.misfit:
        statement = f"No answer after {pulls:,} pulls: {fit.misfit}. {MISFIT_CAUSES}"
        statement += " `BestArm` needs no generator."
        return Conclusion("misfit", None, pulls, statement, fit=fit)
    if answer is None:
        statement = f"Undecided after {pulls:,} pulls: no arm is yet shown to be the best."
        return Conclusion("undecided", None, pulls, statement, fit=fit)
    unproved = rule.why_unproved(model)
    risk = f"The rule errs with probability at most {number(rule.delta)}"
    if unproved:
        risk = f"Its error is not proved to be at most {number(rule.delta)}: {unproved}"
    statement = f"Arm {answer} has the highest mean, after {pulls:,} pulls. {risk}."
    assumptions = assumptions_of(model, fit)
    return Conclusion("answered", answer, pulls, statement, not unproved, assumptions, fit)


def notes_of(comparison: Comparison) -> str:
    """Why the intervals give no answer, and what would settle it."""
    return " ".join(comparison.to_dict()["notes"])


def conclude_from(comparison: Comparison, pulls: int, rested: bool = True) -> Conclusion:
    """What may be said on the strength of the intervals alone."""
    found, goal, best = comparison.to_dict(), comparison.goal, comparison.best
    if best is None:
        is_open = comparison.status == "undecided"
        lead = f"{'Undecided' if is_open else 'No answer'} after {counted(pulls, 'pull')}."
        statement = " ".join([lead, *found["notes"]])
        return Conclusion("undecided" if is_open else "misfit", None, pulls, statement)
    extreme = "lowest" if goal.minimize else "highest"
    claim = f"Arm {best} has the {extreme} mean"
    if goal.top > 1:
        claim = f"Arms {', '.join(map(str, best))} have the {extreme} means"
    if goal.epsilon:
        claim += f", to within {number(goal.epsilon)}"
    risk = f"The intervals err with probability at most {number(comparison.delta)}."
    statement = " ".join([f"{claim}, after {pulls:,} pulls.", risk, *found["notes"]])
    assumptions = (
        *(text[0].lower() + text[1:].rstrip(".") for text in found["assumptions"]),
        "the arms are independent" + ", and an arm moves only when pulled" * bool(rested),
        "every pull was reported, once and in order, and chosen before it was seen",
    )
    return Conclusion("answered", best, pulls, statement, True, assumptions)


def confirm(claimed: Conclusion, stop: int, comparison: Comparison) -> Conclusion:
    """The answer that Track-and-Stop reached after `stop` pulls, if the intervals give it too."""
    found = conclude_from(comparison, claimed.pulls)
    if found.best_arm == claimed.best_arm:
        return replace(found, fit=claimed.fit)
    reason = notes_of(comparison)
    if found.best_arm is not None:
        reason = f"They show arm {found.best_arm} to be the best."
    elif found.outcome == "undecided":
        reason += " A greater max_pulls goes on; `BestArm` also takes an epsilon or a return time."
    statement = (
        f"Unconfirmed after {claimed.pulls:,} pulls. The rule named arm {claimed.best_arm} after "
        f"{stop:,}, but the intervals, which need no generator, do not. {reason}"
    )
    return Conclusion("unconfirmed", None, claimed.pulls, statement, fit=claimed.fit)


def assumptions_of(model: Model, fit: Fit | None) -> tuple[str, ...]:
    """What the guarantee of an answer rests on."""
    return (
        f"every arm is a member of the family that {model.name} generates ({_how_tested(fit)})",
        "the arms are independent, and an arm moves only when pulled",
        "every pull was reported, once and in order",
        "each arm was chosen before its reward was seen",
    )


def _how_tested(fit: Fit | None) -> str:
    if fit is None:
        return "not tested, since the rewards do not identify the states"
    return (
        f"a test with false alarms under {number(FALSE_ALARMS)} found no misfit, "
        "though a short run can hide one"
    )
