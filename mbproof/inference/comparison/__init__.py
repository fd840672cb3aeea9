"""Comparing arms from their recorded states."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sized
from contextlib import contextmanager
from numbers import Integral
from typing import Any

from mbproof.errors import InputError, quoted, require_at_most
from mbproof.inference.assumptions import split_delta
from mbproof.inference.chain import UnknownChain
from mbproof.inference.comparison.arms import study_arm
from mbproof.inference.comparison.result import Comparison
from mbproof.inference.counting import as_codes, encode, in_time_order, is_trajectory
from mbproof.inference.decision import MAX_ARMS, SelectionGoal
from mbproof.inference.options import read_delta
from mbproof.model.entries import as_list


def compare_arms(
    arms: Any,
    f: Any,
    delta: float = 0.05,
    *,
    minimize: bool = False,
    epsilon: float = 0.0,
    top: int = 1,
    order: int | None = None,
    allowed: Any = None,
    return_time: float | None = None,
) -> Comparison:
    """Find the arm with the greatest stationary mean, if the data show which it is.

    Each arm is a Markov chain of its own, with an unknown transition matrix. Its order and its
    constancy are tested. The call may be repeated as the data grow, at no further cost in `delta`.

    Parameters
    ----------
    arms : dict, list, array or data frame
        Each arm's states, as `mean_interval` takes them. An array has a row for each arm, and a
        data frame a column; a long table goes in as `table.groupby(arm)[state]`. One arm gets an
        error bar.
    f : sequence or dict
        The reward of each state: a list for indices, or a dict for labels.
    delta : float
        A bound on the chance that an interval ever misses or a test raises a false alarm.
    minimize : bool
        Whether a smaller mean is better.
    epsilon : float
        Accept an arm whose mean is within this much of the best.
    top : int
        How many arms to choose.
    order : int, optional
        The only order to try. By default each arm gets the lowest that its data do not refute.
    allowed : matrix, Model or family, optional
        Steps where this is zero are known never to occur.
    return_time : float, optional
        Some state is known to be reached from every state within this many steps on average.

    Returns
    -------
    Comparison
        Its `best` is the answer, or None while undecided, and `intervals` has each arm's interval.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> logs = {"a": rng.random(5000) < 0.6, "b": rng.random(5000) < 0.5}
    >>> compare_arms(logs, f=[0, 1], delta=0.05).best
    'a'
    >>> compare_arms({"a": logs["a"][:200], "b": logs["b"][:200]}, f=[0, 1]).best is None
    True
    """
    chain = UnknownChain(
        f, allowed=allowed, order=1 if order is None else order, return_time=return_time
    )
    goal = SelectionGoal(minimize, epsilon, top)
    observed = _by_name(arms, chain)
    goal.require_arms(len(observed))
    if None in observed:
        raise InputError("an arm is named None, which stands for no answer; rename it")
    codes = {}
    for name, states in observed.items():
        with _naming(name, "column" if hasattr(arms, "columns") else "arm"):
            codes[name] = encode(states, chain.states)

    def place(name: Hashable, position: int) -> str:
        return _place(observed[name], chain, position)

    return compare_codes(codes, chain, delta, goal, raise_order=order is None, place=place)


def compare_codes(
    arms: Mapping[Any, Any],
    chain: UnknownChain,
    delta: float,
    goal: SelectionGoal,
    *,
    raise_order: bool = True,
    place: Callable[[Any, int], str] = lambda name, position: f"position {position:,}",
) -> Comparison:
    """`compare_arms` on arrays of indices into `chain.states`, with `counting.GAP` for a gap.

    `place` words an index into an arm's array, to follow "it drifts from". If `raise_order`, an
    arm whose data refute `chain.order` is tried at the next.
    """
    delta = read_delta(delta)
    goal.require_arms(len(arms))
    levels = split_delta(delta, len(arms))
    studied = []
    for name, codes in arms.items():
        with _naming(name):
            studied.append(
                study_arm(name, as_codes(codes, chain), chain, levels, raise_order, place)
            )
    return Comparison(tuple(studied), chain, goal, delta)


@contextmanager
def _naming(arm: Hashable, kind: str = "arm") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        hint = ". Each column is an arm; group a long table by arm" * (kind == "column")
        raise InputError(f"{kind} {quoted(arm)}: {error}{hint}") from None


def _by_name(arms: Any, chain: UnknownChain) -> dict[Hashable, Any]:
    if isinstance(arms, Mapping):
        return dict(arms)
    if hasattr(arms, "ngroups"):  # a pandas column, grouped by arm
        return dict(iter(arms))
    if hasattr(arms, "columns"):
        if len(set(arms.columns)) < len(arms.columns):
            raise InputError("two columns have the same name; give each arm its own")
        return {name: arms[name] for name in arms.columns}
    if not isinstance(arms, Collection):
        arms = as_list(arms, "arms")
    if len(arms) and not is_trajectory(next(iter(arms)), chain.states):
        return {getattr(arms, "name", None) or 0: arms}
    require_at_most("arms", len(arms), MAX_ARMS, "each row is an arm, so transpose a table")
    return dict(arms.items() if hasattr(arms, "items") else enumerate(arms))


def _place(observed: Any, chain: UnknownChain, position: int) -> str:
    """A position among an arm's codes, in the terms in which its states were given."""
    if hasattr(observed, "iloc") and not is_trajectory(observed.iloc[0], chain.states):
        label = in_time_order(observed).index[position]
        is_row = isinstance(label, Integral)
        return f"row {label}" if is_row else str(label).removesuffix(" 00:00:00")
    if isinstance(observed, Collection) and is_trajectory(next(iter(observed)), chain.states):
        for number, trajectory in enumerate(observed):
            if not isinstance(trajectory, Sized) or position <= len(trajectory):
                return f"position {position:,} of trajectory {number:,}"
            position -= len(trajectory) + 1
    return f"position {position:,}"
