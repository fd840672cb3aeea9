"""The table of Pr(S_n = s, X_n = y | X_0 = x), for any rewards, and its tilt to any P_θ."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from math import gcd
from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpz_mat
from numpy.typing import NDArray

from mbproof.bounds.routes.chain import MAX_STEPS, TailChain
from mbproof.bounds.routes.lattice import Event
from mbproof.errors import InputError, require_at_most, whole_number
from mbproof.model import Model, ModelLike
from mbproof.model.numbers import Exact, as_fraction_if_rational, to_ball
from mbproof.model.precision import with_enough_bits, working_bits
from mbproof.precise.digits import accurate
from mbproof.progress import Progress

MAX_TABLE_ENTRIES = 20_000_000  # states² × distinct sums, added up over the lengths 1 to n
TABLE_BITS = 128

Array = NDArray[np.object_]


@dataclass(frozen=True, eq=False)
class SumTable:
    """`weights[x, y, i] / denominator` is Pr(S_n = sums[i], X_n = y | X_0 = x) under P.

    Every ball that a table holds or returns is rigorous.

    Attributes
    ----------
    model : Model
    n : int
        The number of transitions.
    sums : tuple
        The values of S_n that some start attains, exactly and in rising order.
    weights : numpy.ndarray
        Integers, or python-flint balls if P is irrational.
    denominator : int

    Examples
    --------
    >>> table = sum_table(load("two_state"), 2)
    >>> table.weights[0].tolist(), table.denominator
    ([[49, 12, 0], [0, 21, 18]], 100)
    """

    model: Model
    n: int
    sums: tuple[Exact, ...]
    weights: Array
    denominator: int

    @property
    def means(self) -> tuple[Exact, ...]:
        """Each of `sums` divided by n.

        Examples
        --------
        >>> sum_table(load("two_state"), 2).means
        (Fraction(0, 1), Fraction(1, 2), Fraction(1, 1))
        """
        return tuple(total / self.n for total in self.sums)

    def probabilities(self, theta: object = 0) -> Array:
        """The whole table under P_θ.

        Parameters
        ----------
        theta : number or str, default 0

        Returns
        -------
        numpy.ndarray
            [x, y, i] is Pr(S_n = sums[i], X_n = y | X_0 = x): a `Fraction` at θ = 0 for a rational
            P, and otherwise a python-flint ball.

        Examples
        --------
        >>> sum_table(load("two_state"), 2).probabilities()[0, 1, 2]
        Fraction(9, 50)
        """
        chain = TailChain(self.model, theta)
        if chain.why_irrational is None:
            return np.asarray(self.weights * Fraction(1, self.denominator))
        return with_enough_bits(lambda: self._tilted(chain), TABLE_BITS + 32)

    def tails(self, theta: object = 0, *, lower: bool = False) -> Array:
        """The tail at every start and attainable sum, under P_θ.

        Parameters
        ----------
        theta : number or str, default 0
        lower : bool, default False
            Whether to give Pr(S_n ≤ sums[i] | X_0 = x).

        Returns
        -------
        numpy.ndarray
            [x, i] is Pr(S_n ≥ sums[i] | X_0 = x), of the same type as `probabilities`.

        Examples
        --------
        >>> sum_table(load("two_state"), 2).tails()[0, 1]
        Fraction(51, 100)
        """
        order = slice(None, None, 1 if lower else -1)
        is_exact = TailChain(self.model, theta).why_irrational is None
        table = self.weights if is_exact else self.probabilities(theta)
        with working_bits(TABLE_BITS + 32):
            totals: Array = table.sum(axis=1)[:, order].cumsum(axis=1)[:, order]
        return totals * Fraction(1, self.denominator) if is_exact else totals

    def _tilted(self, chain: TailChain) -> Array:
        """A path's likelihood ratio is exp(θ S_n − n A(θ)) v_θ(X_n) / v_θ(X_0)."""
        tilt = chain.family.enclosures.at(chain.theta)
        right = _array([accurate(entry, TABLE_BITS) for entry in tilt.vectors[1]])
        exponents = [tilt.theta * to_ball(total) - self.n * tilt.log_perron for total in self.sums]
        gains = _array([accurate(e.exp(), TABLE_BITS) / self.denominator for e in exponents])
        tilted: Array = self.weights * gains * (right / right[:, None])[:, :, None]
        return tilted


def sum_table(model: ModelLike, n: int) -> SumTable:
    """The joint law of the sum of n rewards and the last state, from every start.

    Parameters
    ----------
    model : Model or family
    n : int
        The number of transitions.

    Returns
    -------
    SumTable
        Its `probabilities` and `tails` are indexed by the start and by the attainable `means`.

    Examples
    --------
    >>> sum_table(load("two_state"), 10).tails()[0, 8]
    Fraction(4192479, 78125000)
    """
    return next(_tables(TailChain(model), n, first=n))


