"""Models from built-in names, files and typed matrices."""

import hashlib
import os
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from mbproof.errors import InputError, quoted
from mbproof.files.models import KEYS, read_model
from mbproof.files.models.labels import column_order
from mbproof.files.syntax import names_in
from mbproof.files.text import Source, split_sheet
from mbproof.files.typed import split_list, split_matrix, typed_labels
from mbproof.model.model import Model
from mbproof.model.numbers import exact_text

_BUILTIN_FOLDER = Path(__file__).with_name("builtin")
BUILTINS = ("two_state", "bernoulli", "three_state", "four_state", "land_of_oz", "hamilton")


def load(
    source: str | Path | None = None,
    *,
    matrix: str | None = None,
    f: Any = None,
    parameters: Mapping[str, Any] | None = None,
    symbols: Mapping[str, Any] | None = None,
    normalize: bool = False,
    transpose: bool | None = None,
) -> Model:
    """A model by its built-in name, from a file, or as typed.

    Parameters
    ----------
    source : str or Path, optional
        A built-in name; a CSV, .xlsx, TOML, JSON or text file; or "-" for standard input.
    matrix : str, optional
        P as typed or pasted, such as "0.7 0.3; 0.4 0.6", instead of `source`.
    f : sequence, mapping or str, optional
        Rewards, in place of the source's.
    parameters : mapping, optional
        Names to replace by their values.
    symbols : mapping, optional
        Names that stay symbols, with example values.
    normalize : bool
        Rescale each row to sum to 1: for counts, percentages and rounded entries.
    transpose : bool, optional
        True if the columns, not the rows, hold the steps from each state. False says that the rows
        do, and so accepts counts that could be read another way.

    Returns
    -------
    Model
        Named after its source, with a suffix if these arguments alter it.

    Examples
    --------
    >>> load("two_state", parameters={"p": 0.3, "q": 0.4}) == load(matrix=".7 .3; .4 .6")
    True
    """
    parameters, symbols = (
        {str(key): value for key, value in dict(given or {}).items()}
        for given in (parameters, symbols)
    )
    if not isinstance(source, str | os.PathLike | None):
        raise InputError("load takes a name or a path; pass a matrix itself to Model")
    builtin = source in BUILTINS
    if (source is None) == (matrix is None):
        raise InputError(f"give one model: a file, --matrix, or one of {', '.join(BUILTINS)}")
    contents: dict[str, Any]
    if source is None:
        name, contents = "matrix", {"P": matrix}
    elif builtin:
        text = (_BUILTIN_FOLDER / f"{source}.toml").read_text(encoding="utf-8")
        name, contents = str(source), tomllib.loads(text)
    else:
        name, contents = _read_file(source, [*parameters, *symbols])
    if isinstance(contents["P"], str):
        typed = _typed(contents.pop("P"))
        contents = typed | contents
    rows = contents["P"]
    if contents.get("ambiguity") and transpose is not False:
        raise InputError(f"{contents['ambiguity']}; or, to read it as it stands, add --by-rows")
    if normalize and transpose is None:
        if contents.get("by_columns"):
            raise InputError(
                "as it is written, each column holds the steps from one state; add --transpose, "
                "or --by-rows if that is not so"
            )
        if contents.get("by_columns") is False and all("".join(row).isdecimal() for row in rows):
            transpose = False  # counts under "from" and "to", whatever their columns sum to
    rewards = contents.get("f") if f is None else f
    declared: Any = contents.get("parameters") or {}
    if isinstance(declared, list):
        declared = dict.fromkeys(map(str, declared))
    if not isinstance(declared, dict):
        raise InputError("'parameters' must be a table of names and example values")
    if misplaced := [
        key for key in declared if key in KEYS.values() and isinstance(declared[key], list)
    ]:
        raise InputError(f"{misplaced[0]} stands among the parameters; move it above [parameters]")
    for key in [*parameters, *symbols]:
        if key not in declared and not _mentions([rows, rewards], key):
            known = f"it has {', '.join(declared)}" if declared else "it has none"
            raise InputError(f"the model has no parameter {quoted(key)}; {known}")
    model = Model(
        rows,
        split_list(rewards) if isinstance(rewards, str) else rewards,
        states=contents.get("states"),
        parameters=declared | symbols,
        substitute=parameters,
        name=name,
        normalize=normalize,
        transpose=transpose,
        builtin=builtin and not set(declared) <= {*parameters, *symbols},
    )
    own_rewards = contents.get("f") or range(model.size)
    new_rewards = f is not None and [*map(str, own_rewards)] != [*map(exact_text, model.symbolic_f)]
    if source in (None, "-") or parameters or symbols or transpose or new_rewards:
        model.name += "-" + fingerprint(model)
    return model


def fingerprint(model: Model, *settings: object) -> str:
    """Eight characters that tell one model, with these settings, from another."""
    # Exact entries would be slow to make for a large matrix, and floats tell those apart.
    large = model.size > 100 and model.has_values
    identity = (model.float_P.tobytes(), model.symbolic_f) if large else model.to_dict()
    return hashlib.sha256(repr((identity, settings)).encode()).hexdigest()[:8]


def title_of(model: Model) -> str:
    """What a title calls the model: its name, without the fingerprint that tells files apart."""
    name = model.name.removesuffix(f"-{fingerprint(model)}")
    return f"a chain on {model.size:,} states" if name in ("matrix", "model") else name


def settings_of(model: Model) -> list[str]:
    """The parameters that have values, each as in "p = 3/10"."""
    return [f"{k} = {exact_text(v)}" for k, v in model.parameters.items() if v is not None]


def _mentions(cells: Any, name: str) -> bool:
    if isinstance(cells, list | tuple):
        return any(_mentions(cell, name) for cell in cells)
    return name in names_in(str(cells))


def _read_file(path: str | Path, parameters: Collection[str]) -> tuple[str, dict[str, Any]]:
    """The model's name, and the file's contents."""
    if str(path) != "-" and not os.path.exists(split_sheet(path)[0]):
        raise InputError(
            f"{quoted(path)} is neither a file nor a built-in model ({', '.join(BUILTINS)}); "
            "a typed matrix goes after --matrix"
        )
    source = Source(path)
    name = "matrix" if str(path) == "-" else source.path.stem
    return "-".join(filter(None, [name, source.sheet])), read_model(source, parameters)


def _typed(text: str) -> dict[str, Any]:
    rows, (labels, heading) = split_matrix(text), typed_labels(text)
    if len(labels) == len(heading) == len(rows) > 0:
        order = column_order(heading, labels)
        rows = [[row[y] for y in order] for row in rows]
    # Julia sets vectors side by side as columns: [[1, 2] [3, 4]].
    by_columns = bool(re.search(r"\[\[[^][,]*+,[^][]*+\] +\[", text)) or None
    return {"P": rows, "states": labels or heading or None, "by_columns": by_columns}
