"""A claim, and what checking it finds."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from mbproof.bounds.study import Study
from mbproof.errors import InputError
from mbproof.model.precision import PrecisionLimit, with_enough_bits
from mbproof.report.verdict import Check, Verdict
from mbproof.verify.case import Case, NotApplicable

_FIRST_BITS, _MAX_BITS = 192, 1536


class Origin(StrEnum):
    PAPER = "paper"
    MISSTATEMENT = "known misstatement"  # the paper's, and expected to be refuted
    OURS = "ours"


@dataclass(frozen=True)
class Measurements:
    """The numbers behind a verdict. Floats are finite."""

    columns: tuple[str, ...]
    rows: tuple[tuple[float | str, ...], ...]


@dataclass(frozen=True)
class Judgement:
    """What a check returns. `evidence` is a clause, with no capital and no full stop.

    `tightness` says in a few words how close the call was, and `share` is the greatest share of
    its bound that a quantity reached. `about` names the chain that was checked, if it is not the
    user's. `hints` are sentences on what the user can do next.
    """

    verdict: Verdict
    evidence: str
    tightness: str = ""
    table: Measurements | None = None
    study: Study | None = None
    share: float | None = None
    about: str = ""
    hints: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Finding(Judgement, Check):
    """A claim with its judgement on one model."""

    origin: Origin
    title: str

    @property
    def fails(self) -> bool:
        """Refuted, and not one of the known misstatements."""
        return self.verdict is Verdict.REFUTED and self.origin is not Origin.MISSTATEMENT


@dataclass(frozen=True)
class Claim:
    """`check` works in balls at FLINT's precision, and is run again if that was `TooCoarse`.

    Its docstring states the claim in full for the report, with LaTeX between dollar signs.
    """

    name: str
    statement: str
    origin: Origin
    needs_values: bool
    check: Callable[[Case], Judgement]
    title: str

    def run(self, case: Case) -> Finding:
        found = vars(self._judge(case))
        return Finding(self.name, self.statement, origin=self.origin, title=self.title, **found)

    def _judge(self, case: Case) -> Judgement:
        try:
            if self.needs_values and not case.model.has_values:
                hint = "Give each parameter an example value, as in `--symbol p=0.3`."
                raise NotApplicable("a parameter has no value", hint)
            return with_enough_bits(lambda: self.check(case), _FIRST_BITS, _MAX_BITS)
        except NotApplicable as reason:
            return Judgement(Verdict.NOT_APPLICABLE, str(reason), hints=reason.hints)
        except PrecisionLimit:
            return Judgement(Verdict.UNDECIDED, "the greatest working precision was too low")
        except InputError as limit:
            return Judgement(Verdict.UNDECIDED, str(limit))


def claim(
    name: str,
    statement: str,
    origin: Origin = Origin.PAPER,
    needs_values: bool = True,
    *,
    title: str,
) -> Callable[[Callable[[Case], Judgement]], Claim]:
    return lambda check: Claim(name, statement, origin, needs_values, check, title)
