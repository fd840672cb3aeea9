"""Simulating `BestArm`: on any chains, with nothing known but their states and rewards."""

import math
from typing import Any

import numpy as np

from mbproof.bandit.arms.unknown import UnknownArms
from mbproof.bandit.loop import Parts
from mbproof.bandit.rule import MAX_PULLS, Rule
from mbproof.bandit.simulation.instance import Instance, arm_values
from mbproof.bandit.stopping.intervals import interval_parts
from mbproof.errors import InputError, located, quoted, whole_number
from mbproof.inference.chain import UnknownChain
from mbproof.inference.decision import MAX_ARMS, SelectionGoal
from mbproof.model import Model, model_of
from mbproof.model.entries import as_list
from mbproof.report.numbers import number_text


def entrant(
    rule: Rule, instance: Instance, model: Model, goal: SelectionGoal, allowed: Any
) -> tuple[Rule, Parts, float, None]:
    """As `_race` takes it. The length is that at which the expected counts would settle it."""
    chain = UnknownChain(dict(zip(model.states, model.float_f, strict=True)), allowed=allowed)
    arms = len(instance.means)
    goal.require_arms(arms)
    for arm, *step in np.argwhere((instance.transitions > 0) & ~chain.allowed):
        source, target = (quoted(model.states[state]) for state in step)
        raise InputError(f"arm {arm} can step from {source} to {target}, which is not allowed")
    known = UnknownArms(chain, arms, goal)
    flows, steps = instance.stationary[:, :, None] * instance.transitions, 2.0 * known.warm_up
    while not goal.decide(*chain.bounds(flows * steps, rule.delta / arms)[:3]).is_settled:
        steps *= 4
        if steps > 1e6 * MAX_PULLS:
            steps = math.inf
            break
    return rule, interval_parts(known, rule.delta), known.warm_up * arms + steps, None


def any_members(model: Model, means: Any, thetas: Any) -> Instance:
    """Members of a family that need not meet the generator conditions, and so has no T*."""
    from mbproof.numeric import Family

    family, values = Family(model), arm_values(means, thetas, model.size)
    tilts = values if means is None else family.theta_of(values)
    for mean in values[~np.isfinite(tilts)]:
        raise InputError(
            f"no member has the mean {number_text(mean)}, which is an end of the family's range"
        )
    member, unknown = family.member(tilts), np.full(len(values), np.nan)
    means = member.mean if means is None else values
    return Instance(member.transition, member.stationary, means, tilts, unknown, math.nan)


def unrelated(chains: Any, f: Any) -> tuple[Instance, Model]:
    """The instance, and the first chain with the rewards of all: `f`, or else its own."""
    given, models = as_list(chains, "chains"), []
    whole_number("the number of chains", len(given), 2, MAX_ARMS)
    for arm, chain in enumerate(given):
        with located(f"chain {arm}"):
            is_model = isinstance(chain, Model) or hasattr(chain, "model")
            models.append(model_of(chain) if is_model else Model(chain))
    first, numbers = models[0], range(models[0].size)
    unnamed = tuple(map(str, numbers))
    for arm, model in enumerate(models):
        if model.states not in (first.states, unnamed):
            raise InputError(f"chain {arm} must have the states of chain 0, in the same order")
        if f is None and model.exact_f not in (first.exact_f, tuple(numbers)):
            raise InputError(f"chains 0 and {arm} have different rewards; give them the same")
    if f is not None:
        states = first.states
        if hasattr(f, "items") and states == unnamed and {*map(str, f)} != {*states}:
            states = tuple(f)
        first = Model(first.float_P, f, states=states)
    transitions = np.array([model.float_P for model in models])
    # π solves πQ = 0 with a sum of 1. Q's diagonal comes from the exits, which may be tiny.
    system = transitions * (1 - np.eye(first.size))
    system[:, numbers, numbers] = -system.sum(axis=2)
    system[:, :, 0] = 1
    stationary = np.linalg.inv(system)[:, 0].clip(0)
    unknown, means = np.full(len(models), np.nan), stationary @ first.float_f
    return Instance(transitions, stationary, means, unknown, unknown, math.nan), first
