"""The exact tier's interface: SymPy expressions for everything in the family."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import sympy

from mbproof.errors import InputError, require_at_most
from mbproof.exact.budget import DEFAULT_SECONDS, Budget
from mbproof.exact.expressions.expansion import Expansion, defined
from mbproof.exact.expressions.root import PerronRoot
from mbproof.exact.expressions.stable import Stable, with_exact_floats
from mbproof.exact.formulas import Formulas, MeanFormulas, derive_formulas
from mbproof.exact.means import derive_mean_formulas, prove_mean_formulas
from mbproof.exact.proofs import prove
from mbproof.exact.ring import Expr, TiltedMatrix
from mbproof.exact.text.listing import Listing, listing_of
from mbproof.exact.text.page import SUMMARY_WIDTH, Page
from mbproof.model import Member, ModelLike, model_of
from mbproof.model.member import THETA_METHODS
from mbproof.model.numbers import (
    as_fraction_if_rational,
    exact_text,
    is_constant,
    least_and_greatest,
    sign_of,
    to_exact,
    to_sympy,
)
from mbproof.report.blocks import Block
from mbproof.report.described import Described
from mbproof.report.verdict import Check

MAX_STATES = 40


class ExactFamily(Described):
    """A model's family as formulas: SymPy expressions in the model's parameters.

    Arguments are SymPy expressions or exact numbers. One that is left out stays a symbol. On
    every result `evalf` gives right digits, however many cancel, and `subs` reads a float as the
    decimal that it prints as; `doit()` gives the bare expression.

    Parameters
    ----------
    model : Model or family
        Of at most 40 states.
    seconds : float, default 60
        The time that deriving may take, and then proving.

    Attributes
    ----------
    model : Model
    theta, lam, mu : sympy.Symbol
        The symbols for θ, λ and μ.

    Raises
    ------
    InputError
        If the formulas cannot be had in that time, or are too large to hold.

    Examples
    --------
    >>> family = ExactFamily(load("two_state"))
    >>> family.stationary(0).T
    Matrix([[q/(p + q), p/(p + q)]])
    >>> family.mean(1).subs({"p": 0.3, "q": 0.4}).evalf(10)
    0.8158838909
    """

    def __init__(self, model: ModelLike, seconds: float = DEFAULT_SECONDS) -> None:
        model = model_of(model)
        require_at_most(
            "states in the exact tier",
            model.size,
            MAX_STATES,
            "take numbers from `mbproof eval`, PreciseFamily or Family",
        )
        self.model, self.seconds = model, seconds
        self._tilt = TiltedMatrix(model)
        self.formulas: Formulas = derive_formulas(self._tilt, Budget(seconds))
        self.theta, self.lam, self.mu = self._tilt.theta, self._tilt.lam, self._tilt.mu

    def __reduce__(self) -> tuple[Any, ...]:
        return ExactFamily, (self.model, self.seconds)

    def prove(self) -> tuple[Check, ...]:
        """Prove each identity of the family, for all θ and all values of the parameters.

        Returns
        -------
        tuple of Check
            Proved or refuted; undecided if the time runs out.

        Examples
        --------
        >>> {str(check.verdict) for check in ExactFamily(load("three_state")).prove()}
        {'proved'}
        """
        budget = Budget(self.seconds)
        checks = prove(self.formulas, budget)
        if self.mean_formulas:
            checks += (prove_mean_formulas(self.formulas, self.mean_formulas, budget),)
        return checks

    def perron_root(self, theta: Any = None) -> Expr:
        """The Perron root ρ(θ) of the tilted matrix P(x,y) exp(θ f(y)).

        Parameters
        ----------
        theta : expression or number, optional
            By default the symbol `theta`.

        Returns
        -------
        sympy.Expr
            With no closed form it holds `PerronRoot(c₁, …, cₙ)`, the largest real root of
            xⁿ + c₁xⁿ⁻¹ + … + cₙ.

        Examples
        --------
        >>> ExactFamily(load("bernoulli")).perron_root()
        (exp(theta) + 1)/2
        """
        return self._at(theta)(self.formulas.perron_root)

    def log_perron(self, theta: Any = None) -> Expr:
        """A(θ), the logarithm of the Perron root.

        Parameters
        ----------
        theta : expression or number, optional
            By default the symbol `theta`.

        Returns
        -------
        sympy.Expr

        Examples
        --------
        >>> ExactFamily(load("three_state")).log_perron(0)
        0
        """
        return self._at(theta)(self.formulas.log_perron)

    def transition(self, theta: Any = None) -> Expr:
        """The transition matrix P_θ of the member at θ.

        Parameters
        ----------
        theta : expression or number, optional
            By default the symbol `theta`.

        Returns
        -------
        sympy.ImmutableMatrix

        Examples
        --------
        >>> ExactFamily(load("bernoulli")).transition()[0, 0]
        1/(exp(theta) + 1)
        """
        return self._at(theta)(self.formulas.transition)

    def stationary(self, theta: Any = None) -> Expr:
        """The stationary law π_θ.

        Parameters
        ----------
        theta : expression or number, optional
            By default the symbol `theta`.

        Returns
        -------
        sympy.ImmutableMatrix
            A column.

        Examples
        --------
        >>> ExactFamily(load("bernoulli")).stationary("log(3)").T
        Matrix([[1/4, 3/4]])
        """
        return self._at(theta)(self.formulas.stationary)

    def left_vector(self, theta: Any = None) -> Expr:
        """The left Perron vector u_θ, which sums to 1.

        Parameters
        ----------
        theta : expression or number, optional
            By default the symbol `theta`.

        Returns
        -------
        sympy.ImmutableMatrix
            A column.

        Examples
        --------
        >>> ExactFamily(load("bernoulli")).left_vector(0).T
        Matrix([[1/2, 1/2]])
        """
        return self._at(theta)(self.formulas.left_vector)

    def right_vector(self, theta: Any = None) -> Expr:
        """The right Perron vector v_θ, scaled so that Σ u v = 1.

        Parameters
        ----------
        theta : expression or number, optional
            By default the symbol `theta`.

        Returns
        -------
        sympy.ImmutableMatrix
            A column.

        Examples
        --------
        >>> ExactFamily(load("bernoulli")).right_vector().T
        Matrix([[1, 1]])
        """
        return self._at(theta)(self.formulas.right_vector)

    def mean(self, theta: Any = None) -> Expr:
        """The stationary mean reward μ(θ) = A′(θ).

        Parameters
        ----------
        theta : expression or number, optional
            By default the symbol `theta`.

        Returns
        -------
        sympy.Expr

        Examples
        --------
        >>> ExactFamily(load("bernoulli")).mean()
        exp(theta)/(exp(theta) + 1)
        """
        return self._at(theta)(self.formulas.mean)

    def variance(self, theta: Any = None) -> Expr:
        """A″(θ), the limit of Var(S_n)/n under P_θ.

        Parameters
        ----------
        theta : expression or number, optional
            By default the symbol `theta`.

        Returns
        -------
        sympy.Expr

        Examples
        --------
        >>> ExactFamily(load("bernoulli")).variance(0)
        1/4
        """
        return self._at(theta)(self.formulas.variance)

    def member(self, theta: Any = None) -> Member[Expr, Expr]:
        """Every quantity at one θ.

        Parameters
        ----------
        theta : expression or number, optional
            By default the symbol `theta`.

        Returns
        -------
        Member
            With a field for each method that takes θ alone.

        Examples
        --------
        >>> ExactFamily(load("bernoulli")).member(0).mean
        1/2
        """
        at = self._at(theta)
        return Member(at(self.theta), *(at(getattr(self.formulas, name)) for name in THETA_METHODS))

    def kl_rate(self, theta: Any = None, lam: Any = None) -> Expr:
        """The Kullback–Leibler rate D(θ‖λ) of P_θ from P_λ.

        Parameters
        ----------
        theta, lam : expression or number, optional
            By default the symbols `theta` and `lam`.

        Returns
        -------
        sympy.Expr

        Examples
        --------
        >>> ExactFamily(load("bernoulli")).kl_rate(0, 1).evalf(5)
        0.12011
        """
        there = self._at(self._argument(lam, self.lam))
        known = {
            self.lam: there.value(self.theta),
            self._tilt.name.indexed(self._tilt.root, "lam"): there.value(self._tilt.root),
        }
        return self._at(theta, known)(self.formulas.kl_rate)

    @cached_property
    def explicit_constant(self) -> Expr:
        """C = max P(y,z)/P(x,z), in the parameters; None unless P is positive.

        Examples
        --------
        >>> ExactFamily(load("three_state")).explicit_constant
        8
        """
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
        largest = [most] if sign_of(as_fraction_if_rational(most - 1)) or not ratios else []
        return sympy.Max(*largest, *ratios, evaluate=False)

    @cached_property
    def mean_formulas(self) -> MeanFormulas | None:
        """The formulas in the mean, over their named parts; None if no closed form was found.

        Examples
        --------
        >>> ExactFamily(load("three_state")).mean_formulas is None
        True
        """
        return derive_mean_formulas(self.formulas)

    @cached_property
    def listing(self) -> Listing:
        """Every formula, and the definitions of the names in it, as they are printed.

        Examples
        --------
        >>> ExactFamily(load("bernoulli")).listing.formulas["log_perron"]
        log(rho)
        """
        return listing_of(self.formulas, self.mean_formulas, self.explicit_constant)

    def theta_of(self, mean: Any = None) -> Expr:
        """θ(μ), the parameter of the member with this mean.

        Parameters
        ----------
        mean : expression or number, optional
            By default the symbol `mu`.

        Returns
        -------
        sympy.Expr
            Infinite at an end of the range of the means.

        Raises
        ------
        InputError
            If no closed form of θ(μ) was found.

        Examples
        --------
        >>> ExactFamily(load("bernoulli")).theta_of("3/4")
        log(3)
        """
        mean, side = self._locate(mean, self.mu, outside_allowed=False)
        return side * sympy.oo if side else self._at_mean(mean)(self._closed.theta_of)

    def transition_of(self, mean: Any = None) -> Expr:
        """P_μ, the transition matrix of the member with this mean.

        Parameters
        ----------
        mean : expression or number, optional
            By default the symbol `mu`.

        Returns
        -------
        sympy.ImmutableMatrix

        Raises
        ------
        InputError
            If no closed form of θ(μ) was found.

        Examples
        --------
        >>> ExactFamily(load("bernoulli")).transition_of("3/4")
        Matrix([
        [1/4, 3/4],
        [1/4, 3/4]])
        """
        mean, side = self._locate(mean, self.mu, outside_allowed=False)
        if side:
            raise InputError("no member has a mean at an end of the range; take one inside it")
        if self._closed.transition:
            return self._at_mean(mean)(self._closed.transition)
        return self.transition(self.theta_of(mean))

    def conjugate(self, mean: Any = None) -> Expr:
        """The rate function A*(μ), the supremum over θ of θμ − A(θ).

        Parameters
        ----------
        mean : expression or number, optional
            By default the symbol `mu`.

        Returns
        -------
        sympy.Expr
            Infinite beyond the range of the means.

        Raises
        ------
        InputError
            If no closed form of θ(μ) was found.

        Examples
        --------
        >>> ExactFamily(load("bernoulli")).conjugate()
        mu*log(2*mu) + (1 - mu)*log(2*(1 - mu))
        """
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
        """The Kullback–Leibler rate D(μ₁‖μ₂) between the members with these means.

        Parameters
        ----------
        mean1, mean2 : expression or number, optional
            By default the symbols `mu_1` and `mu_2`.

        Returns
        -------
        sympy.Expr

        Raises
        ------
        InputError
            If no closed form of θ(μ) was found.

        Examples
        --------
        >>> ExactFamily(load("bernoulli")).kl_mean(0, "1/4").evalf(5)
        0.28768
        """
        mean1, side1 = self._locate(mean1, self._tilt.name("mu_1"), outside_allowed=False)
        mean2, side2 = self._locate(mean2, self._tilt.name("mu_2"), outside_allowed=False)
        if side2:
            return sympy.S.Zero if mean1 == mean2 else sympy.oo
        first, second = self._at_mean(mean1).expand, self._at_mean(mean2).expand
        if side1:
            terms = self._closed.logarithms
            return self.conjugate(mean1) - sum(first(w) * sympy.log(second(r)) for w, r in terms)
        return defined(self._closed.divergence(first, second))

    @property
    def _closed(self) -> MeanFormulas:
        if self.mean_formulas is None:
            raise InputError(
                "no closed form of θ(μ) was found for this model; "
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
            beyond = side * sign_of(as_fraction_if_rational(mean - to_sympy(end)))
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

    def _at(self, theta: Any, known: Mapping[Expr, Expr] | None = None) -> Expansion:
        tilt, formulas = self._tilt, self.formulas
        theta = self._argument(theta, self.theta)
        definitions = dict(formulas.definitions)
        if theta == 0:
            definitions |= {tilt.root: sympy.S.One} | formulas.radical
        else:
            definitions |= formulas.closed_root or {tilt.root: self._implicit_root}
        return Expansion(tilt, definitions, {self.theta: theta, **(known or {})})

    @cached_property
    def _implicit_root(self) -> Expr:
        tilt = self._tilt
        by_power = tilt.collect(self.formulas.factor)
        lower = range(max(by_power)[0] - 1, -1, -1)
        return PerronRoot(*(tilt.expression(by_power.get((k,), tilt.zero)) for k in lower))

    def _at_mean(self, mean: Expr) -> Expansion:
        return Expansion(self._tilt, self._closed.definitions, {self.mu: mean})

    def describe(self) -> list[Block]:
        """The main formulas, each after the names that it uses."""
        return Page(self.listing, self.formulas, SUMMARY_WIDTH).summary()


def _least_and_greatest(numbers: list[Expr]) -> list[Expr]:
    """SymPy's `min` fails on equal numbers that are written differently."""
    return [numbers[at] for at in least_and_greatest(map(as_fraction_if_rational, numbers))]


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
