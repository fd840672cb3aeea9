"""Our interval for the mean of an unknown chain, with the model as that chain."""

from fractions import Fraction
from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from mbproof.inference.assumptions import examine
from mbproof.inference.chain import MAX_STATES, UnknownChain
from mbproof.inference.counting import count_until
from mbproof.model.numbers import to_ball
from mbproof.report.numbers import number_text
from mbproof.report.verdict import Verdict
from mbproof.verify.case import WORK_A_CLAIM, Case, NotApplicable, shared
from mbproof.verify.claim import Judgement, Measurements, Origin, claim
from mbproof.verify.claims.adversary import events_hold, extreme_means
from mbproof.verify.claims.monte_carlo import judge_frequency, walks

_DELTA = 0.25
_LOOKS = (10, 30, 100, 300, 1000, 3000)
_LEAST_RUNS, _RUNS = 60, 200
_FLOAT_MARGIN = 1e-6  # the search's own means are not rigorous


@shared
def _paths(case: Case) -> tuple[UnknownChain, NDArray[np.int8]]:
    """The model's states and zeros, with rewards scaled to [0, 1], and paths from every state."""
    model = case.model
    if model.size > MAX_STATES:
        raise NotApplicable(f"the interval takes up to {MAX_STATES} states")
    affordable = WORK_A_CLAIM * case.effort / (len(_LOOKS) * (0.3 + 0.004 * model.size**3))
    if affordable < _LEAST_RUNS:
        raise case.over_budget(f"this check on {model.size} states")
    runs = int(np.clip(_RUNS * case.effort, _LEAST_RUNS, affordable))
    paths = list(islice(walks(case, runs), _LOOKS[-1] + 1))
    least, greatest = model.reward_range
    rewards = [float(to_ball(f - least) / to_ball(greatest - least)) for f in model.exact_f]
    return UnknownChain(rewards, allowed=model.support), np.array(paths, np.int8).T.copy()


def _stated_ends(case: Case, counts: NDArray[np.int64]) -> NDArray[np.float64]:
    lower, upper, estimate, _ = _paths(case)[0].bounds(counts, _DELTA)
    changes = (float(case.stated.constant) - 1) * (np.array([lower, upper]) - estimate)
    return np.asarray(np.array([lower, upper]) + changes)


def _tables(chain: UnknownChain, path: NDArray[np.int8]) -> NDArray[np.int64]:
    return count_until(chain, path, [steps + 1 for steps in _LOOKS])


@claim(
    "interval-coverage",
    "The interval for an unknown chain ever misses its mean with probability at most δ",
    Origin.OURS,
    title="Coverage of the interval for an unknown chain",
)
def coverage(case: Case) -> Judgement:
    r"""The interval of `mean_interval` is a function of the transition counts, the rewards and
    the allowed steps alone. From any start, the probability that it misses the stationary mean
    at any time is at most $\delta$. The manual has the proof.
    """
    chain, paths = _paths(case)
    least, greatest = case.model.reward_range
    mean = float((case.member(Fraction(0)).mean - to_ball(least)) / to_ball(greatest - least))
    lower, upper = _stated_ends(case, np.array([_tables(chain, path) for path in paths]))
    misses = int(((lower > mean) | (upper < mean)).any(axis=1).sum())
    scope = f"with δ = {_DELTA}, at {len(_LOOKS)} times up to {_LOOKS[-1]:,} transitions"
    return judge_frequency(misses, misses, len(paths), _DELTA, "missed the mean", scope)


@claim(
    "interval-certificate",
    "The interval holds the mean of every chain that its two bets have not beaten",
    Origin.OURS,
    title="The certificates of the interval",
)
def certificate(case: Case) -> Judgement:
    r"""Two bets are made against each chain $P'$ on the allowed steps: one row by row, and one on
    all rows together. Whatever the counts, if neither bet has multiplied its wealth by its
    threshold, then the stationary mean of $P'$ lies in the interval.
    """
    chain, paths = _paths(case)
    rewards, random = np.array(chain.rewards, float), np.random.default_rng(case.seed)
    tables, generations = _tables(chain, paths[0])[1::2], int(40 + 60 * case.effort)
    rows = []
    for counts, (lower, upper) in zip(tables, _stated_ends(case, tables).T, strict=True):
        known = {"counts": counts, "rewards": rewards, "allowed": chain.allowed}
        is_admitted = partial(events_hold, **known, delta=_DELTA)
        low, high = extreme_means(is_admitted, **known, random=random, generations=generations)
        if low < lower - _FLOAT_MARGIN or high > upper + _FLOAT_MARGIN:
            found = f"[{number_text(low)}, {number_text(high)}]"
            return Judgement(
                Verdict.REFUTED,
                f"after {counts.sum():,} transitions, with rewards scaled to [0, 1], unbeaten "
                f"chains span {found}, beyond [{number_text(lower)}, {number_text(upper)}]",
            )
        if low > high + _FLOAT_MARGIN:
            return Judgement(Verdict.UNDECIDED, "the search found no chain that was not beaten")
        rows.append((int(counts.sum()), float(np.clip((high - low) / (upper - lower), 0, 1))))
    share = max(row[1] for row in rows)
    return Judgement(
        Verdict.EVIDENCE,
        f"at {len(rows)} times on one path, a global search among unbeaten chains found none "
        f"outside the interval; their means span up to {share:.0%} of it",
        f"{number_text(share, 2)} of the width",
        Measurements(("transitions", "share of the width"), tuple(rows)),
    )


@claim(
    "interval-tests",
    "The tests of order and drift each raise a false alarm with probability at most α",
    Origin.OURS,
    title="False alarms in the tests of order and drift",
)
def false_alarms(case: Case) -> Judgement:
    r"""Each test divides the probability that a Dirichlet mixture gave to the transitions by the
    greatest that a first-order chain gives them. Under any such chain, the probability that this
    ratio ever reaches $1/\alpha$ is at most $\alpha$.
    """
    (chain, paths), level, looks = _paths(case), _DELTA / 2, _LOOKS[1::2]
    alarms = 0
    for path in paths:
        tests = (examine(chain, path[: steps + 1], level) for steps in looks)
        alarms += any(
            max(test.order_evidence, test.drift_evidence) >= test.threshold * case.stated.threshold
            for test in tests
        )
    scope = f"with α = {level} for each, at {len(looks)} times up to {looks[-1]:,} transitions"
    return judge_frequency(alarms, alarms, len(paths), 2 * level, "raised an alarm", scope)
