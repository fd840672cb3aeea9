"""What the spectral tail bounds need of a chain: reversibility, and lower bounds on its gaps."""

from fractions import Fraction
from functools import lru_cache

import numpy as np
from flint import arb, arb_mat

from mbproof.model import Model
from mbproof.model.graph import reachable
from mbproof.model.numbers import Exact, sign_of
from mbproof.model.precision import TooCoarse
from mbproof.precise.digits import accurate

_SQUARINGS = 56


@lru_cache(maxsize=8)
def is_reversible(model: Model) -> bool:
    """Whether P satisfies detailed balance, exactly. If it does, so does every P_θ."""
    if not np.array_equal(model.support, model.support.T):
        return False
    P = model.exact_P
    weights: dict[int, Exact] = {0: Fraction(1)}
    queue = [0]
    for x in queue:
        for y in np.flatnonzero(model.support[x]).tolist():
            if y not in weights:
                weights[y] = weights[x] * P[x][y] / P[y][x]
                queue.append(y)
            elif x < y and sign_of(weights[x] * P[x][y] - weights[y] * P[y][x]):
                return False
    return True


def contracts(model: Model) -> bool:
    """Whether P has norm below 1 on centred functions: P times its reversal is irreducible."""
    return bool(reachable(model.support @ model.support.T, 0).all())


def spectral_gap(transition: arb_mat, stationary: list[arb]) -> arb:
    """An exact lower bound, good to 15 digits, on 1 − λ₂ for an irreducible reversible chain.

    I − P + 3·1π has the eigenvalues 3 and 1 − λ_i, all positive. The greatest eigenvalue of its
    inverse is at most the m-th root of the trace of the m-th power, and tends to it.
    """
    size, roots = len(stationary), [share.sqrt() for share in stationary]
    symmetric = [
        [
            (x == y) - transition[x, y] * roots[x] / roots[y] + 3 * roots[x] * roots[y]
            for y in range(size)
        ]
        for x in range(size)
    ]
    try:
        power = arb_mat(symmetric).inv()
    except ZeroDivisionError:
        raise TooCoarse from None
    logarithm = power.trace().log()
    for squarings in range(1, _SQUARINGS + 1):
        power *= power
        before, logarithm = logarithm, power.trace().log() / 2**squarings
        # The eigenvalue's logarithm lies under the new estimate by at most this difference.
        if before - logarithm < 2.0**-_SQUARINGS:
            break
    return accurate((-logarithm).exp(), 64).lower()


def absolute_gap(transition: arb_mat, stationary: list[arb]) -> arb:
    """An exact lower bound on 1 − λ, where λ is the norm of P on centred functions in L²(π)."""
    size = len(stationary)
    reversal = [
        [stationary[y] * transition[y, x] / stationary[x] for y in range(size)] for x in range(size)
    ]
    squared = spectral_gap(transition * arb_mat(reversal), stationary)
    return (squared / (1 + (1 - squared).nonnegative_part().sqrt())).lower()
