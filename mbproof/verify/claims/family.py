"""The claims on the exponential family itself."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import permutations
from math import comb

import numpy as np
from flint import arb, arb_mat, ctx

from mbproof.errors import InputError
from mbproof.model import Model
from mbproof.model.numbers import Exact, exact_text, sign_of, to_ball
from mbproof.model.precision import TooCoarse
from mbproof.precise.digits import accurate, around
from mbproof.report.numbers import number_text
from mbproof.report.verdict import Check, Verdict
from mbproof.verify.case import BallMember, Case, shared
from mbproof.verify.claim import Judgement, claim
from mbproof.verify.claims.judging import (
    Equation,
    agreement,
    listed,
    short,
    weakest,
    with_table,
)

_EXACT_STATES = 14
_EXACT_TERMS = 1_000
EQUAL_ROWS = "a chain with these rewards and equal rows"
_NEAR_AN_END = Fraction(1, 10**9)


@claim("conditions", "P meets the paper’s conditions (a) to (d)", title="The conditions on P")
def conditions(case: Case) -> Judgement:
    r"""(a) $P$ is irreducible on the states of reward $M$, and (b) every other state has a
    transition to one of them; (c) and (d) say the same for $m$. A positive $P$ meets all four.
    """
    model = case.model
    failed = "; ".join(f"condition {condition.failure}" for condition in model.failed_conditions)
    if failed and model.is_positive:
        return Judgement(Verdict.REFUTED, f"P is positive, yet {failed}")
    case.require_conditions(failed)
    return Judgement(Verdict.PROVED, "all four hold, by the pattern of zeros in P")


@shared
def exact_proofs(case: Case) -> tuple[Check, ...]:
    """The exact tier's verdicts, or none where its polynomials would be too large."""
    from mbproof.exact import ExactFamily
    from mbproof.exact.ring import TiltedMatrix

    size = case.model.size
    if size > _EXACT_STATES + 4 * case.thorough:
        return ()
    if comb(size + len(TiltedMatrix(case.model).symbols) - 1, size) > _EXACT_TERMS * case.effort:
        return ()
    try:
        return ExactFamily(case.model).prove()
    except InputError:
        return ()


def _exactly(case: Case, checks: list[Check]) -> Judgement | None:
    """The verdict of these proofs; None if the precise tier must stand in."""
    for check in checks:
        if check.verdict is Verdict.REFUTED:
            return Judgement(Verdict.REFUTED, f"{check.statement}: {check.evidence}")
    if checks and all(check.verdict is Verdict.PROVED for check in checks):
        scope = "all θ" + (" and all values of the parameters" if case.model.parameters else "")
        outcome = Judgement(Verdict.PROVED, f"by exact reduction to 0, for {scope}")
        if len(checks) == 1:
            return outcome
        rows = [(check.statement, check.evidence) for check in checks]
        return with_table(outcome, ("statement", "proof"), rows)
    if not case.model.has_values:
        raise case.over_budget("the exact proof")
    return None


def _instead(case: Case) -> str:
    return f"at θ = {listed(case.thetas)}, the exact proof being over its budget"


@claim(
    "identities",
    "Each member is stochastic, with stationary law π and mean A′",
    needs_values=False,
    title="The members of the family",
)
def identities(case: Case) -> Judgement:
    r"""$u_\theta$ and $v_\theta$ are eigenvectors for $\rho$, $P_\theta$ is stochastic,
    $\pi_\theta=u_\theta v_\theta$ is its stationary law, $P_0=P$, and $A'=\mu=\sum f\pi_\theta$.
    """
    checks = [check for check in exact_proofs(case) if check.name != "kl_rate"]
    return _exactly(case, checks) or agreement(_identities(case), _instead(case))


def _identities(case: Case) -> Iterator[Equation]:
    case.afford(len(case.thetas))
    model, one = case.model, arb(1)
    least, greatest = model.reward_range
    for theta in case.thetas:
        member, tilted, at = case.member(theta), case.tilted(theta), f"at θ = {theta}"
        u, v, law = member.left_vector, member.right_vector, member.stationary
        root = member.log_perron.exp()
        images = {
            "the left vector": (arb_mat([u]) * tilted, [root * entry for entry in u]),
            "the right vector": (tilted * _column(v), [root * entry for entry in v]),
            "a row's sum": (member.transition * _column([one] * model.size), [one] * model.size),
            "the stationary law": (arb_mat([law]) * member.transition, law),
        }
        for name, (image, expected) in images.items():
            for pair in zip(image.entries(), expected, strict=True):
                yield *pair, f"{name} {at}"
        yield sum(law, arb(0)), one, f"Σπ {at}"
        # Rewards are measured from below the least, so that no side is near 0.
        floor = to_ball(2 * least - greatest)
        average = sum((p * to_ball(f) for p, f in zip(law, model.exact_f, strict=True)), arb(0))
        yield _slope(case, theta) - floor, average - floor, f"A′ against Σfπ {at}"
    matrix = case.member(Fraction(0)).transition.entries()
    for pair in zip(matrix, case.tilted(Fraction(0)).entries(), strict=True):
        yield *pair, "the member at θ = 0"


