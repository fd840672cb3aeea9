"""Plain text as LaTeX that prints it as typed, under every engine."""

import re
import unicodedata

from mbproof.report.blocks import Code, Math, Strong, Text, pieces
from mbproof.report.prose import with_symbols


class Tex(str):
    """Text that is already LaTeX. Templates escape everything else."""

    __slots__ = ()


_GREEK = (
    "αalpha βbeta γgamma δdelta εvarepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu µmu νnu "
    "ξxi πpi ρrho σsigma ςvarsigma τtau υupsilon φvarphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta "
    "ΛLambda ΞXi ΠPi ΣSigma ΦPhi ΨPsi ΩOmega"
)
GREEK = {entry[0]: "\\" + entry[1:] for entry in _GREEK.split()}
LETTERS = GREEK | {command[1:]: command for command in GREEK.values()}
LETTERS |= {"lam": r"\lambda", "epsilon": r"\epsilon", "eps": r"\varepsilon", "phi": r"\phi"}
_SIGNS = (
    "≤le ≥ge ≠ne ≈approx ±pm ×times ·cdot ∞infty →to ←leftarrow ∈in ∂partial ∫int √surd ‖| "
    "∃exists ∀forall ∝propto ≡equiv ⇒Rightarrow ↦mapsto ∑Sigma ∼sim"
)
_MATH = (
    GREEK
    | {entry[0]: "\\" + entry[1:] for entry in _SIGNS.split()}
    | {"−": "-", "′": "'", "″": "''", "ℝ": r"\mathbb{R}", "⁻": "{}^-", "ᵀ": r"{}^\top"}
    | {sign: f"{{}}_{digit}" for digit, sign in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {sign: f"{{}}^{digit}" for digit, sign in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
)
_COMMANDS = (
    "\\textbackslash ~textasciitilde ^textasciicircum <textless >textgreater |textbar "
    "'textquotesingle `textasciigrave …ldots –textendash —textemdash ‘textquoteleft "
    "’textquoteright “textquotedblleft ”textquotedblright ßss æae ÆAE œoe ŒOE øo ØO łl ŁL ıi "
    "°textdegree €texteuro £pounds ¥textyen §S ½textonehalf ¿textquestiondown ¡textexclamdown"
)
_TEXT = (
    {sign: rf"\ensuremath{{{tex}}}" for sign, tex in _MATH.items()}
    | {entry[0]: f"\\{entry[1:]}{{}}" for entry in _COMMANDS.split()}
    | {sign: "\\" + sign for sign in "#$%&_{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", '"': r"\texttt{\char34}"}
)
_FONTS: dict[type, str] = {Code: r"\texttt", Strong: r"\textbf"}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
                    "`'^~=u.\"rHvc", strict=True))  # fmt: skip


def escape(value: object) -> Tex:
    """A character that TeX's standard fonts lack is shown by its code point."""
    if isinstance(value, Tex):
        return value
    parts: list[str] = []
    unbroken = 0
    for character in unicodedata.normalize("NFC", re.sub(r"\s", " ", str(value))):
        parts.append(_character(character))
        unbroken = 0 if character == " " else unbroken + 1
        if unbroken > 24:  # a long number or name may break anywhere
            parts.append(r"\allowbreak{}")
    return Tex(re.sub(r"([-,])(?=\1)", r"\1{}", "".join(parts)))


def letter_latex(name: str) -> str:
    """A name that is one letter, perhaps indexed, such as beta, p12 or p_on; else nothing."""
    match = re.fullmatch(r"([^\W\d_]+)(?:_?([0-9]+)|_([A-Za-z0-9]+))?", name)
    if not (match and (match[1] in LETTERS or re.fullmatch("[A-Za-z]", match[1]))):
        return ""
    index = match[2] or match[3] or ""
    index = rf"\mathrm{{{index}}}" if index[1:] and not index.isdigit() else index
    return LETTERS.get(match[1], match[1]) + f"_{{{index}}}" * bool(index)


def mathy(text: object) -> Tex:
    """As `escape`, for a sentence with formulas in it."""
    return latex_text(with_symbols(str(text)))


def latex_text(text: Text) -> Tex:
    return Tex("".join(map(_piece, pieces(text))))


def _piece(piece: str | Math) -> str:
    if isinstance(piece, Math):
        return f"${piece.latex}$"
    font = _FONTS.get(type(piece))
    if font:
        return f"{font}{{{escape(piece)}}}"
    return escape(piece if isinstance(piece, Tex) else re.sub(r'(?<= )"([^"]+)"', r"“\1”", piece))


def _character(character: str) -> str:
    if character in _TEXT:
        return _TEXT[character]
    if " " <= character <= "~":
        return character
    base, *marks = list(unicodedata.normalize("NFD", character))
    if len(marks) == 1 and marks[0] in _ACCENTS and base.isascii():
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"
