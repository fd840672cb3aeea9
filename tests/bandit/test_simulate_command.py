import json
import os
import subprocess
import sys
from contextlib import nullcontext

import pytest
from click.testing import CliRunner

from mbproof import Family, load, simulate
from mbproof.cli import terminal
from mbproof.cli.main import main

BANDIT = ["simulate", "two_state", "--means", "0.7,0.4,0.3", "--runs", "50"]


def run(tmp_path, *options, figure="none"):
    return CliRunner().invoke(main, [*BANDIT, "--out", str(tmp_path), "--figure", figure, *options])


def test_both_thresholds_stand_side_by_side(tmp_path):
    result = run(tmp_path, figure="pdf")
    assert (result.exit_code, result.stderr) == (0, "")
    for words in ("paper", "mixture", "difference", "exact 95%", "w*", "not a sample budget"):
        assert words in result.stdout
    assert next(tmp_path.glob("reports/two_state-simulate-*.pdf")).read_bytes()[:4] == b"%PDF"


def test_json_holds_what_the_library_gives(tmp_path):
    document = json.loads(run(tmp_path, "--json", "--seed", "2", "--delta", "1/10").stdout)
    assert document == json.loads(next(tmp_path.glob("reports/*.json")).read_text())
    assert (document["format"], document["version"]) == ("mbproof-simulation", 1)
    found = simulate(Family(load("two_state")), [0.7, 0.4, 0.3], 0.1, 50, 2, threshold="mixture")
    assert document["results"][1]["stopping_times"] == found.stopping_times.tolist()


def test_different_settings_write_different_files(tmp_path):
    variants = [["--seed", "1"], ["--start", "1,0"], ["--alpha", "2"], ["--sampling", "uniform"]]
    for options in ([], ["--workers", "1"], *variants):
        assert run(tmp_path, *options).exit_code == 0
    assert len(list(tmp_path.glob("reports/*"))) == 1 + len(variants)


def test_any_rules_race_with_functions_from_a_file(tmp_path):
    (tmp_path / "beside.py").write_text("LEVEL = 9")
    ideas = tmp_path / "my+ideas.py"
    text = "import beside\ndef turns(state, rng): return state.counts.argmin()\n"
    ideas.write_text(text + "def flat(state, a, b): return beside.LEVEL")
    options = ["--runs", "4", "--json", "--threshold", "mixture", "--sampling", "uniform"]
    options += ["--sampling", f"{ideas}:turns", "--rule", f"lucb+{ideas}:flat"]
    results = json.loads(run(tmp_path, *options, figure="png").stdout)["results"]
    assert [(r["rule"]["sampling"], r["rule"]["threshold"], r["guaranteed"]) for r in results] == [
        ("uniform", "mixture", True),
        ("function:turns", "mixture", True),
        ("lucb", "function:flat", False),
    ]
    assert results[1]["difference"] == {"mean": 0, "lower": 0, "upper": 0}
    ideas.write_text(text + "def flat(state, a, b): return 3")
    run(tmp_path, *options)
    assert len(list(tmp_path.glob("reports/*.json"))) == 2


def test_rules_from_a_file_are_shown_by_the_names_that_were_typed(tmp_path):
    (tmp_path / "ideas.py").write_text(
        "from functools import partial\n"
        "def turns(first): return lambda state, rng: (first + state.time) % len(state.counts)\n"
        "early, late = turns(0), partial(turns(1))"
    )
    rules = [f"--rule={tmp_path / 'ideas.py'}:{name}+mixture" for name in ("early", "late")]
    output = run(tmp_path, "--runs", "2", *rules).output
    assert "\nearly+mixture " in output and "\nlate+mixture " in output


@pytest.mark.parametrize(
    "text, choice, message",
    [
        ("", "nowhere.py:f", "there is no file"),
        ("", "idea.py", "FILE.py:NAME"),
        ("f = 3", "idea.py:f", "defines no function 'f'"),
        ("def f(:", "idea.py:f", "cannot load idea.py: SyntaxError"),
        ("def f(state, rng): raise SystemExit(0)", "idea.py:f", "idea.py, line 1"),
        ("", "ucb", "one of tracking, uniform"),
    ],
)
def test_a_rule_that_cannot_be_used_exits_with_2(tmp_path, monkeypatch, text, choice, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "idea.py").write_text(text)
    result = run(tmp_path, "--sampling", choice)
    assert result.exit_code == 2 and message in " ".join(result.stderr.split())


def test_undecided_runs_and_the_heuristic_are_labelled(tmp_path):
    options = ["--means", ".5,.5", "--max-pulls", "1e2", "--threshold", "heuristic"]
    text = run(tmp_path, *options, "--threshold", "paper", figure="png").stdout
    for words in ("no guarantee", "T* is infinite", "50 of 50 runs were undecided", "over 100"):
        assert words in text


def test_ctrl_c_reports_the_finished_runs(tmp_path, monkeypatch):
    def interrupt(done, total):
        raise KeyboardInterrupt

    monkeypatch.setattr(terminal, "progress", lambda _: nullcontext(interrupt))
    result = run(tmp_path, "--workers", "1", figure="png")
    assert result.exit_code == 130 and "Interrupted" in result.stdout
    kept = json.loads(next(tmp_path.glob("reports/*-interrupted.json")).read_text())
    assert 0 < sum(found["runs"] for found in kept["results"]) < 100


@pytest.mark.parametrize(
    "options", [["--thetas", "0,1"], ["--delta", "95"], ["--means", "2,1"], ["--runs", "many"]]
)
def test_bad_input_exits_with_2(tmp_path, options):
    assert run(tmp_path, *options).exit_code == 2
    assert not list(tmp_path.iterdir())


def test_a_second_simulation_compiles_nothing(tmp_path):
    run(tmp_path)
    command = [sys.executable, "-m", "mbproof", *BANDIT, "--figure", "none", "--out", tmp_path]
    environment = os.environ | {"NUMBA_DEBUG_CACHE": "1"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert "data loaded" in result.stdout and "data saved" not in result.stdout
    assert "driver" not in result.stdout  # the float tier, which takes longest to compile
    assert result.stderr == ""
