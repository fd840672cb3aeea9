"""Model files as R, pandas, MATLAB, Julia, PRISM, spreadsheets and people write them."""

import datetime
import subprocess
import sys
from fractions import Fraction

import numpy as np
import openpyxl
import pytest
from click.testing import CliRunner

from mbproof import InputError, Model, load
from mbproof.cli.main import main

TWO = Model([[0.9, 0.1], [0.3, 0.7]]).exact_P
THREE = Model([[0.9, 0.06, 0.04], [0.2, 0.7, 0.1], [0.1, 0.3, 0.6]]).exact_P


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (path := tmp_path / "chain.txt").write_text(text, encoding="utf-8")
        return load(path, **options)

    return read


# Each is [[.9, .1], [.3, .7]], with these states.
TABLES = {
    "symbols": (",€,£\n€,0.9,0.1\n£,0.3,0.7", "€£"),
    "two spellings of an accent": (",b,e\u0301\né,.1,.9\nb,.7,.3", "éb"),
    "prefixes": (",to_wet,to_dry\nfrom_dry,.1,.9\nfrom_wet,.7,.3", ["from_dry", "from_wet"]),
    "suffixes": (",b (t+1),a (t+1)\na (t),.1,.9\nb (t),.7,.3", ["a (t)", "b (t)"]),
    "abbreviations": (",R,S\nSun,.1,.9\nRain,.7,.3", ["Sun", "Rain"]),
    "R's respelling, moved": (",X50.,a.b\na b,.1,.9\n50%,.7,.3", ["a b", "50%"]),
    "R's respelling, repeated": (",AA.,AA..1\nAA+,.9,.1\nAA-,.3,.7", ["AA+", "AA-"]),
    "numbers, moved": (",1,0\n0,.1,.9\n1,.7,.3", "01"),
    "pandas' floats": ("now,5.0,2.0\n2,.1,.9\n5,.7,.3", "25"),
    "notes": (",a,b,notes\na,0.9,0.1,ok\nb,0.3,0.7,ok", "ab"),
    "notes, some missing": (",a,b,why\na,.9,.1,from 12 days\nb,.3,.7", "ab"),
    "notes, all missing": (",a,b,Notes\na,.9,.1\nb,.3,.7", "ab"),
    "notes first": (",meaning,a,b\na,dry day,.9,.1\nb,wet day,.3,.7", "ab"),
    "notes, no labels": ("a,b,source\n.9,.1,me\n.3,.7,you", "ab"),
    "index and labels": (",state,a,b\n0,a,.9,.1\n1,b,.3,.7", "ab"),
    "spaces and decimal commas": ("0,9 0,1\n0,3 0,7", "01"),
    "states called start and end": ("start,end\n.9,.1\n.3,.7", ["start", "end"]),
    "a label like a prompt": (",< 5,> 5\n< 5,.9,.1\n> 5,.3,.7", ["< 5", "> 5"]),
    "pandas crosstab": ("next  a  b\nnow       \na    .9 .1\nb    .3 .7", "ab"),
    "pandas' two names": ("next,a,b\nnow,,\na,.9,.1\nb,.3,.7", "ab"),
    "pandas, numbered": ("col_0  0  1\nrow_0\n0 .9 .1\n1 .3 .7", "01"),
    "R table": ("    to\nfrom   a   b\n   a 0.9 0.1\n   b 0.3 0.7", "ab"),
    "R table, unnamed": ("   \n      a   b\n  a 0.9 0.1\n  b 0.3 0.7", "ab"),
    "R intervals": ("  (0,1] (1,2]\n(0,1] .9 .1\n(1,2] .3 .7", ["(0,1]", "(1,2]"]),
    "R console": ("> P\n     [,1] [,2]\n[1,]  0.9  0.1\n[2,]  0.3  0.7\n>", "12"),
    "knitr": ("##     a   b\n## a 0.9 0.1\n## b 0.3 0.7", "ab"),
    "R markovchain": (
        "Mine \n A  2 - dimensional chain with the states: \n a, b \n The matrix is: \n"
        "    a   b\na 0.9 0.1\nb 0.3 0.7",
        "ab",
    ),
    "R by rows": ("matrix(c(0.9, 0.1, 0.3, 0.7), nrow = 2, byrow = TRUE)", "01"),
    "R by columns": ("P <- matrix(c(.9, .3,  # from a\n  .1, .7), 2, 2)\n", "01"),
    "R dimnames": ('matrix(c(.1,.7,.9,.3), 2, dimnames = list(c("a","b"), c("b","a")))', "ab"),
    "R dput": ("structure(c(0.9, 0.3, 0.1, 0.7), dim = c(2L, 2L))", "01"),
    "R cbind": ("cbind(c(.9, .3),\n      c(.1, .7))", "01"),
    "R rbind": ("P <- rbind(c(.9, .1),\n      c(.3, .7))", "01"),
    "MATLAB": (">> P\n\nP =\n\n    0.9000    0.1000\n    0.3000    0.7000\n", "01"),
    "MATLAB script": ("% my chain\nP = [.9 .1; ...\n .3 .7]; % by rows\n", "01"),
    "MATLAB table": ("Row,Var1,Var2\na,.9,.1\nb,.3,.7", "ab"),
    "Octave": ("# name: P\n# type: matrix\n# rows: 2\n# columns: 2\n 0.9 0.1\n 0.3 0.7\n", "01"),
    "Julia": ("julia> P\n2×2 Matrix{Float64}:\n 0.9  0.1\n 0.3  0.7", "01"),
    "Julia fractions": ("2×2 Matrix{Rational{Int64}}:\n 9//10  1//10\n 3//10  7//10", "01"),
    "Julia repr": ("Rational{Int64}[9//10 1//10; 3//10 7//10]", "01"),
    "Julia data frame": ("x1,x2\n.9,.1\n.3,.7", ["x1", "x2"]),
    "NumPy scalars": ("[[np.float64(0.9), np.float64(0.1)], [0.3, 0.7]]", "01"),
    "NumPy script": ("import numpy as np\nP = np.array([[.9, .1],  # dry\n [.3, .7]])", "01"),
    "LaTeX": (r"$$ P = \begin{bmatrix} 0.9 & 0.1 \\ 0.3 & 0.7 \end{bmatrix} $$", "01"),
    "LaTeX array": (
        "\\[\n\\mathbf{P} = \\left(\\begin{array}{cc}\n\\tfrac{9}{10} & 0{,}1 \\\\[2pt]\n"
        "30\\% & 7 \\cdot 10^{-1}\n\\end{array}\\right).\n\\]",
        "01",
    ),
    "LaTeX table": (
        "\\begin{tabular}{l|rr}\n\\toprule\n & a & b \\\\\n\\hline\na & .9 & .1 \\\\\n"
        "b & .3 & .7 \\\\\n\\end{tabular}",
        "ab",
    ),
    "TOML": ('P = [[0.9, 0.1], [0.3, 0.7]]\nstates = ["a", "b"]', "ab"),
    "JSON": ('{"P": [[0.9, 0.1], [0.3, 0.7]]}', "01"),
    "list": ("from,to,p\na,a,.9\na,b,.1\nb,a,.3\nb,b,.7", "ab"),
    "list, bare": ("1 1 .9\n1 2 .1\n2 2 .7\n2 1 .3", "12"),
    "list, targets first": ("to;from;prob\na;a;0,9\nb;a;0,1\na;b;0,3\nb;b;0,7", "ab"),
    "list, lagged": ("state,prev_state,p\n0,0.0,.9\n1,0.0,.1\n0,1.0,.3\n1,1.0,.7", "01"),
    "list, two weights": ("from,to,n,prob\na,a,9,.9\na,b,1,.1\nb,a,6,.3\nb,b,14,.7", "ab"),
    "list, titled": ("My chain\n\nsource,p,target\na,.9,a\na,.1,b\nb,.3,a\nb,.7,b\nEnd", "ab"),
    "list, with more": ("id,from,to,n\nx,a,a,.9\ny,a,b,.1\nz,b,a,.3\nw,b,b,.7\nTotal,,,2", "ab"),
    "list of genotypes": ("x,y,p\nAa,Aa,.9\nAa,aa,.1\naa,Aa,.3\naa,aa,.7", ["Aa", "aa"]),
    "list of levels": ("x,y,w\n.5,.5,.9\n.5,2,.1\n2,.5,.3\n2,2,.7", [".5", "2"]),
    "a title with a comma": ("My chain, 2024\n,a,b\na,.9,.1\nb,.3,.7", "ab"),
    "list of starts": (
        "x,y,p\nstart,start,.9\nstart,end,.1\nend,start,.3\nend,end,.7",
        ["start", "end"],
    ),
    "labels with colons": ("a: .9 .1\nb: .3 .7", "ab"),
    "totals without labels": ("a,b,Total\n.9,.1,1\n.3,.7,1\n1.2,.8,2", "ab"),
    "totals without headings": ("a,.9,.1\nb,.3,.7\nTotal,1.2,.8", "ab"),
    "units": ("state,a,b,Reward (EUR)\n,(p),(p),-\na,.9,.1,0\nb,.3,.7,1", "ab"),
    "R data frame": (",Var1,Var2,Freq\n1,a,a,.9\n2,b,a,.3\n3,a,b,.1\n4,b,b,.7", "ab"),
    "totals in German": (";a;b;Summe\na;0,9;0,1;1\nb;0,3;0,7;1\nSumme;1,2;0,8;2", "ab"),
    "merged axis names": (",,To,\n,,a,b\nFrom,a,.9,.1\n,b,.3,.7", "ab"),
    "MATLAB's array2table": ("Row,P1,P2\na,.9,.1\nb,.3,.7", "ab"),
    "MATLAB, sparse": ("P =\n  (1,1)  0.9\n  (2,1)  0.3\n  (1,2)  0.1\n  (2,2)  0.7", "12"),
    "tibble": ("# A tibble: 2 × 3\n  from a b\n  <chr> <dbl> <dbl>\n1 a .9 .1\n2 b .3 .7", "ab"),
    "Julia's printed data frame": (
        "2×2 DataFrame\n Row │ a b\n     │ Float64 Float64\n─────┼────\n 1 │ .9 .1\n 2 │ .3 .7",
        "ab",
    ),
    "PRISM": ("2 4\n0 0 0.9 stay\n0 1 0.1\n1 0 0.3\n1 1 0.7", "01"),
    "MRMC": ("STATES 2\nTRANSITIONS 4\n1 1 .9\n1 2 .1\n2 1 .3\n2 2 .7", "12"),
    "Matrix Market": (
        "%%MatrixMarket matrix coordinate real general\n%\n2 2 4\n1 1 .9\n1 2 .1\n2 1 .3\n2 2 .7",
        "12",
    ),
}


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("kind", TABLES)
def test_files_give_the_clean_model(kind, normalize, read):
    text, states = TABLES[kind]
    model = read(text, normalize=normalize)
    assert (model.exact_P, model.states) == (TWO, tuple(states))


