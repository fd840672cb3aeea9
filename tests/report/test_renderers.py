"""Blocks come out whole in each medium, and text in them stays text."""

import re
import subprocess
from fractions import Fraction

import pytest
import sympy

from mbproof.report.blocks import (
    Bullets,
    Code,
    Equations,
    Heading,
    Math,
    Paragraph,
    Strong,
    Table,
    Verbatim,
)
from mbproof.report.numbers import number
from mbproof.report.prose import paragraphs, with_symbols
from mbproof.report.renderers.latex import latex
from mbproof.report.renderers.markdown import markdown
from mbproof.report.renderers.terminal import plain
from mbproof.report.renderers.tex import render, run_tex, tex_engine
from mbproof.report.values import equations, value
from mbproof.report.verdict import Verdict

AWKWARD = r"[50% R&D] \input{x} $a_1^2$ #<b>|~"
EMPTY = [Bullets([]), Equations([]), Table(("a", "b"), [])]


def every_block(text):
    return [
        Heading(text),
        Heading(text, minor=True),
        Paragraph((Strong(text), Code(text), Math("x", "x"), Math("", ""), Math("y", "y"))),
        Bullets([text]),
        Verbatim(f"{text}\n\n  {text}"),
        Table((text, "n"), [(text * 3, number(1e-9)), (Verdict.PROVED, "")]),
        Table(("", ""), [(text, text)]),
        equations(("P", "P", [[Fraction(1, 3), 0.123456789012] * 10] * 20)),
    ]


@pytest.mark.skipif(tex_engine() is None, reason="needs TeX")
def test_latex_prints_text_as_typed_within_the_margins():
    body = latex([*every_block(AWKWARD), *EMPTY]).text
    pdf, log = run_tex(
        render("document.tex", title="", fragment=render("fragment.tex", body=body)), {}
    )
    assert "Overfull" not in log
    printed = subprocess.run(["pdftotext", "-", "-"], input=pdf, capture_output=True).stdout
    assert printed.count(rb"\input{x}") == 13


def test_markdown_has_no_markup_from_text():
    page = re.sub("(?s)```.*```", "", markdown(every_block(AWKWARD)))
    assert not re.search(r"\\input|\$a|#<b>|\[50", page) and "$x y$" in page
    assert [line.count("|") for line in page.splitlines() if line.startswith("|")] == [3] * 7
    assert markdown([Paragraph("1. a"), Paragraph("- b")]) == "&#49;. a\n\n&#45; b"
    assert markdown([Verbatim("```")]) == "``````\n```\n``````"


def test_no_control_character_reaches_the_terminal():
    assert plain(every_block("\x1b[2J\a")).replace("\n", "").isprintable()


def test_empty_blocks_leave_nothing():
    assert plain(EMPTY) == markdown(EMPTY) == latex(EMPTY).text == ""


def test_a_narrow_table_wraps_words_and_never_a_number():
    third = number(Fraction(1, 3), 30)
    table = Table(("words", "a long heading"), [("several words that wrap " * 2, third)])
    assert max(map(len, plain([table], 50).splitlines())) == 50
    assert third.plain in plain([table], 20) and plain([table], 20).count("several") == 2


def test_wide_characters_and_colours_keep_columns_aligned():
    table = Table(("arm", "verdict", "n"), [("中文", Verdict.PROVED, "1"), ("abcd", "other", "2")])
    assert plain([table]).splitlines()[2:] == ["中文   proved    1", "abcd   other     2"]
    assert re.sub("\x1b.*?m", "", plain([table], colour=True)) == plain([table])


def test_symbols_are_set_as_mathematics_and_read_the_same_on_a_terminal():
    sentence = "A chain has C* = 1e-9 at a = -2, by (b); see `mbproof tail`"
    assert plain([Paragraph(with_symbols(sentence))]) == sentence
    assert latex([Paragraph(with_symbols(sentence))]).text.endswith(
        r"A chain has $C^*$ = $10^{-9}$ at $a$ = $-$2, by (b); see \texttt{mbproof tail}"
    )


def test_prose_has_inline_and_displayed_formulas():
    assert markdown(paragraphs("If $x$,\n then $$y$$ holds.")).split("\n\n")[::2] == [
        "If $x$, then",
        "holds.",
    ]


def test_values_stay_exact_while_they_are_short():
    a, b = sympy.symbols("a b")
    assert value(Fraction(-3, 10)).latex == r"-\frac{3}{10}"
    assert value(Fraction(1, 3**100)).plain == "1.940325217e-48"
    assert value(1 - a - b).plain == "1 - a - b"
    assert value([[1, 20], [300, 4]]).plain == "[  1  20]\n[300   4]"


def test_prose_has_mathematics_and_code():
    written = latex(paragraphs("The `mean_interval` holds $x_1$.")).text
    assert r"The \texttt{mean\_interval} holds $x_1$." in written
