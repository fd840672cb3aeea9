"""`mbproof vectors`, and the choice of cases that `mbproof conform` shares with it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbproof.cli.options import optional_model_options
from mbproof.cli.terminal import print_json, progress, say
from mbproof.errors import InputError

if TYPE_CHECKING:
    from mbproof.conformance.vectors.cases import VectorCase
    from mbproof.model import Model

LEVEL = click.Choice(["ordinary", "extreme", "invalid", "all"])
iid_option = click.option("--iid", is_flag=True, help="Bernoulli arms only.")
only_option = click.option(
    "--only", metavar="METHODS", multiple=True, help="Only these methods, or family, or bandit."
)
convention_option = click.option(
    "--convention",
    "conventions",
    metavar="NAME=VALUE",
    multiple=True,
    help="first_reward=counted, threshold=heuristic|informational|mixture|other, "
    "first_arm=1 or infinity=refused|null.",
)


def declared(conventions: Iterable[str]) -> dict[str, str]:
    pairs = (pair.partition("=") for text in conventions for pair in text.split(","))
    return {name.strip().replace("-", "_"): value.strip() for name, _, value in pairs}


def all_cases(model: "Model | None", iid: bool, **needed: Any) -> "Sequence[VectorCase]":
    """The built-in cases, or those for `model`, of which only what is `needed` is computed."""
    if model is None:
        from mbproof.conformance.vectors.document import builtin_vectors

        return builtin_vectors()
    if iid:
        raise InputError("--iid chooses the Bernoulli model; give it or MODEL, not both")
    from mbproof.conformance.vectors.generate import cases_for

    with progress("Computing the vectors") as advance:
        return cases_for(model, progress=advance, **needed)


@click.command("vectors")
@optional_model_options
@click.option("--level", type=LEVEL, default="all", show_default=True)
@iid_option
@only_option
@convention_option
@click.option("--all-conventions", is_flag=True, help="The cases of every convention.")
@click.option("--recompute", is_flag=True, help="Compute the built-in cases afresh.")
@click.option("--requests", is_flag=True, help="Write protocol requests, one a line, instead.")
@click.option("--schema", is_flag=True, help="Write the JSON Schema of vectors instead.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write.  [default: standard output]",
)
@click.option("--json", "as_json", is_flag=True, hidden=True)
def command(
    model: "Model | None",
    level: str,
    iid: bool,
    only: tuple[str, ...],
    conventions: tuple[str, ...],
    all_conventions: bool,
    recompute: bool,
    requests: bool,
    schema: bool,
    output: Path | None,
    as_json: bool,
) -> None:
    """Write test vectors as JSON: calls, their precise results and their tolerances.

    Without MODEL, they are the built-in cases on a dozen models.
    """
    from mbproof.conformance.interface import resolve_conventions
    from mbproof.conformance.subjects.replies import HELLO, request_for, request_line
    from mbproof.conformance.vectors.cases import select
    from mbproof.conformance.vectors.document import SCHEMA_PATH, vectors_text
    from mbproof.files.writing import write_all

    if as_json and requests and output is None:
        raise InputError("--requests writes a document on each line; leave out --json, or give -o")
    if schema:
        text, contents = SCHEMA_PATH.read_text(encoding="utf-8"), "the schema"
    else:
        resolved = resolve_conventions(declared(conventions))
        if recompute and model is None:
            from mbproof.conformance.vectors.generate import builtin_cases

            with progress("Computing the vectors") as advance:
                cases: Sequence[VectorCase] = builtin_cases(advance)
        else:
            wanted = None if all_conventions else resolved
            cases = all_cases(model, iid, level=level, only=only, conventions=wanted)
        cases = [case for case in cases if all_conventions or case.applies(resolved)]
        cases = select(cases, level=level, only=only, iid=iid)
        contents = f"{len(cases)} cases"
        if requests:
            messages = [request_for(case, int(resolved["first_arm"])) for case in cases]
            text = "".join(map(request_line, [HELLO, *messages]))
        else:
            text = vectors_text(cases)
    if output is None:
        click.echo(text, nl=False)
    else:
        write_all({output: text})
        if as_json:
            print_json({"files": [str(output)]})
        else:
            say(f"Wrote {contents} to {output}", wrap=False)
