"""The symbols that formulas introduce, none of which resembles a parameter of the user's."""

import re
from collections.abc import Iterable
from itertools import chain, count
from typing import Any

import sympy

from mbproof.report.renderers.escape import GREEK

# The family's own variables keep their names unless a parameter has exactly that one.
VARIABLES = {"theta": "tilt", "lam": "other", "mu": "mean"}
_LETTERS = "z r rho R phi psi Psi N nu chi c k s j t g h w i delta tau B"
_SPARE = "xi zeta eta omega kappa sigma d q p gamma beta alpha a b"
_SPARE_CAPITALS = "Q W G H L Z Y V"


def stem(name: str) -> str:
    """What a reader sees first: "p" in p_on and P12, and "rho" in ρ1."""
    letters = re.split(r"[_\d]", name.lstrip("_"))[0]
    return GREEK.get(letters, letters).lstrip("\\").removeprefix("var").lower()


class Names:
    """Called with the usual name, such as "z_1", it gives the symbol that this model can use."""

    def __init__(self, parameters: Iterable[str]) -> None:
        self.parameters = set(parameters)
        taken = set(map(stem, self.parameters))

        def unused(letters: str, last_resort: str) -> Any:
            options = chain(letters.split(), (last_resort * length for length in count(2)))
            return (letter for letter in options if letter.lower() not in taken)

        spare = {False: unused(_SPARE, "x"), True: unused(_SPARE_CAPITALS, "X")}
        self.letters = {
            letter: next(spare[letter[0].isupper()]) if letter.lower() in taken else letter
            for letter in _LETTERS.split()
        }

    def __call__(self, name: str) -> Any:
        letter, mark, indices = name.partition("_")
        table = VARIABLES if letter in VARIABLES and name in self.parameters else self.letters
        name = table.get(letter, letter) + mark + indices
        while name in self.parameters:
            name += "_"
        return sympy.Symbol(name)

    def indexed(self, symbol: Any, index: object) -> Any:
        """The name of the same quantity at another point, such as λ."""
        return self(f"{symbol.name.rstrip('_')}_{index}")
