"""When Track-and-Stop stops and how it samples: one record, with every constant that it uses."""

import inspect
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

from mbproof.bandit.sampling import SAMPLINGS
from mbproof.errors import InputError, quoted
from mbproof.model import Model, ModelLike, model_of
from mbproof.model.numbers import float_at_least, real_number
from mbproof.report.numbers import number_text

CONSTANTS = ("explicit", "sharp")
MAX_ARMS = 10_000
MAX_PULLS = 4_000_000_000  # keeps the integer sums of rewards within 63 bits
# Another release's enclosure of the same constant may differ by its width.
_ENCLOSURE_WIDTH = 1e-4
_FUNCTION = "function:"  # with its name, this stands for a user's function in traces and JSON
_ARGUMENTS = {"sampling": ("state", "rng"), "threshold": ("state", "a", "b")}

#: A sampling rule or a threshold: a built-in's name, or a user's function.
Choice = str | Callable[..., Any]


class Terms(NamedTuple):
    """β = offset + log · log t + log_log · log(log t + 1), plus r_a + r_b if `penalties`."""

    offset: float
    log: float = 0.0
    log_log: float = 0.0
    penalties: bool = False


class Threshold:
    """A kind of stopping rule. To add one, subclass this and list it in THRESHOLDS."""

    #: The module in `stopping/` with its class `Stopping`.
    module = "statistic"
    #: The field of `Rule` that holds its constant, if it has one, and that constant's symbol.
    field = symbol = ""
    #: Why it has no guarantee, if it has none.
    flaw: str | None = None

    def terms(self, rule: "Rule", arms: int) -> Terms:
        """Its β; for a rule of another form, one of about its size, from which caps are set."""
        return Terms(-math.log(rule.delta), log=2.0)

    def bound(self, model: Model, which: str) -> float:
        """An upper bound on its constant; `which` is one of CONSTANTS."""
        return float(self.enclosure(model).upper)

    def enclosure(self, model: Model) -> Any:
        """Rigorous `lower` and `upper` bounds on the least valid constant."""
        raise NotImplementedError

    def settings(self, rule: "Rule") -> str:
        return f"{self.symbol} = {number_text(getattr(rule, self.field))}" if self.field else "none"


class _Paper(Threshold):
    field, symbol = "constant", "C"

    def terms(self, rule: "Rule", arms: int) -> Terms:
        alpha, constant = rule.alpha, getattr(rule, self.field)
        log_b = math.log(2 * alpha * arms / (alpha - 1)) + 2 * math.log(constant)
        return Terms(2 * (log_b - math.log(rule.delta)), log=2 * alpha)

    def bound(self, model: Model, which: str) -> float:
        return constant_bound(model, which)

    def enclosure(self, model: Model) -> Any:
        return _constants(model).sharp

    def settings(self, rule: "Rule") -> str:
        return f"{super().settings(rule)}, α = {number_text(rule.alpha)}"


class _Mixture(Threshold):
    field, symbol = "spread", "Γ"

    def terms(self, rule: "Rule", arms: int) -> Terms:
        spread = getattr(rule, self.field)
        offset = math.log(arms - 1) - math.log(rule.delta) + 2 * math.log(spread)
        return Terms(offset, penalties=True)

    def enclosure(self, model: Model) -> Any:
        return _constants(model).spread


class _Heuristic(Threshold):
    flaw = "the heuristic threshold has no guarantee"

    def terms(self, rule: "Rule", arms: int) -> Terms:
        return Terms(-math.log(rule.delta), log_log=1.0)


class _Own(Threshold):
    flaw = "a threshold of your own has no guarantee"


THRESHOLDS = {"paper": _Paper(), "mixture": _Mixture(), "heuristic": _Heuristic()}
#: The rule of `BestArm`, which knows no family, and so has no Z and a sampling of its own.
INTERVALS = "intervals"
THRESHOLDS[INTERVALS] = Threshold()


