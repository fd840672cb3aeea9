"""One member of the family in ball arithmetic, measured from the end of the mean range it leans to.

Subtracting the extreme cycle mean and a potential from f leaves a reward on each edge that is 0 on
the extreme cycles and has one sign elsewhere. Tilting by it gives a matrix similar to a multiple of
the paper's, with entries in [0, 1] at any θ, and the mean's distance from the end comes out as a
sum of terms of one sign.
"""

from functools import cached_property
from operator import mul, truediv

from flint import arb, arb_mat, ctx

from mbproof.model import Model
from mbproof.model.numbers import Exact, to_ball
from mbproof.precise.digits import balls_of
from mbproof.precise.perron import Guess, Perron, enclose_perron
from mbproof.precise.quick import quick_root, quick_vectors

_ZERO, _ONE = arb(0), arb(1)
_MILD_TILT = 200.0  # the quick route can lose about this many nats in a variance
_ROOT_LOSS, _VECTOR_LOSS = 14, 20  # bits that the quick route may lose


class Anchor:
    """A model seen from one end, at one precision.

    Matrices are flat lists, row after row. Edge i earns `levels[level_of[i]]`, which is
    `earnings[i]`.
    """

    def __init__(self, model: Model, sign: int, generator: list[arb]) -> None:
        cycles = model.extreme_cycles(sign)
        self.sign, self.size, self.generator = sign, model.size, generator
        self.end, self.potential = to_ball(cycles.mean), balls_of(cycles.potential)
        self.levels, self.level_of = _edge_rewards(model, sign)
        self.earnings = [self.levels[level] for level in self.level_of]
        self.depth = max(map(abs, map(float, self.levels)))


def _edge_rewards(model: Model, sign: int) -> tuple[list[arb], list[int]]:
    """Each is subtracted exactly, so that a shift of f costs no digits and ties stay ties."""
    cycles = model.extreme_cycles(sign)
    if model.is_rational and model.is_positive:  # there is no potential, so rows are alike
        return balls_of(f - cycles.mean for f in model.exact_f), [*range(model.size)] * model.size
    heights = [sign * height for height in cycles.potential]
    gains = [f - cycles.mean + h for f, h in zip(model.exact_f, heights, strict=True)]
    levels, level_of = [_ZERO], []
    known: dict[Exact, dict[int, int]] = {}
    for height, row in zip(heights, (model.support & ~cycles.edges).tolist(), strict=True):
        at_height = known.setdefault(height, {})
        for y, earns in enumerate(row):
            if earns and y not in at_height:
                at_height[y] = len(levels)
                levels.append(to_ball(gains[y] - height))
            level_of.append(at_height[y] if earns else 0)
    return levels, level_of


