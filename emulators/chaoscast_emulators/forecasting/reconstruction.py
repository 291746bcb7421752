"""A record as a model sees it: smoothed, and with its holes filled."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chaoscast_emulators.base import InputError, Strict
from chaoscast_emulators.data.alignment.columns import matched_schema
from chaoscast_emulators.data.alignment.sources import Names
from chaoscast_emulators.data.alignment.times import conversion, span, unit_of
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.data.placement import Placement, interpolated
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.estimation import estimate, estimation_work

_MOST_STEPS = 20  # of the model in one step of the data, or the reverse; more is a mistake of units


class ReconstructionRequest(Strict):
    variables: Names | None = None
    forcings: Names | None = None
    """The dataset's columns for the model's, if not those of the same names."""
    even: bool = False
    """Give a row for every step of the model, across short gaps too, in place of the dataset's own rows."""

    def columns(self, emulator: Emulator, data: Schema) -> Schema:
        """Those that are reconstructed. Data that do not suit the model are refused."""
        if emulator.spec.needs_time and not data.has_dates:
            raise InputError("dataset: the model uses the date, and these rows have none.")
        if not 1 / _MOST_STEPS <= _model_step(emulator, data) / data.dt <= _MOST_STEPS:
            raise InputError(f"dataset: its step is {span(data)}, and the model's is {span(emulator.schema)}.")
        return matched_schema(emulator.schema, emulator.spec.shared, data, self.variables, self.forcings)

    def work(self, emulator: Emulator, data: Schema, samples: int) -> int:
        """About how many multiplications it takes."""
        width, steps = len(self.columns(emulator, data).variables), samples * data.dt / _model_step(emulator, data)
        return estimation_work(emulator, round(steps), width, is_even=True)


def reconstruct(
    emulator: Emulator,
    data: Observations,
    variables: Sequence[str] | None = None,
    forcings: Sequence[str] | None = None,
    even: bool = False,
) -> Observations:
    """The same rows and times, with every state the model's best estimate of the true one, given the whole record."""
    request = ReconstructionRequest.model_validate({"variables": variables, "forcings": forcings})
    schema, dt = request.columns(emulator, data.schema), _model_step(emulator, data.schema)
    data = data.pick(schema.variables, schema.forcings)
    series = data.series(dt)
    placement = Placement.of(series.times(), series.bounds, dt)
    forcing = interpolated(placement.forcing(data.forcing, emulator.is_immediate), placement.bounds)
    if len(empty := np.flatnonzero(np.isnan(forcing).any(axis=0))):
        raise InputError(f"dataset: the forcing {schema.forcings[empty[0]]!r} has no value in some of its fragments.")
    blank = np.zeros((len(placement), data.width))
    steps = Trajectories(schema.model_copy(update={"dt": dt}), blank, forcing, placement.bounds, placement.start_times)
    ranges = schema.with_ranges_of(emulator.schema).column_ranges
    found = estimate(emulator, placement, data.states, emulator.standardise(steps).forcing, ranges)
    states = emulator.scaling.restore(found.states)
    if not np.isfinite(states).all():
        raise InputError("dataset: the model diverges on it, so it cannot be reconstructed.")
    notes = [
        f"Every state is the model's estimate, from {np.isfinite(data.states).sum():,} measured values; "
        f"{np.isnan(data.states).sum():,} were missing."
    ]
    if missing := np.isnan(data.forcing).sum():
        notes.append(f"The {missing:,} missing values of the forcings were interpolated along straight lines.")
    if even:
        if gaps := len(steps.lengths) - 1:
            notes.append(f"Long gaps and breaks between runs, {gaps:,} in all, were not filled.")
        return replace(steps, states=ranges.confined(states), notes=tuple(notes))
    forcing = np.where(np.isnan(data.forcing), placement.at_places(forcing), data.forcing)
    rows = replace(data, states=ranges.confined(placement.at_places(states)), forcing=forcing, notes=tuple(notes))
    return rows.complete() if rows.stamps is None else rows


def _model_step(emulator: Emulator, data: Schema) -> float:
    """In the data's unit of time. A step that differs from the data's only by rounding is the data's."""
    step = emulator.schema.dt / conversion(unit_of(data), emulator.schema, "dataset")
    return data.dt if abs(step / data.dt - 1) < 1e-3 else step
