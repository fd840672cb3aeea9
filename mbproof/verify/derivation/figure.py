"""The figure of a family: A, the mean, the stationary law and the rate function."""

from bisect import insort
from fractions import Fraction
from itertools import pairwise, starmap

from mbproof.model import Model
from mbproof.model.numbers import settle, to_float
from mbproof.precise import PreciseFamily
from mbproof.report.figures import style as figures
from mbproof.verify.derivation.deriving import natural_theta

_POINTS = 90
_MAX_LEGEND = 7


def family_figure(model: Model) -> bytes:
    family = PreciseFamily(model, digits=12)
    low, high = model.mean_range
    reach = 4 * natural_theta(model)
    if model.mean_varies:
        shares = (Fraction(1, 100), Fraction(99, 100))
        ends = [family.theta_of(settle(low + share * (high - low))) for share in shares]
        reach = Fraction(f"{float(max(map(abs, ends))):.2g}")
    members = {theta: family.member(theta) for theta in (-reach, Fraction(0), reach)}
    height = to_float(settle(high - low)) or 1.0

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
    across, curve = [*map(float, thetas)], [members[theta] for theta in thetas]
    means = [float(member.mean) for member in curve]

    with figures.drawing(6.3, 4.4) as figure:
        (perron, mean), (law, rate) = figure.subplots(2, 2)
        perron.plot(across, [float(member.log_perron) for member in curve])
        mean.plot(across, means)
        for end in (low, high):
            mean.axhline(to_float(end), color="0.6", linewidth=0.7, linestyle=":")
        for x, state in enumerate(model.states):
            law.plot(across, [float(m.stationary[x]) for m in curve], label=figures.plain(state))
        if model.size <= _MAX_LEGEND:
            law.legend(title="state", loc="center left", bbox_to_anchor=(1, 0.5), handlelength=1)
        rates = [float(family.kl_rate(theta, 0)) for theta in thetas]
        rate.plot(means, rates, marker="" if model.mean_varies else "o")
        perron.set(xlabel=r"$\theta$", ylabel=r"$A(\theta)$")
        mean.set(xlabel=r"$\theta$", ylabel=r"$\mu(\theta)$")
        law.set(xlabel=r"$\theta$", ylabel=r"$\pi_\theta(x)$")
        rate.set(xlabel=r"$\mu$", ylabel=r"$A^*(\mu)$")
        return figures.save(figure)
