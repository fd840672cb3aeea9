"""`best` on long and short logs, in fresh processes, beside a process that only reads the log."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars

from benchmarks.timing import Row

ROWS = 10_000_000
ISO = "%Y-%m-%d %H:%M:%S"
BEST = ["-m", "mbproof", "best", "log.csv", "--f", "up=1,down=0"]
# Linux's ru_maxrss starts from the parent's, so a small parent must stand in between.
_MEASURE = (
    "import resource, subprocess, sys, time; start = time.perf_counter(); "
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def write_log(path: Path, rows: int, times: str | None, arms: int = 4) -> None:
    """Sticky channels, polled in turn once a second. `times` is a format of strftime's.

    If it is "count", the times, arms and states are all small integers, which pandas reads fastest.
    """
    random = np.random.default_rng(0)
    switches = random.random((rows // arms, arms)) < np.linspace(0.1, 0.25, arms)
    states = (switches.cumsum(axis=0) % 2).ravel()
    columns = {
        "channel": polars.Series([f"link{k}" for k in range(arms)]).gather(np.arange(rows) % arms),
        "status": polars.Series(["down", "up"]).gather(states),
    }
    seconds = 1_700_000_000 + np.arange(rows) // arms
    if times == "count":
        ticks, channels = np.divmod(np.arange(rows), arms)
        polars.DataFrame({"t": ticks, "channel": channels, "status": states}).write_csv(path)
        return
    if times:
        stamps = seconds if times == "%s" else (seconds * 1000).astype("datetime64[ms]")
        columns = {"time": polars.Series(stamps)} | columns
    polars.DataFrame(columns).write_csv(path, datetime_format=times)


def measure(folder: Path, arguments: list[str], repeats: int) -> tuple[float, float]:
    """The least seconds and the least peak of memory, in bytes."""
    command = [sys.executable, "-c", _MEASURE, sys.executable, *arguments]
    one_core = os.environ | {"POLARS_MAX_THREADS": "1"}
    runs = [
        subprocess.run(command, cwd=folder, env=one_core, check=True, capture_output=True).stdout
        for _ in range(repeats)
    ]
    seconds, peak = np.min([[*map(float, run.split())] for run in runs], axis=0)
    return seconds, peak * (1 if sys.platform == "darwin" else 1024)


def rows() -> Iterator[Row]:
    pandas = ["-c", "import pandas; pandas.read_csv('log.csv')"]
    kinds = {
        "4 arms, no times": (None, 4),
        "4 arms, ISO times": (ISO, 4),
        "4 arms, seconds since 1970": ("%s", 4),
        "100 arms, ISO times": (ISO, 100),
        "4 arms, all integers": ("count", 4),
        "100 arms, all integers": ("count", 100),
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for kind, (times, arms) in kinds.items():
            write_log(folder / "log.csv", ROWS, times, arms)
            best = BEST[:-2] if times == "count" else BEST
            ours, theirs = measure(folder, best, 2), measure(folder, pandas, 2)
            task, baseline = f"`best`, {ROWS:,} rows, {kind}", "`pandas.read_csv` alone"
            yield Row(task, baseline, ours[0], theirs[0], 1 / 2)
            yield Row(f"{task}: peak memory", baseline, ours[1], theirs[1], 1, in_bytes=True)
        write_log(folder / "log.csv", 3_000, ISO)
        evaluate = measure(folder, ["-m", "mbproof", "eval", "three_state", "--theta", "1/2"], 7)[0]
        yield Row("`best`, 3,000 rows", "`eval`", measure(folder, BEST, 7)[0], evaluate, 2 / 3)
        fit = ["-m", "mbproof", "fit", "log.csv", "--only", "link0"]
        yield Row("`fit`, 3,000 rows", "`eval`", measure(folder, fit, 7)[0], evaluate, 0)
