"""The start of a forecast or a rollout, from any kind of data."""

import math
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from numbers import Real
from typing import Any, TypeAlias, TypedDict, cast

import numpy as np
import pandas as pd

from chaoscast import forcings, histories, scenarios
from chaoscast.clock import ROWS_TO_TELL
from chaoscast.datasets import Dataset, Source, start_upload
from chaoscast.errors import JobFailed, Refused
from chaoscast.frames import column_names, numbers
from chaoscast.histories import History, Needs
from chaoscast.options import ReadOptions, given
from chaoscast.session import Session
from chaoscast.transport import Record
from chaoscast.uploads import Data, as_frame, is_xarray, stated_units

Moment: TypeAlias = str | float | date | np.datetime64 | pd.Period


class StartOptions(TypedDict, total=False):
    forcing: forcings.Forcing
    time: Moment
    """Of the present, for a history that has no times of its own."""
    row: int
    """The row that is the present; by default the last. A forcing that is not given is read from the rows after it."""
    every: int
    """Take one row in this many, for a model that was trained with such a `lead`."""
    read: ReadOptions
    """How to read the history's file."""


def start(session: Session, needs: Needs, source: Source, steps: int, options: StartOptions) -> tuple[History, Record]:
    """The history, and the `history`, `forcing` and `time` of a request."""
    steps = _whole(steps, "steps")
    forcing = forcings.by_name(scenarios.loaded(session, needs, options.get("forcing")), needs)
    ahead = steps if set(needs.forcings) - set(forcing) else 0
    history, future = _read(session, needs, source, options, forcing, ahead)
    if future is not None and not future.empty:
        forcing = forcings.columns(future, needs) | forcing
    if history.times is None and (lead := needs.clock.lead) > 1 and "every" not in options:
        raise Refused(
            f"history: it has no times, and one step of the model is {lead} rows of its training data. "
            f"Set `every` to {lead} for such rows, or to 1 if these are a step apart."
        )
    time = options.get("time")
    if time is not None and history.present is not None:
        raise Refused(f"time: the history has its own times, and ends at {history.present}.")
    scenarios.check_zone(options.get("forcing"), history)
    present = None if history.counted_times else history.times
    if time is not None:
        present = needs.clock.at(_moment(time))
    return history, given(
        history=history.states,
        variables=history.sites,
        forcing=forcings.joined(forcing, history, present, steps, needs),
        time=_moment(history.present if time is None else time),
    )


def start_many(
    session: Session,
    needs: Needs,
    sources: Iterable[Source],
    steps: int,
    forcing: forcings.Forcing | Sequence[forcings.Forcing] | None,
    times: Sequence[Moment] | None,
    every: int | None,
) -> tuple[list[History], Record]:
    """As `start`, for a batch."""
    if isinstance(sources, str | os.PathLike | Dataset | pd.DataFrame | Mapping):
        raise Refused("histories: give a list of them. For one, use forecast.")
    sources, common = list(sources), scenarios.loaded(session, needs, forcing)
    drives = common if isinstance(common, Sequence) and not isinstance(common, str) else [common] * len(sources)
    moments: list[Any] = [None] * len(sources) if times is None else list(times)
    if not len(sources) == len(drives) == len(moments):
        raise Refused(f"forcing, times: give one for each of the {len(sources)} histories.")
    starts = [
        start(session, needs, source, steps, cast(StartOptions, given(forcing=drive, time=time, every=every)))
        for source, drive, time in zip(sources, drives, moments, strict=True)
    ]
    for history, _ in starts:
        scenarios.check_zone(forcing, history)
    sites = {tuple(body.get("variables", ())) for _, body in starts}
    if len(sites) != 1:
        raise Refused("histories: give at least one, and the same sites in the same order in each.")
    return [history for history, _ in starts], given(
        histories=[body["history"] for _, body in starts],
        forcing=[body["forcing"] for _, body in starts],
        times=[body["time"] for _, body in starts if "time" in body] or None,
        variables=sites.pop() or None,
    )


