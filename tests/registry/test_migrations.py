import shutil
from concurrent.futures import ProcessPoolExecutor
from importlib.resources import files
from multiprocessing import get_context

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import inspect

from chaoscast_migrations import is_current, migrate
from chaoscast_migrations.upgrade import alembic_config, locked
from chaoscast_registry.errors import RegistryError
from chaoscast_registry.idempotency import Idempotency
from chaoscast_registry.settings import Settings
from chaoscast_registry.tables import metadata
from tests.support.stores import add_version, open_registry, submit, succeed

NEXT_REVISION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "next", "{head}"

def upgrade():
    with op.batch_alter_table("jobs", recreate="always" if op.get_bind().dialect.name == "sqlite" else "never") as jobs:
        jobs.add_column(sa.Column("colour", sa.Text()))
    {ending}
"""


def longer_history(registry, folder, ending="pass"):
    """The real history and one more revision, beside which today's schema is an old one."""
    with registry.db.read() as connection:
        head = MigrationContext.configure(connection).get_current_revision()
    shutil.copytree(files("chaoscast_migrations") / "history", folder)
    (folder / "versions/next.py").write_text(NEXT_REVISION.format(head=head, ending=ending))
    return str(folder)


def job_columns(registry):
    with registry.db.read() as connection:
        return [column["name"] for column in inspect(connection).get_columns("jobs")]


def test_the_migrations_make_exactly_the_tables(registry):
    with registry.db.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_versions_from_the_first_schema_are_kept(empty):
    with locked(Settings(**empty)) as connection:
        command.upgrade(alembic_config(connection), "0001")
        for statement in (
            "INSERT INTO models VALUES ('lorenz', 2, 2)",
            "INSERT INTO artifacts VALUES ('d', '')",
            "INSERT INTO versions (model, version, digest, family, created_at) "
            "VALUES ('lorenz', 1, 'd', 'linear', 0), ('lorenz', 2, 'd', 'linear', 0)",
        ):
            connection.exec_driver_sql(statement)
    with open_registry(**empty) as registry:
        add_version(registry)
        assert [each.version for each in registry.models.versions("lorenz").items] == [3, 2, 1]


def test_a_job_that_waited_under_the_released_schema_is_taken_and_its_retry_finds_it(empty):
    with locked(Settings(**empty)) as connection:
        command.upgrade(alembic_config(connection), "0002")
        connection.exec_driver_sql(
            "INSERT INTO jobs (id, kind, state, stage, turn, attempt, lost_attempts, seconds, progress, created_at, "
            "idempotency_key, fingerprint) VALUES ('old', 'rollout', 'queued', 'ready', 0, 0, 0, 0, 0, 0, 'once', 'f')"
        )
    with open_registry(**empty) as registry:
        assert registry.jobs.replay(Idempotency("once", "f", "ada")).id == "old"
        succeed(registry, registry.leases.claim())
        assert registry.jobs.get("old").state == "succeeded"


@pytest.mark.slow
def test_replicas_upgrade_an_old_schema_together_and_keep_its_rows(registry, tmp_path):
    job = submit(registry)
    history = longer_history(registry, tmp_path / "history", "__import__('time').sleep(0.3)")
    with ProcessPoolExecutor(3, get_context("spawn")) as pool:
        list(pool.map(migrate, [registry.settings] * 3, [history] * 3))
    assert job_columns(registry).count("colour") == 1
    assert registry.jobs.payload(job.id) == {"asked": "training"}
    assert not is_current(registry.settings)
    with pytest.raises(RegistryError, match="newer chaoscast"):
        migrate(registry.settings)


def test_a_migration_that_fails_changes_nothing(registry, tmp_path):
    with pytest.raises(ZeroDivisionError):
        migrate(registry.settings, longer_history(registry, tmp_path / "history", "1 / 0"))
    assert "colour" not in job_columns(registry)
    migrate(registry.settings)
