"""What is known of a chain whose transition matrix is not, and what counts then say of its mean."""

import math
from collections.abc import Hashable
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mbproof.errors import InputError, require_at_most, whole_number
from mbproof.inference.certificates import certify
from mbproof.inference.certificates.rounding import EPSILON, Floats, Mask
from mbproof.inference.options import read_allowed, read_rewards
from mbproof.model.graph import closure, list_states
from mbproof.model.numbers import float_at_least, real_number

MAX_STATES = 50
_MAX_WINDOWS = 2**22  # cells in the table that tests the order
_CELLS_AT_ONCE = 2**16


class MeanBounds(NamedTuple):
    """Arrays with one entry for each count table. An empty interval is given as all rewards."""

    lower: Floats
    upper: Floats
    estimate: Floats
    is_empty: Mask


class UnknownChain:
    """States, rewards, allowed steps, an order and perhaps a return time, as `mean_interval` takes.

    A count table has a row for each context and a column for each next state. The contexts are the
    allowed runs of `order` states, in lexicographic order; at order 1 they are the states.
    """

    def __init__(
        self, f: Any, *, allowed: Any = None, order: int = 1, return_time: float | None = None
    ) -> None:
        named = read_rewards(f)
        require_at_most("states", len(named), MAX_STATES, "merge some of them")
        self.states: tuple[Hashable, ...] = tuple(named)
        self.rewards: tuple[Fraction, ...] = tuple(named.values())
        self.allowed = read_allowed(allowed, self.states)
        self.order = whole_number("order", order, 1, 10)
        self.return_time = None if return_time is None else real_number("return_time", return_time)
        if self.return_time is not None and self.return_time < 1:
            raise InputError(f"return_time counts steps, so it is at least 1, not {return_time}")
        if not self.supports(self.order):
            raise InputError(
                f"order {self.order} on {len(named)} states is past the limit of {MAX_STATES} runs "
                "of that many states, or too long to count; lower the order or merge states"
            )
        self.contexts = np.arange(len(named))[:, None]
        for _ in range(self.order - 1):
            context, state = np.nonzero(self.allowed[self.contexts[:, -1]])
            self.contexts = np.c_[self.contexts[context], state]
        self.next_states: Mask = self.allowed[self.contexts[:, -1]]

        # Only the closed class of the allowed steps bears on the mean.
        recurrent = _closed_class(self.allowed, self.states)
        self.recurrent: Mask = np.asarray(recurrent[self.contexts].all(axis=1))
        self._graph = self._within_closed_class(self.next_states)

        rewards = [self.rewards[x] for x in self.contexts[self.recurrent, -1].tolist()]
        self.least, self.greatest = 0 - float_at_least(-min(rewards)), float_at_least(max(rewards))
        self._is_constant = min(rewards) == max(rewards)
        least, span = Fraction(self.least), Fraction(self.greatest) - Fraction(self.least)
        self._unit_rewards = np.array([float((reward - least) / (span or 1)) for reward in rewards])

    def supports(self, order: int) -> bool:
        """Whether that order is within the limits."""
        runs = np.linalg.matrix_power(self.allowed.astype(float), order - 1).sum()
        return bool(runs <= MAX_STATES and (len(self.states) + 1) ** (order + 2) <= _MAX_WINDOWS)

    def at_order(self, order: int) -> "UnknownChain":
        """The same states and steps. A return time is about one order, so it is dropped."""
        if order == self.order:
            return self
        f = dict(zip(self.states, self.rewards, strict=True))
        return UnknownChain(f, allowed=self.allowed, order=order)

    @cached_property
    def context_codes(self) -> NDArray[np.intp]:
        """Each context as a number, with its states as digits."""
        return np.asarray(self.contexts @ len(self.states) ** np.arange(self.order)[::-1])

    @cached_property
    def successors(self) -> NDArray[np.intp]:
        """The context that follows each context and next state, or −1 if that is not allowed."""
        size = len(self.states)
        codes = (self.context_codes[:, None] * size + np.arange(size)) % size**self.order
        return np.where(self.next_states, np.searchsorted(self.context_codes, codes), -1)

    def between_contexts(self, tables: NDArray[Any]) -> NDArray[Any]:
        """The same tables, with a column for each next context instead of each next state."""
        square = np.zeros((*tables.shape[:-1], len(self.contexts)), tables.dtype)
        sources, states = np.nonzero(self.next_states)
        square[..., sources, self.successors[sources, states]] = tables[..., sources, states]
        return square

    def _within_closed_class(self, tables: NDArray[Any]) -> NDArray[Any]:
        return (
            self.between_contexts(tables).compress(self.recurrent, -1).compress(self.recurrent, -2)
        )

    def context_name(self, context: int) -> str:
        return " → ".join(str(self.states[x]) for x in self.contexts[context])

    def bounds(self, counts: ArrayLike, delta: float) -> MeanBounds:
        """The interval of each table in an array of shape (..., contexts, states).

        Nothing is validated. Each table gets the ends that it would get alone.
        """
        tables = np.asarray(counts, float)
        shape, tables = tables.shape[:-2], tables.reshape(-1, *tables.shape[-2:])
        unit = np.zeros((3, len(tables)))
        batch = max(_CELLS_AT_ONCE // (len(self._graph) ** 3 + 16), 1)
        with np.errstate(all="ignore"):
            for start in range(0, 0 if self._is_constant else len(tables), batch):
                square = self._within_closed_class(tables[start : start + batch])
                unit[:, start : start + batch] = certify(
                    square, self._unit_rewards, self._graph, delta, self.return_time
                )
            is_empty = unit[0] > unit[1]
            unit[:2, is_empty] = [[0], [1]]
            lower, upper, estimate = self._in_reward_units(unit).reshape(3, *shape)
        return MeanBounds(lower, upper, estimate, is_empty.reshape(shape))

    def _in_reward_units(self, unit: Floats) -> Floats:
        """Lower ends, upper ends and estimates from [0, 1], with the ends rounded outward."""
        scale = 1.0 if math.isfinite(self.greatest - self.least) else 4.0
        span = self.greatest / scale - self.least / scale
        outward = np.array([[-np.inf], [np.inf]])
        rises = np.nextafter(span * (unit[:2] + np.sign(outward) * 4 * EPSILON), outward)
        ends = np.nextafter(self.least / scale + rises, outward) * scale
        lower, upper = np.minimum(np.maximum(ends, self.least), self.greatest)
        estimate = (self.least / scale + span * unit[2]) * scale
        return np.array([lower, upper, np.fmin(np.fmax(estimate, lower), upper)])


def _closed_class(allowed: Mask, states: tuple[Hashable, ...]) -> Mask:
    """The states that every state can reach."""
    if allowed.all():
        return np.ones(len(states), bool)
    names = [str(state) for state in states]
    stuck = ~np.asarray(allowed.any(axis=1))
    if stuck.any():
        raise InputError(f"no step is allowed from {list_states(names, stuck)}; allow at least one")
    common = np.asarray(closure(allowed).all(axis=0))
    if not common.any():
        raise InputError(
            "the allowed steps split the states into groups that cannot reach each other, so "
            "there is no single mean; allow a step between them, or keep one group"
        )
    return common
