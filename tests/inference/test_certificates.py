"""The interval against independent references: enumeration, global search and exact arithmetic."""

import itertools
import math
from fractions import Fraction
from functools import partial

import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from mbproof import load, mean_interval
from mbproof.inference.certificates.events import deviation_bound, likelihood_budget
from mbproof.inference.certificates.fit import fit_tables
from mbproof.inference.certificates.likelihood import likelihood_bounds
from mbproof.inference.certificates.two_states import share_bounds
from mbproof.inference.chain import UnknownChain
from mbproof.verify.claims.adversary import events_hold, extreme_means, row_allowance
from tests.inference import references as ref

TWO = np.ones((2, 2), bool)


def test_the_exact_chance_of_ever_missing_is_below_delta():
    chain, grid = UnknownChain([0, 1]), (0.001, 0.05, 0.3, 0.7, 1)
    pairs = [*itertools.product(grid, grid), (0.05, 0)]
    missed = ref.chance_of_ever_missing(lambda n: chain.bounds(n, 0.5)[:2], pairs, 60)
    assert 0.001 < missed.max() <= 0.5


def test_the_enumeration_catches_the_normal_interval():
    def normal(counts):
        steps = counts.sum(axis=(1, 2))
        return counts[:, :, 1].sum(axis=1) / steps + np.outer([-1, 1], 0.98 / np.sqrt(steps))

    assert ref.chance_of_ever_missing(normal, [(0.1, 0.1)], 60) > 0.8


TABLES = {
    "dense": ref.expected_counts(ref.dense(3), 1000),
    "a rare state that may be sticky": [[500, 300, 2], [300, 400, 1], [2, 1, 0]],
    "a queue": ref.expected_counts(ref.queue(4), 2000),
    "nearly periodic": [[0, 300, 1], [2, 0, 300], [300, 3, 0]],
    "two classes": [[50, 50, 0], [50, 50, 0], [0, 0, 80]],
}


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("knows_zeros", [False, True])
def test_no_chain_within_the_budget_beats_the_likelihood_certificate(name, knows_zeros):
    counts = np.array(TABLES[name], float)
    size, f = len(counts), np.linspace(0, 1, len(counts))
    allowed = (counts > 0) | (np.roll(np.eye(size), 1, 1) > 0) | (not knows_zeros)
    budget = row_allowance(counts, allowed, 0.05)
    with np.errstate(all="ignore"):
        fit = fit_tables(counts[None], f, allowed)
        upper, below = likelihood_bounds(fit, np.stack([f, 1 - f]), allowed, np.array([budget]))

    def fits(chains):
        return ref.misfit(counts, chains) <= budget

    low, high = extreme_means(fits, counts, f, allowed, np.random.default_rng(0), 400)
    assert 1 - below[0] <= low < high <= upper[0]
    assert high - low > 0.75 * (upper[0] + below[0] - 1)


@pytest.mark.parametrize(
    ("P", "steps"),
    [
        (ref.two_state(0.3, 0.2), 20_000),
        (ref.two_state(0.01, 0.02), 10**6),
        (ref.two_state(0.97, 0.99), 5000),
        (ref.dense(3), 5000),
        (ref.queue(4), 10**5),
    ],
)
def test_no_unbeaten_chain_lies_outside_the_variance_interval(P, steps):
    counts, f = ref.expected_counts(P, steps), np.linspace(0, 1, len(P))
    counts[0, 1] += 40  # as if from many trajectories
    known = {"counts": counts, "rewards": f, "allowed": P >= 0}
    found = mean_interval(counts=counts, f=f, delta=0.05)
    unbeaten = partial(events_hold, **known, delta=0.05)
    low, high = extreme_means(unbeaten, **known, random=np.random.default_rng(0), generations=120)
    assert found.lower <= low < high <= found.upper
    assert high - low > 0.8 * (found.upper - found.lower)


