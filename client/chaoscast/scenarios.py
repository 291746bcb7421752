"""A forcing that is held in a file or a stored dataset."""

import os
from typing import Any

import pandas as pd

from chaoscast.datasets import Dataset, start_upload
from chaoscast.errors import JobFailed, Refused
from chaoscast.histories import Needs
from chaoscast.options import ReadOptions
from chaoscast.session import Session

_SPELLING = ("time", "decimal", "date_format", "missing", "encoding")
_UNTIMED = 1e-30  # a step that no file has, which shows that the reader found no times


def loaded(session: Session, needs: Needs, forcing: Any, read: ReadOptions) -> Any:
    """A file or a dataset as a frame, and any other forcing as it is. `read` is the history's."""
    if not isinstance(forcing, Dataset | str | os.PathLike):
        return forcing
    if not needs.forcings:
        raise Refused("forcing: the model has no forcing.")
    if isinstance(forcing, Dataset):
        return _frame(forcing, needs)
    spelling = {option: value for option, value in read.items() if option in _SPELLING}
    job = start_upload(session, forcing, None, spelling | {"variables": needs.forcings, "default_dt": _UNTIMED})
    try:
        dataset = job.see_through()
    except JobFailed as failure:
        raise JobFailed(f"forcing: {failure}") from None
    try:
        return _frame(dataset, needs)
    finally:
        dataset.delete()


def _frame(dataset: Dataset, needs: Needs) -> pd.DataFrame:
    units, frame = dataset.info["units"], dataset.to_pandas()
    needs.clock.check_unit(units.get("time"), "forcing")
    needs.check_units({name: units.get(name) for name in frame.columns}, "forcing")
    if dataset.dt != _UNTIMED:
        return frame.set_axis(frame.index.get_level_values("time"))
    if dataset.fragments > 1:
        raise Refused("forcing: the file has a gap, and no times to say where its rows belong.")
    return frame.reset_index(drop=True)
