"""The tabulated KL rates, as the kernel reads them, against the precise tier."""

from fractions import Fraction

import numpy as np
import pytest

from mbproof import InputError, Model, PreciseFamily, load
from mbproof.bandit import reference
from mbproof.bandit.arms import divergence
from mbproof.bandit.arms.means import ARM, statistic
from mbproof.bandit.table import MAX_STATES, TOLERANCE, table_of
from mbproof.numeric.jit import jit

COUNTS = [[5, 3, 2], [2, 6, 2], [1, 3, 6]]
MODELS = {
    "four_state": load("four_state"),
    "land_of_oz": load("land_of_oz"),
    "sticky": Model([["1-1e-6", "1e-6"], [0.5, 0.5]]),
    "nearly decomposable": Model(np.eye(3) + 1e-6, normalize=True),
    "a kink in the middle": Model([[1, 1, 1e-4], [1e-4, 1, 1e-4], [1e-4, 1, 1]], normalize=True),
    "uneven rewards": Model(COUNTS, [0, 0.1234, 1], normalize=True),
    "shifted rewards": Model(COUNTS, [10**6, 10**6 + 1, 10**6 + 3], normalize=True),
}
# Means as fractions of their range, exact in binary: wide and tiny gaps, at and beside the ends.
PAIRS = [(7 / 8, 1 / 4), (1, 0), (2**-20, 0), (1, 1 - 2**-16), (3 / 8 + 2**-24, 3 / 8)]
PAIRS += [(0.5 + 2**-12, 0.5 - 2**-12), (2**-26, 2**-27)]


@jit(cache=False)
def statistic_of_pair(cells, arms):
    return statistic(cells, arms[0], arms[1])


def kernel_statistic(table, counts, heights):
    arms = np.zeros(2, ARM)
    arms["count"], arms["mean"] = counts, heights
    arms["cell"] = np.searchsorted(table.cells[:-1, divergence.HIGH], heights, side="right")
    arms["conjugate"] = [table.conjugate(height) for height in heights]
    return statistic_of_pair(table.cells, arms)


@pytest.mark.parametrize("name", MODELS)
def test_statistics_keep_their_relative_accuracy(name):
    model = MODELS[name]
    precise, (low, high) = PreciseFamily(model, 14), model.mean_range
    for pair in PAIRS:
        first, second = (low + (high - low) * Fraction(height) for height in pair)
        expected = float(reference.statistic(precise, 1000, first, 70, second))
        found = kernel_statistic(table_of(model), (1000, 70), pair)
        assert found == pytest.approx(expected, rel=1e-10, abs=0), pair


@pytest.mark.parametrize("name", ["bernoulli", "two_state", "three_state", "land_of_oz"])
def test_cells_tile_the_range_within_the_tolerance(name):
    table = table_of(load(name))
    low, high = table.cells[:, divergence.LOW], table.cells[:, divergence.HIGH]
    assert (low[0], high[-1]) == (0, 1)
    assert low[1:] == pytest.approx(high[:-1], rel=1e-14, abs=0)
    assert 0 < table.error < 1.1 * TOLERANCE


def test_what_cannot_be_tabulated_is_refused():
    with pytest.raises(InputError, match="generator conditions"):
        table_of(load("hamilton"))
    with pytest.raises(InputError, match="past the limit"):
        table_of(Model(np.ones((MAX_STATES + 1,) * 2), normalize=True))
    for rare in (1e-10, 1e-12, 1e-16):
        with pytest.raises(InputError, match="cannot be tabulated"):
            table_of(Model([[rare, 1], [1, rare]], normalize=True))
