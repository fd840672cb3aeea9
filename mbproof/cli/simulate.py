"""`mbproof simulate`: rules raced on the same simulated Markov arms."""

import itertools
import re
import runpy
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbproof.bandit.sampling import SAMPLINGS
from mbproof.cli import terminal
from mbproof.cli.options import Output, json_option, model_options, number_list, output_options
from mbproof.errors import InputError, quoted

if TYPE_CHECKING:
    from collections.abc import Sequence

    from mbproof.bandit.simulation.race import Race
    from mbproof.model import Model

_INTERRUPTED = 130


@click.command(context_settings={"show_default": True})
@model_options
@click.option("--means", metavar="LIST", help="Each arm's mean, as 0.5,0.45,0.4.")
@click.option("--thetas", metavar="LIST", help="Each arm's θ, instead of --means.")
@click.option(
    "--versus",
    metavar="MODEL",
    multiple=True,
    help="Instead of --means: MODEL itself is arm 0, and this chain, a file or a typed matrix, is "
    "the next. Repeat it for more arms. They need the threshold intervals.",
)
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
    metavar="NAME",
    multiple=True,
    help="paper or mixture, both by default; intervals, which knows no family; or heuristic or "
    "FILE.py:FUNCTION, which have no guarantee. Repeat it to compare several.",
)
@click.option(
    "--sampling",
    "samplings",
    metavar="NAME",
    multiple=True,
    help=f"{', '.join(SAMPLINGS)} or FILE.py:FUNCTION; by default the first. Repeat it to compare "
    "several, each under every threshold.",
)
@click.option(
    "--rule",
    "pairs",
    metavar="SAMPLING+THRESHOLD",
    multiple=True,
    help="One more rule to compare, as top-two+mixture. If alone, only these run.",
)
@click.option("--alpha", default="1.1", metavar="NUMBER", help="α in the paper's threshold.")
@click.option(
    "--constant",
    type=click.Choice(["explicit", "sharp"]),
    default="explicit",
    help="C in the paper's threshold; always the sharp one if P has a zero.",
)
@click.option("--minimize", is_flag=True, help="For intervals: a smaller mean is better.")
@click.option(
    "--epsilon", default="0", metavar="NUMBER", help="For intervals: accept an arm this near."
)
@click.option("--top", default=1, metavar="M", help="For intervals: choose the best M arms.")
@click.option(
    "--allowed", metavar="MODEL", help="For intervals: its zeros are known never to occur."
)
@click.option("--runs", default="1000", metavar="N", help="Runs of each rule.")
@click.option("--seed", default=0, help="Results depend on this alone.")
@click.option("--max-pulls", metavar="N", help="A run ends undecided here. By default, from T*.")
@click.option("--workers", type=int, help="Threads. By default, one a core.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster instead.")
@click.option(
    "--figure", type=click.Choice(["pdf", "png", "none"]), default="pdf", help="Its file type."
)
@output_options
@json_option
def command(
    model: "Model",
    output: Output,
    figure: str,
    as_json: bool,
    versus: "Sequence[str]",
    allowed: str | None,
    **settings: Any,
) -> None:
    """Race best-arm rules on simulated Markov arms from MODEL's family.

    \b
    mbproof simulate two_state --means 0.5,0.45,0.4
    mbproof simulate two_state --means 0.5,0.45,0.4 --sampling tracking --sampling idea.py:choose

    Each rule is compared with the first. Ctrl-C reports the runs that have finished.
    """
    from mbproof.files.writing import json_text, write_all

    output.require_writable()
    chains = [model, *map(_chain, versus)] if versus else None
    known = None if allowed is None else _chain(allowed)
    race, ending = _simulate(model, chains, known, **settings)
    document = race.document(model, [number_list(law) for law in settings["starts"]])
    if chains:
        document["chains"] = [chain.to_dict()["P"] for chain in chains]
    if known:
        document["allowed"] = known.support.astype(int).tolist()
    if as_json:
        terminal.print_json(document)
    else:
        terminal.show(race.describe())
    if any(simulation.runs for simulation in race):
        name = output.name(model, "simulate", _identity(document))
        stem = output.folder / "reports" / (f"{name}-interrupted" if ending else name)
        files: dict[Path, str | bytes] = {Path(f"{stem}.json"): json_text(document)}
        if figure != "none":
            with terminal.progress("Drawing"):
                files[Path(f"{stem}.{figure}")] = race.figure.image(figure)
        write_all(files)
        if not as_json:
            terminal.print_paths(files)
    if ending:
        raise ending


def _chain(text: str) -> "Model":
    from mbproof.model import load

    return load(matrix=text) if ";" in text or text.lstrip().startswith("[") else load(text)


