"""The exact tier's interface: SymPy expressions for everything in the family."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import sympy

from mbproof.errors import InputError, require_at_most
from mbproof.exact.budget import DEFAULT_SECONDS, Budget
from mbproof.exact.formulas import Formulas, at_lambda, derive_formulas
from mbproof.exact.listing import Listing, listing_of
from mbproof.exact.means import MeanFormulas, derive_mean_formulas, prove_mean_formulas
from mbproof.exact.proofs import prove
from mbproof.exact.ring import Expr, Tilt, nested
from mbproof.exact.root import PerronRoot
from mbproof.exact.stable import Stable, distinct_parts, with_exact_floats
from mbproof.exact.tidy import substitute
from mbproof.model import Member, Model, model_of
from mbproof.model.member import THETA_METHODS
from mbproof.model.numbers import (
    exact_text,
    is_constant,
    ranks,
    settle,
    sign_of,
    to_exact,
    to_sympy,
)
from mbproof.report.blocks import Block, Equations, Math
from mbproof.report.described import Described
from mbproof.report.values import unless_long
from mbproof.report.verdict import Check

MAX_STATES = 40


class ExactFamily(Described):
    """Formulas, as SymPy expressions in the model's parameters.

    Arguments are SymPy expressions or exact numbers; θ, λ and μ default to the symbols `theta`,
    `lam` and `mu`. Deriving, and proving, each stop after `seconds`.
    """

    def __init__(self, model: Model, seconds: float = DEFAULT_SECONDS) -> None:
        model = model_of(model)
        require_at_most(
            "states in the exact tier",
            model.size,
            MAX_STATES,
            "take numbers from `mbproof eval`, PreciseFamily or Family",
        )
        self.model, self.seconds = model, seconds
        self._tilt = Tilt(model)
        self.formulas: Formulas = derive_formulas(self._tilt, Budget(seconds))
        self.theta, self.lam, self.mu = self._tilt.theta, self._tilt.lam, self._tilt.mu

    def __reduce__(self) -> tuple[Any, ...]:
        return ExactFamily, (self.model, self.seconds)

    def prove(self) -> tuple[Check, ...]:
        """A verdict on each identity of the family, for all θ and all values of the parameters."""
        budget = Budget(self.seconds)
        checks = prove(self.formulas, budget)
        if self.model.size == 2 and self.mean_formulas and self.mean_formulas.transition:
            checks += (prove_mean_formulas(self.formulas, self.mean_formulas, budget),)
        return checks

    def perron_root(self, theta: Any = None) -> Expr:
        return self._at(theta)(self.formulas.perron_root)

    def log_perron(self, theta: Any = None) -> Expr:
        return self._at(theta)(self.formulas.log_perron)

    def transition(self, theta: Any = None) -> Expr:
        return self._at(theta)(self.formulas.transition)

    def stationary(self, theta: Any = None) -> Expr:
        return self._at(theta)(self.formulas.stationary)

    def left_vector(self, theta: Any = None) -> Expr:
        return self._at(theta)(self.formulas.left_vector)

    def right_vector(self, theta: Any = None) -> Expr:
        return self._at(theta)(self.formulas.right_vector)

    def mean(self, theta: Any = None) -> Expr:
        return self._at(theta)(self.formulas.mean)

    def variance(self, theta: Any = None) -> Expr:
        return self._at(theta)(self.formulas.variance)

    def member(self, theta: Any = None) -> Member[Expr, Expr]:
        at = self._at(theta)
        return Member(at(self.theta), *(at(getattr(self.formulas, name)) for name in THETA_METHODS))

    def kl_rate(self, theta: Any = None, lam: Any = None) -> Expr:
        there = self._at(self._argument(lam, self.lam))
        known = {
            self.lam: there.value(self.theta),
            at_lambda(self._tilt, self._tilt.root): there.value(self._tilt.root),
        }
        return self._at(theta, known)(self.formulas.kl_rate)

    @cached_property
    def explicit_constant(self) -> Expr:
        """C = max P(y,z)/P(x,z), in the parameters; None unless P is positive."""
        if not self.model.is_positive:
            return None
        numbers = [sympy.S.One]
        ratios: dict[Expr, None] = {}
        for column in zip(*self.model.P.tolist(), strict=True):
            fixed = [entry for entry in column if entry.is_number]
            ends = _least_and_greatest(fixed) if fixed else []
            entries = [*ends, *(entry for entry in column if not entry.is_number)]
            for ratio in (top / bottom for top in entries for bottom in entries):
                if ratio.is_number:
                    numbers.append(ratio)
                else:
                    ratios[ratio] = None
        # Each ratio comes with its reciprocal, so a 1 adds nothing.
        _, most = _least_and_greatest(numbers)
        largest = [most] if sign_of(settle(most - 1)) or not ratios else []
        return sympy.Max(*largest, *ratios, evaluate=False)

    @cached_property
    def mean_formulas(self) -> MeanFormulas | None:
        """None where the mean parametrisation has no closed form that we can find."""
        return derive_mean_formulas(self.formulas)

    @cached_property
    def listing(self) -> Listing:
        """Every formula and the names that it rests on, as they are printed."""
        return listing_of(self.formulas, self.mean_formulas, self.explicit_constant)

    def theta_of(self, mean: Any = None) -> Expr:
        mean, side = self._locate(mean, self.mu, outside_allowed=False)
        return side * sympy.oo if side else self._at_mean(mean)(self._closed.theta_of)

    def transition_of(self, mean: Any = None) -> Expr:
        """P_μ, the member with this mean."""
        mean, side = self._locate(mean, self.mu, outside_allowed=False)
        if side:
            raise InputError("no member has a mean at an end of the range; take one inside it")
        if self._closed.transition:
            return self._at_mean(mean)(self._closed.transition)
        return self.transition(self.theta_of(mean))

    def conjugate(self, mean: Any = None) -> Expr:
        mean, side = self._locate(mean, self.mu, outside_allowed=True)
        if abs(side) > 1:
            return sympy.oo
        if not side:
            return self._at_mean(mean)(self._closed.conjugate)
        # At an end only the extreme cycles are left, and A* is −log of their Perron root.
        edges = self.model.extreme_cycles(side).edges
        restricted = self.model.P.multiply_elementwise(sympy.Matrix(edges.astype(int)))
        return Stable(-sympy.log(_spectral_radius(restricted)))

    def kl_mean(self, mean1: Any = None, mean2: Any = None) -> Expr:
        mean1, side1 = self._locate(mean1, self._tilt.name("mu_1"), outside_allowed=False)
        mean2, side2 = self._locate(mean2, self._tilt.name("mu_2"), outside_allowed=False)
        if side2:
            return sympy.S.Zero if mean1 == mean2 else sympy.oo
        first, second = self._at_mean(mean1).expand, self._at_mean(mean2).expand
        if side1:
            terms = self._closed.logarithms
            return self.conjugate(mean1) - sum(first(w) * sympy.log(second(r)) for w, r in terms)
        return _defined(self._closed.divergence(first, second))

    @property
    def _closed(self) -> MeanFormulas:
        if self.mean_formulas is None:
            raise InputError(
                "θ(μ) has no closed form in square roots for this model; "
                "take numbers from `mbproof eval --mean` or PreciseFamily"
            )
        return self.mean_formulas

    def _locate(self, mean: Any, default: Expr, outside_allowed: bool) -> tuple[Expr, int]:
        """The mean, and 0 if it is inside the range or symbolic, ±1 at an end, ±2 beyond one."""
        mean, model = self._argument(mean, default), self.model
        if not all(map(is_constant, model.symbolic_f)):
            return mean, 0
        model.require_mean_varies()
        if not mean.is_number:
            return mean, 0
        for side, end in zip((-1, 1), model.mean_range, strict=True):
            beyond = side * sign_of(settle(mean - to_sympy(end)))
            if beyond > 0 and not outside_allowed:
                low, high = map(exact_text, model.mean_range)
                raise InputError(f"the mean {mean} is outside the range [{low}, {high}]")
            if beyond >= 0:
                return mean, side * (1 + beyond)
        return mean, 0

    def _argument(self, value: Any, default: Expr) -> Expr:
        if value is None:
            return default
        if getattr(value, "free_symbols", None) or isinstance(value, Stable):
            return with_exact_floats(value).replace(Stable, lambda body: body)
        own = {symbol.name: symbol for symbol in (self.theta, self.lam, self.mu)}
        return to_sympy(to_exact(value, own | self.model.symbols))

    def _at(self, theta: Any, known: Mapping[Expr, Expr] | None = None) -> "_Expansion":
        tilt, formulas = self._tilt, self.formulas
        theta = self._argument(theta, self.theta)
        definitions = dict(formulas.definitions)
        if theta == 0:
            definitions |= {tilt.root: sympy.S.One} | formulas.radical
        else:
            definitions |= formulas.closed_root or {tilt.root: self._implicit_root}
        return _Expansion(tilt, definitions, {self.theta: theta, **(known or {})})

    @cached_property
    def _implicit_root(self) -> Expr:
        tilt = self._tilt
        by_power = tilt.collect(self.formulas.factor)
        lower = range(max(by_power)[0] - 1, -1, -1)
        return PerronRoot(*(tilt.expression(by_power.get((k,), tilt.zero)) for k in lower))

    def _at_mean(self, mean: Expr) -> "_Expansion":
        return _Expansion(self._tilt, self._closed.definitions, {self.mu: mean})

    def describe(self) -> list[Block]:
        """A(θ), μ(θ), π_θ and P_θ, with the names that they use."""
        from mbproof.exact.text.notation import Notation, relation

        listing, latex = self.listing, Notation(self.listing.tilt)
        names = {
            "log_perron": Math("A(θ)", r"A(\theta)"),
            "mean": Math("μ(θ)", r"\mu(\theta)"),
            "stationary": Math("π_θ", r"\pi_\theta"),
            "transition": Math("P_θ", r"P_\theta"),
        }
        shown = [(name, "=", listing.formulas[key]) for key, name in names.items()]
        for name in listing.needed_by([formula for _, _, formula in shown]):
            left = Math(str(name), latex(name))
            shown.append((left, relation(listing, name), listing.definitions[name]))
        lines = []
        for left, sign, formula in shown:
            right = unless_long(Math(str(formula), latex(formula)))
            words = sign.removeprefix(r"\text{").strip(" }")
            lines.append((left, Math(f"{words} {right}", f"{sign} {right.latex}")))
        return [Equations(lines)]


def _least_and_greatest(numbers: list[Expr]) -> list[Expr]:
    """SymPy's `min` fails on equal numbers that are written differently."""
    order = ranks(map(settle, numbers))
    return [numbers[order.index(extreme(order))] for extreme in (min, max)]


