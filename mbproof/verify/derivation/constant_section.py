"""The section on the constant in a derivation: its text, its checks and its JSON."""

import math
from fractions import Fraction
from typing import Any

import sympy

from mbproof.bounds.enclosure import Enclosure
from mbproof.bounds.sharp import (
    DEFAULT_TOLERANCE,
    Ratio,
    Supremum,
    constant_figure,
    constants,
    stranded_state,
)
from mbproof.bounds.two_state import cross_ratio, explicit_terms, prove_two_state
from mbproof.model import Model
from mbproof.model.numbers import Exact, exact_text, to_ball, to_sympy
from mbproof.report.numbers import number_text
from mbproof.report.renderers.escape import Tex
from mbproof.report.renderers.tex import Part, render
from mbproof.report.verdict import Check, Verdict

_SHOWN_DIGITS = 7
# Enough to keep an enclosure's width, and few enough to be the same on every machine.
_STORED_DIGITS = 10
_LONGEST_EXACT = 40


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

    def stored(supremum: Supremum) -> dict[str, Any]:
        lower, upper = _ends(supremum, _STORED_DIGITS)
        attained = [{"theta": f"{r.theta:.10g}", "x": r.x, "y": r.y} for r in supremum.attained]
        return {"lower": lower, "upper": upper, "attained": attained}

    return {
        "explicit": explicit,
        "sharp": stored(found.sharp),
        "spread": stored(found.spread),
        "failed_conditions": [condition.label for condition in found.failed_conditions],
    }


def constant_section(model: Model, prefix: Tex) -> Part:
    """A \\section whose labels and figure are named from `prefix`."""
    values: dict[str, Any] = {"model": model, "prefix": prefix, "found": None, "formulas": None}
    figures = {}
    if model.size == 2 and model.is_positive and prove_two_state(model).verdict is Verdict.PROVED:
        terms = [sympy.latex(term) for term in explicit_terms(model)]
        listed = r",\allowbreak\ ".join(terms)
        values["formulas"] = {
            "explicit": Tex(listed if len(terms) == 1 else rf"\max\biggl({listed}\biggr)"),
            "k": Tex(sympy.latex(cross_ratio(model))),
        }
    if model.has_values:
        found = constants(model)
        figures["constant"] = constant_figure(model, found).image()
        values |= {
            "found": found,
            "settings": _settings(model),
            "stranded": _stranded(model),
            "explicit": found.witness and _exact_tex(found.explicit),
            "slack": _slack_tex(found.explicit, found.sharp),
            "is_wide": not all(map(_is_narrow, (found.sharp, found.spread))),
            "enclosure": _enclosure_tex,
            "theta": lambda ratio: _number_tex(f"{ratio.theta:.4g}"),
        }
    return Part(render("constant.tex", **values), figures)


def _check(model: Model, name: str, symbol: str, supremum: Supremum) -> Check:
    suffix = f" at {_settings(model)}" if model.parameters else ""
    if stranded := _stranded(model):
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


def _settings(model: Model) -> str:
    return ", ".join(f"{name} = {exact_text(value)}" for name, value in model.parameters.items())


def _stranded(model: Model) -> str | None:
    if (stranded := stranded_state(model)) is None:
        return None
    sign, state = stranded
    extreme = "greatest" if sign > 0 else "least"
    return f"state {model.states[state]} has no step into a state of the {extreme} reward"


def _ratio_text(model: Model, ratio: Ratio) -> str:
    theta = f"{ratio.theta:.4g}".replace("inf", "∞")
    return f"v({model.states[ratio.y]})/v({model.states[ratio.x]}) at θ = {theta}"


def _is_narrow(enclosure: Enclosure) -> bool:
    return enclosure.relative_width <= DEFAULT_TOLERANCE


def _ends(enclosure: Enclosure, digits: int) -> tuple[str, str]:
    return number_text(enclosure.lower, digits, "down"), number_text(enclosure.upper, digits, "up")


def _number_tex(text: str) -> Tex:
    mantissa, _, exponent = text.partition("e")
    power = rf"\times 10^{{{int(exponent)}}}" if exponent else ""
    return Tex(mantissa.replace("inf", r"\infty") + power)


def _enclosure_tex(enclosure: Enclosure) -> Tex:
    lower, upper = map(_number_tex, _ends(enclosure, _SHOWN_DIGITS))
    return Tex(lower if lower == upper else rf"[{lower},\ {upper}]")


def _exact_tex(value: Exact) -> Tex:
    text = exact_text(value)
    if len(text) > _LONGEST_EXACT:
        return Tex(r"{}\approx " + _number_tex(to_ball(value).str(_SHOWN_DIGITS, radius=False)))
    return Tex(text if isinstance(value, Fraction) else sympy.latex(to_sympy(value)))


def _slack_tex(explicit: Exact | None, sharp: Supremum) -> Tex | None:
    """C/C*, where it is known to three digits and they are not 1.00."""
    if explicit is None or not _is_narrow(sharp):
        return None
    slack = f"{float(to_ball(explicit) / sharp.upper):.3g}"
    return None if slack in ("1", "inf") else _number_tex(slack)
