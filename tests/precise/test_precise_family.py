import copyreg
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import flint
import gmpy2
import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from mbproof import ExactFamily, InputError, Model
from mbproof.model.precision import working_bits
from mbproof.precise import PreciseFamily
from mbproof.verify.compare import Tolerance, compare_values
from tests.precise.oracle import Oracle
from tests.reference_values import REFERENCE


def chain(text, f=None):
    rows = [row.split() for row in text.split(";")]
    return Model(rows, f or list(range(len(rows))), normalize=True)


def assert_digits(actual, expected, digits=50):
    comparison = compare_values(actual, expected, Tolerance.of_digits(digits))
    assert comparison.passed, str(comparison)


TWO_STATE = chain("7 3; 4 6")
BERNOULLI = chain("1 1; 1 1")
HARD = {
    "sparse": chain("1 1 0; 1 2 1; 0 1 1"),
    "nearly decomposable": chain(".7 .3 0; .4 .6-1e-17 1e-17; 0 2e-17 1-2e-17"),
    "very sticky": chain("1 1e-60; 1e-70 1"),
    "periodic": chain("0 1 0; 1/4 0 3/4; 0 1 0"),
    "equal rows": chain(".2 .3 .5; .2 .3 .5; .2 .3 .5"),
    "hamilton": Model(REFERENCE["hamilton"]["P"], [0, 1, 2]),
    "tied loops": chain("1 1 0; 1 1 2; 0 1 1", f=[1, 0, 1]),
    "tied one way": chain("1 1 0; 0 1 1; 1 0 1", f=[1, 1, 0]),
    "loop tied with a two-cycle": chain(
        "0 1 0 0; 1 0 3 0; 1 0 1 1; 0 0 1 1", f=[0, 1, "1/4", "1/2"]
    ),
    "irrational": chain("1/sqrt(2) 1-1/sqrt(2); 1/3 2/3", f=["-sqrt(3)/2", "1/7"]),
    "fine rewards": chain("5 3 2; 2 6 2; 1 3 6", f=[0, ".1234", 1]),
    "shifted rewards": chain("5 3 2; 2 6 2; 1 3 6", f=[10**6, 10**6 + 1, 10**6 + 2]),
}


@pytest.mark.parametrize("name", REFERENCE)
def test_reference_values(name):
    reference = REFERENCE[name]
    family = PreciseFamily(Model(reference["P"], reference["f"]))
    member = family.member(reference["theta"])
    for field in ("log_perron", "mean", "variance", "stationary", "transition"):
        assert_digits(getattr(member, field), reference[field], 28)
    for key, expected in reference.items():
        method, _, arguments = key.rstrip(")").partition("(")
        if method in ("kl_rate", "theta_of", "conjugate"):
            assert_digits(getattr(family, method)(*arguments.split(", ")), expected, 28)


@pytest.mark.parametrize("theta", [-800, "-1e-40", "1/3", 50, 800])
@pytest.mark.parametrize("name", HARD)
def test_every_entry_has_every_digit(name, theta):
    member = PreciseFamily(HARD[name]).member(theta)
    oracle = Oracle(HARD[name], 3000 if theta in (800, -800) else 600)
    for field, expected in oracle.member(theta).items():
        assert_digits(getattr(member, field), expected)


@pytest.mark.parametrize(
    ("theta", "lam"), [(2, "2+1e-30"), ("-1e-31", "1e-30"), (30, 31), (-40, 25), (0, "1e-25")]
)
@pytest.mark.parametrize("name", HARD)
def test_kl_rate_equals_its_definition(name, theta, lam):
    expected = Oracle(HARD[name], 500).kl_rate(theta, lam)
    assert_digits(PreciseFamily(HARD[name]).kl_rate(theta, lam), expected)


@pytest.mark.parametrize("share", ["1e-40", "1/3", "1/2", "9/10", "1-1e-40"])
@pytest.mark.parametrize("name", HARD)
def test_theta_of_and_conjugate_across_the_range(name, share):
    model = HARD[name]
    low, high = model.mean_range
    mean = low + (high - low) * sympy.sympify(share, rational=True)
    family, finer, oracle = PreciseFamily(model), PreciseFamily(model, 250), Oracle(model, 900)
    theta = finer.theta_of(mean)
    member = oracle.solve(theta)
    assert_digits(member["mean"], mean, 150)
    assert_digits(family.theta_of(mean), theta)
    if theta:
        assert_digits(family.conjugate(mean), oracle.number(mean) * theta - member["log_perron"])


