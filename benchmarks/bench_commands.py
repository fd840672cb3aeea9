"""Whole commands in fresh processes, and reading models.

No other program has these commands, so each is set beside the imports that a script for the same
job would begin with: at a ratio of 1, the whole command costs what those imports alone do.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np

from benchmarks.timing import Row, best_time
from mbproof import Family, TrackAndStop, load

ROOT = Path(__file__).parents[1]
NUMPY, SYMPY = "import numpy", "import sympy, matplotlib.pyplot"
SCIPY, NUMBA = "import scipy.optimize", "import numba, scipy.optimize, matplotlib.pyplot"
TEXTBOOK = f"{ROOT / 'examples' / 'textbook.py'}:Textbook"

# command, imports, the least ratio that is asked for (0: none)
WARM = [
    ("--help", NUMPY, 1 / 2),
    ("derive two_state --no-pdf", SYMPY, 1 / 3),
    ("derive two_state", SYMPY, 0),
    ("derive 12.csv --normalize --no-pdf", SYMPY, 0),
    ("derive 16.csv --normalize --no-pdf", SYMPY, 0),
    ("eval three_state --theta 1/2", SCIPY, 0),
    ("eval 100.csv --normalize --theta 1/100", SCIPY, 0),
    ("eval four_state --theta -5:5:0.01 --csv", SCIPY, 0),
    ("eval 16.csv --normalize --mean 1:14:0.1 --plot rate.png", SYMPY, 0),
    ("eval two_state --latex mean", SYMPY, 0),
    ("tail hamilton --mean 1/2 --delta 1e-6", SYMPY, 0),
    ("tail 12.csv --normalize --mean 7 --n 100000", SYMPY, 0),
    ("simulate bernoulli --means .5,.45,.43,.4 --runs 100", NUMBA, 0),
    ("simulate 16.csv --normalize --means 9,8,7,6,5,4 --runs 2000", NUMBA, 0),
    ("verify two_state --no-pdf", NUMBA, 0),
    ("vectors", SCIPY, 0),
    ("vectors 12.csv --normalize", SCIPY, 0),
    ("conform --python TEXTBOOK", SCIPY, 0),
    ("audit run.jsonl", NUMBA, 0),
]
COLD = ["simulate bernoulli --means .5,.45,.43,.4 --runs 100", "verify two_state --no-pdf"]


def _write_inputs(folder: Path) -> None:
    random = np.random.default_rng(7)
    for size in (12, 16, 100):
        np.savetxt(folder / f"{size}.csv", random.integers(1, 30, (size, size)), "%d", ",")
    large = random.random((1000, 1000))
    np.savetxt(folder / "1000.csv", large / large.sum(axis=1, keepdims=True), "%.15g", ",")
    run = TrackAndStop(Family(load("bernoulli")), 3, 0.01, trace=folder / "run.jsonl")
    while not run.done:
        arm = run.next_arm()
        run.observe(arm, int(random.random() < (0.5, 0.47, 0.4)[arm]))


def process_time(folder: Path, *arguments: str, repeats: int = 7, **environment: str) -> float:
    def job() -> None:
        command = [sys.executable, *(word.replace("TEXTBOOK", TEXTBOOK) for word in arguments)]
        env = os.environ | environment
        subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)

    return best_time(job, repeats, budget=6)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _write_inputs(folder)
        imports = {code: process_time(folder, "-c", code) for code in (NUMPY, SYMPY, SCIPY, NUMBA)}
        for command, code, target in WARM:
            time = process_time(folder, "-m", "mbproof", *command.split())
            yield Row(f"`{command}`", f"`{code}`", time, imports[code], target)
        for index, command in enumerate(COLD):
            empty = {"NUMBA_CACHE_DIR": str(folder / f"cache{index}")}
            time = process_time(folder, "-m", "mbproof", *command.split(), repeats=1, **empty)
            yield Row(f"`{command}`, first run", f"`{NUMBA}`", time, imports[NUMBA], 0)
        path = folder / "1000.csv"
        ours = best_time(lambda: load(path))
        exactly = best_time(lambda: np.loadtxt(path, object, delimiter=",", converters=Fraction))
        yield Row("`load`, a 1,000-state CSV", "`numpy.loadtxt` to fractions", ours, exactly)
        floats = best_time(lambda: np.loadtxt(path, delimiter=","))
        yield Row("`load`, a 1,000-state CSV", "`numpy.loadtxt` to floats", ours, floats, 0)
