"""The family in terms of its mean, where a closed form is found."""

from mbproof.exact.budget import Budget
from mbproof.exact.formulas import Formulas, MeanFormulas
from mbproof.exact.means import elimination, two_states
from mbproof.report.verdict import Check


def derive_mean_formulas(formulas: Formulas) -> MeanFormulas | None:
    model = formulas.tilt.model
    derive = two_states.derive if model.size == 2 and model.is_positive else elimination.derive
    return derive(formulas)


def prove_mean_formulas(formulas: Formulas, means: MeanFormulas, budget: Budget) -> Check:
    prove = two_states.prove if means.transition else elimination.prove
    return prove(formulas, means, budget)
