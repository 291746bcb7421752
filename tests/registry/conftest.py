import pytest

from tests.support.stores import open_registry


@pytest.fixture(params=["sqlite", "postgresql"])
def empty(request, tmp_path):
    """The settings of a database that has no tables."""
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    return {"home": tmp_path / "home; 100% odd?", "database_url": url}


@pytest.fixture
def registry(empty):
    with open_registry(**empty) as opened:
        yield opened


@pytest.fixture(params=["folder", "s3"])
def stored(request, tmp_path, monkeypatch):
    """A registry on each kind of array store."""
    if request.param == "s3":
        for name, value in request.getfixturevalue("s3").new_prefix().items():
            monkeypatch.setenv(name, value)
    with open_registry(home=tmp_path / "my home") as opened:
        yield opened
