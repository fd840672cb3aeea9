"""Long arrays, handled so that little fresh memory is touched, which costs more than the work."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_AT_ONCE = 2**15  # indices, which NumPy copies to 64 bits before it uses them


class GrowingArray:
    """Values that come a block at a time. Room that is never filled takes no memory."""

    def __init__(self, dtype: DTypeLike, expected: int) -> None:
        self._room, self._count = np.empty(expected, dtype), 0

    @property
    def values(self) -> NDArray[Any]:
        return self._room[: self._count]

    def extend(self, values: NDArray[Any]) -> None:
        stop = self._count + len(values)
        if stop > len(self._room):
            earlier, self._room = self.values, np.empty(2 * stop, self._room.dtype)
            self._room[: self._count] = earlier
        self._room[self._count : stop] = values
        self._count = stop


def taken(values: NDArray[Any], indices: NDArray[Any]) -> NDArray[Any]:
    """`values[indices]`."""
    result = np.empty(len(indices), values.dtype)
    for start in range(0, len(result), _AT_ONCE):
        result[start : start + _AT_ONCE] = values.take(indices[start : start + _AT_ONCE])
    return result


def differences(values: NDArray[Any], indices: NDArray[Any]) -> NDArray[Any]:
    """`np.diff(values[indices])`. Single precision is enough for a difference."""
    result = np.empty(max(len(indices) - 1, 0), np.float32)
    for start in range(0, len(result), _AT_ONCE):
        part = values.take(indices[start : start + _AT_ONCE + 1])
        np.subtract(part[1:], part[:-1], out=result[start : start + _AT_ONCE])
    return result
