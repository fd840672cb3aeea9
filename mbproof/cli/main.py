"""The `mbproof` command. Exit status: 0 success, 1 a check failed, 2 bad input."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import click

from mbproof import __version__
from mbproof.errors import InputError, PointedError

# name: (module, summary). The summaries stand here so that --help loads no command.
COMMANDS = {
    "derive": ("derive", "Derive, prove and report a model's exponential family."),
    "appendix": ("appendix", "Write a section on a model for a paper, with proofs."),
    "eval": ("evaluate", "Print values to any number of digits, or one formula as LaTeX."),
    "tail": ("tail", "Set an exact tail beside its bounds, or find the steps that a δ needs."),
    "best": ("best", "Find the best arm in a log of states, with an interval for each mean."),
    "fit": ("fit", "Estimate a chain from a log of states, and write it as a model file."),
    "simulate": ("simulate", "Simulate Track-and-Stop on Markov arms."),
    "verify": ("verify", "Check every claim of the paper on a model, in one report."),
    "check": ("check", "Prove or refute a formula or an inequality of your own."),
    "vectors": ("vectors", "Write test vectors for other implementations, as JSON."),
    "conform": ("conform", "Test any implementation, in any language."),
    "audit": ("audit", "Check a log of pulls and rewards against Track-and-Stop."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"mbproof.cli.{COMMANDS[cmd_name][0]}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def main(self, *args: Any, **options: Any) -> Any:
        sys.stdout, sys.stderr = (
            sys.stdout or io.StringIO(),
            sys.stderr or io.StringIO(),
        )  # if closed
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        with _ending_at_a_closed_pipe():
            return super().main(*args, **options)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _ending_at_a_closed_pipe():  # --help prints from here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        # The libraries make many lasting objects; walking them costs a sixth of a short run.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        # Our own limits on digits take the place of Python's.
        sys.set_int_max_str_digits(0)
        try:
            with _ending_at_a_closed_pipe():
                return super().invoke(ctx)
        except (InputError, OSError) as error:
            from mbproof.report.renderers.terminal import printable

            keep = "\n" * isinstance(error, PointedError)
            with _ending_at_a_closed_pipe():
                click.echo(f"error: {printable(str(error), keep)}", err=True)
            ctx.exit(2)
        except KeyboardInterrupt:
            ctx.exit(130)


@contextmanager
def _ending_at_a_closed_pipe() -> Iterator[None]:
    """Exit quietly with the shell's status for SIGPIPE. Click's own is 1, a failed check here."""
    try:
        yield
    except BrokenPipeError:
        for stream in (sys.stdout, sys.stderr):  # Python flushes them once more as it exits
            with suppress(OSError):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        sys.exit(141)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="mbproof")
def main() -> None:
    """References for Markov exponential families and best-arm identification.

    \b
    Start with:  mbproof derive two_state
    """
