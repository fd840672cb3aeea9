"""Every tail of the sum up to some n, from every start, as balls."""

from fractions import Fraction
from math import gcd, lcm

from flint import arb, arb_poly

from mbproof.errors import InputError, require_at_most
from mbproof.model import Model
from mbproof.model.numbers import to_ball
from mbproof.model.precision import working_bits
from mbproof.precise.digits import floor_of
from mbproof.verify.checker.enclosing.intervals import UNIT, Interval

MAX_TAIL_ENTRIES = 12_000_000
_BITS = 64


class Tails:
    """The rewards, times `sign`, are `least` plus whole multiples of `step`.

    The level of a sum is how many steps it lies above n times `least`.
    """

    def __init__(self, model: Model, sign: int) -> None:
        if model.symbols or not all(isinstance(reward, Fraction) for reward in model.exact_f):
            raise InputError("tails need rational rewards, and one value for each parameter")
        rewards = [sign * reward for reward in model.exact_f]
        self.least, scale = min(rewards), lcm(*(reward.denominator for reward in rewards))
        self.step = Fraction(gcd(*(int((r - self.least) * scale) for r in rewards)), scale)
        self._gains = [int((reward - self.least) / self.step) for reward in rewards]
        self._P = [[to_ball(entry) for entry in row] for row in model.exact_P]
        # [n][x] has the tail at level k as its coefficient of degree k.
        self._tables = [[arb_poly([1])] * model.size]

    def require_affordable(self, n: int) -> None:
        entries = len(self._gains) * max(self._gains) * n * n // 2
        hint = "use a smaller n, or round the rewards to fewer digits"
        require_at_most("tails to tabulate", entries, MAX_TAIL_ENTRIES, hint)

    def between(self, n: Interval, level: Interval, starts: Interval) -> Interval:
        if not (n.low == n.high and n.low.is_integer() and n.low > 0):
            return UNIT
        length = floor_of(n.low)
        first, last = (self.whole_level(length, end) for end in (level.low, level.high))
        table = [t for x, t in enumerate(self._table(length)) if starts.low <= x <= starts.high]
        if not table:
            return UNIT
        if last <= 0:
            return Interval.of(1)
        greatest = max(tails[first].upper() for tails in table)
        return Interval(min(tails[last].lower() for tails in table), greatest) & UNIT

    def whole_level(self, n: int, level: arb) -> int:
        """The whole level that has the same tail."""
        beyond = n * max(self._gains) + 1
        return 0 if level <= 0 else beyond if level >= beyond else -floor_of(-level)

    def _table(self, n: int) -> list[arb_poly]:
        """Condition on the first step."""
        self.require_affordable(n)
        with working_bits(_BITS):
            while len(self._tables) <= n:
                moved = [
                    tails.left_shift(gain) + arb_poly([1] * gain)
                    for tails, gain in zip(self._tables[-1], self._gains, strict=True)
                ]
                self._tables.append(
                    [
                        sum(
                            (t * p for t, p in zip(moved, row, strict=True) if p != 0), arb_poly([])
                        )
                        for row in self._P
                    ]
                )
        return self._tables[n]
