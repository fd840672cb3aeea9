"""Auditing a log, beside replaying it by nested bisection, in plain Python and on the precise tier.

A baseline too slow to finish is timed on evenly spaced pulls, and the time scaled to all of them.
The baselines read no file, test no fit and weigh no answer.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.nested_bisection import fill_weights
from benchmarks.timing import Row, best_time
from mbproof import Family, Model, PreciseFamily, TrackAndStop, audit_trace, load
from mbproof.bandit import reference
from tests.bandit_arms import CHANNEL, arms_of, members, play
from tests.textbook_bandit import Textbook, TwoStates

Pairs = list[tuple[int, int]]
DELTA = 1e-3


def logged(model: Model, means: list[float], pulls: int, stem: Path) -> Pairs:
    """Writes one run as a trace and as a CSV file."""
    trace = stem.with_suffix(".jsonl")
    run = TrackAndStop(
        Family(model), len(means), DELTA, trust_generator=True, max_pulls=pulls, trace=trace
    )
    play(run, arms_of(members(model, means), f=model.float_f))
    lines = map(json.loads, trace.read_text().splitlines()[1:-1])
    pairs = [(line["arm"], line["reward"]) for line in lines]
    body = "".join(f'"{t}",{arm + 1},{reward}\n' for t, (arm, reward) in enumerate(pairs, 1))
    stem.with_suffix(".csv").write_text('"","arm","reward"\n' + body)
    return pairs


def scaled(decide: Callable[[list[list[int]]], object], pairs: Pairs, samples: int) -> float:
    """The time to decide after every pull, from that after `samples` of them."""
    arms = range(max(arm for arm, _ in pairs) + 1)
    times = np.linspace(len(pairs) / samples, len(pairs), samples).astype(int)
    histories = [[[r for a, r in pairs[:time] if a == arm] for arm in arms] for time in times]
    steps = [decide(history) for history in histories]
    return best_time(lambda: [step() for step in steps], repeats=1) * len(pairs) / samples


def textbook_step(history: list[list[int]]) -> Callable[[], object]:
    code = Textbook(TwoStates(0.3, 0.4), DELTA)
    state = (*code.state(history), sum(map(len, history)))
    return lambda: (code.stops(*state), code.choose(*state))


def precise_step(family: PreciseFamily, history: list[list[int]]) -> Callable[[], object]:
    pulls, totals = list(map(len, history)), [sum(rewards[1:]) for rewards in history]
    return lambda: reference.precise_allocation(
        family, reference.state_of(family, pulls, totals).means
    )


def bisection_step(history: list[list[int]]) -> Callable[[], object]:
    means = np.array([np.mean(rewards[1:]) for rewards in history])
    fill_weights(means, np.empty(len(means)))
    return partial(fill_weights, means, np.empty(len(means)))


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        stem, python = Path(name) / "channel", "plain Python (scaled)"
        table, trace = stem.with_suffix(".csv"), stem.with_suffix(".jsonl")
        pairs = logged(CHANNEL, [0.5, 0.48, 0.47], 100_000, stem)
        plain, task = scaled(textbook_step, pairs, 60), f"audit {len(pairs):,} pulls"
        audit = partial(audit_trace, model=CHANNEL, delta=DELTA, unfinished=True)
        for form, log in (("as pairs", pairs), ("in a CSV file", table), ("in a trace", trace)):
            yield Row(f"{task} {form}", python, best_time(partial(audit, log)), plain)
        command = [sys.executable, "-m", "mbproof", "audit", table, "--delta", str(DELTA)]
        command += ["--matrix", "0.7 0.3; 0.4 0.6", "--unfinished"]
        whole = best_time(partial(subprocess.run, command, check=True, capture_output=True), 2, 30)
        yield Row(f"{task} in a CSV file, whole command", python, whole, plain)

        short = logged(CHANNEL, [0.9, 0.2, 0.1], 1000, Path(name) / "short")
        ours = best_time(partial(audit, short))
        yield Row(f"audit {len(short):,} pulls", python, ours, scaled(textbook_step, short, 20))

        coins, stem = load("bernoulli"), Path(name) / "coins"
        pairs = logged(coins, [0.5, 0.48, 0.47, 0.45], 100_000, stem)
        yield Row(
            f"audit {len(pairs):,} pulls of 4 Bernoulli arms in a CSV file",
            "compiled nested bisection (scaled)",
            best_time(partial(audit, stem.with_suffix(".csv"), model=coins)),
            scaled(bisection_step, pairs, 40),
        )

        chain = Model(np.random.default_rng(0).integers(1, 9, (10, 10)), normalize=True)
        stem = Path(name) / "chain"
        pairs = logged(chain, [5.0, 4.95, 4.9], 100_000, stem)
        yield Row(
            f"audit {len(pairs):,} pulls of 10-state arms in a CSV file",
            "the precise tier at 15 digits (scaled)",
            best_time(partial(audit, stem.with_suffix(".csv"), model=chain)),
            scaled(partial(precise_step, PreciseFamily(chain, 15)), pairs, 5),
        )
