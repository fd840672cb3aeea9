"""Exact tails over their bounds, against the mean."""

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
