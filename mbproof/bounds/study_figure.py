"""The figure of a tail study: the tail and its bounds over n, and how far apart they are."""

from collections.abc import Iterable
from math import nan
from typing import Any

import numpy as np
from flint import arb

from mbproof.bounds.routes.chain import MAX_STEPS
from mbproof.bounds.study import Study
from mbproof.bounds.study_text import short, start_text
from mbproof.model.numbers import Exact, to_ball
from mbproof.model.precision import working_bits
from mbproof.precise.digits import Real, ball_of
from mbproof.report.figures.style import COLOURS, drawing, plain, save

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


def tail_figure(study: Study, kinds: Iterable[str]) -> dict[str, bytes]:
    """The figure in each of these file formats. Heights are logarithms, so nothing underflows."""
    planned = study.plan and study.plan.by_bound.get(study.plan.best_bound or "")
    last = min(MAX_STEPS, max(10, study.n or 100, (planned or 0) * 5 // 4))
    tails = {n: _log10(tail) for n, tail in study.curve(last).items()}
    with drawing(7.4, 3.7) as figure:
        # Automatic layout and typeset mathematics would each cost more than the drawing itself.
        figure.set_layout_engine("none")
        heights, ratios = figure.subplots(1, 2)
        heights.plot(*_columns(tails), "o", color="black", markersize=2.5, label="exact tail")
        places = sorted({int(n) for n in np.linspace(1, last, 150)})
        for key, bound in study.bounds.items():
            if bound.applies:
                style = dict(zip(("color", "linestyle"), _STYLES[key], strict=True))
                values = [min(0.0, _log10(bound.at(n))) for n in places]
                heights.plot(places, values, label=bound.name, **style)
                excess = {n: _log10(bound.at(n)) - tail for n, tail in tails.items()}
                ratios.plot(*_columns(excess), **style)
        if study.plan is not None:
            heights.axhline(_log10(study.plan.delta), color="0.5", linewidth=0.7, label="δ")
        _label(heights, ratios, study, last)
        margin = 0.07 + 0.01 * len(f"{heights.get_ylim()[0]:.0f}")
        heights.set_position((margin, 0.26, 0.58 - margin, 0.66))
        ratios.set_position((0.67, 0.26, 0.3, 0.66))
        figure.legend(loc="lower center", ncols=5, columnspacing=1.2)
        return {kind: save(figure, kind) for kind in kinds}


def _label(heights: Any, ratios: Any, study: Study, last: int) -> None:
    sign = "≤" if study.lower else "≥"
    heights.set_title(
        f"{plain(study.model.name)} at θ = {plain(short(study.theta))}, "
        f"from {plain(start_text(study))}",
        fontsize=10,
    )
    heights.set_ylabel(f"Pr(average of n rewards {sign} {plain(short(study.mean))})")
    ratios.set_ylabel("bound / exact tail")
    # The bounds with a poorer rate leave this panel, so that the others can be told apart.
    peaks = sorted(np.nanmax([0, *line.get_ydata()]) for line in ratios.lines) or [0]
    ratios.set_ylim(0, min(max(1, 1.05 * peaks[-1]), 2 * peaks[0] + 4))
    for axes in (heights, ratios):
        axes.set(xlabel="n", xlim=(0, 1.01 * last))
        axes.locator_params(axis="x", nbins=4, integer=True)
        axes.locator_params(axis="y", integer=True)
        axes.yaxis.set_major_formatter(lambda power, _: _power_of_ten(power))


def _power_of_ten(power: float) -> str:
    return f"1e{power:.15g}".replace("-", "\N{MINUS SIGN}") if power else "1"


def _columns(points: dict[int, float]) -> tuple[list[int], list[float]]:
    return list(points), list(points.values())


def _log10(value: Exact | Real) -> float:
    """NaN for 0, which Matplotlib leaves out."""
    with working_bits(96):
        ball = ball_of(value) if hasattr(value, "_mpf_") else to_ball(value)
        return nan if ball.is_zero() else float(ball.log() / arb(10).log())
