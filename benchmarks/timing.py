"""Side-by-side timing, shared by every benchmark."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One comparison: `ratio` is the baseline's time over ours, to be at least `target`, if any."""

    task: str
    baseline_name: str
    ours: float
    baseline: float
    target: float = 2.0
    in_bytes: bool = False  # memory is compared, not time

    @property
    def ratio(self) -> float:
        return self.baseline / self.ours

    def __str__(self) -> str:
        outcome = "met" if self.ratio >= self.target else "MISSED"
        judged = f"{self.target:.3g}× {outcome}" if self.target else ""
        ours, baseline = (
            f"{cost / 1e6:,.0f} MB" if self.in_bytes else duration(cost)
            for cost in (self.ours, self.baseline)
        )
        return (
            f"| {self.task} | {ours} | {self.baseline_name} | "
            f"{baseline} | {self.ratio:,.2f}× | {judged} |"
        )


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{float(f'{seconds / size:.3g}'):,g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


def best_time(job: Callable[[], object], repeats: int = 5, budget: float = 2.0) -> float:
    """The least wall time of up to `repeats` calls, stopping once `budget` seconds are spent."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)
