"""A bound on a cell for large chains that mix well, where a pinned solution is too sensitive.

Let log ṽ be linear in t between the two ends, and Q(x, z) ∝ T_t(x, z) ṽ(z) be stochastic. Suppose
that the quotients (T_t ṽ)/ṽ lie within a factor E of each other, and that any two rows of Q share
the mass α. Then ρ·v/ṽ is that quotient times Q(v/ṽ), so the entries of v/ṽ lie within a factor
F ≤ E(α + (1 − α)F) of each other.
"""

import numpy as np
from flint import arb

from mbproof.bounds.enclosure import float_above
from mbproof.bounds.ratio.cells import Point
from mbproof.bounds.ratio.floats import FloatMatrix, is_in_range, logarithms, relative_error
from mbproof.bounds.ratio.scaled import Floats, HalfLine, padded

_TINY = 1e-200


def bound_by_overlap(line: HalfLine, start: Point, end: Point) -> Floats | None:
    """[x, y]: an upper bound on log v(y)/v(x) from `start` to `end`, exact to second order."""
    matrices = [point.matrix for point in (start, end) if isinstance(point.matrix, FloatMatrix)]
    vectors = np.exp([start.above, end.above])  # any positive vectors would do
    if len(matrices) < 2 or end.place is None or not is_in_range(vectors):
        return None
    P, error = line.model.float_P, relative_error(line.model.size)
    images = np.array(
        [matrix.image(vector, 1) for matrix, vector in zip(matrices, vectors, strict=True)]
    )
    # Only lower bounds are made from these, so what may have underflowed is left out.
    weighted = np.array([matrix.weights for matrix in matrices]) * vectors
    weighted[weighted < _TINY] = 0
    # Each quotient is log-convex in t, so it lies between two lines through three of its values.
    middle = P @ np.sqrt(weighted).prod(axis=0) / np.sqrt(vectors).prod(axis=0)
    quotients = images / vectors
    factor = (quotients.max(axis=1) * (quotients[::-1] / middle / middle).max(axis=1)).max()
    if not (is_in_range(middle) and factor < 2):
        return None
    scales = images.mean(axis=1, keepdims=True)
    shares = P * (weighted / scales).min(axis=0) / (images / scales).max(axis=0)[:, None]
    overlap, uneven = arb(_overlap(line, shares)), arb(float(factor)) * (1 + 4 * error)
    room = 1 - (1 - overlap) * uneven
    if not room > 0:
        return None
    logs = logarithms(vectors)
    highs = padded(logs + float_above((overlap * uneven / room).log()), 1)
    lows = padded(logs, -1)
    bound: Floats = np.maximum(highs[0] - lows[0, :, None], highs[1] - lows[1, :, None])
    return bound


def _overlap(line: HalfLine, shares: Floats) -> float:
    """A mass that any two rows share, by min(a, b) ≥ ab/c for c ≥ a, b; 0 where it is small."""
    size = len(shares)
    line.budget.spend(30 + size**2 // 100)
    # A pinned solution magnifies an error about `size` times, and this bound 1/α times.
    if np.minimum(shares[0], shares[1:]).sum(axis=1).min() < 4 / size:
        return 0.0
    line.budget.spend(size**2 // 100 + size**3 // 60_000)
    scaled = shares / np.sqrt(shares.max(axis=0) + _TINY)
    overlap = float((scaled @ scaled.T).min()) * (1 - 4 * relative_error(size))
    return overlap if overlap > 2 / size else 0.0
