"""A model put to work on a whole record."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from chaoscast.grids import quantities
from chaoscast.resources.datasets import Dataset, Source, deleted_if_refused, start_upload
from chaoscast.resources.jobs import Job, Result, Session
from chaoscast.transport import Record


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    rows: pd.DataFrame
    """By origin and lead, with errors in standard deviations."""
    variable_rows: pd.DataFrame
    """By variable and lead, over all origins, in each variable's own unit."""
    notes: list[str]

    @classmethod
    def of(cls, result: Record) -> Self:
        scores = ["lead", "count", "rmse", "persistence_rmse", "coverage"]
        rows = pd.DataFrame(result["rows"], columns=["origin", "time", *scores]).set_index(["origin", "lead"])
        by_variable = pd.DataFrame(result["variable_rows"], columns=["variable", *scores])
        return cls(rows, by_variable.set_index(["variable", "lead"]), result["notes"])

    def __repr__(self) -> str:
        return repr(self.rows)


def start_on_record(
    session: Session,
    path: str,
    model: Record,
    data: Source,
    read: Mapping[str, Any],
    body: Record,
    finish: Callable[[Record], Result],
    keep: bool = False,
) -> Job[Result]:
    """Data that are not yet stored are read as the model's were. Unless they are to be kept, they go with the job."""
    if isinstance(data, Dataset):
        return session.start(path, {"dataset": data.id, **body}, finish)
    reading: Record = {"default_dt": sample_step(model)}
    by_position = isinstance(data, np.ndarray) and not (model["forcings"] or model["shared"])
    if not model.get("grid"):
        reading["layout"] = model["layout"]
    if not by_position:
        roles = ("forcings",) if model["shared"] else ("variables", "forcings")
        reading |= {role: body.get(role) or quantities(model, role) for role in roles}
    with deleted_if_refused(start_upload(session, data, None, {**reading, **read}).see_through()) as dataset:
        columns = {role: dataset.info[role] for role in ("variables", "forcings") if by_position or role in read}
        job = session.start(path, {"dataset": dataset.id, **columns, **body}, finish)
    return job if keep else job.cleaning_up(dataset.delete)


def sample_step(model: Record) -> float:
    """The `dt` of its training data."""
    return float(model["dt"] / (model["plan"] or {}).get("lead", 1))
