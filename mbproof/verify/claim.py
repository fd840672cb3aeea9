"""A claim, and what checking it finds."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

from mbproof.errors import InputError
from mbproof.model.precision import with_enough_bits
from mbproof.report.verdict import Check, Verdict
from mbproof.verify.case import Case, NotApplicable

if TYPE_CHECKING:
    from mbproof.bounds.study import Study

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
    verdict: Verdict
    evidence: str
    tightness: str = ""
    table: Measurements | None = None
    study: "Study | None" = None


@dataclass(frozen=True)
class Finding(Check):
    """A claim's verdict on one model. `tightness` says in a few words how close the call was."""

    origin: Origin
    tightness: str = ""
    table: Measurements | None = None
    study: "Study | None" = None

    @property
    def fails(self) -> bool:
        """Refuted, and not one of the known misstatements."""
        return self.verdict is Verdict.REFUTED and self.origin is not Origin.MISSTATEMENT


@dataclass(frozen=True)
class Claim:
    """`check` works in balls at FLINT's precision, and is run again if that was `TooCoarse`."""

    name: str
    statement: str
    origin: Origin
    needs_values: bool
    check: Callable[[Case], Judgement]
    title: str

    def run(self, case: Case) -> Finding:
        return Finding(self.name, self.statement, origin=self.origin, **vars(self._judge(case)))

    def _judge(self, case: Case) -> Judgement:
        if self.needs_values and not case.model.has_values:
            return Judgement(Verdict.NOT_APPLICABLE, "a parameter has no value")
        try:
            return with_enough_bits(lambda: self.check(case), _FIRST_BITS, _MAX_BITS)
        except NotApplicable as reason:
            return Judgement(Verdict.NOT_APPLICABLE, str(reason))
        except InputError as limit:
            return Judgement(Verdict.UNDECIDED, str(limit))


def claim(
    name: str,
    statement: str,
    origin: Origin = Origin.PAPER,
    needs_values: bool = True,
    *,
    title: str = "",
) -> Callable[[Callable[[Case], Judgement]], Claim]:
    return lambda check: Claim(name, statement, origin, needs_values, check, title)
