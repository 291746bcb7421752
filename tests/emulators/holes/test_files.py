"""Files keep what was measured."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from chaoscast_emulators import InputError, Trajectories
from chaoscast_emulators.data.placement import Placement
from chaoscast_emulators.data.readers import ReadOptions, read
from chaoscast_emulators.data.writers import write_trajectories

NAN = np.nan


@pytest.fixture
def of_text(tmp_path):
    def reading(*texts, **options):
        paths = [tmp_path / f"{at}.csv" for at in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return read(paths, options=ReadOptions(**options))

    return reading


def test_empty_cells_are_kept_with_their_rows(of_text):
    data = of_text("t,a,b\n0,,\n1,1,\n2,2,-999\n3,,\n4,4,8\n6,5,9\n7,6,7\n8,,\n", missing="-999")
    np.testing.assert_array_equal(data.states, [[1, NAN], [2, NAN], [NAN, NAN], [4, 8], [5, 9], [6, 7]])
    assert (data.times().tolist(), data.schema.dt, data.missing_values) == ([1, 2, 3, 4, 6, 7], 1, 4)
    assert "nothing was filled in" in data.notes[-1]
    assert data.complete().lengths.tolist() == [1, 2]


def test_wholly_empty_rows_only_split_a_complete_table(of_text):
    text = "t,a\n0,1\n1,2\n2,\n3,4\n4,5\n"
    assert (type(of_text(text)), of_text(text).lengths.tolist()) == (Trajectories, [2, 2])
    np.testing.assert_array_equal(of_text(text, keep_empty=True).states[:, 0], [1, 2, NAN, 4, 5])


def test_a_named_column_may_be_wholly_empty_if_holes_are_kept(of_text):
    data = of_text("t,a,b\n0,1.5,\n1,2.5,\n2,0.5,\n", variables="a,b", keep_empty=True)
    assert (data.schema.variables, data.missing_values) == (("a", "b"), 3)


@pytest.mark.parametrize(
    ("times", "dt"),
    [
        ([0, 1, 2, 3.1, 4, 5], 1),
        ([0, 1, 2, 2.2, 3, 4, 5], 1),
        ([0, 5, 10, 15, 21, 26, 31, 36], 5),
        ([*range(20), *range(20, 100, 5)], 1),
        ([0, 0.3, 1.7, 2.84, 3.1, 5.9], 1.1),
    ],
)
def test_uneven_times_are_kept_and_named(of_text, times, dt):
    data = of_text("time,a\n" + "".join(f"{time},{np.sin(time)}\n" for time in times))
    assert (data.times().tolist(), data.schema.dt) == (times, dt)
    assert "uneven" in data.notes[0]


def test_uneven_times_take_another_step_but_not_another_unit(of_text):
    text = "time,a\n0,1\n0.3,2\n1.7,1\n2.84,3\n3.1,2\n"
    assert of_text(text, dt=0.25).schema.dt == 0.25
    with pytest.raises(InputError, match="dt: it is 3600"):
        of_text(text, dt=3600)


@pytest.mark.parametrize("format", ["csv", "parquet", "netcdf"])
def test_a_download_reads_back_as_it_was_measured(of_text, tmp_path, format):
    dates = pd.Timestamp("2024-03-01") + pd.to_timedelta([0, 61, 200, 245, 410, 433], "s")
    data = of_text(
        pd.DataFrame({"date": dates, "a": [1, NAN, 3, 4, 5, 6], "b": [NAN, 2, 1, 2, 1, 3]}).to_csv(index=False)
    )
    (path := tmp_path / "again").write_bytes(b"".join(write_trajectories(format, data)))
    again = read(path)
    np.testing.assert_array_equal(again.states, data.states)
    assert (again.times().tolist(), again.schema) == (data.times().tolist(), data.schema)


def test_files_of_one_record_join_whatever_they_lack(of_text):
    data = of_text(
        "date,a,b\n2024-01-01,1,2\n2024-01-02,2,1\n", "date,a,b\n2024-01-04,,3\n2024-01-05,4,5\n2024-01-06,5,4\n"
    )
    assert (data.times().tolist(), data.lengths.tolist(), data.missing_values) == ([0, 1, 3, 4, 5], [5], 1)


@pytest.mark.parametrize("seed", range(3))
def test_values_move_to_the_nearest_step_along_a_path(seed):
    times = np.sort(np.random.default_rng(seed).uniform(5, 25, 150))
    placement = Placement.of(times, np.array([0, 60, 150]), 0.1)
    steps = np.concatenate(
        [start + 0.1 * np.arange(n) for start, n in zip(placement.start_times, np.diff(placement.bounds), strict=True)]
    )
    assert np.abs(steps[placement.nearest] - times).max() <= 0.05 + 1e-9
    table = placement.table(np.sin(times)[:, None] + 1, np.sin(steps)[:, None])
    assert table[placement.nearest, 0] == pytest.approx(np.sin(steps[placement.nearest]) + 1, abs=1e-3)


def matlab(tmp_path, arrays, **options):
    savemat(path := tmp_path / "run.mat", arrays, do_compression=True)
    return read(path, options=ReadOptions(**options))


def test_matlab_vectors_matrices_and_structs(tmp_path):
    t, y = np.arange(500) / 4, np.random.default_rng(0).normal(size=(500, 3))
    data = matlab(
        tmp_path, {"t": t, "y": y[:, :2].T, "rig": {"u": y[:, 2:], "who": "me"}, "Ts": 0.25}, forcings="rig.u"
    )
    assert (data.schema.columns, data.schema.dt) == (("y_1", "y_2", "rig.u"), 0.25)
    assert np.array_equal(np.hstack([data.states, data.forcing]), y)


def test_matlab_records_of_two_lengths_must_be_named(tmp_path):
    arrays = {"yEst": np.sin(np.arange(90)), "yVal": np.cos(np.arange(40))}
    with pytest.raises(InputError, match=r"yEst \(90 rows\), yVal \(40 rows\)"):
        matlab(tmp_path, arrays)
    assert np.array_equal(matlab(tmp_path, arrays, variables="yVal").states[:, 0], arrays["yVal"])


def test_matlab_files_are_measured_before_they_are_unpacked(tmp_path):
    savemat(path := tmp_path / "big.mat", {"run": {"y": np.zeros(200_000)}}, do_compression=True)
    with pytest.raises(InputError, match="expands past"):
        read(path, max_bytes=10**6)
    path.write_bytes(b"MATLAB 7.3 MAT-file".ljust(512))
    with pytest.raises(InputError, match="-v7"):
        read(path)
