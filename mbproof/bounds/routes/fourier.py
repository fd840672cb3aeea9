"""A rigorous tail for large n, as a damped Fourier sum in ball arithmetic.

Let F(z) = E z^S and T(t) = Pr(S ≥ t), for a sum S of whole steps. On the N points
z_j = e^(τ + 2πij/N), τ > 0, the mean of F(z_j) z_j^(−t) / (1 − 1/z_j) is Σ_k T(t + kN) e^(τkN).
The term k = 0 is wanted. Chernoff's bound at a smaller and at a larger τ encloses the others, the
aliases, and a norm bound that holds on whole arcs lets most of the points be skipped.
docs/proofs/tails.md has the proofs. Floats only choose τ, N and the norm; any choice is valid.
"""

from collections.abc import Sequence
from itertools import count
from math import ceil, exp, expm1, inf, log, sqrt
from operator import mul

from flint import acb, acb_mat, arb, arb_mat, fmpq

from mbproof.bounds.routes.common import TooMuchWork, balanced, golden_section, tilted_rows
from mbproof.progress import Progress

_PROBES = 24


def point_work(size: int, n: int, bits: int) -> float:
    """About how many nanoseconds one point of the sum takes."""
    squaring = 800 * size**2 + min(size**3 * 250, size**2 * 4000 + size**3 * 70)
    return float(n.bit_length() * (5000 + squaring * max(1, bits / 256) ** 1.5))


def fourier_tail(
    matrix: arb_mat,
    start: Sequence[arb],
    steps: Sequence[int],
    n: int,
    threshold: int,
    bits: int,
    max_points: int,
    progress: Progress,
) -> arb:
    """A ball around Pr(S ≥ threshold), at the current precision; the least step is 0.

    It aims at an error of 2^−bits times the Chernoff bound. The threshold must be above the least
    attainable sum and at most the greatest.
    """
    paths = _Sum(matrix, start, steps, n, threshold)
    if paths.is_likely():
        top = max(steps)
        paths = _Sum(matrix, start, [top - step for step in steps], n, n * top - threshold + 1)
        return 1 - paths.tail(bits, max_points, progress)
    return paths.tail(bits, max_points, progress)


class _Sum:
    def __init__(
        self, matrix: arb_mat, start: Sequence[arb], steps: Sequence[int], n: int, threshold: int
    ) -> None:
        self.matrix, self.start = matrix, arb_mat([list(start)])
        self.steps, self.n, self.threshold = steps, n, threshold
        self.ones = arb_mat([[1] for _ in steps])
        self.least_damping = 1 / (n * max(steps))

    def chernoff(self, damping: float) -> arb:
        tilted = arb_mat(tilted_rows(self.matrix, self.steps, damping))
        moment = (self.start * tilted**self.n * self.ones)[0, 0]
        return moment * (-arb(damping) * self.threshold).exp()

    def log_chernoff(self, damping: float) -> float:
        return float(self.chernoff(damping).upper().log())

    def is_likely(self) -> bool:
        """Whether the threshold is below the mean, where the other tail is the cheaper one."""
        return self.log_chernoff(self.least_damping / 16) > 0

    def tail(self, bits: int, max_points: int, progress: Progress) -> arb:
        damping = self._saddle()
        allowed = (self.chernoff(damping) * arb(2) ** -bits).upper()
        sides = [self._alias_damping(damping, float(allowed.log()), sign) for sign in (-1, 1)]
        enough = ceil(max(needed for needed, _ in sides))
        whole = max(self.threshold, self.n * max(self.steps) - self.threshold + 1)
        points = min(enough, whole) | 1
        if points >= whole:
            # Every alias is of a certain event or of an impossible one.
            aliases = 1 / (arb(damping) * points).expm1()
        else:
            bounds = (self.chernoff(t) / (abs(arb(t) - damping) * points).expm1() for _, t in sides)
            aliases = arb(0, sum(bounds, arb(0)).upper())
        return _Circle(self, damping, points, allowed).mean(max_points, progress) - aliases

    def _saddle(self) -> float:
        """The τ at which the largest term of the sum is least, by golden section on log τ."""

        def height(place: float) -> float:
            return self.log_chernoff(exp(place)) - log(-expm1(-exp(place)))

        low, high = log(self.least_damping), 0.0
        while high < 20 and height(high + 1) < height(high) - 0.1:
            high += 1
        return exp(golden_section(height, low, high + 1))

    def _alias_damping(self, damping: float, log_allowed: float, sign: int) -> tuple[float, float]:
        """The points that make the aliases on one side negligible, and the τ that shows it."""
        best = (inf, damping)
        shift = min(damping, 8 / (max(self.steps) * sqrt(self.n)))
        for doubling in count():
            other = max(0.0, damping + sign * shift * 2**doubling)
            if other == damping:
                continue
            needed = max(1.0, self.log_chernoff(other) - log_allowed) / abs(other - damping)
            if needed > 0.9 * best[0] or best[0] <= 1:
                break
            best = (needed, other)
        return best


