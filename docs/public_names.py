"""What counts as public, for the API reference and for the tests of its docstrings."""

import inspect
from functools import cached_property
from types import FunctionType
from typing import get_args, get_type_hints

import mbproof
from mbproof import strategies
from mbproof.conformance import testing

NAMES = {name: getattr(mbproof, name) for name in mbproof.__all__}
MODULES = (strategies, testing)


def results_of(value):
    """Our classes that a function returns, other than those that have a public name."""
    return list(_classes_in(get_type_hints(value)["return"])) if inspect.isfunction(value) else []


def _classes_in(annotation):
    for part in get_args(annotation):
        yield from _classes_in(part)
    is_ours = inspect.isclass(annotation) and annotation.__module__.startswith("mbproof")
    if is_ours and annotation not in NAMES.values():
        yield annotation


def members_with_examples(result):
    """A result's other members are listed under its Attributes, or are for mbproof's own use."""
    return {
        name: member
        for name, member in vars(result).items()
        if isinstance(member, FunctionType | property | cached_property)
        and ">>>" in (member.__doc__ or "")
    }
