"""Forecasts as a service: checked against the limits, run in a thread pool, counted, and written out."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

import numpy as np
from starlette.responses import Response

from chaoscast.plots import draw_forecast
from chaoscast_api import encoding
from chaoscast_api.service import Service
from chaoscast_api.shapes.forecasts import ForecastBody, RolloutBody
from chaoscast_api.thread_pools import Computation
from chaoscast_emulators.data import writers
from chaoscast_emulators.data.alignment.columns import known_sites
from chaoscast_emulators.data.alignment.rows import Record
from chaoscast_emulators.data.alignment.sources import Stored
from chaoscast_emulators.data.alignment.times import span
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.forecast import Forecast, forecast_from
from chaoscast_emulators.forecasting.initial_condition import InitialCondition
from chaoscast_emulators.forecasting.request import BatchRequest, ForecastRequest
from chaoscast_emulators.reports import figures
from chaoscast_registry.models import Resolved

Result = TypeVar("Result")
Body = TypeVar("Body", ForecastBody, RolloutBody)

NETCDF = writers.FORMATS["netcdf"].media_type
SUMMARY_HEADER = "Chaoscast-Forecast"
_ARRAYS = ("states", "lower", "upper", "members", "quantiles")
_ADVICE = "ask for fewer steps or members, or submit a rollout"
_QUICK_HISTORIES = 200  # each has a cost of its own, however few its steps


@dataclass
class Forecaster:
    """For one request."""

    service: Service
    resolved: Resolved
    emulator: Emulator
    bytes_read: int = 0

    @classmethod
    def of(cls, service: Service, ref: str) -> "Forecaster":
        return cls(service, *service.models.get(ref))

    def open(self, dataset_id: str) -> Record:
        """A stored dataset. The rows that the request reads of it count against a limit."""
        dataset = self.service.registry.datasets.get(dataset_id)
        stored = self.service.registry.datasets.open(dataset)

        def window(start: int, stop: int) -> Observations:
            self.bytes_read += 8 * (stop - start) * len(stored.schema.columns)
            advice = "take fewer steps, or give the forcing itself"
            self.service.limits.enforce("request_bytes", self.bytes_read, "dataset", advice)
            return stored.window(start, stop)

        counted, is_tidy = "counted_times" in dataset.source, dataset.even and not dataset.missing_values
        return Record(stored.schema, stored.bounds, stored.start_times, window, counted, is_tidy)

    def with_dataset(self, body: Body) -> Body:
        """`dataset` is short for a stored history, with its last row as the present whatever else it holds."""
        if body.dataset is None:
            return body
        fields: dict[str, Any] = {"history": Stored(dataset=body.dataset), "row": -1 if body.row is None else body.row}
        if self.emulator.spec.shared and body.variables is None:
            fields["variables"] = known_sites(self.emulator.schema, self.open(body.dataset).schema)
        return body.model_copy(update=fields)

    def one(
        self, request: ForecastRequest, write: Callable[[dict[str, Any]], Result], echo: bool = False
    ) -> Computation[Result]:
        """`write` is given the answer's fields, with its tables as arrays. `echo` adds the aligned history."""
        return self._limited(request, lambda found, initials: write(self._fields(found[0], initials[0], echo)))

    def picture(self, request: ForecastRequest, form: figures.Format) -> Computation[Response]:
        def draw(found: list[Forecast], initials: list[InitialCondition]) -> Response:
            from matplotlib.figure import Figure

            if gridded := [cells.name for cells in initials[0].schema.domain.gridded]:
                return maps(found[0], gridded)
            answer, emulator = found[0], initials[0].emulator
            schema, history = emulator.schema, emulator.scaling.restore(initials[0].history)
            times, across = np.arange(1 - len(history), request.steps + 1), f"steps of {span(schema)} ahead"
            tables = history, *(getattr(answer, name) for name in _ARRAYS)
            drawn = figures.draw(
                lambda: draw_forecast(answer, history, times, schema.units, across, Figure), form, *tables
            )
            return Response(drawn, media_type=figures.FORMATS[form])

        def maps(answer: Forecast, names: list[str]) -> Response:
            from chaoscast_maps.figures import MOST_VARIABLES, forecast_maps

            data, shown = answer.to_xarray(), names[:MOST_VARIABLES]
            drawn = figures.draw(lambda: forecast_maps(data, shown, None, {}, answer.warnings), form, answer.states)
            return Response(drawn, media_type=figures.FORMATS[form])

        return replace(self._limited(request, draw), work=math.inf)  # drawing is never quick

    def netcdf(self, request: ForecastRequest) -> Computation[Response]:
        def write(found: list[Forecast], initials: list[InitialCondition]) -> Response:
            from chaoscast_emulators.data.writers.forecasts import netcdf_bytes

            warnings = json.dumps(self._fields(found[0], initials[0], echo=False)["warnings"])
            about = {"model": f"{self.resolved.model}@{self.resolved.version}", "warnings": warnings}
            return Response(netcdf_bytes(found[0], about), media_type=NETCDF)

        return replace(self._limited(request, write), work=math.inf)

    def batch(self, request: BatchRequest, form: Literal["json", "npz"]) -> Computation[Response]:
        echo = not all(isinstance(history, np.ndarray) for history in request.histories)

        def write(found: list[Forecast], initials: list[InitialCondition]) -> Response:
            answers = [self._fields(*pair, echo) for pair in zip(found, initials, strict=True)]
            if form == "json":
                return encoding.json_response(self._source() | {"forecasts": answers})
            arrays = {name: np.stack([each[name] for each in answers]) for name in _ARRAYS if name in answers[0]}
            if echo:
                histories = [each.pop("history") for each in answers]
                arrays |= {"history": np.concatenate(histories), "history_rows": np.array([*map(len, histories)])}
            return _npz(arrays, self._source() | {"forecasts": [_without(each, *_ARRAYS) for each in answers]})

        # The forcing of every step is laid out before the histories' width is known.
        self.service.limits.enforce("forecast_values", len(request.histories) * request.steps, "steps", _ADVICE)
        if len(request.histories) <= _QUICK_HISTORIES:
            return self._limited(request, write)
        runs = len(request.histories) * (1 + (request.members or 0))
        values = runs * request.steps * len(self.emulator.schema.variables)
        return Computation(lambda: self._limited(request, write).run(), math.inf, values)

    def _limited(
        self, request: ForecastRequest | BatchRequest, write: Callable[[list[Forecast], list[InitialCondition]], Result]
    ) -> Computation[Result]:
        initials = request.initials(self.emulator, self.open)
        work, values = request.work(initials), request.values(initials)
        self.service.limits.enforce("forecast_values", values, "steps", _ADVICE)
        self.service.limits.enforce("forecast_work", work, "steps", _ADVICE)
        return Computation(lambda: write(forecast_from(request, initials), initials), work, values)

    def _source(self) -> dict[str, Any]:
        return {"model": self.resolved.model, "version": self.resolved.version, "dt": self.emulator.schema.dt}

    def _fields(self, found: Forecast, initial: InitialCondition, echo: bool) -> dict[str, Any]:
        for warning in found.warnings:
            self.service.metrics.warnings.labels(warning.code).inc()
        fields = self._source() | {
            "variables": found.variables,
            **({} if found.trusted_steps is None else {"trusted_steps": found.trusted_steps, "level": found.level}),
            "warnings": [dict(warning) for warning in found.warnings],
        }
        if found.notes:
            fields["notes"] = found.notes
        if initial.grid:
            fields["grid"] = initial.grid.model_dump()
        if echo and (start := initial.start):
            times = initial.stamps(1 - len(start.history), 1)
            fields |= {"history": start.history, "history_times": times, "time_zone": start.time_zone}
        return fields | {name: value for name in (*_ARRAYS, "times") if (value := getattr(found, name)) is not None}


def respond(fields: dict[str, Any], form: Literal["json", "npy", "npz"]) -> Response:
    if form == "json":
        return encoding.json_response(fields)
    if form == "npz":
        arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
        return _npz(arrays, _without(fields, *arrays))
    # A header must be short, and ASCII.
    warnings = [_without(warning, "detail") for warning in fields["warnings"]]
    summary = json.dumps(
        _without(fields, *_ARRAYS, "variables", "grid", "times", "history", "history_times") | {"warnings": warnings}
    )
    return Response(encoding.npy_bytes(fields["states"]), headers={SUMMARY_HEADER: summary}, media_type=encoding.NPY)


def _npz(arrays: dict[str, Any], summary: dict[str, Any]) -> Response:
    return Response(encoding.npz_bytes(arrays | {"summary": json.dumps(summary)}), media_type=encoding.NPZ)


def _without(fields: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in names}
