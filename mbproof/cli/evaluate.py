"""`mbproof eval`"""

from typing import TYPE_CHECKING, Any

import click

from mbproof.cli import options, terminal
from mbproof.errors import InputError

if TYPE_CHECKING:
    from mbproof.model import Model
    from mbproof.precise import PreciseFamily

# key: (label, the other names that --latex takes for it)
_QUANTITIES = {
    "perron_root": ("ρ(θ)", "rho"),
    "log_perron": ("A(θ)", "A"),
    "mean": ("μ(θ)", "mu"),
    "variance": ("A″(θ)", ""),
    "stationary": ("π_θ", "pi"),
    "left_vector": ("u_θ", "u"),
    "right_vector": ("v_θ", "v"),
    "transition": ("P_θ", "P"),
    "kl_rate": ("D(θ‖λ)", "kl"),
    "theta_of": ("θ(μ)", "theta"),
    "transition_of": ("P_μ", ""),
    "conjugate": ("A*(μ)", "rate"),
    "kl_mean": ("D(μ‖μ₂)", ""),
    "explicit_constant": ("C", "C"),
}
_LABELS = {key: label for key, (label, _) in _QUANTITIES.items()} | {
    "theta": "θ",
    "lam": "λ",
    "at_mean": "μ",
    "mean2": "μ₂",
    "means": "means",
    "weights": "w*",
    "characteristic_time": "T*",
    "delta": "δ",
    "asymptotic_bound": "T* log(1/δ)",
}
_ASYMPTOTIC = "T* log(1/δ) is an asymptotic lower bound on the mean pulls, not a sample budget."


@click.command("eval")
@options.model_options
@click.option("--theta", metavar="NUMBER", help="Print the member at θ.  [default: 0]")
@click.option("--lam", metavar="NUMBER", help="Print D(θ‖λ) too.")
@click.option("--mean", metavar="NUMBER", help="Print θ(μ) and the rate function A*(μ).")
@click.option("--mean2", metavar="NUMBER", help="Print D(μ‖μ₂) too.")
@click.option("--means", metavar="LIST", help="Print w* and T* for arms with these means.")
@click.option("--delta", metavar="NUMBER", help="The δ of T* log(1/δ).  [default: 0.05]")
@click.option(
    "--latex",
    metavar="FORMULA",
    help=f"Print one formula as LaTeX instead: {', '.join(_QUANTITIES)}.",
)
@options.digits_option("Significant digits, all of them right.", default=20)
@options.budget_option
@options.json_option
def command(
    model: "Model", latex: str | None, digits: int, budget: float, as_json: bool, **at: str | None
) -> None:
    """Print values to any number of digits, or one formula as LaTeX.

    \b
    mbproof eval two_state --theta 1/2 --lam -1 --digits 40
    mbproof eval bernoulli --means 0.5,0.45,0.4 --delta 0.01
    mbproof eval two_state --latex log_perron
    """
    given = {name: text for name, text in at.items() if text is not None}
    if latex is not None:
        if given:
            raise InputError(f"--latex prints a formula, so leave out --{next(iter(given))}")
        with terminal.progress("Deriving"):
            key, formula = _formula(model, latex, budget)
        if as_json:
            terminal.print_json({"formula": key, "latex": formula})
        else:
            terminal.say(formula, wrap=False)
        return
    for option, needed in (("mean2", "mean"), ("delta", "means")):
        if option in given and needed not in given:
            raise InputError(f"--{option} goes with --{needed}")
    from mbproof.precise import PreciseFamily

    with terminal.progress("Evaluating"):
        values = _values(PreciseFamily(model, digits), given)
        texts = {key: _text(value, digits) for key, value in values.items()}
    if as_json:
        note = {"note": _ASYMPTOTIC} if "means" in texts else {}
        terminal.print_json({"name": model.name, "digits": digits} | texts | note)
        return
    if model.parameters:
        examples = model.to_dict()["parameters"].items()
        terminal.say(f"At the example values {', '.join(f'{k} = {v}' for k, v in examples)}:")
    indent = max(len(_LABELS[key]) for key in texts)
    for key, text in texts.items():
        lines = _lines(text, terminal.room() - indent - 3)
        value = ("\n" + " " * (indent + 3)).join(lines)
        terminal.say(f"{_LABELS[key]:>{indent}} = {value}", wrap=False)
    if "means" in texts:
        tied = texts["characteristic_time"] == "inf"
        terminal.say(
            "Several arms share the highest mean, so none is best." if tied else _ASYMPTOTIC
        )