def _slope(case: Case, theta: Fraction) -> arb:
    """A′(θ), which convexity puts between the slopes of the chords on either side."""
    step = case.thetas[-1] / 2 ** (ctx.prec // 2)
    before, here, after = (case.member(theta + k * step).log_perron for k in (-1, 0, 1))
    return ((here - before) / to_ball(step)).union((after - here) / to_ball(step))


@claim(
    "bregman", "The KL rate equals its Bregman form", needs_values=False, title="The Bregman form"
)
def bregman(case: Case) -> Judgement:
    r"""The KL rate’s definition equals its Bregman form:
    $$D(\theta\,\|\,\lambda)=\sum_{x,y}\pi_\theta(x)P_\theta(x,y)
    \log\frac{P_\theta(x,y)}{P_\lambda(x,y)} =A(\lambda)-A(\theta)-\mu(\theta)(\lambda-\theta).$$
    """
    checks = [check for check in exact_proofs(case) if check.name == "kl_rate"]
    return _exactly(case, checks) or agreement(_bregman(case), _instead(case))


def _bregman(case: Case) -> Iterator[Equation]:
    shift = int(not case.model.mean_varies)  # where A is linear both sides are 0
    for theta, lam in permutations(case.thetas, 2):
        first, second = case.member(theta), case.member(lam)
        form = second.log_perron - first.log_perron - first.mean * to_ball(lam - theta)
        stated = form * to_ball(case.stated.rate)
        yield kl_by_definition(case, first, second) + shift, stated + shift, f"D({theta}‖{lam})"


def kl_by_definition(case: Case, first: BallMember, second: BallMember) -> arb:
    total = arb(0)
    for x, y in np.argwhere(case.model.support).tolist():
        step = first.transition[x, y]
        total += first.stationary[x] * step * (step / second.transition[x, y]).log()
    return total


@claim(
    "kl-positive",
    "The KL rate of distinct members is positive and finite",
    title="Positive KL rates",
)
def kl_positive(case: Case) -> Judgement:
    r"""$0<D(\theta\,\|\,\lambda)<\infty$ whenever $\mu(\theta)\ne\mu(\lambda)$."""
    case.require_mean_varies()
    rates = {
        f"D({theta}‖{lam})": kl_by_definition(case, case.member(theta), case.member(lam))
        for theta, lam in permutations(case.thetas, 2)
    }
    return _all_positive(rates, f"from its definition, at each pair from {listed(case.thetas)}")


@claim("convexity", "A(θ) is strictly convex", title="Strict convexity")
def convexity(case: Case) -> Judgement:
    r"""$A''(\theta)>0$. The paper assumes the conditions (a) to (d); it is enough that two cycles
    of $P$ differ in mean reward. As $A$ is convex and analytic, one point with $A''>0$ makes it
    strictly convex everywhere.
    """
    case.require_mean_varies()
    variances = {f"A″({theta})": case.member(theta).variance for theta in case.thetas}
    return _all_positive(variances, f"at θ = {listed(case.thetas)}")


def _all_positive(values: dict[str, arb], scope: str) -> Judgement:
    for name, value in values.items():
        if value <= 0:
            return Judgement(Verdict.REFUTED, f"{name} = {number_text(value, 4)}")
    if not all(value.is_finite() and value > 0 for value in values.values()):
        raise TooCoarse
    least = min(values, key=lambda name: values[name].mid())
    tightest = f"{least} = {number_text(values[least], 4)}"
    return Judgement(Verdict.CERTIFIED, f"positive {scope}; the least is {tightest}")


@claim(
    "mean-range",
    "The means fill the open interval from min f to max f",
    title="The range of the means",
)
def mean_range(case: Case) -> Judgement:
    r"""Under the conditions (a) to (d), $A'$ maps $\mathbb{R}$ onto $(m,M)$."""
    model = case.model
    (low, high), (least, greatest) = model.mean_range, model.reward_range
    cycles = f"the mean rewards of cycles run from {short(low)} to {short(high)}"
    case.require_conditions(cycles if model.mean_varies else "")
    if sign_of(low - least) or sign_of(high - greatest):
        return Judgement(Verdict.REFUTED, f"{cycles}, and no member’s mean lies outside")
    case.afford(4)
    reached = []
    for side, share in enumerate((_NEAR_AN_END / 2, 1 - _NEAR_AN_END / 2)):
        theta = case.enclosures.dual(case.mean_at(share)).theta
        # Well past θ(μ), so that a leap of the mean is passed too.
        far = Fraction((theta * 1.02).str(3, radius=False))
        room = case.enclosures.room(case.enclosures.at(far))[side] / to_ball(high - low)
        if not 0 < room < to_ball(_NEAR_AN_END):
            raise TooCoarse
        reached.append(number_text(far, 4))
    evidence = (
        f"{cycles}, exactly; at θ = {' and '.join(reached)} the mean is inside, and within "
        f"{number_text(_NEAR_AN_END, 4)} of the range from either end"
    )
    return Judgement(Verdict.CERTIFIED, evidence)


@claim("duality", "Lemma 10: the conjugate A*(μ) is the KL rate D(μ‖μ(0))", title="Lemma 10")
def duality(case: Case) -> Judgement:
    r"""$A^*(\mu)$ is the KL rate from $P$ of the member with mean $\mu$. At an end of the range,
    $e^{-A^*}$ is the spectral radius of $P$ kept to the cycles with that mean.
    """
    case.require_mean_varies()
    case.afford(7)
    means = [case.mean_at(Fraction(share)) for share in ("1/101", "29/101", "58/101", "90/101")]
    return weakest(
        agreement(_inside(case, means), f"at μ = {listed(means)}, with D from its definition"),
        agreement(_at_the_ends(case), "at the ends of the range"),
    )


def _inside(case: Case, means: list[Exact]) -> Iterator[Equation]:
    rest, width = case.member(Fraction(0)), case.enclosures.width()
    for mean in means:
        dual = case.enclosures.dual(mean)
        member = case.member_at(dual.theta)
        # A concave function is greatest where its slope is 0.
        excess = (member.mean - to_ball(mean)) / width
        yield 1 + excess, arb(1), f"1 + the slope of θμ − A(θ) at θ({short(mean)})"
        if not dual.conjugate.is_zero():
            stated = dual.conjugate * to_ball(case.stated.rate)
            yield stated, kl_by_definition(case, member, rest), f"A*({short(mean)})"


def _at_the_ends(case: Case) -> Iterator[Equation]:
    """exp(−A*) is the spectral radius r of P on the extreme cycles.

    With B that matrix and s > 0, (s − B)⁻¹1 is positive if and only if s > r.
    """
    matrix, size = case.tilted(Fraction(0)), case.model.size
    for sign, end in zip((-1, 1), case.model.mean_range, strict=True):
        stated = case.enclosures.dual(end).conjugate * to_ball(case.stated.rate)
        root = accurate((-stated).exp(), 128)
        edges = case.model.extreme_cycles(sign).edges.ravel().tolist()
        kept = arb_mat(size, size, [p * e for p, e in zip(matrix.entries(), edges, strict=True)])
        margin = root / 10**32
        if _exceeds((root + margin).mid(), kept) and not _exceeds((root - margin).mid(), kept):
            yield root, around(root, margin), ""
        else:
            radius = max(map(abs, np.linalg.eigvals(np.array(kept.tolist(), dtype=float))))
            yield root, arb(radius), f"exp(−A*({short(end)})) against the root on extreme cycles"


def _exceeds(level: arb, matrix: arb_mat) -> bool:
    ones = _column([arb(1)] * matrix.nrows())
    solution = (level - matrix).solve(ones, True).entries()
    if not all(entry > 0 or entry < 0 for entry in solution):
        raise TooCoarse
    return all(entry > 0 for entry in solution)


@shared
def independent_case(case: Case) -> tuple[Case, str]:
    """The model if its rows are equal, else one with the same rewards and equal rows near π."""
    model = case.model
    case.afford(1)
    if all(row == model.exact_P[0] for row in model.exact_P):
        return case, "the rows of P are equal"
    law = [Fraction(share.str(2, radius=False)) for share in case.member(Fraction(0)).stationary]
    row = [share / sum(law) for share in law]
    text = f"({listed(row)})" if sum(len(exact_text(p)) for p in row) < 40 else "about π"
    equal = Model([row] * model.size, model.exact_f, states=model.states)
    return case.about(equal), f"with every row of P replaced by {text}"


@claim("iid", "Equal rows give i.i.d. arms, with C = 1", title="Independent rewards")
def iid(case: Case) -> Judgement:
    r"""If every row of $P$ is $q$, then $A(\theta)=\log\sum_yq(y)e^{\theta f(y)}$, every row of
    $P_\theta$ is $q\,e^{\theta f-A(\theta)}$, and $C=1$.
    """
    equal, note = independent_case(case)
    explicit = equal.model.explicit_constant
    if explicit is None or sign_of(explicit.value * case.stated.constant - 1):
        return Judgement(Verdict.REFUTED, f"{note}: the explicit C is not 1")
    outcome = agreement(_independence(equal), f"at θ = {listed(equal.thetas)}")
    return replace(
        outcome,
        evidence=f"{note}: C = 1 exactly, and {outcome.evidence}",
        about="" if equal is case else EQUAL_ROWS,
    )


def _independence(case: Case) -> Iterator[Equation]:
    for theta in case.thetas:
        member, weights = case.member(theta), case.tilted(theta).tolist()[0]
        total = sum(weights, arb(0))
        yield member.log_perron.exp(), total, f"exp A({theta}) against the moment function"
        for row in member.transition.tolist():
            for entry, weight in zip(row, weights, strict=True):
                yield entry, weight / total, f"a row of the member at θ = {theta}"


def _column(entries: list[arb]) -> arb_mat:
    return arb_mat(len(entries), 1, entries)
