"""What a forecast computes, and what it refuses."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from chaoscast_emulators import InputError, Trajectories
from chaoscast_emulators.forecasting.forecast import forecast_batch
from chaoscast_emulators.forecasting.request import BatchRequest, ForecastRequest
from tests.emulators.forecasting.models import (
    ask,
    attractor,
    calibrated,
    chaotic,
    explosive,
    forced,
    red_noise,
    shared,
    steps_of,
)
from tests.emulators.truth import driven


def test_the_forcing_on_a_row_drives_the_step_to_the_next():
    states, forcing = driven(60, seed=1)
    answer = ask(forced(), states[:10, None], 50, forcing={"u": forcing.tolist()})
    np.testing.assert_allclose(answer.states[:, 0], states[10:], atol=1e-6)


@pytest.mark.parametrize(("given", "listed"), [({"ramp": [0, 2]}, [0, 0, 0, 0.5, 1, 1.5, 2]), (1.5, [1.5] * 7)])
def test_ramps_and_constants_are_the_lists_that_they_stand_for(given, listed):
    states = lfilter([0, 1], [1, -1.2, 0.5], listed)
    answer = ask(forced(), states[:3, None], 4, forcing={"u": given})
    np.testing.assert_allclose(answer.states[:, 0], states[3:], atol=1e-6)


def test_times_follow_the_last_history_row():
    assert ask(forced(), [[0], [0]], 3, forcing={"u": 0}, time=10).times == [10.5, 11, 11.5]
    assert ask(forced(), [[0], [0]], 3, forcing={"u": 0}).times is None


def test_a_seasonal_model_follows_the_calendar():
    months = np.arange(140)
    states = lfilter([0, 1], [1, -0.5], np.sin(2 * np.pi * months / 12)) + 0.5**months
    data = Trajectories.of(states[:120], time_unit="months", origin="2000-01-01")
    emulator = calibrated(data, season=True)
    answer = ask(emulator, states[:125, None], 15, time="2010-05-01")
    np.testing.assert_allclose(answer.states[:, 0], states[125:], atol=1e-4)
    assert answer.times[:2] == ["2010-06-01", "2010-07-01"]
    with pytest.raises(InputError, match="time"):
        ask(emulator, states[:125, None], 15)


def test_a_shared_model_takes_any_sites_each_by_itself():
    history = red_noise(12, seed=1, sites=7)
    together, alone = ask(shared(), history, 5), ask(shared(), history[:, 3:4], 5, variables=["north"])
    np.testing.assert_array_equal(together.states[:, 3:4], alone.states)
    assert (len(together.variables), alone.variables) == (7, ("north",))


def test_named_columns_may_come_in_any_order():
    history = attractor()[1][:3]
    shuffled = ask(chaotic(), history[:, [2, 0, 1]], 5, variables=["x2", "x0", "x1"])
    np.testing.assert_array_equal(shuffled.states, ask(chaotic(), history, 5).states)


def test_a_batch_equals_its_single_forecasts():
    states, _ = driven(60, seed=1)
    histories = [states[:9, None], states[20:22, None], 40 * states[30:39, None], states[:30, None]]
    forcings, common = [{"u": 0}, {"u": 50}, {"u": 1}, {"u": -1}], {"members": 3, "seed": 4}
    batch = BatchRequest(histories=histories, forcing=forcings, times=[0, 1, 2, 3], steps=6, **common)
    for time, got in enumerate(forecast_batch(forced(), batch)):
        single = ask(forced(), histories[time], 6, forcing=forcings[time], time=time, **common)
        np.testing.assert_equal(vars(got), vars(single))


def test_a_blow_up_is_reported_while_still_finite():
    emulator = explosive()
    answer = ask(emulator, [[1.0]], 100)
    step = int(np.log(1000 * emulator.scaling.state_std[0]) / np.log(1.5)) + 1
    assert steps_of(answer.warnings)["diverged"] == step
    for table in answer.states, answer.lower, answer.upper:
        assert np.isfinite(table[:, 0]).tolist() == [row < step for row in range(1, 101)]
    assert answer.trusted_steps < step


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [1e150, -1.7e308])
def test_an_absurd_history_diverges_quietly(value):
    answer = ask(chaotic(), np.full((12, 3), value), 5, members=2)
    assert steps_of(answer.warnings) == {"unfamiliar_state": 0, "diverged": 1}
    assert answer.trusted_steps == 0


def test_an_uncalibrated_model_promises_nothing():
    bare, history = replace(chaotic(), trust=None), attractor()[1][:1]
    answer = ask(bare, history, 5)
    np.testing.assert_array_equal(answer.states, ask(chaotic(), history, 5).states)
    assert answer.trusted_steps == 0
    assert np.isnan(answer.lower).all()
    with pytest.raises(InputError, match="members"):
        ask(bare, history, 5, members=2)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"history": [[None], [np.nan]]}, "have no value"),
        ({"history": [[1], [1], [1], [2]], "times": [0, 0.5, 1, 100]}, "only 1 follow the last gap"),
        ({"history": [["1"], ["2"]]}, "must be a number"),
        ({"history": [[1], [True]]}, "must be a number"),
        ({"history": [[1]] * 10**5 + [["x" * 10**6]]}, "must be a number"),
        ({"history": [[1], [10**400]]}, "too large"),
        ({"history": [[1], [1, 2]]}, "same number"),
        ({"history": []}, "at least one row"),
        ({"history": [1, 2]}, "list of rows"),
        ({"history": [[1]]}, "at least 2 rows"),
        ({"history": [[1, 2], [1, 2]]}, "needs 1 values"),
        ({"steps": 10**12}, "steps"),
        ({"forcing": {}}, "'u' is missing"),
        ({"forcing": {"u": [1] * 5}}, "needs 7 values"),
        ({"time": "2020-01-01"}, "no dates"),
        ({"quantiles": [0.5]}, "members"),
        ({"variables": ["y"]}, "needs x0, and the history has y"),
        ({"variables": ["x0", "y"]}, "2 names"),
    ],
)
def test_refusals_name_the_cause(change, words):
    with pytest.raises(ValueError, match=words):
        ask(forced(), **{"history": [[1], [2]], "steps": 5, "forcing": {"u": 0}} | change)


def test_a_batch_names_the_history_at_fault():
    with pytest.raises(InputError, match=r"histories\[1\].*at least 2 rows"):
        BatchRequest(histories=[[[1], [2]], [[1]]], steps=1, forcing={"u": 0}).initials(forced())
    with pytest.raises(ValueError, match="one for each"):
        BatchRequest(histories=[[[1], [2]]], steps=1, times=[1, 2])


def test_a_request_survives_json():
    request = ForecastRequest(history=attractor()[0][:3], steps=2)
    np.testing.assert_array_equal(
        ForecastRequest.model_validate_json(request.model_dump_json()).history, request.history
    )


def test_an_ensemble_whose_windows_would_fill_the_memory_is_refused():
    with pytest.raises(InputError, match=r"members: .* at most 2,000 fit"):
        ask(shared(), np.zeros((2, 5000)), 1, members=10_000)
