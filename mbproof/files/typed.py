"""Matrices and lists as people type them, or paste them from MATLAB, NumPy, Julia, R or LaTeX."""

import math
import re
from itertools import zip_longest

from mbproof.errors import InputError, quoted

_DECIMAL_COMMA = re.compile(r"[-+−]?\d+,\d+([eE][-+]?\d+)?\s?%?")
_TRANSPOSED = re.compile(
    r"^(?:\w+\.)?(?:t|[Tt]ranspose)[(\[]|^[^'‘].*[\])](?:\.?['’]|\.T)$", re.DOTALL
)
_TRANSPOSE_IT = "the matrix is transposed as typed; leave that out, and use --transpose"
_CONSTRUCTOR = re.compile(
    r"(?:\w+\.)*(?:(?:as)?array|\w*[Mm]atrix|tensor)\((\s*\[.*\])\s*(?:,\s*dtype=[\w.]+)?\)",
    re.DOTALL,
)
_TUPLES = re.compile(r"(?:rbind)?[(\[]\s*c?\((.*,.*)\)\s*[)\]]", re.DOTALL)
_R_LIST = r"c\(((?:[^()]++|\([^()]*\))*+)\)"
_R_MATRIX = re.compile(rf"(matrix|structure)\(\s*(?:data\s*=\s*)?{_R_LIST}(.*)\)", re.DOTALL)
_COMMENT = re.compile(
    r"(?:^|(?<=[\s;,]))(?:#+ |%+ *[^\W\d]|%%).*|^(?:from \S+ )?import \w.*", re.MULTILINE
)
_LATEX = re.compile(
    r"(?>(.*?)\\begin\{(?:(?:array|tabular)\}\s*\{[^{}]*|\w*matrix)\})(.*?)\\end\{\w+\}(.*)",
    re.DOTALL,
)
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\s*(\{[^{}]*\}|\d)\s*(\{[^{}]*\}|\d)")
_LATEX_LAYOUT = re.compile(
    r"\\(?:(?:begin|end)\{[\w*]+\}(?:\[\w+\])?|(?:label|caption)\{[^{}]*\}|left|right|centering"
    r"|hline|(?:top|mid|bottom)rule|[][(),;!])|\$"
)


def is_typed(text: str) -> bool:
    """Whether a file holds a matrix as code or on one line, rather than as a table."""
    text = _without_comments(text).strip()
    is_bracketed = text.rstrip(";)'. \n").endswith(("]", "}")) and "[," not in text
    is_call = re.match(r"([\w.]+\s*(=|<-)\s*)?[\w.]+\(\s*(\w+\s*=\s*)?(c\(|\[)", text)
    return (bool(text) and "\n" not in text) or is_bracketed or bool(is_call) or "\\begin{" in text


def split_matrix(text: str) -> list[list[str]]:
    """The entries of "0.7 0.3; 0.4 0.6", "P = [.7 .3; .4 .6;];" or "[[.7, .3], [.4, .6]]"."""
    if "&" in text and (_LATEX.match(text) or "&" in _without_comments(text)):
        return [[*map(with_decimal_point, row)] for row in split_latex(text)]
    text = _code(text)
    if _TRANSPOSED.search(text):
        raise InputError(_TRANSPOSE_IT)
    if call := _R_MATRIX.fullmatch(text):
        return _r_matrix(split_list(call[2]), _r_names(call[3])[0], call[1] == "structure")
    if text.startswith("cbind"):
        return _transposed(split_matrix("r" + text[1:]))
    text = text.translate(str.maketrans("{}", "[]", "\"'‘’“”"))
    if call := _CONSTRUCTOR.fullmatch(text):
        text = call[1]
    if rows_in_brackets := _TUPLES.fullmatch(text):
        text = "[[" + re.sub(r"\)\s*,\s*c?\(", "], [", rows_in_brackets[1]) + "]]"
    # Where each row has its own brackets, a line end may fall inside a row.
    nested = text.count("[") > 1
    rows = re.split(r"[\[\];]" if nested else r"[\[\];\n]", text)
    return [entries for row in rows if (entries := split_list(row.strip().strip(",")))]


