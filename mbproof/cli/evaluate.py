"""`mbproof eval`: values at one point or in a table, or one formula as LaTeX."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbproof.cli import options, terminal
from mbproof.cli.quantities import (
    LABELS,
    OF_THETA,
    TABLES,
    aligned_table,
    print_csv,
    quantity_named,
    table_figure,
    table_rows,
)
from mbproof.errors import InputError
from mbproof.files.writing import write_all
from mbproof.report.numbers import number_text
from mbproof.report.values import SYMBOLS

if TYPE_CHECKING:
    from mbproof.model import Model
    from mbproof.precise import PreciseFamily

_DIGITS, _TABLE_DIGITS = 20, 10


@click.command("eval")
@options.model_options
@click.option(
    "--theta",
    metavar="NUMBERS",
    help="Print the member at θ, or a table for a list such as 0,1/2,1 or a range such as "
    "-2:2:0.5 (START:STOP:STEP).  [default: 0]",
)
@click.option("--lam", metavar="NUMBER", help="Print D(θ‖λ) too.")
@click.option(
    "--mean", metavar="NUMBERS", help="Print θ(μ) and A*(μ) at one mean, a list or a range."
)
@click.option("--mean2", metavar="NUMBER", help="Print D(μ‖μ₂) too.")
@click.option("--means", metavar="LIST", help="Print w* and T* for arms with these means.")
@click.option("--delta", metavar="NUMBER", help="The δ of T* log(1/δ).  [default: 0.05]")
@click.option("--columns", metavar="NAMES", help="What a table shows, such as A,mu,pi.")
@click.option("--csv", "as_csv", is_flag=True, help="Print the table as CSV, and nothing else.")
@options.plot_option("Also draw the table into this file")
@click.option(
    "--latex",
    metavar="FORMULA",
    help=f"Print one formula as LaTeX instead: {', '.join(SYMBOLS)}.",
)
@click.option(
    "--digits",
    type=int,
    help=f"Significant digits, all right.  [default: {_DIGITS}; in a table, {_TABLE_DIGITS}]",
)
@options.budget_option
@options.json_option
def command(
    model: "Model",
    columns: str | None,
    as_csv: bool,
    plot: Path | None,
    latex: str | None,
    digits: int | None,
    budget: float,
    as_json: bool,
    **at: str | None,
) -> None:
    """Print values to any number of digits, or one formula as LaTeX.

    \b
    mbproof eval two_state --theta 1/2 --lam -1 --digits 40
    mbproof eval two_state --theta -2:2:0.5 --plot family.png
    mbproof eval two_state --mean 0.1,0.5,0.9 --csv
    mbproof eval bernoulli --means 0.5,0.45,0.4 --delta 0.01
    mbproof eval two_state --latex log_perron
    """
    given = {name: text for name, text in at.items() if text is not None}
    layout = [n for n, on in (("columns", columns), ("csv", as_csv), ("plot", plot)) if on]
    if latex is not None:
        if others := [*given, *layout]:
            raise InputError(f"--latex prints a formula, so leave out --{others[0]}")
        return _print_formula(model, latex, budget, as_json)
    for option, needed in (("mean2", "mean"), ("delta", "means")):
        if option in given and needed not in given:
            raise InputError(f"--{option} goes with --{needed}")
    if as_csv and as_json:
        raise InputError("give either --csv or --json")
    from mbproof.model.loading import settings_of
    from mbproof.precise import PreciseFamily

    points = {name: options.number_points(given[name]) for name in TABLES if name in given}
    is_table = bool(layout) or any(len(numbers) != 1 for numbers in points.values())
    if digits is None:
        digits = _TABLE_DIGITS if is_table and not (as_csv or as_json) else _DIGITS
    with terminal.progress("Evaluating") as progress:
        family = PreciseFamily(model, digits)
        found = (
            table_rows(family, given, points, columns, progress)
            if is_table
            else _values(family, given, points)
        )
    if plot:
        kind = plot.suffix.lower()[1:]
        write_all({plot: table_figure(model, found).image(kind)})
    if as_json:
        texts = _text({"rows": found} if is_table else found, digits)
        notes = _notes(model, texts) if "means" in given else {}
        return terminal.print_json({"name": model.name, "digits": digits} | texts | notes)
    if as_csv:
        return print_csv(model, found, digits)
    if examples := settings_of(model):
        terminal.say(f"At the example values {', '.join(examples)}:")
    if is_table:
        terminal.show([aligned_table(model, found, digits)])
    else:
        _print_values(model, _text(found, digits))
    if plot:
        terminal.print_paths([plot])


def _print_values(model: "Model", texts: dict[str, Any]) -> None:
    indent = max(len(LABELS[key]) for key in texts)
    for key, text in texts.items():
        lines = _lines(text, terminal.room() - indent - 3)
        value = ("\n" + " " * (indent + 3)).join(lines)
        terminal.say(f"{LABELS[key]:>{indent}} = {value}", wrap=False)
    if "means" in texts:
        terminal.say(_notes(model, texts)["note"])


def _notes(model: "Model", texts: dict[str, Any]) -> dict[str, Any]:
    note = "T* log(1/δ) is an asymptotic lower bound on the mean pulls, not a sample budget."
    if failed := model.failed_conditions:
        note = (
            "Theorem 1 does not cover this chain: "
            + "; ".join(f"its condition {condition.failure}" for condition in failed)
            + ". w* and T* solve the theorem’s optimisation problem, but the paper does not prove "
            "that T* log(1/δ) bounds the mean pulls here, and it is not a sample budget."
        )
    if texts["characteristic_time"] == "inf":
        note = f"Several arms share the highest mean, so none is best. {note}"
    return {"note": note, "failed_conditions": [condition.label for condition in failed]}


def _lines(text: Any, room: int) -> list[str]:
    """A line for each row, or for each entry with its index if the terminal would cut a row."""
    if isinstance(text, str):
        return [text]
    rows = text if isinstance(text[0], list) else [text]
    lines = ["  ".join(row) for row in rows]
    if max(map(len, lines)) <= room:
        return lines
    return [
        f"[{x}, {y}] {entry}" if rows is text else f"[{y}] {entry}"
        for x, row in enumerate(rows)
        for y, entry in enumerate(row)
    ]


def _values(family: "PreciseFamily", given: dict[str, str], points: dict[str, list[Any]]) -> Any:
    from mbproof.model.numbers import to_exact

    at = {name: to_exact(given[name]) for name in given if name not in ("means", *points)}
    at |= {name: numbers[0] for name, numbers in points.items()}
    values: dict[str, Any] = {}
    if not given or {"theta", "lam"} & set(given):
        theta = at.get("theta", to_exact(0))
        member = family.member(theta)
        values["theta"] = theta
        values |= {key: getattr(member, key) for key in OF_THETA}
        if "lam" in at:
            values |= {"lam": at["lam"], "kl_rate": family.kl_rate(theta, at["lam"])}
    if "mean" in at:
        mean = at["mean"]
        values |= {"at_mean": mean, "theta_of": family.theta_of(mean)}
        values["conjugate"] = family.conjugate(mean)
        if "mean2" in at:
            values |= {"mean2": at["mean2"], "kl_mean": family.kl_mean(mean, at["mean2"])}
    if "means" in given:
        values |= _allocation(family, options.number_list(given["means"]), at.get("delta", "0.05"))
    return values


def _allocation(family: "PreciseFamily", means: list[Any], delta: Any) -> dict[str, Any]:
    import mpmath

    from mbproof.bandit.allocation import optimal_allocation
    from mbproof.model.numbers import to_ball, to_exact
    from mbproof.precise.digits import ball_of

    delta = to_exact(delta)
    if not 0 < delta < 1:
        raise InputError("--delta is a probability of error; give a number between 0 and 1")
    allocation = optimal_allocation(family, means)
    time = bound = allocation.characteristic_time
    if mpmath.isfinite(time):
        bound = family.value(lambda: -ball_of(time) * to_ball(delta).log())
    return {
        "means": means,
        "weights": list(allocation.weights),
        "characteristic_time": time,
        "delta": delta,
        "asymptotic_bound": bound,
    }


def _text(value: Any, digits: int) -> Any:
    from mbproof.model.numbers import exact_text

    if isinstance(value, dict):
        return {key: _text(entry, digits) for key, entry in value.items()}
    if hasattr(value, "cols"):
        value = list(value) if value.cols == 1 else value.tolist()
    if isinstance(value, list):
        return [_text(entry, digits) for entry in value]
    return (
        number_text(value, digits, zeros=True) if hasattr(value, "man_exp") else exact_text(value)
    )


def _print_formula(model: "Model", name: str, budget: float, as_json: bool) -> None:
    key = quantity_named("--latex", name, list(SYMBOLS))
    with terminal.progress("Deriving"):
        from mbproof.exact import ExactFamily
        from mbproof.exact.text.pasting import formula_latex

        listing = ExactFamily(model, budget).listing
        if key == "explicit_constant" and key not in listing.formulas:
            raise InputError("P has a zero, so no explicit C; `mbproof derive` encloses C*")
        if key not in listing.formulas:
            raise InputError(f"no closed form of {key} was found; --mean prints its values")
        formula = formula_latex(listing, key)
    if as_json:
        terminal.print_json({"formula": key, "latex": formula})
    else:
        terminal.say(formula, wrap=False)
