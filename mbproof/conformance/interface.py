"""What a subject may implement, and the conventions that it may declare."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from mbproof.errors import InputError, quoted

# Each method's arguments. Later methods rest on earlier ones.
FAMILY_METHODS = {
    "log_perron": ("theta",),
    "left_vector": ("theta",),
    "right_vector": ("theta",),
    "transition": ("theta",),
    "stationary": ("theta",),
    "mean": ("theta",),
    "variance": ("theta",),
    "kl_rate": ("theta", "lam"),
    "theta_of": ("mean",),
    "conjugate": ("mean",),
    "kl_mean": ("mean1", "mean2"),
}
_PAIR = ("count_a", "mean_a", "count_b", "mean_b")
BANDIT_METHODS = {
    "explicit_constant": (),
    "weights": ("means",),
    "characteristic_time": ("means",),
    "statistic": _PAIR,
    "threshold": ("pulls", "arms", "delta", "alpha", "constant"),
    "next_arm": ("arms", "history"),
    "answer": ("arms", "history", "delta", "alpha", "constant"),
}
# "make" builds the family and calls nothing; its cases are the models that must be refused.
METHODS: dict[str, tuple[str, ...]] = {
    **FAMILY_METHODS,
    **BANDIT_METHODS,
    "mixture_threshold": (*_PAIR, "arms", "delta", "spread"),
    "make": (),
}
DECISIONS = ("next_arm", "answer")
LEVELS = ("ordinary", "extreme", "invalid")

# The first value of each is the default.
CONVENTIONS = {
    "first_reward": ("skipped", "counted"),
    "threshold": ("paper", "heuristic", "informational", "mixture", "other"),
    "first_arm": ("0", "1"),
    "infinity": ("returned", "refused", "null"),
}
Conventions = Mapping[str, str]


def unboxed(value: Any) -> Any:
    """R writes every scalar as a list of one."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def resolve_conventions(*declarations: object) -> dict[str, str]:
    """The defaults, overridden by each declaration in turn."""
    resolved = {name: values[0] for name, values in CONVENTIONS.items()}
    for declared in declarations:
        if declared and not isinstance(declared, Mapping):
            raise InputError('conventions map names to values, as {"first_reward": "counted"}')
        for name, value in declared.items() if isinstance(declared, Mapping) else ():
            name, value = one_of("convention", name, CONVENTIONS), unboxed(value)
            resolved[name] = one_of(f"value of {name}", value, CONVENTIONS[name])
    return resolved


def method_names(names: Iterable[str] | str) -> list[str]:
    """The methods that these names stand for; `family` and `bandit` name several."""
    groups = {"family": FAMILY_METHODS, "bandit": BANDIT_METHODS}
    text = names if isinstance(names, str) else " ".join(names)
    known = [one_of("method", name, [*METHODS, *groups]) for name in text.replace(",", " ").split()]
    return list(dict.fromkeys(method for name in known for method in groups.get(name, [name])))


def one_of(what: str, given: object, choices: Iterable[str]) -> str:
    choices, name = list(choices), str(given).strip().lower()
    if name in choices:
        return name
    near = get_close_matches(name[:100], choices, 1)
    hint = f"did you mean {near[0]}?" if near else f"choose from {', '.join(choices)}"
    raise InputError(f"{quoted(given)} is not a known {what}; {hint}")
