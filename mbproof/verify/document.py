"""The findings on a model, as a JSON document and as a report."""

import platform
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mbproof import __version__
from mbproof.files.writing import json_text
from mbproof.model.loading import fingerprint, title_of
from mbproof.report.blocks import Block, Heading, Paragraph, Verbatim
from mbproof.report.renderers.escape import Tex
from mbproof.report.renderers.latex import latex
from mbproof.report.renderers.tex import TexPart, Written, prefix_of, render, write_report
from mbproof.verify.claims import Verification
from mbproof.verify.details import details

FORMAT = "mbproof-verification"
VERSION = 1

_LIBRARIES = ("python-flint", "sympy", "mpmath", "numpy", "scipy", "numba")
_STORED_STATES = 100
_PRINTED_COMMAND = 600
_SOURCE = (
    "This checks the claims of V. Moulos, “Optimal Best Markovian Arm Identification with Fixed "
    "Confidence” (NeurIPS 2019), and some results of our own, on one Markov chain."
)


def write_verification(
    found: Verification, command: str, folder: Path, name: str, pdf: bool, proofs: bool = False
) -> tuple[dict[str, Any], Written]:
    """Write reports/NAME.json and the report; return that document and what was written."""
    document, path = verification_document(found, command), folder / "reports" / f"{name}.json"
    body = verification_part(found, command, name, proofs)
    title = f"The paper’s claims on {title_of(found.model)}"
    return document, write_report(
        folder, name, title, body, pdf, beside={path: json_text(document)}
    )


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
                "about": finding.about or None,
                "tightness": finding.tightness,
                "evidence": finding.evidence,
                "table": finding.table and asdict(finding.table),
            }
            for topic, findings in found.by_topic().items()
            for finding in findings
        ],
    }


def verification_part(
    found: Verification, command: str, name: str, proofs: bool = False
) -> TexPart:
    made = ", ".join(f"{library} {release}" for library, release in versions().items())
    blocks: list[Block] = [
        Paragraph(_SOURCE),
        *found.describe(),
        *details(found, all_notation=proofs),
        Heading("To reproduce this"),
        Verbatim(command if len(command) <= _PRINTED_COMMAND else f"see {name}.json"),
        Paragraph(f"Made with {made}. The model’s fingerprint is {fingerprint(found.model)}."),
    ]
    body = latex(blocks, prefix_of(name))
    ending = "\n\n" + render("verification_proofs.tex", prefix=prefix_of(name)) if proofs else ""
    return TexPart(Tex(body.text + ending), body.figures)


def versions() -> dict[str, str]:
    ours = {"mbproof": __version__, "Python": platform.python_version()}
    return ours | {library: version(library) for library in _LIBRARIES}
