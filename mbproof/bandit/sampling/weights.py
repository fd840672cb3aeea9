"""w* at the empirical means, read off the table of KL rates, and the arm furthest behind it.

For each rival b of the leader a the unknown is the share u_b = w_b/(w_a + w_b), which puts the
pooled mean at m_b = μ_a − u_b (μ_a − μ_b). At w* the costs D(μ_a‖m_b) + (w_b/w_a) D(μ_b‖m_b) are
equal and the ratios D(μ_a‖m_b)/D(μ_b‖m_b) sum to 1. For Gaussian arms a cost is linear in its
share, and the shares fall as the squared gaps; so Newton's method on all shares at once, started
from the last solution rescaled by the gaps, needs a step or two.
"""

import math

import numpy as np

from mbproof.bandit.arms.divergence import INVERSE_WIDTH, pooled_divergences
from mbproof.bandit.compiling import OPTIONS, Floats, Records, helper, inlined
from mbproof.numeric.jit import jit

# The search's record of a rival b.
_SEARCH = np.dtype(
    [
        ("share", np.float64),  # w_b / (w_a + w_b)
        ("pooled_cell", np.int64),  # the cell that held m_b last
        ("nearness", np.float64),  # (least gap / this arm's gap)²
        ("shape", np.float64),  # share / nearness: nearly constant from one pull to the next
        ("cost", np.float64),  # D(μ_a‖m_b) + (w_b / w_a) D(μ_b‖m_b); the leader's is 1/(w_a T*)
        ("share_per_cost", np.float64),
        ("bend", np.float64),  # how fast the equations leave their tangent, per unit of share
        ("weight", np.float64),
    ]
)
TIE = 1e-10  # values of w* − N/t this close are tied, and the lowest arm wins
_CONVERGED = 1e-12
_NEWTON_STEPS = 12
_TRUSTED = 1e-2  # a larger error estimate is no bound


def new_search(arms: int) -> Records:
    search = np.zeros(arms, _SEARCH)
    search["share"] = search["shape"] = 1 / (1 + math.sqrt(arms - 1))
    return search


@inlined
def _newton_step(cells: Floats, arms: Records, search: Records, leader: int) -> float:
    """Improve the shares, and return a generous estimate of the error left in the weights."""
    best = arms[leader]
    ratios = sensitivity = weighted_cost = 0.0
    for index in range(len(arms)):
        if index == leader:
            continue
        arm = search[index]
        share, rest, gap = arm.share, 1 - arm.share, best.mean - arms[index].mean
        inverse_spread = 1 / (share * rest)
        odds = share * share * inverse_spread
        above, below, curvature, arm.pooled_cell = pooled_divergences(
            cells, best, arms[index], share, odds, arm.pooled_cell
        )
        inverse = 1 / below
        ratio, stiffness = above * inverse, curvature * gap * gap * inverse
        arm.cost = above + odds * below
        arm.share_per_cost = rest * rest * inverse
        ratio_per_cost = stiffness * (share + ratio * rest) * arm.share_per_cost
        arm.bend = inverse_spread + stiffness + gap * cells[arm.pooled_cell, INVERSE_WIDTH]
        ratios += ratio
        sensitivity += ratio_per_cost
        weighted_cost += ratio_per_cost * arm.cost
    # The square root of the ratios' sum is closer to linear than the sum is.
    cost = (weighted_cost + 2 * (math.sqrt(abs(ratios)) - ratios)) / sensitivity
    search[leader].cost, error = cost, 0.0
    for index in range(len(arms)):
        if index == leader:
            continue
        arm = search[index]
        change = (cost - arm.cost) * arm.share_per_cost
        error = max(error, (change * arm.bend) ** 2)
        arm.share = min(max(arm.share + change, arm.share / 16), (1 + arm.share) / 2)
    return error if math.isfinite(cost) else math.inf


@helper
def _bisect_shares(
    cells: Floats, arms: Records, search: Records, leader: int, nearest: int
) -> None:
    """Slow and sure: bisect on the nearest rival's share, and match the others' costs to its."""
    best = arms[leader]
    low, high = 0.0, 1.0
    for index in range(len(arms)):
        search[index].share = search[index].nearness / 2
    while high - low > 1e-14 * high:
        search[nearest].share = middle = (low + high) / 2
        ratios = cost = 0.0
        for turn in range(len(arms)):
            index = (nearest + turn) % len(arms)
            if index == leader:
                continue
            arm = search[index]
            # A cost is concave in the odds, so Newton's method converges from anywhere.
            for _ in range(200):
                odds = arm.share / (1 - arm.share)
                above, below, _, arm.pooled_cell = pooled_divergences(
                    cells, best, arms[index], arm.share, odds, arm.pooled_cell
                )
                if turn == 0:
                    search[leader].cost = cost = above + odds * below
                    break
                better = max((cost - above) / below, odds / 16)
                arm.share = better / (1 + better)
                if abs(better - odds) < 1e-11 * odds:
                    break
            ratios += above / below
        if ratios < 1:
            low = middle
        else:
            high = middle


@inlined
def _weigh(search: Records, leader: int) -> None:
    total = 0.0
    for index in range(len(search)):
        arm = search[index]
        arm.weight = 1.0 if index == leader else arm.share / (1 - arm.share)
        total += arm.weight
    scale = 1 / total
    for index in range(len(search)):
        search[index].weight *= scale


@inlined
def _furthest_behind(arms: Records, search: Records, time: int) -> tuple[int, float]:
    """The arm with the largest w − N/t, and its lead over the next."""
    per_pull = 1 / time
    first = second = -math.inf
    choice = 0
    for index in range(len(arms)):
        score = search[index].weight - arms[index].count * per_pull
        choice = index if score > first else choice
        first, second = max(first, score), max(second, min(first, score))
    if first - second <= TIE:
        for index in range(choice):
            if search[index].weight - arms[index].count * per_pull >= first - TIE:
                return index, 0.0
    return choice, first - second


@jit(**OPTIONS, forceinline=True)
def track(
    cells: Floats,
    arms: Records,
    search: Records,
    leader: int,
    nearest: int,
    time: int,
    allowed: float,
) -> int:
    """The arm that w* asks for; `nearest` has the second highest mean.

    The weights are refined until their error is within `allowed` and cannot change the choice.
    """
    top = arms[leader].mean
    least_gap = top - arms[nearest].mean
    if least_gap == 0:
        tied = 0
        for index in range(len(arms)):
            tied += arms[index].mean == top
        for index in range(len(arms)):
            search[index].weight = (arms[index].mean == top) / tied
        return _furthest_behind(arms, search, time)[0]

    for index in range(len(arms)):
        arm = search[index]
        arm.nearness = 1.0 if index == leader else (least_gap / (top - arms[index].mean)) ** 2
        arm.share = min(arm.shape * arm.nearness, (1 + arm.share) / 2)
    choice = steps = 0
    while True:
        steps += 1
        if steps <= _NEWTON_STEPS:
            error = _newton_step(cells, arms, search, leader)
        else:
            _bisect_shares(cells, arms, search, leader, nearest)
            error = 0.0
        if error < _TRUSTED:
            _weigh(search, leader)
            choice, lead = _furthest_behind(arms, search, time)
            if error < _CONVERGED or error < min(lead - TIE, allowed):
                break
    search[leader].share = search[nearest].share  # its start, should it lose the lead
    for index in range(len(arms)):
        search[index].shape = search[index].share / search[index].nearness
    return choice
