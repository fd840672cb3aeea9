import math
import pickle
import subprocess
import sys
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from flint import arb, ctx
from hypothesis import given
from hypothesis import strategies as st

from mbproof import InputError, Model, PreciseFamily, constants, load, strategies
from mbproof.bounds.enclosure import Enclosure
from mbproof.bounds.ratio.caps import ratio_caps
from mbproof.bounds.ratio.cells import bound_by_convexity, bound_by_monotonicity, solve_point
from mbproof.bounds.ratio.floats import logarithms
from mbproof.bounds.ratio.overlap import bound_by_overlap
from mbproof.bounds.ratio.scaled import HalfLine, WorkBudget
from mbproof.bounds.ratio.series import bound_by_series
from mbproof.bounds.sharp import Ratio
from tests.reference_values import REFERENCE

THREE_STATE = REFERENCE["three_state"]["P"]
APERIODIC = ("positive", "sparse", "sticky", "nearly_decomposable")


def chain(text, f=None, **options):
    return Model([row.split() for row in text.split(";")], f, **options)


def random_chain(size, leave=1.0, zeros=0.0, f=None):
    random = np.random.default_rng(size)
    P = random.random((size, size)) + 0.01
    P[:, 1:-1] *= random.random((size, size - 2)) >= zeros
    P[range(size - 1), range(1, size)] += 0.01
    P /= P.sum(axis=1, keepdims=True)
    return Model(leave * P + (1 - leave) * np.eye(size), f)


def log_ratios(family, theta):
    """[x, y] = log v(y)/v(x), from the precise tier."""
    logs = [mpmath.log(entry) for entry in family.right_vector(theta)]
    return np.array([[float(y - x) for y in logs] for x in logs])


def far_theta(model):
    """A θ at which each reward outweighs the next by e^2000."""
    rewards = sorted(set(model.exact_f))
    return 2000 / min(np.diff(rewards))


def assert_narrow(found):
    assert found.sharp.relative_width <= 1e-4
    assert found.spread.relative_width <= 1e-4


def assert_attained(model, found):
    family = PreciseFamily(model, 20)
    for supremum in (found.sharp, found.spread):
        total = 0
        for ratio in supremum.attained:
            far = far_theta(model) * (1 if ratio.theta > 0 else -1)
            theta = far if math.isinf(ratio.theta) else ratio.theta
            total += log_ratios(family, theta)[ratio.x, ratio.y]
        assert math.log(supremum.lower) - 1e-12 <= total <= math.log(supremum.upper) + 1e-12


@pytest.mark.parametrize("name", [name for name in REFERENCE if "constants" in REFERENCE[name]])
def test_reference_values(name):
    expected, found = REFERENCE[name]["constants"], constants(load(name))
    assert found.explicit == (expected.get("explicit") and Fraction(expected["explicit"]))
    assert Fraction(expected["sharp"]) in found.sharp
    assert Fraction(expected["spread"]) in found.spread
    assert found.failed_conditions == ()
    assert_narrow(found)


def test_the_supremum_can_sit_at_a_finite_theta():
    model = load("three_state")
    found = constants(model, tolerance=1e-6)
    (peak,) = found.sharp.attained
    assert (peak.x, peak.y, round(peak.theta, 1)) == (0, 1, 1.6)
    assert found.sharp.relative_width <= 1e-6
    x, y, z = found.witness
    assert model.exact_P[y][z] / model.exact_P[x][z] == found.explicit


def test_the_explicit_constant_can_be_far_too_large():
    found = constants(chain(".5 .001 .499; .3 .4 .3; .4 .1 .5"))
    assert found.explicit == 400
    assert Fraction(5, 3) in found.sharp
    assert found.sharp.attained == (Ratio(-math.inf, 1, 0),)


@pytest.mark.parametrize("text", [".2 .3 .5; .2 .3 .5; .2 .3 .5", ".5 .5; .5 .5"])
def test_equal_rows_give_exactly_one(text):
    found = constants(chain(text))
    ends = found.sharp.lower, found.sharp.upper, found.spread.lower, found.spread.upper
    assert (found.explicit, *ends) == (1, 1, 1, 1, 1)


def test_two_states_are_exact():
    found = constants(chain("1-1e-6 1e-6; .5 .5"))
    assert (found.sharp.lower, found.sharp.upper) == (500_000, 500_000)
    assert (found.spread.lower, found.spread.upper) == (999_999, 999_999)


