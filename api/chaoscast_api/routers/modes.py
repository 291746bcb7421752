"""A model's normal modes and EOFs."""

import math
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from chaoscast_api import encoding
from chaoscast_api.service import service_of
from chaoscast_api.shapes.common import Ref
from chaoscast_api.shapes.models import ModesView
from chaoscast_api.thread_pools import Computation
from chaoscast_emulators.families.modes import ModesRequest, modes

router = APIRouter(prefix="/v1/models", tags=["models"])


@router.get("/{ref}/modes", response_model=ModesView)
async def get_modes(ref: Ref, asked: Annotated[ModesRequest, Query()], request: Request) -> Response:
    """The patterns of a linear model, with their periods and decay times, or the EOFs of a reduced one."""
    service = service_of(request)

    def prepare() -> Computation[Response]:
        _, emulator = service.models.get(ref)
        values = 2 * asked.count * len(emulator.schema.variables)
        service.limits.enforce("forecast_values", values, "count", "ask for fewer modes")

        def run() -> Response:
            found = modes(emulator, asked.count, asked.kind)
            return encoding.json_response({name: getattr(found, name) for name in ModesView.model_fields})

        return Computation(run, math.inf, values)

    return await service.pools.compute(prepare, 0)
