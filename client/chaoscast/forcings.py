"""Joining the forcing that a history recorded to the forcing that a user gives for the future."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from chaoscast.errors import Refused
from chaoscast.frames import Floats, column_names, find_column, numbers, split_times, unit_of
from chaoscast.histories import History, Needs
from chaoscast.transport import Record

Forcing: TypeAlias = Mapping[str, Any] | pd.DataFrame
"""By name, each a number, a `ramp` or a sequence; or a frame with a column for each."""


def by_name(forcing: Forcing | None, needs: Needs) -> Record:
    if not isinstance(forcing, pd.DataFrame):
        return dict(forcing or {})
    times, table = split_times(forcing, needs.forcings)
    table = table.reset_index(drop=True) if times is None else table.set_axis(times)
    names = column_names(table)
    needs.check_units({name: unit_of(name) for name in names}, "forcing")
    return {name: table.iloc[:, at] for name in needs.forcings if (at := find_column(name, names)) is not None}


def joined(forcing: Mapping[str, Any], history: History, steps: int, needs: Needs) -> Record:
    """The `forcing` of a request, whose lists cover the rows that are sent and then the steps."""
    body = {}
    for name, value in forcing.items():
        past = history.forcing.get(name)
        if isinstance(value, Mapping) or np.ndim(value) == 0:
            ramp = value if isinstance(value, Mapping) else {"ramp": [value, value]}
            body[name] = value if past is None else {"past": past[:-1], **ramp}
        else:
            body[name] = _listed(name, value, history, steps, needs)
    return body


def _listed(name: str, value: Any, history: History, steps: int, needs: Needs) -> Floats:
    past, rows = history.forcing.get(name), len(history.states)
    values = numbers(value, f"forcing {name!r}")
    times = split_times(value.to_frame(), [])[0] if isinstance(value, pd.Series) else None
    if times is not None and history.times is not None and needs.clock.reads(times):
        first = 1 - rows if past is None else 1
        values = _at_steps(name, values, needs.clock.steps(times, history.times), range(first, steps + 1))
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


def _at_steps(name: str, values: Floats, positions: Floats, wanted: range) -> Floats:
    """A forcing that has times is lined up with the history by them."""
    nearest = np.rint(positions)
    series = pd.Series(values, nearest)[(nearest >= wanted.start) & (nearest < wanted.stop)].dropna()
    if not series.index.is_unique or (np.abs(positions - nearest) > 0.25).any():
        raise Refused(f"forcing: the times of {name!r} are not one step of the model apart, in line with the history.")
    if len(series) < len(wanted):
        missing = next(step for step in wanted if step not in series.index)
        raise Refused(f"forcing: {name!r} has no value for step {missing}, counting the history's last row as 0.")
    return np.asarray(series.sort_index(), dtype=np.float64)
