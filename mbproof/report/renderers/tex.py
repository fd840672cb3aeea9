"""Filling LaTeX templates, and turning a report's body into files and a PDF."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from mbproof.files.writing import write_all
from mbproof.report.blocks import Math
from mbproof.report.renderers.escape import Tex, escape, latex_text, mathy
from mbproof.report.renderers.macros import with_macros

_ENGINES = ("pdflatex", "xelatex", "lualatex")
_TEX_SECONDS = 120


@dataclass(frozen=True)
class TexPart:
    """Some of a report: its LaTeX, and its figures as PDF by key.

    A template shows one with \\mbfigure{<< prefix >>}{key}{caption}.
    """

    text: Tex
    figures: Mapping[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Written:
    """The main files written, and a line to pass on if there is no PDF."""

    paths: tuple[Path, ...]
    note: str = ""


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parents[1] / "templates"),
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: latex_text(value) if isinstance(value, Math) else escape(value),
    )
    environment.filters["mathy"] = mathy
    environment.filters["tex"] = Tex
    environment.filters["bare"] = lambda formula: Tex(formula.latex)
    return environment


def render(template: str, **values: Any) -> Tex:
    """Each << value >> is escaped unless it is `Tex`. `Math` gets dollar signs, unless `bare`."""
    return Tex(_templates().get_template(template).render(**values))


def prefix_of(name: str) -> Tex:
    """The start of a report's labels and figure files: safe in TeX, and its own."""
    safe = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:60]
    return Tex(safe if safe == name else f"{safe}{hashlib.sha256(name.encode()).hexdigest()[:6]}")


def write_report(
    folder: Path,
    name: str,
    title: str,
    body: TexPart,
    pdf: bool,
    beside: Mapping[Path, str | bytes] | None = None,
) -> Written:
    """Write reports/NAME.tex, its body as a fragment, its figures and PDF, and `beside`."""
    fragment = render("fragment.tex", body=with_macros(body.text))
    document = render("document.tex", title=title, fragment=fragment)
    figures = {f"figures/{prefix_of(name)}-{key}.pdf": data for key, data in body.figures.items()}
    files: dict[str, str | bytes] = {f"{name}.tex": document, f"{name}.body.tex": fragment}
    note = ""
    if pdf:
        try:
            files[f"{name}.pdf"] = run_tex(document, figures)[0]
        except TexError as error:
            note = f"No PDF: {error}"
    reports = folder / "reports"
    write_all(
        {reports / path: data for path, data in (files | figures).items()} | {**(beside or {})}
    )
    return Written((*(beside or ()), *(reports / path for path in files)), note)


class TexError(Exception):
    """TeX is missing or has failed."""


def tex_engine() -> str | None:
    return next(filter(None, map(shutil.which, _ENGINES)), None)


def run_tex(document: str, figures: Mapping[str, bytes]) -> tuple[bytes, str]:
    """The PDF and TeX's log."""
    engine = tex_engine()
    if engine is None:
        raise TexError(
            "install TeX (on Debian, texlive-latex-recommended and lmodern) and run this again, "
            "or upload reports/ to an online LaTeX editor."
        )
    command = [engine, "-no-shell-escape", "-interaction=batchmode", "-halt-on-error", "report.tex"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_all({folder / path: data for path, data in figures.items()})
        write_all({folder / "report.tex": document})
        for _ in range(3):
            try:
                finished = subprocess.run(
                    command,
                    cwd=folder,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=_TEX_SECONDS,
                    env=os.environ | {"SOURCE_DATE_EPOCH": "0"},
                )
                log = (folder / "report.log").read_text(errors="replace")
            except (subprocess.TimeoutExpired, OSError) as error:
                raise TexError(f"{Path(engine).name} did not finish ({error}).") from None
            if finished.returncode:
                cause = re.search(r"^! *(.*)", log, re.MULTILINE)
                raise TexError(f"{Path(engine).name} stopped: {cause[1] if cause else 'no cause'}")
            if "Rerun" not in log:
                break
        return (folder / "report.pdf").read_bytes(), log
