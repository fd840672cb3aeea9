"""Formulas as plain text for any algebra system, and the order in which terms read best."""

from collections.abc import Callable
from typing import Any

import sympy
from sympy.printing.str import StrPrinter

from mbproof.exact.listing import Renamed
from mbproof.exact.ring import Expr, Tilt, to_fmpq


def reading_order(tilt: Tilt, total: Expr) -> list[Expr]:
    """The terms of a sum: the root, numbers, parameters, the rest by their size, then radicals."""
    parameters = set(tilt.model.symbols.values())
    radicals = {tilt.name("R"), tilt.name("s")}

    def place(term: Expr) -> tuple[Any, ...]:
        factors = set(sympy.Mul.make_args(term))
        grows = [power.exp.as_coeff_Mul()[0] for power in term.atoms(sympy.exp)]
        return (
            tilt.root not in factors,
            bool(factors & radicals) or any(f.is_Pow and f.exp is sympy.S.Half for f in factors),
            not term.is_number,
            not term.free_symbols <= parameters,
            not term.is_Pow,
            max((abs(rate) for rate in grows), default=0),
            len(term.name) if term.is_Symbol and term.name[-1].isdigit() else 0,  # b_2, then b_10
            sympy.default_sort_key(term.as_coeff_Mul()[1]),
        )

    terms = sorted(total.args, key=place)
    first = next((term for term in terms if not term.as_coeff_Mul()[0].is_negative), terms[0])
    terms.remove(first)
    return [first, *terms]


def write_polynomial(
    tilt: Tilt, value: Any, power: Callable[[Expr, int], str], term: Callable[[Any, list[str]], str]
) -> str:
    """A large polynomial, term by term; a SymPy expression of it would cost 50 times as much."""
    value = value if isinstance(value, Renamed) else Renamed(value, tilt.symbols)
    powers = [
        [power(symbol, k) for k in range(int(degree) + 1)]
        for symbol, degree in zip(value.symbols, value.polynomial.degrees(), strict=True)
    ]
    pieces = []
    for exponents, coefficient in value.polynomial.terms():
        factors = [written[k] for written, k in zip(powers, map(int, exponents), strict=True) if k]
        pieces += ["-" if coefficient < 0 else "+", term(abs(coefficient), factors[::-1])]
    return " ".join(pieces).removeprefix("+ ") or "0"


def plain_text(tilt: Tilt, value: Any) -> str:
    """Uses only + - * / ^, sqrt, exp, log and Max."""
    if isinstance(value, sympy.Basic):
        return str(_TextPrinter(tilt).doprint(value)).replace("**", "^")
    return write_polynomial(
        tilt,
        value,
        lambda symbol, k: symbol.name if k == 1 else f"{symbol.name}^{k}",
        lambda size, factors: "*".join(factors if size == 1 and factors else [str(size), *factors]),
    )


class _TextPrinter(StrPrinter):  # type: ignore[misc]
    def __init__(self, tilt: Tilt) -> None:
        super().__init__()
        self.tilt = tilt

    def _as_ordered_terms(self, expr: Expr, order: Any = None) -> list[Expr]:
        return reading_order(self.tilt, expr)

    def _print_Rational(self, expr: Expr) -> str:
        return str(to_fmpq(expr))  # Python's own `str` stops at 4,300 digits

    _print_Integer = _print_Rational

    def _print_Exp1(self, expr: Expr) -> str:
        return "exp(1)"
