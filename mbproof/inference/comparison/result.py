"""The result of comparing arms."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mbproof.inference.chain import UnknownChain
from mbproof.inference.comparison import wording
from mbproof.inference.comparison.arms import Arm, json_name
from mbproof.inference.comparison.outlook import ends_of, further_steps
from mbproof.inference.decision import SelectionGoal
from mbproof.inference.interval import MeanInterval
from mbproof.report.blocks import Block, Bullets, Figure, Paragraph
from mbproof.report.printable import Printable


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Printable):
    """What `compare_arms` returns. Print it, or show it in a notebook, for the whole account.

    Attributes
    ----------
    arms : tuple
        For each arm its `name`, `interval`, `counts` from state to state, and `fault`: None, or
        why it has no interval.
    chain : UnknownChain
        The `states`, `rewards`, `allowed` steps, first `order` and `return_time` assumed.
    goal : Goal
        `minimize`, `epsilon` and `top`.
    delta : float
        A bound on the chance that an interval ever misses or a test raises a false alarm.

    Examples
    --------
    >>> c = compare_arms({"a": "HHTH" * 9, "b": "HTTT" * 9}, f={"H": 1, "T": 0})
    >>> [arm.name for arm in c.arms], c.best
    (['a', 'b'], None)
    """

    arms: tuple[Arm, ...]
    chain: UnknownChain
    goal: SelectionGoal
    delta: float

    _width = 100

    @property
    def intervals(self) -> dict[Hashable, MeanInterval]:
        """Each arm's interval by name. That of an arm with a fault is the range of the rewards.

        Examples
        --------
        >>> compare_arms({"a": [0, 1, 1, 0]}, f=[0, 1]).intervals["a"].steps
        3
        """
        return {arm.name: arm.interval for arm in self.arms}

    @cached_property
    def best(self) -> Any:
        """The best arm's name, or a tuple of names if `top` > 1. None if there is no answer.

        Examples
        --------
        >>> import numpy as np
        >>> coins = np.random.default_rng(0).random((3, 1000)) < [[0.5], [0.2], [0.8]]
        >>> compare_arms(coins, f=[0, 1]).best, compare_arms(coins, f=[0, 1], top=2).best
        (2, (2, 0))
        """
        if len(self.arms) == 1 or any(arm.fault for arm in self.arms):
            return None
        decision = self.goal.decide(*ends_of([arm.interval for arm in self.arms]))
        if not decision.is_settled:
            return None
        chosen = [arm for arm, flag in zip(self.arms, decision.chosen, strict=True) if flag]
        chosen.sort(key=lambda arm: arm.interval.estimate, reverse=not self.goal.minimize)
        return chosen[0].name if self.goal.top == 1 else tuple(arm.name for arm in chosen)

    @property
    def status(self) -> str:
        """One of "decided", "undecided", "refuted" (an assumption fails) and "one arm".

        Examples
        --------
        >>> compare_arms({"a": [0, 1, 1], "b": [1, 0, 0]}, f=[0, 1]).status
        'undecided'
        """
        if any(arm.fault for arm in self.arms):
            return "refuted"
        if len(self.arms) == 1:
            return "one arm"
        return "undecided" if self.best is None else "decided"

    @cached_property
    def further_steps(self) -> dict[Hashable, int] | None:
        """An estimate of the steps that each arm still needs, if its estimated chain is true.

        None unless the comparison is undecided and more data of the same kind would settle it.

        Examples
        --------
        >>> c = compare_arms({"a": [0, 1, 1, 1, 0] * 4, "b": [1, 0, 0, 0, 1] * 4}, f=[0, 1])
        >>> c.further_steps["a"] > 100
        True
        """
        if self.status != "undecided":
            return None
        steps = further_steps([arm.interval for arm in self.arms], self.goal)
        return None if steps is None else dict(zip(self.intervals, steps, strict=True))

    @property
    def figure(self) -> Figure:
        """The intervals and how they narrowed; `.image(kind)` gives "png", "pdf" or "svg" bytes.

        Examples
        --------
        >>> compare_arms({"a": [0, 1, 1, 0]}, f=[0, 1]).figure.key
        'intervals'
        """
        return wording.figure(self.arms, self.goal)

    def to_dict(self) -> dict[str, Any]:
        """Everything, as the plain values of a JSON document.

        Returns
        -------
        dict

        Examples
        --------
        >>> compare_arms({"a": [0, 1, 1, 0]}, f=[0, 1]).to_dict()["arms"][0]["counts"]
        [[0, 1], [1, 1]]
        """
        best, steps = self.best, self.further_steps or {}
        if best is not None:
            best = json_name(best) if self.goal.top == 1 else [*map(json_name, best)]
        return {
            "best": best,
            "status": self.status,
            "arms": [arm.to_dict() | {"further_steps": steps.get(arm.name)} for arm in self.arms],
            "states": [*map(json_name, self.chain.states)],
            "f": [*map(float, self.chain.rewards)],
            "delta": self.delta,
            "minimize": self.goal.minimize,
            "epsilon": self.goal.epsilon,
            "top": self.goal.top,
            "return_time": self.chain.return_time,
            "notes": self._notes(),
            "assumptions": wording.assumed(self.arms, self.chain),
        }

    def describe(self) -> list[Block]:
        """The intervals, the answer or why there is none, the assumptions, and the figure."""
        blocks: list[Block] = [
            wording.table(self.arms),
            Paragraph(wording.headline(self.status, self.best, self.goal, self.delta)),
            Bullets(self._notes()),
        ]
        if not all(arm.fault for arm in self.arms):
            assumed = Bullets(wording.assumed(self.arms, self.chain))
            blocks += [Paragraph("The intervals assume that:"), assumed, self.figure]
        return blocks

    def __repr__(self) -> str:
        return f"<Comparison of {len(self.arms)}: {self.status}, best={self.best!r}>"

    def _notes(self) -> list[str]:
        notes = wording.findings(self.arms, self.chain)
        if self.status == "undecided":
            return wording.obstacles(self.arms, self.goal, self.further_steps) + notes
        return notes + (wording.trap_notes(self.arms) if self.status == "one arm" else [])
