"""Which calls the vectors make. An id is built from its call, so adding cases renames none."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from mbproof.conformance.interface import FAMILY_METHODS
from mbproof.conformance.vectors.cases import RawModel
from mbproof.model import Model, load
from mbproof.report.numbers import rounded

_OF_THETA = [name for name, args in FAMILY_METHODS.items() if args == ("theta",)]
# An integral of the mixture takes hundreds of solves, so larger models get only the cheapest two.
_MOST_STATES_FOR_ALL_INTEGRALS = 4
# Means as shares of the range. The best arm and the runner-up take each position.
_INSTANCES = (
    (0.7, 0.4),
    (0.3, 0.6, 0.45),
    (0.21371, 0.64122),
    (0.21374, 0.64119),
    (0.33191, 0.18737, 0.78413),
    (0.98713, 0.22917, 0.85671),
    (0.12833, 0.35719, 0.06173, 0.24593),
    (0, 0.52731, 0.19313),
    (0.44193, 0, 1),
    (0, 0.31877, 0),
    (0, 1),
)


@dataclass(frozen=True)
class Question:
    """A case without its expected value. `label` stands for the arguments in the id.

    A `lenient` one allows more error, for code that takes a second difference as the variance,
    or that reaches an end of the mean range by stopping just short of it.
    """

    method: str
    args: tuple[Any, ...]
    level: str = "ordinary"
    flags: tuple[str, ...] = ()
    when: Mapping[str, Sequence[str]] = field(default_factory=dict)
    label: str = ""
    lenient: bool = False

    def id(self, model_name: str) -> str:
        label = self.label or ",".join(_label(value) for value in self.args)
        return "/".join(filter(None, (self.method, model_name, label)))


def _label(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_label, value))
    return repr(value).removesuffix(".0").replace("e+", "e")


def raw_model(model: Model) -> RawModel:
    name = re.sub(r"[^\w.-]", "_", model.name, flags=re.ASCII)
    return RawModel(name, model.float_P.tolist(), model.float_f.tolist())


class Scale:
    """Arguments in a model's own units, with few digits."""

    def __init__(self, model: Model) -> None:
        self.low, self.high = model.mean_range
        self.varies = self.low != self.high
        self._span = float(np.ptp(model.float_f))
        self._largest = float(np.abs(model.float_f).max())

    def theta(self, tilt: float, digits: int = 2) -> float:
        """A θ that changes the odds of the top and bottom rewards by about e^tilt."""
        return rounded(tilt / self._span, digits)

    def mild_theta(self, tilt: float, digits: int = 2) -> float:
        """The same, but small enough that e^{θf} is far from overflow."""
        return self.theta(tilt * min(1, 20 * self._span / self._largest), digits)

    def mean(self, share: float) -> float:
        """The mean that lies this share of the way up the range."""
        return float(self.low + Fraction(str(share)) * (self.high - self.low))

    def means(self, *shares: float) -> list[float]:
        return [self.mean(share) for share in shares]


def _extreme(flag: str, method: str, *args: Any) -> Question:
    return Question(method, args, "extreme", (flag,))


def _invalid(flag: str, method: str, *args: Any) -> Question:
    return Question(method, args, "invalid", (flag,))


def family_questions(model: Model) -> Iterator[Question]:
    scale = Scale(model)
    thetas = [scale.mild_theta(tilt) for tilt in (0, 0.5, -1, 2)]
    yield from (Question(method, (theta,)) for method in _OF_THETA for theta in thetas)
    for first, second in ((1, 0), (0, 1), (2, 3), (1, 1)):
        yield Question("kl_rate", (thetas[first], thetas[second]))
    if model.is_positive:
        yield Question("explicit_constant", ())
    if not scale.varies:
        yield _invalid("mean_does_not_vary", "theta_of", scale.mean(0))
        return
    for method in ("theta_of", "conjugate"):
        yield from (Question(method, (mean,)) for mean in scale.means(0.1, 0.35, 0.8))
    for shares in ((0.25, 0.5), (0.5, 0.25), (0.9, 0.2), (0.6, 0.6)):
        yield Question("kl_mean", tuple(scale.means(*shares)))


def unrounded_questions(model: Model) -> Iterator[Question]:
    """Arguments as a run meets them. Neighbours, alike to five places, expose a rounded cache."""
    scale = Scale(model)
    thetas = [scale.mild_theta(tilt, 7) for tilt in (0.7319123, 0.7319144, -1.618237)]
    for method in _OF_THETA:
        yield from (Question(method, (theta,), lenient=method == "variance") for theta in thetas)
    yield from (
        Question("kl_rate", pair) for pair in ((thetas[0], thetas[2]), (thetas[2], thetas[1]))
    )
    means = scale.means(0.3711812, 0.3711843, 0.9871379, 0.0137291)
    yield from (Question(method, (mean,)) for method in ("theta_of", "conjugate") for mean in means)
    for first, second in ((0, 2), (1, 2), (3, 0), (3, 1), (2, 3)):
        yield Question("kl_mean", (means[first], means[second]))
    if model.meets_conditions:  # every run begins with means at the ends
        ends, flags = scale.means(0, 1), ("end_of_range",)
        for pair in ((ends[0], means[0]), (ends[1], means[0]), (ends[0], ends[0])):
            yield Question("kl_mean", pair, flags=flags, lenient=True)


