"""Simulations of one bandit under several rules, as tables and as JSON."""

import dataclasses
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mbproof.model import Model
from mbproof.model.numbers import exact_text

if TYPE_CHECKING:
    from mbproof.bandit.simulation.outcomes import Simulation

FORMAT = "mbproof-simulation"
VERSION = 1
_QUANTILES = (0.1, 0.5, 0.9, 0.99)
_MOST_ARMS_SHOWN = 20

Table = tuple[list[str], list[list[str]]]


def document(
    model: Model, simulations: Sequence["Simulation"], starts: Sequence[Sequence[Any]]
) -> dict[str, Any]:
    first = simulations[0]
    return {
        "format": FORMAT,
        "version": VERSION,
        "model": {"name": model.name, **model.to_dict()},
        "means": first.means.tolist(),
        "thetas": first.thetas.tolist(),
        "starts": [[exact_text(entry) for entry in law] for law in starts] or None,
        "seed": first.seed,
        "requested_runs": first.requested_runs,
        "weights": first.weights.tolist(),
        "characteristic_time": _number(first.characteristic_time),
        "asymptotic_bound": _number(first.asymptotic_bound),
        "results": [_result(simulation) for simulation in simulations],
    }


def identity(document: dict[str, Any]) -> list[Any]:
    """All that the results rest on, apart from the model."""
    rules = [(result["rule"], result["max_pulls"]) for result in document["results"]]
    return [*(document[key] for key in ("means", "starts", "seed", "requested_runs")), rules]


def _result(simulation: "Simulation") -> dict[str, Any]:
    return {
        "rule": dataclasses.asdict(simulation.rule),
        "guaranteed": simulation.rule.threshold != "heuristic",
        "max_pulls": simulation.max_pulls,
        "runs": simulation.runs,
        "undecided": simulation.undecided,
        "errors": simulation.errors,
        "error_interval": simulation.error_interval(),
        "mean_stopping_time": _number(simulation.mean_stopping_time),
        "standard_error": _number(simulation.standard_error),
        "quantiles": {str(level): _number(simulation.quantile(level)) for level in _QUANTILES},
        "shares": [_number(share) for share in simulation.shares.tolist()],
        "stopping_times": simulation.stopping_times.tolist(),
        "answers": simulation.answers.tolist(),
    }


def _number(value: float) -> float | str | None:
    return None if math.isnan(value) else "inf" if math.isinf(value) else value


def label(simulation: "Simulation") -> str:
    threshold = simulation.rule.threshold
    return f"{threshold} (no guarantee)" if threshold == "heuristic" else threshold


def title(model: Model, simulations: Sequence["Simulation"]) -> str:
    first = simulations[0]
    sampling = "Track-and-Stop" if first.rule.sampling == "tracking" else "Uniform sampling"
    return (
        f"{sampling} on {len(first.means):,} arms of {model.name}, "
        f"δ = {first.rule.delta:g}, seed {first.seed}"
    )


def summary_table(simulations: Sequence["Simulation"]) -> Table:
    columns = [_summary(simulation) for simulation in simulations]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    return ["threshold", *map(label, simulations)], rows


def _summary(simulation: "Simulation") -> dict[str, str]:
    rule, runs = simulation.rule, simulation.runs
    mean = simulation.stopping_times.mean() if runs else math.nan
    at_least = "over " if simulation.undecided else ""
    error = f" ± {simulation.standard_error:,.0f}" if simulation.standard_error >= 0.5 else ""
    ratio = mean / simulation.asymptotic_bound

    def pulls(time: float) -> str:
        return f"over {simulation.max_pulls:,}" if math.isinf(time) else f"{time:,.0f}"

    constants = "none"
    if rule.threshold == "paper":
        constants = f"C = {rule.constant:.6g}, α = {rule.alpha:g}"
    elif rule.threshold == "mixture":
        constants = f"Γ = {rule.spread:.6g}"
    summary = {
        "mean τ ± standard error": at_least + pulls(mean) + error,
        **{f"τ, {level:.0%} quantile": pulls(simulation.quantile(level)) for level in _QUANTILES},
        "mean τ / (T* log(1/δ))": f"{at_least}{ratio:.2f}" if ratio else "-",
        "wrong answers": f"{simulation.errors:,}",
        "error rate, exact 95% interval": "{:.2g} to {:.2g}".format(*simulation.error_interval()),
    }
    counts = {"constants": constants, "runs": f"{runs:,}", "undecided": f"{simulation.undecided:,}"}
    return counts | (summary if runs else dict.fromkeys(summary, "-"))


def shown_arms(simulation: "Simulation") -> list[int]:
    """All arms or, of very many, those with the highest means."""
    return sorted(np.argsort(-simulation.means, kind="stable")[:_MOST_ARMS_SHOWN].tolist())


def arms_table(simulations: Sequence["Simulation"]) -> Table:
    first = simulations[0]
    shares = [first.weights, *(simulation.shares for simulation in simulations)]
    rows = [
        [str(arm), f"{first.means[arm]:.10g}", f"{first.thetas[arm]:.6g}"]
        + ["-" if math.isnan(share[arm]) else f"{share[arm]:.4f}" for share in shares]
        for arm in shown_arms(first)
    ]
    return ["arm", "mean", "θ", "w*", *(f"share, {s.rule.threshold}" for s in simulations)], rows


def notes(simulations: Sequence["Simulation"]) -> list[str]:
    first = simulations[0]
    lines = ["Several arms share the highest mean, so T* is infinite and most runs never stop."]
    if math.isfinite(first.characteristic_time):
        lines = [
            f"T* = {first.characteristic_time:,.6g}. T* log(1/δ) = {first.asymptotic_bound:,.6g} "
            "is a lower bound as δ → 0, not a sample budget."
        ]
    if len(first.means) > _MOST_ARMS_SHOWN:
        lines.append(f"The {_MOST_ARMS_SHOWN} best arms are shown; the JSON has them all.")
    for simulation in simulations:
        if simulation.undecided:
            lines.append(
                f"{simulation.rule.threshold}: {simulation.undecided:,} of {simulation.runs:,} "
                f"runs were undecided at {simulation.max_pulls:,} pulls, so the mean is only a "
                "lower bound; --max-pulls raises the cap."
            )
    if any(simulation.runs < simulation.requested_runs for simulation in simulations):
        lines.append(
            f"Interrupted before all {first.requested_runs:,} runs had finished. Those cut short "
            "are left out, and tend to be the longer ones."
        )
    return lines
