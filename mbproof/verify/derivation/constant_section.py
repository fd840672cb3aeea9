"""The section on the constant in a derivation: its text, its checks and its JSON."""

import math
from typing import Any

import sympy

from mbproof.bounds.enclosure import Enclosure
from mbproof.bounds.sharp import (
    DEFAULT_TOLERANCE,
    Ratio,
    SupremumBounds,
    constant_figure,
    constants,
    stranded_state,
)
from mbproof.bounds.two_state import cross_ratio, explicit_terms, prove_two_state
from mbproof.exact.text.page import Typist
from mbproof.model import Model
from mbproof.model.graph import state_label
from mbproof.model.loading import settings_of
from mbproof.model.numbers import Exact, exact_text, to_ball, to_sympy
from mbproof.report.blocks import Equations, Math
from mbproof.report.numbers import interval, number, number_text
from mbproof.report.renderers.escape import Tex, latex_text
from mbproof.report.renderers.latex import latex
from mbproof.report.renderers.tex import TexPart, render
from mbproof.report.verdict import Check, Verdict
from mbproof.verify.derivation.model_section import example_values

_SHOWN_DIGITS = 7
# Enough to keep an enclosure's width, and few enough to be the same on every machine.
_STORED_DIGITS = 10


def constant_checks(model: Model) -> tuple[Check, ...]:
    """What is known of C* and Γ: for all values of the parameters, then at the model's own."""
    checks = [prove_two_state(model)] if model.size == 2 and model.is_positive else []
    if model.has_values:
        found = constants(model)
        checks += [
            _check(model, "sharp constant", "C*", found.sharp),
            _check(model, "spread", "Γ", found.spread),
        ]
    return tuple(checks)


def constants_json(model: Model) -> dict[str, Any] | None:
    """None if a parameter has no value. Numbers are text, and ends are rounded outward."""
    if not model.has_values:
        return None
    found = constants(model)
    explicit = None
    if found.witness:
        states = dict(zip("xyz", found.witness, strict=True))
        explicit = {"value": exact_text(found.explicit), **states}

    def stored(supremum: SupremumBounds) -> dict[str, Any]:
        lower, upper = _ends(supremum, _STORED_DIGITS)
        attained = [
            {"theta": number_text(r.theta, 10), "x": r.x, "y": r.y} for r in supremum.attained
        ]
        return {"lower": lower, "upper": upper, "attained": attained}

    return {
        "explicit": explicit,
        "sharp": stored(found.sharp),
        "spread": stored(found.spread),
        "failed_conditions": [condition.label for condition in found.failed_conditions],
    }


def closed_constant(model: Model) -> Any:
    """C* as a formula, where that is proved; else None."""
    if model.size == 2 and model.is_positive and prove_two_state(model).verdict is Verdict.PROVED:
        return sympy.Max(*explicit_terms(model), evaluate=not model.parameters)
    return None


def constant_section(typist: Typist, prefix: Tex) -> TexPart:
    """A \\section whose labels and figure are named from `prefix`."""
    model, formulas, found, figures = typist.tilt.model, [], None, {}
    if (greatest := closed_constant(model)) is not None:
        k = typist.symbol("k").latex
        formulas = [
            *(typist.lines(Math("C* = C", "C^* = C"), greatest) or ()),
            *(typist.lines(typist.symbol("k"), cross_ratio(model)) or ()),
            (Math("Γ", r"\Gamma"), Math("= max(k, 1/k)", rf"= \max({k}, 1/{k})")),
        ]
    if model.has_values:
        found = constants(model)
        figures["constant"] = constant_figure(model, found).image()
    text = render(
        "constant.tex",
        model=model,
        prefix=prefix,
        formulas=latex([Equations(formulas)]).text,
        found=found,
        settings=found and latex_text(example_values(typist)),
        stranded=found and stranding(model),
        explicit=found and found.witness and typist.short(to_sympy(found.explicit)),
        slack=found and _slack(found.explicit, found.sharp),
        is_wide=found and not all(map(_is_narrow, (found.sharp, found.spread))),
        enclosure=lambda ends: interval(ends.lower, ends.upper, _SHOWN_DIGITS),
        number=number,
    )
    return TexPart(text, figures)


def _check(model: Model, name: str, symbol: str, supremum: SupremumBounds) -> Check:
    suffix = f" at {', '.join(settings_of(model))}" if model.parameters else ""
    if stranded := stranding(model):
        return Check(name, f"{symbol} = ∞{suffix}", Verdict.PROVED, stranded)
    lower, upper = _ends(supremum, _SHOWN_DIGITS)
    where = " times ".join(_ratio_text(model, ratio) for ratio in supremum.attained)
    if supremum.upper == math.inf:
        failed = [condition.failure for condition in model.failed_conditions]
        evidence = "; ".join([*failed, f"{where} is at least {lower}; no upper bound was proved"])
        return Check(name, f"{symbol} has a usable bound{suffix}", Verdict.UNDECIDED, evidence)
    claim = f"{symbol} = {lower}" if lower == upper else f"{lower} ≤ {symbol} ≤ {upper}"
    evidence = f"enclosed over all θ; the lower end is reached by {where}"
    return Check(name, claim + suffix, Verdict.CERTIFIED, evidence)


def stranding(model: Model) -> str | None:
    """Why C* is infinite, if a state cannot reach an extreme reward in one transition."""
    if (stranded := stranded_state(model)) is None:
        return None
    sign, state = stranded
    extreme = "greatest" if sign > 0 else "least"
    name = state_label(model.states, state)
    return f"state {name} has no transition to a state of {extreme} reward"


def _ratio_text(model: Model, ratio: Ratio) -> str:
    theta = number_text(ratio.theta, 4).replace("inf", "∞")
    return f"v({model.states[ratio.y]})/v({model.states[ratio.x]}) at θ = {theta}"


def _is_narrow(enclosure: Enclosure) -> bool:
    return enclosure.relative_width <= DEFAULT_TOLERANCE


def _ends(enclosure: Enclosure, digits: int) -> tuple[str, str]:
    return number_text(enclosure.lower, digits, "down"), number_text(enclosure.upper, digits, "up")


def _slack(explicit: Exact | None, sharp: SupremumBounds) -> Math | None:
    """C/C*, where it is known to three digits and they are not 1.00."""
    if explicit is None or not _is_narrow(sharp):
        return None
    slack = number(to_ball(explicit) / sharp.upper, 3)
    return None if slack.plain == "1" else slack
