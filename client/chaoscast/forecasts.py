"""A forecast, with how far it can be trusted."""

import csv
import inspect
import os
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TextIO

import numpy as np
import pandas as pd

from chaoscast.alignment import during, timed
from chaoscast.datasets import Dataset, Source, with_units
from chaoscast.errors import Refused, TrustWarning
from chaoscast.extras import require
from chaoscast.frames import Floats, Times, column_names, needed_column, numbers, time_index
from chaoscast.histories import History
from chaoscast.plots import draw_forecast
from chaoscast.transport import Record
from chaoscast.uploads import as_frame

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure

TABLES = ("states", "lower", "upper", "members", "quantiles")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """Tables are `(step, variable)`, from one `dt` after the history. After a divergence they hold NaN."""

    model: str
    version: int
    variables: list[str]
    dt: float
    index: Times
    """The `time` of each row if the history had times, else its `step`."""
    states: Floats
    lower: Floats
    upper: Floats
    """With `lower`, a band that holds the future observation 90 % of the time."""
    trusted_steps: int
    warnings: list[TrustWarning]
    history: pd.DataFrame
    """The rows that it started from."""
    members: Floats | None = None
    """`(member, step, variable)`, for an ensemble."""
    quantiles: Floats | None = None
    """`(level, step, variable)`, in place of `members` if `levels` were asked for."""
    levels: Sequence[float] = ()
    units: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, answer: Record, history: History, levels: Sequence[float], units: Mapping[str, str]) -> Self:
        variables = answer["variables"]
        index, past = _indexes(answer.get("times"), history, len(answer["states"]), answer["dt"])
        return cls(
            **{name: answer[name] for name in ("model", "version", "dt", "trusted_steps")},
            **{name: answer[name] for name in TABLES if name in answer},
            variables=variables,
            index=index,
            warnings=trust_warnings(answer["warnings"]),
            history=pd.DataFrame(history.states, past, variables),
            levels=list(levels),
            units=units,
        )

    def __repr__(self) -> str:
        codes = "".join(f", {warning.code}" for warning in self.warnings)
        steps = f"{len(self.states):,} steps, {self.trusted_steps:,} trusted"
        return f"<Forecast by {self.model}@{self.version}: {steps}{codes}>"

    def to_numpy(self) -> Floats:
        return self.states

    def to_pandas(self, part: Literal["states", "lower", "upper", "members", "quantiles"] = "states") -> pd.DataFrame:
        """One of the tables. Members and quantiles get an outer level of the index."""
        if part not in TABLES:
            raise Refused(f"part: there is no {part!r}; the choices are {', '.join(TABLES)}.")
        if (values := getattr(self, part)) is None:
            raise Refused(f"The forecast has no {part}; ask for them with members=, and quantiles= if wanted.")
        index = self.index
        if values.ndim == 3:
            outer, labels = self._outer_axis()
            index = pd.MultiIndex.from_product([labels, index], names=[outer, index.name])
        return pd.DataFrame(values.reshape(-1, len(self.variables)), index, self.variables)

    def to_csv(self, target: str | os.PathLike[str] | TextIO) -> None:
        """A row for each step: every variable, then its band and any ensemble, and whether the step is `trusted`."""
        parts = {"": self.states, "_lower": self.lower, "_upper": self.upper}
        if self.quantiles is not None:
            parts |= {f"_q{level:g}": table for level, table in zip(self.levels, self.quantiles, strict=True)}
        elif self.members is not None:
            parts |= {f"_member{number}": table for number, table in enumerate(self.members)}
        # A spreadsheet would run a name that begins like a formula, and some split cells at semicolons or tabs.
        names = [f"'{name}" if _FORMULA.match(name) else name for name in self.variables]
        columns = [name + suffix for suffix in parts for name in names]
        table = pd.DataFrame(np.hstack(list(parts.values())), self.index, columns)
        table.insert(len(columns), "trusted", np.arange(len(table)) < self.trusted_steps, allow_duplicates=True)
        splits = any(mark in name for name in names for mark in ";\t\r")
        table.to_csv(target, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC if splits else csv.QUOTE_MINIMAL)

    def to_xarray(self) -> "xarray.Dataset":
        """For each variable `x`: `x`, `x_lower`, `x_upper`, and an ensemble's `x_members` or `x_quantiles`."""
        require("xarray", "to_xarray")
        import xarray

        along = str(self.index.name)
        coordinates: Record = {along: self.index, "trusted": (along, np.arange(len(self.index)) < self.trusted_steps)}
        parts = {"": self.states, "_lower": self.lower, "_upper": self.upper}
        outer, labels = self._outer_axis()
        if (ensemble := self.members if self.quantiles is None else self.quantiles) is not None:
            parts[f"_{outer}s"], coordinates[outer] = ensemble, labels
        named = [(name, column, suffix) for suffix in parts for column, name in enumerate(self.variables)]
        arrays = {
            name + suffix: ((outer, along)[3 - parts[suffix].ndim :], parts[suffix][..., column])
            for name, column, suffix in named
        }
        if len(arrays) < len(named):
            raise Refused("A variable's name clashes with that of another's band; use to_pandas.")
        attributes = {"model": f"{self.model}@{self.version}", "trusted_steps": self.trusted_steps}
        units = {name + suffix: self.units[name] for name, _, suffix in named if name in self.units}
        return with_units(xarray.Dataset(arrays, coordinates, attributes), units)

    def plot(self, variables: Sequence[str] | None = None, truth: "Source | None" = None) -> "Figure":
        """With the band and the trusted horizon. `truth` is lined up by its times, or else begins at the first step."""
        return draw_forecast(self, variables, None if truth is None else self._lined_up(truth), self.units)

    def _lined_up(self, truth: Source) -> pd.DataFrame:
        if isinstance(truth, str | os.PathLike):
            raise Refused("truth: a file is not read here. Upload it, and give the dataset.")
        frame = truth.to_pandas() if isinstance(truth, Dataset) else as_frame(truth)
        times, table = (None, None) if frame is None else timed(frame, self.variables)
        if table is not None and not table.shape[1] == len(self.variables) == 1:
            names = column_names(table)
            table = table.iloc[:, [needed_column(name, names, "truth") for name in self.variables]]
        rows = numbers(truth if table is None else table, "truth")
        rows = rows[:, None] if rows.ndim == 1 else rows
        if rows.shape[1:] != (len(self.variables),):
            raise Refused(f"truth: it must be (time, {len(self.variables)}), not {rows.shape}.")
        if times is not None and self.index.name == "time":
            return during(pd.DataFrame(rows, times, self.variables), self.history.index, self.index)
        return pd.DataFrame(rows[: len(self.index)], self.index[: len(rows)], self.variables)

    def _outer_axis(self) -> tuple[str, list[float]]:
        if self.quantiles is not None:
            return "quantile", list(self.levels)
        return "member", list(range(0 if self.members is None else len(self.members)))


