"""Simulations of one bandit under several rules, side by side: as blocks and as JSON."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mbproof.bandit.rule import INTERVALS, name_of
from mbproof.bandit.simulation.outcomes import Simulation
from mbproof.errors import counted
from mbproof.files.writing import strict_json
from mbproof.inference.decision import SelectionGoal
from mbproof.model import Model
from mbproof.model.numbers import exact_text
from mbproof.report.blocks import Block, Bullets, Figure, Math, Paragraph, Table
from mbproof.report.numbers import number, number_text
from mbproof.report.printable import Printable

FORMAT = "mbproof-simulation"
VERSION = 1
_QUANTILES = (0.1, 0.5, 0.9, 0.99)
_MOST_ARMS_SHOWN = 8
_NOTHING = Math("-", "-")


class Race(tuple[Simulation, ...], Printable):
    """A `Simulation` for each rule, all on the same rewards. Each is compared with the first.

    It is a tuple, and prints as the tables of `mbproof simulate`.

    Attributes
    ----------
    labels : list of str
        A name for each rule.
    figure
        `figure.image("png")` gives the bytes of the command's figure; "pdf" and "svg" work too.

    Examples
    --------
    >>> model = load("two_state")
    >>> rules = [make_rule(model, 0.1, threshold=name) for name in ("paper", "mixture")]
    >>> paper, mixture = race = simulate_rules(model, rules, means=[0.7, 0.4], runs=20)
    >>> race.labels, mixture.difference(paper).upper < 0
    (['tracking+paper', 'tracking+mixture'], True)
    """

    __slots__ = ()

    @property
    def labels(self) -> list[str]:
        """Each rule by its sampling and its threshold, numbered if two would read the same."""
        names = [
            INTERVALS
            if s.rule.threshold == INTERVALS
            else "+".join(
                name_of(x).removeprefix("function:") for x in (s.rule.sampling, s.rule.threshold)
            )
            for s in self
        ]
        distinct = len(set(names)) == len(names)
        return names if distinct else [f"{name} ({place})" for place, name in enumerate(names, 1)]

    def describe(self) -> list[Block]:
        """The rules' stopping times and errors, where their pulls went, and notes."""
        first = self[0]
        deltas = " or ".join(dict.fromkeys(number_text(found.rule.delta) for found in self))
        each = " of each rule on the same rewards" if len(self) > 1 else ""
        title = (
            f"{counted(first.requested_runs, 'run')}{each}: "
            f"{len(first.means):,} arms, δ = {deltas}, seed {first.seed}."
        )
        blocks: list[Block] = [Paragraph(title), self._rules_table(), self._arms_table()]
        figures = [self.figure] if any(found.runs for found in self) else []
        return [*blocks, Bullets(self._notes()), *figures]

    @property
    def figure(self) -> Figure:
        """When the runs stop, the paired differences, and the error rates."""

        def draw(figure: Any) -> None:
            from mbproof.report.figures.race import Entrant, draw_race

            entrants = [
                Entrant(
                    label,
                    np.where(found.is_undecided, np.inf, found.stopping_times),
                    found.max_pulls,
                    found.difference(self[0]),
                    (found.errors / found.runs, *found.error_interval()),
                    found.rule.delta,
                    not found.why_unproved,
                )
                for label, found in zip(self.labels, self, strict=True)
                if found.runs
            ]
            draw_race(figure, entrants, self[0].asymptotic_bound)

        caption = "Stopping times, their differences from the first rule's, and error rates."
        return Figure("race", caption, draw, (6.3, 3.3 + 0.22 * min(len(self), 60)))

    def _rules_table(self) -> Table:
        columns = ["rule", "mean τ", "difference", "median", "90%", "wrong", "error rate"]
        rows: list[list[str | Math]] = []
        for label, found in zip(self.labels, self, strict=True):
            label += " (no guarantee)" * bool(found.why_unproved)
            if not found.runs:
                rows.append([label, *[_NOTHING] * (len(columns) - 1)])
                continue
            mean = _pulls(found.stopping_times.mean(), found.standard_error, found.undecided > 0)
            change, lower, upper = found.difference(self[0])
            compared = found is not self[0] and not math.isnan(upper)
            difference = _pulls(change, (upper - lower) / 2) if compared else _NOTHING
            times = map(found.quantile, (0.5, 0.9))
            quantiles = [_pulls(min(t, found.max_pulls), over=math.isinf(t)) for t in times]
            low, high = found.error_interval()
            rate = f"{number_text(low, 2, 'down')} to {number_text(high, 2, 'up')}"
            rows.append([label, mean, difference, *quantiles, number(found.errors), rate])
        if len(self) == 1:
            del columns[2], rows[0][2]
        return Table(columns, rows)

    def _arms_table(self) -> Table:
        first = self[0]
        worse = first.means if first.goal.minimize else -first.means
        arms = np.sort(np.argsort(worse, kind="stable")[:_MOST_ARMS_SHOWN])
        lines = [("mean", first.means, 10), ("θ", first.thetas, 6), ("w*", first.weights, 3)]
        lines += [(f"share, {x}", s.shares, 3) for x, s in zip(self.labels, self, strict=True)]
        rows: list[list[str | Math]] = [
            [name, *(number(value, digits) for value in values[arms])]
            for name, values, digits in lines
            if not np.isnan(values).any()
        ]
        return Table(["arm", *map(str, arms)], rows)

    def _notes(self) -> list[str]:
        first = self[0]
        notes = [
            "τ is the number of pulls: its mean ± one standard error, and two quantiles. "
            "The error rate is an exact 95% interval."
        ]
        if len(self) > 1:
            notes[0] += " A difference is from the first rule, run by run, with its 95% interval."
        if (goal := first.goal) != SelectionGoal():
            extreme = "lowest" if goal.minimize else "highest"
            wanted = f"the {goal.top} {extreme} means" if goal.top > 1 else f"the {extreme} mean"
            notes.append(
                f"A run seeks {wanted}{f', to within {number(goal.epsilon)}' * bool(goal.epsilon)}."
            )
        if math.isinf(first.characteristic_time):
            notes.append("Arms tie for the best, so T* is infinite and most runs never stop.")
        elif not math.isnan(first.characteristic_time):
            notes.append(
                f"T* = {number(first.characteristic_time)}. T* log(1/δ) = "
                f"{number(first.asymptotic_bound)} is a lower bound as δ → 0, not a sample budget."
            )
        if len(first.means) > _MOST_ARMS_SHOWN:
            notes.append(f"The {_MOST_ARMS_SHOWN} best arms are shown.")
        for label, found in zip(self.labels, self, strict=True):
            rule = found.rule
            if rule.kind.field:
                notes.append(f"The {rule.threshold} threshold has {rule.kind.settings(rule)}.")
            if rule.threshold == INTERVALS:
                notes.append(
                    "The rule intervals is BestArm, which is told no transition matrix. Its tests "
                    "of order and drift, which these arms satisfy, are paid for but not run."
                )
            if found.why_unproved:
                notes.append(f"The error is not proved to be at most δ: {found.why_unproved}.")
            if found.undecided:
                notes.append(
                    f"{label}: {found.undecided:,} of {found.runs:,} runs were undecided at "
                    f"{found.max_pulls:,} pulls, so the mean is only a lower bound. "
                    "--max-pulls raises the cap."
                )
        if any(found.runs < found.requested_runs for found in self):
            counts = ", ".join(f"{found.runs:,}" for found in self)
            notes.append(
                f"Interrupted: the runs that finished number {counts}. Those cut short are left "
                "out, and tend to be the longer ones."
            )
        return list(dict.fromkeys(notes))

    def document(self, model: Model, starts: Sequence[Sequence[Any]]) -> dict[str, Any]:
        """The JSON of `mbproof simulate`."""
        first = self[0]
        return {
            "format": FORMAT,
            "version": VERSION,
            "model": {"name": model.name, **model.to_dict()},
            "means": first.means.tolist(),
            "thetas": list(map(_number, first.thetas.tolist())),
            "starts": [[exact_text(entry) for entry in law] for law in starts] or None,
            "goal": vars(first.goal),
            "seed": first.seed,
            "requested_runs": first.requested_runs,
            "weights": list(map(_number, first.weights.tolist())),
            "characteristic_time": _number(first.characteristic_time),
            "asymptotic_bound": _number(first.asymptotic_bound),
            "results": [_result(found, first) for found in self],
        }


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a simulation. `simulations` holds the runs that had finished, for each rule."""

    def __init__(self, simulations: Race) -> None:
        super().__init__()
        self.simulations = simulations


def _pulls(value: float, error: float = 0.0, over: bool = False) -> Math:
    """A number of pulls, with a decimal where its error is that small."""
    decimals = int(0 < error < 5)
    text = f"{value:,.{decimals}f}" + (f" ± {error:,.{decimals}f}" if error > 0 else "")
    latex = text.replace(",", "{,}").replace("±", r"\pm")
    return Math("over " * over + text, "> " * over + latex)


def _result(found: Simulation, first: Simulation) -> dict[str, Any]:
    difference = found.difference(first)._asdict()
    return {
        "rule": found.rule.to_dict(),
        "guaranteed": found.why_unproved is None,
        "max_pulls": found.max_pulls,
        "runs": found.runs,
        "undecided": found.undecided,
        "errors": found.errors,
        "error_interval": found.error_interval(),
        "mean_stopping_time": _number(found.mean_stopping_time),
        "standard_error": _number(found.standard_error),
        "difference": {name: _number(value) for name, value in difference.items()},
        "quantiles": {str(level): _number(found.quantile(level)) for level in _QUANTILES},
        "shares": list(map(_number, found.shares.tolist())),
        "stopping_times": found.stopping_times.tolist(),
        "answers": found.answers.tolist(),
    }


def _number(value: float) -> Any:
    return None if math.isnan(value) else strict_json(value)
