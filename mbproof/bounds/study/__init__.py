"""One tail question answered in full: the tail, every bound, and the steps that δ needs."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from flint import arb

from mbproof.bounds.routes.chain import Chain
from mbproof.bounds.routes.enclosure import TailEnclosure
from mbproof.bounds.routes.lattice import Event
from mbproof.bounds.tail_bounds import TailBound, exact_delta, tail_bounds
from mbproof.bounds.tail_planning import MIN_DELTA, float_tails, steps_for_tail
from mbproof.bounds.tails import Tail, exact_level, tail_probability
from mbproof.errors import InputError
from mbproof.model import Model
from mbproof.model.numbers import Exact, exact_text, sign_of, to_ball
from mbproof.model.precision import working_bits
from mbproof.precise.digits import Real, ball_of, real_above, real_below
from mbproof.progress import Progress, unreported

_CURVE_POINTS = 40
_CURVE_EFFORT = 0.003
_WALK_WORK = 5e8


@dataclass(frozen=True)
class Plan:
    """The n from which each bound, and the tail itself, is at most δ; None if there is none."""

    delta: Exact
    by_bound: dict[str, int | None] = field(default_factory=dict)
    by_tail: int | None = None
    why_no_tail: str | None = None

    @property
    def best_bound(self) -> str | None:
        planned = {key: steps for key, steps in self.by_bound.items() if steps}
        return min(planned, key=planned.__getitem__, default=None)

    @property
    def steps(self) -> int | None:
        return self.by_tail or self.by_bound.get(self.best_bound or "")


@dataclass(frozen=True)
class Study:
    """`law` is None for a stationary start. Without `n` there is no `tail`."""

    model: Model
    mean: Exact
    theta: Exact
    law: tuple[Exact, ...] | None
    start: object
    lower: bool
    stationary_mean: Real
    bounds: dict[str, TailBound] = field(default_factory=dict)
    plan: Plan | None = None
    n: int | None = None
    tail: Tail | None = None
    why_no_tail: str | None = None

    def tail_at(
        self,
        n: int,
        digits: int,
        exact: bool | None,
        effort: float = 1,
        progress: Progress | None = None,
    ) -> Tail:
        return tail_probability(
            self.model,
            n,
            self.mean,
            self.theta,
            self.start,
            lower=self.lower,
            digits=digits,
            wider=True,
            exact=exact,
            effort=effort,
            progress=progress,
        )

    def curve(self, last: int) -> dict[int, Tail]:
        """The tail at evenly spaced n up to `last`, as far as each point is cheap."""
        places = sorted({1 + (last - 1) * k // (_CURVE_POINTS - 1) for k in range(_CURVE_POINTS)})
        points: dict[int, Tail] = {}
        with suppress(InputError):
            points = self._walked(places)
        with suppress(InputError):
            for n in places:
                if n not in points:
                    points[n] = self.tail_at(n, 3, False, _CURVE_EFFORT)
        return dict(sorted(points.items()))

    def _walked(self, places: list[int]) -> dict[int, Tail]:
        """Those of the tails that one walk in floats gives to three digits."""
        last = places[-1]
        least = float(min([1, *(b.at(last) for b in self.bounds.values() if b.applies)]))
        if least < MIN_DELTA:
            return {}
        chain = Chain(self.model, self.theta, self.start)
        event = Event.of(self.model.exact_f, last + 1, self.mean, -1 if self.lower else 1)
        lows, highs = float_tails(chain, event, least, _WALK_WORK, unreported)
        with working_bits(64):
            return {
                n: TailEnclosure(real_below(arb(lows[n - 1])), real_above(arb(highs[n - 1])))
                for n in places
                if highs[n - 1] < 1.0001 * lows[n - 1]
            }


def study_tail(
    model: Model,
    mean: object,
    theta: object = 0,
    start: object = 0,
    *,
    n: int | None = None,
    delta: object = None,
    lower: bool | None = None,
    digits: int = 6,
    exact: bool | None = None,
    progress: Progress | None = None,
) -> Study:
    """By default the tail is the one that lies away from the stationary mean, and n is the plan's.

    Where the tail is past the limit on work the bounds are still given, unless it must be `exact`.
    """
    chain, level = Chain(model, theta, start), exact_level(model, mean)
    least, most = model.reward_range
    if sign_of(level - least) < 0 or sign_of(level - most) > 0:
        shown = (exact_text(value) for value in (level, least, most))
        raise InputError(
            "the mean {} is outside the rewards' range [{}, {}]; give the average reward "
            "of a step, not the sum".format(*shown)
        )
    centre = chain.family.mean(chain.theta)
    if lower is None:
        lower = sign_of(level - least) == 0 or _is_below(level, centre)
    limit = None if delta is None else exact_delta(delta)
    bounds = tail_bounds(model, level, theta, start, lower=lower)
    study = Study(model, level, chain.theta, chain.law, start, lower, centre, bounds, n=n)
    if limit is not None:
        plan = _plan(study, limit, progress)
        study = replace(study, plan=plan, n=n or plan.steps)
    if study.n is None:
        return study
    try:
        wanted = False if n is None and not exact else exact
        return replace(study, tail=study.tail_at(study.n, digits, wanted, progress=progress))
    except InputError as error:
        if exact:
            raise
        return replace(study, why_no_tail=str(error))


def _is_below(mean: Exact, centre: Real) -> bool:
    """A mean that is the centre to nearly all its 30 digits is not below it."""
    with working_bits(128):
        return to_ball(mean) < ball_of(centre) - abs(ball_of(centre)) / 10**29


def _plan(study: Study, delta: Exact, progress: Progress | None) -> Plan:
    applicable = {key: bound for key, bound in study.bounds.items() if bound.applies}
    plan = Plan(delta, {key: bound.steps_for(delta) for key, bound in applicable.items()})
    if plan.steps is None:
        return plan
    try:
        steps = steps_for_tail(
            study.model,
            study.mean,
            delta,
            study.theta,
            study.start,
            lower=study.lower,
            horizon=plan.steps,
            progress=progress,
        )
    except InputError as error:
        return replace(plan, why_no_tail=str(error))
    return replace(plan, by_tail=steps)
