"""Exact values, formulas, vectors and matrices as `Math`, whichever tier they come from."""

from fractions import Fraction
from functools import partial
from typing import Any

from mbproof.report.blocks import Equations, Math
from mbproof.report.numbers import number, number_text

# Past this many rows, columns or characters, the rest is left out.
MAX_SIDE = 12
_MAX_LENGTH = 1500
_MAX_FRACTION_BITS = 64
_DIGITS = 10

# How each quantity of a family is written.
SYMBOLS = {
    "perron_root": Math("ρ(θ)", r"\rho(\theta)"),
    "log_perron": Math("A(θ)", r"A(\theta)"),
    "mean": Math("μ(θ)", r"\mu(\theta)"),
    "variance": Math("A″(θ)", r"A''(\theta)"),
    "stationary": Math("π_θ", r"\pi_\theta"),
    "left_vector": Math("u_θ", r"u_\theta"),
    "right_vector": Math("v_θ", r"v_\theta"),
    "transition": Math("P_θ", r"P_\theta"),
    "kl_rate": Math("D(θ‖λ)", r"D(\theta\,\|\,\lambda)"),
    "theta_of": Math("θ(μ)", r"\theta(\mu)"),
    "transition_of": Math("P_μ", r"P_\mu"),
    "conjugate": Math("A*(μ)", r"A^*(\mu)"),
    "kl_mean": Math("D(μ₁‖μ₂)", r"D(\mu_1\,\|\,\mu_2)"),
    "explicit_constant": Math("C", "C"),
}


def value(shown: Any) -> Math:
    """A number or a SymPy formula, or a vector or matrix of them. Short fractions stay exact."""
    if hasattr(shown, "tolist"):
        shown = shown.tolist()
    if isinstance(shown, Math):
        return shown
    if isinstance(shown, list | tuple):
        return _array(shown)
    if isinstance(shown, Fraction):
        sign, (top, bottom) = "-" * (shown < 0), abs(shown).as_integer_ratio()
        if max(top, bottom).bit_length() <= _MAX_FRACTION_BITS:
            latex = rf"\frac{{{top}}}{{{bottom}}}" if bottom > 1 else str(top)
            return Math(str(shown), sign + latex)
    if hasattr(shown, "free_symbols"):
        import sympy

        order = "old" if shown.is_Add and shown.is_polynomial() else None  # 1 − a − b
        if len(latex := sympy.latex(shown, order=order)) > _MAX_LENGTH:
            return Math("(too long to show)", r"\text{(too long to show)}")
        return Math(sympy.sstr(shown, order=order), latex)
    return number(shown, _DIGITS)


def equations(*lines: tuple[str, str, Any]) -> Equations:
    """Each line is a name as plain text, the name as LaTeX, and its `value`, or None to omit it."""
    known = [(Math(plain, latex), value(x)) for plain, latex, x in lines if x is not None]
    return Equations([(name, Math(f"= {x.plain}", f"= {x.latex}")) for name, x in known])


def _array(entries: Any) -> Math:
    rows = [row if isinstance(row, list | tuple) else [row] for row in entries]
    if all(len(row) == 1 for row in rows):
        rows = [[row[0] for row in rows]]
    shown = [entry for row in rows[:MAX_SIDE] for entry in row[:MAX_SIDE]]
    show = partial(number, digits=_DIGITS) if _are_decimals(shown) else value
    cells = [
        [show(entry) for entry in row[:MAX_SIDE]] + [Math("…", r"\cdots")] * (len(row) > MAX_SIDE)
        for row in rows[:MAX_SIDE]
    ]
    if len(rows) > MAX_SIDE:
        cells.append([Math("⋮", r"\vdots")] * len(cells[0]))
    widths = [max(len(cell.plain) for cell in column) for column in zip(*cells, strict=True)]
    plain = (
        "[" + "  ".join(cell.plain.rjust(n) for cell, n in zip(row, widths, strict=True)) + "]"
        for row in cells
    )
    body = r" \\[3pt] ".join(" & ".join(cell.latex for cell in row) for row in cells)
    # LaTeX's pmatrix stops at ten columns.
    latex = rf"\left(\begin{{array}}{{{'c' * max(len(widths), 1)}}} {body} \end{{array}}\right)"
    return Math("\n".join(plain), latex)


def _are_decimals(entries: list[Any]) -> bool:
    """Whether they read better as decimals, as 971/1000 does, and stay exact."""
    return all(
        isinstance(entry, Fraction) and Fraction(number_text(entry, _DIGITS)) == entry
        for entry in entries
    ) and any(entry.denominator > 10 for entry in entries)
