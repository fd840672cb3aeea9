"""`mbproof simulate`: Track-and-Stop on simulated Markov arms, with thresholds side by side."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbproof.cli import terminal
from mbproof.cli.options import Output, json_option, model_options, number_list, output_options

if TYPE_CHECKING:
    from collections.abc import Sequence

    from mbproof.bandit.simulation.outcomes import Simulation
    from mbproof.model import Model

_INTERRUPTED = 130


@click.command(context_settings={"show_default": True})
@model_options
@click.option("--means", metavar="LIST", help="Each arm's mean, as 0.5,0.45,0.4.")
@click.option("--thetas", metavar="LIST", help="Each arm's θ, instead of --means.")
@click.option(
    "--start",
    "starts",
    metavar="LIST",
    multiple=True,
    help="The first state's law: once for all arms, or once for each. By default each arm's π.",
)
@click.option("--delta", default="0.05", metavar="NUMBER", help="The probability of error allowed.")
@click.option(
    "--threshold",
    "thresholds",
    type=click.Choice(["paper", "mixture", "heuristic"]),
    multiple=True,
    default=["paper", "mixture"],
    help="Repeat it to compare several. The heuristic has no guarantee.",
)
@click.option("--alpha", default="1.1", metavar="NUMBER", help="α in the paper's threshold.")
@click.option(
    "--constant",
    type=click.Choice(["explicit", "sharp"]),
    default="explicit",
    help="C in the paper's threshold; always the sharp one if P has a zero.",
)
@click.option(
    "--sampling",
    type=click.Choice(["tracking", "uniform"]),
    default="tracking",
    help="Track w*, or pull the arms in turn.",
)
@click.option("--runs", default="1000", metavar="N", help="Runs for each threshold.")
@click.option("--seed", default=0, help="Results depend on this alone.")
@click.option("--max-pulls", metavar="N", help="A run ends undecided here. By default, from T*.")
@click.option("--workers", type=int, help="Threads. By default, one a core.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster instead.")
@click.option(
    "--figure", type=click.Choice(["pdf", "png", "none"]), default="pdf", help="Its file type."
)
@output_options
@json_option
def command(model: "Model", output: Output, figure: str, as_json: bool, **settings: Any) -> None:
    """Simulate Track-and-Stop on Markov arms from MODEL's family.

    \b
    mbproof simulate two_state --means 0.5,0.45,0.4

    Ctrl-C reports the runs that have finished.
    """
    from mbproof.bandit.simulation import summary as report
    from mbproof.files.writing import json_text, write_all

    output.require_writable()
    simulations, interrupted = _simulate(model, **settings)
    starts = [number_list(law) for law in settings["starts"]]
    document = report.document(model, simulations, starts)
    if as_json:
        terminal.print_json(document)
    else:
        terminal.say(report.title(model, simulations))
        for table in (report.summary_table(simulations), report.arms_table(simulations)):
            terminal.say()
            terminal.print_table(*table)
        terminal.say("\n" + "\n".join(report.notes(simulations)))
    if any(simulation.runs for simulation in simulations):
        name = output.name(model, "simulate", report.identity(document))
        stem = output.folder / "reports" / (f"{name}-interrupted" if interrupted else name)
        files: dict[Path, str | bytes] = {Path(f"{stem}.json"): json_text(document)}
        if figure != "none":
            with terminal.progress("Drawing"):
                from mbproof.bandit.simulation.figure import draw

                files[Path(f"{stem}.{figure}")] = draw(simulations, figure)
        write_all(files)
        if not as_json:
            terminal.print_paths(files)
    if interrupted:
        raise click.exceptions.Exit(_INTERRUPTED)


def _simulate(
    model: "Model",
    *,
    means: str | None,
    thetas: str | None,
    starts: "Sequence[str]",
    thresholds: "Sequence[str]",
    runs: str,
    seed: int,
    max_pulls: str | None,
    workers: int | None,
    scheduler: str | None,
    **rule: Any,
) -> tuple["Sequence[Simulation]", bool]:
    """The simulations, and whether Ctrl-C cut them short."""
    if (means is None) == (thetas is None):
        raise click.UsageError("give the arms by --means or by --thetas, as --means 0.5,0.45,0.4")
    with terminal.progress("Simulating (a first run also compiles)") as progress:
        from mbproof.bandit.rule import make_rule, real_number
        from mbproof.bandit.simulation import simulate_rules
        from mbproof.bandit.simulation.outcomes import Interrupted

        try:
            return simulate_rules(
                model,
                [make_rule(model, threshold=name, **rule) for name in dict.fromkeys(thresholds)],
                None if means is None else number_list(means),
                real_number("--runs", runs),
                seed,
                thetas=None if thetas is None else number_list(thetas),
                starts=[number_list(law) for law in starts] or None,
                max_pulls=None if max_pulls is None else real_number("--max-pulls", max_pulls),
                workers=workers,
                scheduler=scheduler,
                progress=progress,
            ), False
        except Interrupted as interruption:
            return interruption.simulations, True
