"""A file of named claims, in TOML."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mbproof.errors import InputError, PointedError, quoted, require_at_most
from mbproof.files.models import read_toml
from mbproof.files.text import Source
from mbproof.model import ModelLike
from mbproof.progress import Progress
from mbproof.verify.checker import check_claim
from mbproof.verify.checker.language import nearest, read_range, read_statement
from mbproof.verify.checker.result import ClaimResult

MAX_CLAIMS = 1000
_KEYS = ("claim", "for", "best", "tolerance", "effort")


@dataclass(frozen=True)
class NamedClaim:
    """`options` are keyword arguments of `check_claim`."""

    name: str
    claim: str
    ranges: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)

    def check(
        self, model: ModelLike, progress: Progress | None = None, **defaults: Any
    ) -> ClaimResult:
        options = {**defaults, **self.options}
        try:
            return check_claim(model, self.claim, self.ranges, progress=progress, **options)
        except InputError as error:
            raise _about(self.name, error) from None


def read_claims(path: str | Path) -> list[NamedClaim]:
    """Each table is a claim, with the keys claim, for, best, tolerance and effort.

    All are parsed before any is checked, so that a slip is reported at once.
    """
    source = Source(path)
    document = read_toml(source.text(), source.name)
    require_at_most("claims in a file", len(document), MAX_CLAIMS)
    if not document:
        raise InputError(f'{source.name} has no claims; write [name], and below it claim = "…"')
    claims = []
    for name, entry in document.items():
        try:
            claims.append(_named_claim(name, entry))
        except InputError as error:
            raise _about(name, error) from None
    return claims


def _named_claim(name: str, entry: Any) -> NamedClaim:
    entry = {"claim": entry} if isinstance(entry, str) and name not in _KEYS else entry
    if not isinstance(entry, dict) or name in _KEYS:
        raise InputError('put each claim under its own heading, [name], as claim = "…"')
    for key in entry:
        if key not in _KEYS:
            hint = nearest(key, _KEYS) or f"; use {', '.join(_KEYS)}"
            raise InputError(f"{quoted(key)} is not a key of a claim{hint}")
    if "claim" not in entry:
        raise InputError('it has no line claim = "…"')
    ranges = entry.get("for", {})
    if not isinstance(ranges, dict):
        raise InputError('write the ranges as for = { t = "0:1" }')
    read_statement(entry["claim"])
    for variable, extent in ranges.items():
        read_range(variable, extent)
    options = {key: entry[key] for key in _KEYS[2:] if key in entry}
    options |= {key: float(x) for key, x in options.items() if hasattr(x, "as_tuple")}
    return NamedClaim(name, entry["claim"], ranges, options)


def _about(name: str, error: InputError) -> InputError:
    kind = PointedError if isinstance(error, PointedError) else InputError
    return kind(f"claim {quoted(name)}: {error}" if name else str(error))
