"""Deriving a family, proving it, and checking each formula as printed against the precise tier."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

from mbproof.errors import InputError, whole_number
from mbproof.exact.budget import DEFAULT_SECONDS, Budget, BudgetError, size_of
from mbproof.exact.family import ExactFamily
from mbproof.exact.ring import nested
from mbproof.exact.text.listing import Listing
from mbproof.exact.text.printing import Printer
from mbproof.model import Model, ModelLike, model_of
from mbproof.model.numbers import (
    Exact,
    part_way,
    sign_of,
    to_ball,
    to_float,
)
from mbproof.precise import PreciseFamily
from mbproof.precise.digits import ball_of
from mbproof.progress import Progress, unreported
from mbproof.report.blocks import Block, Heading, Table
from mbproof.report.described import Described
from mbproof.report.prose import with_symbols
from mbproof.report.verdict import Check, Verdict
from mbproof.verify.compare import Call, Tolerance, compare_families, worst
from mbproof.verify.derivation.constant_section import constant_checks
from mbproof.verify.derivation.model_section import model_blocks
from mbproof.verify.derivation.printed import PrintedFamily, PrintedFormulas

MAX_DIGITS = 10_000
# As text, LaTeX and parsed terms, a polynomial takes this many times its own room.
_TEXT_COST = 4
_MAX_SPREAD = Fraction(10**100)


@dataclass(frozen=True)
class Derivation(Described):
    """A model's formulas and the verdicts on them, as `derive_family` returns them.

    Attributes
    ----------
    family : ExactFamily
        The formulas, as SymPy expressions.
    printed : PrintedFormulas
        The same as plain text: `formulas` by the name of their method, and the `definitions` of
        the names in them.
    checks : tuple of Check
        The proof of each identity, and last the numerical check of the printed text.
    model : Model

    Examples
    --------
    >>> derivation = derive_family(load("bernoulli"))
    >>> derivation.printed.formulas["theta_of"], derivation.model.size
    ('log(mu/(1 - mu))', 2)
    """

    family: ExactFamily
    printed: PrintedFormulas
    checks: tuple[Check, ...]

    @property
    def model(self) -> Model:
        return self.family.model

    @cached_property
    def verdicts(self) -> tuple[Check, ...]:
        """The `checks`, and then what is known of the constants C* and Γ."""
        return (*self.checks, *constant_checks(self.model))

    def verdict_table(self) -> Table:
        rows = [
            (check.verdict, with_symbols(check.statement), with_symbols(check.evidence))
            for check in self.verdicts
        ]
        return Table(("verdict", "statement", "evidence"), rows)

    def describe(self) -> list[Block]:
        """The model, its main formulas, and the verdicts."""
        return [
            *model_blocks(self.family.listing.tilt),
            *(Heading("Formulas"), *self.family.describe()),
            *(Heading("Verdicts"), self.verdict_table()),
        ]


def derive_family(
    model: ModelLike,
    digits: int = 50,
    seconds: float = DEFAULT_SECONDS,
    progress: Progress | None = None,
) -> Derivation:
    """Derive a model's family, prove its identities, and check each formula as it is printed.

    This is what `mbproof derive` does, without writing any file.

    Parameters
    ----------
    model : Model or family
        Its parameters stay symbols.
    digits : int, default 50
        How closely the printed formulas must agree with `PreciseFamily`; at most 10,000.
    seconds : float, default 60
        The time that each stage may take. A proof or check that is cut short is undecided.
    progress : callable, optional
        Called with (stages done, stages in all).

    Returns
    -------
    Derivation
        With the `family`, its formulas as `printed`, and the `checks` on them.

    Raises
    ------
    InputError
        If the formulas themselves cannot be had in that time, or are too large to hold.

    Examples
    --------
    >>> derivation = derive_family(load("two_state"), digits=30)
    >>> derivation.printed.formulas["mean"]
    '(rho - (1 - p))/R'
    >>> sorted({str(check.verdict) for check in derivation.checks})
    ['checked', 'proved']
    """
    model = model_of(model)
    digits = whole_number("digits to check", digits, 1, MAX_DIGITS)
    progress = progress or unreported
    reference = PreciseFamily(model, digits) if model.has_values else None
    family = ExactFamily(model, seconds)
    progress(1, 3)
    printed = print_listing(family.listing, Budget(seconds))
    proofs = family.prove()
    progress(2, 3)
    return Derivation(
        family, printed, (*proofs, check_printed(printed, reference, Budget(seconds)))
    )


def print_listing(listing: Listing, budget: Budget) -> PrintedFormulas:
    tilt, printer = listing.tilt, Printer(listing.tilt)
    budget.finished = "the derivation, before they were written out"
    polynomials = [value for value in listing.definitions.values() if hasattr(value, "terms")]
    budget.check(_TEXT_COST * sum(map(size_of, polynomials)))

    def text(value: Any) -> str:
        budget.check()
        return printer(value)

    symbols = ("theta", "lam", "mu", "mu_1", "mu_2")
    return PrintedFormulas(
        {role: tilt.name(role).name for role in symbols},
        {name.name: text(value) for name, value in listing.definitions.items()},
        frozenset(name.name for name in listing.roots),
        {k: nested(text, value) for k, value in listing.formulas.items()},
    )


def check_printed(
    printed: PrintedFormulas, reference: PreciseFamily | None, budget: Budget
) -> Check:
    name, statement = (
        "as_printed",
        "each formula, as printed, agrees with values computed from P and f",
    )
    if reference is None:
        return Check(name, statement, Verdict.NOT_APPLICABLE, "a parameter has no example value")
    model, digits = reference.model, reference.digits
    thetas, means = _points(model)
    arguments: dict[str, list[tuple[Exact, ...]]] = {
        "kl_rate": [(thetas[1], thetas[2]), (thetas[3], thetas[0])],
        "kl_mean": [(means[0], means[1]), (means[2], means[0])] if means else [],
        "explicit_constant": [()],
    }
    for key in ("theta_of", "transition_of", "conjugate"):
        arguments[key] = [(mean,) for mean in means]
    calls = [
        Call(key, point)
        for key in printed.formulas
        for point in arguments.get(key, [(theta,) for theta in thetas])
    ]
    # Guard digits on both sides, so that the two need not round alike.
    subject = PrintedFamily(printed, model.parameters, digits + 5, budget)
    found = worst(
        compare_families(subject, _Reference(reference), calls, Tolerance.of_digits(digits))
    )
    if not found.passed:
        try:
            budget.check()
        except BudgetError as error:
            return Check(name, statement, Verdict.UNDECIDED, str(error))
        return Check(name, statement, Verdict.REFUTED, str(found))
    places = f"θ = {', '.join(map(str, thetas))}"
    if "conjugate" in printed.formulas and means:
        places += f" and μ = {', '.join(map(str, means))}"
    if model.parameters:
        places += ", with the example values"
    return Check(name, statement, Verdict.CHECKED, f"to {digits} digits at {places}")


def natural_theta(model: Model) -> Fraction:
    """The power of ten at which θ starts to matter."""
    least, greatest = model.reward_range
    spread = greatest - least
    if sign_of(spread - _MAX_SPREAD) > 0 or sign_of(spread - 1 / _MAX_SPREAD) < 0:
        raise InputError("the rewards must span between 1e-100 and 1e100; rescale them")
    return Fraction(10) ** -int(f"{to_float(spread) * 2:e}".partition("e")[2])


def _points(model: Model) -> tuple[list[Fraction], list[Exact]]:
    thetas = [natural_theta(model) * Fraction(t) for t in ("-20", "-1", "1/2", "20")]
    shares = map(Fraction, ("1/1000", "5/13", "4/5") if model.mean_varies else ())
    return thetas, [part_way(model.mean_range, share) for share in shares]


def _guard_digits(model: Model) -> int:
    """Enough to round A or θ(μ) and then use it, despite rare transitions or an offset in f."""
    sizes = [entry for row in model.exact_P for entry in row if entry != 0]
    sizes += [reward * natural_theta(model) for reward in model.exact_f[:1] if reward != 0]
    return 30 + 2 * max(int(abs(float(abs(to_ball(size)).log_base(10)))) for size in sizes)


class _Reference(PreciseFamily):
    """The precise tier, with the few formulas that its interface leaves out."""

    def __init__(self, family: PreciseFamily) -> None:
        super().__init__(family.model, family.digits)
        self.finer = PreciseFamily(family.model, family.digits + _guard_digits(family.model))

    def perron_root(self, theta: Exact) -> object:
        return self.value(lambda: ball_of(self.finer.log_perron(theta)).exp())

    def transition_of(self, mean: Exact) -> object:
        return self.finer.transition(self.finer.theta_of(mean))

    def explicit_constant(self) -> Exact:
        assert self.model.explicit_constant is not None
        return self.model.explicit_constant.value
