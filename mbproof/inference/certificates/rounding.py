"""Allowances for rounding. docs/proofs/intervals.md shows that each one is enough.

A search may be as sloppy as it likes. Only the bound that it ends with is evaluated with these.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]

EPSILON = 2.0**-52
# Covers the relative error of a formula in non-negative terms: a million roundings would fit.
INFLATE = 1 + 2.0**-30
TINY = 1e-300


def inverses(matrices: Floats) -> Floats:
    """Approximate inverses of a stack of matrices, with NaN for those that have none."""
    try:
        return np.linalg.inv(matrices).astype(float, copy=False)
    except np.linalg.LinAlgError:
        regular = np.isfinite(np.linalg.slogdet(matrices).logabsdet)
        result = np.full_like(matrices, np.nan)
        result[regular] = np.linalg.inv(matrices[regular])
        return result


def spectral_bound(gram: Floats) -> Floats:
    """At least the spectral norm of each B, given BᵀB; at most 13% above it on 50 columns."""
    trace = np.einsum("...ii->...", gram) + TINY
    power = gram / trace[..., None, None]
    for _ in range(3):
        power = power @ power
    bound: Floats = np.sqrt(trace) * np.einsum("...ij,...ij->...", power, power) ** (1 / 32)
    return bound


def times(matrices: Floats, vectors: Floats) -> Floats:
    """Each matrix of a stack times its own vector."""
    return (matrices @ vectors[..., None])[..., 0]
