"""The arms' intervals side by side, and how they narrowed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mbproof.report.figures.style import COLOURS, EngFormatter, plain


def draw_intervals(
    figure: Any,
    names: Sequence[str],
    ends: Sequence[tuple[float, float, float] | None],
    histories: Sequence[NDArray[np.float64] | None],
) -> None:
    """Each arm has its (lower, upper, estimate), and rows of steps and those three over time.

    An arm with no interval has None for both.
    """
    now, past = figure.subplots(1, 2, width_ratios=(2, 3))
    for row, (interval, history) in enumerate(zip(ends, histories, strict=True)):
        colour = COLOURS[row % len(COLOURS)]
        if interval is None or history is None:
            place = {"transform": now.get_yaxis_transform(), "ha": "center", "va": "center"}
            now.text(0.5, row, "no interval", color="0.4", **place)
            continue
        now.plot(interval[:2], [row, row], "|-", color=colour, linewidth=2, markersize=9, mew=1.5)
        now.plot(interval[2], row, "o", color=colour, markersize=5)
        steps, lower, upper, estimate = history
        past.fill_between(steps, lower, upper, color=colour, alpha=0.15, linewidth=0)
        past.plot(steps, lower, steps, upper, color=colour, linewidth=0.9)
        past.plot(steps, estimate, ":", color=colour)
    now.set_yticks(range(len(names)), [plain(name) for name in names])
    now.set(ylim=(len(names) - 0.5, -0.5), xlabel="stationary mean")
    now.spines["left"].set_visible(False)
    now.tick_params(axis="y", length=0)
    now.locator_params(axis="x", nbins=4)
    times = [time for history in histories if history is not None for time in history[0]] or [1]
    past.set_xlim(min(times), max(*times, 10 * min(times)))
    past.set(xscale="log", xlabel="steps of the arm", ylabel="stationary mean")
    past.xaxis.set_major_formatter(EngFormatter(sep=""))
    past.tick_params(axis="x", which="minor", labelbottom=False)
