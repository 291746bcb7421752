import json
import uuid
from dataclasses import dataclass

import matplotlib
import numpy as np
import pandas as pd
import pytest

from chaoscast import Client
from chaoscast.cli import main

matplotlib.use("agg")


@pytest.fixture(scope="session")
def client(service):
    with Client(service.url, key="") as connected:
        yield connected


@pytest.fixture
def name():
    return f"m{uuid.uuid4().hex[:8]}"


@pytest.fixture(scope="session")
def circle():
    """Uniform rotation, which a linear model learns exactly, so that forecasts have a closed form to meet."""
    time = pd.Index(np.arange(700) * 0.25, name="time")
    return pd.DataFrame({"east": 3 * np.cos(0.7 * time), "north": 10 + np.sin(0.7 * time)}, time)


@pytest.fixture(scope="session")
def circle_model(client, circle):
    return client.train("client-circle", circle.iloc[:501], candidates=[{"family": "linear", "ridge": 1e-12}])


@pytest.fixture(scope="session")
def tank():
    """A monthly level, driven by this month's rain and last month's."""
    rain, level = np.random.default_rng(0).uniform(size=302), np.zeros(302)
    for now in range(1, 301):
        level[now + 1] = 0.9 * level[now] - 0.2 * level[now - 1] + rain[now] + 0.5 * rain[now - 1]
    months = pd.date_range("1990-01-01", periods=302, freq="MS", name="month", unit="us")
    return pd.DataFrame({"level": level, "rain": rain}, months).iloc[2:]


@pytest.fixture(scope="session")
def tank_model(client, tank):
    candidates = [{"family": "linear", "delays": 2, "ridge": 1e-12}]
    return client.train("client-tank", tank.iloc[:250], forcings=["rain"], candidates=candidates)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def run(service, capsys, monkeypatch, tmp_path):
    """Runs a `chaoscast` command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CHAOSCAST_URL", service.url)
    monkeypatch.delenv("CHAOSCAST_KEY", raising=False)

    def command(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        return Outcome(ended.value.code or 0, *capsys.readouterr())

    return command
