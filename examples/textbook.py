"""The family and Track-and-Stop as the paper writes them, in plain NumPy and SciPy.

    mbproof conform --python examples/textbook.py:Textbook

It passes the ordinary level. Like most such code, it overflows and cancels at the extreme one.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import rel_entr


def perron(matrix):
    values, vectors = np.linalg.eig(matrix)
    top = values.real.argmax()
    return values[top].real, np.abs(vectors[:, top].real)


class Textbook:
    def __init__(self, P, f):
        self.P, self.f = np.array(P), np.array(f)
        self._thetas = {}

    def tilt(self, theta):
        return self.P * np.exp(theta * self.f)

    def log_perron(self, theta):
        return np.log(perron(self.tilt(theta))[0])

    def left_vector(self, theta):
        return perron(self.tilt(theta).T)[1]

    def right_vector(self, theta):
        return perron(self.tilt(theta))[1]

    def transition(self, theta):
        v = self.right_vector(theta)
        return self.tilt(theta) * v / v[:, None] / perron(self.tilt(theta))[0]

    def stationary(self, theta):
        product = self.left_vector(theta) * self.right_vector(theta)
        return product / product.sum()

    def mean(self, theta):
        return self.stationary(theta) @ self.f

    def variance(self, theta):
        pi, centred = self.stationary(theta), self.f - self.mean(theta)
        poisson = np.linalg.solve(np.eye(len(pi)) - self.transition(theta) + pi, centred)
        return pi @ (centred * (2 * poisson - centred))

    def kl_rate(self, theta, lam):
        rows = rel_entr(self.transition(theta), self.transition(lam)).sum(axis=1)
        return self.stationary(theta) @ rows

    def theta_of(self, mean):
        if not self.f.min() < mean < self.f.max():
            raise ValueError("no member has this mean")
        if mean not in self._thetas:
            reach = 1 / np.ptp(self.f)
            while self.mean(-reach) > mean or self.mean(reach) < mean:
                reach *= 2
            self._thetas[mean] = brentq(lambda theta: self.mean(theta) - mean, -reach, reach)
        return self._thetas[mean]

    def conjugate(self, mean):
        if mean in (self.f.min(), self.f.max()):
            block = np.ix_(self.f == mean, self.f == mean)
            return -np.log(perron(self.P[block])[0])
        theta = self.theta_of(mean)
        return theta * mean - self.log_perron(theta)

    def kl_mean(self, mean1, mean2):
        if mean1 == mean2:
            return 0.0
        if mean2 in (self.f.min(), self.f.max()):
            return np.inf
        lam = self.theta_of(mean2)
        return self.conjugate(mean1) - lam * mean1 + self.log_perron(lam)

    def explicit_constant(self):
        return (self.P.max(axis=0) / self.P.min(axis=0)).max()

    def statistic(self, count_a, mean_a, count_b, mean_b):
        if mean_a == mean_b:
            return 0.0
        pooled = (count_a * mean_a + count_b * mean_b) / (count_a + count_b)
        value = count_a * self.kl_mean(mean_a, pooled) + count_b * self.kl_mean(mean_b, pooled)
        return value if mean_a > mean_b else -value

    def weights(self, means):
        """Find the level at which the rivals' balances sum to 1, with x_b = w_b / w_best."""
        best = max(means)
        rivals = [mean for mean in means if mean < best]
        if len(rivals) < len(means) - 1:
            leaders = np.equal(means, best)
            return leaders / leaders.sum()

        def ratio(mean, level):
            return brentq(lambda x: self.statistic(1, best, x, mean) - level, 1e-10, 100)

        def imbalance(x):
            level, total = self.statistic(1, best, x, max(rivals)), -1
            for mean in rivals:
                share = x if mean == max(rivals) else ratio(mean, level)
                pooled = (best + share * mean) / (1 + share)
                total += self.kl_mean(best, pooled) / self.kl_mean(mean, pooled)
            return total

        level = self.statistic(1, best, brentq(imbalance, 0.05, 20), max(rivals))
        ratios = np.array([1 if mean == best else ratio(mean, level) for mean in means])
        return ratios / ratios.sum()

    def characteristic_time(self, means):
        w, (second, best) = self.weights(means), np.argsort(means)[-2:]
        level = self.statistic(w[best], means[best], w[second], means[second])
        return 1 / level if level else np.inf

    def threshold(self, pulls, arms, delta, alpha, constant):
        return 2 * np.log(2 * alpha * arms * constant**2 / (alpha - 1) * pulls**alpha / delta)

    def estimates(self, arms, history):
        """Each arm's N and mean, which leave out its first reward."""
        rewards = [[reward for arm, reward in history if arm == a][1:] for a in range(arms)]
        # The float mean of equal rewards can miss them, and so fall outside the range.
        means = [np.clip(np.mean(r), min(r), max(r)) if r else np.nan for r in rewards]
        return np.array([len(r) for r in rewards]), means

    def exploration(self, pulls, arms):
        return np.sqrt(pulls) - arms / 2

    def next_arm(self, arms, history):
        counts, means = self.estimates(arms, history)
        if counts.min() < max(1, self.exploration(len(history), arms)):
            return counts.argmin()
        return (self.weights(means) - counts / len(history)).argmax()

    def answer(self, arms, history, delta, alpha, constant):
        counts, means = self.estimates(arms, history)
        if counts.min() < 1:
            return None
        a, beta = np.argmax(means), self.threshold(len(history), arms, delta, alpha, constant)
        rivals = (b for b in range(arms) if b != a)
        evidence = [self.statistic(counts[a], means[a], counts[b], means[b]) for b in rivals]
        return a if self.is_enough(evidence, beta) else None

    def is_enough(self, evidence, beta):
        return min(evidence) > max(0, beta)