def extreme_family_questions(model: Model) -> Iterator[Question]:
    scale = Scale(model)
    for flag, tilt in (("tiny_entries", 100), ("overflow", 1600), ("overflow", -1600)):
        yield from (_extreme(flag, method, scale.theta(tilt)) for method in _OF_THETA)
    yield _extreme("cancellation", "log_perron", scale.theta(1e-9))
    yield _extreme("cancellation", "kl_rate", scale.theta(10), scale.theta(10) + scale.theta(1e-7))
    yield _extreme("cancellation", "kl_rate", scale.theta(1e-6), 0.0)
    yield _extreme("overflow", "kl_rate", scale.theta(1600), scale.theta(-1600))
    if not scale.varies:
        return
    for method in ("theta_of", "conjugate"):
        yield from (_extreme("end_of_range", method, mean) for mean in scale.means(0, 1))
        yield from (_extreme("near_end", method, mean) for mean in scale.means(1e-12, 0.999999))
    yield _extreme("beyond_range", "conjugate", scale.mean(1.5))
    for shares in ((0, 0.25), (1, 0.25), (1, 1), (0.25, 0), (0, 1)):
        yield _extreme("end_of_range", "kl_mean", *scale.means(*shares))
    yield _extreme("near_end", "kl_mean", *scale.means(0.25, 1e-12))
    yield _extreme("cancellation", "kl_mean", *scale.means(0.5, 0.499999))
    yield _invalid("mean_out_of_range", "theta_of", scale.mean(1.5))
    yield _invalid("mean_out_of_range", "kl_mean", *scale.means(-0.5, 0.5))
    yield _invalid("mean_out_of_range", "kl_mean", *scale.means(0.5, 1.5))


def _allocations(level: str, flags: tuple[str, ...], means: list[float]) -> Iterator[Question]:
    lenient = level == "ordinary" and "end_of_range" in flags
    for method in ("weights", "characteristic_time"):
        yield Question(method, (means,), level, flags, lenient=lenient)


def bandit_questions(model: Model) -> Iterator[Question]:
    scale = Scale(model)
    for shares in _INSTANCES:
        flags = ("end_of_range",) * bool({0, 1} & set(shares))
        yield from _allocations("ordinary", flags, scale.means(*shares))
    for count_a, share_a, count_b, share_b in (
        (10, 0.7, 20, 0.4),
        (30, 0.2, 10, 0.6),
        (12, 0.5, 8, 0.5),
        (1000, 0.52, 3000, 0.49),
        (1, 1, 1, 0),  # every run begins with means at the ends
        (4, 0.75, 3, 0),
        (37, 0.8648649, 113, 0.4159292),
        (37, 0.8648649, 113, 0.4159271),
        (211, 0.0094787, 59, 0.9830508),
        (52711, 0.4127213, 38903, 0.4121019),
        (5, 0, 11, 0.6363636),
        (9, 0.2222222, 4, 1),
        (7, 1, 2, 1),
        (2, 0, 7, 0),
    ):
        flags = ("end_of_range",) * bool({0, 1} & {share_a, share_b})
        pair = count_a, scale.mean(share_a), count_b, scale.mean(share_b)
        yield Question("statistic", pair, flags=flags)
    for count in (5, 400) if model.size <= _MOST_STATES_FOR_ALL_INTEGRALS else (5,):
        pair = count, scale.mean(0.8), 2 * count, scale.mean(0.3)
        yield Question("mixture_threshold", (*pair, 3, 0.05, 4.0))
    if model.size <= _MOST_STATES_FOR_ALL_INTEGRALS:
        pair = 113, scale.mean(0.4159292), 3, scale.mean(0)
        yield Question("mixture_threshold", (*pair, 17, 0.00037, 3.71))


def extreme_bandit_questions(model: Model) -> Iterator[Question]:
    scale = Scale(model)
    for flag, instances in {
        "close_means": [(0.5, 0.499999), (0.3, 0.299999, 0.299998)],
        "end_of_range": [(0.5, 0.2, 0), (1, 0), (0.5, 0, 0), (1, 0, 0), (0.9, 1, 0.2)],
    }.items():
        for shares in instances:
            yield from _allocations("extreme", (flag,), scale.means(*shares))
    yield _extreme("tied_means", "characteristic_time", scale.means(0.5, 0.5, 0.4))
    yield _extreme("tied_means", "statistic", 3, scale.mean(1), 5, scale.mean(1))
    yield _extreme("cancellation", "statistic", 10**9, scale.mean(0.500001), 10**9, scale.mean(0.5))
    if model.size <= _MOST_STATES_FOR_ALL_INTEGRALS:
        at_ends = 1, scale.mean(1), 9, scale.mean(0)
        yield _extreme("end_of_range", "mixture_threshold", *at_ends, 2, 0.1, 1.0)
    yield from _allocations("invalid", ("mean_out_of_range",), scale.means(1.5, 0.5))