@st.composite
def sparse_models(draw):
    size = draw(st.integers(2, 4))
    weights = st.sampled_from(["0", "0", "1", "1", "3", "1e-12"])
    rows = [[Fraction(draw(weights)) for _ in range(size)] for _ in range(size)]
    for x in range(size):
        rows[x][(x + 1) % size] += 1
    f = draw(st.lists(st.integers(-1, 1), min_size=size, max_size=size))
    assume(len(set(f)) > 1)
    model = Model(rows, f, normalize=True)
    assume(model.mean_range[0] != model.mean_range[1])
    return model


@settings(max_examples=25)
@given(sparse_models(), st.fractions(-60, 60, max_denominator=7).filter(bool))
def test_random_sparse_chains(model, theta):
    family, oracle = PreciseFamily(model, 30), Oracle(model, 900)
    expected = oracle.member(theta)
    member = family.member(theta)
    for field, value in expected.items():
        assert_digits(getattr(member, field), value, 30)
    mean = mpmath.mp.make_mpf(expected["mean"]._mpf_)
    assert_digits(family.theta_of(mean), theta, 30)


@pytest.mark.parametrize(("size", "digits"), [(7, 1000), (13, 50)])
def test_larger_chains_satisfy_the_eigen_equations(size, digits):
    rows = [[(3 * x + y * y) % 7 + (y == (x + 1) % size) for y in range(size)] for x in range(size)]
    model = Model(rows, [x % 5 for x in range(size)], normalize=True)
    member = PreciseFamily(model, digits).member(-30)
    with mpmath.workdps(digits + 20):
        tilted = Oracle(model, digits + 20).P.tolist()
        tilted = mpmath.matrix(tilted) * mpmath.diag(
            [mpmath.exp(-30 * (x % 5)) for x in range(size)]
        )
        root = mpmath.exp(member.log_perron)
        assert_digits(tilted * member.right_vector, root * member.right_vector, digits)
        assert_digits(tilted.T * member.left_vector, root * member.left_vector, digits)
        assert_digits(member.transition.T * member.stationary, member.stationary, digits)


def test_values_that_other_software_gets_wrong():
    assert_digits(PreciseFamily(TWO_STATE).kl_rate(10, "10+1e-7"), "7.57e-20", 3)
    assert_digits(
        PreciseFamily(HARD["nearly decomposable"]).stationary(0), ["8/17", "6/17", "3/17"]
    )
    assert_digits(PreciseFamily(HARD["periodic"]).stationary(0), ["1/8", "4/8", "3/8"])
    bernoulli = PreciseFamily(BERNOULLI)
    assert_digits(bernoulli.kl_mean(0, "1/4"), sympy.log(sympy.Rational(4, 3)))
    assert bernoulli.kl_mean(1, 1) == 0
    assert bernoulli.kl_mean("1/4", 0) == mpmath.inf


def test_kl_mean_of_nearly_equal_means_is_bernoullis():
    p, q = sympy.Rational(3, 10), sympy.Rational(3, 10) + sympy.Rational(1, 10**45)
    expected = (p * sympy.log(p / q) + (1 - p) * sympy.log((1 - p) / (1 - q))).evalf(80, maxn=999)
    assert_digits(PreciseFamily(BERNOULLI).kl_mean(p, q), expected)


def test_theta_far_beyond_overflow():
    theta = 10**12
    member = PreciseFamily(TWO_STATE).member(theta)
    with mpmath.workdps(90):
        tiny = mpmath.exp(-theta)
        assert_digits(member.log_perron, theta + mpmath.log("0.6"))
        assert_digits(member.transition[1, 0], tiny / 3)
        assert_digits(member.variance, tiny / 3)
        # Out here A(θ) is θ + log 0.6 + e^−θ/3.
        assert_digits(PreciseFamily(TWO_STATE).kl_rate(theta, theta + 1), tiny / (3 * mpmath.e))


def test_tied_cycles_far_out():
    family = PreciseFamily(HARD["tied loops"])
    # Two equal loops share the mass as their rates of entry from the middle state, 1 to 2.
    assert_digits(family.stationary(20_000)[0], "1/3")
    with pytest.raises(InputError, match="working bits"):
        family.stationary(10**9)


def test_a_mean_inside_a_leap_too_narrow_for_any_precision():
    # Two loops, joined only through a state of weight e^−θ, swap the lead at e^(θ/10⁶) = 2.
    model = chain("1 0 2; 0 2 1; 1 1 0", f=["1e-6", 0, -1])
    family, theta = PreciseFamily(model), 10**6 * sympy.log(2)
    assert_digits(family.theta_of("4e-7"), theta)
    assert_digits(family.conjugate("4e-7"), theta * 4 / 10**7 + sympy.log(sympy.Rational(3, 2)))


