import io

import pandas as pd
import pytest

from tests.api.support import PRESENT, refusal


@pytest.fixture(scope="module")
def report(service, lorenz, lorenz_data):
    body = {"leads": [1, 5], "regions": [{"name": "right", "box": {"x": [0, None]}}], "climate_steps": 0}
    return service.result(service.submit(f"/v1/models/{lorenz}/reports", dataset=lorenz_data, **body))["report"]


def test_json_and_csv_hold_the_same_rows(service, report, lorenz_data):
    document = service.get(f"/v1/reports/{report}")
    table = pd.read_csv(io.BytesIO(service.call("GET", f"/v1/reports/{report}?format=csv").content))
    assert {(row["region"], row["lead"]) for row in document["rows"]} == {
        ("all", 1),
        ("all", 5),
        ("right", 1),
        ("right", 5),
    }
    assert table["rmse"].tolist() == pytest.approx([row["rmse"] for row in document["rows"]], rel=1e-9)
    assert (document["id"], document["dataset"]) == (report, lorenz_data)
    for name in document["tables"]:
        assert len(pd.read_csv(io.BytesIO(service.call("GET", f"/v1/reports/{report}/tables/{name}").content)))
    assert "it has errors" in refusal(service.http.get(f"/v1/reports/{report}/tables/none"), 404)


def test_figures_come_as_png_and_svg(service, report, lorenz, tank_data):
    for path in (f"/v1/reports/{report}/figures/skill", f"/v1/models/{lorenz}/figure"):
        assert service.call("GET", path).content.startswith(b"\x89PNG")
    forecast = service.call("POST", f"/v1/models/{lorenz}/forecast?format=png", json={"history": PRESENT, "steps": 50})
    assert forecast.content.startswith(b"\x89PNG")
    drawn = service.call("GET", f"/v1/datasets/{tank_data}/figure?format=svg")
    assert (drawn.headers["content-type"], "<svg" in drawn.text) == ("image/svg+xml", True)
    assert drawn.headers["content-security-policy"].startswith("default-src 'none'")
    refusal(service.http.get(f"/v1/reports/{report}/figures/none"), 404)


def test_what_a_report_cannot_do_is_refused_at_submission(service, lorenz, lorenz_data, tank_data):
    path = f"/v1/models/{lorenz}/reports"
    assert "the model needs x, y, z" in refusal(service.http.post(path, json={"dataset": tank_data}), 422)
    regions = [{"name": "r", "box": {"w": [0, 1]}}]
    assert "'w'" in refusal(service.http.post(path, json={"dataset": lorenz_data, "regions": regions}), 422)


def test_reports_are_listed_by_model_and_deleted(service, tank_model, tank_data):
    def listed(model):
        return [each["id"] for each in service.get("/v1/reports", model=model)["items"]]

    job = service.submit(f"/v1/models/{tank_model}/reports", dataset=tank_data, leads=[1], climate_steps=0)
    report, name = service.result(job)["report"], tank_model.partition("@")[0]
    assert listed(tank_model) == listed(name) == listed(f"{name}@latest") == [report]
    assert listed("nobody") == listed(f"{name}@2") == []
    assert service.http.delete(f"/v1/reports/{report}").status_code == 204
    refusal(service.http.get(f"/v1/reports/{report}"), 404)
