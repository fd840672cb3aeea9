"""Models from built-in names, files and typed matrices."""

import hashlib
import os
import tomllib
from collections.abc import Collection, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

from mbproof.errors import InputError, quoted
from mbproof.files.cells import split_cells
from mbproof.files.matrix import read_matrix
from mbproof.files.syntax import names_in
from mbproof.files.text import read_json, read_text
from mbproof.files.typed import split_list, split_matrix
from mbproof.model.model import Model
from mbproof.model.numbers import exact_text

_BUILTIN_FOLDER = Path(__file__).with_name("builtin")
BUILTINS = ("two_state", "bernoulli", "three_state", "four_state", "land_of_oz", "hamilton")
DERIVATION_FORMAT = "mbproof-derivation"
DERIVATION_VERSION = 1
_KEYS = {"p": "P", "f": "f", "states": "states", "parameters": "parameters"}
_REMARKS = ("name", "description", "$schema")


def load(
    source: str | Path | None = None,
    *,
    matrix: str | None = None,
    f: Any = None,
    parameters: Mapping[str, Any] | None = None,
    symbols: Mapping[str, Any] | None = None,
    normalize: bool = False,
    transpose: bool = False,
) -> Model:
    """A built-in by name, a TOML, JSON or CSV file, or a typed `matrix`.

    `parameters` are replaced by their values. `symbols` stay symbols, with example values.
    A model that these arguments alter gets a suffix to its name.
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
    if source is None:
        name, contents = "matrix", {"P": matrix}
    elif builtin:
        text = (_BUILTIN_FOLDER / f"{source}.toml").read_text(encoding="utf-8")
        name, contents = str(source), tomllib.loads(text)
    else:
        name, contents = Path(source).stem, _read_file(Path(source), [*parameters, *symbols])
    rows = split_matrix(contents["P"]) if isinstance(contents["P"], str) else contents["P"]
    rewards = contents.get("f") if f is None else f
    declared: Any = contents.get("parameters") or {}
    if isinstance(declared, list):
        declared = dict.fromkeys(map(str, declared))
    if not isinstance(declared, dict):
        raise InputError("'parameters' must be a table of names and example values")
    if misplaced := [
        key for key in declared if key in _KEYS.values() and isinstance(declared[key], list)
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
    if source is None or parameters or symbols or transpose or new_rewards:
        model.name += "-" + fingerprint(model)
    return model


def fingerprint(model: Model, *settings: object) -> str:
    """Eight characters that tell one model, with these settings, from another."""
    # Exact entries would be slow to make for a large matrix, and floats tell those apart.
    large = model.size > 100 and model.has_values
    identity = (model.float_P.tobytes(), model.symbolic_f) if large else model.to_dict()
    return hashlib.sha256(repr((identity, settings)).encode()).hexdigest()[:8]


def _mentions(cells: Any, name: str) -> bool:
    if isinstance(cells, list | tuple):
        return any(_mentions(cell, name) for cell in cells)
    return name in names_in(str(cells))


def _read_file(path: Path, parameters: Collection[str]) -> dict[str, Any]:
    if not os.path.exists(path):
        raise InputError(
            f"{quoted(path)} is neither a file nor a built-in model ({', '.join(BUILTINS)}); "
            "a typed matrix goes after --matrix"
        )
    if path.suffix.lower() == ".json":
        return _model_keys(read_json(path), path)
    text = read_text(path)
    if path.suffix.lower() == ".toml":
        try:
            return _model_keys(tomllib.loads(text, parse_float=Decimal), path)
        except (ValueError, ArithmeticError, RecursionError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(
                f'{path} is not valid TOML: {error}; fractions and expressions need quotes: "1/2"'
            ) from None
    stripped = text.strip()
    bracketed = stripped.rstrip(";)'. \n").endswith(("]", "}")) and "[," not in text
    if "\n" not in stripped or bracketed:
        return {"P": text}
    return read_matrix(split_cells(text).rows, parameters)


def _model_keys(document: Any, path: Path) -> dict[str, Any]:
    if isinstance(document, list):
        return {"P": document}
    if isinstance(document, dict) and document.get("format") == DERIVATION_FORMAT:
        if document.get("version") != DERIVATION_VERSION:
            raise InputError(f"{path} was written by a later mbproof; upgrade to read it")
        document = document.get("model")
    if not isinstance(document, dict):
        raise InputError(f"{path} holds no model; give the matrix under the key P")
    contents = {}
    for key, value in document.items():
        if key.lower() in _KEYS and _KEYS[key.lower()] not in contents:
            contents[_KEYS[key.lower()]] = value
        elif key not in _REMARKS:
            raise InputError(
                f"{path} has a stray key {quoted(key)}; a model has P, f, states and parameters"
            )
    if "P" not in contents:
        raise InputError(f"{path} has no key P; give the matrix there, above [parameters]")
    return contents
