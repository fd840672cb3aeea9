"""The paper's explicit constant C = max P(y,z)/P(x,z) of a positive matrix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from mbproof.model.numbers import Exact, as_fraction_if_rational, least_and_greatest


@dataclass(frozen=True)
class ExplicitConstant:
    """C, and a `witness` (x, y, z) with C = P(y,z)/P(x,z)."""

    value: Exact
    witness: tuple[int, int, int]


def explicit_constant(
    floats: NDArray[np.float64], exact_row: Callable[[int], Sequence[Exact]]
) -> ExplicitConstant:
    """Exact. Floats only rule out the columns and entries that are clearly not extreme."""
    margin, tiny = 1 + 1e-12, 1e-300
    least, most = floats.min(axis=0) * margin + tiny, floats.max(axis=0) * margin + tiny
    surely = ((most / margin**2 - tiny) / least).max()
    exact_row = cache(exact_row)
    candidates = []
    for z in np.flatnonzero(most >= surely * (least / margin**2 - tiny)).tolist():
        low = np.flatnonzero(floats[:, z] <= least[z]).tolist()
        high = np.flatnonzero(floats[:, z] >= most[z] / margin**2 - tiny).tolist()
        x = low[least_and_greatest(exact_row(row)[z] for row in low)[0]]
        y = high[least_and_greatest(exact_row(row)[z] for row in high)[1]]
        ratio = as_fraction_if_rational(exact_row(y)[z] / exact_row(x)[z])
        candidates.append(ExplicitConstant(ratio, (x, y, z)))
    return candidates[least_and_greatest(candidate.value for candidate in candidates)[1]]
