"""A service of one's own for the length of a script."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from chaoscast.client import Client
from chaoscast.errors import Unavailable
from chaoscast.extras import require

# Settings that would point it at the storage of a real deployment.
_NOT_INHERITED = ("CHAOSCAST_DATABASE_URL", "CHAOSCAST_BROKER_URL", "CHAOSCAST_ARRAYS_URL")
_START_SECONDS = 1800  # the first start compiles the kernels
_STOP_SECONDS = 60


@contextmanager
def embedded(home: str | os.PathLike[str] | None = None) -> Iterator[Client]:
    """Run `chaoscast serve` on a free port for the block. Its state is thrown away, unless it is given a `home`."""
    require("server", "Running a service")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="chaoscast-") as scratch:
        log = Path(scratch) / "serve.log"
        arguments = ["serve", "--home", os.fspath(home or Path(scratch) / "home"), "--port", str(port)]
        environment = {name: value for name, value in os.environ.items() if name.upper() not in _NOT_INHERITED}
        with log.open("w") as output:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "chaoscast", *arguments],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            url = f"http://127.0.0.1:{port}"
            _wait_until_ready(url, process, log)
            with Client(url, key=None if home else "") as client:
                yield client
        finally:
            _stop(process)


def _wait_until_ready(url: str, process: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    with httpx.Client(trust_env=False) as http:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if http.get(f"{url}/v2/health/ready").is_success:
                    return
            time.sleep(0.2)
    raise Unavailable(f"The service did not start. Its log ends:\n{log.read_text(errors='replace')[-2000:]}")


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
