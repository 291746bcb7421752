"""A forcing that acts on its own row keeps its recorded value at the present, and is needed on the last step."""

import numpy as np
import pytest
from scipy.signal import lfilter

from chaoscast_emulators import InputError, Trajectories, reconstruct, train
from chaoscast_emulators.families import SPECS
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.forecast import forecast
from chaoscast_emulators.forecasting.request import ForecastRequest
from chaoscast_emulators.reports.context import Context
from chaoscast_emulators.reports.request import ReportRequest
from chaoscast_emulators.selection.backtest import backtest

DRIVE = np.random.default_rng(0).standard_normal(400)
DIRECT = {"family": "linear", "delays": 2, "dead_time": [0]}
RESPONSE = {"family": "linear", "transforms": [{"kind": "response", "slowest": 4}]}
SPECS_AND_PLANTS = [
    (DIRECT, ([1, 0.7], [1, -0.5])),
    (RESPONSE, ([2], [1])),
    ({"family": "average", "members": [DIRECT, RESPONSE]}, ([2], [1])),
]


@pytest.mark.parametrize(("spec", "plant"), SPECS_AND_PLANTS, ids=["dead_time", "response", "average"])
def test_a_new_value_starts_after_the_present_and_the_last_is_not_made_up(spec, plant):
    data = Trajectories.of(lfilter(*plant, DRIVE)[:, None], forcing=DRIVE[:, None])
    model, (name,) = Emulator.fit(SPECS.validate_python(spec), data), data.schema.forcings

    held = forecast(model, ForecastRequest(history=data, steps=3, forcing={name: 4}))
    np.testing.assert_allclose(held.states[:, 0], lfilter(*plant, np.append(DRIVE, [4] * 3))[-3:], atol=0.01)

    recorded = forecast(model, ForecastRequest(history=data, row=-4, steps=3))
    np.testing.assert_allclose(recorded.states, data.states[-3:], atol=0.01)
    with pytest.raises(InputError, match="records it for 3 of the 4 steps"):
        forecast(model, ForecastRequest(history=data, row=-4, steps=4))


def test_a_value_out_of_range_is_warned_of_on_the_row_that_it_acts_on():
    data = Trajectories.of(lfilter([1], [1, -0.5], DRIVE + 0.1 * DRIVE[::-1]), forcing=DRIVE)
    model = train(data, candidates=[DIRECT]).emulator
    usual, wild = (forecast(model, ForecastRequest(history=data, steps=1, forcing={"u0": u})) for u in (0, 30))
    assert ("forcing_out_of_range", 0) in [(alert.code, alert.step) for alert in wild.warnings]
    assert wild.trusted_steps == 0
    assert wild.upper - wild.lower > 1.5 * (usual.upper - usual.lower)


def test_with_a_lead_each_forcing_is_averaged_over_the_step_that_it_acts_on():
    """The state is a sum of the last three rows' forcings, so steps of three rows are exact only if lined up."""
    drive = np.column_stack([DRIVE, np.roll(DRIVE, 150)])
    level = lfilter([1, 1, 1], [1], drive[:, 0]) + lfilter([0, 2, 2, 2], [1], drive[:, 1])
    data = Trajectories.of(level, forcing=drive)
    trained = train(data, candidates=[{"family": "linear", "dead_time": [0, 1], "ridge": 1e-12}], lead=3)
    model = trained.emulator
    assert trained.summary.candidates[0].skill.one_step_rmse < 1e-6

    found = forecast(model, ForecastRequest(history=data, row=-10, every=3, steps=3))
    np.testing.assert_allclose(found.states[:, 0], level[-7::3], atol=1e-6)
    with pytest.raises(InputError, match="records it for 2 of the 3 steps"):
        forecast(model, ForecastRequest(history=data, row=-9, every=3, steps=3))
    with pytest.raises(InputError, match="give 'u1'; the history records it for 2 of the 3 steps"):
        forecast(model, ForecastRequest(history=data, row=-8, every=3, steps=3, forcing={"u0": 0}))

    assert max(row.rmse for row in backtest(model, data, origins=1, leads=(1, 2), starts=5).rows) < 1e-6
    for rows in Context(model, data, ReportRequest(), None).data, reconstruct(model, data.window(0, 31), even=True):
        np.testing.assert_allclose(
            rows.forcing[1:4], [[drive[at - 2 : at + 1, 0].mean(), drive[at : at + 3, 1].mean()] for at in (3, 6, 9)]
        )
