"""Forecasts and batches of them, answered at once."""

from typing import Literal

import numpy as np
from fastapi import APIRouter, Request, Response

from chaoscast_api import openapi
from chaoscast_api.decoding import Received
from chaoscast_api.direct_route import DirectRoute
from chaoscast_api.encoding import NPY, NPZ
from chaoscast_api.errors import validated
from chaoscast_api.forecasting import NETCDF, Forecaster, respond
from chaoscast_api.service import service_of
from chaoscast_api.shapes.common import Ref
from chaoscast_api.shapes.forecasts import BatchView, ForecastBody, ForecastView
from chaoscast_api.thread_pools import INSTANT_BODY_BYTES, Computation
from chaoscast_emulators.forecasting.request import BatchRequest
from chaoscast_emulators.reports import figures

router = APIRouter(prefix="/v1/models/{ref}", tags=["forecasts"], route_class=DirectRoute)

_FILES = openapi.files(NPY, NPZ, NETCDF, *figures.FORMATS.values())
_PRESENT = [[1.0, 1.0, 20.0]]
_PLAIN = {"history": _PRESENT, "steps": 500}
_FORECAST = openapi.own_body(
    ForecastBody,
    npy=True,
    plain=_PLAIN,
    forced=_PLAIN | {"forcing": {"sigma": {"ramp": [10, 12]}}},
    ensemble=_PLAIN | {"members": 50, "quantiles": [0.1, 0.5, 0.9]},
    labelled={"history": {"columns": ["z", "x", "y"], "values": [[20.0, 1.0, 1.0]], "times": [0.0]}, "steps": 500},
    from_a_dataset={"dataset": "the id of a dataset", "steps": 500},
)
_BATCH = openapi.own_body(BatchRequest, npy=True, plain={"histories": [_PRESENT, [[-5.0, -7.0, 22.0]]], "steps": 100})


@router.post("/forecast", response_model=ForecastView, responses=_FILES, openapi_extra=_FORECAST)
async def forecast(
    ref: Ref, request: Request, format: Literal["json", "npy", "npz", "netcdf", "png", "svg"] = "json"
) -> Response:
    """The states that follow a history, with bands, the trusted steps and warnings.

    An `.npy` body is the history, and the other fields then go in the query: `?steps=500&forcing={"sigma":12}`.
    The format `npy` gives the states alone. `npz` gives every array, and the rest as the JSON string `summary`.
    `netcdf` gives each variable `x` on its axes, with `x_lower`, `x_upper` and any `x_members` or `x_quantiles`.
    """
    service, received = service_of(request), await Received.of(request, "format")

    def parse() -> ForecastBody:
        return validated(ForecastBody, received.fields("history"))

    def prepare(body: ForecastBody, forecaster: Forecaster) -> Computation[Response]:
        echo = body.dataset is None and not isinstance(body.history, np.ndarray)
        body = forecaster.with_dataset(body)
        if format == "netcdf":
            return forecaster.netcdf(body)
        if format in ("png", "svg"):
            return forecaster.picture(body, format)
        return forecaster.one(body, lambda fields: respond(fields, format), echo)

    is_small = len(received.content) <= INSTANT_BODY_BYTES
    if is_small and (model := service.models.at_hand(ref)) and (body := parse()).is_plain:
        return await service.pools.compute_at_hand(prepare(body, Forecaster(service, *model)))
    return await service.pools.compute(lambda: prepare(parse(), Forecaster.of(service, ref)), len(received.content))


@router.post("/forecasts", response_model=BatchView, responses=openapi.files(NPZ), openapi_extra=_BATCH)
async def forecast_batch(ref: Ref, request: Request, format: Literal["json", "npz"] = "json") -> Response:
    """Forecasts from many histories. An `.npy` body is `(history, time, variable)`."""
    service, received = service_of(request), await Received.of(request, "format")

    def prepare() -> Computation[Response]:
        batch = validated(BatchRequest, received.fields("histories"))
        return Forecaster.of(service, ref).batch(batch, format)

    return await service.pools.compute(prepare, len(received.content))
