import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chaoscast_emulators import Artifact, InputError, Trajectories
from chaoscast_emulators.data.forcing import Ramp, Schedule
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.season import harmonics, years
from chaoscast_emulators.training.windows import Windows
from chaoscast_emulators.transforms.sharing import Sharing

quick = settings(max_examples=60, derandomize=True, deadline=None)
masks = st.lists(st.booleans(), min_size=12, max_size=60).filter(any).map(np.array)


def counting(length):
    return Trajectories.of(np.arange(length), np.arange(length) * 10.0, dt=0.5)


@quick
@given(masks, st.integers(1, 4))
def test_no_step_spans_a_cut_and_every_row_keeps_its_time(mask, lead):
    data = counting(len(mask)).keep(mask).thinned(lead)
    values = data.states[:, 0].astype(int)
    assert sorted(values) == list(np.flatnonzero(mask))
    np.testing.assert_allclose(data.times(), values * 0.5)
    rows = data.starts(1)
    assert sorted(values[rows]) == [row for row in range(len(mask) - lead) if mask[row : row + lead + 1].all()]
    assert (values[rows + 1] - values[rows] == lead).all()
    np.testing.assert_allclose(data.forcing[rows, 0], 10 * (values[rows] + (lead - 1) / 2))


def test_a_window_lists_the_present_row_first_and_stays_in_its_fragment():
    windows = Windows(counting(12).keep(np.arange(12) != 5), np.array([0, 2]))
    assert windows.inputs(windows.rows)[:, 0].tolist() == [2, 3, 8, 9, 10]
    assert windows.inputs(windows.rows[:1]).tolist() == [[2, 20, 0, 0]]


def test_any_column_can_take_either_role():
    data = Trajectories.of([[1, 2], [3, 4]], [5, 6], variables=["a", "b"], forcings=["u"]).pick(["u"], ["a"])
    assert (data.states.tolist(), data.forcing.tolist()) == ([[5], [6]], [[1], [3]])
    with pytest.raises(InputError, match="no 'q'; the choices are u, a"):
        data.pick(["q"])


def test_part_of_a_ring_is_no_ring():
    ring = Trajectories.of(np.eye(4), layout="ring")
    assert (ring.pick().schema.layout, ring.pick(["x0", "x1"]).schema.layout) == ("ring", "sites")


def test_per_site_makes_a_fragment_of_each_site_and_trajectory():
    _, sites = Sharing().fit(Trajectories.of(np.arange(12).reshape(2, 3, 2)), None)
    assert [sites.states[rows, 0].tolist() for rows in sites.fragments()] == [
        [0, 2, 4],
        [6, 8, 10],
        [1, 3, 5],
        [7, 9, 11],
    ]


@quick
@given(st.integers(0, 7))
def test_a_schedule_is_the_same_however_it_is_cut(cut):
    forcings = {"a": Ramp(ramp=(0, 4)), "b": Ramp(ramp=(1, 1), past=[7, 8]), "c": 2.0}
    schedule = Schedule(["a", "b", "c"], forcings, history=3, steps=4)
    rows = np.vstack([schedule.rows(0, cut), schedule.rows(cut, 7)])
    assert rows.T.tolist() == [[0, 0, 0, 1, 2, 3, 4], [7, 8, 1, 1, 1, 1, 1], [2] * 7]


@pytest.mark.parametrize(
    ("unit", "origin", "time"), [("months", "1990-02-15", 14), ("days", "2001-01-01", 91), ("seconds", "1987-04-01", 0)]
)
def test_april_is_a_quarter_of_the_year_in_every_unit(unit, origin, time):
    schema = Schema(variables=["x"], time_unit=unit, origin=origin)
    np.testing.assert_allclose(harmonics(years(schema, np.array([time])), 1), [[1, 0]], atol=0.03)


def test_an_artifact_has_one_spelling_and_damage_is_refused():
    arrays = {"a": np.arange(6.0).reshape(2, 3).T, "b": np.empty((0, 2), np.float32)}
    content = Artifact({"x": 1, "y": 2}, arrays).to_bytes()
    assert content == Artifact({"y": 2, "x": 1}, dict(reversed(arrays.items()))).to_bytes()
    np.testing.assert_array_equal(Artifact.from_bytes(content).arrays["a"], arrays["a"])
    with pytest.raises(InputError, match="damaged"):
        Artifact.from_bytes(content[:-3])
    with pytest.raises(InputError, match="has format 9"):
        Artifact.from_bytes(content.replace(b'"format": 1', b'"format": 9'))


@pytest.mark.parametrize(
    ("states", "forcing"),
    [((50, 3), (2, 50)), ((50, 3), (1, 50)), ((50, 3), (100,)), ((2, 50, 3), (50, 2)), ((50,), ())],
)
def test_a_forcing_of_another_shape_is_refused(states, forcing):
    with pytest.raises(InputError, match="forcing: its shape"):
        Trajectories.of(np.zeros(states), np.zeros(forcing))


@pytest.mark.parametrize("shape", [(2, 5), (2, 5, 1), (10,), (10, 1)])
def test_the_forcing_of_several_runs(shape):
    assert Trajectories.of(np.zeros((2, 5, 3)), np.arange(10).reshape(shape)).forcing[:, 0].tolist() == [*range(10)]


@pytest.mark.parametrize(
    "values", [[1j, 2], np.ma.masked_equal([1, 2], 2), np.arange(2).astype("M8[D]"), ["a", "b"], [[1], [2, 3]]]
)
def test_what_is_not_real_numbers_is_refused(values):
    with pytest.raises(InputError, match="states: "):
        Trajectories.of(values)
    with pytest.raises(InputError, match="forcing: "):
        Trajectories.of([1, 2], values)
