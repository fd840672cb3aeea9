"""Writing the family's notation with the macros that a paper may redefine."""

import re

from mbproof.report.renderers.escape import Tex

_GROUP = r"\{(?:[^{}]|\{[^{}]*\})*\}"
_MATHEMATICS = re.compile(
    rf"\\[\\$]|\$.*?(?<!\\)\$|\\\[.*?\\\]|\\ensuremath{_GROUP}"
    r"|\\begin\{((?:equation|align|gather)\*?)\}.*?\\end\{\1\}",
    re.DOTALL,
)
_ARGUMENT = r"((?:[^()]|\((?:[^()]|\([^()]*\))*\))+?)"
_DIVERGENCE = re.compile(rf"D\({_ARGUMENT}(?:\\,)?\\\|(?:\\,)?{_ARGUMENT}\)")
# Words, labels, and a parameter set apart by \mathord, are no notation.
_SYMBOL = re.compile(
    rf"\\(?:text[a-z]*|math[a-z]+|operatorname|boldsymbol|label|eqref|ref|begin|end){_GROUP}"
    r"|(?:\\(theta|lambda|rho|mu|pi|Gamma)(?![A-Za-z])|([APfuvC]))|\\[A-Za-z]+"
)


def with_macros(body: str) -> Tex:
    """The macros are those that templates/fragment.tex provides."""
    return Tex(_MATHEMATICS.sub(_formula, body))


def _formula(match: re.Match[str]) -> str:
    return _SYMBOL.sub(_symbol, _DIVERGENCE.sub(r"\\mbKL{\1}{\2}", match[0]))


def _symbol(match: re.Match[str]) -> str:
    if not (name := match[1] or match[2]):
        return match[0]
    return rf"\mb{name}" + " " * match.string[match.end() : match.end() + 1].isalpha()
