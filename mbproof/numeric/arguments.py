"""From what users pass to the flat arrays that the solver takes, and back."""

from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mbproof.errors import InputError
from mbproof.model.numbers import to_exact
from mbproof.numeric.chain import as_fraction
from mbproof.numeric.kernels.layout import Floats

# A float for scalar arguments, else an array: as for a ufunc, the type follows the argument's.
Result = Any

_CONTEXT = Context(20, Emin=-999, Emax=999, traps=[])


def as_floats(values: Any) -> Floats:
    """A new array of floats. Numbers may also be given exactly, as in a model: "1/2", Fraction."""
    try:
        array = np.asarray(values)
        if array.dtype.kind in "OU":
            exact = [x if isinstance(x, float) else to_exact(x) for x in array.ravel().tolist()]
            array = np.array(exact, dtype=float).reshape(array.shape)
        return array.astype(float, order="C", casting="same_kind")
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"expected a real number or an array of them ({error})") from None


def flatten(values: ArrayLike) -> tuple[Floats, tuple[int, ...]]:
    array = as_floats(values)
    return array.ravel(), array.shape


def broadcast(*arrays: NDArray[Any]) -> tuple[list[NDArray[Any]], tuple[int, ...]]:
    try:
        shape = np.broadcast(*arrays).shape
    except ValueError:
        shapes = f"{arrays[0].shape} and {arrays[1].shape}"
        raise InputError(f"arguments of shapes {shapes} do not broadcast together") from None
    return [np.full(shape, array).ravel() for array in arrays], shape


def shaped(flat: Floats, shape: tuple[int, ...]) -> Result:
    """Give the first axis the arguments' shape."""
    return flat.reshape(shape + flat.shape[1:]) if shape else flat[0]


def split_floats(values: list[Any]) -> tuple[Floats, Floats]:
    """The nearest floats, and what they leave out. A float is the decimal that it prints as."""
    nearest = as_floats(values)
    if nearest.ndim != 1:
        raise InputError("expected a flat list of numbers")
    remainders = [
        _CONTEXT.subtract(Decimal(repr(near)), Decimal.from_float(near))
        if isinstance(value, float)
        else as_fraction(to_exact(value)) - Fraction(near)
        for value, near in zip(values, nearest.tolist(), strict=True)
    ]
    return nearest, np.array(remainders, dtype=float)
