"""Tables of docs/measurements.md: python -m benchmarks.error_rates [RUNS]

Error rates on hard instances, the saving of the mixture threshold, and Garivier and Kaufmann's
table. With the default 100,000 runs an instance, this takes about a quarter of an hour on one core.
"""

import sys

from mbproof import Model, load, simulate
from mbproof.bandit.rule import make_rule
from mbproof.bandit.simulation import simulate_rules


def two_state(p: str, q: str) -> Model:
    return load("two_state", parameters={"p": p, "q": q})


# The model, the means, δ, a cap on pulls, and the start laws. A capped run that has not answered
# has not erred, so where runs are capped the rate is that of a wrong answer within the cap.
HARD = {
    "`bernoulli`": (load("bernoulli"), [0.6, 0.4], 0.5, None, None),
    "`bernoulli`, a near tie": (load("bernoulli"), [0.501, 0.5], 0.5, 2000, None),
    "`bernoulli`, five arms": (load("bernoulli"), [0.52, 0.5, 0.5, 0.5, 0.5], 0.5, 2000, None),
    "`bernoulli`, near an end": (load("bernoulli"), [0.011, 0.01], 0.1, 2000, None),
    "`two_state`, a near tie": (load("two_state"), [0.501, 0.5], 0.5, 2000, None),
    "p = q = .05": (two_state(".05", ".05"), [0.8, 0.3], 0.5, None, None),
    "p = q = .01, started the wrong way round": (
        two_state(".01", ".01"),
        [0.55, 0.5],
        0.5,
        3000,
        [[1, 0], [0, 1]],
    ),
    "p = q = .95, a near tie": (two_state(".95", ".95"), [0.501, 0.5], 0.1, 2000, None),
    "`three_state`": (load("three_state"), [1.4, 0.6, 0.6], 0.1, None, None),
    "`land_of_oz`, a near tie": (load("land_of_oz"), [1.002, 1], 0.5, 2000, None),
}
SAVINGS = {
    "bernoulli": [0.5, 0.45, 0.43, 0.4],
    "two_state": [0.5, 0.45, 0.4],
    "three_state": [1.2, 1, 0.5],
    "land_of_oz": [1.2, 1, 0.8],
}
THRESHOLDS = ("paper", "mixture", "heuristic")
PRINTED = {(0.5, 0.45, 0.43, 0.4): 4052, (0.3, 0.21, 0.2, 0.19, 0.18): 1406}


def show(*cells: object) -> None:
    texts = (", ".join(map(str, c)) if isinstance(c, list | tuple) else str(c) for c in cells)
    print("|", " | ".join(texts), "|", flush=True)


def main(runs: int) -> None:
    show("model", "means", "δ", "paper", "mixture", "ratio")
    for name, means in SAVINGS.items():
        for delta in (0.1, 0.001):
            rules = [make_rule(load(name), delta, threshold=kind) for kind in ("paper", "mixture")]
            found = simulate_rules(load(name), rules, means, min(runs, 1000))
            paper, mixture = (simulation.mean_stopping_time for simulation in found)
            times = (f"{paper:,.0f}", f"{mixture:,.0f}", f"{paper / mixture:.2f}")
            show(f"`{name}`", means, delta, *times)

    show("means", "printed", "ours")
    for means, printed in PRINTED.items():
        ours = simulate(load("bernoulli"), means, 0.1, 3000, threshold="heuristic")
        show(means, f"{printed:,}", f"{ours.mean_stopping_time:,.0f} ± {ours.standard_error:.0f}")

    show("model", "means", "δ", "cap", *THRESHOLDS)
    for name, (model, means, delta, cap, starts) in HARD.items():
        rules = [make_rule(model, delta, threshold=kind) for kind in THRESHOLDS]
        found = simulate_rules(model, rules, means, runs, max_pulls=cap, starts=starts)
        counts = (f"{one.errors:,} of {one.runs - one.undecided:,}" for one in found)
        show(name, means, delta, f"{cap:,}" if cap else "none", *counts)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
