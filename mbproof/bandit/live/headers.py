"""What a live run is set up with: the first line of its trace, and how its pulls are written."""

import dataclasses
import json
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from mbproof.bandit.arms.rewards import Rewards
from mbproof.bandit.compiling import Integers
from mbproof.bandit.rule import INTERVALS, MAX_ARMS, MAX_PULLS, Rule
from mbproof.errors import InputError, listed, quoted, whole_number
from mbproof.inference import decision
from mbproof.inference.chain import MAX_STATES, UnknownChain
from mbproof.inference.comparison.arms import json_name
from mbproof.inference.counting import GAP, Codes, is_gap
from mbproof.inference.decision import SelectionGoal
from mbproof.inference.options import read_delta, read_flag
from mbproof.model import Model
from mbproof.model.numbers import exact_text, real_number, to_exact

FORMAT = "mbproof-trace"
VERSION = 2
_RULE_NUMBERS = ("delta", "alpha", "constant", "spread", "scale")


@dataclass(frozen=True)
class ChainHeader:
    """That of `BestArm`. A pull's level is its state's index, or the number of states for a gap."""

    chain: UnknownChain
    arms: int
    rule: Rule
    max_pulls: int | None = None
    goal: SelectionGoal = field(default_factory=SelectionGoal)
    raise_order: bool = True
    rested: bool = True
    observed: ClassVar[str] = "state"

    def __post_init__(self) -> None:
        arms = whole_number("the number of arms", self.arms, 2, decision.MAX_ARMS)
        object.__setattr__(self, "arms", arms)
        self.goal.require_arms(arms)
        read_delta(self.rule.delta)
        read_flag("rested", self.rested)
        if self.chain.least == self.chain.greatest:
            raise InputError("every arm would have the same mean; give two different rewards in f")
        if len(set(map(str, self.chain.states))) < len(self.chain.states):
            raise InputError("two states in f are written alike; give each its own name")
        for state in filter(is_gap, self.chain.states):
            raise InputError(f"{state} marks a gap, so it cannot be a state in f; rename it")

    @property
    def assumed(self) -> dict[str, Any]:
        """What is known of the chains, as keywords of `compare_arms`."""
        return {
            "allowed": self.chain.allowed.astype(int).tolist(),
            "order": None if self.raise_order else self.chain.order,
            "return_time": self.chain.return_time,
        }

    def line(self) -> bytes:
        chain = self.chain
        known = {
            "states": [*map(json_name, chain.states)],
            "f": [*map(exact_text, chain.rewards)],
            **self.assumed,
            "rested": bool(self.rested),
        }
        return _line(self, chain=known, delta=self.rule.delta, goal=vars(self.goal))

    def pull_formats(self) -> list[bytes]:
        return _formats(self, map(json.dumps, [*map(json_name, self.chain.states), None]))

    @cached_property
    def _levels(self) -> dict[Any, int]:
        """A state is also known by its text, which is all that a trace keeps of some labels."""
        levels = {state: level for level, state in enumerate(self.chain.states)}
        return {None: len(levels)} | {str(state): at for state, at in levels.items()} | levels

    def level(self, state: Any) -> int:
        try:
            return self._levels[state]
        except (KeyError, TypeError):
            if isinstance(state, Hashable) and is_gap(state):
                return len(self.chain.states)
            if str(state) in self._levels:
                return self._levels[str(state)]
        known = listed(self.chain.states, 8)
        raise InputError(
            f"{quoted(state)} is not among the states of f ({known}); report the state, not its "
            "reward, and None for a gap"
        )


@dataclass(frozen=True)
class Header:
    """That of `TrackAndStop`. A pull's level is that of its reward; see `Rewards`."""

    model: Model
    arms: int
    rule: Rule
    max_pulls: int | None
    trust_generator: bool
    observed: ClassVar[str] = "reward"

    def __post_init__(self) -> None:
        read_flag("trust_generator", self.trust_generator)
        if self.rule.threshold == INTERVALS:
            raise InputError('the threshold "intervals" needs no family; its live run is `BestArm`')
        if not self.trust_generator and self.why_unconfirmable:
            raise InputError(
                f"no answer could be confirmed without the generator, as {self.why_unconfirmable}; "
                "pass trust_generator=True if you are sure of it"
            )

    @property
    def why_unconfirmable(self) -> str | None:
        if not self._rewards.identify_states:
            return "the rewards do not identify the states"
        if self.model.size > MAX_STATES or self.arms > decision.MAX_ARMS:
            return f"intervals take at most {MAX_STATES} states and {decision.MAX_ARMS:,} arms"
        return None

    def without_generator(self) -> ChainHeader:
        """The same run with nothing known but the states and their rewards, not even P's zeros."""
        rewards = self._rewards
        names = [self.model.states[state] for state in np.argsort(rewards.level_of_state)]
        values = [r if isinstance(r, Fraction) else float(r) for r in rewards.exact]
        chain = UnknownChain(dict(zip(names, values, strict=True)))
        return ChainHeader(chain, self.arms, Rule(self.rule.delta, INTERVALS))

    def line(self) -> bytes:
        model = {
            "name": self.model.name,
            "states": self.model.states,
            "P": [[exact_text(entry) for entry in row] for row in self.model.exact_P],
            "f": [exact_text(reward) for reward in self.model.exact_f],
        }
        trust = bool(self.trust_generator)
        return _line(self, model=model, rule=self.rule.to_dict(), trust_generator=trust)

    def pull_formats(self) -> list[bytes]:
        return _formats(self, (repr(value).removesuffix(".0") for value in self._rewards.values))

    @cached_property
    def _rewards(self) -> Rewards:
        return Rewards(self.model)

    def level(self, reward: Any) -> int:
        return self._rewards.level(reward)


