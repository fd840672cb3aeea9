"""The table of Pr(S_n = s, X_n = y | X_0 = x), for any rewards, and its tilt to any P_θ."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, reduce
from itertools import accumulate, compress, count, islice, pairwise
from itertools import chain as chain_of
from math import gcd
from operator import or_
from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpz_mat
from gmpy2 import gcd as gmp_gcd
from gmpy2 import mpz, unpack
from numpy.typing import NDArray

from mbproof.bounds.routes.chain import MAX_STEPS, STATIONARY, Chain
from mbproof.bounds.routes.lattice import Event
from mbproof.bounds.routes.polynomial import Weights
from mbproof.errors import InputError, require_at_most, whole_number
from mbproof.model import Model
from mbproof.model.numbers import Exact, settle, to_ball
from mbproof.model.precision import with_enough_bits, working_bits
from mbproof.precise.digits import accurate
from mbproof.progress import Progress

MAX_TABLE_ENTRIES = 20_000_000  # states² × distinct sums, added up over the lengths 1 to n
TABLE_BITS = 128
_DENSE = 2  # up to this many lattice levels a state, nearly every sum is attained

Array = NDArray[np.object_]


@dataclass(frozen=True, eq=False)
class SumTable:
    """`weights[x, y, i] / denominator` is Pr(S_n = sums[i], X_n = y | X_0 = x) under P.

    `sums` rise, and each is attained from some start. The weights are integers, or python-flint
    balls if P is irrational. Every ball that a table holds or returns is rigorous.
    """

    model: Model
    n: int
    excesses: tuple[Exact, ...]  # the sums, less n times the least reward
    law: "Array | _Packed"  # [y, x, i]
    denominator: int

    @cached_property
    def weights(self) -> Array:
        law = self.law
        if isinstance(law, _Packed):
            digits = [
                digit for number in law.numbers.ravel().tolist() for digit in law.digits(number)
            ]
            law = _array(digits).reshape(*law.numbers.shape, -1)
        return law.transpose(1, 0, 2)

    @cached_property
    def sums(self) -> tuple[Exact, ...]:
        least = self.n * self.model.reward_range[0]
        return tuple(settle(excess + least) for excess in self.excesses)

    @property
    def means(self) -> tuple[Exact, ...]:
        return tuple(total / self.n for total in self.sums)

    def probabilities(self, theta: object = 0) -> Array:
        """The table [x, y, i] under P_θ: Fractions at θ = 0 for a rational P, else balls."""
        chain = Chain(self.model, theta)
        if chain.why_irrational is None:
            return _array(fractions(self.weights.ravel().tolist(), self.denominator)).reshape(
                self.weights.shape
            )
        return with_enough_bits(lambda: self._tilted(chain), TABLE_BITS + 32)

    def tails(self, theta: object = 0, *, lower: bool = False) -> Array:
        """[x, i] is Pr(S_n ≥ sums[i] | X_0 = x) under P_θ, or Pr(S_n ≤ sums[i] | X_0 = x)."""
        order = slice(None, None, 1 if lower else -1)
        if Chain(self.model, theta, STATIONARY).why_irrational:
            table = self.probabilities(theta)
            with working_bits(TABLE_BITS + 32):
                balls: Array = table.sum(axis=1)[:, order].cumsum(axis=1)[:, order]
            return balls
        if isinstance(self.law, _Packed):
            rows = list(map(self.law.digits, self.law.numbers.sum(axis=0)))
        else:
            rows = self.law.sum(axis=0).tolist()
        parts = chain_of.from_iterable(accumulate(row[order]) for row in rows)
        return _array(fractions(parts, self.denominator)).reshape(len(rows), -1)[:, order]

    def _tilted(self, chain: Chain) -> Array:
        """A path's likelihood ratio is exp(θ S_n − n A(θ)) v_θ(X_n) / v_θ(X_0)."""
        tilt = chain.family.enclosures.at(chain.theta)
        right = _array([accurate(entry, TABLE_BITS) for entry in tilt.vectors[1]])
        exponents = [tilt.theta * to_ball(total) - self.n * tilt.log_perron for total in self.sums]
        gains = _array([accurate(e.exp(), TABLE_BITS) / self.denominator for e in exponents])
        tilted: Array = self.weights * gains * (right / right[:, None])[:, :, None]
        return tilted


@dataclass(frozen=True)
class _Packed:
    """Each law as one integer, whose digits in base 2^slot at these places are its weights."""

    numbers: Array
    slot: int
    places: list[int]

    def digits(self, number: int) -> list[int]:
        width = self.places[-1] + 1
        digits = list(map(int, unpack(mpz(number), self.slot)))
        digits += [0] * (width - len(digits))
        return digits if width == len(self.places) else [digits[place] for place in self.places]


def sum_table(model: Model, n: int) -> SumTable:
    """The table after n transitions."""
    return deque(_tables(model, n, first=n), maxlen=1)[0]


def sum_tables(model: Model, n: int) -> Iterator[SumTable]:
    """The tables after 1, 2, …, n transitions, each made from the one before."""
    return _tables(model, n, first=1)


