"""Jobs give what the library gives in one process."""

import numpy as np
import pytest

from chaoscast_emulators import train
from chaoscast_emulators.forecasting.request import RolloutRequest
from chaoscast_emulators.forecasting.rollout import Rollout
from chaoscast_emulators.systems import Simulation, simulate
from tests.support.stacks import CHEAP_MODEL, HISTORY

SIMULATION = {"system": "lorenz63", "samples": 1000, "dt": 0.01, "seed": 3}
PLAN = {"candidates": [{"family": "linear", "delays": 2}, CHEAP_MODEL], "seed": 5}


@pytest.fixture(scope="module")
def model(service):
    return service.train(service.simulate(**SIMULATION), *PLAN["candidates"], seed=PLAN["seed"])


@pytest.fixture(scope="module")
def outcome():
    return train(simulate(Simulation(**SIMULATION)), **PLAN)


def roll_out(service, model, **body):
    return service.result(service.submit(f"/v1/models/{model}/rollouts", **body))


def test_a_training_spread_over_workers_scores_and_chooses_as_one_process_does(service, model, outcome):
    served = service.get(f"/v1/models/{model}")
    assert served["family"] == outcome.emulator.spec.family
    for name, value in outcome.summary.candidates[0].skill:
        assert served["candidates"][0]["skill"][name] == pytest.approx(value)


def test_an_ensemble_is_stored_member_by_member(service, model, outcome):
    body = {"history": HISTORY, "steps": 60, "stride": 3, "members": 4}
    blocks = Rollout(outcome.emulator, RolloutRequest(**body))
    expected = np.concatenate([block.states for block in blocks], axis=1)
    assert expected.shape == (4, 20, 3)
    np.testing.assert_allclose(service.download(roll_out(service, model, **body)["dataset"]), expected, atol=1e-5)


def test_a_rollout_continues_from_the_dataset_of_another(service, model):
    whole, first = (roll_out(service, model, history=HISTORY, steps=steps)["dataset"] for steps in (500, 200))
    second = roll_out(service, model, continue_from=first, steps=300)["dataset"]
    np.testing.assert_array_equal(
        np.vstack([service.download(first), service.download(second)]), service.download(whole)
    )


def test_a_rollout_that_diverges_at_once_makes_an_empty_dataset(service, model):
    result = roll_out(service, model, history=[[1e6, 1e6, 1e6]], steps=1000, stride=100)
    assert "diverged" in [warning["code"] for warning in result["warnings"]]
    assert service.get(f"/v1/datasets/{result['dataset']}")["samples"] == 0
    assert service.download(result["dataset"]).shape == (0, 3)
    refused = service.http.post(f"/v1/models/{model}/reports", json={"dataset": result["dataset"]})
    assert (refused.status_code, "dataset: it has no rows" in refused.text) == (422, True)


@pytest.mark.slow
def test_the_default_search_runs_in_rounds_and_its_progress_only_grows(service):
    job = service.submit("/v1/trainings", model="rounds", dataset=service.simulate(samples=200), budget_seconds=3)
    seen = []
    while job["state"] in ("queued", "running"):
        job = service.get(f"/v1/jobs/{job['id']}", wait=0.2)
        seen.append(job["progress"])
    assert (job["state"], seen, seen[-1]) == ("succeeded", sorted(seen), 1)
    indices = [card["index"] for card in service.get("/v1/models/rounds")["candidates"]]
    assert indices == list(range(max(len(indices), 2)))


@pytest.mark.slow
def test_networks_train_in_forked_children_one_after_another(service):
    dataset = service.simulate(samples=300)
    model = service.train(dataset, {"family": "mlp", "hidden": [8], "updates": 20}, repeats=3)
    assert [card["failure"] for card in service.get(f"/v1/models/{model}")["candidates"]] == [None] * 3
