"""Units of time, and the data's times on a model's clock."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from chaoscast_emulators.base import Flags, Floats, InputError
from chaoscast_emulators.data.calendar import MONTHS, time_of, times_of
from chaoscast_emulators.data.schema import Schema

JITTER = 0.25  # of a step: time stamps are often rounded
_DRIFT = 1e-3  # of a step: a time column with few digits gives a slightly different dt in each file
_STEADY, _MOST, _ROUNDINGS = 0.1, 0.8, 4  # gaps are steady if most are within a tenth of the usual one
_FURTHEST = 20  # uneven rows so many times closer or further apart than a step are in another unit

# A month is no fixed number of seconds. `m` is left out, since it may be minutes or months.
_LENGTHS = {
    "ns nanosecond": ("s", 1e-9),
    "us μs microsecond": ("s", 1e-6),
    "ms msec millisecond": ("s", 1e-3),
    "s sec second": ("s", 1),
    "min minute": ("s", 60),
    "h hr hour": ("s", 3600),
    "d day": ("s", 86_400),
    "wk week": ("s", 604_800),
    "mo month": ("month", 1),
    "y yr year": ("month", 12),
}
_UNITS = {word + end: size for words, size in _LENGTHS.items() for word in words.split() for end in ("", "s")}
_PLAIN_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+)?Z?")
_ZONED = re.compile(r"[T ]\d[\d:.]*(Z|[+-][\d:]+)$")


def unit_of(schema: Schema) -> str:
    return schema.time_unit or schema.units.get("time", "")


def conversion(unit: str, model: Schema, field: str) -> float:
    """From a unit of time to the model's. Where either is not stated, they are taken to be the same."""
    own = unit_of(model)
    (kind, size), (own_kind, own_size) = (_UNITS.get(each, (each, 1)) for each in (unit.casefold(), own.casefold()))
    if unit and own and kind != own_kind:
        raise InputError(f"{field}: its times are in {unit}, but the model's are in {own}. Convert them.")
    return size / own_size if unit and own else 1


def samples_per_step(model: Schema, data: Schema) -> int:
    """How many of the data's samples one step of the model spans."""
    ratio = model.dt / data.dt / conversion(unit_of(data), model, "dataset")
    if not (0.5 < ratio < 2**31 and math.isclose(ratio, round(ratio), rel_tol=_DRIFT / 10, abs_tol=_DRIFT)):
        raise InputError(
            f"dataset: the model's step of {span(model)} is not a whole number of the dataset's, of {span(data)}."
        )
    return round(ratio)


def nearest_samples_per_step(model: Schema, data: Schema) -> int:
    """The same for data whose `dt` is only their usual step."""
    return max(1, round(min(model.dt / data.dt / conversion(unit_of(data), model, "dataset"), 2**30)))


def record_step(model: Schema, data: Schema, every: int | None) -> int:
    """As `samples_per_step`, which must be `every` if that is given."""
    if every is None:
        return samples_per_step(model, data)
    steps = every * data.dt * conversion(unit_of(data), model, "history") / model.dt
    if abs(steps - 1) > _DRIFT:
        raise _wrong_step(model, steps)
    return every


def span(schema: Schema, steps: float = 1) -> str:
    return f"{steps * schema.dt:g} {unit_of(schema)}".strip()


def is_zoned(moment: object) -> bool:
    return isinstance(moment, str) and bool(_ZONED.search(moment))


def on_clock(model: Schema, times: Sequence[str] | Sequence[float], unit: str, field: str) -> Floats:
    """ISO dates, or numbers in `unit`, in the unit of the model's `dt`. Dates count from its origin."""
    if not isinstance(times[0], str):
        return np.multiply(times, conversion(unit, model, field), dtype=np.float64)
    texts, clock = list(map(str, times)), None
    if not model.has_dates:
        raise InputError(f"{field}: it has dates, but the model learnt from data without, so its dt cannot be checked.")
    if len({*map(is_zoned, texts)}) > 1:
        raise InputError(f"{field}: some of its times have a time zone, and some have none.")
    with suppress(ValueError):  # NumPy reads dates far faster, but knows no offset and no 30 February
        if all(map(_PLAIN_DATE.fullmatch, texts)):
            clock = times_of(model, [text.removesuffix("Z") for text in texts])
    clock = np.array([time_of(model, text) for text in texts]) if clock is None else clock
    if model.time_unit in MONTHS and len(np.unique(clock)) < len({*texts}):
        raise InputError(f"{field}: its rows are closer together than the model's dt, which is {span(model)}.")
    return clock


def in_step(model: Schema, clock: Floats, now: int) -> Flags:
    """Whether each row is one step from its neighbour towards the present. A history at another step is refused."""
    gaps = np.diff(clock) / model.dt
    even = np.abs(gaps - 1) < JITTER
    if now and not _is_regular(model, clock[: now + 1]):
        even[:now] = np.abs(gaps[:now] - 1) < _DRIFT
    return np.insert(even, now, True)


def steps_between(model: Schema, clock: Floats) -> Floats:
    """From each row to the next. Times that are whole steps apart lose the rounding of their stamps."""
    gaps = np.diff(clock) / model.dt
    is_whole = (np.abs(gaps - np.rint(gaps)) < JITTER) & (gaps > 0.5)
    return np.where(is_whole, np.rint(gaps), gaps) if len(gaps) and _is_regular(model, clock) else gaps


def _is_regular(model: Schema, clock: Floats) -> bool:
    """Whether the rows are whole steps apart, and not at uneven times. Even rows at another step are refused."""
    gaps = np.diff(clock) / model.dt
    if clock[-1] <= clock[:-1].max() or np.mean(gaps <= 0) > 1 / 3:
        raise several_series()
    even, usual = np.abs(gaps - 1) < JITTER, float(np.median(gaps))
    is_steady = np.mean(np.abs(gaps - usual) < _STEADY * usual) >= _MOST
    if not even[-1] and abs(usual - 1) >= JITTER and (is_steady or not 1 / _FURTHEST < usual < _FURTHEST):
        raise _wrong_step(model, usual)
    # Rounded stamps give only a few different gaps.
    wobbles = even.any() and np.ptp(gaps[even]) > _STEADY and len(np.unique(gaps[even].round(2))) > _ROUNDINGS
    if wobbles or np.mean((np.abs(gaps - np.rint(gaps)) < JITTER) & (gaps > 0.5)) < _MOST:
        return False
    last = gaps[np.flatnonzero(~even).max(initial=-1) + 1 :]
    if len(last) and abs(last.mean() - 1) > _DRIFT + 2 * np.ptp(last) / len(last):
        raise _wrong_step(model, last.mean())
    return True


def _wrong_step(model: Schema, steps: float) -> InputError:
    every = round(1 / steps) if steps > 1e-9 else 0
    divides = every > 1 and abs(every * steps - 1) < _DRIFT
    return InputError(
        f"history: its rows are {span(model, steps)} apart, but the model's dt is {span(model)}. "
        + (f"To take one row in {every}, set `every` to {every}." if divides else "Nothing is resampled unasked.")
    )


def several_series() -> InputError:
    return InputError(
        "history: it must be one series in the order of time, but its times repeat or go back. "
        "Give several series to forecast_many (over HTTP, to /forecasts), or pick a `row`."
    )
