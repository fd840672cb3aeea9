"""Every claim of the paper, and of ours, checked on one model."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from mbproof.errors import InputError, quoted, whole_number
from mbproof.model import Model, ModelLike, model_of
from mbproof.progress import Progress
from mbproof.report.blocks import Block
from mbproof.report.printable import Printable
from mbproof.verify.case import Case
from mbproof.verify.claim import Claim, Finding
from mbproof.verify.claims import constants as constant_claims
from mbproof.verify.claims import decay, misstatements
from mbproof.verify.claims import family as family_claims
from mbproof.verify.claims import intervals as interval_claims
from mbproof.verify.claims import simulated as simulated_claims
from mbproof.verify.claims import strategy as strategy_claims
from mbproof.verify.claims import tails as tail_claims
from mbproof.verify.summary import summary

TOPICS: dict[str, tuple[Claim, ...]] = {
    "The family": (
        family_claims.conditions,
        family_claims.identities,
        family_claims.convexity,
        family_claims.mean_range,
        family_claims.bregman,
        family_claims.kl_positive,
        family_claims.duality,
        family_claims.iid,
    ),
    "The constant": (
        constant_claims.lemma_eleven,
        constant_claims.explicit_constant,
        constant_claims.log_moment,
        constant_claims.zeros_to_epsilon,
    ),
    "The tail bound": (
        tail_claims.theorem_two,
        tail_claims.theorem_two_at_zero,
        tail_claims.cramer_chernoff,
        decay.exponent,
        tail_claims.earlier_bounds,
    ),
    "Best-arm identification": (
        strategy_claims.allocation,
        simulated_claims.theorem_one,
        strategy_claims.statistic,
        strategy_claims.uniform_deviation,
        simulated_claims.error_rate,
        simulated_claims.pull_shares,
        simulated_claims.theorem_three,
    ),
    "Known misstatements": (misstatements.markov_iff_injective, misstatements.dominates),
    "Our results, not the paper’s": (
        constant_claims.spread,
        constant_claims.two_state,
        tail_claims.likelihood_ratio,
        tail_claims.pointwise_bound,
        strategy_claims.mixture_martingale,
        strategy_claims.mixture_penalty,
        simulated_claims.mixture_error_rate,
        simulated_claims.mixture_ratio,
        interval_claims.coverage,
        interval_claims.certificate,
        interval_claims.false_alarms,
    ),
}
CLAIMS = {claim.name: claim for claims in TOPICS.values() for claim in claims}


@dataclass(frozen=True)
class Verification(Printable):
    """The findings on one model; `verification["theorem-2"]` is that claim's.

    Printing it, or showing it in a notebook, gives the summary that `mbproof verify` prints.

    Attributes
    ----------
    findings : tuple
        For each claim its `name`, `statement`, `origin`, `verdict`, `evidence` and `tightness`.
        `about` names the chain where that is not `model`, and some have a `table` of numbers.
    passed : bool
        Whether nothing is refuted but the known misstatements. Some claims may be undecided.
    model, thorough, seed
        What was asked.

    Examples
    --------
    >>> found = verify_claims(load("two_state"), "explicit-constant")
    >>> found.passed, str(found["explicit-constant"].verdict)
    (True, 'proved')
    """

    model: Model
    thorough: bool
    seed: int
    findings: tuple[Finding, ...]

    _width = 100

    @property
    def passed(self) -> bool:
        """Nothing is refuted but the known misstatements. Some claims may be undecided."""
        return not any(finding.fails for finding in self.findings)

    def __getitem__(self, name: str) -> Finding:
        return {finding.name: finding for finding in self.findings}[name]

    def by_topic(self) -> dict[str, list[Finding]]:
        topics = {
            topic: [finding for finding in self.findings if CLAIMS[finding.name] in claims]
            for topic, claims in TOPICS.items()
        }
        return {topic: findings for topic, findings in topics.items() if findings}

    def describe(self) -> list[Block]:
        """What holds for the model, and what can be done about the rest."""
        return summary(self.model, self.findings, with_evidence=len(self.findings) < len(CLAIMS))


def verify_claims(
    model: ModelLike,
    claims: Iterable[str] | str | None = None,
    *,
    thorough: bool = False,
    seed: int = 0,
    progress: Progress | None = None,
) -> Verification:
    """Check the paper's claims, and ours, on one model.

    A finding depends on the model, `thorough` and `seed`, and not on which other claims are run.

    Parameters
    ----------
    model : Model or family
        The chain to check the claims on.
    claims : str or iterable of str, optional
        Names from `mbproof verify --list`. The default is all of them.
    thorough : bool
        Allow ten times the work, at more values of θ.
    seed : int
        The seed of the Monte Carlo checks.
    progress : callable, optional
        Called after each claim with the number done and the total.

    Returns
    -------
    Verification
        Its `findings` each have a `name`, `statement`, `verdict` and `evidence`. Index it by a
        claim's name. `passed` is true if nothing is refuted but the known misstatements.

    Examples
    --------
    >>> found = verify_claims(load("two_state"), ["explicit-constant", "log-moment"])
    >>> found.passed
    True
    >>> print(found["explicit-constant"].verdict)
    proved
    """
    model = model_of(model)
    chosen = choose_claims(claims)
    case = Case(model, thorough, whole_number("the seed", seed, 0, 2**128))
    findings = []
    for claim in chosen:
        findings.append(claim.run(case))
        if progress is not None:
            progress(len(findings), len(chosen))
    return Verification(model, thorough, case.seed, tuple(findings))


def choose_claims(names: Iterable[str] | str | None) -> list[Claim]:
    """The claims of these names, in the order of the report."""
    if names is None:
        return list(CLAIMS.values())
    wanted = [names] if isinstance(names, str) else list(names)
    if not wanted:
        raise InputError("no claim was named; `mbproof verify --list` lists them")
    for name in wanted:
        if name not in CLAIMS:
            near = get_close_matches(str(name).lower(), CLAIMS, 1)
            hint = f"did you mean {near[0]}? " if near else ""
            raise InputError(
                f"no claim is named {quoted(name)}; {hint}`mbproof verify --list` lists them"
            )
    return [claim for name, claim in CLAIMS.items() if name in wanted]
