"""The arcsine mixture behind the mixture threshold: the true r(n, x), and the martingale W_n.

The integrals are taken in θ by adaptive Gauss–Legendre rules on dyadic panels, which do not depend
on n or x, so that later calls reuse the solves. A panel is accepted when rules of two orders agree
and its arcsine mass agrees with the closed form. That error estimate, unlike the rest of the
precise tier, is not a proof.
"""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from math import inf
from typing import NamedTuple

from flint import arb, ctx

from mbproof.errors import InputError, require_at_most, whole_number
from mbproof.model.numbers import Exact, as_fraction_if_rational, to_ball
from mbproof.model.precision import TooCoarse, per_precision, working_bits
from mbproof.precise import PreciseFamily
from mbproof.precise.digits import Real, around, power_of_two
from mbproof.precise.member import BallMember

MAX_INTEGRAL_DIGITS = 120
MAX_PANELS = 3_000
MAX_COUNT = 10**18
MAX_OUTCOMES = 5_000

_SPARE_BITS = 64  # for what a sticky chain cancels: far cheaper than a second pass
_LEAP = 16  # a panel whose mass Simpson's rule misses by this factor is split unexamined

Edge = Fraction | float  # θ times the width of the mean range; a float only if infinite


class MixtureMartingale(NamedTuple):
    """W_n over all its `outcomes`, which are the possible starts, ends and sums of rewards.

    Its mean from each start is 1, and its least ratio to exp(n D(μ̂‖μ) − r(n, μ̂)) at least 1/Γ.
    """

    outcomes: int
    means: list[Real]
    least_ratio: Real


def mixture_penalty(family: PreciseFamily, count: int, mean: object) -> Real:
    """r(n, x) = −log ∫ exp(−n D(x‖ν)) dF(ν), with F the arcsine law on the range of f."""
    count, exact = checked_count(count, least=0), family.exact_mean(mean)
    mixture = mixture_of(family)
    return family.value(lambda: mixture.penalty(count, exact))


def mixture_martingale(family: PreciseFamily, theta: object, count: int) -> MixtureMartingale:
    """Enumerate every outcome of `count` transitions under P_θ, with W_n from its definition."""
    count, exact = checked_count(count), family.exact_theta(theta)
    mixture, enclosures, size = mixture_of(family), family.enclosures, family.model.size

    def enclose() -> list[arb]:
        law, tilt = _outcome_law(family, exact, count), enclosures.at(exact)
        right = tilt.vectors[1]
        means, least = [arb(0)] * size, arb.pos_inf()
        for (start, end, total), probability in law.items():
            mean = family.exact_mean(total / count)
            ratio = (count * tilt.log_perron - tilt.theta * to_ball(total)).exp()
            value = ratio * right[start] / right[end] * mixture.integral(count, mean, start, end)
            exponent = count * enclosures.divergence(mean, tilt) - mixture.penalty(count, mean)
            means[start] += probability * value
            least = least.min(value / exponent.exp())
        return [least, *means]

    least, *means = family.accuracy.refine(enclose)
    return MixtureMartingale(len(_outcome_law(family, exact, count)), means, least)


def checked_count(count: object, least: int = 1) -> int:
    return whole_number("a count", count, least, MAX_COUNT)


def _outcome_law(
    family: PreciseFamily, theta: Exact, count: int
) -> dict[tuple[int, int, Exact], arb]:
    """Pr(X_n = end, S_n = total | X_0 = start) at the working precision."""
    model = family.model
    transition = family.enclosures.at(theta).transition()
    law: dict[tuple[int, int, Exact], arb] = {
        (start, start, Fraction(0)): arb(1) for start in range(model.size)
    }
    for _ in range(count):
        before, law = law, {}
        for (start, x, total), probability in before.items():
            for y in model.support[x].nonzero()[0].tolist():
                key = start, y, as_fraction_if_rational(total + model.exact_f[y])
                law[key] = law.get(key, 0) + probability * transition[x * model.size + y]
        require_at_most("outcomes to enumerate", len(law), MAX_OUTCOMES, "use a smaller n")
    return law


@dataclass(frozen=True)
class _Node:
    """`mass` is the arcsine law's density in θ times the rule's weight; `below` is F(μ(θ))."""

    theta: arb
    log_perron: arb
    right: list[arb]
    mass: arb
    below: arb


