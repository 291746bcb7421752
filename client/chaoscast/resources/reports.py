"""A model's errors by region and lead, and its climate."""

import io
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
import pandas as pd

from chaoscast.errors import Refused
from chaoscast.extras import require
from chaoscast.grids import quantities, with_masks
from chaoscast.options import ReadOptions, ReportOptions, given, names
from chaoscast.plots import draw_errors
from chaoscast.resources.datasets import Dataset, Picture, Source, deleted_if_refused, start_upload
from chaoscast.resources.jobs import Job, Session
from chaoscast.resources.records import sample_step
from chaoscast.transport import Record, route

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure

_BY_CELL = ("rmse", "bias", "correlation", "skill")


class Report:
    def __init__(self, session: Session, info: Record) -> None:
        self._http = session.http
        self.info = info
        """The whole document."""
        self.id: str = info["id"]
        self.tables: list[str] = info["tables"]
        self.figures: list[str] = info["figures"]

    @classmethod
    def fetch(cls, session: Session, id: str) -> Self:
        return cls(session, session.http.get(route("reports", id)))

    def __repr__(self) -> str:
        return f"<Report {self.id} on {self.info['model']}@{self.info['version']}: {', '.join(self.figures)}>"

    def to_pandas(self) -> pd.DataFrame:
        """The errors, by `region` and `lead`, in the dataset's standard deviations."""
        errors: pd.DataFrame = pd.DataFrame(self.info["rows"]).set_index(["region", "lead"]).apply(pd.to_numeric)
        return errors

    def to_xarray(self) -> "xarray.Dataset":
        """For each gridded variable `x`, maps by `lead`: `x_rmse`, `x_bias`, `x_correlation` and `x_skill`."""
        if "cells" not in self.tables:
            raise Refused("Only a report on a grid has maps; use to_pandas.")
        require("xarray", "to_xarray")
        from chaoscast_maps.arrays import on_axes

        cells, columns = self.table("cells"), self.info["variables"]
        scores = {name: cells[name].to_numpy(float).reshape(-1, len(columns)) for name in _BY_CELL}
        maps = on_axes(
            self.info["grid"], columns, self.info["units"], {f"_{name}": (("lead",), scores[name]) for name in scores}
        )
        for name, array in maps.items():
            array.attrs = array.attrs if str(name).endswith(("_rmse", "_bias")) else {}
        return maps.assign_coords(lead=cells["lead"].unique())

    def plot(self, regions: Sequence[str] | None = None) -> "Figure":
        """The error by lead, beside the baselines', in the first few regions unless others are asked for."""
        return draw_errors(self.to_pandas(), regions)

    def csv(self, name: str) -> bytes:
        """One of `tables`, as a file."""
        return self._http.send("GET", route("reports", self.id, "tables", name)).content

    def table(self, name: str) -> pd.DataFrame:
        """One of `tables`."""
        return pd.read_csv(io.BytesIO(self.csv(name)), keep_default_na=False, na_values="")

    def figure(self, name: str) -> Picture:
        """One of `figures`."""
        return Picture(self._http, route("reports", self.id, "figures", name))

    def save(self, folder: str | os.PathLike[str], figures: Literal["png", "svg"] = "png") -> Path:
        """Every table and figure, as a file in `folder`."""
        folder = Path(folder).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        for name in self.tables:
            (folder / Path(f"{name}.csv").name).write_bytes(self.csv(name))
        for name in self.figures:
            self.figure(name).save(folder / Path(f"{name}.{figures}").name)
        return folder

    def delete(self) -> None:
        self._http.send("DELETE", route("reports", self.id))


def start_report(
    session: Session, path: str, model: Record, data: Source, read: ReadOptions, options: ReportOptions
) -> Job[Report]:
    def submit(dataset: Dataset) -> Job[Report]:
        body = {"dataset": dataset.id, **options} | given(regions=with_masks(options.get("regions")))
        return session.start(path, body, lambda made: Report.fetch(session, made["report"]))

    if isinstance(data, Dataset):
        return submit(data)
    by_position = isinstance(data, np.ndarray) and not (model["forcings"] or model["shared"])
    reading: Record = {"default_dt": sample_step(model)}
    if not model["shared"]:
        reading |= {} if model.get("grid") else {"layout": model["layout"]}
        if not (by_position or read.keys() & {"variables", "forcings"}):
            reading |= _used(model, options)
    with deleted_if_refused(start_upload(session, data, None, {**reading, **read}).see_through()) as dataset:
        if by_position:
            options.setdefault("variables", dataset.variables)
        return submit(dataset)


def _used(model: Record, options: ReportOptions) -> Record:
    """The columns to upload. Holes in any other must not cut the record."""
    variables = names(options.get("variables")) or quantities(model)
    forcings = names(options.get("forcings")) or quantities(model, "forcings")
    boxes = [region.get("box") for region in options.get("regions") or () if isinstance(region, Mapping)]
    bounded = [name for box in boxes if isinstance(box, Mapping) for name in box]
    axes = [axis for axis in options.get("plane") or () if isinstance(axis, str)]
    cells = model["variables"] + model["forcings"] if model.get("grid") else ()
    others = [name for name in dict.fromkeys(bounded + axes) if name not in variables + forcings and name not in cells]
    return {"variables": variables, "forcings": forcings + others}