def _lines(text: Any, room: int) -> list[str]:
    """A line for each row, or for each entry with its index if the terminal would cut a row."""
    if isinstance(text, str):
        return [text]
    rows = text if isinstance(text[0], list) else [text]
    lines = ["  ".join(row) for row in rows]
    if max(map(len, lines)) <= room:
        return lines
    return [
        f"[{x}, {y}] {entry}" if rows is text else f"[{y}] {entry}"
        for x, row in enumerate(rows)
        for y, entry in enumerate(row)
    ]


def _values(family: "PreciseFamily", given: dict[str, str]) -> dict[str, Any]:
    from mbproof.model.numbers import to_exact

    at = {name: to_exact(text) for name, text in given.items() if name != "means"}
    values: dict[str, Any] = {}
    if not given or {"theta", "lam"} & set(given):
        theta = at.get("theta", to_exact(0))
        member = family.member(theta)
        values["theta"] = theta
        values |= {key: getattr(member, key) for key in _QUANTITIES if hasattr(member, key)}
        if "lam" in at:
            values |= {"lam": at["lam"], "kl_rate": family.kl_rate(theta, at["lam"])}
    if "mean" in at:
        mean = at["mean"]
        values |= {"at_mean": mean, "theta_of": family.theta_of(mean)}
        values["conjugate"] = family.conjugate(mean)
        if "mean2" in at:
            values |= {"mean2": at["mean2"], "kl_mean": family.kl_mean(mean, at["mean2"])}
    if "means" in given:
        values |= _allocation(family, options.number_list(given["means"]), at.get("delta", "0.05"))
    return values


def _allocation(family: "PreciseFamily", means: list[Any], delta: Any) -> dict[str, Any]:
    import mpmath

    from mbproof.bandit.allocation import optimal_allocation
    from mbproof.model.numbers import to_ball, to_exact
    from mbproof.precise.digits import ball_of

    delta = to_exact(delta)
    if not 0 < delta < 1:
        raise InputError("--delta is a probability of error; give a number between 0 and 1")
    allocation = optimal_allocation(family, means)
    time = bound = allocation.characteristic_time
    if mpmath.isfinite(time):
        bound = family.value(lambda: -ball_of(time) * to_ball(delta).log())
    return {
        "means": means,
        "weights": list(allocation.weights),
        "characteristic_time": time,
        "delta": delta,
        "asymptotic_bound": bound,
    }


def _text(value: Any, digits: int) -> Any:
    import mpmath

    from mbproof.model.numbers import exact_text

    if isinstance(value, mpmath.matrix):
        value = list(value) if value.cols == 1 else value.tolist()
    if isinstance(value, list):
        return [_text(entry, digits) for entry in value]
    if not isinstance(value, mpmath.mpf):
        return exact_text(value)
    return mpmath.nstr(value, digits, strip_zeros=False).lstrip("+") if value else "0"


def _formula(model: "Model", name: str, budget: float) -> tuple[str, str]:
    key = next((k for k, (_, short) in _QUANTITIES.items() if name and name in (k, short)), None)
    if key is None:
        raise InputError(f"--latex takes one of {', '.join(_QUANTITIES)}")
    from mbproof.exact import ExactFamily
    from mbproof.exact.text.pasting import formula_latex

    listing = ExactFamily(model, budget).listing
    if key == "explicit_constant" and key not in listing.formulas:
        raise InputError("P has a zero, so no explicit C; `mbproof derive` encloses the sharp one")
    if key not in listing.formulas:
        raise InputError(f"{key} has no closed form for this model; --mean prints values")
    return key, formula_latex(listing, key)