def trust_warnings(alerts: Iterable[Record]) -> list[TrustWarning]:
    return [TrustWarning(alert["code"], alert["step"], alert["detail"]) for alert in alerts]


def announce(doubts: Iterable[TrustWarning]) -> None:
    """Raise them as Python warnings, from the caller's own line."""
    level, frame = 1, inspect.currentframe()
    while frame is not None and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
        level, frame = level + 1, frame.f_back
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=level)


def _indexes(times: Sequence[Any] | None, history: History, steps: int, dt: float) -> tuple[Times, Times]:
    """Of the forecast's rows and of the history's."""
    rows = len(history.states)
    if times is None:
        return pd.RangeIndex(1, steps + 1, name="step"), pd.RangeIndex(1 - rows, 1, name="step")
    ahead = time_index(times)
    if history.times is None:
        # Only the present has a time. The earlier ones serve for drawing.
        step = ahead[1] - ahead[0] if steps > 1 else pd.Timedelta(0) if isinstance(ahead, pd.DatetimeIndex) else dt
        return ahead, pd.Index([ahead[0] - back * step for back in range(rows, 0, -1)], name="time")
    if isinstance(history.times, pd.DatetimeIndex) and history.times.tz and isinstance(ahead, pd.DatetimeIndex):
        ahead = ahead.tz_localize("UTC").tz_convert(history.times.tz)
    return ahead, history.times.rename("time")
