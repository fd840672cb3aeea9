"""A family's formulas as blocks, which the terminal, notebooks and LaTeX all show."""

import re
from typing import Any

import sympy

from mbproof.exact.formulas import Formulas
from mbproof.exact.ring import Expr, TiltedMatrix, nested
from mbproof.exact.text.listing import Listing, leaves
from mbproof.exact.text.notation import Notation
from mbproof.exact.text.printing import Printer
from mbproof.exact.tidy import substitute
from mbproof.report import values
from mbproof.report.blocks import Block, Equations, Math, Paragraph
from mbproof.report.numbers import number
from mbproof.report.renderers.breaking import set_width
from mbproof.report.values import SYMBOLS

Line = tuple[Math, Math]

# Nobody reads a formula past these sizes. Widths are in digits, and a line holds 69.
_MAX_WIDTH = 1000
SUMMARY_WIDTH = 160
_LONG_NUMBER = re.compile(r"\d{46}")
_FRACTION = re.compile(r"\d+/\d+")
_MAX_ENTRIES = 40
_MAX_MATRIX_WIDTH = 72
_MAX_SHORT_WIDTH = 30
_MAX_UNINDEXED_STATES = 4
_SUMMARY = "log_perron transition stationary mean variance theta_of conjugate explicit_constant"
_BREGMAN = (
    SYMBOLS["kl_rate"],
    Math(
        "= A(λ) - A(θ) - μ(θ)*(λ - θ)", r"= A(\lambda) - A(\theta) - \mu(\theta) (\lambda - \theta)"
    ),
)


def table_width(rows: list[list[Any]]) -> float:
    """Of a matrix whose entries are LaTeX."""
    return sum(max(map(set_width, column)) + 2 for column in zip(*rows, strict=True)) - 2


class Typist:
    """Writes a model's values and formulas as `Math`."""

    def __init__(self, tilt: TiltedMatrix, longest: int = _MAX_WIDTH) -> None:
        self.longest = longest
        self.tilt, self.text, self.latex = tilt, Printer(tilt), Notation(tilt)

    def math(self, value: Any) -> Math:
        return Math(self.text(value), self.latex(value))

    def symbol(self, name: str) -> Math:
        return self.math(self.tilt.name(name))

    def short(self, value: Expr) -> Math:
        """A value for a sentence, rounded if it is a long number."""
        written = self.math(value)
        if set_width(written.latex) <= _MAX_SHORT_WIDTH or not value.is_number:
            return written
        return Math(f"{number(value, 8)}…", rf"{number(value, 8).latex}\ldots")

    def lines(self, left: Math, value: Any) -> list[Line] | None:
        """A formula, vector or matrix, whole or else entry by entry; None if it is too long."""
        if not all(isinstance(entry, sympy.Basic) for entry in leaves(value)):
            return None
        written = nested(self.math, value)
        sizes = (set_width(entry.latex) for entry in leaves(written))
        if max(sizes) > self.longest or any(_LONG_NUMBER.search(e.plain) for e in leaves(written)):
            return None
        if not isinstance(value, list):
            return [(left, _equal_to(written))]
        rows = written if isinstance(value[0], list) else [written]
        if table_width(nested(lambda entry: entry.latex, rows)) <= _MAX_MATRIX_WIDTH:
            return [(left, _equal_to(_matrix(rows)))]
        if rows is not written and all(set_width(e.latex) <= _MAX_SHORT_WIDTH / 2 for e in written):
            listed = r",\; ".join(entry.latex for entry in written)
            return [(left, _equal_to(Math(_matrix(rows).plain, f"({listed})")))]
        entries = {
            f"({x}, {y})" if rows is written else f"({y})": entry
            for x, row in enumerate(rows)
            for y, entry in enumerate(row)
        }
        found = [(at, entry) for at, entry in entries.items() if entry.plain != "0"]
        if len(found) < len(entries):
            found.append(("(x, y)", Math("0 otherwise", r"0 \text{ otherwise}")))
        lines = [(Math(left.plain + at, left.latex + at), _equal_to(e)) for at, e in found]
        return lines if len(lines) <= _MAX_ENTRIES else None

    def model_lines(self) -> list[Line]:
        """P and f, rounded if their exact entries do not fit a line."""
        model, lines = self.tilt.model, []
        for name, exact in (("P", model.P), ("f", sympy.Matrix([model.f]))):
            found = self.lines(Math(name, name), exact.tolist() if exact.rows > 1 else list(exact))
            if not (found and (len(found) <= 4 or exact.free_symbols)):
                sign, entries = ("=", exact) if exact.free_symbols else ("≈", exact.evalf(3))
                shown, relation = values.value(entries), sign.replace("≈", r"\approx")
                found = [(Math(name, name), Math(f"{sign} {shown}", f"{relation} {shown.latex}"))]
            lines += found
        return lines


