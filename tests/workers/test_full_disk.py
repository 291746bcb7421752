"""The service's home is a small file system, mounted where only the service sees it."""

import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.servers import lacking, program
from tests.support.service import Service
from tests.support.stacks import HISTORY
from tests.support.waiting import until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["embedded", "team"])
def service(request, tmp_path_factory):
    unshare = (program("unshare", "util-linux"), "--map-root-user", "--mount")
    if subprocess.run([*unshare, "true"]).returncode:
        lacking("This user may not make a mount namespace.")
    env = {"CHAOSCAST_LEASE_SECONDS": "5"}
    if request.param == "team":
        env["CHAOSCAST_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
        env["CHAOSCAST_BROKER_URL"] = request.getfixturevalue("redis").new_database()
    service = Service(tmp_path_factory.mktemp("small"), env)
    service.home.mkdir()
    mount = 'mount -t tmpfs -o size=16m tmpfs "$0" && exec "$@"'
    service.program = (*unshare, "sh", "-c", mount, str(service.home), *service.program)
    with service:
        yield service


def disk(service):
    return Path(f"/proc/{service.process.pid}/root{service.home}")


def datasets(service):
    return service.get("/v1/datasets")["items"]


def wait_until_swept(service):
    expected = len(datasets(service))
    until(lambda: len(list(disk(service).glob("arrays/*/*"))) == expected, "the garbage to be collected")


def test_a_job_that_fills_the_disk_fails_with_that_reason_and_gives_the_room_back(service):
    before = datasets(service)
    job = service.wait(service.submit("/v1/simulations", system="lorenz63", samples=10**6, dt=0.001))
    assert (job["state"], datasets(service)) == ("failed", before)
    assert "storage is full" in job["error"]
    wait_until_swept(service)
    assert service.download(service.simulate(samples=100)).shape == (100, 3)


def test_an_upload_that_does_not_fit_is_refused(service):
    answer = service.http.post("/v1/datasets", files={"file": ("big.csv", bytes(20 * 2**20))})
    assert (answer.status_code, "storage is full" in answer.json()["detail"]) == (507, True)
    wait_until_swept(service)


def test_on_a_disk_that_others_filled_forecasts_work_and_nothing_is_half_made(service):
    model = service.train(service.simulate(samples=500), {"family": "linear"})
    before = datasets(service)
    ballast = disk(service) / "ballast"
    with suppress(OSError):
        ballast.write_bytes(bytes(16 * 2**20))
    answer = service.http.post("/v1/simulations", json={"system": "lorenz63", "samples": 99, "dt": 0.01})
    service.call("POST", f"/v1/models/{model}/forecast", json={"history": HISTORY, "steps": 5})
    assert datasets(service) == before
    ballast.unlink()
    assert answer.status_code in (202, 507)
    ended = [service.wait(answer.json())] if answer.is_success else []
    assert len(datasets(service)) == len(before) + [job["state"] for job in ended].count("succeeded")
    assert service.download(service.simulate(samples=100)).shape == (100, 3)
    wait_until_swept(service)
