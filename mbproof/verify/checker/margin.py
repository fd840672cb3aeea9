"""The margin of a claim on a grid, for its figure. Nothing is concluded from it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import sympy

from mbproof.bounds.ratio.scaled import WorkBudget
from mbproof.model import Model
from mbproof.model.precision import working_bits
from mbproof.progress import unreported
from mbproof.report.blocks import Figure
from mbproof.verify.checker.enclosing.formulas import Span
from mbproof.verify.checker.enclosing.intervals import Interval
from mbproof.verify.checker.language import START, Statement
from mbproof.verify.checker.notation import name_of
from mbproof.verify.checker.problem import BITS, Domain, Problem
from mbproof.verify.checker.proving.regions import Side

_POINTS = {1: 241, 2: 49}


@dataclass(frozen=True)
class Plot:
    """What it takes to draw a claim later. `varying` is empty if there is nothing to draw."""

    statement: Statement
    ranges: dict[str, Any]
    varying: list[str]

    def figure(self, model: Model, point: Mapping[str, Any]) -> Figure | None:
        """`point` is marked. A tail's margin is the least over its starts."""
        names = [name for name in self.varying if name != START]
        if len(names) not in _POINTS:
            return None

        def draw(figure: Any) -> None:
            from mbproof.report.figures.margin import draw_margin

            places = (point.get(name, "") for name in names)
            marked = [math.nan if isinstance(x, str) else float(x) for x in places]
            with working_bits(BITS):
                problem = Problem(
                    model, self.statement, self.ranges, None, WorkBudget(10**9), unreported
                )
                grids, margins = _margins(problem, names, marked)
            is_symbol = [r"\text" not in name_of(name).latex for name in names]
            labels = [
                f"${name_of(n).latex}$" if s else n for n, s in zip(names, is_symbol, strict=True)
            ]
            draw_margin(figure, labels, grids, margins, marked)

        caption = "The side that should be greater, less the other: negative where the claim fails."
        return Figure("margin", caption, draw, (5.2, 3.0 if len(names) == 1 else 3.9))


def _margins(problem: Problem, names: list[str], marked: list[float]) -> tuple[list[Any], Any]:
    inner = {name: Domain(domain.side) for name, domain in problem.domains.items()}
    low, high = problem.model.reward_range
    reach = 8 / float(high - low)
    grids = [
        _grid(inner[name].side, _POINTS[len(names)], reach, mark)
        for name, mark in zip(names, marked, strict=True)
    ]
    spans = [[(x, Span(Interval.of(x))) for x in grid.tolist()] for grid in grids]
    margins = np.full([len(grid) for grid in grids], np.nan)
    relation = problem.statement.relation[0] + "="
    for piece in problem.pieces(relation, problem.values, inner):
        formulas = [c.expression for c in piece.conditions]
        for index, place in enumerate(product(*spans) if piece.margin is not None else []):
            given = [piece.values[name] for name in names]
            if any(
                v.is_Integer and v != sympy.Rational(x)
                for v, (x, _) in zip(given, place, strict=True)
            ):
                continue
            box = piece.region.box | {
                problem.values[n]: s for n, (_, s) in zip(names, place, strict=True)
            }
            *conditions, margin = (
                problem.prover.bounds.over(e, box) for e in (*formulas, piece.margin)
            )
            if margin.is_bounded and all(condition.sign >= 0 for condition in conditions):
                margins.flat[index] = float(margin.low)
    return grids, margins


def _grid(side: Side, count: int, reach: float, mark: float) -> Any:
    """An infinite range is shown as far as `reach`, or a little past the marked point."""
    low, high = side.ends[0].floats[1], side.ends[1].floats[0]
    reach = max(reach, 1.5 * abs(mark) if math.isfinite(mark) else 0)
    low = low if low > -math.inf else min(-reach, high - reach)
    high = high if high < math.inf else max(reach, low + reach)
    grid = np.linspace(low, high, count)
    grid = np.round(grid) if side.is_whole else grid
    return np.unique(np.append(grid, mark) if low <= mark <= high else grid)