class BallMember:
    """The member at θ. Use it only at the precision that it was made at."""

    def __init__(self, anchor: Anchor, theta: arb, near: "BallMember | None" = None) -> None:
        self.anchor, self.theta = anchor, theta
        self._factors = [(theta * level).exp() for level in anchor.levels]
        self._entries = self._weighted(self._factors)
        root = _ONE if all(map(_ONE.__eq__, self._factors)) else None  # the matrix is P itself
        # Where the quick route has just failed, it would fail again so close by.
        guess = near._guess_at(theta) if near and not near._is_quick else None
        quick = None if guess else self._quick_root(root)
        self._is_quick: bool = quick is not None
        if quick is None:
            self.perron = self._careful(guess, root)
        self.root: arb = self.perron.root if quick is None else quick

    def _quick_root(self, root: arb | None) -> arb | None:
        if not abs(float(self.theta)) * self.anchor.depth < _MILD_TILT:
            return None
        self._bits = min(ctx.prec, *map(arb.rel_accuracy_bits, self._factors))
        self._matrix = self._square(self._entries)
        if root is None:
            root = quick_root(self._matrix, self._entries)
        accurate = root is not None and root.rel_accuracy_bits() >= self._bits - _ROOT_LOSS
        return root if accurate else None

    @cached_property
    def perron(self) -> Perron:
        """After a quick root the vectors wait, as A alone needs none."""
        quick = quick_vectors(self._matrix, self.root, self._bits - _VECTOR_LOSS)
        return quick or self._careful(None, self.root if self.root.is_exact() else None)

    def _careful(self, guess: Guess | None, root: arb | None) -> Perron:
        size, entries = self.anchor.size, self._entries
        return enclose_perron(
            [entries[x * size : (x + 1) * size] for x in range(size)], guess, root
        )

    def _weighted(self, factors: list[arb]) -> list[arb]:
        return list(map(mul, self.anchor.generator, map(factors.__getitem__, self.anchor.level_of)))

    def _square(self, entries: list[arb]) -> arb_mat:
        return arb_mat(self.anchor.size, self.anchor.size, entries)

    @cached_property
    def log_perron(self) -> arb:
        return self.theta * self.anchor.end + self.root.log()

    @cached_property
    def _derivatives(self) -> tuple[arb_mat, arb_mat]:
        """The matrix's first and second derivative in θ."""
        first = list(map(mul, self._entries, self.anchor.earnings))
        return self._square(first), self._square(list(map(mul, first, self.anchor.earnings)))

    @cached_property
    def offset(self) -> arb:
        """The mean, less the anchor's end."""
        perron = self.perron
        slope: arb = (perron.row * (self._derivatives[0] * perron.column))[0, 0]
        return slope / (perron.overlap * self.root)

    @property
    def mean(self) -> arb:
        return self.anchor.end + self.offset

    @cached_property
    def variance(self) -> arb:
        """From the root's second derivative, by second-order perturbation theory."""
        (_, row, column, green), (first, second) = self.perron, self._derivatives
        slope = self.offset * self.root
        memory = (row * first - row * slope) * (green * (first * column - column * slope))
        bend: arb = (row * (second * column) + 2 * memory)[0, 0]
        return bend / (self.perron.overlap * self.root) - self.offset * self.offset

    def log_growth(self, other: "BallMember", step: arb) -> arb:
        """The log of `other`'s root over ours, where it has our anchor and lies `step` further.

        With T and T′ the two matrices, ρ′ − ρ = u (T′ − T) v′ / u·v′. The extreme cycles drop out
        of T′ − T, so nothing cancels however closely the roots agree.
        """
        plain = (other.root / self.root).log()
        if plain.rel_accuracy_bits() >= ctx.prec - _ROOT_LOSS:
            return plain
        pairs = zip(self._factors, self.anchor.levels, strict=True)
        change = self._square(self._weighted([f * (step * level).expm1() for f, level in pairs]))
        row, column = self.perron.row, other.perron.column
        growth: arb = (row * change * column)[0, 0] / ((row * column)[0, 0] * self.root)
        return growth.log1p()

    def transition(self) -> list[arb]:
        """P_θ, row after row."""
        right, root = self.perron.column.entries(), self.root
        totals = [total for entry in right for total in [root * entry] * len(right)]
        return list(map(truediv, map(mul, self._entries, right * len(right)), totals))

    def stationary(self) -> list[arb]:
        row = self.perron.row / self.perron.overlap
        return list(map(mul, row.entries(), self.perron.column.entries()))

    @cached_property
    def vectors(self) -> tuple[list[arb], list[arb]]:
        """The paper's u and v, with Σu = Σuv = 1."""
        perron, anchor = self.perron, self.anchor
        scales = [(anchor.sign * self.theta * height).exp() for height in anchor.potential]
        left = list(map(truediv, perron.row.entries(), scales))
        right = list(map(mul, perron.column.entries(), scales))
        total = sum(left, _ZERO)
        gain = total / perron.overlap
        return [u / total for u in left], [v * gain for v in right]

    def _guess_at(self, theta: arb) -> Guess | None:
        """A start for the solve at `theta`, if that is so near that it beats float64's."""
        step = (theta - self.theta).mid()
        if not abs(float(step)) * self.anchor.depth < 1e-4:
            return None
        growth = step * (self.offset + step * self.variance / 2)
        shares = [share.mid() for share in self.stationary()]
        return self.root * growth.exp(), shares.index(max(shares))
