"""The exponential family of a model in float64."""

import numpy as np
from numpy.typing import ArrayLike

from mbproof.errors import InputError
from mbproof.model import Member, Model, ModelLike, model_of
from mbproof.model.member import MEMBER_DEFINITION, THETA_METHODS
from mbproof.numeric.arguments import Result, as_floats, broadcast, flatten, shaped
from mbproof.numeric.kernels.layout import Floats
from mbproof.numeric.solver import Solver
from mbproof.report.blocks import Block
from mbproof.report.described import Described

# Lobatto's five-point rule on [0, 1], and Simpson's on three of its nodes.
_NODES = (1 + np.array([-1, -((3 / 7) ** 0.5), 0, (3 / 7) ** 0.5, 1])) / 2
_LOBATTO = np.array([9, 49, 64, 49, 9]) / 180
_SIMPSON = np.array([1, 0, 4, 0, 1]) / 6


class Family(Described):
    """The exponential family of a model, on floats and NumPy arrays.

    Arguments broadcast as for a ufunc, and the axes of states come last. Each entry of a result
    has a relative error below 1e-11, unless rounding the inputs to floats alone causes about as
    much.

    Parameters
    ----------
    model : Model or family

    Examples
    --------
    >>> family = Family(load("two_state"))
    >>> family.mean([-1, 0, 0.5]).round(6)
    array([0.124044, 0.428571, 0.654598])
    >>> print(f"{family.kl_rate(10, 10 + 1e-7):.2e}")
    7.57e-20
    >>> family.mean_range
    (0.0, 1.0)
    """

    def __init__(self, model: ModelLike) -> None:
        self.model = model_of(model)
        self.solver = Solver(self.model)
        #: The least and the greatest mean, as floats. Each stands for the exact end.
        self.mean_range = self.solver.mean_range

    def __repr__(self) -> str:
        return f"Family({self.model!r})"

    def __reduce__(self) -> tuple[type["Family"], tuple[Model]]:
        return type(self), (self.model,)

    def member(self, theta: ArrayLike) -> Member[Result, Floats]:
        """Everything about the member at θ, from one solve.

        Parameters
        ----------
        theta : float or array_like

        Returns
        -------
        Member
            With the fields `theta`, `log_perron`, `transition`, `stationary`, `left_vector`,
            `right_vector`, `mean` and `variance`.

        Examples
        --------
        >>> Family(load("two_state")).member(0.5).stationary.round(4)
        array([0.3454, 0.6546])
        """
        flat, shape = flatten(theta)
        found = self.solver.members(flat, THETA_METHODS)
        fields = {name: shaped(found[name], shape) for name in THETA_METHODS}
        return Member(theta=shaped(flat, shape), **fields)

    def log_perron(self, theta: ArrayLike) -> Result:
        """A(θ), the logarithm of the Perron root of P(x, y) exp(θ f(y)).

        Parameters
        ----------
        theta : float or array_like

        Returns
        -------
        float or numpy.ndarray

        Examples
        --------
        >>> Family(load("two_state")).log_perron([0, 0.5]).round(4)
        array([0.    , 0.2718])
        """
        return self._field("log_perron", theta)

    def transition(self, theta: ArrayLike) -> Result:
        """The transition matrix P_θ.

        Parameters
        ----------
        theta : float or array_like

        Returns
        -------
        numpy.ndarray
            Of the shape of `theta`, and then the axes x and y.

        Examples
        --------
        >>> Family(load("two_state")).transition(0.5).round(4)
        array([[0.5334, 0.4666],
               [0.2462, 0.7538]])
        """
        return self._field("transition", theta)

    def stationary(self, theta: ArrayLike) -> Result:
        """The stationary law π_θ.

        Parameters
        ----------
        theta : float or array_like

        Returns
        -------
        numpy.ndarray
            Of the shape of `theta`, and then one axis of states.

        Examples
        --------
        >>> Family(load("two_state")).stationary(0.5).round(4)
        array([0.3454, 0.6546])
        """
        return self._field("stationary", theta)

    def left_vector(self, theta: ArrayLike) -> Result:
        """The left Perron vector u_θ of the tilted matrix, scaled to sum to 1.

        Parameters
        ----------
        theta : float or array_like

        Returns
        -------
        numpy.ndarray
            Of the shape of `theta`, and then one axis of states.

        Examples
        --------
        >>> Family(load("two_state")).left_vector(0.5).round(4)
        array([0.3951, 0.6049])
        """
        return self._field("left_vector", theta)

    def right_vector(self, theta: ArrayLike) -> Result:
        """The right Perron vector v_θ of the tilted matrix, scaled so that Σ u_θ v_θ = 1.

        Parameters
        ----------
        theta : float or array_like

        Returns
        -------
        numpy.ndarray
            Of the shape of `theta`, and then one axis of states. An entry beyond the range of
            floats is inf.

        Examples
        --------
        >>> Family(load("two_state")).right_vector(0.5).round(4)
        array([0.8742, 1.0822])
        """
        return self._field("right_vector", theta)

    def mean(self, theta: ArrayLike) -> Result:
        """The stationary mean reward μ(θ) = A′(θ).

        Parameters
        ----------
        theta : float or array_like

        Returns
        -------
        float or numpy.ndarray

        Examples
        --------
        >>> Family(load("two_state")).mean([0, 0.5]).round(4)
        array([0.4286, 0.6546])
        """
        return self._field("mean", theta)

    def variance(self, theta: ArrayLike) -> Result:
        """A″(θ), the asymptotic variance of the rewards under P_θ.

        Parameters
        ----------
        theta : float or array_like

        Returns
        -------
        float or numpy.ndarray

        Examples
        --------
        >>> Family(load("two_state")).variance([0, 0.5]).round(4)
        array([0.4548, 0.4083])
        """
        return self._field("variance", theta)

    def kl_rate(self, theta: ArrayLike, lam: ArrayLike) -> Result:
        """D(θ‖λ), the Kullback–Leibler rate of P_θ from P_λ.

        Parameters
        ----------
        theta, lam : float or array_like

        Returns
        -------
        float or numpy.ndarray

        Examples
        --------
        >>> Family(load("two_state")).kl_rate([0, 0.5], 1).round(4)
        array([0.2145, 0.0439])
        """
        (first, second), shape = broadcast(as_floats(theta), as_floats(lam))
        return shaped(self.solver.rates(first, second), shape)

    def theta_of(self, mean: ArrayLike) -> Result:
        """θ(μ), the parameter of the member with this mean.

        Parameters
        ----------
        mean : float or array_like

        Returns
        -------
        float or numpy.ndarray
            ±inf at the ends of the mean range. A mean outside it raises `InputError`.

        Examples
        --------
        >>> Family(load("two_state")).theta_of([0.5, 1]).round(4)
        array([0.1542,    inf])
        """
        self.require_mean_varies()
        flat, shape = flatten(mean)
        return shaped(self.solver.inverses(flat), shape)

    def conjugate(self, mean: ArrayLike) -> Result:
        """A*(μ) = sup over θ of θμ − A(θ), the rate function of the average reward under P.

        Parameters
        ----------
        mean : float or array_like

        Returns
        -------
        float or numpy.ndarray
            Finite on the closed mean range, and inf outside it.

        Examples
        --------
        >>> Family(load("two_state")).conjugate([0.5, 1]).round(4)
        array([0.0055, 0.5108])
        """
        self.require_mean_varies()
        flat, shape = flatten(mean)
        outside = (flat < self.mean_range[0]) | (flat > self.mean_range[1])
        flat[outside] = self.mean_range[1]
        theta, coarse = self.solver.locate(flat)
        rates = self.solver.rates_with_ends(
            np.where(coarse | outside, 0.0, theta), np.zeros(len(flat))
        )
        for i in coarse.nonzero()[0]:
            rates[i] = self.solver.decimal_rate(flat[i], None, theta[i], 0.0)
        rates[outside] = np.inf
        return shaped(rates, shape)

    def kl_mean(self, mean1: ArrayLike, mean2: ArrayLike) -> Result:
        """D(μ₁‖μ₂), the Kullback–Leibler rate between the members with these means.

        Parameters
        ----------
        mean1, mean2 : float or array_like

        Returns
        -------
        float or numpy.ndarray
            inf if μ₂ is an end of the mean range, unless μ₁ = μ₂.

        Examples
        --------
        >>> Family(load("two_state")).kl_mean([0.5, 0.7], 0.4).round(4)
        array([0.011, 0.099])
        """
        self.require_mean_varies()
        means = as_floats(mean1), as_floats(mean2)
        located = (
            part.reshape(mean.shape) for mean in means for part in self.solver.locate(mean.ravel())
        )
        (first, second, theta, coarse, lam, coarse_lam), shape = broadcast(*means, *located)
        coarse = (coarse | coarse_lam) & np.isfinite(lam)
        rates = self.solver.rates_with_ends(np.where(coarse, lam, theta), lam)
        # A rate this small is one left out above, or comes from a λ − θ that has lost digits.
        is_small = rates < 1e-4
        if is_small.any():
            is_small &= first != second
            for i in np.flatnonzero(is_small & coarse):
                rates[i] = self.solver.decimal_rate(first[i], second[i], theta[i], lam[i])
            close = np.flatnonzero(is_small & ~coarse)
            close = close[np.abs(lam[close] - theta[close]) * self.solver.chain.unit < 0.1]
            gap = second[close] - first[close]
            rates[close] = self._close_rates(gap, theta[close], lam[close], rates[close])
        return shaped(rates, shape)

    def _close_rates(self, gap: Floats, theta: Floats, lam: Floats, rates: Floats) -> Floats:
        """D from the gap in means, which is exact: gap = ∫A″ and D = ∫(λ − t)A″, from θ to λ."""
        variances = self.variance(theta[:, None] + (lam - theta)[:, None] * _NODES)
        average, rough, weighted = (
            (variances * rule).sum(axis=1) for rule in (_LOBATTO, _SIMPSON, _LOBATTO * (1 - _NODES))
        )
        smooth = np.abs(rough - average) < 1e-9 * average
        # A″ may peak between the nodes. Then they do not add up to the gap.
        blur = 1e-12 * (np.abs(lam) * average + self.solver.chain.unit)
        smooth &= np.abs(average * (lam - theta) - gap) < blur
        with np.errstate(all="ignore"):
            return np.where(smooth, gap / average * (weighted / average) * gap, rates)

    def require_mean_varies(self) -> None:
        """Raise `InputError` if floats cannot tell the members' means apart.

        Examples
        --------
        >>> Family(load("two_state")).require_mean_varies()
        """
        if self.mean_range[0] == self.mean_range[1]:
            self.model.require_mean_varies()
            raise InputError("floats cannot tell this family's means apart: shift f towards 0")

    def _field(self, name: str, theta: ArrayLike) -> Result:
        flat, shape = flatten(theta)
        return shaped(self.solver.members(flat, (name,))[name], shape)

    def describe(self) -> list[Block]:
        """The definition of a member, and the model."""
        return [MEMBER_DEFINITION, *self.model.describe()]