@pytest.mark.parametrize(
    "text",
    [
        "  [,1] [,2]\n[1,] .9 6e-02\n[2,] .2 .7\n[3,] .1 .3\n  [,3]\n[1,] .04\n[2,] .1\n[3,] .6",
        "  a b \\\na .9 .06\nb .2 .7\nc .1 .3\n\n  c\na .04\nb .1\nc .6",
        "P =\n Columns 1 through 2\n.9 .06\n.2 .7\n.1 .3\n Column 3\n.04\n.1\n.6",
        "start,end,p\n.9,.06,.04\n.2,.7,.1\n.1,.3,.6",
        "i,j,n\n90,6,4\n2,7,1\n1,3,6",
        "a;9 000;600;400\nb;2;7;1\nc;1;3;6",
    ],
)
def test_wrapped_printouts_and_suggestive_names(text, read):
    assert read(text, normalize=True).exact_P == THREE


@pytest.mark.parametrize("top", ["dtmc\n", "state_x,state_y,p_sum\n", "2 3\n", ""])
def test_three_transitions_are_no_matrix(top, read):
    text = top + "0 1 1\n1 0 0.25\n1 1 0.75\n".replace(" ", "," if "," in top else " ")
    for normalize in (False, True):
        assert read(text, normalize=normalize).exact_P == ((0, 1), (0.25, 0.75))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2 1\n2 1 1\n1 1 2", "a matrix or one transition on each line"),
        ("0,1,2\n1,0,3\n0,0,5\n1,1,4", "a matrix or one transition on each line"),
        ("from,to,n\na,b,1\nb,a,1\na,b,2", "'a' to 'b' is listed twice"),
        ("from,to,n\na,b,1\nb,a,1\nB,a,2", "'b' and 'B' differ only in case"),
        ("from,to,n\na,b,1\nb,a,1\nb,c,2", "row c of P sums to 0"),
        ("2 4\n0 1 1\n1 0 .25\n1 1 .75", "announces 2 states and 4 transitions"),
        ("ctmc\n0 1 1\n1 0 2\n1 1 3", "CTMC"),
        ("%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 1 1\n2 1 1", "general"),
        (",rain,shine\nsun,1,9\nwet,6,4", "different states"),
        (",s2,s1\n1,1,9\n2,6,4", "different states"),
        ("from  a  b\nto\na 9 3\nb 1 8", "add --transpose"),
        ("   from\nto a b\n a 9 3\n b 1 8", "add --transpose"),
        ("to \\ from,a,b\na,9,3\nb,1,8", "add --transpose"),
        (",from_a,from_b\nto_a,9,3\nto_b,1,8", "add --transpose"),
        (",a,b\nb,3,7\n,9,1", "different states"),
        ("now a b\nnext\na 9 3\nb 1 8", "add --transpose"),
        (",a today,b today\na tomorrow,9,3\nb tomorrow,1,8", "add --transpose"),
        (",,From,\n,,a,b\nTo,a,9,3\n,b,1,8", "add --transpose"),
        ("from\\to,a,b\na,.9,.2\nb,.1,.8", "columns sum to 1"),
        ("N =\n  1.0e+03 *\n 9.0000 0.0010\n 3.0000 7.0000", "scaled and rounded"),
        ("  (0, 1)\t1.0\n  :\t:\n  (1, 0)\t2.0", "leaves entries out"),
        ("[[9, 3] [1, 8]]", "add --transpose"),
        (".833,.333,.125\n.083,.333,.25\n.083,.333,.625", "columns nearly sum to 1.*--transpose"),
        (".995 .002\n.005 .998", "columns sum to 1.*--transpose"),
        ("83 33 12\n8 33 25\n8 33 62", "columns nearly sum to 100"),
        ("-3 3; 1 -1", "rate matrix"),
        ("-3 1 1; 3 -1 0; 0 0 -1", "rate matrix"),
        ("-.333 .334; 1 -1", "rate matrix"),
        ("-1e-6 1.000001; .5 .5", "negative"),
        ("day,state\n1,dry\n2,dry\n3,wet\n4,dry\n5,wet", "sequence.*mbproof fit.*mbproof best"),
        ("dry\nwet\ndry\ndry\nwet", "sequence of states"),
        ("0\n1\n1\n0\n1", "sequence of states"),
        ("dry, wet, dry, dry", "sequence of states"),
        ("HTTHHT", "sequence of states"),
        ("t,arm,state\n1,a,0\n2,b,1\n3,a,1\n4,b,1\n5,a,0", "sequence of states"),
        (",a,b,f\na,1,2,(2)\nb,3,4,1", "may be negative"),
        ("from,to,n,reward\na,b,1,0\nb,a,1,1\nb,b,2,1", "rewards belong to states"),
        ("from,to,n\na,b,NaN\nb,a,1\nb,b,2", "finite"),
        ("", "holds no matrix"),
        (",a,b,payoff\na,9,1,3 EUR\nb,3,7,4 EUR", "such as 'payoff'"),
        (",a,b\na,9,1\nb,3,7\nreward,0,5", "rewards as a column"),
        ("now,1,2\n0,1,2\n1,4,5", "different states"),
        ("2027-01-02,1\n1,1", "is a date"),
        ("[[1 2 ... 3]\n ...\n [1 2 ... 3]]", "leaves entries out"),
        ("matrix(c(1, 2, 3), 2)", "cannot make a square"),
        ("t(matrix(c(1, 2, 3, 4), 2))", "--transpose"),
        (r"\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix}^\top", "--transpose"),
        (r"\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix}^2", "beside the matrix"),
    ],
    ids=lambda value: repr(value)[:28],
)
def test_what_would_be_misread_under_normalize_is_refused(text, message, read):
    with pytest.raises(InputError, match=message):
        read(text, normalize=True)


