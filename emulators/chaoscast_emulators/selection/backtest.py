"""How a model would have fared, had it been trained again at several points of a record and used until the next."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from chaoscast_emulators.base import Floats, InputError, Integers, Progress, Strict, ignore_progress
from chaoscast_emulators.data.calendar import has_calendar_dates, iso_dates
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.data.placement import ON_STEP, interpolated
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.forecast import forecast
from chaoscast_emulators.forecasting.request import ForecastRequest
from chaoscast_emulators.metrics.autocorrelation import evenly
from chaoscast_emulators.metrics.hindcast import WORST_ERROR
from chaoscast_emulators.selection.in_process import carry_out
from chaoscast_emulators.selection.plan import FEWEST_SAMPLES, Plan
from chaoscast_emulators.selection.retraining import plan_like

_MOST_ORIGINS, _MOST_LISTED = 50, 100
_Origins = Annotated[tuple[Annotated[int, Field(ge=1)], ...], Field(min_length=1, max_length=_MOST_ORIGINS)]


class BacktestRequest(Strict):
    origins: Annotated[int, Field(ge=1, le=_MOST_ORIGINS)] | _Origins = 4
    """How many refits to spread over the later half of the rows; or, for each, how many rows come before it."""
    leads: tuple[Annotated[int, Field(ge=1, le=100_000)], ...] = Field((1, 10), min_length=1, max_length=50)
    """In steps of the model."""
    starts: int = Field(100, ge=1, le=2000)
    """The most forecasts that each refit makes, from the rows before the next origin."""
    window: int | None = Field(None, ge=FEWEST_SAMPLES)
    """Refit on only so many of the latest rows."""
    variables: tuple[str, ...] | None = None
    forcings: tuple[str, ...] | None = None
    """The dataset's columns for the model's, if not those of the same names."""

    def rows(self, samples: int) -> list[int]:
        """The origins, and then the end."""
        given = self.origins
        spread = np.linspace(samples / 2, samples, given + 1)[:-1] if isinstance(given, int) else np.array(given)
        origins = np.unique(np.minimum(spread, samples).astype(np.int64)).tolist()
        if origins[0] < FEWEST_SAMPLES or origins[-1] >= samples:
            raise InputError(
                f"origins: each needs {FEWEST_SAMPLES} rows before it and one after, and the data have {samples:,}."
            )
        return [*origins, samples]

    def plan(self, emulator: Emulator, data: Schema, earlier: Plan | None, even: bool) -> Plan:
        given = self.model_dump(include={"variables", "forcings"}, exclude_none=True)
        return plan_like(emulator, data, given, earlier, even)

    def work(self, emulator: Emulator, samples: int) -> float:
        """About how many multiplications it takes."""
        forecasts = self.starts * max(self.leads) * emulator.step_cost(len(emulator.schema.variables))
        return (len(self.rows(samples)) - 1) * (2 * emulator.pipeline.work(self.window or samples) + forecasts)


class Scores(Strict):
    """Of the forecasts at one lead, against measured values only. All but `count` are null if there are none."""

    lead: int
    count: int
    rmse: float | None
    persistence_rmse: float | None
    """Of repeating each variable's latest measurement."""
    coverage: float | None
    """The share of the measurements inside the 90 % band."""


class OriginScores(Scores):
    """Errors are in standard deviations of the whole record."""

    origin: int
    time: float | str
    """Of the last row that the refit saw."""


class VariableScores(Scores):
    """Over all origins, in the variable's own unit."""

    variable: str


class Backtest(Strict):
    rows: list[OriginScores]
    variable_rows: list[VariableScores]
    """Left empty for more than 100 variables."""
    notes: list[str]


def backtest(
    emulator: Emulator,
    data: Observations,
    earlier: Plan | None = None,
    progress: Progress = ignore_progress,
    **fields: Any,
) -> Backtest:
    """The keywords are the fields of `BacktestRequest`. `earlier` is the plan that the model was trained by."""
    request = BacktestRequest.model_validate(fields)
    plan, edges = request.plan(emulator, data.schema, earlier, data.stamps is None), request.rows(len(data))
    schema, leads = plan.model_schema(data.schema), np.unique(request.leads)
    scorer = _Scorer(data.pick(schema.variables, schema.forcings), plan.lead, leads)
    rows, notes, totals = [], [], np.zeros((len(leads), 4, len(schema.variables)))
    for number, (origin, stop) in enumerate(pairwise(edges)):
        try:
            refit = carry_out(data.window(max(origin - (request.window or origin), 0), origin), plan).emulator
        except InputError as error:
            raise InputError(f"origins: the refit at row {origin:,} failed. {error}") from None
        sums, refusals = np.zeros_like(totals), []
        for row in evenly(np.arange(origin - 1, stop - 1), request.starts).tolist():
            try:
                sums += scorer.sums(refit, row)
            except InputError as error:
                refusals.append(error)
        if refusals:
            notes.append(f"{len(refusals)} forecasts after row {origin:,} could not be made. {refusals[0]}")
        clock = data.times(np.array([origin - 1]))
        time = iso_dates(data.schema, clock)[0] if has_calendar_dates(data.schema, clock) else float(clock[0])
        totals += sums
        sums[:, :2] /= scorer.std**2
        rows += [OriginScores(origin=origin, time=time, **each) for each in _scores(leads, sums, schema)]
        progress((number + 1) / (len(edges) - 1))
    quantities = schema.quantities if len(schema.quantities) <= _MOST_LISTED else {}
    variable_rows = [
        VariableScores(variable=name, **each)
        for name, columns in quantities.items()
        for each in _scores(leads, totals, schema, columns)
    ]
    return Backtest(rows=rows, variable_rows=variable_rows, notes=notes)


