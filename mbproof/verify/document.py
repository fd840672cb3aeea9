"""The findings on a model, as a JSON document and as a report."""

import platform
from collections import Counter
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mbproof import __version__
from mbproof.files.writing import json_text
from mbproof.model import Model
from mbproof.model.loading import fingerprint
from mbproof.model.numbers import Exact, exact_text, is_constant, to_ball
from mbproof.report.renderers.escape import Tex, escape
from mbproof.report.renderers.tex import Part, Written, prefix_of, render, write_report
from mbproof.report.verdict import Verdict
from mbproof.verify.claim import Finding, Origin
from mbproof.verify.claims import Verification
from mbproof.verify.claims.judging import number
from mbproof.verify.figures import figures_of

FORMAT = "mbproof-verification"
VERSION = 1

_LIBRARIES = ("python-flint", "sympy", "mpmath", "numpy", "scipy", "numba")
_PRINTED_STATES = 10
_PRINTED_NUMBER, _PRINTED_ENTRY = 15, 24
_STORED_STATES = 100
_PRINTED_COMMAND = 600


def write_verification(
    found: Verification, command: str, folder: Path, name: str, pdf: bool
) -> tuple[dict[str, Any], Written]:
    """Write reports/NAME.json and the report; return that document and what was written."""
    document, path = verification_document(found, command), folder / "reports" / f"{name}.json"
    body = verification_part(found, command, name)
    title = f"The paper’s claims on {found.model.name}"
    written = write_report(folder, name, title, body, pdf, beside={path: json_text(document)})
    return document, Written((path, *written.paths), written.note)


def verification_document(found: Verification, command: str) -> dict[str, Any]:
    model = found.model
    return {
        "format": FORMAT,
        "version": VERSION,
        "name": model.name,
        "fingerprint": fingerprint(model),
        "model": model.to_dict() if model.size <= _STORED_STATES else None,
        "command": command,
        "seed": found.seed,
        "thorough": found.thorough,
        "versions": versions(),
        "passed": found.passed,
        "claims": [
            {
                "name": finding.name,
                "topic": topic,
                "origin": finding.origin,
                "statement": finding.statement,
                "verdict": finding.verdict,
                "tightness": finding.tightness,
                "evidence": finding.evidence,
                "table": finding.table and asdict(finding.table),
            }
            for topic, findings in found.by_topic().items()
            for finding in findings
        ],
    }


def verification_part(found: Verification, command: str, name: str) -> Part:
    model, figures = found.model, figures_of(found)
    # Spaces count in a command, and one too long for the first page is left to the JSON.
    typed = Tex(r"\ ".join(map(escape, command.split(" "))))
    text = render(
        "verification.tex",
        found=found,
        model=model,
        name=name,
        prefix=prefix_of(name),
        summary=summary(found),
        values=values_text(model),
        command=typed if len(command) <= _PRINTED_COMMAND else None,
        fingerprint=fingerprint(model),
        versions=versions(),
        matrix=_matrix(model),
        figures=figures,
        has_ours=any(finding.origin is Origin.OURS for finding in found.findings),
        cell=lambda value: number(value, 6) if isinstance(value, float) else value,
        sentence=_sentence,
    )
    return Part(text, figures)


def versions() -> dict[str, str]:
    ours = {"mbproof": __version__, "Python": platform.python_version()}
    return ours | {library: version(library) for library in _LIBRARIES}


def values_text(model: Model) -> str:
    values = model.parameters.items()
    return ", ".join(f"{key} = {exact_text(value)}" for key, value in values if value is not None)


def summary(found: Verification) -> str:
    counts = Counter(finding.verdict for finding in found.findings)
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])
    failed = [finding.name for finding in found.findings if finding.fails]
    if failed:
        return f"Verdicts: {tally}. Refuted, and no known misstatement: {', '.join(failed)}."
    known = " but the known misstatements" if counts[Verdict.REFUTED] else ""
    return f"Verdicts: {tally}. Nothing is refuted{known}."


def _sentence(finding: Finding) -> str:
    """The evidence, begun with a capital unless it begins with a symbol."""
    first, text = finding.evidence.split(" ")[0], finding.evidence
    is_word = first.isascii() and first.isalpha() and (len(first) > 1 or first == "a")
    return (text[0].upper() + text[1:] if is_word else text) + "."


def _matrix(model: Model) -> list[list[str]] | None:
    """Each state's name, reward and row, if that can be read on a page."""
    if model.size > _PRINTED_STATES:
        return None
    states = zip(model.states, model.symbolic_f, model.symbolic_P, strict=True)
    return [[state[:40], *map(_entry, (reward, *row))] for state, reward, row in states]


def _entry(value: Exact) -> str:
    text = exact_text(value)
    if len(text) > _PRINTED_NUMBER and is_constant(value):
        return f"≈{number(to_ball(value), 4)}"
    return text if len(text) <= _PRINTED_ENTRY else f"{text[: _PRINTED_ENTRY - 1]}…"
