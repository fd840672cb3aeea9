"""A claim's tree as it is printed: as one would type it, and in the paper's notation."""

import re
from collections.abc import Iterable

from mbproof.report.blocks import Math
from mbproof.report.numbers import number_of_text
from mbproof.report.renderers.escape import escape, letter_latex
from mbproof.verify.checker.language import CONSTANTS, MINUS_ONE, Node, Range

RELATIONS = {"==": "=", "<=": r"\le", ">=": r"\ge", "<": "<", ">": ">"}
_TILTED = r"$\tilde P_\theta(x, y) = P(x, y)\, e^{\theta f(y)}$"
_ROOT = rf"$A(\theta) = \log \rho(\theta)$, where $\rho(\theta)$ is the Perron root of {_TILTED}"
_MEAN = r"$\mu(\theta) = A'(\theta)$"
_INVERSE = r"$\theta(\cdot)$ is the inverse of $\mu$"
_VECTORS = (
    r"$u_\theta$ and $v_\theta$ are the left and right Perron vectors of $\tilde P_\theta$, with "
    r"$\sum u_\theta = \sum u_\theta v_\theta = 1$"
)
_MEMBER = (
    r"$P_\theta(x, y) = \tilde P_\theta(x, y)\, v_\theta(y) / (\rho(\theta)\, v_\theta(x))$, "
    r"with stationary law $\pi_\theta$"
)
_RATE = (
    r"$D(P_\theta \,\|\, P_\lambda) = A(\lambda) - A(\theta) - (\lambda - \theta) A'(\theta)$ "
    "is the Kullback--Leibler rate"
)
_MEAN_RATE = (
    r"$D(\cdot \,\|\, \cdot)$ is the Kullback--Leibler rate between the tilted chains with the "
    "given means, extended by its limits to the ends of their range"
)
_SUM = r"$S_n = f(X_1) + \dots + f(X_n)$ for the chain $P$ from the start $X_0$"
_SPREAD = (
    r"$\Gamma = \sup_{\theta,\lambda,x,y} v_\theta(y) v_\lambda(x) / (v_\theta(x) v_\lambda(y))$"
)
# Each function or constant: its LaTeX, and what a lemma says to define it, its own clause last.
_NOTATION = {
    "log_perron": ("A({0})", [_ROOT]),
    "perron_root": (r"\rho({0})", [_ROOT]),
    "mean": (r"\mu({0})", [_ROOT, _MEAN]),
    "variance": ("A''({0})", [_ROOT]),
    "transition": ("P_{{{0}}}({1}, {2})", [_ROOT, _VECTORS, _MEMBER]),
    "stationary": (r"\pi_{{{0}}}({1})", [_ROOT, _VECTORS, _MEMBER]),
    "left_vector": ("u_{{{0}}}({1})", [_ROOT, _VECTORS]),
    "right_vector": ("v_{{{0}}}({1})", [_ROOT, _VECTORS]),
    "kl_rate": (r"D(P_{{{0}}} \,\|\, P_{{{1}}})", [_ROOT, _RATE]),
    "theta_of": (r"\theta({0})", [_ROOT, _MEAN, _INVERSE]),
    "conjugate": ("A^*({0})", [_ROOT, "$A^*$ is the convex conjugate of $A$"]),
    "kl_mean": (r"D({0} \,\|\, {1})", [_MEAN_RATE]),
    "tail": (r"\Pr(S_{{{0}}} \ge {3} \mid X_0 = {2})", [_SUM]),
    "lower_tail": (r"\Pr(S_{{{0}}} \le {3} \mid X_0 = {2})", [_SUM]),
    "sqrt": (r"\sqrt{{{0}}}", []),
    "abs": (r"\left|{0}\right|", []),
    "C": ("C", [r"$C = \max_{x,y,x'} P(y, x') / P(x, x')$"]),
    "C*": ("C^*", [_ROOT, _VECTORS, r"$C^* = \sup_{\theta,x,y} v_\theta(y) / v_\theta(x)$"]),
    "Γ": (r"\Gamma", [_ROOT, _VECTORS, _SPREAD]),
}


def name_of(name: str) -> Math:
    font = "mathit" if name.isascii() else "text"
    return Math(name, letter_latex(name) or rf"\{font}{{{escape(name)}}}")


def definitions(
    nodes: Iterable[Node], variables: Iterable[str], known: Iterable[str] = ()
) -> list[str]:
    """Clauses in LaTeX that define what these nodes use.

    A text that has set out the family already names the functions and constants that are `known`.
    """
    keys = (CONSTANTS.get(n.text) if n.text not in variables else "" for n in nodes if n.text)
    used = {*keys, *(node.kind for node in nodes)}.difference(known)
    lists = (some[-1:] if known else some for key, (_, some) in _NOTATION.items() if key in used)
    return list(dict.fromkeys(clause for some in lists for clause in some))


