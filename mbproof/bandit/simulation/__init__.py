"""Many runs of Track-and-Stop on simulated arms, over threads or a Dask cluster."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import joblib
import numpy as np

from mbproof.bandit.allocation import optimal_allocation
from mbproof.bandit.arms.means import Means
from mbproof.bandit.arms.table import table_of
from mbproof.bandit.compiling import Floats
from mbproof.bandit.decider import parts_of
from mbproof.bandit.rule import MAX_ARMS, MAX_PULLS, Rule, make_rule, real_number
from mbproof.bandit.simulation.chains import ANSWER, PULLS, STOPPING_TIME, Job, cumulative_laws
from mbproof.bandit.simulation.outcomes import Interrupted, Simulation
from mbproof.bandit.simulation.workers import run_jobs
from mbproof.errors import InputError, require_at_most, whole_number
from mbproof.model import Model, model_of
from mbproof.numeric import Family
from mbproof.progress import Progress, unreported

MAX_RUNS = 10_000_000
MAX_ENTRIES = 100_000_000  # of runs × arms, and of arms × states²
MAX_WORKERS = 1024
_LEAST_CAP = 100_000


def simulate(
    family: Family | Model,
    means: Sequence[Any] | None = None,
    delta: Any = 0.05,
    runs: float = 1000,
    seed: int = 0,
    *,
    threshold: str = "paper",
    alpha: Any = 1.1,
    constant: str = "explicit",
    sampling: str = "tracking",
    thetas: Sequence[Any] | None = None,
    starts: Sequence[Any] | None = None,
    max_pulls: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Simulation:
    """Run Track-and-Stop `runs` times on Markov arms with these `means`, or `thetas`.

    The rule's settings are `TrackAndStop`'s; the others are explained at `simulate_rules`.
    """
    rule = make_rule(
        model_of(family),
        delta,
        threshold=threshold,
        alpha=alpha,
        constant=constant,
        sampling=sampling,
    )
    return simulate_rules(
        family,
        [rule],
        means,
        runs,
        seed,
        thetas=thetas,
        starts=starts,
        max_pulls=max_pulls,
        workers=workers,
        scheduler=scheduler,
        progress=progress,
    )[0]


def simulate_rules(
    family: Family | Model,
    rules: Sequence[Rule],
    means: Sequence[Any] | None = None,
    runs: float = 1000,
    seed: int = 0,
    *,
    thetas: Sequence[Any] | None = None,
    starts: Sequence[Any] | None = None,
    max_pulls: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> tuple[Simulation, ...]:
    """A simulation for each rule, all on the same rewards. Results depend on `seed` alone.

    - `starts`: the law of the first state, for all arms or for each; by default an arm's own π.
    - `max_pulls`: a run ends undecided here; by default far beyond the time that T* predicts.
    - `workers`: threads, by default one a core; or else `scheduler`, a Dask scheduler's address.

    Ctrl-C raises `Interrupted`, a KeyboardInterrupt that holds the finished runs.
    """
    model = model_of(family)
    runs = whole_number("runs", runs, 1, MAX_RUNS)
    seed = whole_number("the seed", seed, 0, 2**128)
    if workers is None or workers == -1:
        workers = joblib.cpu_count()
    workers = whole_number("workers", workers, 1, MAX_WORKERS)
    table, family = table_of(model), Family(model)
    true_means, true_thetas = _arms(family, means, thetas)
    arms = len(true_means)
    require_at_most("runs × arms", len(rules) * runs * arms, MAX_ENTRIES, "make fewer runs")
    allocation = optimal_allocation(family, true_means)
    time = float(allocation.characteristic_time)
    lengths = [_rough_length(rule, arms, time) for rule in rules]

    members = family.member(true_thetas)
    cumulative = cumulative_laws(members.transition, start_laws(members.stationary, starts))
    known = Means(table.cells, table.limbs[table.rewards.level_of_state], arms)
    jobs = [
        Job(parts_of(known, rule, arms), cumulative, seed, _cap(max_pulls, length), length)
        for rule, length in zip(rules, lengths, strict=True)
    ]
    results = np.zeros((len(jobs), runs, PULLS + arms), dtype=np.int64)

    def finished() -> Iterator[Simulation]:
        truth = (true_means, true_thetas, np.asarray(allocation.weights), time)
        for rule, job, rows in zip(rules, jobs, results, strict=True):
            whole = rows[rows[:, STOPPING_TIME] > 0]
            columns = (whole[:, STOPPING_TIME], whole[:, ANSWER], whole[:, PULLS:])
            yield Simulation(rule, *truth, seed, job.max_pulls, runs, *columns)

    try:
        run_jobs(jobs, results, workers, scheduler, progress or unreported)
    except KeyboardInterrupt:
        raise Interrupted(tuple(finished())) from None
    return tuple(finished())


def _arms(family: Family, means: Any, thetas: Any) -> tuple[Floats, Floats]:
    if (means is None) == (thetas is None):
        raise InputError("give the arms by their means or by their thetas, and not by both")
    name, given = ("mean", means) if thetas is None else ("theta", thetas)
    if isinstance(given, str) or not np.iterable(given):
        raise InputError(f"give a list with a {name} for each arm, not {given!r:.40}")
    given = list(given)
    whole_number("the number of arms", len(given), 2, MAX_ARMS)
    require_at_most("arms × states²", len(given) * family.model.size**2, MAX_ENTRIES)
    values = np.array([real_number(f"a {name}", value) for value in given])
    if means is None:
        return np.asarray(family.mean(values)), values
    least, greatest = family.model.float_f.min(), family.model.float_f.max()
    for mean in values[(values <= least) | (values >= greatest)]:
        raise InputError(
            f"no member of the family has the mean {mean:g}: a simulated arm's mean lies strictly "
            f"between the least reward, {least:g}, and the greatest, {greatest:g}"
        )
    return values, np.asarray(family.theta_of(values))


def start_laws(first: Floats, starts: Any) -> Floats:
    """Each arm's law of its first state: those in `starts`, or else the rows of `first`."""
    if starts is not None:
        given = np.array(starts, dtype=object)
        if given.shape not in (first.shape, first.shape[1:], (1, *first.shape[1:])):
            raise InputError(
                f"a start law lists {first.shape[1]} probabilities, one for each state; "
                f"give one law, or one for each of the {len(first)} arms"
            )
        laws = np.array([real_number("a start probability", entry) for entry in given.flat])
        first = np.broadcast_to(laws.reshape(given.shape), first.shape)
        if first.min() < 0 or np.abs(first.sum(axis=1) - 1).max() > 1e-9:
            raise InputError("a start law's probabilities must sum to 1, and none be negative")
    return first


def _rough_length(rule: Rule, arms: int, characteristic_time: float) -> float:
    """About how many pulls a run takes: T* times β, with log t taken as 10."""
    offset, slope = rule.coefficients(arms)
    waste = arms if rule.sampling == "uniform" else 1
    return 2 * arms + waste * characteristic_time * max(
        1, rule.scale * (offset + 10 * (slope or 1))
    )


def _cap(max_pulls: float | None, length: float) -> int:
    if max_pulls is not None:
        return whole_number("max_pulls", max_pulls, 1, MAX_PULLS)
    if math.isinf(length):  # no unique best arm
        return _LEAST_CAP
    if length > MAX_PULLS:
        raise InputError(
            f"a run would take about {length:.0e} pulls, past the limit of {MAX_PULLS:,}; "
            "widen the gap between the best two arms, or set a cap on pulls"
        )
    return min(max(_LEAST_CAP, int(10 ** math.ceil(math.log10(100 * length)))), MAX_PULLS)
