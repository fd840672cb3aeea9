"""Hypothesis strategies for models, their arguments, and bandit instances.

    from hypothesis import given
    from mbproof import strategies

    @given(strategies.models("sparse", meets_conditions=True), strategies.thetas())
    def test_rows_sum_to_one(model, theta): ...

Entries and rewards are exact fractions, and examples shrink towards few states and small counts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Literal, get_args

from hypothesis import assume
from hypothesis import strategies as st

from mbproof.errors import InputError
from mbproof.model import Model, ModelLike, model_of
from mbproof.model.numbers import to_float

Kind = Literal["positive", "sparse", "periodic", "sticky", "nearly_decomposable"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_COUNTS = st.integers(1, 9)
_RARE = st.sampled_from([2, 4, 6, 9, 13, 17]).map(lambda digits: Fraction(1, 10**digits))
_REWARDS = st.one_of(st.integers(0, 3), st.integers(-3, 3), st.fractions(-2, 2, max_denominator=20))
_RESCALINGS: st.SearchStrategy[tuple[int | Fraction, int]] = st.sampled_from(
    [(1, 0), (10**6, 0), (Fraction(1, 10**6), 0), (1, 10**6)]
)


@dataclass(frozen=True)
class BanditInstance:
    """Arms with these means, in the family of a model that meets the generator conditions.

    Attributes
    ----------
    model : Model
        The chain that generates the family.
    means : tuple of float
        Each arm's mean.

    Examples
    --------
    >>> from mbproof.strategies import BanditInstance
    >>> BanditInstance(load("two_state"), (0.7, 0.4)).means
    (0.7, 0.4)
    """

    model: Model
    means: tuple[float, ...]


def models(
    *kinds: Kind,
    min_states: int = 2,
    max_states: int = 5,
    meets_conditions: bool | None = None,
    rewards: st.SearchStrategy[int | Fraction] = _REWARDS,
    rescaled: bool = False,
) -> st.SearchStrategy[Model]:
    """Draw irreducible models, which in general are not reversible.

    Parameters
    ----------
    *kinds : str
        Any of these, and by default all:

        - ``"positive"``: no zeros;
        - ``"sparse"``: a cycle through all states, and some other transitions;
        - ``"periodic"``: period 2 or more, which never meets the generator conditions;
        - ``"sticky"``: states are left with probability about 1e-2 to 1e-17;
        - ``"nearly_decomposable"``: two groups of states, with such probabilities between them.
    min_states, max_states : int
        Bounds on the number of states.
    meets_conditions : bool, optional
        Draw only models that do, or do not, meet the generator conditions.
    rewards : SearchStrategy
        Draws each reward, as an integer or a fraction.
    rescaled : bool
        Also scale the rewards by 1e±6, or shift them by 1e6.

    Returns
    -------
    SearchStrategy of Model

    Examples
    --------
    >>> from hypothesis import given, settings
    >>> from mbproof import strategies
    >>> @settings(max_examples=5, deadline=None)
    ... @given(strategies.models("positive", max_states=3))
    ... def test_no_zeros(model):
    ...     assert model.float_P.min() > 0
    >>> test_no_zeros()
    """
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise InputError(f"there are no {unknown[0]!r} models; choose from {', '.join(KINDS)}")
    if not 2 <= min_states <= max_states:
        raise InputError("state counts must satisfy 2 <= min_states <= max_states")
    impossible: dict[bool | None, set[Kind]] = {
        None: set(),
        True: {"periodic"},
        False: {"positive"} if max_states > 2 else {"positive", "sticky", "nearly_decomposable"},
    }
    possible = [kind for kind in kinds or KINDS if kind not in impossible[meets_conditions]]
    if not possible:
        raise InputError(f"no such model has meets_conditions={meets_conditions}")
    return _models(possible, min_states, max_states, meets_conditions, rewards, rescaled)


def thetas(limit: float = 800.0) -> st.SearchStrategy[float]:
    """Draw values of θ: ordinary ones, zero, and every scale from 1e-18 up.

    Parameters
    ----------
    limit : float
        The greatest size of θ.

    Returns
    -------
    SearchStrategy of float

    Examples
    --------
    >>> from hypothesis import given
    >>> from mbproof import strategies
    >>> @given(strategies.thetas(limit=2))
    ... def test_within_the_limit(theta):
    ...     assert abs(theta) <= 2
    >>> test_within_the_limit()
    """
    ordinary = min(limit, 5.0)
    powers = st.builds(
        lambda sign, digits, exponent: sign * min(limit, float(f"{digits}e{exponent}")),
        st.sampled_from([1, -1]),
        st.integers(1, 99),
        st.integers(-18, 1),
    )
    return st.one_of(
        st.floats(-ordinary, ordinary).map(lambda theta: round(theta, 6)),
        powers,
        st.floats(-limit, limit).map(lambda theta: float(int(theta))),
    )


def means(model: ModelLike, *, ends: bool = True) -> st.SearchStrategy[float]:
    """Draw means in a model's range: anywhere in it, and as near as 1e-15 to its ends.

    Parameters
    ----------
    model : Model or family
        Its mean must vary with θ.
    ends : bool
        Draw the ends themselves too.

    Returns
    -------
    SearchStrategy of float

    Examples
    --------
    >>> from hypothesis import given
    >>> from mbproof import strategies
    >>> @given(strategies.means(load("two_state"), ends=False))
    ... def test_inside(mean):
    ...     assert 0 < mean < 1
    >>> test_inside()
    """
    model = model_of(model)
    model.require_mean_varies()
    low, high = map(to_float, model.mean_range)
    near = st.integers(2, 15).map(lambda digits: 10.0**-digits * (high - low))
    inside = st.one_of(
        st.integers(1, 999).map(lambda share: low + share / 1000 * (high - low)),
        near.map(lambda distance: low + distance),
        near.map(lambda distance: high - distance),
    ).filter(lambda mean: low < mean < high)
    return st.one_of(inside, st.sampled_from([low, high])) if ends else inside


@st.composite
def bandit_instances(
    draw: st.DrawFn,
    families: st.SearchStrategy[Model] | None = None,
    *,
    min_arms: int = 2,
    max_arms: int = 6,
    ends: bool = False,
    ties: bool = False,
    least_gap: float = 1e-6,
) -> BanditInstance:
    """Draw bandit instances, with the arms in any order.

    Parameters
    ----------
    families : SearchStrategy of Model, optional
        By default, any model that meets the generator conditions.
    min_arms, max_arms : int
        Bounds on the number of arms.
    ends : bool
        Allow means at the ends of the range, where an estimate can be but no real arm's mean is.
    ties : bool
        Allow several arms to share the best mean.
    least_gap : float
        Otherwise the best arm leads by about this share of the mean range, or more.

    Returns
    -------
    SearchStrategy of BanditInstance

    Examples
    --------
    >>> from hypothesis import given, settings
    >>> from mbproof import strategies
    >>> @settings(max_examples=5, deadline=None)
    ... @given(strategies.bandit_instances(max_arms=3))
    ... def test_one_best_arm(instance):
    ...     assert instance.means.count(max(instance.means)) == 1
    >>> test_one_best_arm()
    """
    if not (2 <= min_arms <= max_arms and 0 < least_gap <= 0.25):
        raise InputError("need 2 <= min_arms <= max_arms and 0 < least_gap <= 1/4")
    model = draw(models(meets_conditions=True) if families is None else families)
    low, high = map(to_float, model.mean_range)
    gap = least_gap * (high - low)
    best = draw(means(model, ends=ends).filter(lambda mean: mean > low + 2 * gap))
    rival = st.one_of(
        means(model, ends=ends).map(
            lambda mean: low + (best - gap - low) * ((mean - low) / (high - low))
        ),
        st.sampled_from([1, 2, 10, 1000]).map(lambda multiple: best - multiple * gap),
    ).filter(lambda mean: low < mean < best or (ends and mean == low))
    rivals = st.lists(
        rival | st.just(best) if ties else rival, min_size=min_arms - 1, max_size=max_arms - 1
    )
    return BanditInstance(model, tuple(draw(st.permutations([best, *draw(rivals)]))))


@st.composite
def _models(
    draw: st.DrawFn,
    kinds: Sequence[Kind],
    min_states: int,
    max_states: int,
    meets_conditions: bool | None,
    rewards: st.SearchStrategy[int | Fraction],
    rescaled: bool,
) -> Model:
    kind = draw(st.sampled_from(kinds))
    size = draw(st.integers(min_states, max_states))
    f = draw(st.lists(rewards, min_size=size, max_size=size).filter(lambda f: len(set(f)) > 1))
    edges = draw(_edges(kind, size, meets_conditions))
    if meets_conditions:
        for end in (min(f), max(f)):
            hub = f.index(end)
            edges |= {(x, hub) for x in range(size)}
            edges |= {(hub, y) for y in range(size) if f[y] == end}
    rare, border = Fraction(1), size
    if kind in ("sticky", "nearly_decomposable"):
        rare, border = draw(_RARE), draw(st.integers(1, size - 1))
    groups = range(size) if kind == "sticky" else [x < border for x in range(size)]
    weights = [[Fraction(0)] * size for _ in range(size)]
    for x, y in sorted(edges):
        weights[x][y] = draw(_COUNTS) * (Fraction(1) if groups[x] == groups[y] else rare)
    if rescaled:
        scale, shift = draw(_RESCALINGS)
        f = [reward * scale + shift for reward in f]
    model = Model([[weight / sum(row) for weight in row] for row in weights], f)
    assume(meets_conditions in (None, model.meets_conditions))
    return model


@st.composite
def _edges(
    draw: st.DrawFn, kind: Kind, size: int, meets_conditions: bool | None
) -> set[tuple[int, int]]:
    """The steps of an irreducible chain."""
    pairs = [(x, y) for x in range(size) for y in range(size)]
    has_rare_steps = kind in ("sticky", "nearly_decomposable")
    if kind == "positive" or (
        has_rare_steps and meets_conditions is not False and draw(st.booleans())
    ):
        return set(pairs)
    order = draw(st.permutations(range(size)))
    edges = set(zip(order, [*order[1:], order[0]], strict=True))
    if kind == "periodic":
        period = draw(st.integers(2, size))
        phase = {state: place % period for place, state in enumerate(order)}
        pairs = [(x, y) for x, y in pairs if phase[y] == (phase[x] + 1) % period]
        # A walk through the states in order, closed through whichever phases are still to come.
        walk = [*order, *order[size % period or period : period], order[0]]
        edges = set(pairwise(walk))
    if has_rare_steps:
        edges |= {(x, x) for x in range(size)}
    return edges | {pair for pair in pairs if draw(st.booleans())}
