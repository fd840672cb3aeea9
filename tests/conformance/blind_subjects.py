"""Twenty mistakes that a language model thought of from the rule alone, blind to the cases."""

import numpy as np

from examples.textbook import Textbook
from tests.conformance.wrong_subjects import wrong

EARLY = "too early, so the guarantee on the error may be lost; check the N"
LATE = "stops too late; check the N"
BOTH = "now too early and now too late; check the N"
TRACKING = "only where it should track"


class Stopping(Textbook):
    """The stopping rule, taken apart."""

    def z(self, history, counts, means, a, b):
        return self.statistic(counts[a], means[a], counts[b], means[b])

    def beta(self, time, counts, pair, *settings):
        return self.threshold(time, len(counts), *settings)

    def is_beaten(self, history, counts, means, pair, settings):
        beta = self.beta(len(history), counts, pair, *settings)
        return self.z(history, counts, means, *pair) > beta

    def answer(self, arms, history, *settings):
        counts, means = self.estimates(arms, history)
        if counts.min() < 1:
            return None
        a = np.argmax(means)
        pairs = ([a, b] for b in range(arms) if b != a)
        return (
            a if all(self.is_beaten(history, counts, means, p, settings) for p in pairs) else None
        )


@wrong("answer", EARLY)
class TimeIsSumOfCounts(Stopping):
    def beta(self, time, counts, *rest):
        return super().beta(counts.sum(), counts, *rest)


@wrong("answer", EARLY)
class TimeOfThePair(Stopping):
    def beta(self, time, counts, pair, *settings):
        return super().beta(counts[pair].sum() + 2, counts, pair, *settings)


@wrong("answer", BOTH)
class DefaultAlpha(Stopping):
    def beta(self, time, counts, pair, delta, alpha, constant):
        return super().beta(time, counts, pair, delta, 1.1, constant)


@wrong("answer", "K − 1 for K")
class RivalsForArms(Stopping):
    def beta(self, time, counts, *rest):
        return super().beta(time, counts[1:], *rest)


@wrong("answer", EARLY)
class PooledByPulls(Stopping):
    def z(self, history, counts, means, *pair):
        pooled = np.average([means[arm] for arm in pair], weights=counts[[*pair]] + 1)
        return sum(counts[arm] * self.kl_mean(means[arm], pooled) for arm in pair)

    def is_beaten(self, history, counts, means, pair, settings):
        is_tied = means[pair[0]] == means[pair[1]]
        return not is_tied and super().is_beaten(history, counts, means, pair, settings)


@wrong("answer", LATE)
class RefreshedWhenTheRivalIsPulled(Stopping):
    def z(self, history, counts, means, a, b):
        last = max(time for time, (arm, _) in enumerate(history, 1) if arm == b)
        counts, means = self.estimates(len(counts), history[:last])
        return super().z(history, counts, means, a, b) if counts[a] else 0


@wrong("answer", EARLY)
class BeatenForGood(Stopping):
    def is_beaten(self, history, counts, means, pair, settings):
        for time in range(len(history), 0, -1 - len(history) // 8):  # a few times, to be quick
            counts, means = self.estimates(len(counts), history[:time])
            if counts.min() and super().is_beaten(history[:time], counts, means, pair, settings):
                return True
        return False


@wrong("answer", LATE)
class TestedOnceARound(Textbook):
    def answer(self, arms, history, *settings):
        return None if len(history) % arms else super().answer(arms, history, *settings)


@wrong("answer", "as when it tests before the last pull is counted")
class TestedBeforeTheUpdate(Textbook):
    def answer(self, arms, history, *settings):
        return super().answer(arms, history[:-1], *settings)


@wrong("answer", LATE)
class ZeroMeanIsUnseen(Textbook):
    def answer(self, arms, history, *settings):
        is_ready = all(self.estimates(arms, history)[1])
        return super().answer(arms, history, *settings) if is_ready else None


@wrong("answer", BOTH)
class FirstRoundSkipped(Textbook):
    def estimates(self, arms, history):
        return super().estimates(arms, [(arm, 0) for arm in range(arms)] + history[arms:])


@wrong("answer", BOTH)
class IntegerTotals(Textbook):
    def estimates(self, arms, history):
        counts, totals = np.full(arms, -1), np.zeros(arms, int)
        for arm, reward in history:
            counts[arm] += 1
            totals[arm] += reward * (counts[arm] > 0)
        return counts, np.clip(totals / np.maximum(counts, 1), self.f.min(), self.f.max())


class Sampling(Textbook):
    """The sampling rule, taken apart."""

    def forced(self, counts, floor):
        return counts.argmin()

    def lags(self, history, counts, means):
        return self.weights(means) - counts / len(history)

    def next_arm(self, arms, history):
        counts, means = self.estimates(arms, history)
        if counts.min() < 1:
            return counts.argmin()
        if counts.min() < (floor := self.exploration(len(history), arms)):
            return self.forced(counts, floor)
        return self.lags(history, counts, means).argmax()


@wrong("next_arm", "N_a one too large")
class ForcedByPulls(Textbook):
    def exploration(self, pulls, arms):
        return super().exploration(pulls, arms) - 1


@wrong("next_arm", TRACKING)
class IntegerHalf(Textbook):
    def exploration(self, pulls, arms):
        return np.sqrt(pulls) - arms // 2


@wrong("next_arm", "only where a pull is forced")
class FirstStarvedArm(Sampling):
    def forced(self, counts, floor):
        return (counts < floor).argmax()


@wrong("next_arm", TRACKING)
class RatiosTracked(Sampling):
    def lags(self, history, counts, means):
        return self.weights(means) / counts


@wrong("next_arm", TRACKING)
class SharesOfCounts(Sampling):
    def lags(self, history, counts, means):
        return self.weights(means) - counts / counts.sum()


@wrong("next_arm", TRACKING)
class WeightsOfEveryTenthPull(Sampling):
    def lags(self, history, counts, means):
        earlier, stale = self.estimates(len(counts), history[: len(history) // 10 * 10])
        return super().lags(history, counts, stale if earlier.min() else means)


@wrong("weights", "in another order")
class PermutedTwice(Textbook):
    def weights(self, means):
        return super().weights(sorted(means, reverse=True))[np.argsort(np.negative(means))]


@wrong("weights")
class EqualRivalsMerged(Textbook):
    def weights(self, means):
        distinct = list(dict.fromkeys(means))
        ratios = super().weights(distinct)[[distinct.index(mean) for mean in means]]
        return ratios / ratios.sum()