def formula(node: Node, variables: Iterable[str] = ()) -> Math:
    """`variables` are names that do not stand for the constants of the same spelling."""
    if node.kind == "number":
        return Math(node.text, number_of_text(node.text.lower().replace("e+", "e")).latex)
    if node.kind == "name":
        constant = CONSTANTS.get(node.text, "") if node.text not in variables else ""
        return (
            Math(node.text.replace("*", "star"), _NOTATION[constant][0])
            if constant in _NOTATION
            else name_of(node.text)
        )
    if node.kind == "*":
        return _product(node, variables)
    parts = [formula(part, variables) for part in node.parts]
    if node.kind == "+":
        parts = [_bracketed(m, part.kind == "+") for m, part in zip(parts, node.parts, strict=True)]
        plain, latex = (" + ".join(texts).replace("+ -", "- ") for texts in _columns(parts))
        return Math(plain, latex)
    if node.kind == "^":
        base, power = node.parts
        is_simple = base.kind not in ("+", "*", "^")
        below = _bracketed(parts[0], not is_simple)
        is_raised = base.kind in ("exp", "log", "min", "max") or re.search(r"[\^']", parts[0].latex)
        below = Math(below.plain, _bracketed(parts[0], bool(is_raised) or not is_simple).latex)
        above = _bracketed(parts[1], bool(power.parts))
        return Math(f"{below}^{above}", f"{below.latex}^{{{parts[1].latex}}}")
    indices = [formula(index, variables) for index in node.indices]
    plain = f"{node.kind}({', '.join(map(str, parts))})"
    plain += f"[{','.join(map(str, indices))}]" * bool(indices)
    if node.kind not in _NOTATION:
        return Math(plain, rf"\{node.kind}\left({', '.join(_columns(parts)[1])}\right)")
    total = [_product(Node("*", node.parts), variables)] * ("tail" in node.kind)
    return Math(plain, _NOTATION[node.kind][0].format(*_columns([*parts, *indices, *total])[1]))


def membership(name: str, extent: Range) -> Math:
    """As in "t in [0, inf)"."""
    variable = name_of(name)
    infinite = Math("-inf", r"-\infty"), Math("inf", r"\infty")
    ends = extent.low, extent.high
    low, high = (formula(end) if end else other for end, other in zip(ends, infinite, strict=True))
    if extent.low is extent.high:
        if extent.low:
            return Math(f"{name} = {low}", f"{variable.latex} = {low.latex}")
        if not extent.is_whole:
            return Math(f"{name} in (-inf, inf)", rf"{variable.latex} \in \mathbb{{R}}")
    if extent.is_whole:
        listed = [end.latex for end, node in zip((low, high), ends, strict=True) if node]
        listed.insert(bool(extent.low), r"\dots")
        listed = listed if any(ends) else [r"\dots, -1, 0, 1, \dots"]
        return Math(f"{name} in {low}..{high}", rf"{variable.latex} \in \{{{', '.join(listed)}\}}")
    first = "(" if extent.is_open[0] or not extent.low else "["
    last = ")" if extent.is_open[1] or not extent.high else "]"
    latex = rf"{variable.latex} \in \left{first}{low.latex}, {high.latex}\right{last}"
    return Math(f"{name} in {first}{low}, {high}{last}", latex)


def _product(node: Node, variables: Iterable[str]) -> Math:
    factors, sign = list(node.parts), ""
    while factors[0] == MINUS_ONE and len(factors) > 1:
        rest = factors[1].parts if factors[1].kind == "*" else factors[1:2]
        factors, sign = [*rest, *factors[2:]], "" if sign else "-"
    plain = ""
    above: list[tuple[Math, bool]] = []
    below: list[tuple[Math, bool]] = []
    for factor in factors:
        divides = factor.kind == "^" and factor.parts[1] == MINUS_ONE
        factor = factor.parts[0] if divides else factor
        shown = formula(factor, variables)
        needs_brackets = factor.kind == "+" or shown.plain.startswith("-")
        typed = _bracketed(shown, needs_brackets or (factor.kind == "*" and divides))
        plain += ("/" if divides else "*") + typed.plain
        (below if divides else above).append((shown, needs_brackets))

    def side_by_side(some: list[tuple[Math, bool]], is_alone: bool) -> str:
        texts = [
            _bracketed(m, needs and not (is_alone and len(some) == 1)).latex for m, needs in some
        ]
        joined = texts[0] if texts else "1"
        for text in texts[1:]:
            joined += (r" \cdot " if re.match(r"[\d.]|\\frac", text) else r"\, ") + text
        return joined

    latex = side_by_side(above, bool(below))
    latex = rf"\frac{{{latex}}}{{{side_by_side(below, True)}}}" if below else latex
    return Math(sign + (plain[1:] if plain[0] == "*" else "1" + plain), sign + latex)


def _bracketed(shown: Math, needed: bool) -> Math:
    return Math(f"({shown})", rf"\left({shown.latex}\right)") if needed else shown


def _columns(parts: list[Math]) -> tuple[list[str], list[str]]:
    return [part.plain for part in parts], [part.latex for part in parts]
