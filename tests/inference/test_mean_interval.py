"""`mean_interval` as users call it."""

import pickle
import subprocess
import sys
from collections import Counter
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mbproof import Family, InputError, Model, load, mean_interval
from mbproof.inference.chain import UnknownChain
from mbproof.inference.counting import count_steps, count_until, encode
from mbproof.inference.fitting import fitted_model
from tests.inference import references as ref

UP = {"down": 0, "up": 1}
STEPS = [[1, 2], [1, 1]]  # of 0 0 1 1 0 and then 0 1


def ends(found):
    return found.lower, found.upper


@pytest.mark.parametrize(
    ("states", "f"),
    [
        ([0, 0, 1, 1, 0, None, 0, 1], [0, 1]),
        ([[0, 0, 1, 1, 0], [], (0, 1), [1]], [0, 1]),
        (iter([0, 0, 1, 1, 0, float("nan"), 0, 1]), [0, 1]),
        (np.array([0, 0, 1, 1, 0, np.nan, 0, 1]), np.array([0, 1])),
        (np.array([[0, 0, 1], [1, 1, 0], [0, 1, np.nan]]), [0, 1]),
        (np.ma.masked_equal([0, 0, 1, 1, 0, 9, 0, 1], 9), [0, 1]),
        ([np.array([0, 0, 1, 1, 0], bool), np.array([False, True])], [0, 1]),
        ([np.array([-5, -5, 10**9, 10**9, -5]), [-5, 10**9]], {-5: 0, 10**9: 1}),
        (["down", "down", "up", "up", "down", None, "down", "up"], UP),
        (np.array(["down", "down", "up", "up", "down", None, "down", "up"]), UP),
        ([np.array(["down", "down", "up", "up", "down"]), ["down", "up"]], UP),
        ([(0,), (0,), (1, 1), (1, 1), (0,), None, (0,), (1, 1)], {(0,): 0, (1, 1): 1}),
    ],
)
def test_every_form_of_the_states_gives_the_same_interval(states, f):
    found = mean_interval(states, f)
    assert found.counts.tolist() == STEPS
    assert ends(found) == ends(mean_interval(counts=STEPS, f=[0, 1]))


def test_series_keep_their_gaps_their_order_and_their_names():
    states = ["down", "down", "up", "up", "down", None, "down", "up"]
    for kind in (object, "string", "category"):
        assert mean_interval(pd.Series(states, dtype=kind), pd.Series(UP)).counts.tolist() == STEPS
    daily = pd.Series(states, pd.date_range("2020-01-01", periods=8))
    assert mean_interval(daily[::-1], UP).counts.tolist() == STEPS
    with pytest.raises(InputError, match="unevenly spaced, as after 2020-01-05"):
        mean_interval(daily.dropna(), UP)
    with pytest.raises(InputError, match="repeated times"):
        mean_interval(pd.concat([daily, daily]), UP)


def test_no_step_is_counted_between_the_trajectories_of_a_series():
    stacked = pd.DataFrame([[0, 0, 1], [1, 1, 0], [0, 1, None]]).stack()
    with pytest.raises(InputError, match="several trajectories"):
        mean_interval(stacked, [0, 1])
    assert mean_interval(stacked.groupby(level=0), [0, 1]).counts.tolist() == STEPS


@pytest.mark.parametrize(
    ("table", "f"),
    [
        (pd.DataFrame([[3, 4], [2, 1]], ["up", "down"], ["down", "up"]), UP),
        (pd.DataFrame({"up": [4, 1], "down": [3, 2]}), UP),
        (pd.DataFrame([[4, 3], [1, 2]], ["up", "down"]), UP),
        (pd.DataFrame([[2, 1], [3, 4]], ["down", "up"], ["down", "up"]), [0, 1]),
        (pd.DataFrame([[4, 3], [1, 2]], [True, False], [1.0, 0.0]), [0, 1]),
        (pd.DataFrame([[2, 1], [3, 4]]), UP),
        (pd.DataFrame([[2, 1], [3, 4]], [1, 2], [1, 2]), [0, 1]),
    ],
)
def test_a_data_frame_of_counts_is_read_by_its_labels(table, f):
    assert mean_interval(counts=table, f=f).counts.tolist() == [[2, 1], [3, 4]]


@pytest.mark.parametrize("order", [1, 2])
def test_a_cross_table_gives_the_counts_of_its_series(order):
    states, f = pd.Series([*"aababbbaabaaac"]), {"d": 3, "b": 1, "c": 2, "a": 0}
    table = pd.crosstab([states.shift(lag) for lag in range(order, 0, -1)], states)
    found = mean_interval(counts=table, f=f, order=order)
    assert (found.counts == mean_interval(states, f, order=order).counts).all()


