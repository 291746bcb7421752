import numpy as np
import pandas as pd
import pytest

from tests.api.support import Api


@pytest.fixture
def start_api(tmp_path):
    """Starts replicas on one home of the test's own."""
    started = []

    def start(**options):
        started.append(Api(tmp_path / "home", **options))
        return started[-1]

    yield start
    for each in started:
        each.stop()


@pytest.fixture
def api(start_api):
    return start_api()


@pytest.fixture(scope="session")
def lorenz_data(service):
    return service.simulate(samples=1500)


@pytest.fixture(scope="session")
def lorenz(service, lorenz_data):
    return service.train(lorenz_data, {"family": "features"}, {"family": "linear"})


@pytest.fixture(scope="session")
def exported(service, lorenz):
    return service.call("GET", f"/v1/models/{lorenz}/export").content


@pytest.fixture(scope="session")
def tank():
    """A monthly record that obeys a known linear law, so that a linear model's forecasts can be held against it."""
    rain, level = np.random.default_rng(0).normal(size=300), np.zeros(300)
    for now in range(1, 299):
        level[now + 1] = 0.9 * level[now] - 0.2 * level[now - 1] + rain[now] + 0.5 * rain[now - 1]
    dates = pd.date_range("1990-01-01", periods=300, freq="MS").strftime("%Y-%m-%d")
    return pd.DataFrame({"date": dates, "level": level, "rain": rain})[2:].reset_index(drop=True)


@pytest.fixture(scope="session")
def tank_data(service, tank):
    return service.upload("tank.csv", tank.to_csv(index=False).encode(), time="date", forcings="rain")


@pytest.fixture(scope="session")
def tank_model(service, tank_data):
    return service.train(tank_data, {"family": "linear", "delays": 2, "ridge": 1e-12})
