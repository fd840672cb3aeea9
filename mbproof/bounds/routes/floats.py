"""A tail from the law of the sum in floats: about ten rigorous digits, for any number of states."""

from collections.abc import Sequence
from math import exp, log
from operator import mul

import numpy as np
from flint import arb, arb_mat

from mbproof.bounds.routes.common import balanced, golden_section, tilted_rows
from mbproof.bounds.routes.lattice import Lattice
from mbproof.bounds.routes.walk import Walk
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
    damping = arb(_chernoff_damping(matrix, lattice, n))
    tilted, scales, growth = balanced(tilted_rows(matrix, lattice.steps, float(damping)))
    weights = list(map(mul, start, scales))
    mass = sum(weights, arb(0)).upper()
    law = Walk([[w / mass for w in weights], *tilted.tolist()], lattice.steps, n, 2.0**-90, budget)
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
        return total * mass * growth**n * (-damping * threshold).exp()

    return beyond(lattice.sure), beyond(lattice.needed)


def _chernoff_damping(matrix: arb_mat, lattice: Lattice, n: int) -> float:
    """Nearly the τ of Chernoff's bound; any choice would be valid."""
    floats, falls = np.array(matrix.tolist(), dtype=float), lattice.top - np.array(lattice.steps)

    def height(place: float) -> float:
        root = float(np.abs(np.linalg.eigvals(floats * np.exp(-exp(place) * falls))).max())
        return n * log(root + 1e-300) + exp(place) * (n * lattice.top - lattice.sure + 0.5)

    return exp(golden_section(height, log(0.1 / (n * lattice.top)), log(200 / lattice.top)))