class Mixture:
    """Integrals against the arcsine law for one family, as balls at the working precision."""

    def __init__(self, family: PreciseFamily) -> None:
        family.model.require_conditions("the mixture threshold")
        require_at_most("digits of the mixture integral", family.digits, MAX_INTEGRAL_DIGITS)
        self._enclosures = family.enclosures
        self._edge = per_precision(self._edge_node, 4096)
        self._panel = per_precision(self._panel_nodes, 1024)
        self.penalty = per_precision(self._penalty, 4096)

    def _penalty(self, count: int, mean: Exact) -> arb:
        if count == 0:
            return arb(0)
        with working_bits(ctx.prec + _SPARE_BITS):
            return count * self._enclosures.dual(mean).conjugate - self._sum(count, mean).log()

    def integral(self, count: int, mean: Exact, start: int, end: int) -> arb:
        """∫ exp(n (λx − A(λ))) v_λ(end)/v_λ(start) dF(μ(λ))."""
        with working_bits(ctx.prec + _SPARE_BITS):
            return self._sum(count, mean, start, end)

    def _sum(self, count: int, mean: Exact, start: int = 0, end: int = 0) -> arb:
        total, dual = to_ball(count * mean), self._enclosures.dual(mean)
        peak, summit = dual.theta * self._enclosures.width(), (count * dual.conjugate).exp()
        tolerance = power_of_two(4 + _SPARE_BITS - ctx.prec)
        steepest = power_of_two(ctx.prec - _SPARE_BITS)

        def integrand(node: _Node) -> arb:
            height = (node.theta * total - count * node.log_perron).exp()
            return height if start == end else height * node.right[end] / node.right[start]

        def entry(low: Edge, high: Edge) -> tuple[arb, Edge, Edge, arb]:
            """The panel, keyed by its greatest possible share; the integrand has one peak."""
            heights = [integrand(self._edge(edge)) for edge in (low, high) if abs(edge) != inf]
            if not (peak < _ball(low) or peak > _ball(high)):
                heights.append(summit)
            top = max(height.upper() for height in heights)
            fall = top / min(height.mid() for height in heights)
            return -(top * self._mass(low, high)).abs_upper(), low, high, fall

        heap = sorted([entry(-inf, Fraction(0)), entry(Fraction(0), inf)])
        value = error = arb(0)
        for _ in range(MAX_PANELS):
            if not heap:
                return around(value, error)
            key, low, high, fall = heapq.heappop(heap)
            allowed = (tolerance * value).mid()
            if -key <= allowed:
                error -= key
                continue
            middle = _middle(low, high)
            if high - low != inf and fall < steepest and not self._hides_a_leap(low, middle, high):
                share, uncertainty = self._estimate(integrand, low, high, -key)
                if uncertainty.mid() <= allowed + tolerance * share.mid() + uncertainty.rad():
                    value, error = value + share, error + uncertainty.abs_upper()
                    continue
            heapq.heappush(heap, entry(low, middle))
            heapq.heappush(heap, entry(middle, high))
        raise InputError(f"the mixture integral needs over {MAX_PANELS:,} panels; use fewer digits")

    def _hides_a_leap(self, low: Edge, middle: Edge, high: Edge) -> bool:
        density = self._edge(low).mass + 4 * self._edge(middle).mass + self._edge(high).mass
        simpson, mass = density * _ball((high - low) / 6), self._mass(low, high)
        return bool(simpson > _LEAP * mass or mass > _LEAP * simpson)

    def _estimate(
        self, integrand: Callable[[_Node], arb], low: Edge, high: Edge, bound: arb
    ) -> tuple[arb, arb]:
        """The panel's share, and how far that may be off."""
        rules = self._panel(low, high)
        coarse, fine = (sum((integrand(n) * n.mass for n in nodes), arb(0)) for nodes in rules)
        mass = self._mass(low, high)
        missed = abs(sum((node.mass for node in rules[1]), -mass))
        uncertainty = abs(fine - coarse) + missed * bound / mass.abs_upper()
        if not uncertainty.is_finite():
            raise TooCoarse
        return fine, uncertainty

    def _mass(self, low: Edge, high: Edge) -> arb:
        upper = arb(1) if high == inf else self._edge(high).below
        return upper if low == -inf else upper - self._edge(low).below

    def _panel_nodes(self, low: Edge, high: Edge) -> list[list[_Node]]:
        centre, half = _ball((low + high) / 2), _ball((high - low) / 2)
        panel = []
        for rule in _rules():
            nodes, tilt = [], None
            for x, weight in rule:  # each solve starts from its neighbour's
                tilt = self._enclosures.tilt((centre + half * x) / self._enclosures.width(), tilt)
                nodes.append(self._node(tilt, half * weight))
            panel.append(nodes)
        return panel

    def _edge_node(self, edge: Edge) -> _Node:
        return self._node(self._enclosures.tilt(_ball(edge) / self._enclosures.width()), arb(1))

    def _node(self, tilt: BallMember, weight: arb) -> _Node:
        width = self._enclosures.width()
        below, above = (room.sqrt() for room in self._enclosures.room(tilt))
        density = tilt.variance / (arb.pi() * below * above * width)
        share = 2 * arb.atan2(below, above) / arb.pi()
        if not (density.is_finite() and share.is_finite()):
            raise TooCoarse
        return _Node(tilt.theta, tilt.log_perron, tilt.vectors[1], weight * density, share)


mixture_of = lru_cache(4)(Mixture)


def _ball(edge: Edge) -> arb:
    return arb(edge) if isinstance(edge, float) else to_ball(edge)


def _middle(low: Edge, high: Edge) -> Edge:
    """Halve a panel; an infinite one is cut at twice its finite edge."""
    if high == inf:
        return 2 * low or Fraction(1)
    return (2 * high or Fraction(-1)) if low == -inf else (low + high) / 2


def _gauss_legendre() -> list[list[tuple[arb, arb]]]:
    """Even orders have no node in common."""
    order = (ctx.prec - _SPARE_BITS) // 8 * 2
    return [
        [arb.legendre_p_root(count, k, weight=True) for k in range(count)]
        for count in (order - 4, order + 2)
    ]


_rules = per_precision(_gauss_legendre, 8)