def _tables(model: Model, n: int, first: int) -> Iterator[SumTable]:
    n = whole_number("n", n, 1, MAX_STEPS)
    chain, event = Chain(model), Event.of(model.exact_f, n, Fraction(0), 1)
    entries = model.size**2 * event.sums_met()
    require_at_most("entries of the tables up to n", entries, MAX_TABLE_ENTRIES, "use a smaller n")
    exact = chain.why_irrational is None
    laws: Any
    if exact and event.top < model.size * _DENSE:
        laws = _packed_laws(chain.weights, event.keys, n)
    else:
        with working_bits(2 * TABLE_BITS):
            matrix = fmpz_mat(chain.weights) if exact else chain.transition()
        convert, starts = np.frompyfunc(int if exact else arb, 1, 1), np.eye(model.size, dtype=int)
        laws = ((s, convert(law)) for s, law in sum_laws(matrix, starts.tolist(), event.keys))
    least = model.reward_range[0]
    gains = {key: reward - least for key, reward in zip(event.keys, model.exact_f, strict=True)}
    values = {0: Fraction(0)}
    for length in range(1, n + 1):
        with working_bits(2 * TABLE_BITS):
            keys, law = next(laws)
        for new in set(keys) - values.keys():
            values[new] = next(
                values[new - key] + gains[key] for key in gains if new - key in values
            )
        if length < first:
            continue
        if event.doubt and any(b - a <= event.doubt for a, b in pairwise(keys)):
            raise InputError("two sums of rewards are too close to order; write f more simply")
        denominator = chain.denominator**length if exact else 1
        yield SumTable(model, length, tuple(map(values.__getitem__, keys)), law, denominator)


def sum_laws(
    matrix: fmpz_mat | arb_mat, starts: Sequence[Sequence[Any]], keys: Sequence[int]
) -> Iterator[tuple[list[int], Array]]:
    """After each transition, the attained sums of keys in order, and weights [y, start, sum]."""
    size, backward = len(keys), matrix.transpose()
    sums, law = [0], np.array(starts, dtype=object).T[:, :, None]
    while True:
        columns: Any = type(matrix)(size, law[0].size, law.ravel().tolist())
        moved = _array((backward * columns).entries()).reshape(law.shape)
        # A ball equals 0 only if it is exactly 0, whereas it may be neither equal nor unequal.
        kept = [np.flatnonzero(~(block == 0).all(axis=0)) for block in moved]
        landed = [[sums[i] + key for i in at.tolist()] for at, key in zip(kept, keys, strict=True)]
        sums = sorted(set().union(*landed))
        place = {total: index for index, total in enumerate(sums)}
        law = np.zeros((size, len(starts), len(sums)), dtype=object)
        for y, totals in enumerate(landed):
            law[y][:, [place[total] for total in totals]] = moved[y][:, kept[y]]
        yield sums, law


def _packed_laws(
    weights: Weights, keys: Sequence[int], n: int
) -> Iterator[tuple[list[int], _Packed]]:
    """`sum_laws` from every state, on a coarse lattice, with each law packed in one integer."""
    size, unit = len(keys), gcd(*keys)
    slot = (mpz(sum(weights[0])) ** n).bit_length()
    backward = np.array([list(map(mpz, column)) for column in zip(*weights, strict=True)], object)
    shifts = np.array([[slot * (key // unit)] for key in keys], object)
    packed = np.eye(size, dtype=int).astype(object)
    while True:
        packed = backward @ packed << shifts
        places = list(compress(count(), unpack(reduce(or_, packed.flat), slot)))
        yield [unit * place for place in places], _Packed(packed, slot, places)


def table_tail(
    matrix: fmpz_mat | arb_mat, start: Sequence[Any], event: Event, progress: Progress
) -> tuple[Any, Any]:
    """The weight of the paths that surely are in the event, and of those that are in doubt."""
    for done, (sums, law) in enumerate(islice(sum_laws(matrix, [start], event.keys), event.n)):
        progress(done + 1, event.n)
        last = sums, law
    misses = [total - event.target for total in last[0]]
    sure = np.array([miss == 0 or miss > event.doubt for miss in misses])
    doubted = np.array([0 < abs(miss) <= event.doubt for miss in misses])
    return last[1][:, :, sure].sum(), last[1][:, :, doubted].sum()


def table_work(event: Event, size: int, limbs: float) -> float:
    """About how many nanoseconds `table_tail` takes."""
    each = 900 + 12 * limbs + size * (30 + 3 * limbs)
    return size * (event.n * 25_000 + min(event.sums_met(), 10**30) * each)


def fractions(parts: Iterable[int], whole: int) -> list[Fraction]:
    """Each part over the whole.

    `Fraction` has no public way past its own gcd, which takes quadratic time.
    """
    # Python's own gcd is the quicker on short numbers.
    divisor = gcd if whole.bit_length() < 1024 else lambda a, b: int(gmp_gcd(a, b))
    found, new = [], object.__new__
    for part in parts:
        fraction: Any = new(Fraction)
        common = divisor(part, whole)
        fraction._numerator, fraction._denominator = part // common, whole // common
        found.append(fraction)
    return found


def _array(entries: Sequence[Any]) -> Array:
    return np.fromiter(entries, dtype=object, count=len(entries))
