"""`mbproof derive`"""

from typing import TYPE_CHECKING

import click

from mbproof.cli import options, terminal
from mbproof.report.verdict import Verdict

if TYPE_CHECKING:
    from mbproof.model import Model


@click.command("derive")
@options.model_options
@click.option(
    "--digits", default=50, show_default=True, help="Check each formula to this many digits."
)
@options.budget_option
@options.output_options
@options.pdf_option
@options.json_option
def command(
    model: "Model", digits: int, budget: float, output: options.Output, pdf: bool, as_json: bool
) -> None:
    """Derive, prove and report a model's exponential family.

    MODEL is a CSV, TOML or JSON file, or one of two_state, bernoulli, three_state, four_state,
    land_of_oz and hamilton. Writes derivations/NAME.json and reports/NAME.tex.
    """
    output.require_writable()
    from mbproof.verify.derivation.deriving import derive_family
    from mbproof.verify.derivation.document import write_derivation

    with terminal.progress(f"Deriving {model.name}") as progress:
        derivation = derive_family(model, digits, budget, progress)
    with terminal.progress("Writing the report"):
        document, written = write_derivation(derivation, output.folder, output.name(model), pdf)
    if as_json:
        terminal.print_json(document)
    else:
        terminal.show(derivation.describe())
        terminal.print_written(written)
    unfinished = any(check.verdict is Verdict.UNDECIDED for check in derivation.checks)
    if unfinished or any(check.verdict is Verdict.REFUTED for check in derivation.verdicts):
        raise SystemExit(1)
