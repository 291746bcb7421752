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
_ERRORS, _COUNT = slice(2), 3  # among the terms that are summed
_EVEN_SHARE = 0.8  # of the rows that ought to lie on a step, and do in an even record
_SPLINE_MARGIN = 2  # steps past the last uneven row, so that it is not at the spline's end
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
    rows, notes, totals = [], [], scorer.zeros()
    for number, (origin, stop) in enumerate(pairwise(edges)):
        try:
            refit = carry_out(data.window(max(origin - (request.window or origin), 0), origin), plan).emulator
        except InputError as error:
            raise InputError(f"origins: the refit at row {origin:,} failed. {error}") from None
        sums, refusals = scorer.zeros(), []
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
        sums[:, _ERRORS] /= scorer.std**2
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
    counts = sums[:, _COUNT, columns].sum(axis=1)
    for lead, count, (model, persistence, hits, weight) in zip(leads, counts, weighted, strict=True):
        yield {
            "lead": lead,
            "count": count,
            "rmse": (model / weight) ** 0.5 if weight else None,
            "persistence_rmse": (persistence / weight) ** 0.5 if weight else None,
            "coverage": hits / weight if weight else None,
        }


class _Scorer:
    """Compares forecasts from rows of a record with the rows that follow. One step of the model is `every` rows."""

    def __init__(self, data: Observations, every: int, leads: Integers) -> None:
        self.data, self.every, self.leads, self.dt = data, every, leads, every * data.schema.dt
        self.series = data.series(self.dt)
        self.times, std = self.series.times(), np.nanstd(data.states, axis=0)
        self.std = np.where(std > 0, std, 1)
        rows = np.where(np.isnan(data.states), 0, np.arange(len(data))[:, None])
        self.latest = np.take_along_axis(data.states, np.maximum.accumulate(rows), axis=0)
        self.forcing = interpolated(data.forcing, self.series.bounds)

    def zeros(self) -> Floats:
        """(lead, term, variable). The terms: the squared errors of the model and of persistence, hits, and a count."""
        return np.zeros((len(self.leads), _COUNT + 1, self.data.width))

    def sums(self, model: Emulator, row: int) -> Floats:
        """Of one forecast from `row`, in the form of `zeros`."""
        sums, places = self.zeros(), self._places(row)
        on_step = np.abs(places - np.rint(places)) <= ON_STEP
        is_even = on_step.mean() >= _EVEN_SHARE / self.every
        # Of even rows, those on a step are scored. Of uneven ones, each counts for its nearest step.
        scored = np.flatnonzero(np.isin(np.rint(places), self.leads) & (on_step if is_even else places >= 1))
        if not len(scored):
            return sums
        leads = np.rint(places[scored]).astype(np.int64)
        table = self._forecast(model, row, places, int(leads[-1]) + (0 if is_even else _SPLINE_MARGIN))
        found = table[leads - 1] if is_even or not np.isfinite(table).all() else _between_steps(table, places[scored])
        np.add.at(sums, np.searchsorted(self.leads, leads), self._terms(model, found, row, row + scored))
        return sums

    def _places(self, row: int) -> Floats:
        """How many steps after `row` it and each later row of its series lie, up to a step past the longest lead."""
        times = self.times[row : row + 1 + int(self.series.rows_after(np.array(row)))]
        stop = np.searchsorted(times, times[0] + (self.leads[-1] + 1) * self.dt)
        return np.asarray((times[:stop] - times[0]) / self.dt)

    def _forecast(self, model: Emulator, row: int, places: Floats, steps: int) -> Floats:
        """(step, 3, variable): the states, and the band's lower and upper edge, under the recorded forcing."""
        # As in a training with a lead: the mean over the step after each row or, if immediate, the step before.
        samples, forcing = np.arange(steps * self.every).reshape(steps, -1), {}
        for column, name in enumerate(self.data.schema.forcings):
            first = 1 if model.is_immediate[column] else self.every
            values = np.interp((first + samples) / self.every, places, self.forcing[row : row + len(places), column])
            forcing[name] = values.mean(axis=1).tolist()
        request = ForecastRequest(history=self.data, row=row, every=self.every, steps=steps, forcing=forcing)
        found = forecast(model, request)
        return np.array([found.states, found.lower, found.upper]).swapaxes(0, 1)

    def _terms(self, model: Emulator, found: Floats, start: int, rows: Integers) -> Floats:
        """(row, term, variable) of the forecasts for `rows`. All are 0 where nothing was measured."""
        states, lower, upper = found.swapaxes(0, 1)
        nearest = self.data.schema.with_ranges_of(model.schema).column_ranges.nearest  # angles err the short way round
        truth = nearest(self.data.states[rows], states)
        guesses = states, nearest(self.latest[start], truth)
        errors = (np.fmin(np.abs(guess - truth), WORST_ERROR * self.std) ** 2 for guess in guesses)
        terms = np.stack([*errors, (lower <= truth) & (truth <= upper), np.ones_like(truth)], axis=1)
        return np.asarray(terms * np.isfinite(truth)[:, None])


def _between_steps(table: Floats, places: Floats) -> Floats:
    from scipy.interpolate import make_interp_spline

    return np.asarray(make_interp_spline(np.arange(1, len(table) + 1), table, k=min(3, len(table) - 1))(places))
