"""Which rows of an arm are one step apart. Any other pair would void the guarantee."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mbproof.errors import InputError, counted, quoted, require_at_most
from mbproof.files.logs.arrays import differences
from mbproof.files.logs.blocks import Floats, as_float
from mbproof.files.logs.patterns import ROWS_TESTED, Mask, shows_only_changes, state_linked_to
from mbproof.files.logs.reading import GAP, LogOptions
from mbproof.files.logs.times import DAY, Times
from mbproof.files.typed import with_decimal_point

Rows = NDArray[np.int32]

MAX_ROWS = 100_000_000
# A step may be off by this share. That is room for jitter, for months, and for a 23-hour day.
_JITTER = 0.1
_SAMPLE = 2**18
_YEAR = 365.25 * DAY
_UNITS = {"year": _YEAR, "quarter": _YEAR / 4, "month": _YEAR / 12, "week": 7 * DAY, "day": DAY}
_UNITS |= {"hour": 3600, "minute": 60, "second": 1, "millisecond": 1e-3}
_SHORT_UNITS = {"y": "year", "mo": "month", "w": "week", "d": "day", "h": "hour", "hr": "hour"}
_SHORT_UNITS |= {"min": "minute", "s": "second", "sec": "second", "ms": "millisecond"}
_BUSINESS_DAY = re.compile(r"(?i)1? ?(business|week|working).?days?")
_RESTED = "--rested if an arm moves only when it is pulled"


@dataclass
class Timeline:
    """When each record was taken, and in which trajectory. Either may be unknown."""

    reading: LogOptions
    line: Callable[[int], int]
    column: Times | None = None
    times: Floats | None = None
    trajectories: NDArray[Any] | None = None
    after_blank: Rows | None = None  # the records that follow a blank row
    advice: str = ""  # for two rows with the same time
    _steps: dict[str, None] = field(default_factory=dict)
    _gaps: int = 0
    _notes: dict[str, None] = field(default_factory=dict)

    def arrange(self, rows: Rows, labels: list[NDArray[Any]]) -> tuple[Rows, Mask]:
        """Records in time order, and whether each is one step before the next.

        `labels` has a column for each arm that these records show.
        """
        rows, waits, together = self._in_order(rows)
        if waits is not None and (same := together & (waits == 0)).any():
            raise self._same_time(*rows[same.argmax() :][:2])
        if self.reading.changes_only:
            return self._filled(rows, together)
        may_be_changes = self.reading.changes_only is None and not self._is_clockwork(
            waits, together
        )
        if may_be_changes:
            _refuse_changes(labels, rows, together)
        if waits is None:
            linked = self._linked_without_times(rows, together, labels[0])
        elif self.reading.rested:
            linked = together & self._no_pull_is_lost(rows)
        else:
            linked = self._linked(rows, waits, together)
            if may_be_changes:  # with a row now and then to show that the monitor is alive
                _refuse_changes(labels, rows, linked, 10 * _count(linked) < 9 * _count(together))
        self._gaps += _count(together & ~linked)
        return rows, linked

    def state_before_gaps(self, rows: Rows, linked: Mask, codes: NDArray[Any]) -> int | None:
        """The state that gaps and missing values tend to follow, as if rows were lost by state."""
        codes, linked = codes[:ROWS_TESTED], linked[:ROWS_TESTED]
        counts_neighbours = self.times is None and self.reading.step
        if self.reading.trust_gaps or counts_neighbours or (linked.all() and GAP not in codes):
            return None
        at = np.flatnonzero(codes != GAP)
        is_broken, states = (np.diff(at) > 1) | ~linked[at[:-1]], codes[at[:-1]]
        if self.trajectories is not None:
            goes_on = np.diff(self.trajectories[rows[at]]) == 0
            is_broken, states = is_broken[goes_on], states[goes_on]
        return state_linked_to(is_broken, states)

    def remarks(self) -> list[str]:
        if self.reading.rested:
            step = "An arm moves only when it is pulled."
        elif self._steps:
            steps = list(self._steps)
            step = f"A step is {' or '.join(steps[:4])}{', by arm' * (len(steps) > 1)}."
        elif self.times is not None:
            step = "Each trajectory has only one row."
        else:
            step = "There are no times, so each observation is taken to be one step after the last."
        gaps = f" No step is counted across {counted(self._gaps, 'gap')}." if self._gaps else ""
        return [step + gaps, *self._notes]

    def place(self, row: int) -> str:
        line = f"line {self.line(row):,}"
        if self.column is None or self.times is None or np.isnan(self.times[row]):
            return line
        return (
            f"{'time ' * (not self.column.are_dates)}{self.column.text(self.times[row])} ({line})"
        )

    def _in_order(self, rows: Rows) -> tuple[Rows, Floats | None, Mask]:
        """Also the time from each record to the next, and whether the two share a trajectory."""
        times, waits = self.times, None
        if times is not None:
            if times[rows[0]] > times[rows[-1]]:
                rows = rows[::-1]
            waits = differences(times, rows)
            if not (waits >= 0).all():
                del waits
                if self.reading.rested and np.isnan(times[rows]).any():
                    raise InputError(
                        "the clocks' change makes the order ambiguous; use --time none"
                    )
                rows = rows[~np.isnan(times[rows])]
                rows = rows[np.argsort(times[rows])]
                waits = differences(times, rows)
        if self.trajectories is None:
            return rows, waits, np.ones(max(len(rows) - 1, 0), bool)
        rows = rows[np.argsort(self.trajectories[rows], kind="stable")]
        waits = None if times is None else differences(times, rows)
        return rows, waits, differences(self.trajectories, rows) == 0

    def _same_time(self, first: int, second: int) -> InputError:
        first, second = sorted((first, second))
        is_local = self.column and self.column.are_dates and not self.column.are_utc
        at_night = self.times is not None and 0 < self.times[first] % DAY <= 4 * 3600
        zone = "--timezone NAME if the clocks went back then, or " * bool(is_local and at_night)
        return InputError(
            f"{self.place(first)} comes again on line {self.line(second):,}; remove duplicated "
            f"rows, or give {self.advice}{zone}--time none if the clock is only too coarse"
        )

    def _is_clockwork(self, waits: Floats | None, together: Mask) -> bool:
        """Even dates rule out a log of changes. Even numbers do not: they may count changes."""
        if waits is None or not (self.column and self.column.are_dates):
            return False
        sample = waits[:_SAMPLE][together[:_SAMPLE]]
        return not len(sample) or bool(np.ptp(sample) <= _JITTER * sample.max())

    def _linked(self, rows: Rows, waits: Floats, together: Mask) -> Mask:
        assert self.times is not None
        if self.reading.step and _BUSINESS_DAY.fullmatch(self.reading.step):
            days = self._business_days(rows, together)
            self._steps["1 business day"] = None
            return np.asarray(together & (np.diff(days) == 1))
        stride = len(waits) // _SAMPLE | 1
        sample = np.sort(waits[::stride][together[::stride]])
        if not len(sample):
            return np.zeros_like(together)
        step = self._stated_step() or float(sample[(len(sample) - 1) // 2])
        linked = together & (waits >= step * (1 - _JITTER)) & (waits <= step * (1 + _JITTER))
        if self.reading.step and not linked.any():
            raise InputError(
                f"no two rows in a row are {self._duration(step)} apart; most are nearer "
                f"{self._duration(sample[len(sample) // 2])}, so change --step"
            )
        early = together & (waits <= step / 2)
        if not self.reading.step and (early.any() or 2 * _count(linked) < _count(together)):
            at = int((early if early.any() else together & ~linked).argmax())
            short = self._duration(sample[len(sample) // 10])
            is_local = self.column and self.column.are_dates and not self.column.are_utc
            raise InputError(
                f"the polling is irregular: {self.place(rows[at + 1])} comes "
                f"{self._duration(waits[at])} after the row before, and the median wait is "
                f'{self._duration(step)}; give --step "{short}" '
                "to count only rows that far apart, --changes-only and --step if each state holds "
                f"until the next row, or {_RESTED}"
                + ", or --timezone NAME if the clocks changed"
                * bool(is_local and step <= 7200)
            )
        self._steps[self._duration(step)] = None
        if self._duration(step) == "1 day" and np.mean(sample == 3 * DAY) > 0.15:
            self._notes["If nothing moves at weekends, give --step business-day."] = None
        return linked

    def _no_pull_is_lost(self, rows: Rows) -> Any:
        """Where the times count the pulls of all the arms, a number that is skipped is a gap."""
        assert self.times is not None and self.column
        if self.column.are_dates:
            return True
        ticks = np.unique(self.times)
        jumps = np.diff(ticks) != 1
        if not 0 < jumps.sum() <= 0.2 * len(jumps):
            return True
        return np.diff(np.searchsorted(ticks[1:][jumps], self.times[rows], "right")) == 0

    def _business_days(self, rows: Rows, together: Mask) -> NDArray[np.int64]:
        if self.times is None or not (self.column and self.column.are_dates):
            raise InputError("business days need a column of dates; name it with --time")
        # Count from the usual hour, so that a zone's midnight does not fall between two days.
        hour = self.times[rows[0]] % DAY
        days = np.rint((self.times[rows] - hour) / DAY).astype("datetime64[D]")
        is_new = np.r_[True, (days[1:] > days[:-1]) | ~together]
        for shift in (0, 1, -1) if self.column.are_utc else (0,):
            if (is_new & np.is_busday(days + shift)).all():
                return np.asarray(np.busday_count(days.min() + shift, days + shift))
        at = rows[(is_new & np.is_busday(days)).argmin()]
        raise InputError(f"the rows are not one for each business day, as {self.place(at)} shows")

    def _stated_step(self) -> float | None:
        if self.reading.step is None:
            return None
        parts = re.fullmatch(r"([\d.,]*(?:e-?\d+)?) ?([a-z]*)", self.reading.step.strip().lower())
        amount = as_float(with_decimal_point(parts[1] or "1")) if parts else math.nan
        name = parts[2] if parts else ""
        unit = _UNITS.get(_SHORT_UNITS.get(name, name.removesuffix("s")))
        if not 0 < amount < 1e30 or (name and unit is None):
            raise InputError(
                f"--step takes a number, a time such as 30s, 5min, 1h, 1d or 1month, or "
                f"business-day, not {quoted(self.reading.step)}"
            )
        if not (self.column and self.column.are_dates):
            if name:
                raise InputError("the log has no dates, so --step takes a plain number")
            return amount
        if not (unit := unit or self.column.unit):
            raise InputError(f"the times are dates, so --step needs a unit, as in {amount:g}d")
        return amount * unit

    def _duration(self, length: float) -> str:
        if not (self.column and self.column.are_dates):
            return f"{length:.6g}"
        for name, unit in _UNITS.items():
            count, slack = round(length / unit), 0.04 if unit > 7 * DAY else 0.01
            if count and unit >= 1 and abs(length / unit - count) <= slack * min(count, 10):
                return counted(count, name)
        return f"{length:.4g} seconds"

    def _linked_without_times(self, rows: Rows, together: Mask, labels: NDArray[Any]) -> Mask:
        linked = together
        if self.after_blank is not None and len(self.after_blank):
            linked = linked & (np.diff(np.searchsorted(self.after_blank, rows, "right")) == 0)
            self._notes["A blank row is a gap. Remove any that stand for no lost step."] = None
        if step := self._stated_step():
            self._steps[f"{step:g} row{'s' * (step != 1)}"] = None
            return np.asarray(linked & (np.diff(rows) == step))
        waits = np.diff(rows[: ROWS_TESTED + 1])[linked[:ROWS_TESTED]]
        if self.reading.rested or not len(waits) or waits.min() == waits.max():
            return linked
        # If an arm moves while it waits, and its state sets the wait, the rows misstate its chain.
        states = labels[rows[:-1][:ROWS_TESTED]][linked[:ROWS_TESTED]]
        is_long = waits > min(np.median(waits), waits.max() - 1)
        # Waits that ignore the states keep the mean right, but not the transition matrix.
        if self.reading.for_model or state_linked_to(is_long, states) is not None:
            how = "unevenly" if self.reading.for_model else "in a way that depends on their states"
            raise InputError(
                f"the arms take turns {how}, and the log has no times; give {_RESTED}, or "
                "--step 1 if each arm moves at every row"
            )
        note = "The arms take turns unevenly. If they move while they wait, give --step 1."
        self._notes[note] = None
        return linked

    def _filled(self, rows: Rows, together: Mask) -> tuple[Rows, Mask]:
        """Of a log of changes, the record that is in force at each step."""
        if self.times is None or not (step := self._stated_step()):
            raise InputError("--changes-only needs a column of times, and --step")
        parts = np.split(rows, np.flatnonzero(~together) + 1)
        spans = [self.times[part] - self.times[part[0]] for part in parts]
        require_at_most("steps", int(sum(s[-1] for s in spans) / step), MAX_ROWS, "lengthen --step")
        filled = []
        for part, span in zip(parts, spans, strict=True):
            starts = np.ceil(span / step - 1e-6).astype(np.int64)
            filled.append(part.repeat(np.diff(starts, append=int(span[-1] / step + 1e-6) + 1)))
        linked = np.ones(sum(map(len, filled)), bool)
        linked[np.cumsum([*map(len, filled)]) - 1] = False
        self._steps[self._duration(step)] = None
        self._notes["Each state is taken to hold until the next row, up to the last row."] = None
        return np.concatenate(filled), linked[:-1]


def _count(flags: Mask) -> int:
    return int(np.count_nonzero(flags))


def _refuse_changes(
    labels: list[NDArray[Any]], rows: Rows, pairs: Mask, has_many_gaps: bool = False
) -> None:
    pairs = pairs[: 2**14]
    columns = [column.take(rows[: len(pairs) + 1]) for column in labels]
    if shows_only_changes(columns, pairs, has_many_gaps):
        sign = "states seldom follow themselves" if has_many_gaps else "no state follows itself"
        raise InputError(
            f"{sign}, so this looks like a log of changes only, which does not show the steps "
            "between them; give --changes-only and --step to fill those in from the times, or "
            "--every-step if the chain really changes so often"
        )
