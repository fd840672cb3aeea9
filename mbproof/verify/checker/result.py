"""What a check established, in words, as a figure, as JSON and as a lemma."""

import math
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

from mbproof.bounds.enclosure import Enclosure
from mbproof.model import BUILTINS, Model, load
from mbproof.model.numbers import exact_text, settle, to_ball
from mbproof.report.blocks import Block, Equations, Figure, Math, Paragraph, Strong, Verbatim
from mbproof.report.described import Described
from mbproof.report.numbers import interval, number, number_text
from mbproof.report.renderers.escape import escape
from mbproof.report.renderers.latex import latex_text
from mbproof.report.renderers.terminal import plain
from mbproof.report.values import value
from mbproof.report.verdict import Verdict
from mbproof.verify.checker.best import Best
from mbproof.verify.checker.deciding import CHECKED_DIGITS, Outcome
from mbproof.verify.checker.language import Range, Statement, read_range
from mbproof.verify.checker.margin import margin_figure
from mbproof.verify.checker.notation import RELATIONS, definitions, formula, membership, name_of
from mbproof.verify.checker.problem import Problem, Values

Words = list[str | Math]
_MAX_WRITTEN_STATES = 10
_METHODS = {
    Verdict.PROVED: "Proved by exact symbolic reduction",
    Verdict.CERTIFIED: "Certified over the whole range by rigorous interval arithmetic",
    Verdict.CHECKED: "Checked numerically at those points only, and not proved",
    Verdict.REFUTED: "Certified at that point by rigorous interval arithmetic",
}


@dataclass(frozen=True, repr=False)
class ClaimResult(Described):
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
    _grounds: "_Grounds" = field(compare=False)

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
        values = {name: _exact(known).plain for name, known in self.counterexample.items()}
        options = [word for pair in values.items() for word in ("--for", "=".join(pair))]
        claim = " " * self.claim.startswith("-") + self.claim
        return shlex.join(["mbproof", "check", *(model or _naming(self.model)), claim, *options])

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
        grounds = self._grounds
        point = self.counterexample or self.tight
        return margin_figure(self.model, grounds.statement, grounds.given, grounds.varying, point)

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
        grounds = self._grounds
        is_shown = self.verdict in (Verdict.PROVED, Verdict.CERTIFIED) or not grounds.scope
        claimed = "" if is_shown else ". It was claimed"
        opening = [Strong(self.verdict.capitalize()), claimed, *grounds.scope, ":"]
        blocks: list[Block] = [Paragraph(tuple(opening)), Equations([grounds.formula])]
        blocks += [Paragraph(tuple(words)) for words in grounds.findings]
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
        grounds = self._grounds
        if self.verdict is Verdict.UNDECIDED:
            return f"% Undecided, so there is no lemma: {self.claim}"
        left, right = grounds.formula
        lines = [r"\begin{lemma}" + (f"[{escape(name)}]" if name else "")]
        lines += grounds.setting * setting
        opening = latex_text(tuple(grounds.opening)).strip()
        lines += [opening[:1].upper() + opening[1:], rf"\[ {left.latex} {right.latex}. \]"]
        lines += [latex_text(tuple(words)) for words in grounds.closing] + [r"\end{lemma}"]
        verified = rf"\noindent\emph{{{_METHODS[self.verdict]}, with mbproof.}}"
        return "\n".join(filter(None, lines + [verified] * setting))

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

    def __str__(self) -> str:
        return plain(self.describe())

    def __repr__(self) -> str:
        return f"<ClaimResult {self.verdict}: {self.claim}>"


@dataclass(frozen=True)
class _Grounds:
    """The words of a result. `opening` and `closing` stand round the formula in its lemma."""

    statement: Statement
    given: dict[str, Any]
    varying: list[str]
    formula: tuple[Math, Math]
    scope: Words
    findings: list[Words]
    setting: list[str]
    opening: Words
    closing: list[Words]