def typed_labels(text: str) -> tuple[list[str], list[str]]:
    """The names of the rows and of the columns in R's `dimnames`; either may be empty."""
    call = _R_MATRIX.fullmatch(_code(text))
    names = _r_names(call[3])[1] if call else []
    return (names[0], names[1]) if len(names) == 2 else ([], [])


def split_latex(text: str) -> list[list[str]]:
    """The cells of a matrix, array or tabular environment, or of bare rows with & and \\\\."""
    text = re.sub(r"^\s*%.*", "", text, flags=re.MULTILINE)
    if parts := _LATEX.match(text):
        before, text, after = (
            _LATEX_LAYOUT.sub("", parts[1]),
            parts[2],
            _LATEX_LAYOUT.sub("", parts[3]),
        )
        if re.search(r"\^.*(T|top|intercal|prime)|'", after):
            raise InputError(_TRANSPOSE_IT)
        if stray := (before.rpartition("=")[2] + after).strip("()[].,; \t\n"):
            raise InputError(f"{quoted(stray)} stands beside the matrix; give the entries alone")
    else:
        text = _code(text)
    text = re.sub(r"\\\\(\[\w+\])?", ";", text).replace("{,}", ",").replace("\\%", "%")
    text = _LATEX_FRACTION.sub(r"(\1)/(\2)", _LATEX_LAYOUT.sub("", text))
    text = re.sub(r"\\(cdot|times)", "*", text).translate(str.maketrans("{}", "()", "\\"))
    rows = [[cell.strip() for cell in row.split("&")] for row in text.split(";")]
    return [row for row in rows if any(row)]


def _without_comments(text: str) -> str:
    may_have_any = "#" in text or "%" in text or "import" in text  # far quicker than the pattern
    return _COMMENT.sub("", text) if may_have_any else text


def _code(text: str) -> str:
    """The expression alone, without comments, an assignment and types."""
    text = re.sub(r"\.\.\. *\n", " ", _without_comments(text)).replace("//", "/")
    text = re.sub(r"np\.(?:float|int)\d+\(([^()]*)\)", r"\1", text)
    text = re.sub(r"^\s*[\w.]+\s*(=|<-)", "", text).strip().rstrip("; \n")
    return re.sub(r"^(?:Float\d+|Int\d*|Rational\{\w+\})(?=\[)", "", text)


def _r_names(arguments: str) -> tuple[str, list[list[str]]]:
    """R's arguments without `dimnames`, and the lists of names that it gives."""
    names = re.search(r"(?i),\s*\.?dimnames\s*=\s*list\(((?:[^()]++|\([^()]*\))*+)\)", arguments)
    if not names:
        return arguments, []
    lists = re.findall(rf"{_R_LIST}|NULL", names[1])
    unquoted = [[name.strip(" \n\"'") for name in each.split(",") if name] for each in lists]
    return arguments.replace(names[0], ""), unquoted


def _r_matrix(entries: list[str], arguments: str, is_dput: bool) -> list[list[str]]:
    """R fills a matrix column by column, unless it is told `byrow`."""
    size = math.isqrt(len(entries))
    entries = [re.sub(r"^(\d+)L$", r"\1", entry) for entry in entries]
    side, by_row = rf"(?:(?:nr(?:ow)?|nc(?:ol)?)=)?{size}L?", r"byrow=(?:T|TRUE|F|FALSE)"
    wanted = rf",\.?[dD]im=c\({size}L?,{size}L?\)" if is_dput else rf"(?:,(?:{side}|{by_row}))+"
    arguments = "".join(arguments.split())
    if size * size != len(entries) or not re.fullmatch(wanted, arguments):
        raise InputError(
            f"cannot make a square of {len(entries)} entries with {quoted(arguments[1:])}; "
            "write matrix(c(…), nrow = n, byrow = TRUE)"
        )
    rows = [entries[x * size : (x + 1) * size] for x in range(size)]
    return rows if "byrow=T" in arguments else _transposed(rows)


def _transposed(rows: list[list[str]]) -> list[list[str]]:
    return [list(column) for column in zip_longest(*rows, fillvalue="")]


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
