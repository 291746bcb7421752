import numpy as np
import pytest
import xarray as xr
from scipy import ndimage
from scipy.integrate import solve_ivp
from scipy.signal import lfilter

from chaoscast_emulators import Emulator, InputError
from chaoscast_emulators.data.grids import gridded
from chaoscast_emulators.reports.held_out import covering
from chaoscast_emulators.reports.report import ReportRequest, make_report
from chaoscast_emulators.selection.locality import Locality, affordable_cnn
from chaoscast_emulators.selection.plan import Plan
from chaoscast_emulators.selection.split import usable
from chaoscast_emulators.systems import Simulation, simulate
from tests.emulators.grids.cases import GRIDS, LAT, LON, coupled, field, fitted, uploaded

SMALL = {"family": "cnn", "channels": [5], "updates": 3}
HOLE = {"name": "hole", "area": {"y": [2, 4], "x": [3, 5]}}


def drifting(shape, rows=120):
    """Noise that is carried one cell along x in each step, and fades."""
    values = 0.2 * np.random.default_rng(0).normal(size=(rows, *shape))
    values[0] *= 3
    for row in range(1, rows):
        values[row] += 0.95 * np.roll(values[row - 1], 1, axis=-1)
    return values


@pytest.mark.parametrize("size", [2, 3])
def test_the_kernel_is_a_convolution_with_periodic_and_closed_edges_and_a_mask(size):
    values = drifting((4, 5), 20)
    values[:, 1, 2] = np.nan
    data = gridded({"u": values}, {"y": None, "x": None}, np.arange(20.0), periodic=["x"])
    model = fitted(data, **SMALL, kernel=size, activation="tanh", target="increment", position=False)
    standard, weights = model.standardise(data), model.weights
    (cells,) = data.schema.domain.gridded
    state = np.nan_to_num(cells.unstack(standard.states[7]))

    def convolved(channels, layer):
        padded = np.pad(np.pad(channels * cells.present, [(0, 0), (0, 0), (1, 1)], "wrap"), [(0, 0), (1, 1), (0, 0)])
        taps = weights[f"weights{layer}"].T.reshape(-1, len(channels), size, size)
        sums = [sum(ndimage.correlate(each, tap) for each, tap in zip(padded, unit, strict=True)) for unit in taps]
        return np.array(sums)[:, 1:-1, 1:-1] + weights[f"bias{layer}"][:, None, None]

    inputs = np.stack([state, np.full((4, 5), standard.forcing[7, 0]), cells.present])
    expected = state + convolved(np.tanh(convolved(inputs, 0)), 1)[0]
    np.testing.assert_allclose(
        model.hindcast(standard, np.array([7]), 1).at(1)[0][0], expected[cells.present], atol=1e-5
    )


@pytest.mark.parametrize("kind", [*[name for name in GRIDS if "index" not in name], "levels and a gridded forcing"])
def test_it_trains_on_the_same_errors_as_its_kernel_makes(kind, monkeypatch):
    from chaoscast_emulators.training import adam

    data = uploaded(GRIDS[kind]()) if kind in GRIDS else uploaded(coupled(), forcings="index,sst")
    trainees, descend = [], adam.descend
    monkeypatch.setattr(adam, "descend", lambda trainee, *rest: trainees.append(trainee) or descend(trainee, *rest))
    model = Emulator.from_artifact(
        fitted(data, **SMALL | {"updates": 1, "channels": [5, 3]}, dilation=2, delays=2, unroll=2).to_artifact()
    )
    states, truth = model.hindcast(model.standardise(data), np.arange(5, 9), 2).until(2)
    (trainee,) = trainees
    scale = np.zeros(data.width + 1)
    for columns, each in zip(trainee.mesh.columns, trainee._scale, strict=False):
        scale[columns] = each
    squares = (data.schema.domain.rms((states - truth) / scale[:-1]) ** 2).mean(axis=0)
    assert trainee.error(np.arange(5, 9)) == pytest.approx((squares / [1, 2]).mean(), rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(8, 10), (66, 70)])
