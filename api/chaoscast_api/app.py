"""The FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from chaoscast_api import errors, openapi
from chaoscast_api.auth import AuthMiddleware
from chaoscast_api.backpressure import BackpressureMiddleware
from chaoscast_api.middleware import RequestMiddleware
from chaoscast_api.pages import mount_console
from chaoscast_api.routers import (
    datasets,
    forecasts,
    inference,
    jobs,
    models,
    modes,
    operations,
    records,
    reports,
    rollouts,
    simulations,
    timelines,
    trainings,
)
from chaoscast_api.service import VERSION, Service
from chaoscast_api.unknown_parameters import refuse_unknown_parameters
from chaoscast_registry.settings import Settings

# A request tries them in this order, so the routes that must be fastest come first.
_ROUTERS = (
    forecasts,
    inference,
    jobs,
    rollouts,
    simulations,
    datasets,
    timelines,
    trainings,
    models,
    modes,
    records,
    reports,
    operations,
)
# The first two read their queries themselves. The others serve probes and scrapers, which may add one of their own.
_OWN_QUERIES = (forecasts, rollouts, inference, operations)
_DESCRIPTION = """Learns emulators of dynamical systems from time series, and says how far each forecast can be trusted.

Upload or simulate a dataset, train on it, and forecast with the model. A request that answers 202 has made a job:
follow it at `/v1/jobs/{id}`. Tables are lists of rows, `[time][variable]`, in the data's own units."""


def create_app(settings: Settings, *, is_exposed: bool = False) -> FastAPI:
    """A service that `is_exposed` to other machines answers no request without a key, even if none exists yet."""
    service = Service(settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        service.close()

    app = FastAPIOffline(
        title="chaoscast",
        version=VERSION,
        description=_DESCRIPTION,
        lifespan=lifespan,
        redoc_url=None,
        static_url="/docs/assets",
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
        exception_handlers={HTTPException: _refuse, RequestValidationError: _refuse},
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        redirect_slashes=False,
    )
    app.state.service = service
    for module in _ROUTERS:
        app.include_router(
            module.router, dependencies=[] if module in _OWN_QUERIES else [Depends(refuse_unknown_parameters)]
        )
    mount_console(app)
    app.add_middleware(BackpressureMiddleware, limits=service.limits)
    app.add_middleware(AuthMiddleware, keys=service.keys, is_exposed=is_exposed)
    app.add_middleware(RequestMiddleware, metrics=service.metrics)
    app.openapi = partial(openapi.complete, app)  # type: ignore[method-assign]  # FastAPI's documented way.
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    """FastAPI has answers of its own for these two errors, so they would not reach the `RequestMiddleware`."""
    return errors.answer(error, request.scope)
