"""The margin by which an inequality holds, against one variable or two."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mbproof.report.figures.style import COLOURS


def draw_margin(
    figure: Any, labels: Sequence[str], grids: Sequence[Any], margins: Any, marked: Sequence[float]
) -> None:
    """`margins` has an axis for each grid, and NaN where there is none. `marked` may be NaN."""
    axes = figure.subplots()
    axes.set_xlabel(labels[0])
    if len(grids) == 1:
        axes.axhline(0, color="grey", linewidth=0.6)
        axes.plot(grids[0], margins, color=COLOURS[0])
        axes.fill_between(
            grids[0], np.minimum(margins, 0), color=COLOURS[1], alpha=0.5, linewidth=0
        )
        axes.set_ylabel("margin")
        largest = np.nanmax(np.abs(margins), initial=0)
        if np.mean(np.abs(margins) < largest / 100) > 0.1:  # the tight part would be a flat line
            axes.set_yscale("symlog", linthresh=10.0 ** np.floor(np.log10(largest) - 4))
            axes.set_ylim(bottom=None if np.nanmin(margins) < -1e-25 else -largest / 1e5)
        height = np.interp(marked[0], grids[0], margins)
    else:
        # Margins span many orders of magnitude, and their sign matters most.
        largest = np.nanmax(np.abs(margins), initial=1e-300)
        top = int(np.ceil(np.log10(largest)))
        powers = 10.0 ** np.arange(top - 5, top + 1)
        levels = np.concatenate([-powers[::-1], [0], powers])
        shown = np.where(np.abs(margins) < 1e-25, powers[0] / 2, margins).T
        mesh = axes.pcolormesh(
            *grids, np.digitize(shown, levels) + 0 * shown, cmap="RdBu", rasterized=True
        )
        mesh.set_clim(0.5, len(levels) - 0.5)
        bar = figure.colorbar(mesh, label="margin", boundaries=np.arange(len(levels)) + 0.5)
        bar.set_ticks(
            np.arange(0, len(levels), 2) + 0.5,
            labels=[f"{x:g}".replace("-", "−") for x in levels[::2]],
        )
        axes.set_ylabel(labels[1])
        height = marked[1]
    if np.isfinite([marked[0], height]).all():
        axes.plot(marked[0], height, "o", color="black", markerfacecolor="white", clip_on=False)
