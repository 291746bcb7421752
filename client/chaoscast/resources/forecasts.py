"""Forecasts and long runs, with how far they can be trusted."""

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

from chaoscast import grids
from chaoscast.convert import (
    Floats,
    Table,
    Times,
    bare,
    column_names,
    date_parts,
    dated,
    is_xarray,
    numbers,
    table_of,
    time_index,
)
from chaoscast.errors import Refused, TrustWarning
from chaoscast.extras import require
from chaoscast.plots import draw_forecast
from chaoscast.resources.datasets import Dataset, Source
from chaoscast.resources.jobs import Session
from chaoscast.transport import Record, route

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
    lower: Floats | None
    upper: Floats | None
    level: float | None
    """How often the future observation lies between `lower` and `upper`."""
    trusted_steps: int | None
    """These four are `None` after `trust=False`."""
    warnings: list[TrustWarning]
    history: pd.DataFrame
    """The rows that it started from."""
    members: Floats | None = None
    """`(member, step, variable)`, for an ensemble."""
    quantiles: Floats | None = None
    """`(level, step, variable)`, in place of `members` if `levels` were asked for."""
    levels: Sequence[float] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    grid: Record | None = None
    """The axes, coordinates and masks, if columns are cells of a grid."""
    notes: Sequence[str] = ()
    """What the model estimated, if the history has holes or uneven times."""

    @classmethod
    def of(cls, answer: Record, model: Record, levels: Sequence[float], like: Any) -> Self:
        variables, rows = answer["variables"], len(answer["history"])
        times: Times = pd.RangeIndex(1 - rows, len(answer["states"]) + 1, name="step")
        if "times" in answer:
            times = time_index(answer["history_times"] + answer["times"], model, like, answer["time_zone"])
        told: Record = {name: answer.get(name) for name in (*TABLES, "level", "trusted_steps")}
        return cls(
            **{name: answer[name] for name in ("model", "version", "dt")},
            **told,
            variables=variables,
            index=times[rows:],
            warnings=trust_warnings(answer["warnings"]),
            history=pd.DataFrame(answer["history"], times[:rows], variables),
            levels=list(levels),
            notes=answer.get("notes", []),
            units=model["units"],
            grid=answer.get("grid") or (model.get("grid") if variables == model["variables"] else None),
        )

    def __repr__(self) -> str:
        codes = "".join(f", {warning.code}" for warning in self.warnings)
        steps = f"{len(self.states):,} steps" + ("" if self.lower is None else f", {self.trusted_steps:,} trusted")
        return f"<Forecast by {self.model}@{self.version}: {steps}{codes}>"

    def to_numpy(self) -> Floats:
        return self.states

    def to_pandas(self, part: Literal["states", "lower", "upper", "members", "quantiles"] = "states") -> pd.DataFrame:
        """One of the tables. Members and quantiles get an outer level of the index."""
        if part not in TABLES:
            raise Refused(f"part: there is no {part!r}; the choices are {', '.join(TABLES)}.")
        if (values := getattr(self, part)) is None:
            how = "trust=True" if part in ("lower", "upper") else "members=, and quantiles= if wanted"
            raise Refused(f"The forecast has no {part}; ask with {how}.")
        index = self.index
        if values.ndim == 3:
            outer, labels = self._outer_axis()
            index = pd.MultiIndex.from_product([labels, index], names=[outer, index.name])
        return pd.DataFrame(values.reshape(-1, len(self.variables)), index, self.variables)

    def to_csv(self, target: str | os.PathLike[str] | TextIO) -> None:
        """A row for each step: every variable, then its band and any ensemble, and whether the step is `trusted`."""
        banded = {"": self.states, "_lower": self.lower, "_upper": self.upper}
        parts = {suffix: table for suffix, table in banded.items() if table is not None}
        if self.quantiles is not None:
            parts |= {f"_q{level:g}": table for level, table in zip(self.levels, self.quantiles, strict=True)}
        elif self.members is not None:
            parts |= {f"_member{number}": table for number, table in enumerate(self.members)}
        # A spreadsheet would run a name that begins like a formula, and some split cells at semicolons or tabs.
        names = [f"'{name}" if _FORMULA.match(name) else name for name in self.variables]
        columns = [name + suffix for suffix in parts for name in names]
        table = pd.DataFrame(np.hstack(list(parts.values())), self.index, columns)
        if self.trusted_steps is not None:
            table.insert(len(columns), "trusted", np.arange(len(table)) < self.trusted_steps, allow_duplicates=True)
        splits = any(mark in name for name in names for mark in ";\t\r")
        table.to_csv(target, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC if splits else csv.QUOTE_MINIMAL)

    def to_xarray(self) -> "xarray.Dataset":
        """Each variable `x` on its axes, with `x_lower`, `x_upper`, and an ensemble's `x_members` or `x_quantiles`."""
        require("xarray", "to_xarray")
        import xarray

        from chaoscast_maps.arrays import NameClash, of_forecast

        try:
            data = of_forecast(self, self.grid, self.units, xarray.Variable(str(self.index.name), self.index))
        except NameClash as error:
            raise Refused(f"{error} Use to_pandas.") from None
        return data.assign_attrs(model=f"{self.model}@{self.version}")

    def plot(
        self,
        variables: Sequence[str] | None = None,
        truth: "Source | None" = None,
        steps: Sequence[int] | None = None,
        change: bool = False,
    ) -> "Figure":
        """With the band and the trusted horizon. `truth` is lined up by its times, or else begins at the first step.

        Gridded variables are drawn as maps at a few `steps`, counted from 1; with `change`, less their present state.
        """
        if shown := grids.to_map(self.grid, len(self.variables), variables):
            return self._maps(shown, truth, steps, change)
        if steps is not None or change:
            raise Refused("steps, change: they are for the maps of a gridded variable.")
        times, lined_up = self.history.index.append(self.index), None if truth is None else self._lined_up(truth)
        if times.dtype.kind == "O":  # matplotlib knows no climate model's calendar
            counted = pd.RangeIndex(1 - len(self.history), len(self.index) + 1, name="step")
            times, lined_up = (
                counted,
                None if lined_up is None else lined_up.set_axis(counted[times.get_indexer(lined_up.index)]),
            )
        return draw_forecast(
            self, self.history.to_numpy(), times, self.units, str(times.name), None, variables, lined_up
        )

    def _maps(
        self, shown: Sequence[str], truth: "Source | None", steps: Sequence[int] | None, change: bool
    ) -> "Figure":
        require("plot", "Plotting")
        data = self.to_xarray()
        from chaoscast_maps.arrays import on_axes
        from chaoscast_maps.figures import forecast_maps

        if not all(1 <= step <= len(self.states) for step in steps or ()):
            raise Refused(f"steps: the forecast has the steps 1 to {len(self.states):,}.")
        truth = truth.to_xarray() if isinstance(truth, Dataset) else truth
        fields = {} if truth is None else {name: self._true_field(truth, data[name]) for name in shown}
        if change:
            present = on_axes(self.grid, self.variables, {}, {"": ((), self.history.to_numpy()[-1])})
            for each in (*(data[name] for name in shown), *fields.values()):
                each.values -= present[each.name].to_numpy()
        return forecast_maps(data, shown, steps, fields, self.warnings, grids.new_figure, "change" * change)

    def _true_field(self, truth: Source, field: "xarray.DataArray") -> "xarray.DataArray":
        """With the shape of the forecast's field, and NaN at the steps that the truth does not reach."""
        table = table_of(truth, [f"{field.name}_"]) if is_xarray(truth) else None
        if table is None or (held := table.grids.get(str(field.name), table.grids.get("x0"))) is None:
            raise Refused(f"truth: give a dataset or an xarray object that has {field.name!r} and its times.")
        rows = self._in_time(np.arange(len(held))[:, None], table, ["row"])["row"]
        steps = self.index.get_indexer(rows.index, None if self.index.dtype.kind == "O" else "nearest")
        values = np.full(field.shape, np.nan)
        values[steps] = grids.like(held[rows.to_numpy()], field).to_numpy().reshape(len(rows), *field.shape[1:])
        return field.copy(data=values)

    def _lined_up(self, truth: Source) -> pd.DataFrame:
        """The truth's rows within the forecast's times, in its columns."""
        if isinstance(truth, str | os.PathLike):
            raise Refused("truth: a file is not read here. Upload it, and give the dataset.")
        table = table_of(truth.to_pandas() if isinstance(truth, Dataset) else truth, self.variables)
        rows = numbers(truth if table is None else self._own_columns(table.frame), "truth")
        if (rows := rows[:, None] if rows.ndim == 1 else rows).shape[1:] != (len(self.variables),):
            raise Refused(f"truth: it must be (time, {len(self.variables)}), not {rows.shape}.")
        return self._in_time(rows, table, self.variables)

    def _in_time(self, rows: Any, table: Table | None, columns: list[str]) -> pd.DataFrame:
        ahead, times = self.index, None if table is None else table.times
        if times is not None and ahead.dtype.kind == "O":  # on a climate model's calendar
            places = pd.Index([*map(date_parts, ahead)]).get_indexer(pd.Index([*map(date_parts, times)]))
            return pd.DataFrame(rows[places >= 0], ahead[places[places >= 0]], columns)
        step = None if ahead.dtype.kind == "O" else ahead[0] - self.history.index[-1]
        times = dated(table, step.total_seconds()).times if table and isinstance(step, pd.Timedelta) else times
        if times is None or step is None or ahead.name != "time":
            return pd.DataFrame(rows[: len(ahead)], ahead[: len(rows)], columns)
        if isinstance(times, pd.DatetimeIndex) and isinstance(ahead, pd.DatetimeIndex) and times.tz != ahead.tz:
            is_local = times.tz is None or (ahead.tz is None and step >= pd.Timedelta(days=1))
            times = times.tz_localize(ahead.tz, "NaT", "NaT") if is_local else times.tz_convert(ahead.tz)
        try:
            within = (times >= ahead[0] - step / 2) & (times <= ahead[-1] + step / 2)
        except TypeError:
            raise Refused(f"truth: its times, such as {times[0]}, are of another kind than {ahead[0]}.") from None
        if not within.any() or not times[within].is_unique:
            raise Refused(f"truth: it must be one series with rows between {ahead[0]} and {ahead[-1]}.")
        return pd.DataFrame(rows[within], times[within], columns).sort_index()

    def _own_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        names = column_names(frame)
        places = {bare(name): at for at, name in enumerate(names)} | {name: at for at, name in enumerate(names)}
        found = [places.get(name, places.get(bare(name), -1)) for name in self.variables]
        if -1 in found and not len(names) == len(found) == 1:
            raise Refused(f"truth: it needs the column {self.variables[found.index(-1)]!r}.")
        return frame.iloc[:, found]

    def _outer_axis(self) -> tuple[str, list[float]]:
        if self.quantiles is not None:
            return "quantile", list(self.levels)
        return "member", list(range(0 if self.members is None else len(self.members)))


class Rollout(Dataset):
    """A dataset like any other, which also knows how its run went."""

    def __init__(self, session: Session, info: Record, result: Record) -> None:
        super().__init__(session, info)
        self.result = result
        self.warnings = trust_warnings(result["warnings"])
        self.climate = pd.DataFrame(result["climate"], index=self.variables, dtype=float)
        """The `mean` and `std` of each variable over every step, stored or not."""

    @classmethod
    def of(cls, session: Session, result: Record) -> Self:
        rollout = cls(session, session.http.get(route("datasets", result["dataset"])), result)
        announce(rollout.warnings)
        return rollout


def trust_warnings(alerts: Iterable[Record]) -> list[TrustWarning]:
    return [TrustWarning(alert["code"], alert["step"], alert["detail"]) for alert in alerts]


def announce(alerts: Iterable[TrustWarning]) -> None:
    """Raise them as Python warnings, from the caller's own line."""
    level, frame = 1, inspect.currentframe()
    while frame is not None and Path(frame.f_code.co_filename).is_relative_to(Path(__file__).parents[1]):
        level, frame = level + 1, frame.f_back
    for alert in alerts:
        warnings.warn(alert, stacklevel=level)
