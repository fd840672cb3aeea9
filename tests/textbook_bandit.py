"""Track-and-Stop as a reader of the paper would write it, with the mistakes that readers make.

Plain Python, for two-state families, sharing nothing with mbproof.
"""

import math
import random
from dataclasses import dataclass


@dataclass(frozen=True)
class TwoStates:
    """The family of [[1 − p, p], [q, 1 − q]] with rewards 0 and 1."""

    p: float
    q: float

    @property
    def constant(self):
        columns = (1 - self.p) / self.q, self.p / (1 - self.q)
        return max(max(ratio, 1 / ratio) for ratio in columns)

    @property
    def cross_ratio(self):
        return (1 - self.p) * (1 - self.q) / (self.p * self.q)

    def flow(self, mean):
        """The stationary probability of a step from 0 to 1."""
        product = mean * (1 - mean)
        return 2 * product / (1 + math.sqrt(1 + 4 * (self.cross_ratio - 1) * product))

    def kl(self, x, y):
        if x == y:
            return 0.0
        if y in (0, 1):
            return math.inf
        i, j = self.flow(x), self.flow(y)
        steps = (
            (1 - x - i, 1 - x, 1 - j / (1 - y)),
            (i, 1 - x, j / (1 - y)),
            (i, x, j / y),
            (x - i, x, 1 - j / y),
        )
        return sum(pair * math.log(pair / row / other) for pair, row, other in steps if pair > 0)

    def penalty(self, count, mean, cells=200):
        """r, from above: each cell of the arcsine law at its lower end."""
        edges = [math.sin(math.pi / 2 * cell / cells) ** 2 for cell in range(cells + 1)]
        heights = [math.exp(-count * self.kl(mean, edge)) for edge in edges]
        return -math.log(sum(map(min, heights, heights[1:])) / cells)


def bisect(rising, high, tolerance):
    low = 0.0
    while high - low > tolerance:
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) < 0 else (low, middle)
    return (low + high) / 2


def weights(kl, means, tolerance):
    """w*, by bisection on the common cost, and inside it on each rival's share."""
    top = max(means)
    if means.count(top) > 1:
        return [(mean == top) / means.count(top) for mean in means]
    rivals = [mean for mean in means if mean < top]

    def divergences(mean, share):
        pooled = top + share * (mean - top)
        return kl(top, pooled), kl(mean, pooled)

    def share_at(mean, cost):
        def excess(share):
            above, below = divergences(mean, share)
            return above + share / (1 - share) * below - cost

        return bisect(excess, 1.0, tolerance)

    def shares_at(share):
        above, below = divergences(max(rivals), share)
        cost = above + share / (1 - share) * below
        return {mean: share if mean == max(rivals) else share_at(mean, cost) for mean in rivals}

    def balance(share):
        shares = shares_at(share)
        pairs = [divergences(mean, shares[mean]) for mean in rivals]
        return sum(above / max(below, 1e-300) for above, below in pairs) - 1

    shares = shares_at(bisect(balance, 1.0, tolerance))
    odds = [1.0 if mean == top else shares[mean] / (1 - shares[mean]) for mean in means]
    return [odd / sum(odds) for odd in odds]


@dataclass
class Textbook:
    """`mistake` is one of those that `play` and its helpers ask for; `ties` picks from a list."""

    family: TwoStates
    delta: float = 0.1
    threshold: str = "paper"
    constant: float | None = None
    alpha: float = 1.1
    mistake: str = ""
    tolerance: float = 1e-7
    ties: object = min

    def state(self, seen):
        skip = 0 if self.mistake in ("first reward counted", "i.i.d. convention") else 1
        counts = [len(rewards) - skip for rewards in seen]
        means = [sum(rewards[skip:]) / count for rewards, count in zip(seen, counts, strict=True)]
        return [count + (self.mistake == "N off by one") for count in counts], means

    def stops(self, counts, means, time):
        a, kl, arms = means.index(max(means)), self.family.kl, len(means)
        for b in set(range(arms)) - {a}:
            pooled = (counts[a] * means[a] + counts[b] * means[b]) / (counts[a] + counts[b])
            z = counts[a] * kl(means[a], pooled) + counts[b] * kl(means[b], pooled)
            if self.mistake == "Z divided":
                z /= counts[a] + counts[b]
            if self.threshold == "paper":
                power = 1 if self.mistake == "C for C²" else 2
                constant = (self.constant or self.family.constant) ** power
                factor = 2 * self.alpha * arms * constant / (self.alpha - 1)
                beta = 2 * math.log(factor * time**self.alpha / self.delta)
            elif self.threshold == "mixture":
                spread = self.constant or max(self.family.cross_ratio, 1 / self.family.cross_ratio)
                beta = math.log((arms - 1) * spread**2 / self.delta)
                if z > beta and self.mistake != "no penalty":
                    beta += sum(self.family.penalty(counts[x], means[x]) for x in (a, b))
            else:
                beta = math.log((math.log(time) + 1) / self.delta)
            if z <= beta:
                return False
        return True

    def choose(self, counts, means, time):
        scores = [-count for count in counts]
        least = min(counts) - 1e-9 * (self.mistake == "≤ for <")
        if self.mistake == "no forced exploration" or least >= time**0.5 - len(means) / 2:
            kl = TwoStates(0.5, 0.5).kl if self.mistake == "i.i.d. KL" else self.family.kl
            shares = weights(kl, means, self.tolerance)
            scores = [share - count / time for share, count in zip(shares, counts, strict=True)]
        return self.ties([arm for arm, score in enumerate(scores) if score == max(scores)])

    def play(self, true_means, seed, truth=None, cap=5000):
        """The (arm, reward) pairs, and the answer, which is None at the cap."""
        truth, draw = truth or self.family, random.Random(seed).random
        seen, log = [[] for _ in true_means], []
        initial = 1 if self.mistake == "i.i.d. convention" else 2
        while len(log) < cap:
            if waiting := [arm for arm, rewards in enumerate(seen) if len(rewards) < initial]:
                arm = self.ties(waiting)
            else:
                counts, means = self.state(seen)
                if self.stops(counts, means, len(log)):
                    return log, means.index(max(means))
                arm = self.choose(counts, means, len(log))
            chance = mean = true_means[arm]
            if seen[arm]:
                flow = truth.flow(mean)
                chance = 1 - flow / mean if seen[arm][-1] else flow / (1 - mean)
            seen[arm].append(int(draw() < chance))
            log.append((arm, seen[arm][-1]))
        return log, None
