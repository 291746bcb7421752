"""docker-compose.yml as Compose reads it. Its commands are run without containers, against real servers."""

import json
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from chaoscast_registry.settings import Settings
from tests.support.servers import program
from tests.support.service import Command, Service, chaoscast, environment
from tests.support.stacks import HISTORY
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]


def compose_config(folder, variables):
    """Run in a folder of its own, where the `.env` file is the test's."""
    shutil.copy(ROOT / "docker-compose.yml", folder)
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    command = [program("docker-compose", "docker-compose"), "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, env={"HOME": str(folder)}, capture_output=True, text=True)


@pytest.mark.parametrize(("given", "missing"), [("POSTGRES", "REDIS"), ("REDIS", "POSTGRES")])
def test_there_is_no_default_password(tmp_path, given, missing):
    refusal = compose_config(tmp_path, {f"{given}_PASSWORD": "given"})
    assert (refusal.returncode != 0, f"{missing}_PASSWORD" in refusal.stderr) == (True, True)


def test_only_the_api_is_published_and_only_on_loopback(tmp_path):
    services = json.loads(compose_config(tmp_path, {"POSTGRES_PASSWORD": "a", "REDIS_PASSWORD": "b"}).stdout)[
        "services"
    ]
    published = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", ())]
    assert published == [("api", "127.0.0.1")]
    assert all("healthcheck" in service for service in services.values())


def test_the_file_overrides_no_setting_of_the_env_file(tmp_path):
    given = {f"CHAOSCAST_{name.upper()}": "mine" for name in Settings.model_fields}
    config = compose_config(tmp_path, given | {"POSTGRES_PASSWORD": "a", "REDIS_PASSWORD": "b"})
    assert given.items() <= json.loads(config.stdout)["services"]["worker"]["environment"].items()


def test_the_image_is_not_root_and_is_built_from_files_that_exist():
    last_stage = (ROOT / "Dockerfile").read_text().rpartition("\nFROM ")[2]
    assert re.findall(r"^USER (.*)", last_stage, re.MULTILINE) == ["10001"]
    for line in (ROOT / ".dockerignore").read_text().splitlines():
        assert not line.startswith("!") or (ROOT / line[1:]).exists(), line


@pytest.mark.slow
def test_the_files_own_commands_make_a_service_whose_machines_share_no_folder(tmp_path, postgres, redis, s3):
    postgres.new_database("chaoscast")
    variables = {"POSTGRES_PASSWORD": postgres.password, "REDIS_PASSWORD": redis.password, **s3.new_prefix()}
    services = json.loads(compose_config(tmp_path, variables).stdout)["services"]
    api = Service(tmp_path / "api", command="api")

    def local(name, container):
        """The service's definition, with this machine's addresses and a folder for its file system."""
        text = json.dumps(services[name]).replace("/var/lib/chaoscast", str(tmp_path / container))
        text = text.replace("postgres:5432", f"127.0.0.1:{postgres.port}").replace(
            "redis:6379", f"127.0.0.1:{redis.port}"
        )
        definition = json.loads(re.sub(r'(?<=")8000(?=")|(?<=127.0.0.1:)8000', str(api.port), text))
        (tmp_path / container).mkdir(exist_ok=True)
        definition["environment"]["CHAOSCAST_HOME"] = str(tmp_path / container)
        return definition

    def is_healthy(definition):
        form, *words = definition["healthcheck"]["test"]
        command = ["sh", "-c", *words] if form == "CMD-SHELL" else [sys.executable, *words[1:]]
        return subprocess.run(command, env=environment({}), capture_output=True).returncode == 0

    api_file, worker_file = local("api", "api"), local("worker", "worker")
    api.arguments, api.env = api_file["command"], api_file["environment"]
    worker = Command(worker_file["command"], tmp_path / "worker.log", worker_file["environment"])
    assert not is_healthy(api_file)
    assert not is_healthy(worker_file)
    with ExitStack() as running:
        running.callback(worker.launch().stop)
        running.enter_context(api)  # both meet an empty database
        until(lambda: worker.process.poll() is not None or is_healthy(worker_file), "the worker", seconds=900)
        assert is_healthy(api_file)
        assert api.http.get("/v1/models").status_code == 401
        key = chaoscast("keys", "create", "ada", "--scope", "write", env=api.env).stdout.strip()
        api.http.headers["Authorization"] = f"Bearer {key}"

        rows = np.column_stack([np.sin(np.arange(300) * 0.3 + phase) for phase in (0, 1, 2)]) ** 3
        dataset = api.upload("waves.csv", "x,y,z\n" + "\n".join(",".join(map(repr, row)) for row in rows.tolist()))
        np.testing.assert_array_equal(api.download(dataset), rows)
        model = api.train(dataset, {"family": "linear"})
        body = {"history": HISTORY, "steps": 20}
        forecast = api.call("POST", f"/v1/models/{model}/forecast", json=body).json()
        rollout = api.result(api.submit(f"/v1/models/{model}/rollouts", **body))
        np.testing.assert_array_equal(api.download(rollout["dataset"]), forecast["states"])
        until(lambda: not list(tmp_path.glob("worker/job-scratch/*")), "the upload's copy to be swept")

        for container in (api, worker):
            container.process.send_signal(signal.SIGTERM)  # as Docker does, to one process
            assert container.process.wait(120) == 0
    assert not list(tmp_path.glob("*/arrays"))
    assert "cc_" not in api.log() + worker.log()
    for secret in (postgres.password, redis.password, s3.password):
        assert secret not in api.log() + worker.log()
