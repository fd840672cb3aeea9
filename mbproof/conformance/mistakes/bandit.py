"""Known mistakes in C, w*, Z, β and the decisions of Track-and-Stop."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mbproof.conformance.interface import CONVENTIONS
from mbproof.conformance.mistakes.known import Mistakes
from mbproof.conformance.vectors.oracle import History, Oracle, stopping_range

BANDIT_MISTAKES = Mistakes()
_mistake = BANDIT_MISTAKES.add
_OFF_BY_ONE = "N_a one too large: it counts the pulls after the first"


@_mistake("ratio_within_row", "explicit_constant", "a ratio within a row: C compares in a column")
def _ratio_within_row(ref: Oracle, _: str) -> Any:
    return (ref.model.float_P.max(axis=1) / ref.model.float_P.min(axis=1)).max()


@_mistake("ratio_of_extremes", "explicit_constant", "max P / min P: C compares in a column")
def _ratio_of_extremes(ref: Oracle, _: str) -> Any:
    return ref.model.float_P.max() / ref.model.float_P.min()


@_mistake("sorted_weights", "weights", "w* with the arms sorted by mean: restore their order")
def _sorted_weights(ref: Oracle, method: str, means: list[float]) -> Any:
    return ref(method, sorted(means, reverse=True))


@_mistake("unnormalised_weights", "weights", "the ratios to the best arm's weight: normalise them")
def _unnormalised_weights(ref: Oracle, method: str, means: list[float]) -> Any:
    return ref(method, means) / ref(method, means)[np.argmax(means)]


@_mistake("reciprocal", "characteristic_time", "1/T*")
def _reciprocal(ref: Oracle, method: str, means: list[float]) -> Any:
    return 1 / ref(method, means)


@_mistake("unsigned_statistic", "statistic", "|Z|: where a trails b, Z_ab is −Z_ba")
def _unsigned_statistic(ref: Oracle, method: str, *pair: Any) -> Any:
    return abs(ref(method, *pair))


def _with_statistic(
    ref: Oracle,
    method: str,
    args: tuple[Any, ...],
    statistic: Callable[..., float],
    combine: Callable[[list[float]], float] = min,
) -> Any:
    """Z or the answer, if Z is `statistic` and `combine` picks the rival that counts."""
    if method == "statistic":
        return statistic(*args)
    arms, history, *settings = args
    state = ref.state(arms, history)
    if (leader := state.leader) is None:
        return [None]
    own = state.counts[leader], state.means[leader]
    rivals = [arm for arm in range(arms) if arm != leader]
    value = combine([statistic(*own, state.counts[arm], state.means[arm]) for arm in rivals])
    low, high = stopping_range(ref, len(history), arms, *settings)
    return [None] * (value <= high) + [leader] * (value > low)


@_mistake("statistic_averaged", "statistic answer", "Z divided by N_a + N_b")
def _statistic_averaged(ref: Oracle, method: str, *args: Any) -> Any:
    return _with_statistic(
        ref, method, args, lambda n_a, a, n_b, b: ref("statistic", n_a, a, n_b, b) / (n_a + n_b)
    )


@_mistake("count_off_by_one", "statistic answer", _OFF_BY_ONE)
def _count_off_by_one(ref: Oracle, method: str, *args: Any) -> Any:
    return _with_statistic(
        ref, method, args, lambda n_a, a, n_b, b: ref("statistic", n_a + 1, a, n_b + 1, b)
    )


@_mistake(
    "arguments_swapped", "statistic answer", "Z with D(pooled mean‖arm's mean): arguments swapped"
)
def _swapped_in_statistic(ref: Oracle, method: str, *args: Any) -> Any:
    def statistic(n_a: int, a: float, n_b: int, b: float) -> float:
        pooled = b + (a - b) * n_a / (n_a + n_b)
        value = n_a * ref("kl_mean", pooled, a) + n_b * ref("kl_mean", pooled, b)
        return math.copysign(value, a - b)

    return _with_statistic(ref, method, args, statistic)


@_mistake(
    "unweighted_pooling", "statistic answer", "Z at the midpoint: pool the means with weights N"
)
def _unweighted_pooling(ref: Oracle, method: str, *args: Any) -> Any:
    def statistic(n_a: int, a: float, n_b: int, b: float) -> float:
        middle = (a + b) / 2
        value = n_a * ref("kl_mean", a, middle) + n_b * ref("kl_mean", b, middle)
        return math.copysign(value, a - b)

    return _with_statistic(ref, method, args, statistic)


@_mistake("independent_rewards", "answer", "Z from the i.i.d. KL: the dependence is ignored")
def _independent_statistic(ref: Oracle, method: str, *args: Any) -> Any:
    return _with_statistic(ref, method, args, partial(ref.equal_rows, "statistic"))


@_mistake("any_rival", "answer", "a stop once any rival is beaten: all must be")
def _any_rival(ref: Oracle, method: str, *args: Any) -> Any:
    return _with_statistic(ref, method, args, partial(ref, "statistic"), max)


def _with_factor(ref: Oracle, method: str, args: tuple[Any, ...], factor: float) -> Any:
    """β or the answer if the paper's B is multiplied by `factor`."""
    rise = 2 * math.log(factor) * (ref.conventions["threshold"] == "paper")
    if method == "threshold":
        return ref(method, *args) + rise
    return _with_statistic(ref, method, args, lambda *pair: ref("statistic", *pair) - rise)


