"""Replacing the names in a formula by what they stand for."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import sympy

from mbproof.errors import InputError
from mbproof.exact.expressions.stable import Stable, distinct_parts
from mbproof.exact.ring import Expr, TiltedMatrix, nested
from mbproof.exact.tidy import substitute


class Expansion:
    """Names in `given` have that value, and the others are written out by their `definitions`."""

    def __init__(
        self, tilt: TiltedMatrix, definitions: Mapping[Expr, Any], given: Mapping[Expr, Expr]
    ) -> None:
        self.tilt, self.definitions, self.given = tilt, {**tilt.meanings, **definitions}, given
        self.value = cache(self._value)

    def _value(self, name: Expr) -> Expr:
        if name in self.given or name not in self.definitions:
            return self.given.get(name, name)
        return self.expand(self.definitions[name])

    def expand(self, formula: Any) -> Expr:
        values = {name: self.value(name) for name in self.tilt.symbols_in(formula)}
        if isinstance(formula, sympy.Expr):
            return substitute(formula, values)
        return self.tilt.expression(formula, [values.get(name, name) for name in self.tilt.symbols])

    def __call__(self, formula: Any) -> Expr:
        if isinstance(formula, list):
            return sympy.ImmutableMatrix(nested(self, formula))
        return defined(self.expand(formula))


def defined(formula: Expr) -> Expr:
    if any(part is sympy.nan or part is sympy.zoo for part in distinct_parts(formula)):
        raise InputError(
            "that mean is an end of the range, and which end depends on the rewards' parameters; "
            "fix them, or take a limit"
        )
    return Stable(formula)
