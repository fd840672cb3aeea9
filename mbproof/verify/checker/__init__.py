"""Proving or refuting a user's own identity or inequality about a model's family."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from mbproof.bounds.ratio.scaled import OutOfWork, WorkBudget
from mbproof.errors import InputError, require_at_most
from mbproof.model import ModelLike, model_of
from mbproof.model.precision import working_bits
from mbproof.progress import Progress, unreported
from mbproof.verify.checker.best import best_constant
from mbproof.verify.checker.deciding import Outcome, decide_identity, decide_inequality
from mbproof.verify.checker.language import read_statement
from mbproof.verify.checker.problem import BITS, Problem
from mbproof.verify.checker.result import ClaimResult, result_of

MAX_STATES = 100
MAX_EFFORT = 1000
MIN_TOLERANCE = 1e-12
# One unit is about a tenth of a millisecond.
_WORK = 300_000


def check_claim(
    model: ModelLike,
    claim: str,
    ranges: Mapping[str, Any] | None = None,
    *,
    best: str | None = None,
    tolerance: float = 1e-6,
    effort: float = 1,
    progress: Progress | None = None,
) -> ClaimResult:
    """Prove or refute an identity or an inequality about a model's family.

    Parameters
    ----------
    model : Model or family
    claim : str
        Two sides and one of ==, <=, <, >= and >. The text is parsed, never evaluated. Besides
        arithmetic and the parameters, it may use a family's methods by name, as in "kl_mean(a, b)"
        or "transition(t)[x,y]"; "tail(n, m)" and "lower_tail(n, m)"; and C, Cstar and Gamma.
    ranges : dict, optional
        For each variable or parameter: a pair of ends, which are included and may be infinite;
        a `range` of whole numbers; one value; or text such as "(0:1]". A name that is a whole
        argument and has no range takes every θ, every mean or every state.
    best : str, optional
        The name of a constant in the claim, whose best value is to be enclosed.
    tolerance : float, default 1e-6
        The relative width of that enclosure.
    effort : float, default 1
        Multiplies the budget of work, which is a count, so results repeat.
    progress : callable, optional
        Called with the work done and the budget.

    Returns
    -------
    ClaimResult
        After Ctrl-C it is undecided, is marked `interrupted`, and has what was known.

    Examples
    --------
    >>> model = load("two_state")
    >>> pinsker = "kl_mean(a, b) >= c*(a - b)^2"
    >>> result = check_claim(model, pinsker, ranges={"a": (0, 1), "b": (0, 1)}, best="c")
    >>> print(result.verdict, round(result.constant.lower, 4))
    certified 1.069
    >>> print(check_claim(model, pinsker, ranges={"c": 2}).verdict)
    refuted
    """
    model, statement = model_of(model), read_statement(claim)
    require_at_most("states in a claim's model", model.size, MAX_STATES)
    if not isinstance(ranges, Mapping | None):
        raise InputError('ranges is a dict, such as {"t": (0, 1)}')
    if not (isinstance(tolerance, Real) and MIN_TOLERANCE <= tolerance <= 0.5):
        raise InputError(f"tolerance must be a number from {MIN_TOLERANCE:g} to 0.5")
    if not (isinstance(effort, Real) and 0 < effort <= MAX_EFFORT):
        raise InputError(f"effort must be a positive number, at most {MAX_EFFORT:,}")
    budget, constant = WorkBudget(_WORK), None
    with working_bits(BITS):
        problem = Problem(model, statement, ranges or {}, best, budget, progress or unreported)
        budget.total = budget.spent + int(effort * _WORK)
        try:
            if best is not None:
                outcome, constant = best_constant(problem, float(tolerance))
            elif statement.relation == "==":
                outcome = decide_identity(problem)
            else:
                outcome = decide_inequality(
                    problem, statement.relation, problem.values, problem.domains
                )
        except (OutOfWork, KeyboardInterrupt) as stop:
            outcome = Outcome(ran_out=True, interrupted=isinstance(stop, KeyboardInterrupt))
        budget.total = budget.spent + _WORK
        return result_of(model, problem, outcome, constant)
