"""An anytime-valid test that each arm moves like some member of the model's family.

An arm's evidence is the probability of its transitions under a Dirichlet(½) mixture over all chains
with the model's support, over an upper bound on their probability under any member. If the arm is a
member, that is at most a mean-one martingale. So by Ville's inequality the chance that one of K
arms ever shows evidence above K/FALSE_ALARMS is below FALSE_ALARMS, however they are sampled.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mbproof.bandit.rule import constant_bound
from mbproof.bandit.table import table_of
from mbproof.model import Model

FALSE_ALARMS = 1e-3


@dataclass(frozen=True)
class Fit:
    """`log_evidence` is against the family, an entry an arm; `misfit` says why it is rejected."""

    log_evidence: tuple[float, ...]
    log_limit: float
    misfit: str | None


class FitTest:
    """Feed it every pull in order. It tests nothing unless rewards identify states.

    Its results call the arms by their `names`, or else by their numbers.
    """

    def __init__(self, model: Model, arms: int, names: Sequence[int | str] = ()) -> None:
        self._model, self._names = model, names or range(arms)
        self._table = table_of(model)
        self.applies = self._table.rewards.identify_states
        # States are numbered here by the level of their reward.
        self._states = np.argsort(self._table.rewards.level_of_state)
        self._P = model.float_P[np.ix_(self._states, self._states)]
        self._possible = model.support[np.ix_(self._states, self._states)].tolist()
        self._first = [-1] * arms
        self._last = [-1] * arms
        self._steps: list[dict[tuple[int, int], int]] = [defaultdict(int) for _ in range(arms)]

    def observe(self, arm: int, level: int) -> bool:
        """Count a pull; False if no member of the family can make this step."""
        if not self.applies:
            return True
        last, self._last[arm] = self._last[arm], level
        if last < 0:
            self._first[arm] = level
            return True
        self._steps[arm][last, level] += 1
        return self._possible[last][level]  # type: ignore[no-any-return]

    def result(self) -> Fit | None:
        """The test as it stands; None if it does not apply. Ask as often as you like."""
        if not self.applies:
            return None
        evidence = tuple(map(self._log_evidence, range(len(self._steps))))
        limit = math.log(len(evidence) / FALSE_ALARMS)
        worst = int(np.argmax(evidence))
        misfit = self._explain(worst, evidence[worst]) if evidence[worst] > limit else None
        return Fit(evidence, limit, misfit)

    def _log_evidence(self, arm: int) -> float:
        steps = self._steps[arm]
        if not all(self._possible[x][y] for x, y in steps):
            return math.inf
        if not steps:
            return 0.0
        mixture = sum(math.lgamma(count + 0.5) - math.lgamma(0.5) for count in steps.values())
        for x, departures in _departures(steps).items():
            prior = sum(self._possible[x]) / 2
            mixture -= math.lgamma(departures + prior) - math.lgamma(prior)
        # Under P_θ the log-likelihood is that under P, plus θS − NA(θ) ≤ N A*(S/N), plus
        # log v_θ(last)/v_θ(first).
        generator = sum(count * math.log(self._P[step]) for step, count in steps.items())
        tilt = sum(steps.values()) * self._table.conjugate(self._height(arm))
        return mixture - generator - tilt - self._log_end_ratio(self._first[arm], self._last[arm])

    def _height(self, arm: int) -> float:
        steps, heights = self._steps[arm], self._table.rewards.unit_values
        total = sum(count * heights[y] for (_, y), count in steps.items())
        return float(total) / sum(steps.values())

    def _log_end_ratio(self, first: int, last: int) -> float:
        """An upper bound on log v_θ(last)/v_θ(first) for all θ."""
        reached = self._P[last] > 0
        if self._P[first, reached].all():
            return math.log((self._P[last, reached] / self._P[first, reached]).max())
        return math.log(constant_bound(self._model))

    def _explain(self, arm: int, log_evidence: float) -> str:
        steps, names = self._steps[arm], [self._model.states[state] for state in self._states]
        for x, y in steps:
            if not self._possible[x][y]:
                return (
                    f"arm {self._names[arm]} stepped from state {names[x]} to state {names[y]}, "
                    "which the model rules out"
                )
        seen = np.zeros_like(self._P)
        for step, count in steps.items():
            seen[step] = count
        departures = seen.sum(axis=1)
        theta = self._table.conjugate(self._height(arm), derivative=1)
        member = self._table.members.at(np.array([theta])).transition[0]
        member = member[np.ix_(self._states, self._states)]
        expected = departures[:, None] * member
        x, y = divmod(int(np.argmax(np.abs(np.sqrt(seen) - np.sqrt(expected)))), len(seen))
        return (
            f"arm {self._names[arm]} does not move like any member of the family (evidence "
            f"over 1e{log_evidence / math.log(10) // 1:.0f} to 1): of {departures[x]:,.0f} steps "
            f"from state {names[x]}, {seen[x, y]:,.0f} went to state {names[y]}, where the member "
            f"with its mean expects {expected[x, y]:,.1f}"
        )


def _departures(steps: dict[tuple[int, int], int]) -> Counter[int]:
    departures: Counter[int] = Counter()
    for (x, _), count in steps.items():
        departures[x] += count
    return departures
