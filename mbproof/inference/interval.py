"""One interval for the stationary mean of an unknown chain, valid at all times."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mbproof.errors import InputError
from mbproof.inference.chain import UnknownChain
from mbproof.inference.counting import allowed_rows, count_steps, encode
from mbproof.inference.options import read_delta, read_table
from mbproof.report.blocks import Block, Bullets, Math, Paragraph
from mbproof.report.numbers import interval, number, number_text
from mbproof.report.printable import Printable

EMPTY = (
    "the data contradict the assumptions (or the chance of δ came true), so the interval is "
    "only the range of the rewards; the return time is the likeliest fault"
)


@dataclass(frozen=True, eq=False)
class MeanInterval(Printable):
    """What `mean_interval` returns.

    Attributes
    ----------
    lower, upper : float
        The ends, rounded outward.
    estimate : float
        The stationary mean of the chain that fits the counts best, kept between the ends.
    delta : float
        A bound on the chance that the interval ever misses.
    is_empty : bool
        Whether the certificates contradict each other, which a false `return_time` can cause.
        The ends are then those of the rewards.
    counts : ndarray
        The steps from each context (a row) to each state (a column).
    chain : UnknownChain
        The `states`, `rewards`, `allowed` steps, `order` and `return_time` that were assumed.

    Examples
    --------
    >>> i = mean_interval(counts=[[700, 300], [300, 700]], f=[0, 1], delta=0.05)
    >>> i.lower < i.estimate < i.upper, i.is_empty
    (True, False)
    """

    lower: float
    upper: float
    estimate: float
    delta: float
    is_empty: bool
    counts: NDArray[Any] = field(repr=False)
    chain: UnknownChain = field(repr=False)

    _width = 100

    @property
    def steps(self) -> int:
        """The number of steps that were counted.

        Returns
        -------
        int

        Examples
        --------
        >>> mean_interval([0, 1, None, 1, 1, 0], f=[0, 1], delta=0.05).steps
        3
        """
        return sum(map(int, self.counts.flat))

    @property
    def never_left(self) -> tuple[str, ...]:
        """The states that may be traps, as they were never seen to be left.

        The interval reaches their rewards. A `return_time` rules traps out.

        Returns
        -------
        tuple of str

        Examples
        --------
        >>> mean_interval(["up"] * 1000, f={"up": 1, "down": 0}, delta=0.05).never_left
        ('up', 'down')
        """
        chain = self.chain
        if chain.return_time is not None or chain.least == chain.greatest:
            return ()
        exits = chain.between_contexts(self.counts) * ~np.eye(len(chain.contexts), dtype=bool)
        loops = chain.between_contexts(chain.next_states).diagonal()
        traps = loops & ~exits.any(axis=1) & chain.recurrent
        return tuple(map(chain.context_name, np.flatnonzero(traps).tolist()))

    def describe(self) -> list[Block]:
        """The interval, why it may be wide, and what it assumes."""
        estimate, ends = shown(self)
        claim = ("The stationary mean is in ", ends, " at δ = ", number(self.delta))
        unit = " step." if self.steps == 1 else " steps."
        basis = (". The estimate is ", estimate, ", from ", number(self.steps), unit)
        notes = [f"The intersection is empty: {EMPTY}."] if self.is_empty else []
        if traps := binding_traps(self):
            notes.append(f"The chain has {trap_clause(traps)}.")
        return [
            Paragraph(claim + basis),
            *map(Paragraph, notes),
            Paragraph("This assumes that:"),
            Bullets(assumptions(self.chain, f"of order {self.chain.order}")),
        ]


def interval_of(chain: UnknownChain, counts: NDArray[Any], delta: float) -> MeanInterval:
    lower, upper, estimate, is_empty = (x.item() for x in chain.bounds(counts, delta))
    return MeanInterval(lower, upper, estimate, delta, bool(is_empty), counts, chain)


def shown(result: MeanInterval) -> tuple[Math, Math]:
    """The estimate and the ends, with enough digits to show the width."""
    size, width = max(abs(result.lower), abs(result.upper)), result.upper - result.lower
    digits = 3 + round(math.log10(size / width)) if 0 < width < size else 3
    return number(result.estimate, digits), interval(result.lower, result.upper, digits)


def binding_traps(result: MeanInterval) -> tuple[str, ...]:
    """The possible traps, without one that is all that was seen while others were not seen."""
    chain = result.chain
    visited = {chain.context_name(x) for x in np.flatnonzero(result.counts.any(axis=1)).tolist()}
    unvisited = tuple(name for name in result.never_left if name not in visited)
    return unvisited if unvisited and len(visited) == 1 else result.never_left


def trap_clause(traps: tuple[str, ...]) -> str:
    names = " or ".join(f'"{name}"' for name in traps[:4])
    more = f" or {len(traps) - 4} more" if len(traps) > 4 else ""
    return (
        f"never been seen to leave {names}{more}, which may be a trap; the interval reaches that "
        "reward until the state is seen to be left, or a return time is given"
    )


def assumptions(chain: UnknownChain, order: str) -> list[str]:
    """What an interval rests on, as sentences."""
    listed = [
        f"The states follow a Markov chain {order} that does not change with time, and that has "
        "one closed class.",
        "Neighbouring observations are one step apart, and whether a step was recorded does not "
        "depend on where it led.",
        f"No state can occur but the {len(chain.states)} listed, and no option was chosen by "
        "looking at the data.",
    ]
    if not chain.allowed.all():
        listed.append(f"Only the {chain.allowed.sum():,} allowed steps can occur.")
    if chain.return_time is not None:
        target = "state" if chain.order == 1 else f"run of {chain.order} states"
        listed.append(
            f"Some {target} is reached from every other within "
            f"{number_text(chain.return_time)} steps on average."
        )
    return listed


def mean_interval(
    states: Any = None,
    f: Any = None,
    delta: float = 0.05,
    *,
    counts: Any = None,
    order: int = 1,
    allowed: Any = None,
    return_time: float | None = None,
) -> MeanInterval:
    """Bound the stationary mean reward of a Markov chain whose transition matrix is unknown.

    With probability 1 − `delta` the interval holds at all times at once, so it may be watched as
    data arrive. It needs no stationary start and no mixing time. It takes the order on trust;
    `compare_arms` tests it.

    Parameters
    ----------
    states : sequence or array, optional
        One trajectory, or a list or the rows of several. None and NaN mark gaps.
    f : sequence or dict
        The reward of each of up to 50 states: a list for indices, or a dict for labels.
    delta : float
        A bound on the chance that the interval ever misses.
    counts : array, optional
        In place of `states`: the number of steps from each state (a row) to each state. At a
        higher order it has one more axis for each earlier state.
    order : int
        How many past states the next one depends on.
    allowed : matrix, Model or family, optional
        Steps where this is zero are known never to occur.
    return_time : float, optional
        Some state is known to be reached from every state within this many steps on average.

    Returns
    -------
    MeanInterval
        With the fields `lower`, `upper` and `estimate`. Printing it lists what it assumes.

    Examples
    --------
    >>> i = mean_interval(counts=[[726, 265], [265, 204]], f=[0, 1], delta=0.025)
    >>> round(i.lower, 2), round(i.estimate, 2), round(i.upper, 2)
    (0.25, 0.32, 0.39)
    >>> mean_interval(["up"] * 9999, f={"up": 1, "down": 0}, return_time=10).lower > 0.98
    True
    """
    if f is None:
        raise InputError("give the rewards f: a list by index, or a dict by state")
    if (states is None) == (counts is None):
        raise InputError("give either the states or counts=, and not both")
    chain = UnknownChain(f, allowed=allowed, order=order, return_time=return_time)
    delta = read_delta(delta)
    if counts is None:
        return interval_of(chain, count_steps(chain, encode(states, chain.states)), delta)
    return interval_of(chain, _read_counts(counts, chain), delta)


def _read_counts(counts: Any, chain: UnknownChain) -> NDArray[Any]:
    table, size = read_table(counts, chain.states, "counts", chain.order), len(chain.states)
    full = (size,) * (chain.order + 1)
    if (table != np.floor(table)).any():
        raise InputError("counts must be whole numbers of steps, not shares or probabilities")
    if table.max(initial=0) < 2**53:
        table = table.astype(np.int64)
    if table.shape == chain.next_states.shape:
        rows, table = table, np.zeros((size**chain.order, size), table.dtype)
        table[chain.context_codes] = rows
    elif table.shape not in (full, (size**chain.order, size)):
        raise InputError(
            f"counts has shape {table.shape}, but {size} rewards at order {chain.order} need {full}"
        )
    return allowed_rows(chain, table.reshape(-1, size))