@settings(max_examples=60)
@given(st.lists(st.sampled_from([0, 1, 2, None]), max_size=40), st.integers(1, 3))
def test_counts_are_those_of_the_runs_with_no_gap(states, order):
    runs = Counter(tuple(states[i : i + order + 1]) for i in range(len(states) - order))
    chain = UnknownChain([0, 1, 2], order=order)
    ends = [0, len(states) // 2, len(states)]
    table = count_until(chain, encode(states, chain.states), ends)[-1].reshape((3,) * (order + 1))
    assert all(table[run] == runs[run] for run in np.ndindex(table.shape))


def test_a_long_array_is_counted_across_its_chunks():
    states = np.random.default_rng(0).integers(0, 3, 600_000)
    expected = np.bincount(3 * states[:-1] + states[1:]).reshape(3, 3)
    assert (mean_interval(states, [0, 1, 2]).counts == expected).all()


def test_daily_rain_gets_the_known_intervals():
    seattle = mean_interval(counts=[[633, 204], [204, 419]], f=[0, 1], delta=0.025)
    assert ends(seattle) == pytest.approx((0.327, 0.533), abs=6e-4)
    new_york = mean_interval(counts=[[726, 265], [265, 204]], f=[0, 1], delta=0.025)
    assert 0.251 < new_york.lower < new_york.upper < 0.397


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize(("scale", "shift"), [(-3, 7), (1e-300, 0), (1e300, 0), (1, 10**9)])
def test_the_interval_follows_the_units_of_the_rewards(size, scale, shift):
    counts, f = ref.expected_counts(ref.dense(size), 500), np.arange(size)
    plain = np.array(ends(mean_interval(counts=counts, f=f)))
    moved = np.array(ends(mean_interval(counts=counts, f=f * scale + shift)))
    assert sorted((moved - shift) / scale) == pytest.approx(plain, abs=1e-5)


def test_equal_rewards_need_no_data():
    assert ends(mean_interval([], [2.5, 2.5])) == (2.5, 2.5)
    third = mean_interval([], [Fraction(1, 3)])
    assert third.lower < Fraction(1, 3) < third.upper < third.lower + 1e-16


def test_a_state_never_left_keeps_its_reward_in_reach():
    counts = [[10**8, 10**8, 0], [10**8, 10**8, 0], [0, 0, 0]]
    found = mean_interval(counts=counts, f=[0, 1, 5])
    assert (found.upper, found.never_left) == (5, ("2",))
    assert found.lower == pytest.approx(0.5, abs=1e-3)
    no_loop = mean_interval(counts=counts, f=[0, 1, 5], allowed=[[1, 1, 1], [1, 1, 1], [1, 1, 0]])
    for told in no_loop, mean_interval(counts=counts, f=[0, 1, 5], return_time=20):
        assert told.lower < 0.5 < told.upper < 0.53 and not told.never_left


def test_a_return_time_bounds_a_chain_that_never_failed():
    found = mean_interval(["up"] * 100_001, UP, return_time=10)
    # Outages of ten steps, once in 100,000, would be missed one time in three.
    assert 0.998 < found.lower < 1 - 1e-4 and found.upper == 1


def test_a_return_time_that_the_data_contradict_is_reported():
    sticky = [[9 * 10**6, 9000], [9000, 10**6]]
    assert not mean_interval(counts=sticky, f=[0, 1], return_time=1000).is_empty
    found = mean_interval(counts=[[9 * 10**6, 9000], [1000, 10**6]], f=[0, 1], return_time=2)
    assert found.is_empty and ends(found) == (0, 1)
    assert "intersection is empty" in found._repr_markdown_()


def test_counts_whose_sum_overflows_do_not_contradict_a_return_time():
    assert not mean_interval(counts=np.full((2, 2), 6e307), f=[0, 1], return_time=3).is_empty


def test_known_zeros_narrow_the_interval_and_may_come_from_a_model():
    P, f = ref.queue(4), dict(zip("abcd", range(4), strict=True))
    counts, model = (
        ref.expected_counts(P, 2000),
        Model(P[::-1, ::-1].round(9), states=["d", "c", "b", "a"]),
    )
    free, told = (mean_interval(counts=counts, f=f, allowed=mask) for mask in (None, P > 0))
    assert free.lower <= told.lower and told.upper < free.upper
    for allowed in P, model, Family(model):
        assert ends(mean_interval(counts=counts, f=f, allowed=allowed)) == ends(told)


def test_a_state_that_cannot_recur_does_not_count():
    allowed = [[1, 1, 0], [0, 1, 1], [0, 1, 1]]
    found = mean_interval(
        counts=[[9, 1, 0], [0, 70, 30], [0, 30, 70]], f=[99, 0, 1], allowed=allowed
    )
    assert ends(found) == ends(mean_interval(counts=[[70, 30], [30, 70]], f=[0, 1]))


def test_a_higher_order_is_a_chain_on_runs_of_states():
    pairs = np.array([[0.9, 0.1, 0, 0], [0, 0, 0.6, 0.4], [0.3, 0.7, 0, 0], [0, 0, 0.2, 0.8]])
    path = ref.sample(pairs, 5000)
    found = mean_interval([0, *path % 2], [0, 1], order=2)
    assert ends(found) == ends(mean_interval(path, [0, 1, 0, 1], allowed=pairs))
    for counts in found.counts, found.counts.reshape(2, 2, 2):
        assert ends(mean_interval(counts=counts, f=[0, 1], order=2)) == ends(found)
    assert ends(pickle.loads(pickle.dumps(found))) == ends(found)


def test_fifty_states_are_within_the_limit():
    P, f = ref.dense(50), np.arange(50.0)
    found = mean_interval(counts=ref.expected_counts(P, 10**6), f=f)
    assert found.upper - found.lower < 2.1 * ref.normal_width(P, f, 10**6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"states": [0, 2]}, "2 is not among the states of f"),
        ({"states": np.array([0, -1])}, "-1 is not among"),
        ({"states": np.array([0, 0.5])}, "0.5 is not among"),
        ({"states": ["0", "1"]}, "'0' is not among"),
        ({"states": [0, [1]]}, "mixed"),
        ({"states": [[0], 1]}, "mixed"),
        ({"states": {0, 1}}, "in time order"),
        ({"states": np.zeros((9, 1))}, "shape"),
        ({"states": [0, 1], "allowed": [[1, 0], [1, 1]]}, "from '0' to '1', which is not allowed"),
        ({"counts": STEPS, "allowed": [[1, 1], [1, 0]]}, "from '1' to '1', which is not allowed"),
        ({"states": [], "allowed": np.eye(2)}, "no single mean"),
        ({"states": [], "allowed": [[1, 1], [0, 0]]}, "no step is allowed from state 1"),
        ({"states": [], "allowed": [[1]]}, "2 by 2"),
        ({"states": [], "allowed": load("three_state")}, "3 states"),
        ({}, "either the states or counts"),
        ({"states": [0], "counts": STEPS}, "not both"),
        ({"counts": [[0.7, 0.3], [0.3, 0.7]]}, "whole numbers"),
        ({"counts": [[1, -1], [1, 1]]}, "not negative"),
        ({"counts": [[1, np.nan], [1, 1]]}, "finite"),
        ({"counts": [[1, 1], [1]]}, "rows of one length"),
        ({"counts": STEPS, "order": 2}, r"need \(2, 2, 2\)"),
        ({"counts": pd.DataFrame(STEPS), "order": 2}, "a level for each past state"),
        ({"counts": pd.DataFrame(STEPS, [1, 2], [1, 2]), "f": {2: 0, 5: 1}}, "'1' that f lacks"),
        ({"counts": STEPS, "f": pd.Series([0, 1, 5], [0, 1, 1])}, "twice"),
        ({"counts": pd.DataFrame(STEPS, [*"ab"], [*"ba"])}, "'a' that f lacks"),
        ({"counts": STEPS, "order": 0}, "at least 1"),
        ({"counts": STEPS, "order": 6}, "limit"),
        ({"counts": STEPS, "delta": 5}, "chance of error"),
        ({"counts": STEPS, "delta": "small"}, "finite number"),
        ({"counts": STEPS, "return_time": 0.5}, "at least 1"),
        ({"counts": STEPS, "f": [0, np.inf]}, "reward of state '1'"),
        ({"counts": STEPS, "f": ["0", "1"]}, "finite number"),
        ({"counts": STEPS, "f": [0, 10**400]}, "finite number"),
        ({"counts": STEPS, "f": None}, "give the rewards"),
        ({"states": [], "f": range(51)}, "limit of 50"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        mean_interval(**{"f": [0, 1]} | arguments)


def fit(states, f, **options):
    chain = UnknownChain(f, **options)
    return fitted_model(chain, count_steps(chain, encode(states, chain.states)))


def test_the_fitted_model_is_exact_and_leaves_out_unseen_states():
    model = fit("aababba", {"a": 0.1, "b": Fraction(1, 3), "c": 9})
    assert model == Model([["1/3", "2/3"], ["2/3", "1/3"]], ["0.1", "1/3"], states=["a", "b"])
    assert fit("aabaabaa", {"a": 0, "b": 1}, order=2).states == ("a → a", "a → b", "b → a")
    with pytest.raises(InputError, match=r"not irreducible.*from state b"):
        fit("aab", {"a": 0, "b": 1})


def test_no_heavy_library_is_loaded():
    program = (
        "import sys, mbproof; mbproof.compare_arms([[0, 1, 2] * 9, [0, 2]], range(3)).describe();"
        "print({'numba', 'scipy', 'sympy', 'pandas', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_delta_may_be_text_as_it_may_for_a_live_run():
    as_text, as_float = (mean_interval(counts=STEPS, f=[0, 1], delta=d) for d in ("1/20", 0.05))
    assert (as_text.lower, as_text.upper) == (as_float.lower, as_float.upper)
