"""Forecasts as a service: checked against the limits, run in a thread pool, counted, and written out."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

import numpy as np
from starlette.responses import Response

from chaoscast_api import encoding
from chaoscast_api.service import Service
from chaoscast_api.thread_pools import Computation
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.forecast import Forecast, forecast, forecast_batch
from chaoscast_emulators.forecasting.request import BatchRequest, ForecastRequest
from chaoscast_emulators.reports import figures
from chaoscast_registry.models import Resolved

Result = TypeVar("Result")

SUMMARY_HEADER = "Chaoscast-Forecast"
_ARRAYS = ("states", "lower", "upper", "members", "quantiles")
_ADVICE = "ask for fewer steps or members, or submit a rollout"
_QUICK_HISTORIES = 200  # each has a cost of its own, however few its steps


@dataclass(frozen=True)
class Forecaster:
    service: Service
    resolved: Resolved
    emulator: Emulator

    @classmethod
    def of(cls, service: Service, ref: str) -> "Forecaster":
        return cls(service, *service.models.get(ref))

    def one(self, request: ForecastRequest, write: Callable[[dict[str, Any]], Result]) -> Computation[Result]:
        """`write` is given the answer's fields, with its tables as arrays."""
        return self._limited(request, lambda: write(self._fields(forecast(self.emulator, request))))

    def picture(self, request: ForecastRequest, form: figures.Format) -> Computation[Response]:
        def run() -> Response:
            drawn = figures.draw_forecast(self.emulator, request, forecast(self.emulator, request), form)
            return Response(drawn, media_type=figures.FORMATS[form])

        return replace(self._limited(request, run), work=math.inf)  # drawing is never quick

    def batch(self, request: BatchRequest, form: Literal["json", "npz"]) -> Computation[Response]:
        def run() -> Response:
            answers = [self._fields(each) for each in forecast_batch(self.emulator, request)]
            if form == "json":
                return encoding.json_response(self._source() | {"forecasts": answers})
            arrays = {name: np.stack([each[name] for each in answers]) for name in _ARRAYS if name in answers[0]}
            return _npz(arrays, self._source() | {"forecasts": [_without(each, *_ARRAYS) for each in answers]})

        computation = self._limited(request, run)
        return computation if len(request.histories) <= _QUICK_HISTORIES else replace(computation, work=math.inf)

    def _limited(self, request: ForecastRequest | BatchRequest, run: Callable[[], Result]) -> Computation[Result]:
        work, values = request.work(self.emulator), request.values(self.emulator)
        self.service.limits.enforce("forecast_values", values, "steps", _ADVICE)
        self.service.limits.enforce("forecast_work", work, "steps", _ADVICE)
        return Computation(run, work, values)

    def _source(self) -> dict[str, Any]:
        return {"model": self.resolved.model, "version": self.resolved.version, "dt": self.emulator.schema.dt}

    def _fields(self, found: Forecast) -> dict[str, Any]:
        for warning in found.warnings:
            self.service.metrics.warnings.labels(warning.code).inc()
        fields = self._source() | {
            "variables": found.variables,
            "trusted_steps": found.trusted_steps,
            "warnings": [dict(warning) for warning in found.warnings],
        }
        return fields | {name: value for name in (*_ARRAYS, "times") if (value := getattr(found, name)) is not None}


def respond(fields: dict[str, Any], form: Literal["json", "npy", "npz"]) -> Response:
    if form == "json":
        return encoding.json_response(fields)
    if form == "npz":
        return _npz({name: fields[name] for name in _ARRAYS if name in fields}, _without(fields, *_ARRAYS))
    # A header must be short, and ASCII.
    warnings = [_without(warning, "detail") for warning in fields["warnings"]]
    summary = json.dumps(_without(fields, *_ARRAYS, "variables", "times") | {"warnings": warnings})
    return Response(encoding.npy_bytes(fields["states"]), headers={SUMMARY_HEADER: summary}, media_type=encoding.NPY)


def _npz(arrays: dict[str, Any], summary: dict[str, Any]) -> Response:
    return Response(encoding.npz_bytes(arrays | {"summary": json.dumps(summary)}), media_type=encoding.NPZ)


def _without(fields: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in names}
