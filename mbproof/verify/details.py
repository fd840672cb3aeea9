"""The long part of a verification's report: the model, and each claim on it with its evidence."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from inspect import getdoc
from itertools import groupby
from operator import itemgetter
from typing import Any

from mbproof.bounds.sharp import constant_figure, constants
from mbproof.model import Model
from mbproof.report.blocks import Block, Figure, Heading, Paragraph, Strong, Table, Text
from mbproof.report.figures.estimates import draw_estimates
from mbproof.report.figures.tightness import draw_ratios
from mbproof.report.numbers import number, number_of_text
from mbproof.report.prose import paragraphs, with_symbols
from mbproof.report.verdict import Verdict
from mbproof.verify.claim import Finding, Measurements
from mbproof.verify.claims import CLAIMS, Verification
from mbproof.verify.claims.strategy import ALPHA
from mbproof.verify.summary import sentence

_PRINTED_STATES, _CURVE_STATES = 10, 30
_FAMILY = r"""
    The transition matrix $P$ is irreducible, and the reward $f$ ranges from $m$ to $M>m$. The
    tilted matrix $\tilde P_\theta(x,y)=P(x,y)e^{\theta f(y)}$ has the Perron root
    $\rho(\theta)=e^{A(\theta)}$ and positive left and right vectors $u_\theta$ and $v_\theta$. The
    member $P_\theta(x,y)=\tilde P_\theta(x,y)\,v_\theta(y)/(\rho(\theta)\,v_\theta(x))$ of the
    family has the stationary law $\pi_\theta$ and the mean reward $\mu(\theta)$, whose inverse we
    write $\theta(\mu)$. The sum $S_n=f(X_1)+\dots+f(X_n)$ leaves out the start $X_0$. With
    $A^*(x)=\sup_\theta\{\theta x-A(\theta)\}$, the KL rate between means is
    $D(x\,\|\,\nu)=A^*(x)-\theta(\nu)\,x+A(\theta(\nu))$. The sharp constant and the spread are
    $$C^*=\sup_{\theta,x,y}\frac{v_\theta(y)}{v_\theta(x)},\qquad\Gamma=\sup_{\theta,\lambda,x,y}
    \frac{v_\theta(y)\,v_\lambda(x)}{v_\theta(x)\,v_\lambda(y)}.$$
    The paper’s conditions are that (a) $P$ is irreducible on the states of reward $M$, and (b)
    every other state has a transition to one of them; (c) and (d) say the same for $m$."""
_BANDIT = r"""
    A bandit has $K$ independent arms, each a member that moves only when pulled. After $t$ pulls in
    all, arm $a$ has made $N_a$ transitions, with mean reward $\hat\mu_a$; its true mean is $\mu_a$.
    For $\hat\mu_a\ge\hat\mu_b$, with $\hat\mu_{ab}$ their mean weighted by $N_a$ and $N_b$,
    $$Z_{ab}=-Z_{ba}=N_aD(\hat\mu_a\,\|\,\hat\mu_{ab})+N_bD(\hat\mu_b\,\|\,\hat\mu_{ab}).$$
    Track-and-Stop ends at the first time $\tau$ when some arm $a$ has $Z_{ab}>\beta$ for all
    $b\ne a$, and answers $a$. The paper’s threshold is $\beta=2\log(Bt^\alpha/\delta)$ with
    $B=2\alpha KC^2/(\alpha-1)$; we take $\alpha=1.1$."""
_MEANINGS = {
    Verdict.PROVED: "An exact computation covers the whole range stated.",
    Verdict.CERTIFIED: "Rigorous interval arithmetic covers the cases stated.",
    Verdict.CHECKED: "Two sides agree to the digits stated. An inequality that is attained ends "
    "here, since intervals cannot show an equality.",
    Verdict.EVIDENCE: "Monte Carlo, with its confidence interval. It is never a proof.",
    Verdict.REFUTED: "There is a counterexample, or a Monte Carlo result that the claim would give "
    "less than once in a billion tries. A limit is refuted only in that long runs miss it widely.",
    Verdict.UNDECIDED: "A budget of work ran out.",
}


def details(found: Verification, all_notation: bool) -> Iterator[Block]:
    """Claims that do not apply, or that were settled on other chains, are left to the summary."""
    shown = [f for f in found.findings if f.verdict in _MEANINGS and (f.fails or not f.about)]
    statements = {f.name: getdoc(CLAIMS[f.name].check) or "" for f in shown}
    yield Heading("The model, the notation and the verdicts")
    yield from found.model.describe() if found.model.size <= _PRINTED_STATES else ()
    yield from paragraphs(_FAMILY)
    if all_notation or re.search(r"N_a|\\tau|Track-and-Stop", " ".join(statements.values())):
        yield from paragraphs(_BANDIT)
    if found.model.parameters:
        yield Paragraph("A verdict is for the parameters’ values above, unless it says otherwise.")
    used = {finding.verdict for finding in shown}
    yield Table(("verdict", "meaning"), [row for row in _MEANINGS.items() if row[0] in used])
    for topic, findings in found.by_topic().items():
        for index, finding in enumerate(f for f in findings if f in shown):
            yield from [Heading(topic)] * (index == 0)
            yield Heading(with_symbols(finding.title), minor=True)
            yield from paragraphs(statements[finding.name]) or [Paragraph(f"{finding.statement}.")]
            verdict = Strong(f"{finding.verdict.capitalize()}. ")
            yield Paragraph((verdict, *with_symbols(sentence(finding.evidence))))
            yield from _numbers(found.model, finding)


def _numbers(model: Model, finding: Finding) -> Iterator[Block]:
    """The numbers behind a verdict: as a figure where there is one, else as a table."""
    name, table = finding.name, finding.table
    if table and table.rows and name in _FIGURES:
        yield _FIGURES[name](name, table)
    elif table:
        rows = [[*map(_cell, row)] for row in table.rows]
        yield Table([*map(with_symbols, table.columns)], rows)
    if finding.study is not None:
        caption = "One tail under P from its stationary law, beside every bound that applies."
        yield replace(finding.study.figure(), key=name, caption=with_symbols(caption))
    if name == "lemma-11" and finding.verdict is Verdict.CERTIFIED and model.size <= _CURVE_STATES:
        caption = "The largest ratio of two entries of the right vector."
        yield replace(constant_figure(model, constants(model)), key=name, caption=caption)


def _cell(value: float | str) -> Text:
    if not isinstance(value, str):
        return number(value)
    is_number = re.fullmatch(r"-?([\d.]+(e-?\d+)?|inf)", value)
    return number_of_text(value) if is_number else with_symbols(value)


def _columns_by_first(table: Measurements) -> dict[Any, list[Any]]:
    groups = groupby(table.rows, itemgetter(0))
    return {first: list(zip(*rows, strict=True))[1:] for first, rows in groups}


def _tails_figure(key: str, table: Measurements) -> Figure:
    curves = {
        f"θ = {theta.replace('-', '−')}": (means, ratios)
        for theta, (_, means, ratios) in _columns_by_first(table).items()
    }
    caption = (
        f"The exact tail over its bound at n = {table.rows[0][1]}, from the worst start. "
        "Each curve joins a lower and an upper tail."
    )
    draw = partial(draw_ratios, curves=curves, xlabel=r"mean $\mu$")
    return Figure(key, with_symbols(caption), draw, (6.3, 2.4))


def _stopping_figure(key: str, table: Measurements) -> Figure:
    names = {"paper": "the paper’s threshold", "mixture": "the mixture threshold (ours)"}
    curves = {
        names[threshold]: ([-math.log10(delta) for delta in deltas], ratios, margins)
        for threshold, (deltas, _, ratios, margins) in _columns_by_first(table).items()
    }
    labels = r"$\log_{10}(1/\delta)$", r"$\mathrm{E}\,\tau \,/\, (T^* \log(1/\delta))$"
    levels = {1: "1", 2: "2", float(4 * ALPHA): r"$4\alpha$"}
    caption = (
        "The mean stopping time over its lower bound, with 99.9% intervals. Theorem 1 puts the "
        "limit at 1 or above, and Theorem 3 at 4α or below."
    )
    return Figure(key, caption, lambda figure: draw_estimates(figure, curves, labels, levels))


def _shares_figure(key: str, table: Measurements) -> Figure:
    curves: dict[str, Any] = {"": tuple(zip(*table.rows, strict=True))}
    labels = "mean number of pulls", "distance from $w^*$"
    caption = "How far the shares of the pulls are from w* when a run stops, with 99.9% intervals."
    draw = partial(draw_estimates, curves=curves, labels=labels, levels={})
    return Figure(key, with_symbols(caption), draw, (6.3, 2.1))


_FIGURES = {
    "theorem-2": _tails_figure,
    "pointwise-bound": _tails_figure,
    "theorem-3": _stopping_figure,
    "pull-shares": _shares_figure,
}
