"""Verifying the chosen parts, and writing them as one section."""

from collections.abc import Collection, Sequence

from mbproof import __version__
from mbproof.appendix.allocation import DIGITS, bandit_of
from mbproof.appendix.bounds import constant_facts, tail_example
from mbproof.appendix.display import display
from mbproof.appendix.family import family_formulas
from mbproof.appendix.lemmas import lemmas_of
from mbproof.errors import InputError, quoted, require_at_most
from mbproof.exact.budget import DEFAULT_SECONDS
from mbproof.exact.family import MAX_STATES
from mbproof.exact.ring import TiltedMatrix
from mbproof.exact.text.page import Typist
from mbproof.model import Model
from mbproof.model.numbers import Exact, to_sympy
from mbproof.report.prose import joined
from mbproof.report.renderers.escape import Tex, latex_text
from mbproof.report.renderers.tex import prefix_of, render
from mbproof.verify.checker.suite import NamedClaim
from mbproof.verify.derivation.model_section import example_values

PARTS = ("family", "constant", "tail")


def appendix_section(
    model: Model,
    name: str,
    parts: Collection[str] = PARTS,
    means: Sequence[Exact] = (),
    claims: Sequence[NamedClaim] = (),
    seconds: float = DEFAULT_SECONDS,
) -> Tex:
    """Labels begin with `name`. What cannot be verified raises `UnverifiedError`."""
    if unknown := [part for part in parts if part not in PARTS]:
        raise InputError(f"no part is called {quoted(unknown[0])}; choose from {', '.join(PARTS)}")
    require_at_most("states in an appendix", model.size, MAX_STATES)
    typist = Typist(TiltedMatrix(model))
    has_symbolic_rewards = any(reward.free_symbols for reward in model.f)
    needs_conditions = bool(means or {"constant", "tail"} & set(parts))
    if needs_conditions and has_symbolic_rewards and not model.has_values:
        raise InputError(
            "which reward is greatest depends on the parameters; give them example values, "
            "or choose --parts family"
        )
    knows_range = model.has_values or not has_symbolic_rewards
    bandit = means and bandit_of(typist, means)
    family = "family" in parts and family_formulas(model, seconds)
    has_constant = "constant" in parts or ("tail" in parts and model.meets_conditions)
    known = ["log_perron", "mean", "variance", "transition", "stationary", *["C*"] * has_constant]
    known += ["theta_of", "conjugate"] if family and family.in_mean else []
    return render(
        "appendix/section.tex",
        model=model,
        typist=typist,
        prefix=prefix_of(name),
        version=__version__,
        display=display,
        is_numbered=model.states == tuple(map(str, range(model.size))),
        values=model.has_values and latex_text(example_values(typist)),
        has_symbolic_rewards=has_symbolic_rewards,
        needs_conditions=needs_conditions,
        ends=knows_range and [typist.short(to_sympy(end)) for end in model.mean_range],
        bandit=bandit,
        digits=DIGITS,
        family=family,
        has_constant=has_constant,
        constant="constant" in parts and constant_facts(typist),
        tail="tail" in parts,
        example="tail" in parts and tail_example(model),
        lemmas=lemmas_of(typist, claims, known),
        listed=joined,
    )
