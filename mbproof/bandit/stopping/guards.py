"""Checks run before reporting an answer about real data."""

from dataclasses import dataclass

from mbproof.bandit.rule import Rule
from mbproof.bandit.stopping.fit import FALSE_ALARMS, Fit
from mbproof.errors import InputError
from mbproof.model import Model
from mbproof.report.numbers import number

OUTCOMES = ("answered", "undecided", "misfit")
MISFIT_CAUSES = "Either the generator is wrong, or rewards are missing or out of order."


@dataclass(frozen=True)
class Conclusion:
    """How a run ended: `outcome` is "answered", "undecided" (at its cap) or "misfit".

    `guaranteed` says whether the error is proved to be at most δ, given the `assumptions`.
    """

    outcome: str
    best_arm: int | None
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
    if fit.unmoved:
        arms = ", ".join(map(str, fit.unmoved[:5])) + (", …" if fit.unmoved[5:] else "")
        return (
            f"in doubt: the state of arm{'s' * (len(fit.unmoved) > 1)} {arms} never changed, which "
            "is also how an arm looks that is stickier than the family, and no test can tell"
        )
    return (
        f"a test with false alarms under {number(FALSE_ALARMS)} found no misfit, "
        "though a short run can hide one"
    )
