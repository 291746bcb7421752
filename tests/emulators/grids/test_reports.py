import io

import numpy as np
import pandas as pd
import pytest

from chaoscast_emulators import InputError
from chaoscast_emulators.data.regions import Region
from chaoscast_emulators.reports import figures
from chaoscast_emulators.reports.report import Report, ReportRequest, make_report
from chaoscast_emulators.selection.plan import Plan
from chaoscast_emulators.selection.split import usable
from tests.emulators.grids.cases import GRIDS, LAT, LON, coupled, curvilinear, field, fitted, uploaded

EAST = {"name": "east", "area": {"latitude": [-10, 50], "lon": [-100, 10]}}


def report_of(model, data, training=None, **request):
    return make_report(model, data, ReportRequest(**{"leads": [1], "climate_steps": 0} | request), training)


def area_mean(values):
    return values.weighted(np.cos(np.deg2rad(values.lat))).mean(["lat", "lon"])


def cells_in(data, **region):
    schema = uploaded(data).schema
    return [
        name for name, held in zip(schema.variables, Region(name="a", **region).columns(schema), strict=True) if held
    ]


@pytest.mark.parametrize(
    ("data", "region", "cells"),
    [
        (field(lon=[-170.0, -120, 100, 170]), {"area": {"lon": [170, 190]}}, ["t_-170", "t_170"]),
        (field(lon=LON), {"area": {"longitude": [260, 0]}}, ["t_0", "t_270"]),
        (field(lon=LON), {"area": {"lon": [-180, 180]}}, ["t_0", "t_90", "t_180", "t_270"]),
        (field(lat=np.float32([0.3, 0.2, 0.1])), {"area": {"lat": [0.3, 0.2]}}, ["t_0.3", "t_0.2"]),
        (field(y=2, x=3), {"area": {"x": [2, None]}}, ["t_0_2", "t_1_2"]),
        (curvilinear(), {"area": {"lat": [0, 20], "lon": [170, 195]}}, ["t_0_1", "t_0_2"]),
        (coupled(), {"area": {"level": [500, 500], "lat": [20, 20], "lon": [0, 0]}}, ["wind_500_20_0"]),
        (field(z=2, y=2, x=2), {"mask": [[False, True], [0, 0]]}, ["t_0_0_1", "t_1_0_1"]),
        (
            field(lat=[0, 10], lon=[90, 270]),
            {"mask": {"axes": {"lon": [-90, 90], "lat": [10, 0]}, "values": [0, 1, 0, 0]}},
            ["t_0_270"],
        ),
    ],
)
def test_the_cells_of_an_area_or_a_mask(data, region, cells):
    assert cells_in(data, **region) == cells


@pytest.mark.parametrize(
    ("region", "cause"),
    [
        ({"area": {"depth": [0, 1]}}, "there is no axis 'depth'; the choices are lat, lon"),
        ({"area": {"lat": [60, 70]}}, "holds no cell that has values. 't' has lat from -40 to 50, lon from 0 to 270"),
        ({"mask": [[1, 0]] * 4}, r"the mask has the shape \(4, 2\), and the axes lat, lon have \(4, 4\)"),
        ({"mask": {"axes": {"lat": [1, 2, 3, 4]}, "values": [1] * 4}}, "another grid: its lat has 4 points from 1"),
        ({"mask": [[0.5]]}, "lists of true and false"),
    ],
)
def test_a_region_that_does_not_fit_is_refused(region, cause):
    with pytest.raises(ValueError, match=cause):
        cells_in(field(lat=LAT, lon=LON), **region)


