"""The quantities that `mbproof eval` prints, and tables of them: aligned, as CSV, or drawn."""

import csv
import io
import re
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from mbproof.cli import terminal
from mbproof.errors import InputError, quoted, require_at_most
from mbproof.progress import Progress
from mbproof.report.blocks import Figure, Math, Table
from mbproof.report.figures.panels import draw_panels
from mbproof.report.numbers import number_text
from mbproof.report.values import SYMBOLS

if TYPE_CHECKING:
    from mbproof.model import Model
    from mbproof.precise import PreciseFamily

# The other names that --latex and --columns take.
_SHORT_NAMES = {"rho": "perron_root", "A": "log_perron", "mu": "mean", "pi": "stationary"}
_SHORT_NAMES |= {"u": "left_vector", "v": "right_vector", "P": "transition", "kl": "kl_rate"}
_SHORT_NAMES |= {"theta": "theta_of", "rate": "conjugate", "C": "explicit_constant"}
LABELS = {key: symbol.plain for key, symbol in SYMBOLS.items()} | {
    "kl_mean": "D(μ‖μ₂)",
    "theta": "θ",
    "lam": "λ",
    "at_mean": "μ",
    "mean2": "μ₂",
    "means": "means",
    "weights": "w*",
    "characteristic_time": "T*",
    "delta": "δ",
    "asymptotic_bound": "T* log(1/δ)",
}
OF_THETA = (
    "log_perron",
    "mean",
    "variance",
    "stationary",
    "left_vector",
    "right_vector",
    "transition",
)
# For each option that takes a list: its key, what a table can show, and the second argument's
# option with the divergence to it.
TABLES = {
    "theta": ("theta", OF_THETA, "lam", "kl_rate"),
    "mean": ("at_mean", ("theta_of", "conjugate"), "mean2", "kl_mean"),
}
_MAX_ENTRIES = 1_000_000


def table_rows(
    family: "PreciseFamily",
    given: dict[str, str],
    points: dict[str, list[Any]],
    columns: str | None,
    progress: Progress,
) -> list[dict[str, Any]]:
    """For each point, its own value and then those of the chosen quantities."""
    option = next(iter(points), "theta")
    first, allowed, second, divergence = TABLES[option]
    if not points or set(given) - {option, second}:
        raise InputError("a table runs over --theta (with --lam) or over --mean (with --mean2)")
    extra = [divergence] * (second in given)
    keys = [*allowed[:3], *extra]
    if columns:
        keys = [
            quantity_named("--columns", n, [*allowed, *extra])
            for n in columns.replace(",", " ").split()
        ]
    width = family.model.size ** (2 if "transition" in keys else bool(set(keys) & {*OF_THETA[3:]}))
    require_at_most("entries of a table", width * len(points[option]), _MAX_ENTRIES)
    rows = []
    for point in points[option]:
        arguments = {key: (point, given[second]) if key in extra else (point,) for key in keys}
        rows.append({first: point} | {k: getattr(family, k)(*at) for k, at in arguments.items()})
        progress(len(rows), len(points[option]))
    return rows


def _columns(model: "Model", rows: list[dict[str, Any]]) -> dict[str, dict[str, list[Any]]]:
    """By quantity and then by state, or pair of states; a single number has the name ""."""
    names = {1: [""], model.size: list(model.states)}
    columns = {}
    for key in rows[0]:
        entries = [list(r[key]) if hasattr(r[key], "cols") else [r[key]] for r in rows]
        states = names.get(len(entries[0])) or [
            f"{x},{y}" for x in model.states for y in model.states
        ]
        columns[key] = dict(zip(states, map(list, zip(*entries, strict=True)), strict=True))
    return columns


def _decimals(
    model: "Model", rows: list[dict[str, Any]], digits: int
) -> dict[tuple[str, str], list[str]]:
    """The points, which are exact, go without trailing zeros."""
    return {
        (key, state): [
            number_text(x, digits, zeros=True) if index else number_text(x, max(digits, 15))
            for x in numbers
        ]
        for index, (key, by_state) in enumerate(_columns(model, rows).items())
        for state, numbers in by_state.items()
    }


def print_csv(model: "Model", rows: list[dict[str, Any]], digits: int) -> None:
    columns, page = _decimals(model, rows, digits), io.StringIO()
    heading = [f"{key}[{state}]" if state else key for key, state in columns]
    csv.writer(page, lineterminator="\n").writerows([heading, *zip(*columns.values(), strict=True)])
    terminal.say(page.getvalue().removesuffix("\n"), wrap=False)


def aligned_table(model: "Model", rows: list[dict[str, Any]], digits: int) -> Table:
    columns = _decimals(model, rows, digits)
    heading = [f"{LABELS[key]}({state})" if state else LABELS[key] for key, state in columns]
    return Table(heading, list(zip(*map(_on_the_point, columns.values()), strict=True)))


def _on_the_point(texts: list[str]) -> list[Math]:
    """Padded so that the decimal points stand under each other."""
    tails = [len(text) - len(re.split("[.ei]", text)[0]) for text in texts]
    longest = max(tails)
    return [Math(t + " " * (longest - n), t) for t, n in zip(texts, tails, strict=True)]


def table_figure(model: "Model", rows: list[dict[str, Any]]) -> Figure:
    from mbproof.report.figures.style import plain

    panels = {
        LABELS[key].replace("_θ", r"$_\theta$"): {
            plain(s): [*map(float, xs)] for s, xs in by_state.items()
        }
        for key, by_state in _columns(model, rows).items()
    }
    xlabel = next(iter(panels))
    draw = partial(draw_panels, xlabel=xlabel, x=panels.pop(xlabel)[""], panels=panels)
    return Figure(
        "values", "", draw, (7.5, 2.6 if len(panels) <= 3 else 2.4 * -(-len(panels) // 3))
    )


def quantity_named(option: str, name: str, keys: Sequence[str]) -> str:
    if (key := _SHORT_NAMES.get(name, name)) in keys:
        return key
    raise InputError(f"{option} takes {', '.join(keys)} here, not {quoted(name)}")
