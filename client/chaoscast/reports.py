"""A model's errors by region and lead, and its climate."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import pandas as pd

from chaoscast.plots import Picture, draw_errors
from chaoscast.session import Session
from chaoscast.transport import Record, route

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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

    def plot(self, regions: Sequence[str] | None = None) -> "Figure":
        """The error by lead, beside that of persistence, in the first few regions unless others are asked for."""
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
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        for name in self.tables:
            (folder / Path(f"{name}.csv").name).write_bytes(self.csv(name))
        for name in self.figures:
            self.figure(name).save(folder / Path(f"{name}.{figures}").name)
        return folder

    def delete(self) -> None:
        self._http.send("DELETE", route("reports", self.id))
