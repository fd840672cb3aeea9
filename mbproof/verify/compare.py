"""The one comparison of values and of families: for our own tiers and for anyone else's code."""

import dataclasses
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import inf
from typing import Any

import mpmath
import numpy as np
from flint import arb, ctx

from mbproof.model.numbers import to_ball, to_exact
from mbproof.model.precision import working_bits
from mbproof.precise.digits import FLOAT_ACCURACY, Real, ball_of
from mbproof.report.numbers import number_text

Path = tuple[int | str, ...]

_UNDERFLOW = 1e-300  # a smaller float may have passed through numbers with fewer than 53 bits
_SPARE_BITS = 128
_FLOAT_LIKE = (float, np.floating, int)  # C prints an underflowed double as 0
_SMALLEST_SCALE = 1e-200  # so that scaling cannot hide a wrong vector under _UNDERFLOW


@dataclass(frozen=True)
class Tolerance:
    """An entry may be off by `relative` times its true size, plus `absolute`.

    `absolute` is one number, or a tuple with one for each entry, row after row.
    """

    relative: object
    absolute: object = 0

    @classmethod
    def of_digits(cls, digits: int) -> "Tolerance":
        return cls(mpmath.fdiv(1, 10**digits, prec=53))


@dataclass(frozen=True)
class Call:
    method: str
    arguments: tuple[object, ...]

    def __str__(self) -> str:
        return f"{self.method}({', '.join(map(str, self.arguments))})"

    def on(self, family: object) -> Any:
        return getattr(family, self.method)(*self.arguments)


@dataclass(frozen=True)
class ValueComparison:
    """The entry that uses the most of its allowance; `excess` is its error over that allowance.

    `error` is its relative error (absolute where the true value is 0). `fault` names a difference
    that is not one of size, such as NaN or a wrong shape.
    """

    excess: float
    error: Real
    actual: str
    expected: str
    path: Path = ()
    fault: str = ""
    call: Call | None = None

    @property
    def passed(self) -> bool:
        return self.excess <= 1

    def __str__(self) -> str:
        place = f"{self.call or ''}{list(self.path) or ''}"
        verdict = self.fault or f"relative error {number_text(self.error, 2)}"
        return f"{place}{place and ': '}{self.actual} against {self.expected} ({verdict})"


