"""Each claim holds where it should, and comes out refuted when it is made false."""

import pickle
from dataclasses import replace
from fractions import Fraction

import pytest
import sympy
from flint import arb
from hypothesis import given, settings

from mbproof import ExactFamily, InputError, Model, Verdict, load, strategies, verify_claims
from mbproof.exact.proofs import prove
from mbproof.verify.case import Case, Stated
from mbproof.verify.claim import Origin
from mbproof.verify.claims import CLAIMS, misstatements
from mbproof.verify.claims.monte_carlo import simulated_crossings

PROVED, CERTIFIED, CHECKED, EVIDENCE, REFUTED, UNDECIDED, NOT_APPLICABLE = Verdict
COUNTS = [[5, 3, 2], [2, 6, 2], [1, 3, 6]]
SIMULATED = {"theorem-1", "theorem-3", "pull-shares", "mixture-ratio"}
SIMULATED |= {"error-rate", "mixture-error-rate"}


def shallow(model, kind=Case, effort=0.1, **stated):
    case = kind(load(model) if isinstance(model, str) else model, stated=Stated(**stated))
    case.effort = effort
    return case


def verdicts(case, names=CLAIMS):
    return {name: CLAIMS[name].run(case).verdict for name in names}


@pytest.fixture(scope="module")
def two_state():
    case = shallow("two_state")
    return {name: claim.run(case) for name, claim in CLAIMS.items()}


def test_each_verdict_on_two_states_is_as_strong_as_its_method_and_no_stronger(two_state):
    expected = {
        PROVED: "conditions identities bregman explicit-constant two-state",
        CERTIFIED: "convexity mean-range kl-positive lemma-11 log-moment theorem-2 "
        "theorem-2-generator uniform-deviation pointwise-bound",
        CHECKED: "duality iid cramer-chernoff exponent earlier-bounds allocation statistic spread "
        "likelihood-ratio mixture-martingale mixture-penalty",
        EVIDENCE: " ".join(SIMULATED) + " interval-coverage interval-certificate interval-tests",
        REFUTED: "markov-iff-injective dominates",
        NOT_APPLICABLE: "zeros-to-epsilon",
    }
    found = {name: finding.verdict for name, finding in two_state.items()}
    assert found == {name: verdict for verdict in expected for name in expected[verdict].split()}
    assert not any(finding.fails for finding in two_state.values())
    assert pickle.loads(pickle.dumps(two_state)) == two_state


def test_the_tightest_case_is_the_one_known_in_closed_form(two_state):
    # From state 0 the chain stays n times with probability exp(−nD), and C = 2.
    assert two_state["theorem-2"].tightness == "0.25 of the bound"
    assert two_state["theorem-2-generator"].tightness == "0.5 of the bound"
    assert "mean ≤ 0, from state 0" in two_state["theorem-2-generator"].evidence
    assert two_state["dominates"].tightness == "2 × León–Perron"


def test_theorem_three_follows_both_thresholds_down_to_1e_minus_100(two_state):
    last = {row[0]: row for row in two_state["theorem-3"].table.rows}
    assert last["paper"][1] == last["mixture"][1] == 1e-100
    assert 1.9 < last["paper"][3] < 2.4
    assert 0.9 < last["mixture"][3] < 1.2


LESS, MORE = Fraction(99, 100), Fraction(101, 100)
HAIR = 1 + Fraction(1, 10**25)
FALSE_VERSIONS = [
    ("duality", "four_state", {"rate": HAIR}),
    ("iid", "two_state", {"constant": LESS}),
    ("lemma-11", "three_state", {"constant": LESS}),
    ("explicit-constant", "two_state", {"constant": LESS}),
    ("log-moment", "two_state", {"constant": Fraction(9, 10)}),
    ("zeros-to-epsilon", "land_of_oz", {"constant": LESS}),
    ("theorem-2", "two_state", {"constant": LESS / 2}),
    ("theorem-2", "two_state", {"rate": Fraction(11, 10)}),
    ("theorem-2", "bernoulli", {"constant": 1 / HAIR}),
    ("theorem-2-generator", "two_state", {"constant": LESS / 2}),
    ("theorem-2-generator", "bernoulli", {"rate": HAIR}),
    ("cramer-chernoff", "four_state", {"constant": LESS}),
    ("exponent", "two_state", {"rate": 1 + Fraction(1, 10**6)}),
    ("exponent", "hamilton", {"rate": 1 - Fraction(1, 10**6)}),
    ("earlier-bounds", "two_state", {"rate": MORE}),
    ("earlier-bounds", "two_state", {"constant": Fraction(1, 3)}),
    ("allocation", "four_state", {"rate": HAIR}),
    ("theorem-1", "bernoulli", {"threshold": Fraction(1, 2)}),
    ("statistic", "two_state", {"rate": Fraction(-1)}),
    ("uniform-deviation", "two_state", {"threshold": Fraction(1, 20)}),
    ("uniform-deviation", "two_state", {"threshold": Fraction(1, 6)}),
    ("error-rate", "two_state", {"threshold": Fraction(1, 100)}),
    ("pull-shares", "two_state", {"sampling": "uniform"}),
    ("theorem-3", "bernoulli", {"threshold": Fraction(4)}),
    ("spread", "two_state", {"constant": Fraction(9, 10)}),
    ("spread", "two_state", {"constant": MORE}),
    ("two-state", "two_state", {"constant": LESS}),
    ("likelihood-ratio", "four_state", {"rate": HAIR}),
    ("pointwise-bound", "hamilton", {"constant": Fraction(1, 2)}),
    ("pointwise-bound", "two_state", {"rate": Fraction(6, 5)}),
    ("mixture-martingale", "two_state", {"constant": Fraction(1, 3)}),
    ("mixture-penalty", "two_state", {"threshold": Fraction(9, 10)}),
    ("mixture-error-rate", "two_state", {"threshold": Fraction(1, 100)}),
    ("mixture-ratio", "bernoulli", {"threshold": Fraction(2)}),
    ("interval-coverage", "three_state", {"constant": Fraction(1, 5)}),
    ("interval-certificate", "two_state", {"constant": Fraction(19, 20)}),
    ("interval-certificate", "land_of_oz", {"constant": Fraction(9, 10)}),
    ("interval-tests", "two_state", {"threshold": Fraction(-3)}),
]
BY_OTHER_MEANS = {"conditions", "identities", "bregman", "convexity", "kl-positive", "mean-range"}


