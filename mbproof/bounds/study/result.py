"""The answer to one question about a tail, and how it describes itself."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from math import nan
from typing import Any

import mpmath

from mbproof.bounds.routes.chain import MAX_STEPS, STATIONARY, TailChain
from mbproof.bounds.routes.enclosure import TailEnclosure
from mbproof.bounds.routes.lattice import Event
from mbproof.bounds.tail_bounds import TailBound
from mbproof.bounds.tail_planning import MIN_DELTA, float_tails
from mbproof.bounds.tails import Tail, tail_probability
from mbproof.errors import InputError
from mbproof.model import Model
from mbproof.model.loading import settings_of
from mbproof.model.numbers import Exact, exact_text, to_ball
from mbproof.model.precision import working_bits
from mbproof.precise.digits import Real, ball_of
from mbproof.progress import unreported
from mbproof.report.blocks import Block, Figure, Heading, Math, Paragraph, Table, Text, Verbatim
from mbproof.report.numbers import interval, number, number_text
from mbproof.report.printable import Printable

_CURVE_POINTS = 40
_CURVE_EFFORT = 0.003
_WALK_WORK = 5e8
_TABLE_DIGITS = 4
_SHORT_FRACTION = 10**20


@dataclass(frozen=True)
class Plan:
    """The n from which each bound, and the tail itself, is at most δ.

    Attributes
    ----------
    delta : Fraction or SymPy constant
    by_bound : dict
        For each bound that applies, its n, or None if that is past 10¹⁸.
    by_tail : int or None
        The n for the tail itself, unless `why_no_tail` gives a reason.
    is_least : bool
        Whether the tail is proved to exceed δ at the n before `by_tail`.
    why_no_tail : str or None
    """

    delta: Exact
    by_bound: dict[str, int | None]
    by_tail: int | None = None
    is_least: bool = False
    why_no_tail: str | None = None

    @property
    def best_bound(self) -> str | None:
        """The key of the bound that needs the fewest steps."""
        planned = {key: steps for key, steps in self.by_bound.items() if steps}
        return min(planned, key=planned.__getitem__, default=None)

    @property
    def steps(self) -> int | None:
        """The fewest steps that are proved to be enough."""
        return self.by_tail or self.by_bound.get(self.best_bound or "")


@dataclass(frozen=True)
class Study(Printable):
    """A tail beside its bounds, as `study_tail` returns it. It prints as `mbproof tail` does.

    Attributes
    ----------
    model, mean, theta, lower, n, digits, exact
        The question. `n` is the plan's if none was given.
    law : tuple or None
        The starting law; None for the stationary one.
    stationary_mean : mpmath.mpf
    bounds : dict of TailBound
    plan : Plan or None
        Given if δ was. Its `steps` are the fewest that are proved to be enough. `by_bound` has the
        n for each bound, and `by_tail` that for the tail itself, which may be None.
    tail : Fraction, TailEnclosure or None
        The tail after `n` steps, unless `why_no_tail` gives a reason.
    why_no_tail : str or None

    Examples
    --------
    >>> study = study_tail(load("two_state"), mean="4/5", n=10, delta=1e-6)
    >>> study.tail, study.plan.by_bound["sharp"]
    (Fraction(4192479, 78125000), 93)
    """

    model: Model
    mean: Exact
    theta: Exact
    law: tuple[Exact, ...] | None
    lower: bool
    stationary_mean: Real
    bounds: dict[str, TailBound]
    digits: int
    exact: bool | None
    plan: Plan | None = None
    n: int | None = None
    tail: Tail | None = None
    why_no_tail: str | None = None

    def tail_at(self, n: int, **options: Any) -> Tail:
        """`tail_probability` after n steps, with its keywords; fewer digits are accepted."""
        question = self.mean, self.theta, self.law or STATIONARY
        return tail_probability(self.model, n, *question, lower=self.lower, wider=True, **options)

    def curve(self, last: int) -> dict[int, Tail]:
        """The tail to three digits at evenly spaced n up to `last`, as far as that is cheap."""
        places = _spread(last, _CURVE_POINTS)
        points: dict[int, Tail] = {}
        least = min([1, *(float(bound.at(last)) for bound in self._applicable)])
        if least >= MIN_DELTA:
            chain = TailChain(self.model, self.theta, self.law or STATIONARY)
            event = Event.of(self.model.exact_f, last, self.mean, -1 if self.lower else 1)
            with suppress(InputError):
                ends = float_tails(chain, event, event.tops()[-1], least, _WALK_WORK, unreported)
                for n in places:
                    low, high = (mpmath.mpf(end[n - 1], prec=53) for end in ends)
                    if high < 1.0001 * low:
                        points[n] = TailEnclosure(low, high)
        with suppress(InputError):
            for n in sorted(set(places) - points.keys()):
                points[n] = self.tail_at(n, digits=3, exact=False, effort=_CURVE_EFFORT)
        return dict(sorted(points.items()))

    def figure(self) -> Figure:
        """The tail and its bounds over n, and each bound's ratio to the tail."""
        planned = self.plan and self.plan.by_bound.get(self.plan.best_bound or "")
        last = min(MAX_STEPS, max(10, self.n or 100, (planned or 0) * 5 // 4))

        @cache
        def logarithms() -> tuple[dict[int, float], dict[tuple[str, str], dict[int, float]]]:
            tails = {n: _log10(tail) for n, tail in self.curve(last).items()}
            places = sorted({*tails, *_spread(last, 150)})
            return tails, {
                (bound.key, bound.name): {n: _log10(bound.at(n)) for n in places}
                for bound in self._applicable
            }

        def draw(figure: Any) -> None:
            from mbproof.report.figures.tail import draw_tail

            title = self.model.name, _as_typed(self.theta), self._start
            event = f"{'≤' if self.lower else '≥'} {_as_typed(self.mean)}"
            log_delta = _log10(self.plan.delta) if self.plan else None
            draw_tail(figure, *logarithms(), log_delta, title, event)

        caption = "The tail and its bounds after n steps, and each bound's ratio to the tail."
        return Figure("tail", caption, draw, (7.4, 3.7))

    def describe(self) -> list[Block]:
        """The setting, the tail, the table of bounds, the plan and the figure."""
        plan = [Heading(self._plan_sentence(self.plan))] if self.plan else []
        values = ", ".join([*settings_of(self.model), f"θ = {_as_typed(self.theta)}"])
        setting = Paragraph(
            f"{self.model.name} at {values}, from {self._start}. S_n is the sum "
            f"of n rewards, whose stationary mean is {number_text(self.stationary_mean, 8)}."
        )
        return [setting, *self._tail_blocks(), *self._bound_blocks(), *plan, self.figure()]

    @property
    def _applicable(self) -> list[TailBound]:
        return [bound for bound in self.bounds.values() if bound.applies]

    @property
    def _start(self) -> str:
        if self.law is None:
            return "the stationary law"
        if self.law.count(0) == len(self.law) - 1:
            return f"state {self.model.states[self.law.index(1)]}"
        return f"the law ({', '.join(map(_as_typed, self.law))})"

    def _event(self, n: object = "n") -> str:
        return f"Pr(S_{n} / {n} {'≤' if self.lower else '≥'} {_as_typed(self.mean)})"

    def _tail_blocks(self) -> Iterator[Block]:
        tail, event = self.tail, self._event(self.n)
        if self.why_no_tail:
            yield Paragraph(f"{event} is undecided: {self.why_no_tail}.")
        if tail is None:
            return
        shown = _rounded(tail, self.digits)
        if not isinstance(tail, Fraction):
            sign = "=" if tail.upper == 0 else "≈" if tail.digits >= self.digits else "∈"
            yield Paragraph((f"{event} {sign} ", shown, " (certified)"))
        elif tail.denominator == 1:
            yield Paragraph(f"{event} = {tail}")
        elif tail.denominator < _SHORT_FRACTION:
            yield Paragraph((f"{event} ≈ ", shown, f" (exactly {tail})"))
        elif self.exact:
            yield from (Paragraph((f"{event} ≈ ", shown, ", exactly")), Verbatim(exact_text(tail)))
        else:
            yield Paragraph((f"{event} ≈ ", shown, " (rounded from an exact fraction)"))

    def _bound_blocks(self) -> Iterator[Block]:
        bounds, n, plan = self._applicable, self.n, self.plan
        columns: dict[str, list[Text]] = {
            "": ["exact tail", *(bound.name for bound in bounds)],
            "prefactor": ["", *(bound.factor(_TABLE_DIGITS) for bound in bounds)],
            "rate": ["", *(number(bound.rate, 6, "down") for bound in bounds)],
        }
        if n:
            tail = "" if self.tail is None else _rounded(self.tail, _TABLE_DIGITS)
            values = (number(bound.at(n), _TABLE_DIGITS, "up") for bound in bounds)
            columns[f"at n = {n:,}"] = [tail, *values]
        if plan:
            never = Math("over 1e18", "> 10^{18}")
            counts = (number(steps) if steps else never for steps in plan.by_bound.values())
            own = number(plan.by_tail) if plan.by_tail else ""
            columns[f"≤ {_as_typed(plan.delta)} from n ="] = [own, *counts]
        if bounds:
            rows = zip(*columns.values(), strict=True)
            yield Table(list(columns), [row for row in rows if any(row[1:])])
            note = "Each bound is prefactor × exp(−n × rate), rounded in the safe direction."
            if any(bound.name.endswith("-type") for bound in bounds):
                note += " A “-type” bound is the form proved in the manual, after those authors."
            yield Paragraph(note)
        failed = defaultdict(list)
        for bound in self.bounds.values():
            if not bound.applies:
                failed[bound.why_not].append(bound.name)
        for reason, names in failed.items():
            which = "Every bound" if len(names) == len(self.bounds) else ", ".join(names)
            yield Paragraph(f"{which}: not applicable, as {reason}.")

    def _plan_sentence(self, plan: Plan) -> str:
        claim = f"{self._event()} ≤ {_as_typed(plan.delta)}"
        if plan.best_bound is None:
            return f"No bound gives {claim} at any n up to 1e18."
        claim = f"From {self._start}, {claim} for every n ≥ {plan.steps:,}"
        if plan.by_tail is None:
            return f"{claim}, by the best bound. Fewer steps may do, but {plan.why_no_tail}."
        if not plan.is_least:
            claim += "; one step earlier, the tail could not be told from δ"
        elif plan.by_tail > 1:
            claim += ", and from no earlier n"
        name, steps = self.bounds[plan.best_bound].name, plan.by_bound[plan.best_bound]
        return f"{claim}. The best bound ({name}) gives {steps:,}."


def _as_typed(value: Exact) -> str:
    """An argument in the shorter of its exact forms: 0.25, 1e-6, 3/7."""
    text, decimal = exact_text(value), number_text(value, 20)
    is_exact = isinstance(value, Fraction) and Fraction(decimal) == value
    return decimal if is_exact and len(decimal) <= len(text) + 2 else text


def _rounded(tail: Tail, digits: int) -> Math:
    """Those digits, or an interval if they are not known."""
    if isinstance(tail, Fraction):
        return number(tail, digits)
    if tail.digits >= digits:
        return number(tail.midpoint, digits)
    return interval(tail.lower, tail.upper, max(_TABLE_DIGITS, tail.digits + 3))


def _spread(last: int, count: int) -> list[int]:
    return sorted({1 + (last - 1) * k // (count - 1) for k in range(count)})


def _log10(value: Exact | Real) -> float:
    """NaN for 0, which Matplotlib leaves out."""
    with working_bits(96):
        ball = ball_of(value) if hasattr(value, "_mpf_") else to_ball(value)
        return nan if ball.is_zero() else float(ball.log_base(10))
