"""One figure of a simulation: when runs stop, where the pulls go, and how often they err."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mbproof.bandit.simulation.summary import label, shown_arms
from mbproof.report.figures.style import COLOURS, Axes, EngFormatter, drawing, save

if TYPE_CHECKING:
    from mbproof.bandit.simulation.outcomes import Simulation

_MOST_STEPS = 2000


def draw(simulations: Sequence["Simulation"], kind: str = "pdf") -> bytes:
    simulations = [simulation for simulation in simulations if simulation.runs]
    with drawing(6.3, 4.8) as figure:
        axes = figure.subplot_mosaic("tt;se", width_ratios=[2, 1])
        _stopping_times(axes["t"], simulations)
        _shares(axes["s"], simulations)
        _errors(axes["e"], simulations)
        figure.legend(loc="outside upper center", ncols=5, columnspacing=1.2)
        return save(figure, kind)


def _stopping_times(axes: Axes, simulations: Sequence["Simulation"]) -> None:
    for simulation, colour in zip(simulations, COLOURS, strict=False):
        times = np.sort(simulation.stopping_times[simulation.answers >= 0])
        stopped = np.unique(np.linspace(0, len(times), _MOST_STEPS).round().astype(int))
        x = np.append(np.append(0, times)[stopped], simulation.stopping_times.max())
        y = np.append(stopped, len(times)) / simulation.runs
        axes.step(x, y, where="post", color=colour, label=label(simulation), clip_on=False)
        if simulation.undecided:
            note = f"{simulation.undecided / simulation.runs:.1%} undecided"
            axes.plot(x[-1], y[-1], "x", color=colour, clip_on=False, label=note)
    bound = simulations[0].asymptotic_bound
    if bound < 2 * max(simulation.stopping_times.max() for simulation in simulations):
        axes.axvline(bound, color="black", linestyle=":", label=r"$T^* \log(1/\delta)$")
    axes.set(xlabel="pulls $t$", ylabel=r"share of runs with $\tau \leq t$", ylim=(0, 1))
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _shares(axes: Axes, simulations: Sequence["Simulation"]) -> None:
    arms = shown_arms(simulations[0])
    places, width = np.arange(len(arms)), 0.7 / len(simulations)
    for index, (simulation, colour) in enumerate(zip(simulations, COLOURS, strict=False)):
        left = places - 0.35 + index * width
        axes.bar(left, simulation.shares[arms], width, align="edge", color=colour)
    axes.hlines(simulations[0].weights[arms], places - 0.43, places + 0.43, "black", label="$w^*$")
    axes.set_xticks(places, map(str, arms), rotation=90 if len(arms) > 12 else 0)
    axes.set(xlabel="arm", ylabel="share of pulls")


def _errors(axes: Axes, simulations: Sequence["Simulation"]) -> None:
    delta = simulations[0].rule.delta
    one_run = 1 / max(simulation.runs for simulation in simulations)
    shows_delta = delta > one_run / 1000
    bottom = 10 ** math.floor(math.log10(min(delta if shows_delta else 1, one_run) / 2))
    for place, (simulation, colour) in enumerate(zip(simulations, COLOURS, strict=False)):
        low, high = simulation.error_interval()
        axes.plot([place] * 2, [low or bottom / 10, high], "_-", color=colour, markersize=9)
        if simulation.errors:
            axes.plot(place, simulation.errors / simulation.runs, "o", color=colour, markersize=4)
    if shows_delta:
        axes.axhline(delta, color="black", linestyle="--", linewidth=1, label=r"$\delta$")
    names = [simulation.rule.threshold for simulation in simulations]
    axes.set_xticks(range(len(names)), names)
    axes.set(yscale="log", ylim=(bottom, 1), xlim=(-0.5, len(names) - 0.5))
    axes.set_ylabel("error rate, 95% interval")
