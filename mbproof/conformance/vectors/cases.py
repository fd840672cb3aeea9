"""One test case, and a suite of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Literal

from mbproof.conformance.interface import LEVELS, METHODS, Conventions, method_names, one_of
from mbproof.errors import InputError

Kind = Literal["value", "up_to_scale", "at_least", "one_of", "refused"]


@dataclass(frozen=True)
class RawModel:
    """P and f as a subject receives them, which need not be a valid model."""

    name: str
    P: list[list[float]]
    f: list[float]

    def __str__(self) -> str:
        return f"P = {self.P}, f = {self.f}"


@dataclass(frozen=True)
class VectorCase:
    """One call and its right result.

    An entry may miss `expected` by `relative` times its size plus `absolute`, which is one number
    or one for each entry. `when` lists the conventions under which the case applies, and `flags`
    the mistakes that it hunts.
    """

    id: str
    level: str
    method: str
    model: RawModel
    args: list[Any]
    check: Kind = "value"
    expected: Any = None
    relative: float = 0.0
    absolute: float | tuple[float, ...] = 0.0
    when: Mapping[str, Sequence[str]] = field(default_factory=dict)
    flags: tuple[str, ...] = ()

    def applies(self, conventions: Conventions) -> bool:
        return all(conventions[name] in values for name, values in self.when.items())

    def matches(self, pattern: str) -> bool:
        """Whether `pattern` is this case's method or id; `*` stands for any text."""
        return pattern in (self.id, self.method) or (
            "*" in pattern and fnmatchcase(self.id, pattern)
        )

    @property
    def size(self) -> tuple[int, ...]:
        """Orders cases by how easily a person can work them through."""
        lists = sum(len(argument) for argument in self.args if isinstance(argument, list))
        order = list(METHODS).index(self.method)
        return LEVELS.index(self.level), len(self.model.f), order, lists, len(self.id)

    @property
    def call(self) -> str:
        names = METHODS[self.method]
        shown = (
            f"{name}=<{len(value)} pulls>"
            if name == "history" and len(value) > 12
            else f"{name}={value}"
            for name, value in zip(names, self.args, strict=True)
        )
        return f"{self.method}({', '.join(shown)})"


def select(
    cases: Sequence[VectorCase],
    *,
    level: str = "all",
    only: Iterable[str] | str = (),
    patterns: Iterable[str] = (),
    iid: bool = False,
) -> list[VectorCase]:
    """The cases of one level, of some methods, with some ids, or of Bernoulli arms."""
    level = one_of("level", level, [*LEVELS, "all"])
    methods, patterns = method_names(only) or METHODS, list(patterns)
    require_known(cases, patterns)
    chosen = [
        case
        for case in cases
        if level in ("all", case.level)
        and case.method in methods
        and (not patterns or any(map(case.matches, patterns)))
        and (not iid or (case.model.P == [[0.5, 0.5], [0.5, 0.5]] and case.model.f == [0, 1]))
    ]
    if not chosen:
        raise InputError("no case meets all of these options; drop one, or use --level all")
    return chosen


def needed_methods(only: Sequence[str], ids: Sequence[str], named: Sequence[str]) -> list[str]:
    """The methods whose cases are run, or `named` in a file; none stands for all."""
    methods = [pattern.partition("/")[0] for pattern in (*ids, *named)]
    return [*only, *methods] if (only or ids) and set(methods) <= METHODS.keys() else []


def require_known(
    cases: Sequence[VectorCase],
    patterns: Iterable[str],
    file: object = None,
    *,
    exact: bool = False,
) -> None:
    """Each pattern, from `file` if one is given, must match a case; if `exact`, be its id."""
    ids = {case.id for case in cases}
    for pattern in patterns:
        if pattern not in ids and (exact or not any(case.matches(pattern) for case in cases)):
            raise InputError(
                f"{f'{file}: ' if file else ''}no case has the id {pattern[:100]!r}; "
                "`mbproof vectors` lists the ids, which depend on MODEL or --vectors"
            )
