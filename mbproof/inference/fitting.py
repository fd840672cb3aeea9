"""The chain that fits a count table best, as a model in exact fractions."""

from fractions import Fraction

import numpy as np

from mbproof.errors import InputError
from mbproof.inference.chain import UnknownChain
from mbproof.inference.counting import Counts
from mbproof.model import Model
from mbproof.model.graph import closure, list_states


def fitted_model(chain: UnknownChain, counts: Counts) -> Model:
    """Each row is its counts over their sum. Its states are the contexts that were seen."""
    square = chain.between_contexts(counts)
    seen = np.flatnonzero(square.any(axis=0) | square.any(axis=1)).tolist()
    if len(seen) < 2:
        raise InputError("the data visit fewer than two states, so there is no chain to fit")
    rows = [[int(count) for count in square[x, seen]] for x in seen]
    names, support = [chain.context_name(x) for x in seen], np.array(rows) > 0
    np.fill_diagonal(support, True)
    closed = min(closure(support), key=np.count_nonzero)
    if not closed.all():
        raise InputError(
            f"the estimate is not irreducible, as a model must be: no step was seen from "
            f"{list_states(names, closed)} to {list_states(names, ~closed)}; add data, or merge "
            "or drop the rare states"
        )
    rewards = [chain.rewards[x] for x in chain.contexts[seen, -1]]
    return Model(
        [[Fraction(count, sum(row)) for count in row] for row in rows],
        # A model reads a float as the decimal that it prints as.
        [float(reward) if float(reward) == reward else reward for reward in rewards],
        states=names,
        name="fitted",
    )
