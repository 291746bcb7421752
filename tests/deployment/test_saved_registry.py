"""What earlier versions stored opens today, and gives the same answers."""

import json
import shutil
from importlib.metadata import version

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from chaoscast_emulators.artifact import Artifact
from chaoscast_emulators.families import SPECS
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.forecast import forecast
from chaoscast_emulators.forecasting.request import ForecastRequest, RolloutRequest
from chaoscast_emulators.forecasting.rollout import Rollout
from chaoscast_emulators.reports.report import Report
from chaoscast_emulators.selection.plan import Plan
from chaoscast_emulators.selection.scorecard import Summary
from chaoscast_registry.exchange import export_model, import_model
from chaoscast_registry.tables import metadata
from tests.deployment.save_registry import CANDIDATES, SAVED
from tests.support.stores import open_registry, submit

# Another processor orders sums differently, and networks compute in single precision.
CLOSE = {"rtol": 1e-4, "atol": 1e-4}


@pytest.fixture(params=sorted(SAVED.glob("*")), ids=lambda folder: folder.name)
def saved(request, tmp_path):
    shutil.copytree(request.param, tmp_path / "home")
    with open_registry(home=tmp_path / "home") as registry:
        yield registry, json.loads((request.param / "expected.json").read_text())


def load(registry, name):
    return Emulator.from_artifact(Artifact.from_bytes(registry.models.artifact(registry.models.resolve(name))))


def test_this_version_is_saved_and_the_next_will_save_each_family():
    assert (SAVED / version("chaoscast") / "expected.json").exists()
    assert {each["family"] for each in CANDIDATES} == set(SPECS.json_schema()["discriminator"]["mapping"])


def test_each_model_forecasts_as_it_did(saved):
    registry, expected = saved
    for name, then in expected["forecasts"].items():
        now = forecast(load(registry, name), ForecastRequest.model_validate(then["request"]))
        np.testing.assert_allclose(now.states, then["states"], err_msg=name, **CLOSE)
        # The stored tables are kept, but an odd history and a warning widen a band by today's rules.
        checked = min([len(now.states), *(alert.step for alert in now.warnings)])
        widths = (now.upper - now.lower) / np.subtract(then["upper"], then["lower"])
        np.testing.assert_allclose(widths[:checked], 1, atol=0.4, err_msg=name)
        assert ((now.lower < now.upper) & (now.lower <= now.states) & (now.states <= now.upper)).all()
        record = registry.models.get(registry.models.resolve(name))
        assert Summary.model_validate(record.summary).candidates[0].family == name.partition("-")[0]
        assert Plan.model_validate(record.plan).candidates[0].family == name.partition("-")[0]


def test_each_model_keeps_the_digest_by_which_its_rollouts_know_it(saved):
    registry, expected = saved
    for name in expected["forecasts"]:
        assert load(registry, name).digest == registry.models.resolve(name).digest


def test_each_model_can_be_exported_and_imported(saved):
    registry, expected = saved
    for resolved in map(registry.models.resolve, expected["forecasts"]):
        assert import_model(registry, "copy", export_model(registry, resolved)).digest == resolved.digest


def test_each_dataset_opens_with_its_holes(saved):
    registry, expected = saved
    for dataset in registry.datasets.list().items:
        data = registry.datasets.open(dataset).load()
        assert (len(data), data.missing_values > 0) == (dataset.samples, dataset.id == expected.get("holed"))


def test_a_rollout_opens_and_can_be_continued(saved):
    registry, expected = saved
    then = expected["forecasts"]["polynomial"]
    first = registry.datasets.open(registry.datasets.get(expected["rollout"])).load().states
    request = RolloutRequest(steps=4, forcing=then["request"]["forcing"])
    rest = Rollout(
        load(registry, "polynomial@champion"), request, after=registry.datasets.continuation(expected["rollout"])
    )
    np.testing.assert_allclose(np.vstack([first, *(block.states[0] for block in rest)]), then["states"], **CLOSE)


def test_the_tables_are_migrated_with_their_jobs_and_take_new_ones(saved):
    registry, _ = saved
    with registry.db.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    assert {(job.state, job.waiting_reason) for job in registry.jobs.list().items} == {("succeeded", None)}
    assert submit(registry, owner="ada").id == registry.leases.claim().id


def test_a_report_opens(saved):
    registry, expected = saved
    (report,) = registry.reports.list().items
    rows = Report.from_bytes(registry.reports.content(report.id)).document["rows"]
    # Figures that it was stored without are null.
    assert rows == [dict.fromkeys(rows[0]) | row for row in expected["report"]]
