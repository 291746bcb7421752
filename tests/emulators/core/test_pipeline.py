"""Transforms and averages work around any family."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from scipy.signal import lfilter

from chaoscast_emulators import Artifact, Emulator, ForecastRequest, InputError, Trajectories, forecast, train
from chaoscast_emulators.families import SPECS
from chaoscast_emulators.forecasting.request import RolloutRequest
from chaoscast_emulators.forecasting.rollout import Rollout

MONTHS = np.arange(360)
CYCLE = np.column_stack([3 * np.sin(MONTHS * np.pi / 6) + np.cos(MONTHS * np.pi / 3), 10 + np.cos(MONTHS * np.pi / 6)])
PUSH = np.random.default_rng(1).standard_normal(360)
STATES = CYCLE + lfilter([1], [1, -0.6], np.random.default_rng(0).standard_normal((360, 2)) / 20, axis=0)
DATA = Trajectories.of(STATES, PUSH, time_unit="months", origin=datetime(1990, 1, 1))
ANOMALIES = {"transforms": [{"kind": "anomalies", "harmonics": 2}]}
MEMBERS = [
    {"family": "linear", "delays": 3},
    {"family": "linear", "season": True},
    {"family": "esn", "units": 20, "warmup": 4} | ANOMALIES,
]


def states(emulator, steps=24):
    return forecast(
        emulator, ForecastRequest(history=STATES[:125], steps=steps, time="2000-05", forcing={"u0": 0})
    ).states


def fitted(spec):
    return Emulator.fit(SPECS.validate_python(spec), DATA)


@pytest.mark.parametrize("spec", [{"family": "linear"}, {"family": "features", "units": 10}, {"family": "local"}])
def test_a_forecast_of_anomalies_follows_the_cycle(spec):
    if spec["family"] == "local":
        spec = spec | {"target": "state", "ridge": 1}
    np.testing.assert_allclose(states(fitted(spec | ANOMALIES)), CYCLE[125:149], atol=0.15)


def test_an_average_is_the_mean_of_its_members_own_forecasts():
    expected = np.mean([states(fitted(member)) for member in MEMBERS], axis=0)
    np.testing.assert_allclose(states(fitted({"family": "average", "members": MEMBERS})), expected, atol=1e-12)


def test_a_stored_average_rolls_out_as_it_forecasts_however_the_run_is_cut():
    trained = train(DATA, candidates=[{"family": "average", "members": MEMBERS}]).emulator
    emulator = Emulator.from_artifact(Artifact.from_bytes(trained.to_artifact().to_bytes()))
    request = RolloutRequest(history=STATES[:125], steps=24, time="2000-05", forcing={"u0": 0})
    run = np.vstack([block.states[0] for block in Rollout(emulator, request, block_steps=5)])
    np.testing.assert_array_equal(run, states(trained))


def test_a_shared_average_forecasts_any_number_of_sites():
    waves = np.sin(np.arange(300)[:, None] * 0.3 + np.arange(7))
    spec = {"family": "average", "shared": True, "members": [{"family": "linear", "delays": n} for n in (2, 3)]}
    emulator = Emulator.fit(SPECS.validate_python(spec), Trajectories.of(waves[:, :2], layout="sites"))
    np.testing.assert_allclose(
        forecast(emulator, ForecastRequest(history=waves[:3], steps=9)).states, waves[3:12], atol=1e-6
    )


def test_a_file_with_any_array_of_the_wrong_shape_is_refused_as_it_is_opened():
    artifact = fitted({"family": "average", "members": MEMBERS}).to_artifact()
    for name, array in artifact.arrays.items():
        with pytest.raises(InputError, match="damaged"):
            Emulator.from_artifact(replace(artifact, arrays=artifact.arrays | {name: array[..., :-1]}))


def test_anomalies_need_dates():
    with pytest.raises(InputError, match="no dates"):
        train(Trajectories.of(STATES), candidates=[{"family": "linear"} | ANOMALIES])


def test_a_shared_member_cannot_take_logarithms_of_sites_that_are_scaled_apart():
    members = [{"family": "linear", "shared": True, "transforms": [{"kind": "logarithm"}]}, {"family": "linear"}]
    with pytest.raises(InputError, match="Share the average"):
        Emulator.fit(SPECS.validate_python({"family": "average", "members": members}), Trajectories.of(STATES + 9))
