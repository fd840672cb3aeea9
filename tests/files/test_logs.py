"""Logs as people keep them give the steps that happened, or a message that names the cause."""

from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import openpyxl
import pytest

from mbproof.errors import InputError
from mbproof.files.logs import LogOptions, read_log
from mbproof.files.text import Source

A, B = "1100111010001101", "0010001110010011"
BOTH = {"a": A, "b": B}
WORDS = {"0": "down", "1": "up"}
F = "down=0,up=1"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "log.csv"
        text = content if isinstance(content, str | bytes) else "\n".join(content) + "\n"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_log(Source(path), LogOptions(**options))

    return read


def paths(log):
    """Each arm's states as digits, with | between trajectories."""
    texts = {
        name: "".join(" " if code < 0 else str(code) for code in codes.tolist())
        for name, codes in log.arms.items()
    }
    return {name: "|".join(text.split()) for name, text in texts.items()}


def path(log):
    (only,) = paths(log).values()
    return only


def timed(times, states=A, heading="time,state"):
    return [heading, *(f'"{time}",{state}' for time, state in zip(times, states, strict=False))]


def hours(start=datetime(2024, 1, 12, 18), step=timedelta(hours=1)):
    return [start + k * step for k in range(len(A))]


LONG = [(t, arm, states[t]) for t in range(len(A)) for arm, states in BOTH.items()]
FORMS = {
    "long": (["arm,state", *(f"{a},{s}" for _, a, s in LONG)], {}),
    "long in blocks": (["state;channel", *(f"{s};{a}" for a in BOTH for s in BOTH[a])], {}),
    "newest first": (["t,arm,reward", *(f"{t},{a},{s}.0" for t, a, s in LONG[::-1])], {}),
    "shuffled": (
        ["day,city,state", *(",".join(r) for r in np.random.default_rng(0).permutation(LONG))],
        {},
    ),
    "pandas' index": ([",arm,state", *(f"{i},{a},{s}" for i, (_, a, s) in enumerate(LONG))], {}),
    "any headings": (["modem,ok", *(f"{a},{WORDS[s]}" for _, a, s in LONG)], {"f": F}),
    "no headings": ([f"{a} {s}" for _, a, s in LONG], {"arm": "1", "state": "2"}),
    "truth values": (["arm,state", *(f"{a},{s == '1'}" for _, a, s in LONG)], {}),
    "columns": (["a,b", *(f"{WORDS[x]},{WORDS[y]}" for x, y in zip(A, B, strict=True))], {"f": F}),
    "dated columns": (["when,a,b", *(f"{t},{A[k]},{B[k]}" for k, t in enumerate(hours()))], {}),
    "columns beside notes": (
        ["a,b,Notes", *(f"{A[k]},{B[k]},{'ok' * (k == 3)}" for k in range(16))],
        {},
    ),
    "chosen columns": (["a,x,b", *(f"{A[k]},{k % 5},{B[k]}" for k in range(16))], {"state": "a,b"}),
    "rows": (
        ["arm," + ",".join(f"t{k}" for k in range(16)), *(",".join(a + BOTH[a]) for a in BOTH)],
        {},
    ),
    "bare rows": ([",".join(a + BOTH[a]) for a in BOTH], {"layout": "rows"}),
    "rows, newest first": (
        [
            ",".join(["site", *(str(date(2024, 1, 16 - k)) for k in range(16))]),
            *(",".join(a + BOTH[a][::-1]) for a in BOTH),
        ],
        {},
    ),
    "joined logs": (
        [row for a in BOTH for row in ("arm,state", *(f"{a},{s}" for s in BOTH[a]))],
        {},
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_arms(read, form):
    content, options = FORMS[form]
    assert paths(read(content, **options)) == BOTH


@pytest.mark.parametrize(
    "content",
    [A, " ".join(A), ",".join(A), str([*map(int, A)]), "\n".join(A), "state\n" + "\n\n".join(A)],
)
def test_a_bare_sequence(read, content):
    assert path(read(content)) == A


def test_trajectories_are_never_joined(read):
    rows = [f"{run},{t},{s}" for t in range(8) for run, s in (("p", A[t]), ("q", B[t]))]
    expected = f"{A[:8]}|{B[:8]}"
    assert path(read(["episode,step,state", *rows])) == expected
    assert path(read(["who,step,state", *rows], trajectory="who")) == expected
    assert (
        path(read(["id,1,2,3,4,5,6,7,8", ",".join("7" + A[:8]), ",".join("8" + B[:8])])) == expected
    )
    assert (
        path(read([" ".join(A[:5]), " ".join(B), " ".join(A[:5])], layout="rows")).split("|")[1]
        == B
    )
    assert path(read([A, B], layout="rows")) == f"{A}|{B}"


def test_columns_that_are_arms_are_not_taken_for_anything_else(read):
    rows = [f"{WORDS[x]},{WORDS[y]}" for x, y in zip(A, B, strict=True)]
    assert paths(read(["control,treatment", *rows], f=F)) == {"control": A, "treatment": B}
    rows = [f"{WORDS[x]},down," for x in A]
    found = paths(read(["a,b,c", *rows], f="*=0,up=1"))
    assert found == {"a": A, "b": "0" * 16, "c": ""}


def test_a_lost_pull_is_a_gap_even_for_rested_arms(read):
    rows = [f"{t},{a},{s}" for t, (_, a, s) in enumerate(LONG) if t != 10]
    assert paths(read(["t,arm,state", *rows], rested=True))["a"] == f"{A[:5]}|{A[6:]}"


def test_a_row_only_when_some_arm_changes(read):
    states = np.random.default_rng(3).integers(0, 2, (200, 2))
    rows = [f"{t},{a},{b}" for t, (a, b) in enumerate(states) if (states[t] != states[t - 1]).any()]
    with pytest.raises(InputError, match="log of changes only"):
        read(["t,a,b", *rows], step="1")


def test_a_workbook_with_dates(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Channels"], [], ["time", "a", "b"], *zip(hours(), map(int, A), B, strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "log.xlsx")
    assert paths(read_log(Source(tmp_path / "log.xlsx"), LogOptions())) == BOTH


TIMES = [
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y-%m-%dT%H:%M:%S.%f+05:30",
    "%Y-%m-%d %H:%M:%S,123",
    "%Y-%m-%d %H:%M:%S.123456789",
    "%Y-%m-%d %H:%M:%S+01",
    "%Y/%m/%d %H:%M",
    "%d/%m/%Y %H:%M",
    "%m/%d/%y %I:%M %p",
    "%d.%m.%Y %H:%M:%S",
    "%d-%b-%y %H:%M",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%A, %B %d, %Y %I:%M %p",
    "%a %b %d %H:%M:%S UTC %Y",
    "%d/%b/%Y:%H:%M:%S -0700",
    "%Y%m%d%H%M",
    "%Y%m%dT%H%M%SZ",
    "%Y-%m-%d %H",
]


@pytest.mark.parametrize("form", TIMES)
def test_times_order_the_rows_and_show_a_gap(read, form):
    heading, *rows = timed([time.strftime(form) for time in hours()])
    del rows[9]
    log = read([heading, *rows[::-1]])
    assert path(log) == f"{A[:9]}|{A[10:]}"
    assert "A step is 1 hour. No step is counted across 1 gap." in log.remarks


@pytest.mark.parametrize("form", TIMES)
def test_a_long_log_takes_the_same_times(read, form):
    times = [datetime(2024, 1, 1) + timedelta(hours=k) for k in range(640) if k != 300]
    rows = [f"{row},{'x' * 900}" for row in timed([t.strftime(form) for t in times], A * 40)[1:]]
    log = read(["time,state,notes", *rows[::-1]])
    assert path(log) == (A * 40)[:300] + "|" + (A * 40)[300:639]


@pytest.mark.parametrize("scale", [1, 1000, 10**6, 10**9])
def test_time_since_1970(read, scale):
    times = [(1_700_000_000 + 60 * k + k % 3) * scale for k in range(16)]
    assert path(read(timed(times, heading="logged,state"), step="1min")) == A


def test_a_spreadsheets_numbers_for_dates(read):
    log = read(timed([f"{45292 + k / 24:.5f}" for k in range(16)], heading="Date,state"), step="1h")
    assert (path(log), log.place("state", 2)[:15]) == (A, "2024-01-01 01:5")


def test_times_in_several_columns(read):
    for heading, form in [
        ("date,time", "%d.%m.%Y,%H:%M"),
        ("date,hour", "%Y-%m-%d,%H"),
        ("year,month,day,hour", "%Y,%m,%d,%H"),
    ]:
        rows = [f"{t.strftime(form)},{s}" for t, s in zip(hours(), A, strict=True)]
        assert path(read([heading + ",state", *rows[::-1]])) == A


def test_day_and_month_are_never_guessed(read):
    log = timed([f"{k:02}/03/2024" for k in range(1, 13)])
    with pytest.raises(InputError, match="'01/03/2024' may have the day or the month first"):
        read(log)
    assert "A step is 1 day." in read(log, dates="day-first").remarks
    assert "A step is 1 month." in read(log, dates="month-first").remarks
    assert "A step is 1 day." in read(log, dates="%d/%m/%Y").remarks


@pytest.mark.parametrize("form", ["%Y-%m", "%b %Y", "%b-%y", "%Y-%m-%d", "%m/%Y", "%Y%m"])
def test_months(read, form):
    months = [date(2023 + k // 12, k % 12 + 1, 1).strftime(form) for k in range(17) if k != 2]
    assert path(read(timed(months))) == f"{A[:2]}|{A[2:]}"


def test_quarters(read):
    log = read(
        timed([f"{2020 + k // 4}Q{k % 4 + 1}" for k in range(17) if k != 2]), step="1quarter"
    )
    assert (path(log), log.place("state", 3)) == (f"{A[:2]}|{A[2:]}", "2020-10-01 (line 4)")


def test_times_that_cannot_be_read_are_not_ignored(read):
    times = [f"{time:%b %d %H:%M}" for time in hours()]
    log = timed(times[:3] + times[4:], heading="logged,state")
    with pytest.raises(InputError, match=r"'Jan 12 18:00' is no time.*--dates"):
        read(log)
    assert path(read(log, dates="%b %d %H:%M")) == f"{A[:3]}|{A[3:15]}"


def test_a_weekend_is_a_gap_unless_steps_are_business_days(read):
    days = np.busday_offset("2024-01-01", [*range(12), *range(13, 17)])
    log = read(timed(days))
    assert path(log) == "|".join([A[:5], A[5:10], A[10:12], A[12:14], A[14:]])
    assert any("--step business-day" in remark for remark in log.remarks)
    assert path(read(timed(days), step="business-day")) == f"{A[:12]}|{A[12:]}"
    with pytest.raises(InputError, match="2024-01-06"):
        read(timed(hours(date(2024, 1, 1), timedelta(1))), step="business-day")


def test_daylight_saving(read):
    zone = ZoneInfo("America/New_York")
    for start in (datetime(2024, 3, 10, 2, tzinfo=UTC), datetime(2024, 11, 3, 1, tzinfo=UTC)):
        local = [time.astimezone(zone) for time in hours(start)]
        assert path(read(timed(local))) == A
        assert path(read(timed([time.strftime("%F %T %Z") for time in local]))) == A
        midnights = hours(datetime(start.year, start.month, 1, tzinfo=zone), timedelta(1))
        assert path(read(timed(midnights))) == A
    naive = timed([time.replace(tzinfo=None) for time in local])
    with pytest.raises(InputError, match=r"01:00:00 \(line 6\) comes again on line 7.*--timezone"):
        read(naive)
    assert path(read(naive, timezone="America/New_York")) == f"{A[:4]}|{A[6:]}"


def test_irregular_polling(read):
    times = np.cumsum([10, 10, 10, 3, 10, 10, 27, 10, 10, 10, 10, 10, 10, 10, 10, 10])
    with pytest.raises(InputError, match=r"irregular: time 33 \(line 5\) comes 3 after.*--step"):
        read(timed(times))
    assert path(read(timed(times), step="10")) == f"{A[:3]}|{A[3:6]}|{A[6:]}"
    assert path(read(timed(times), rested=True)) == A


def test_a_log_of_changes(read):
    starts = [0, 2, 3, 7, 8, 9, 12, 14, 15, 16, 20, 21, 23, 24]
    log = timed(starts, "10" * 7)
    for options in ({}, {"step": "1"}, {"rested": True}, {"time": "none"}):
        with pytest.raises(InputError, match="log of changes only"):
            read(log, **options)
    held = "".join("10"[k % 2] * (b - a) for k, (a, b) in enumerate(pairwise([*starts, 25])))
    assert path(read(log, changes_only=True, step="1")) == held
    assert path(read(log, changes_only=True, step="2")) == held[::2]
    assert path(read("10" * 8, changes_only=False)) == path(read(timed(hours(), "10" * 8)))


def test_turns_that_depend_on_the_states_need_a_statement(read):
    random, arm, rows = np.random.default_rng(1), 0, ["arm,state"]
    for state in random.integers(0, 2, 300):
        rows.append(f"{arm},{state}")
        arm = arm if state else 1 - arm  # play the winner
    with pytest.raises(InputError, match=r"depends on their states.*--rested.*--step 1"):
        read(rows)
    assert "|" not in paths(read(rows, rested=True))["0"]
    assert all("0" not in part[:-1] for part in paths(read(rows, step="1"))["0"].split("|"))


@pytest.mark.parametrize("mark", ["", "NA", "nan", "None", "#N/A"])
def test_a_missing_value_breaks_the_trajectory(read, mark):
    states = [*A[:5], mark, *A[6:]]
    for content in (["state", *states], timed(range(16), states)):
        assert path(read(content)) == f"{A[:5]}|{A[6:]}"


def test_a_state_that_is_named_like_a_missing_value(read):
    log = ["state", *({"0": "None", "1": "NA"}[s] for s in A), "rain", "rain"]
    assert path(read(log, f="None=0,NA=1,rain=2")) == A + "22"
    for options in ({"for_model": True}, {"f": "NA=0,rain=1"}, {"f": "rain=1,*=0"}):
        with pytest.raises(InputError, match="'None' may be a state or a missing value"):
            read(log, **options)
    assert "9 'NA'. If one is a state" in read(log, f="None=0,rain=1").remarks[-1]


def test_states_from_numbers(read):
    log = [
        "day;mm",
        *(
            f"{k};{x}"
            for k, x in enumerate(["0", "0,0", "2,5", "5", "5,01", "-999", "0", "12", "12"])
        ),
    ]
    found = read(log, cut="0,5", f="0,1,3", missing="-999")
    assert (path(found), found.rewards) == ("00112|022", {"≤0": "0", "(0, 5]": "1", ">5": "3"})
    assert "The values run from -999 to 12." in read(log, cut="0", missing="NA").remarks


def test_rewards(read):
    log = ["state", "sun", "sun", "rain", "snow", "fog", "rain"]
    assert path(read(log, f="Rain + snow = 1, *=0")) == "110010"
    assert read(log, f="sun=0,5;rain=1/3;snow=1;fog=-1").rewards["sun"] == "0.5"
    assert read("1 1 2 3 2", f="5,6,7").rewards == {"1": "5", "2": "6", "3": "7"}
    assert read("1 1 1 1").rewards == {"0": "0", "1": "1"}  # not a sure reward of 1
    assert read(["state,reward", "0,5", "0,5.0", "1,3"]).rewards == {"1": "3", "0": "5"}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no observations"),
        ("arm,state\n", {}, "one line"),
        (timed([1, 2, 2, 3]), {}, r"time 2 \(line 3\) comes again on line 4"),
        (timed([1, 2, 2, 3]), {"rested": True}, "comes again"),
        (timed([1, 2, "", 4]), {}, "line 4, column 'time': is empty"),
        (timed(["2024-02-28", "2024-02-30"]), {}, "line 3.*'2024-02-30' is no time"),
        (timed(["2024-01-01 01:00", "2024-01-01 02:00Z"]), {}, "only some times"),
        (timed(["22:00", "23:00", "00:00", "01:00"]), {}, "need dates"),
        (timed(hours()), {"step": "1"}, "needs a unit"),
        (timed(hours()), {"step": "1d"}, "most are nearer 1 hour"),
        (timed(hours()), {"step": "5m"}, "--step takes"),
        (timed(hours()), {"timezone": "Mars"}, "--timezone takes"),
        (timed(range(9)), {"step": "1h"}, "no dates"),
        (["modem,state", *(f"{a},{s}" for _, a, s in LONG)], {}, "'modem' may tell arms apart"),
        (["arm,state", "a,1", "A,0", "a,1"], {}, "differ only in case"),
        (["arm,state", "a,1", ",0", "a,1"], {}, "line 3 names no arm"),
        (["0,1,1,0", "1,1,0,0", "0,0,0,1"], {}, "--layout"),
        (["0,1", "1,1", "0,0", "1,0", "0,1"], {}, "cannot tell"),
        (timed(["2024-W01", "2024-W02"]), {}, "'2024-W01' is no time"),
        (["from,to", "0,1", "1,1", "0,0"], {}, "lists transitions"),
        (["channel,ok", "0,1", "1,1", "0,0", "1,0"], {}, "cannot tell"),
        ("up up down", {"f": "up=1,down"}, "one reward for 'down'"),
        ("up up down", {}, 'as in --f "down=0,up=1"'),
        ("up up down", {"f": "0,1"}, "which state has which reward"),
        ("up up dwon", {"f": F}, "no reward: 'dwon'"),
        ("up Up down up", {"f": F}, "differ only in case"),
        ("up up down", {"f": "upp=1,*=0"}, "names none"),
        ("up up down", {"f": "up=1,up=0"}, "one reward"),
        ("2 2 2", {}, "only the state '2'"),
        ("0 0 1.5 T 2", {"cut": "0"}, "needs numbers.*'T'"),
        ("0 0 1.5", {"cut": "0", "f": "wet=1,dry=0"}, "from the lowest range up"),
        ("0 0 1.5", {"cut": "2,1"}, "rising"),
        (["state", *map(str, np.arange(200) % 70)], {}, "70 states.*--cut"),
        (["state,reward", "a,1", "a,2", "b,0"], {}, "has the rewards 1 and 2"),
        (["state", "1", "NA", "0"], {}, "no two observations"),
    ],
)
def test_a_message_names_the_cause(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


@pytest.fixture(scope="module")
def long_log():
    """Enough rows for several blocks, in which the day is known to come first only late."""
    states = np.random.default_rng(2).integers(0, 2, (2, 45_000))
    start = datetime(2024, 1, 1)
    times = [f"{start + timedelta(seconds=30 * k):%d/%m/%Y %H:%M:%S}" for k in range(45_000)]
    rows = [
        f"{t},{a},{WORDS[str(s[k])]}"
        for k, t in enumerate(times)
        for a, s in zip("ab", states, strict=True)
    ]
    return rows, {arm: "".join(map(str, row)) for arm, row in zip("ab", states, strict=True)}


def test_a_long_log_is_read_as_a_short_one_is(read, long_log):
    rows, expected = long_log
    messy = ["Link report", "", "time,arm,state", *rows, "Exported by the monitor"]
    messy[80_000] += "\n# restarted\n\ntime,arm,state"
    messy[100] = messy[100].replace(",", " , ")
    log = read("\r\n".join(messy).encode("utf-16"), f=F)
    assert paths(log) == expected
    assert log.place("b", 44_999) == "2024-01-16 14:59:30 (line 90,006)"
    assert (
        paths(read(["arm state", *(row[20:].replace(",", " ") for row in rows)], f=F)) == expected
    )


def test_a_long_log_keeps_its_gaps_and_its_line_numbers(read, long_log):
    rows, expected = long_log
    states = ["state", *expected["a"] * 7]
    states[100_001] = ""
    assert [*map(len, path(read(states)).split("|"))] == [100_000, 214_999]
    with pytest.raises(InputError, match="line 70,002 has 4 cells"):
        read(["time,arm,state", *rows[:70_000], rows[70_000] + ",5", *rows[70_001:]], f=F)


@pytest.mark.parametrize("spelling", ["70000", "70000.0", " 70000 ", '"70000"', "7e4"])
def test_a_long_log_of_whole_times_may_spell_one_otherwise(read, spelling):
    times = [k for k in range(96_001) if k != 50_000]
    rows = [f"{time},{state}" for time, state in zip(times, A * 6000, strict=True)]
    rows[69_999] = rows[69_999].replace("70000", spelling)
    log = read(["t,state", *rows])
    assert path(log) == (A * 6000)[:50_000] + "|" + (A * 6000)[50_000:]
    assert log.place("state", 70_000) == "time 70000 (line 70,001)"


@pytest.mark.parametrize(("cell", "fault"), [("", "is empty"), ("7x", "'7x' is no time")])
def test_a_bad_time_among_many_whole_ones_is_named(read, cell, fault):
    rows = [f"{cell if k == 70_000 else k},{state}" for k, state in enumerate(A * 6000)]
    with pytest.raises(InputError, match=f"line 70,002, column 't': {fault}"):
        read(["t,state", *rows])


def test_a_long_log_of_dates_that_look_like_whole_numbers(read):
    days = [date(1900, 1, 1) + timedelta(k) for k in range(64_000)]
    log = read(["date,state", *(f"{d:%Y%m%d},{s}" for d, s in zip(days, A * 4000, strict=True))])
    assert path(log) == A * 4000


def test_a_long_log_whose_first_rows_show_neither_its_length_nor_its_states(read):
    rows = [f"{state},{'x' * 30}" for state in A * 200] + [f"{s}," for s in (B + "2") * 12_000]
    assert path(read(["state,notes", *rows])) == A * 200 + (B + "2") * 12_000


def spells(size, leaves, seed=0):
    return np.cumsum(np.random.default_rng(seed).random(size) < leaves) % 2


@pytest.mark.parametrize("lost_as", ["no row", "NA", "blank"])
def test_failures_that_go_unrecorded(read, lost_as):
    states = spells(3000, 0.2)
    kept = (states == 1) | (np.random.default_rng(1).random(3000) < 0.5)
    cells = np.where(kept, states.astype(str), "NA" if lost_as == "NA" else "")
    log = ["state", *cells] if lost_as != "no row" else timed(np.flatnonzero(kept), states[kept])
    with pytest.raises(InputError, match=r"follow the state '0' more often.*--trust-gaps"):
        read(log)
    assert path(read(log, trust_gaps=True)).replace("|", "") == "".join(map(str, states[kept]))


@pytest.mark.parametrize("seed", range(10))
def test_spells_of_gaps_that_ignore_the_states_are_accepted(read, seed):
    is_lost = spells(3000, 0.003, seed + 100) * np.random.default_rng(seed + 200).random(3000) > 0.5
    cells = np.where(is_lost, "-", spells(3000, 0.005, seed).astype(str))
    expected = "|".join("".join(cells).replace("-", " ").split())
    assert path(read(["state", *cells], missing="-")) == expected


def test_a_log_of_changes_with_signs_of_life(read):
    states = spells(901, 0.2)
    at = np.flatnonzero((np.diff(states, prepend=0) != 0) | (np.arange(901) % 15 == 0))
    for options in ({}, {"step": "1"}):
        with pytest.raises(InputError, match="--changes-only"):
            read(timed(at, states[at]), **options)
    held = read(timed(at, states[at]), changes_only=True, step="1")
    assert path(held) == "".join(map(str, states))


def test_uneven_turns_give_a_mean_but_no_model(read):
    log = ["arm,state", *map("{},{}".format, "aababbbaabaababb", A)]
    assert paths(read(log)) == paths(read(log, for_model=True, rested=True))
    with pytest.raises(InputError, match=r"take turns unevenly.*--rested"):
        read(log, for_model=True)


def test_arms_that_are_versions_stay_apart(read):
    log = ["arm,state", *(f"{'1.1' if a == 'a' else '1.10'},{s}" for _, a, s in LONG)]
    assert paths(read(log)) == {"1.1": A, "1.10": B}


def test_a_column_of_totals_is_no_arm(read):
    rows = [f"{a},{b},{int(a) + int(b)}" for a, b in zip(A, B, strict=True)]
    assert paths(read(["a,b,Total", *rows])) == BOTH


@pytest.mark.parametrize("options", [{}, {"cut": "0"}])
def test_a_number_that_may_mark_a_missing_value(read, options):
    log = ["state", *A[:5], "-999.0", *A[5:]]
    with pytest.raises(InputError, match="--missing=-999"):
        read(log, **options)
    assert path(read(log, missing="-999", **options)) == f"{A[:5]}|{A[5:]}"
    assert len(path(read(log, missing="NA", **options))) == len(A) + 1
    assert path(read("0 600 999 0 0", cut="0")) == "01100"


@pytest.mark.parametrize("form", ["{:%Y%m%d}{:02}", "{:%Y-%m-%d} {:02}:00", "{:%d %b %Y} {}"])
@pytest.mark.parametrize("first", [0, 1])
def test_hours_from_0_or_up_to_24(read, form, first):
    assert path(read(timed(form.format(time, time.hour + first) for time in hours()))) == A


def test_a_clock_that_restarts_for_each_arm(read):
    states = (A * 5)[:70]
    rows = [f"{5 * t},{arm},{s}" for arm in "ab" for t, s in enumerate(states) if t != 9]
    assert paths(read(["secs,arm,state", *rows]))["b"] == f"{states[:9]}|{states[10:]}"


def test_spellings_are_joined_as_the_message_says(read):
    with pytest.raises(InputError, match=r"'up\+Up=…'"):
        read("up Up down up", f=F)
    assert path(read("up Up down up", f="down=0,up+Up=1")) == "1101"


def test_many_arms_in_a_long_log(read):
    states = np.random.default_rng(3).integers(0, 2, (500, 300))
    rows = [f"{arm},{state}" for row in states.tolist() for arm, state in enumerate(row)]
    log = read(["arm,state", *rows])
    assert list(log.arms) == [*map(str, range(300))]
    assert np.array_equal(list(log.arms.values()), states.T)


def test_numbered_runs_are_not_times(read):
    rows = [f"{k // 4},{state}" for k, state in enumerate(A * 2)]
    assert path(read(["run,state", *rows])).split("|")[:2] == [A[:4], A[4:8]]


def test_long_words(read):
    assert path(read(A * 9000)) == A * 9000
    with pytest.raises(InputError, match="join the lines"):
        read([A, B, A[::-1], "110"])


def test_blank_rows_between_all_rounds_are_named(read):
    with pytest.raises(InputError, match="A blank row is a gap"):
        read(["arm,state", *(f"a,{a}\nb,{b}\n" for a, b in zip(A, B, strict=True))])
