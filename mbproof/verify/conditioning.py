"""What float64 can be asked for: a tolerance for each case, from one ulp in its inputs."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache, partial
from math import inf
from random import Random
from typing import Any

from flint import arb

from mbproof.errors import InputError
from mbproof.model import Model
from mbproof.model.numbers import Exact, to_exact
from mbproof.model.precision import working_bits
from mbproof.precise import PreciseFamily
from mbproof.precise.digits import FLOAT_ACCURACY
from mbproof.verify.compare import Call, Tolerance, as_ball, entries

ULP = Fraction(1, 2**52)
RELATIVE = 1e-11
ULPS = 100

_DIGITS = 25
_PATTERNS = 4
_PROBE_MARGIN = 100  # for moves that partly cancel


def float_tolerance(
    model: Model, call: Call, *, evaluate: Callable[..., Any] | None = None
) -> Tolerance:
    """Allow the error `RELATIVE`, plus `ULPS` times the effect of one ulp in the inputs.

    That effect is measured entry by entry on the precise tier, and summed over P, f and each
    argument. Each input is moved in a few fixed patterns of signs; the rows of P are rescaled,
    zeros stay zero, and equal rewards, or equal entries of a list, stay equal.
    `evaluate(family, *arguments)` replaces the method, for results such as w* or Z.
    """
    values_of, family = partial(_values, call.method, evaluate), family_of(model)
    moved_matrices, moved_rewards = _neighbours(model)
    centre = values_of(family, call.arguments)
    inputs = [
        [(other, call.arguments) for other in group] for group in (moved_matrices, moved_rewards)
    ]
    for index, argument in enumerate(call.arguments):
        before, after = call.arguments[:index], call.arguments[index + 1 :]
        inputs.append([(family, (*before, moved, *after)) for moved in _moved_argument(argument)])

    with working_bits(256):
        truths = [as_ball(value) for value in centre]
        total = [arb(0)] * len(centre)
        for trials in inputs:
            largest = [arb(0)] * len(centre)
            for trial in trials:
                try:
                    values = values_of(*trial)
                except InputError:  # moved past an end of the mean range; the opposite move is not
                    continue
                changes = (abs(as_ball(v) - t) for v, t in zip(values, truths, strict=True))
                largest = [
                    old.max(new) if new.is_finite() else old
                    for old, new in zip(largest, changes, strict=True)
                ]
            total = [old + new for old, new in zip(total, largest, strict=True)]
        return Tolerance(RELATIVE, tuple(FLOAT_ACCURACY.rounded(ULPS * effect) for effect in total))


def rounding_is_negligible(
    model: Model,
    call: Call,
    expected: Sequence[float],
    limits: Sequence[float],
    *,
    evaluate: Callable[..., Any] | None = None,
) -> bool:
    """Whether `ULPS` times the effect of rounding is far under each entry's limit.

    `expected` is the result, entry by entry. All inputs move at once, so this costs one solve
    where `float_tolerance` takes a dozen.
    """
    epsilon = float(ULP)  # floats may hide this much of a change
    for sign in (1, -1):
        moved = _nudged_arguments(sign, call.arguments)
        try:
            values = _values(call.method, evaluate, _probe(model), moved)
        except InputError:  # past an end of the mean range
            continue
        return all(
            limit == inf
            or (abs(float(value) - truth) + epsilon * abs(truth)) * ULPS * _PROBE_MARGIN <= limit
            for value, truth, limit in zip(values, expected, limits, strict=True)
        )
    return False


@lru_cache(32)
def family_of(model: Model) -> PreciseFamily:
    """The family whose values are moved here. Take references from it too, to share its solves."""
    return PreciseFamily(model, _DIGITS)


def _values(
    method: str,
    evaluate: Callable[..., Any] | None,
    family: PreciseFamily,
    arguments: Sequence[Any],
) -> list[Any]:
    result = evaluate(family, *arguments) if evaluate else getattr(family, method)(*arguments)
    return [value for _, value in entries(result)]


def _nudged_arguments(sign: int, arguments: Sequence[Any]) -> list[Any]:
    """Each different number gets its own factor, so that differences change too."""
    factors: dict[Exact, Fraction] = defaultdict(partial(_factor, Random(1)))

    def nudged(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(nudged, value))
        exact = to_exact(value)
        return exact * (1 + sign * (factors[exact] - 1))

    return list(map(nudged, arguments))


def _moved_matrix(model: Model, random: Random) -> list[list[Exact]]:
    return [[entry * _factor(random) for entry in row] for row in model.exact_P]


@lru_cache(8)
def _probe(model: Model) -> PreciseFamily:
    P, f = _moved_matrix(model, Random(0)), _moved_lists(model.exact_f)[0]
    return PreciseFamily(Model(P, f, normalize=True), _DIGITS)


@lru_cache(8)
def _neighbours(model: Model) -> tuple[list[PreciseFamily], list[PreciseFamily]]:
    random = Random(0)
    matrices = [_moved_matrix(model, random) for _ in range(_PATTERNS)]
    return (
        [PreciseFamily(Model(P, model.exact_f, normalize=True), _DIGITS) for P in matrices],
        [PreciseFamily(Model(model.exact_P, f), _DIGITS) for f in _moved_lists(model.exact_f)],
    )


def _moved_argument(argument: Any) -> list[Any]:
    if isinstance(argument, list | tuple):
        return _moved_lists([to_exact(item) for item in argument])
    try:
        exact = to_exact(argument)
    except InputError:  # an infinity has no neighbours
        return []
    return [exact * (1 - ULP), exact * (1 + ULP)]


def _moved_lists(values: Sequence[Exact]) -> list[list[Exact]]:
    random = Random(0)
    moved = []
    for _ in range(_PATTERNS // 2):
        factors = {value: _factor(random) for value in values}
        moved.append([value * factors[value] for value in values])
        moved.append([value * (2 - factors[value]) for value in values])
    return moved


def _factor(random: Random) -> Fraction:
    """Within one ulp of 1. The sizes differ, so that no two moves cancel exactly."""
    share = Fraction(2 * random.random() - 1)
    return 1 + ULP * (share + (1 if share > 0 else -1)) / 2