@pytest.mark.parametrize(("name", "model", "stated"), FALSE_VERSIONS)
def test_a_false_version_is_refuted(name, model, stated):
    case = shallow(model, **stated)
    if name == "theorem-3":  # long runs, of which a refutation needs more than a handful
        case.effort *= 2
    finding = CLAIMS[name].run(case)
    assert finding.fails, finding.evidence


def test_every_claim_has_a_false_version():
    known = {name for name, claim in CLAIMS.items() if claim.origin is Origin.MISSTATEMENT}
    assert {row[0] for row in FALSE_VERSIONS} | BY_OTHER_MEANS | known == set(CLAIMS)


def test_a_positive_matrix_that_failed_a_condition_would_refute_the_paper():
    model = Model(COUNTS, normalize=True)
    model.conditions = load("hamilton").conditions
    assert CLAIMS["conditions"].run(shallow(model)).fails


def test_the_mean_range_is_refuted_without_its_hypothesis():
    model = load(matrix="0 1 0; 1/4 0 3/4; 0 1 0")
    model.conditions = load("bernoulli").conditions
    finding = CLAIMS["mean-range"].run(shallow(model))
    assert finding.fails
    assert "1/2 to 3/2" in finding.evidence


@pytest.mark.parametrize(("name", "formula"), [("identities", "mean"), ("bregman", "kl_rate")])
def test_a_wrong_formula_is_refuted(name, formula, monkeypatch):
    formulas = ExactFamily(load("four_state")).formulas
    wrong = replace(formulas, **{formula: 2 * getattr(formulas, formula)})
    monkeypatch.setattr(ExactFamily, "prove", lambda family: prove(wrong))
    assert CLAIMS[name].run(shallow("four_state")).fails


def with_members(change):
    class Altered(Case):
        def member_at(self, theta):
            member = super().member_at(theta)
            return replace(member, **change(self, member))

    return shallow("four_state", Altered, effort=0.003)  # too little for the exact proofs


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("identities", lambda case, m: {"stationary": m.left_vector}),
        ("identities", lambda case, m: {"transition": m.transition.transpose()}),
        ("bregman", lambda case, m: {"mean": m.mean + arb("1e-25")}),
        ("convexity", lambda case, m: {"variance": m.variance - arb("0.5")}),
        ("kl-positive", lambda case, m: {"transition": m.transition * m.log_perron.exp()}),
    ],
)
def test_a_wrong_member_is_refuted_in_balls(name, change):
    assert CLAIMS[name].run(with_members(change)).fails
    assert CLAIMS[name].run(with_members(lambda case, m: {})).verdict in (CHECKED, CERTIFIED)


def test_a_misstatement_is_refuted_only_by_a_real_counterexample():
    assert misstatements.reward_chain(load("four_state")) is None
    lumpable = Model([[".2", ".3", ".5"]] * 3, f=[0, 1, 1])
    finding = CLAIMS["markov-iff-injective"].run(shallow(lumpable))
    assert finding.evidence.startswith("in this model")
    assert "(1/5, 4/5), (1/5, 4/5)" in finding.evidence
    assert not finding.fails
    assert CLAIMS["dominates"].run(shallow("two_state", constant=LESS / 2)).verdict is UNDECIDED
    # With equal rows the two bounds coincide, so the standard counterexample stands in.
    assert CLAIMS["dominates"].run(shallow("bernoulli")).evidence.startswith("in two_state")


