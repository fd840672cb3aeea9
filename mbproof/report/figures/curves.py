"""Curves from plain numbers: several on one pair of axes, or each in a panel of its own."""

from collections.abc import Mapping, Sequence
from typing import Any

Numbers = Sequence[float]


def draw_ratios(figure: Any, curves: Mapping[str, tuple[Numbers, Numbers]], xlabel: str) -> None:
    """Tails over their bounds, on a logarithmic scale, under the line at 1."""
    axes = figure.subplots()
    for index, (label, points) in enumerate(curves.items()):
        axes.plot(*points, ("o-", "s--", "^:")[index % 3], ms=2.5, linewidth=0.9, label=label)
    axes.axhline(1, color="black", linewidth=1)
    axes.set(xlabel=xlabel, ylabel="tail / bound")
    if any(max(ratios) > 0 for _, ratios in curves.values()):
        axes.set_yscale("log", nonpositive="mask")
    figure.legend(loc="outside right center")


def draw_estimates(
    figure: Any,
    curves: Mapping[str, tuple[Numbers, Numbers, Numbers]],
    labels: tuple[str, str],
    levels: Mapping[float, str],
) -> None:
    """Each curve is its x, y and margins. `levels` are marked, on a logarithmic scale."""
    axes = figure.subplots()
    for label, points in curves.items():
        axes.errorbar(*points, fmt="o-", markersize=3, capsize=2, label=label)
    axes.set(xscale="log", xlabel=labels[0], ylabel=labels[1])
    if levels:
        axes.set_yscale("log")
        for level in levels:
            axes.axhline(level, color="0.4", linestyle="--", linewidth=0.8)
        ticks = {t: str(t) for t in (10, 20, 50, 100, 1000) if t < axes.get_ylim()[1]}
        axes.set_yticks([*levels, *ticks], [*levels.values(), *ticks.values()])
        figure.legend(loc="outside upper center", ncols=2)
    else:
        axes.set_ylim(bottom=0)
    axes.minorticks_off()
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.locator_params(axis="x", subs=(1, 2, 5))


def draw_panels(
    figure: Any, xlabel: str, x: Numbers, panels: Mapping[str, Mapping[str, Numbers]]
) -> None:
    """A panel for each quantity, three to a row, with a curve for each of its entries."""
    across = 2 if len(panels) == 4 else min(len(panels), 3)
    order = sorted(range(len(x)), key=x.__getitem__)
    for index, (title, curves) in enumerate(panels.items()):
        axes = figure.add_subplot(-(-len(panels) // across), across, index + 1)
        for label, y in curves.items():
            style = ".-" if len(x) <= 30 else "-"
            axes.plot([x[i] for i in order], [y[i] for i in order], style, label=label)
        axes.set(xlabel=xlabel, title=title)
        if 1 < len(curves) <= 7:
            axes.legend()
