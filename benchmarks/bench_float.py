"""The float tier and its allocation, beside NumPy's eigensolver and SciPy's root finders.

For `member` the baseline is one batched `numpy.linalg.eig` of tilts that are already built. That
gives it less to do than we do: no left vector, transition matrix or variance. If OPENBLAS_CORETYPE
is set, unset it for this run, or NumPy may be slower than it need be.
"""

import math
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import scipy.linalg
from scipy.optimize import brentq

from benchmarks.timing import Row, best_time
from mbproof import Family, Model, load, optimal_allocation

EIG = "batched `numpy.linalg.eig`"


def random_model(size: int, leaving: float = 1.0) -> Model:
    random = np.random.default_rng(size)
    P = random.random((size, size))
    P = (1 - leaving) * np.eye(size) + leaving * P / P.sum(axis=1, keepdims=True)
    return Model(P, random.random(size))


def tilts(model: Model, theta: np.ndarray) -> np.ndarray:
    return model.float_P * np.exp(np.multiply.outer(theta, model.float_f))[..., None, :]


class Textbook:
    """The usual code: one eigendecomposition for each θ, and Brent's method for each mean."""

    def __init__(self, model: Model) -> None:
        self.P, self.f = model.float_P, model.float_f

    def tangent(self, theta: float) -> tuple[float, float]:
        roots, left, right = scipy.linalg.eig(self.P * np.exp(theta * self.f), left=True)
        top = roots.real.argmax()
        mass = (left[:, top] * right[:, top]).real
        return math.log(roots[top].real), mass @ self.f / mass.sum()

    def kl_rate(self, theta: float, lam: float) -> float:
        log_perron, mean = self.tangent(theta)
        return self.tangent(lam)[0] - log_perron - mean * (lam - theta)

    def theta_of(self, mean: float) -> float:
        return brentq(lambda theta: self.tangent(theta)[1] - mean, -20, 20)

    def conjugate(self, mean: float) -> float:
        return self.kl_rate(self.theta_of(mean), 0)

    def kl_mean(self, first: float, second: float) -> float:
        return self.kl_rate(self.theta_of(first), self.theta_of(second))


def bernoulli_tangent(theta: float) -> tuple[float, float]:
    odds = math.exp(theta)
    return math.log((1 + odds) / 2), odds / (1 + odds)


def nested_roots(tangent: Callable[[float], tuple[float, float]], means: list[float]) -> float:
    """T* for means in falling order, by Brent's method within Brent's method, both in θ."""
    thetas = [brentq(lambda theta, m=mean: tangent(theta)[1] - m, -20, 20) for mean in means]
    conjugates = [t * mean - tangent(t)[0] for t, mean in zip(thetas, means, strict=True)]

    def terms(b: int, pooled: float) -> tuple[float, float, float]:
        log_perron, mean = tangent(pooled)
        own = conjugates[0] - pooled * means[0] + log_perron
        rival = conjugates[b] - pooled * means[b] + log_perron
        return (means[0] - mean) / (mean - means[b]), own, rival

    def at_level(b: int, level: float) -> tuple[float, float, float]:
        def excess(pooled: float) -> float:
            ratio, own, rival = terms(b, pooled)
            return own + ratio * rival - level

        return terms(b, brentq(excess, 0.999 * thetas[b] + 0.001 * thetas[0], thetas[0]))

    def imbalance(level: float) -> float:
        return sum(own / rival for _, own, rival in (at_level(b, level) for b in rivals)) - 1

    rivals = range(1, len(means))
    ceiling = conjugates[0] - thetas[1] * means[0] + tangent(thetas[1])[0]
    level = brentq(imbalance, ceiling / 1000, 0.9 * ceiling, xtol=1e-12 * ceiling)
    return (1 + sum(at_level(b, level)[0] for b in rivals)) / level


def member_rows() -> Iterator[Row]:
    theta = np.linspace(-5, 5, 10_000)
    for size, kind, leaving, target in [
        (2, "dense", 1, 2),
        (10, "dense", 1, 10),
        (10, "sticky", 0.01, 4),
        (50, "dense", 1, 10),
        (50, "sticky", 0.01, 4),
    ]:
        model = random_model(size, leaving)
        ours = best_time(partial(Family(model).member, theta))
        baseline = best_time(partial(np.linalg.eig, tilts(model, theta)))
        yield Row(f"`member`, 10,000 θ, {size} states, {kind}", EIG, ours, baseline, target)
    for kind, leaving in (("dense", 1), ("sticky", 0.01)):
        model, theta = random_model(1000, leaving), np.array([-1.0, 2.0])
        job = partial(Family(model).member, theta)
        tracemalloc.start()
        answer = job().transition.nbytes
        spare = tracemalloc.get_traced_memory()[1] - answer
        tracemalloc.stop()
        task = f"`member`, 2 θ, 1,000 states, {kind} ({spare / 1e6:.0f} MB beyond the answer)"
        yield Row(task, EIG, best_time(job), best_time(partial(np.linalg.eig, tilts(model, theta))))


def call_each(method: Callable[..., float], calls: list[list[float]]) -> list[float]:
    return [method(*arguments) for arguments in calls]


def method_rows() -> Iterator[Row]:
    """The baseline is timed on 40 arguments, and scaled to the array."""
    for model in (load("three_state"), random_model(30)):
        family, textbook = Family(model), Textbook(model)
        grid = np.linspace(-2, 2, 40)
        means = family.mean(grid)
        for name, arguments in [
            ("kl_rate", (grid, grid + 0.3)),
            ("theta_of", (means,)),
            ("conjugate", (means,)),
            ("kl_mean", (means, means[::-1])),
        ]:
            calls = np.transpose(arguments).tolist()
            theirs = 250 * best_time(partial(call_each, getattr(textbook, name), calls), 3)
            ours = best_time(partial(getattr(family, name), *(np.tile(a, 250) for a in arguments)))
            baseline = "SciPy's `eig`" + ("" if name == "kl_rate" else " and `brentq`")
            yield Row(
                f"`{name}`, 10,000 values, {model.size} states",
                f"{baseline} (scaled)",
                ours,
                theirs,
            )


def allocation_rows() -> Iterator[Row]:
    bernoulli, three_state = Model([[0.5, 0.5]] * 2), load("three_state")
    for model, tangent, how, arms in [
        (bernoulli, bernoulli_tangent, "closed-form A", 10_000),
        (three_state, Textbook(three_state).tangent, "`eig`", 300),
    ]:
        means = [0.5, *np.linspace(0.45, 0.3, arms - 1).tolist()]
        ours = partial(optimal_allocation, Family(model), means)
        theirs = partial(nested_roots, tangent, means)
        if not math.isclose(ours().characteristic_time, theirs(), rel_tol=1e-6):
            raise AssertionError("the baseline solves another problem")
        name = "Bernoulli" if model is bernoulli else "`three_state`"
        task = f"`optimal_allocation`, {arms:,} {name} arms"
        yield Row(task, f"nested `brentq` on {how}", best_time(ours, 50), best_time(theirs, 50))


def rows() -> Iterator[Row]:
    Family(load("two_state")).member(0)  # compiles
    yield from member_rows()
    yield from method_rows()
    yield from allocation_rows()
