"""A model: an irreducible stochastic matrix P and a non-constant reward f."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mbproof.errors import InputError
from mbproof.model import cycles, entries, graph
from mbproof.model.explicit import ExplicitConstant, explicit_constant
from mbproof.model.names import by_state, read_parameters, read_state_names, symbols_in
from mbproof.model.numbers import (
    Exact,
    exact_text,
    is_constant,
    is_zero,
    least_and_greatest,
    ranks,
    sign_of,
    to_float,
    to_sympy,
)
from mbproof.report.blocks import Block, Paragraph
from mbproof.report.described import Described
from mbproof.report.values import MAX_SIDE, equations, value

# Above this size exact entries are made only when asked for.
_EAGER_STATES = 32


class Model(Described):
    """A transition matrix and rewards, which generate an exponential family of Markov chains.

    Entries are exact: integers, fractions, floats (as the decimal that they print as), SymPy
    expressions, or text such as "1 - p".

    Parameters
    ----------
    P : matrix
        Irreducible, with row x the law of the state after x. Lists, NumPy arrays, data frames and
        SciPy, SymPy or mpmath matrices will do.
    f : sequence or mapping, optional
        The reward of each state, not all equal. By default 0, 1, 2, ….
    states : sequence, optional
        The states' names. By default a data frame's labels, or else 0, 1, 2, ….
    parameters : mapping or sequence, optional
        Names with example values, or with None. They are symbols in the exact tier, and take
        those values elsewhere.
    substitute : mapping, optional
        Names to replace by their values everywhere.
    name : str
        Names the files that are written about the model.
    normalize : bool
        Rescale each row to sum to 1: for counts, percentages and rounded entries.
    transpose : bool, optional
        True if the columns, not the rows, hold the steps from each state. False says that the rows
        do, and so accepts counts that could be read another way.
    builtin : bool
        The example values are the toolkit's, and reports say so.

    Examples
    --------
    >>> model = Model([[9, 1], [3, 7]], states=["dry", "wet"], normalize=True)
    >>> model.P.tolist(), model.f
    ([[9/10, 1/10], [3/10, 7/10]], (0, 1))
    """

    def __init__(
        self,
        P: Any,
        f: Any = None,
        *,
        states: Iterable[Any] | None = None,
        parameters: Mapping[Any, Any] | Iterable[Any] | None = None,
        substitute: Mapping[Any, Any] | None = None,
        name: str = "model",
        normalize: bool = False,
        transpose: bool | None = None,
        builtin: bool = False,
    ) -> None:
        source, labels = entries.labelled_rows(P, transpose)
        if transpose:
            source = source.T if isinstance(source, np.ndarray) else [*zip(*source, strict=True)]
        self.name = name
        self.size = len(source)
        self.states = read_state_names(labels if states is None else states, self.size)
        rewards = by_state(range(self.size) if f is None else f, self.states, "f")
        if len(rewards) != self.size:
            raise InputError(f"f has {len(rewards)} rewards for {self.size} states; give one each")
        self._options = normalize, transpose
        floats = None
        if self.size > _EAGER_STATES:
            floats = entries.stochastic_floats(source, *self._options)
        given: list[Any] = [rewards] if floats is not None else [*source, rewards]
        examples = read_parameters(parameters or {}, {})
        replaced = {*map(str, substitute or {})}
        free = symbols_in(given, [key for key in examples if key not in replaced])
        free = {key: symbol for key, symbol in free.items() if key not in replaced}
        self._names = free | read_parameters(substitute or {}, free)
        self._source, self._is_lazy = source, floats is not None
        self.symbolic_f = tuple(
            entries.read_entry(reward, self._names, f"f[{state}]")
            for state, reward in zip(self.states, rewards, strict=True)
        )
        if floats is None:
            self.support = _frozen(np.array([[e != 0 for e in row] for row in self.symbolic_P]))
            given = [*self.symbolic_P, self.symbolic_f]
        else:
            self.float_P, self.support = _frozen(floats), _frozen(floats > 0)
            given = [self.symbolic_f]
        self.is_rational = all(isinstance(value, Fraction) for row in given for value in row)
        self.symbols = dict(sorted(symbols_in(given, []).items()))
        self.parameters = {key: examples.get(key) for key in self.symbols}
        self.uses_example_values = builtin and bool(self.parameters)
        graph.require_irreducible(self.support, self.states)
        if self.has_values and self.parameters:
            given = [*self.exact_P, self.exact_f] if floats is None else [self.exact_f]
            self.is_rational = all(isinstance(value, Fraction) for row in given for value in row)
        known_f = self.exact_f if self.has_values else self.symbolic_f
        if all(is_zero(reward - known_f[0]) for reward in known_f):
            raise InputError("f is constant, so tilting changes nothing; give two distinct rewards")

    @cached_property
    def symbolic_P(self) -> entries.Rows:
        """The rows of P in the parameters: fractions where rational, else SymPy expressions.

        Examples
        --------
        >>> load("two_state").symbolic_P
        ((1 - p, p), (q, 1 - q))
        """
        return entries.stochastic_rows(self._source, self._names, self.states, *self._options)

    @cached_property
    def P(self) -> Any:
        """The transition matrix as a SymPy matrix, in the parameters.

        Examples
        --------
        >>> load("two_state").P.tolist()
        [[1 - p, p], [q, 1 - q]]
        """
        import sympy

        return sympy.ImmutableMatrix([[to_sympy(e) for e in row] for row in self.symbolic_P])

    @cached_property
    def f(self) -> tuple[Any, ...]:
        """The rewards as SymPy expressions, in the parameters.

        Examples
        --------
        >>> load("bernoulli", f="0, sqrt(2)").f
        (0, sqrt(2))
        """
        return tuple(map(to_sympy, self.symbolic_f))

    @property
    def has_values(self) -> bool:
        """Whether every parameter has a value, as numerical work needs.

        Examples
        --------
        >>> Model([["1-p", "p"], [0.5, 0.5]], parameters=["p"]).has_values
        False
        """
        return all(value is not None for value in self.parameters.values())

    @cached_property
    def exact_P(self) -> entries.Rows:
        """The rows of P at the parameters' values.

        Examples
        --------
        >>> load("two_state").exact_P[0]
        (Fraction(7, 10), Fraction(3, 10))
        """
        if not self.parameters:
            return self.symbolic_P
        rows = tuple(self._at_values(row, "P") for row in self.symbolic_P)
        for x, y in np.argwhere(self.support).tolist():
            if sign_of(rows[x][y]) <= 0:
                raise InputError(
                    f"P[{self.states[x]}, {self.states[y]}] = {exact_text(self.symbolic_P[x][y])} "
                    "is not positive at the example values; choose others, or use --set"
                )
        return rows

    @cached_property
    def exact_f(self) -> tuple[Exact, ...]:
        """The rewards at the parameters' values; equal rewards are written alike.

        Examples
        --------
        >>> load("two_state", f=[0, 0.1]).exact_f
        (Fraction(0, 1), Fraction(1, 10))
        """
        rewards = self._at_values(self.symbolic_f, "f")
        first: dict[int, Exact] = {}
        return tuple(first.setdefault(*pair) for pair in zip(ranks(rewards), rewards, strict=True))

    def _at_values(self, row: Iterable[Exact], place: str) -> tuple[Exact, ...]:
        missing = [key for key, value in self.parameters.items() if value is None]
        if missing and not all(map(is_constant, row)):
            raise InputError(f"parameter {missing[0]} has no value; give it an example value")
        return tuple(entries.read_entry(value, self.parameters, place) for value in row)

    @cached_property
    def float_P(self) -> NDArray[np.float64]:
        """P as a read-only NumPy array.

        Examples
        --------
        >>> load("two_state").float_P.tolist()
        [[0.7, 0.3], [0.4, 0.6]]
        """
        return _frozen(np.array([[to_float(entry) for entry in row] for row in self.exact_P]))

    @cached_property
    def float_f(self) -> NDArray[np.float64]:
        """The rewards as a read-only NumPy array.

        Examples
        --------
        >>> load("two_state").float_f
        array([0., 1.])
        """
        return _frozen(np.array([to_float(reward) for reward in self.exact_f]))

    @cached_property
    def is_positive(self) -> bool:
        """Whether P has no zero entry.

        Examples
        --------
        >>> load("land_of_oz").is_positive
        False
        """
        return bool(self.support.all())

    @cached_property
    def top_states(self) -> tuple[int, ...]:
        """S_M, the indices of the states of the greatest reward.

        Examples
        --------
        >>> load("four_state").top_states
        (3,)
        """
        return self._states_like(least_and_greatest(self.exact_f)[1])

    @cached_property
    def bottom_states(self) -> tuple[int, ...]:
        """S_m, the indices of the states of the least reward.

        Examples
        --------
        >>> load("four_state").bottom_states
        (0,)
        """
        return self._states_like(least_and_greatest(self.exact_f)[0])

    @cached_property
    def reward_range(self) -> tuple[Exact, Exact]:
        """m and M, the least and the greatest reward.

        Examples
        --------
        >>> load("four_state").reward_range
        (Fraction(0, 1), Fraction(2, 1))
        """
        return self.exact_f[self.bottom_states[0]], self.exact_f[self.top_states[0]]

    def _states_like(self, state: int) -> tuple[int, ...]:
        return tuple(x for x, reward in enumerate(self.exact_f) if reward == self.exact_f[state])

    @cached_property
    def conditions(self) -> tuple[graph.GeneratorCondition, ...]:
        """The paper's generator conditions (a) to (d), each with a witness where it fails.

        Examples
        --------
        >>> {c.label: c.holds for c in load("hamilton").conditions}
        {'a': True, 'b': False, 'c': True, 'd': False}
        """
        return (
            *graph.end_conditions(self.support, self.states, self.top_states, "ab", "greatest"),
            *graph.end_conditions(self.support, self.states, self.bottom_states, "cd", "least"),
        )

    @property
    def failed_conditions(self) -> tuple[graph.GeneratorCondition, ...]:
        """Those of `conditions` that do not hold.

        Examples
        --------
        >>> load("hamilton").failed_conditions[0].witness
        'state "normal" has no transition to a state of greatest reward'
        """
        return tuple(condition for condition in self.conditions if not condition.holds)

    @property
    def meets_conditions(self) -> bool:
        """Whether all four generator conditions hold.

        Examples
        --------
        >>> load("land_of_oz").meets_conditions
        True
        """
        return all(condition.holds for condition in self.conditions)

    def require_conditions(self, purpose: str) -> None:
        """Raise `InputError` unless the generator conditions hold.

        Parameters
        ----------
        purpose : str
            What needs them, to begin the message.

        Examples
        --------
        >>> load("land_of_oz").require_conditions("Track-and-Stop")
        """
        failed = [condition.failure for condition in self.failed_conditions]
        if failed:
            raise InputError(f"{purpose} needs the generator conditions: {'; '.join(failed)}")

    @cached_property
    def _extreme_cycles(self) -> dict[int, cycles.ExtremeCycles]:
        return {sign: cycles.extreme_cycles(self.support, self.exact_f, sign) for sign in (1, -1)}

    def extreme_cycles(self, sign: int) -> cycles.ExtremeCycles:
        """The cycles of greatest or least mean reward, which rule the family as θ → ±∞.

        Parameters
        ----------
        sign : int
            1 for the greatest mean, and −1 for the least.

        Returns
        -------
        ExtremeCycles
            Their `mean`, and the `edges` that lie on them as a Boolean matrix.

        Examples
        --------
        >>> Model([[0.5, 0.5], [1, 0]]).extreme_cycles(1).mean
        Fraction(1, 2)
        """
        return self._extreme_cycles[sign]

    @property
    def mean_range(self) -> tuple[Exact, Exact]:
        """The ends of the open interval that the family's means fill.

        Examples
        --------
        >>> Model([[0.5, 0.5], [1, 0]]).mean_range
        (Fraction(0, 1), Fraction(1, 2))
        """
        return self.extreme_cycles(-1).mean, self.extreme_cycles(1).mean

    @cached_property
    def mean_varies(self) -> bool:
        """False if all cycles have one mean reward, which makes A linear.

        Examples
        --------
        >>> Model([[0, 1], [1, 0]]).mean_varies
        False
        """
        low, high = self.mean_range
        return sign_of(high - low) != 0

    def require_mean_varies(self) -> None:
        """Raise `InputError` if all members of the family have the same mean.

        Examples
        --------
        >>> load("two_state").require_mean_varies()
        """
        if not self.mean_varies:
            low, _ = self.mean_range
            raise InputError(
                f"every cycle of P has mean reward {exact_text(low)}, so A is linear and "
                "the mean does not identify a member; work with theta"
            )

    @cached_property
    def explicit_constant(self) -> ExplicitConstant | None:
        """C = max P(y,z)/P(x,z) at the parameters' values; None unless P is positive.

        Examples
        --------
        >>> load("two_state").explicit_constant
        ExplicitConstant(value=Fraction(2, 1), witness=(0, 1, 1))
        """
        if not self.is_positive:
            return None
        if not self._is_lazy:
            return explicit_constant(self.float_P, self.exact_P.__getitem__)
        exact_row = cache(entries.stochastic_row)
        return explicit_constant(self.float_P, lambda x: exact_row(tuple(self._source[x])))

    def to_dict(self) -> dict[str, Any]:
        """The contents of a JSON model file, which `Model(**contents)` also reads.

        Returns
        -------
        dict
            `P`, `f`, `states` and `parameters`, with every number as exact text.

        Examples
        --------
        >>> load("bernoulli").to_dict()["P"]
        [['1/2', '1/2'], ['1/2', '1/2']]
        """
        values = self.parameters.items()
        return {
            "P": [[exact_text(entry) for entry in row] for row in self.symbolic_P],
            "f": [exact_text(reward) for reward in self.symbolic_f],
            "states": list(self.states),
            "parameters": {key: None if v is None else exact_text(v) for key, v in values},
        }

    def __eq__(self, other: object) -> bool:
        """Equal mathematics and state names; the model's own name does not count."""
        return self is other or (
            isinstance(other, Model)
            and hash(self) == hash(other)
            and self._labels() == other._labels()
            and self.symbolic_P == other.symbolic_P
        )

    def _labels(self) -> tuple[Any, ...]:
        return self.symbolic_f, self.states, self.parameters, self.uses_example_values

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        # Numbers only: the hash of text changes between processes, and this one is pickled.
        if not self.has_values:
            return self.size
        return hash(tuple(self.float_P[0].astype(np.float32).tolist()))

    def __repr__(self) -> str:
        if self.size > 8:
            return f"<Model {self.name!r} with {self.size} states>"
        return f"Model({', '.join(f'{k}={v!r}' for k, v in self.to_dict().items() if v)})"

    def describe(self) -> list[Block]:
        """P, f, the states' names and the parameters' values."""
        P = self.symbolic_P if self.size <= MAX_SIDE or not self.has_values else self.float_P
        values = [(k, value(self.symbols[k]).latex, v) for k, v in self.parameters.items()]
        blocks: list[Block] = [equations(("P", "P", P), ("f", "f", self.symbolic_f), *values)]
        if self.states != tuple(map(str, range(self.size))):
            names = ", ".join(self.states[:MAX_SIDE]) + ", …" * (self.size > MAX_SIDE)
            blocks.append(Paragraph(f"States: {names}"))
        return blocks


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    array = np.ascontiguousarray(array)
    array.flags.writeable = False
    return array
