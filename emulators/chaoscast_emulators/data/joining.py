"""Several runs of one system as one dataset: members, scenarios, or the files of one long record."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chaoscast_emulators.base import Floats, InputError
from chaoscast_emulators.data.alignment.cells import as_known
from chaoscast_emulators.data.alignment.columns import find_columns
from chaoscast_emulators.data.alignment.times import JITTER, span
from chaoscast_emulators.data.calendar import iso_dates, time_of
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.data.placement import longest_gap
from chaoscast_emulators.data.schema import Schema, listing


def joined(parts: Sequence[Observations], names: Sequence[str]) -> Observations:
    """With the columns, grid and clock of the first. A part that begins where the one before it ends continues it."""
    if len(parts) == 1:
        return parts[0]
    if any(part.may_have_holes for part in parts):
        parts = [part if part.may_have_holes else part.series(part.schema.dt) for part in parts]
    first, schema, stamps = parts[0], parts[0].schema, None
    aligned, times = [], []
    for name, part in zip(names, parts, strict=True):
        try:
            aligned.append(_in_columns(part, schema))
            times.append(_start_times(part, schema))
        except InputError as error:
            raise InputError(f"file: {name} does not go with {names[0]}. {error}") from None
    lengths, starts = np.concatenate([part.lengths for part in parts]), np.concatenate(times)
    gaps = np.abs(starts[1:] - starts[:-1] - lengths[:-1] * schema.dt) / schema.dt
    seams = np.cumsum([len(part.lengths) for part in parts[:-1]])
    continued = gaps[seams - 1] <= JITTER
    if any(part.stamps is not None for part in parts):
        shifts = starts - np.concatenate([part.start_times for part in parts])
        stamps = np.concatenate([part.times() for part in parts]) + np.repeat(shifts, lengths)
        steps = np.diff(stamps) / schema.dt
        pauses = steps[np.cumsum(lengths)[seams - 1] - 1]
        continued = (pauses > 0) & (pauses <= longest_gap(steps[steps > 0]))
    kept = np.delete(np.arange(len(starts)), seams[continued])
    notes = [f"{name}: {note}" for name, part in zip(names, parts, strict=True) for note in part.notes]
    if continued.any():
        following = [name for name, follows in zip(names[1:], continued, strict=True) if follows]
        notes.append(f"Taken to continue the file before, since the times run on: {listing(following)}.")
    return replace(
        first,
        states=np.concatenate([part.states for part in aligned]),
        forcing=np.concatenate([part.forcing for part in aligned]),
        bounds=np.append((np.cumsum(lengths) - lengths)[kept], lengths.sum()),
        start_times=starts[kept],
        notes=tuple(notes),
        stamps=stamps,
    )


def _in_columns(part: Observations, schema: Schema) -> Observations:
    own = part.schema
    found = find_columns(schema.columns, own.columns, schema, own.grid)
    wanted, held = as_known(schema.columns, schema.grid, schema.columns), as_known(own.columns, own.grid, own.columns)
    if len(found) < len(schema.columns) or len(held) > len(wanted):
        raise InputError(f"It has {listing(held)}, not {listing(wanted)}. List the variables that all have.")
    for name, other in found.items():
        if (unit := schema.units.get(name)) and own.units.get(other, unit).split() != unit.split():
            raise InputError(f"Its {other!r} is in {own.units[other]}, not {unit}.")
    return part.pick([found[name] for name in schema.variables], [found[name] for name in schema.forcings])


def _start_times(part: Observations, schema: Schema) -> Floats:
    own = part.schema
    tolerance = 0.5 if part.may_have_holes and part.stamps is not None else 1e-6  # a usual step is only about right
    if own.time_unit != schema.time_unit or not math.isclose(own.dt, schema.dt, rel_tol=tolerance):
        raise InputError(f"Its step is {span(own)}, not {span(schema)}.")
    if len({(each.calendar, each.time_zone, each.units.get("time")) for each in (own, schema)}) > 1:
        raise InputError("Its times have another calendar, zone or unit.")
    if own.origin == schema.origin:
        return part.start_times
    # Both count in UTC or both on the zone's clock, so the zone plays no part.
    plain = schema.model_copy(update={"time_zone": None})
    return np.array([time_of(plain, date) for date in iso_dates(own, part.start_times)])