@dataclass(frozen=True)
class Rule:
    """A sampling rule with a threshold, as `make_rule` returns it.

    A run stops when the leader's Z against every rival passes max(0, `scale` · β), where β is

    - "paper": 2 log(B t^α/δ), with B = 2αKC²/(α − 1) and C = `constant`;
    - "mixture": log((K − 1)/δ) + 2 log Γ + r(N_a, μ̂_a) + r(N_b, μ̂_b), with Γ = `spread`;
    - "heuristic": log((log t + 1)/δ), after Garivier and Kaufmann. It has no guarantee.
    - a function of the state and the two arms, which has none either.

    The threshold "intervals" stands for the rule of `BestArm`, whose sampling is "blocks".

    `make_rule` supplies a model's constants. Others may be given here, to study what too low a
    threshold does; the guarantee needs C ≥ C*, a true bound on Γ, and `scale` ≥ 1.

    Attributes
    ----------
    delta, threshold, alpha, sampling
        As for `make_rule`.
    constant, spread : float or None
        Upper bounds on C* and Γ, where the threshold needs them.
    scale : float
        A factor on β.

    Examples
    --------
    >>> from dataclasses import replace
    >>> replace(make_rule(load("two_state"), 0.1), scale=0.5).why_unproved(load("two_state"))
    'the threshold is scaled by 0.5'
    """

    delta: float
    threshold: Choice = "paper"
    alpha: float = 1.1
    sampling: Choice = "tracking"
    constant: float | None = None
    spread: float | None = None
    scale: float = 1.0

    def __post_init__(self) -> None:
        kind = self.kind
        if self.threshold != INTERVALS:
            _require_rule("sampling", self.sampling, SAMPLINGS)
        elif self.sampling in ("tracking", "blocks") and self.scale == 1:
            object.__setattr__(self, "sampling", "blocks")
        else:
            raise InputError('the threshold "intervals" has its own sampling, and no scale')
        if not 0 < self.delta < 1:
            raise InputError(
                f"delta is a probability of error between 0 and 1, not {number_text(self.delta)}"
            )
        if math.inf in (self.constant, self.spread):
            raise InputError(
                "this model's constant has no bound that a float can hold, so no proved threshold "
                "does; the chain is too close to reducible"
            )
        if not 1 < self.alpha < math.inf:
            raise InputError(f"alpha must be greater than 1, not {number_text(self.alpha)}")
        for name in filter(None, (kind.field, "scale")):
            value = getattr(self, name)
            if value is None or not 0 < value < math.inf:
                raise InputError(
                    f"the {name_of(self.threshold)} threshold needs a positive, finite {name}"
                )

    @property
    def kind(self) -> Threshold:
        return _kind_of(self.threshold)

    def to_dict(self) -> dict[str, Any]:
        """Its fields as JSON, from which `Rule(**fields)` gives it back without its functions."""
        return vars(self) | {role: name_of(getattr(self, role)) for role in _ARGUMENTS}

    def with_functions(self, **functions: Callable[..., Any] | None) -> Self:
        """The rule of a trace, with the functions that it only names."""
        given: dict[str, Any] = {role: f for role, f in functions.items() if f is not None}
        for role, function in given.items():
            recorded = name_of(getattr(self, role))
            if name_of(function) != recorded:
                raise InputError(
                    f"the trace's {role} is {quoted(recorded)}, not {quoted(name_of(function))}; "
                    "a run keeps the rule that it began with"
                )
        return replace(self, **given)

    def terms(self, arms: int) -> Terms:
        return self.kind.terms(self, arms)

    def coefficients(self, arms: int) -> tuple[float, float]:
        """The part of β that depends on no data, and the coefficient of log t."""
        return self.terms(arms)[:2]

    def why_unproved(self, model: Model) -> str | None:
        """None if the error is proved to be at most δ for this model's family, else the reason."""
        kind = self.kind
        if kind.flaw or self.scale < 1:
            return kind.flaw or f"the threshold is scaled by {number_text(self.scale)}"
        if not kind.field:
            return None
        given = getattr(self, kind.field)
        if given >= kind.bound(model, "explicit"):  # which spares a search for C*
            return None
        least = kind.enclosure(model)
        if given >= max(least.lower, least.upper * (1 - _ENCLOSURE_WIDTH)):
            return None
        stated, bound = number_text(given, 7), number_text(least.upper, 7)
        return f"{kind.symbol} = {stated} is below this model's bound of {bound}"