@_mistake("constant_not_squared", "threshold answer", "β with C for C²")
def _constant_not_squared(ref: Oracle, method: str, *args: Any) -> Any:
    return _with_factor(ref, method, args, 1 / args[-1])


@_mistake("constant_left_out", "threshold answer", "β without C")
def _constant_left_out(ref: Oracle, method: str, *args: Any) -> Any:
    return _with_factor(ref, method, args, 1 / args[-1] ** 2)


@_mistake("rivals_for_arms", "threshold answer", "β with K − 1 for K")
def _rivals_for_arms(ref: Oracle, method: str, *args: Any) -> Any:
    return _with_factor(ref, method, args, 1 - 1 / args[method == "threshold"])


@_mistake("half_threshold", "threshold answer", "β/2: the factor 2 is missing")
def _half_threshold(ref: Oracle, method: str, *args: Any) -> Any:
    if method == "threshold":
        return ref(method, *args) / 2
    return _with_statistic(ref, method, args, lambda *pair: 2 * ref("statistic", *pair))


def _exploring(ref: Oracle, arms: int, history: History, least: float) -> list[int]:
    """The next arm if exploration is forced while some N is under `least`."""
    state = ref.state(arms, history)
    if state.leader is None or min(state.counts) < least:
        return list(state.acceptable_arms())
    return ref.tracked_arms(state, len(history))


@_mistake("no_forced_exploration", "next_arm", "tracking with no forced exploration")
def _no_forced_exploration(ref: Oracle, _: str, arms: int, history: History) -> list[int]:
    return _exploring(ref, arms, history, 0)


@_mistake("count_off_by_one", "next_arm", _OFF_BY_ONE)
def _exploration_by_pulls(ref: Oracle, _: str, arms: int, history: History) -> list[int]:
    return _exploring(ref, arms, history, math.sqrt(len(history)) - arms / 2 - 1)


@_mistake("time_off_by_one", "next_arm", "exploration forced by √(t + 1): t counts past pulls only")
def _exploration_a_pull_early(ref: Oracle, _: str, arms: int, history: History) -> list[int]:
    return _exploring(ref, arms, history, math.sqrt(len(history) + 1) - arms / 2)


@_mistake("exploration_without_offset", "next_arm", "exploration forced below √t, not √t − K/2")
def _exploration_without_offset(ref: Oracle, _: str, arms: int, history: History) -> list[int]:
    return _exploring(ref, arms, history, math.sqrt(len(history)))


@_mistake("exploration_offset_doubled", "next_arm", "exploration forced below √t − K, not √t − K/2")
def _exploration_offset_doubled(ref: Oracle, _: str, arms: int, history: History) -> list[int]:
    return _exploring(ref, arms, history, math.sqrt(len(history)) - arms)


@_mistake("greatest_weight", "next_arm", "the argmax of w*, not of w* − N/t")
def _greatest_weight(ref: Oracle, _: str, arms: int, history: History) -> list[int]:
    state = ref.state(arms, history)
    if state.leader is None or min(state.counts) < math.sqrt(len(history)) - arms / 2:
        return list(state.acceptable_arms())
    weights = ref("weights", state.means)
    return [arm for arm in range(arms) if weights[arm] > weights.max() - 1e-6]


@_mistake("arms_from_one", "next_arm answer", "arms numbered from 1; if so, declare first_arm=1")
def _arms_from_one(ref: Oracle, method: str, *args: Any) -> list[int | None]:
    return [arm if arm is None else arm + 1 for arm in ref(method, *args)]


def _undeclared(conventions: dict[str, str], ref: Oracle, method: str, *args: Any) -> Any:
    return ref.declaring(**conventions)(method, *args)


for _value in CONVENTIONS["first_reward"]:
    _why = f"each arm's first reward {_value}; if that is meant, declare first_reward={_value}"
    _formula = partial(_undeclared, {"first_reward": _value})
    _mistake(f"first_reward_{_value}", "next_arm answer", _why)(_formula)

for _value in ("paper", "heuristic", "informational"):
    _why = f"the {_value} threshold; if that is meant, declare threshold={_value}"
    _formula = partial(_undeclared, {"threshold": _value})
    _mistake(f"{_value}_threshold", "threshold answer", _why)(_formula)

# These are tried where no single mistake fits.
PAIRED_MISTAKES = Mistakes()
for _value in ("heuristic", "informational"):
    _why = (
        "Garivier and Kaufmann's rule; if that is meant, declare "
        f"first_reward=counted,threshold={_value}"
    )
    _formula = partial(_undeclared, {"first_reward": "counted", "threshold": _value})
    PAIRED_MISTAKES.add(f"counted_{_value}", "answer", _why)(_formula)
