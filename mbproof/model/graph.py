"""What the zero pattern decides: irreducibility and the generator conditions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mbproof.errors import InputError

Support = NDArray[np.bool_]


@dataclass(frozen=True)
class GeneratorCondition:
    """One generator condition; `witness` says why it fails, and is None where it holds."""

    label: str
    statement: str
    witness: str | None

    @property
    def holds(self) -> bool:
        return self.witness is None

    @property
    def failure(self) -> str:
        return f"({self.label}) fails, as {self.witness}"


def reachable(support: Support, start: int) -> Support:
    """The states that `start` reaches in one step or more."""
    seen: Support = support[start]
    frontier = seen
    while frontier.any():
        frontier = support[frontier].any(axis=0) & ~seen
        seen = seen | frontier
    return seen


def closure(support: Support) -> Support:
    """Row x holds the states that x reaches in one step or more."""
    # Warshall's algorithm on rows of bits: quicker than importing a graph library.
    reach = np.packbits(support, axis=1)
    for via in range(len(support)):
        reach[(reach[:, via // 8] & (128 >> via % 8)) > 0] |= reach[via]
    return np.unpackbits(reach, axis=1, count=len(support)).astype(bool)


def state_label(states: Sequence[str], state: int) -> str:
    """A state inside a sentence: its name in quotation marks, unless that is its index."""
    return states[state] if states[state] == str(state) else f'"{states[state]}"'


def list_states(states: Sequence[str], chosen: Support) -> str:
    names = [states[x] for x in np.flatnonzero(chosen).tolist()]
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return ("state " if len(names) == 1 else "states ") + ", ".join(names[:8]) + more


def require_irreducible(support: Support, states: Sequence[str]) -> None:
    start = 0
    while True:
        ahead = reachable(support, start)
        no_return = ahead & ~reachable(support.T, start)
        if not no_return.any():
            break
        start = int(np.flatnonzero(no_return)[-1])
    if not ahead.all():
        raise InputError(
            f"P is reducible: {list_states(states, ahead)} cannot be left; "
            "add a transition out, or keep only states that all reach each other"
        )


def end_conditions(
    support: Support, states: Sequence[str], end: Sequence[int], labels: str, reward: str
) -> tuple[GeneratorCondition, GeneratorCondition]:
    """The two conditions on `end`, the states of the greatest or of the least reward."""
    states = [state_label(states, state) for state in range(len(states))]
    stranded = ~np.asarray(support[:, end].any(axis=1))
    stranded[list(end)] = False
    witness = (
        f"{list_states(states, stranded)} {'has' if stranded.sum() == 1 else 'have'} "
        f"no transition to a state of {reward} reward"
    )
    return (
        GeneratorCondition(
            labels[0],
            f"P restricted to the states of {reward} reward is irreducible",
            _missing_path(support[np.ix_(end, end)], [states[x] for x in end], reward),
        ),
        GeneratorCondition(
            labels[1],
            f"every other state steps to a state of {reward} reward",
            witness if stranded.any() else None,
        ),
    )


def _missing_path(support: Support, states: Sequence[str], reward: str) -> str | None:
    if len(states) == 1 and not support[0, 0]:
        return f"state {states[0]}, the only one of {reward} reward, has no self-loop"
    for direction in (1, -1):
        missed = np.flatnonzero(~reachable(support if direction == 1 else support.T, 0))
        if missed.size:
            source, target = (states[0], states[missed[-1]])[::direction]
            within = f"within the states of {reward} reward"
            return f"no path leads from state {source} to state {target} {within}"
    return None
