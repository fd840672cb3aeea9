"""The grammar of arithmetic. Text is parsed, never handed to Python's evaluator."""

import re
from typing import Any, Protocol

from mbproof.errors import InputError, quoted

MAX_NESTING = 50
NAME = re.compile(r"[^\W\d]\w*")
NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_TOKEN = re.compile(rf"{NUMBER.pattern}|{NAME.pattern}|\*\*|[<>=!]=|\S")
_TYPESET = str.maketrans("−–×·÷⁄０１２３４５６７８９．", "--**//0123456789.")


class Algebra(Protocol):
    """What numbers, names, functions and operators mean."""

    def number(self, digits: str) -> Any: ...
    def name(self, name: str) -> Any: ...
    def call(self, function: str, argument: Any) -> Any: ...
    def add(self, terms: list[Any]) -> Any: ...
    def multiply(self, left: Any, right: Any) -> Any: ...
    def power(self, base: Any, exponent: Any) -> Any: ...


def parse(text: str, algebra: Algebra) -> Any:
    """The value of `text`, made of numbers, names, + - * / ^ %, brackets and function calls."""
    return Parser(text, algebra).whole()


def names_in(text: str) -> set[str]:
    return {token for token in _TOKEN.findall(text) if NAME.fullmatch(token)}


class Parser:
    """Recursive descent. The language of claims extends it through `named` and `surprise`."""

    def __init__(self, text: str, algebra: Algebra) -> None:
        self.text, self.algebra = text.translate(_TYPESET), algebra
        # Reversed, so that the next token is the last; "" marks the end.
        self.tokens: list[str] = ["", *reversed(_TOKEN.findall(self.text))]
        self.minus_one = algebra.number("-1")

    def places(self) -> list[int]:
        """Where in the text each token begins, the last token first."""
        return [len(self.text), *reversed([token.start() for token in _TOKEN.finditer(self.text)])]

    def whole(self) -> Any:
        value = self.sum(0)
        self.expect("")
        return value

    def take(self, *wanted: str) -> str | None:
        return self.tokens.pop() if self.tokens[-1] in wanted else None

    def expect(self, wanted: str) -> None:
        if self.take(wanted) is None:
            raise self.surprise()

    def surprise(self) -> InputError:
        token = self.tokens[-1]
        if not token:
            return InputError("a number or a closing bracket is missing at the end")
        if token == ",":
            return InputError("unexpected ','; write decimals with a point")
        if token == "(" or NAME.fullmatch(token) or NUMBER.fullmatch(token):
            return InputError(f"an operator such as * is missing before {quoted(token)}")
        return InputError(f"unexpected {quoted(token)}; use numbers, parameters and + - * / ^")

    def sum(self, depth: int) -> Any:
        terms = [self.product(depth)]
        while self.tokens[-1] in ("+", "-"):
            terms.append(self.product(depth))
        return self.algebra.add(terms) if len(terms) > 1 else terms[0]

    def product(self, depth: int) -> Any:
        value = self.signed(depth)
        while operator := self.take("*", "/"):
            factor = self.signed(depth)
            if operator == "/":
                factor = self.algebra.power(factor, self.minus_one)
            value = self.algebra.multiply(value, factor)
        return value

    def signed(self, depth: int) -> Any:
        if depth > MAX_NESTING:
            raise InputError(f"it is nested more than {MAX_NESTING} deep")
        if sign := self.take("+", "-"):
            value = self.signed(depth + 1)
            return value if sign == "+" else self.algebra.multiply(self.minus_one, value)
        value = self.atom(depth)
        if self.take("%"):
            return self.algebra.multiply(value, self.algebra.number("0.01"))
        if self.take("^", "**"):
            return self.algebra.power(value, self.signed(depth + 1))
        return value

    def atom(self, depth: int) -> Any:
        token = self.tokens[-1]
        if token == "(":
            return self.bracketed(depth)
        if NUMBER.fullmatch(token):
            return self.algebra.number(self.tokens.pop())
        if not NAME.fullmatch(token):
            raise self.surprise()
        return self.named(depth)

    def named(self, depth: int) -> Any:
        token = self.tokens.pop()
        if self.tokens[-1] != "(":
            return self.algebra.name(token)
        if token not in ("sqrt", "exp", "log"):
            raise InputError(f"{quoted(token)} is not one of the functions sqrt, exp and log")
        return self.algebra.call(token, self.bracketed(depth))

    def bracketed(self, depth: int) -> Any:
        self.expect("(")
        value = self.sum(depth + 1)
        self.expect(")")
        return value