@pytest.mark.parametrize(
    ("counts", "return_time"),
    [
        ([[20, 9, 12], [8, 15, 14], [13, 11, 17]], None),  # the likelihood interval decides
        ([[9000, 1000], [300, 30_000]], None),  # rows seen out of proportion to their shares
        ([[600, 30], [5000, 5000]], None),
        ([[900, 100], [0, 0]], 12),  # many trajectories that end on reaching state 1
        ([[2000, 100], [100, 300]], 5),
        ([[3000, 3], [3, 10]], 8),
    ],
)
def test_no_unbeaten_chain_lies_outside_a_lopsided_or_early_interval(counts, return_time):
    counts, f = np.array(counts), np.linspace(0, 1, len(counts))
    known = {"counts": counts, "rewards": f, "allowed": counts >= 0}

    def unbeaten(chains):
        holds = events_hold(chains, **known, delta=0.05)
        if return_time is None:
            return holds
        return holds & (np.maximum(chains[..., 0, 1], chains[..., 1, 0]) >= 1 / return_time)

    found = mean_interval(counts=counts, f=f, delta=0.05, return_time=return_time)
    low, high = extreme_means(unbeaten, **known, random=np.random.default_rng(0), generations=100)
    assert not found.is_empty and found.lower <= low < high <= found.upper


def test_rows_whose_errors_feed_each_other_give_no_variance_bound():
    counts = np.array([[1877, 5, 0], [2, 0, 0], [0, 1, 0]])
    known = {"counts": counts, "rewards": np.array([1, 0.2, 0]), "allowed": ref.queue(3) > 0}
    known["allowed"][2] = True, True, False
    found = mean_interval(counts=counts, f=known["rewards"], allowed=known["allowed"], delta=1e-6)
    chain = np.array([[0.9947, 0.0053, 0], [0.0002, 0.0001, 0.9997], [0.0001, 0.9999, 0]])
    assert events_hold(chain, **known, delta=1e-6)
    assert found.lower <= ref.flows(chain).sum(axis=0) @ known["rewards"] < 0.2


@pytest.mark.parametrize(
    "counts", [(633, 204, 204, 419), (5, 1, 1, 3), (10**12, 3, 2, 10**9), (1, 900, 900, 2)]
)
def test_two_states_get_the_exact_range_rounded_outward(counts):
    a, b, c, d = counts
    with np.errstate(all="ignore"):
        bound = share_bounds(np.array([[[a, b], [c, d]]], float), TWO, np.array([12.0]))[1, 0]

    def least_misfit(mean):
        """By golden section on the flow between the states."""

        def misfit(flow):
            p, q = flow / (1 - mean), flow / mean
            cells = (a, a + b, 1 - p), (b, a + b, p), (c, c + d, q), (d, c + d, 1 - q)
            return sum(n * mpmath.log(n / (total * chance)) for n, total, chance in cells)

        low, high = mpmath.mpf(0), min(mean, 1 - mean)
        for _ in range(150):
            left, right = high - (high - low) * 0.618, low + (high - low) * 0.618
            low, high = (low, right) if misfit(left) < misfit(right) else (left, high)
        return misfit((low + high) / 2)

    with mpmath.workdps(50):
        assert 12 <= least_misfit(mpmath.mpf(bound)) < 12.001


def test_the_budget_covers_the_exact_regret_and_little_more():
    for steps in (0, 1, 2, 3, 10, 1000):
        exact = math.log(80) + math.log(Fraction(4**steps, math.comb(2 * steps, steps)))
        assert exact <= likelihood_budget(np.array([steps, 0]), TWO, 0.05) < exact + 0.02


@pytest.mark.parametrize("squares", [0, 1e-3, 50, 1e6, 1e20])
@pytest.mark.parametrize("largest", [1e-9, 0.999999, 1, 300])
def test_the_mixture_of_bets_has_won_at_the_deviation_bound(squares, largest):
    with np.errstate(all="ignore"):
        (bound,) = deviation_bound(np.array([squares], float), np.array([largest], float), 0.05)

    def wealth(total):
        b, bets = mpmath.mpf(largest), [(j, mpmath.mpf(2) ** -j) for j in range(48)]
        return sum(
            (7 / 8) ** j
            / 8
            * mpmath.exp(x * total + squares * (mpmath.log1p(-x * b) + x * b) / b**2)
            for j, x in bets
            if x * b < 1
        )

    with mpmath.workdps(80):
        assert wealth(mpmath.mpf(bound)) >= 8 / (3 * 0.05) > wealth(mpmath.mpf(bound) * 0.98)


def test_the_elementary_functions_are_as_accurate_as_the_proofs_assume():
    points = np.exp(np.random.default_rng(0).uniform(-40, 6, 300))
    with mpmath.workdps(40):
        for name, values in ("log", points), ("log1p", points), ("exp", -points):
            for x, y in zip(values, getattr(np, name)(values), strict=True):
                assert abs(y / getattr(mpmath, name)(mpmath.mpf(x)) - 1) < 4 * 2.0**-52


