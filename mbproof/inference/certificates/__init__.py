"""Bounds on the stationary mean from count tables, many at once, for rewards in [0, 1].

Each certificate holds on the same two events, so they may be intersected, and one that fails
(with NaN) or is skipped costs only width. docs/proofs/intervals.md has the proofs.
"""

import numpy as np

from mbproof.inference.certificates.events import likelihood_budget
from mbproof.inference.certificates.fit import fit_tables
from mbproof.inference.certificates.likelihood import likelihood_bounds
from mbproof.inference.certificates.return_time import narrow_by_return_time
from mbproof.inference.certificates.rounding import EPSILON, Floats, Mask
from mbproof.inference.certificates.two_states import share_bounds
from mbproof.inference.certificates.variance import variance_radius

# The likelihood interval is skipped where the variance interval is within this share of its
# width to first order.
_CLEARLY_NARROWER = 0.85


def certify(
    counts: Floats, rewards: Floats, allowed: Mask, delta: float, return_time: float | None
) -> tuple[Floats, Floats, Floats]:
    """Lower ends, upper ends and estimates. `allowed` must be irreducible."""
    fit = fit_tables(counts, rewards, allowed)
    budget = likelihood_budget(fit.totals, allowed, delta)
    steps = fit.totals.sum(axis=1)

    radius = np.full(len(counts), np.nan)
    usable = fit.is_solved & (fit.totals > 0).all(axis=1)
    if usable.any():
        radius[usable] = variance_radius(fit.only(usable), allowed, budget[usable], delta)
    lower, upper = np.fmax(fit.mean - radius - EPSILON, 0), np.fmin(fit.mean + radius + EPSILON, 1)

    wide = ~(radius < _CLEARLY_NARROWER * np.sqrt(2 * budget * fit.squares) / steps)
    if wide.any():
        if len(rewards) == 2:
            shares = share_bounds(counts[wide], allowed, budget[wide])[np.argsort(-rewards)]
            above, below = np.ptp(rewards) * shares + [[rewards.min()], [1 - rewards.max()]]
        else:
            both = np.stack([rewards, 1 - rewards])
            above, below = likelihood_bounds(fit.only(wide), both, allowed, budget[wide])
        lower[wide] = np.fmax(lower[wide], 1 - below - 4 * EPSILON)
        upper[wide] = np.fmin(upper[wide], above + 4 * EPSILON)

    if return_time is not None:
        lower, upper = narrow_by_return_time(counts, rewards, return_time, delta, lower, upper)
    average = np.vecdot(counts.sum(axis=1), rewards) / steps
    return lower, upper, np.where(fit.is_solved | ~np.isfinite(average), fit.mean, average)
