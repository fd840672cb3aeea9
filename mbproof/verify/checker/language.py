"""Claims and ranges as users type them. Text is parsed into a tree, and never evaluated."""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from difflib import get_close_matches
from typing import Any

from mbproof.errors import InputError, PointedError, quoted, require_at_most
from mbproof.files.syntax import NAME, NUMBER, Parser
from mbproof.model.numbers import exact_text, to_exact

MAX_LENGTH = 4000
# Arguments are t for a θ, m for a mean, n for a count and x for any number; then how many indices.
FUNCTIONS = {
    "log_perron": ("t", 0),
    "perron_root": ("t", 0),
    "mean": ("t", 0),
    "variance": ("t", 0),
    "transition": ("t", 2),
    "stationary": ("t", 1),
    "left_vector": ("t", 1),
    "right_vector": ("t", 1),
    "kl_rate": ("tt", 0),
    "theta_of": ("m", 0),
    "conjugate": ("m", 0),
    "kl_mean": ("mm", 0),
    "tail": ("nx", 1),
    "lower_tail": ("nx", 1),
    "sqrt": ("x", 0),
    "exp": ("x", 0),
    "log": ("x", 0),
    "abs": ("x", 0),
    "min": ("xx", 0),
    "max": ("xx", 0),
}
TAILS = ("tail", "lower_tail")
CONSTANTS = {"C": "C", "C*": "C*", "Cstar": "C*", "Γ": "Γ", "Gamma": "Γ", "pi": "pi", "e": "e"}
# The variable that a tail without an index gets.
START = "start"
_RELATIONS = {sign: sign for sign in ("==", "<=", "<", ">=", ">")} | {"≤": "<=", "≥": ">="}
_OTHER_NAMES = {"ln": "log", "kl": "kl_mean", "var": "variance", "mu": "mean", "a": "log_perron"}
# A star that no operand follows belongs to C.
_STAR = re.compile(r"C\*(?:\s*(?:$|[-+/^),<>=≤≥])|\s+\*)")


@dataclass(frozen=True)
class Node:
    """A "number", a "name", a "+", a "*", a "^", or the function of that name.

    Subtraction and division are a product with, and a power of, `MINUS_ONE`.
    """

    kind: str
    parts: tuple["Node", ...] = ()
    text: str = ""
    indices: tuple["Node", ...] = ()
    place: int = 0

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in (*self.parts, *self.indices):
            yield from part.walk()


MINUS_ONE = Node("number", text="-1")


@dataclass(frozen=True)
class Statement:
    text: str
    left: Node
    relation: str
    right: Node

    def walk(self) -> list[Node]:
        return [*self.left.walk(), *self.right.walk()]

    def roles(self) -> dict[str, str]:
        """The names that are a whole argument: "t", "m" or "n" as in `FUNCTIONS`, or "i"."""
        found: dict[str, str] = {}
        for call in self.walk():
            letters = FUNCTIONS.get(call.kind, ("", 0))[0]
            pairs = [*zip(letters, call.parts, strict=False), *(("i", i) for i in call.indices)]
            for letter, part in pairs:
                if part.kind == "name" and letter != "x":
                    found.setdefault(part.text, letter)
        return found


@dataclass(frozen=True)
class Range:
    """An end is None if infinite. A single value is a range whose ends are one node."""

    low: Node | None
    high: Node | None
    is_open: tuple[bool, bool] = (False, False)
    is_whole: bool = False


def mistake(text: str, place: int, message: str) -> PointedError:
    start = max(0, place - 60)
    shown = re.sub(r"\s", " ", text[start : start + 100])
    return PointedError(f"{message}\n  {shown}\n  {' ' * (place - start)}^")


def nearest(name: str, known: Collection[str]) -> str:
    """A clause that offers the known name most like this one, if any is."""
    folded = {candidate.casefold(): candidate for candidate in known}
    close = get_close_matches(name.casefold(), folded, 1, 0.55)
    return f"; did you mean {folded[close[0]]}?" if close else ""


def read_statement(text: Any) -> Statement:
    if not isinstance(text, str):
        raise InputError(f'a claim is text, such as "variance(t) <= 1", not {quoted(text)}')
    parser = _ClaimParser(text)
    left = parser.sum(0)
    if not parser.tokens[-1]:
        raise parser.mistake("a claim compares two sides with ==, <=, <, >= or >")
    if (relation := parser.take(*_RELATIONS)) is None:
        raise parser.surprise()
    return Statement(" ".join(text.split()), left, _RELATIONS[relation], parser.whole())


def read_expression(text: str) -> Node:
    node: Node = _ClaimParser(text).whole()
    return node


