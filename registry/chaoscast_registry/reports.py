"""Reports. Each is complete in itself, so it outlives its model and its dataset."""

from datetime import datetime

from sqlalchemy import Connection, delete, select

from chaoscast_registry.database import Database
from chaoscast_registry.errors import NotFound
from chaoscast_registry.models import Resolved
from chaoscast_registry.rows import Page, RowModel, read_page
from chaoscast_registry.tables import new_id, reports


class StoredReport(RowModel):
    id: str
    model: str
    version: int
    dataset_id: str
    job_id: str | None
    created_at: datetime


_DESCRIPTION = select(*(reports.c[name] for name in StoredReport.model_fields))


class ReportStore:
    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, report_id: str) -> StoredReport:
        with self._db.read() as connection:
            row = connection.execute(_DESCRIPTION.where(reports.c.id == report_id)).mappings().first()
        if row is None:
            raise _no_report(report_id)
        return StoredReport.model_validate(row)

    def content(self, report_id: str) -> bytes:
        """What `Report.from_bytes` takes."""
        with self._db.read() as connection:
            content = connection.scalar(select(reports.c.content).where(reports.c.id == report_id))
        if content is None:
            raise _no_report(report_id)
        return bytes(content)

    def list(
        self, limit: int = 50, cursor: str | None = None, *, model: str | None = None, version: int | None = None
    ) -> Page[StoredReport]:
        wanted = {"model": model, "version": version}
        query = _DESCRIPTION.where(*(reports.c[name] == value for name, value in wanted.items() if value is not None))
        with self._db.read() as connection:
            return read_page(connection, StoredReport, query, reports.c.serial, limit, cursor)

    def add(self, connection: Connection, content: bytes, *, of: Resolved, dataset_id: str, job_id: str) -> str:
        """Store a report in the transaction that ends its job. Returns its id."""
        report_id = new_id()
        connection.execute(
            reports.insert().values(
                id=report_id, model=of.model, version=of.version, dataset_id=dataset_id, job_id=job_id, content=content
            )
        )
        return report_id

    def delete(self, report_id: str) -> None:
        with self._db.write() as connection:
            if not connection.execute(delete(reports).where(reports.c.id == report_id)).rowcount:
                raise _no_report(report_id)


def _no_report(report_id: str) -> NotFound:
    return NotFound(f"There is no report {report_id!r}.")
