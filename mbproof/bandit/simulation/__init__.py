"""Many runs of a rule, or of several on the same rewards, on simulated Markov arms."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import joblib
import numpy as np

from mbproof.bandit.decider import parts_of
from mbproof.bandit.loop import Parts
from mbproof.bandit.rule import INTERVALS, MAX_PULLS, Choice, Rule, make_rule
from mbproof.bandit.simulation import unknown
from mbproof.bandit.simulation.chains import ANSWER, PULLS, STOPPING_TIME, Job, cumulative_laws
from mbproof.bandit.simulation.instance import MAX_ENTRIES, Instance, instance_of
from mbproof.bandit.simulation.outcomes import Simulation
from mbproof.bandit.simulation.race import Interrupted, Race
from mbproof.bandit.simulation.workers import ClusterError, run_jobs
from mbproof.bandit.table import table_of
from mbproof.errors import InputError, require_at_most, whole_number
from mbproof.inference.decision import SelectionGoal
from mbproof.model import ModelLike, model_of
from mbproof.model.numbers import real_number
from mbproof.progress import Progress, unreported
from mbproof.report.numbers import number_text

MAX_RUNS = 10_000_000
MAX_WORKERS = 1024
_LEAST_CAP = 100_000


def simulate(
    family: ModelLike | None = None,
    means: Sequence[Any] | None = None,
    delta: Any = 0.05,
    runs: float = 1000,
    seed: int = 0,
    *,
    threshold: Choice | None = None,
    alpha: Any = 1.1,
    constant: str = "explicit",
    sampling: Choice = "tracking",
    thetas: Sequence[Any] | None = None,
    chains: Sequence[Any] | None = None,
    f: Any = None,
    minimize: bool = False,
    epsilon: float = 0.0,
    top: int = 1,
    allowed: Any = None,
    starts: Sequence[Any] | None = None,
    max_pulls: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Simulation:
    """Run one rule many times on simulated Markov arms; by default, the paper's Track-and-Stop.

    Parameters
    ----------
    family : Model or Family
        The arms are members of the family that this generates.
    means, thetas : sequence of numbers
        The arms, by one or the other.
    delta : number
        The probability of error allowed.
    runs : int
        How many runs to make.
    seed : int
        Simulations with one seed meet the same rewards, whatever their rules.
    threshold : {"paper", "mixture", "heuristic", "intervals"} or callable
        By default "paper", or with `chains` "intervals", which is `BestArm`. The heuristic has no
        guarantee, and nor has a function `threshold(state, a, b)`.
    sampling : str or callable
        "tracking", "uniform", "c-tracking", "top-two", "lucb", "racing", "lil-ucb", or a function
        `sampling(state, rng)` that returns an arm. `make_rule` lists the fields of `state`.
    alpha, constant
        The α of the paper's threshold, and its C: "explicit" or "sharp".
    chains, f : optional
        In place of a family, any transition matrices on the same states, and the states' rewards.
    minimize, epsilon, top, allowed : optional
        As for `BestArm`, and so for the threshold "intervals".
    starts, max_pulls, workers, scheduler, progress : optional
        The starting laws, the cap on a run, the threads, a Dask scheduler's address, and a
        function of the runs done and asked for. `simulate_rules` gives their defaults.

    Returns
    -------
    Simulation
        Each run's stopping time, answer and pulls, with their summaries.

    Examples
    --------
    >>> found = simulate(load("two_state"), means=[0.7, 0.4], delta=0.1, runs=100)
    >>> found.runs, found.errors, found.pulls.shape
    (100, 0, (100, 2))
    >>> sticky, coin = [[0.9, 0.1], [0.3, 0.7]], [[0.5, 0.5], [0.5, 0.5]]
    >>> simulate(chains=[sticky, coin], f=[0, 1], delta=0.1, runs=3).answers.tolist()
    [1, 1, 1]
    """
    if threshold is None:
        threshold = "paper" if chains is None else INTERVALS
    if family is None:
        _require_intervals(threshold, chains)
        rule = Rule(real_number("delta", delta), threshold, sampling=sampling)
    else:
        rule = make_rule(
            family, delta, threshold=threshold, alpha=alpha, constant=constant, sampling=sampling
        )
    return simulate_rules(
        family,
        [rule],
        means,
        runs,
        seed,
        thetas=thetas,
        chains=chains,
        f=f,
        minimize=minimize,
        epsilon=epsilon,
        top=top,
        allowed=allowed,
        starts=starts,
        max_pulls=max_pulls,
        workers=workers,
        scheduler=scheduler,
        progress=progress,
    )[0]


def simulate_rules(
    family: ModelLike | None,
    rules: Sequence[Rule],
    means: Sequence[Any] | None = None,
    runs: float = 1000,
    seed: int = 0,
    *,
    thetas: Sequence[Any] | None = None,
    chains: Sequence[Any] | None = None,
    f: Any = None,
    minimize: bool = False,
    epsilon: float = 0.0,
    top: int = 1,
    allowed: Any = None,
    starts: Sequence[Any] | None = None,
    max_pulls: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Race:
    """Run several rules on the same rewards.

    Ctrl-C raises a `KeyboardInterrupt`, and a cluster that fails an `InputError`, whose
    `simulations` holds the runs that had finished.

    Parameters
    ----------
    family : Model or Family
        The arms are members of the family that this generates.
    rules : sequence of Rule
        From `make_rule`. The others are compared with the first.
    means, thetas : sequence of numbers
        The arms, by one or the other.
    chains : sequence of matrices or models, optional
        In place of those three, any irreducible chains on the same states, for "intervals" only.
    f : sequence or dict, optional
        The rewards of the `chains`; by default those of the first, or 0, 1, 2, … for a matrix.
    minimize, epsilon, top : optional
        As for `BestArm`. Every rule's threshold must then be "intervals".
    allowed : matrix or Model, optional
        Its zeros are steps that never occur, which a rule with the threshold "intervals" is told.
    runs : int
        How many runs of each rule.
    seed : int
        Results depend on this alone, not on the workers.
    starts : sequence, optional
        The law of the first state, for all arms or for each; by default an arm's stationary law.
    max_pulls : int, optional
        A run ends undecided here; by default far beyond the time that T* predicts.
    workers : int, optional
        Threads; by default one a core. Plain Python functions run in one.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers are used instead.
    progress : callable, optional
        Called with the numbers of runs done and asked for.

    Returns
    -------
    Race
        A tuple with a `Simulation` for each rule, which prints as a table that compares them.

    Examples
    --------
    >>> model = load("two_state")
    >>> rules = [make_rule(model, 0.1, threshold=name) for name in ("paper", "mixture")]
    >>> paper, mixture = simulate_rules(model, rules, means=[0.7, 0.4], runs=100)
    >>> mixture.difference(paper).upper < 0
    True
    """
    if not (isinstance(rules, Sequence) and rules and all(isinstance(r, Rule) for r in rules)):
        raise InputError("give a list of one or more rules, as make_rule(model, delta) returns")
    goal, by_intervals = (
        SelectionGoal(minimize, epsilon, top),
        [r.threshold == INTERVALS for r in rules],
    )
    if (goal != SelectionGoal() and not all(by_intervals)) or (
        allowed is not None and not any(by_intervals)
    ):
        raise InputError(
            'minimize, epsilon, top and allowed are options of the threshold "intervals" alone'
        )
    if chains is not None or family is None:
        for rule in rules:
            _require_intervals(rule.threshold, chains)
        if not (family is None and means is None and thetas is None):
            raise InputError("give the arms as chains, or as members of a family, and not both")
        instance, model = unknown.unrelated(chains, f)
    elif f is not None:
        raise InputError("f is for chains; a family has its own rewards")
    else:
        model = model_of(family)
        if model.meets_conditions or not all(by_intervals):
            instance = instance_of(table_of(model), means, thetas)
        else:
            instance = unknown.any_members(model, means, thetas)
    if goal != SelectionGoal():  # w* and T* are about finding the one highest mean
        instance = replace(
            instance, weights=instance.means * math.nan, characteristic_time=math.nan
        )

    def entrant(rule: Rule) -> tuple[Rule, Parts, float, str | None]:
        if rule.threshold == INTERVALS:
            return unknown.entrant(rule, instance, model, goal, allowed)
        known = table_of(model).known(len(instance.means), observes_states=True)
        length = rough_length(rule, known.arms, instance.characteristic_time)
        return rule, parts_of(known, rule, known.arms), length, rule.why_unproved(model)

    entrants = list(map(entrant, rules))
    return _race(
        instance, entrants, goal, runs, seed, starts, max_pulls, workers, scheduler, progress
    )


def _require_intervals(threshold: Choice, chains: Any) -> None:
    if chains is None:
        raise InputError("give the arms as members of a family, with their means, or as chains")
    if threshold != INTERVALS:
        raise InputError('unrelated chains have no family, so their threshold must be "intervals"')


def _race(
    instance: Instance,
    entrants: Sequence[tuple[Rule, Parts, float, str | None]],
    goal: SelectionGoal,
    runs: float,
    seed: int,
    starts: Any,
    max_pulls: float | None,
    workers: int | None,
    scheduler: str | None,
    progress: Progress | None,
) -> Race:
    """Each entrant is a rule, its parts, a run's rough length, and why it has no guarantee."""
    runs = whole_number("runs", runs, 1, MAX_RUNS)
    seed = whole_number("the seed", seed, 0, 2**128)
    if workers is None or workers == -1:
        workers = joblib.cpu_count()
    workers = whole_number("workers", workers, 1, MAX_WORKERS)
    arms = len(instance.means)
    require_at_most("runs × arms", len(entrants) * runs * arms, MAX_ENTRIES, "make fewer runs")
    cumulative = cumulative_laws(instance.transitions, instance.start_laws(starts))
    jobs = [
        Job(parts, cumulative, seed, _cap(max_pulls, length), length, goal.top)
        for _, parts, length, _ in entrants
    ]
    results = np.zeros((len(jobs), runs, PULLS + arms + goal.top * (goal.top > 1)), dtype=np.int64)

    def finished() -> Race:
        truth = (instance.means, instance.thetas, instance.weights, instance.characteristic_time)
        simulations = []
        for (rule, *_, flaw), job, rows in zip(entrants, jobs, results, strict=True):
            numbers = np.flatnonzero(rows[:, STOPPING_TIME])
            answers = rows[numbers, ANSWER] if goal.top == 1 else rows[numbers, -goal.top :]
            columns = (rows[numbers, STOPPING_TIME], answers, rows[numbers, PULLS : PULLS + arms])
            settings = (seed, job.max_pulls, runs)
            simulations.append(Simulation(rule, *truth, *settings, *columns, numbers, flaw, goal))
        return Race(simulations)

    try:
        run_jobs(jobs, results, workers, scheduler, progress or unreported)
    except KeyboardInterrupt:
        raise Interrupted(finished()) from None
    except ClusterError as error:
        error.simulations = finished()
        raise
    return finished()


def rough_length(rule: Rule, arms: int, characteristic_time: float) -> float:
    """About how many pulls a run takes: T* times β, with log t taken as 10."""
    offset, slope = rule.coefficients(arms)
    waste = 1 if rule.sampling == "tracking" else arms  # uniform sampling wastes no more
    threshold = max(1, rule.scale * (offset + 10 * (slope or 1)))
    return 2 * arms + waste * characteristic_time * threshold


def _cap(max_pulls: float | None, length: float) -> int:
    if max_pulls is not None:
        return whole_number("max_pulls", max_pulls, 1, MAX_PULLS)
    if math.isinf(length):  # no unique best arm
        return _LEAST_CAP
    if length > MAX_PULLS:
        raise InputError(
            f"a run would take about {number_text(length, 1)} pulls, past the limit of "
            f"{MAX_PULLS:,}; widen the gap between the best two arms, or set a cap on pulls"
        )
    return min(max(_LEAST_CAP, int(10 ** math.ceil(math.log10(100 * length)))), MAX_PULLS)