def test_rounded_columns_are_read_once_transposed(read):
    text = ".833,.333,.125\n.083,.333,.25\n.083,.333,.625"
    with pytest.raises(InputError, match="columns nearly sum to 1"):
        read(text)
    assert read(text, normalize=True, transpose=True).exact_P[0][0] == Fraction(833, 999)
    with pytest.raises(InputError, match="leave out --transpose"):
        read(".9 .1\n.3 .7", normalize=True, transpose=True)


@pytest.mark.parametrize(
    ("text", "first_row"),
    [
        ("90,20\n10,80", (9, 2)),
        (".9 .2\n.1 .8", (9, 2)),
        ("1,2,3\n2,3,1\n3,1,2", (1, 2, 3)),
        ("9,1,10\n3,7,10\n12,8,20", (9, 1, 10)),
        (",a,b,Razem\na,9,1,10\nb,3,7,10\nRazem,12,8,20", (9, 1, 10)),
    ],
)
def test_ambiguous_counts_open_once_said_to_be_by_rows(text, first_row, read):
    with pytest.raises(InputError, match="--by-rows"):
        read(text, normalize=True)
    expected = tuple(Fraction(count, sum(first_row)) for count in first_row)
    assert read(text, normalize=True, transpose=False).exact_P[0] == expected
    result = CliRunner().invoke(main, ["eval", "-", "--normalize", "--by-rows"], input=text)
    assert result.exit_code == 0


