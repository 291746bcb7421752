import asyncio

import httpx
import pytest
from structlog.testing import capture_logs

from chaoscast_api import server
from chaoscast_emulators.base import InputError
from tests.api.support import PRESENT, SIMULATION, refusal
from tests.support.servers import Nginx
from tests.support.waiting import until

OPEN_PATHS = ("/", "/console/main.js", "/docs", "/docs/assets/swagger-ui.css", "/v2/health/live", "/v2/health/ready")


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def turn_keys_on(api, scope="write"):
    secret = api.registry.keys.create(scope, scope)
    until(lambda: api.http.get("/v1/jobs").status_code == 401, "keys to be in force")
    return secret


def test_without_keys_only_this_machine_s_own_pages_get_through(service):
    def get(path="/v1/systems", **headers):
        return service.http.get(path, headers=headers)

    for host in ("localhost", f"LOCALHOST:{service.port}", f"127.0.0.1:{service.port}", f"[::1]:{service.port}"):
        assert get(Host=host).status_code == get(Host=host, Origin=f"http://{host}").status_code == 200
    for host in ("elsewhere.example", "localhost.example", "127.0.0.1.example", "localhost:80@elsewhere.example"):
        assert refusal(get(Host=host), 403).startswith("Host: ")
    for origin in ("https://elsewhere.example", "null", f"http://127.0.0.1:{service.port + 1}"):
        assert refusal(get(Origin=origin), 403).startswith("Origin: ")
    refusal(get("/", Host="elsewhere.example"), 403)


def test_with_keys_every_route_but_pages_and_probes_needs_one(api):
    secret = turn_keys_on(api, "read")
    for template, operations in api.http.get("/openapi.json").json()["paths"].items():
        path = template.replace("{", "").replace("}", "")
        for method in operations if path not in OPEN_PATHS else ():
            bare = api.http.request(method, path)
            assert (bare.status_code, bare.headers["www-authenticate"]) == (401, "Bearer"), path
            changes = method != "get" and not path.endswith(("/forecast", "/forecasts", "/infer"))
            assert (api.http.request(method, path, headers=bearer(secret)).status_code == 403) == changes, path
    for path in OPEN_PATHS:
        assert api.http.get(path, headers={"Host": "chaoscast.example"}).status_code == 200


def test_a_key_works_at_once_and_until_it_is_revoked(api, exported):
    api.add_model("m", exported)
    reader = turn_keys_on(api, "read")
    writer = api.registry.keys.create("writer", "write")
    assert api.http.post("/v1/simulations", json=SIMULATION, headers=bearer(writer)).status_code == 202
    assert api.http.post(
        "/v1/models/m/forecast", json={"history": PRESENT, "steps": 1}, headers=bearer(reader)
    ).is_success
    assert api.http.get("/v1/service", headers=bearer(reader)).json()["scope"] == "read"
    assert reader not in refusal(api.http.get("/v1/jobs", headers=bearer(reader + "x")), 401)

    for key in api.registry.keys.list():
        api.registry.keys.revoke(key.name)
    until(lambda: api.http.get("/v1/jobs", headers=bearer(writer)).status_code == 401, "the revocation")
    refusal(api.http.get("/v1/jobs"), 401)


def test_secrets_are_not_stored_and_names_are_free_once_revoked(api, tmp_path):
    keys = api.registry.keys
    secret = keys.create("ci", "write")
    assert not any(secret.encode() in file.read_bytes() for file in (tmp_path / "home").glob("registry.db*"))
    with pytest.raises(InputError, match="already a key"):
        keys.create("ci", "read")
    keys.revoke("ci")
    renewed = keys.create("ci", "read")
    assert (keys.keyring().find(secret), keys.keyring().find(renewed).scope) == (None, "read")


