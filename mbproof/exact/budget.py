"""Stopping symbolic work that blows up.

A FLINT call cannot be interrupted, so each large one is sized before it starts.
"""

import time
from typing import Any

from mbproof.errors import InputError
from mbproof.report.numbers import number_text

DEFAULT_SECONDS = 60.0
# In machine words, a term counting as its coefficient and a little more.
MAX_WORDS = 40_000_000
# Products of machine words in one call: some seconds' worth.
_MAX_WORK = 4 * 10**9


class BudgetError(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"{cause}; fix some parameters, give the rewards as fractions on a coarse grid, "
            "or take numbers from `mbproof eval`, PreciseFamily or Family"
        )


class Budget:
    def __init__(self, seconds: float = DEFAULT_SECONDS) -> None:
        self.seconds, self.deadline = seconds, time.monotonic() + seconds
        self.finished = ""

    def check(self, words: int = 0) -> None:
        """`words` is the size of what is held, or about to be made."""
        after = f" after {self.finished}" if self.finished else ""
        if words > MAX_WORDS:
            raise BudgetError(f"the formulas grew too large to hold{after}")
        if time.monotonic() > self.deadline:
            spent = f"its budget of {number_text(self.seconds)} s{after} (--budget raises it)"
            raise BudgetError(f"the symbolic work used up {spent}")

    def multiply(self, left: Any, right: Any) -> Any:
        pairs = len(left) * len(right)
        if pairs > 10_000:
            dense = 1
            for a, b in zip(left.degrees(), right.degrees(), strict=True):
                dense *= int(a + b + 1)
            words = _words_a_term(left) + _words_a_term(right)
            self.check(min(pairs, dense) * words // 4)
            if pairs * words > _MAX_WORK:
                raise BudgetError("the formulas grew too large to multiply")
        return left * right


def size_of(polynomial: Any) -> int:
    """About how many machine words it takes."""
    return len(polynomial) and len(polynomial) * (10 + _words_a_term(polynomial))


def _words_a_term(polynomial: Any) -> int:
    middle = polynomial.coefficient(len(polynomial) // 2)
    return 1 + int(middle.height_bits()) // 64
