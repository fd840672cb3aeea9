"""The claims on the constants C, C* and Γ."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from itertools import permutations

from flint import arb, arb_mat

from mbproof.bounds.enclosure import Enclosure
from mbproof.bounds.sharp import constants, stranded_state
from mbproof.model import Model
from mbproof.model.numbers import Exact, least_and_greatest, sign_of, to_ball, to_sympy
from mbproof.report.numbers import number_text
from mbproof.report.verdict import Verdict
from mbproof.verify.case import Case, NotApplicable
from mbproof.verify.claim import Judgement, Origin, claim
from mbproof.verify.claims.judging import Bound, Peak, interval, listed, short, with_table

_EPSILONS = (2, 4, 6)  # as powers of 1/10
_ENCLOSED_STATES = 10
_MOMENT_STEPS = 200
_ENTRY_WORK = 0.035  # of making one entry of P exact, and ranking it


@claim("lemma-11", "Lemma 11: the sharp constant C* is finite", title="Lemma 11")
def lemma_eleven(case: Case) -> Judgement:
    r"""Under the conditions (a) to (d), $C^*<\infty$."""
    model = case.model
    is_infinite = not model.meets_conditions and stranded_state(model)
    case.require_conditions("C* is in fact infinite" if is_infinite else "")
    sharp = case.constants.sharp
    if math.isinf(sharp.upper):
        return Judgement(Verdict.UNDECIDED, f"no finite bound was proved; C* is {interval(sharp)}")
    stated = arb(sharp.upper) * to_ball(case.stated.constant)
    there = sharp.attained[0]
    thetas = [*case.thetas, *([Fraction(there.theta)] if math.isfinite(there.theta) else [])]
    for theta in thetas if model.size <= 50 else ():
        ratio = _widest(case.member(theta).right_vector)
        if ratio > stated:
            where = f"at θ = {short(theta)} a ratio is {number_text(ratio, 8)}"
            return Judgement(Verdict.REFUTED, f"{where}, above the bound {number_text(stated, 8)}")
    if case.stated.constant < 1:
        return Judgement(Verdict.UNDECIDED, "the stated bound is below the one that is enclosed")
    evidence = (
        f"C* {interval(sharp)}, over all θ and both infinities; the largest ratio found is "
        f"v({model.states[there.y]})/v({model.states[there.x]}) at θ = "
        + number_text(there.theta, 4).replace("inf", "∞")
    )
    return Judgement(Verdict.CERTIFIED, evidence, _brief("C*", sharp))


def _brief(name: str, enclosure: Enclosure) -> str:
    is_narrow = enclosure.relative_width < 1e-3
    return f"{name} {'≈' if is_narrow else 'up to'} {number_text(enclosure.upper, 4)}"


def _widest(vector: list[arb]) -> arb:
    return reduce(arb.max, vector) / reduce(arb.min, vector)


@claim(
    "explicit-constant",
    "For positive P, C = max P(y,z)/P(x,z) bounds C*",
    title="The explicit constant",
)
def explicit_constant(case: Case) -> Judgement:
    r"""If $P$ is positive, then $C^*\le C=\max_{x,y,z}P(y,z)/P(x,z)$."""
    case.require_positive()
    case.afford(_ENTRY_WORK * case.model.size**2 / case.inversion_work)
    found = case.constants
    assert found.explicit is not None
    stated = found.explicit * case.stated.constant
    slack = to_ball(stated) / arb(found.sharp.lower)
    if slack < 1:
        return Judgement(Verdict.REFUTED, f"C = {short(stated)}, but C* {interval(found.sharp)}")
    # The enclosure of C* may rest on C, so it cannot vouch for C. This certificate does.
    if any(sign_of(stated * low - high) < 0 for low, high in _column_ends(case.model)):
        return Judgement(Verdict.UNDECIDED, f"C = {short(stated)} is below a ratio within a column")
    evidence = (
        f"C = {short(stated)} has P(y,z) ≤ C P(x,z) exactly for all x, y, z, which gives "
        f"v(y) ≤ C v(x) for all θ; C* {interval(found.sharp)}"
    )
    slacks = Enclosure(float(slack) * found.sharp.lower / found.sharp.upper, float(slack))
    return Judgement(Verdict.PROVED, evidence, _brief("C/C*", slacks), share=1 / float(slack))


def _column_ends(model: Model) -> list[list[Exact]]:
    columns = zip(*model.exact_P, strict=True)
    return [[column[at] for at in least_and_greatest(column)] for column in columns]


@claim(
    "log-moment",
    "The log-moment function is within (log C)/n of A",
    title="The log-moment function",
)
def log_moment(case: Case) -> Judgement:
    r"""Under $P$, from any start, $\bigl|\frac1n\log\mathrm{E}\,e^{\theta
    S_n}-A(\theta)\bigr|\le\frac1n\log C$, for any $C\ge C^*$.
    """
    case.require_conditions()
    case.afford(2)
    size, peak = case.model.size, Peak()
    bound = Bound.of(case.constants.sharp, case.stated.constant)
    steps = math.ceil(min(_MOMENT_STEPS, 4_000 / size) * case.effort)
    thetas = [theta for theta in case.thetas if theta]
    for theta in thetas:
        step = case.tilted(theta) / case.member(theta).log_perron.exp()
        moments = arb_mat(size, 1, [1] * size)  # E exp(θ S_n − n A(θ)) from each start
        for n in range(1, steps + 1):
            moments = step * moments
            for state, moment in zip(case.model.states, moments.entries(), strict=True):
                where = f"θ = {theta}, n = {n}, from state {state}"
                peak.add(moment.max(1 / moment) / bound.least, where)
    scope = f"with C = C*: every start, n ≤ {steps:,}, θ = {listed(thetas)}"
    return peak.judge("the factor between the moment and exp(n A)", scope, bound.uncertainty)


@claim(
    "zeros-to-epsilon",
    "With ε for zeros the conditions hold, but C grows as 1/ε",
    title="The cost of replacing zeros",
)
def zeros_to_epsilon(case: Case) -> Judgement:
    r"""The paper remarks that the conditions can always be met by replacing the zeros of $P$ by a
    small $\varepsilon$. The price, we add, is that the explicit $C$ grows as $1/\varepsilon$.
    """
    model = case.model
    if model.is_positive:
        raise NotApplicable("P has no zero to replace")
    case.afford(1)
    ends = [high for low, high in _column_ends(model) if low == 0]
    facing = ends[least_and_greatest(ends)[1]]  # the greatest entry in a column with a zero
    rows = []
    for epsilon in (Fraction(1, 10**power) for power in _EPSILONS):
        entries = [[p if p != 0 else epsilon for p in row] for row in model.exact_P]
        filled = Model([[p / sum(row) for p in row] for row in entries], model.exact_f)
        assert filled.explicit_constant is not None
        explicit = filled.explicit_constant.value * case.stated.constant
        floor = facing / (epsilon * (1 + model.size * epsilon))
        if not filled.meets_conditions or sign_of(explicit - floor) < 0:
            found = f"at ε = {epsilon}, C = {short(explicit)} against {short(floor)}"
            return Judgement(Verdict.REFUTED, f"{found}; conditions met: {filled.meets_conditions}")
        sharp = "not enclosed"
        if model.size <= _ENCLOSED_STATES:
            sharp = interval(constants(filled, effort=case.effort / 10).sharp)[2:].strip()
        rows.append((number_text(epsilon, 4), number_text(explicit, 6), sharp))
    evidence = (
        f"at ε = {', '.join(row[0] for row in rows)}, with the rows rescaled, the conditions hold "
        f"and C ≥ c/(ε(1 + {model.size}ε)) in exact arithmetic, "
        f"where c is {short(facing)}"
    )
    price = f"C ≈ {number_text(to_ball(explicit * epsilon), 3)}/ε"
    hint = (
        "To use the paper’s theorems as they are, replace each zero of P by a small ε and rescale "
        f"the rows. That chain meets the conditions, but its constant is {price}."
    )
    about, hints = "P with ε for its zeros", () if model.meets_conditions else (hint,)
    outcome = Judgement(Verdict.PROVED, evidence, price, about=about, hints=hints)
    return with_table(outcome, ("ε", "C", "C*"), rows)


@claim(
    "spread",
    "C* ≤ Γ ≤ C*², and Γ is at most the largest cross ratio",
    Origin.OURS,
    title="The spread",
)
def spread(case: Case) -> Judgement:
    r"""$C^*\le\Gamma\le(C^*)^2$, and for positive $P$ the spread is at most the largest cross
    ratio.
    """
    case.require_conditions()
    sharp, gamma = case.constants.sharp, case.constants.spread
    if math.isinf(sharp.upper) or math.isinf(gamma.upper):
        return Judgement(Verdict.UNDECIDED, f"no finite bound was proved; Γ is {interval(gamma)}")
    sharp_ball, stated = _ball(sharp), _ball(gamma) * to_ball(case.stated.constant)
    pairs = {"C* ≤ Γ": (sharp_ball, stated), "Γ ≤ C*²": (stated, sharp_ball * sharp_ball)}
    if case.model.is_positive:
        case.afford(2)
        pairs["Γ ≤ the cross ratio"] = stated, _cross_ratio(case)
    for theta, lam in permutations(case.thetas, 2):
        vectors = zip(case.member(theta).right_vector, case.member(lam).right_vector, strict=True)
        pairs[f"the definition at θ = {theta}, λ = {lam}"] = (
            _widest([new / old for old, new in vectors]),
            stated,
        )
    for name, (small, large) in pairs.items():
        if small > large:
            return Judgement(
                Verdict.REFUTED, f"{name}: {number_text(small, 4)} exceeds {number_text(large, 4)}"
            )
    values = f"Γ {interval(gamma)} and C* {interval(sharp)}, over all θ and λ"
    tightness = _brief("Γ", gamma)
    close = [name for name, (small, large) in pairs.items() if not small <= large]
    if not close:
        return Judgement(Verdict.CERTIFIED, values, tightness)
    width = max(sharp.relative_width, gamma.relative_width, 1e-15)
    if width > 1e-3:
        return Judgement(Verdict.UNDECIDED, f"{values}: too wide to decide {close[0]}")
    tie = f"{close[0]} holds with equality to {int(-math.log10(3 * width))} digits"
    return Judgement(Verdict.CHECKED, f"{values}; {tie}", tightness)


def _ball(enclosure: Enclosure) -> arb:
    return arb(enclosure.lower).union(arb(enclosure.upper))


def _cross_ratio(case: Case) -> arb:
    rows = case.tilted(Fraction(0)).tolist()
    quotients = (
        [above / below for above, below in zip(row, other, strict=True)]
        for x, row in enumerate(rows)
        for other in rows[:x]
    )
    return reduce(arb.max, map(_widest, quotients))


@claim(
    "two-state",
    "On two states C* = C and Γ = max(k, 1/k)",
    Origin.OURS,
    needs_values=False,
    title="The constants on two states",
)
def two_state(case: Case) -> Judgement:
    r"""For a positive $P$ on two states, $C^*=C$ and $\Gamma=\max(k,1/k)$, where $k$ is the cross
    ratio of $P$.
    """
    if case.model.size != 2:
        raise NotApplicable("P has more than two states")
    case.require_positive()
    import sympy

    from mbproof.bounds.two_state import explicit_terms, prove_two_state

    factor = to_sympy(case.stated.constant)
    stated = sympy.Max(*(factor * term for term in explicit_terms(case.model)), evaluate=False)
    check = prove_two_state(case.model, None if factor == 1 else stated)
    outcome = Judgement(check.verdict, check.evidence)
    if check.verdict is Verdict.PROVED and case.model.parameters:
        return replace(outcome, evidence=f"for all values of the parameters: {check.evidence}")
    return outcome
