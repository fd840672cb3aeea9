"""`mbproof conform`."""

import functools
import shlex
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbproof.cli.options import Command, json_option, optional_model_options
from mbproof.cli.terminal import print_json, progress, show
from mbproof.cli.vectors import (
    LEVEL,
    all_cases,
    convention_option,
    declared,
    iid_option,
    only_option,
)
from mbproof.errors import InputError

if TYPE_CHECKING:
    from mbproof.conformance.subjects.in_process import Subject
    from mbproof.conformance.summary import Report
    from mbproof.conformance.vectors.cases import VectorCase
    from mbproof.model import Model

_FILE = click.Path(dir_okay=False, path_type=Path)
# These choose among cases or say where results go, so one case is reproduced without them.
_NOT_REPEATED = {"level", "iid", "only", "ids", "require", "expected_failures", "junit", "as_json"}


def _with_subject(command: Command) -> Command:
    """Passes `subject`, which is started first so that it loads while everything else does."""

    @functools.wraps(command)
    def run(**options: Any) -> Any:
        if (junit := options["junit"]) and junit.exists():
            inputs = (options[name] for name in ("vectors", "results", "expected_failures"))
            if any(path and path.exists() and junit.samefile(path) for path in inputs):
                raise InputError(f"--junit would overwrite {junit}, which is an input")
        with closing(_subject(options)) as subject:
            return command(subject=subject, **options)

    return run


@click.command("conform")
@click.option("--python", "target", metavar="MODULE:NAME", help="NAME(P, f) makes what to test.")
@click.option("--interpreter", metavar="PATH", help="The Python to run it with.  [default: ours]")
@click.option("--command", "program", metavar="COMMAND", help="A program that speaks JSON Lines.")
@click.option("--results", type=_FILE, help="Results for the vectors, as JSON or CSV.")
@click.option("--level", type=LEVEL, help="[default: ordinary]")
@iid_option
@only_option
@click.option("--case", "ids", metavar="ID", multiple=True, help="Only this case; * is any text.")
@convention_option
@click.option("--require", metavar="METHODS", multiple=True, help="Fail unless these are covered.")
@click.option("--expected-failures", type=_FILE, help="A list of ids that may fail, one a line.")
@click.option("--rtol", type=float, default=0.0, help="Settle for this relative error.")
@click.option(
    "--timeout", type=float, help="Seconds for a case.  [default: 10; 60 to solve for w*]"
)
@click.option("--vectors", type=_FILE, help="Take the cases from this file.")
@click.option("--junit", type=_FILE, help="Also write JUnit XML to this file.")
@json_option
@_with_subject
@optional_model_options
def command(
    subject: "Subject",
    model: "Model | None",
    vectors: Path | None,
    level: str | None,
    iid: bool,
    only: tuple[str, ...],
    ids: tuple[str, ...],
    junit: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Test an implementation of the family or of Track-and-Stop against precise references.

    Give one of --python, --command and --results. Without MODEL, the built-in cases are run.
    """
    level = level or ("all" if ids else "ordinary")
    if model is not None and vectors is not None:
        raise InputError("give MODEL or --vectors, not both")
    from mbproof.conformance.interface import resolve_conventions
    from mbproof.conformance.run import Settings, read_expected_failures, run_cases
    from mbproof.conformance.vectors.cases import needed_methods, require_known, select
    from mbproof.conformance.vectors.document import read_vectors
    from mbproof.files.writing import write_all
    from mbproof.report.renderers.junit import junit_text

    listed, conventions = options["expected_failures"], declared(options["conventions"])
    excused = read_expected_failures(listed) if listed else []
    answered = list(getattr(subject, "replies", ()))
    needed: dict[str, Any] = {}
    if model is not None:
        needed["only"] = needed_methods(only, ids, [*excused, *answered])
        if not (excused or answered):  # files may name cases of any level and convention
            resolved = resolve_conventions(subject.conventions(), conventions)
            needed |= {"level": level, "conventions": resolved}
    cases = read_vectors(vectors) if vectors else all_cases(model, iid, **needed)
    require_known(cases, excused, listed)
    require_known(cases, answered, options["results"], exact=True)
    settings = Settings(
        conventions, options["require"], excused, options["timeout"], options["rtol"]
    )
    chosen = select(cases, level=level, only=only, patterns=ids, iid=iid)
    with progress("Testing") as advance:
        report = run_cases(subject, chosen, settings, advance)
    report = replace(
        report,
        notes=(*report.notes, *_unjudged(report, answered, chosen)),
        level=None if ids else level,
        command=_reproduction(report.failures[0].case) if report.failures else None,
    )
    if as_json:
        print_json(report.document())
    else:
        show(report.describe())
    if junit:
        write_all({junit: junit_text("mbproof conform", list(report.junit_cases()))})
    click.get_current_context().exit(0 if report.passed else 1)


def _subject(options: dict[str, Any]) -> "Subject":
    from mbproof.conformance.subjects.program import Program

    target, program, results = (options[name] for name in ("target", "program", "results"))
    if [target, program, results].count(None) != 2:
        raise InputError(
            "give one subject: --python MODULE:NAME, --command COMMAND or --results FILE"
        )
    if target is not None:
        return Program.of_python(target, options["interpreter"])
    if options["interpreter"]:
        raise InputError("--interpreter goes with --python")
    if program is not None:
        return Program(program)
    from mbproof.conformance.subjects.results import Results

    return Results(results)


def _unjudged(
    report: "Report", answered: Sequence[str], chosen: Sequence["VectorCase"]
) -> list[str]:
    """A note on the results in a file that the run passed over."""
    left = set(answered) - {result.case.id for result in report.results}
    notes = []
    if foreign := [case for case in chosen if case.id in left]:
        needs = ",".join(f"{name}={values[0]}" for name, values in foreign[0].when.items())
        notes.append(
            f"{len(foreign)} results were not judged, as they are for other conventions; "
            f"{foreign[0].id} needs --convention {needs}."
        )
    if others := len(left) - len(foreign):
        notes.append(f"{others} results were not judged, being of other levels, methods or cases.")
    return notes


def _reproduction(case: "VectorCase") -> str:
    context = click.get_current_context()
    words, positional = ["mbproof", "conform"], []
    for parameter in context.command.params:
        value = context.params.get(parameter.name or "")
        if not value or parameter.name in _NOT_REPEATED:
            continue
        for item in value if isinstance(value, tuple) else [value]:
            if isinstance(parameter, click.Argument):
                positional += ["--"] * str(item).startswith("-") + [str(item)]
            else:
                words += [parameter.opts[-1]] + [str(item)] * (item is not True)
    return shlex.join([*words, "--case", case.id, *positional])