def test_a_service_that_others_can_reach_prints_no_key_and_says_how_to_make_one(api, monkeypatch, capsys):
    async def status(app):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1") as http:
            return (await http.get("/v1/jobs")).status_code

    apps = []
    monkeypatch.setattr(server._Server, "run", lambda self: apps.append(self.config.app))  # nothing listens
    monkeypatch.setattr(server.gc, "freeze", lambda: None)
    monkeypatch.setattr(server.CORES, "limit", None)
    with capture_logs() as log:
        for host in ("127.0.0.1", "0.0.0.0"):
            server.serve(api.registry.settings, host, 0)
    assert ["keys create" in line["command"] for line in log] == [True]
    assert (api.registry.keys.list(), capsys.readouterr()) == ([], ("", ""))
    assert [asyncio.run(status(app)) for app in apps] == [200, 401]


@pytest.mark.parametrize("header", ["Forwarded", "X-Forwarded-For", "X-Forwarded-Proto", "X-Real-Ip", "Via"])
def test_without_keys_a_forwarded_request_is_refused(service, header):
    assert refusal(service.http.get("/v1/jobs", headers={header: "192.0.2.7"}), 403).startswith(f"{header}: ")
    assert service.http.get("/v2/health/ready", headers={header: "192.0.2.7"}).is_success


@pytest.mark.parametrize(
    "directives",
    ["", "proxy_http_version 1.1; proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;"],
    ids=["bare", "usual"],
)
def test_nginx_gets_through_only_with_a_key(api, directives):
    with Nginx(api.port, directives) as proxy, httpx.Client(base_url=proxy.url, trust_env=False) as http:
        assert "keys create" in refusal(http.post("/v1/simulations", json=SIMULATION), 403)
        assert api.registry.jobs.list().items == []
        assert http.post("/v1/simulations", json=SIMULATION, headers=bearer(turn_keys_on(api))).status_code == 202


def test_each_key_has_its_own_idempotency_keys_and_its_own_queue(start_api, exported):
    api = start_api(queued_jobs=2)
    once = {"Idempotency-Key": "once"}
    before_keys = api.http.post("/v1/simulations", json=SIMULATION, headers=once).json()
    ada, bob = (bearer(api.registry.keys.create(name, "write")) for name in ("ada", "bob"))
    until(lambda: api.http.get("/v1/jobs").status_code == 401, "keys to be in force")

    def submit(headers, seed):
        return api.http.post("/v1/simulations", json=SIMULATION | {"seed": seed}, headers=headers)

    assert api.http.post("/v1/simulations", json=SIMULATION, headers=ada | once).json()["id"] == before_keys["id"]
    first = submit(ada | once, 1).json()["id"]
    assert submit(ada | once, 1).json()["id"] == first
    assert "another request" in refusal(submit(ada | once, 2), 422)
    assert [submit(ada, 1).status_code for _ in range(2)] == [202, 429]
    assert submit(bob | once, 1).json()["id"] != first
    imports = [
        api.http.post("/v1/models/m/versions", files={"file": exported}, headers=key | once) for key in (ada, bob, ada)
    ]
    assert [answer.json()["version"] for answer in imports] == [1, 2, 1]


def test_a_request_that_arrives_on_another_address_needs_a_key_even_if_none_exists(api):
    async def get(path):
        # This transport opens no socket: it only tells the app that the request came in on this address.
        async with httpx.AsyncClient(transport=httpx.ASGITransport(api.app), base_url="http://192.0.2.1") as http:
            return await http.get(path, headers={"Host": "localhost"})

    assert "keys create" in refusal(asyncio.run(get("/v1/jobs")), 401)
    assert asyncio.run(get("/v2/health/ready")).status_code == 200


def test_pages_load_nothing_from_elsewhere(service):
    for path in ("/", "/console/main.js"):
        headers = service.http.get(path).headers
        assert headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
        assert headers["x-content-type-options"] == "nosniff"
    assert "://" not in service.http.get("/docs").text
    refusal(service.http.get("/console/%2e%2e/app.py"), 404)
