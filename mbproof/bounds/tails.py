"""Pr(S_n ≥ nμ) and Pr(S_n ≤ nμ): exact where that is affordable, else rigorously enclosed."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from math import ceil, inf, log2, sqrt

from flint import arb, arb_poly, ctx, fmpz_mat
from gmpy2 import mpz

from mbproof.bounds.routes.chain import MAX_STEPS, Chain, exact_number
from mbproof.bounds.routes.common import TooMuchWork
from mbproof.bounds.routes.enclosure import MAX_DIGITS, TailEnclosure
from mbproof.bounds.routes.floats import float_tail
from mbproof.bounds.routes.fourier import fourier_tail, point_work
from mbproof.bounds.routes.lattice import Event, Lattice, greatest_sum
from mbproof.bounds.routes.polynomial import (
    head_coefficients,
    head_work,
    is_tiny,
    polynomial_tail,
    polynomial_work,
    tiny_tail,
)
from mbproof.bounds.routes.walk import step_work
from mbproof.bounds.tail_table import fractions, table_tail, table_work
from mbproof.errors import InputError, whole_number
from mbproof.model import Model
from mbproof.model.numbers import Exact, to_ball, to_exact
from mbproof.model.precision import with_enough_bits
from mbproof.precise.digits import accurate, floor_of, power_of_two, real_above, real_below
from mbproof.progress import Progress, unreported

MAX_LATTICE = 100_000
# Work is estimated from sizes alone, in units of about a nanosecond, so results are reproducible.
USUAL_WORK = 6e9
MAX_WORK = 6e10

_WIDE_BITS = 28  # six digits, which floats reach
_SETUP_POINTS = 60

Tail = Fraction | TailEnclosure


def tail_probability(
    model: Model,
    n: int,
    mean: object,
    theta: object = 0,
    start: object = 0,
    *,
    lower: bool = False,
    digits: int | None = None,
    wider: bool = False,
    exact: bool | None = None,
    effort: float = 1,
    progress: Progress | None = None,
) -> Tail:
    """Pr(S_n ≥ n·mean) under P_θ, or Pr(S_n ≤ n·mean) if `lower`; S_n = f(X_1) + … + f(X_n).

    `start` is a state's index or name, a list of probabilities, or "stationary". A float means
    the decimal that it prints as.

    The result is a `Fraction` if θ = 0, P and the start are rational, and a few seconds suffice.
    Otherwise it is a rigorous `TailEnclosure` whose ends agree to `digits` digits, 30 by default.
    Where those are past the limit on work (many states, or rewards off a coarse lattice) it is
    wider, unless `digits` was given and `wider` is not set: then the call is refused.
    `exact=True` works ten times as long for a `Fraction` and refuses otherwise; `exact=False`
    always encloses. `effort` multiplies the limits on work.

    >>> tail_probability(Model([["7/10", "3/10"], ["2/5", "3/5"]]), n=10, mean="4/5")
    Fraction(4192479, 78125000)
    """
    n = whole_number("n", n, 1, MAX_STEPS)
    places = 30 if digits is None else whole_number("digits", digits, 1, MAX_DIGITS)
    if not 0 < effort < inf:
        raise InputError("effort must be a positive number")
    chain = Chain(model, theta, start)
    event = Event.of(model.exact_f, n, exact_level(model, mean), -1 if lower else 1)
    tail = _Tail(chain, event, effort, progress or unreported)
    if exact and chain.why_irrational:
        raise InputError(f"this tail is not rational, as {chain.why_irrational}; ask for digits")
    if exact is not False and chain.why_irrational is None:
        rational = tail.rational(MAX_WORK if exact else USUAL_WORK)
        if rational is not None:
            return rational
        if exact:
            raise InputError(f"the exact tail is past the limit on work; {tail.mend}, or enclose")
    return tail.enclosure(places, wider or digits is None)


def exact_level(model: Model, mean: object) -> Exact:
    """A mean exactly. A float that is the rounding of min f or of max f is that reward."""
    for reward in model.reward_range:
        if isinstance(mean, float) and mean == float(reward):
            return reward
    return to_exact(exact_number(mean))


@dataclass(frozen=True)
class _Tail:
    chain: Chain
    event: Event
    effort: float
    progress: Progress

    @property
    def mend(self) -> str:
        fine = self.event.top > 10 * self.chain.model.size
        return "use a smaller n" + (", or round the rewards to fewer digits" if fine else "")

    @cached_property
    def lattices(self) -> list[Lattice]:
        return self.event.lattices(MAX_LATTICE)

    @property
    def trivial(self) -> int | None:
        """1 or 0 for a mean that every reward reaches, or none does."""
        event = self.event
        if event.target == 0 or event.target < -event.doubt:
            return 1
        return 0 if event.target > event.n * max(event.keys) + event.doubt else None

    def rational(self, budget: float) -> Fraction | None:
        if self.trivial is not None:
            return Fraction(self.trivial)
        if (part := self._weight(budget * self.effort)) is None:
            return None
        whole = mpz(self.chain.denominator) ** self.event.n * sum(self.chain.start_weights)
        return fractions([part], int(whole))[0]

    def _weight(self, budget: float) -> int | None:
        """The event's weight in whole numbers; None if that is too dear, or in doubt."""
        chain, n, lattice = self.chain, self.event.n, self.lattices[-1]
        size, row_sum, by_polynomial = chain.model.size, chain.denominator, inf
        if lattice.needed == lattice.sure:
            if is_tiny(size, row_sum, lattice.top, n):
                return tiny_tail(chain.weights, chain.start_weights, lattice.steps, n, lattice.sure)
            by_polynomial = polynomial_work(size, row_sum, lattice.top, n, lattice.sure)
        by_table = table_work(self.event, size, n * log2(row_sum) / 96)
        if min(by_table, by_polynomial) > budget:
            return None
        weights, start = chain.weights, chain.start_weights
        if by_polynomial <= by_table:
            return polynomial_tail(weights, start, lattice.steps, n, lattice.sure, self.progress)
        part, doubted = table_tail(fmpz_mat(weights), start, self.event, self.progress)
        return None if doubted else int(part)

    def enclosure(self, digits: int, wider: bool) -> TailEnclosure:
        if self.trivial is not None:
            return _between(arb(self.trivial), arb(self.trivial))
        with suppress(TooMuchWork):
            found = self._to_all_digits(ceil(digits * log2(10)) + 8)
            if wider or found.digits >= digits:
                return found
        if not wider:
            raise InputError(
                f"these digits are past the limit on work; ask for fewer, or {self.mend}"
            )
        # Wider enclosures: floats, then ever coarser lattices.
        usual, finest = USUAL_WORK * self.effort, self.lattices[-1]
        for lattice in reversed(self.lattices):
            if lattice.sure - lattice.needed > self.event.n * lattice.top / 50:
                break
            routes = [partial(self._by_fourier, lattice, _WIDE_BITS, usual)]
            routes.insert(
                self._float_work(lattice) > self._fourier_work(lattice, _WIDE_BITS),
                partial(self._by_floats, lattice, 8, usual * (10 if lattice is finest else 1)),
            )
            for route in routes:
                with suppress(TooMuchWork):
                    return route()
        raise InputError(f"this tail is past the limit on work; {self.mend}")

    def _to_all_digits(self, bits: int) -> TailEnclosure:
        """The cheapest route first, each within the work that stepping is known to need."""
        finest, budget = self.lattices[-1], USUAL_WORK * self.effort
        by_table = table_work(self.event, self.chain.model.size, 10 + bits / 8)
        if finest.needed == finest.sure:
            budget = MAX_WORK * self.effort
            by_tilt = self._tilt_work(finest, bits)
            by_fourier, allowed = self._fourier_work(finest, bits), min(budget, by_table, by_tilt)
            if bits <= _WIDE_BITS and self._float_work(finest) < min(by_fourier, allowed):
                with suppress(TooMuchWork):
                    return self._by_floats(finest, bits, allowed)
            if by_fourier < allowed:
                with suppress(TooMuchWork):
                    return self._by_fourier(finest, bits, allowed)
            if by_tilt <= allowed:
                with suppress(TooMuchWork):
                    return self._enclose(lambda: self._by_tilt(finest, bits), bits)
        if by_table > budget:
            raise TooMuchWork
        return self._enclose(lambda: self._by_table(bits), bits)

    def _fourier_work(self, lattice: Lattice, bits: int) -> float:
        n = self.event.n
        points = _SETUP_POINTS + min(n * lattice.top / 2, 8 * lattice.top + bits / 2)
        return points * point_work(len(lattice.steps), n, bits)

    def _tilt_work(self, lattice: Lattice, bits: int) -> float:
        n, size, row_sum = self.event.n, len(lattice.steps), self.chain.denominator
        if not row_sum or lattice.top != self.event.top:
            return inf
        return head_work(size, row_sum, lattice.top, n, n * lattice.top - lattice.sure + 1, bits)

    def _float_work(self, lattice: Lattice) -> float:
        n, size = self.event.n, len(lattice.steps)
        width = lattice.top * min(n / 2, 4 * sqrt(n))
        return n * step_work(size, lattice.top, width) + 1e6 + size**2 * (15_000 + 40 * size)

    def _by_floats(self, lattice: Lattice, bits: int, budget: float) -> TailEnclosure:
        if self._float_work(lattice) > budget:
            raise TooMuchWork
        chain, n = self.chain, self.event.n

        def ends() -> tuple[arb, arb]:
            low, high = float_tail(
                chain.transition(), chain.start(), lattice, n, budget, self.progress
            )
            if min(low.rel_accuracy_bits(), high.rel_accuracy_bits()) < bits:
                raise TooMuchWork
            return low, high

        return self._enclose(ends, 64)

    def _by_tilt(self, lattice: Lattice, bits: int) -> tuple[arb, arb]:
        """Whole weights under P, times the likelihood ratio exp(θS_n − nA(θ)) v(X_n)/v(X_0).

        Steps count down from the event's own end, so that nothing is subtracted.
        """
        chain, n, top = self.chain, self.event.n, lattice.top
        tilt, kept = chain.family.enclosures.at(chain.theta), bits + 4
        right = [accurate(entry, kept) for entry in tilt.vectors[1]]
        unit = min(map(arb.lower, right)) * power_of_two(-kept)
        scaled = [entry / unit for entry in right]
        if not all(entry < power_of_two(4 * kept) for entry in scaled):
            raise TooMuchWork
        ends = [floor_of(entry.mid()) for entry in scaled]
        error = max((entry / end - 1).abs_upper() for entry, end in zip(scaled, ends, strict=True))
        falls, length = [top - step for step in lattice.steps], n * top - lattice.sure + 1
        heads = head_coefficients(chain.weights, ends, falls, n, length, self.progress)
        first, last = (chain.model.exact_f[falls.index(fall)] for fall in (0, top))
        gain = (tilt.theta * to_ball(last - first) / top).exp()
        total = arb(0)
        for share, head, entry in zip(chain.start(), heads, scaled, strict=True):
            if not share.is_zero():
                total += share * arb_poly(list(map(int, head)))(gain) / entry
        growth = tilt.theta * to_ball(first) - tilt.log_perron - arb(chain.denominator).log()
        total *= (n * growth).exp() * arb(1, error)
        return accurate(total, bits), total

    def _by_table(self, bits: int) -> tuple[arb, arb]:
        chain = self.chain
        sure, doubted = table_tail(chain.transition(), chain.start(), self.event, self.progress)
        return accurate(arb(sure), bits), accurate(arb(sure + doubted), bits)

    def _by_fourier(self, lattice: Lattice, bits: int, budget: float) -> TailEnclosure:
        chain, n, steps = self.chain, self.event.n, lattice.steps
        if self._fourier_work(lattice, bits) > budget:
            raise TooMuchWork
        most = greatest_sum(chain.model.support, chain.starts, steps, n)
        mirrored = [lattice.top - step for step in steps]
        least = n * lattice.top - greatest_sum(chain.model.support, chain.starts, mirrored, n)

        def beyond(threshold: int) -> arb:
            if not least < threshold <= most:
                return arb(int(threshold <= least))
            # Half of any added precision goes to the aim, as the tail may be far below Chernoff's.
            aim = (ctx.prec - _guard_bits(n) + bits) // 2 + n.bit_length() // 2 + 8
            max_points = int(budget / point_work(len(steps), n, aim))
            matrix, start = chain.transition(), chain.start()
            ball = fourier_tail(matrix, start, steps, n, threshold, aim, max_points, self.progress)
            return accurate(ball, bits)

        def ends() -> tuple[arb, arb]:
            sure = beyond(lattice.sure)
            return sure, sure if lattice.needed == lattice.sure else beyond(lattice.needed)

        return self._enclose(ends, bits)

    def _enclose(self, ends: Callable[[], tuple[arb, arb]], bits: int) -> TailEnclosure:
        return with_enough_bits(lambda: _between(*ends()), bits + _guard_bits(self.event.n))


def _between(low: arb, high: arb) -> TailEnclosure:
    return TailEnclosure(real_below(low), real_above(min(high.upper(), arb(1))))


def _guard_bits(n: int) -> int:
    return 48 + 3 * n.bit_length()
