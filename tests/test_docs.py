"""The manual's examples run and print what it shows, and its links lead somewhere."""

import doctest
import importlib
import inspect
import re
import shlex
import shutil
import sys
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import pytest
from click.testing import CliRunner

from docs.public_names import NAMES
from mbproof import load
from mbproof.cli.main import COMMANDS, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: +title=\"(\S+)\")?\n(.*?)^```", re.MULTILINE | re.DOTALL)
SHALLOW = re.compile(r"mbproof(\.strategies|\.conformance\.testing)?")
RELEASED_PATHS = {
    "bandit.decider": ["Decider"],
    "bandit.rule": ["Rule"],
    "bandit.simulation": ["simulate_rules"],
    "bandit.table": ["table_of"],
    "bounds.tail_planning": ["steps_for_tail"],
    "bounds.tail_table": ["sum_table"],
    "bounds.two_state": ["prove_two_state"],
    "conformance.testing": ["conformance_tests"],
    "strategies": ["models", "thetas", "means", "bandit_instances"],
    "verify.case": ["Case", "Stated"],
    "verify.claims": ["CLAIMS"],
}


def run_command(line, may_fail):
    result = CliRunner().invoke(main, shlex.split(line, comments=True)[1:], catch_exceptions=False)
    assert result.exit_code in (0, int(may_fail)), (line, result.output)
    return result.output


def lines_not_printed(shown, printed):
    """Lines may be left out, wrapped otherwise or cut short with "...", but keep their order."""
    rest = " ".join(printed.replace("─", " ").split())
    missing = []
    for line in shown.replace("─", " ").splitlines():
        wanted = " ".join(line.removesuffix("...").split())
        if wanted not in rest:
            missing.append(line)
        elif wanted:
            rest = rest.partition(wanted)[2]
    return missing


def test_wrong_output_would_be_noticed():
    assert lines_not_printed("a  1\nc ...", "a 1\nb 2\nc 3") == []
    assert lines_not_printed("b 2\na 1\nc 4", "a 1\nb 2\nc 3") == ["a 1", "c 4"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    """A block with a title is saved as that file. Text after a block that prints is its output."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    names, printed = {}, ""
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    for (language, title, code), following in pairwise([*blocks, ("", "", "")]):
        before, printed = printed, ""
        if title:
            Path(title).write_text(code, encoding="utf-8")
        elif language == "text" and before:
            assert lines_not_printed(code, before) == [], before
        elif language == "python":
            exec(code, names)
            printed = capsys.readouterr().out
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(code, names, page.name, None, 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
            assert runner.run(example, clear_globs=False).failed == 0
            names = example.globs
        elif language == "sh":
            lines = code.replace("\\\n", " ").splitlines()
            shows_failure = re.search(r"^(Refuted|FAILED)", following[2], re.MULTILINE) is not None
            commands = [line for line in lines if line.startswith("mbproof ")]
            printed = "".join(run_command(line, shows_failure) for line in commands)


def test_no_deep_import_is_shown():
    # This example tests mbproof's own kernel, so it has to reach it.
    examples = set(ROOT.glob("examples/*.py")) - {ROOT / "examples" / "float_tier.py"}
    texts = {path: path.read_text("utf-8") for path in [*PAGES, *examples]}
    texts |= {name: inspect.getdoc(value) for name, value in NAMES.items()}
    for place, text in texts.items():
        paths = re.findall(r"(?<!-m )(?<![\w/])mbproof(?:\.\w+)+", text)
        paths = [path for path in paths if path.partition(".")[2] not in NAMES]
        assert [path for path in paths if not SHALLOW.fullmatch(path)] == [], place


@pytest.mark.parametrize("path", RELEASED_PATHS)
def test_the_import_paths_of_the_released_manual_work(path):
    module = importlib.import_module(f"mbproof.{path}")
    assert all(hasattr(module, name) for name in RELEASED_PATHS[path])


def test_the_released_way_to_check_a_false_claim_works():
    from mbproof.verify.case import Case, Stated
    from mbproof.verify.claims import CLAIMS

    halved = Case(load("two_state"), stated=Stated(constant=Fraction(1, 2)))
    assert CLAIMS["explicit-constant"].run(halved).evidence == "C = 1, but C* = 2"


def test_the_released_way_to_make_a_rule_works():
    from mbproof.bandit.rule import Rule

    rule = Rule(0.05, "mixture", spread=3.5, scale=0.1)
    assert (rule.delta, rule.threshold, rule.spread, rule.scale) == (0.05, "mixture", 3.5, 0.1)


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([\w./-]+\.\w+)[#)]", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)


def test_every_page_command_and_name_is_listed():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert all(page.relative_to(ROOT).as_posix() in readme for page in PAGES[1:])
    commands = (ROOT / "docs" / "reference" / "commands.md").read_text(encoding="utf-8")
    assert [name for name in COMMANDS if f"`{name}`" not in commands] == []
    api = (ROOT / "docs" / "reference" / "api.md").read_text(encoding="utf-8")
    assert [name for name in NAMES if f"`{name}`" not in api] == []