def result_of(model: Model, problem: Problem, outcome: Outcome, best: Best | None) -> ClaimResult:
    statement, verdict, reading = problem.statement, outcome.verdict, outcome.reading
    names = [*problem.ranges, *problem.free_parameters, *[str(problem.best)] * bool(best)]
    found = reading and _plain_values(reading.values, [*names, *problem.given_parameters])
    points = [_plain_values(p, names) for p in outcome.points if verdict is Verdict.CHECKED]
    remaining = {
        name: (
            min(box[name].interval.floats[0] for box in outcome.left),
            max(box[name].interval.floats[1] for box in outcome.left),
        )
        for name in problem.domains
        if outcome.left
    }
    known = [*names, *model.symbols]
    left, right = (formula(side, known) for side in (statement.left, statement.right))
    right = Math(f"{statement.relation} {right}", f"{RELATIONS[statement.relation]} {right.latex}")
    scope = _scope(problem, outcome)
    findings: list[Words] = []
    opening, closing = [*scope, ","] if scope else ["We have"], []
    given = dict(problem.ranges)
    given |= {k: read_range(k, v) for k, v in problem.fixed.items()}
    if best and verdict is not Verdict.REFUTED:
        findings = _about_constant(str(problem.best), best)
        if best.holds is not None:
            with_it = _assignments({str(problem.best): best.holds})
            opening = ["With ", *with_it, *([" and", *opening] if scope else [","])]
            closing = findings[1:2]
            scope = [" with ", *with_it, *scope]
        given[str(problem.best)] = read_range("", best.holds or best.fails or 0)
    if reading and found is not None:
        sides = _sides(
            reading.left.ball, reading.right.ball, reading.margin.ball, reading.sign == 0
        )
        at = [" at ", *_assignments(found)] if found else []
        whatever = [", as at every other value of ", name_of(str(problem.best))] * bool(best)
        findings = [["It fails", *at, *whatever, ": ", *sides, ", as the precise tier confirms."]]
        opening, closing = ["It is not true", *at, " that"], [["There ", *sides, "."]]
        if best:
            given[str(problem.best)] = read_range("", found[str(problem.best)])
    if points:
        agree = f"agree to {CHECKED_DIGITS} decimal places, or as many digits, at "
        listed = [word for point in points for word in ("; ", *_assignments(point))][1:]
        findings = [
            ["No exact proof was found. The sides ", agree, *(listed or ["this point"]), "."]
        ]
        opening, closing = (
            ["At the points below, and to the accuracy stated,"],
            [["The sides ", *findings[0][1:]]],
        )
    if verdict is Verdict.UNDECIDED:
        findings += _why_undecided(outcome, remaining, names)
    if outcome.open_ends:
        findings.append(["The ends of the range are left out, since a side is not defined there."])
    fixed = _assignments(problem.fixed)
    grounds = _Grounds(
        statement,
        given,
        list(problem.domains),
        (left, right),
        [*scope, *([", with ", *fixed] if fixed else [])],
        findings,
        _setting(problem, known),
        opening,
        closing,
    )
    constant = best and _enclosure(best) if verdict is not Verdict.REFUTED else None
    tight = best.tight if best and constant else {}
    return ClaimResult(
        model,
        statement.text,
        verdict,
        found,
        constant,
        tight,
        remaining,
        points,
        outcome.interrupted,
        dict(problem.fixed),
        grounds,
    )


def _scope(problem: Problem, outcome: Outcome) -> Words:
    ranges: dict[str, Range] = dict(problem.ranges)
    ranges |= {name: replace(ranges[name], is_open=(True, True)) for name in outcome.open_ends}
    single = [membership(k, extent) for k, extent in ranges.items() if k not in problem.domains]
    ranging = [membership(k, extent) for k, extent in ranges.items() if k in problem.domains]
    words: Words = [" for all ", *_joined(ranging)] * bool(ranging)
    if free := problem.free_parameters:
        words += [
            ", and all " if words else " for all ",
            *_joined([name_of(name) for name in free]),
        ]
        entries = "entries" if problem.model.is_positive else "non-zero entries"
        words += [f" that keep the {entries} of ", Math("P", "P"), " positive"]
    words += [", at " if words else " at ", *_joined(single)] * bool(single)
    is_partial = outcome.verdict is Verdict.PROVED and not outcome.is_defined
    return words + [", wherever both sides are defined"] * is_partial


def _about_constant(name: str, best: Best) -> list[Words]:
    """The enclosure, then why nothing better will do."""
    symbol, enclosure = name_of(name), _enclosure(best)
    kind = ("largest", "smallest")[best.direction > 0] + " positive" * best.is_positive
    low, high = (best.fails, best.holds)[:: best.direction]
    ends = interval(
        enclosure.lower if low is None else low, enclosure.upper if high is None else high, 16
    )
    findings: list[Words] = [[f"The {kind} ", symbol, " lies in ", ends, "."]]
    if best.fails is not None:
        relation, limit = "<" if best.direction > 0 else ">", _exact(best.fails)
        beyond = Math(f"{name} {relation} {limit}", f"{symbol.latex} {relation} {limit.latex}")
        findings.append(["It fails for every ", "positive " * best.is_positive, beyond, "."])
        places = [
            Math(
                f"{k} {'→' if math.isinf(x) else '≈'} {number(x, 4)}",
                "{} {} {}".format(
                    name_of(k).latex, r"\to" if math.isinf(x) else r"\approx", number(x, 4).latex
                ),
            )
            for k, x in best.tight.items()
        ]
        findings += [["It is tight at ", *_joined(places), "."]] * bool(places)
    return findings


