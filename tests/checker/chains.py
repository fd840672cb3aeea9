"""Models for the checker's tests."""

import random

from mbproof import Model, load


def dense(size):
    draw = random.Random(size)
    return Model([[draw.randint(1, 20) for _ in range(size)] for _ in range(size)], normalize=True)


MODELS = {name: load(name) for name in ("two_state", "bernoulli", "three_state", "hamilton")} | {
    "dense5": dense(5),
    "dense10": dense(10),
    "sticky": Model(
        [[".998", ".001", ".001"], [".002", ".997", ".001"], [".0005", ".0005", ".999"]]
    ),
    # No state of the least reward can be stayed in, so the means stop short of it.
    "zeros": Model(
        [[0, 1, 0, 0], [".4", 0, ".5", ".1"], [0, ".3", ".2", ".5"], [".1", 0, ".9", 0]],
        f=[0, 1, "2.5", 3],
    ),
    "queue": Model(
        [["1-r", "r", 0], ["r/2", "1-r", "r/2"], [0, "1/3", "2/3"]], parameters={"r": "1/4"}
    ),
}
