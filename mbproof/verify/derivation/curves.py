"""The points at which a family is drawn."""

from bisect import insort
from fractions import Fraction
from functools import partial
from itertools import pairwise, starmap

from mbproof.model import Model
from mbproof.model.numbers import part_way, to_float
from mbproof.precise import PreciseFamily
from mbproof.report.blocks import Figure, Text
from mbproof.report.figures.family import draw_family
from mbproof.report.numbers import number_text
from mbproof.verify.derivation.deriving import natural_theta

_POINTS = 90


def family_figure(model: Model, caption: Text) -> Figure:
    family = PreciseFamily(model, digits=12)
    low, high = model.mean_range
    reach = 4 * natural_theta(model)
    if model.mean_varies:
        shares = (Fraction(1, 100), Fraction(99, 100))
        ends = [family.theta_of(part_way(model.mean_range, share)) for share in shares]
        reach = Fraction(number_text(max(map(abs, ends)), 2))
    members = {theta: family.member(theta) for theta in (-reach, Fraction(0), reach)}
    height = to_float(high - low) or 1.0

    def piece(left: Fraction, right: Fraction) -> tuple[float, Fraction, Fraction]:
        rise = members[right].mean - members[left].mean
        return float((right - left) / reach) + 2 * float(rise) / height, left, right

    # Points go where the curve is longest, since a sticky chain's mean all but jumps.
    pieces = sorted(starmap(piece, pairwise(members)))
    while len(members) < _POINTS:
        _, left, right = pieces.pop()
        middle = (left + right) / 2
        members[middle] = family.member(middle)
        insort(pieces, piece(left, middle))
        insort(pieces, piece(middle, right))
    thetas = sorted(members)
    curve = [members[theta] for theta in thetas]
    draw = partial(
        draw_family,
        thetas=[*map(float, thetas)],
        log_perron=[float(member.log_perron) for member in curve],
        means=[float(member.mean) for member in curve],
        rates=[float(family.kl_rate(theta, 0)) for theta in thetas],
        laws={s: [float(m.stationary[x]) for m in curve] for x, s in enumerate(model.states)},
        mean_range=[to_float(low), to_float(high)],
    )
    return Figure("family", caption, draw, (6.3, 4.4))
