"""Known mistakes in the family, and those that carry over to everything built on its KL rate."""

import math
from functools import partial
from typing import Any

import numpy as np

from mbproof.conformance.mistakes.known import Mistakes
from mbproof.conformance.vectors.oracle import Oracle

FAMILY_MISTAKES = Mistakes()
_mistake = FAMILY_MISTAKES.add
_VECTORS = "left_vector right_vector"
_OF_MEANS = "theta_of conjugate kl_mean weights characteristic_time statistic"


def _tilt(ref: Oracle, theta: float) -> Any:
    return ref.model.float_P * np.exp(theta * ref.model.float_f)


def _divergence(first: Any, second: Any) -> float:
    used = first > 0
    return float(np.sum(first[used] * np.log(first[used] / second[used])))


@_mistake("no_logarithm", "log_perron", "ρ(θ): the logarithm is missing")
def _no_logarithm(ref: Oracle, method: str, theta: float) -> float:
    return math.exp(ref(method, theta))


@_mistake(
    "sign_of_theta",
    f"log_perron {_VECTORS} transition stationary mean variance kl_rate",
    "the family at −θ: the tilt has the wrong sign",
)
def _sign_of_theta(ref: Oracle, method: str, *thetas: float) -> Any:
    return ref(method, *(-theta for theta in thetas))


@_mistake("vectors_swapped", _VECTORS, "the other eigenvector: left and right are swapped")
def _other_vector(ref: Oracle, method: str, theta: float) -> Any:
    return ref("left_vector" if method == "right_vector" else "right_vector", theta)


@_mistake("vectors_swapped", "transition", "P_θ built from u_θ: left and right are swapped")
def _transition_from_left(ref: Oracle, _: str, theta: float) -> Any:
    left = ref("left_vector", theta)
    return _tilt(ref, theta) * left / left[:, None] / math.exp(ref("log_perron", theta))


@_mistake("source_tilt", _VECTORS, "P(x,y) tilted by f(x): the tilt is by the next state's f(y)")
def _source_tilt(ref: Oracle, method: str, theta: float) -> Any:
    sign = 1 if method == "right_vector" else -1
    return ref(method, theta) * np.exp(sign * theta * ref.model.float_f)


@_mistake("transposed", "transition", "the transpose of P_θ: matrices go row after row")
def _transposed(ref: Oracle, method: str, theta: float) -> Any:
    return ref(method, theta).T


@_mistake("time_reversed", "transition", "the time reversal of P_θ")
def _time_reversed(ref: Oracle, method: str, theta: float) -> Any:
    law = ref("stationary", theta)
    return ref(method, theta).T * law / law[:, None]


@_mistake(
    "row_normalisation",
    "transition stationary mean kl_rate",
    "the tilted matrix with its rows normalised: P_θ needs the factor v_θ(y)/v_θ(x)",
)
def _row_normalisation(ref: Oracle, method: str, *thetas: float) -> Any:
    tilts = [_tilt(ref, theta) for theta in thetas]
    first, *others = (tilt / tilt.sum(axis=1, keepdims=True) for tilt in tilts)
    law = np.linalg.solve((np.eye(len(first)) - first + 1).T, np.ones(len(first)))
    if method == "kl_rate":
        return _divergence(law[:, None] * first, law[:, None] * others[0])
    return {"transition": first, "stationary": law, "mean": law @ ref.model.float_f}[method]


@_mistake("left_as_stationary", "stationary mean", "u_θ taken for π_θ, which is u_θ v_θ")
def _left_as_stationary(ref: Oracle, method: str, theta: float) -> Any:
    left = ref("left_vector", theta)
    return left if method == "stationary" else left @ ref.model.float_f


@_mistake("stationary_variance", "variance", "Var f under π_θ: the autocovariances are missing")
def _stationary_variance(ref: Oracle, _: str, theta: float) -> Any:
    return ref("stationary", theta) @ (ref.model.float_f - ref("mean", theta)) ** 2


@_mistake("arguments_swapped", "kl_rate", "D(λ‖θ): arguments swapped")
@_mistake("arguments_swapped", "kl_mean", "D(μ₂‖μ₁): arguments swapped")
def _arguments_swapped(ref: Oracle, method: str, first: float, second: float) -> Any:
    return ref(method, second, first)


@_mistake("stationary_kl", "kl_rate kl_mean", "the i.i.d. KL between the stationary laws")
def _stationary_kl(ref: Oracle, method: str, *args: float) -> float:
    thetas = args if method == "kl_rate" else [ref("theta_of", mean) for mean in args]
    return _divergence(*(ref("stationary", theta) for theta in thetas))


@_mistake(
    "independent_rewards",
    f"log_perron {_OF_MEANS}",
    "i.i.d. rewards with P's stationary law: the dependence is ignored",
)
def _independent_rewards(ref: Oracle, method: str, *args: Any) -> Any:
    if method == "log_perron":
        return math.log(ref("stationary", 0.0) @ np.exp(args[0] * ref.model.float_f))
    return ref.equal_rows(method, *args)


@_mistake(
    "bits",
    "log_perron kl_rate conjugate kl_mean characteristic_time statistic threshold",
    "logarithms to base 2: bits, not nats",
)
def _bits(ref: Oracle, method: str, *args: Any) -> Any:
    return ref(method, *args) * math.log(2) ** (1 if method == "characteristic_time" else -1)


def _clipped(margin: float, ref: Oracle, method: str, *args: Any) -> Any:
    low, high = map(float, ref.model.mean_range)
    moved = [np.clip(means, low + margin, high - margin).tolist() for means in args]
    if method == "statistic":
        moved[::2] = args[::2]
    return ref(method, *moved)


for _power in range(2, 16):
    _why = f"means clipped to 1e-{_power} from the ends of their range"
    _mistake("clipped_means", _OF_MEANS, _why)(partial(_clipped, 10.0**-_power))
