"""Times as people write them, as numbers: seconds since 1970 if they are dates."""

import math
import re
from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np

from mbproof.errors import InputError, quoted
from mbproof.files.columns import times_of
from mbproof.files.logs.arrays import GrowingArray
from mbproof.files.logs.blocks import EPOCH, Block, Column, Floats, as_float
from mbproof.files.logs.reading import LogOptions

DAY = 86_400
DAY_FIRST, MONTH_FIRST = "day-first", "month-first"

_CLOCK = re.compile(
    r"(?<!\d)\d\d?:\d\d(?P<S>:\d\d(?P<f>[.,]\d+)?)?(?P<p> ?[AaPp][Mm])?"
    r"(?P<zone> ?(?:UTC|GMT)?(?P<sign>[-+])(?P<h>\d\d):?(?P<m>\d\d)?\b| ?(?:Z|[A-Z]{2,4}[TC])\b)?"
)
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2}
_ZONES |= {"EEST": 3, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8}
_ZONES |= {"PDT": -7, "JST": 9, "AEST": 10, "AEDT": 11}
_WEEKDAY = re.compile(r"(?i)\b(mon|tue|wed|thu|fri|sat|sun)([a-z]*day)?\b")
_MONTH = re.compile(r"(?i)(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)([a-z]*)")
_COMPACT = re.compile(
    r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-3]\d(?:([T _]?)(\d{4}|\d{6}|[0-2]\d)(Z?))?)?"
)
_FILLERS = re.compile(r"%\w|Q(?=[1-4]\b)|T\0|(?<=\d)(st|nd|rd|th)|\bat\b")
_MAX_FORMS = 64


def date_form(cell: str, order: str | None) -> tuple[str, float | None] | None:
    """The format for strptime that this cell is an example of, and its zone's lead on UTC.

    A date whose day and month could be swapped has a form only if `order` tells them apart.
    """
    if compact := _COMPACT.fullmatch(cell):
        clock_form = compact[1] + "%H%M%S"[: len(compact[2])] + compact[3] if compact[2] else ""
        return "%Y%m%d"[: len(cell) - 2] + clock_form, 0 if compact[3] else None
    date, clock_form, lead = cell, "", None
    if clock := _CLOCK.search(cell):
        decimals = clock["f"] or ""
        if decimals:
            decimals = f"{decimals[0]}%{len(decimals) - 1}f" if len(decimals) % 3 == 1 else "%.f"
        clock_form = ("%I:%M" if clock["p"] else "%H:%M") + ":%S" * bool(clock["S"]) + decimals
        clock_form += re.sub(r"\w+", "%p", clock["p"] or "") + (clock["zone"] or "")
        if clock["sign"]:
            lead = float(clock["sign"] + "60") * (60 * int(clock["h"]) + int(clock["m"] or 0))
        elif clock["zone"] and (lead := _ZONES.get(clock["zone"].strip())) is not None:
            lead *= 3600
        date = cell[: clock.start()] + "\0" + cell[clock.end() :]
    date = _WEEKDAY.sub(lambda name: "%A" if name[2] else "%a", date)
    date, named = _MONTH.subn(lambda name: "%B" if name[2] else "%b", date)
    date, years = re.subn(r"(?<!\d)[12]\d{3}(?!\d)", "%Y", date)
    count = len(re.findall(r"\d+", date))
    if named:
        fields = "y" if re.fullmatch(r"%b-\d\d", date) else "dHMS" if years else "dy"
    elif date.lstrip().startswith("%Y") or (years and count == 1):
        fields = "mdHMS"
    elif count and not order:
        return None
    else:
        fields = ("dm" if order == DAY_FIRST else "md") + "y" * (not years) + "HMS"
    is_clock_alone = date.strip() == "\0"
    is_dated = (years and (named or count)) or "y" in fields[:count]
    has_words = re.search(r"[A-Za-z]", _FILLERS.sub("", date))  # as the W of a week's number
    if "%" in cell or has_words or count > len(fields) or not (is_dated or is_clock_alone):
        return None
    codes = iter(fields)
    form = re.sub(r"\d+", lambda _: "%" + next(codes), date).replace("\0", clock_form)
    return form, lead


