"""C* = C and Γ = max(k, 1/k) on two states, proved for all values of the parameters."""

from collections.abc import Iterator
from functools import cache
from itertools import islice, product
from typing import Any, TypeAlias

import sympy

from mbproof.model import Model, ModelLike, model_of
from mbproof.model.numbers import is_zero, sign_of, to_sympy
from mbproof.report.verdict import Check, Verdict

Expr: TypeAlias = Any

_NAME = "two-state constants"
_TRIAL_VALUES = ("1/10", "9/10", "1/2", "1/100", "3/10", "2", "7", "-1/3")
_MAX_TRIALS = 100


def explicit_terms(model: Model) -> list[Expr]:
    """The distinct P(y,z)/P(x,z) with x ≠ y; the explicit C is the greatest."""
    P = model.P
    return _distinct(P[1 - x, z] / P[x, z] for z in (0, 1) for x in (0, 1))


def cross_ratio(model: Model) -> Expr:
    """k = P(0,0) P(1,1) / (P(0,1) P(1,0))."""
    P = model.P
    return P[0, 0] * P[1, 1] / (P[0, 1] * P[1, 0])


def prove_two_state(model: ModelLike, constant: Expr = None, spread: Expr = None) -> Check:
    """Decide C* = `constant` and Γ = `spread` wherever the parameters make P positive.

    Parameters
    ----------
    model : Model or family
    constant, spread : SymPy expression, optional
        In the model's symbols, or a `Max` of such. The defaults are the explicit C and
        max(k, 1/k), where k = P(0,0) P(1,1) / (P(0,1) P(1,0)).

    Returns
    -------
    Check
        Proved, refuted at a trial point, undecided, or not applicable.

    Examples
    --------
    >>> prove_two_state(load("two_state"), constant=2).evidence
    'at p = 1/10, q = 1/10, C* is 9, not 2'
    """
    model = model_of(model)
    statement = "C* = {} and Γ = {}".format(
        "C" if constant is None else constant, "max(k, 1/k)" if spread is None else spread
    )
    if model.parameters:
        statement += " for all values of the parameters that make P positive"
    if model.size != 2 or not model.is_positive:
        return Check(_NAME, statement, Verdict.NOT_APPLICABLE, "P is not a positive 2 × 2 matrix")
    entries, ends = _range_of_ratio()
    first, last = (end.xreplace(dict(zip(entries, model.P, strict=True))) for end in ends)
    k = cross_ratio(model)
    claims = {
        "C*": (
            [first, 1 / first, last, 1 / last],
            explicit_terms(model) if constant is None else _terms(constant),
        ),
        "Γ": ([first / last, last / first], [k, 1 / k] if spread is None else _terms(spread)),
    }
    unproved = {name: pair for name, pair in claims.items() if not _same_maximum(*pair)}
    if not unproved:
        evidence = (
            f"v(1)/v(0) is monotone in θ and runs between {first} and {last}, by identities of "
            f"rational functions; k = {k}"
        )
        return Check(_NAME, statement, Verdict.PROVED, evidence)
    for (name, pair), values in product(unproved.items(), _valid_values(model)):
        true, claimed = (sympy.Max(*(term.xreplace(values) for term in side)) for side in pair)
        if claimed.is_comparable and sign_of(true - claimed):
            where = "".join(f"{symbol} = {value}, " for symbol, value in values.items())
            evidence = f"{where and 'at ' + where}{name} is {true}, not {claimed}"
            return Check(_NAME, statement, Verdict.REFUTED, evidence)
    evidence = f"{' and '.join(unproved)}: neither matched term by term nor refuted"
    return Check(_NAME, statement, Verdict.UNDECIDED, evidence)


@cache
def _range_of_ratio() -> tuple[tuple[Expr, ...], tuple[Expr, Expr]]:
    """The ends of the range of v(1)/v(0), derived for the positive matrix [[a, b], [c, d]].

    The eigenvector equation is solved in w = z·v(1)/v(0), where z = e^{θ(f(1) − f(0))}.
    """
    symbols = sympy.symbols("a b c d w", cls=sympy.Dummy)
    _, a, b, c, d, w = sympy.field(symbols, sympy.QQ)
    root = a + b * w
    ratio = (c + d * w) / root
    z = w / ratio
    is_eigenvector = a + b * z * ratio == root and c + d * z * ratio == root * ratio
    # The vector is positive, so it is Perron's; z rises from 0 to ∞, so w > 0 covers every θ.
    rises = all(term > 0 for part in (z.diff(w).numer, z.diff(w).denom) for term in part.coeffs())
    covers = z.subs(w, 0) == 0 and z.numer.degree(4) > z.denom.degree(4)
    is_monotone = (ratio.diff(w) * root**2).diff(w) == 0
    if not (is_eigenvector and rises and covers and is_monotone):
        raise ArithmeticError("the two-state eigenvector fails its own identities")
    at_infinity = ratio.numer.diff(w.numer).as_expr() / ratio.denom.diff(w.numer).as_expr()
    return symbols[:4], (ratio.subs(w, 0).as_expr(), at_infinity)


def _terms(claim: Expr) -> list[Expr]:
    claim = sympy.sympify(claim, strict=True)
    return list(claim.args) if isinstance(claim, sympy.Max) else [claim]


def _distinct(terms: Any) -> list[Expr]:
    kept: list[Expr] = []
    for term in terms:
        if not any(is_zero(term - other) for other in kept):
            kept.append(term)
    return kept


def _same_maximum(true: list[Expr], claimed: list[Expr]) -> bool:
    """`true` holds the reciprocal of each of its terms, so its maximum is at least 1."""
    return all(_is_covered(term, claimed) for term in true) and all(
        _is_covered(term, [*true, sympy.S.One]) for term in claimed
    )


def _is_covered(term: Expr, others: list[Expr]) -> bool:
    """Whether some one of `others` exceeds `term` by a constant that is not negative."""
    gaps = (sympy.cancel(other - term) for other in others)
    return term in others or any(gap.is_comparable and sign_of(gap) >= 0 for gap in gaps)


def _valid_values(model: Model) -> Iterator[dict[Expr, Expr]]:
    """Some values of the parameters that make P positive, the model's own first."""
    symbols = list(model.symbols.values())
    trials = list(
        islice(product(map(sympy.Rational, _TRIAL_VALUES), repeat=len(symbols)), _MAX_TRIALS)
    )
    if model.has_values:
        trials.insert(0, tuple(map(to_sympy, model.parameters.values())))
    for trial in trials:
        values = dict(zip(symbols, trial, strict=True))
        entries = [entry.xreplace(values) for entry in model.P]
        if all(entry.is_positive for entry in entries):
            yield values