@pytest.mark.parametrize(
    ("text", "first_row"),
    [
        ("from\\to,a,b\na,90,20\nb,10,80", (9, 2)),
        ("from,to,n\na,a,90\na,b,20\nb,a,10\nb,b,80", (9, 2)),
        ("0,1,1\n1,0,1\n1,1,0", (0, 1, 1)),
        ("2,1,3\n1,3,4\n3,4,7", (2, 1, 3)),
    ],
)
def test_plain_counts_are_not_doubted(text, first_row, read):
    expected = tuple(Fraction(count, sum(first_row)) for count in first_row)
    assert read(text, normalize=True).exact_P[0] == expected


def test_transposed_counts_may_sum_to_100(read):
    assert read("90,10\n30,70", normalize=True, transpose=True).exact_P[0] == (0.75, 0.25)


@pytest.mark.parametrize(
    "text",
    ["P = [.9 .1; .3 .7];\nf = [5 2];", ".9,.1\n.3,.7\nf <- c(5, 2)", "f = 5 2\n.9 .1\n.3 .7"],
)
def test_a_line_of_rewards(text, read):
    assert read(text) == Model(TWO, [5, 2])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b",\x81,\x8d\n\x81,.9,.1\n\x8d,.3,.7", "neither UTF-8 nor Windows-1252"),
        (",晴れ、,雨\n晴れ、,.9,.1\n雨,.3,.7".encode("shift_jis"), "neither UTF-8"),
        (b"\x1f\x8b\x08\0\0\x81", "not a text file"),
        (b"", "holds no matrix"),
    ],
)
def test_bytes_are_never_replaced_or_guessed_at(data, message):
    command = [sys.executable, "-m", "mbproof", "eval", "-"]
    done = subprocess.run(command, input=data, capture_output=True)
    (line,) = done.stderr.decode().splitlines()
    assert done.returncode == 2 and message in line


