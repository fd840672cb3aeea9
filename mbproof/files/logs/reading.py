"""What the user says about a log, and what comes of reading it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

GAP = -1


@dataclass(frozen=True)
class LogOptions:
    """The commands' options of the same names, as typed.

    `known` holds the states and rewards of a model, for where `f` gives none. If the log is
    read `for_model`, states that still have no reward are numbered.
    """

    layout: str | None = None
    arm: str | None = None
    state: str | None = None
    time: str | None = None
    trajectory: str | None = None
    only: str | None = None
    f: str | None = None
    cut: str | None = None
    missing: str | None = None
    step: str | None = None
    rested: bool = False
    changes_only: bool | None = None
    trust_gaps: bool = False
    dates: str | None = None
    timezone: str | None = None
    known: Mapping[str, str] = field(default_factory=dict)
    for_model: bool = False


@dataclass(frozen=True)
class StateLog:
    """Each arm's states in time order, as indices into `rewards`, with `GAP` at every break.

    `rewards` gives each state's reward as text. `remarks` say how the log was understood, and
    `place(arm, index)` says where an arm's observation stands in it. A trace also has the
    `settings` of its run, as keywords of `compare_arms`.
    """

    arms: dict[str, NDArray[np.int8]]
    rewards: dict[str, str]
    remarks: list[str]
    place: Callable[[str, int], str]
    settings: dict[str, Any] | None = None


def names_in(text: str | None) -> list[str]:
    return [name.strip() for name in text.split(",")] if text else []
