"""Options that several commands share."""

import functools
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbproof.cli import terminal
from mbproof.errors import InputError, located, quoted, require_at_most
from mbproof.report.renderers.terminal import printable

if TYPE_CHECKING:
    from mbproof.model import Model

Command = Callable[..., Any]

_MAX_STATES_SHOWN = 12
_MAX_STEPS = 10_000

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON document and nothing else."
)

_MODEL_OPTIONS = (
    click.argument("source", metavar="[MODEL]", required=False),
    click.option("--matrix", help='P typed in, as "0.7 0.3; 0.4 0.6", instead of MODEL.'),
    click.option("--f", "f", metavar="LIST", help="Rewards, as 0,1,2 (the default for a matrix)."),
    click.option("--set", "fixed", metavar="NAME=VALUE", multiple=True, help="Fix a parameter."),
    click.option(
        "--symbol",
        "symbols",
        metavar="NAME=VALUE",
        multiple=True,
        help="Declare a parameter that stays a symbol, with an example value.",
    ),
    click.option("--normalize", is_flag=True, help="Rescale each row to sum to 1."),
    click.option(
        "--transpose/--by-rows",
        default=None,
        help="Columns hold the steps from each state; or rows do, whatever the sums suggest.",
    ),
)
_OUTPUT_OPTIONS = (
    click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        default=".",
        show_default=True,
        help="Where to write derivations/ and reports/.",
    ),
    click.option("--name", help="Name the files this, instead of after the model."),
)
pdf_option = click.option("--pdf/--no-pdf", default=True, help="Run TeX if it is installed.")
budget_option = click.option(
    "--budget",
    metavar="SECONDS",
    type=click.FloatRange(min=0),
    default=60.0,
    help="Stop each stage of symbolic work after this long.  [default: 60]",
)


def plot_option(purpose: str) -> Callable[[Command], Command]:
    def checked(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
        if path and path.suffix.lower() not in (".png", ".pdf", ".svg"):
            raise InputError("--plot takes the name of a .png, .pdf or .svg file")
        return path

    file = click.Path(dir_okay=False, path_type=Path)
    return click.option(
        "--plot", type=file, callback=checked, help=f"{purpose}: .png, .pdf or .svg."
    )


def model_options(command: Command) -> Command:
    """Adds MODEL and the options that alter it, and passes `model`."""
    return _with_model(command, required=True)


def optional_model_options(command: Command) -> Command:
    """As `model_options`, but `model` is None where none is given."""
    return _with_model(command, required=False)


def _with_model(command: Command, required: bool) -> Command:
    @functools.wraps(command)
    def run(source: str | None, fixed: list[str], symbols: list[str], **rest: Any) -> Any:
        changes = {key: rest.pop(key) for key in ("matrix", "f", "normalize", "transpose")}
        if not (required or source is not None or fixed or symbols or any(changes.values())):
            return command(model=None, **rest)
        from mbproof.model import load

        changes |= {"parameters": _assignments(fixed), "symbols": _assignments(symbols)}
        model = load(source, **changes)
        terminal.remark(states_and_rewards(model))
        return command(model=model, **rest)

    return decorate(run, _MODEL_OPTIONS)


def states_and_rewards(model: "Model") -> str:
    """The model as it was understood, so that a misreading shows at once."""
    from mbproof.model.numbers import exact_text

    pairs = list(zip(model.states, model.symbolic_f, strict=True))
    if model.size > _MAX_STATES_SHOWN:
        del pairs[_MAX_STATES_SHOWN - 1 : -1]
    shown = [f"{printable(state, keep='')} → {exact_text(reward)}" for state, reward in pairs]
    if model.size > _MAX_STATES_SHOWN:
        shown.insert(-1, "…")
    return f"The {model.size:,} states and their rewards: {', '.join(shown)}"


@dataclass(frozen=True)
class Output:
    """Where a command writes its results."""

    folder: Path
    chosen_name: str | None

    def require_writable(self) -> None:
        """Refuse before a long computation, whose result would otherwise be lost."""
        reports = self.folder.absolute() / "reports"
        place = next(path for path in (reports, *reports.parents) if os.path.exists(path))
        if not (place.is_dir() and os.access(place, os.W_OK | os.X_OK)):
            raise InputError(f"cannot write into {place}; choose another folder with --out")

    def name(self, model: "Model", command: str = "", *settings: object) -> str:
        """A name that no different result has: `settings` is all else that the result rests on."""
        from mbproof.model.loading import fingerprint

        if self.chosen_name is not None:
            return self.chosen_name
        suffixes = [command, fingerprint(model, *settings) if settings else ""]
        return "-".join([model.name, *filter(None, suffixes)])


def output_options(command: Command) -> Command:
    """Adds --out and --name, and passes `output`."""

    @functools.wraps(command)
    def run(out: Path, name: str | None, **rest: Any) -> Any:
        if name is not None and (not name.strip(". ") or set(name) & set("/\\")):
            raise InputError("--name takes a plain file name; choose the folder with --out")
        return command(output=Output(out, name), **rest)

    return decorate(run, _OUTPUT_OPTIONS)


def real(option: str, text: str) -> float:
    """One number as typed, such as 0.05, 0,05, 5% or 1/20."""
    from mbproof.files.typed import with_decimal_point
    from mbproof.model.numbers import to_exact, to_float

    with located(option):
        return to_float(to_exact(with_decimal_point(text)))


def number_list(text: str) -> list[Any]:
    """The exact numbers in "0.5,0.45" or "1/2 9/20"."""
    from mbproof.files.typed import split_list
    from mbproof.model.numbers import to_exact

    return [to_exact(entry) for entry in split_list(text)]


def number_points(text: str) -> list[Any]:
    """One number, a list, or a range START:STOP:STEP with both ends; START:STOP has 20 steps."""
    from mbproof.model.numbers import as_fraction_if_rational, part_way, sign_of, to_exact

    if ":" not in text:
        try:
            return [to_exact(text)]
        except InputError:
            if len(numbers := number_list(text)) > 1:
                return numbers
            raise
    start, stop, *step = map(to_exact, text.split(":"))
    steps = (
        as_fraction_if_rational((stop - start) / step[0])
        if step and sign_of(step[0])
        else 20 * (not step)
    )
    if step[1:] or getattr(steps, "denominator", 0) != 1 or steps < 1:
        raise InputError(
            f"a range is START:STOP:STEP, where whole steps lead from START to STOP, as in "
            f"-2:2:0.5; in {quoted(text)} they do not"
        )
    require_at_most("steps in a range", int(steps), _MAX_STEPS)
    return [part_way((start, stop), k / Fraction(steps)) for k in range(int(steps) + 1)]


def _assignments(given: Iterable[str]) -> dict[str, str]:
    from mbproof.files.typed import with_decimal_point

    values: dict[str, str] = {}
    for text in given:
        # Several may share one option, as "p=1/10,q=1/5".
        for assignment in re.split(r"[,;](?=[^,;=]*=)", text):
            name, equals, value = map(str.strip, assignment.partition("="))
            if not equals or name in values:
                raise InputError(f"give each parameter once, as NAME=VALUE, not {assignment!r}")
            values[name] = with_decimal_point(value)
    return values


def decorate(command: Command, options: tuple[Callable[[Command], Command], ...]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command
