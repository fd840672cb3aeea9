"""The cycles of greatest and least mean reward, which rule the family as θ → ±∞."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from mbproof.model.graph import Support, closure
from mbproof.model.numbers import Exact, as_fraction_if_rational, least_and_greatest, ranks


@dataclass(frozen=True, eq=False)
class ExtremeCycles:
    """The extreme cycle mean, and the `edges` that lie on cycles which attain it.

    potential[x] is the maximum, over the steps x → y, of sign·(f(y) − mean) + potential[y].
    """

    mean: Exact
    potential: tuple[Exact, ...]
    edges: Support


def extreme_cycles(support: Support, rewards: Sequence[Exact], sign: int) -> ExtremeCycles:
    """Howard's policy iteration, in exact arithmetic."""
    size = len(rewards)
    gain = [sign * reward for reward in rewards]
    rank = np.array(ranks(gain))
    policy = np.where(support, rank, -1).argmax(axis=1)
    while True:
        mean, root = _best_cycle(policy.tolist(), gain)
        potential = _lead_to(root, policy, support, [g - mean for g in gain])
        rank = np.array(
            ranks(as_fraction_if_rational(g + p) for g, p in zip(gain, potential, strict=True))
        )
        best = np.where(support, rank, -1).argmax(axis=1)
        improves = rank[best] > rank[policy]
        if not improves.any():
            break
        policy[improves] = best[improves]
    tight = support & (rank == rank[policy].reshape(size, 1))
    on_cycles = tight & closure(tight).T
    return ExtremeCycles(as_fraction_if_rational(sign * mean), tuple(potential), on_cycles)


def _best_cycle(policy: list[int], gain: Sequence[Exact]) -> tuple[Exact, int]:
    """The greatest mean of a cycle of the policy, and that cycle's lowest state."""
    cycles = []
    seen: set[int] = set()
    for state in range(len(policy)):
        path = []
        while state not in seen:
            seen.add(state)
            path.append(state)
            state = policy[state]
        if state in path:
            cycles.append(path[path.index(state) :])
    means = [as_fraction_if_rational(sum(gain[x] for x in cycle) / len(cycle)) for cycle in cycles]
    best = least_and_greatest(means)[1]
    return means[best], min(cycles[best])


def _lead_to(
    root: int, policy: np.ndarray, support: Support, excess: Sequence[Exact]
) -> list[Exact]:
    """Reroute the states that miss `root`, in place; return each state's excess on its way."""
    potential: list[Exact] = [Fraction(0)] * len(policy)
    order = [root]
    waiting = np.arange(len(policy)) != root
    for may_reroute in (False, True):
        for target in order:  # grows as states are reached
            for x in np.flatnonzero(
                waiting & (support[:, target] if may_reroute else policy == target)
            ).tolist():
                policy[x], waiting[x] = target, False
                potential[x] = as_fraction_if_rational(excess[target] + potential[target])
                order.append(x)
    return potential
