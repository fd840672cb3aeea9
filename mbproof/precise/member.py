"""One member of the family in ball arithmetic, measured from the end of the mean range it leans to.

Subtracting the extreme cycle mean and a potential from f leaves a reward on each edge that is 0 on
the extreme cycles and has one sign elsewhere. Tilting by it gives a matrix similar to a multiple of
the paper's, with entries in [0, 1] at any θ, and the mean's distance from the end comes out as a
sum of terms of one sign.
"""

from functools import cached_property
from operator import mul, truediv

from flint import arb, arb_mat, ctx, fmpq

from mbproof.model import Model
from mbproof.model.numbers import Exact, to_ball
from mbproof.precise.digits import balls_of
from mbproof.precise.eigen import Perron, TwoStatePerron
from mbproof.precise.perron import Guess, enclose_perron
from mbproof.precise.quick import quick_root, quick_vectors

_ZERO, _ONE = arb(0), arb(1)
_NONE: list[arb] = []
_MILD_TILT = 200.0  # the quick route can lose about this many nats in a variance
_ROOT_LOSS, _VECTOR_LOSS = 14, 20  # bits that the quick route may lose


class Anchor:
    """A model seen from one end, at one precision.

    Matrices are flat lists, row after row. Edge i earns `levels[level_of[i]]`, which is
    `earnings[i]`. `potential` may be empty where it is 0 throughout.
    """

    def __init__(self, model: Model, sign: int, generator: list[arb]) -> None:
        cycles = model.extreme_cycles(sign)
        self.sign, self.size, self.generator = sign, model.size, generator
        if model.is_rational and model.is_positive:  # the usual case, which has no potential
            end, *rewards = (fmpq(*x.as_integer_ratio()) for x in (cycles.mean, *model.exact_f))
            self.end, self.potential = arb(end), _NONE
            self.levels = [arb(reward - end) for reward in rewards]
            self.level_of = list(range(self.size)) * self.size
        else:
            self.end, self.potential = to_ball(cycles.mean), balls_of(cycles.potential)
            self.levels, self.level_of = _edge_rewards(model, sign)
        self.earnings = [self.levels[level] for level in self.level_of]

    @cached_property
    def depth(self) -> float:
        return max(map(abs, map(float, self.levels)))


def _edge_rewards(model: Model, sign: int) -> tuple[list[arb], list[int]]:
    """Each is subtracted exactly, so that a shift of f costs no digits and ties stay ties."""
    cycles = model.extreme_cycles(sign)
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

    root: arb
    _is_quick: bool

    def __init__(self, anchor: Anchor, theta: arb, near: "BallMember | None" = None) -> None:
        self.anchor, self.theta = anchor, theta
        self._factors = [(theta * level).exp() for level in anchor.levels]
        self._entries = self._weighted(self._factors)
        root = _ONE if all(map(_ONE.__eq__, self._factors)) else None  # the matrix is P itself
        if anchor.size == 2:
            self.perron = TwoStatePerron(self._entries, root)
            self.root = self.perron.root
            return
        # Where the quick route has just failed, it would fail again so close by.
        guess = near._guess_at(theta) if near and not near._is_quick else None
        quick = None if guess else self._quick_root(root)
        self._is_quick = quick is not None
        if quick is None:
            self.perron = self._careful(guess, root)
        self.root = self.perron.root if quick is None else quick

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
    def offset(self) -> arb:
        """The mean, less the anchor's end."""
        self._slope = self.perron.slope(self._entries, self.anchor.earnings)
        return self._slope / self.root

    @property
    def mean(self) -> arb:
        return self.anchor.end + self.offset

    @cached_property
    def variance(self) -> arb:
        offset = self.offset
        return self.perron.bend(self.anchor.earnings, self._slope) / self.root - offset * offset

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
        row, column = arb_mat([self.perron.left]), arb_mat([other.perron.right]).transpose()
        growth: arb = (row * change * column)[0, 0] / ((row * column)[0, 0] * self.root)
        return growth.log1p()

    def transition(self) -> list[arb]:
        """P_θ, row after row."""
        right, root = self.perron.right, self.root
        totals = [total for entry in right for total in [root * entry] * len(right)]
        return list(map(truediv, map(mul, self._entries, right * len(right)), totals))

    def stationary(self) -> list[arb]:
        perron = self.perron
        return [share / perron.overlap for share in map(mul, perron.left, perron.right)]

    @cached_property
    def vectors(self) -> tuple[list[arb], list[arb]]:
        """The paper's u and v, with Σu = Σuv = 1."""
        perron, anchor = self.perron, self.anchor
        left, right = perron.left, perron.right
        if anchor.potential:
            scales = [(anchor.sign * self.theta * height).exp() for height in anchor.potential]
            left, right = list(map(truediv, left, scales)), list(map(mul, right, scales))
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
