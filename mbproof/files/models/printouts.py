"""A matrix as the consoles of R, pandas, MATLAB and Julia print it."""

import re

from mbproof.errors import InputError
from mbproof.files.cells import Row

_PROMPT = re.compile(r"(?:>{1,3}|julia>|octave:\d+>|In \[\d+\]:) [\w.$()]+\s*|Out\[\d+\]:\s*")
_ANNOUNCEMENT = re.compile(r"[^,;\t]*[:=]\s*")
_DATA = re.compile(r"\d[,;\t|]|\[|[\d.⋅] +-?[\d.⋅]")
_ELLIPSIS = re.compile(r"(?m)\d,? +(?:\.\.\.|…),? +[-\d]|^ *:\t:$")
_SCALE = re.compile(r"(?m)^ *1\.0+e[-+]\d+ \*$")
_SPARSE_ENTRY = re.compile(r"(?m)^ +\((\d+), ?(\d+)\)[ \t]+([-+e\d.]+) *$")
# The size, the columns' types and the rule in Julia's data frames and R's tibbles.
_DECORATION = re.compile(r"(?m)^(?:\d+×\d+ DataFrame| +│.*|[─┼]+|(?: +<[a-z]+>)+) *$")


def without_console_text(text: str) -> str:
    """Without prompts, knitr's "##", and the words that announce a matrix, such as "P ="."""
    lines = text.split("\n")
    if all(line.startswith(("##", "#>")) for line in lines if line.strip()):
        lines = [line[2:] for line in lines]
    if _SCALE.search("\n".join(lines[:20])):
        raise InputError("the printout is scaled and rounded; save the matrix, with writematrix")
    if _ELLIPSIS.search("\n".join(lines[:40])):
        raise InputError("the printout leaves entries out; save the whole matrix, as CSV")
    for index, line in enumerate(lines[:20]):
        if _PROMPT.fullmatch(line) or _ANNOUNCEMENT.fullmatch(line):
            lines[: index + 1] = [""] * (index + 1)
        elif _DATA.search(line):
            break
    text = _DECORATION.sub("", "\n".join(lines)).replace("│", " ")
    if entries := _SPARSE_ENTRY.findall(text):  # as MATLAB and SciPy print a sparse matrix
        return "\n".join(map(",".join, [("i", "j", "value"), *entries]))
    # Julia prints a fraction as 1//2, and a sparse matrix's zero as a dot.
    if "//" in text or "⋅" in text:
        text = re.sub(r"(?<!\S)⋅(?!\S)", "0", re.sub(r"(?<=\d)//(?=\d)", "/", text))
    return text


def unwrapped(rows: list[Row]) -> list[Row]:
    """A wide matrix is printed in blocks of columns; this sets them side by side again."""
    starts = [i for i, row in enumerate(rows) if re.match(r"Columns? \d+", " ".join(row[:2]))]
    if starts[1:] and [*starts, len(rows)] == [*range(0, len(rows) + 1, starts[1])]:
        size = starts[1]  # MATLAB and Octave announce each block
        return [[cell for row in rows[x::size] for cell in row] for x in range(1, size)]
    # R and pandas repeat the rows' labels in each block, under headings without a corner.
    size = next((i - 1 for i, row in enumerate(rows) if i > 3 and row[0] == rows[1][0]), 0)
    if not size or len(rows) % size:
        return rows
    heading = [[name for name in names if name != "\\"] for names in rows[::size]]
    joined = [["", *(name for names in heading for name in names)]]
    for x in range(1, size):
        label, parts = rows[x][0], rows[x::size]
        if [(part[0], len(part) - 1) for part in parts] != [(label, len(h)) for h in heading]:
            return rows
        joined.append([label, *(cell for part in parts for cell in part[1:])])
    return joined
