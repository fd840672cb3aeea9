"""The findings on a model in brief: what holds, what does not, and what to do about it."""

from collections.abc import Iterable, Sequence

from mbproof.model import Model
from mbproof.model.loading import settings_of
from mbproof.report.blocks import Block, Bullets, Heading, Paragraph, Table, Text
from mbproof.report.numbers import number
from mbproof.report.prose import joined, with_symbols
from mbproof.report.verdict import Verdict
from mbproof.verify.claim import Finding, Origin

HOLDING = (Verdict.PROVED, Verdict.CERTIFIED, Verdict.CHECKED, Verdict.EVIDENCE)
_NUMBERED = ("Theorem", "Lemma")
_MOST_TITLES = 6


def summary(model: Model, findings: Sequence[Finding], with_evidence: bool) -> list[Block]:
    """What was found on other chains stands apart, unless it refutes a claim or is undecided."""
    failed = [f for f in findings if f.fails]
    undecided = [f for f in findings if f.verdict is Verdict.UNDECIDED]
    inapplicable = [f for f in findings if f.verdict is Verdict.NOT_APPLICABLE]
    rest = [f for f in findings if f not in (*failed, *undecided, *inapplicable)]
    elsewhere = [f for f in rest if f.about]
    holding = [f for f in rest if not f.about and f.verdict in HOLDING]
    overstated = [f for f in rest if not f.about and f.verdict not in HOLDING]
    sections: dict[str, list[Block]] = {
        "What is refuted": _evidence(failed),
        "What holds for this model": _holding(holding) + _evidence(holding * with_evidence),
        "Where this model shows that the paper overstates": _evidence(overstated),
        "What is undecided": _undecided(undecided),
        "What does not apply": _inapplicable(inapplicable),
        "What you can do": _bullets(dict.fromkeys(hint for f in findings for hint in f.hints)),
        "What was checked on other chains, not on this one": _elsewhere(elsewhere, with_evidence),
    }
    others = {"refuted": failed, "overstated": overstated, "undecided": undecided}
    blocks: list[Block] = [Paragraph(_lead(model, holding, others))]
    for heading, section in sections.items():
        blocks += [Heading(heading), *section] if section else []
    return blocks


def sentence(clause: str) -> str:
    """With a full stop, and a capital unless it begins with a symbol."""
    first = clause.split(" ")[0]
    is_word = first.isascii() and first.isalpha() and (len(first) > 1 or first == "a")
    return (clause[0].upper() + clause[1:] if is_word else clause) + "."


def _lead(model: Model, holding: list[Finding], others: dict[str, list[Finding]]) -> Text:
    given = settings_of(model)
    simulated = sum(f.verdict is Verdict.EVIDENCE for f in holding)
    held = f"{len(holding) or 'no'} {'claims hold' if len(holding) > 1 else 'claim holds'}"
    counts = [held + f" ({simulated} on the evidence of simulation alone)" * bool(simulated)]
    counts += [f"{len(f)} {'are' if f[1:] else 'is'} {word}" for word, f in others.items() if f]
    if not others["refuted"]:
        counts.append(f"{'nothing else' if others['overstated'] else 'none'} is refuted")
    text = f"{' with ' * bool(given)}{joined(given)}, {joined(counts)}."
    constants = [f.tightness for f in holding if f.name in ("lemma-11", "spread")]
    text += f" It has {joined(constants)}." * bool(constants)
    return (f"For {model.name}", *with_symbols(text))


def _holding(findings: list[Finding]) -> list[Block]:
    blocks: list[Block] = []
    for origin, column in (Origin.PAPER, "the paper’s claim"), (Origin.OURS, "our result"):
        chosen = [f for f in findings if f.origin is origin]
        width = 2 + any(f.share is not None for f in chosen)
        rows: list[Sequence[Text]] = [
            (with_symbols(f.statement), f.verdict, "" if f.share is None else number(f.share, 3))
            for f in chosen
        ]
        columns = (column, "verdict", "tightness")[:width]
        blocks += [Table(columns, [row[:width] for row in rows])] * bool(rows)
    if any(f.share is not None for f in findings):
        blocks.append(Paragraph("Tightness is the greatest share of a bound that was reached."))
    return blocks


def _evidence(findings: list[Finding]) -> list[Block]:
    return _bullets(
        f"{f.title if f.verdict in HOLDING else f'“{f.statement}” is {f.verdict}'}: {f.evidence}."
        for f in findings
    )


def _undecided(findings: list[Finding]) -> list[Block]:
    groups = _grouped((f.evidence, f) for f in findings)
    return _bullets(sentence(f"{_titles(group)}: {reason}") for reason, group in groups.items())


def _inapplicable(findings: list[Finding]) -> list[Block]:
    groups = _grouped((f.evidence.partition("; ")[0], f) for f in findings)
    folded = "; ".join(f"{_titles(group)}, since {reason}" for reason, group in groups.items())
    details = [detail for f in findings if (detail := f.evidence.partition("; ")[2])]
    lines = filter(None, (folded and sentence(folded), " ".join(map(sentence, details))))
    return [Paragraph(with_symbols(line)) for line in lines]


def _elsewhere(findings: list[Finding], with_evidence: bool) -> list[Block]:
    if with_evidence or not findings:
        return _evidence(findings)
    kinds = {True: "", False: "a counterexample to the paper’s remark on "}
    groups = _grouped((f"On {f.about}: {kinds[f.verdict in HOLDING]}", f) for f in findings)
    return _bullets(f"{start}{_titles(group)}." for start, group in groups.items())


def _grouped(pairs: Iterable[tuple[str, Finding]]) -> dict[str, list[Finding]]:
    groups: dict[str, list[Finding]] = {}
    for key, finding in pairs:
        groups.setdefault(key, []).append(finding)
    return groups


def _titles(findings: list[Finding]) -> str:
    titles = [f.title for f in findings]
    if len(titles) <= _MOST_TITLES:
        return joined([t if t.startswith(_NUMBERED) else t[0].lower() + t[1:] for t in titles])
    numbered = joined(sorted(title for title in titles if title.startswith(_NUMBERED)))
    return f"{len(titles)} claims" + f" ({numbered} among them)" * bool(numbered)


def _bullets(items: Iterable[str]) -> list[Block]:
    texts = [with_symbols(item) for item in items]
    return [Bullets(texts)] if texts else []
