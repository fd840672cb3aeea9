"""`check_claim` against first-order bisection in balls, and against a grid that proves nothing."""

import heapq
import math
import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import mpmath
import sympy
from flint import arb
from sympy.core.cache import clear_cache

from benchmarks.timing import Row, best_time
from mbproof import Model, check_claim, load
from mbproof.model.precision import TooCoarse, working_bits
from mbproof.precise.enclosures import Enclosures

VARIANCE = "variance(t) <= c"
SUB_GAUSSIAN = "log_perron(t) <= t*mean(0) + c*t^2/2"
PINSKER = "kl_mean(a, b) >= c*(a - b)^2"
TOLERANCE = 1e-6
# A baseline is stopped after this many seconds, and its ratio is then a lower bound.
PATIENCE = 8.0


def dense(size: int) -> Model:
    draw = random.Random(100 + size)
    return Model([[draw.randint(1, 20) for _ in range(size)] for _ in range(size)], normalize=True)


def ours(model: Model, claim: str, ranges: Any = None) -> float:
    def job() -> None:
        clear_cache()
        assert check_claim(model, claim, ranges, best="c").verdict == "certified"

    return best_time(job)


def bisection(function: Callable[..., arb], box: list[tuple[float, float]]) -> tuple[float, bool]:
    """The time to enclose a maximum, cutting the box of highest bound; and whether it finished.

    The box is bounded, which spares this baseline the infinite ends.
    """

    def upper(sides: list[tuple[float, float]]) -> float:
        try:
            ball = function(*(arb((low + high) / 2, (high - low) / 2) for low, high in sides))
        except TooCoarse:
            return math.inf
        return float(ball.upper()) if ball.is_finite() else math.inf

    start, least, heap, count = time.perf_counter(), 0.0, [(-math.inf, 0, box)], 0
    with working_bits(64):
        while -heap[0][0] > least * (1 + TOLERANCE):
            if time.perf_counter() - start > PATIENCE:
                return PATIENCE, False
            *_, sides = heapq.heappop(heap)
            shares = [(b - a) / (d - c) for (a, b), (c, d) in zip(sides, box, strict=True)]
            axis = shares.index(max(shares))
            low, high = sides[axis]
            for half in (low, (low + high) / 2), ((low + high) / 2, high):
                piece, count = [*sides[:axis], half, *sides[axis + 1 :]], count + 1
                heapq.heappush(heap, (-upper(piece), count, piece))
            if count % 16 == 2:
                least = max(least, float(function(*(arb(sum(s) / 2) for s in sides)).lower()))
    return time.perf_counter() - start, True


def two_state_variance(t: arb, p: Any = 0.3, q: Any = 0.4) -> arb:
    """By hand, as a careful user would write it."""
    z = t.exp()
    a, d = 1 - p, (1 - q) * z
    cycle = p * q * z
    square = (a - d) * (a - d) + 4 * cycle
    return arb(cycle * (a + d) / (square * square.sqrt()))


class Grid:
    """A, A′ and A″ at 30 digits, by Newton's method on the characteristic polynomial.

    That is far quicker than `mpmath.eig`. The polynomial is derived beforehand, and not timed.
    """

    def __init__(self, model: Model) -> None:
        z, r = sympy.symbols("z r")
        states = range(model.size)
        P = [
            [sympy.Rational(*model.exact_P[x][y].as_integer_ratio()) for y in states]
            for x in states
        ]
        tilted = sympy.Matrix([[P[x][y] * z**y for y in states] for x in states])
        self.rows = [
            [mpmath.mpf(c.p) / c.q for c in sympy.Poly(coefficient, z).all_coeffs()]
            for coefficient in tilted.charpoly(r).all_coeffs()
        ]
        self.top, self.root, self.theta = model.size - 1, mpmath.mpf(1), mpmath.mpf(0)

    def _coefficients(self, z: Any, order: int) -> list[Any]:
        if not order:
            return [mpmath.polyval(row, z) for row in self.rows]
        weighted = ([c * (len(r) - 1 - i) ** order for i, c in enumerate(r)] for r in self.rows)
        return [mpmath.polyval(row, z) for row in weighted]

    def at(self, theta: Any, order: int) -> list[Any]:
        z = mpmath.exp(theta)
        chi = self._coefficients(z, 0)
        # From above, starting at the last root grown as fast as it can.
        root, step = self.root * mpmath.exp(max(0, (theta - self.theta) * self.top)), 1
        while abs(step) > root * 1e-16:
            value, slope = mpmath.polyval(chi, root, derivative=True)
            root -= (step := value / slope)
        self.root, self.theta = root, theta
        if not order:
            return [mpmath.log(root)]
        by_root = [c * (len(chi) - 1 - i) for i, c in enumerate(chi[:-1])]
        slope, bend = mpmath.polyval(by_root, root, derivative=True)
        pull, cross = mpmath.polyval(self._coefficients(z, 1), root, derivative=True)
        first = -pull / slope
        second = mpmath.polyval(self._coefficients(z, 2), root) + first * (2 * cross + bend * first)
        return [mpmath.log(root), first / root, -second / slope / root - (first / root) ** 2]

    def thetas(self, count: int) -> list[Any]:
        return list(mpmath.linspace(-8 / self.top, 8 / self.top, count))

    def variance(self) -> Any:
        return max(self.at(t, 2)[2] for t in self.thetas(1000))

    def sub_gaussian(self) -> Any:
        mean = self.at(0, 2)[1]
        return max(2 * (self.at(t, 0)[0] - t * mean) / t**2 for t in self.thetas(1000))

    def pinsker(self, shared: bool) -> Any:
        """On 32 × 32 pairs of θ, which spares inverting the mean."""
        thetas, ratios = self.thetas(32), []
        known = {t: self.at(t, 2) for t in thetas}
        for s, t in product(thetas, thetas):
            first, second = known[s], known[t] if shared else self.at(t, 2)
            if s != t:
                rate = second[0] - first[0] - first[1] * (t - s)
                ratios.append(rate / (first[1] - second[1]) ** 2)
        return min(ratios)


def rows() -> Iterator[Row]:
    models = {"two_state": load("two_state"), "5 states": dense(5), "10 states": dense(10)}
    box = {"p": (0.2, 0.5), "q": (0.2, 0.5)}
    for name, model in models.items():
        family, reach = Enclosures(model), (-16 / model.size, 16 / model.size)
        function: Any = two_state_variance
        if model.size > 2:
            function = partial(lambda family, t: family.tilt(t).variance, family)
        tasks: list[Any] = [(f"best c in `{VARIANCE}`, {name}", None, [reach])]
        tasks += [("the same over a box of p and q", box, [reach, *box.values()])] * (
            model.size == 2
        )
        for task, ranges, sides in tasks:
            seconds, finished = bisection(function, sides)
            baseline = "first-order bisection in balls" + ", stopped unfinished" * (not finished)
            yield Row(task, baseline, ours(model, VARIANCE, ranges), seconds, 10)
    for name, model in models.items():
        with mpmath.workdps(30):
            grid = Grid(model)
            jobs = grid.variance, grid.sub_gaussian, partial(grid.pinsker, shared=False)
            times = [best_time(job, 3, 1.0) for job in jobs]
            shared = best_time(partial(grid.pinsker, shared=True), 3, 1.0)
        for claim, seconds in zip((VARIANCE, SUB_GAUSSIAN, PINSKER), times, strict=True):
            row = Row(
                f"best c in `{claim}`, {name}", "mpmath grid of 1,000", ours(model, claim), seconds
            )
            yield row
        yield Row("the same", "that grid with its 32 solves shared", row.ours, shared, 0)
