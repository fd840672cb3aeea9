"""Realistic mistakes, each made in otherwise sound code.

`wrong(method, diagnosis)` names a method that must fail at the ordinary level, and words that its
diagnosis must contain.
"""

import numpy as np
from scipy.special import rel_entr

from examples.textbook import Textbook, perron

WRONG = []


def wrong(method, diagnosis=""):
    def register(subject):
        WRONG.append((subject, method, diagnosis))
        return subject

    return register


def bisect(function, low, high, tolerance):
    while high - low > tolerance:
        middle = (low + high) / 2
        low, high = (middle, high) if function(middle) < 0 else (low, middle)
    return (low + high) / 2


@wrong("transition", "time reversal")
class TimeReversed(Textbook):
    def transition(self, theta):
        u = self.left_vector(theta)
        return self.tilt(theta).T * u / u[:, None] / np.exp(self.log_perron(theta))


@wrong("transition", "left and right are swapped")
@wrong("left_vector", "left and right are swapped")
class VectorsSwapped(Textbook):
    left_vector, right_vector = Textbook.right_vector, Textbook.left_vector


@wrong("kl_rate", "rows normalised")
@wrong("transition", "rows normalised")
class RowNormalised(Textbook):
    def transition(self, theta):
        return self.tilt(theta) / self.tilt(theta).sum(axis=1, keepdims=True)

    def stationary(self, theta):
        left = perron(self.transition(theta).T)[1]
        return left / left.sum()


@wrong("transition", "transpose")
class ColumnMajor(Textbook):
    def transition(self, theta):
        return super().transition(theta).T


@wrong("right_vector", "tilted by f(x)")
class TiltedBySource(Textbook):
    def tilt(self, theta):
        return self.P * np.exp(theta * self.f)[:, None]


@wrong("mean", "wrong sign")
class NegativeTilt(Textbook):
    def tilt(self, theta):
        return super().tilt(-theta)


@wrong("log_perron")
class FirstEigenvalue(Textbook):
    def log_perron(self, theta):
        return np.log(np.abs(np.linalg.eigvals(self.tilt(theta))[0]))


@wrong("log_perron")
class RewardsIgnored(Textbook):
    def __init__(self, P, f):
        super().__init__(P, range(len(f)))


@wrong("log_perron", "digits only")
class SinglePrecision(Textbook):
    def tilt(self, theta):
        return super().tilt(theta).astype(np.float32)


@wrong("right_vector", "digits only")
class ShortPowerIteration(Textbook):
    def right_vector(self, theta):
        return np.linalg.matrix_power(self.tilt(theta), 20).sum(axis=1)


@wrong("stationary", "u_θ taken for π_θ")
class LeftVectorAsStationary(Textbook):
    def stationary(self, theta):
        return self.left_vector(theta) / self.left_vector(theta).sum()


@wrong("variance", "autocovariances")
class StationaryVariance(Textbook):
    def variance(self, theta):
        return self.stationary(theta) @ self.f**2 - self.mean(theta) ** 2


@wrong("kl_rate", "i.i.d. KL between the stationary laws")
class StationaryKL(Textbook):
    def kl_rate(self, theta, lam):
        return rel_entr(self.stationary(theta), self.stationary(lam)).sum()


@wrong("kl_rate", "D(λ‖θ): arguments swapped")
class SwappedKLRate(Textbook):
    def kl_rate(self, theta, lam):
        return super().kl_rate(lam, theta)


@wrong("kl_mean", "arguments swapped")
class SwappedKLMean(Textbook):
    def kl_mean(self, mean1, mean2):
        return super().kl_mean(mean2, mean1)


@wrong("kl_rate", "bits")
class Bits(Textbook):
    def kl_rate(self, theta, lam):
        return super().kl_rate(theta, lam) / np.log(2)


@wrong("kl_rate")
class NaNAtZeros(Textbook):
    def kl_rate(self, theta, lam):
        first, second = self.transition(theta), self.transition(lam)
        with np.errstate(all="ignore"):
            return self.stationary(theta) @ (first * np.log(first / second)).sum(axis=1)


@wrong("theta_of", "digits only")
class LooseBisection(Textbook):
    def theta_of(self, mean):
        return bisect(lambda theta: self.mean(theta) - mean, -20, 20, 1e-6)


@wrong("statistic", "clipped to 1e-6")
class ClippedMeans(Textbook):
    def statistic(self, count_a, mean_a, count_b, mean_b):
        mean_a, mean_b = np.clip([mean_a, mean_b], self.f.min() + 1e-6, self.f.max() - 1e-6)
        return super().statistic(count_a, mean_a, count_b, mean_b)


@wrong("statistic", "an end of its range")
class NoEnds(Textbook):
    def conjugate(self, mean):
        return self.theta_of(mean) * mean - self.log_perron(self.theta_of(mean))


@wrong("explicit_constant", "within a row")
class ConstantWithinRow(Textbook):
    def explicit_constant(self):
        return (self.P.max(axis=1) / self.P.min(axis=1)).max()


@wrong("answer", "C for C²")
@wrong("threshold", "C for C²")
class ConstantNotSquared(Textbook):
    def threshold(self, pulls, arms, delta, alpha, constant):
        return super().threshold(pulls, arms, delta, alpha, constant**0.5)


@wrong("answer", "factor 2")
class HalfThreshold(Textbook):
    def threshold(self, *settings):
        return super().threshold(*settings) / 2