def test_it_learns_a_drift_and_forecasts_it_in_an_area_that_it_never_saw(shape):
    values = drifting(shape, 120 if shape[0] < 10 else 12) + np.arange(shape[0])[:, None] / shape[0]
    data = gridded({"u": values}, {"y": None, "x": None}, periodic=["x"])
    seen = usable(data, Plan(exclude=[HOLE]))
    spec = {"channels": [8], "updates": 200, "learning_rate": 0.03, "batch_size": 1 if shape[0] > 10 else 8}
    model = fitted(seen, **SMALL | spec)
    report = make_report(model, data, ReportRequest(leads=[1], regions=[HOLE], climate_steps=0), seen)
    whole, hole = report.findings.variable_rows
    assert report.findings.rows[1].training_samples == 0
    assert whole.rmse < 0.27  # the noise is 0.2, and persistence has 0.9
    assert hole.rmse < 0.33


def test_the_mean_of_held_out_cells_is_interpolated():
    slope = np.add.outer(np.arange(8.0), 2 * np.arange(10))
    data = gridded({"u": slope + np.resize([1, -1], 20)[:, None, None]}, {"y": None, "x": None})
    model = covering(fitted(usable(data, Plan(exclude=[HOLE])), **SMALL), data.schema)
    assert model.schema.variables == data.schema.variables
    np.testing.assert_allclose(model.scaling.state_mean, slope.ravel(), atol=1e-4)


@pytest.mark.parametrize(
    ("data", "spec", "cause"),
    [
        (coupled(), {}, "every variable must lie on the grid"),
        (xr.merge([field(lat=LAT), field(name="q", lon=LON)]), {}, "must share an axis"),
        (field(lat=LAT), {"refit": True}, "refit: on a grid"),
    ],
)
def test_what_it_cannot_fit_is_refused(data, spec, cause):
    with pytest.raises(InputError, match=cause):
        fitted(uploaded(data), **SMALL | spec)


def test_the_ginzburg_landau_system_solves_its_equation_on_a_periodic_grid():
    run = simulate(Simulation(system="ginzburg_landau", samples=3, dt=0.25, parameters={"size": 8})).to_xarray()
    amplitude = (run.u + 1j * run.v).values

    def rates(_, flat):
        a = flat.reshape(8, 8)
        return (a + (1 + 1j) * ndimage.laplace(a, mode="wrap") - (1 - 1.2j) * abs(a) ** 2 * a).ravel()

    solved = solve_ivp(rates, (0, 0.5), amplitude[0].ravel(), rtol=1e-10, atol=1e-12).y[:, -1]
    assert (run.u.dims, run.attrs["periodic"]) == (("time", "y", "x"), "y:8,x:8")
    np.testing.assert_allclose(amplitude[2].ravel(), solved, atol=1e-6)


def test_the_default_search_proposes_it_only_where_a_local_law_promises_more():
    axes, rng = {"y": None, "x": None}, np.random.default_rng(1)
    carried = Locality.of(gridded({"u": drifting((8, 10))}, axes, periodic=["x"]))
    apart = Locality.of(gridded({"u": lfilter([0.2], [1, -0.95], rng.normal(size=(120, 8, 10)), axis=0)}, axes))
    assert (carried.directed, apart.even) == pytest.approx((0.2, 0.2), rel=0.03)
    assert [carried.promises(error) for error in (0.05, 0.2)] == [False, True]
    assert [apart.promises(error) for error in (0.2, 0.4)] == [False, True]
    small, large = (gridded({"u": np.zeros((2, size, size))}, axes).schema for size in (20, 200))
    assert [len(affordable_cnn(schema, 3000, 2, Plan().allowance, 1)) for schema in (small, large)] == [1, 0]