def _read(
    session: Session, needs: Needs, source: Source, options: StartOptions, supplied: Collection[str], ahead: int
) -> tuple[History, pd.DataFrame | None]:
    """The history, and up to `ahead` of the rows that follow it."""
    row, every = _whole(options.get("row", -1), "row"), _whole(options.get("every", 1), "every")
    if every < 1:
        raise Refused("every: it must be at least 1.")
    frame, counted = as_frame(source), False
    if frame is None and not (isinstance(source, Dataset | str | os.PathLike) or is_xarray(source)):
        array = np.atleast_1d(numbers(source, "history"))
        if not needs.is_whole_array(array):
            stop = _stop(row, len(array))
            return histories.from_array(array[(stop - 1) % every : stop : every], needs), None
        frame = pd.DataFrame(array)
    if frame is not None and not options.get("read") and histories.is_plain(frame, needs):
        stop = rows = _stop(row, len(frame))
        needs.check_units(stated_units(source if is_xarray(source) else frame))
    else:
        with _stored(session, needs, source, options, supplied) as dataset:
            rows = _stop(row, dataset.samples)
            counted = dataset.has_counted_times and dataset is not source  # a stored one's times can be downloaded
            frame, stop = _around(dataset, needs, rows, every, ahead)
    if every > 1:
        frame, stop = _thinned(frame, needs, (stop - 1) % every, every), (stop - 1) // every + 1
    history = histories.from_frame(frame.iloc[:stop], needs)
    return replace(history, given_rows=(rows - 1) // every + 1, counted_times=counted), frame.iloc[stop : stop + ahead]


def _thinned(frame: pd.DataFrame, needs: Needs, first: int, every: int) -> pd.DataFrame:
    """As a training with a `lead` sees data: the forcing of a long step is its mean over that step."""
    thinned = frame.iloc[first::every].copy()
    for at in needs.forcing_columns(column_names(frame)).values():
        values = pd.Series(numbers(frame.iloc[first:, at], "history"))
        thinned.isetitem(at, values.groupby(values.index // every).mean(skipna=False).to_numpy())
    return thinned


def _whole(value: Any, argument: str) -> int:
    """`1e6` is a whole number too."""
    if not (isinstance(value, Real) and float(value).is_integer()):
        raise Refused(f"{argument}: it must be a whole number, not {value!r}.")
    return int(float(value))


def _stop(row: int, rows: int) -> int:
    if rows == 0:
        raise Refused("history: it is empty.")
    if not -rows <= row < rows:
        raise Refused(f"row: the data have {rows:,} rows, counted from 0, so there is no row {row}.")
    return row % rows + 1


@contextmanager
def _stored(
    session: Session, needs: Needs, source: Source, options: StartOptions, supplied: Collection[str]
) -> Iterator[Dataset]:
    """`source` as a dataset, which lasts only for the block if it has to be uploaded."""
    if isinstance(source, Dataset):
        yield source
        return
    dt = needs.clock.dt / options.get("every", needs.clock.lead)
    read = given(variables=None if needs.shared else needs.variables, forcings=needs.forcings, default_dt=dt)
    dataset = _upload(session, source, read | dict(options.get("read", {})), supplied)
    try:
        yield dataset
    finally:
        dataset.delete()


def _upload(session: Session, data: Data, read: Record, supplied: Collection[str]) -> Dataset:
    """A forcing that the caller supplies need not be in the file. The past of each that is there still counts."""
    try:
        return start_upload(session, data, None, read).see_through()
    except JobFailed as failure:
        absent = [name for name in supplied if f"forcings: the file has no column {name!r}" in str(failure)]
        if not absent:
            raise
    present = [name for name in read["forcings"] if name not in absent]
    return _upload(session, data, read | {"forcings": present}, set(supplied) - set(absent))


def _around(dataset: Dataset, needs: Needs, stop: int, every: int, ahead: int) -> tuple[pd.DataFrame, int]:
    """The rows of one fragment on both sides of `stop`, and where that lies among them."""
    units = dataset.info["units"]
    needs.clock.check_unit(units.get("time"))
    needs.check_units({name: units.get(name) for name in dataset.variables + dataset.forcings})
    steps = dataset.dt * every / needs.clock.dt
    if dataset.time_unit is None and not math.isclose(steps, 1, rel_tol=1e-3):
        raise needs.clock.refusal(steps)
    first = max(stop - max(needs.useful_rows, ROWS_TO_TELL) * every, 0)
    frame = dataset.to_pandas(first, min(stop + (ahead + 1) * every, dataset.samples))
    if frame.index.nlevels == 1:
        return frame, stop - first
    fragments = frame.index.get_level_values(0)
    same = fragments == fragments[stop - first - 1]
    return frame[same].droplevel(0), int(same[: stop - first].sum())


def _moment(time: Any) -> Any:
    if isinstance(time, pd.Period):
        return time.to_timestamp()
    return pd.Timestamp(time) if isinstance(time, np.datetime64) else time
