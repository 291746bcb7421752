"""A dataset by its times: its outline for a chart, the row at a date, and the truth beside a forecast."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response

from chaoscast_api import encoding
from chaoscast_api.service import Service, Serving
from chaoscast_api.shapes.common import Ref
from chaoscast_api.shapes.timelines import Moment, OutlineQuery, OutlineView, RowView, TruthQuery, TruthView
from chaoscast_api.thread_pools import Computation
from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.schema import positions
from chaoscast_emulators.data.timeline import Timeline, last_measured

router = APIRouter(prefix="/v1", tags=["datasets"])

_MOST_OUTLINED = 2**27  # values, which take a few seconds to read
_READING_COST = 20  # of one stored value, in multiplications


@router.get("/datasets/{id}/outline", response_model=OutlineView)
async def get_outline(id: str, wanted: Annotated[OutlineQuery, Query()], service: Serving) -> Response:
    """The range of some columns in each of a few hundred bins of rows. Unlike thinned rows, it loses no peak."""

    def prepare() -> Computation[Response]:
        timeline = _timeline(service, id)
        schema, run = timeline.data.schema, timeline.run(wanted.run)
        columns = wanted.columns or schema.variables[:1]
        positions(columns, schema.columns, "columns")
        start, stop, _ = slice(wanted.start, wanted.stop).indices(int(timeline.runs[-1]))
        if not (asked := range(max(start, run.start), min(stop, run.stop))):
            raise InputError(f"start, stop: they leave none of the run's rows, which are {run[0]} to {run[-1]}.")
        rows = asked[: max(2, _MOST_OUTLINED // len(schema.columns))]

        def outline() -> Response:
            found = timeline.outline(rows, columns, wanted.bins)
            span = {"runs": len(timeline.runs) - 1, "start": rows.start, "stop": rows.stop, "partial": rows != asked}
            times = timeline.labels(timeline.data.times(found.rows))
            return encoding.json_response(span | {"columns": columns, "times": times} | vars(found))

        return Computation(outline, _READING_COST * len(rows) * len(schema.columns), 2 * wanted.bins * len(columns))

    return await service.pools.compute(prepare, 0)


@router.get("/datasets/{id}/row")
def find_row(id: str, wanted: Annotated[Moment, Query()], service: Serving) -> RowView:
    """The row at a time, for a forecast's `row`."""
    timeline = _timeline(service, id)
    run = timeline.run(wanted.run)
    row = last_measured(timeline.data.window, run[-1]) if wanted.time is None else timeline.row_at(wanted.time, run)
    return RowView(row=row, time=timeline.labels(timeline.data.times(np.array([row])))[0])


@router.get("/models/{ref}/truth", response_model=TruthView, tags=["forecasts"])
async def get_truth(ref: Ref, wanted: Annotated[TruthQuery, Query()], service: Serving) -> Response:
    """What a dataset holds at each step of a forecast from one of its rows, in the model's columns."""

    def prepare() -> Computation[Response]:
        (_, emulator), timeline = service.models.get(ref), _timeline(service, wanted.dataset)
        model, schema = (emulator.schema, emulator.spec.shared), timeline.data.schema
        values = (wanted.before + wanted.steps) * len(wanted.columns(*model, schema))
        service.limits.enforce("forecast_values", values, "steps, before", "ask for fewer")
        work = _READING_COST * int(timeline.runs[-1]) * len(schema.columns)  # at most
        return Computation(lambda: encoding.json_response(vars(wanted.truth(*model, timeline))), work, values)

    return await service.pools.compute(prepare, 0)


def _timeline(service: Service, dataset_id: str) -> Timeline:
    dataset = service.registry.datasets.get(dataset_id)
    if not dataset.samples:
        raise InputError("dataset: it has no rows, because its rollout diverged at once.")
    return Timeline(service.registry.datasets.open(dataset), "counted_times" in dataset.source)
