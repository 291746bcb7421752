"""A forcing that is held in a file or a stored dataset."""

import os
from typing import Any

import pandas as pd

from chaoscast.datasets import Dataset, start_upload
from chaoscast.errors import JobFailed, Refused
from chaoscast.histories import History, Needs
from chaoscast.session import Session

_STORED = (Dataset, str, os.PathLike)


def loaded(session: Session, needs: Needs, forcing: Any) -> Any:
    """A file or a dataset as a frame, and any other forcing as it is."""
    if not (isinstance(forcing, _STORED) and needs.forcings):
        return forcing
    if isinstance(forcing, Dataset):
        return _frame(forcing, needs)
    try:
        dataset = start_upload(session, forcing, None, {"variables": needs.forcings}).see_through()
    except JobFailed as failure:
        raise JobFailed(
            f"forcing: {failure} A file that needs options is uploaded first, and given as a dataset."
        ) from None
    try:
        return _frame(dataset, needs)
    finally:
        dataset.delete()


def check_zone(forcing: Any, history: History) -> None:
    """A dataset does not say whether its times were in UTC or on a local clock."""
    times = history.times
    if isinstance(forcing, _STORED) and isinstance(times, pd.DatetimeIndex) and times[-1].utcoffset():
        raise Refused(
            "forcing: a file or a dataset keeps no time zone, while the history has one. "
            "Give both as frames, or both as files."
        )


def _frame(dataset: Dataset, needs: Needs) -> pd.DataFrame:
    units, frame = dataset.info["units"], dataset.to_pandas()
    needs.clock.check_unit(units.get("time"), "forcing")
    needs.check_units({name: units.get(name) for name in frame.columns}, "forcing")
    times = frame.index.get_level_values("time")
    if not dataset.has_counted_times:
        return frame.set_axis(times)
    if dataset.fragments > 1 or times[0] != 0:
        raise Refused("forcing: it has a gap, and no times to say where its rows belong.")
    return frame.reset_index(drop=True)
