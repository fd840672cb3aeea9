"""Matrices and lists as people type them, or paste them from MATLAB, NumPy, Julia, R or LaTeX."""

import re

from mbproof.errors import InputError

_DECIMAL_COMMA = re.compile(r"[-+−]?\d+,\d+([eE][-+]?\d+)?\s?%?")
_TRANSPOSED = re.compile(
    r"^(?:\w+\.)?(?:t|[Tt]ranspose)[(\[]|^[^'‘].*[\])](?:\.?['’]|\.T)$", re.DOTALL
)
_CONSTRUCTOR = re.compile(
    r"(?:\w+\.)*(?:(?:as)?array|\w*[Mm]atrix|tensor)\((\s*\[.*\])\s*(?:,\s*dtype=[\w.]+)?\)",
    re.DOTALL,
)
_TUPLES = re.compile(r"(?:rbind)?[(\[]\s*c?\((.*,.*)\)\s*[)\]]", re.DOTALL)


def split_matrix(text: str) -> list[list[str]]:
    """The entries of "0.7 0.3; 0.4 0.6", "P = [.7 .3; .4 .6;];" or "[[.7, .3], [.4, .6]]"."""
    text = re.sub(r"^\s*\w+\s*(=|<-)", "", text).strip().rstrip("; \n")
    if _TRANSPOSED.search(text):
        raise InputError("the matrix is transposed as typed; leave that out, and use --transpose")
    if "&" in text:
        text = re.sub(r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}", r"(\1)/(\2)", text)
        text = re.sub(r"\\(begin|end)\{\w*matrix\}|\n", " ", text)
        text = text.replace("\\\\", ";").replace("&", " , ")
    text = text.translate(str.maketrans("{}", "[]", "\"'‘’“”"))
    if call := _CONSTRUCTOR.fullmatch(text):
        text = call[1]
    if rows_in_brackets := _TUPLES.fullmatch(text):
        text = "[[" + re.sub(r"\)\s*,\s*c?\(", "], [", rows_in_brackets[1]) + "]]"
    # Where each row has its own brackets, a line end may fall inside a row.
    nested = text.count("[") > 1
    rows = re.split(r"[\[\];]" if nested else r"[\[\];\n]", text)
    return [entries for row in rows if (entries := split_list(row.strip().strip(",")))]


def split_list(text: str) -> list[str]:
    """The entries of "0,1,2", "0 1 2", "[0, 1, 2]", "c(0, 1, 2)" or "0,5 1,5"."""
    text = re.sub(r"^(?:\[(.*)\]|c\((.*)\))$", r"\1\2", text.strip(), flags=re.DOTALL).strip()
    # "1 - p" is one entry; "1 -p" is two, as in MATLAB.
    joined = re.sub(r" ?([*/^]) ?| ([-+]) |(\() | ([)%])", r"\1\2\3\4", " ".join(text.split()))
    words = joined.replace(";", " ").split()
    if len(words) > 1 and all("," not in word or _DECIMAL_COMMA.fullmatch(word) for word in words):
        return [with_decimal_point(word) for word in words]
    if "," in text:
        return [entry.strip() for entry in text.removesuffix(",").split(",")]
    return words


def with_decimal_point(cell: str) -> str:
    return cell.replace(",", ".") if "," in cell and _DECIMAL_COMMA.fullmatch(cell) else cell
