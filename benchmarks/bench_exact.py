"""Deriving and proving, beside the route that a SymPy expert would take."""

from collections.abc import Iterator

import numpy as np
import sympy
from sympy.core.cache import clear_cache
from sympy.polys.matrices import DomainMatrix

from benchmarks.timing import Row, best_time
from mbproof import ExactFamily, Model, Verdict, load


def ours(model: Model) -> None:
    clear_cache()
    assert all(check.verdict is Verdict.PROVED for check in ExactFamily(model).prove())


def expert(model: Model) -> None:
    """The adjugate, then only the identities that need a reduction, each in its cheapest form."""
    clear_cache()
    ring = sympy.QQ[sympy.symbols("rho z") + tuple(model.symbols.values())]
    rho, z, *_ = ring.gens
    states, f = range(model.size), [int(reward) for reward in model.f]
    T = [[ring.from_sympy(model.P[x, y]) * z ** f[y] for y in states] for x in states]
    shifted = [[rho * int(x == y) - T[x][y] for y in states] for x in states]
    adjugate, chi = DomainMatrix(shifted, (model.size, model.size), ring).adj_det()
    J = adjugate.to_list()
    residuals = [sum(T[x][y] * J[y][0] for y in states) - rho * J[x][0] for x in states]
    residuals += [sum(J[0][x] * T[x][y] for x in states) - rho * J[0][y] for y in states]
    residuals.append(sum(J[0][x] * J[x][0] for x in states) - J[0][0] * chi.diff(rho))
    residuals.append(rho * sum(f[x] * J[x][x] for x in states) + z * chi.diff(z))
    assert not any(residual.rem(chi) for residual in residuals)


def closed_forms(model: Model) -> None:
    """Radicals from `eigenvects`, tidied and checked by `simplify`."""
    clear_cache()
    z = sympy.Symbol("z", positive=True)
    T = model.P * sympy.diag(*(z**reward for reward in model.f))
    (rho, _, (v,)), (_, _, (u,)) = T.eigenvects()[-1], T.T.eigenvects()[-1]
    member = sympy.simplify(sympy.diag(*v).inv() * T * sympy.diag(*v) / rho)
    law = sympy.simplify(u.multiply_elementwise(v) / u.dot(v))
    assert sympy.simplify(law.T * member - law.T).is_zero_matrix


def inverse_by_solve(model: Model) -> None:
    """With equal rows the root is a row's sum. Both solutions are checked, and neither chosen."""
    clear_cache()
    z, mu = sympy.symbols("z mu", positive=True)
    rho = sum(p * z**reward for p, reward in zip(model.P.row(0), model.f, strict=True))
    mean = z * rho.diff(z) / rho
    for solution in sympy.solve(mean - mu, z):
        assert sympy.simplify(mean.subs(z, solution) - mu) == 0


def rows() -> Iterator[Row]:
    random = np.random.default_rng(2027)
    models = {
        f"dense, {size} states": Model(random.integers(1, 20, (size, size)), normalize=True)
        for size in (4, 7, 9, 12)
    }
    P = [[sympy.Symbol(f"p{x}{y}") * int(x != y) for y in range(4)] for x in range(4)]
    for x, row in enumerate(P):
        row[x] = 1 - sum(row)
    models |= {"4 states, 12 symbols": Model(P)}
    for name, model in models.items():
        times = (best_time(lambda job=job, model=model: job(model)) for job in (ours, expert))
        yield Row(f"derive and prove, {name}", "SymPy `adj_det`, then reduction", *times)
    two_state = load("two_state")
    times = (best_time(lambda job=job: job(two_state)) for job in (ours, closed_forms))
    yield Row("closed forms, proved, `two_state`", "SymPy `eigenvects`, `simplify`", *times)
    equal_rows = load(matrix="b 1-a-b a;" * 3, f="-1,0,1", symbols={"a": 0.2, "b": 0.3})
    times = (best_time(lambda job=job: job(equal_rows)) for job in (ours, inverse_by_solve))
    yield Row("θ(μ), proved, 3 equal rows in symbols", "SymPy `solve`, `simplify`", *times)
