"""Input whose meaning lies in its labels or its wrapping is read by them, or refused."""

import numpy as np
import pytest
import sympy
from click.testing import CliRunner

from mbproof import InputError, Model, load
from mbproof.cli.main import main

ROWS = [[0.7, 0.3], [0.4, 0.6]]
CLEAN = Model(ROWS).exact_P


class Frame:
    """What a model uses of a pandas data frame."""

    def __init__(self, rows, index, columns):
        self.values, self.index, self.columns = np.array(rows), index, columns

    def __array__(self, dtype=None, copy=None):
        return self.values


def test_a_data_frame_is_read_by_its_labels():
    model = Model(Frame([[0.3, 0.7], [0.6, 0.4]], ["a", "b"], ["b", "a"]), f={"b": 5, "a": 1})
    assert (model.exact_P, model.states, model.exact_f) == (CLEAN, ("a", "b"), (1, 5))
    assert Model(Frame(ROWS, [0, 1], ["a", "b"])).states == ("a", "b")
    with pytest.raises(InputError, match="different states"):
        Model(Frame(ROWS, ["a", "b"], ["b", "c"]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Model(Frame(np.ones((3, 3)), [0, 1, 2], ["from", "to", "n"])), "transitions"),
        (lambda: Model(ROWS, {5, 2}), "must be a list"),
        (lambda: Model(ROWS, np.array(1)), "must be a list"),
        (lambda: Model(ROWS, {"a": 1, "b": 2}), "other states"),
        (lambda: Model(np.ma.array(ROWS, mask=[[1, 0], [0, 0]])), "masked"),
        (lambda: load(np.array(ROWS)), "pass a matrix itself to Model"),
        (lambda: load("a" * 5000), "neither a file"),
        (lambda: load(matrix="[1 2; 3 4]'", normalize=True), "--transpose"),
        (lambda: load(matrix="np.transpose([[1, 2], [3, 4]])", normalize=True), "--transpose"),
        (lambda: load(matrix="inv([1 2; 3 4])", normalize=True), "square|cannot read"),
    ],
)
def test_what_would_be_misread_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


@pytest.mark.parametrize(
    "text",
    [
        "rbind(c(.7, .3), c(.4, .6))",
        "((0.7, 0.3), (0.4, 0.6))",
        "[(0.7, 0.3), (0.4, 0.6)]",
        "np.array([[.7, .3], [.4, .6]], dtype=float)",
        "\\begin{pmatrix}\n\\frac{7}{10} & 0.3 \\\\\n0.4 & 1 - 0.4\n\\end{pmatrix}",
    ],
)
def test_pasted_matrices(text):
    assert load(matrix=text).exact_P == CLEAN


@pytest.mark.parametrize(
    ("text", "states", "rewards"),
    [
        ("f,a,b\n5,.7,.3\n7,.4,.6", "ab", (5, 7)),
        (",reward,a,b\na,5,.7,.3\nb,7,.4,.6", "ab", (5, 7)),
        (",f,g\nf,.7,.3\ng,.4,.6", "fg", (0, 1)),
        (",f,g\n0,.7,.3\n1,.4,.6", "fg", (0, 1)),
        ("| | a | b |\n|---|---:|---:|\n| a | .7 | .3 |\n| b | .4 | .6 |", "ab", (0, 1)),
        (",дождь,雨\nдождь,.7,.3\n雨,.4,.6", ["дождь", "雨"], (0, 1)),
    ],
)
def test_tables(text, states, rewards, tmp_path):
    (path := tmp_path / "m.csv").write_text(text, encoding="utf-8")
    model = load(path)
    assert (model.exact_P, model.states, model.exact_f) == (CLEAN, tuple(states), rewards)


def test_ways_to_set_a_parameter():
    p = sympy.Symbol("p")
    assert load("two_state", parameters={"q": "1-p"}).P.tolist() == [[1 - p, p]] * 2
    assert load("two_state", parameters={p: 0.3, "q": 0.4}).exact_P == CLEAN
    commas, points = (
        CliRunner().invoke(main, ["eval", "two_state", "--set", text])
        for text in ("p=0,1,q=0,2", "p=.1, q=.2")
    )
    assert (commas.exit_code, commas.output) == (0, points.output)


def test_data_frames_that_would_give_another_chain_are_refused():
    pd = pytest.importorskip("pandas")
    states = pd.Series(list("aaaaabbaababbba"))
    now, then = states[:-1].rename("now"), states.shift(-1)[:-1].rename("next")
    right = Model([[5, 3], [3, 3]], states=["a", "b"], normalize=True)
    assert Model(pd.crosstab(now, then), normalize=True) == right
    assert Model(pd.crosstab(then, now), normalize=True, transpose=True) == right
    edges = pd.DataFrame([[0, 1, 1], [1, 0, 0.25], [1, 1, 0.75]], columns=["x", "y", "p_sum"])
    for frame, message in [
        (pd.crosstab(then, now), "transpose=True"),
        (pd.crosstab(now, then, margins=True), "totals"),
        (edges, "lists transitions"),
    ]:
        with pytest.raises(InputError, match=message):
            Model(frame, normalize=True)
        assert Model(frame, normalize=True, transpose=False).size == len(frame)