HARD = {
    "rare top": chain(".5 .499 .001; .1 .899 .001; .5 .499 .001"),
    "sticky": random_chain(10, leave=1e-9),
    "very sticky": chain("1-2e-30 1e-30 1e-30; 3e-30 1-4e-30 1e-30; 1e-31 1e-30 1-11e-31"),
    "zeros": random_chain(10, zeros=0.5),
    "shared rewards": random_chain(6, f=[0, 1, 0, 1, 2, 2]),
    "close rewards": Model(THREE_STATE, [0, "1-1e-11", 1]),
    "huge rewards": Model(THREE_STATE, [0, 10**30, 2 * 10**30]),
    "shifted rewards": Model(THREE_STATE, [10**20, 10**20 + 1, 10**20 + 2]),
    "a peak of 1e92": chain(".4 .3 .3; .05 .9 .05; .9 0 .1", [0, ".99", 1]),
    "nearly equal rows": chain(".2 .3 .5; .2 .3001 .4999; .2 .3 .5"),
    "twin blocks": chain(
        ".7 .3 1e-9 1e-9; .4 .6 1e-9 1e-9; 1e-9 1e-9 .7 .3; 1e-9 1e-9 .4 .6",
        [0, 1, 0, 1],
        normalize=True,
    ),
    "unevenly joined twins": chain(
        ".7 .3 1e-7 1e-7; .4 .6 1e-7 2e-7; 1e-7 1e-7 .7 .3; 3e-7 1e-7 .4 .6",
        [0, 1, 0, 1],
        normalize=True,
    ),
    "20 states": random_chain(20, zeros=0.3),
    "12 sticky states": random_chain(12, leave=1e-12, f=[0, 1, 2] * 4),
}


@pytest.mark.parametrize("name", HARD)
def test_hard_chains_are_narrow(name):
    found = constants(HARD[name])
    assert_narrow(found)
    assert_attained(HARD[name], found)


def test_irrational_entries_and_rewards():
    model = chain("1/sqrt(2) 1-1/sqrt(2)-.1 .1; .5 .4 .1; .2 .3 .5", [0, "sqrt(2)", 2])
    nearby = constants(Model(model.float_P, model.float_f))
    assert_narrow(constants(model))
    assert constants(model).sharp.upper == pytest.approx(nearby.sharp.upper, rel=1e-4)


@given(
    strategies.models(*APERIODIC, meets_conditions=True, rescaled=True),
    st.lists(strategies.thetas(), min_size=2, max_size=3),
)
def test_no_theta_escapes_and_the_lower_ends_are_reached(model, thetas):
    found, family = constants(model), PreciseFamily(model, 20)
    span = max(model.exact_f) - min(model.exact_f)
    peaks = [r.theta for r in found.spread.attained if math.isfinite(r.theta)]
    thetas = [Fraction(theta) / span for theta in thetas] + [far_theta(model), -far_theta(model)]
    thetas += [peak * shift for peak in peaks for shift in (0.997, 1.003)]
    largest = np.max([log_ratios(family, theta) for theta in thetas], axis=0)
    assert largest.max() <= math.log(found.sharp.upper) + 1e-13
    assert (largest + largest.T).max() <= math.log(found.spread.upper) + 1e-13
    with np.errstate(all="ignore"):
        assert (largest <= ratio_caps(model)).all()
    assert_narrow(found)
    assert_attained(model, found)


def assert_cell_holds(model, sign, start, width, degree=18):
    """The bound on one cell holds for every pair of states; a search shows only the largest."""
    line, family = HalfLine(model, sign, WorkBudget(10**9)), PreciseFamily(model, 20)
    places = [start + width * Fraction(step, 6) for step in range(7)]
    first, middle, last, limit = (solve_point(line, place) for place in (*places[::3], None))
    truths = [log_ratios(family, sign * place / line.span) for place in places]
    assert (middle.least_ratios() <= truths[3]).all()
    far = log_ratios(family, sign * far_theta(model))
    with ctx.workprec(128):
        bounds = {
            "convexity": bound_by_convexity(first, middle, last),
            "monotonicity": bound_by_monotonicity(first, last),
            "series": bound_by_series(line, first, middle, last, degree),
            "overlap": bound_by_overlap(line, first, last),
            "infinite": bound_by_monotonicity(first, limit),
        }
    for name, bound in bounds.items():
        largest = np.max([*truths, far] if name == "infinite" else truths, axis=0)
        assert bound is None or (largest <= bound).all(), name
    return {name for name, bound in bounds.items() if bound is not None}


@given(
    strategies.models(*APERIODIC, min_states=3, meets_conditions=True),
    st.sampled_from([1, -1]),
    st.fractions(0, 8, max_denominator=8),
    st.integers(-6, 2),
)
def test_each_cell_bounds_each_ratio(model, sign, start, power):
    assert_cell_holds(model, sign, start, Fraction(2) ** power)


@pytest.mark.parametrize("model", [load("three_state"), random_chain(11, f=[0, 1, 2] * 3 + [1, 1])])
def test_cells_in_balls_and_in_floats(model):
    assert "convexity" in assert_cell_holds(model, 1, Fraction(3), Fraction(1, 2))
    assert len(assert_cell_holds(model, -1, Fraction(6), Fraction(1)) - {"overlap"}) == 4


@pytest.mark.parametrize("width", [Fraction(1, 64), Fraction(1, 2), 1])
@pytest.mark.parametrize("start", [0, 1, 9])
def test_overlapping_rows_bound_each_ratio(start, width):
    model = random_chain(12, f=[0, 1, 2] * 4)
    assert "overlap" in assert_cell_holds(model, 1, Fraction(start), width)


@given(st.floats(5e-324, 1.7e308) | st.floats(0.49, 2.01))
def test_logarithms_keep_their_promise(value):
    with ctx.workprec(128):
        exact = arb(value).log()
        assert abs(float(logarithms(np.array([value]))[0]) - exact) < (1 + abs(exact)) / 2**50