def test_exact_zeros():
    family = PreciseFamily(chain("7 3; 4 6", f=[-3, 4]))
    assert family.mean(0) == family.log_perron(0) == family.kl_rate("1/3", Fraction(1, 3)) == 0
    assert family.theta_of(0) == family.conjugate(0) == 0
    assert PreciseFamily(HARD["sparse"]).transition(3)[0, 2] == 0
    slope = family.variance(0)
    assert_digits(mpmath.fmul(family.mean("1e-300"), 10**300, exact=True), slope)
    assert_digits(
        mpmath.fdiv(1, family.theta_of("1e-300"), dps=60), mpmath.fmul(slope, 10**300, dps=60)
    )


def test_exact_zeros_of_irrational_data():
    family = PreciseFamily(chain("sqrt(2) 1; 1 sqrt(2)", f=["-sqrt(3)", "sqrt(3)"]), 20)
    assert family.mean(0) == family.theta_of(0) == 0
    assert family.mean("1e-500") > 0
    # (1/3) e^θ + (2/3) e^−θ is 1 at θ = log 2.
    assert PreciseFamily(chain("2 1; 2 1", f=[-1, 1]), 20).log_perron(sympy.log(2)) == 0


def test_tiny_values_of_irrational_data_are_not_called_zero():
    family = PreciseFamily(chain("1 1; 1 1", f=["-sqrt(2)", "sqrt(2)"]), 20)
    assert_digits(family.log_perron("1e-3000"), "1e-6000", 20)
    for call in (family.log_perron, family.conjugate):
        with pytest.raises(InputError, match="working bits"):
            call("1e-12000")


def test_a_disguised_zero_theta():
    theta = (1 + sympy.sqrt(2)) ** 2 - 3 - 2 * sympy.sqrt(2)
    assert_digits(PreciseFamily(TWO_STATE).member(theta), PreciseFamily(TWO_STATE).member(0))


def test_a_number_that_both_ends_round_to_is_neither():
    narrow = PreciseFamily(chain("7 3; 4 6", f=["-1e-400", "1e-400"]))
    assert narrow.theta_of(0.0) == narrow.theta_of(0) < mpmath.inf
    shifted = PreciseFamily(chain("7 3; 4 6", f=[10**30 + 1, 10**30 + 2]), 15)
    for mean in (1e30, shifted.mean(0)):
        with pytest.raises(InputError, match="outside"):
            shifted.theta_of(mean)


def test_few_digits_do_not_move_a_mean_to_the_end():
    family = PreciseFamily(chain("1 1; 1 1", f=[".2499999", "1.2499999"]), 1)
    assert_digits(family.theta_of(mpmath.mpf(0.25)), -sympy.log(10**7 - 1), 1)


def test_a_plateau_of_the_mean_is_crossed_in_few_solves(monkeypatch):
    # The mean rests at 2/3, that of the cycle 0 → 1 → 3, over hundreds of θ.
    model = chain("0 1 1 0; 1 1 1 1; 1 1e-400 0 1e-400; 1 0 1e-400 1e-400", f=[0, 0, 1, 2])
    family, solves = PreciseFamily(model, 20), []
    tilt = family.enclosures.tilt
    monkeypatch.setattr(family.enclosures, "tilt", lambda *a: solves.append(a) or tilt(*a))
    theta = family.theta_of("2/3")
    assert len(solves) < 400
    finer = PreciseFamily(model, 300)
    with mpmath.workdps(320):
        assert finer.mean(theta * (1 - mpmath.mpf(1e-20))) < mpmath.mpf(2) / 3
        assert finer.mean(theta * (1 + mpmath.mpf(1e-20))) > mpmath.mpf(2) / 3


@pytest.mark.parametrize("size", [2, 3, 6, 14])
@pytest.mark.parametrize("theta", ["1/3", -9, 40, 150])
def test_coarse_balls_hold_the_value(size, theta):
    """Radii are the proof: even at 40 bits each ball must hold the value."""
    rows = [[(x * x + 3 * y) % 5 + (y == (x + 1) % size) for y in range(size)] for x in range(size)]
    model = Model(rows, [x % 3 for x in range(size)], normalize=True)

    def balls(bits):
        with working_bits(bits):
            member = PreciseFamily(model).enclosures.at(Fraction(theta))
            return [member.root, member.mean, member.variance, *member.transition()]

    coarse = balls(40) + balls(128)
    for ball, value in zip(coarse, 2 * balls(600), strict=True):
        assert ball.is_finite()
        assert ball.contains(value)


@pytest.mark.parametrize("theta", [-800, "2/3", 800])
@pytest.mark.parametrize("name", ["periodic", "tied loops", "irrational", "shifted rewards"])
def test_the_exact_tier_agrees(name, theta):
    exact = ExactFamily(HARD[name]).member(sympy.Rational(theta))
    assert_digits(PreciseFamily(HARD[name], 30).member(theta), exact, 30)


