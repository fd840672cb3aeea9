"""`mbproof derive`"""

from typing import TYPE_CHECKING

import click

from mbproof.cli import options, terminal
from mbproof.report.verdict import Verdict

if TYPE_CHECKING:
    from mbproof.model import Model
    from mbproof.verify.derivation.deriving import Derivation

_LABELS = {
    "log_perron": "A(θ)",
    "transition": "P_θ",
    "stationary": "π_θ",
    "mean": "μ(θ)",
    "variance": "A″(θ)",
    "theta_of": "θ(μ)",
    "conjugate": "A*(μ)",
    "explicit_constant": "C",
}
_MAX_LINE = 200


@click.command("derive")
@options.model_options
@options.digits_option("Check each formula to this many digits.")
@options.budget_option
@options.output_options
@options.pdf_option
@options.json_option
def command(
    model: "Model", digits: int, budget: float, output: options.Output, pdf: bool, as_json: bool
) -> None:
    """Derive, prove and report a model's exponential family.

    MODEL is a CSV, TOML or JSON file, or one of two_state, bernoulli, three_state, four_state,
    land_of_oz and hamilton. Writes derivations/NAME.json and reports/NAME.tex.
    """
    output.require_writable()
    from mbproof.verify.derivation.deriving import derive_family
    from mbproof.verify.derivation.document import write_derivation

    with terminal.progress(f"Deriving {model.name}") as progress:
        derivation = derive_family(model, digits, budget, progress)
    with terminal.progress("Writing the report"):
        document, written = write_derivation(derivation, output.folder, output.name(model), pdf)
    if as_json:
        terminal.print_json(document)
    else:
        _summarise(derivation)
        terminal.print_written(written)
    unfinished = any(check.verdict is Verdict.UNDECIDED for check in derivation.checks)
    if unfinished or any(check["verdict"] is Verdict.REFUTED for check in document["verdicts"]):
        raise SystemExit(1)


def _summarise(derivation: "Derivation") -> None:
    from mbproof.model.numbers import exact_text
    from mbproof.verify.derivation.document import all_checks

    model, printed = derivation.model, derivation.printed
    contents = model.to_dict()
    terminal.say(f"{model.name}: {model.size} states")
    if model.states != tuple(map(str, range(model.size))):
        terminal.say(f"  states {_short(', '.join(model.states))}")
    _show("P", contents["P"])
    _show("f", contents["f"])
    if model.parameters and model.has_values:
        values = ", ".join(f"{name} = {value}" for name, value in contents["parameters"].items())
        terminal.say(f"  example values {_short(values)}")
    if model.has_values:
        terminal.say(f"  means from {' to '.join(_short(exact_text(e)) for e in model.mean_range)}")
        for condition in model.conditions:
            if not condition.holds:
                terminal.say(
                    f"  generator condition ({condition.label}) fails: {condition.witness}"
                )
        if model.meets_conditions:
            terminal.say("  the generator conditions (a) to (d) hold")
    terminal.heading("Formulas")
    keys = [key for key in _LABELS if key in printed.formulas]
    for key in keys:
        _show(_LABELS[key], printed.formulas[key])
    terminal.say("  D(θ‖λ) = A(λ) - A(θ) - μ(θ)*(λ - θ)\nwhere")
    listing = derivation.listing
    omitted = 0
    for name in listing.needed_by([listing.formulas[key] for key in keys]):
        text = printed.definitions[name.name]
        if name in listing.roots:
            terminal.say(f"  {name} is the largest real root of {_short(text)}")
        elif len(text) <= _MAX_LINE // 2:
            _show(name.name, text)
        else:
            omitted += 1
    if omitted:
        terminal.say(f"  and the JSON file writes out {omitted} longer definitions")
    terminal.heading("Verdicts")
    terminal.print_checks(all_checks(derivation))


def _show(label: str, value: object) -> None:
    rows = value if isinstance(value, list) and isinstance(value[0], list) else [value]
    lines = [f"[{', '.join(row)}]" if isinstance(row, list) else str(row) for row in rows]
    if len(lines) > 8 or max(map(len, lines)) > _MAX_LINE:
        lines = ["(in the JSON file)"]
    terminal.say(f"  {label} = " + ("\n" + " " * (len(label) + 5)).join(lines))


def _short(text: str) -> str:
    return text if len(text) <= _MAX_LINE else text[: _MAX_LINE // 2] + " ..."