class Page(Typist):
    """Sets formulas in turn, each after the definitions that it is the first to need."""

    def __init__(self, listing: Listing, formulas: Formulas, longest: int = _MAX_WIDTH) -> None:
        super().__init__(listing.tilt, longest)
        self.listing, self.formulas = listing, formulas
        chi = self.tilt.name("chi").name
        self.partials = {name for name in listing.definitions if name.name.startswith(f"{chi}_")}
        self.shown = set(self.partials)
        self.vectors = nested(lambda v: substitute(v, listing.written_out), formulas.eigenvectors)
        named = {name for entry in leaves(self.vectors) for name in entry.free_symbols}
        self.names_vectors = set() < named & set(formulas.definitions) <= set(listing.definitions)
        self.is_indexed = self.names_vectors and len(self.tilt.P) > _MAX_UNINDEXED_STATES

    def summary(self) -> list[Block]:
        keys = [key for key in _SUMMARY.split() if key in self.listing.formulas]
        blocks = self._renamed() + self.variables()
        blocks += self.root() if self.partials or self.listing.roots else []
        blocks += self.eigenvectors() if self.is_indexed else []
        blocks += self.show(*keys)
        return _merged(blocks + self.bregman())

    def _renamed(self) -> list[Block]:
        """Plain text has other names for θ and μ where a parameter has taken theirs."""
        usual = {"theta": "θ", "mu": "μ"} if "theta_of" in self.listing.formulas else {"theta": "θ"}
        return [
            Paragraph(f"As {name} is a parameter, plain text has {other} for the family’s {sign}.")
            for name, sign in usual.items()
            if (other := self.tilt.name(name).name) != name
        ]

    def variables(self) -> list[Block]:
        return self._blocks(self.definitions(list(self.tilt.meanings)))

    def root(self) -> list[Block]:
        """χ, and the root that it defines."""
        root, chi = self.math(self.tilt.root), self.symbol("chi")
        self.shown |= self.listing.roots
        closed = self.definitions(self.tilt.root)
        blocks = self._blocks([(chi, self.listing.polynomial(self.formulas.factor))])
        subscripts = ("subscripts on ", chi, " denote its partial derivatives, and ")
        words = ("Here ", *subscripts * bool(self.partials), root, " is the largest real root of ")
        words += (chi, ":" if closed else ".")
        return [*blocks, Paragraph(words), *self._blocks(closed)]

    def eigenvectors(self) -> list[Block]:
        """The entries that have names, and on many states the whole vectors."""
        equations = self.definitions(self.vectors)
        sides = [self.symbol("phi"), self.symbol("psi")]
        if not self.is_indexed:
            return self._blocks(equations)
        if all(self.lines(*equation) for equation in equations):
            equations += zip(sides, self.vectors, strict=True)
        else:  # some of the entries would be of no use without the others
            equations = [(name, None) for name, _ in equations]
        words = ("The tilted matrix has the right and left eigenvectors ", sides[0], " and ")
        return [Paragraph((*words, sides[1], ".")), *self._blocks(equations)]

    def show(self, *keys: str, define: bool = True) -> list[Block]:
        blocks: list[Block] = []
        for key in keys:
            formula = self.listing.formulas[key]
            if self.is_indexed and isinstance(formula, list):
                blocks.append(Equations([self._indexed(key)]))
                continue
            left, same = SYMBOLS[key], self._names_of(formula)
            for name in map(self.math, same):
                left = Math(f"{left} = {name}", f"{left.latex} = {name.latex}")
            self.shown.update(same)
            blocks += self._blocks(
                [*(self.definitions(formula) if define else []), (left, formula)]
            )
        return _merged(blocks)

    def bregman(self) -> list[Block]:
        return [Equations([_BREGMAN])]

    def _names_of(self, formula: Any) -> list[Expr]:
        definitions = self.listing.definitions.items()
        return [n for n, v in definitions if isinstance(v, sympy.Basic) and v == formula]

    def _indexed(self, key: str) -> Line:
        """A vector or matrix of many states, by its general entry."""
        (a, A), (b, B) = ((m.plain, m.latex) for m in map(self.symbol, ("phi", "psi")))
        pairing = f"Σ_y {a}(y)*{b}(y)", rf"\sum_y {A}(y) {B}(y)"
        top, bottom = {
            "left_vector": ((f"{b}(x)", f"{B}(x)"), (f"Σ_y {b}(y)", rf"\sum_y {B}(y)")),
            "right_vector": ((f"{a}(x)*Σ_y {b}(y)", rf"{A}(x) \sum_y {B}(y)"), pairing),
            "stationary": ((f"{a}(x)*{b}(x)", f"{A}(x) {B}(x)"), pairing),
            "transition": (
                (f"P(x, y)*exp(θ*f(y))*{a}(y)", rf"P(x, y) e^{{\theta f(y)}} {A}(y)"),
                (f"(exp(A(θ))*{a}(x))", rf"e^{{A(\theta)}} {A}(x)"),
            ),
        }[key]
        left, at = SYMBOLS[key], "(x, y)" if key == "transition" else "(x)"
        right = Math(f"{top[0]}/{bottom[0]}", rf"\frac{{{top[1]}}}{{{bottom[1]}}}")
        return Math(left.plain + at, left.latex + at), _equal_to(right)

    def definitions(self, formulas: Any) -> list[tuple[Math, Any]]:
        """Those that the formulas need and that have not been shown, which they now count as."""
        names = [name for name in self.listing.needed_by(formulas) if name not in self.shown]
        self.shown.update(names)
        return [(self.math(name), self.listing.definitions[name]) for name in names]

    def _blocks(self, equations: list[tuple[Math, Any]]) -> list[Block]:
        found = [(left, self.lines(left, value)) for left, value in equations]
        blocks: list[Block] = [Equations([line for _, lines in found for line in lines or ()])]
        if omitted := [left for left, lines in found if not lines]:
            omitted[2:-1] = [Math("…", r"\dots")] if len(omitted) > 4 else omitted[2:-1]
            names = [piece for name in omitted for piece in (", ", name)][1:]
            words = ("Too long to show, but in the derivation’s JSON file: ", *names, ".")
            blocks.insert(0, Paragraph(words))
        return _merged(blocks)


