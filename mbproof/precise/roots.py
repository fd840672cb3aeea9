"""Newton's method in θ, inside a bracket. It only proposes points: its callers verify them."""

from collections.abc import Callable

from flint import arb, ctx

from mbproof.model.precision import TooCoarse
from mbproof.precise.digits import power_of_two
from mbproof.precise.member import BallMember

_PATIENCE = 4


def approach_root(
    evaluate: Callable[[arb], tuple[arb, arb, BallMember]],
    start: arb,
    low: arb,
    high: arb,
    scale: arb,
) -> None:
    """Call `evaluate` until, at its last θ, an increasing function is 0 to half the precision.

    It returns a dimensionless value, its slope, and the member at θ. `low` and `high` may be
    infinite; `scale` is a typical distance, which bounds the first steps.
    """
    tolerance = power_of_two(-ctx.prec // 2)
    point, low, high = start.mid(), low.mid(), high.mid()
    last_step = step_before = newton = arb.pos_inf()
    at_low = at_high = None
    splits = streak = 0
    was_above = False
    for _ in range(2 * ctx.prec):
        value, slope, tilt = evaluate(point)
        if not value.is_finite():
            break
        # On a plateau a small value can still be far from the root.
        flatness = abs(slope.mid()) * (abs(point) + scale)
        if value.contains(0) or (abs(value) < tolerance and abs(value) < tolerance * flatness):
            return
        streak, was_above = streak + 1 if was_above == (value > 0) else 1, value > 0
        if value > 0:
            high, at_high = point, tilt
        else:
            low, at_low = point, tilt
        step = (-value.mid() / slope.mid()).mid()
        inside, newton_before, newton = low < point + step < high, newton, abs(step)
        if not (low.is_finite() and high.is_finite()):
            reach = 4 * (abs(point) + scale)
            # Onto a plateau the function flattens exponentially, and Newton's steps only creep.
            creeps = streak > _PATIENCE and 2 * abs(step) > newton_before
            if creeps or not (inside and abs(step) < reach):
                step = -reach if value > 0 else reach
        elif streak > _PATIENCE and not (inside and 4 * abs(step) < last_step):
            # Creeping up on the far end of the bracket: try ever closer to it.
            far = low if value > 0 else high
            share = power_of_two(-min(2 ** (streak - _PATIENCE), ctx.prec // 4))
            leap = (far + (point - far) * share).mid()
            step = (leap if low < leap < high else (low + high) / 2) - point
        elif not (inside and 2 * abs(step) < step_before):
            splits += 1
            corner = _corner(at_low, at_high) if at_low and at_high and splits % 3 else low
            step = (corner if low < corner < high else (low + high) / 2) - point
        point = (point + step).mid()
        step_before, last_step = last_step, abs(step)
        if not low < point < high:
            break
    raise TooCoarse


def _corner(first: BallMember, second: BallMember) -> arb:
    """Where two tangents of A meet: about midway if A is smooth between them.

    A nearly decomposable chain's mean leaps at a corner of A, which this finds quadratically.
    """
    rise = second.log_perron - first.log_perron - second.mean * (second.theta - first.theta)
    return (first.theta + rise / (first.mean - second.mean)).mid()
