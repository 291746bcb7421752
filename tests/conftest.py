import os

import pytest
import structlog

from tests.support.servers import S3, Postgres, Redis
from tests.support.service import Service

# No test may reach a service, database or bucket that the developer's shell points to.
for _name in [name for name in os.environ if name.startswith(("CHAOSCAST_", "AWS_"))]:
    del os.environ[_name]

# By default, an error logged in this process is drawn with every local variable, which takes seconds.
structlog.configure(processors=[structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)])


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One real embedded service without keys, for the whole run. Tests share it, so they name their own models."""
    with Service(tmp_path_factory.mktemp("service")) as running:
        yield running


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with S3() as server:
        yield server
