"""A forcing that acts on its own row keeps its recorded value at the present, and is needed on the last step."""

import numpy as np
import pytest
from scipy.signal import lfilter

from chaoscast_emulators import InputError, Trajectories, train
from chaoscast_emulators.families import SPECS
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.forecast import forecast
from chaoscast_emulators.forecasting.request import ForecastRequest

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
