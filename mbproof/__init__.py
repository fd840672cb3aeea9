"""References for Markov exponential families and best-arm identification.

Every name loads on first use, so that deriving never loads Numba and simulating never loads SymPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mbproof.audit.auditing import audit_trace as audit_trace
    from mbproof.bandit.allocation import Allocation as Allocation
    from mbproof.bandit.allocation import optimal_allocation as optimal_allocation
    from mbproof.bandit.live.best_arm import BestArm as BestArm
    from mbproof.bandit.live.track_and_stop import TrackAndStop as TrackAndStop
    from mbproof.bandit.rule import make_rule as make_rule
    from mbproof.bandit.simulation import simulate as simulate
    from mbproof.bandit.simulation import simulate_rules as simulate_rules
    from mbproof.bounds.sharp import constants as constants
    from mbproof.bounds.study import study_tail as study_tail
    from mbproof.bounds.tail_bounds import tail_bounds as tail_bounds
    from mbproof.bounds.tail_planning import steps_for_tail as steps_for_tail
    from mbproof.bounds.tail_table import sum_table as sum_table
    from mbproof.bounds.tail_table import sum_tables as sum_tables
    from mbproof.bounds.tails import tail_probability as tail_probability
    from mbproof.bounds.two_state import prove_two_state as prove_two_state
    from mbproof.errors import InputError as InputError
    from mbproof.exact import ExactFamily as ExactFamily
    from mbproof.inference.comparison import compare_arms as compare_arms
    from mbproof.inference.comparison.result import Comparison as Comparison
    from mbproof.inference.interval import MeanInterval as MeanInterval
    from mbproof.inference.interval import mean_interval as mean_interval
    from mbproof.model import Model as Model
    from mbproof.model import load as load
    from mbproof.numeric import Family as Family
    from mbproof.precise import PreciseFamily as PreciseFamily
    from mbproof.report.verdict import Check as Check
    from mbproof.report.verdict import Verdict as Verdict
    from mbproof.verify.checker import check_claim as check_claim
    from mbproof.verify.claims import verify_claims as verify_claims
    from mbproof.verify.derivation.deriving import derive_family as derive_family

__version__ = "0.1.0"

_HOMES = {
    "Allocation": "bandit.allocation",
    "BestArm": "bandit.live.best_arm",
    "Check": "report.verdict",
    "Comparison": "inference.comparison.result",
    "ExactFamily": "exact",
    "Family": "numeric",
    "InputError": "errors",
    "MeanInterval": "inference.interval",
    "Model": "model",
    "PreciseFamily": "precise",
    "TrackAndStop": "bandit.live.track_and_stop",
    "Verdict": "report.verdict",
    "audit_trace": "audit.auditing",
    "compare_arms": "inference.comparison",
    "check_claim": "verify.checker",
    "constants": "bounds.sharp",
    "derive_family": "verify.derivation.deriving",
    "load": "model",
    "make_rule": "bandit.rule",
    "mean_interval": "inference.interval",
    "optimal_allocation": "bandit.allocation",
    "prove_two_state": "bounds.two_state",
    "simulate": "bandit.simulation",
    "simulate_rules": "bandit.simulation",
    "steps_for_tail": "bounds.tail_planning",
    "study_tail": "bounds.study",
    "sum_table": "bounds.tail_table",
    "sum_tables": "bounds.tail_table",
    "tail_bounds": "bounds.tail_bounds",
    "tail_probability": "bounds.tails",
    "verify_claims": "verify.claims",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mbproof' has no attribute {name!r}")
    return getattr(import_module(f"mbproof.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
