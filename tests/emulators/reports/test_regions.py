import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chaoscast_emulators.data.regions import Region
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.linear import LinearSpec
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.reports.partition import partition
from tests.emulators.reports.cases import autoregression, exact_linear, lorenz, report_on, rows_of


def test_a_box_holds_its_lower_edge_only():
    data = Trajectories.of([0, 1, 2, 3])
    assert Region(name="a", box={"x0": (1, 3)}).holds(data).tolist() == [False, True, True, False]


def test_a_spectral_box_is_the_same_states_in_data_and_training():
    data = Trajectories.of(3 + 2 * autoregression(0.5, 500, width=8), layout="ring")
    amplitudes = np.abs(np.fft.rfft((data.states - data.states.mean()) / data.states.std()))
    inside = (amplitudes[:, 1] < 3) & (amplitudes[:, 4] >= 1)
    training = data.keep(~inside)
    region = {"name": "square", "spectrum": {"1": [0, 3], "4": [1, None]}}
    report = report_on(Emulator.fit(LinearSpec(), training), data, training, leads=[1], regions=[region])
    row = rows_of(report)["square", 1]
    assert (row["count"], row["training_samples"]) == (inside[:-1].sum(), 0)
    assert report.findings.plane == (1, 4)


def test_a_ring_is_split_by_its_least_correlated_waves():
    rng = np.random.default_rng(0)
    first, second = rng.random((2, 2000))
    heights = {1: first + second, 2: first, 3: 2 * first + second, 5: second}
    angles = 2 * np.pi * np.arange(12) / 12 + rng.random((2000, 1))
    data = Trajectories.of(sum(height[:, None] * np.cos(k * angles) for k, height in heights.items()), layout="ring")
    assert [list(region.spectrum) for region in partition(data, data.schema)] == [[2, 5]] * 4


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    width=st.integers(1, 6),
    layout=st.sampled_from(["vector", "ring"]),
    scale=st.sampled_from([1e-12, 1, 1e15]),
    offset=st.sampled_from([0, 1e6]),
    binary=st.booleans(),
)
def test_automatic_regions_hold_each_row_once(width, layout, scale, offset, binary):
    values = autoregression(0.5, 400, width)
    data = Trajectories.of(((values > 1 if binary else values) + offset) * scale, layout=layout)
    regions = partition(data, data.schema)
    assert len(regions) > 1
    assert (sum(region.holds(data).astype(int) for region in regions) == 1).all()


def test_a_varying_forcing_gets_regions_of_its_own():
    data = Trajectories.of(lorenz(3000).states, np.stack([np.linspace(7, 10, 3000), np.ones(3000)], axis=1))
    names = [region.name for region in partition(data, data.schema)]
    assert names[4:] == ["u0 < 8", "u0 8 to 9", "u0 ≥ 9"]


@pytest.mark.parametrize(
    ("request_", "reason"),
    [
        ({"regions": [{"name": "a", "box": {"w": [0, 1]}}]}, "region 'a': there is no 'w'"),
        ({"regions": [{"name": "a", "box": {"x": [1, 1]}}]}, "is empty"),
        ({"regions": [{"name": "a"}]}, "exactly one of"),
        ({"regions": [{"name": "a", "spectrum": {"1": [0, 1]}}]}, "layout ring"),
        ({"regions": [{"name": "a", "variables": ["z"]}]}, "among the forecast variables: there is no 'z'"),
        ({"regions": [{"name": "all", "variables": ["x"]}]}, "'all' is taken"),
        ({"regions": [{"name": "a", "variables": ["x"]}] * 2}, "more than once"),
        ({"variables": ["x"]}, "the model takes 2"),
        ({"variables": ["x", "w"]}, "there is no 'w'"),
        ({"forcings": ["z"]}, "the model takes 0"),
        ({"leads": [0]}, "greater than or equal to 1"),
        ({"plane": ["x", "w"]}, "plane: there is no 'w'"),
        ({"plane": [1, 2]}, "plane: a spectrum needs"),
        ({"sweep": {"forcing": "F", "values": [1]}, "climate_steps": 10}, "sweep.forcing: there is no 'F'"),
        ({"climate_steps": 15_000_000}, "climate_steps: at most"),
        ({"members": 5}, "not calibrated"),
        ({"freeze": [3]}, "has no neurons"),
    ],
)
def test_bad_requests_are_refused_with_the_reason(request_, reason):
    data = lorenz(3000)
    with pytest.raises(ValueError, match=reason):
        report_on(exact_linear(data.schema.picked(["x", "y"]), np.eye(2)), data, **request_)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_data_whose_squares_cannot_be_held_are_refused(size):
    data = Trajectories.of(size * autoregression(0.5, 100))
    with pytest.raises(ValueError, match=r"'x0' runs from .* Change its units"):
        report_on(exact_linear(data.schema, np.eye(1)), data)


@pytest.mark.parametrize(
    ("schema", "samples", "reason"),
    [
        ({"dt": 0.4}, 50, "step of 1 is not a whole number of the dataset's, of 0.4"),
        ({"dt": 2}, 50, "not a whole number"),
        ({"variables": ["other"]}, 50, "the model needs x0, and the dataset has other"),
        ({}, 5, "needs 5 unbroken rows and one more"),
    ],
)
def test_data_that_do_not_suit_the_model_are_refused(schema, samples, reason):
    model = Emulator.fit(LinearSpec(delays=5), Trajectories.of(autoregression(0.5, 100)))
    with pytest.raises(ValueError, match=reason):
        report_on(model, Trajectories.of(autoregression(0.5, samples), **schema))
