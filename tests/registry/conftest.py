import pytest

from tests.support.stores import open_registry


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def empty(request, tmp_path):
    """The settings of a database that has no tables."""
    postgres = request.getfixturevalue("postgres") if request.param == "postgresql" else None
    url = postgres and postgres.new_database()
    yield {"home": tmp_path / "home; 100% odd?", "database_url": url}
    if postgres:
        postgres.drop_database(url)


@pytest.fixture
def registry(empty):
    with open_registry(**empty) as opened:
        yield opened


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.slow)])
def stored(request, tmp_path, monkeypatch):
    """A registry on each kind of array store."""
    if request.param == "s3":
        for name, value in request.getfixturevalue("s3").new_prefix().items():
            monkeypatch.setenv(name, value)
    with open_registry(home=tmp_path / "my home") as opened:
        yield opened