def _equal_to(value: Math) -> Math:
    return Math(f"= {value}", f"= {value.latex}")


def _matrix(rows: list[list[Math]]) -> Math:
    plain = "\n".join(f"[{', '.join(entry.plain for entry in row)}]" for row in rows)
    if len(rows) == 1:
        return Math(plain, r"\left(" + r",\ ".join(entry.latex for entry in rows[0]) + r"\right)")
    is_tall = any(
        r"\frac" in entry.latex and not _FRACTION.fullmatch(entry.plain) for entry in leaves(rows)
    )
    cells = [[r"\displaystyle " * is_tall + entry.latex for entry in row] for row in rows]
    body = (r" \\[2.5ex] " if is_tall else r" \\[3pt] ").join(map(" & ".join, cells))
    columns = f"@{{}}{'c' * len(rows)}@{{}}"
    return Math(plain, rf"\left(\begin{{array}}{{{columns}}} {body} \end{{array}}\right)")


def _merged(blocks: list[Block]) -> list[Block]:
    """With neighbouring equations in one block, and no empty one."""
    merged: list[Block] = []
    for block in blocks:
        if isinstance(block, Equations) and merged and isinstance(merged[-1], Equations):
            merged[-1] = Equations([*merged[-1].lines, *block.lines])
        elif block != Equations([]):
            merged.append(block)
    return merged
