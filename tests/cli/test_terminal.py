import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import mbproof
from mbproof.cli import terminal
from mbproof.cli.main import COMMANDS, main


def run(*arguments):
    result = CliRunner().invoke(main, [*map(str, arguments)])
    assert (result.exit_code, result.stderr) == (0, "")
    return result.stdout


@pytest.fixture
def narrow(monkeypatch):
    monkeypatch.setattr(terminal, "room", lambda: 80)


def test_a_narrow_terminal_cuts_no_number(narrow):
    lines = run("eval", "four_state", "--theta", "1/2").splitlines()
    P = json.loads(run("eval", "four_state", "--theta", "1/2", "--json"))["transition"]
    assert max(map(len, lines)) <= 80
    assert f"[2, 1] {P[2][1]}" in map(str.strip, lines)


def test_sentences_wrap_between_words_and_commands_stay_whole(narrow, capsys):
    sentence, command = "a number 0.123456789e-10 " * 9, "  mbproof conform" + " --only mean" * 9
    terminal.say(f"{sentence}\n{command}")
    *wrapped, last = capsys.readouterr().out.splitlines()
    assert max(map(len, wrapped)) <= 80 and " ".join(wrapped) == sentence.strip()
    assert last == command


def test_a_pipe_gets_whole_lines():
    assert "[0]" not in run("eval", "four_state", "--digits", 60)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_states_each_default_once(command):
    assert not re.search(r"\[default[^]]*\]\s+\[default", run(command, "--help"))


def test_vectors_written_to_a_file_are_reported_on_standard_output(tmp_path):
    path = tmp_path / "v.json"
    assert str(path) in run("vectors", "--iid", "-o", path)
    assert json.loads(run("vectors", "--iid", "-o", path, "--json")) == {"files": [str(path)]}
    assert CliRunner().invoke(main, ["vectors", "--requests", "--json"]).exit_code == 2


def test_a_home_that_cannot_be_written_leaves_standard_error_empty():
    importers = [
        path.name
        for path in Path(mbproof.__file__).parent.rglob("*.py")
        if re.search("(from|import) matplotlib", path.read_text(encoding="utf-8"))
    ]
    assert importers == ["style.py"]
    command = [sys.executable, "-c", "import mbproof.report.figures.style"]
    finished = subprocess.run(command, env={"HOME": __file__}, capture_output=True, check=True)
    assert not finished.stderr


@pytest.mark.parametrize(
    "command", ["derive", "verify", "simulate --means .6,.4", "tail --mean .6 --n 5"]
)
def test_a_place_that_cannot_be_written_is_refused_before_the_work(command, tmp_path, monkeypatch):
    (tmp_path / "reports").touch()
    monkeypatch.delattr(terminal, "progress")
    result = CliRunner().invoke(main, [*command.split(), "bernoulli", "--out", str(tmp_path)])
    assert result.exit_code == 2 and "choose another folder with --out" in result.stderr


def test_a_verification_fits_a_narrow_terminal(narrow, tmp_path):
    claims = "markov-iff-injective,identities,pointwise-bound,zeros-to-epsilon,theorem-2"
    printed = run("verify", "hamilton", "--claim", claims, "--no-pdf", "--out", tmp_path)
    assert max(map(len, printed.partition("Wrote")[0].splitlines())) <= 80
