"""Printing. Text is never read as markup, and control characters never reach the terminal."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbproof.files.writing import is_stream, json_text
from mbproof.progress import Progress, unreported
from mbproof.report.blocks import Block
from mbproof.report.renderers.terminal import plain, printable, wrapped

if TYPE_CHECKING:
    from mbproof.report.renderers.tex import Written

_WAITING = "mbproof.remark"


def room() -> int:
    """The columns of the terminal; a file or a pipe has no end."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize


def show(blocks: Iterable[Block]) -> None:
    """Print a result's description."""
    _echo(plain(blocks, room(), colour=sys.stdout.isatty()))


def remark(text: str) -> None:
    """A line for people, above a command's results.

    Where standard output carries data, it goes to standard error if that is a terminal. In a file
    or a pipe it waits for the results, so that a refusal leaves standard output empty.
    """
    context = click.get_current_context()
    given = context.params
    if given.get("output", "") is None or any(map(given.get, ("as_json", "as_csv", "latex"))):
        if sys.stderr.isatty():
            click.echo(_wrapped(text), err=True)
    elif sys.stdout.isatty():
        say(text)
    else:
        context.meta[_WAITING] = _wrapped(text) + "\n"


def _echo(text: str) -> None:
    """After "-o /dev/stdout" that stream holds the file alone, and sentences go to the other."""
    taken = False
    if context := click.get_current_context(silent=True):
        text = context.meta.pop(_WAITING, "") + text
        paths = (value for value in context.params.values() if isinstance(value, Path))
        taken = any(is_stream(path, sys.stdout) and str(path) != os.devnull for path in paths)
    click.echo(text, err=taken)


def _wrapped(text: str) -> str:
    """Indented lines are commands or data, and stay as they are."""
    lines = printable(text).split("\n")
    return "\n".join(line if line.startswith(" ") else wrapped(line, room()) for line in lines)


def say(text: str = "", wrap: bool = True) -> None:
    """Numbers and other words are never broken, so that they can be copied whole."""
    _echo(_wrapped(text) if wrap else printable(text))


def print_json(document: Any) -> None:
    click.echo(json_text(document), nl=False)


def print_paths(paths: Iterable[Path]) -> None:
    names = [*map(str, paths)]
    fits = len("Wrote " + ", ".join(names)) <= room()
    say("\nWrote " + (", " if fits else ",\n      ").join(names), wrap=False)


def print_written(written: "Written") -> None:
    print_paths(written.paths)
    if written.note:
        say(written.note)


@contextmanager
def progress(description: str) -> Iterator[Progress]:
    """A spinner and bar on standard error, if that is a terminal; call it with (done, total)."""
    if not sys.stderr.isatty():
        yield unreported
        return
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    console.width -= 3  # an echoed ^C that wrapped would leave the bar behind
    with bars.Progress(
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
    ) as display:
        task = display.add_task(printable(description), total=None)
        yield lambda done, total: display.update(task, completed=done, total=total)
