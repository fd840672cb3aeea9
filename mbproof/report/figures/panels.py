"""Several quantities over one variable, each in a panel."""

from collections.abc import Mapping, Sequence
from typing import Any

Numbers = Sequence[float]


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
