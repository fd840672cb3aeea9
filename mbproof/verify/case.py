"""What the claims share: a model, the points that they are checked at, and a budget of work."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeVar, TypeVarTuple, cast

from flint import arb, arb_mat

from mbproof.bounds.sharp import Constants, constants
from mbproof.errors import InputError
from mbproof.model import Member, Model
from mbproof.model.numbers import Exact, exact_text, part_way, to_ball
from mbproof.model.precision import per_precision
from mbproof.precise import PreciseFamily
from mbproof.precise.digits import accurate
from mbproof.precise.enclosures import Enclosures
from mbproof.precise.family import MAX_STATES

THOROUGH_EFFORT = 10
# Work is estimated from sizes alone, in units of about a millisecond, so that verdicts repeat.
WORK_A_CLAIM = 12_000
_TILTS = ("-4", "-1", "0", "1", "4")
_MEMBER_BITS = 120
_WITHOUT_CONDITIONS = (
    "In place of Theorem 2, use the pointwise bound, which holds for every irreducible chain: "
    "`mbproof tail` prints it.",
    "In place of Track-and-Stop, use `mbproof best` on logged data or `BestArm` in a live run; "
    "they do not need the paper’s conditions.",
)

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")

BallMember = Member[arb, Any]  # vectors are lists of balls, and the transition is an arb_mat


class NotApplicable(Exception):
    """Its message names the hypothesis that fails, and may go on after a semicolon.

    `hints` are sentences on what the user can do instead.
    """

    def __init__(self, message: str, *hints: str) -> None:
        super().__init__(message)
        self.hints = hints


@dataclass(frozen=True)
class Stated:
    """Factors on what the claims state. Others than 1 make them false, to see them refuted."""

    constant: Fraction = Fraction(1)
    rate: Fraction = Fraction(1)
    threshold: Fraction = Fraction(1)
    sampling: str = "tracking"


def shared(
    work: Callable[["Case", *_Arguments], _Result],
) -> Callable[["Case", *_Arguments], _Result]:
    """Do `work` once for each case, precision and arguments."""
    return lambda case, *args: cast(_Result, case.once(work, *args))


class Case:
    """A model under test. `stated` can make the claims false; `thorough` allows more work."""

    def __init__(
        self, model: Model, thorough: bool = False, seed: int = 0, stated: Stated | None = None
    ) -> None:
        self.model, self.thorough, self.seed = model, thorough, seed
        self.stated = stated or Stated()
        self.effort: float = THOROUGH_EFFORT if thorough else 1
        self.once: Callable[..., Any] = per_precision(lambda work, *args: work(self, *args), 1024)

    def about(self, model: Model) -> "Case":
        return Case(model, self.thorough, self.seed, self.stated)

    def require_conditions(self, detail: str = "") -> None:
        failed = [f"({c.label})" for c in self.model.failed_conditions]
        if failed:
            reason = f"P fails the paper’s conditions {', '.join(failed)}"
            hints = _WITHOUT_CONDITIONS if self.model.mean_varies else ()
            raise NotApplicable(f"{reason}{detail and '; '}{detail}", *hints)

    def require_positive(self) -> None:
        if not self.model.is_positive:
            raise NotApplicable("P has a zero entry")

    def require_mean_varies(self) -> None:
        if not self.model.mean_varies:
            low, _ = self.model.mean_range
            raise NotApplicable(
                f"every cycle has mean reward {exact_text(low)}, so A is linear",
                "Give rewards whose long-run mean can vary, with `--f`.",
            )

    @property
    def inversion_work(self) -> float:
        """That of enclosing θ(μ) and A*(μ) at one mean; a member takes a fifth of it."""
        size = self.model.size
        return 0.7 + 0.015 * size**2 + 0.0002 * size**3

    def afford(self, inversions: float, wanted: int = 1) -> int:
        """How many of the `wanted` jobs, each worth that many inversions, the budget covers."""
        count = int(WORK_A_CLAIM * self.effort / (inversions * self.inversion_work))
        if count < 1:
            raise self.over_budget(f"this check on {self.model.size:,} states")
        return min(count, wanted)

    def over_budget(self, what: str) -> InputError:
        hint = "" if self.thorough or self.model.size > MAX_STATES else "; --thorough allows more"
        return InputError(f"{what} is over the budget of work{hint}")

    @cached_property
    def precise(self) -> PreciseFamily:
        return PreciseFamily(self.model, 40)

    @property
    def enclosures(self) -> Enclosures:
        return self.precise.enclosures

    @cached_property
    def constants(self) -> Constants:
        # The default is the one that the tail bounds and the stopping rules use.
        return constants(self.model)

    @cached_property
    def thetas(self) -> tuple[Fraction, ...]:
        """Round values, from where tilting starts to matter to where it nearly saturates."""
        least, greatest = self.model.reward_range
        span = to_ball(greatest - least)
        unit = Fraction((1 / span).str(1, radius=False))
        extra = ("-12", "-1/4", "1/4", "12") if self.thorough else ()
        return tuple(sorted(unit * Fraction(tilt) for tilt in (*_TILTS, *extra)))

    def mean_at(self, share: Fraction) -> Exact:
        """The mean that lies this share of the way along the family's range."""
        return part_way(self.model.mean_range, share)

    @shared
    def member(self, theta: Exact) -> BallMember:
        self.afford(len(self.thetas) / 5)
        return self.member_at(to_ball(theta))

    def member_at(self, theta: arb) -> BallMember:
        tilt, size = self.enclosures.tilt(theta), self.model.size
        left, right = ([accurate(e, _MEMBER_BITS) for e in vector] for vector in tilt.vectors)
        transition = arb_mat(size, size, tilt.transition())
        vectors = tilt.stationary(), left, right
        return Member(tilt.theta, tilt.log_perron, transition, *vectors, tilt.mean, tilt.variance)

    @shared
    def tilted(self, theta: Exact) -> arb_mat:
        return self.tilted_at(to_ball(theta))

    def tilted_at(self, theta: arb) -> arb_mat:
        """P(x, y) e^{θ f(y)}, straight from its definition."""
        weights = [(theta * to_ball(reward)).exp() for reward in self.model.exact_f]
        rows = self.model.exact_P
        return arb_mat([[to_ball(p) * w for p, w in zip(r, weights, strict=True)] for r in rows])

    def divergence(self, mean: Exact, theta: Exact) -> arb:
        """D(mean‖μ(θ)), for a mean of the closed range."""
        conjugate = self.enclosures.dual(mean).conjugate
        return conjugate - to_ball(theta * mean) + self.member(theta).log_perron

    def deviation(self) -> tuple[Exact, bool]:
        """A round mean half-way from μ(0) to the further end, and whether it is the lower."""
        self.require_mean_varies()
        low, high = self.model.mean_range
        rest = (self.member(Fraction(0)).mean - to_ball(low)) / to_ball(high - low)
        share = float(accurate(rest + 1, 30)) - 1
        lower = share > 0.55
        return self.mean_at(Fraction(round(10 * (share + (not lower))), 20)), lower
