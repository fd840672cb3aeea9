"""What one arm's data show: the order that fits, and the interval or the reason for none."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mbproof.inference.assumptions import Examination, examine, find_order
from mbproof.inference.certificates.rounding import Floats
from mbproof.inference.chain import UnknownChain
from mbproof.inference.counting import Codes, Counts, count_steps
from mbproof.inference.interval import EMPTY, MeanInterval, interval_of


@dataclass(frozen=True, eq=False)
class Arm:
    name: Hashable
    interval: MeanInterval  # the range of the rewards if there is a `fault`
    counts: Counts  # from state to state, whatever the order
    examinations: list[Examination]  # one for each order that was tried
    drifts_from: str | None

    @property
    def fault(self) -> str | None:
        """Why the arm has no interval, as a clause."""
        first, last = self.examinations[0].chain.order, self.examinations[-1].chain.order
        if self.drifts_from is not None:
            again = " and changes more than once" if self.examinations[-1].changes_often else ""
            return f"it drifts from {self.drifts_from}{again}, so no one chain fits all of it"
        if not self.examinations[-1].passes:
            orders = f"order {last}" if first == last else f"every order from {first} to {last}"
            return f"the data refute {orders}, so it has a longer memory or a hidden state"
        return EMPTY if self.interval.is_empty else None

    def narrowing(self) -> Floats:
        """Rows of steps, lower ends, upper ends and estimates, at times up to the last."""
        chain, history = self.interval.chain, self.examinations[-1].history
        steps = history.sum(axis=(1, 2))
        points = int(np.clip(400 // len(chain.contexts), 8, 60))
        last = max(steps[-1], 1)
        at = np.unique(np.searchsorted(steps, np.geomspace(min(16, last), last, points).round()))
        at = at[at < len(steps)]
        return np.array([steps[at], *chain.bounds(history[at], self.interval.delta)[:3]])

    def to_dict(self) -> dict[str, Any]:
        interval = self.interval
        return {
            "name": json_name(self.name),
            "lower": interval.lower,
            "upper": interval.upper,
            "estimate": interval.estimate,
            "counts": self.counts.tolist(),
            "steps": interval.steps,
            "order": interval.chain.order,
            "fault": self.fault,
            "drifts_from": self.drifts_from,
            "never_left": list(interval.never_left),
            "tests": [
                {
                    "order": test.chain.order,
                    "order_evidence": test.order_evidence,
                    "drift_evidence": test.drift_evidence,
                    "threshold": test.threshold,
                }
                for test in self.examinations
            ],
        }


def json_name(name: Hashable) -> str | int:
    plain = name.item() if isinstance(name, np.generic) else name
    return plain if isinstance(plain, str | int) else str(plain)


def study_arm(
    name: Hashable,
    codes: Codes,
    chain: UnknownChain,
    levels: tuple[float, float],
    raise_order: bool,
    place: Callable[[Any, int], str],
) -> Arm:
    """`levels` are those of `split_delta`."""
    delta, level = levels
    tried = find_order(chain, codes, level) if raise_order else [examine(chain, codes, level)]
    last = tried[-1]
    interval = interval_of(last.chain, last.history[-1], delta)
    if not last.passes:
        interval = replace(interval, lower=chain.least, upper=chain.greatest)
    counts = tried[0].history[-1] if chain.order == 1 else count_steps(chain.at_order(1), codes)
    drifts_from = None if last.change is None else place(name, last.change)
    return Arm(name, interval, counts, tried, drifts_from)
