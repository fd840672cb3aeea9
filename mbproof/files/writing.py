"""Writing results so that a failed run leaves earlier ones whole."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mbproof.errors import InputError


def json_text(document: Any) -> str:
    """Strict JSON: write an infinity as text before it gets here."""
    return json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def write_all(files: Mapping[Path, str | bytes]) -> None:
    """Write every file beside its place, and only then move them all in."""
    staged: dict[Path, Path] = {}
    try:
        for path, content in files.items():
            if path.is_dir():
                raise InputError(f"cannot write {path}: it is a folder; choose another name")
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(f".{os.getpid()}-{len(staged)}.tmp")
            with draft.open("wb") as file:
                staged[path] = draft
                file.write(content.encode() if isinstance(content, str) else content)
        for path, draft in staged.items():
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another place") from None
    finally:
        for draft in staged.values():
            draft.unlink(missing_ok=True)
