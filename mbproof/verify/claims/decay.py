"""The claim that D is the tails' true rate of decay, from powers of tilted matrices alone.

Both ends of the bracket on that rate hold at every n, whatever the Perron data are: those only
suggest where to tilt.
"""

from fractions import Fraction
from functools import reduce

from flint import arb, arb_mat

from mbproof.model.numbers import to_ball
from mbproof.precise.digits import accurate
from mbproof.report.numbers import number_text
from mbproof.report.verdict import Verdict
from mbproof.verify.case import Case
from mbproof.verify.claim import Judgement, claim
from mbproof.verify.claims.judging import log10, short, with_table

_POWERS = (2, 4, 8, 16, 32, 64)  # n is 10 to these
_DIGITS = 6


@claim("exponent", "The exponent D is the tails’ true rate of decay", title="The rate of decay")
def exponent(case: Case) -> Judgement:
    r"""$-\frac1n\log\Pr(S_n\ge n\mu)\to D(\mu\,\|\,\mu(0))$, so no larger exponent is possible. We
    bracket the rate along the multiples of one $n$, using only the moments
    $G(s)=\mathrm{E}\,e^{sS_n}$, which are row sums of $\tilde P_s^{\,n}$. Their greatest value over
    the starts is submultiplicative in $n$, so Chernoff’s bound gives a floor. The least tail over
    the starts is supermultiplicative, and for $s,\varepsilon>0$ and any $b$, splitting $G(s)$ at
    $n\mu$ and at $b$ gives $$e^{sb}\Pr(S_n\ge n\mu)\ge G(s)-e^{\varepsilon
    n\mu}G(s-\varepsilon)-e^{-\varepsilon b}G(s+\varepsilon),$$ which is the ceiling. The lower tail
    is the same with $-f$.
    """
    mean, lower = case.deviation()
    case.afford(30)
    stated = accurate(case.divergence(mean, Fraction(0)), 64) * to_ball(case.stated.rate)
    event = f"for mean {'≤' if lower else '≥'} {short(mean)} under P, D = {number_text(stated, 10)}"
    tilt = accurate(case.enclosures.dual(mean).theta, 64)
    variance = accurate(case.member_at(tilt).variance, 8)
    outcome, rows = Judgement(Verdict.UNDECIDED, f"{event}; no n gave a narrow bracket"), []
    for power in _POWERS:
        floor, ceiling = _bracket(case, to_ball(mean), tilt.mid(), variance.mid(), power)
        rows.append(
            (
                f"1e{power}",
                number_text(floor, 10, "down"),
                "inf" if ceiling is None else number_text(ceiling, 10, "up"),
            )
        )
        if stated < floor or (ceiling is not None and stated > ceiling):
            bracket = f"between {rows[-1][1]} and {rows[-1][2]}, by n = 1e{power}"
            outcome = Judgement(Verdict.REFUTED, f"{event}, but the true rate is {bracket}")
            break
        if ceiling is not None and (width := (ceiling - floor) / stated) * 10**_DIGITS < 1:
            digits = int(-log10(width.upper()))
            evidence = f"{event}; n = 1e{power} brackets the true rate to {digits} digits around D"
            outcome = Judgement(Verdict.CHECKED, evidence, f"{digits} digits")
            break
    return with_table(outcome, ("n", "floor", "ceiling"), rows)


def _bracket(case: Case, mean: arb, tilt: arb, variance: arb, power: int) -> tuple[arb, arb | None]:
    """Bounds on the rate. The greatest moment over the starts is submultiplicative, and the least
    tail is supermultiplicative.

    Of the moment at `tilt` + `step`, the neighbouring moments bound the parts from sums short of
    n·mean and from sums past `far`. The rest comes from the tail, at a weight of at most that of
    `far`.
    """
    n = 10**power
    step = (tilt.sgn() * 4 / (n * variance).sqrt()).mid()
    far = (n * (mean + 2 * step * variance)).mid()
    before, here, after = (_moments(case, tilt + k * step, power) for k in range(3))
    floor = tilt * mean - reduce(arb.max, before).log() / n
    rests = (
        middle - low * (step * n * mean).exp() - high * (-step * far).exp()
        for low, middle, high in zip(before, here, after, strict=True)
    )
    least = reduce(arb.min, rests)
    return floor, ((tilt + step) * far - least.log()) / n if least > 0 else None


def _moments(case: Case, tilt: arb, power: int) -> list[arb]:
    """E exp(tilt · S_n) under P from each start, at n = 10^power."""
    matrix, size = case.tilted_at(tilt), case.model.size
    for _ in range(power):
        matrix **= 10
    return [accurate(moment, 30) for moment in (matrix * arb_mat(size, 1, [1] * size)).entries()]
