"""The names in a model: of its states, and of its parameters."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from mbproof.errors import InputError, quoted
from mbproof.files.models.labels import column_order
from mbproof.files.syntax import NAME
from mbproof.model.entries import as_list, read_entry
from mbproof.model.numbers import Exact


def read_state_names(states: Iterable[Any] | None, size: int) -> tuple[str, ...]:
    names = tuple(map(str, as_list(range(size) if states is None else states, "states")))
    if len(names) != size:
        raise InputError(f"there are {len(names)} state names for {size} states; give one each")
    if len(set(names)) < size:
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError(f"two states are named {quoted(repeated)}; give each its own name")
    return names


def by_state(values: Any, states: Sequence[str], what: str) -> list[Any]:
    """One value for each state, matched by name where a mapping or a pandas series has names."""
    if not hasattr(values, "items"):
        return as_list(values, what)
    named = {str(key): value for key, value in values.items()}
    if sorted(named) == sorted(states):
        return [named[state] for state in states]
    if not isinstance(values, Mapping):
        listed = list(values)
        if not len(listed) == len(named) == len(states):
            return listed
        with suppress(InputError):
            return [listed[y] for y in column_order(list(named), states)]
    raise InputError(f"{what} names other states than P does; list the same states in both")


def read_parameters(
    given: Mapping[Any, Any] | Iterable[Any], names: Mapping[str, Exact]
) -> dict[str, Exact]:
    if not isinstance(given, Mapping):
        given = dict.fromkeys(
            map(str, given if isinstance(given, set) else as_list(given, "parameters"))
        )
    for key in given:
        if not NAME.fullmatch(str(key)):
            raise InputError(f"{quoted(key)} cannot name a parameter; use letters, digits and _")
    return {
        str(key): None if value is None else read_entry(value, names, f"parameter {key}")
        for key, value in given.items()
    }


def symbols_in(rows: Iterable[Iterable[Any]], declared: list[str]) -> dict[str, Any]:
    """The declared symbols, and those that the caller's SymPy entries hold, by name."""
    found = {s.name: s for row in rows for cell in row for s in getattr(cell, "free_symbols", ())}
    if not declared:
        return found
    import sympy

    return {name: sympy.Symbol(name) for name in declared} | found