def compare_values(
    actual: object, expected: object, tolerance: Tolerance, *, up_to_scale: bool = False
) -> ValueComparison:
    """Compare numbers, vectors, matrices or records entry by entry, whatever library made them.

    Infinities must match and NaN never does. A float may underflow or overflow where the true value
    does. With `up_to_scale`, any nonzero multiple of `expected` is right.
    """
    ours, theirs = dict(entries(expected)), dict(entries(actual))
    if ours.keys() != theirs.keys() or not ours:
        return _fault("wrong shape", _shape(theirs), _shape(ours))
    with working_bits(64):
        relative = as_ball(tolerance.relative)
        bits = max(_exact_bits(ours.values()), _bits_to_resolve(relative))
    with working_bits(bits + _SPARE_BITS):
        truths = [as_ball(value) for value in ours.values()]
        values = [_as_ball_or_nan(theirs[path]) for path in ours]
        absolute = tolerance.absolute
        slack = [as_ball(a) for a in absolute] if isinstance(absolute, tuple) else None
        slack = slack or [as_ball(absolute)] * len(ours)
        allowances = [relative * abs(t) + s for t, s in zip(truths, slack, strict=True)]
        if up_to_scale:
            truths, allowances = _rescaled(truths, allowances, values)
        scores = [
            _score(value, truth, allowance, isinstance(theirs[path], _FLOAT_LIKE))
            for path, value, truth, allowance in zip(ours, values, truths, allowances, strict=True)
        ]
        index = max(range(len(scores)), key=lambda i: scores[i][:2])
        (excess, error, fault), path = scores[index], list(ours)[index]
        # Enough digits to show where the two part.
        digits = 15 if error == 0 else max(15, _bits_to_resolve(error) * 3 // 10 + 4)
        value = values[index]
        shown = repr(theirs[path])[:60] if value is None else number_text(value, digits)
        size = mpmath.inf if fault else FLOAT_ACCURACY.rounded(error)
        return ValueComparison(excess, size, shown, number_text(truths[index], digits), path, fault)


def compare_families(
    subject: object, reference: object, calls: Iterable[Call], tolerance: Tolerance
) -> tuple[ValueComparison, ...]:
    """One comparison for each call. An exception in the subject is a failed comparison."""
    comparisons = []
    for call in calls:
        expected = call.on(reference)
        try:
            actual = call.on(subject)
        except Exception as error:
            result = _fault("raised an exception", f"{type(error).__name__}: {error}", "a value")
        else:
            result = compare_values(actual, expected, tolerance)
        comparisons.append(dataclasses.replace(result, call=call))
    return tuple(comparisons)


def worst(comparisons: Iterable[ValueComparison]) -> ValueComparison:
    """The one that uses the most of its allowance. None at all is an error, not a pass."""
    return max(comparisons, key=lambda comparison: (comparison.excess, comparison.error))


def entries(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each scalar with its place, row after row. A column, a row and a flat vector are alike."""
    if dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from entries(getattr(value, field.name), (*path, field.name))
        return
    if hasattr(value, "tolist"):
        value = value.tolist()
    if not isinstance(value, list | tuple):
        yield path, value
        return
    if all(isinstance(row, list | tuple) and len(row) == 1 for row in value):
        value = [row[0] for row in value]
    elif len(value) == 1 and isinstance(value[0], list | tuple):
        value = value[0]
    for index, item in enumerate(value):
        yield from entries(item, (*path, index))


def as_ball(value: Any) -> arb:
    """A scalar at the working precision. A float is its binary value here, as it is a result."""
    if isinstance(value, float | np.floating):
        return arb(float(value))
    if isinstance(value, str) and value.lower().lstrip("+-") in ("inf", "infinity", "nan"):
        return arb(float(value))
    if hasattr(value, "evalf"):
        value = value.evalf(ctx.prec * 3 // 10)
        if not hasattr(value, "_mpf_"):
            return arb(float(value))  # SymPy's 0, infinities and NaN; TypeError if not real
    return ball_of(value) if hasattr(value, "_mpf_") else to_ball(to_exact(value)).mid()


def _as_ball_or_nan(value: object) -> arb | None:
    try:
        return None if isinstance(value, bool) else as_ball(value)
    except (TypeError, ValueError):
        return None


def _score(value: arb | None, truth: arb, allowance: arb, is_float: bool) -> tuple[float, arb, str]:
    """The excess, the relative error and the fault of one entry."""
    agreed, nothing = (0.0, arb(0), ""), arb(0)
    if value is None:
        return inf, nothing, "not a real number"
    if value.is_nan() or truth.is_nan():
        return inf, nothing, "NaN"
    if not (value.is_finite() and truth.is_finite()):
        overflowed = is_float and abs(truth) > sys.float_info.max and not value.is_finite()
        if value == truth or (overflowed and (value > 0) == (truth > 0)):
            return agreed
        return inf, nothing, "a wrong infinity" if truth.is_finite() else "should be infinite"
    gap = abs((value - truth).mid())
    if gap == 0 or (is_float and gap <= _UNDERFLOW):
        return agreed
    excess = float(gap / allowance.mid()) if allowance > 0 else inf
    return excess, (gap if truth == 0 else gap / abs(truth)).mid(), ""


def _rescaled(
    truths: list[arb], allowances: list[arb], values: list[arb | None]
) -> tuple[list[arb], list[arb]]:
    """Match the largest usable entry, whose own allowance then passes to all the others."""
    usable = [
        (abs(truth).mid(), index, value)
        for index, (value, truth) in enumerate(zip(values, truths, strict=True))
        if value is not None and value.is_finite() and abs(value) > _SMALLEST_SCALE and truth != 0
    ]
    if not usable:
        return truths, allowances
    size, index, value = max(usable, key=lambda item: item[0])
    scale, shared = value / truths[index], allowances[index] / size
    return (
        [(truth * scale).mid() for truth in truths],
        [abs(scale) * (a + shared * abs(t)) for a, t in zip(allowances, truths, strict=True)],
    )


def _exact_bits(values: Iterable[Any]) -> int:
    return max((value.bc for value in values if isinstance(value, mpmath.mpf)), default=0)


def _bits_to_resolve(size: arb) -> int:
    if not size > 0:
        return 0
    mantissa, exponent = size.mid().man_exp()
    return min(max(0, -int(exponent) - int(mantissa).bit_length()), 400_000)


def _shape(places: dict[Path, Any]) -> str:
    last = next(reversed(places), None)
    if last is None or not all(isinstance(step, int) for step in last):
        return f"{len(places)} entries"
    return " × ".join(str(int(step) + 1) for step in last) + " entries" if last else "a number"


def _fault(fault: str, actual: str, expected: str) -> ValueComparison:
    return ValueComparison(inf, mpmath.inf, actual, expected, fault=fault)
