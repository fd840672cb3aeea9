"""The n from which the tail itself is at most δ.

The tail is not monotone in n, so every n is examined up to a horizon from which a bound takes over.
"""

from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb

from mbproof.bounds.enclosure import Enclosure
from mbproof.bounds.routes.chain import STATIONARY, TailChain
from mbproof.bounds.routes.common import TooMuchWork
from mbproof.bounds.routes.lattice import Event
from mbproof.bounds.routes.walk import Floats, Walk
from mbproof.bounds.tail_bounds import tail_bounds
from mbproof.bounds.tails import USUAL_WORK, exact_level, tail_probability
from mbproof.errors import InputError, whole_number
from mbproof.model import ModelLike
from mbproof.model.numbers import Exact, exact_delta, sign_of, to_ball, to_exact
from mbproof.model.precision import with_enough_bits, working_bits
from mbproof.precise.digits import accurate
from mbproof.progress import Progress, unreported

MIN_DELTA = Fraction(1, 10**250)


def steps_for_tail(
    model: ModelLike,
    mean: object,
    delta: object,
    theta: object = 0,
    start: object = 0,
    *,
    lower: bool = False,
    horizon: int | None = None,
    progress: Progress | None = None,
) -> int:
    """The least n from which on the tail itself is proved to be at most δ.

    Parameters
    ----------
    model : Model or family
    mean : number or str
        The average reward of a step. A float means the decimal that it prints as.
    theta : number or str, default 0
        The member of the family; 0 is P itself.
    start : int, str or sequence, default 0
        A state's index or name, a list of probabilities, or "stationary".
    lower : bool, default False
        Whether the tail is Pr(S_n ≤ n·mean), and not Pr(S_n ≥ n·mean).
    delta : number or str
        From 1e-250 up to 1.
    horizon : int, optional
        An n from which the tail is already known to be at most δ. By default the best of
        `tail_bounds` gives it.
    progress : callable, optional
        Called with (done, total).

    Returns
    -------
    int
        A tail that cannot be told from δ within the limit on work counts as above it.

    Examples
    --------
    >>> steps_for_tail(load("hamilton"), mean="1/2", delta=1e-6)
    1001
    """
    chain, limit = TailChain(model, theta, start), exact_delta(delta)
    if horizon is None:
        bounds = tail_bounds(model, mean, theta, start, lower=lower).values()
        planned = (bound.steps_for(limit) for bound in bounds if bound.applies)
        horizon = min(filter(None, planned), default=None)
    if horizon is None:
        raise InputError("no bound on this tail falls below δ")
    level, horizon = exact_level(chain.model, mean), whole_number("horizon", horizon, 1, 10**18)
    return plan_steps(chain, level, lower, limit, horizon, progress or unreported)[0]


def plan_steps(
    chain: TailChain, mean: Exact, lower: bool, delta: Exact, horizon: int, progress: Progress
) -> tuple[int, bool]:
    """`steps_for_tail`, and whether it is proved that no smaller n will do."""
    if sign_of(delta - MIN_DELTA) < 0:
        raise InputError("the tail itself is followed only for δ of 1e-250 or more")
    with working_bits(64):
        level = Enclosure.of(to_ball(delta))
    if horizon == 1:
        return 1, True
    event = Event.of(chain.model.exact_f, horizon - 1, mean, -1 if lower else 1)
    # Rewards off a coarse lattice are rounded to ever finer ones, until one gives the answer.
    fitting = event.tops()
    tops = sorted({max(top for top in fitting if top <= 4**k) for k in range(2, 10)})
    for top in tops:
        try:
            lows, highs = float_tails(chain, event, top, level.lower, USUAL_WORK, progress)
        except TooMuchWork:
            if top == tops[0]:
                raise
            break
        unproved = (np.flatnonzero(highs > level.lower) + 1).tolist()
        if not unproved or lows[unproved[-1] - 1] > level.upper:
            break
        event = Event.of(chain.model.exact_f, unproved[-1], mean, -1 if lower else 1)
    # Off a lattice, an enclosure with fewer digits would say no more than the walk has.
    options: dict[str, Any] = {"lower": lower, "digits": 30, "wider": tops[0] == event.top}
    for n in reversed(unproved):
        if lows[n - 1] > level.upper:
            return n + 1, True
        try:
            tail = tail_probability(
                chain.model, n, mean, chain.theta, chain.law or STATIONARY, **options
            )
        except InputError:
            return n + 1, False
        low, high = (tail, tail) if isinstance(tail, Fraction) else (tail.lower, tail.upper)
        if sign_of(to_exact(high) - delta) > 0:
            return n + 1, sign_of(to_exact(low) - delta) > 0
    return 1, True


def float_tails(
    chain: TailChain, event: Event, top: int, delta: float, budget: float, progress: Progress
) -> tuple[Floats, Floats]:
    """Lower and upper bounds on the tail at the event's mean after 1, 2, …, n transitions.

    The rewards are rounded to `top` levels. Apart from that, the bounds are close down to δ.
    """
    last = event.n

    def balls() -> list[list[arb]]:
        rows = [chain.start(), *chain.transition().tolist()]
        return [[accurate(ball, 60) for ball in row] for row in rows]

    walk = Walk(with_enough_bits(balls, 128), event.steps(top), last, delta * 2**-50, budget)
    thresholds = np.array(list(event.thresholds(top, range(1, last + 1))), dtype=object)
    thresholds = thresholds.clip(0, last * top + 1).astype(np.int64)
    lows, highs = np.empty((2, last))
    for done in range(0, last, walk.stride):
        if done:
            walk.advance()
        end = min(last, done + walk.stride)
        needed, sure = walk.tails_ahead(thresholds[done:end]).T
        lows[done:end] = sure * (1 - walk.rounding)
        highs[done:end] = (needed + walk.dropped) * (1 + walk.rounding)
        progress(end, last)
    return lows, highs
