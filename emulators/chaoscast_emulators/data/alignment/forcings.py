"""Joining the forcing that a history recorded to the one that is given for the future."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import Discriminator, Tag

from chaoscast_emulators.base import Floats, InputError
from chaoscast_emulators.data.alignment.columns import check_units, find_columns, units_in
from chaoscast_emulators.data.alignment.rows import Datasets, Rows, of_labelled, of_record, opened
from chaoscast_emulators.data.alignment.sources import Labelled, Source
from chaoscast_emulators.data.alignment.times import JITTER, is_zoned, on_clock, span
from chaoscast_emulators.data.calendar import time_of
from chaoscast_emulators.data.forcing import Forcing, Forms, Ramp, form_of
from chaoscast_emulators.data.schema import Schema, listing, positions


def _form(value: Any) -> str:
    is_series = isinstance(value, Labelled) or (isinstance(value, dict) and "values" in value)
    return "series" if is_series else form_of(value)


GivenForcing: TypeAlias = Annotated[Forms | Annotated[Labelled, Tag("series")], Discriminator(_form)]


@dataclass(frozen=True, eq=False)
class Series:
    values: Floats
    clock: Floats | None = None
    """The time of each value on the model's clock, if it has times of the model's kind."""
    zoned: bool = False


@dataclass(frozen=True, eq=False)
class Past:
    """What a forcing is lined up with."""

    rows: int
    given_rows: int
    """Of the whole history, of which `rows` are used."""
    time: float | str | None
    recorded: Mapping[str, Floats]
    """From the first row that is used to as far beyond the present as it is known."""
    placed: Callable[[Floats], Floats] | None = None
    """If the rows that are used are even steps between the given ones, turns a value for each into one for these."""


def given_forcings(
    forcing: Mapping[str, GivenForcing], table: Source | None, model: Schema, datasets: Datasets | None
) -> dict[str, float | Ramp | Series]:
    """All that a request gives, under the model's names. What is given by name wins over a table's column."""
    given: dict[str, float | Ramp | Series] = {}
    if table is not None and model.forcings:
        rows = _rows(table, model, datasets)
        if not (found := find_columns(model.forcings, rows.names, model, rows.grid)):
            raise InputError(f"forcing: none of its columns is one of the model's forcings, {listing(model.forcings)}.")
        given |= _series(rows, found, model)
    if forcing:
        names = {key: name for name, key in find_columns(model.forcings, list(forcing), model).items()}
        positions([names.get(key, key) for key in forcing], model.forcings, "forcing")
        check_units(model, names, units_in(forcing, model), "forcing")
        for key, value in forcing.items():
            if isinstance(value, Labelled):
                if len((rows := of_labelled(value, model)).names) != 1:
                    raise InputError(f"forcing: {key!r} must be one series, not {len(rows.names)}.")
                given |= _series(rows, {names[key]: rows.names[0]}, model)
            else:
                given[names[key]] = Series(np.array(value)) if isinstance(value, list) else value
    return given


def _rows(table: Source, model: Schema, datasets: Datasets | None) -> Rows:
    if isinstance(table, Labelled):
        return of_labelled(table, model)
    if isinstance(table, np.ndarray):
        raise InputError("forcing_from: its columns need names.")
    record = opened(table, model, datasets)
    if record.counted and (len(record.start_times) > 1 or record.start_times[0]):
        raise InputError("forcing: it has a gap, and no times to say where its rows belong.")
    return of_record(record, 0, int(record.bounds[-1]), model)


def _series(rows: Rows, columns: Mapping[str, str], model: Schema) -> dict[str, Series]:
    check_units(model, {column: name for name, column in columns.items()}, rows.units, "forcing")
    clock, zoned = None, False
    if rows.times and not rows.counted and isinstance(rows.times[0], str) == model.has_dates:
        clock, zoned = on_clock(model, rows.times, rows.units.get("time", ""), "forcing"), is_zoned(rows.times[0])
    table = rows.columns(list(columns.values()), "forcing")
    return {name: Series(values, clock, zoned) for name, values in zip(columns, table.T, strict=True)}


def joined(
    given: Mapping[str, float | Ramp | Series], past: Past, steps: int, model: Schema, immediate: Collection[str]
) -> dict[str, Forcing | Floats]:
    """Each forcing as a plain request gives it: for the history's rows and then for the steps.

    The `immediate` ones act on their own row. So their present value has had its effect, and their last one is needed.
    """
    forcing: dict[str, Forcing | Floats] = {}
    for name in {**past.recorded, **given}:
        value, recorded = given.get(name), past.recorded.get(name)
        spent = past.rows if name in immediate else past.rows - 1
        if isinstance(value, Series):
            forcing[name] = _listed(name, value, past, steps, model)
        elif recorded is None:
            forcing[name] = value or 0.0
        elif value is not None:
            ramp = value if isinstance(value, Ramp) else Ramp(ramp=(value, value))
            forcing[name] = ramp if ramp.past is not None else Ramp(ramp=ramp.ramp, past=recorded[:spent].tolist())
        elif (known := len(recorded) - spent) < steps:
            raise InputError(
                f"forcing: give {name!r}; the history records it for {known} of the {steps} steps. "
                "If its last rows are the future, say with row which is the present."
            )
        else:  # unless it is immediate, the last row's value drives no step, so the record need not reach it
            forcing[name] = np.append(recorded, recorded[-1])[: past.rows + steps]
    return forcing


def _listed(name: str, series: Series, past: Past, steps: int, model: Schema) -> Floats:
    values, recorded = series.values, past.recorded.get(name)
    before = np.empty(0) if recorded is None else recorded[: past.rows]
    if series.clock is not None and past.time is not None:
        if model.time_unit == "seconds" and series.zoned != is_zoned(past.time):
            raise InputError(
                f"forcing: of {name!r} and the history, only one has a time zone. Give both a zone, or neither."
            )
        places = (series.clock - time_of(model, past.time)) / model.dt
        return np.append(before, _at_steps(name, values, places, len(before) + 1 - past.rows, steps))
    if series.clock is not None and (np.abs(np.diff(series.clock) / model.dt - 1) > JITTER).any():
        raise InputError(f"forcing: the times of {name!r} are not all one step apart, which is {span(model)}.")
    if len(values) not in (past.given_rows + steps, past.rows + steps - len(before)):
        either = f"{steps} values, one for each step, or " if len(before) else ""
        raise InputError(
            f"forcing: {name!r} needs {either}{past.given_rows + steps} values, one for each row of the history "
            f"and each step, not {len(values)}."
        )
    if past.placed and len(values) == past.given_rows + steps:
        values = np.append(past.placed(values[: past.given_rows]), values[past.given_rows :])
    if not np.isfinite(values := np.append(before, values)[-past.rows - steps :]).all():
        raise InputError(f"forcing: {name!r} has a missing value.")
    return values


def _at_steps(name: str, values: Floats, places: Floats, first: int, last: int) -> Floats:
    """The values at the steps from `first` to `last`, given how many steps after the present each lies."""
    nearest = np.rint(places)
    inside = (nearest >= first) & (nearest <= last) & np.isfinite(values)
    found, rows = np.unique(nearest[inside], return_index=True)
    if len(found) < inside.sum() or (np.abs(places - nearest)[inside] > JITTER).any():
        raise InputError(
            f"forcing: the times of {name!r} are not one step of the model apart, in line with the history."
        )
    if len(found) <= last - first:
        missing = first + np.count_nonzero(found == first + np.arange(len(found)))
        raise InputError(f"forcing: {name!r} has no value for step {missing}, counting the history's last row as 0.")
    return values[inside][rows]
