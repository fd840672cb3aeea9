"""Evaluating formulas from their printed text alone, so that a slip in printing is caught too."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from flint import arb, arb_poly, ctx, fmpq, fmpz

from mbproof.exact.budget import Budget
from mbproof.exact.expressions.root import largest_root
from mbproof.exact.expressions.stable import refine
from mbproof.exact.ring import nested
from mbproof.exact.text.listing import leaves
from mbproof.files.syntax import parse
from mbproof.model.balls import whole_power
from mbproof.model.numbers import Exact, to_ball
from mbproof.precise.digits import real_of

Values = Callable[[str], Any]
Program = Callable[[Values], Any]

_LONG = 200
_POWER = r"[^\W\d]\w*(?:\^\d+)?"
_TERM = re.compile(rf"(-?)(?=\w)(?:(\d+)(?:/(\d+))?(?:\*(?=\w)|$))?({_POWER}(?:\*{_POWER})*)?")
_ARGUMENTS = {"kl_rate": ("theta", "lam"), "kl_mean": ("mu_1", "mu_2"), "explicit_constant": ()}
_ARGUMENTS |= dict.fromkeys(("theta_of", "transition_of", "conjugate"), ("mu",))


@dataclass(frozen=True)
class PrintedFormulas:
    """`symbols` names θ, λ and the means. A name in `roots` is its definition's largest root."""

    symbols: dict[str, str]
    definitions: dict[str, str]
    roots: frozenset[str]
    formulas: dict[str, Any]


class PrintedFamily:
    """Has a method for each formula, which returns mpmath numbers with `digits` right digits."""

    def __init__(
        self, printed: PrintedFormulas, parameters: Mapping[str, Exact], digits: int, budget: Budget
    ) -> None:
        self.printed, self.parameters, self.budget = printed, parameters, budget
        self.bits = digits * 10 // 3 + 4
        self.compiled = cache(_compile)
        self.values_at = cache(self._values_at)

    def __getattr__(self, key: str) -> Callable[..., Any]:
        formula = self.printed.formulas[key]
        names = [self.printed.symbols[role] for role in _ARGUMENTS.get(key, ("theta",))]
        return lambda *point: self._evaluate(formula, tuple(zip(names, point, strict=True)))

    def _evaluate(self, formula: Any, point: tuple[tuple[str, Exact], ...]) -> Any:
        def attempt() -> tuple[list[arb], list[arb]]:
            self.budget.check()
            values, steps = self.values_at(point, ctx.prec)
            return [arb(self.compiled(text)(values)) for text in leaves(formula)], steps

        balls = iter(refine(attempt, self.bits))
        return nested(lambda _: real_of(next(balls)), formula)

    def _values_at(
        self, point: tuple[tuple[str, Exact], ...], precision: int
    ) -> tuple[Values, list[arb]]:
        """The values of names at the current `precision`, and a list of those worked out so far."""
        given = {name: to_ball(exact) for name, exact in (*self.parameters.items(), *point)}
        given, steps = {"1": arb(1), "pi": arb.pi()} | given, list(given.values())

        def value(name: str) -> arb:
            if name in given:
                return given[name]
            self.budget.check()
            program = self.compiled(self.printed.definitions[name])
            if name in self.printed.roots:
                in_root = _monomials(
                    lambda other: arb_poly([0, 1]) if other == name else values(other)
                )
                steps.append(largest_root(program(in_root).coeffs()[-2::-1]))
            else:
                steps.append(arb(program(values)))
            return steps[-1]

        values = _monomials(value)
        return values, steps


def _monomials(of_name: Values) -> Values:
    """Extends the values of names to products such as "z^2*rho", working each out once."""

    @cache
    def value(text: str) -> Any:
        rest, _, last = text.rpartition("*")
        if rest:
            return value(rest) * value(last)
        base, _, exponent = last.partition("^")
        return whole_power(value(base), int(exponent)) if exponent else of_name(text)

    return value


def _compile(text: str) -> Program:
    if text.startswith("Max("):
        options = [_compile(option) for option in text[4:-1].split(",")]
        return lambda values: max((arb(option(values)) for option in options), key=arb.mid)
    if len(text) > _LONG and "(" not in text and (terms := _terms(text)):
        return lambda values: sum([values(name) * arb(coefficient) for coefficient, name in terms])
    program: Program = parse(text, _Programs())
    return program


def _terms(text: str) -> list[tuple[Any, str]] | None:
    """A long polynomial's coefficients and monomials, read far faster than by the grammar."""
    terms = []
    for term in text.replace("- ", "-").replace(" + ", " ").split(" "):
        if not (match := _TERM.fullmatch(term)):
            return None
        sign, top, bottom, monomial = match.groups()
        terms.append((fmpq(fmpz(sign + (top or "1")), fmpz(bottom or "1")), monomial or "1"))
    return terms


class _Programs:
    """Text is parsed once, into a function that runs at each point and precision."""

    def number(self, digits: str) -> Program:
        exact = fmpz(digits)
        return lambda values: arb(exact)

    def name(self, name: str) -> Program:
        return lambda values: values(name)

    def call(self, function: str, argument: Program) -> Program:
        return lambda values: getattr(argument(values), function)()

    def add(self, terms: list[Program]) -> Program:
        return lambda values: sum(term(values) for term in terms)

    def multiply(self, left: Program, right: Program) -> Program:
        return lambda values: left(values) * right(values)

    def power(self, base: Program, exponent: Program) -> Program:
        def program(values: Values) -> Any:
            order = exponent(values)
            if order.is_integer():
                return whole_power(base(values), int(order.unique_fmpz()))
            return base(values) ** order

        return program
