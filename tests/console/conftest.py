import os
import shutil
import uuid
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from chaoscast import Client

PATIENCE_MS = 300_000
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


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
    def opened(url):
        faults = []
        with browser.new_context(base_url=url) as context:
            context.set_default_timeout(PATIENCE_MS)
            page = context.new_page()
            page.on("pageerror", faults.append)
            page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
            page.on("request", lambda sent: sent.url.removeprefix("blob:").startswith(url) or faults.append(sent.url))
            page.on("dialog", lambda dialog: dialog.accept())
            yield page
        assert not faults

    return opened


@pytest.fixture
def page(open_console, service):
    with open_console(service.url) as page:
        yield page


@pytest.fixture(scope="module")
def client(service):
    with Client(service.url, key="") as connected:
        yield connected


@pytest.fixture(scope="module")
def model(client):
    data = client.simulate("lorenz63", 1500, 0.01, forcing={"rho": {"ramp": [26, 30]}})
    return client.train(
        f"console-{uuid.uuid4().hex[:8]}", data, candidates=[{"family": "polynomial"}, {"family": "linear"}]
    )
