"""Reading the options that every function on unknown chains shares."""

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
from mbproof.model.numbers import real_number


def read_flag(what: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{what} must be True or False, not {value!r:.40}")
    return bool(value)


def read_delta(delta: Any) -> float:
    value = real_number("delta", delta)
    if not 1e-300 <= value < 1:
        raise InputError(f"delta is a chance of error, at least 1e-300 and below 1, not {delta}")
    return value


def read_rewards(f: Any) -> dict[Hashable, Fraction]:
    """Each state's reward, exactly. The states of a list are its indices."""
    named = list(f.items() if hasattr(f, "items") else enumerate(as_list(f, "f")))
    if not named:
        raise InputError("f is empty; give a reward for each state")
    rewards = {}
    for state, reward in named:
        if state in rewards:
            raise InputError(f"f lists state {quoted(state)} twice; give each state one reward")
        what = f"the reward of state {quoted(state)}"
        if not isinstance(reward, Real | Decimal | np.bool_):
            raise InputError(f"{what} must be a finite number, not {quoted(reward)}")
        nearest = real_number(what, int(reward) if isinstance(reward, bool | np.bool_) else reward)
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
        order = np.argsort([*_indices(list(model.states), states, "the model").values()])
        return np.array(model.support[np.ix_(order, order)])
    matrix = read_table(allowed, states, "allowed")
    if matrix.shape != (size, size):
        raise InputError(f"allowed must be {size} by {size} like f, not of shape {matrix.shape}")
    return np.asarray(matrix > 0)


def read_table(table: Any, states: tuple[Hashable, ...], what: str, order: int = 1) -> Any:
    """An array of non-negative floats. A data frame is read by its labels, and may omit zeros."""
    try:
        array = np.array(table, float)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{what} must be a table of numbers with rows of one length") from None
    if not (np.isfinite(array) & (array >= 0)).all():
        raise InputError(f"{what} must be finite and not negative")
    if not (hasattr(table, "columns") and hasattr(table, "index")):
        return array
    if table.index.nlevels != order:
        raise InputError(f"the index of {what} needs a level for each past state, so {order} here")
    axes = [*(list(table.index.get_level_values(at)) for at in range(order)), list(table.columns)]
    if array.shape == (len(states),) * 2 and set(axes[0]) != set(axes[-1]):
        # An axis that is merely numbered runs in the order of the other.
        for numbered, named in (0, -1), (-1, 0):
            if is_numbering([*map(str, axes[numbered])]):
                axes[numbered] = axes[named]
    labels = [*dict.fromkeys(label for axis in axes for label in axis)]
    index = _indices(labels, states, what, has_one_order=labels == axes[-1])
    *rows, columns = (np.array([index[label] for label in axis], int) for axis in axes)
    placed = np.zeros((len(states),) * (order + 1))
    np.add.at(placed, (*(row[:, None] for row in rows), columns), array)
    return placed


def _indices(
    labels: list[Any], states: tuple[Hashable, ...], what: str, has_one_order: bool = True
) -> dict[Any, int]:
    """The state that each label means: by name, or in order if one side is merely numbered."""
    known = {name: at for at, state in enumerate(states) for name in (str(state), state)}
    found = {label: known.get(label, known.get(str(label), -1)) for label in labels}
    unknown = [label for label in labels if found[label] < 0]
    if not unknown:
        return found
    numbered = [is_numbering([*map(str, side)]) for side in (labels, states)]
    goes_by_order = all(numbered) or (any(numbered) and unknown == labels)
    if goes_by_order and has_one_order and len(labels) == len(states):
        return {label: at for at, label in enumerate(labels)}
    raise InputError(f"{what} has a state {quoted(unknown[0])} that f lacks; name the same in both")
