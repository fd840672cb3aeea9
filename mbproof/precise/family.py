"""`PreciseFamily`: exact arguments in, mpmath numbers out, every requested digit right."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import mpmath
from flint import arb

from mbproof.errors import InputError, require_at_most, whole_number
from mbproof.model import Member, ModelLike, model_of
from mbproof.model.member import MEMBER_DEFINITION
from mbproof.model.numbers import Exact, sign_of, to_ball, to_exact, to_float
from mbproof.precise.digits import Accuracy, Matrix, Real, matrix_of
from mbproof.precise.enclosures import Enclosures
from mbproof.precise.zeros import data_bits, explainable_bits
from mbproof.report.blocks import Block
from mbproof.report.described import Described
from mbproof.report.numbers import number_text

MAX_DIGITS = 100_000
MAX_STATES = 300
MAX_MATRIX_DIGITS = 20_000_000  # states² × digits
MAX_TILT = 10**15  # |θ| (max f − min f)


class PreciseFamily(Described):
    """The exponential family of a model, to `digits` significant digits in every entry.

    Arguments are exact: ints, strings such as "1/2" or "sqrt(2)", Fractions, mpf, or floats,
    which mean the decimal that they print as. Results are mpmath numbers and matrices that carry
    all their digits whatever `mp.dps` is; arithmetic on them and printing follow `mp.dps` as
    usual.

    Parameters
    ----------
    model : Model or family
    digits : int, default 50
        Up to 100,000.

    Examples
    --------
    >>> import mpmath
    >>> mpmath.nstr(PreciseFamily(load("two_state"), 30).log_perron("1/2"), 30)
    '0.271807784625362648050022694332'
    """

    def __init__(self, model: ModelLike, digits: int = 50) -> None:
        model = model_of(model)
        digits = whole_number("digits", digits, 1, MAX_DIGITS)
        size = model.size
        require_at_most("states on the precise tier", size, MAX_STATES, "use Family")
        require_at_most(f"digits at {size} states", digits, MAX_MATRIX_DIGITS // size**2)
        self.model = model
        self.digits = digits
        self.accuracy = Accuracy.of(digits, size)
        self.enclosures = Enclosures(model)

    def __reduce__(self) -> tuple[Any, ...]:
        return PreciseFamily, (self.model, self.digits)

    def __repr__(self) -> str:
        return f"PreciseFamily({self.model!r}, digits={self.digits})"

    def log_perron(self, theta: object) -> Real:
        """A(θ), the logarithm of the Perron root of P(x, y) exp(θ f(y)).

        Parameters
        ----------
        theta : number or str

        Returns
        -------
        mpmath.mpf

        Examples
        --------
        >>> import mpmath
        >>> mpmath.nstr(PreciseFamily(load("two_state"), 30).log_perron("1/2"), 30)
        '0.271807784625362648050022694332'
        """
        exact = self.exact_theta(theta)
        return self._signed(lambda: self.enclosures.at(exact).log_perron, exact, is_theta=True)

    def transition(self, theta: object) -> Matrix:
        """The transition matrix P_θ.

        Parameters
        ----------
        theta : number or str

        Returns
        -------
        mpmath.matrix

        Examples
        --------
        >>> import mpmath
        >>> mpmath.nstr(PreciseFamily(load("two_state"), 30).transition("1/2")[0, 1], 30)
        '0.466599499313118665508407865859'
        """
        exact = self.exact_theta(theta)
        entries = self.accuracy.refine(lambda: self.enclosures.at(exact).transition())
        return matrix_of(entries, self.model.size)

    def stationary(self, theta: object) -> Matrix:
        """The stationary law π_θ.

        Parameters
        ----------
        theta : number or str

        Returns
        -------
        mpmath.matrix
            A column.

        Examples
        --------
        >>> import mpmath
        >>> mpmath.nstr(PreciseFamily(load("two_state"), 30).stationary("1/2")[1], 30)
        '0.654597721869316398478585247416'
        """
        exact = self.exact_theta(theta)
        return matrix_of(self.accuracy.refine(lambda: self.enclosures.at(exact).stationary()))

    def left_vector(self, theta: object) -> Matrix:
        """The left Perron vector u_θ of the tilted matrix, scaled to sum to 1.

        Parameters
        ----------
        theta : number or str

        Returns
        -------
        mpmath.matrix
            A column.

        Examples
        --------
        >>> import mpmath
        >>> mpmath.nstr(PreciseFamily(load("two_state"), 30).left_vector("1/2")[1], 30)
        '0.60487377379697782674534165552'
        """
        exact = self.exact_theta(theta)
        return matrix_of(self.accuracy.refine(lambda: self.enclosures.at(exact).vectors[0]))

    def right_vector(self, theta: object) -> Matrix:
        """The right Perron vector v_θ of the tilted matrix, scaled so that Σ u_θ v_θ = 1.

        Parameters
        ----------
        theta : number or str

        Returns
        -------
        mpmath.matrix
            A column.

        Examples
        --------
        >>> import mpmath
        >>> mpmath.nstr(PreciseFamily(load("two_state"), 30).right_vector("1/2")[1], 30)
        '1.08220549514026063561832416498'
        """
        exact = self.exact_theta(theta)
        return matrix_of(self.accuracy.refine(lambda: self.enclosures.at(exact).vectors[1]))

    def mean(self, theta: object) -> Real:
        """The stationary mean reward μ(θ) = A′(θ).

        Parameters
        ----------
        theta : number or str

        Returns
        -------
        mpmath.mpf

        Examples
        --------
        >>> import mpmath
        >>> mpmath.nstr(PreciseFamily(load("two_state"), 30).mean("1/2"), 30)
        '0.654597721869316398478585247416'
        """
        exact = self.exact_theta(theta)
        return self._signed(
            lambda: self.enclosures.mean(self.enclosures.at(exact)), exact, is_theta=True
        )

    def variance(self, theta: object) -> Real:
        """A″(θ), the asymptotic variance of the rewards under P_θ.

        Parameters
        ----------
        theta : number or str

        Returns
        -------
        mpmath.mpf

        Examples
        --------
        >>> import mpmath
        >>> mpmath.nstr(PreciseFamily(load("two_state"), 30).variance("1/2"), 30)
        '0.408295678461496833363551502801'
        """
        exact = self.exact_theta(theta)
        return self.value(lambda: self.enclosures.at(exact).variance)

    def member(self, theta: object) -> Member[Real, Matrix]:
        """Everything about the member at θ, from one solve.

        Parameters
        ----------
        theta : number or str

        Returns
        -------
        Member
            With the fields `theta`, `log_perron`, `transition`, `stationary`, `left_vector`,
            `right_vector`, `mean` and `variance`.

        Examples
        --------
        >>> import mpmath
        >>> mpmath.nstr(PreciseFamily(load("two_state"), 30).member("1/2").mean, 30)
        '0.654597721869316398478585247416'
        """
        exact = self.exact_theta(theta)
        size = self.model.size

        def enclose() -> list[arb]:
            tilt = self.enclosures.at(exact)
            left, right = tilt.vectors
            scalars = tilt.log_perron, self.enclosures.mean(tilt), tilt.variance, tilt.theta
            return [*scalars, *tilt.stationary(), *left, *right, *tilt.transition()]

        unknown = 2 if self._may_vanish(exact, is_theta=True) else 0
        log_perron, mean, variance, rounded, *rest = self.accuracy.refine(enclose, unknown)
        stationary, left = matrix_of(rest[:size]), matrix_of(rest[size : 2 * size])
        right, transition = matrix_of(rest[2 * size : 3 * size]), matrix_of(rest[3 * size :], size)
        return Member(rounded, log_perron, transition, stationary, left, right, mean, variance)

    def kl_rate(self, theta: object, lam: object) -> Real:
        """D(θ‖λ), the Kullback–Leibler rate of P_θ from P_λ.

        Parameters
        ----------
        theta, lam : number or str

        Returns
        -------
        mpmath.mpf

        Examples
        --------
        >>> import mpmath
        >>> mpmath.nstr(PreciseFamily(load("two_state"), 30).kl_rate("1/2", 1), 30)
        '0.0439472871187159242786919212725'
        """
        first, second = self.exact_theta(theta), self.exact_theta(lam)
        if sign_of(first - second) == 0:
            return mpmath.mp.zero
        return self.value(lambda: self.enclosures.kl_rate(first, second))

    def theta_of(self, mean: object) -> Real:
        """θ(μ), the parameter of the member with this mean.

        Parameters
        ----------
        mean : number or str

        Returns
        -------
        mpmath.mpf
            ±inf at the ends of the mean range. A mean outside it raises `InputError`.

        Examples
        --------
        >>> import mpmath
        >>> mpmath.nstr(PreciseFamily(load("two_state"), 30).theta_of("4/5"), 30)
        '0.935877212362879042965583661232'
        """
        exact = self.exact_mean(mean)
        if exact in self.model.mean_range:
            return mpmath.ninf if exact == self.model.mean_range[0] else mpmath.inf
        return self._signed(lambda: self.enclosures.dual(exact).theta, exact)

    def conjugate(self, mean: object) -> Real:
        """A*(μ) = sup over θ of θμ − A(θ), the rate function of the average reward under P.

        Parameters
        ----------
        mean : number or str

        Returns
        -------
        mpmath.mpf
            Finite on the closed mean range, and inf outside it.

        Examples
        --------
        >>> import mpmath
        >>> mpmath.nstr(PreciseFamily(load("two_state"), 30).conjugate("4/5"), 30)
        '0.157462308960541604836917316067'
        """
        self.model.require_mean_varies()
        infinite = isinstance(mean, float | mpmath.mpf) and mpmath.isinf(mean)
        exact = None if infinite else self._in_range(mean)
        if exact is None:
            return mpmath.inf
        return self._signed(lambda: self.enclosures.dual(exact).conjugate, exact)

    def kl_mean(self, mean1: object, mean2: object) -> Real:
        """D(μ₁‖μ₂), the Kullback–Leibler rate between the members with these means.

        Parameters
        ----------
        mean1, mean2 : number or str

        Returns
        -------
        mpmath.mpf
            inf if μ₂ is an end of the mean range, unless μ₁ = μ₂.

        Examples
        --------
        >>> import mpmath
        >>> mpmath.nstr(PreciseFamily(load("two_state"), 30).kl_mean("7/10", "2/5"), 30)
        '0.0989811777448969586758406196472'
        """
        first, second = self.exact_mean(mean1), self.exact_mean(mean2)
        if sign_of(first - second) == 0:
            return mpmath.mp.zero
        if second in self.model.mean_range:
            return mpmath.inf
        return self.value(lambda: self.enclosures.kl_mean(first, second))

    def value(self, enclose: Callable[[], arb]) -> Real:
        """A number of your own making, to this family's digits.

        Parameters
        ----------
        enclose : callable
            Returns a python-flint ball around the number at FLINT's current precision, which is
            raised until the ball is narrow. A number that is 0 must be returned exactly.

        Returns
        -------
        mpmath.mpf

        Examples
        --------
        >>> import flint, mpmath
        >>> mpmath.nstr(PreciseFamily(load("two_state"), 30).value(flint.arb.pi), 30)
        '3.14159265358979323846264338328'
        """
        return self.accuracy.refine(lambda: [enclose()])[0]

    def exact_theta(self, theta: object) -> Exact:
        """θ as the exact number that the other methods take it for.

        Parameters
        ----------
        theta : number or str

        Returns
        -------
        Fraction or SymPy constant

        Examples
        --------
        >>> PreciseFamily(load("two_state"), 30).exact_theta(0.1)
        Fraction(1, 10)
        """
        exact = to_exact(theta)
        bottom, top = self.model.reward_range
        sign = sign_of(exact)
        if sign_of(sign * exact * (top - bottom) - MAX_TILT) > 0:
            raise InputError(
                f"|θ| times the range of f is past the limit of {number_text(MAX_TILT)}; "
                "use a smaller θ, or the ends of the mean range"
            )
        return exact if sign else Fraction(0)

    def exact_mean(self, mean: object) -> Exact:
        """A mean of the closed range, as the exact number that the other methods take it for.

        Parameters
        ----------
        mean : number or str
            A rounding of an end of the range stands for that end.

        Returns
        -------
        Fraction or SymPy constant

        Examples
        --------
        >>> PreciseFamily(load("two_state"), 30).exact_mean(0.8)
        Fraction(4, 5)
        """
        self.model.require_mean_varies()
        exact = self._in_range(mean)
        if exact is None:
            shown = [
                number_text(x, max(self.digits, 17))
                for x in (to_exact(mean), *self.model.mean_range)
            ]
            message = "the mean {} is outside this family's range [{}, {}]".format(*shown)
            if shown[0] in shown[1:]:
                message += ", in digits not shown; give the mean exactly, as text or a Fraction"
            raise InputError(message)
        return exact

    def _in_range(self, mean: object) -> Exact | None:
        exact, ends = to_exact(mean), self.model.mean_range
        sides = [sign_of(exact - end) for end in ends]
        if 0 in sides:
            return ends[sides.index(0)]
        inside = sides == [1, -1]
        rounds = [self._is_rounding_of(end, mean, inside) for end in ends]
        if rounds[0] != rounds[1]:  # what both ends round to stands for neither
            return ends[rounds[1]]
        return exact if inside else None

    def _is_rounding_of(self, end: Exact, mean: object, inside: bool) -> bool:
        """A float64 or one of our own results cannot come closer to an end than its rounding.

        Inside the range, a rounding coarser than float64's is more likely meant as it stands.
        """
        if isinstance(mean, float):
            return mean == to_float(end)
        if not isinstance(mean, mpmath.mpf) or (inside and self.accuracy.bits < 53):
            return False
        return bool(mean == self._rounded(end))

    def _rounded(self, number: Exact) -> Real:
        return self.value(lambda: to_ball(number)) if sign_of(number) else mpmath.mp.zero

    def _signed(self, enclose: Callable[[], arb], argument: Exact, is_theta: bool = False) -> Real:
        """A number that may be 0 without our knowing, if the data are irrational."""
        return self.accuracy.refine(lambda: [enclose()], self._may_vanish(argument, is_theta))[0]

    def _may_vanish(self, argument: Exact, is_theta: bool) -> bool:
        if type(argument) is Fraction and self.model.is_rational:
            return False
        bits = data_bits(self.model) + explainable_bits([argument])
        if is_theta:  # tilting makes tiny numbers too
            bottom, top = self.model.reward_range
            bits += int(4 * abs(to_float(argument * (top - bottom))))
        return bits < self.accuracy.vanishing_bits

    def describe(self) -> list[Block]:
        """The definition of a member, and the model."""
        return [MEMBER_DEFINITION, *self.model.describe()]
