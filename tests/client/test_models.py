"""Trainings, versions, reports and jobs."""

import numpy as np
import pytest

from chaoscast import JobFailed, NotFound, Refused, options
from chaoscast.resources import models
from tests.support.waiting import until

pytestmark = pytest.mark.filterwarnings("ignore::chaoscast.TrustWarning")


def test_the_leaderboard_has_every_candidate_and_the_baselines(client, tank_model, name):
    data = client.dataset(tank_model.info["dataset"])
    board = client.train(name, data, forcings="rain", candidates=["linear"], grid={"delays": range(1, 3)}).leaderboard()
    assert list(board["chosen"]) == [True, False, False, False]
    assert [spec["delays"] for spec in board["spec"].iloc[:2]] == [2, 1]
    assert set(board["family"].iloc[2:]) == {"persistence", "climatology"}
    assert board["one_step_rmse"].iloc[0] < 0.01 < board["one_step_rmse"].iloc[1]


def test_a_refused_training_leaves_no_dataset_behind(client, circle, name, tmp_path):
    circle.to_csv(tmp_path / f"{name}.csv")
    with pytest.raises(Refused, match="mlpp"):
        client.train(name, tmp_path / f"{name}.csv", candidates=[{"family": "mlpp"}])
    assert f"{name}.csv" not in {dataset.name for dataset in client.datasets()}


def test_export_import_aliases_and_deleting(client, circle_model, circle, name, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    file = "~/circle.safetensors"
    assert circle_model.export(file) == tmp_path / "circle.safetensors"
    first, second = client.import_model(name, file), client.import_model(name, file)
    np.testing.assert_array_equal(first.forecast(circle, 5).upper, circle_model.forecast(circle, 5).upper)
    assert client.model(name).version == second.version == 2
    first.set_alias("champion")
    assert (client.model(name).version, client.aliases(name)) == (1, {"champion": 1})
    assert second.forecast(circle, 1).version == 2
    client.remove_alias(name, "champion")
    first.delete()
    assert [version["version"] for version in client.versions(name)] == [2]
    client.delete_model(name)
    with pytest.raises(NotFound, match=name):
        client.model(name)


def test_a_report_with_its_tables_and_figures(client, circle_model, circle, tmp_path):
    regions = [{"name": "NA", "box": {"east": [0, None]}}]
    report = circle_model.report(circle, leads=[1, 5], regions=regions, climate_steps=0)
    errors = report.to_pandas()
    assert errors.loc[("NA", 1), "count"] == (circle["east"].iloc[:-1] >= 0).sum()
    assert errors["rmse"].max() < 1e-6
    assert set(report.table("errors")["region"]) == {"NA", "all"}
    (axes,) = report.plot("NA").axes
    np.testing.assert_array_equal(axes.lines[0].get_xydata(), errors.loc["NA", "rmse"].reset_index())
    assert [each.get_ylabel() for each in report.plot().axes] == list(errors.index.unique("region"))
    assert "<svg" in report.figure(report.figures[0]).save(tmp_path / "first.svg").read_text()
    assert [each["id"] for each in client.reports(circle_model.ref, limit=1)] == [report.id]
    report.delete()
    with pytest.raises(NotFound):
        client.report(report.id)


def test_a_report_takes_an_array_by_position_and_at_the_models_step(circle_model, circle):
    assert circle_model.report(circle.to_numpy(), leads=[5], climate_steps=0).to_pandas()["rmse"].max() < 1e-6


def test_a_report_reads_a_file_as_told_and_only_the_columns_that_it_uses(tank_model, tank, tmp_path):
    record = tank.assign(depth=np.arange(len(tank)) % 3, patchy=np.where(np.arange(len(tank)) % 2, np.nan, 1.5))
    record.loc[record.index[-1], "level"] = -999
    record.to_csv(tmp_path / "record.csv")
    regions = [{"name": "deep", "box": {"depth": [2, None]}}]
    report = tank_model.report(
        tmp_path / "record.csv", read={"missing": -999}, leads=[1], regions=regions, climate_steps=0
    )
    # Of the 299 whole rows, the first has no row before it and the last none after.
    assert report.to_pandas()["count"].xs(1, level="lead").to_dict() == {"all": 297, "deep": 99}


def test_a_frame_is_reported_on_in_the_models_layout(client, name):
    ring = client.simulate("lorenz96", 200, parameters={"size": 6})
    model = client.train(name, ring, candidates=["linear"])
    request = {"leads": [1], "climate_steps": 0, "regions": [{"name": "calm", "spectrum": {"1": [0, 2]}}]}
    assert model.report(ring.to_pandas(), **request).info["rows"] == model.report(ring, **request).info["rows"]


def test_giving_up_leaves_a_job_running_until_it_is_cancelled(client, circle_model, circle):
    job = circle_model.start_rollout(circle, 10**9, stride=10**8)
    try:
        with pytest.raises(TimeoutError, match=job.id):
            job.wait(timeout=0.05)
        assert not job.refresh().done
    finally:
        job.cancel()
    with pytest.raises(JobFailed, match="cancelled"):
        job.wait()


def test_an_interrupt_cancels_the_job_that_a_call_was_waiting_for(client, circle_model, circle, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    job = circle_model.start_rollout(circle, 10**9, stride=10**8)
    monkeypatch.setattr(job, "wait", interrupted)
    with pytest.raises(KeyboardInterrupt):
        job.see_through()
    until(lambda: client.job(job.id).state == "cancelled", "the job to be cancelled")


@pytest.mark.parametrize(
    ("typed", "body", "others"),
    [
        (options.ReadOptions, "Upload", {"file", "name", "preview"}),
        (options.SimulationOptions, "SimulationBody", {"system", "samples", "dt"}),
        (options.ReportOptions, "ReportBody", {"dataset"}),
    ],
)
def test_the_typed_options_are_the_services_fields(service, typed, body, others):
    fields = service.get("/openapi.json")["components"]["schemas"][body]["properties"]
    assert set(typed.__annotations__) == set(fields) - others


def test_the_typed_options_cover_trainings_and_rollouts(service):
    schemas = service.get("/openapi.json")["components"]["schemas"]
    assert set(schemas["Training"]["properties"]) - set(options.TrainingOptions.__annotations__) == {
        "model",
        "dataset",
        "reference",
    }
    from_the_history = {"history", "dataset", "continue_from", "variables", "forcings", "forcing_from", "steps"}
    assert set(schemas["RolloutBody"]["properties"]) - set(models.RolloutOptions.__annotations__) == from_the_history
