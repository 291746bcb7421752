"""From time stamps to an order of the rows, a `dt`, and the places where the series breaks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from chaoscast_emulators.base import Flags, Floats, InputError, Integers
from chaoscast_emulators.data.calendar import Dates, without_weekends
from chaoscast_emulators.data.placement import usual_spacing
from chaoscast_emulators.data.readers.options import ReadOptions
from chaoscast_emulators.data.readers.table import counted
from chaoscast_emulators.data.schema import Calendar, TimeUnit

_JITTER = 0.04
"""How far steps may differ, as a share of `dt`, beyond what the rounding of their stamps explains."""
_COARSEST_ROUNDING = 0.35
_LONG_GAP = 5
"""A pause of this many steps may end at any moment, as when a logger starts again."""
_FURTHEST_DT = 10  # a given dt of uneven times that is so many times their usual step is in another unit
_ROUND_SECONDS = (86_400, 3600, 1800, 900, 600, 300, 60, 10, 1, 1e-3)
_DAY = np.timedelta64(1, "D")


@dataclass(frozen=True)
class Stamps:
    """One number for each row, with NaN where the file has none, and the fields of `Schema` that date them."""

    times: Floats
    unit: TimeUnit | None = None
    origin: datetime | None = None
    calendar: Calendar = "standard"
    zone: str | None = None
    is_utc: bool = False


@dataclass(frozen=True)
class Sampling:
    order: Integers | None
    """The file's rows in the order of time, unless they are in it already. The other fields follow this order."""
    opens: Flags
    """Whether a row does not follow the one before it by one step."""
    begins: Flags
    """Whether it is the first of a run, or follows a gap of unknown length."""
    stamps: Stamps
    dt: float
    notes: tuple[str, ...] = ()
    gap_note: str = ""
    uneven: bool = False


class _UnevenError(Exception):
    """Says where."""


def by_stamps(stamps: Stamps, runs: Integers | None, options: ReadOptions, place: Callable[[int], str]) -> Sampling:
    """`runs` numbers each row's trajectory. Duplicate times are refused."""
    times, order = stamps.times, None
    same_run = np.ones(len(times) - 1, dtype=bool) if runs is None else np.diff(runs) == 0
    notes = []
    if (np.diff(times)[same_run] < 0).any() or (runs is not None and (np.diff(runs) < 0).any()):
        order = np.argsort(times, kind="stable") if runs is None else np.lexsort((times, runs))
        times, same_run = times[order], same_run if runs is None else np.diff(runs[order]) == 0
        notes.append("The rows were sorted by time.")
    unit, usual = stamps.unit, usual_step(times, same_run)
    if unit == "seconds" and (not usual or (usual > 80_000 and abs(usual / 86_400 - round(usual / 86_400)) < _JITTER)):
        unit, times, usual = "days", times / 86_400, usual / 86_400
    # Daily and slower dates are on their zone's clock, so those that are even only in UTC have that zone.
    stamps = replace(stamps, times=times, unit=unit, zone="UTC" if stamps.is_utc and unit != "seconds" else stamps.zone)
    if stamps.origin and _skips_weekends(stamps, stamps.origin, usual, options.calendar):
        stamps = replace(stamps, times=without_weekends(stamps.origin, times), calendar="business")
        usual = usual_step(stamps.times, same_run)
        notes.append("The rows are business days, so Monday follows Friday. Set calendar to standard if it does not.")
    word = f" {unit}" if unit else ""
    spacing = _Spacing(stamps.times, same_run, word, lambda row: place(row if order is None else order[row]))
    begins, gap_note = np.append(True, ~same_run), ""
    try:
        dt, follows = spacing.measure(usual, options.dt)
    except _UnevenError as where:
        dt = options.dt or usual_spacing(spacing.steps[same_run])
        if not usual / _FURTHEST_DT <= dt <= usual * _FURTHEST_DT:
            raise spacing.disagreement(dt, usual) from None
        notes.append(f"The times are uneven: {where}. They are kept as they are, and dt is {dt:.6g}{word}.")
        return Sampling(order, begins, begins, stamps, dt, tuple(notes), uneven=True)
    if gaps := np.flatnonzero(same_run & ~follows).tolist():
        gap_note = f"Rows are missing in {counted(len(gaps), 'place')}, first before {spacing.place(gaps[0] + 1)}"
    return Sampling(order, np.append(True, ~follows), begins, stamps, dt, tuple(notes), gap_note)


