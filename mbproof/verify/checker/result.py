"""What a check established, in words, as a figure, as JSON and as a lemma."""

import math
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mbproof.bounds.enclosure import Enclosure, float_above, float_below
from mbproof.model import BUILTINS, Model, load
from mbproof.model.numbers import to_ball
from mbproof.report.blocks import Block, Equations, Figure, Paragraph, Verbatim
from mbproof.report.printable import Printable
from mbproof.report.renderers.escape import escape, latex_text
from mbproof.report.renderers.terminal import plain
from mbproof.report.verdict import Verdict
from mbproof.verify.checker.best import Best
from mbproof.verify.checker.deciding import Outcome
from mbproof.verify.checker.margin import Plot
from mbproof.verify.checker.problem import Problem
from mbproof.verify.checker.wording import Wording, exactly, plain_values, wording_of

_METHODS = {
    Verdict.PROVED: "Proved by exact symbolic reduction",
    Verdict.CERTIFIED: "Certified over the whole range by rigorous interval arithmetic",
    Verdict.CHECKED: "Checked numerically at those points only, and not proved",
    Verdict.REFUTED: "Certified at that point by rigorous interval arithmetic",
}


@dataclass(frozen=True, repr=False)
class ClaimResult(Printable):
    """The verdict of `check_claim`, and its grounds.

    Attributes
    ----------
    model : Model
    claim : str
    verdict : Verdict
        Proved, certified, checked, refuted or undecided.
    counterexample : dict or None
        Exact values at which a refuted claim fails; one that is not rational is given as text.
    constant : Enclosure or None
        Holds the best constant, if one was sought. An end that is not known is infinite.
    tight : dict
        About where the best constant is attained, or approached.
    remaining : dict
        For an undecided claim, the ends of each variable over the region that is left.
    points : list of dict
        Where an identity was checked.
    interrupted : bool
        Whether Ctrl-C ended the work.
    fixed : dict
        The parameters that were held at one value, with that value.

    Examples
    --------
    >>> result = check_claim(load("two_state"), "variance(t) <= 1/4")
    >>> print(result.verdict, result.holds, result.counterexample)
    refuted False {'t': 0}
    """

    model: Model
    claim: str
    verdict: Verdict
    counterexample: dict[str, Any] | None
    constant: Enclosure | None
    tight: dict[str, float]
    remaining: dict[str, tuple[float, float]]
    points: list[dict[str, Any]]
    interrupted: bool
    fixed: dict[str, Any]
    _wording: Wording = field(compare=False)
    _plot: Plot = field(compare=False)

    @property
    def holds(self) -> bool:
        """Whether the claim passed: proved, certified or checked. Undecided is never a pass.

        Returns
        -------
        bool

        Examples
        --------
        >>> check_claim(load("bernoulli"), "variance(t) <= 1/4").holds
        True
        """
        return self.verdict in (Verdict.PROVED, Verdict.CERTIFIED, Verdict.CHECKED)

    def command(self, model: Iterable[str] | None = None) -> str | None:
        """The command that reproduces the counterexample, or None if there is none.

        Parameters
        ----------
        model : list of str, optional
            The arguments that name the model; by default its built-in name, or its matrix.

        Returns
        -------
        str or None

        Examples
        --------
        >>> print(check_claim(load("two_state"), "variance(t) <= 1/4").command())
        mbproof check two_state 'variance(t) <= 1/4' --for t=0
        """
        if self.counterexample is None:
            return None
        values = _texts(self.counterexample)
        options = [word for pair in values.items() for word in ("--for", "=".join(pair))]
        return shlex.join(
            ["mbproof", "check", *(model or _naming(self.model)), self.claim, *options]
        )

    def figure(self) -> Figure | None:
        """A plot of the margin by which the claim holds, if it has one or two variables.

        Returns
        -------
        Figure or None
            Its method `image("png")` gives the picture's bytes.

        Examples
        --------
        >>> check_claim(load("bernoulli"), "variance(t) <= 1/4").figure().key
        'margin'
        """
        return self._plot.figure(self.model, self.counterexample or self.tight)

    def describe(self, model: Iterable[str] | None = None) -> list[Block]:
        """The verdict, the claim, and the grounds.

        Parameters
        ----------
        model : list of str, optional
            As for `command`.

        Returns
        -------
        list of Block

        Examples
        --------
        >>> print(check_claim(load("bernoulli"), "variance(t) <= 1/4"))
        Certified for all t in (-inf, inf):
        <BLANKLINE>
          variance(t) <= 1/4
        """
        words = self._wording
        blocks: list[Block] = [Paragraph(words.heading), Equations([words.formula])]
        blocks += [Paragraph(words.findings)] * bool(words.findings)
        if command := self.command(model):
            blocks.append(Verbatim(command))
        figure = self.figure()
        return [*blocks, figure] if figure else blocks

    def lemma(self, name: str = "", setting: bool = True) -> str:
        r"""LaTeX that says exactly what was established; for an undecided claim, a comment.

        It needs amsmath, amssymb and an environment `lemma`.

        Parameters
        ----------
        name : str, optional
            The lemma's title.
        setting : bool, default True
            Whether it first states the model and the notation, and ends with how it was verified.

        Returns
        -------
        str

        Examples
        --------
        >>> print(check_claim(load("bernoulli"), "variance(t) <= 1/4").lemma(setting=False))
        \begin{lemma}
        For all $t \in \mathbb{R}$,
        \[ A''(t) \le \frac{1}{4}. \]
        \end{lemma}
        """
        if self.verdict is Verdict.UNDECIDED:
            return f"% Undecided, so there is no lemma: {self.claim}"
        words = self._wording
        (left, right), opening = words.formula, latex_text(words.opening).strip()
        lines = [
            r"\begin{lemma}" + f"[{escape(name)}]" * bool(name),
            words.setting * setting,
            opening[0].upper() + opening[1:],
            rf"\[ {left.latex} {right.latex}. \]",
            latex_text(words.closing),
            r"\end{lemma}",
            rf"\noindent\emph{{{_METHODS[self.verdict]}, with mbproof.}}" * setting,
        ]
        return "\n".join(filter(None, lines))

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON: exact values and infinities are text.

        Returns
        -------
        dict

        Examples
        --------
        >>> check_claim(load("bernoulli"), "variance(t) <= 1/5").to_dict()["counterexample"]
        {'t': '0'}
        """
        constant = self.constant and {"lower": self.constant.lower, "upper": self.constant.upper}
        document = {
            "claim": self.claim,
            "verdict": self.verdict.value,
            "holds": self.holds,
            "statement": plain(self.describe()),
            "counterexample": self.counterexample and _texts(self.counterexample),
            "constant": constant,
            "tight": self.tight,
            "remaining": self.remaining,
            "points": [_texts(point) for point in self.points],
            "interrupted": self.interrupted,
        }
        return {key: _finite(entry) for key, entry in document.items()}

    def __repr__(self) -> str:
        return f"<ClaimResult {self.verdict}: {self.claim}>"


def result_of(model: Model, problem: Problem, outcome: Outcome, best: Best | None) -> ClaimResult:
    verdict, reading = outcome.verdict, outcome.reading
    ranges: dict[str, Any] = {**problem.ranges, **problem.fixed}
    found = plain_values(problem, reading.values) if reading else None
    if best:
        name = str(problem.best)
        ranges[name] = found[name] if found else best.fails if best.holds is None else best.holds
    sought = None if reading else best
    points = outcome.points if verdict is Verdict.CHECKED else []
    is_drawn = problem.statement.relation != "==" and None not in ranges.values()
    return ClaimResult(
        model,
        problem.statement.text,
        verdict,
        found,
        _enclosure(sought) if sought else None,
        sought.tight if sought else {},
        outcome.remaining(problem),
        [plain_values(problem, point) for point in points],
        outcome.interrupted,
        dict(problem.fixed),
        wording_of(problem, outcome, best),
        Plot(problem.statement, ranges, [*problem.domains] * is_drawn),
    )


def _enclosure(best: Best) -> Enclosure:
    low, high = (best.fails, best.holds)[:: best.direction]
    least = 0.0 if best.is_positive else -math.inf
    return Enclosure(
        least if low is None else float_below(to_ball(low)),
        math.inf if high is None else float_above(to_ball(high)),
    )


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    return {name: exactly(known).plain for name, known in values.items()}


def _finite(entry: Any) -> Any:
    if isinstance(entry, dict):
        return {key: _finite(inner) for key, inner in entry.items()}
    if isinstance(entry, tuple):
        return [*map(_finite, entry)]
    return str(entry) if isinstance(entry, float) and math.isinf(entry) else entry


def _naming(model: Model) -> list[str]:
    """The arguments of a command that give this model."""
    if model.name in BUILTINS and load(model.name) == model:
        return [model.name]
    contents = model.to_dict()
    matrix = "; ".join(", ".join(row) for row in contents["P"])
    symbols = [f"{name}={known or '1/2'}" for name, known in contents["parameters"].items()]
    options = [word for symbol in symbols for word in ("--symbol", symbol)]
    return ["--matrix", matrix, f"--f={','.join(contents['f'])}", *options]
