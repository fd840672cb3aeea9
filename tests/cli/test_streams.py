"""Where output goes: pipes, links and devices, and the line that shows the model."""

import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from mbproof.cli.main import main
from mbproof.files.writing import write_all

posix = pytest.mark.skipif(os.name != "posix", reason="it needs links, FIFOs and /dev")


def mbproof(arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    command = [sys.executable, "-m", "mbproof", *arguments.split()]
    return subprocess.run(command, cwd=Path(__file__).parents[2], timeout=60, **options)


def test_help_in_a_narrow_encoding():
    done = mbproof("--help", env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert done.returncode == 0 and "δ" in done.stdout.decode()


@posix
@pytest.mark.parametrize(
    "arguments", ["--help", "eval -h", "eval bernoulli", "eval", "vectors --schema -o /dev/stdout"]
)
def test_a_closed_pipe_is_no_failed_check(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    done = mbproof(arguments, stdout=writer, stderr=writer)
    os.close(writer)
    assert done.returncode == 141


@posix
def test_a_closed_standard_output_is_no_crash():
    done = mbproof("eval bernoulli", stdout=None, preexec_fn=lambda: os.close(1))
    assert (done.returncode, done.stderr) == (0, b"")


@posix
def test_a_file_sent_to_standard_output_has_it_alone_and_erases_nothing(tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as file:
        done = mbproof("vectors --schema -o /dev/stdout", stdout=file)
    earlier, schema = log.read_text().split("\n", 1)
    assert earlier == "earlier" and "$schema" in json.loads(schema) and b"Wrote" in done.stderr


@posix
def test_writing_goes_through_links_and_pipes_and_keeps_the_mode(tmp_path):
    private, link, dangling, fifo, first, second = (tmp_path / name for name in "abcdef")
    private.touch(0o600)
    link.symlink_to(private)
    dangling.symlink_to("new")
    first.touch()
    second.hardlink_to(first)
    os.mkfifo(fifo)
    reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
    write_all(dict.fromkeys([link, dangling, fifo, second], "result"))
    assert link.is_symlink() and dangling.is_symlink() and fifo.is_fifo()
    assert {path.read_text() for path in (private, tmp_path / "new", first)} == {"result"}
    assert os.read(reader, 99) == b"result" and stat.S_IMODE(private.stat().st_mode) == 0o600
    assert len(list(tmp_path.iterdir())) == 7
    os.close(reader)


def printed(arguments, **options):
    result = CliRunner().invoke(main, arguments.split(), **options)
    assert (result.exit_code, result.stderr) == (0, "")
    return result.stdout


def test_a_command_shows_the_states_and_rewards_that_it_read():
    first = printed("eval land_of_oz --f 0,1/2,-1").splitlines()[0]
    assert first == "The 3 states and their rewards: rain → 0, nice → 1/2, snow → -1"


@pytest.mark.parametrize(
    "arguments",
    ["eval bernoulli --json", "eval bernoulli --latex mean", "vectors bernoulli --only mean"],
)
def test_output_for_programs_holds_nothing_else(arguments):
    assert "their rewards" not in printed(arguments)
