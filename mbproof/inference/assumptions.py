"""Tests of an arm's order and of drift, which may be repeated as the data grow.

Evidence is the log of a ratio: the probability that a richer forecaster gave to the steps, over
the most that any chain of the order gives them. Under such a chain, it ever passes log(1/α) with
chance at most α.
"""

import math
from collections.abc import Iterator
from functools import reduce
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mbproof.inference.certificates.rounding import Floats, Mask
from mbproof.inference.chain import UnknownChain
from mbproof.inference.counting import GAP, Codes, Counts, count_until, windows, without_gaps

TEST_SHARE = 0.05  # of an arm's δ, for each of the two tests
HIGHEST_ORDER = 5  # that is tried unasked

_CHANGES_PER_OCTAVE = 16
_MAX_RUN_CELLS = 2**13  # limits how far back the test of order looks
_MAX_BLOCKS, _MAX_BLOCK_CELLS, _SHORTEST_BLOCK = 1024, 2**18, 16
_SMALL_LOG_GAMMAS = np.array([0.0, *(math.lgamma(k / 2) for k in range(1, 64))])


def split_delta(delta: float, arms: int) -> tuple[float, float]:
    """The chance of error of each arm's interval, and that of a false alarm in each test."""
    return (1 - 2 * TEST_SHARE) * delta / arms, TEST_SHARE * delta / arms


class Examination(NamedTuple):
    """One arm's steps, counted and tested at the order of `chain`."""

    chain: UnknownChain
    history: Counts  # the count table at each of many times, the last of which is the end
    order_evidence: float
    drift_evidence: float
    threshold: float
    change: int | None  # if it drifts, the position in the codes where it changes most clearly
    changes_often: bool  # whether many changes explain the steps better than one

    @property
    def drifts(self) -> bool:
        return self.change is not None

    @property
    def passes(self) -> bool:
        return max(self.order_evidence, self.drift_evidence) < self.threshold


def find_order(chain: UnknownChain, codes: Codes, level: float) -> list[Examination]:
    """Examine rising orders, until one passes, or the arm drifts, or the limit is reached."""
    tried = [examine(chain, codes, level)]
    for order in range(chain.order + 1, HIGHEST_ORDER + 1):
        if tried[-1].passes or tried[-1].drifts or not chain.supports(order):
            break
        tried.append(examine(chain.at_order(order), codes, level))
    return tried