def test_errors_are_weighted_by_area_and_in_the_variables_unit_whatever_the_datasets_order():
    given = (3 * field(200, lat=LAT, lon=LON) + 280).where(lambda t: t.lat + t.lon != 20)
    data = uploaded(given)
    model = fitted(data)
    standard = model.hindcast(model.standardise(data), np.arange(199), 1).at(1)[0]
    error = given[1:].copy(data=data.schema.domain.gridded[0].unstack(model.scaling.restore(standard))) - given[1:]
    turned = uploaded(given[:, ::-1].transpose("time", "lon", "lat"))
    mask = ((given.lon % 270 == 0) & (given.lat >= -10))[:, ::-1].values.tolist()
    report = report_of(model, turned, regions=[EAST, {"name": "masked", "mask": mask}])
    whole, east, masked = report.findings.variable_rows
    inside = error.sel(lat=slice(-10, 50), lon=[0, 270])
    assert (east.variable, east.model_copy(update={"region": "masked"})) == ("t", masked)
    assert whole.rmse == pytest.approx(float(np.sqrt(area_mean(error**2).mean())))
    assert east.rmse == pytest.approx(float(np.sqrt(area_mean(inside**2).mean())))
    index = report.findings.index_rows[0]
    assert (index.region, index.rmse) == ("east", pytest.approx(float(np.sqrt((area_mean(inside) ** 2).mean()))))
    cells = pd.read_csv(io.BytesIO(Report.from_bytes(report.to_bytes()).csv("cells"))).set_index(["lat", "lon"])
    np.testing.assert_allclose(cells.rmse.to_xarray(), np.sqrt((error**2).mean("time")), rtol=1e-5)


def test_the_seasons_count_as_no_skill_and_the_baselines_meet_their_closed_forms():
    noise = field(2400, lat=LAT, lon=LON[:2])
    data = uploaded(noise + 20 * np.sin(2 * np.pi * noise.time.dt.month / 12))
    model = fitted(data, transforms=[{"kind": "anomalies"}])
    report = report_of(model, data, data, leads=[1, 40], regions=[])
    near, far = report.findings.variable_rows
    rates = noise[0].copy(data=np.linspace(0.2, 0.9, 8).reshape(4, 2))
    variance = float(area_mean(1 / (1 - rates**2)))
    assert report.findings.climatology == "seasonal"
    assert near.climatology_rmse == pytest.approx(np.sqrt(variance), rel=0.05)
    assert near.damped_persistence_rmse == pytest.approx(1, rel=0.03)
    assert near.correlation == pytest.approx(np.sqrt(1 - 1 / variance), abs=0.03)
    assert abs(far.correlation) < 0.15


def test_an_area_that_was_held_out_is_scored_by_a_shared_model_and_refused_for_a_joint_one():
    data = uploaded(field(lat=LAT, lon=LON))
    seen = usable(data, Plan(exclude=[EAST]))
    rows = report_of(fitted(seen, shared=True), data, seen).findings.rows
    assert [(row.region, row.training_samples) for row in rows[1:]] == [("trained cells", 80), ("held-out cells", 0)]
    with pytest.raises(InputError, match=r"forecasts none of its cells.*a shared model or a cnn"):
        report_of(fitted(seen), data, seen, regions=[EAST])


@pytest.mark.parametrize("kind", GRIDS)
def test_the_default_areas_share_out_the_cells(kind):
    data = uploaded(GRIDS[kind]())
    regions = report_of(fitted(data), data).findings.regions
    first = data.schema.domain.gridded[0].columns
    assert len(regions) > 1
    assert (sum(region.columns(data.schema)[first] for region in regions) == 1).all()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["line", "two masks and an index"])
def test_every_figure_and_table_of_a_grid_is_made(kind):
    data = uploaded(GRIDS[kind]())
    report = report_of(fitted(data), data, data, leads=[1, 2], climate_steps=100)
    assert {"skill_maps", "forecast_maps", "indices", "climate_maps"} <= {*report.figures}
    pictures = [figures.draw_dataset(data), *(figures.render(report, name) for name in report.figures)]
    assert all(picture.startswith(b"\x89PNG") for picture in pictures)
    assert all(report.csv(name).count(b"\n") > 1 for name in report.tables)


def test_a_basin_across_the_date_line_is_drawn_in_one_piece():
    from chaoscast_maps.drawing import colours_for
    from chaoscast_maps.figures import Maps, draw_maps

    given = uploaded(field(lat=[10.0, 0], lon=[-170.0, -160, 170, 180])).to_xarray().t[0]
    figure, _ = draw_maps([[Maps({"": given}, colours_for([given]), "")]])
    assert figure.axes[0].get_xlim() == (165, 205)
    np.testing.assert_array_equal(figure.axes[0].collections[0].get_array(), given[::-1, [2, 3, 0, 1]])
