"""Long jobs share one worker."""

import numpy as np
import pytest
import zarr

from tests.support.service import Service
from tests.support.stacks import HISTORY, running
from tests.support.waiting import until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with running(Service(tmp_path_factory.mktemp("turns"), {"CHAOSCAST_WORKERS": "1"})) as stack:
        yield stack


def test_small_jobs_pass_a_rollout_which_goes_on_in_place_with_the_same_numbers(stack):
    service, path = stack.service, f"/v1/models/{stack.model}/rollouts"
    body = {"history": HISTORY, "stride": 1000, "members": 2}
    job = service.submit(path, steps=10**9, **body)
    until(lambda: stack.row(job).progress > 0, "the rollout to begin")
    service.result(stack.submit("training"))
    first = stack.registry.leases.checkpoint(job["id"]).position
    until(lambda: stack.row(job).stage == "leased", "its second turn")
    waiting = stack.submit("simulation")
    assert "another job" in waiting["waiting_reason"]
    service.result(waiting)

    second = stack.registry.leases.checkpoint(job["id"]).position
    assert (second["place"], second["rows"] > first["rows"]) == (first["place"], True)
    arrays = service.home / "arrays"
    assert list(arrays.glob(f"datasets/{job['id']}*")) == [arrays / first["place"]]
    rows = first["rows"] + 1
    stored = zarr.open_group(arrays / first["place"], mode="r")["states"][:, :rows]
    service.call("POST", f"/v1/jobs/{job['id']}/cancel")
    undisturbed = service.result(service.submit(path, steps=1000 * rows, **body))["dataset"]
    np.testing.assert_array_equal(stored, service.download(undisturbed))
    stack.wait_until_tidy()
