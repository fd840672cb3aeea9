"""One tail question answered in full: the tail, every bound, and the steps that δ needs."""

from contextlib import suppress
from dataclasses import replace

from mbproof.bounds.routes.chain import MAX_STEPS, TailChain
from mbproof.bounds.routes.enclosure import MAX_DIGITS
from mbproof.bounds.study.result import Plan, Study
from mbproof.bounds.tail_bounds import tail_bounds
from mbproof.bounds.tail_planning import plan_steps
from mbproof.bounds.tails import exact_level
from mbproof.errors import InputError, whole_number
from mbproof.model import ModelLike
from mbproof.model.numbers import Exact, exact_delta, exact_text, sign_of, to_ball
from mbproof.model.precision import working_bits
from mbproof.precise.digits import ball_of
from mbproof.progress import Progress, unreported

__all__ = ["Study", "study_tail"]

# Past this many steps a fraction costs far more than an enclosure.
_LONG_PATH = 4_000


def study_tail(
    model: ModelLike,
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
    """A tail, every bound on it, and the steps that δ needs: all that `mbproof tail` shows.

    Parameters
    ----------
    model : Model or family
    mean : number or str
        The average reward of a step. A float means the decimal that it prints as.
    theta : number or str, default 0
        The member of the family; 0 is P itself.
    start : int, str or sequence, default 0
        A state's index or name, a list of probabilities, or "stationary".
    n : int, optional
        The number of transitions; by default the number that δ needs.
    delta : number or str, optional
        Find the n from which the tail is at most this.
    lower : bool, optional
        The side; by default the one away from the stationary mean.
    digits : int, default 6
        Digits of the tail. Where they are out of reach, it is a wider enclosure.
    exact : bool, optional
        True insists on a fraction and shows it whole; False always encloses.
    progress : callable, optional
        Called with (done, total).

    Returns
    -------
    Study
        With the fields `tail`, `bounds` and `plan`. In a notebook it shows its table and figure.
        Where the tail is past the limit on work, the bounds are still given.

    Examples
    --------
    >>> study = study_tail(load("hamilton"), mean="1/2", delta=1e-6)
    >>> study.plan.steps, study.plan.best_bound
    (1001, 'pointwise')
    """
    chain, digits = TailChain(model, theta, start), whole_number("digits", digits, 1, MAX_DIGITS)
    n = None if n is None else whole_number("n", n, 1, MAX_STEPS)
    level, (least, most) = exact_level(chain.model, mean), chain.model.reward_range
    if sign_of(level - least) < 0 or sign_of(level - most) > 0:
        shown = (exact_text(value) for value in (level, least, most))
        raise InputError(
            "the mean {} is outside the rewards' range [{}, {}]; give the average reward "
            "of a step, not the sum".format(*shown)
        )
    centre = chain.family.mean(chain.theta)
    if lower is None:
        # A mean that is the centre to nearly all its 30 digits is not below it.
        with working_bits(128):
            is_below = to_ball(level) < ball_of(centre) - abs(ball_of(centre)) / 10**29
        lower = is_below or sign_of(level - least) == 0
    bounds = tail_bounds(model, level, theta, start, lower=lower)
    study = Study(chain.model, level, chain.theta, chain.law, lower, centre, bounds, digits, exact)
    plan = None if delta is None else _plan(study, chain, exact_delta(delta), progress)
    study = replace(study, plan=plan, n=n or (plan.steps if plan else None))
    if study.n is None:
        return study
    encloses_first = exact is None and (n is None or n > _LONG_PATH)
    # If planning already ran out of work at this n, more would hardly narrow the tail.
    effort = 0.1 if n is None and plan and plan.by_tail and not plan.is_least else 1
    options = {"digits": digits, "effort": effort, "progress": progress}
    try:
        tail = study.tail_at(study.n, exact=False if encloses_first else exact, **options)
        study = replace(study, tail=tail)
    except InputError as error:
        if exact:
            raise
        study = replace(study, why_no_tail=str(error))
    if n and encloses_first and getattr(study.tail, "digits", 0) < digits:
        with suppress(InputError):
            return replace(study, tail=study.tail_at(n, **options), why_no_tail=None)
    return study


def _plan(study: Study, chain: TailChain, delta: Exact, progress: Progress | None) -> Plan:
    plan = Plan(delta, {key: b.steps_for(delta) for key, b in study.bounds.items() if b.applies})
    if plan.steps is None:
        return plan
    try:
        found = plan_steps(
            chain, study.mean, study.lower, delta, plan.steps, progress or unreported
        )
    except InputError as error:
        return replace(plan, why_no_tail=str(error))
    return Plan(delta, plan.by_bound, *found)
