"""Upper bounds on R(x, y) = sup over θ of log v_θ(y)/v_θ(x) that need no eigenvector."""

import numpy as np
from flint import arb

from mbproof.bounds.enclosure import Enclosure, float_above, float_below
from mbproof.bounds.ratio.floats import logarithms, relative_error
from mbproof.bounds.ratio.scaled import PADDING, Floats, HalfLine, WorkBudget, padded
from mbproof.model import Model
from mbproof.model.numbers import to_ball

# Rows are compared in pairs until this many entries have been read.
_PAIR_WORK = 60_000_000


def ratio_caps(model: Model) -> Floats:
    """[x, y]: an upper bound on R(x, y), which may be inf where the generator conditions fail."""
    least, greatest = _log_entries(model)
    caps = _row_ratios(least, greatest)
    if model.meets_conditions and not model.is_positive:
        lines = (HalfLine(model, sign, WorkBudget(0)) for sign in (1, -1))
        caps = np.fmin(caps, np.maximum(*(_path_bound(line, least) for line in lines)))
    caps[np.isnan(caps)] = np.inf
    np.fill_diagonal(caps, 0)
    return caps


def _log_entries(model: Model) -> tuple[Floats, Floats]:
    """Bounds on log P, which are −inf at its zeros."""
    is_normal = model.float_P > 1e-300
    logs = logarithms(np.where(is_normal, model.float_P, 1))
    error = relative_error(model.size)
    least, greatest = padded(logs - error, -1), padded(logs + error, 1)
    for x, y in np.argwhere(model.support & ~is_normal).tolist():
        log = Enclosure.of(to_ball(model.exact_P[x][y]).log() * arb(1, 2 * PADDING))
        least[x, y], greatest[x, y] = log.lower, log.upper
    least[~model.support] = greatest[~model.support] = -np.inf
    return least, greatest


def _row_ratios(least: Floats, greatest: Floats) -> Floats:
    """v(y)/v(x) ≤ max over z of P(y,z)/P(x,z), as ρv is P times a positive vector.

    Every pair is bounded through a typical row, then the rows farthest from it pair by pair.
    A z that neither row reaches gives NaN, which `fmax` passes over.
    """
    typical = np.where(np.isfinite(least), least, 0).mean(axis=0)
    rises = padded((greatest - typical).max(axis=1), 1)
    falls = padded((typical - least).max(axis=1), 1)
    caps: Floats = falls[:, None] + rises
    for x in np.argsort(-(rises + falls), kind="stable")[: _PAIR_WORK // (2 * least.size)]:
        caps[x] = np.fmax.reduce(greatest - least[x], axis=1)
        caps[:, x] = np.fmax.reduce(greatest[x] - least, axis=1)
    return caps


def _path_bound(line: HalfLine, least: Floats) -> Floats:
    """A bound on one half-line for a chain with zeros, through a hub in the extreme set S.

    The root ρ of T_t lies in [r, 1], where r is the least row sum of P within S. Each step gives
    v(z) ≤ v(x)/T_t(x, z). Steps into S keep their weight, and lead from any state to the hub. Once
    t passes t₁, the steps that miss S weigh under r/2, so max v ≤ (2/r) max over S of v. Until
    then, paths from the hub reach every state at weights no less than those at t₁.
    """
    size, extreme = len(least), list(line.extreme_states)
    hub, costs = extreme[0], -least
    into_extreme = np.full_like(costs, np.inf)
    into_extreme[:, extreme] = costs[:, extreme]
    to_hub = _distances(into_extreme.T, hub)
    within = np.ix_(extreme, extreme)
    sums = line.model.float_P[within].sum(axis=1) * (1 - relative_error(size))
    log_sums = np.where(sums > 1e-280, padded(logarithms(sums), -1), least[within].max(axis=1))
    log_half_r = float_below(float(log_sums.min()) - arb.const_log2())
    far = -log_half_r + _distances(into_extreme, hub)[extreme].max()

    deficits = [to_ball(deficit) for deficit in line.deficits]
    reach = _time_to_fade(line, deficits, log_half_r)
    tolls = np.array([float_above(reach * deficit) for deficit in deficits])
    # Paths bound the weighted vector, whose largest entry is at least ρ·max v. So the last state
    # pays no toll, and the first step's factor ρ cancels. The hub's own entry, which needs
    # no step, gives 1/ρ, and `far` exceeds that.
    near = _distances(costs + tolls[:, None], hub).max()
    bound = (to_hub + max(near, far)) * (1 + size * PADDING) + PADDING
    return np.repeat(bound[:, None], size, axis=1)


def _time_to_fade(line: HalfLine, deficits: list[arb], log_level: float) -> arb:
    """A t from which, in each row of T_t, the steps that miss S weigh at most exp(`log_level`)."""
    others = np.setdiff1d(np.arange(len(deficits)), line.extreme_states)
    smallest = min(deficits[x].lower() for x in others)
    if not smallest > 0:
        return arb.pos_inf()
    # Rows of P sum to 1, so this t is enough; halve it while the sums themselves allow.
    time: arb = (-arb(log_level) / smallest).upper()
    steps = line.model.float_P[:, others]
    level = float_below(arb(log_level).exp()) * (1 - 1e-9) - 1e-300
    for _ in range(40):
        weights = [float((-time / 2 * deficits[x]).exp().upper()) for x in others]
        if not (steps @ np.array(weights)).max() < level:
            break
        time /= 2
    return time


def _distances(costs: Floats, source: int) -> Floats:
    """Dijkstra's shortest paths on a dense matrix of non-negative costs."""
    distances = np.full(len(costs), np.inf)
    distances[source] = 0
    is_open = np.ones(len(costs), dtype=bool)
    for _ in costs:
        x = int(np.argmin(np.where(is_open, distances, np.inf)))
        is_open[x] = False
        distances = np.minimum(distances, distances[x] + costs[x])
    return distances