def test_large_matrices_are_judged_as_small_ones_are():
    P = np.random.default_rng(0).dirichlet(np.ones(40), 40)
    with pytest.raises(InputError, match="columns nearly sum to 1"):
        Model(P.T.round(4), normalize=True)
    P[0, :2] = -1e-16, P[0, :2].sum()
    model = Model(P)
    assert model.float_P[0, 0] == model.exact_P[0][0] == 0 and not model.support[0, 0]


def test_a_tiny_negative_entry_is_rounding(read):
    model = read("-2.2e-16,0.6,0.4000000000000002\n0.3,0.5,0.2\n0.1,0.1,0.8")
    assert model.exact_P[0][0] == 0 and sum(model.exact_P[0]) == 1


def test_a_typeset_minus_sign_in_a_reward(read):
    assert read(",a,b,reward\na,0.9,0.1,−1\nb,0.3,0.7,1").exact_f == (-1, 1)


def test_a_workbook(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "chain.xlsx"
    for row in [
        ["Weather"],
        [],
        [None, "a", "b", "f"],
        ["a", 0.9, 0.1, 1.125],
        ["b", 0.3, 0.7, 20],
    ]:
        book.active.append([None, *row])
    book.save(path)
    assert load(path) == Model(TWO, ["9/8", 20], states=["a", "b"])
    book.active["C4"] = datetime.date(2027, 1, 2)
    book.save(path)
    with pytest.raises(InputError, match="is a date"):
        load(path, normalize=True)


def test_a_model_on_standard_input():
    result = CliRunner().invoke(
        main, ["eval", "-", "--digits", "2"], input=",a,b\na,.9,.1\nb,.3,.7"
    )
    assert "a → 0, b → 1" in result.stdout and "0.75  0.25" in result.stdout


@pytest.mark.parametrize("row", ["90%,10", "99.5 %,0.5", "1,99%"])
def test_percentages_mixed_with_plain_numbers_are_not_rescaled(tmp_path, row):
    (tmp_path / "P.csv").write_text(f"{row}\n40%,60%\n")
    for given in ({"source": tmp_path / "P.csv"}, {"matrix": f"{row}; 40%, 60%"}):
        with pytest.raises(InputError, match="row 0 of P mixes percentages with plain numbers"):
            load(**given, normalize=True)
    assert load(matrix="90% 0.1; 99% 0", normalize=True) == load(matrix="0.9 0.1; 1 0")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1,2\n1,9,1\n2,3,7\n", "number the states"),
        (".3,.8,.6\n.3,.1,.3\n.3,.1,.1\n", "columns nearly sum to 1"),
    ],
)
def test_rescaling_does_not_hide_labels_or_columns_rounded_to_one_decimal(text, message, tmp_path):
    (path := tmp_path / "counts.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        load(path, normalize=True)
    assert load(path, normalize=True, transpose=False).size == 3


def test_labels_that_cannot_be_matched_are_taken_in_order_only_on_request(read):
    text = ",soleil,pluie\ndry,.9,.1\nwet,.3,.7"
    with pytest.raises(InputError, match=r"different states.*--by-rows"):
        read(text)
    model = read(text, transpose=False)
    assert model.states == ("dry", "wet") and model.exact_P[1][0] == Fraction(3, 10)
