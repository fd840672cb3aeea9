import pickle
from fractions import Fraction
from itertools import permutations, product

import numpy as np
import pytest
import sympy
from hypothesis import given

from mbproof import InputError, Model, load, strategies
from mbproof.model import BUILTINS
from tests.reference_values import REFERENCE


@pytest.mark.parametrize("name", REFERENCE)
def test_builtins(name):
    model = load(name)
    assert model.exact_P == tuple(tuple(map(Fraction, row)) for row in REFERENCE[name]["P"])
    assert list(model.exact_f) == REFERENCE[name]["f"]


@pytest.mark.parametrize("name", BUILTINS)
def test_round_trips(name):
    model = load(name)
    assert pickle.loads(pickle.dumps(model)) == model
    assert Model(**model.to_dict()).to_dict() == model.to_dict()


def test_every_way_to_write_a_matrix_is_the_same_model():
    expected = Model([["7/10", "3/10"], ["2/5", "3/5"]], f=[0, 1])
    floats = [[0.7, 0.3], [0.4, 0.6]]
    for P in (floats, np.array(floats), np.array(floats, "float32"), sympy.Matrix(floats)):
        assert Model(P) == expected and hash(Model(P)) == hash(expected)
    assert load("two_state", parameters={"p": 0.3, "q": "2/5"}) == expected
    assert Model([[7, 3], [4, 6]], normalize=True) == expected


def test_rounding_by_a_program_is_forgiven():
    assert Model(np.full((3, 3), 1 / 3)).exact_P == ((Fraction(1, 3),) * 3,) * 3
    assert sum(Model([["0.333333333333333", "0.666666666666666"]] * 2).exact_P[0]) == 1


def test_a_large_matrix_agrees_with_its_exact_entries():
    counts = np.random.default_rng(0).random((40, 40))
    model = Model(counts, normalize=True)
    assert np.allclose(model.float_P, np.array(model.exact_P, float), rtol=1e-15, atol=0)
    columns = list(zip(*model.exact_P, strict=True))
    assert model.explicit_constant.value == max(max(c) / min(c) for c in columns)
    tiny = [["1e-400", "1", *["0"] * 38], *counts[1:].tolist()]
    assert Model(tiny, normalize=True).support[0, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"matrix": "0.333 0.333 0.333;" * 3}, "row 0 of P sums to 0.999, not 1.*--normalize"),
        ({"matrix": "70 30; 40 60"}, "row 0 of P sums to 100.*--normalize"),
        ({"matrix": ".9 .3; .1 .7"}, "columns sum to 1.*--transpose"),
        ({"matrix": ".5 .5 0; 0 .5 .5; 0 0 1"}, "reducible: state 2 cannot be left"),
        ({"matrix": "1 0 0; 0 .5 .5; 0 .5 .5"}, "reducible: state 0 cannot be left"),
        ({"matrix": "1.5 -.5; .5 .5"}, "negative"),
        ({"matrix": ".5 .5; 0 0"}, "row 1 of P sums to 0"),
        ({"matrix": ".5 .5; 1"}, "square"),
        ({"matrix": "1"}, "at least two"),
        ({"matrix": "1-p p; q 1-q"}, "'p' is neither a number nor a declared parameter"),
        ({"matrix": "1 p; .5 .5", "symbols": {"p": 0.1}}, "sums to"),
        ({"source": "two_state", "f": "2,2"}, "f is constant"),
        ({"source": "two_state", "f": "log(4),2*log(2)"}, "f is constant"),
        ({"source": "two_state", "f": "0,1,2"}, "3 rewards for 2 states"),
        ({"source": "two_state", "parameters": {"r": 1}}, "no parameter 'r'; it has p, q"),
        ({"source": "two_state", "parameters": {"p": 2}}, "negative"),
        ({"source": "two_state", "symbols": {"p": 2}}, "not positive at the example values"),
        ({"source": "tow_state"}, "neither a file nor a built-in"),
        ({}, "give one model"),
    ],
)
def test_refusals_name_the_cause_on_one_line(options, message):
    with pytest.raises(InputError, match=message) as caught:
        load(**options)
    assert "\n" not in str(caught.value)


def test_conditions_have_witnesses():
    assert load("land_of_oz").meets_conditions
    failed = {c.label: c.witness for c in load("hamilton").conditions if not c.holds}
    assert failed == {
        "b": 'state "normal" has no transition to a state of greatest reward',
        "d": 'state "severe" has no transition to a state of least reward',
    }
    assert "no self-loop" in load(matrix="0 1; .5 .5").conditions[2].witness
    split = load(matrix=".5 0 .5; 0 .5 .5; .4 .4 .2", f="1,1,0").conditions[0]
    assert "no path leads from state 0 to state 1" in split.witness


def test_example_values_are_known_for_what_they_are():
    assert load("two_state").uses_example_values
    assert load("two_state", parameters={"p": 0.3}).uses_example_values
    assert not load("two_state", parameters={"p": 0.3, "q": 0.4}).uses_example_values
    assert not load("bernoulli").uses_example_values


def test_only_an_altered_model_gets_a_suffix():
    assert load("three_state", f=[0, 1, 2], normalize=True).name == "three_state"
    altered = [
        load("two_state", f="0,2"),
        *(load("two_state", parameters={"p": p}) for p in (0.1, 0.2)),
    ]
    assert len({"two_state", *(model.name for model in altered)}) == 4


@given(strategies.models(max_states=5))
def test_extreme_cycles_against_all_cycles(model):
    cycles = [
        list(zip(states, states[1:] + states[:1], strict=True))
        for length in range(1, model.size + 1)
        for states in permutations(range(model.size), length)
    ]
    cycles = [cycle for cycle in cycles if all(model.support[edge] for edge in cycle)]
    means = [sum(model.exact_f[y] for _, y in cycle) / len(cycle) for cycle in cycles]
    assert model.mean_range == (min(means), max(means))
    for sign in (1, -1):
        found = model.extreme_cycles(sign)
        extreme = {
            e
            for cycle, mean in zip(cycles, means, strict=True)
            if mean == found.mean
            for e in cycle
        }
        assert set(map(tuple, np.argwhere(found.edges).tolist())) == extreme
        for x, row in enumerate(model.support):
            steps = (
                sign * (model.exact_f[y] - found.mean) + found.potential[y]
                for y in np.flatnonzero(row)
            )
            assert max(steps) == found.potential[x]


@given(strategies.models("positive", "sticky", "nearly_decomposable"))
def test_explicit_constant_against_its_definition(model):
    P, found = model.exact_P, model.explicit_constant
    if not model.is_positive:
        assert found is None
        return
    x, y, z = found.witness
    largest = max(P[b][c] / P[a][c] for a, b, c in product(range(model.size), repeat=3))
    assert found.value == P[y][z] / P[x][z] == largest