def _skips_weekends(stamps: Stamps, origin: datetime, usual: float, given: Calendar | None) -> bool:
    is_daily = stamps.unit == "days" and stamps.calendar == "standard"
    fits = is_daily and ((np.rint(stamps.times) + origin.weekday()) % 7 < 5).all()
    if given == "business" and not fits:
        raise InputError("calendar: business days must be whole days apart, and fall on Monday to Friday.")
    is_shown = given is None and fits and round(usual) == 1 and np.count_nonzero(np.diff(stamps.times).round() == 3) > 1
    return bool(given == "business" or is_shown)


def by_count(rows: int, runs: Integers | None, index: Floats | None, breaks: Integers, dt: float) -> Sampling:
    """For a file with no times: its rows are `dt` apart, but for empty lines and jumps of an index."""
    order, position = None, np.arange(rows)
    new_run = position == 0
    if runs is not None:
        # Runs that take turns row by row are gathered. One that comes back later is a new stretch.
        if 2 * np.count_nonzero(np.diff(runs)) > rows and (np.diff(runs) < 0).any():
            order = np.argsort(runs, kind="stable")
        new_run[1:] = np.diff(runs if order is None else runs[order]) != 0
    jumps = np.zeros(rows, dtype=bool)
    if order is None:
        jumps[breaks[breaks < rows]] = True
        if index is not None:
            # Where many rows were dropped, most steps are jumps.
            jumps[1:] |= np.diff(index) != usual_step(index, quantile=0.1)
    position -= np.maximum.accumulate(np.where(new_run, position, 0))
    count = int(np.count_nonzero(jumps & ~new_run))
    note = f"An empty line, or a jump in the index, splits the series in {counted(count, 'place')}."
    opens = new_run | jumps
    return Sampling(order, opens, opens, Stamps(position.astype(np.float64) * dt), dt, (note,) if count else ())


def follows_months(distinct: Dates) -> bool:
    steps = np.diff(distinct)
    if not len(steps) or np.median(steps) < 27 * _DAY:
        return False
    months, days = distinct.astype("datetime64[M]"), distinct.astype("datetime64[D]")
    from_start, to_end = (days - months) / _DAY, (months + np.timedelta64(1, "M") - days) / _DAY
    spread = min(np.ptp(from_start), np.ptp(to_end))
    # Mid-month stamps wander by a day or two, and so do a few steps of exactly 30 days.
    return bool(spread == 0 or (spread <= 3 and np.ptp(steps) > np.timedelta64(0, "s")))


def in_seconds(numbers: Floats, unit: float) -> Floats:
    """Hours, kept as float32 days or to a few decimals, are minutes off. Round times that fit them are restored."""
    if np.nanmax(np.abs(numbers)) < 2**24 and np.array_equal(numbers, np.rint(numbers)):
        return numbers * unit
    seconds, known = numbers * unit, np.unique(numbers[~np.isnan(numbers)])
    doubt = unit * max(
        _rounding(known, step) if (step := usual_step(known)) else 0, 4 * np.spacing(np.abs(known).max())
    )
    for tick in (tick for tick in _ROUND_SECONDS if doubt < tick <= 1.5 * step * unit):
        ticks = np.rint(known * (unit / tick))
        if np.abs(ticks * tick - known * unit).max() <= 0.51 * doubt:
            steps = np.diff(ticks)
            return np.rint(seconds / tick) * tick if steps.all() and not (steps % steps.min()).any() else seconds
    return seconds


def usual_step(times: Floats, among: Flags | bool = True, quantile: float = 0.5) -> float:
    """The median of the steps forward, or another quantile; 0 if there are none."""
    steps = np.diff(times)
    steps = steps[(steps > 0) & among]
    return float(np.quantile(steps, quantile, method="lower", overwrite_input=True)) if len(steps) else 0.0


