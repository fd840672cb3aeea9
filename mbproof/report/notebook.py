"""Models, families and results as the mathematics that notebooks render."""

import math
import re
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any

# Past this many rows, columns or characters, the rest is left out.
_MAX_SIDE = 12
_MAX_LENGTH = 1500
_DIGITS = 10

Rows = list[tuple[str, str]]
_SIGNS = {sign: "\\" + sign for sign in "#$%&_{}"} | {
    "\\": r"\backslash ",
    "^": r"\hat{}",
    "~": r"\sim ",
    "<": r"\lt ",
    ">": r"\gt ",
}


def notebook_latex(value: Any) -> str:
    # By name, so that showing one tier's result loads no other tier.
    layout = next(_LAYOUTS[c.__name__] for c in type(value).__mro__ if c.__name__ in _LAYOUTS)
    lines = r" \\[4pt] ".join(f"{left} & {right}" for left, right in layout(value))
    return rf"$$\begin{{aligned}} {lines} \end{{aligned}}$$"


def _text(text: object) -> str:
    """MathJax and KaTeX disagree on escapes inside \\text, so special signs stand outside it."""
    pieces = re.split(r"([\\#$%&_{}^~<>])", " ".join(str(text).split()))
    return "".join(_SIGNS.get(piece, rf"\text{{{piece}}}") for piece in pieces if piece)


def _math(value: Any) -> str:
    """A number, a formula, or a vector or matrix of them, from any tier."""
    if hasattr(value, "upper") and hasattr(value, "lower") and not isinstance(value, str):
        ends = (_decimal(end, digits=17) for end in dict.fromkeys((value.lower, value.upper)))
        return r"\left[" + r",\ ".join(ends) + r"\right]"
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return _array(value)
    if isinstance(value, Fraction) and value.denominator.bit_length() < 64 and abs(value) < 1e18:
        sign, (top, bottom) = "-" * (value < 0), abs(value).as_integer_ratio()
        return sign + (rf"\frac{{{top}}}{{{bottom}}}" if bottom > 1 else str(top))
    if hasattr(value, "free_symbols"):
        import sympy

        return _unless_long(sympy.latex(value))
    return str(value) if isinstance(value, int) else _decimal(value)


def _decimal(value: Any, digits: int = _DIGITS) -> str:
    import mpmath

    if isinstance(value, float) and math.isfinite(value) and digits > _DIGITS:
        text = repr(value)
    else:
        text = mpmath.nstr(mpmath.mpmathify(value), digits).lstrip("+")
    mantissa, _, exponent = text.partition("e")
    power = rf" \times 10^{{{int(exponent)}}}" if exponent else ""
    return mantissa.replace("inf", r"\infty").removesuffix(".0") + power


def _unless_long(latex: str) -> str:
    return latex if len(latex) <= _MAX_LENGTH else _text("(too long to show)")


def _array(values: Any) -> str:
    rows = [row if isinstance(row, list | tuple) else [row] for row in values]
    if all(len(row) == 1 for row in rows):
        rows = [[row[0] for row in rows]]
    lines = [
        " & ".join(_clipped(map(_math, row[:_MAX_SIDE]), row, r"\cdots"))
        for row in rows[:_MAX_SIDE]
    ]
    body = r" \\ ".join(_clipped(lines, rows, r"\vdots"))
    # LaTeX's pmatrix stops at ten columns.
    columns = "c" * min(max(map(len, rows), default=1), _MAX_SIDE + 1)
    return rf"\left(\begin{{array}}{{{columns}}} {body} \end{{array}}\right)"


def _clipped(shown: Iterable[str], whole: Any, dots: str) -> list[str]:
    return [*shown, dots] if len(whole) > _MAX_SIDE else list(shown)


def _equations(*pairs: tuple[str, Any]) -> Rows:
    return [(left, f"= {_math(value)}") for left, value in pairs if value is not None]


