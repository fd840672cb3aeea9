"""Every public name, and every result that one returns, has a NumPy-style docstring that runs."""

import doctest
import inspect
import re
from enum import EnumType
from functools import cached_property

import pytest

from docs.public_names import MODULES, NAMES, members_with_examples, results_of


def defined_in(module):
    names = getattr(module, "__all__", None) or [
        name
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", None) == module.__name__
    ]
    prefix = module.__name__.rpartition(".")[2]
    return {f"{prefix}.{name}": getattr(module, name) for name in names}


def members_of(owner, kind):
    """Its methods and properties, with those that it inherits from our own classes."""
    ours = [base for base in kind.__mro__[::-1] if base.__module__.startswith("mbproof")]
    return {
        f"{owner}.{name}": getattr(kind, name)
        for base in ours
        for name, member in vars(base).items()
        if not name.startswith("_")
        and (inspect.isroutine(member) or isinstance(member, property | cached_property))
    }


DOCUMENTED = dict(NAMES)
for module in MODULES:
    DOCUMENTED |= defined_in(module)
for owner, kind in list(DOCUMENTED.items()):
    if inspect.isclass(kind):
        DOCUMENTED |= members_of(owner, kind)
for result in (result for value in NAMES.values() for result in results_of(value)):
    DOCUMENTED[result.__name__] = result
    for name, member in members_with_examples(result).items():
        DOCUMENTED[f"{result.__name__}.{name}"] = member


def arguments_of(value):
    if isinstance(value, EnumType) or (
        inspect.isclass(value) and not inspect.isfunction(value.__init__)
    ):
        return []
    names = inspect.signature(value).parameters if callable(value) else ()
    return [name for name in names if name not in ("self", "cls") and not name.startswith("_")]


@pytest.mark.parametrize("name", DOCUMENTED)
def test_the_docstring_has_its_sections(name):
    value = DOCUMENTED[name]
    text = inspect.getdoc(value) or ""
    assert text, "there is no docstring"
    if name.endswith(".describe"):  # the hook by which results are shown
        return
    sections = set(re.findall(r"^(\w+)\n-{3,}$", text, re.MULTILINE))
    assert "Examples" in sections and ">>>" in text
    if arguments := arguments_of(value):
        assert sections & {"Parameters", "Attributes"}
        assert [word for word in arguments if not re.search(rf"\b{word}\b", text)] == []
    if inspect.isroutine(value) and not isinstance(value, cached_property):
        returned = inspect.signature(value).return_annotation
        assert returned in (None, "None") or sections & {"Returns", "Yields"}


@pytest.mark.parametrize("name", DOCUMENTED)
def test_the_examples_run(name, tmp_path, monkeypatch):
    """They run in an empty folder, as after `from mbproof import *`."""
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(DOCUMENTED[name]) or ""
    examples = doctest.DocTestParser().get_doctest(text, dict(NAMES), name, None, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(examples).failed == 0
