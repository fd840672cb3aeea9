"""Writing results so that a failed run leaves earlier ones whole."""

import json
import os
import stat
import sys
from collections.abc import Mapping
from math import isfinite
from pathlib import Path
from typing import Any, TextIO

from mbproof.errors import InputError


def strict_json(value: Any) -> Any:
    """JSON has no infinity or NaN, so they become text."""
    if isinstance(value, list):
        return [strict_json(item) for item in value]
    return str(value) if isinstance(value, float) and not isfinite(value) else value


def json_text(document: Any) -> str:
    """Strict JSON: pass what may be infinite through `strict_json` first."""
    return json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def is_stream(path: Path, stream: TextIO) -> bool:
    """Whether `path` leads where `stream` does, as /dev/stdout does for standard output."""
    try:
        return os.path.samestat(path.stat(), os.fstat(stream.fileno()))
    except (OSError, ValueError):
        return False


def write_all(files: Mapping[Path, str | bytes]) -> None:
    """Write every file beside its place, and only then move them all in.

    Links are followed and a file keeps its mode. What cannot be replaced unnoticed, such as a pipe,
    a device or a file with a second name or another owner, is written in place.
    """
    contents = {p: data.encode() if isinstance(data, str) else data for p, data in files.items()}
    drafts: dict[Path, Path] = {}
    try:
        for path, data in contents.items():
            if path.is_dir():
                raise InputError(f"cannot write {path}: it is a folder; choose another name")
            if path.exists() and not os.access(path, os.W_OK):
                raise InputError(f"cannot write {path}: it is read-only; choose another name")
            if path.exists() and not _is_replaceable(path):
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = _target(path).with_name(f".{os.getpid()}-{len(drafts)}.tmp")
            with draft.open("wb") as file:
                drafts[path] = draft
                if path.exists():
                    draft.chmod(stat.S_IMODE(path.stat().st_mode))
                file.write(data)
        for path, data in contents.items():
            if path in drafts and (not path.exists() or _owner(path) == _owner(drafts[path])):
                drafts[path].replace(_target(path))
            else:
                _write_in_place(path, data)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another place") from None
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def _target(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _owner(path: Path) -> tuple[int, int]:
    return path.stat().st_uid, path.stat().st_gid


def _is_replaceable(path: Path) -> bool:
    return (
        path.is_file()
        and path.stat().st_nlink == 1
        and os.access(_target(path).parent, os.W_OK)
        and _target(path.parent).name != "fd"  # as in /dev/fd/3
        and not (is_stream(path, sys.stdout) or is_stream(path, sys.stderr))
    )


def _write_in_place(path: Path, data: bytes) -> None:
    for stream in (sys.stdout, sys.stderr):
        if is_stream(path, stream):  # opening it again would erase what it holds
            stream.flush()
            with open(stream.fileno(), "wb", closefd=False) as file:
                file.write(data)
            return
    path.write_bytes(data)
