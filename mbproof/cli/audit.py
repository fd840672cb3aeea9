"""`mbproof audit`: replay a log of pulls and rewards against the rule."""

import dataclasses
import os
from typing import TYPE_CHECKING, Any

import click

from mbproof.cli import terminal
from mbproof.cli.options import json_option, optional_model_options, states_and_rewards
from mbproof.cli.vectors import declared
from mbproof.errors import InputError
from mbproof.files.writing import strict_json

if TYPE_CHECKING:
    from mbproof.audit.records import Audit
    from mbproof.model import Model

FORMAT = "mbproof-audit"
VERSION = 1
_THRESHOLDS = ("paper", "mixture", "heuristic", "informational")


@click.command()
@click.argument("trace")
@optional_model_options
@click.option("--iid", is_flag=True, help="Bernoulli arms, instead of MODEL.")
@click.option("--delta", metavar="NUMBER", help="The probability of error that the run allowed.")
@click.option("--answer", metavar="ARM", help="The arm that it named, as the log names arms.")
@click.option("--unfinished", is_flag=True, help="It had not stopped when the log ends.")
@click.option(
    "--threshold",
    type=click.Choice(_THRESHOLDS),
    help="Its threshold.  [default: paper]",
)
@click.option("--alpha", metavar="NUMBER", help="Its α, in the paper's threshold.  [default: 1.1]")
@click.option(
    "--constant", metavar="C", help="Its C: a number, explicit or sharp.  [default: any valid one]"
)
@click.option("--spread", metavar="Γ", help="Its Γ, in the mixture.  [default: any valid one]")
@click.option(
    "--sampling",
    type=click.Choice(["tracking", "uniform"]),
    help="Its sampling rule.  [default: tracking]",
)
@click.option("--count-first-reward", is_flag=True, help="It counts every reward of i.i.d. arms.")
@click.option(
    "--convention",
    "conventions",
    metavar="NAME=VALUE",
    multiple=True,
    help="first_reward, threshold and first_arm, as for conform.",
)
@click.option(
    "--margin", default="1e-6", metavar="NUMBER", show_default=True, help="The error in its w*."
)
@click.option("--arms", type=int, metavar="K", help="The number of arms, if some are never pulled.")
@click.option("--first-arm", type=int, metavar="0|1", help="Where the arms count from, if unclear.")
@click.option("--columns", metavar="ARM,REWARD", help="Their headings, or positions from 1.")
@json_option
def command(
    trace: str,
    model: "Model | None",
    iid: bool,
    conventions: tuple[str, ...],
    columns: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Check a log of pulls and rewards against Track-and-Stop, and weigh its answer.

    TRACE is a trace of mbproof's, or a table with its MODEL and --delta. A table has a column of
    arms, and one of rewards or of the model's states.

    \b
    mbproof audit run.jsonl
    mbproof audit pulls.csv two_state --set p=0.3,q=0.4 --delta 0.05

    Exit status 1 means that a check is refuted, or that the stop is left undecided.
    """
    settings = _with_conventions(settings, declared(conventions))
    if iid:
        from mbproof.model import load

        if model is not None:
            raise InputError("--iid chooses the Bernoulli model; give it or MODEL, not both")
        model = load("bernoulli")
        terminal.remark(states_and_rewards(model))
    with terminal.progress("Auditing (the first run compiles)") as progress:
        from mbproof.audit.auditing import audit_trace

        chosen = None if columns is None else [name.strip() for name in columns.split(",")]
        audit = audit_trace(trace, model, columns=chosen, progress=progress, **settings)
    if model is None and os.path.isfile(trace):  # a pipe can be read only once
        from mbproof.bandit.live.trace import read_trace

        if traced := getattr(read_trace(trace, most_lines=100).header, "model", None):
            terminal.remark(states_and_rewards(traced))
    if as_json:
        terminal.print_json(_document(audit))
    else:
        terminal.show(audit.describe())
    if not audit.passed:
        raise click.exceptions.Exit(1)


def _with_conventions(settings: dict[str, Any], stated: dict[str, str]) -> dict[str, Any]:
    from mbproof.conformance.interface import resolve_conventions

    resolved = resolve_conventions(stated)
    if resolved["threshold"] not in _THRESHOLDS:
        raise InputError(f"an audit replays one of the thresholds {', '.join(_THRESHOLDS)}")
    meanings = {
        "first_reward": ("count_first_reward", resolved["first_reward"] == "counted"),
        "threshold": ("threshold", resolved["threshold"]),
        "first_arm": ("first_arm", int(resolved["first_arm"])),
    }
    changes = dict(meanings[name] for name in map(str.lower, stated) if name in meanings)
    for option, value in changes.items():
        if settings[option] is not False and settings[option] not in (None, value):
            raise InputError(f"--convention contradicts --{option.replace('_', '-')}; drop one")
    return settings | changes


def _document(audit: "Audit") -> dict[str, Any]:
    summary = {"passed": audit.passed, "follows_rule": audit.follows_rule}
    document = {"format": FORMAT, "version": VERSION} | summary | dataclasses.asdict(audit)
    if audit.constants:
        document["constants"] = strict_json(list(audit.constants))
    return document
