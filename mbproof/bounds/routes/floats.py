"""A tail from the law of the sum in floats: about ten rigorous digits, for any number of states."""

from collections.abc import Sequence
from math import exp, log

import numpy as np
from flint import arb, arb_mat

from mbproof.bounds.routes.common import golden_section
from mbproof.bounds.routes.lattice import Lattice
from mbproof.bounds.routes.walk import Floats, Walk
from mbproof.progress import Progress


def float_tail(
    matrix: arb_mat,
    start: Sequence[arb],
    lattice: Lattice,
    n: int,
    budget: float,
    progress: Progress,
) -> tuple[arb, arb]:
    """Balls around the tails at the lattice's `sure` and `needed` sums.

    The chain is first tilted to centre on the threshold, so that a tiny tail keeps its digits.
    """
    damping, scales = _tilt(matrix, lattice, n)
    gains = [(damping * step).exp() * s for step, s in zip(lattice.steps, scales, strict=True)]
    rows = [
        [entry * gain / scale for entry, gain in zip(row, gains, strict=True)]
        for row, scale in zip(matrix.tolist(), scales, strict=True)
    ]
    rows.insert(0, [share * scale for share, scale in zip(start, scales, strict=True)])
    totals = [sum(row, arb(0)).upper() for row in rows]
    growth = max(totals[1:])
    rows = [[e / (growth if x else totals[0]) for e in row] for x, row in enumerate(rows)]
    law = Walk(rows, lattice.steps, n, 2.0**-90, budget)
    while law.done < n:
        law.advance()
        progress(law.done, n)

    def beyond(threshold: int) -> arb:
        skipped = max(0, threshold - law.least)
        kept, ratio = law.weights[:, skipped:], float((-damping).exp())
        factors = np.cumprod(np.where(np.arange(kept.shape[1]), ratio, 1))
        sums = (arb(s) / scale for s, scale in zip((kept @ factors).tolist(), scales, strict=True))
        total = sum(sums, arb(0)) * arb(1, law.rounding)
        total *= (-damping * (law.least + skipped - threshold)).exp()
        total += arb(0, law.dropped) / min(scales)
        return total * totals[0] * growth**n * (-damping * threshold).exp()

    return beyond(lattice.sure), beyond(lattice.needed)


def _tilt(matrix: arb_mat, lattice: Lattice, n: int) -> tuple[arb, list[arb]]:
    """Nearly the τ of Chernoff's bound and its Perron vector; any choice would be valid."""
    floats, steps = np.array(matrix.tolist(), dtype=float), np.array(lattice.steps)

    def tilted(damping: float) -> Floats:
        return np.asarray(floats * np.exp(damping * (steps - lattice.top)))

    def height(place: float) -> float:
        root = float(np.abs(np.linalg.eigvals(tilted(exp(place)))).max())
        return n * log(root + 1e-300) + exp(place) * (n * lattice.top - lattice.sure + 0.5)

    damping = exp(golden_section(height, log(0.1 / (n * lattice.top)), log(200 / lattice.top)))
    power = tilted(damping)
    power += np.abs(np.linalg.eigvals(power)).max() * np.eye(len(steps))
    for _ in range((64 * n * len(steps)).bit_length()):
        power /= power.max() + 1e-300
        power = power @ power
    return arb(damping), [arb(scale + 1e-200) for scale in power.sum(axis=1).tolist()]
