"""The tables on `BestArm` and on the safe default: python -m benchmarks.unknown_chains [RUNS]

With the default 1,000 runs of each case, this takes a few minutes on one core.
"""

import math
import random
import sys
from collections import Counter
from collections.abc import Sequence

from benchmarks.error_rates import SAVINGS, show
from mbproof import TrackAndStop, load, make_rule, simulate, simulate_rules

CHANNEL = load("two_state", parameters={"p": "3/10", "q": "2/5"})
# Each arm's chances of leaving state 0 and state 1. Arm 0 is the best.
STICKY = [(0.012, 0.008), (0.01, 0.01)]
MEMBERS = [(0.5, 2 / 9), (0.3, 0.4)]


def live_run(arms: Sequence[tuple[float, float]], seed: int, **options: object) -> TrackAndStop:
    run, uniform = TrackAndStop(CHANNEL, len(arms), 0.05, **options), random.Random(seed).random
    states = [int(uniform() < p / (p + q)) for p, q in arms]
    while not run.done:
        arm = run.next_arm()
        states[arm] ^= uniform() < arms[arm][states[arm]]
        run.observe(arm, states[arm])
    return run


def main(runs: int) -> None:
    show("model", "means", "paper", "intervals", "ratio", "wrong")
    for name, means in SAVINGS.items():
        rules = [make_rule(load(name), 0.1, threshold=kind) for kind in ("paper", "intervals")]
        both = paper, ours = simulate_rules(load(name), rules, means, runs)
        ratio = paper.mean_stopping_time / ours.mean_stopping_time
        residuals = paper.stopping_times - ratio * ours.stopping_times  # the delta method
        error = residuals.std(ddof=1) / math.sqrt(runs) / ours.mean_stopping_time
        times = (f"{one.mean_stopping_time:,.0f} ± {one.standard_error:.0f}" for one in both)
        show(f"`{name}`", means, *times, f"{ratio:.2f} ± {error:.2f}", ours.errors)

    chains = [[[1 - p, p], [q, 1 - q]] for p, q in STICKY]
    found = simulate(chains=chains, delta=0.05, runs=runs)
    print(f"BestArm, sticky: {found.errors} wrong, after {found.mean_stopping_time:,.0f} pulls")

    outcomes = ("right", "wrong", "misfit", "unconfirmed")
    show("arms", "threshold", "`trust_generator`", *outcomes, "mean pulls")
    for name, arms in (("sticky", STICKY), ("members", MEMBERS)):
        for threshold in ("paper", "mixture"):
            for trust in (True, False):
                counts, pulls = Counter[str](), 0
                for seed in range(runs):
                    run = live_run(arms, seed, threshold=threshold, trust_generator=trust)
                    counts[{0: "right", 1: "wrong"}.get(run.best_arm, run.conclusion.outcome)] += 1
                    pulls += run.time
                cells = (f"{counts[outcome]:,}" for outcome in outcomes)
                show(name, threshold, trust, *cells, f"{pulls / runs:,.0f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
