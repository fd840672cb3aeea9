"""Known mistakes in C, w*, Z, β and the decisions of Track-and-Stop."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mbproof.conformance.interface import CONVENTIONS
from mbproof.conformance.mistakes.known import Formula, Mistakes
from mbproof.conformance.vectors.oracle import History, Oracle

BANDIT_MISTAKES = Mistakes()
_mistake = BANDIT_MISTAKES.add
_USES_Z = "statistic answer"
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


def _statistic_mistake(flag: str, methods: str, explanation: str) -> Callable[[Formula], Formula]:
    """Register a wrong Z, `statistic(ref, n_a, a, n_b, b)`, and the answers that it leads to."""

    def register(statistic: Formula) -> Formula:
        def formula(ref: Oracle, method: str, *args: Any) -> Any:
            own = partial(statistic, ref)
            return own(*args) if method == "statistic" else ref.answer(*args, statistic=own)

        return _mistake(flag, methods, explanation)(formula)

    return register


@_statistic_mistake("statistic_averaged", _USES_Z, "Z divided by N_a + N_b")
def _averaged(ref: Oracle, n_a: int, a: float, n_b: int, b: float) -> Any:
    return ref("statistic", n_a, a, n_b, b) / (n_a + n_b)


@_statistic_mistake("count_off_by_one", _USES_Z, _OFF_BY_ONE)
def _count_off_by_one(ref: Oracle, n_a: int, a: float, n_b: int, b: float) -> Any:
    return ref("statistic", n_a + 1, a, n_b + 1, b)


@_statistic_mistake(
    "arguments_swapped", _USES_Z, "Z with D(pooled mean‖arm's mean): arguments swapped"
)
def _swapped(ref: Oracle, n_a: int, a: float, n_b: int, b: float) -> Any:
    pooled = b + (a - b) * n_a / (n_a + n_b)
    return math.copysign(n_a * ref("kl_mean", pooled, a) + n_b * ref("kl_mean", pooled, b), a - b)


@_statistic_mistake(
    "unweighted_pooling", _USES_Z, "Z at the midpoint: pool the means with weights N"
)
def _unweighted_pooling(ref: Oracle, n_a: int, a: float, n_b: int, b: float) -> Any:
    middle = (a + b) / 2
    return math.copysign(n_a * ref("kl_mean", a, middle) + n_b * ref("kl_mean", b, middle), a - b)


@_statistic_mistake(
    "independent_rewards", "answer", "Z from the i.i.d. KL: the dependence is ignored"
)
def _independent_statistic(ref: Oracle, *pair: Any) -> Any:
    return ref.equal_rows("statistic", *pair)


def _one_rival(field: str, ref: Oracle, _: str, *args: Any) -> Any:
    """The answer if only the rival with the greatest entry in this field of the state is tested."""
    return ref.answer(
        *args, rivals=lambda state, rivals: [max(rivals, key=getattr(state, field).__getitem__)]
    )


for _flag, _why, _field in (
    ("any_rival", "a stop once any rival is beaten", "statistics"),
    ("runner_up_only", "a stop once the runner-up is beaten", "means"),
):
    _mistake(_flag, "answer", f"{_why}: all rivals must be")(partial(_one_rival, _field))


@_mistake("most_pulled_named", "answer", "the most pulled arm named, not that of greatest mean")
def _most_pulled_named(ref: Oracle, method: str, *args: Any) -> list[int | None]:
    most = int(np.argmax(ref.state(*args[:2]).counts))
    return [arm if arm is None else most for arm in ref(method, *args)]


def _with_factor(factor: Formula, ref: Oracle, method: str, *args: Any) -> Any:
    """β or the answer if the paper's B is multiplied by `factor(K, C)`."""
    arms, is_paper = args[method == "threshold"], ref.conventions["threshold"] == "paper"
    rise = 2 * math.log(factor(arms, args[-1])) * is_paper
    if method == "threshold":
        return ref(method, *args) + rise
    return ref.answer(*args, statistic=lambda *pair: ref("statistic", *pair) - rise)


for _flag, _why, _factor in (
    ("constant_not_squared", "β with C for C²", lambda arms, constant: 1 / constant),
    ("constant_left_out", "β without C", lambda arms, constant: 1 / constant**2),
    ("rivals_for_arms", "β with K − 1 for K", lambda arms, constant: 1 - 1 / arms),
):
    _mistake(_flag, "threshold answer", _why)(partial(_with_factor, _factor))


@_mistake("half_threshold", "threshold answer", "β/2: the factor 2 is missing")
def _half_threshold(ref: Oracle, method: str, *args: Any) -> Any:
    if method == "threshold":
        return ref(method, *args) / 2
    return ref.answer(*args, statistic=lambda *pair: 2 * ref("statistic", *pair))


def _exploring(least: Formula, ref: Oracle, _: str, arms: int, history: History) -> list[int]:
    """The next arm if exploration is forced while some N is under `least(t, K)`."""
    state = ref.state(arms, history)
    if state.leader is None or min(state.counts) < least(len(history), arms):
        return state.neglected
    return ref.tracked_arms(state, len(history))


_FORCED = "exploration forced below"
for _flag, _why, _least in (
    ("no_forced_exploration", "tracking with no forced exploration", lambda t, k: 0),
    ("count_off_by_one", _OFF_BY_ONE, lambda t, k: t**0.5 - k / 2 - 1),
    ("time_off_by_one", "√(t + 1): t counts past pulls only", lambda t, k: (t + 1) ** 0.5 - k / 2),
    ("exploration_without_offset", f"{_FORCED} √t, not √t − K/2", lambda t, k: t**0.5),
    ("exploration_offset_doubled", f"{_FORCED} √t − K, not √t − K/2", lambda t, k: t**0.5 - k),
):
    _mistake(_flag, "next_arm", _why)(partial(_exploring, _least))


@_mistake("greatest_weight", "next_arm", "the argmax of w*, not of w* − N/t")
def _greatest_weight(ref: Oracle, _: str, arms: int, history: History) -> list[int]:
    state = ref.state(arms, history)
    if state.explores:
        return state.neglected
    weights = ref("weights", state.means)
    return [arm for arm in range(arms) if weights[arm] > max(weights) - 1e-6]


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