class _Spacing:
    """Step `i` leads from row `i` to row `i + 1`."""

    def __init__(self, times: Floats, same_run: Flags, unit: str, place: Callable[[int], str]) -> None:
        self.times, self.steps, self.same_run = times, np.diff(times), same_run
        self.unit, self.place = unit, place

    def measure(self, usual: float, given: float | None) -> tuple[float, Flags]:
        """`dt`, and which steps are one `dt` long."""
        if (repeats := self.same_run & (self.steps == 0)).any():
            row = int(repeats.argmax())
            raise InputError(
                f"time: {self.place(row)} and {self.place(row + 1)} have the same time. Remove the duplicate; or, if "
                "the file holds several runs or places, name the column that tells them apart as trajectory; or, if "
                "its clock leaves summer time there, set time_zone."
            )
        if not usual:
            return given or 1.0, self.same_run
        if given and not 0.6 * usual < given < 1.55 * usual:
            self.measure(usual, None)  # uneven times may be given another step, and even ones may not
        base = given or usual
        follows = self.same_run & (self.steps > 0.6 * base) & (self.steps < 1.55 * base)
        if not follows.any():
            raise self.disagreement(base, usual)
        slack = max(_JITTER * base, 1.001 * _rounding(self.times, usual))
        singles, spread = np.count_nonzero(follows), float(np.ptp(self.steps[follows]))
        self._check_steps(follows, spread, slack)
        # Within a stretch the errors of the stamps cancel, all but those at its ends.
        stretches = np.count_nonzero(follows & ~np.append(False, follows[:-1]))
        doubt = (spread + 2 * np.spacing(np.abs(self.times).max())) * stretches / singles
        dt = _simplest(float(self.steps[follows].mean()), float(doubt))
        if given and abs(given - dt) > doubt + 1e-3 * dt:
            raise self.disagreement(given, dt)
        self._check_drift(follows, dt, 2 * slack + doubt * singles / stretches)
        self._check_gaps(follows, dt, slack)
        return dt if not given or abs(given - dt) > max(doubt, 1e-9 * dt) else given, follows

    def _check_steps(self, follows: Flags, spread: float, slack: float) -> None:
        usual = usual_step(self.times, follows)
        errors = np.abs(self.steps - usual) * follows
        # Rounding makes odd steps again and again. A single one is a slip of the clock.
        is_slip = np.count_nonzero(errors > _JITTER * usual) == 1 and np.count_nonzero(follows) > 4
        if is_slip or spread > slack:
            raise self._uneven(int((errors >= min(slack, errors.max())).argmax()), usual)

    def _check_drift(self, follows: Flags, dt: float, slack: float) -> None:
        drift = np.cumsum((self.steps - dt) * follows)
        restarts = np.append(0, np.flatnonzero(~follows))
        drift -= np.repeat(drift[restarts], np.diff(restarts, append=len(drift)))
        np.abs(drift, out=drift)
        if drift.max() > max(slack, dt / 2):
            raise _UnevenError(f"the sampling rate changes near {self.place(int(drift.argmax()) + 1)}")

    def _check_gaps(self, follows: Flags, dt: float, slack: float) -> None:
        gaps = np.flatnonzero(self.same_run & ~follows)
        lengths = self.steps[gaps] / dt
        off_grid = (lengths < 1.5) | ((lengths < _LONG_GAP) & (np.abs(lengths - np.rint(lengths)) * dt > slack))
        # Gaps on both sides of many rows are another sampling rate, not missing rows.
        lonely = gaps[1:][np.diff(gaps) == 1]
        if off_grid.any() or (len(lonely) > 3 and 4 * len(lonely) > len(self.times)):
            raise self._uneven(int(gaps[off_grid.argmax()] if off_grid.any() else lonely[0] - 1), dt)

    def _uneven(self, step: int, dt: float) -> _UnevenError:
        return _UnevenError(
            f"{self.place(step + 1)} comes {self.steps[step]:.6g}{self.unit} after the row before, "
            f"while the usual step is {dt:.6g}{self.unit}"
        )

    def disagreement(self, given: float, found: float) -> InputError:
        return InputError(
            f"dt: it is {given:.6g}, but the file's times are {found:.6g}{self.unit} apart; leave dt out."
        )


def _rounding(times: Floats, step: float) -> float:
    """The last place that the largest stamps were kept to, if it is fine enough to tell a step from a gap."""
    size = np.abs(times)
    largest = size[size >= 10 ** np.floor(np.log10(size.max()))]
    largest = largest if len(largest) > 20 else size
    sample = largest[:: len(largest) // 1000 + 1]
    places = 10.0 ** (np.floor(np.log10(step)) - np.arange(7))
    found = [place for place in places if np.abs(sample / place - np.rint(sample / place)).max() < 1e-4][:1]
    if size.max() < np.finfo(np.float32).max and (sample == sample.astype(np.float32)).all():
        found.append(float(np.spacing(np.float32(size.max()))))
    return max((place for place in found if place <= _COARSEST_ROUNDING * step), default=0.0)


def _simplest(step: float, doubt: float) -> float:
    """The step, or the rate, with the fewest digits that the stamps allow: 0.1 or 1/3, not 0.09999999999."""
    for digits in range(16):
        for candidate in (float(f"{step:.{digits}e}"), 1 / float(f"{1 / step:.{digits}e}")):
            # Times that were made by adding up steps drift a little from even a plain one.
            if abs(candidate - step) <= max(doubt, 1e-9 * step if digits < 4 else 0):
                return candidate
    return step
