"""Enclosing C* and Γ, beside what one would write without the convexity argument."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import mpmath
import numpy as np
import sympy
from flint import arb, arb_mat, ctx
from scipy.optimize import minimize_scalar

from benchmarks.timing import Row, best_time
from mbproof import Model, constants, load
from mbproof.bounds import sharp
from mbproof.bounds.ratio.caps import ratio_caps
from mbproof.bounds.two_state import _range_of_ratio, prove_two_state
from mbproof.model.numbers import to_ball


class _Point(NamedTuple):
    sign: int
    t: float
    tilt: arb_mat
    least: arb
    greatest: arb
    pin: int


def _random(size: int, leave: float = 1.0, zeros: float = 0.0) -> Model:
    random = np.random.default_rng(100 + size)
    P = random.random((size, size)) + 0.02
    P[:, 1:-1] *= random.random((size, size - 2)) >= zeros
    P /= P.sum(axis=1, keepdims=True)
    return Model(leave * P + (1 - leave) * np.eye(size))


def _ours(model: Model) -> float:
    def job() -> None:
        sharp.cached_constants.cache_clear()
        assert constants(model).spread.relative_width <= 1e-4

    return best_time(job)


def _cell_limit(model: Model) -> int:
    return 2000 if model.size <= 10 else 500


def _first_order(model: Model) -> bool:
    """Rigorous bisection that bounds the tilt on each cell by its two ends, capped like ours.

    True if C* and Γ reach a width of 1e-4 within the limit on cells.
    """
    size, f = model.size, model.float_f
    P = arb_mat([[to_ball(p) for p in row] for row in model.exact_P])
    lower = np.zeros((size, size))

    def point(sign: int, t: float) -> _Point:
        gaps = (sign * f).max() - sign * f
        weights = arb_mat(size, size)
        for y, gap in enumerate(gaps):
            weights[y, y] = (-arb(t) * gap).exp() if t < np.inf else arb(int(gap == 0))
        tilt = P * weights
        floats = model.float_P * (np.exp(-t * gaps) if t < np.inf else gaps == 0)
        roots, vectors = np.linalg.eig(floats)
        v = np.abs(vectors[:, roots.real.argmax()])
        image = (tilt * arb_mat(size, 1, v.tolist())).entries()
        quotients = [new / old for new, old in zip(image, v.tolist(), strict=True)]
        least, greatest = min(q.lower() for q in quotients), max(q.upper() for q in quotients)
        pin = int(np.argmax(np.diag(floats)))
        np.fmax(lower, pinned(tilt, greatest, pin) - pinned(tilt, least, pin)[:, None], out=lower)
        return _Point(sign, t, tilt, least, greatest, pin)

    def pinned(tilt: arb_mat, root: arb, pin: int) -> np.ndarray:
        system, unit = root - tilt, arb_mat(size, 1)
        for y in range(size):
            system[pin, y] = int(y == pin)
        unit[pin, 0] = 1
        return np.log([float(entry) for entry in system.solve(unit, True, "lu").entries()])

    def bound(start: _Point, end: _Point) -> np.ndarray:
        high = pinned(start.tilt, end.least, end.pin)
        ratios = high - pinned(end.tilt, start.greatest, end.pin)[:, None]
        return np.minimum(caps, ratios) if np.isfinite(ratios).all() else caps

    caps = ratio_caps(model)
    cells = [(point(sign, 0), point(sign, np.inf)) for sign in (1, -1)]
    bounds = np.stack([caps, caps])
    while len(cells) < _cell_limit(model):
        upper = bounds.max(axis=0)
        sharp_width = upper.max() - lower.max()
        spread_width = (upper + upper.T).max() - (lower + lower.T).max()
        if max(sharp_width, spread_width) <= 1e-4:
            return True
        x, y = divmod(
            int((upper if sharp_width >= spread_width else upper + upper.T).argmax()), size
        )
        if sharp_width < spread_width and (upper - lower)[x, y] < (upper - lower)[y, x]:
            x, y = y, x
        index = int(bounds[:, x, y].argmax())
        start, end = cells.pop(index)
        middle = point(start.sign, (start.t + end.t) / 2 if end.t < np.inf else 2 * start.t + 1)
        cells += [(start, middle), (middle, end)]
        halves = [bound(start, middle), bound(middle, end)]
        bounds = np.concatenate([bounds[:index], bounds[index + 1 :], halves])
    return False


def _refined_grid(log_vector: Callable[[float], np.ndarray]) -> float:
    """No proof: 41 values of θ, then Brent's method around the best, for C* alone."""
    grid = np.sinh(np.linspace(-4, 4, 41))
    values = [np.ptp(log_vector(theta)) for theta in grid]
    best = min(max(int(np.argmax(values)), 1), len(grid) - 2)
    bounds = grid[best - 1], grid[best + 1]
    refined = minimize_scalar(
        lambda theta: -np.ptp(log_vector(theta)), bounds=bounds, options={"xatol": 1e-2}
    )
    return max(*values, -refined.fun)


def _mpmath_grid(model: Model) -> float:
    def log_vector(theta: float) -> np.ndarray:
        weights = mpmath.diag([mpmath.exp(theta * reward) for reward in model.float_f])
        roots, vectors = mpmath.eig(mpmath.matrix(model.float_P) * weights)
        top = max(range(model.size), key=lambda index: roots[index].real)
        return np.array([float(mpmath.log(abs(entry))) for entry in vectors[:, top]])

    with mpmath.workdps(30):
        return _refined_grid(log_vector)


def _sympy_limits() -> None:
    """The two limits alone, which is less than a proof."""
    p, q, z = sympy.symbols("p q z", positive=True)
    tilt = sympy.Matrix([[1 - p, p * z], [q, (1 - q) * z]])
    vector = tilt.eigenvects()[-1][2][0]
    for end in (0, sympy.oo):
        sympy.simplify(sympy.limit(vector[1] / vector[0], z, end))


def _cold(job: Callable[[], object]) -> float:
    def uncached() -> None:
        sympy.core.cache.clear_cache()
        _range_of_ratio.cache_clear()
        job()

    return best_time(uncached, repeats=2)


def rows() -> Iterator[Row]:
    rare = Model([[".5", ".499", ".001"], [".1", ".899", ".001"], [".5", ".499", ".001"]])
    models = {
        "three_state": load("three_state"),
        "a rare top state": rare,
        "10 states with zeros": _random(10, zeros=0.3),
        "10 sticky states": _random(10, leave=1e-6),
        "30 states with zeros": _random(30, zeros=0.3),
    }
    for name, model in models.items():
        finished: list[bool] = []
        with ctx.workprec(128), np.errstate(all="ignore"):
            time = best_time(lambda m=model, f=finished: f.append(_first_order(m)), repeats=2)
        stopped = "" if finished[0] else f", stopped unfinished at {_cell_limit(model):,} cells"
        baseline = f"first-order bisection in balls{stopped}"
        yield Row(f"C* and Γ to 1e-4, {name}", baseline, _ours(model), time)
    for name in ("three_state", "10 sticky states"):
        model = models[name]
        time = best_time(lambda m=model: _mpmath_grid(m), repeats=2)
        yield Row(
            f"C* and Γ to 1e-4, {name}",
            "refined mpmath grid (no proof, C* only)",
            _ours(model),
            time,
        )
    two_state = load("two_state")
    yield Row(
        "prove C* = C for two_state",
        "SymPy eigenvects and limits",
        _cold(lambda: prove_two_state(two_state)),
        _cold(_sympy_limits),
    )
