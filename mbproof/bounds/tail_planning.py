"""The n from which the tail itself is at most δ.

The tail is not monotone in n, so every n is examined up to a horizon from which a bound takes over.
"""

from fractions import Fraction
from math import gcd

import numpy as np
from flint import arb

from mbproof.bounds.enclosure import float_above, float_below
from mbproof.bounds.routes.chain import Chain
from mbproof.bounds.routes.lattice import Event
from mbproof.bounds.routes.walk import Floats, Walk
from mbproof.bounds.tail_bounds import exact_delta, tail_bounds
from mbproof.bounds.tails import USUAL_WORK, exact_level, tail_probability
from mbproof.errors import InputError
from mbproof.model import Model
from mbproof.model.numbers import sign_of, to_ball, to_exact
from mbproof.model.precision import with_enough_bits, working_bits
from mbproof.precise.digits import accurate
from mbproof.progress import Progress, unreported

MIN_DELTA = 1e-250


def steps_for_tail(
    model: Model,
    mean: object,
    delta: object,
    theta: object = 0,
    start: object = 0,
    *,
    lower: bool = False,
    horizon: int | None = None,
    progress: Progress | None = None,
) -> int:
    """The least n from which on the tail that `tail_probability` gives is proved at most δ.

    `horizon` is an n from which that is already known; by default the best bound gives it.
    """
    chain, level, limit = Chain(model, theta, start), exact_level(model, mean), exact_delta(delta)
    with working_bits(64):
        floor, ceiling = float_below(to_ball(limit)), float_above(to_ball(limit))
    if floor < MIN_DELTA:
        raise InputError(f"the tail itself is followed only for δ of {MIN_DELTA:g} or more")
    if horizon is None:
        bounds = tail_bounds(model, level, theta, start, lower=lower).values()
        planned = (bound.steps_for(limit) for bound in bounds if bound.applies)
        horizon = min(filter(None, planned), default=None)
    if horizon is None:
        raise InputError("no bound on this tail falls below δ")
    event = Event.of(model.exact_f, horizon, level, -1 if lower else 1)
    lows, highs = float_tails(chain, event, floor, USUAL_WORK, progress or unreported)
    for n in map(int, np.flatnonzero(highs > floor)[::-1] + 1):
        if lows[n - 1] > ceiling:
            return n + 1
        tail = tail_probability(model, n, level, theta, start, lower=lower)
        # A tail that cannot be told from δ counts as above it.
        if sign_of((tail if isinstance(tail, Fraction) else to_exact(tail.upper)) - limit) > 0:
            return n + 1
    return 1


def float_tails(
    chain: Chain, event: Event, delta: float, budget: float, progress: Progress
) -> tuple[Floats, Floats]:
    """Lower and upper bounds on the tail after 1, 2, …, n − 1 transitions, close down to δ."""
    unit, last = gcd(*event.keys), event.n - 1
    level = min(max(0, event.target // event.n), max(event.keys) + unit)

    def balls() -> list[list[arb]]:
        rows = [chain.start(), *chain.transition().tolist()]
        return [[accurate(ball, 60) for ball in row] for row in rows]

    steps = [key // unit for key in event.keys]
    walk = Walk(with_enough_bits(balls, 128), steps, last, delta * 2**-50, budget)
    lows, highs = np.empty((2, last))
    for done in range(0, last, walk.stride):
        if done:
            walk.advance()
        end = min(last, done + walk.stride)
        needed = [-((event.doubt - n * level) // unit) for n in range(done + 1, end + 1)]
        tails = walk.tails_ahead(np.array(needed))
        lows[done:end] = tails * (1 - walk.rounding)
        highs[done:end] = (tails + walk.dropped) * (1 + walk.rounding)
        progress(end, last)
    return lows, highs
