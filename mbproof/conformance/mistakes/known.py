"""A known mistake and the numbers that it gives, from which come flags and diagnoses."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mbproof.conformance.vectors.oracle import Oracle

Formula = Callable[..., Any]


@dataclass(frozen=True)
class Mistake:
    """`formula(oracle, method, *args)` is what code with this mistake returns."""

    flag: str
    methods: tuple[str, ...]
    explanation: str
    formula: Formula

    def result(self, oracle: Oracle, method: str, args: list[Any]) -> Any:
        """None where such code would break down."""
        try:
            with np.errstate(all="raise", under="ignore"):
                return self.formula(oracle, method, *args)
        except (ValueError, ArithmeticError):
            return None


class Mistakes(list[Mistake]):
    """In the order in which they are tried."""

    def add(self, flag: str, methods: str, explanation: str) -> Callable[[Formula], Formula]:
        def register(formula: Formula) -> Formula:
            self.append(Mistake(flag, tuple(methods.split()), explanation, formula))
            return formula

        return register
