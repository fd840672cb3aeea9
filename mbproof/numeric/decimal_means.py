"""Questions about means in higher precision, where a float θ is too coarse.

In a nearly decomposable chain the mean can cross much of its range between two adjacent floats.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal, localcontext
from typing import NamedTuple

from mbproof.errors import require_at_most
from mbproof.numeric import decimals
from mbproof.numeric.chain import Chain, as_fraction

# Products in one elimination, of which a search takes hundreds: n³/3 if P is dense.
MAX_WORK = 10**6

# An argument and a function's value there.
Sample = tuple[Decimal, Decimal]


class Tangent(NamedTuple):
    """A(θ) and its slope."""

    theta: Decimal
    log_perron: Decimal
    mean: Decimal

    def rate(self, other: "Tangent") -> Decimal:
        """D(self‖other)."""
        return other.log_perron - self.log_perron - self.mean * (other.theta - self.theta)


class Tangents:
    """Tangents of A that resolve differences in the mean as small as `gap`. See `resolving`."""

    def __init__(self, chain: Chain, gap: float) -> None:
        self.chain, self.unit = chain, Decimal(chain.unit)
        self.gap = min(Decimal(gap), self.unit)
        rarity = Decimal(max(chain.least_entry, 1e-100))
        self.accuracy = Decimal("1e-40") * (self.gap / self.unit * rarity) ** 2

    def at_theta(self, theta: Decimal) -> Tangent:
        return Tangent(theta, *decimals.tangent(self.chain, theta, self.accuracy))

    def at_mean(self, mean: Decimal, theta: float) -> Tangent:
        """The tangent of slope `mean`, given its θ as a float."""

        def excess(trial: Decimal) -> Decimal:
            return (self.at_theta(trial).mean - mean) / self.gap

        start = Decimal(theta)
        near = far = start, excess(start)
        step = (Decimal("1e-16") * abs(start) + Decimal("1e-40") / self.unit).copy_sign(-near[1])
        while near[1] * far[1] > 0 and abs(step) * self.unit < 1e30:
            near, far, step = far, (start + step, excess(start + step)), 100 * step
        root = find_zero(excess, near, far, Decimal("1e-22"))
        return self.at_theta(root)._replace(mean=mean)

    def at_end(self, side: int, beyond: float) -> Tangent:
        """The limiting tangent at an end, for use with members whose |θ| is below `beyond`."""
        theta = Decimal(beyond + self.chain.saturation) * (1 - 2 * side)
        end = as_fraction(self.chain.ends[side], 40 - self.accuracy.adjusted())
        return self.at_theta(theta)._replace(mean=decimals.as_decimal(end))


@contextmanager
def resolving(chain: Chain, gap: float) -> Iterator[Tangents]:
    """`Tangents`, and a decimal context with the digits to work with them."""
    what = "floats cannot resolve these means; products in one longer elimination"
    require_at_most(what, chain.elimination_work, MAX_WORK, "merge states")
    with localcontext(decimals.context(20)) as context:
        means = Tangents(chain, gap)
        context.prec = 40 - means.accuracy.adjusted()
        yield means


def find_zero(
    function: Callable[[Decimal], Decimal],
    first: Sample,
    second: Sample,
    tolerance: Decimal,
    width: Decimal = Decimal(0),
) -> Decimal:
    """Where |function| ≤ `tolerance` between samples of opposite sign, or within `width`, relative.

    Secant steps through the two latest samples, with a bisection unless they are gaining.
    """
    previous, latest = sorted((first, second), key=lambda sample: -abs(sample[1]))
    gaining = True
    while abs(latest[1]) > tolerance and abs(first[0] - second[0]) > width * abs(latest[0]):
        low, high = sorted((first[0], second[0]))
        trial = (low + high) / 2
        if gaining and latest[1] != previous[1]:
            secant = latest[0] - latest[1] * (latest[0] - previous[0]) / (latest[1] - previous[1])
            trial = secant if low < secant < high else trial
        if not low < trial < high:
            break
        least = min(abs(first[1]), abs(second[1]))
        previous, latest = latest, (trial, function(trial))
        gaining = abs(latest[1]) < least / 2
        first, second = (latest, second) if latest[1] * first[1] > 0 else (first, latest)
    return latest[0]
