"""Every wrong implementation is caught and explained; sound ones pass, however they are written."""

import math
from functools import cache

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from examples.textbook import Textbook
from mbproof.conformance.run import Settings, run_cases
from mbproof.conformance.subjects.in_process import InProcess
from mbproof.conformance.vectors.cases import select
from mbproof.conformance.vectors.document import builtin_vectors
from tests.conformance import blind_subjects
from tests.conformance import wrong_subjects as subjects


def run(make, level="ordinary", only=(), iid=False, **settings):
    cases = select(builtin_vectors(), level=level, only=only, iid=iid)
    return run_cases(InProcess(make), cases, Settings(timeout=300, **settings))


def failures(report):
    return [f"{result.case.id}: {result}" for result in report.failures] + list(report.problems)


@pytest.fixture(autouse=True)
def solve_each_allocation_once(monkeypatch):
    """Many subjects inherit the slow textbook solver unchanged."""
    monkeypatch.setattr(
        Textbook,
        "weights",
        lambda self, means: solved(tuple(map(tuple, self.P)), tuple(self.f), tuple(means)),
    )


@cache
def solved(P, f, means, weights=Textbook.weights):
    return weights(Textbook(P, f), means)


@pytest.mark.parametrize(
    ("subject", "method", "diagnosis"),
    subjects.WRONG,
    ids=[f"{subject.__name__}-{method}" for subject, method, _ in subjects.WRONG],
)
def test_a_wrong_implementation_is_caught(subject, method, diagnosis):
    report = run(subject, only=method, iid=method == "next_arm")  # the solver is slow
    assert report.failures and not report.passed
    assert diagnosis in report.diagnoses.get(method, "")


@pytest.mark.parametrize(
    ("subject", "method"),
    [
        (subjects.RewardsIgnored, "mean"),
        (subjects.RoundRobin, "weights"),
        (blind_subjects.EqualRivalsMerged, "characteristic_time"),
    ],
)
def test_an_unknown_mistake_gets_no_diagnosis(subject, method):
    report = run(subject, only=method)
    assert report.failures and not report.diagnoses


def test_time_reversal_shows_only_on_a_chain_that_is_not_reversible():
    report = run(subjects.TimeReversed, only="transition")
    models = {result.case.model.name for result in report.failures}
    assert models == {"rotor", "four_state", "uneven"}
    assert all("time_reversed" in result.case.flags for result in report.failures)


def test_textbook_code_passes_the_ordinary_level():
    assert failures(run(Textbook, require="family bandit")) == []


@pytest.mark.filterwarnings("ignore")
def test_textbook_code_fails_the_extreme_level_for_the_known_reasons():
    report = run(Textbook, "extreme", only="transition kl_rate stationary")
    assert {
        "transition/birth_death/800",
        "kl_rate/two_state/10,10.0000001",
        "stationary/weak_link/0",
    } <= {result.case.id for result in report.failures}
    assert "overflow" in report.diagnoses["transition"]


def test_the_float_tier_passes_every_level():
    from examples.float_tier import FloatTier

    report = run(FloatTier, "all", require="family bandit mixture_threshold make")
    assert failures(report) == []


class OtherHabits(Textbook):
    """Sound too: difference quotients, bisection, a minimiser, and complex, negative vectors."""

    def right_vector(self, theta):
        values, vectors = np.linalg.eig(self.tilt(theta))
        return -3 * vectors[:, np.abs(values).argmax()]

    def mean(self, theta):
        return super().mean(theta).real

    def variance(self, theta, step=1e-4):
        around = self.log_perron(theta + step) + self.log_perron(theta - step)
        return (around - 2 * self.log_perron(theta)) / step**2

    def kl_rate(self, theta, lam):
        return self.log_perron(lam) - self.log_perron(theta) - self.mean(theta) * (lam - theta)

    def theta_of(self, mean):
        return subjects.bisect(lambda theta: self.mean(theta) - mean, -20, 20, 1e-9)

    def conjugate(self, mean):
        dual = lambda theta: self.log_perron(theta) - theta * mean  # noqa: E731
        return -minimize_scalar(dual, bounds=(-30, 30), method="bounded").fun


def test_other_sound_habits_pass():
    assert failures(run(OtherHabits, only="family statistic")) == []


class OtherTies(Textbook):
    """Sound too: ties go to the last arm, t includes the coming pull, and w* has three places."""

    def exploration(self, pulls, arms):
        return super().exploration(pulls + 1, arms)

    def next_arm(self, arms, history):
        counts, means = self.estimates(arms, history)
        scores = -counts
        if counts.min() >= max(1, self.exploration(len(history), arms)):
            scores = self.weights(means).round(3) - counts / (len(history) + 1)
        return arms - 1 - scores[::-1].argmax()

    def is_enough(self, evidence, beta):
        return min(evidence) * (1 - 1e-4) >= beta


