"""Monte Carlo estimates with their margins."""

from collections.abc import Mapping, Sequence
from typing import Any

Numbers = Sequence[float]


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
