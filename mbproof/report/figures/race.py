"""Rules raced on the same rewards: when their runs stop, by how much they differ, how they err."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mbproof.report.figures.style import COLOURS, Axes, EngFormatter, MaxNLocator, plain

_MOST_STEPS = 2000


class Entrant(NamedTuple):
    """`times` is inf for a run undecided at `cap`. A triple is an estimate and its interval."""

    label: str
    times: Any
    cap: int
    difference: tuple[float, float, float]
    error_rate: tuple[float, float, float]
    delta: float
    guaranteed: bool


def draw_race(figure: Any, entrants: Sequence[Entrant], bound: float) -> None:
    """The lower panels have a row for each rule, and serve as the legend of the upper one."""
    top, bottom = figure.subfigures(2, height_ratios=[2.6, 0.7 + 0.22 * len(entrants)])
    times = top.subplots()
    differences, errors = bottom.subplots(1, 2, sharey=True, width_ratios=[3, 2])
    least = min(0.5 / len(entrant.times) for entrant in entrants)
    deltas = {entrant.delta for entrant in entrants if entrant.delta > least / 1000}
    left = 10 ** math.floor(math.log10(min([least, *(delta / 2 for delta in deltas)])))
    styles = itertools.cycle(itertools.product(zip(["-", "--", ":"], "osD", strict=True), COLOURS))
    for row, (entrant, ((line, marker), colour)) in enumerate(zip(entrants, styles, strict=False)):
        _stopping_times(times, entrant, color=colour, linestyle=line)
        point = {"color": colour, "marker": marker, "markersize": 4}
        middle, low, high = entrant.difference
        differences.plot([low, high], [row, row], color=colour)
        differences.plot(middle, row, **point)
        if math.isnan(middle):
            place = differences.get_yaxis_transform()
            differences.text(
                0.02, row, "undecided runs", color=colour, va="center", transform=place
            )
        rate, low, high = entrant.error_rate
        errors.plot([max(low, left), high], [row, row], color=colour, linestyle=line)
        errors.plot(rate or math.nan, row, **point)

    if bound < 2 * times.get_xlim()[1]:
        times.axvline(bound, color="grey", linestyle=":", label=r"$T^* \log(1/\delta)$")
    if times.get_legend_handles_labels()[0]:
        top.legend(loc="outside upper right", ncols=4)
    times.set(xlabel="pulls $t$", ylabel=r"share of runs with $\tau \leq t$", ylim=(0, 1))
    times.set_xlim(left=0)
    differences.axvline(0, color="grey", linewidth=0.6)
    labels = [
        " + ".join(map(plain, entrant.label.split("+")))
        + " (no guarantee)" * (not entrant.guaranteed)
        for entrant in entrants
    ]
    differences.set_yticks(range(len(entrants)), labels)
    differences.set(ylim=(len(entrants) - 0.5, -0.5))
    differences.set_xlabel(r"mean $\tau$ less the first rule's (95%)")
    if np.ptp(differences.get_xlim()) < 2:
        differences.set_xlim(-1, 1)
    differences.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    for axes in (times, differences):
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    for delta in deltas:
        errors.axvline(delta, color="grey", linestyle="--", linewidth=1)
    errors.set(
        xscale="log", xlim=(left, 1), xlabel="error rate" + r" ($\delta$ dashed)" * bool(deltas)
    )
    errors.minorticks_off()


def _stopping_times(axes: Axes, entrant: Entrant, **style: Any) -> None:
    times = np.sort(entrant.times[np.isfinite(entrant.times)])
    undecided = len(entrant.times) - len(times)
    stopped = np.unique(np.linspace(0, len(times), _MOST_STEPS).round().astype(int))
    x = np.append(np.append(0, times)[stopped], entrant.cap if undecided else times[-1])
    y = np.append(stopped, len(times)) / len(entrant.times)
    axes.step(x, y, where="post", clip_on=False, **style)
    if undecided:
        note = f"{undecided / len(entrant.times):.1%} undecided"
        axes.plot(x[-1], y[-1], "x", color=style["color"], clip_on=False, label=note)