@pytest.mark.parametrize("width", [Fraction(1, 8), Fraction(1, 2), 1, 2])
def test_series_bound_twin_blocks_where_lines_cannot(width):
    found = assert_cell_holds(HARD["unevenly joined twins"], 1, Fraction(1, 2), width)
    assert found == {"series"} or (width > Fraction(1, 8) and not found)


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_series_of_low_degree_are_still_bounds(degree):
    found = [
        assert_cell_holds(load("three_state"), 1, Fraction(t, 2), Fraction(1, 4), degree)
        for t in range(8)
    ]
    assert any("series" in names for names in found)


@pytest.mark.parametrize("name", ["three_state", "land_of_oz"])
def test_less_work_is_wider_and_never_wrong(name):
    expected, widths = REFERENCE[name]["constants"], []
    for effort in (0, 1e-4, 5e-4, 1e-3, 1):
        found = constants(load(name), effort=effort)
        assert Fraction(expected["sharp"]) in found.sharp
        assert Fraction(expected["spread"]) in found.spread
        widths.append(found.sharp.relative_width)
    assert widths == sorted(widths, reverse=True)
    assert 1e-4 < widths[0] < math.inf


@pytest.mark.parametrize("zeros", [0, 0.3])
def test_large_chains_get_finite_bounds(zeros):
    model = random_chain(120, zeros=zeros)
    found = constants(model, effort=0.01)
    column = model.float_P[:, -1]
    assert column.max() / column.min() <= found.sharp.lower * (1 + 1e-9)
    assert found.sharp.lower <= found.sharp.upper <= found.spread.upper < math.inf


def test_a_large_chain_that_mixes_well_needs_little_work():
    assert_narrow(constants(random_chain(120, f=[0, 1, 2] * 40), effort=0.1))


@pytest.mark.parametrize("model", [load("hamilton"), chain("0 1; 1 0"), chain("0 1; .5 .5")])
def test_a_state_that_cannot_step_to_an_extreme_makes_them_infinite(model):
    found = constants(model)
    assert found.explicit is None
    assert found.sharp.lower == found.sharp.upper == found.spread.lower == math.inf
    assert found.failed_conditions == tuple(c for c in model.conditions if not c.holds) != ()
    assert max(log_ratios(PreciseFamily(model), theta).max() for theta in (-99, 99)) > 40


def test_a_reducible_top_is_bounded_only_where_that_is_proved():
    unbounded = constants(chain(".4 .3 .3; .5 .5 0; .7 0 .3", [0, 1, 1]))
    assert [condition.label for condition in unbounded.failed_conditions] == ["a"]
    assert 1e20 < unbounded.sharp.lower < unbounded.sharp.upper == math.inf
    model = chain(".4 .3 .3; .5 .5 0; .3 .4 .3", [0, 1, 1])
    assert_narrow(constants(model))
    assert_attained(model, constants(model))


def test_a_constant_past_the_largest_float():
    found = constants(chain("1-2e-400 1e-400 1e-400; .2 .4 .4; .2 .1 .7"))
    assert found.explicit == 7 * 10**399
    assert (found.sharp.lower, found.sharp.upper) == (sys.float_info.max, math.inf)


def test_the_callers_precision_neither_matters_nor_changes():
    with ctx.workprec(8):
        found = constants(Model(THREE_STATE, states=list("abc")))
        assert ctx.prec == 8
    assert found == constants(load("three_state")) == pickle.loads(pickle.dumps(found))


def test_results_are_remembered_and_progress_is_reported():
    calls = []
    found = constants(Model(THREE_STATE, [0, 1, 7]), progress=lambda *call: calls.append(call))
    assert constants(Model(THREE_STATE, [0, 1, 7])) is found
    assert calls == sorted(calls)
    assert 0 < calls[-1][0] <= calls[-1][1]


@pytest.mark.parametrize(
    "options", [{"tolerance": 0}, {"tolerance": math.nan}, {"effort": -1}, {"effort": "1"}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        constants(load("three_state"), **options)


def test_it_needs_a_model_with_values():
    with pytest.raises(InputError, match="expected a model"):
        constants(THREE_STATE)
    with pytest.raises(InputError, match="no value"):
        constants(chain("1-a a; a 1-a", parameters=["a"]))


def test_rational_models_load_neither_sympy_nor_numba():
    script = (
        "import sys, mbproof; mbproof.constants(mbproof.load('land_of_oz'));"
        "sys.exit(bool({'sympy', 'numba', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@given(st.fractions(), st.integers(-1100, 1100), st.sampled_from([2, 30, 128]))
def test_floats_are_rounded_outward(number, power, bits):
    with ctx.workprec(200):
        ball = arb(number.numerator) / number.denominator * arb(2) ** power
    with ctx.workprec(bits):
        enclosure = Enclosure.of(ball)
    assert number * Fraction(2) ** power in enclosure
    if 1e-300 < abs(enclosure.lower) < 1e300:
        assert enclosure.relative_width < 1e-15