class _Circle:
    """The points of the sum, with the tilted matrix scaled so that no row sum passes 1."""

    def __init__(self, paths: _Sum, damping: float, points: int, allowed: arb) -> None:
        self.paths, self.points, self.inverse_radius = paths, points, arb(-damping).exp()
        n = paths.n
        matrix, scales, growth = balanced(tilted_rows(paths.matrix, paths.steps, damping))
        inverses = [1 / scale for scale in scales]
        self.rows = acb_mat(matrix).tolist()
        self.start = acb_mat([list(map(mul, paths.start.entries(), scales))])
        self.end = acb_mat([[inverse] for inverse in inverses])
        self.factor = growth**n * (-arb(damping) * paths.threshold).exp()
        largest_term = self.factor * abs(sum(self.start.entries(), acb(0))) * _largest(inverses)
        negligible = allowed * (1 - self.inverse_radius) / largest_term
        self.allowed = allowed
        # A norm of the 2^i-th power below self.norms[i] makes a term negligible.
        logarithm = negligible.log().min(arb(0))
        self.norms = [(logarithm / (n >> i)).exp() for i in range(n.bit_length())]
        self.drift = arb.pi() * max(paths.steps) / points

    def mean(self, max_points: int, progress: Progress) -> arb:
        half = self.points // 2
        if half > max_points and self._expected_points() > max_points:
            raise TooMuchWork
        total, index = arb(0), 0
        for done in count():
            if index > half:
                break
            if done > 2 * max_points:
                raise TooMuchWork
            term, reach = self._visit(index)
            total += term if index == 0 else 2 * term
            index += reach + 1
            progress(min(index, half), half)
        return total * self.factor / self.points + arb(0, self.allowed)

    def _expected_points(self) -> float:
        half = self.points // 2
        places = [int(half * (k * 0.618033988749895 % 1)) for k in range(1, _PROBES + 1)]
        return sum(half / _PROBES / (self._visit(place)[1] + 1) for place in places)

    def _visit(self, index: int) -> tuple[arb, int]:
        """The real part of a term, or 0 if it is negligible with how many of the next are too."""
        n, size = self.paths.n, len(self.paths.steps)
        turns = [self._turn(index * step) for step in self.paths.steps]
        powers, reach = [acb_mat([list(map(mul, row, turns)) for row in self.rows])], -1
        for level, norm in enumerate(self.norms):
            if level:
                powers.append(powers[-1] * powers[-1])
            sizes = list(map(abs, powers[-1].entries()))
            room = norm - _largest((arb_mat(size, size, sizes) * self.paths.ones).entries())
            if room > 0:
                further = int((room / self.drift / 2**level).lower().floor().unique_fmpz())
                if further <= reach:
                    break
                reach = further
        if reach >= 0:
            return arb(0), reach
        row = self.start
        for level, power in enumerate(powers):
            if n >> level & 1:
                row *= power
        term = (row * self.end)[0, 0] * self._turn(-index * self.paths.threshold)
        return (term / (1 - self.inverse_radius * self._turn(-index))).real, 0

    def _turn(self, index: int) -> acb:
        sine, cosine = arb.sin_cos_pi_fmpq(fmpq(2 * (index % self.points), self.points))
        return acb(cosine, sine)


def _largest(balls: Sequence[arb]) -> arb:
    return max(ball.upper() for ball in balls)
