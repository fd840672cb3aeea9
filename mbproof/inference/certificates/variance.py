"""The variance interval, in which the number of states costs only at second order.

All that is unknown is linear in the rows' errors q(z) = Σ_y P̂(z, y) d(z, y). The budget confines
q to an ellipsoid with half-axes `axes`, plus a cross-polytope with half-axes `spikes`.
"""

import numpy as np

from mbproof.inference.certificates.events import deviation_bound
from mbproof.inference.certificates.fit import FittedChains
from mbproof.inference.certificates.rounding import INFLATE, Floats, Mask, spectral_bound

_MAX_ROUNDS = 60
_MARGIN = 1.005


def variance_radius(fit: FittedChains, allowed: Mask, budget: Floats, delta: float) -> Floats:
    """A bound on |μ − fit.mean|, or NaN. Each table must be solved, and have no empty row."""
    tables, size = fit.totals.shape
    axes, spikes = _confine_errors(fit, allowed, budget)
    largest_error = (axes + spikes).max(axis=1)
    blur = _blur(fit) * (1 + largest_error)
    steps = fit.totals.sum(axis=1)
    stationary = fit.inverse.sum(axis=1) / size

    # d − d̂ is `slopes` times q, with one row for each step (x, y).
    slopes = (stationary[:, None, :] + fit.inverse)[:, :, None, :] - fit.inverse[:, None, :, :]
    slopes = slopes.reshape(tables, size * size, size)
    increments = fit.increments.reshape(tables, 1, -1)
    weighted = slopes * (fit.counts.reshape(tables, -1, 1) / steps[:, None, None])
    others = np.stack([stationary, stationary - fit.totals / steps[:, None]], axis=1)
    forms = np.concatenate([others, increments @ weighted, slopes], axis=1)
    reach = _row_reach(np.abs(forms), axes, spikes)
    by_rows_alone, imbalance, cross_term = reach[:, :3].T

    quadratic = _matrix_reach(weighted.mT @ slopes, axes, spikes) ** 2
    spread = np.sqrt(fit.squares / steps + 2 * cross_term + quadratic) + 2 * blur
    largest = ((np.abs(increments[:, 0]) + reach[:, 3:]) * allowed.ravel()).max(axis=1) + blur
    deviation = deviation_bound(steps * spread**2 * INFLATE, largest * INFLATE, delta)
    radius = np.minimum(deviation / steps + imbalance, by_rows_alone)
    return np.asarray((radius + 2 * fit.residual * (1 + largest_error)) * INFLATE)


def _blur(fit: FittedChains) -> Floats:
    """Times 1 + max |q|, it bounds what rounding adds to any one increment."""
    return 8 * (1 + fit.inverse_norm) * fit.residual


def _row_reach(magnitudes: Floats, axes: Floats, spikes: Floats) -> Floats:
    """The most that |a·q| can be, for each row a of a matrix, given its entries' magnitudes."""
    ellipsoid = np.sqrt(magnitudes**2 @ (axes**2)[:, :, None])[:, :, 0]
    reach: Floats = ellipsoid + (magnitudes * spikes[:, None, :]).max(axis=2)
    return reach


def _matrix_reach(gram: Floats, axes: Floats, spikes: Floats) -> Floats:
    """The most that the length of Aq can be, given AᵀA."""
    ellipsoid = spectral_bound(gram * axes[..., :, None] * axes[..., None, :])
    reach: Floats = ellipsoid + (np.sqrt(gram.diagonal(0, -2, -1)) * spikes).max(axis=-1)
    return reach


def _confine_errors(fit: FittedChains, allowed: Mask, budget: Floats) -> tuple[Floats, Floats]:
    """`axes` and `spikes`, or NaN where the rows' errors feed each other without bound.

    They come from the root mean square and the maximum of each row's centred increments, which
    they bound in turn. A guess that this map strictly lowers is above the truth.
    """
    tables, size = fit.totals.shape
    slopes = (fit.rows @ fit.inverse)[:, :, None, :] - fit.inverse[:, None, :, :]
    gram = (slopes * fit.rows[..., None]).mT @ slopes
    magnitudes = np.abs(slopes).reshape(tables, -1, size)
    peaks = np.abs(fit.increments) * allowed
    roots = np.sqrt((fit.rows * peaks**2).sum(axis=2))
    share = budget[:, None] / fit.totals
    scale = np.stack([np.sqrt(2 * share), share], axis=1) * INFLATE
    blur = _blur(fit)

    found = np.full((tables, 2, size), np.nan)
    pending = np.arange(tables)
    start = guess = np.stack([roots, peaks.max(axis=2)], axis=1) * scale
    for _ in range(_MAX_ROUNDS):
        axes, spikes = guess[:, 0], guess[:, 1]
        image = np.empty_like(guess)
        image[:, 0] = roots + _matrix_reach(gram, axes[:, None], spikes[:, None])
        reach = _row_reach(magnitudes, axes, spikes).reshape(-1, size, size)
        image[:, 1] = (peaks + reach * allowed).max(axis=2)
        image += (blur * (1 + (axes + spikes).max(axis=1)))[:, None, None]
        image *= scale
        holds = (image < guess).all(axis=(1, 2))
        goes_on = ~holds & (image - start < guess + 1e-6).any(axis=(1, 2))
        guess = image * _MARGIN
        if not goes_on.all():
            found[pending[holds]] = image[holds]
            if not goes_on.any():
                break
            state = (pending, start, guess, gram, magnitudes, peaks, roots, scale, blur)
            pending, start, guess, gram, magnitudes, peaks, roots, scale, blur = (
                array[goes_on] for array in state
            )
    return found[:, 0], found[:, 1]
