"""Matching the labels of a matrix's columns to those of its rows."""

import re
from collections.abc import Sequence

from mbproof.errors import InputError, quoted


def moves_a_name(heading: Sequence[str], labels: Sequence[str]) -> bool:
    if is_numbering(heading) and is_numbering(labels):
        return False
    position = {name: y for y, name in enumerate(heading)}
    return any(position.get(label, x) != x for x, label in enumerate(labels))


def is_numbering(cells: Sequence[str]) -> bool:
    """Whether these are labels that a program made up: 0, 1, 2 or V1, V2, V3 or [,1], [,2]."""
    digits = [re.sub(r"^[VX]|[\[\],]", "", cell) for cell in cells]
    return any(digits == [str(start + i) for i in range(len(cells))] for start in (0, 1))


def column_order(heading: list[str], labels: list[str]) -> list[int]:
    """For each row's label, the column that belongs to it."""
    if sorted(heading) != sorted(labels):
        # Programs respell headings ("a b" as "a.b"), which is harmless; moving one is not.
        heading, labels = ([name.casefold() for name in names] for names in (heading, labels))
    if sorted(heading) == sorted(labels):
        position = {name: y for y, name in enumerate(heading)}
        return [position[label] for label in labels]
    if moves_a_name(heading, labels):
        stray = next(label for label in labels if label not in heading)
        raise InputError(
            f"the rows and the columns name different states (no column is {quoted(stray)}); "
            "list the same states in both"
        )
    return list(range(len(labels)))


def state_names(heading: list[str] | None, labels: list[str] | None) -> list[str] | None:
    """The rows' labels, unless only the columns' say something."""
    if heading and (not labels or (is_numbering(labels) and not is_numbering(heading))):
        return heading
    return labels
