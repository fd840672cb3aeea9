"""The one table reader: a file as people save it gives the records of the clean one."""

import io
import sys

import openpyxl
import pytest

from mbproof import InputError
from mbproof.files.table import read_layout, read_table, require_distinct
from mbproof.files.text import Source

RECORDS = [["café", "1"], ["tea", "0"], ["café", "0"], ["tea", "1"]]
BODY = "café,1\ntea,0\ncafé,0\ntea,1\n"
HEADING = ["arm", "reward"]


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (path := tmp_path / "log.csv").write_bytes(text.encode(encoding))
        return path

    return save


@pytest.mark.parametrize("is_heading", [None, lambda row: "arm" in row])
@pytest.mark.parametrize(
    ("text", "first_line"),
    [
        ("arm,reward\n" + BODY, 2),
        ("arm,reward\n" + BODY.replace("é", "e\u0301", 1), 2),
        ("sep=;\nMy log;\n;\narm;reward\n" + BODY.replace(",", ";") + ";\nSource: me;", 5),
        ("Pulls, 2024\n\narm,reward\n" + BODY + "Total,2\n", 4),
        ("arm\treward\n\t(points)\n" + BODY.replace(",", "\t"), 3),
        ("A log of four pulls\narm reward\n" + BODY.replace(",", "   ") + "Made by hand today", 3),
    ],
)
def test_titles_units_and_notes_are_left_out(text, first_line, is_heading, saved):
    table, layout = read_table(saved(text), is_heading), read_layout(saved(text), is_heading)
    assert (table.heading, table.rows, table.lines[0]) == (HEADING, RECORDS, first_line)
    assert (layout.heading, layout.first_line) == (HEADING, first_line)


@pytest.mark.parametrize(
    ("text", "heading", "records"),
    [
        (BODY, [], 4),
        ("dry\nwet\ndry\nwet\n", [], 4),
        ("state\nwet\ndry\nwet\n", ["state"], 3),
        ("link,status\na,up\nb,down\na,down\nb,\n", ["link", "status"], 4),
        ("a,up\nb,down\na,down\nc,idle\n", [], 4),
        (",0,1\n0,1,0\n1,0,1\n", ["", "0", "1"], 2),
        ('"arm" "reward"\n"1" 0 1\n"2" 1 1\n', ["", *HEADING], 2),
        ("sky\nlight rain\nsun\nsun\nlight rain\nheavy rain\n", ["sky"], 5),
        ("move\n-\n-\n+\n-\n", ["move"], 4),
        ('bin\n"(0,1]"\n"(1,2]"\n"(0,1]"\n', ["bin"], 3),
        ("day,1,2\n1,0,1\n2,1,1\n3,0,1\n", ["day", "1", "2"], 3),
        ("arm,reward\n", HEADING, 0),
        ("", [], 0),
    ],
)
def test_a_heading_is_told_from_a_record(text, heading, records, saved):
    table = read_table(saved(text))
    assert (table.heading, len(table.rows)) == (heading, records)


def test_a_long_row_is_refused_by_its_line(saved):
    with pytest.raises(InputError, match="line 5 has 3 cells for 2 headings"):
        read_table(saved('arm,reward\n"two\nlines",1\n\n0,0,5\n1,1\n'))


@pytest.mark.parametrize("text", [",€,£\n€,0.9,0.1\n£,0.3,0.7\n", "a,−1\n", "Ã©", "é"])
def test_valid_utf8_is_read_as_utf8(text, saved):
    assert Source(saved(text)).text() == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_layout_of_a_long_file_comes_from_its_first_lines(encoding, saved):
    path = saved("arm;reward\r\n" + "éééé;0,5\r\n" * 20_000 + "too;many;cells", encoding)
    layout = read_layout(path)
    assert (layout.heading, layout.delimiter) == (HEADING, ";")
    assert {*map(tuple, layout.sample)} == {("éééé", "0,5")}


def test_standard_input_can_be_read_twice(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(BODY.encode())))
    source = Source("-")
    assert read_layout(source).sample == read_table(source).rows == RECORDS
    assert read_table(source).place(1) == "standard input, line 2"


def test_a_workbook_and_its_sheets(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "log.xlsx"
    for row in [["My log"], [], HEADING, *([arm, int(reward)] for arm, reward in RECORDS)]:
        book.active.append(row)
    book.create_sheet("Notes")
    book.save(path)
    table = read_table(path)
    assert (table.heading, table.rows, table.lines[0]) == (HEADING, RECORDS, 4)
    book["Notes"].append(["another table"])
    book.save(path)
    with pytest.raises(InputError, match="sheets 'Sheet', 'Notes'; choose one"):
        read_table(path)
    assert read_table(f"{path}#Sheet").rows == RECORDS


def test_names_that_nearly_agree_are_shown():
    require_distinct(["a", "b", "a"], "arms")
    with pytest.raises(InputError, match="'Arm 1' and 'arm1'"):
        require_distinct(["Arm 1", "b", "arm1"], "arms")
