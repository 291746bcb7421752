import numpy as np
import pytest

from chaoscast_emulators import train
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.forecasting.forecast import forecast
from chaoscast_emulators.forecasting.request import ForecastRequest
from tests.emulators.reports.cases import autoregression, report_on, rows_of


@pytest.fixture(scope="module")
def model():
    return train(Trajectories.of(5 * autoregression(0.8, 10_000)), candidates=[{"family": "linear"}]).emulator


def test_coverage_and_width_are_those_of_served_forecasts(model):
    data = Trajectories.of(7 * autoregression(0.8, 120, seed=1))
    report = report_on(model, data, leads=[1, 4], regions=[{"name": "high", "box": {"x0": [0, None]}}])
    for lead in (1, 4):
        starts = np.flatnonzero(data.states[:-lead, 0] >= 0)
        answers = [forecast(model, ForecastRequest(history=data.states[: row + 1], steps=lead)) for row in starts]
        lower, upper = np.array([[answer.lower[-1, 0], answer.upper[-1, 0]] for answer in answers]).T
        observed, row = data.states[starts + lead, 0], rows_of(report)["high", lead]
        assert row["band_count"] == len(starts)
        assert row["coverage"] == pytest.approx(((lower <= observed) & (observed <= upper)).mean())
        assert row["band_width"] == pytest.approx((upper - lower).mean() / data.states.std())
        assert row["crps"] is None


def test_a_sound_ensemble_has_the_crps_of_its_gaussian(model):
    data = Trajectories.of(5 * autoregression(0.8, 5000, seed=1))
    nowhere = {"name": "nowhere", "box": {"x0": [1e6, None]}}
    rows = rows_of(report_on(model, data, leads=[1, 10], regions=[nowhere], members=10, starts=3000))
    for lead in (1, 10):
        assert rows["all", lead]["crps"] == pytest.approx(np.sqrt((1 - 0.8 ** (2 * lead)) / np.pi), rel=0.1)
        assert rows["all", lead]["coverage"] == pytest.approx(0.9, abs=0.06)
        assert rows["nowhere", lead]["coverage"] is rows["nowhere", lead]["crps"] is None
