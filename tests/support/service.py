"""Real `chaoscast` processes, and a plain HTTP client for them."""

import io
import json
import os
import signal
import subprocess
import sys
import uuid
from contextlib import closing, suppress

import httpx
import numpy as np

from tests.support.waiting import free_port, is_listening, until


def environment(settings):
    """This process's, with `settings` in place of any that the developer has for a service of their own."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("CHAOSCAST_", "AWS_"))} | settings


def chaoscast(*arguments, env=None):
    """Run a command to its end."""
    command = [*Command.program, *map(str, arguments)]
    return subprocess.run(command, env=environment(env or {}), capture_output=True, text=True, timeout=600)


class Command:
    """A long-running `chaoscast` command, in a process group of its own."""

    program = (sys.executable, "-m", "chaoscast")

    def __init__(self, arguments, log_file, env=None):
        self.arguments, self.log_file, self.env = list(map(str, arguments)), log_file, env or {}
        self.process = None

    def launch(self):
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(
                [*self.program, *self.arguments],
                env=environment(self.env),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self

    def stop(self, how=signal.SIGTERM):
        """Signal the whole group, as a terminal does. Returns the exit status."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, how)
            try:
                self.process.wait(60)
            except subprocess.TimeoutExpired:
                self.stop(signal.SIGKILL)
        return self.process.returncode

    def log(self):
        return self.log_file.read_text()

    def log_lines(self):
        """With `CHAOSCAST_LOG_FORMAT=json`."""
        return [json.loads(line) for line in self.log().splitlines() if line.startswith("{") and line.endswith("}")]


class Service(Command):
    """`chaoscast serve`, or `api`, with its state and log under `folder`. As a context, it starts and stops."""

    def __init__(self, folder, env=None, command="serve"):
        folder.mkdir(parents=True, exist_ok=True)
        self.home, self.port = folder / "home", free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        arguments = [command, "--home", self.home, "--port", self.port]
        super().__init__(arguments, folder / f"{command}-{self.port}.log", {"CHAOSCAST_WORKERS": "2"} | (env or {}))

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        self.http.close()

    def start(self):
        self.launch()
        try:
            return self.wait_until_ready()
        except BaseException:
            self.stop(signal.SIGKILL)
            raise

    def wait_until_ready(self):
        def is_ready():
            assert self.process.poll() is None, self.log()
            with suppress(httpx.TransportError):
                return self.http.get("/v2/health/ready").status_code == 200

        # The kernels may have to be compiled.
        until(lambda: self.process.poll() is not None or is_listening(self.port), "the service to start", seconds=900)
        until(is_ready, "the service to be ready")
        return self

    def create_key(self, scope="write"):
        """Turns keys on, so use it on a service of the test's own. Call it before `start`, or poll for its effect."""
        from chaoscast_migrations import migrate
        from chaoscast_registry import Registry
        from chaoscast_registry.settings import Settings

        settings = Settings(home=self.home, database_url=self.env.get("CHAOSCAST_DATABASE_URL"))
        migrate(settings)
        with closing(Registry(settings)) as registry:
            return registry.keys.create(f"key-{uuid.uuid4().hex[:8]}", scope)

    def call(self, method, path, **request):
        response = self.http.request(method, path, **request)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response

    def get(self, path, **query):
        return self.call("GET", path, params=query).json()

    def submit(self, path, **body):
        return self.call("POST", path, json=body).json()

    def wait(self, job):
        """The job, once it has ended."""

        def ended():
            latest = self.get(f"/v1/jobs/{job['id']}", wait=10)
            return latest["state"] not in ("queued", "running") and latest

        return until(ended, f"the {job['kind']} to end", seconds=600)

    def result(self, job):
        job = self.wait(job)
        assert job["state"] == "succeeded", job
        return job["result"]

    def simulate(self, system="lorenz63", samples=2000, dt=0.01, **options):
        return self.result(self.submit("/v1/simulations", system=system, samples=samples, dt=dt, **options))["dataset"]

    def upload(self, filename, content, **fields):
        job = self.call("POST", "/v1/datasets", files={"file": (filename, content)}, data=fields).json()
        return self.result(job)["dataset"]

    def train(self, dataset, *candidates, model=None, **options):
        """Returns the new version's reference."""
        body = {"model": model or f"m{uuid.uuid4().hex[:8]}", "dataset": dataset, **options}
        result = self.result(self.submit("/v1/trainings", **body, **({"candidates": candidates} if candidates else {})))
        return f"{result['model']}@{result['version']}"

    def download(self, dataset):
        return np.load(io.BytesIO(self.call("GET", f"/v1/datasets/{dataset}/data", params={"format": "npy"}).content))
