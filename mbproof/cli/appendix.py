"""`mbproof appendix`"""

from typing import TYPE_CHECKING

import click

from mbproof.cli import options, terminal
from mbproof.errors import UnverifiedError

if TYPE_CHECKING:
    from mbproof.model import Model


@click.command("appendix")
@options.model_options
@click.option(
    "--parts",
    metavar="LIST",
    default="family,constant,tail",
    show_default=True,
    help="The propositions to include, or none.",
)
@click.option("--means", metavar="LIST", help="Add w* and T* for arms with these means.")
@click.option(
    "--claims",
    metavar="FILE",
    help="Add these claims as lemmas, from a TOML file as for `mbproof check`.",
)
@options.budget_option
@options.output_options
@options.pdf_option
def command(
    model: "Model",
    parts: str,
    means: str | None,
    claims: str | None,
    budget: float,
    output: options.Output,
    pdf: bool,
) -> None:
    """Write a section on a model for a paper, with propositions and proofs.

    Writes reports/NAME-appendix.tex, and NAME-appendix.body.tex to \\input in the paper. If a
    statement cannot be verified, nothing is written and the exit status is 1.
    """
    output.require_writable()
    from mbproof.appendix.section import appendix_section
    from mbproof.report.renderers.tex import TexPart, write_report
    from mbproof.verify.checker.suite import read_claims

    name = output.name(model, "appendix")
    chosen = [part for part in parts.lower().replace(",", " ").split() if part != "none"]
    arms = [] if means is None else options.number_list(means)
    named = [] if claims is None else read_claims(claims)
    try:
        with terminal.progress("Verifying"):
            section = appendix_section(model, name, chosen, arms, named, budget)
    except UnverifiedError as failure:
        terminal.say(f"{failure}\n\nNothing was written.")
        raise SystemExit(1) from None
    with terminal.progress("Typesetting"):
        written = write_report(output.folder, name, "Appendix", TexPart(section), pdf)
    terminal.print_written(written)
