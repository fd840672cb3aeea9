"""The figure of a tail study: the tail and its bounds over n, and how far apart they are."""

from typing import Any

import numpy as np

from mbproof.report.figures.style import COLOURS, plain

# The logarithm to base 10 of a probability after each n, so that nothing underflows.
Curve = dict[int, float]

_STYLES = {
    "explicit": (COLOURS[5], "-"),
    "sharp": (COLOURS[0], "-"),
    "pointwise": (COLOURS[1], (0, (4, 2))),
    "gillman": (COLOURS[3], ":"),
    "lezaud": (COLOURS[3], "-."),
    "leon_perron": (COLOURS[2], ":"),
    "fan_jiang_sun": (COLOURS[2], "-."),
    "types": (COLOURS[4], "-"),
}


def draw_tail(
    figure: Any,
    tails: Curve,
    bounds: dict[tuple[str, str], Curve],
    log_delta: float | None,
    setting: tuple[str, str, str],
    event: str,
) -> None:
    """`bounds` is by key and name; `setting` is the model's name, θ and the start."""
    # Automatic layout and typeset mathematics would each cost more than the drawing itself.
    figure.set_layout_engine("none")
    heights, ratios = figure.subplots(1, 2)
    heights.plot(list(tails), list(tails.values()), "ko", markersize=2.5, label="exact tail")
    for (key, name), logs in bounds.items():
        style = dict(zip(("color", "linestyle"), _STYLES[key], strict=True))
        heights.plot(list(logs), np.minimum(0, list(logs.values())), label=name, **style)
        ratios.plot(list(tails), [logs[n] - tail for n, tail in tails.items()], **style)
    if log_delta is not None:
        heights.axhline(log_delta, color="0.5", linewidth=0.7, label="δ")
    heights.set_title("{} at θ = {}, from {}".format(*map(plain, setting)), fontsize=10)
    heights.set_ylabel(f"Pr(average of n rewards {plain(event)})")
    ratios.set_ylabel("bound / exact tail")
    last = max(max(curve, default=1) for curve in (tails, *bounds.values()))
    # The bounds with a poorer rate leave this panel, so that the others can be told apart.
    peaks = sorted(np.nanmax([0, *line.get_ydata()]) for line in ratios.lines) or [0]
    ratios.set_ylim(0, min(max(1, 1.05 * peaks[-1]), 2 * peaks[0] + 4))
    for axes in (heights, ratios):
        axes.set(xlabel="n", xlim=(0, 1.01 * last))
        axes.locator_params(axis="x", nbins=4, integer=True)
        axes.locator_params(axis="y", integer=True)
        axes.yaxis.set_major_formatter(lambda power, _: _power_of_ten(power))
    margin = 0.07 + 0.01 * len(f"{heights.get_ylim()[0]:.0f}")
    heights.set_position((margin, 0.26, 0.58 - margin, 0.66))
    ratios.set_position((0.67, 0.26, 0.3, 0.66))
    figure.legend(loc="lower center", ncols=5, columnspacing=1.2)


def _power_of_ten(power: float) -> str:
    return f"1e{power:.15g}".replace("-", "\N{MINUS SIGN}") if power else "1"