def _spectral_radius(matrix: Expr) -> Expr:
    """Of a non-negative matrix whose every edge is on a cycle."""
    radii = []
    for block in matrix.connected_components():
        _, *lower = matrix.extract(block, block).charpoly().all_coeffs()
        if len(lower) <= 2:
            trace, determinant = -lower[0], sum(lower[1:])
            radii.append(
                trace if not determinant else (trace + sympy.sqrt(trace**2 - 4 * determinant)) / 2
            )
        else:
            radii.append(PerronRoot(*lower))
    return sympy.Max(*(radius for radius in radii if radius != 0))


class _Expansion:
    """Replaces the names in a formula by what they stand for, working each out once."""

    def __init__(
        self, tilt: Tilt, definitions: Mapping[Expr, Any], known: dict[Expr, Expr]
    ) -> None:
        self.tilt, self.definitions, self.known = tilt, {**tilt.meanings, **definitions}, known

    def value(self, name: Expr) -> Expr:
        if name not in self.known:
            self.known[name] = (
                self.expand(self.definitions[name]) if name in self.definitions else name
            )
        return self.known[name]

    def expand(self, formula: Any) -> Expr:
        values = {name: self.value(name) for name in self.tilt.symbols_in(formula)}
        if isinstance(formula, sympy.Expr):
            return substitute(formula, values)
        return self.tilt.expression(formula, [values.get(name, name) for name in self.tilt.symbols])

    def __call__(self, formula: Any) -> Expr:
        if isinstance(formula, list):
            return sympy.ImmutableMatrix(nested(self, formula))
        return _defined(self.expand(formula))


def _defined(formula: Expr) -> Expr:
    if any(part is sympy.nan or part is sympy.zoo for part in distinct_parts(formula)):
        raise InputError(
            "that mean is an end of the range, and which end depends on the rewards' parameters; "
            "fix them, or take a limit"
        )
    return Stable(formula)
