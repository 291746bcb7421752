"""Reports: asking for one, and reading its numbers, tables and figures."""

from typing import Annotated

import orjson
from fastapi import APIRouter, Depends, Query, Response

from chaoscast_api import encoding, openapi
from chaoscast_api.decoding import json_body
from chaoscast_api.service import Serving
from chaoscast_api.shapes.common import FigureQuery, Listing, Ref
from chaoscast_api.shapes.reports import ReportBody, ReportBrief, ReportFilter, ReportFormat, ReportView
from chaoscast_api.submitting import Submitting
from chaoscast_emulators.data.schema import listing
from chaoscast_emulators.reports import figures
from chaoscast_emulators.reports.report import Report
from chaoscast_registry.errors import NotFound
from chaoscast_registry.jobs import Job
from chaoscast_registry.names import version_number
from chaoscast_registry.work import ReportWork

router = APIRouter(prefix="/v1", tags=["reports"])

_WINGS = [{"name": "left", "box": {"x": [None, 0]}}, {"name": "right", "box": {"x": [0, None]}}]
_BODY = openapi.own_body(
    ReportBody,
    plain={"dataset": "the id of a dataset"},
    by_region={"dataset": "the id of a dataset", "leads": [1, 10, 100], "regions": _WINGS},
)


def _report(id: str, service: Serving) -> Report:
    return Report.from_bytes(service.registry.reports.content(id))


Found = Annotated[Report, Depends(_report)]


@router.post("/models/{ref}/reports", status_code=202, openapi_extra=_BODY)
def make_report(
    ref: Ref, body: Annotated[ReportBody, json_body(ReportBody)], service: Serving, submitter: Submitting
) -> Job:
    """Errors by region and lead, and the climate of a long run. The job's result is `{"report": id}`."""

    def prepare() -> ReportWork:
        resolved, emulator = service.models.get(ref)
        dataset = service.usable_dataset(body.dataset, "dataset")
        body.check(emulator, dataset.columns)
        work = body.work(emulator, dataset.columns, dataset.samples)
        service.limits.enforce("report_work", work, "leads, starts", "give fewer or shorter leads, or fewer starts")
        return ReportWork(model=resolved, dataset=dataset.id, request=body)

    return submitter.submit(body, prepare)


@router.get("/reports")
def list_reports(wanted: Annotated[ReportFilter, Query()], service: Serving) -> Listing[ReportBrief]:
    name, at, chosen = (wanted.model or "").partition("@")
    number = version_number(chosen)  # needs no look-up, so it finds the reports of a deleted version too
    if at and number is None:
        number = service.registry.models.resolve(f"{name}@{chosen}").version
    page = service.registry.reports.list(wanted.limit, wanted.cursor, model=name or None, version=number)
    return Listing(items=[ReportBrief.of(report) for report in page.items], next=page.next)


@router.get("/reports/{id}", response_model=ReportView, responses=openapi.files(encoding.CSV))
def get_report(id: str, report: Found, wanted: Annotated[ReportFormat, Query()], service: Serving) -> Response:
    if wanted.format == "csv":
        return get_table(report.tables[0], report)
    brief = ReportBrief.of(service.registry.reports.get(id))
    return Response(orjson.dumps(brief.model_dump(mode="json") | report.document), media_type=encoding.JSON)


@router.get("/reports/{id}/tables/{name}", response_class=Response, responses=openapi.files(encoding.CSV))
def get_table(name: str, report: Found) -> Response:
    """One of the report's `tables`, as CSV."""
    _require("table", name, report.tables)
    return Response(report.csv(name), headers=encoding.attachment(f"{name}.csv"), media_type=encoding.CSV)


@router.get("/reports/{id}/figures/{name}", response_class=Response, responses=openapi.files(*figures.FORMATS.values()))
async def draw_report(id: str, name: str, picture: FigureQuery, service: Serving) -> Response:
    """One of the report's `figures`."""

    def draw() -> bytes:
        report = _report(id, service)
        _require("figure", name, report.figures)
        return figures.render(report, name, picture.format)

    return Response(await service.pools.figures.run(draw), media_type=figures.FORMATS[picture.format])


@router.delete("/reports/{id}", status_code=204)
def delete_report(id: str, service: Serving) -> None:
    service.registry.reports.delete(id)


def _require(kind: str, name: str, names: list[str]) -> None:
    if name not in names:
        raise NotFound(f"The report has no {kind} {name!r}; it has {listing(names, len(names))}.")
