"""The user's claims as lemmas."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from mbproof.errors import UnverifiedError, quoted
from mbproof.exact.text.page import Typist
from mbproof.report.renderers.escape import Tex, latex_text
from mbproof.report.verdict import Verdict
from mbproof.verify.checker.language import read_statement
from mbproof.verify.checker.notation import definitions, name_of
from mbproof.verify.checker.suite import NamedClaim
from mbproof.verify.derivation.model_section import example_values


@dataclass(frozen=True)
class Lemma:
    """`opening` is the line that begins it, and `definitions` are of the notation that it adds."""

    opening: Tex
    statement: Tex
    verdict: Verdict
    definitions: list[str]


def lemmas_of(typist: Typist, claims: Sequence[NamedClaim], known: Collection[str]) -> list[Lemma]:
    """Raises `UnverifiedError`, with every claim that is refuted or undecided."""
    model, lemmas, failures = typist.tilt.model, [], []
    for claim in claims:
        result = claim.check(model)
        if result.interrupted:
            raise KeyboardInterrupt
        if not result.holds:
            failures.append(f"The claim {quoted(claim.name)} is no lemma. {result}")
            continue
        first, *lines, _ = result.lemma(claim.name, setting=False).splitlines()
        nodes = read_statement(claim.claim).walk()
        names = {node.text for node in nodes}
        # The section keeps the parameters as symbols, so a lemma must say where it fixes them.
        setting = [f"Let {latex_text(example_values(typist, result.fixed))}."] * bool(result.fixed)
        for name, symbol in model.symbols.items():
            theirs, ours = name_of(name).latex, typist.latex(symbol)
            if theirs != ours and (name in names or name not in result.fixed):
                setting.append(f"Write ${theirs}$ for ${ours}$.")
        clauses = definitions(nodes, [*model.symbols, *claim.ranges], known)
        opening = Tex(first.replace("{lemma}", "{mblemma}", 1))
        statement = Tex("\n".join(setting + lines))
        lemmas.append(Lemma(opening, statement, result.verdict, clauses))
    if failures:
        raise UnverifiedError("\n\n".join(failures))
    return lemmas