def _identity(document: dict[str, Any]) -> list[Any]:
    """All that the results rest on, apart from the model. A user's code is known by its results."""
    rules = [
        (found["rule"], found["max_pulls"])
        + (found["stopping_times"],) * ("function:" in str(found["rule"]))
        for found in document["results"]
    ]
    keys = ("means", "starts", "seed", "requested_runs", "chains", "allowed")
    # Only intervals have a goal, so the files of other rules keep their names.
    goal = [document["goal"]] * any(rule["threshold"] == "intervals" for rule, *_ in rules)
    return [*(document[key] for key in keys if key in document), *goal, rules]


def _simulate(
    model: "Model",
    chains: "Sequence[Model] | None",
    allowed: "Model | None",
    *,
    means: str | None,
    thetas: str | None,
    starts: "Sequence[str]",
    thresholds: "Sequence[str]",
    samplings: "Sequence[str]",
    pairs: "Sequence[str]",
    minimize: bool,
    epsilon: str,
    top: int,
    runs: str,
    seed: int,
    max_pulls: str | None,
    workers: int | None,
    scheduler: str | None,
    **shared: Any,
) -> tuple["Race", Exception | None]:
    """The simulations and, if they were cut short, what to raise once they are reported."""
    if [means, thetas, chains].count(None) != 2:
        raise click.UsageError(
            "give the arms by --means or by --thetas, as --means 0.5,0.45,0.4; or by --versus"
        )
    if chains and not (thresholds or pairs):
        thresholds = ["intervals"]
    names = _rule_names(samplings, thresholds, pairs)
    with terminal.progress("Simulating") as progress:
        from mbproof.bandit.rule import make_rule
        from mbproof.bandit.simulation import simulate_rules
        from mbproof.bandit.simulation.race import Interrupted
        from mbproof.bandit.simulation.workers import ClusterError
        from mbproof.model.numbers import real_number
        from mbproof.numeric.jit import on_compiling

        loaded = {name: _load(name) for name in dict.fromkeys(itertools.chain(*names))}
        rules = [
            make_rule(model, sampling=loaded[s], threshold=loaded[t], **shared) for s, t in names
        ]
        try:
            with on_compiling(_announce_compiling):
                return simulate_rules(
                    None if chains else model,
                    rules,
                    None if means is None else number_list(means),
                    real_number("--runs", runs),
                    seed,
                    thetas=None if thetas is None else number_list(thetas),
                    chains=chains,
                    minimize=minimize,
                    epsilon=real_number("--epsilon", epsilon),
                    top=top,
                    allowed=allowed,
                    starts=[number_list(law) for law in starts] or None,
                    max_pulls=None if max_pulls is None else real_number("--max-pulls", max_pulls),
                    workers=workers,
                    scheduler=scheduler,
                    progress=progress,
                ), None
        except Interrupted as interruption:
            return interruption.simulations, click.exceptions.Exit(_INTERRUPTED)
        except ClusterError as error:
            if not any(simulation.runs for simulation in error.simulations):
                raise
            return error.simulations, error  # type: ignore[return-value]


def _announce_compiling() -> None:
    if sys.stderr.isatty():
        print("Compiling the rules. Built-in ones are kept for later runs.", file=sys.stderr)


def _rule_names(
    samplings: "Sequence[str]", thresholds: "Sequence[str]", pairs: "Sequence[str]"
) -> list[tuple[str, str]]:
    names = []
    if samplings or thresholds or not pairs:
        product = itertools.product(thresholds or ("paper", "mixture"), samplings or ["tracking"])
        names = [("blocks" if t == "intervals" else sampling, t) for t, sampling in product]
    for pair in pairs:
        # A file's path may hold a plus sign; a name cannot.
        found = re.fullmatch(r"\s*([\w-]+|.+?\.py:\w+)\s*\+\s*(.+?)\s*", pair)
        if not found:
            raise InputError(
                f"--rule takes SAMPLING+THRESHOLD, as lucb+mixture, not {quoted(pair)}"
            )
        names.append((found[1], found[2]))
    return list(dict.fromkeys(names))


def _load(choice: str) -> Any:
    """The function that FILE.py:NAME stands for; any other text is a built-in's name."""
    file, _, name = choice.rpartition(":")
    if not file.endswith(".py"):
        if file or choice.endswith(".py"):
            raise InputError(f"name a function of your own as FILE.py:NAME, not {quoted(choice)}")
        return choice
    path = Path(file).absolute()
    if not path.is_file():
        raise InputError(f"there is no file {file}")
    sys.path.append(str(path.parent))  # for what it imports from beside itself
    try:
        # It stays out of sys.modules, so its functions travel whole to a cluster's workers.
        defined = runpy.run_path(str(path), run_name=path.stem)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load {file}: {type(error).__name__}: {error}") from error
    if not callable(defined.get(name)):
        raise InputError(f"{file} defines no function {quoted(name)}")
    with suppress(AttributeError, TypeError):  # so that a lambda or a closure is shown by this name
        defined[name].__name__ = name
    return defined[name]