# Widths over the normal interval's at 10³ to 10⁶ steps, from a plain implementation with
# caps alone and a union bound over the bets. Its dense chains were other random ones.
PROTOTYPE = [
    (load("two_state").float_P, (2.47, 2.16, 2.01, 2.09)),
    (ref.two_state(0.01, 0.01), (1.54, 2.53, 2.59, 2.28)),
    (ref.dense(5), (3.98, 2.25, 2.02, 2.02)),
    (ref.dense(10), (6.47, 2.29, 2.05, 2.01)),
    (ref.queue(6), (6.14, 4.88, 2.45, 2.18)),
]


@pytest.mark.parametrize(("P", "ratios"), PROTOTYPE)
def test_the_width_is_about_twice_that_of_the_normal_interval(P, ratios):
    f = np.arange(len(P), dtype=float)
    for steps, ratio in zip((10**3, 10**4, 10**5, 10**6), ratios, strict=True):
        found = mean_interval(counts=ref.expected_counts(P, steps), f=f, delta=0.05)
        assert found.upper - found.lower <= 1.02 * ratio * ref.normal_width(P, f, steps)


@pytest.mark.parametrize(("P", "saving"), [(PROTOTYPE[0][0], 2.5), (ref.dense(10), 50)])
def test_the_published_test_needs_several_times_the_steps(P, saving):
    f = np.arange(len(P), dtype=float)
    found = mean_interval(counts=ref.expected_counts(P, 10**4), f=f, delta=0.05)
    assert ref.published_width(P, f, saving * 10**4, 0.05) > found.upper - found.lower


COUNT = st.sampled_from([0, 0, 0, 1, 2, 7, 1000, 10**6, 10**12, 2**53, 2**100, 2**1020])
REWARD = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([0, 1, 2**60 + 1])


@st.composite
def problems(draw):
    size = draw(st.integers(1, 4))
    row = partial(st.lists, min_size=size, max_size=size)
    counts = np.array(draw(row(row(COUNT))), float)
    allowed = np.array(draw(row(row(st.booleans())))) | (counts > 0)
    allowed[:, 0] = True
    return counts, draw(row(REWARD)), draw(st.sampled_from([None, allowed]))


def fitted_means(counts, f):
    """The mean of each stationary law of P̂, exactly, where no row is empty."""
    if not counts.any(axis=1).all():
        return
    rows = [[int(n) for n in row] for row in counts]
    P = sympy.Matrix([[sympy.Rational(n, sum(row)) for n in row] for row in rows])
    for law in (P.T - sympy.eye(len(f))).nullspace():
        mean = sum(share * sympy.Rational(r) for share, r in zip(law, f, strict=True)) / sum(law)
        yield Fraction(mean.p, mean.q)


@settings(max_examples=250, deadline=None)
@given(problems(), st.sampled_from([0.999, 0.05, 1e-300]))
def test_every_table_gives_finite_ends_that_hold_its_own_chain(problem, delta):
    counts, f, allowed = problem
    found = mean_interval(counts=counts, f=f, delta=delta, allowed=allowed)
    assert math.isfinite(found.lower) and math.isfinite(found.upper) and not found.is_empty
    assert found.lower <= found.estimate <= found.upper
    assert all(found.lower <= mean <= found.upper for mean in fitted_means(counts, f))
    assert found.describe()


@settings(max_examples=60, deadline=None)
@given(problems(), st.sampled_from([1, 30, 1e300]))
def test_a_return_time_never_breaks_a_table(problem, return_time):
    counts, f, allowed = problem
    found = mean_interval(counts=counts, f=f, allowed=allowed, return_time=return_time)
    assert -math.inf < found.lower <= found.estimate <= found.upper < math.inf


@pytest.mark.parametrize("size", [2, 3, 5])
def test_a_table_gets_the_same_ends_alone_and_among_others(size):
    random, chain = np.random.default_rng(size), UnknownChain(range(size))
    steps = np.geomspace(3, 10**6, 12).reshape(3, 4, 1, 1)
    tables = random.poisson(steps * ref.flows(ref.queue(size)))
    together = np.array(chain.bounds(tables, 0.1))
    for at in np.ndindex(3, 4):
        assert np.array(chain.bounds(tables[at], 0.1)) == pytest.approx(together[:, *at], rel=1e-9)
