"""`mbproof fit`: the chain that fits a log best, as a model file."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbproof.cli import terminal
from mbproof.cli.logs import log_options
from mbproof.errors import InputError, listed
from mbproof.files.writing import json_text, write_all
from mbproof.report.renderers.terminal import printable

if TYPE_CHECKING:
    from mbproof.inference.comparison.arms import Arm
    from mbproof.model import Model

_DELTA = 0.05  # the tests of order and drift are those of `best` at its default


@click.command()
@log_options
@click.option("--order", type=int, default=1, metavar="R", help="Fit a chain on runs of R states.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The model file, in TOML or .json.  [default: standard output]",
)
def command(read: Callable[..., Any], order: int, output: Path | None) -> None:
    """Estimate a transition matrix from a log of states, and write it as a model file.

    LOG is read as by `mbproof best`. Each row of the matrix is its counts over their sum, in exact
    fractions. Of several arms, choose one with --only.

    \b
    mbproof fit log.csv --state status -o chain.toml
    mbproof fit log.csv | mbproof eval - --theta 0
    """
    from mbproof.inference.comparison import compare_codes
    from mbproof.inference.decision import SelectionGoal
    from mbproof.inference.fitting import fitted_model

    log, chain = read(for_model=True, order=order)
    if len(log.arms) > 1:
        raise InputError(
            f"the log has the arms {listed(list(log.arms))}; fit one with --only NAME, or pool a "
            "long table's with --arm none --trajectory COLUMN"
        )
    (arm,) = compare_codes(
        log.arms, chain, _DELTA, SelectionGoal(), raise_order=False, place=log.place
    ).arms
    counts = arm.interval.counts
    model = fitted_model(chain, counts)
    steps = ", ".join(
        f"{chain.context_name(x)}: {count:,}" for x, count in enumerate(counts.sum(axis=1)) if count
    )
    account = [*log.remarks, f"The steps counted from each state: {steps}."]
    warnings = _warnings(arm)
    if output is None or str(output) == "-":
        click.echo(_toml(model, account + warnings), nl=False)
        if not sys.stdout.isatty():  # where nobody would see the comments
            click.echo(printable("\n".join(account + warnings)), err=True)
        return
    is_json = output.suffix.lower() == ".json"
    document = model.to_dict() | {"description": " ".join(account + warnings)}
    write_all({output: json_text(document) if is_json else _toml(model, account + warnings)})
    terminal.say("\n".join(account + warnings) + "\n")
    terminal.show(model.describe())
    terminal.print_paths([output])


def _warnings(arm: "Arm") -> list[str]:
    warnings = []
    if arm.fault:
        advice = "Fit each part on its own." if arm.drifts_from else "Try a higher --order."
        warnings.append(f"Warning: the fit is poor: {arm.fault}. {advice}")
    if not arm.interval.counts[arm.interval.chain.next_states].all():
        warnings.append("A step that was never seen has probability 0 in this model.")
    return warnings


def _toml(model: "Model", comments: list[str]) -> str:
    def listing(texts: list[str]) -> str:
        return json.dumps(texts, ensure_ascii=False).replace("\x7f", "\\u007f")

    contents = model.to_dict()
    lines = [f"# {printable(comment, keep='')}" for comment in comments]
    lines += [f"{key} = {listing(contents[key])}" for key in ("states", "f")]
    lines += ["P = [", *(f"    {listing(row)}," for row in contents["P"]), "]\n"]
    return "\n".join(lines)
