"""Answers the line protocol for a Python subject: `python serve.py module:name`.

It uses the standard library alone, so that it runs in an environment that lacks mbproof.
"""

from __future__ import annotations

import contextlib
import importlib
import inspect
import io
import json
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any

# These show a fault in the code. Any other exception may be a deliberate refusal of the input.
_FAULTS = (
    ArithmeticError,
    AttributeError,
    EOFError,
    ImportError,
    LookupError,
    MemoryError,
    NameError,
    RecursionError,
    SystemExit,
    OSError,
    TypeError,
)


class Server:
    """Turns requests into calls on the objects that `make(P, f)` returns.

    A `make` that takes nothing is for Bernoulli arms alone. Any other signature is a TypeError.
    """

    def __init__(self, make: Callable[..., Any], home: object = None) -> None:
        self._make = _taking_a_model(make)
        home = home or sys.modules.get(getattr(make, "__module__", ""))
        self.conventions = getattr(make, "conventions", getattr(home, "conventions", None))
        self._families: dict[str, Any] = {}

    def reply(self, request: dict[str, Any]) -> dict[str, Any]:
        printed = io.StringIO()
        with contextlib.redirect_stdout(printed):
            try:
                reply = self._call(request)
            except NotImplementedError:
                reply = {"unsupported": True}
            except (Exception, SystemExit) as error:
                broke = isinstance(error, _FAULTS) or type(error).__name__ == "LinAlgError"
                reply = {"error" if broke else "refused": describe(error)}
                reply["in_make"] = _model_key(request) not in self._families
        if printed.tell():
            reply["printed"] = printed.getvalue()[:200]
        return {"id": request["id"], **reply}

    def _call(self, request: dict[str, Any]) -> dict[str, Any]:
        method = request["method"]
        if method == "hello":
            return {"conventions": self.conventions}
        key = _model_key(request)
        if key not in self._families:
            self._families[key] = self._make(*json.loads(key))
        if method == "make":
            return {"value": None}
        attribute = getattr(self._families[key], method, None)
        if attribute is None or (request["args"] and not callable(attribute)):
            return {"unsupported": True}
        return {"value": plain(attribute(*request["args"]) if callable(attribute) else attribute)}


def _taking_a_model(make: Callable[..., Any]) -> Callable[..., Any]:
    name = getattr(make, "__name__", "the subject")
    if not callable(make):
        raise TypeError(f"{name} must be a class or function that takes P and f")
    try:
        signature = inspect.signature(make)
    except ValueError:  # compiled code may have none
        return make
    with contextlib.suppress(TypeError):
        signature.bind("P", "f")
        return make
    if signature.parameters:
        raise TypeError(
            f"{name}({', '.join(signature.parameters)}) cannot be called with P and f; name a "
            "class or function that takes those two, and let its methods call your code"
        )

    def bernoulli_only(P: list[list[float]], f: list[float]) -> Any:
        if (P, f) != ([[0.5, 0.5], [0.5, 0.5]], [0, 1]):
            raise NotImplementedError
        return make()

    return bernoulli_only


def _model_key(request: dict[str, Any]) -> str:
    return json.dumps([request["P"], request["f"]])


def plain(value: Any) -> Any:
    """Nested lists of floats, from whatever library made the value; other things become text."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if value is None or isinstance(value, (bool, str)):
        return value
    # A general eigensolver returns a real result in a complex type.
    if isinstance(value, complex) and abs(value.imag) <= 1e-12 * abs(value.real):
        value = value.real
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return repr(value)[:200]


def describe(error: BaseException) -> str:
    """The exception, and the last line outside this file and the libraries that it went through."""
    stack = traceback.extract_tb(error.__traceback__)
    frames = [f for f in stack if f.filename != __file__ and not f.filename.startswith("<")]
    own = [frame for frame in frames if "site-packages" not in frame.filename] or frames
    place = f" ({os.path.basename(own[-1].filename)}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {str(error)[:300]}{place}"


def load(target: str) -> Server:
    """`module:name` or `path/to/file.py:name`."""
    source, _, name = target.rpartition(":")
    if source.endswith(".py"):
        if not os.path.isfile(source):
            raise FileNotFoundError(f"there is no file {source}")
        folder, file = os.path.split(os.path.abspath(source))
        sys.path.insert(0, folder)
        source = file.removesuffix(".py")
    make: Any = importlib.import_module(source)
    module = make
    for part in name.split("."):
        make = getattr(make, part)
    return Server(make, module)


def main(target: str) -> None:
    # The subject gets neither end of the protocol: what it prints cannot pass for a reply.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path[:] = [os.getcwd(), *(p for p in sys.path if p != os.path.dirname(__file__))]
    del sys.argv[1:]
    try:
        server = load(target)
    except (Exception, SystemExit) as error:
        print(json.dumps({"id": "hello", "error": describe(error)}), file=replies, flush=True)
        return
    for line in requests:
        print(json.dumps(server.reply(json.loads(line))), file=replies, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