def _model(model: Any) -> Rows:
    P = model.symbolic_P if model.size <= _MAX_SIDE or not model.has_values else model.float_P
    rows = _equations(("P", P), ("f", model.symbolic_f))
    if model.states != tuple(map(str, range(model.size))):
        names = _clipped(map(_text, model.states[:_MAX_SIDE]), model.states, r"\ldots")
        rows.append((_text("states"), r":\ " + r",\ ".join(names)))
    return rows


def _numeric_family(family: Any) -> Rows:
    member = r"= \frac{P(x,y)\, e^{\theta f(y)}\, v_\theta(y)}{\rho(\theta)\, v_\theta(x)}"
    values = [(_math(family.model.symbols[k]), v) for k, v in family.model.parameters.items()]
    return [(r"P_\theta(x,y)", member), *_model(family.model), *_equations(*values)]


def _exact_family(family: Any) -> Rows:
    from mbproof.exact.text.notation import Notation, relation

    listing = family.listing
    latex = Notation(listing.tilt)
    shown = {"log_perron": r"A(\theta)", "mean": r"\mu(\theta)", "stationary": r"\pi_\theta"}
    shown |= {"transition": r"P_\theta"}
    rows = [(left, f"= {_unless_long(latex(listing.formulas[k]))}") for k, left in shown.items()]
    for name in listing.needed_by([listing.formulas[key] for key in shown]):
        value = _unless_long(latex(listing.definitions[name]))
        rows.append((latex(name), f"{relation(listing, name)} {value}"))
    return rows


def _member(member: Any) -> Rows:
    return _equations(
        (r"\theta", member.theta),
        (r"A(\theta)", member.log_perron),
        (r"\mu(\theta)", member.mean),
        (r"A''(\theta)", member.variance),
        (r"\pi_\theta", member.stationary),
        (r"P_\theta", member.transition),
    )


def _checks(checks: Iterable[Any]) -> Rows:
    return [(_text(check.verdict), r":\ " + _text(check.statement)) for check in checks]


def _audit(audit: Any) -> Rows:
    rows = _checks(audit.checks)
    if audit.departure:
        rows.append((_text("first departure"), r":\ " + _text(audit.departure.statement)))
    rows += [(_text("hint"), r":\ " + _text(hint)) for hint in audit.hints]
    return rows + _equations(("t", audit.pulls), (_text("least ") + r"\ \delta", audit.least_delta))


def _constants(found: Any) -> Rows:
    enclosed = [("C^*", found.sharp), (r"\Gamma", found.spread)]
    return _equations(("C", found.explicit)) + [(left, rf"\in {_math(e)}") for left, e in enclosed]


def _tail_bound(bound: Any) -> Rows:
    if bound.why_not:
        return [(_text(bound.name), r":\ " + _text(f"not applicable: {bound.why_not}"))]
    count = rf"\binom{{n + {bound.degree}}}{{{bound.degree}}}" if bound.degree else ""
    formula = rf"{_math(bound.prefactor)}\, {count} \exp(-{_math(bound.rate)}\, n)"
    return [(_text(bound.name), r":\ " + formula)]


def _simulation(simulation: Any) -> Rows:
    return _equations(
        (_text("runs"), simulation.runs),
        (_text("undecided"), simulation.undecided),
        (_text("errors"), simulation.errors),
        (r"\bar\tau", simulation.mean_stopping_time),
        (r"T^* \log(1/\delta)", simulation.asymptotic_bound),
        (_text("shares"), simulation.shares),
        ("w^*", simulation.weights),
    )


_LAYOUTS: dict[str, Callable[[Any], Rows]] = {
    "Model": _model,
    "ExactFamily": _exact_family,
    "PreciseFamily": _numeric_family,
    "Family": _numeric_family,
    "Member": _member,
    "Check": lambda check: [*_checks([check]), ("", r"\quad " + _text(check.evidence))],
    "Derivation": lambda found: _exact_family(found.family) + _checks(found.checks),
    "Verification": lambda found: _checks(found.findings),
    "Audit": _audit,
    "Constants": _constants,
    "Enclosure": lambda enclosure: [("", _math(enclosure))],
    "TailBound": _tail_bound,
    "Allocation": lambda a: _equations(("w^*", a.weights), ("T^*", a.characteristic_time)),
    "Simulation": _simulation,
}
