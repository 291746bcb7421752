"""Joining the forcing that a history recorded to the forcing that a user gives for the future."""

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from chaoscast.alignment import comparable, timed
from chaoscast.clock import JITTER, Clock
from chaoscast.datasets import Dataset
from chaoscast.errors import Refused
from chaoscast.frames import Floats, Times, column_names, first_few, index_times, numbers, unit_of
from chaoscast.histories import History, Needs
from chaoscast.transport import Record
from chaoscast.uploads import as_frame, is_xarray, stated_units

Forcing: TypeAlias = Mapping[str, Any] | pd.DataFrame | Dataset | str | os.PathLike[str]
"""By name, each a number, a `ramp` or a sequence; or a frame, xarray object, dataset or file with a column for each."""


def by_name(forcing: Forcing | None, needs: Needs) -> Record:
    """What the user gave, under the model's names."""
    if forcing is None:
        return {}
    if (frame := as_frame(forcing)) is not None:
        needs.check_units(stated_units(forcing), "forcing")
        if (found := columns(frame, needs)) or not needs.forcings:
            return found
        raise Refused(f"forcing: none of its columns is one of the model's forcings, {first_few(needs.forcings)}.")
    if not isinstance(forcing, Mapping) or is_xarray(forcing):
        raise Refused(f"forcing: give a frame, or each value under its name. {_choices(needs)}")
    labels, values = [str(label) for label in forcing], list(forcing.values())
    needs.check_units({label: unit_of(label) for label in labels if label not in needs.forcings}, "forcing")
    places = needs.forcing_columns(labels)
    if unknown := [label for at, label in enumerate(labels) if at not in places.values()]:
        raise Refused(f"forcing: there is no {unknown[0]!r}. {_choices(needs)}")
    return {name: values[at] for name, at in places.items()}


def columns(frame: pd.DataFrame, needs: Needs) -> Record:
    """Those of the model's forcings that a frame holds, each with the frame's times."""
    times, table = timed(frame, needs.forcings)
    table = table.reset_index(drop=True) if times is None else table.set_axis(times)
    return {name: table.iloc[:, at] for name, at in needs.forcing_columns(column_names(table)).items()}


def _choices(needs: Needs) -> str:
    if not needs.forcings:
        return "The model has no forcing."
    return f"The model takes {{{first_few([f'{name!r}: …' for name in needs.forcings])}}}."


def joined(forcing: Mapping[str, Any], history: History, present: "Times | None", steps: int, needs: Needs) -> Record:
    """The `forcing` of a request, whose lists cover the rows that are sent and then the steps.

    `present` ends with the time of the history's last row, if that is known.
    """
    body = {}
    for name, value in forcing.items():
        past = history.forcing.get(name)
        if isinstance(value, Mapping) or np.ndim(value) == 0:
            ramp = value if isinstance(value, Mapping) else {"ramp": [value, value]}
            body[name] = value if past is None else {"past": past[:-1], **ramp}
        else:
            body[name] = _listed(name, value, history, present, steps, needs)
    return body


def _listed(name: str, value: Any, history: History, present: "Times | None", steps: int, needs: Needs) -> Floats:
    past, rows = history.forcing.get(name), len(history.states)
    values = numbers(value, f"forcing {name!r}")
    if values.ndim != 1:
        raise Refused(f"forcing: {name!r} must be one series, not of the shape {values.shape}.")
    if (positions := _positions(name, value, present, needs.clock)) is not None:
        values = _at_steps(name, values, positions, range(1 - rows if past is None else 1, steps + 1))
        return values if past is None else np.concatenate([past, values])
    if len(values) == history.given_rows + steps:
        return values[-rows - steps :]
    if len(values) == steps and past is not None:
        return np.concatenate([past, values])
    either = "" if past is None else f"{steps} values, one for each step, or "
    raise Refused(
        f"forcing: {name!r} needs {either}{history.given_rows + steps} values, one for each row of the history "
        f"and each step, not {len(values)}."
    )


def _positions(name: str, value: Any, present: "Times | None", clock: Clock) -> Floats | None:
    """How many steps after the present each value lies, if both have times. Values to be counted must be even."""
    frame = as_frame(value)
    if frame is None or frame.empty or (times := index_times(frame)) is None:
        return None
    if present is not None:
        times = comparable(times, present, clock.step_seconds)
        return clock.steps(times, present) if clock.reads(times) else None
    if clock.reads(times) and not (np.abs(np.diff(clock.steps(times, clock.as_read(times))) - 1) <= JITTER).all():
        raise Refused(f"forcing: the times of {name!r} are not all one step apart, which is {clock.describe()}.")
    return None


def _at_steps(name: str, values: Floats, positions: Floats, wanted: range) -> Floats:
    """A forcing that has times is lined up with the history by them."""
    nearest = np.rint(positions)
    series = pd.Series(values, nearest)[(nearest >= wanted.start) & (nearest < wanted.stop)].dropna()
    if not series.index.is_unique or (np.abs(positions - nearest) > JITTER).any():
        raise Refused(f"forcing: the times of {name!r} are not one step of the model apart, in line with the history.")
    if len(series) < len(wanted):
        missing = next(step for step in wanted if step not in series.index)
        raise Refused(f"forcing: {name!r} has no value for step {missing}, counting the history's last row as 0.")
    return np.asarray(series.sort_index(), dtype=np.float64)
