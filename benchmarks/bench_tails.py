"""Tails beside dynamic programming over (state, sum), vectorised with NumPy.

mbproof caches a model's members, so the baselines keep their matrices too.
"""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from math import ceil, lcm
from typing import Any

import gmpy2
import mpmath
import numpy as np

from benchmarks.timing import Row, best_time
from mbproof import Model, PreciseFamily, load, steps_for_tail, tail_probability

INTEGERS = "dynamic programming in GMP integers"


def _laws(matrix: Any, steps: list[int], n: int) -> Iterator[Any]:
    """Weights [start, state, sum] after each transition."""
    law = np.eye(len(steps), dtype=matrix.dtype)[:1, :, None]
    for _ in range(n):
        moved, width = matrix.T @ law, law.shape[2]
        law = np.zeros((1, len(steps), width + max(steps)), dtype=matrix.dtype)
        for y, step in enumerate(steps):
            law[:, y, step : step + width] = moved[:, y]
        yield law


def _tail(matrix: Any, model: Model, n: int, mean: str) -> Any:
    unit = lcm(*(reward.denominator for reward in model.exact_f))
    for law in _laws(matrix, [int(reward * unit) for reward in model.exact_f], n):
        last = law
    return last[..., ceil(n * unit * Fraction(mean)) :].sum()


@cache
def _integers(model: Model) -> tuple[Any, int]:
    scale = lcm(*(p.denominator for row in model.exact_P for p in row))
    return np.array(
        [[gmpy2.mpz(int(p * scale)) for p in row] for row in model.exact_P], object
    ), scale


def _integer_tail(model: Model, n: int, mean: str) -> Fraction:
    matrix, scale = _integers(model)
    return Fraction(int(_tail(matrix, model, n, mean)), scale**n)


def _mpfr_context(digits: int) -> Any:
    return gmpy2.context(precision=int(3.33 * digits) + 20)


@cache
def _mpfr_member(model: Model, theta: str, digits: int) -> Any:
    rows = PreciseFamily(model, digits + 5).transition(theta).tolist()
    with _mpfr_context(digits):
        return np.array([[gmpy2.mpfr(mpmath.nstr(p, digits + 5)) for p in row] for row in rows])


def _mpfr_tail(model: Model, n: int, mean: str, theta: str, digits: int) -> Any:
    with _mpfr_context(digits):
        return _tail(_mpfr_member(model, theta, digits), model, n, mean)


def _float_plan(model: Model, mean: str, delta: float, horizon: int) -> int:
    laws, level = _laws(model.float_P, list(map(int, model.exact_f)), horizon), Fraction(mean)
    return 1 + max(n for n, law in enumerate(laws, 1) if law[..., ceil(n * level) :].sum() > delta)


def _random(size: int) -> Model:
    counts = np.random.default_rng(size).multinomial(1000, [1 / size] * size, size=size)
    return Model(counts, [x % 3 for x in range(size)], normalize=True)


def rows() -> Iterator[Row]:
    three, hamilton = load("three_state"), load("hamilton")
    for label, model, n, mean in (
        ("3 states", three, 2000, "1"),
        ("10 states", _random(10), 300, "6/5"),
        ("40 states", _random(40), 60, "6/5"),
    ):
        found = {}
        ours = best_time(
            lambda m=model, n=n, x=mean, f=found: f.update(a=tail_probability(m, n, x))
        )
        plain = best_time(lambda m=model, n=n, x=mean, f=found: f.update(b=_integer_tail(m, n, x)))
        assert found["a"] == found["b"]
        yield Row(f"exact tail, {label}, n = {n:,}", INTEGERS, ours, plain)
    for n in (300, 1000):
        yield Row(
            f"tail at θ = 1/2 to 50 digits, 3 states, n = {n:,}",
            "dynamic programming in MPFR, not rigorous",
            best_time(lambda n=n: tail_probability(three, n, "1", "1/2", digits=50)),
            best_time(lambda n=n: _mpfr_tail(three, n, "1", "1/2", 50)),
        )
    yield Row(
        "tail to 30 digits, 3 states, n = 20,000",
        "dynamic programming in floats, not rigorous",
        best_time(lambda: tail_probability(three, 20_000, "1/4")),
        best_time(lambda: _tail(three.float_P, three, 20_000, "1/4")),
    )
    for mean, horizon in (("2/5", 2672), ("3/10", 10747)):
        yield Row(
            f"steps for a 1e-6 tail, hamilton, mean {mean}",
            "dynamic programming in floats, not rigorous",
            best_time(lambda x=mean, h=horizon: steps_for_tail(hamilton, x, 1e-6, horizon=h)),
            best_time(lambda x=mean, h=horizon: _float_plan(hamilton, x, 1e-6, h)),
        )
