import io

import numpy as np
import pandas as pd
import pytest
import xarray

from tests.api.support import refusal


@pytest.fixture(scope="module")
def gappy(service):
    times = [0, 1, 2, 3, 7, 8, 9]
    content = "t,x\n" + "".join(f"{time},{time / 3}\n" for time in times)
    return service.upload("C:\\runs\\größe 1.csv", content.encode(), time="t")


def test_a_dataset_is_described_and_listed(service, tank_data, tank):
    found = service.get(f"/v1/datasets/{tank_data}")
    expected = {"variables": ["level"], "forcings": ["rain"], "dt": 1, "time_unit": "months", "samples": len(tank)}
    assert expected.items() <= found.items()
    assert "place" not in found
    assert found in service.get("/v1/datasets", limit=1000)["items"]


def test_every_format_gives_back_the_numbers(service, tank_data, tank, tmp_path):
    def download(form):
        return io.BytesIO(service.call("GET", f"/v1/datasets/{tank_data}/data", params={"format": form}).content)

    assert np.array_equal(np.load(download("npy")), tank[["level"]])
    (tmp_path / "tank.nc").write_bytes(download("netcdf").read())
    for table in (
        pd.read_csv(download("csv")),
        pd.read_parquet(download("parquet")),
        xarray.load_dataset(tmp_path / "tank.nc"),
    ):
        assert all(np.array_equal(np.ravel(table[name]), tank[name]) for name in ("level", "rain"))


def test_a_range_keeps_its_times_and_fragments(service, gappy):
    answer = service.call("GET", f"/v1/datasets/{gappy}/data", params={"format": "csv", "start": 2, "stop": -1})
    table = pd.read_csv(io.BytesIO(answer.content))
    assert (table["time"].tolist(), table["trajectory"].nunique()) == ([2, 3, 7, 8], 2)
    assert answer.headers["content-disposition"] == "attachment; filename*=UTF-8''gr%C3%B6%C3%9Fe%201.csv"
    rows = service.get(f"/v1/datasets/{gappy}/rows", start=1, step=2)
    assert (rows["times"], rows["fragment"]) == ([1, 3, 8], [0, 0, 1])
    assert (rows["states"], rows["forcing"]) == ([[1 / 3], [1], [8 / 3]], [[], [], []])
    assert "none of the dataset's 7 rows" in refusal(service.http.get(f"/v1/datasets/{gappy}/rows?start=7"), 422)


def test_rows_of_a_dated_record_have_dates(service, tank_data, tank):
    assert service.get(f"/v1/datasets/{tank_data}/rows", start=-2)["times"] == tank["date"][-2:].tolist()


def test_a_large_file_goes_up_and_streams_back(service):
    states = np.random.default_rng(0).normal(size=(200_000, 3))
    np.save(content := io.BytesIO(), states)
    dataset = service.upload("large.npy", content.getvalue())
    answer = service.call("GET", f"/v1/datasets/{dataset}/data")
    assert answer.headers["transfer-encoding"] == "chunked"
    assert np.array_equal(np.load(io.BytesIO(answer.content)), states)
    for step in (7, 190_000):
        assert service.get(f"/v1/datasets/{dataset}/rows", start=5, step=step)["states"] == states[5::step].tolist()
    assert service.http.delete(f"/v1/datasets/{dataset}").status_code == 204
    refusal(service.http.get(f"/v1/datasets/{dataset}/data"), 404)


def test_a_bad_upload_is_refused_before_it_is_a_job(api):
    def upload(content=b"x\n1\n", **fields):
        return refusal(api.http.post("/v1/datasets", files={"file": ("a.csv", content)}, data=fields), 422)

    assert upload(b"") == "file: it is empty."
    assert upload(dt="-1").startswith("dt: ")
    assert upload(varaibles="x") == "varaibles: there is no such field."
    assert upload(time=["year", "month"], variables=["x", "y"]) == "time: give this field only once."
    assert "more than once" in upload(variables="x", time="x")
    assert refusal(api.http.post("/v1/datasets", data={"file": "data.csv"}), 422).startswith("file[0]: ")
    two = [("file", (name, b"x\n1\n2\n")) for name in ("a.csv", "b.csv")]
    assert refusal(api.http.post("/v1/models/m/versions", files=two), 422) == "file: give only one."
    assert api.http.get("/v1/jobs").json()["items"] == []


def test_training_data_cannot_be_deleted(service, lorenz, lorenz_data):
    assert "training data" in refusal(service.http.delete(f"/v1/datasets/{lorenz_data}"), 409)
