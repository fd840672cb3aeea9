"""The precise tier beside general eigensolvers and root finders.

Every call starts from a model and a new family, and each baseline must give our digits.
`acb_mat.eig` runs in its quickest mode, which unlike ours proves nothing about them.
"""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from random import Random

import mpmath
from flint import acb, acb_mat, arb, ctx, fmpq

from benchmarks.timing import Row, best_time
from mbproof import Model, PreciseFamily
from mbproof.bandit.reference import mixture_penalty, precise_allocation
from mbproof.model import Member
from mbproof.verify.compare import Tolerance, compare_values

Job = Callable[[], object]

THETA = Fraction(7, 10)
GUARD_DIGITS = 10


def dense_model(size: int) -> Model:
    random = Random(size)
    counts = [[random.randint(1, 99) for _ in range(size)] for _ in range(size)]
    return Model(counts, [Fraction(x, size - 1) for x in range(size)], normalize=True)


def tilted_matrix(model: Model, theta: arb) -> list[list[arb]]:
    weights = [(theta * ball(reward)).exp() for reward in model.exact_f]
    return [[ball(p) * w for p, w in zip(row, weights, strict=True)] for row in model.exact_P]


def ball(number: Fraction) -> arb:
    return arb(fmpq(*number.as_integer_ratio()))


def eigen_data(model: Model, theta: arb) -> tuple[list[list[arb]], list[acb], acb_mat, acb_mat]:
    tilted = tilted_matrix(model, theta)
    roots, right = acb_mat(tilted).eig(right=True, algorithm="approx")
    return tilted, roots, right.inv(), right


def flint_eig(model: Model, theta: arb) -> tuple[arb, arb]:
    """A(θ) and μ(θ), from both eigenvectors."""
    _, roots, left, right = eigen_data(model, theta)
    k = max(range(model.size), key=lambda i: roots[i].real.mid())
    mean = sum(left[k, x] * right[x, k] * ball(f) for x, f in enumerate(model.exact_f))
    return roots[k].real.log(), mean.real


def bare_eig(model: Model, digits: int) -> None:
    with ctx.workdps(digits + GUARD_DIGITS):
        eigen_data(model, ball(THETA))


def flint_member(model: Model, digits: int) -> list[mpmath.matrix]:
    """All that `member` returns, as mpmath objects; A″ is the usual sum over the other roots."""
    states = range(model.size)
    with ctx.workdps(digits + GUARD_DIGITS), mpmath.workdps(digits):
        tilted, roots, left, right = eigen_data(model, ball(THETA))
        k = max(states, key=lambda i: roots[i].real.mid())
        root, total = roots[k].real, sum(left[k, x] for x in states)
        u = [(left[k, x] / total).real for x in states]
        v = [(right[x, k] * total).real for x in states]
        rewards = [ball(f) for f in model.exact_f]
        scaled = acb_mat([[right[x, i] * rewards[x] for i in states] for x in states])
        mixed = left * scaled
        variance = sum(
            mixed[k, i] * mixed[i, k] * (root + roots[i]) / (root - roots[i])
            for i in states
            if i != k
        )
        tables = (
            [[tilted[x][y] * v[y] / (root * v[x]) for y in states] for x in states],
            [u, v, [a * b for a, b in zip(u, v, strict=True)]],
            [[root.log(), mixed[k, k].real, variance.real]],
        )
        return [mpmath.matrix([[mpmath.mpf(x.mid()) for x in row] for row in t]) for t in tables]


def flint_kl_rate(model: Model, digits: int) -> mpmath.mpf:
    """The Bregman form, which needs no vectors at λ."""
    with ctx.workdps(digits + GUARD_DIGITS), mpmath.workdps(digits):
        theta = ball(THETA)
        log_root, mean = flint_eig(model, theta)
        roots = acb_mat(tilted_matrix(model, -theta)).eig(algorithm="approx")
        other = max((root.real for root in roots), key=arb.mid).log()
        return mpmath.mpf((other - log_root + 2 * theta * mean).mid())


def eig_in_mpmath(model: Model, theta: mpmath.mpf) -> tuple[mpmath.mpf, ...]:
    with ctx.workprec(mpmath.mp.prec):
        return tuple(mpmath.mpf(value.mid()) for value in flint_eig(model, arb(theta)))


def secant_dual(model: Model, mean: mpmath.mpf) -> tuple[mpmath.mpf, mpmath.mpf]:
    """θ(μ) and A*(μ)."""
    theta = mpmath.findroot(lambda t: eig_in_mpmath(model, t)[1] - mean, 0)
    return theta, theta * mean - eig_in_mpmath(model, theta)[0]


def secant_kl_mean(model: Model, digits: int) -> mpmath.mpf:
    with mpmath.workdps(digits + GUARD_DIGITS):
        means = mpmath.mpf("0.8"), mpmath.mpf("0.3")
        (_, first), (theta, second) = (secant_dual(model, mean) for mean in means)
        return first - second - theta * (means[0] - means[1])