def threshold_questions(constant: float) -> Iterator[Question]:
    for name in ("paper", "heuristic", "informational"):
        questions = [
            Question("threshold", (10, 2, 0.1, 2.0, constant)),
            Question("threshold", (5000, 5, 0.001, 1.1, constant)),
            Question("threshold", (137, 3, 0.0371, 1.37, constant)),
            Question("threshold", (48611, 11, 2.9e-13, 2.63, constant)),
            _extreme("overflow", "threshold", 10**9, 100, 1e-300, 1.1, constant),
            _invalid("delta_out_of_range", "threshold", 10, 2, 1.5, 2.0, constant),
        ]
        if name == "paper":
            questions.append(_invalid("alpha_not_above_1", "threshold", 10, 2, 0.1, -1.0, constant))
        for question in questions:
            label = f"{name},{_label(list(question.args))}"
            yield replace(question, when={"threshold": [name]}, label=label)


def bernoulli_questions() -> Iterator[Question]:
    """Garivier and Kaufmann's two instances, and others that printed solvers find hard."""
    for means in (
        [0.5, 0.45, 0.43, 0.4],
        [0.3, 0.21, 0.2, 0.19, 0.18],
        [0.5, 0.49, 0.3],
        [0.05, 0.02, 0.02],
    ):
        yield from _allocations("ordinary", (), means)
    yield from _allocations("extreme", ("near_end",), [1e-6, 2e-6, 1e-9])
    yield from _allocations("extreme", ("many_arms",), [k / 20 for k in range(1, 20)])


def _model(name: str, P: list[list[Any]], f: list[Any] | None = None) -> Model:
    return Model(P, f, name=name, normalize=True, transpose=False)


def builtin_models() -> Iterator[tuple[Model, str, tuple[str, ...]]]:
    """Each model, the parts of the catalogue that it gets, and the flags that make it extreme."""
    yield load("bernoulli"), "family bandit decisions extremes bernoulli", ()
    yield load("two_state"), "family bandit decisions thinned extremes", ()
    # Not reversible, with complex eigenvalues, and with rewards that are not 0, 1, 2.
    rotor = _model("rotor", [[2, 7, 1], [1, 3, 6], [5, 2, 3]], [1.5, -1, 0.25])
    yield rotor, "family bandit decisions thinned", ()
    # Its rewards are negative, two states share the greatest, and the float mean of three equal
    # rewards falls outside the range.
    counts = [[5, 2, 3, 1], [1, 4, 2, 6], [3, 7, 1, 2], [2, 1, 8, 6]]
    yield _model("uneven", counts, [-0.35, -1.6, -0.35, -1.05]), "unrounded start", ()
    yield load("four_state"), "family", ()
    yield load("land_of_oz"), "family", ()
    yield _model("equal_rows", [[2, 3, 5]] * 3), "family", ()
    birth_death = _model("birth_death", [[1, 1, 0], [1, 2, 1], [0, 1, 1]])
    yield birth_death, "family extremes", ("conditions_fail",)
    yield load("hamilton"), "family", ("conditions_fail",)
    yield _model("periodic", [[0, 4, 0], [1, 0, 3], [0, 4, 0]]), "family", ("periodic",)
    yield _model("flip", [[0, 1], [1, 0]]), "family", ("periodic",)
    weak = [[".7", ".3", "0"], [".4", ".6-1e-17", "1e-17"], ["0", "2e-17", "1-2e-17"]]
    yield _model("weak_link", weak), "stationary", ("nearly_decomposable",)
    sticky = _model("sticky", [["1-1e-9", "1e-9"], ["3e-9", "1-3e-9"]])
    yield sticky, "family", ("nearly_decomposable",)
    yield _model("offset", [[7, 3], [4, 6]], [1000, 1001]), "offset", ("overflow",)


def special_questions(part: str) -> Iterator[Question]:
    if part == "stationary":
        yield from (Question(method, (0.0,)) for method in ("stationary", "mean"))
    elif part == "offset":
        yield from (Question(method, (1.0,)) for method in _OF_THETA)
    elif part == "bernoulli":
        yield from bernoulli_questions()


INVALID_MODELS = (
    RawModel("rows_do_not_sum_to_1", [[0.7, 0.2], [0.4, 0.6]], [0.0, 1.0]),
    RawModel("only_columns_sum_to_1", [[0.9, 0.3], [0.1, 0.7]], [0.0, 1.0]),
    RawModel("negative_entry", [[1.1, -0.1], [0.4, 0.6]], [0.0, 1.0]),
    RawModel("absorbing_state", [[1.0, 0.0], [0.4, 0.6]], [0.0, 1.0]),
    RawModel("constant_reward", [[0.7, 0.3], [0.4, 0.6]], [1.0, 1.0]),
    RawModel("too_many_rewards", [[0.7, 0.3], [0.4, 0.6]], [0.0, 1.0, 2.0]),
)
