"""How strongly a statement was checked."""

from dataclasses import dataclass
from enum import StrEnum

from mbproof.report.blocks import Block, Paragraph
from mbproof.report.described import Described


class Verdict(StrEnum):
    PROVED = "proved"  # exact, for the whole range stated, parameters included
    CERTIFIED = "certified"  # rigorous interval arithmetic
    CHECKED = "checked"  # agreement to N digits at the stated points
    EVIDENCE = "evidence"  # Monte Carlo, with its confidence interval
    REFUTED = "refuted"  # with a counterexample
    UNDECIDED = "undecided"  # a budget ran out
    NOT_APPLICABLE = "not applicable"  # names the hypothesis that fails


@dataclass(frozen=True)
class Check(Described):
    """One statement, its verdict, and the evidence for that verdict, all as plain text."""

    name: str
    statement: str
    verdict: Verdict
    evidence: str

    def describe(self) -> list[Block]:
        """The verdict, the statement and its evidence."""
        return [Paragraph(f"{self.verdict}: {self.statement}"), Paragraph(self.evidence)]
