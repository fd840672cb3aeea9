"""`mbproof verify`: every claim of the paper, checked on one model."""

import shlex
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from mbproof.cli import terminal
from mbproof.cli.options import (
    Output,
    json_option,
    optional_model_options,
    output_options,
    pdf_option,
)
from mbproof.report.blocks import Table

if TYPE_CHECKING:
    from mbproof.model import Model


@click.command()
@optional_model_options
@click.option(
    "--claim", "claims", metavar="NAME", multiple=True, help="Check only this; may be repeated."
)
@click.option("--list", "listing", is_flag=True, help="List the claims, and check nothing.")
@click.option("--thorough", is_flag=True, help="Allow ten times the work, at more values of θ.")
@click.option("--seed", default=0, show_default=True, help="For the Monte Carlo checks.")
@click.option("--proofs", is_flag=True, help="End the report with the proofs of our own results.")
@output_options
@pdf_option
@json_option
def command(
    model: "Model | None",
    claims: Sequence[str],
    listing: bool,
    thorough: bool,
    seed: int,
    proofs: bool,
    output: Output,
    pdf: bool,
    as_json: bool,
) -> None:
    """Check every claim of the paper on MODEL, and write a report.

    \b
    mbproof verify two_state
    mbproof verify chain.csv --f 0,1,2 --claim theorem-2

    The exit status is 1 if a claim is refuted, the known misstatements aside.
    """
    if listing:
        return _list_claims(as_json)
    if model is None:
        raise click.UsageError("give a model, as in `mbproof verify two_state`, or --list")
    output.require_writable()
    with terminal.progress("Verifying (a first run also compiles)") as progress:
        from mbproof.model import BUILTINS
        from mbproof.verify.claims import verify_claims
        from mbproof.verify.document import write_verification

        names = [name.strip() for given in claims for name in given.split(",")] or None
        found = verify_claims(model, names, thorough=thorough, seed=seed, progress=progress)
        chosen = [finding.name for finding in found.findings] if names else []
        given = click.get_current_context().params
        is_usual = model.name in BUILTINS and given["source"] == model.name
        settings = [] if is_usual and not (chosen or thorough or seed) else [chosen, thorough, seed]
        name = output.name(model, "verify", *settings)
        again = reproducing_command(given, chosen)
        document, written = write_verification(found, again, output.folder, name, pdf, proofs)
    if as_json:
        terminal.print_json(document)
    else:
        terminal.show(found.describe())
        terminal.print_written(written)
    if not found.passed:
        raise click.exceptions.Exit(1)


def reproducing_command(given: Mapping[str, Any], claims: Sequence[str]) -> str:
    """One line for a POSIX shell, with every option that the findings rest on."""
    from mbproof.files.typed import split_matrix

    words = ["mbproof", "verify"]
    if (source := given["source"]) is not None:
        words.append(f"./{source}" if source.startswith("-") else source)
    if (matrix := given["matrix"]) is not None:
        if not matrix.isprintable():  # rows on lines of their own
            matrix = "; ".join(", ".join(row) for row in split_matrix(matrix))
        words += ["--matrix", matrix]
    repeated = {
        "--f": [] if given["f"] is None else [given["f"]],
        "--set": given["fixed"],
        "--symbol": given["symbols"],
        "--claim": claims,
    }
    for option, values in repeated.items():
        words += [word for value in values for word in (option, " ".join(value.split()))]
    words += [
        f"--{flag}" for flag in ("normalize", "transpose", "thorough", "proofs") if given[flag]
    ]
    words += ["--by-rows"] * (given["transpose"] is False)
    return shlex.join([*words, "--seed", str(given["seed"])])


def _list_claims(as_json: bool) -> None:
    from mbproof.verify.claims import CLAIMS

    columns = ("name", "origin", "statement")
    rows = [(claim.name, claim.origin, claim.statement) for claim in CLAIMS.values()]
    if as_json:
        terminal.print_json([dict(zip(columns, row, strict=True)) for row in rows])
    else:
        terminal.show([Table(columns, rows)])