def test_a_failed_hypothesis_is_named_and_the_rest_is_still_checked():
    case = shallow("hamilton")
    found = {name: claim.run(case) for name, claim in CLAIMS.items()}
    for name in (*SIMULATED, "theorem-2", "log-moment", "allocation", "spread", "mean-range"):
        assert found[name].verdict is NOT_APPLICABLE
        assert "(b), (d)" in found[name].evidence
    assert "infinite" in found["lemma-11"].evidence
    assert found["pointwise-bound"].verdict is CERTIFIED
    assert found["identities"].verdict is found["zeros-to-epsilon"].verdict is PROVED
    assert not any(finding.fails for finding in found.values())


def test_nothing_is_said_of_the_mean_where_the_log_perron_root_is_linear():
    found = verdicts(shallow(load(matrix="0 1; 1 0")))
    for name in ("convexity", "kl-positive", "duality", "exponent", "pointwise-bound"):
        assert found[name] is NOT_APPLICABLE
    assert found["bregman"] is PROVED
    assert UNDECIDED not in found.values()


def test_parameters_without_values_leave_the_symbolic_claims():
    model = Model([["1-p", "p"], ["q", "1-q"]], parameters=["p", "q"])
    found = {finding.name: finding.verdict for finding in verify_claims(model).findings}
    assert {name for name in found if found[name] is PROVED} == {
        "identities",
        "bregman",
        "two-state",
    }
    assert found["theorem-2"] is NOT_APPLICABLE


@pytest.mark.parametrize(
    "model",
    [
        load(matrix="0 1 0; 1/4 0 3/4; 0 1 0"),
        load(matrix="1e-30 1-1e-30; 1-1e-30 1e-30"),
        load(matrix="1-1e-6 1e-6; .5 .5"),
        Model(COUNTS, [0, sympy.sqrt(2), sympy.pi], normalize=True),
        Model(COUNTS, [10**6, "1000000.1234", 10**6 + 1], normalize=True),
    ],
    ids=["periodic", "nearly periodic", "sticky", "irrational", "shifted off the lattice"],
)
def test_awkward_models_refute_nothing(model):
    slow = {*SIMULATED, "mixture-martingale", "mixture-penalty", "uniform-deviation"}
    case = shallow(model)
    case.effort = 0.03
    found = [CLAIMS[name].run(case) for name in CLAIMS if name not in slow]
    assert [finding for finding in found if finding.fails or finding.verdict is UNDECIDED] == []


@settings(max_examples=8)
@given(strategies.models(max_states=4))
def test_random_models_refute_nothing(model):
    case = shallow(model)
    case.effort = 0.03
    names = ("duality", "convexity", "log-moment", "theorem-2", "pointwise-bound", "spread")
    assert REFUTED not in verdicts(case, names).values()


def test_a_spent_budget_is_undecided():
    sticky = shallow(load(matrix="1-1e-6 1e-6; 1e-6 1-1e-6"))
    assert set(verdicts(sticky, SIMULATED).values()) == {UNDECIDED}
    large = Model([[1 + (x * y) % 7 for y in range(120)] for x in range(120)], normalize=True)
    finding = CLAIMS["theorem-2"].run(shallow(large))
    assert finding.verdict is UNDECIDED
    assert "--thorough" in finding.evidence


@pytest.mark.parametrize(("threshold", "verdict"), [(1, EVIDENCE), (1000, UNDECIDED)])
def test_the_deviation_bound_is_simulated_where_exact_tails_are_too_short(threshold, verdict):
    case = shallow("two_state", effort=0.002, threshold=Fraction(threshold))
    finding = CLAIMS["uniform-deviation"].run(case)
    assert finding.verdict is verdict and "transitions" in finding.evidence


def test_simulation_refutes_a_deviation_threshold_that_is_too_low():
    level = arb("0.6"), arb("0.1")
    assert simulated_crossings(shallow("two_state"), level, 0.25, "").verdict is REFUTED


def test_the_slack_of_the_explicit_constant():
    model = load(matrix=".5 .001 .499; .3 .4 .3; .4 .1 .5")
    assert verify_claims(model, "explicit-constant").findings[0].tightness == "C/C* ≈ 240"


def test_claims_are_chosen_by_name_and_report_progress():
    calls = []
    found = verify_claims(
        load("two_state"), ["iid", "bregman"], progress=lambda *c: calls.append(c)
    )
    assert [finding.name for finding in found.findings] == ["bregman", "iid"]
    assert calls == [(1, 2), (2, 2)]
    assert found.passed
    assert "Bregman" in found._repr_markdown_()
    assert pickle.loads(pickle.dumps(found)) == found


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"claims": "theorem2"}, "did you mean theorem-2"),
        ({"claims": []}, "no claim was named"),
        ({"seed": -1}, "seed"),
        ({"model": "two_state"}, "expected a model"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        verify_claims(**{"model": load("bernoulli")} | arguments)


@pytest.mark.parametrize("states", [["2", "1", "0"], ["1", "2", "3"]])
def test_states_named_by_other_numbers_are_not_taken_for_their_places(states):
    model = Model([[0, 1, 0], [0, 0.5, 0.5], [1, 0, 0]], [0, 1, 2], states=states)
    [finding] = verify_claims(model, "interval-coverage").findings
    assert finding.verdict is EVIDENCE