def make_rule(
    model: ModelLike,
    delta: Any,
    *,
    threshold: Choice = "paper",
    alpha: Any = 1.1,
    constant: str = "explicit",
    sampling: Choice = "tracking",
) -> Rule:
    """Pair a sampling rule with a threshold, and find the constant that the threshold needs.

    Parameters
    ----------
    model : Model or Family
        The arms are members of the family that this generates.
    delta : number
        The probability of error allowed.
    threshold : {"paper", "mixture", "heuristic", "intervals"} or callable
        The first two are proved under any sampling. A function `threshold(state, a, b)` returns β
        for the leader a against a rival b; like the heuristic, it has no guarantee. "intervals" is
        `BestArm`, which is proved too, is told nothing of the family, and has its own sampling.
    alpha : number
        The α of the paper's threshold.
    constant : {"explicit", "sharp"}
        The C of the paper's threshold.
    sampling : str or callable
        "tracking", the paper's; "uniform", "c-tracking", "top-two", "lucb", "racing" or "lil-ucb";
        or a function `sampling(state, rng)` that returns the arm to pull. `state` has `time` and
        `leader`, and for each arm `counts`, `means`, `weights` (w*) and `statistics` (Z).

    Returns
    -------
    Rule
        A frozen dataclass with these settings, and `constant` (C) or `spread` (Γ), rounded up.

    Examples
    --------
    >>> make_rule(load("two_state"), 0.1, sampling="top-two").constant
    2.0
    """
    model = model_of(model)
    kind = _kind_of(threshold)
    _require_choice("constant", constant, CONSTANTS)
    delta, alpha = real_number("delta", delta), real_number("alpha", alpha)
    if threshold == INTERVALS:
        return Rule(delta, threshold, alpha, sampling)
    Rule(delta, "heuristic", alpha, sampling)  # refuses bad settings before any slow enclosure
    try:
        model.require_conditions("Track-and-Stop")
    except InputError as error:
        raise InputError(f'{error}. `BestArm`, simulated as "intervals", needs none') from None
    bounds = {kind.field: kind.bound(model, constant)} if kind.field else {}
    return Rule(delta, threshold, alpha, sampling, **bounds)


def constant_bound(model: Model, which: str = "explicit") -> float:
    """The explicit C, or a rigorous upper bound on C* if that is asked for or P has a zero."""
    if which == "explicit" and model.explicit_constant is not None:
        return float_at_least(model.explicit_constant.value)
    return float(_constants(model).sharp.upper)


def _constants(model: Model) -> Any:
    from mbproof.bounds.sharp import constants

    return constants(model)


def is_function(choice: Choice) -> bool:
    """Whether it is a user's function, or the name that a trace keeps of one."""
    return callable(choice) or (isinstance(choice, str) and choice.startswith(_FUNCTION))


def name_of(choice: Choice) -> str:
    if not callable(choice):
        return str(choice)
    if isinstance(choice, partial) and not hasattr(choice, "__name__"):
        return name_of(choice.func)
    return _FUNCTION + getattr(choice, "__name__", type(choice).__name__)


def _kind_of(threshold: Choice) -> Threshold:
    _require_rule("threshold", threshold, THRESHOLDS)
    return _Own() if is_function(threshold) else THRESHOLDS[str(threshold)]


def _require_rule(role: str, choice: Choice, names: Collection[str]) -> None:
    if not is_function(choice):
        _require_choice(role, choice, names, "a function or ")
    elif isinstance(choice, type):
        raise InputError(f"{choice.__name__} is a class; give an instance of it as the {role}")
    elif callable(choice):
        try:
            inspect.signature(choice).bind(*_ARGUMENTS[role])
        except TypeError as error:
            wanted = ", ".join(_ARGUMENTS[role])
            raise InputError(f"a {role} function takes ({wanted}): {error}") from None
        except ValueError:  # it does not say what it takes
            pass


def _require_choice(name: str, value: Any, choices: Collection[str], other: str = "") -> None:
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{name} must be {other}one of {', '.join(choices)}, not {value!r:.40}")
