"""Reading the options that every function on unknown chains shares."""

import math
from collections.abc import Hashable
from decimal import Decimal
from fractions import Fraction
from numbers import Rational, Real
from typing import Any

import numpy as np

from mbproof.errors import InputError, quoted
from mbproof.files.models.labels import is_numbering
from mbproof.inference.certificates.rounding import Mask
from mbproof.model import model_of
from mbproof.model.entries import as_list


def read_real(what: str, value: Any) -> float:
    if isinstance(value, Real | Decimal | np.bool_):
        try:
            if math.isfinite(value):
                return float(value)
        except OverflowError:
            pass
    raise InputError(f"{what} must be a finite number, not {quoted(value)}")


def read_delta(delta: Any) -> float:
    value = read_real("delta", delta)
    if not 1e-300 <= value < 1:
        raise InputError(f"delta is a chance of error, at least 1e-300 and below 1, not {delta}")
    return value


def read_rewards(f: Any) -> dict[Hashable, Fraction]:
    """Each state's reward, exactly. The states of a list are its indices."""
    named = dict(f.items() if hasattr(f, "items") else enumerate(as_list(f, "f")))
    if not named:
        raise InputError("f is empty; give a reward for each state")
    rewards = {}
    for state, reward in named.items():
        nearest = read_real(f"the reward of state {quoted(state)}", reward)
        if isinstance(reward, Rational):
            rewards[state] = Fraction(int(reward.numerator), int(reward.denominator))
        else:
            rewards[state] = Fraction(reward if isinstance(reward, Decimal) else nearest)
    return rewards


def read_allowed(allowed: Any, states: tuple[Hashable, ...]) -> Mask:
    """The allowed steps: all, the non-zero entries of a matrix, or those of a model."""
    size = len(states)
    if allowed is None:
        return np.ones((size, size), bool)
    if hasattr(allowed, "model") or hasattr(allowed, "support"):
        model = model_of(allowed)
        if model.size != size:
            raise InputError(f"the model has {model.size} states and f has {size}; list the same")
        order = _positions(list(model.states), states, "the model")
        return np.array(model.support[np.ix_(order, order)])
    matrix = read_table(allowed, states, "allowed")
    if matrix.shape != (size, size):
        raise InputError(f"allowed must be {size} by {size} like f, not of shape {matrix.shape}")
    return np.asarray(matrix > 0)


def read_table(table: Any, states: tuple[Hashable, ...], what: str) -> Any:
    """An array of non-negative floats. A data frame's rows and columns are matched by name."""
    try:
        array = np.array(table, float)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{what} must be a table of numbers with rows of one length") from None
    if not (np.isfinite(array) & (array >= 0)).all():
        raise InputError(f"{what} must be finite and not negative")
    if hasattr(table, "columns") and hasattr(table, "index") and array.shape == (len(states),) * 2:
        rows, columns = ([*map(str, names)] for names in (table.index, table.columns))
        return array[np.ix_(_positions(rows, states, what), _positions(columns, states, what))]
    return array


def _positions(names: list[str], states: tuple[Hashable, ...], what: str) -> list[int]:
    """Where each state stands among `names`: by name, or in order if either side has none."""
    wanted = [str(state) for state in states]
    if sorted(names) == sorted(wanted):
        return [names.index(name) for name in wanted]
    if is_numbering(names) or is_numbering(wanted):
        return list(range(len(names)))
    missing = next((name for name in wanted if name not in names), wanted[0])
    raise InputError(f"{what} has no state {quoted(missing)}; name the same states as f does")
