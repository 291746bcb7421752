"""Starting a forecast or a rollout from a row of a stored dataset."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from chaoscast_api.shapes.forecasts import ForecastBody, RolloutBody
from chaoscast_emulators.base import Floats, InputError
from chaoscast_emulators.data.calendar import has_calendar_dates, iso_dates
from chaoscast_emulators.data.forcing import Forcing, Ramp
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.reports.matching import matched_schema, samples_per_step
from chaoscast_registry import Registry
from chaoscast_registry.arrays import StoredTrajectories

Body = TypeVar("Body", ForecastBody, RolloutBody)


def with_history(body: Body, emulator: Emulator, registry: Registry) -> Body:
    """The request as if it had given the history, its time and its forcing itself."""
    if body.dataset is None:
        return body
    stored = registry.datasets.open(registry.datasets.get(body.dataset))
    recorded, fed = _matched(body, emulator, stored.schema)
    every = samples_per_step(emulator.schema, stored.schema)
    present, before, after = _locate(stored, body.row)
    rows = min(emulator.context, before // every + 1)
    if rows < emulator.spec.history_needed:
        raise InputError(
            f"row: the model needs {emulator.spec.history_needed} rows of history, "
            f"and the fragment that holds row {present} has {rows} up to there."
        )
    omitted = [name for name in recorded if name not in body.forcing]
    ahead = body.steps if omitted else 0
    if ahead * every > after + 1:
        raise InputError(
            f"forcing: give {omitted[0]!r}; the dataset records it for {(after + 1) // every} "
            f"of the {body.steps} steps from row {present}."
        )
    first, stop = present - (rows - 1) * every, present + min((ahead + 1) * every, after + 1)
    size = 8 * (stop - first) * len(stored.schema.columns)
    registry.settings.limits.enforce("request_bytes", size, "dataset", "take fewer steps, or give the forcing")

    window = stored.window(first, stop).pick(fed.variables, fed.forcings).thinned(every)
    drive = window.forcing[: window.bounds[1]]
    known = {name: _forcing(body, name, column, rows) for name, column in zip(recorded, drive.T, strict=True)}
    filled: dict[str, Any] = {
        "history": window.states[:rows],
        "variables": fed.variables if emulator.spec.shared else None,
        "forcing": body.forcing | known,
    }
    if body.time is None:
        filled["time"] = _moment(emulator.schema, stored.schema, float(window.times()[rows - 1]))
    return body.model_copy(update=filled)


def _matched(body: ForecastBody | RolloutBody, emulator: Emulator, schema: Schema) -> tuple[list[str], Schema]:
    """The model's forcings that the dataset records, and the columns to read. The request must give the others."""
    recorded = [name for name in emulator.schema.forcings if body.forcings is not None or name in schema.columns]
    reader = replace(emulator, schema=emulator.schema.picked(forcings=recorded))
    return recorded, matched_schema(reader, schema, body.variables, body.forcings, ())


def _locate(stored: StoredTrajectories, row: int) -> tuple[int, int, int]:
    """The row counted from the start, and how many rows of its fragment come before and after it."""
    if not -len(stored) <= row < len(stored):
        raise InputError(f"row: the dataset has {len(stored)} rows, so there is no row {row}.")
    row %= len(stored)
    fragment = np.searchsorted(stored.bounds, row, side="right")
    return row, row - int(stored.bounds[fragment - 1]), int(stored.bounds[fragment]) - 1 - row


def _forcing(body: ForecastBody | RolloutBody, name: str, recorded: Floats, rows: int) -> Forcing:
    """What was recorded on the history's rows, and then what the request gives."""
    given = body.forcing.get(name)
    if given is None:
        # The last row's value drives no step, so the dataset need not reach it.
        return list(np.pad(recorded, (0, rows + body.steps - len(recorded)), mode="edge").tolist())
    if isinstance(given, list):
        if len(given) != body.steps:
            raise InputError(f"forcing: {name!r} needs {body.steps} values, one for each step, not {len(given)}.")
        return [*recorded[:rows].tolist(), *given]
    ramp = given if isinstance(given, Ramp) else Ramp(ramp=(given, given))
    return ramp if ramp.past is not None else Ramp(ramp=ramp.ramp, past=recorded[: rows - 1].tolist())


def _moment(model: Schema, data: Schema, time: float) -> str | float | None:
    if model.has_dates:
        return iso_dates(data, [time])[0] if has_calendar_dates(data, [time]) else None
    return None if data.has_dates else time
