"""A wheel built here works outside the checkout. Its dependencies are links to this environment's."""

import subprocess
import sys
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

from tests.support.service import environment

ROOT = Path(__file__).parents[2]
HEAVY = {"httpx", "matplotlib", "numba", "numpy", "pandas", "pydantic", "sqlalchemy", "torch"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Unpacked, as an installer leaves it."""
    folder = tmp_path_factory.mktemp("wheel")
    (built,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(built) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def installed(wheel, folder, extra=""):
    """Runs Python with the wheel, what it declares for `extra`, and nothing else."""
    own, seen = next(metadata.distributions(path=[str(wheel)])), set()
    libraries = folder / "libraries"
    libraries.mkdir()

    def add(distribution, extra):
        if (distribution.name, extra) in seen:
            return
        seen.add((distribution.name, extra))
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if distribution is not own and not (libraries / top).exists():
                (libraries / top).symlink_to(distribution.locate_file(top))
        for needed in map(Requirement, distribution.requires or ()):
            if needed.marker is None or needed.marker.evaluate({"extra": extra}):
                for wanted in needed.extras or [""]:
                    add(own if needed.name == own.name else metadata.distribution(needed.name), wanted)

    def python(*arguments, **settings):
        # -S leaves out this environment's site-packages, and with it the editable install of the checkout.
        env = environment({"PYTHONPATH": f"{wheel}:{libraries}", **settings})
        command = [sys.executable, "-S", *arguments]
        return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=600)

    add(own, extra)
    return python


def test_the_wheel_holds_every_file_of_every_package(wheel):
    for package in (path.parent for path in ROOT.glob("*/chaoscast*/__init__.py")):
        files = [path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
        assert not [path for path in files if not (wheel / path.relative_to(package.parent)).exists()]
    assert (wheel / "chaoscast_api/console/index.html").exists()
    (script,) = next(metadata.distributions(path=[str(wheel)])).entry_points
    assert (script.name, script.value) == ("chaoscast", "chaoscast.cli:main")


@pytest.mark.slow
def test_the_server_extra_migrates_and_serves_the_console(wheel, tmp_path):
    script = """
import asyncio, httpx, chaoscast_api, chaoscast_workers.supervisor
from chaoscast_api.app import create_app
from chaoscast_migrations import migrate
from chaoscast_registry.settings import Settings

async def visit(*paths):
    transport = httpx.ASGITransport(create_app(settings))
    async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as http:
        return [(await http.get(path)).status_code for path in paths]

migrate(settings := Settings(home="home"))
print(chaoscast_api.__path__[0], asyncio.run(visit("/", "/console/pages/train.js", "/docs", "/v1/models")))
"""
    done = installed(wheel, tmp_path, "server")("-c", script)
    assert done.stdout.splitlines()[-1:] == [f"{wheel / 'chaoscast_api'} [200, 200, 200, 200]"], done.stderr


@pytest.mark.slow
def test_the_client_works_alone_and_names_the_extra_that_is_missing(wheel, service, tmp_path):
    python = installed(wheel, tmp_path)
    assert not {"fastapi", "matplotlib", "numba", "torch"} & {path.name for path in (tmp_path / "libraries").iterdir()}
    script = """
import sys, chaoscast, numpy, pandas
frame = pandas.DataFrame({"x": numpy.sin(numpy.arange(200) / 3)})
model = chaoscast.Client().train("alone", frame, candidates=[{"family": "linear", "delays": 2}])
forecast = model.forecast(frame, 5)
print(numpy.allclose(forecast.to_pandas()["x"], numpy.sin(numpy.arange(200, 205) / 3), atol=1e-3))
print([name for name in sys.modules if name.startswith("chaoscast_")])
forecast.plot()
"""
    done = python("-c", script, CHAOSCAST_URL=service.url)
    assert done.stdout.split() == ["True", "[]"], done.stderr
    assert 'pip install ".[plot]"' in done.stderr.splitlines()[-1]
    for command in ("serve", "demo"):
        done = python("-m", "chaoscast", command)
        assert done.returncode == 1
        assert done.stderr.startswith(f"error: chaoscast {command} needs the server extra")


def test_time_zones_need_no_files_from_the_system(wheel, tmp_path):
    script = (
        "import datetime, zoneinfo; print(zoneinfo.ZoneInfo('US/Eastern').utcoffset(datetime.datetime(2020, 7, 1)))"
    )
    done = installed(wheel, tmp_path)("-c", script, PYTHONTZPATH="")
    assert done.stdout == "-1 day, 20:00:00\n", done.stderr


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "chaoscast", "--help"], capture_output=True, text=True
    )
    imported = {line.rsplit("|", 1)[-1].strip() for line in done.stderr.splitlines()}
    assert "forecast" in done.stdout
    assert "typer" in imported
    assert not imported & HEAVY
