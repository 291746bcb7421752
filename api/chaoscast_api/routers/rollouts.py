"""Long runs, as jobs."""

from fastapi import APIRouter, Request

from chaoscast_api import openapi
from chaoscast_api.decoding import Received
from chaoscast_api.errors import validated
from chaoscast_api.forecasting import Forecaster
from chaoscast_api.service import Service, Serving
from chaoscast_api.shapes.common import Ref
from chaoscast_api.shapes.forecasts import RolloutBody
from chaoscast_api.submitting import Submitting
from chaoscast_registry.jobs import Job
from chaoscast_registry.work import RolloutWork

router = APIRouter(prefix="/v1/models/{ref}", tags=["forecasts"])

_ROLLOUT = openapi.own_body(
    RolloutBody,
    npy=True,
    plain={"history": [[1.0, 1.0, 20.0]], "steps": 1_000_000, "stride": 10},
    continued={"continue_from": "the id of an earlier rollout's dataset", "steps": 1_000_000, "stride": 10},
)


@router.post("/rollouts", status_code=202, openapi_extra=_ROLLOUT)
async def roll_out(ref: Ref, request: Request, service: Serving, submitter: Submitting) -> Job:
    """A long run, stored as a dataset. The job's result has its id as `dataset`, with `warnings` and `climate`."""
    received = await Received.of(request)

    def submit() -> Job:
        body = validated(RolloutBody, received.fields("history"))
        return submitter.submit(body, lambda: _rollout(service, ref, body))

    return await service.pools.read(submit, len(received.content))


def _rollout(service: Service, ref: str, body: RolloutBody) -> RolloutWork:
    forecaster = Forecaster.of(service, ref)
    after = None if body.continue_from is None else service.registry.datasets.continuation(body.continue_from)
    body = forecaster.with_dataset(body).aligned(forecaster.emulator, forecaster.open)
    stored = 8 * body.stored_values(forecaster.emulator, after)
    service.limits.enforce("rollout_bytes", stored, "steps, stride", "give a larger stride, or fewer steps or members")
    work = body.total_work(forecaster.emulator, after)
    service.limits.enforce("rollout_work", work, "steps, members", "ask for fewer")
    return RolloutWork(model=forecaster.resolved, request=body, after=body.continue_from, name=body.name)
