import numpy as np
import pandas as pd
import xarray as xr

from chaoscast_emulators.data.readers import ReadOptions
from chaoscast_emulators.data.readers.preview import preview


def previewed(tmp_path, text, **options):
    (path := tmp_path / "a.csv").write_text(text)
    return preview([path], [path.name], ReadOptions(**options))


def roles(found):
    return {column.name: column.role for column in found.columns}


def test_a_preview_has_the_roles_the_first_values_and_what_would_be_stored(tmp_path):
    text = "# a tank\ndate,level [m],rain,note\n2001-01-01,1.5,0,dry\n2001-01-02,2,3,wet\n2001-01-03,4,1,\n"
    found = previewed(tmp_path, text, forcings=["rain"])
    assert roles(found) == {"date": "time", "level": "variable", "rain": "forcing", "note": None}
    assert [column.first_values for column in found.columns[1::2]] == [["1.5", "2", "4"], ["dry", "wet", None]]
    assert (found.columns[1].unit, found.first_row, found.refusal) == ("m", "line 3", None)
    assert (found.dataset.samples, found.dataset.last_time) == (3, "2001-01-03")


def test_a_refusal_keeps_the_table_and_the_roles_found_so_far(tmp_path):
    found = previewed(tmp_path, "date,level\n01/03/2001,1\n02/03/2001,5\n03/03/2001,2\n")
    assert ("date_format" in found.refusal, found.dataset) == (True, None)
    assert roles(found) == {"date": "time", "level": "variable"}
    assert not (found := previewed(tmp_path, "a,b\n1,2\n")).columns
    assert "at least 2" in found.refusal


def test_a_gridded_variable_is_one_column(tmp_path):
    values = np.random.default_rng(0).normal(size=(5, 2, 3))
    axes = {"time": pd.date_range("2001", periods=5), "lat": [0.0, 5], "lon": [0.0, 5, 10]}
    data = xr.Dataset({"sst": (tuple(axes), values), "co2": ("time", np.arange(5.0) ** 2)}, axes)
    data.to_netcdf(path := tmp_path / "a.nc")
    found = preview([path], ["a.nc"], ReadOptions(forcings=["co2"]))
    assert roles(found) == {"time": "time", "sst": "variable", "co2": "forcing"}
    assert {column.name: column.cells for column in found.columns}["sst"] == 6
