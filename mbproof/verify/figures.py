"""The figures of a verification, each drawn from one claim's finding."""

import math
from collections.abc import Callable
from itertools import groupby
from operator import itemgetter
from typing import Any

from mbproof.bounds.ratio.figure import constant_figure
from mbproof.bounds.sharp import constants
from mbproof.bounds.study_figure import tail_figure
from mbproof.report.figures.style import COLOURS, EngFormatter, LogLocator, drawing, save
from mbproof.report.verdict import Verdict
from mbproof.verify.claims import Verification
from mbproof.verify.claims.strategy import ALPHA

Rows = tuple[tuple[Any, ...], ...]

_CURVE_STATES = 30


def figures_of(found: Verification) -> dict[str, bytes]:
    """PDFs by the name of the claim."""
    figures, is_small = {}, found.model.size <= _CURVE_STATES
    for finding in found.findings:
        if finding.name in _FROM_TABLES and finding.table and finding.table.rows:
            figures[finding.name] = _FROM_TABLES[finding.name](finding.table.rows)
        elif finding.study is not None:
            figures[finding.name] = tail_figure(finding.study, ["pdf"])["pdf"]
        elif finding.name == "lemma-11" and finding.verdict is Verdict.CERTIFIED and is_small:
            figures[finding.name] = constant_figure(found.model, constants(found.model))
    return figures


def _tightest_tails(rows: Rows) -> bytes:
    with drawing(6.3, 2.4) as figure:
        axes = figure.subplots()
        for index, (theta, curve) in enumerate(groupby(rows, itemgetter(0))):
            _, steps, means, ratios = zip(*curve, strict=True)
            style = ("o-", "s--", "^:")[index % 3]
            axes.plot(
                means, ratios, style, ms=2.5, linewidth=0.9, label=f"θ = {theta.replace('-', '−')}"
            )
        axes.axhline(1, color="black", linewidth=1)
        axes.set(xlabel=rf"mean $\mu$, at $n = {steps[0]}$", ylabel="tail / bound")
        if max(row[-1] for row in rows) > 0:
            axes.set_yscale("log", nonpositive="mask")
        figure.legend(loc="outside right center")
        return save(figure)


def _sample_complexity(rows: Rows) -> bytes:
    with drawing(6.3, 3.1) as figure:
        axes = figure.subplots()
        for threshold, curve in groupby(rows, itemgetter(0)):
            _, deltas, _, ratios, margins = zip(*curve, strict=True)
            powers = [round(-math.log10(delta)) for delta in deltas]
            label = (
                "the paper’s threshold" if threshold == "paper" else "the mixture threshold (ours)"
            )
            axes.errorbar(powers, ratios, margins, fmt="o-", markersize=3, capsize=2, label=label)
        levels = {1: "1", 2: "2", float(4 * ALPHA): r"$4\alpha$"}
        for level in levels:
            axes.axhline(level, color="0.4", linestyle="--", linewidth=0.8)
        axes.set(xscale="log", yscale="log", xlabel=r"$\delta$")
        axes.set_ylabel(r"$\mathrm{E}\,\tau \,/\, (T^* \log(1/\delta))$")
        top = axes.get_ylim()[1]
        levels |= {tick: str(tick) for tick in (10, 20, 50, 100, 1000) if tick < top}
        axes.set_yticks(list(levels), list(levels.values()))
        axes.set_xticks(powers, [f"$10^{{-{power}}}$" for power in powers])
        axes.minorticks_off()
        figure.legend(loc="outside upper center", ncols=2)
        return save(figure)


def _pull_shares(rows: Rows) -> bytes:
    with drawing(6.3, 2.1) as figure:
        axes = figure.subplots()
        pulls, distances, margins = zip(*rows, strict=True)
        axes.errorbar(pulls, distances, margins, fmt="o-", markersize=3, capsize=2, c=COLOURS[0])
        axes.set(xscale="log", xlabel="mean number of pulls", ylabel="distance from $w^*$")
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.minorticks_off()
        return save(figure)


_FROM_TABLES: dict[str, Callable[[Rows], bytes]] = {
    "theorem-2": _tightest_tails,
    "pointwise-bound": _tightest_tails,
    "theorem-3": _sample_complexity,
    "pull-shares": _pull_shares,
}