class Clipping(Textbook):
    """The usual KL of Bernoulli arms, which stops just short of 0 and 1."""

    def kl_mean(self, mean1, mean2):
        x, y = np.clip([mean1, mean2], 1e-8, 1 - 1e-8)
        return x * math.log(x / y) + (1 - x) * math.log((1 - x) / (1 - y))


def test_other_ties_and_ordinary_tolerances_pass(monkeypatch):
    assert failures(run(OtherTies, only="next_arm answer")) == []
    monkeypatch.undo()  # its own w*, from its own KL
    assert failures(run(Clipping, only="kl_mean bandit", iid=True)) == []


class GarivierKaufmann(subjects.FirstRewardCounted, subjects.UndeclaredHeuristic):
    pass


class Informational(Textbook):
    def threshold(self, pulls, arms, delta, alpha, constant):
        return math.log(2 * pulls * (arms - 1) / delta)


class OwnThreshold(Textbook):
    def threshold(self, pulls, arms, delta, alpha, constant):
        return math.log(arms / delta) + 6 * math.log(1 + math.log(pulls))


class FromOne(Textbook):
    def next_arm(self, arms, history):
        return super().next_arm(arms, [(arm - 1, reward) for arm, reward in history]) + 1


@pytest.mark.parametrize(
    ("subject", "conventions"),
    [
        (GarivierKaufmann, {"first_reward": "counted", "threshold": "heuristic"}),
        (subjects.FirstRewardCounted, {"first_reward": "counted"}),
        (Informational, {"threshold": "informational"}),
        (OwnThreshold, {"threshold": "other"}),
    ],
)
def test_another_convention_passes_if_declared_and_only_then(subject, conventions):
    for only, iid in (("threshold answer", False), ("next_arm", True)):
        assert failures(run(subject, only=only, iid=iid, conventions=conventions)) == []
    assert not run(subject, only="answer").passed


def test_declaring_a_threshold_is_suggested_only_where_it_could_be_the_cause():
    class Higher(Textbook):
        def is_enough(self, evidence, beta):
            return min(evidence) > 1.3 * beta

    assert "threshold=other" in run(Higher, only="answer", iid=True).diagnoses["answer"]
    assert "declare" not in run(Higher, only="threshold answer", iid=True).diagnoses["answer"]


def test_a_failing_part_is_named_before_the_decision_that_uses_it():
    report = run(blind_subjects.PermutedTwice, only="weights next_arm", iid=True)
    assert report.diagnoses["next_arm"].endswith("fix weights first")


def test_two_undeclared_conventions_are_named_together():
    diagnosis = run(GarivierKaufmann, only="answer", iid=True).diagnoses["answer"]
    assert diagnosis.endswith("declare first_reward=counted,threshold=heuristic")


@pytest.mark.parametrize(
    "subject", [subjects.NoForcedExploration, subjects.CountOffByOne, subjects.TooLittleExploration]
)
def test_late_exploration_has_one_diagnosis(subject):
    assert "; or" not in run(subject, only="next_arm", iid=True).diagnoses["next_arm"]


def test_arms_may_count_from_one():
    assert failures(run(FromOne, only="next_arm", iid=True, conventions={"first_arm": 1})) == []


def test_our_mixture_rule_passes_and_one_without_its_penalty_does_not():
    from examples.float_tier import FloatTier
    from mbproof.bandit.rule import make_rule

    class Mixture(FloatTier):
        def answer(self, arms, history, delta, alpha, constant):
            rule = make_rule(self.model, delta, threshold="mixture")
            return self.replay(arms, history, rule).answer

    class Unpenalised(Textbook):
        def threshold(self, pulls, arms, delta, alpha, constant):
            return math.log((arms - 1) / delta * constant**2)

    settings = {"only": "answer", "conventions": {"threshold": "mixture"}}
    assert failures(run(Mixture, **settings)) == []
    assert not run(Unpenalised, **settings).passed


def test_an_infinite_result_may_be_refused_if_that_is_declared():
    class Strict(Textbook):
        def theta_of(self, mean):
            if mean in (0, 1):
                raise ValueError("no member has this mean")
            return math.log(mean / (1 - mean))

    settings = {"level": "extreme", "only": "theta_of", "iid": True}
    assert len(run(Strict, **settings).failures) == 2
    assert run(Strict, **settings, conventions={"infinity": "refused"}).passed


def test_a_looser_accuracy_must_be_asked_for_and_is_reported():
    report = run(subjects.LooseBisection, only="theta_of", rtol=1e-4)
    assert report.passed and "0.0001" in report.notes[0]


def test_bernoulli_code_is_pointed_to_iid():
    from examples.libraries import RelEntr

    assert "--iid" in " ".join(run(RelEntr).notes)
    assert run(RelEntr, iid=True).passed

    def ignoring_the_model(P, f):
        return Textbook([[0.5, 0.5]] * 2, [0, 1])

    assert "--iid" in " ".join(run(ignoring_the_model, only="mean kl_mean threshold").notes)
    assert not run(subjects.RowNormalised, only="transition").notes
