"""`mbproof eval` over lists and ranges, and its note on Theorem 1."""

import csv
import json
import math

import pytest
from click.testing import CliRunner

from mbproof.cli.main import main

QUEUE = ("--matrix", "0.8 0.2 0; 0.3 0.5 0.2; 0 0.3 0.7")


def run(*arguments, status=0):
    result = CliRunner().invoke(main, ["eval", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


def table(*arguments):
    return list(csv.DictReader(run(*arguments, "--csv").splitlines()))


@pytest.mark.parametrize(
    ("typed", "points"),
    [
        ("-1:1:1/2", [-1, -0.5, 0, 0.5, 1]),
        ("0:0.3:0.1", [0, 0.1, 0.2, 0.3]),
        ("1:0:-1", [1, 0]),
        ("0:2", [k / 10 for k in range(21)]),
        ("0:pi:pi/2", [0, math.pi / 2, math.pi]),
        ("2,-1/2", [2, -0.5]),
        ("[0 1 2]", [0, 1, 2]),
        ("1 - 1/2", [0.5]),
    ],
)
def test_a_table_over_theta_has_bernoullis_closed_forms(typed, points):
    rows = table("bernoulli", "--theta", typed)
    assert [float(row["theta"]) for row in rows] == pytest.approx(points, abs=1e-15)
    for theta, row in zip(points, rows, strict=True):
        mean = 1 / (1 + math.exp(-theta))
        expected = [math.log((1 + math.exp(theta)) / 2), mean, mean * (1 - mean)]
        found = [float(row[key]) for key in ("log_perron", "mean", "variance")]
        assert found == pytest.approx(expected, rel=1e-13)


def test_a_table_over_means_reaches_both_ends():
    rows = table("bernoulli", "--mean", "0:1:1/4", "--mean2", "1/2")
    assert (rows[0]["theta_of"], rows[-1]["theta_of"]) == ("-inf", "inf")
    assert float(rows[1]["theta_of"]) == pytest.approx(-math.log(3))
    assert float(rows[0]["conjugate"]) == float(rows[0]["kl_mean"]) == pytest.approx(math.log(2))


def test_rows_are_what_single_points_give():
    chosen = ("--lam", 1, "--columns", "P,pi,kl", "--json")
    [_, row] = json.loads(run("three_state", "--theta", "0,1/3", *chosen))["rows"]
    single = json.loads(run("three_state", "--theta", "1/3", "--lam", 1, "--json"))
    assert list(row) == ["theta", "transition", "stationary", "kl_rate"]
    assert row == {key: single[key] for key in row}
    [cells] = table("three_state", "--theta", "1/3", "--columns", "P")
    assert cells["transition[0,2]"] == single["transition"][0][2]


def test_decimal_points_line_up_and_no_number_is_broken():
    lines = run("bernoulli", "--theta", "-30,1.5,100.25", "--digits", 60).splitlines()[-3:]
    points = [[i for i, sign in enumerate(line) if sign == "."][-3:] for line in lines]
    assert points[0] == points[1] == points[2] and len(points[0]) == 3


def test_a_plot_is_written_even_with_infinite_values(tmp_path):
    path = tmp_path / "rate.png"
    assert str(path) in run("two_state", "--mean", "0:1", "--plot", path)
    assert path.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--theta 0:0.1:1", "START:STOP:STEP"),
        ("--theta -2:0.5:2", "START:STOP:STEP"),
        ("--theta 0:1:0", "START:STOP:STEP"),
        ("--theta 0:1:-1", "START:STOP:STEP"),
        ("--theta 0:1:1:1", "START:STOP:STEP"),
        ("--theta 0:1:1e-9", "steps in a range"),
        ("--theta 0,x", "'x'"),
        ("--theta 0,1 --mean 0.5", "a table runs over"),
        ("--means 0.5,0.4 --csv", "a table runs over"),
        ("--mean 0,2", "range"),
        ("--theta 0,1 --columns rate", "--columns takes log_perron"),
        ("--theta 0,1 --plot a.txt", ".png"),
        ("--theta 0,1 --csv --json", "either"),
        ("--latex A --csv", "leave out --csv"),
    ],
)
def test_mistakes_are_named(arguments, message):
    assert message in run("two_state", *arguments.split(), status=2)


def test_means_say_when_theorem_one_does_not_apply():
    assert "Theorem 1 does not cover this chain" in run(*QUEUE, "--means", "1.2,1,0.8")
    found = json.loads(run(*QUEUE, "--means", "1.2,1,0.8", "--json"))
    assert found["failed_conditions"] == ["b", "d"] and "does not cover" in found["note"]
    assert "Theorem 1" not in run("two_state", "--means", "0.5,0.4")