def examine(chain: UnknownChain, codes: Codes, level: float) -> Examination:
    """Test the order and for drift, each with chance `level` of ever raising a false alarm."""
    most_blocks = min(_MAX_BLOCKS, _MAX_BLOCK_CELLS // chain.next_states.size)
    block = max(1 << (len(codes) // most_blocks).bit_length(), _SHORTEST_BLOCK)
    changes = _change_points(len(codes))
    times = np.unique(np.r_[0, changes, np.arange(block, len(codes), block), len(codes)])
    history = count_until(chain, codes, times.tolist())

    order_evidence = _memory_evidence(chain, codes)

    # Half of the prior is on one change, and half on blocks of time of each length.
    before = history[np.searchsorted(times, changes)]
    by_change = _evidence_against_rest(before, history[-1], chain)
    weights = _log_weight(np.log2(changes) // 1) - math.log(_CHANGES_PER_OCTAVE)
    blocks, ends = {}, history[(times % block == 0) & (times < len(codes))]
    while block < len(codes):
        blocks[block] = np.diff(np.concatenate([ends, history[-1:]]), axis=0)
        block, ends = 2 * block, ends[::2]
    by_length = {
        length: evidence + _log_weight(math.log2(length))
        for length, evidence in zip(blocks, _block_evidence([*blocks.values()], chain), strict=True)
    }
    once, often = (np.logaddexp.reduce(t) for t in (by_change + weights, [*by_length.values()]))
    drift_evidence = float(np.logaddexp(once, often)) if len(changes) else 0.0

    # Drift can mimic a longer memory and the reverse, so the stronger evidence names the fault.
    threshold, change = -math.log(level), None
    if drift_evidence >= max(threshold, order_evidence):
        if often > once:
            block = max(by_length, key=by_length.__getitem__)
            odd = int(_evidence_against_rest(blocks[block], history[-1], chain).argmax())
            start, stop, after = (odd - 1) * block, (odd + 1) * block, blocks[block][odd]
        else:
            best = int(by_change.argmax())
            start, stop = np.r_[0, changes, len(codes)][[best, best + 2]].tolist()
            after = history[-1] - before[best]
        change = _locate_change(chain, codes[:stop], start, history[-1] - after, after)
    evidences = order_evidence, drift_evidence
    return Examination(chain, history, *evidences, threshold, change, bool(often > once))


def _memory_evidence(chain: UnknownChain, codes: Codes) -> float:
    """Evidence that states before the context matter. Each further one has half of the weight."""
    size = len(chain.states)
    length = max(int(math.log(_MAX_RUN_CELLS, size + 1)), chain.order + 2)
    padded = np.r_[np.full(length, GAP, np.int8), codes]  # so that shorter runs are all counted
    (runs,) = windows(padded, size, length, [0, len(padded)])
    terms = []
    while runs.ndim > chain.order + 1:
        by_past = without_gaps(runs).reshape(-1, size**chain.order, size)[:, chain.context_codes]
        terms.append(log_evidence(by_past, chain.next_states))
        runs = runs.sum(axis=0)
    return float(reduce(lambda longer, one: np.logaddexp(longer, one) - math.log(2), terms))


def _block_evidence(partitions: list[Counts], chain: UnknownChain) -> Iterator[float]:
    """Evidence that all blocks differ, that good and bad spells last, or that one block is odd.

    There is one value for each partition of the same steps into blocks.
    """
    if not partitions:
        return
    allowed, whole, blocks = chain.next_states, partitions[-1].sum(0), np.concatenate(partitions)
    edges = [*pairwise(accumulate(map(len, partitions), initial=0))]
    ranks = np.unique(np.array(chain.rewards, float), return_inverse=True)[1]
    steps, scores = np.einsum("bxy->b", blocks), np.einsum("bxy,y->b", blocks, ranks)
    after_high = [_after_high_reward(blocks[a:b], steps[a:b], scores[a:b]) for a, b in edges]
    spells = _evidence_against_rest(np.array(after_high), whole, chain)
    forecasts, fit = _log_forecasts(_with_rest(blocks, whole), allowed), _log_fit(whole)
    odd, rank = forecasts.sum(axis=(1, 2)) - fit, np.arange(1, len(blocks) + 1)
    costs = np.log(rank * (rank + 1))
    for (a, b), spell in zip(edges, spells, strict=True):
        all_differ = forecasts[a:b, 0].ravel().sum() - fit
        terms = np.concatenate([[all_differ, spell], odd[a:b] - costs[: b - a]])
        yield float(np.logaddexp.reduce(terms)) - math.log(3)


def _with_rest(parts: Counts, whole: Counts) -> Counts:
    return np.stack([parts, whole - parts], axis=1)


def _evidence_against_rest(parts: Counts, whole: Counts, chain: UnknownChain) -> Floats:
    forecasts = _log_forecasts(_with_rest(parts, whole), chain.next_states)
    return np.asarray(forecasts.sum(axis=(1, 2)) - _log_fit(whole))


def log_evidence(tables: Counts, allowed: Mask) -> Floats:
    """Evidence that the count tables along axis −3 come from different chains."""
    forecast = _log_forecasts(tables, allowed).sum(axis=(-2, -1))
    return np.asarray(forecast - _log_fit(tables.sum(axis=-3)))


def _log_forecasts(tables: Counts, allowed: Mask) -> Floats:
    """The log probability of each row's steps, under a Dirichlet(½) prior on the allowed ones."""
    choices, totals = allowed.sum(axis=1), np.einsum("...y->...", tables)
    cells = _log_gamma_of_half(2 * tables + 1) - _SMALL_LOG_GAMMAS[1]
    rows = _log_gamma_of_half(2 * totals + choices) - _SMALL_LOG_GAMMAS[choices]
    return np.asarray(cells.sum(axis=-1) - rows)


def _log_fit(table: Counts) -> Floats:
    """The greatest log probability that any chain gives the steps."""
    shares = np.maximum(table, 1) / np.maximum(table.sum(axis=-1, keepdims=True), 1)
    return np.asarray((table * np.log(shares)).sum(axis=(-2, -1)))


def _log_gamma_of_half(doubled: Counts) -> Floats:
    """log Γ(k/2) by a table and Stirling's series, as importing SciPy would take longer."""
    result = _SMALL_LOG_GAMMAS.take(doubled, mode="clip")
    is_large = doubled >= len(_SMALL_LOG_GAMMAS)
    x = doubled[is_large] / 2
    series = (1 / 12 - (1 / 360 - 1 / (1260 * x * x)) / (x * x)) / x
    result[is_large] = (x - 0.5) * np.log(x) - x + math.log(2 * math.pi) / 2 + series
    return result


def _change_points(length: int) -> NDArray[np.int64]:
    """The positions at which a single change is looked for; they do not depend on `length`."""
    octaves = np.arange(max(length.bit_length() - 4, 0))[:, None]
    points = (np.arange(_CHANGES_PER_OCTAVE, 2 * _CHANGES_PER_OCTAVE) << octaves).ravel()
    return np.asarray(points[points < length])


def _log_weight(octave: Any) -> Any:
    """A prior on the octaves from 4 up, which sums to a half."""
    return np.log(4 / ((octave + 4) * (octave + 5)))


def _locate_change(
    chain: UnknownChain, codes: Codes, start: int, before: Counts, after: Counts
) -> int:
    """The position from `start` on that best parts steps like `before` from steps like `after`."""
    size, start = len(chain.states), max(start, chain.order)
    earlier, later = (
        np.log((t + 0.5) / (t + 0.5).sum(axis=1, keepdims=True)) for t in (before, after)
    )
    scores = np.zeros((size**chain.order, size))
    scores[chain.context_codes] = earlier - later
    run = [codes[start - lag : len(codes) - lag] for lag in range(chain.order, -1, -1)]
    counted = np.flatnonzero(np.min(run, axis=0) > GAP)
    if not len(counted):
        return start
    gains = scores.reshape((size,) * len(run))[*(states[counted] for states in run)]
    return start + int(counted[np.r_[0, gains[:-1].cumsum()].argmax()])


def _after_high_reward(blocks: Counts, steps: Counts, scores: Counts) -> Counts:
    """The count table of the blocks that follow a block of above-average reward.

    Slow hidden regimes show here long before they pay for a table for each block.
    """
    is_high = scores * steps.cumsum().astype(float) > scores.cumsum().astype(float) * steps
    return np.asarray(np.einsum("b,bxy->xy", is_high[:-1], blocks[1:]))
