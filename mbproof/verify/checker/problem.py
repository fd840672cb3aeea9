"""A claim on a model, with every variable's range, cut into pieces on which it is continuous."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from math import prod
from typing import Any

import sympy

from mbproof.bounds.ratio.scaled import WorkBudget
from mbproof.errors import InputError, quoted, require_at_most
from mbproof.exact.ring import Expr
from mbproof.files.syntax import NAME
from mbproof.model import Model
from mbproof.model.numbers import Exact, exact_text, to_exact, to_sympy
from mbproof.progress import Progress
from mbproof.verify.checker.enclosing.formulas import Bounds
from mbproof.verify.checker.language import (
    CONSTANTS,
    FUNCTIONS,
    START,
    TAILS,
    Node,
    Range,
    Statement,
    mistake,
    nearest,
    read_expression,
    read_range,
)
from mbproof.verify.checker.meaning import Condition, Meaning, Undefined
from mbproof.verify.checker.notation import formula
from mbproof.verify.checker.proving.regions import Region, Side
from mbproof.verify.checker.proving.search import Prover
from mbproof.verify.checker.proving.shapes import INFINITIES, Shapes
from mbproof.verify.checker.terms import Tail, ThetaOf, model_at

BITS = 128
MAX_VARIABLES = 8
_MAX_LISTED = 2000
# A number or a symbol for each name.
Values = dict[str, Expr]


@dataclass(frozen=True)
class Domain:
    """A side, and those of its ends that belong to the range as well."""

    side: Side
    ends: tuple[Expr, ...] = ()


@dataclass(frozen=True)
class Piece:
    """Part of the range, where `values` hold. `margin` is None if `failure` leaves it undefined."""

    values: Values
    region: Region
    margin: Expr
    conditions: tuple[Condition, ...] = ()
    failure: str = ""


class Problem:
    """Use it at `BITS` bits. `best` names a constant that is given a value later."""

    def __init__(
        self,
        model: Model,
        statement: Statement,
        given: Mapping[str, Any],
        best: str | None,
        budget: WorkBudget,
        progress: Progress,
    ) -> None:
        self.statement, self.best, self.budget, self._progress = statement, best, budget, progress
        self.ranges = {str(name): read_range(str(name), value) for name, value in given.items()}
        self._require_known_names(model)
        self.given_parameters = [name for name in self.ranges if name in model.symbols]
        self.fixed = self._fixed_parameters(model)
        self.model = model_at(model, self.fixed)
        self.prover_at = cache(self._prover_at)
        self.prover = prover = self.prover_at((), BITS)
        self.values: Values = {name: to_sympy(value) for name, value in self.fixed.items()}
        self.values |= self.model.symbols
        self._infer_ranges()
        self.domains: dict[str, Domain] = {}
        for name, extent in self.ranges.items():
            self._add_variable(name, extent)
        self.free_parameters = [name for name in self.model.symbols if name not in self.ranges]
        self.domains |= {name: self._stochastic_domain(name) for name in self.free_parameters}
        require_at_most("variables", len(self.domains), MAX_VARIABLES, "give some a single value")
        region = self.region(self.domains)
        prover.generic = region.generic
        prover.whole_variables = {x for x, side in region.box.items() if side.is_whole}
        ends = [end for side in region.box.values() for end in (side.low, side.high)]
        ends = [end for end in ends if end not in INFINITIES]
        if prover.bounds.family.is_usable:
            middle = (prover.shapes.end(-1) + prover.shapes.end(1)) / 2
            # On two states the variance peaks at the middle mean.
            ends += [middle, ThetaOf(middle, *prover.shapes.parameters)][: 1 + (model.size == 2)]
        prover.landmarks = list(dict.fromkeys([sympy.S.Zero, *ends]))

    def region(self, domains: Mapping[str, Domain]) -> Region:
        box = {self.values[name]: domain.side for name, domain in domains.items()}
        free = {self.values[name] for name in self.free_parameters}
        entries = self.prover.shapes.entries
        return Region(box, tuple(e for e in entries if free >= e.free_symbols <= box.keys()))

    def pieces(self, relation: str, values: Values, domains: dict[str, Domain]) -> Iterator[Piece]:
        """An end of a range is a piece of its own unless the claim extends to it by continuity."""
        for name in self._listed(relation, domains):
            side, rest = domains[name].side, {k: d for k, d in domains.items() if k != name}
            for value in range(side.low, side.high + 1):
                yield from self.pieces(relation, values | {name: sympy.Integer(value)}, rest)
            return
        region, meaning = self.region(domains), Meaning(self.prover, values)
        try:
            meaning.require_stochastic([self.values[name] for name in self.free_parameters])
            left, right = meaning.of(self.statement.left), meaning.of(self.statement.right)
        except Undefined as error:
            yield Piece(values, region, None, failure=str(error))
            return
        margin, over = meaning.margin(left, relation, right), self.prover.bounds.over
        formulas = [margin, *(condition.expression for condition in meaning.conditions)]
        tails = [tail for e in formulas for tail in self.prover.shapes.parts(e, Tail)]
        for tail in tails:
            longest = over(tail.args[1], region.box).floats[1]
            self.prover.bounds.tails(int(tail.args[0])).require_affordable(int(min(longest, 1e30)))
        singular = [c.expression for c in meaning.conditions if c.strict]
        singular = [e for e in singular if over(e, region.box).sign <= 0]
        if relation in ("<", ">"):
            singular.append(margin)
        for name, domain in domains.items():
            if domain.ends and any(e.has(values[name]) for e in (*singular, *tails)):
                yield from self.pieces(relation, values, domains | {name: Domain(domain.side)})
                rest = {other: d for other, d in domains.items() if other != name}
                for end in domain.ends:
                    yield from self.pieces(relation, values | {name: end}, rest)
                return
        yield Piece(values, region, margin, tuple(dict.fromkeys(meaning.conditions)))

    def contains(self, name: str, value: Expr) -> bool:
        """Whether the value is surely in that variable's range."""
        domain = self.domains[name]
        side, sign = domain.side, Meaning(self.prover, self.values).sign
        if side.is_whole:
            return bool(value.is_Integer and side.low <= value <= side.high)
        return all(
            end in INFINITIES or sign(inward * (value - end)) in (1, int(end not in domain.ends))
            for end, inward in ((side.low, 1), (side.high, -1))
        )

    def _listed(self, relation: str, domains: Mapping[str, Domain]) -> list[str]:
        """Whole variables that are taken one value at a time: indices, and all of an identity."""
        calls = [node for node in self.statement.walk() if node.kind not in TAILS]
        names = {part.text for node in calls for index in node.indices for part in index.walk()}
        sides = {name: d.side for name, d in domains.items() if d.side.is_whole}
        counts = {name: side.high - side.low + 1 for name, side in sides.items()}
        if relation == "==" and prod(counts.values()) <= _MAX_LISTED:
            return list(sides)
        listed = [name for name in sides if name in names]
        if prod(counts[name] for name in listed) > _MAX_LISTED:
            raise InputError(f"the indices take more than the limit of {_MAX_LISTED:,} values")
        return listed

    def _prover_at(self, values: tuple[tuple[str, Exact], ...], bits: int) -> Prover:
        model = model_at(self.model, dict(values))
        return Prover(Bounds(model, self.budget), Shapes(model), self._progress)

    def _require_known_names(self, model: Model) -> None:
        statement, best = self.statement, self.best
        used = {node.text for node in statement.walk() if node.kind == "name"}
        if not isinstance(best, str | None):
            raise InputError(f"best is the name of a constant, not {quoted(best)}")
        declared = [*self.ranges, *([] if best is None else [best])]
        known = [*declared, *model.symbols, *CONSTANTS]
        # A range that goes unused suggests a slip, which a default range would hide.
        if {*declared} <= {*used, *model.symbols}:
            known += statement.roles()
        known += [START] * (statement.roles().get(START) == "i")
        for name in (*statement.roles(), best):
            if name in model.symbols and name in used:
                place = next(node.place for node in statement.walk() if node.text == name)
                message = (
                    f"the names clash: {name} is a parameter of the model; rename the variable"
                )
                raise mistake(
                    statement.text, place, f"{message}, or write 1*{name} for the parameter"
                )
        for node in statement.walk():
            if node.kind == "name" and node.text not in known:
                hint = nearest(node.text, [*known, *(f"{name}(…)" for name in FUNCTIONS)])
                hint = f"{hint} Or" if hint else ";"
                message = f"{quoted(node.text)} is unknown{hint} give it a range with --for"
                raise mistake(statement.text, node.place, message)
            for index in (index.text for index in node.indices if index.kind == "number"):
                if not (index.isdigit() and int(index[:9]) < model.size):
                    message = f"the states are 0 to {model.size - 1}, so there is no state {index}"
                    raise mistake(statement.text, node.place, message)
        for name in declared:
            if not NAME.fullmatch(name):
                raise InputError(
                    f"{quoted(name)} cannot name a variable; use letters, digits and _"
                )
            if name not in used and name not in model.symbols:
                hint = nearest(name, sorted({*used, *model.symbols}))
                raise InputError(f"{quoted(name)} is neither in the claim nor a parameter{hint}")
        if best in (*self.ranges, *model.symbols):
            raise InputError(f"{best} is sought as the best constant, so it can have no range")
        if best and statement.relation == "==":
            raise InputError("a best constant belongs to an inequality, not to an identity")

    def _fixed_parameters(self, model: Model) -> dict[str, Exact]:
        """An identity is about all values of the parameters, and an inequality about their own."""
        nodes = self.statement.walk()
        uses_means = any("m" in FUNCTIONS.get(node.kind, "x")[0] for node in nodes)
        suprema = {CONSTANTS.get(node.text) for node in nodes} & {"C*", "Γ"} and model.size > 2
        is_general = self.statement.relation == "==" and not suprema
        is_general &= not any(node.kind in TAILS for node in nodes)
        fixed = {}
        for name, symbol in model.symbols.items():
            extent, is_reward = self.ranges.get(name), any(f.has(symbol) for f in model.f)
            may_vary = is_general and not (is_reward and uses_means)
            if extent and extent.low and _is_one_value(extent):
                fixed[name] = to_exact(formula(extent.low).plain)
                del self.ranges[name]
            elif extent and is_reward and not may_vary:
                raise InputError(
                    f"{name} is in the rewards, so here it takes one value, not a range"
                )
            elif not (extent or may_vary):
                if model.parameters[name] is None:
                    raise InputError(f"parameter {name} has no value; give it one, or a range")
                fixed[name] = model.parameters[name]
        return fixed

    def _infer_ranges(self) -> None:
        """A name that is a whole argument ranges over all that the argument can be."""
        for name, role in self.statement.roles().items():
            if name in self.ranges and role in "ni":
                self.ranges[name] = replace(self.ranges[name], is_whole=True)
            if name in (*self.ranges, *self.values, self.best) or name in CONSTANTS:
                continue
            if role == "n":
                raise InputError(f"give {name} a range, as in --for {name}=1..200")
            ends = self.model.mean_range if role == "m" else ("-inf", "inf")
            text = "{}:{}".format(
                *(end if isinstance(end, str) else exact_text(end) for end in ends)
            )
            self.ranges[name] = read_range(name, range(self.model.size) if role == "i" else text)

    def _add_variable(self, name: str, extent: Range) -> None:
        low, high = self._end(name, extent.low, -1), self._end(name, extent.high, 1)
        if extent.is_whole:
            if not all(end.is_Integer or end in INFINITIES for end in (low, high)):
                raise InputError(f"{name} takes whole numbers, so the ends of its range must be")
            low, high = low + int(extent.is_open[0]), high - int(extent.is_open[1])
            shown = [read_expression(str(end)) if end.is_Integer else None for end in (low, high)]
            extent = self.ranges[name] = Range(shown[0], shown[1], is_whole=True)
        is_bounded = low not in INFINITIES and high not in INFINITIES
        order = Meaning(self.prover, self.values).sign(high - low) if is_bounded else 1
        if order == 0 and not any(extent.is_open):
            self.values[name], self.ranges[name] = low, Range(extent.low, extent.low)
            return
        if order != 1:
            raise InputError(f"the range of {name} is empty; put its lower end first")
        side = self.prover.sides.between(low, high, extent.is_whole)
        ends = [
            end for end, is_open in zip((low, high), extent.is_open, strict=True) if not is_open
        ]
        closed = tuple(end for end in ends if end not in INFINITIES and not extent.is_whole)
        self.domains[name] = Domain(side, closed)
        self.values.setdefault(name, sympy.Symbol(name))

    def _end(self, name: str, end: Node | None, side: int) -> Expr:
        if end is None:
            return side * sympy.oo
        names = {node.text for node in end.walk() if node.kind == "name"}
        try:
            if names <= {*self.values, *CONSTANTS} - self.domains.keys():
                value = Meaning(self.prover, self.values).of(end)
                if value == -side * sympy.oo:
                    raise InputError(f"the range of {name} is empty; put its lower end first")
                if not value.free_symbols:
                    return value
        except Undefined as error:
            raise InputError(f"an end of the range of {name} is undefined: {error}") from None
        raise InputError(f"the range of {name} must have constant ends, not {quoted(formula(end))}")

    def _stochastic_domain(self, name: str) -> Domain:
        """Holds every value that keeps the entries of P positive."""
        symbol, low, high = self.values[name], -sympy.oo, sympy.oo
        for entry in self.prover.shapes.entries:
            rest, term = entry.as_independent(symbol, as_Add=True)
            slope, factor = term.as_coeff_Mul()
            if factor == symbol and rest.is_Rational:
                low = max(low, -rest / slope) if slope > 0 else low
                high = min(high, -rest / slope) if slope < 0 else high
        return Domain(self.prover.sides.between(low, high))


def _is_one_value(extent: Range) -> bool:
    ends = [end and formula(end).plain for end in (extent.low, extent.high)]
    return ends[0] == ends[1] and not any(extent.is_open)