def sum_tables(model: ModelLike, n: int) -> Iterator[SumTable]:
    """The tables after 1, 2, …, n transitions, each made from the one before.

    Parameters
    ----------
    model : Model or family
    n : int
        The greatest number of transitions.

    Returns
    -------
    iterator of SumTable

    Examples
    --------
    >>> [len(table.sums) for table in sum_tables(load("three_state"), 3)]
    [3, 5, 7]
    """
    return _tables(TailChain(model), n, first=1)


def _tables(chain: TailChain, n: int, first: int) -> Iterator[SumTable]:
    model, n = chain.model, whole_number("n", n, 1, MAX_STEPS)
    event = Event.of(model.exact_f, n, Fraction(0), 1)
    entries = model.size**2 * event.sums_met()
    require_at_most("entries of the tables up to n", entries, MAX_TABLE_ENTRIES, "use a smaller n")
    exact = chain.why_irrational is None
    with working_bits(2 * TABLE_BITS):
        matrix = fmpz_mat(chain.weights) if exact else chain.transition()
    rewards = dict(zip(event.keys, model.exact_f, strict=True))
    least, excesses = model.reward_range[0], {0: Fraction(0)}
    keys, law = [0], np.eye(model.size, dtype=object)[:, :, None]
    for length in range(1, n + 1):
        with working_bits(2 * TABLE_BITS):
            keys, law = _next_law(matrix, event.keys, keys, law)
        for new in set(keys) - excesses.keys():
            last = next(key for key in rewards if new - key in excesses)
            excesses[new] = excesses[new - last] + rewards[last] - least
        if length < first:
            continue
        if event.margin and any(b - a <= event.margin for a, b in pairwise(keys)):
            raise InputError("two sums of rewards are too close to order; write f more simply")
        sums = tuple(as_fraction_if_rational(excesses[key] + length * least) for key in keys)
        weights = np.vectorize(int if exact else arb, otypes=[object])(law).transpose(1, 0, 2)
        yield SumTable(model, length, sums, weights, chain.denominator**length if exact else 1)


def _next_law(
    matrix: fmpz_mat | arb_mat, keys: Sequence[int], sums: list[int], law: Array
) -> tuple[list[int], Array]:
    """The attained sums of keys, in order, and the weights [y, start, sum], one transition on."""
    columns: Any = type(matrix)(len(keys), law[0].size, law.ravel().tolist())
    moved = _array((matrix.transpose() * columns).entries()).reshape(law.shape)
    # A ball equals 0 only if it is exactly 0, whereas it may be neither equal nor unequal.
    kept = [np.flatnonzero(~(block == 0).all(axis=0)) for block in moved]
    landed = [[sums[i] + key for i in at.tolist()] for at, key in zip(kept, keys, strict=True)]
    sums = sorted(set().union(*landed))
    place = {total: index for index, total in enumerate(sums)}
    law = np.zeros((*law.shape[:2], len(sums)), dtype=object)
    for y, totals in enumerate(landed):
        law[y][:, [place[total] for total in totals]] = moved[y][:, kept[y]]
    return sums, law


def table_tail(
    matrix: fmpz_mat | arb_mat, start: Sequence[Any], event: Event, progress: Progress
) -> tuple[Any, Any]:
    """The weight of the paths that surely are in the event, and of those that are ambiguous."""
    sums, law = [0], _array(start)[:, None, None]
    for done in range(event.n):
        # Sums that can no longer reach the target are dropped.
        first = bisect_left(sums, event.target - event.margin - (event.n - done) * max(event.keys))
        sums, law = _next_law(matrix, event.keys, sums[first:], law[:, :, first:])
        progress(done + 1, event.n)
    misses = [total - event.target for total in sums]
    sure = np.array([miss == 0 or miss > event.margin for miss in misses], dtype=bool)
    ambiguous = np.array([0 < abs(miss) <= event.margin for miss in misses], dtype=bool)
    return law[:, :, sure].sum(), law[:, :, ambiguous].sum()


def table_work(event: Event, size: int, limbs: float) -> float:
    """About how many nanoseconds `table_tail` takes."""
    within_reach = (event.n * max(event.keys) - event.target) // gcd(*event.keys) + 1
    sums = min(event.sums_met(), event.n * within_reach, 10**30)
    return size * (event.n * 25_000 + sums * (900 + 12 * limbs + size * (30 + 3 * limbs)))


def _array(entries: Sequence[Any]) -> Array:
    return np.fromiter(entries, dtype=object, count=len(entries))
