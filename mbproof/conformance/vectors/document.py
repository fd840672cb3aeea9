"""Vectors as JSON: the published form of cases."""

import json
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from mbproof.conformance.vectors.cases import RawModel, VectorCase
from mbproof.errors import InputError
from mbproof.files.writing import strict_json

FORMAT = "mbproof-vectors"
VERSION = 1
SCHEMA_PATH = Path(__file__).parents[1] / "vectors.schema.json"
BUILTIN_PATH = Path(__file__).with_name("builtin_vectors.json")


@cache
def builtin_vectors() -> tuple[VectorCase, ...]:
    """The cases that ship with the package, for every level and convention."""
    return tuple(_cases(json.loads(BUILTIN_PATH.read_bytes())))


def read_vectors(path: str | Path) -> list[VectorCase]:
    from jsonschema import Draft202012Validator

    from mbproof.errors import quoted
    from mbproof.files.text import read_json

    document = read_json(path)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not a file of vectors; `mbproof vectors` writes one")
    if isinstance(document.get("version"), int) and document["version"] > VERSION:
        raise InputError(f"{path} was written by a later mbproof; upgrade to read it")
    try:
        document = json.loads(json.dumps(document, default=float, allow_nan=False))
    except ValueError:
        _refuse(path, "it holds NaN or a number that is not finite")
    validator = Draft202012Validator(json.loads(SCHEMA_PATH.read_bytes()))
    for problem in validator.iter_errors(document):
        _refuse(path, f"at {problem.json_path}, {problem.message[-200:]}")
    seen = set()
    for entry in document["cases"]:
        if entry["id"] in seen:
            _refuse(path, f"the id {quoted(entry['id'])} is given twice")
        if entry["model"] not in document["models"]:
            _refuse(path, f"the model {quoted(entry['model'])} is not under models")
        absolute = entry.get("tolerance", {}).get("absolute")
        if isinstance(absolute, list) and len(absolute) != _size(entry["expected"]):
            _refuse(path, f"{quoted(entry['id'])} needs one tolerance for each entry")
        seen.add(entry["id"])
    return _cases(document)


def _refuse(path: str | Path, reason: str) -> None:
    raise InputError(f"{path} is not valid: {reason}; write it again with `mbproof vectors`")


def _size(value: Any) -> int:
    return sum(map(_size, value)) if isinstance(value, list) else 1


def _cases(document: dict[str, Any]) -> list[VectorCase]:
    models = {name: RawModel(name, m["P"], m["f"]) for name, m in document["models"].items()}
    cases = []
    for entry in document["cases"]:
        tolerance, expected = entry.get("tolerance", {}), entry.get("expected")
        absolute = tolerance.get("absolute", 0.0)
        cases.append(
            VectorCase(
                entry["id"],
                entry["level"],
                entry["method"],
                models[entry["model"]],
                entry["args"],
                entry["check"],
                float(expected) if isinstance(expected, str) else expected,
                tolerance.get("relative", 0.0),
                tuple(absolute) if isinstance(absolute, list) else absolute,
                entry.get("when", {}),
                tuple(entry["flags"]),
            )
        )
    return cases


def case_entry(case: VectorCase) -> dict[str, Any]:
    entry = {"id": case.id, "level": case.level, "method": case.method, "model": case.model.name}
    rest: dict[str, Any] = {"flags": case.flags, "check": case.check}
    if case.when:
        rest["when"] = case.when
    if case.check != "refused":
        rest["expected"] = strict_json(case.expected)
    if case.check not in ("refused", "one_of"):
        rest["tolerance"] = {"relative": case.relative, "absolute": case.absolute}
    return entry | rest | {"args": case.args}


def vectors_text(cases: Sequence[VectorCase]) -> str:
    """One JSON document, with a model or a case on each line."""
    models = {case.model.name: {"P": case.model.P, "f": case.model.f} for case in cases}

    def compact(value: Any) -> str:
        return json.dumps(value, separators=(",", ":"), allow_nan=False)

    def lines(items: Iterable[str]) -> str:
        return "\n" + ",\n".join(items) + "\n"

    model_lines = lines(f"{compact(name)}:{compact(model)}" for name, model in models.items())
    case_lines = lines(compact(case_entry(case)) for case in cases)
    return (
        f'{{"format":"{FORMAT}","version":{VERSION},\n'
        f'"models":{{{model_lines}}},\n"cases":[{case_lines}]}}\n'
    )
