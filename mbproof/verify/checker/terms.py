"""The family's quantities as SymPy functions that know their own derivatives.

Each takes the model's free parameters, in order, after its own arguments.
"""

from collections.abc import Mapping
from functools import cache
from operator import is_
from typing import Any

import sympy

from mbproof.exact.ring import Expr
from mbproof.model import Model
from mbproof.model.numbers import Exact


def model_at(model: Model, values: Mapping[str, Exact]) -> Model:
    """The model with these parameters replaced by their values."""
    if not values:
        return model
    return Model(
        model.symbolic_P,
        model.symbolic_f,
        states=model.states,
        parameters=model.parameters,
        substitute=values,
        name=model.name,
    )


def substituted(expression: Expr, values: Mapping[Expr, Expr], **options: bool) -> Expr:
    """As `xreplace`, but a part that occurs many times is rebuilt once, with SymPy's `options`."""

    @cache
    def put(part: Expr) -> Expr:
        if part in values:
            return values[part]
        parts = tuple(map(put, part.args))
        return part if all(map(is_, parts, part.args)) else part.func(*parts, **options)

    return put(expression)


class Term(sympy.Function):  # type: ignore[misc]
    """SymPy neither evaluates it nor assumes anything of it."""

    is_number = False

    def _eval_evalf(self, prec: int) -> None:
        return None


class Spectral(Term):
    """A derivative of A (kind "root"), or of an entry of the "right" or "left" Perron vector.

    Both vectors sum to 1. A remainder is the distance from the limit, over its rate of decay.
    """

    kind: str
    state: int | None
    orders: tuple[int, ...]
    is_remainder: bool

    @classmethod
    def eval(cls, theta: Expr, *parameters: Expr) -> Expr:
        if cls.kind == "root" and not cls.is_remainder:
            if theta == 0 and not cls.orders[0]:
                return sympy.S.Zero
            if cls.is_nth(1) and isinstance(theta, ThetaOf) and theta.args[1:] == parameters:
                return theta.args[0]
        return None

    @classmethod
    def is_nth(cls, order: int) -> bool:
        """Whether it is that derivative of A in θ alone."""
        return cls.kind == "root" and cls.orders[0] == sum(cls.orders) == order

    def fdiff(self, argindex: int = 1) -> Expr:
        orders = tuple(k + (axis == argindex - 1) for axis, k in enumerate(self.orders))
        return spectral(self.kind, self.state, orders)(*self.args)

    def _sympystr(self, printer: Any) -> str:
        names = [
            name for k, name in enumerate(("log_perron", "mean", "variance")) if self.is_nth(k)
        ]
        return f"{names[0] if names else type(self).__name__}({printer._print(self.args[0])})"


def spectral(kind: str, state: int | None, orders: tuple[int, ...], remainder: bool = False) -> Any:
    return _spectral(kind, state, orders, remainder)


@cache
def _spectral(kind: str, state: int | None, orders: tuple[int, ...], remainder: bool) -> Any:
    name = "_".join(map(str, (kind, state, *orders))) + "_remainder" * remainder
    fields = {"kind": kind, "state": state, "orders": orders, "is_remainder": remainder}
    return type(name, (Spectral,), fields)


def log_perron(order: int, theta: Expr, *parameters: Expr, axis: int = 0) -> Expr:
    """That derivative of A in θ; with `axis`, also once in that parameter, counted from 1."""
    orders = (order, *(int(axis == i + 1) for i in range(len(parameters))))
    return spectral("root", None, orders)(theta, *parameters)


class ThetaOf(Term):
    @classmethod
    def eval(cls, mean: Expr, *parameters: Expr) -> Expr:
        is_mean = isinstance(mean, Spectral) and mean.is_nth(1) and mean.args[1:] == parameters
        return mean.args[0] if is_mean else None

    def fdiff(self, argindex: int = 1) -> Expr:
        parameters = self.args[1:]
        pull = 1 if argindex == 1 else -log_perron(1, self, *parameters, axis=argindex - 1)
        return pull / log_perron(2, self, *parameters)

    def _sympystr(self, printer: Any) -> str:
        return f"theta_of({printer._print(self.args[0])})"


class Divergence(Term):
    """D(θ‖λ). It stays whole because it is monotone in each argument, unlike its terms."""

    @classmethod
    def eval(cls, theta: Expr, lam: Expr, *parameters: Expr) -> Expr:
        return sympy.S.Zero if theta == lam else None

    def fdiff(self, argindex: int = 1) -> Expr:
        theta, lam, *parameters = self.args
        if argindex == 1:
            return log_perron(2, theta, *parameters) * (theta - lam)
        if argindex == 2:
            return log_perron(1, lam, *parameters) - log_perron(1, theta, *parameters)
        return self.spelled_out(argindex - 2)

    def spelled_out(self, axis: int = 0) -> Expr:
        theta, lam, *parameters = self.args
        there, here, slope = (
            log_perron(order, at, *parameters, axis=axis)
            for order, at in ((0, lam), (0, theta), (1, theta))
        )
        return there - here - slope * (lam - theta)


class Unknown(Term):
    """The derivative of its first argument, of which nothing is known."""

    def fdiff(self, argindex: int = 1) -> Expr:
        return Unknown(self, argindex)


class EndRate(Term):
    """A* at the end of the range of means that the first argument, ±1, names."""

    def fdiff(self, argindex: int = 1) -> Expr:
        return Unknown(self, argindex)


class Supremum(Term):
    """C* for the argument 0, and Γ for 1."""


class Tail(Term):
    """Of (sign, n, level, start), where `Tails` says what a level is."""


class Log(Term):
    """SymPy would turn exp(n log 2) into 2^n, however large n is."""

    @classmethod
    def eval(cls, argument: Expr) -> Expr:
        if argument in (1, sympy.E):
            return sympy.Integer(argument != 1)
        return argument.exp if isinstance(argument, sympy.exp) else None

    def fdiff(self, argindex: int = 1) -> Expr:
        return 1 / self.args[0]

    def _sympystr(self, printer: Any) -> str:
        return f"log({printer._print(self.args[0])})"


class Between(Term):
    """The ξ between 0 and s for which exp(s) = 1 + s·exp(ξ)."""


class Greater(Term):
    """The greater of two numbers."""

    @classmethod
    def eval(cls, first: Expr, second: Expr) -> Expr:
        gap = first - second
        return (first if gap >= 0 else second) if gap.is_Rational else None


def is_positive_term(expression: Expr) -> bool:
    """Whether it is positive by its nature. A″ is, since claims need a mean that varies."""
    if isinstance(expression, Spectral):
        is_entry = expression.kind != "root" and not any(expression.orders)
        return not expression.is_remainder and (is_entry or expression.is_nth(2))
    return isinstance(expression, sympy.exp | Supremum)
