"""The right result of every method, from the precise tier, rounded to floats."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from mbproof.bandit import reference
from mbproof.conformance.interface import Conventions
from mbproof.model import Model
from mbproof.precise import PreciseFamily
from mbproof.report.numbers import rounded
from mbproof.verify.conditioning import family_of

INTEGRAL_DIGITS = 9  # the mixture's integrals are slow, and only bound a threshold
# Either decision is acceptable where Z is this near to β, or two tracking scores to each other.
STOP_MARGIN = 1e-5
TRACKING_MARGIN = 1e-3

History = Sequence[Sequence[Any]]


def precise_value(family: PreciseFamily, method: str, *args: Any) -> Any:
    """The result of a method that depends on no convention, with all its digits."""
    match method:
        case "weights" | "characteristic_time":
            return _allocation(family, *args[0])[method != "weights"]
        case "statistic":
            return reference.statistic(family, *args)
        case "mixture_threshold":
            arms, delta, spread = args[4:]
            rough = _rough_family(family.model)
            value = reference.mixture_threshold(
                rough, *args[:4], arms=arms, delta=delta, spread=spread
            )
            return rounded(float(value), INTEGRAL_DIGITS)
        case "explicit_constant":
            constant = family.model.explicit_constant
            return math.inf if constant is None else constant.value
    return getattr(family, method)(*args)


@lru_cache(256, typed=True)  # a float stands for a decimal, and an equal Fraction does not
def _allocation(family: PreciseFamily, *means: Any) -> Any:
    return reference.precise_allocation(family, means)


@lru_cache(256, typed=True)  # the mistakes ask for the same few values again and again
def _rounded(family: PreciseFamily, method: str, *args: Any) -> Any:
    value = precise_value(family, method, *args)
    if not (isinstance(value, tuple) or hasattr(value, "tolist")):
        return float(value)
    array = np.array(value.tolist() if method == "transition" else list(value), float)
    array.flags.writeable = False
    return array


class Oracle:
    """Called as `oracle(method, *args)`. A decision's result is the list of acceptable ones."""

    def __init__(self, model: Model, conventions: Conventions) -> None:
        self.model, self.conventions = model, conventions
        self.family = family_of(model)

    def __call__(self, method: str, *args: Any) -> Any:
        if method in ("threshold", "next_arm", "answer"):
            return getattr(self, method)(*args)
        return _rounded(self.family, method, *(tuple(a) if type(a) is list else a for a in args))

    def declaring(self, **changes: str) -> "Oracle":
        return Oracle(self.model, {**self.conventions, **changes})

    @property
    def equal_rows(self) -> "Oracle":
        """The i.i.d. family that has this model's stationary law."""
        return Oracle(_independent(self.model), self.conventions)

    def threshold(
        self, pulls: int, arms: int, delta: float, alpha: float, constant: float
    ) -> float:
        name = self.conventions["threshold"]
        if name == "informational":  # Garivier and Kaufmann's proved threshold for Bernoulli arms
            return math.log(2 * pulls * (arms - 1)) - math.log(delta)
        if name == "heuristic":
            return float(reference.heuristic_threshold(self.family, pulls=pulls, delta=delta))
        settings = {"delta": delta, "alpha": alpha, "constant": constant}
        return float(reference.paper_threshold(self.family, pulls=pulls, arms=arms, **settings))

    def state(self, arms: int, history: History) -> reference.ExactState:
        """The counts, means and Z after a history."""
        counted = self.conventions["first_reward"] == "counted"
        return _state(self.family, arms, tuple(map(tuple, history)), counted)

    def next_arm(self, arms: int, history: History) -> list[int]:
        state = self.state(arms, history)
        return state.neglected if state.explores else self.tracked_arms(state, len(history))

    def tracked_arms(self, state: reference.ExactState, time: int) -> list[int]:
        """Those with nearly the greatest w* − N/t, whether or not t includes the coming pull."""
        if state.means.count(max(state.means)) > 1:
            return list(range(len(state.means)))  # the paper leaves w* undefined
        weights = self("weights", state.means)
        scores = weights - np.array(state.counts) / np.array([[time], [time + 1]])
        near_top = scores > scores.max(axis=1, keepdims=True) - TRACKING_MARGIN
        return [int(arm) for arm in np.flatnonzero(near_top.any(axis=0))]

    def answer(
        self,
        arms: int,
        history: History,
        *settings: float,
        statistic: Callable[..., float] | None = None,
        rivals: Callable[[reference.ExactState, list[int]], list[int]] = lambda _, every: every,
    ) -> list[int | None]:
        """A known mistake replaces `statistic`, or narrows the `rivals` that must be beaten."""
        state = self.state(arms, history)
        if (leader := state.leader) is None:
            return [None]
        low, high = stopping_range(self, len(history), arms, *settings)
        may_go_on, may_stop = False, True
        for rival in rivals(state, [arm for arm in range(arms) if arm != leader]):
            pair = pair_of(state, rival)
            z: Any = statistic(*pair) if statistic else state.statistics[rival]
            if self.conventions["threshold"] == "mixture":
                low = self.least_mixture_threshold(*pair, arms, settings[0])
            may_go_on |= z < high + STOP_MARGIN
            may_stop &= z > low - STOP_MARGIN
        return [None] * may_go_on + [leader] * may_stop

    def least_mixture_threshold(self, *pair_arms_delta: Any) -> float:
        return float(self("mixture_threshold", *pair_arms_delta, self.least_spread))

    @cached_property
    def least_spread(self) -> float:
        """The greatest cross ratio of v_θ at a few θ, which Γ cannot be below."""
        span = float(np.ptp(self.model.float_f))
        logs = [np.log(self("right_vector", tilt / span)) for tilt in (-40, -4, -1, 0, 1, 4, 40)]
        return math.exp(max(float(np.ptp(first - second)) for first in logs for second in logs))


def pair_of(state: reference.ExactState, rival: int) -> tuple[Any, ...]:
    """The arguments of Z for the leader against this rival."""
    leader = state.leader or 0
    return state.counts[leader], state.means[leader], state.counts[rival], state.means[rival]


def stopping_range(
    oracle: Oracle, pulls: int, arms: int, delta: float, *constants: float
) -> tuple[float, float]:
    """A run must go on while Z is under the first level, and stop once Z is over the second."""
    name = oracle.conventions["threshold"]
    if name not in ("mixture", "other"):
        threshold = oracle.threshold(pulls, arms, delta, *constants)
        return threshold, threshold
    generous = 2 * oracle.declaring(threshold="paper").threshold(pulls, arms, delta, *constants)
    return (math.log((arms - 1) / delta) if name == "mixture" else -math.log(delta) / 2), generous


@lru_cache(32)
def _independent(model: Model) -> Model:
    rows = [[float(mass) for mass in family_of(model).stationary(0)]] * model.size
    return Model(rows, model.exact_f, normalize=True)


@lru_cache(32)
def _rough_family(model: Model) -> PreciseFamily:
    return PreciseFamily(model, INTEGRAL_DIGITS)


@lru_cache(256)
def _state(
    family: PreciseFamily, arms: int, history: History, counted: bool
) -> reference.ExactState:
    model = family.model
    exact = dict(zip(model.float_f.tolist(), model.exact_f, strict=True))
    rewards: list[list[float]] = [[] for _ in range(arms)]
    for arm, reward in history:
        rewards[arm].append(reward)
    kept = [own if counted else own[1:] for own in rewards]
    totals = [
        sum((own.count(value) * exact[value] for value in set(own)), Fraction()) for own in kept
    ]
    return reference.state_of(family, [len(own) for own in rewards], totals, counted)
