"""`mbproof tail`: an exact tail beside its bounds, and the steps that a given δ needs."""

import re
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING

import click

from mbproof.cli import terminal
from mbproof.cli.options import Output, json_option, model_options, number_list, output_options
from mbproof.errors import InputError, whole_number

if TYPE_CHECKING:
    from mbproof.bounds.study import Study
    from mbproof.model import Model

# Past this many steps a fraction fills screens, and costs far more than an enclosure.
_LONG_PATH = 4_000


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
    help="Insist on a fraction, or on an enclosure.  [default: a fraction up to n = 4,000]",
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
    from mbproof.bounds.study_text import document
    from mbproof.files.typed import with_decimal_point
    from mbproof.files.writing import write_all

    if steps is None and delta is None:
        raise InputError("give --n for the tail after n steps, or --delta for the steps it needs")
    if figure:
        output.require_writable()
    n = None if steps is None else _count(steps)
    encloses_first = exact is None and n is not None and n > _LONG_PATH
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
            exact=False if encloses_first else exact,
            progress=progress,
        )
        if n and encloses_first and getattr(study.tail, "digits", 0) < digits:
            with suppress(InputError):
                tail = study.tail_at(n, digits, exact=None, progress=progress)
                study = replace(study, tail=tail, why_no_tail=None)
    files = {}
    if figure:
        with terminal.progress("Drawing"):
            from mbproof.bounds.study_figure import tail_figure

            settings = study.mean, study.theta, study.law, study.lower, study.n, delta
            name = output.name(model, "tail", *settings)
            images = tail_figure(study, ("png", "pdf") if pdf else ("png",))
        files = {output.folder / "reports" / f"{name}.{k}": image for k, image in images.items()}
        write_all(files)
    if as_json:
        terminal.print_json(document(study, digits) | {"files": list(map(str, files))})
        return
    _show(study, digits)
    if files:
        terminal.print_paths(files)


def _show(study: "Study", digits: int) -> None:
    from mbproof.bounds import study_text as text
    from mbproof.model.numbers import exact_text

    terminal.say(text.setting_text(study) + "\n")
    event = text.event_text(study, study.n)
    if isinstance(study.tail, Fraction):
        fraction, rounded = exact_text(study.tail), text.tail_text(study.tail, digits)
        terminal.say(f"{event} = {fraction}\n{'':{len(event)}} ≈ {rounded}\n", wrap=False)
    elif study.tail is not None:
        sign = "=" if study.tail.upper == 0 else "≈"
        terminal.say(f"{event} {sign} {text.tail_text(study.tail, digits)} (certified)\n")
    elif study.why_no_tail:
        terminal.say(f"{event} is undecided: {study.why_no_tail}.\n")
    terminal.print_table(*text.table(study))
    terminal.say("\nEach bound is prefactor × exp(−n × rate), rounded in the safe direction.")
    if any(bound.applies and bound.name.endswith("-type") for bound in study.bounds.values()):
        terminal.say("A “-type” bound is the form proved in the manual, after those authors.")
    for line in text.not_applicable(study):
        terminal.say(line)
    if study.plan is not None:
        terminal.heading(text.plan_text(study, study.plan))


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