def trajectories(
    header: Header | ChainHeader, arms: Sequence[int], levels: Sequence[int]
) -> tuple[list[Codes], list[Integers]]:
    """Each arm's codes, as `compare_codes` takes them, and the number of each code's pull."""
    pulled, codes, rows = np.array(arms, np.uint16), np.array(levels, np.int8), np.arange(len(arms))
    if isinstance(header, ChainHeader):
        codes[codes == len(header.chain.states)] = GAP
        if not header.rested:  # a gap at each change of arm
            changes = np.flatnonzero(pulled[1:] != pulled[:-1]) + 1
            rows, codes = np.insert(rows, changes, changes), np.insert(codes, changes, GAP)
    ends = np.bincount(pulled[rows], minlength=header.arms).cumsum()[:-1]
    by_arm = np.argsort(pulled[rows], kind="stable")
    return np.split(codes[by_arm], ends), np.split(rows[by_arm] + 1, ends)


def _line(header: Header | ChainHeader, **settings: Any) -> bytes:
    entry = {"format": FORMAT, "version": VERSION, "arms": header.arms}
    return json_line(entry | settings | {"max_pulls": header.max_pulls})


def json_line(entry: dict[str, Any]) -> bytes:
    return json.dumps(entry).encode() + b"\n"


def _formats(header: Header | ChainHeader, values: Any) -> list[bytes]:
    """For each level, a pull's line with %d for its time and its arm."""
    start = f'{{"t": %d, "arm": %d, "{header.observed}": '
    return [(start + value.replace("%", "%%") + "}\n").encode() for value in values]


def read_header(entry: Any) -> Header | ChainHeader:
    if entry.get("format") != FORMAT:
        raise InputError(f'a trace begins with a header that has "format": "{FORMAT}"')
    version, cap = entry["version"], read_cap(entry.get("max_pulls"))
    if version not in (1, VERSION) or version is True:
        raise InputError(f"this release reads trace versions 1 and 2, not {version!r:.20}")
    arms = whole_number("the number of arms", entry["arms"], 2, MAX_ARMS)
    common = ("format", "version", "arms", "max_pulls")
    if version > 1 and "chain" in entry:
        require_known(entry, "the header", *common, "chain", "delta", "goal")
        known, goal = dict(entry["chain"]), entry.get("goal", {})
        options = ("allowed", "order", "return_time")
        require_known(known, "the chain", "states", "f", "rested", *options)
        require_known(goal, "the goal", "minimize", "epsilon", "top")
        if not len(set(known["states"])) == len(known["states"]) == len(known["f"]):
            raise InputError("the chain must list distinct states, and a reward for each")
        f = dict(zip(known["states"], map(to_exact, known["f"]), strict=True))
        given = {name: known[name] for name in options if known.get(name) is not None}
        rule = Rule(real_number("delta", entry["delta"]), INTERVALS)
        flags = "order" not in given, known.get("rested", True)
        return ChainHeader(UnknownChain(f, **given), arms, rule, cap, SelectionGoal(**goal), *flags)
    chain, settings = entry["model"], entry["rule"]
    require_known(
        entry, "the header", *common, "model", "rule", *["trust_generator"][: version > 1]
    )
    require_known(chain, "the model", "P", "f", "name", "states")
    require_known(settings, "the rule", *(item.name for item in dataclasses.fields(Rule)))
    stated: dict[str, Any] = {
        name: real_number(name, value) if name in _RULE_NUMBERS else value
        for name, value in settings.items()
        if value is not None
    }
    model = Model(
        chain["P"], chain["f"], states=chain.get("states"), name=chain.get("name", "model")
    )
    trust = version == 1 or entry["trust_generator"]
    return Header(model, arms, Rule(stated.pop("delta"), **stated), cap, trust)


def read_cap(cap: Any) -> int | None:
    return None if cap is None else whole_number("max_pulls", cap, 1, MAX_PULLS)


def require_known(entry: dict[str, Any], what: str, *fields: str) -> None:
    for name in entry.keys() - fields:
        raise InputError(f"{what} has no field {quoted(name)}, only {', '.join(fields)}")
