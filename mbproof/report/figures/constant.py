"""The largest ratio of v_θ over θ, under the lines C* and C."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mbproof.report.figures.style import COLOURS, Axes, FuncFormatter, MaxNLocator
from mbproof.report.numbers import Rounding, number_text

# Ratios above this are drawn by their logarithm, which stays finite where they do not.
_LINEAR_LIMIT = 50
# C gets a strip of its own if it would squeeze the curve into less than this share of the height.
_LEAST_SHARE = 0.4
_NEAR: tuple[str, Rounding] = r"\approx", "nearest"
_AT_MOST: tuple[str, Rounding] = r"\leq", "up"


def draw_constant(
    figure: Any,
    thetas: Sequence[float],
    log_ratios: Sequence[float],
    inner_scale: float,
    sharp: tuple[float, float],
    peak: float,
    explicit: Any,
) -> None:
    """The curve first leaves 1 at about |θ| = `inner_scale`, and is highest at θ = `peak`.

    `sharp` encloses C*. `explicit` is C as a ball, since it may pass the floats, or None.
    """
    lower, upper = sharp
    is_bounded = upper < math.inf
    top = math.log(upper) if is_bounded else max(log_ratios)
    is_logarithmic = top > math.log(_LINEAR_LIMIT)

    def height(log: float) -> float:
        return log / math.log(10) if is_logarithmic else math.exp(min(log, 700))

    floor = height(0)
    level = height(top if explicit is None else float(explicit.log()))
    is_broken = (level - floor) * _LEAST_SHARE > height(top) - floor + 1e-9
    if is_broken:
        strip, axes = figure.subplots(2, sharex=True, height_ratios=(1, 6))
    else:
        strip = axes = figure.subplots()
    heights = list(map(height, log_ratios))
    axes.plot(thetas, heights, label=r"$\mathrm{max}_{x,y}\ v_\theta(y)/v_\theta(x)$", zorder=3)
    if is_bounded:
        sign, rounding = _NEAR if upper < 1.001 * lower else _AT_MOST
        label = rf"$C^* {sign}$ {number_text(upper, 4, rounding)}"
        axes.axhline(height(top), color=COLOURS[1], linestyle="--", label=label)
        if math.isfinite(peak):
            axes.plot(peak, height(math.log(lower)), "o", color=COLOURS[1], ms=4)
    if explicit is not None:
        shown = number_text(explicit, 4)
        place = 0.5 if is_broken else level
        strip.axhline(place, color=COLOURS[2], linestyle=":", label=rf"$C \approx$ {shown}")
        if is_broken:
            _detach(strip, shown)
    ceiling = height(top) if is_broken else max(level, height(top))
    margin = 0.06 * (ceiling - floor) or 0.1
    axes.set_ylim(floor - margin, ceiling + margin)
    if is_logarithmic:
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda power, _: f"$10^{{{power:.0f}}}$"))
    else:
        axes.ticklabel_format(axis="y", useOffset=False)
    _scale_theta(axes, max(map(abs, thetas)), inner_scale)
    lines = [*axes.lines, *strip.lines[:is_broken]]
    handles = [line for line in lines if str(line.get_label()).startswith("$")]
    figure.legend(handles=handles, loc="outside upper center", ncols=3)


def _detach(strip: Axes, label: str) -> None:
    """The gap in the vertical axis shows that the strip is not to scale."""
    strip.set_ylim(0, 1)
    strip.set_yticks([0.5], [label])
    strip.spines["bottom"].set_visible(False)
    strip.tick_params(bottom=False, which="both")
    strip.plot(
        0, 0, marker=[(-1, -0.5), (1, 0.5)], color="k", transform=strip.transAxes, clip_on=False
    )


def _scale_theta(axes: Axes, reach: float, inner_scale: float) -> None:
    """Linear, unless the curve moves on scales of θ that lie far apart."""
    axes.set_xlabel(r"$\theta$")
    axes.margins(x=0)
    if reach > 300 * inner_scale:
        axes.set_xscale("asinh", linear_width=inner_scale)
        powers = np.arange(math.floor(math.log10(reach)), math.log10(3 * inner_scale), -1)
        powers = powers[:: -(-len(powers) // 4)]
        ticks = {0.0: "$0$"} | {
            sign * 10.0**power: f"${'-' * (sign < 0)}10^{{{power:.0f}}}$"
            for power in powers
            for sign in (-1, 1)
        }
        axes.set_xticks(list(ticks), list(ticks.values()))
        axes.minorticks_off()
        axes.set_xlabel(r"$\theta$ (logarithmic away from 0)")
