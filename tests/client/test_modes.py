import numpy as np
import pytest
import xarray as xr

from chaoscast import Refused
from tests.emulators.reduced.fields import AXES, eofs, waves


def test_a_rotation_has_its_period(circle_model):
    found = circle_model.modes()
    assert found.to_pandas().loc[1, "period"] == pytest.approx(2 * np.pi / 0.7)
    assert list(found.to_xarray()) == ["east", "east_quadrature", "north", "north_quadrature"]
    with pytest.raises(Refused, match="no such modes"):
        circle_model.modes(kind="eof")


def test_the_command_lists_saves_and_maps_the_modes_of_a_grid(client, name, run, tmp_path):
    field = xr.DataArray(waves(80), {"time": np.arange(80.0)} | AXES, name="t", attrs={"units": "K"})
    client.train(name, field.where(field.lat < 80), candidates=[{"family": "inverse", "transforms": [eofs(4)]}])
    assert "20.9" in run("models", "modes", name, "--output", "modes.nc", "--plot", "modes.png").out
    saved = xr.load_dataset(tmp_path / "modes.nc")
    np.testing.assert_allclose(np.sort(saved.period), 2 * np.pi / np.array([0.7, 0.3]))
    assert (saved.t.dims, saved.t.units, bool(saved.t[:, -1].isnull().all())) == (("mode", "lat", "lon"), "K", True)
    assert (tmp_path / "modes.png").read_bytes().startswith(b"\x89PNG")
    assert sum(run("models", "modes", name, "--kind", "eof", "--json").json["variance_shares"]) == pytest.approx(1)
