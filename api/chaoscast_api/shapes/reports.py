"""Reports."""

from datetime import datetime
from typing import Literal, Self

from pydantic import ConfigDict

from chaoscast_api.shapes.common import Answer, Paging
from chaoscast_emulators.base import Strict
from chaoscast_emulators.reports.findings import Findings
from chaoscast_emulators.reports.request import ReportRequest
from chaoscast_registry.reports import StoredReport


class ReportBody(ReportRequest):
    dataset: str
    """The data to judge the model on."""


class ReportFilter(Paging):
    model: str | None = None
    """A model's name, for all its versions, or a reference such as `name@3`."""


class ReportFormat(Strict):
    format: Literal["json", "csv"] = "json"
    """`csv` gives the `rows` alone."""


class ReportBrief(Answer):
    id: str
    model: str
    version: int
    dataset: str
    created_at: datetime

    @classmethod
    def of(cls, report: StoredReport) -> Self:
        return cls(**dict(report), dataset=report.dataset_id)


class ReportView(Findings, ReportBrief):
    model_config = ConfigDict(frozen=False, extra="ignore")