def test_a_linear_log_perron_root():
    family = PreciseFamily(chain("0 1; 1 0"))
    member = family.member(800)
    assert (member.log_perron, member.mean, member.variance) == (400, 0.5, 0)
    assert member.transition.tolist() == [[0, 1], [1, 0]]
    assert family.kl_rate("-1/3", "2/7") == family.kl_rate(1, 2) == 0
    for call in (family.theta_of, family.conjugate, lambda mean: family.kl_mean(mean, mean)):
        with pytest.raises(InputError):
            call("1/2")


@pytest.mark.parametrize(
    ("name", "lower", "upper"),
    [("periodic", "log(4)/2", "log(4/3)/2"), ("tied loops", "log(4)", "log(2)")],
)
def test_ends_of_the_mean_range(name, lower, upper):
    family = PreciseFamily(HARD[name])
    low, high = HARD[name].mean_range
    middle = (low + 2 * high) / 3
    assert (family.theta_of(low), family.theta_of(high)) == (mpmath.ninf, mpmath.inf)
    assert_digits(family.conjugate(low), sympy.sympify(lower))
    assert_digits(family.conjugate(high), sympy.sympify(upper))
    assert_digits(family.kl_mean(high, middle), family.kl_mean(high - Fraction("1e-150"), middle))
    beyond = high + Fraction("1e-90")
    assert family.conjugate(beyond) == family.conjugate(float("-inf")) == mpmath.inf
    with pytest.raises(InputError, match="outside"):
        family.theta_of(beyond)


def test_a_rounded_end_is_that_end():
    family = PreciseFamily(chain("7 3; 4 6", f=["1/3", "sqrt(2)"]))
    assert family.theta_of(1 / 3) == family.theta_of(family.mean(-800)) == mpmath.ninf
    assert family.theta_of(2**0.5) == family.theta_of(family.mean(800)) == mpmath.inf


def test_the_callers_precision_neither_matters_nor_changes(monkeypatch):
    def results():
        family = PreciseFamily(HARD["irrational"])
        return family.member("1/2"), family.kl_mean("-1/2", 0), family.theta_of(0.1)

    expected = results()
    monkeypatch.setattr(flint.ctx, "prec", 7)
    with mpmath.workdps(5), gmpy2.context(precision=9):
        actual = results()
        assert (mpmath.mp.dps, flint.ctx.prec, gmpy2.get_context().precision) == (5, 7, 9)
    assert_digits(actual, expected, 200)


def test_results_are_ordinary_and_pickle():
    family = pickle.loads(pickle.dumps(PreciseFamily(TWO_STATE, 80)))
    member = family.member(mpmath.mpf("0.5"))
    assert type(member.mean) is mpmath.mpf
    assert isinstance(member.transition, mpmath.matrix)
    assert mpmath.matrix not in copyreg.dispatch_table
    assert_digits(pickle.loads(pickle.dumps(member)), family.member("1/2"), 200)


@pytest.mark.parametrize("theta", [float("nan"), float("inf"), mpmath.inf, "p", None, 10**16])
def test_bad_theta(theta):
    with pytest.raises(InputError):
        PreciseFamily(TWO_STATE).mean(theta)


@pytest.mark.parametrize("digits", [0, 2.5, "50", True, 10**6])
def test_bad_digits(digits):
    with pytest.raises(InputError, match="digits"):
        PreciseFamily(TWO_STATE, digits)


def test_limits_on_the_model():
    with pytest.raises(InputError, match="Model"):
        PreciseFamily("two_state")
    with pytest.raises(InputError, match="states"):
        PreciseFamily(Model(np.full((301, 301), 1 / 301), range(301)))
    with pytest.raises(InputError, match="digits at 100 states"):
        PreciseFamily(Model(np.full((100, 100), 0.01), range(100)), 5000)


def test_threads_at_different_precisions():
    def solve(digits):
        return PreciseFamily(HARD["hamilton"], digits).kl_mean("1/3", "3/2")

    before, digits = flint.ctx.prec, [20, 300, 40, 200] * 2
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(solve, digits)) == list(map(solve, digits))
    assert flint.ctx.prec == before


def test_a_rational_model_loads_neither_sympy_nor_numba():
    code = (
        "import sys; from mbproof import Model, PreciseFamily;"
        "import mbproof.bandit.reference, mbproof.verify.conditioning;"
        "PreciseFamily(Model([['7/10', '3/10'], [.4, .6]], [0, 1])).kl_mean('1/3', 0.5);"
        "sys.exit('sympy' in sys.modules or 'numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
