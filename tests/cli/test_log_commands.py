"""`mbproof best` and `mbproof fit`, from the log to what they print."""

import json
import re
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from mbproof import compare_arms, load
from mbproof.cli.main import main

F = {"down": 0, "up": 1}
LOG = "log.csv --arm channel --state status --f down=0,up=1"


def run(line, status=0, **options):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


def channel(fails, recovers, steps, seed):
    states = ["up"]
    for draw in np.random.default_rng(seed).random(steps - 1):
        leaves = draw < (fails if states[-1] == "up" else recovers)
        states.append(("down" if states[-1] == "up" else "up") if leaves else states[-1])
    return states


def write(arms):
    days = np.datetime64("2000-01-01") + np.arange(4000)
    rows = [f"{day},{a},{s}" for a in arms for day, s in zip(days, arms[a], strict=False)]
    Path("log.csv").write_text("\n".join(["date,channel,status", *rows]))


@pytest.fixture(autouse=True)
def arms(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rates = {"a": (0.1, 0.4), "b": (0.3, 0.3), "c": (0.4, 0.1)}
    arms = {name: channel(*pair, 4000, seed) for seed, (name, pair) in enumerate(rates.items())}
    write(arms)
    return arms


@pytest.mark.parametrize(
    ("flags", "options", "best"),
    [
        ("", {}, "a"),
        ("--minimize --delta 1%", {"minimize": True, "delta": 0.01}, "c"),
        ("--top 2 --epsilon 0,01", {"top": 2, "epsilon": 0.01}, ["a", "b"]),
        ("--order 2 --return-time 30", {"order": 2, "return_time": 30}, "a"),
        ("--delta 1e-200", {"delta": 1e-200}, None),
    ],
)
def test_best_gives_what_compare_arms_does(arms, flags, options, best):
    document = json.loads(run(f"best {LOG} --json {flags}").stdout)
    assert document["best"] == best
    assert document.items() >= compare_arms(arms, F, **options).to_dict().items()


def test_best_says_what_it_read_and_draws():
    printed = run(
        "best - --f up=1,down=0 --plot arms.png", input=Path("log.csv").read_text()
    ).stdout
    assert "arms in column 'channel'" in printed and "A step is 1 day." in printed
    assert "Best: a." in printed
    assert Path("arms.png").read_bytes().startswith(b"\x89PNG")
    assert "holds the stationary mean" in run(f"best {LOG} --only b").stdout


def test_drift_is_placed_by_its_date_and_fails():
    states = channel(0.05, 0.9, 2000, 0) + channel(0.9, 0.05, 2000, 1)
    write({"a": states})
    lines = Path("log.csv").read_text().split("\n")
    Path("log.csv").write_text("\n".join(line for k, line in enumerate(lines) if k % 10 != 9))
    assert "drifts from 2005-06" in run(f"best {LOG}", status=1).stdout
    assert "Warning" in run(f"fit {LOG}").stderr


def test_allowed_steps_and_rewards_come_from_a_model():
    Path("m.toml").write_text('states = ["up", "down"]\nf = [3, 1]\nP = [[0.5, 0.5], [1, 0]]')
    assert (
        "from 'down' to 'down', which is not allowed"
        in run("best log.csv --allowed m.toml", 2).stderr
    )
    write({"a": channel(0.3, 1, 500, 0)})
    document = json.loads(run("best log.csv --allowed m.toml --json").stdout)
    assert document["f"] == [3, 1] and any("3 allowed" in line for line in document["assumptions"])


def test_a_trace_keeps_an_arm_that_was_never_pulled():
    header = {
        "format": "mbproof-trace",
        "version": 1,
        "arms": 3,
        "rule": {"delta": 0.1, "constant": 1},
    }
    header["model"] = {"P": [["1/2", "1/2"], ["1/2", "1/2"]], "f": ["5", "2"]}
    pulls = [(0, 5), (1, 2), (0, 5), (0, 2), (1, 5)]
    lines = [header, *({"t": t, "arm": a, "reward": r} for t, (a, r) in enumerate(pulls, 1))]
    text = "".join(json.dumps(line) + "\n" for line in lines)
    document = json.loads(run("best - --json", input=text).stdout)
    assert document["f"] == [2, 5]
    counts = [arm["counts"] for arm in document["arms"]]
    assert counts == [[[0, 0], [1, 1]], [[0, 1], [0, 0]], [[0, 0], [0, 0]]]


@pytest.mark.parametrize("name", ["chain.toml", "chain.json", "chain"])
def test_fit_writes_exact_fractions(name):
    Path("few.csv").write_text('state\n"a ""1"""\n"a ""1"""\né\né\né\n"a ""1"""\né\n', "utf-8")
    run(f"fit few.csv -o {name}")
    model, third = load(name), Fraction(1, 3)
    assert (model.states, model.exact_P) == (
        ('a "1"', "é"),
        ((third, 2 * third), (third, 2 * third)),
    )


def test_other_commands_read_the_fit():
    fitted = run(f"fit {LOG} --only a").stdout
    assert "down → 0, up → 1" in run("eval - --theta 0", input=fitted).stdout
    run("tail - --mean 0.9 --n 50", input=fitted)
    run(f"fit {LOG} --only a --order 2 -o pairs.toml")
    assert load("pairs.toml").size == 4


@pytest.mark.parametrize(
    ("line", "log", "message"),
    [
        ("fit - -o out.toml", "a a b a b c c c", "not irreducible.*from state c"),
        ("fit - -o out.toml", "new a a b a b", "not irreducible.*to state new"),
        ("fit log.csv -o out.toml", "", "arms 'a', 'b', 'c'; fit one with --only"),
        ("fit log.csv --only a -o log.csv", "", "the log itself"),
        ("best - --f a=1,b=1", "a a b", "same reward"),
        ("best - --f a=1,b=x", "a a b", "reward of state 'b'"),
        (f"best {LOG} --only d", "", "no arm 'd'"),
        (f"best {LOG} --delta 5", "", "delta"),
    ],
)
def test_refusals(line, log, message):
    assert re.search(message, run(line, status=2, input=log).stderr)
    assert not Path("out.toml").exists()


def test_a_short_log_loads_no_heavy_library():
    code = (
        "import sys; from mbproof.cli.main import main\n"
        f"main({['best', *LOG.split()]}, standalone_mode=False)\n"
        "print({'numba', 'polars', 'matplotlib', 'sympy', 'scipy', 'pandas'} & set(sys.modules))"
    )
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, encoding="utf-8")
    assert ran.stdout.endswith("set()\n")


def test_a_fit_of_order_2_does_not_warn_of_steps_that_cannot_occur():
    write({"a": channel(0.3, 0.4, 500, 1)})
    assert "never seen" not in run(f"fit {LOG} --order 2").output
