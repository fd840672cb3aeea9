"""Exact tails beside their exponents: both sides, every start and every attainable mean."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from flint import arb

from mbproof.bounds.routes.lattice import Event
from mbproof.bounds.tail_table import SumTable, sum_tables
from mbproof.errors import InputError
from mbproof.model import Model
from mbproof.model.numbers import Exact, as_fraction_if_rational, to_ball
from mbproof.verify.case import WORK_A_CLAIM, Case, shared
from mbproof.verify.claims.judging import listed, short

_MOST_SUMS = 2_000


@dataclass(frozen=True)
class Deviation:
    """The event that the mean of n rewards reaches `mean`, under the member at θ.

    `tails` has its probability from each start, and `exponent` is n D(mean‖μ(θ)).
    """

    n: int
    theta: Fraction
    mean: Exact
    lower: bool
    tails: list[arb]
    exponent: arb


@dataclass(frozen=True)
class Place:
    """One case of a sweep, put into words only if it turns out to be the tightest."""

    deviation: Deviation
    state: str

    def __str__(self) -> str:
        at = self.deviation
        event = f"mean {'≤' if at.lower else '≥'} {short(at.mean)}"
        return f"θ = {at.theta}, n = {at.n}, {event}, from state {self.state}"


@dataclass(frozen=True)
class Sweep:
    steps: int
    deviations: list[Deviation]

    def scope(self, thetas: list[Fraction]) -> str:
        return f"(both tails, every start and mean, n ≤ {self.steps}, θ = {listed(thetas)})"


def sums_up_to(model: Model, n: int) -> int:
    """A bound on the number of distinct sums of rewards, added up over the lengths 1 to n."""
    return Event.of(model.exact_f, n, Fraction(0), 1).sums_met() if n else 0


@shared
def sweep(case: Case, share: float) -> Sweep:
    """As far in n as this `share` of the budget reaches."""
    model = case.model
    case.require_mean_varies()
    each = 1.3 * case.inversion_work + len(case.thetas) * model.size**2 / 250
    each += 0 if model.is_rational else 4
    sums = share * case.effort * min(_MOST_SUMS, WORK_A_CLAIM / each)
    steps = bisect_right(range(1, 1000), sums, key=lambda n: sums_up_to(model, n))
    if not steps:
        if sums_up_to(model, 1) * each > WORK_A_CLAIM * case.effort:
            raise case.over_budget(f"a table of exact tails on {model.size:,} states")
        steps = 1
    tables = sum_tables(model, steps)
    return Sweep(steps, [found for table in tables for found in _deviations(case, table)])


def _deviations(case: Case, table: SumTable) -> Iterator[Deviation]:
    means = {}
    for index, mean in enumerate(table.means):
        try:
            means[index] = case.precise.exact_mean(as_fraction_if_rational(mean))
        except InputError:  # a short path can pass every cycle's mean, and no member is there
            continue
    for theta in case.thetas:
        centre = case.member(theta).mean
        tails = {lower: table.tails(theta, lower=lower) for lower in (False, True)}
        for index, mean in means.items():
            exponent = table.n * case.divergence(mean, theta)
            excess = to_ball(mean) - centre
            for lower in (False, True):
                # A mean that cannot be told from μ(θ) counts for both tails.
                if not (excess > 0 if lower else excess < 0):
                    balls = [_ball(tail) for tail in tails[lower][:, index]]
                    yield Deviation(table.n, theta, mean, lower, balls, exponent)


def _ball(tail: object) -> arb:
    return tail if isinstance(tail, arb) else to_ball(tail)
