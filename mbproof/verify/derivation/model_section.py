"""How a derivation describes its model."""

from collections.abc import Mapping
from typing import Any

from mbproof.exact.ring import TiltedMatrix
from mbproof.exact.text.page import Typist
from mbproof.model.numbers import to_sympy
from mbproof.report.blocks import Block, Bullets, Equations, Math, Paragraph
from mbproof.report.prose import with_symbols


def example_values(
    typist: Typist, values: Mapping[str, Any] | None = None
) -> tuple[str | Math, ...]:
    """As in "p = 3/10, q = 2/5"; by default for all of the model's parameters."""
    model, pieces = typist.tilt.model, list[str | Math]()
    for name, exact in (values or model.parameters).items():
        symbol, value = typist.math(model.symbols[name]), typist.short(to_sympy(exact))
        pieces += [", ", Math(f"{symbol} = {value}", f"{symbol.latex} = {value.latex}")]
    return tuple(pieces[1:])


def model_blocks(tilt: TiltedMatrix) -> list[Block]:
    """P and f, the range of the means, and the paper's conditions."""
    model, typist = tilt.model, Typist(tilt)
    blocks: list[Block] = [Equations(typist.model_lines())]
    if not model.has_values:
        return blocks
    low, high = (typist.short(to_sympy(end)) for end in model.mean_range)
    values = ("The example values are ", *example_values(typist), ". ") if model.parameters else ()
    means: tuple[str | Math, ...]
    if model.mean_varies:
        means = ("The means fill the open interval from ", low, " to ", high, ". ")
    else:
        means = ("Every cycle has the mean reward ", low, ", so all members coincide. ")
    verb = "hold." if model.meets_conditions else "do not all hold, but no formula needs them:"
    conditions = f"The conditions (a) to (d) of Moulos’s tail bound and strategy {verb}"
    failures = [with_symbols(f"Condition {c.failure}.") for c in model.failed_conditions]
    return [*blocks, Paragraph((*values, *means, conditions)), Bullets(failures)]
