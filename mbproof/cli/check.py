"""`mbproof check`: the user's own identity or inequality, or a file of them."""

import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbproof.cli import options, terminal
from mbproof.errors import InputError, quoted
from mbproof.files.writing import write_all
from mbproof.report.blocks import Heading
from mbproof.report.renderers.junit import JUnitCase, junit_text

if TYPE_CHECKING:
    from mbproof.model import Model
    from mbproof.verify.checker.result import ClaimResult
    from mbproof.verify.checker.suite import NamedClaim

_FILE = click.Path(dir_okay=False, path_type=Path)


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # A claim may begin with a minus sign, and with --matrix it is the only argument.
        args = [" " * bool(re.match(r"-(?!-).*(<|>|==|≤|≥)", word)) + word for word in args]
        rest = super().parse_args(ctx, args)
        if ctx.params["matrix"] is not None and ctx.params["claim"] is None:
            ctx.params["claim"], ctx.params["source"] = ctx.params["source"], None
        return rest


@click.command(cls=_Command)
@options.model_options
@click.argument("claim", metavar="[CLAIM]", required=False)
@click.option(
    "--for",
    "ranges",
    metavar="NAME=RANGE",
    multiple=True,
    help="A range: 0:1, 0:inf, (0:1] with an open end, 1..200 in whole numbers, or one value.",
)
@click.option("--best", metavar="NAME", help="Enclose the best value of this constant.")
@click.option("--tolerance", type=float, default=1e-6, help="Its relative width.  [default: 1e-6]")
@click.option("--effort", type=float, default=1, help="Multiply the budget of work by this.")
@click.option("--claims", "claims_file", metavar="FILE", help="Check a TOML file of named claims.")
@click.option("--junit", type=_FILE, help="Write the verdicts as JUnit XML.")
@click.option("--plot", type=_FILE, help="Draw the margin, as .png, .pdf or .svg.")
@click.option("--latex", is_flag=True, help="Print what was established as a LaTeX lemma.")
@options.json_option
def command(model: "Model", **given: Any) -> None:
    """Prove or refute CLAIM, an identity or an inequality about the family of MODEL.

    \b
    mbproof check two_state "variance(t) <= 1/2"
    mbproof check two_state "kl_mean(a, b) >= c*(a - b)^2" --best c
    mbproof check two_state "tail(n, m) <= 2*exp(-n*(m - mean(0))^2)" \\
        --for n=1..200 --for "m=mean(0):1"

    A claim may use log_perron, perron_root, mean, variance, transition, stationary, left_vector,
    right_vector, kl_rate, theta_of, conjugate, kl_mean, tail, lower_tail, sqrt, exp, log, abs, min,
    max, the constants C, Cstar and Gamma, and the model's parameters. The exit status is 0 only if
    every claim is proved, certified or checked.
    """
    claims, results, cases = _claims(given), {}, []
    for claim in claims:
        started = time.perf_counter()
        with terminal.progress(claim.name or "Checking") as progress:
            result = claim.check(
                model, progress, tolerance=given["tolerance"], effort=given["effort"]
            )
        results[claim.name] = result
        cases.append(_case(model, claim, result, time.perf_counter() - started))
        if given["latex"]:
            click.echo(result.lemma(claim.name) + "\n" * bool(claim.name))
        elif not given["as_json"]:
            terminal.show([Heading(claim.name)] * bool(claim.name) + result.describe(_naming()))
            if claim.name:
                terminal.say()
        if result.interrupted:
            break
    cases += [JUnitCase(model.name, c.name, "error", "interrupted") for c in claims[len(cases) :]]
    held = sum(result.holds for result in results.values())
    if given["as_json"]:
        listed = [{"name": name, **result.to_dict()} for name, result in results.items()]
        suite = {"holds": held == len(claims), "claims": listed}
        terminal.print_json(suite if given["claims_file"] else result.to_dict())
    elif given["claims_file"] and not given["latex"]:
        terminal.say(f"{held} of {len(claims)} claims hold.")
    files: dict[Path, str | bytes] = {}
    if given["junit"]:
        files[given["junit"]] = junit_text("mbproof check", cases)
    if given["plot"] and (figure := result.figure()):
        files[given["plot"]] = figure.image(given["plot"].suffix[1:].lower())
    elif given["plot"]:
        click.echo("No plot: only an inequality in one or two variables has one.", err=True)
    write_all(files)
    if files and not (given["as_json"] or given["latex"]):
        terminal.print_paths(files)
    click.get_current_context().exit(130 if result.interrupted else int(held < len(claims)))


def _claims(given: dict[str, Any]) -> list["NamedClaim"]:
    from mbproof.verify.checker.suite import NamedClaim, read_claims

    if (given["claim"] is None) == (given["claims_file"] is None):
        raise InputError('give one claim in quotes, as "variance(t) <= 1", or --claims FILE')
    if given["latex"] and given["as_json"]:
        raise InputError("choose one of --latex and --json")
    if given["plot"] and given["plot"].suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError("--plot takes a file that ends in .png, .pdf or .svg")
    if given["claims_file"]:
        if given["ranges"] or given["best"] or given["plot"]:
            raise InputError("--for, --best and --plot go with a single claim, not with --claims")
        return read_claims(given["claims_file"])
    if Path(given["claim"][-200:]).suffix == ".toml":
        raise InputError("a file of claims goes after --claims")
    ranges: dict[str, str] = {}
    for text in (
        part for option in given["ranges"] for part in re.split(r",(?=\s*\w+\s*=)", option)
    ):
        name, equals, extent = map(str.strip, text.partition("="))
        if not equals or name in ranges:
            raise InputError(f"give each range once, as NAME=LOW:HIGH, not {quoted(text)}")
        ranges[name] = extent
    return [NamedClaim("", given["claim"], ranges, {"best": given["best"]})]


def _case(model: "Model", claim: "NamedClaim", result: "ClaimResult", seconds: float) -> JUnitCase:
    status: Any = "passed" if result.holds else "failure"
    name, verdict = claim.name or result.claim, result.verdict.value
    return JUnitCase(
        model.name, name, status, f"{verdict}: {result.claim}", str(result), verdict, seconds
    )


def _naming() -> list[str]:
    """The arguments that gave the model, to give it again."""
    given = click.get_current_context().params
    words = [given["source"]] * (given["source"] is not None)
    words += [f"--{key}={given[key]}" for key in ("matrix", "f") if given[key] is not None]
    words += ["--normalize"] * given["normalize"]
    words += {True: ["--transpose"], False: ["--by-rows"], None: []}[given["transpose"]]
    return (
        words + [f"--set={x}" for x in given["fixed"]] + [f"--symbol={x}" for x in given["symbols"]]
    )