def is_date(cell: str) -> bool:
    """Whether a cell is a date or a time of day, and could not be a plain number."""
    if math.isfinite(as_float(cell)):
        return False
    forms = filter(None, (date_form(cell, order) for order in (DAY_FIRST, MONTH_FIRST)))
    return any(np.isfinite(Column([cell]).seconds(form)[0]) for form, _ in forms)


def are_plain_integers(cells: list[str], reading: LogOptions) -> bool:
    """Whether times that start so are read by their values alone, unlike 20240131 or 0930."""
    are_integers = all(map(re.compile("0|[1-9][0-9]*").fullmatch, cells))
    return are_integers and not (reading.dates or any(map(_COMPACT.fullmatch, cells)))


def epoch_unit(values: Floats) -> float | None:
    """The seconds in one unit, if these count seconds or parts of one from 1970 to our days."""
    units, least = (1, 1e-3, 1e-6, 1e-9), values.min()
    return next((u for u in units if 6e8 < least * u <= values.max() * u < 4e9), None)


class Times:
    """A column of times, gathered a block at a time.

    After `finish`, `unit` is the seconds in one unit of a column of numbers that are dates.
    """

    def __init__(self, name: str, sample: list[str], reading: LogOptions, expected: int) -> None:
        self.name, self._reading = name, reading
        self.remarks: list[str] = []
        self.unit: float | None = None
        self._form = reading.dates if "%" in (reading.dates or "") else None
        are_compact = all(map(_COMPACT.fullmatch, sample))
        is_number = times_of(sample[:1]) is not None and not is_date(sample[0])
        self.are_dates = bool(self._form) or are_compact or not is_number
        orders: list[str | None] = [reading.dates]
        if self.are_dates and not reading.dates and not all(date_form(c, None) for c in sample):
            orders = [DAY_FIRST, MONTH_FIRST]
        # The times so far, for each order of day and month that all of them allow.
        self._readings = {order: GrowingArray(float, expected) for order in orders}
        self._zoned: set[bool] = set()
        self._example, self._lack_dates = sample[0], False

    def add(self, column: Column, block: Block) -> None:
        failures = []
        for order, gathered in list(self._readings.items()):
            values = self._dates(column, order) if self.are_dates else _numbers(column)
            if (is_read := (values > -1e30) & (values < 1e30)).all():
                gathered.extend(values)
            else:
                failures.append(int(is_read.argmin()))
                del self._readings[order]
        if not self._readings:
            at = max(failures)
            fault = (
                f"{quoted(column[at])} is no time that can be read" if column[at] else "is empty"
            )
            raise InputError(
                f"line {block.lines[at]:,}, column {self.name}: {fault}; correct it, give the "
                'format as --dates "%d.%m.%Y %H:%M", or use --time with another column or none'
            )

    def _dates(self, column: Column, order: str | None) -> Floats:
        """The first cell that is still unread shows the format of the next pass."""
        values = np.full(len(column.cells), np.nan)
        unread = np.arange(len(values))
        for _ in range(_MAX_FORMS):
            found = (self._form, None) if self._form else date_form(column[unread[0]], order)
            if found is None:
                break
            form, lead = found
            part = column if len(unread) == len(values) else column.take(unread)
            if self._form:  # which is written for Python, not for Polars
                part = Column([cell.strip() for cell in part.cells])
            seconds = part.seconds(form) - (lead or 0)
            if np.isnan(seconds[0]) and "%H" in form:  # meters end their day at 24:00
                seconds = part.seconds(form.replace("%H", "24")) - (lead or 0) + DAY
            if not re.search(r"%[yYdjc]", form):
                seconds, self._lack_dates = seconds % DAY, True
            elif "Q%m" in form:  # a quarter was read as a month, so move it on
                months = seconds.astype("datetime64[s]").astype("datetime64[M]")
                months += 2 * (months.astype(int) % 12)
                seconds = (months - np.datetime64(EPOCH)) / np.timedelta64(1, "s")
            values[unread] = seconds
            self._zoned.add(lead is not None or "%z" in form)
            unread = unread[np.isnan(seconds)]
            if np.isnan(seconds[0]) or not len(unread):
                break
        return values

    def finish(self) -> Floats:
        """The times. One that a change of the clocks makes ambiguous is NaN."""
        (order, first), *others = self._readings.items()
        values = first.values
        if others and not np.array_equal(values, others[0][1].values):
            raise InputError(
                f"in column {self.name}, dates such as {quoted(self._example)} may have the day or "
                f"the month first; say --dates {DAY_FIRST} or --dates {MONTH_FIRST}"
            )
        self._readings.clear()
        if len(self._zoned) > 1:
            raise InputError(f"only some times in column {self.name} have a zone; write all alike")
        if self._lack_dates and (np.diff(values) < 0).any() and (np.diff(values) > 0).any():
            raise InputError(
                f"the times of day in column {self.name} go back, so they need dates; name both "
                "columns, as --time date,time, or take the rows as they stand with --time none"
            )
        if order in (DAY_FIRST, MONTH_FIRST):
            self.remarks.append(f"Dates have the {order.replace('-', ' ')}.")
        if not self.are_dates:
            self._find_dates_in_numbers(values)
        elif self._reading.timezone and not self.are_utc:
            values = self._in_utc(values, self._reading.timezone)
        return values

    def _find_dates_in_numbers(self, values: Floats) -> None:
        if "date" in self.name.lower() and 2e4 < values.min() <= values.max() < 8e4:
            self.unit, kind = DAY, "a spreadsheet's dates"
            values -= 25_569
        elif unit := epoch_unit(values):
            self.unit, kind = unit, "time since 1970"
            self._zoned = {True}
        else:
            return
        values *= self.unit
        self.are_dates = True
        self.remarks.append(f"The numbers in column {self.name} are {kind}.")

    def _in_utc(self, local: Floats, name: str) -> Floats:
        try:
            zone = ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise InputError(
                f"--timezone takes a name such as Europe/Paris, not {quoted(name)}"
            ) from None

        def lead(seconds: float) -> float:
            time = EPOCH + timedelta(seconds=seconds)
            first, second = (zone.utcoffset(time.replace(fold=fold)) for fold in (0, 1))
            return first.total_seconds() if first is not None and first == second else math.nan

        quarters = local // 900  # clocks change only on a quarter of an hour
        distinct = np.unique(quarters)
        leads = np.array([lead(900 * quarter) for quarter in distinct.tolist()])
        local -= leads[np.searchsorted(distinct, quarters)]
        self._zoned = {True}
        if ambiguous := np.isnan(local).sum():
            self.remarks.append(
                f"Rows in an hour that the clocks repeated or skipped are left out: {ambiguous:,}."
            )
        return local

    @property
    def are_utc(self) -> bool:
        return True in self._zoned

    def text(self, value: float) -> str:
        if not self.are_dates:
            return f"{value:.15g}"
        shown = str(EPOCH + timedelta(seconds=round(value, 3)))
        if self._lack_dates:
            return shown[11:]
        return shown + " UTC" if self.are_utc else shown.removesuffix(" 00:00:00")


def _numbers(column: Column) -> Floats:
    """The quick conversion knows neither decimal commas nor grouped digits."""
    values = column.numbers()
    if np.isnan(values).any() or (column[0].isdecimal() and column[-1][-4:-3] == "."):
        found = times_of([cell.strip() for cell in column.cells])
        return values if found is None or is_date(column[0]) else found
    return values
