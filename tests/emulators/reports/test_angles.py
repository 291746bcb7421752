"""A report's errors of an angle go the short way round, also those of its baselines, bands and ensembles."""

import numpy as np
import pytest

from chaoscast_emulators import ForecastRequest, Trajectories, forecast, train
from chaoscast_emulators.reports.report import ReportRequest, make_report


def test_an_angle_that_keeps_turning():
    steps = 30 + 5 * np.random.default_rng(0).standard_normal(1500)
    data = Trajectories.of(np.cumsum(steps) % 360)
    ranges = {"x0": {"low": 0, "high": 360, "wraps": True}}
    model = train(data, candidates=[{"family": "linear"}], ranges=ranges).emulator
    request = ReportRequest(leads=(1, 4), starts=1500, members=8, regions=(), climate_steps=0)
    findings = make_report(model, data, request).findings

    first = findings.variable_rows[0]
    assert first.rmse == pytest.approx(5, rel=0.1)
    assert first.persistence_rmse == pytest.approx(np.hypot(30, 5), rel=0.02)
    assert first.damped_persistence_rmse < 60
    assert findings.rows[0].crps * data.states.std() < 8

    members = forecast(model, ForecastRequest(history=data.states[-20:], steps=4, members=400))
    apart = (members.members - members.states + 180) % 360 - 180
    np.testing.assert_allclose(apart.std(axis=0)[:, 0], 5 * np.sqrt([1, 2, 3, 4]), rtol=0.25)

    held = []
    for row in range(len(data) - 4):
        found = forecast(model, ForecastRequest(history=data.states[max(row - 20, 0) : row + 1], steps=4))
        held.append((data.states[row + 4] - found.lower[-1]) % 360 <= found.upper[-1] - found.lower[-1])
    assert findings.rows[1].coverage == pytest.approx(np.mean(held), abs=0.002)