def _enclosure(best: Best) -> Enclosure:
    low, high = (best.fails, best.holds)[:: best.direction]
    least = 0.0 if best.is_positive else -math.inf
    return Enclosure(
        least if low is None else Enclosure.of(to_ball(low)).lower,
        math.inf if high is None else Enclosure.of(to_ball(high)).upper,
    )


def _why_undecided(
    outcome: Outcome, remaining: Mapping[str, tuple[float, float]], names: list[str]
) -> list[Words]:
    if outcome.undefined:
        failure, point = outcome.undefined
        if point is None:
            return [[f"It could not be shown to be defined: it may be that {failure}."]]
        at = [" at ", *_assignments(_plain_values(point, names))] if point and names else []
        hint = " Narrow the range; round brackets, as in (0:1], leave an end out." * bool(names)
        return [["It is not defined", *(at or [" everywhere"]), f": {failure}.{hint}"]]
    cause = "The sides come too close to tell apart, or grow too large."
    if outcome.ran_out:
        cause = "Interrupted." if outcome.interrupted else "The work ran out; --effort allows more."
    spans = [
        Math(f"{name} in {interval(*ends)}", rf"{name_of(name).latex} \in {interval(*ends).latex}")
        for name, ends in remaining.items()
    ]
    return [[cause, *([" What is left lies within ", *_joined(spans), "."] * bool(spans))]]


def _setting(problem: Problem, variables: list[str]) -> list[str]:
    model = problem.model
    if model.size <= _MAX_WRITTEN_STATES:
        matrix, rewards = value(model.symbolic_P).latex, value(model.symbolic_f).latex
        lines = ["Take the transition matrix and the rewards"]
        lines.append(
            rf"\[ P = {matrix}, \qquad f = {rewards}. \]"
            if model.size < 6
            else rf"\[ P = {matrix}, \] \[ f = {rewards}. \]"
        )
    else:
        lines = [
            f"Let $P$ and $f$ be the transition matrix and the rewards of {escape(model.name)}."
        ]
    used = {node.text for node in problem.statement.walk()}
    if named := _assignments({k: v for k, v in problem.fixed.items() if k in used}):
        lines.append(latex_text(("Let ", *named, ".")))
    clauses = definitions(problem.statement.walk(), variables)
    return lines + [f"Here {'; '.join(clauses)}."] * bool(clauses)


def _sides(left: Any, right: Any, gap: Any, is_tie: bool) -> Words:
    if is_tie:
        return ["both sides are ", number(left if left.is_finite() else float(left.mid()))]
    digits = next((d for d in (6, 12, 20) if number_text(left, d) != number_text(right, d)), 0)
    if not digits:
        return ["the sides are about ", number(left), ", and differ by ", number(abs(gap), 3)]
    return [
        "the left side is ",
        number(left, digits),
        " and the right side is ",
        number(right, digits),
    ]


def _plain_values(values: Values, names: Iterable[str]) -> dict[str, Any]:
    """Whole numbers, fractions, and text for anything else."""
    known = {name: values[name] for name in names if name in values}
    return {
        name: int(x) if x.is_Integer else settle(x) if x.is_Rational else exact_text(x)
        for name, x in known.items()
    }


def _exact(known: Any) -> Math:
    if not isinstance(known, int | Fraction):
        text = known if isinstance(known, str) else exact_text(known)
        return formula(read_range("", text).low)  # type: ignore[arg-type]
    if Fraction(number_text(known, 20)) == known:
        return number(Fraction(known), 20)
    return Math(str(known), str(known))


def _assignments(values: Mapping[str, Any]) -> Words:
    shown = {name: _exact(known) for name, known in values.items()}
    return _joined(
        [Math(f"{k} = {x}", f"{name_of(k).latex} = {x.latex}") for k, x in shown.items()]
    )


def _joined(items: list[Math]) -> Words:
    words: Words = [word for item in items for word in (", ", item)][1:]
    return [*words[:-2], " and ", words[-1]] if len(items) > 1 else words


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    return {name: _exact(known).plain for name, known in values.items()}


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
