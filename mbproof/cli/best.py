"""`mbproof best`: the best arm in a log, with no known transition matrix."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from mbproof.cli import terminal
from mbproof.cli.logs import log_options
from mbproof.cli.options import json_option, plot_option, real
from mbproof.files.writing import write_all

FORMAT = "mbproof-best"
VERSION = 1


@click.command()
@log_options
@click.option("--delta", metavar="NUMBER", help="The chance of error.  [default: 0.05]")
@click.option("--minimize/--maximize", default=None, help="A smaller mean is better, or a greater.")
@click.option("--epsilon", metavar="NUMBER", help="Accept an arm this near the best.")
@click.option("--top", type=int, metavar="M", help="Choose the best M arms.")
@click.option("--order", type=int, metavar="R", help="The only order to try.  [default: from 1 up]")
@click.option(
    "--return-time",
    metavar="STEPS",
    help="Some state is reached from every state within this many steps on average.",
)
@plot_option("Draw the intervals and how they narrowed")
@json_option
def command(
    read: Callable[..., Any],
    delta: str | None,
    minimize: bool | None,
    epsilon: str | None,
    top: int | None,
    order: int | None,
    return_time: str | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Bound each arm's long-run mean reward from a log of its states, and name the best arm.

    LOG is a CSV, a workbook or a trace, or - for standard input. Columns go by heading, or by
    position from 1. With one arm, the result is an error bar for its time average.

    \b
    mbproof best log.csv --arm channel --state status --f up=1,down=0
    mbproof best weather.csv --arm location --state precipitation --cut 0

    The exit status is 0 for an answer and for "undecided", and 1 if the data refute an assumption.
    """
    from mbproof.inference.comparison import compare_codes
    from mbproof.inference.decision import SelectionGoal
    from mbproof.inference.options import read_delta

    def question(settings: dict[str, Any]) -> tuple[float, SelectionGoal]:
        goal = SelectionGoal(
            **{name: settings[name] for name in vars(SelectionGoal()) if name in settings}
        )
        return read_delta(settings.get("delta", 0.05)), goal

    given: dict[str, Any] = {"minimize": minimize, "top": top, "order": order}
    for name, text in (("delta", delta), ("epsilon", epsilon), ("return_time", return_time)):
        given[name] = None if text is None else real("--" + name.replace("_", "-"), text)
    given = {name: value for name, value in given.items() if value is not None}
    question(given)  # refuses bad options before a long log is read
    log, chain = read(**{name: given[name] for name in ("order", "return_time") if name in given})
    settings = (log.settings or {}) | given
    comparison = compare_codes(
        log.arms, chain, *question(settings), raise_order="order" not in settings, place=log.place
    )
    if plot:
        write_all({plot: comparison.figure.image(plot.suffix.lower()[1:])})
    if as_json:
        header = {"format": FORMAT, "version": VERSION}
        terminal.print_json(header | comparison.to_dict() | {"reading": log.remarks})
    else:
        terminal.say("\n".join(log.remarks) + "\n")
        terminal.show(comparison.describe())
        if plot:
            terminal.print_paths([plot])
        elif comparison.status != "refuted":
            terminal.say("\n--plot FILE.png draws the intervals and how they narrowed.")
    if comparison.status == "refuted":
        raise click.exceptions.Exit(1)
