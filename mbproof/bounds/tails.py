"""Pr(S_n ≥ nμ) and Pr(S_n ≤ nμ): exact where that is affordable, else rigorously enclosed."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from math import ceil, inf, log2

from flint import arb, ctx, fmpz_mat

from mbproof.bounds.routes.chain import MAX_STEPS, TailChain
from mbproof.bounds.routes.common import TooMuchWork
from mbproof.bounds.routes.enclosure import MAX_DIGITS, TailEnclosure
from mbproof.bounds.routes.floats import float_tail
from mbproof.bounds.routes.fourier import fourier_tail, point_work
from mbproof.bounds.routes.lattice import Event, Lattice, greatest_sum
from mbproof.bounds.routes.polynomial import Paths, polynomial_work
from mbproof.bounds.routes.walk import walk_work
from mbproof.bounds.tail_table import table_tail, table_work
from mbproof.errors import InputError, whole_number
from mbproof.model import Model, ModelLike
from mbproof.model.numbers import Exact, to_exact
from mbproof.model.precision import with_enough_bits
from mbproof.precise.digits import accurate, real_above, real_below
from mbproof.progress import Progress, unreported

# Work is estimated from sizes alone, in units of about a nanosecond, so results are reproducible.
USUAL_WORK = 6e9
MAX_WORK = 6e10

_WIDE_BITS = 28  # six digits, which floats reach
_SETUP_POINTS = 60
_LATTICE_SPEEDUP = 6  # on a lattice, a table of balls takes a sixth of what `table_work` allows

Tail = Fraction | TailEnclosure


def tail_probability(
    model: ModelLike,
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
    """Pr(S_n ≥ n·mean) under P_θ, where S_n = f(X_1) + … + f(X_n).

    Parameters
    ----------
    model : Model or family
    n : int
        The number of transitions.
    mean : number or str
        The average reward of a step. A float means the decimal that it prints as.
    theta : number or str, default 0
        The member of the family; 0 is P itself.
    start : int, str or sequence, default 0
        A state's index or name, a list of probabilities, or "stationary".
    lower : bool, default False
        Whether to give Pr(S_n ≤ n·mean).
    digits : int, optional
        How many digits the ends of an enclosure must share. By default they share 30, or fewer
        where those are past the limit on work (many states, or rewards off a coarse lattice).
    wider : bool, default False
        Whether fewer digits than `digits` are better than an `InputError`.
    exact : bool, optional
        True works ten times as long for a `Fraction` and refuses otherwise; False always encloses.
    effort : float, default 1
        Multiplies the limits on work.
    progress : callable, optional
        Called with (done, total).

    Returns
    -------
    Fraction or TailEnclosure
        A `Fraction` if θ = 0, P and the start are rational, and a few seconds suffice. Otherwise
        a rigorous enclosure.

    Examples
    --------
    >>> tail_probability(load("two_state"), n=10, mean="4/5")
    Fraction(4192479, 78125000)
    """
    n = whole_number("n", n, 1, MAX_STEPS)
    places = 30 if digits is None else whole_number("digits", digits, 1, MAX_DIGITS)
    if not 0 < effort < inf:
        raise InputError("effort must be a positive number")
    chain = TailChain(model, theta, start)
    event = Event.of(chain.model.exact_f, n, exact_level(chain.model, mean), -1 if lower else 1)
    tail = _Tail(chain, event, effort, progress or unreported)
    if exact and chain.why_irrational:
        raise InputError(f"this tail is not rational, as {chain.why_irrational}; ask for digits")
    if exact is not False and chain.why_irrational is None:
        rational = tail.rational(MAX_WORK if exact else USUAL_WORK)
        if rational is not None:
            return rational
        if exact:
            raise InputError(f"the exact tail is past the limit on work; {tail.hint}, or enclose")
    return tail.enclosure(places, wider or digits is None)


def exact_level(model: Model, mean: object) -> Exact:
    """A mean exactly. A float that is the rounding of min f or of max f is that reward."""
    for reward in model.reward_range:
        if isinstance(mean, float) and mean == float(reward):
            return reward
    return to_exact(mean)


@dataclass(frozen=True)
class _Tail:
    chain: TailChain
    event: Event
    effort: float
    progress: Progress

    @property
    def hint(self) -> str:
        fine = self.event.top > 10 * self.chain.model.size
        return "use a smaller n" + (", or round the rewards to fewer digits" if fine else "")

    @cached_property
    def lattices(self) -> list[Lattice]:
        return self.event.lattices()

    @property
    def trivial(self) -> int | None:
        """1 or 0 for a mean that every reward reaches, or none does."""
        event = self.event
        if event.target == 0 or event.target < -event.margin:
            return 1
        return 0 if event.target > event.n * max(event.keys) + event.margin else None

    def rational(self, budget: float) -> Fraction | None:
        """None if over budget or ambiguous."""
        if self.trivial is not None:
            return Fraction(self.trivial)
        chain, n, lattice = self.chain, self.event.n, self.lattices[-1]
        size, row_sum, by_polynomial = chain.model.size, chain.denominator, inf
        if lattice.needed == lattice.sure:
            by_polynomial = polynomial_work(size, row_sum, lattice.top, n, lattice.sure)
        by_table = table_work(self.event, size, n * log2(row_sum) / 96)
        if min(by_table, by_polynomial) > budget * self.effort:
            return None
        weights, start, ambiguous = chain.weights, chain.start_weights, 0
        if by_polynomial <= by_table:
            part = Paths(weights, start, lattice.steps, n, self.progress).tail(lattice.sure)
        else:
            part, ambiguous = table_tail(fmpz_mat(weights), start, self.event, self.progress)
        return None if ambiguous else Fraction(int(part), row_sum**n * sum(start))

    def enclosure(self, digits: int, wider: bool) -> TailEnclosure:
        if self.trivial is not None:
            return _between(arb(self.trivial), arb(self.trivial))
        with suppress(TooMuchWork):
            found = self._to_all_digits(ceil(digits * log2(10)) + 8)
            if wider or found.digits >= digits:
                return found
        if not wider:
            raise InputError(
                f"these digits are past the limit on work; ask for fewer, or {self.hint}"
            )
        # Wider enclosures: floats, then ever coarser lattices.
        usual, finest = USUAL_WORK * self.effort, self.lattices[-1]
        for lattice in reversed(self.lattices):
            if lattice.sure - lattice.needed > self.event.n * lattice.top / 50:
                break
            routes = [
                partial(self._by_floats, lattice, 8, usual * (10 if lattice is finest else 1)),
                partial(self._by_fourier, lattice, _WIDE_BITS, usual),
            ]
            if self._float_work(lattice) > self._fourier_work(lattice, _WIDE_BITS):
                routes.reverse()
            for route in routes:
                with suppress(TooMuchWork):
                    return route()
        raise InputError(f"this tail is past the limit on work; {self.hint}")

    def _to_all_digits(self, bits: int) -> TailEnclosure:
        """The cheapest route first, each within the work that the table is known to need."""
        finest, budget = self.lattices[-1], USUAL_WORK * self.effort
        by_table = table_work(self.event, self.chain.model.size, 10 + bits / 8)
        if finest.needed == finest.sure:
            budget = MAX_WORK * self.effort
            by_fourier, allowed = self._fourier_work(finest, bits), min(budget, by_table)
            if bits <= _WIDE_BITS and self._float_work(finest) < min(by_fourier, allowed):
                with suppress(TooMuchWork):
                    return self._by_floats(finest, bits, allowed)
            with suppress(TooMuchWork):
                return self._by_fourier(finest, bits, allowed)
            by_table /= _LATTICE_SPEEDUP
        if by_table > budget:
            raise TooMuchWork
        return self._enclose(lambda: self._by_table(bits), bits)

    def _fourier_work(self, lattice: Lattice, bits: int) -> float:
        n = self.event.n
        points = _SETUP_POINTS + min(n * lattice.top / 2, 8 * lattice.top + bits / 2)
        return points * point_work(len(lattice.steps), n, bits)

    def _float_work(self, lattice: Lattice) -> float:
        return walk_work(len(lattice.steps), lattice.top, self.event.n)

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

    def _by_table(self, bits: int) -> tuple[arb, arb]:
        chain = self.chain
        sure, ambiguous = table_tail(chain.transition(), chain.start(), self.event, self.progress)
        return accurate(arb(sure), bits), accurate(arb(sure + ambiguous), bits)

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
