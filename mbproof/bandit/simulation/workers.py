"""Shares the runs of a simulation out in batches, over threads or a Dask cluster."""

import itertools
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event
from typing import Any

from mbproof.bandit.compiling import Integers
from mbproof.bandit.simulation.chains import Job
from mbproof.errors import InputError
from mbproof.progress import Progress
from mbproof.report.numbers import number_text

PATIENCE = 10.0  # seconds without a scheduler, or without any worker
_ARM_STEPS_A_BATCH = 500_000  # long beside handing it out, short beside a wait for the last
_INTERPRETED_COST = 20  # of a pull that calls Python, in compiled pulls
_LOOK_SECONDS = 0.5


class ClusterError(InputError):
    """A Dask cluster cannot go on. `simulations` holds the runs that had finished."""

    simulations: Sequence[Any] = ()


@dataclass(frozen=True)
class _Pool:
    """`submit` takes a job's index, a first run and the rows to fill. `size` counts the threads."""

    submit: Callable[[int, int, Integers], Future[Integers]]
    size: Callable[[], int]


def run_jobs(
    jobs: Sequence[Job], results: Integers, workers: int, scheduler: str | None, progress: Progress
) -> None:
    """Fill `results[job, run]`. Whatever is raised, the rows of the finished runs are kept."""
    with _threads(jobs, workers) if scheduler is None else _cluster(jobs, scheduler) as pool:
        runs, done, workers = results.shape[1], 0, pool.size()
        size = max(1, min(int(_ARM_STEPS_A_BATCH / max(map(_work, jobs))), runs // (8 * workers)))
        if (lanes := max(job.parts.stopping.lanes for job in jobs)) > 1:
            size = max(size, min(4 * lanes, -(-runs // workers)))
        batches = itertools.product(range(0, runs, size), range(len(jobs)))
        pending: dict[Future[Integers], Integers] = {}
        while done < len(jobs) * runs:
            for first, index in itertools.islice(batches, max(0, 4 * workers - len(pending))):
                rows = results[index, first : first + size]
                pending[pool.submit(index, first, rows)] = rows
            finished, _ = wait(pending, _LOOK_SECONDS, FIRST_COMPLETED)
            for future in sorted(finished, key=_has_failed):
                rows = pending.pop(future)
                rows[:] = future.result()  # threads have filled these very rows, others a copy
                done += len(rows)
            if finished:
                progress(done, len(jobs) * runs)
            else:
                workers = pool.size()


def _work(job: Job) -> float:
    pulls = min(job.max_pulls, job.length)
    return len(job.cumulative) * pulls * (_INTERPRETED_COST if job.is_interpreted else 1)


def _has_failed(future: Future[Integers]) -> bool:
    return future.cancelled() or future.exception() is not None


@contextmanager
def _threads(jobs: Sequence[Job], workers: int) -> Iterator[_Pool]:
    """Compiled code releases the GIL, so threads scale. Threads in Python would only queue."""
    workers = 1 if any(job.is_interpreted for job in jobs) else workers
    for job in jobs:  # compile here, once, where Ctrl-C is heard
        job.compile()
    executor, cancelled = ThreadPoolExecutor(workers), Event()
    try:
        yield _Pool(
            lambda index, first, rows: executor.submit(jobs[index].run, first, rows, cancelled),
            lambda: workers,
        )
    finally:
        cancelled.set()
        executor.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _cluster(jobs: Sequence[Job], address: str) -> Iterator[_Pool]:
    try:
        import cloudpickle
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("a scheduler needs Dask: pip install 'mbproof[dask]'") from None
    try:
        # Jobs travel as bytes, which the scheduler does not open: it needs no mbproof.
        payloads = [cloudpickle.dumps(job) for job in jobs]
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(f"a rule cannot be sent to the cluster: {error}") from error
    try:
        client = Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}; check the address") from error

    def size() -> int:
        deadline = time.monotonic() + PATIENCE
        while client.status == "running":
            if threads := sum(client.nthreads(callback_timeout=PATIENCE).values()):
                return int(threads)
            if time.monotonic() > deadline:
                raise ClusterError(
                    f"the cluster at {address} has had no worker for {number_text(PATIENCE)} s"
                )
            time.sleep(_LOOK_SECONDS)
        raise ConnectionError

    def run(payload: bytes, first: int, rows: Integers):  # type: ignore[no-untyped-def]
        return pickle.loads(payload).run(first, rows.copy())

    try:
        executor = client.get_executor(pure=False)
        yield _Pool(lambda index, *batch: executor.submit(run, payloads[index], *batch), size)
    except ImportError as error:
        raise ClusterError(
            f"a worker of the cluster at {address} cannot load the job ({error}); install this "
            "release of mbproof, and whatever your rules import, on every worker"
        ) from error
    except KilledWorker as error:
        raise ClusterError(f"workers at {address} keep dying; see their logs") from error
    except (OSError, CancelledError) as error:
        raise ClusterError(f"the connection to the Dask scheduler at {address} was lost") from error
    finally:
        client.close()
