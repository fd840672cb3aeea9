"""The record in which every tier returns one member of a family."""

from dataclasses import astuple, dataclass, fields
from typing import Generic, TypeVar

from mbproof.report.blocks import Block, Math
from mbproof.report.described import Described
from mbproof.report.values import SYMBOLS, equations

Scalar = TypeVar("Scalar")
Array = TypeVar("Array")


@dataclass(frozen=True)
class Member(Described, Generic[Scalar, Array]):
    """A(θ), P_θ, π_θ, u_θ, v_θ, A′(θ) and A″(θ), with Σu = 1 and Σuv = 1."""

    theta: Scalar
    log_perron: Scalar
    transition: Array
    stationary: Array
    left_vector: Array
    right_vector: Array
    mean: Scalar
    variance: Scalar

    def describe(self) -> list[Block]:
        """θ, A(θ), the mean, the variance, π_θ and P_θ."""
        names = ("log_perron", "mean", "variance", "stationary", "transition")
        lines = ((*astuple(SYMBOLS[name]), getattr(self, name)) for name in names)
        return [equations(("θ", r"\theta", self.theta), *lines)]


# The fields after `theta`, each of which is also a method of every tier.
THETA_METHODS = tuple(field.name for field in fields(Member)[1:])

MEMBER_DEFINITION = equations(
    (
        "P_θ(x,y)",
        r"P_\theta(x,y)",
        Math(
            "P(x,y) exp(θ f(y)) v_θ(y) / (ρ(θ) v_θ(x))",
            r"\frac{P(x,y)\, e^{\theta f(y)}\, v_\theta(y)}{\rho(\theta)\, v_\theta(x)}",
        ),
    )
)
