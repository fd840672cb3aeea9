"""How the loop and its parts are compiled, and the types that they share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mbproof.numeric.jit import NO_ALLOCATION, jit

OPTIONS: dict[str, Any] = {**NO_ALLOCATION, "fastmath": {"contract"}}
# Unless `forceinline` is given, a function takes it from whichever caller is compiled first.
compiled = jit(**OPTIONS, forceinline=False)  # can be called from Python
helper = jit(**OPTIONS, no_cpython_wrapper=True, forceinline=False)
inlined = jit(**OPTIONS, no_cpython_wrapper=True, forceinline=True)

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Records = NDArray[Any]  # a structured array
Record = Any
Memory = tuple[Any, ...]  # a part's constants, then its state
