import os
import shutil
import uuid
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from playwright.sync_api import expect, sync_playwright

from chaoscast import Client
from tests.support.service import Service

PATIENCE_MS = 300_000
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LINEAR = [{"family": "linear", "delays": 2, "ridge": 1e-12}]


def unique(stem):
    return f"{stem}-{uuid.uuid4().hex[:6]}"


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    """The console's tests share one service. It has keys, so it is not the one that other tests use."""
    service = Service(tmp_path_factory.mktemp("console"))
    service.key = service.create_key("write")
    with service:
        yield service


@pytest.fixture(scope="module")
def browser():
    """For a module only: while Playwright runs, no other test could start an event loop."""
    executable = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if executable is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("The console's tests need chromium on PATH.")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=OFFLINE, timeout=PATIENCE_MS)


@pytest.fixture
def open_console(browser):
    """A tab on a console. A script error, a breach of the content policy or a foreign request fails the test."""

    @contextmanager
    def opened(url, key=None):
        faults = []
        with browser.new_context(base_url=url, timezone_id="America/Denver") as context:
            context.set_default_timeout(PATIENCE_MS)
            page = context.new_page()
            page.questions, page.agrees = [], True

            def answer(dialog):
                page.questions.append(dialog.message)
                (dialog.accept if page.agrees else dialog.dismiss)()

            if key:
                page.add_init_script(f"sessionStorage['chaoscast-key'] ??= {key!r}")
            page.on("pageerror", faults.append)
            page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
            page.on("request", lambda sent: sent.url.removeprefix("blob:").startswith(url) or faults.append(sent.url))
            page.on("dialog", answer)
            yield page
        assert not faults

    return opened


@pytest.fixture
def page(open_console, keyed):
    with open_console(keyed.url, keyed.key) as page:
        yield page


@pytest.fixture(scope="module")
def client(keyed):
    with Client(keyed.url, keyed.key) as connected:
        yield connected


@pytest.fixture(scope="module")
def tank():
    """A daily level that obeys a linear law."""
    rain, level = np.random.default_rng(0).normal(size=400), np.zeros(400)
    for now in range(1, 399):
        level[now + 1] = 0.9 * level[now] - 0.2 * level[now - 1] + rain[now]
    return pd.DataFrame({"level": level, "rain": rain}, pd.date_range("2001-01-01", periods=400, name="date"))


@pytest.fixture(scope="module")
def model(client, tank):
    return client.train(unique("tank"), tank, forcings=["rain"], candidates=LINEAR)


@pytest.fixture(scope="module")
def runaway(client):
    """It has learnt growth, and so diverges."""
    return client.train(unique("runaway"), pd.DataFrame({"size": 1.05 ** np.arange(60.0)}), candidates=["linear"])


@pytest.fixture(scope="module")
def wave():
    """It goes round the globe in 12 months."""
    months, lat, lon = np.arange(120)[:, None, None], np.array([60.0, 30, 0]), np.arange(0.0, 360, 45)
    values = (1 + lat[:, None] / 60) * np.cos(np.radians(lon - 30 * months))
    values[:, 0, 0] = np.nan
    axes = {"time": pd.date_range("1990", periods=120, freq="MS"), "lat": lat, "lon": lon}
    return xr.DataArray(values, axes, name="sst", attrs={"units": "K"})


@pytest.fixture(scope="module")
def gridded(client, wave):
    return client.train(
        unique("wave"), wave, candidates=[{"family": "linear", "transforms": [{"kind": "eofs", "count": 2}]}]
    )