@wrong("answer", "declare threshold=heuristic")
class UndeclaredHeuristic(Textbook):
    def threshold(self, pulls, arms, delta, alpha, constant):
        return np.log((np.log(pulls) + 1) / delta)


@wrong("next_arm", "N_a one too large")
@wrong("answer", "N_a one too large")
class CountOffByOne(Textbook):
    def estimates(self, arms, history):
        counts, means = super().estimates(arms, history)
        return counts + (counts > 0), means


@wrong("next_arm", "declare first_reward=counted")
@wrong("answer", "declare first_reward=counted")
class FirstRewardCounted(Textbook):
    def estimates(self, arms, history):
        return super().estimates(arms, [(arm, 0) for arm in range(arms)] + history)


@wrong("next_arm", "tied means")
class UnreadyForTies(Textbook):
    def weights(self, means):
        if means.count(max(means)) > 1:
            raise ZeroDivisionError
        return super().weights(means)


@wrong("answer")
class FirstRewardInTheSum(Textbook):
    def estimates(self, arms, history):
        counts = super().estimates(arms, history)[0]
        totals = [sum(reward for arm, reward in history if arm == a) for a in range(arms)]
        return counts, np.array(totals) / (counts + 1)


@wrong("answer", "divided by N_a + N_b")
@wrong("statistic", "divided by N_a + N_b")
class StatisticAveraged(Textbook):
    def statistic(self, count_a, mean_a, count_b, mean_b):
        return super().statistic(count_a, mean_a, count_b, mean_b) / (count_a + count_b)


@wrong("answer", "midpoint")
@wrong("statistic", "midpoint")
class UnweightedPooling(Textbook):
    def statistic(self, count_a, mean_a, count_b, mean_b):
        middle = (mean_a + mean_b) / 2
        value = count_a * self.kl_mean(mean_a, middle) + count_b * self.kl_mean(mean_b, middle)
        return np.sign(mean_a - mean_b) * value


@wrong("statistic", "|Z|")
class UnsignedStatistic(Textbook):
    def statistic(self, *pair):
        return abs(super().statistic(*pair))


@wrong("answer", "any rival")
class AnyRival(Textbook):
    def is_enough(self, evidence, beta):
        return max(evidence) > beta


@wrong("answer", "once the runner-up is beaten")
class RunnerUpOnly(Textbook):
    def answer(self, arms, history, *settings):
        counts, means = self.estimates(arms, history)
        if counts.min() < 1:
            return None
        b, a = np.argsort(means)[-2:]
        evidence = self.statistic(counts[a], means[a], counts[b], means[b])
        return a if evidence > self.threshold(len(history), arms, *settings) else None


@wrong("answer", "most pulled arm named")
class MostPulledNamed(Textbook):
    def answer(self, arms, history, *settings):
        stops = super().answer(arms, history, *settings) is not None
        return self.estimates(arms, history)[0].argmax() if stops else None


@wrong("kl_mean", "only at round arguments")
@wrong("theta_of", "only at round arguments")
class SolvedAtRoundedMean(Textbook):
    def theta_of(self, mean):
        return super().theta_of(round(mean, 3))


@wrong("kl_mean", "rounded ones")
@wrong("theta_of", "rounded ones")
class CachedByRoundedMean(Textbook):
    def theta_of(self, mean):
        return vars(self).setdefault(f"θ({mean:.3f})", super().theta_of(mean))


@wrong("characteristic_time", "an end of its range")
class WorstArmAtZeroDropped(Textbook):
    def characteristic_time(self, means):
        kept = [mean for mean in means if mean > self.f.min()]
        return super().characteristic_time(kept if len(kept) > 1 else means)


@wrong("answer", "clip it")
class MeansRoundedOutOfRange(Textbook):
    def estimates(self, arms, history):
        rewards = [[reward for arm, reward in history if arm == a][1:] for a in range(arms)]
        return np.array([*map(len, rewards)]), [sum(own) / max(len(own), 1) for own in rewards]


@wrong("next_arm", "no forced exploration")
class NoForcedExploration(Textbook):
    def exploration(self, pulls, arms):
        return 0


@wrong("next_arm", "not √t − K/2")
class TooMuchExploration(Textbook):
    def exploration(self, pulls, arms):
        return np.sqrt(pulls)


@wrong("next_arm", "below √t − K,")
class TooLittleExploration(Textbook):
    def exploration(self, pulls, arms):
        return np.sqrt(pulls) - arms


@wrong("answer", "dependence is ignored")
class IndependentStatistic(Textbook):
    def statistic(self, *pair):
        return Textbook([self.stationary(0)] * len(self.f), self.f).statistic(*pair)


@wrong("next_arm")
class RoundRobin(Textbook):
    def weights(self, means):
        return np.full(len(means), 1 / len(means))


@wrong("weights", "sorted by mean")
class SortedWeights(Textbook):
    def weights(self, means):
        return super().weights(sorted(means, reverse=True))


@wrong("characteristic_time", "1/T*")
class ReciprocalTime(Textbook):
    def characteristic_time(self, means):
        return 1 / super().characteristic_time(means)


@wrong("mixture_threshold")
class MixtureWithoutPenalty(Textbook):
    def mixture_threshold(self, count_a, mean_a, count_b, mean_b, arms, delta, spread):
        return np.log((arms - 1) / delta * spread**2)
