"""An API without workers, on a real uvicorn in a thread, so that tests can set its limits and reach inside it."""

import socket
import threading

import httpx
import uvicorn

from chaoscast_api.app import create_app
from chaoscast_migrations import migrate
from chaoscast_registry.limits import Limits
from chaoscast_registry.settings import Settings

PRESENT = [[1.0, 1.0, 20.0]]
SIMULATION = {"system": "lorenz63", "samples": 100, "dt": 0.01}


class Api:
    def __init__(self, home, broker_url=None, arrays_url=None, **limits):
        settings = Settings(
            home=home, database_url=None, arrays_url=arrays_url, broker_url=broker_url, limits=Limits(**limits)
        )
        migrate(settings)
        self.app = create_app(settings)
        self.service = self.app.state.service
        self.registry = self.service.registry
        listener = socket.create_server(("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{self.port}", timeout=120, trust_env=False)
        self._server = uvicorn.Server(uvicorn.Config(self.app, log_config=None, access_log=False, ws="none"))
        self._thread = threading.Thread(target=self._server.run, args=([listener],))
        self._thread.start()

    def add_model(self, name, exported):
        answer = self.http.post(f"/v1/models/{name}/versions", files={"file": exported})
        assert answer.status_code == 201, answer.text
        return answer.json()

    def stop(self):
        self.http.close()
        self._server.should_exit = self.service.job_watch.is_stopping = True
        self._thread.join()


def refusal(answer, status):
    """The detail of an answer that must be a problem of this status."""
    assert answer.status_code == status, answer.text
    assert answer.headers["content-type"] == "application/problem+json"
    problem = answer.json()
    assert (problem["status"], problem["request_id"]) == (status, answer.headers["x-request-id"])
    return problem["detail"]