def read_range(name: str, given: Any) -> Range:
    """From "0:1", "(0:1]", "-inf:inf", "1..200", one value, a pair of ends or a Python `range`."""
    if isinstance(given, Range):
        return given
    if isinstance(given, range):
        if given.step != 1 or not given:
            raise InputError(f"the range of {name} must be non-empty, with a step of 1")
        given = f"{given[0]}..{given[-1]}"
    if isinstance(given, tuple | list):
        if len(given) != 2:
            raise InputError(f"the range of {name} needs two ends, not {len(given)}")
        return _between(name, _as_text(given[0]), _as_text(given[1]))
    text = _as_text(given).strip()
    bracketed = re.fullmatch(r"([(\[])(.*)[:,](.*)([)\]])", text, re.DOTALL)
    if bracketed and _is_balanced(bracketed[2]) and _is_balanced(bracketed[3]):
        return _between(name, bracketed[2], bracketed[3], (text[0] == "(", text[-1] == ")"))
    ends = re.split(r":|\.\.+", text)
    if len(ends) > 2:
        raise InputError(f"the range of {name} has two ends and no step: 0:1, or 1..200")
    if len(ends) == 2:
        return _between(name, ends[0], ends[1], is_whole=":" not in text)
    value = read_expression(text)
    return Range(value, value)


def _between(
    name: str,
    low: str,
    high: str,
    is_open: tuple[bool, bool] = (False, False),
    is_whole: bool = False,
) -> Range:
    ends: list[Node | None] = []
    for text, side in ((low, -1), (high, 1)):
        infinite = re.fullmatch(r"\s*([-−+]?)\s*(?:inf|infinity|oo|∞)\s*", text, re.IGNORECASE)
        if infinite and (infinite[1] in ("-", "−")) != (side < 0):
            raise InputError(f"the range of {name} is empty; put its lower end first")
        ends.append(None if infinite else read_expression(text))
    return Range(ends[0], ends[1], is_open, is_whole)


def _as_text(value: Any) -> str:
    if isinstance(value, str) or value in (math.inf, -math.inf):
        return str(value)
    exact = to_exact(value)
    return str(value) if isinstance(value, float | Decimal) else exact_text(exact)


def _is_balanced(text: str) -> bool:
    return text.count("(") == text.count(")") and text.find("(") <= text.find(")")


class _Tree:
    def number(self, digits: str) -> Node:
        return Node("number", text=digits)

    def name(self, name: str) -> Node:
        return Node("name", text=name)

    def call(self, function: str, argument: Node) -> Node:
        return Node(function, (argument,))

    def add(self, terms: list[Node]) -> Node:
        return Node("+", tuple(terms))

    def multiply(self, left: Node, right: Node) -> Node:
        return Node("*", (*(left.parts if left.kind == "*" else [left]), right))

    def power(self, base: Node, exponent: Node) -> Node:
        return Node("^", (base, exponent))


class _ClaimParser(Parser):
    def __init__(self, text: str) -> None:
        require_at_most("characters in a claim", len(text), MAX_LENGTH)
        super().__init__(text, _Tree())
        self._places = self.places()

    @property
    def place(self) -> int:
        return self._places[len(self.tokens) - 1]

    def mistake(self, message: str, place: int | None = None) -> PointedError:
        return mistake(self.text, self.place if place is None else place, message)

    def surprise(self) -> InputError:
        token = self.tokens[-1]
        if token in ("=", "!="):
            return self.mistake("compare the sides with ==, <=, <, >= or >")
        if token in _RELATIONS:
            return self.mistake(
                "a claim makes one comparison, outside all brackets, of two full sides"
            )
        if token in ("", ",", "(") or NAME.fullmatch(token) or NUMBER.fullmatch(token):
            return self.mistake(str(super().surprise()))
        hint = "; write abs(x)" if token == "|" else ""
        return self.mistake(f"unexpected {quoted(token)}{hint}")

    def named(self, depth: int) -> Node:
        place, name = self.place, self.tokens.pop()
        if name == "C" and _STAR.match(self.text, place):
            name += self.tokens.pop()
        elif name == "C" and self.tokens[-1] == "**" and not NUMBER.fullmatch(self.tokens[-2]):
            raise self.mistake("write C^x for a power, or Cstar*x for a product")
        if not self.take("("):
            return Node("name", text=name, place=place)
        if name not in FUNCTIONS:
            hint = nearest(_OTHER_NAMES.get(name.casefold(), name), FUNCTIONS)
            hint = hint or f"; put * after it to multiply, or use one of {', '.join(FUNCTIONS)}"
            raise self.mistake(f"{quoted(name)} is not a function{hint}", place)
        letters, wanted = FUNCTIONS[name]
        parts = self._listed(")", depth)
        if len(parts) != len(letters) and not (name in ("min", "max") and len(parts) > 2):
            count = ("one argument", "two arguments")[len(letters) - 1]
            raise self.mistake(f"{name} takes {count}, not {len(parts)}", place)
        indices: tuple[Node, ...] = ()
        after = self.place
        while self.take("["):
            indices += self._listed("]", depth)
        if name in TAILS and not indices:
            indices = (Node("name", text=START, place=place),)
        if len(indices) != wanted:
            count = ("no index", "one index, as in [0]", "two indices, as in [0,1]")[wanted]
            raise self.mistake(f"{name} takes {count}", after)
        return Node(name, parts, indices=indices, place=place)

    def _listed(self, closing: str, depth: int) -> tuple[Node, ...]:
        parts = [self.sum(depth + 1)]
        while self.take(","):
            parts.append(self.sum(depth + 1))
        if self.tokens[-1] in ("", *_RELATIONS):
            raise self.mistake(f"a closing {closing} is missing")
        self.expect(closing)
        return tuple(parts)
