"""`mbproof tail`: an exact tail beside its bounds, and the steps that a given δ needs."""

import re
from fractions import Fraction
from typing import TYPE_CHECKING

import click

from mbproof.cli import terminal
from mbproof.cli.options import Output, json_option, model_options, number_list, output_options
from mbproof.errors import InputError, whole_number

if TYPE_CHECKING:
    from mbproof.model import Model


@click.command()
@model_options
@click.option("--mean", required=True, help="The average reward μ in Pr(S_n / n ≥ μ).")
@click.option("--n", "steps", metavar="N", help="The number of transitions.")
@click.option("--delta", help="Find the n from which the tail is at most this, as 1e-6.")
@click.option("--theta", default="0", help="The member of the family.  [default: 0, which is P]")
@click.option(
    "--start", help="A state, a law as 0.5,0.5, or stationary.  [default: the first state]"
)
@click.option(
    "--lower/--upper",
    default=None,
    help="Pr(S_n / n ≤ μ) or ≥ μ.  [default: the side away from the stationary mean]",
)
@click.option("--digits", type=int, default=6, show_default=True, help="Digits of the tail.")
@click.option(
    "--exact/--enclose",
    default=None,
    help="Print the whole fraction, however long; or never look for one.",
)
@click.option("--figure/--no-figure", default=True, help="Draw the figure into reports/.")
@click.option("--pdf/--no-pdf", default=True, help="Save the figure as PDF beside the PNG.")
@output_options
@json_option
def command(
    model: "Model",
    mean: str,
    steps: str | None,
    delta: str | None,
    theta: str,
    start: str | None,
    lower: bool | None,
    digits: int,
    exact: bool | None,
    figure: bool,
    pdf: bool,
    output: Output,
    as_json: bool,
) -> None:
    """The probability that n rewards average μ or more, beside every bound that applies.

    \b
    How many steps for a 1e-6 tail:  mbproof tail hamilton --mean 1/2 --delta 1e-6
    The tail at a given n:           mbproof tail two_state --mean 4/5 --n 100
    """
    from mbproof.bounds.routes.enclosure import MAX_DIGITS
    from mbproof.bounds.study import study_tail
    from mbproof.bounds.study.document import document
    from mbproof.files.typed import with_decimal_point
    from mbproof.files.writing import write_all

    if steps is None and delta is None:
        raise InputError("give --n for the tail after n steps, or --delta for the steps it needs")
    if figure:
        output.require_writable()
    n = None if steps is None else _count(steps)
    with terminal.progress("Computing the tail") as progress:
        study = study_tail(
            model,
            with_decimal_point(mean),
            with_decimal_point(theta),
            _start(model, start),
            n=n,
            delta=None if delta is None else with_decimal_point(delta),
            lower=lower,
            digits=whole_number("--digits", digits, 1, MAX_DIGITS),
            exact=exact,
            progress=progress,
        )
    files = {}
    if figure:
        with terminal.progress("Drawing"):
            settings = study.mean, study.theta, study.law, study.lower, study.n, delta
            name = output.name(model, "tail", *settings)
            drawn = study.figure()
            images = {kind: drawn.image(kind) for kind in (["png", "pdf"] if pdf else ["png"])}
        files = {output.folder / "reports" / f"{name}.{k}": image for k, image in images.items()}
        write_all(files)
    if as_json:
        terminal.print_json(document(study) | {"files": list(map(str, files))})
        return
    terminal.show(study.describe())
    if files:
        terminal.print_paths(files)


def _count(text: str) -> int:
    """100000, 1e5 or 100,000."""
    from mbproof.bounds.routes.chain import MAX_STEPS
    from mbproof.model.numbers import to_exact

    if re.fullmatch(r"\d{1,3}(\.\d{3})+", text):
        raise InputError(f"--n {text} is ambiguous; write it without a point")
    grouped = re.fullmatch(r"\d{1,3}([, _]\d{3})+", text)
    value = to_exact(re.sub("[, _]", "", text) if grouped else text)
    is_whole = isinstance(value, Fraction) and value.denominator == 1
    return whole_number("--n", int(value) if is_whole else text, 1, MAX_STEPS)


def _start(model: "Model", text: str | None) -> object:
    """A name wins over an index, as the states may be named 1, 2, 3."""
    if text is None:
        return 0
    if text in model.states:
        return text
    if re.fullmatch(r"[0-9]{1,9}", text):
        return int(text)
    return number_list(text) if re.search(r"\d.*[,; ].*\d", text) else text
