"""A model put to work on a whole record: its reconstruction, and a backtest."""

from typing import Annotated

from fastapi import APIRouter

from chaoscast_api import openapi
from chaoscast_api.decoding import json_body
from chaoscast_api.service import Serving
from chaoscast_api.shapes.common import Ref
from chaoscast_api.submitting import Submitting
from chaoscast_emulators.forecasting.reconstruction import ReconstructionRequest
from chaoscast_emulators.selection.backtest import BacktestRequest
from chaoscast_registry.jobs import Job
from chaoscast_registry.work import BacktestWork, ReconstructionWork

router = APIRouter(prefix="/v1/models/{ref}", tags=["models"])


class ReconstructionBody(ReconstructionRequest):
    dataset: str


class BacktestBody(BacktestRequest):
    dataset: str


_DATASET = {"dataset": "the id of a dataset"}
_RECONSTRUCTION = openapi.own_body(ReconstructionBody, plain=_DATASET, at_every_step=_DATASET | {"even": True})
_BACKTEST = openapi.own_body(BacktestBody, plain=_DATASET | {"origins": 4, "leads": [1, 10]})


@router.post("/reconstructions", status_code=202, openapi_extra=_RECONSTRUCTION)
def reconstruct(
    ref: Ref,
    body: Annotated[ReconstructionBody, json_body(ReconstructionBody)],
    service: Serving,
    submitter: Submitting,
) -> Job:
    """The dataset, smoothed and with its holes filled. The job's result is `{"dataset": id}`."""

    def prepare() -> ReconstructionWork:
        resolved, emulator = service.models.get(ref)
        dataset = service.usable_dataset(body.dataset, "dataset")
        work = body.work(emulator, dataset.columns, dataset.samples)
        service.limits.enforce("report_work", work, "dataset", "give a shorter one")
        return ReconstructionWork(model=resolved, dataset=dataset.id, request=body)

    return submitter.submit(body, prepare)


@router.post("/backtests", status_code=202, openapi_extra=_BACKTEST)
def backtest(
    ref: Ref, body: Annotated[BacktestBody, json_body(BacktestBody)], service: Serving, submitter: Submitting
) -> Job:
    """Refit the model's Spec at several origins, and score its forecasts of the rows after each.

    The job's result has `rows`, by origin and lead, `variable_rows`, by variable and lead, and `notes`.
    """

    def prepare() -> BacktestWork:
        resolved, emulator = service.models.get(ref)
        dataset = service.usable_dataset(body.dataset, "dataset")
        body.plan(emulator, dataset.columns, service.plan_of(resolved), dataset.even)
        work = body.work(emulator, dataset.samples)
        service.limits.enforce("report_work", work, "origins, starts, leads", "give fewer or shorter ones")
        return BacktestWork(model=resolved, dataset=dataset.id, request=body)

    return submitter.submit(body, prepare)
