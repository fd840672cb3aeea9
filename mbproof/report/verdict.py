"""How strongly a statement was checked."""

from dataclasses import dataclass
from enum import StrEnum

from mbproof.report.blocks import Block, Paragraph
from mbproof.report.described import Described


class Verdict(StrEnum):
    """How strongly a statement was checked. Each verdict equals its name in lower case.

    Attributes
    ----------
    PROVED
        An exact computation covers the whole range stated.
    CERTIFIED
        Rigorous interval arithmetic covers the cases stated.
    CHECKED
        Two sides agree to the digits stated.
    EVIDENCE
        Monte Carlo supports it, with a confidence interval.
    REFUTED
        There is a counterexample.
    UNDECIDED
        A budget of work ran out.
    NOT_APPLICABLE
        A hypothesis fails.

    Examples
    --------
    >>> Verdict.NOT_APPLICABLE == "not applicable"
    True
    """

    PROVED = "proved"
    CERTIFIED = "certified"
    CHECKED = "checked"
    EVIDENCE = "evidence"
    REFUTED = "refuted"
    UNDECIDED = "undecided"
    NOT_APPLICABLE = "not applicable"


@dataclass(frozen=True)
class Check(Described):
    """One statement, its verdict, and the evidence for that verdict, all as plain text.

    Attributes
    ----------
    name : str
        A short name for programs to match.
    statement : str
        What was checked.
    verdict : Verdict
        How strongly it was checked.
    evidence : str
        The range that the verdict covers, or the counterexample.

    Examples
    --------
    >>> check = ExactFamily(load("bernoulli")).prove()[0]
    >>> isinstance(check, Check), check.verdict is Verdict.PROVED
    (True, True)
    """

    name: str
    statement: str
    verdict: Verdict
    evidence: str

    def describe(self) -> list[Block]:
        """The verdict, the statement and its evidence."""
        return [Paragraph(f"{self.verdict}: {self.statement}"), Paragraph(self.evidence)]
