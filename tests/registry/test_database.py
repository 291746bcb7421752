import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from sqlalchemy import exc

from chaoscast_registry.backup import copy_registry
from tests.support.servers import PgBouncer, program
from tests.support.service import environment
from tests.support.stores import add_dataset, open_registry, submit, succeed

TIMEOUT = "SHOW idle_in_transaction_session_timeout"


@pytest.mark.slow
def test_the_registry_works_through_pgbouncer_and_leaves_its_connections_as_they_were(postgres, tmp_path):
    with PgBouncer(postgres) as pooler, open_registry(home=tmp_path, database_url=pooler.new_database()) as registry:
        add_dataset(registry)

        def life_of_a_job(_):
            submit(registry)
            while (claim := registry.leases.claim()) is None:
                pass
            succeed(registry, claim)

        with ThreadPoolExecutor(4) as pool:  # often enough that psycopg would prepare its statements
            list(pool.map(life_of_a_job, range(40)))
        for transaction in (registry.db.write, registry.db.snapshot):
            with transaction() as connection:
                assert connection.exec_driver_sql(TIMEOUT).scalar() == "15s"
        with open_registry(home=tmp_path / "copy") as copy:
            assert copy_registry(registry, copy)["jobs"] == 41
        with registry.db.read() as connection:
            assert {connection.exec_driver_sql(TIMEOUT).scalar() for _ in range(8)} == {"0"}


def test_a_faulty_statement_does_not_pass_for_an_outage(registry):
    with pytest.raises(exc.DBAPIError, match="syntax error"), registry.db.read() as connection:
        connection.exec_driver_sql("SELECT 1 RETURNING nothing at all")


@pytest.mark.slow
def test_an_old_sqlite_is_refused_before_anything_is_made(tmp_path):
    library = Path(program("old-sqlite3", "SQLite 3.34 as .ci/run does")).resolve().parents[1] / "lib/libsqlite3.so.0"
    # Python's module names two functions that this library lacks, and that nothing here calls.
    script = "import os, sys; sys.setdlopenflags(os.RTLD_LAZY); from chaoscast.cli import main; main()"
    command = [sys.executable, "-c", script, "migrate", "--home", tmp_path / "home"]
    done = subprocess.run(command, env=environment({"LD_PRELOAD": str(library)}), capture_output=True, text=True)
    assert (done.returncode, (tmp_path / "home").exists()) == (1, False)
    assert "has SQLite 3.34" in done.stderr