def findroot_allocation(model: Model, means: list[str], digits: int) -> list[mpmath.mpf]:
    """mpmath's multidimensional Newton on the optimality conditions, from the midpoints."""
    with mpmath.workdps(digits + GUARD_DIGITS):
        values = [mpmath.mpf(mean) for mean in means]
        duals = [secant_dual(model, mean) for mean in values]

        def conditions(*thetas: mpmath.mpf) -> list[mpmath.mpf]:
            levels, balance = [], -1
            for b, theta in enumerate(thetas, 1):
                log_root, pooled = eig_in_mpmath(model, theta)
                best, rival = (duals[a][1] - theta * values[a] + log_root for a in (0, b))
                levels.append(best + rival * (values[0] - pooled) / (pooled - values[b]))
                balance += best / rival
            return [balance, *(level / levels[0] - 1 for level in levels[1:])]

        start = [(duals[0][0] + theta) / 2 for theta, _ in duals[1:]]
        thetas = mpmath.findroot(conditions, start, tol=mpmath.mpf(10) ** -digits, maxsteps=50)
        pooled = [eig_in_mpmath(model, theta)[1] for theta in thetas]
        ratios = [1, *((values[0] - m) / (m - x) for m, x in zip(pooled, values[1:], strict=True))]
        return [ratio / sum(ratios) for ratio in ratios]


def quad_penalty(model: Model, counts: list[int], digits: int) -> list[mpmath.mpf]:
    """`mpmath.quad` over the arcsine angle, with the two-state closed forms typed in."""
    with mpmath.workdps(digits + 3):
        p, q = (mpmath.convert(model.exact_P[x][1 - x]) for x in (0, 1))
        k = (1 - p) * (1 - q) / (p * q)

        def rates(mean: mpmath.mpf, rest: mpmath.mpf) -> list[mpmath.mpf]:
            flow = 2 * mean * rest / (1 + mpmath.sqrt(1 + 4 * (k - 1) * mean * rest))
            return [1 - flow / rest, flow / rest, flow / mean, 1 - flow / mean]

        def integrand(count: int, angle: mpmath.mpf) -> mpmath.mpf:
            other = rates(mpmath.sin(angle) ** 2, mpmath.cos(angle) ** 2)
            if min(other) <= 0:
                return mpmath.mpf(0)
            terms = (a * mpmath.log(a / b) for a, b in zip(own, other, strict=True))
            return mpmath.exp(-count * mpmath.fsum(terms) / 2)

        own = rates(mpmath.mpf(0.5), mpmath.mpf(0.5))
        pieces = [0, mpmath.pi / 4, mpmath.pi / 2]
        integrals = [mpmath.quad(partial(integrand, count), pieces) for count in counts]
        return [-mpmath.log(2 * integral / mpmath.pi) for integral in integrals]


def fresh(model: Model, digits: int, method: str, *arguments: object) -> object:
    return getattr(PreciseFamily(model, digits), method)(*arguments)


def as_tables(member: Member) -> list[object]:
    vectors = [list(member.left_vector), list(member.right_vector), list(member.stationary)]
    return [member.transition, vectors, [[member.log_perron, member.mean, member.variance]]]


def weights(model: Model, means: list[str]) -> tuple[mpmath.mpf, ...]:
    return precise_allocation(PreciseFamily(model), means)[0]


def penalties(model: Model, counts: list[int]) -> list[mpmath.mpf]:
    family = PreciseFamily(model, 15)
    return [mixture_penalty(family, count, "1/2") for count in counts]


def require_agreement(ours: object, theirs: object, digits: int) -> None:
    comparison = compare_values(theirs, ours, Tolerance.of_digits(digits))
    if not comparison.passed:
        raise AssertionError(f"the baseline computes something else: {comparison}")


def race(task: str, name: str, ours: Job, theirs: Job, target: float = 2) -> Row:
    return Row(task, name, best_time(ours, 20, 0.5), best_time(theirs, 20, 0.5), target)


def checked_race(task: str, name: str, ours: Job, theirs: Job, digits: int = 50) -> Row:
    require_agreement(ours(), theirs(), digits)
    return race(f"{task}, {digits} digits", name, ours, theirs)


def rows() -> Iterator[Row]:
    for digits in (50, 1000):
        model = dense_model(30)
        ours, theirs = (
            partial(fresh, model, digits, "member", THETA),
            partial(bare_eig, model, digits),
        )
        task = f"precise `member`, 30 states, {digits:,} digits"
        yield race(task, "`acb_mat.eig` alone", ours, theirs, target=4)
    for size, digits in ((3, 10_000), (10, 1000), (45, 50)):
        model = dense_model(size)
        ours = partial(fresh, model, digits, "member", THETA)
        theirs = partial(flint_member, model, digits)
        require_agreement(as_tables(ours()), theirs(), digits)
        task = f"precise `member`, {size} states, {digits:,} digits"
        yield race(task, "the same from `acb_mat.eig`", ours, theirs)
    model = dense_model(40)
    yield checked_race(
        "precise `kl_rate`, 40 states",
        "`acb_mat.eig` twice",
        partial(fresh, model, 50, "kl_rate", THETA, -THETA),
        partial(flint_kl_rate, model, 50),
    )
    yield checked_race(
        "precise `kl_mean`, 40 states",
        "`findroot` on `acb_mat.eig`",
        partial(fresh, model, 50, "kl_mean", "0.8", "0.3"),
        partial(secant_kl_mean, model, 50),
    )
    for size, means in (
        (2, ["0.5", *(f"0.{k}" for k in range(45, 34, -1))]),
        (6, ["0.5", "0.45", "0.44", "0.42", "0.4"]),
    ):
        model = dense_model(size)
        yield checked_race(
            f"precise w*, {size} states, {len(means)} arms",
            "`findroot` on `acb_mat.eig`",
            partial(weights, model, means),
            partial(findroot_allocation, model, means, 50),
        )
    model, counts = dense_model(2), list(range(10, 1010, 10))
    yield checked_race(
        "the true r(n, x) at 100 values of n, 2 states",
        "`mpmath.quad` on closed forms",
        partial(penalties, model, counts),
        partial(quad_penalty, model, counts, 15),
        digits=15,
    )
