"""The one way this project compiles a function."""

import ast
import hashlib
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, partial
from importlib.util import resolve_name
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, overload

import numba
from numba.core import caching, event
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

# Division by zero gives inf as in NumPy, and other threads may run meanwhile.
_DEFAULTS = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
# For code that allocates nothing, where counting references to arrays would cost as much as the
# work. Numba has no public option for this, so its private one is named here alone.
NO_ALLOCATION: dict[str, Any] = {"_nrt": False}


@overload
def jit(function: Function, /) -> Function: ...
@overload
def jit(**options: Any) -> Callable[[Function], Function]: ...
def jit(function: Any = None, /, *, cache: bool = True, **options: Any) -> Any:
    """Compile on first call, as `@jit` or `@jit(**numba_options)`.

    Machine code is cached on disk wherever Numba finds a folder that it may write to, and kept in
    memory otherwise. Numba discards it when the function's own file changes; here also when a file
    of the same package changes that it imports, directly or not.
    """
    if function is None:
        return partial(jit, cache=cache, **options)
    compiled = numba.njit(**(_DEFAULTS | options))(function)
    if cache and is_jitted(compiled):  # not so under NUMBA_DISABLE_JIT
        # Numba's setting for other rules of freshness. It is read only when caching is enabled.
        usual, numba.config.CACHE_LOCATOR_CLASSES = numba.config.CACHE_LOCATOR_CLASSES, _LOCATORS
        try:
            compiled.enable_caching()
        except (OSError, RuntimeError):
            pass
        finally:
            numba.config.CACHE_LOCATOR_CLASSES = usual
    return compiled


def bind(function: Function, /, **values: Any) -> Function:
    """A copy of a plain function in which these global names have these values, ready for `jit`.

    Numba calls a global directly, can inline it, and caches the result. It caches nothing that gets
    a function as an argument or from a closure. Only a copy bound to functions may be cached.
    """
    bound: Any = FunctionType(function.__code__, function.__globals__ | values)
    callees = [value for value in values.values() if callable(value)]
    names = " ".join(f"{callee.__module__}.{callee.__name__}" for callee in callees)
    bound.__qualname__ = f"{function.__qualname__}_{_digest(names)[:12]}"  # names the cache file
    bound.modules = [function.__module__, *(callee.__module__ for callee in callees)]
    return bound  # type: ignore[no-any-return]


def on_compiling(announce: Callable[[], object]) -> AbstractContextManager[object]:
    """Inside this block, call `announce` when first some code is not in the cache."""
    once = cache(announce)

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            once()

        def on_end(self, _: object) -> None: ...

    return event.install_listener("numba:compile", Listener())  # type: ignore[no-any-return]


class _FollowsImports:
    """Makes one of Numba's cache locators depend on every file that a function draws on."""

    def __init__(self, function: Any, path: str) -> None:
        super().__init__(function, path)  # type: ignore[call-arg]
        self.modules = getattr(function, "modules", [function.__module__])

    def get_source_stamp(self) -> list[str]:
        found, waiting = {}, list(self.modules)
        while waiting:
            if (module := waiting.pop()) not in found:
                found[module], imported = _read(module)
                waiting += imported
        return sorted(found.values())


class UserProvidedLocator(_FollowsImports, caching.UserProvidedCacheLocator): ...  # type: ignore[misc]


class InTreeLocator(_FollowsImports, caching.InTreeCacheLocator): ...  # type: ignore[misc]


class UserWideLocator(_FollowsImports, caching.UserWideCacheLocator): ...  # type: ignore[misc]


_LOCATORS = ",".join(f"{__name__}.{kind.__name__}" for kind in _FollowsImports.__subclasses__())


@cache
def _read(name: str) -> tuple[str, list[str]]:
    """A digest of a module's file, and the modules of its package that it imports on loading."""
    module = sys.modules[name]
    text = Path(module.__file__ or "").read_text("utf-8")
    imported = []
    for statement in ast.parse(text).body:
        if isinstance(statement, ast.Import):
            imported += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            written = "." * statement.level + (statement.module or "")
            origin = resolve_name(written, module.__package__)
            imported += [origin, *(f"{origin}.{alias.name}" for alias in statement.names)]
    package = name.partition(".")[0] + "."
    return _digest(text), [m for m in imported if m.startswith(package) and m in sys.modules]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