def _scores(leads: Integers, sums: Floats, schema: Schema, columns: slice = slice(None)) -> Iterator[dict[str, Any]]:
    weighted = (sums * schema.domain.weights)[..., columns].sum(axis=2).tolist()
    for lead, (model, persistence, inside, weight), count in zip(leads, weighted, sums[:, 3, columns], strict=True):
        means = ((model / weight) ** 0.5, (persistence / weight) ** 0.5, inside / weight) if weight else (None,) * 3
        yield {"lead": lead, "count": count.sum()} | dict(
            zip(("rmse", "persistence_rmse", "coverage"), means, strict=True)
        )


class _Scorer:
    def __init__(self, data: Observations, every: int, leads: Integers) -> None:
        self.data, self.every, self.leads, self.dt = data, every, leads, every * data.schema.dt
        self.series = data.series(self.dt)
        self.times, std = self.series.times(), np.nanstd(data.states, axis=0)
        self.std = np.where(std > 0, std, 1)
        rows = np.where(np.isnan(data.states), 0, np.arange(len(data))[:, None])
        self.latest = np.take_along_axis(data.states, np.maximum.accumulate(rows), axis=0)
        self.forcing = interpolated(data.forcing, self.series.bounds)

    def sums(self, model: Emulator, row: int) -> Floats:
        """(lead, 4, variable): the squared errors of the model and of persistence, the hits, and the count."""
        from scipy.interpolate import make_interp_spline

        sums, end = (
            np.zeros((len(self.leads), 4, self.data.width)),
            row + 1 + int(self.series.rows_after(np.array(row))),
        )
        stop = row + int(np.searchsorted(self.times[row:end], self.times[row] + (self.leads[-1] + 1) * self.dt))
        places = (self.times[row:stop] - self.times[row]) / self.dt
        on_step = np.abs(places - np.rint(places)) <= ON_STEP
        is_even = on_step.mean() >= 0.8 / self.every
        scored = np.flatnonzero(np.isin(np.rint(places), self.leads) & (on_step if is_even else places >= 1))
        if not len(scored):
            return sums
        steps = round(places[scored[-1]]) + (0 if is_even else 2)
        # As in a training with a lead, the forcing of a long step is its mean.
        samples = 1 + np.arange(steps * self.every) / self.every
        drive = (np.interp(samples, places, column) for column in self.forcing[row:stop].T)
        forcing = {name: next(drive).reshape(steps, -1).mean(axis=1).tolist() for name in self.data.schema.forcings}
        found = forecast(
            model, ForecastRequest(history=self.data, row=row, every=self.every, steps=steps, forcing=forcing)
        )
        tables, at = (
            np.array([found.states, found.lower, found.upper]).swapaxes(0, 1),
            np.rint(places[scored]).astype(np.int64),
        )
        if is_even or not np.isfinite(tables).all():
            states, lower, upper = tables[at - 1].transpose(1, 0, 2)
        else:
            spline = make_interp_spline(np.arange(1, steps + 1), tables, k=min(3, steps - 1))
            states, lower, upper = spline(places[scored]).transpose(1, 0, 2)
        truth = self.data.states[row + scored]
        nearest = self.data.schema.with_ranges_of(model.schema).column_ranges.nearest
        truth = nearest(truth, states)
        guesses = states, nearest(self.latest[row], truth)
        errors = (np.fmin(np.abs(guess - truth), WORST_ERROR * self.std) ** 2 for guess in guesses)
        terms = np.stack([*errors, (lower <= truth) & (truth <= upper), np.ones_like(truth)], axis=1)
        np.add.at(sums, np.searchsorted(self.leads, at), terms * np.isfinite(truth)[:, None])
        return sums
