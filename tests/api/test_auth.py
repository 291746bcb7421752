import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from chaoscast_api import server
from chaoscast_emulators.base import InputError
from tests.api.support import PRESENT, SIMULATION, refusal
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


def test_replicas_that_start_together_make_one_first_key(api):
    with ThreadPoolExecutor(4) as pool:
        secrets = list(pool.map(lambda _: api.registry.keys.create_first(), range(4)))
    assert len([secret for secret in secrets if secret]) == 1


def test_a_service_that_others_can_reach_shows_a_first_key_once(api, monkeypatch, capsys):
    monkeypatch.setattr(server._Server, "run", lambda _: None)  # nothing listens
    monkeypatch.setattr(server.kernels, "warm", lambda: None)
    monkeypatch.setattr(server.gc, "freeze", lambda: None)
    monkeypatch.setattr(server.CORES, "limit", None)
    shown = []
    for host in ("127.0.0.1", "0.0.0.0", "0.0.0.0"):
        server.serve(api.registry.settings, host, 0)
        shown.append(re.findall(r"cc_\S+", capsys.readouterr().err))
    assert list(map(len, shown)) == [0, 1, 0]
    until(lambda: api.http.get("/v1/jobs").status_code == 401, "keys to be in force")
    assert api.http.get("/v1/service", headers=bearer(shown[1][0])).json()["scope"] == "write"


def test_a_request_that_arrives_on_another_address_needs_a_key_even_if_none_exists(api):
    async def get(path):
        # This transport opens no socket: it only tells the app that the request came in on this address.
        async with httpx.AsyncClient(transport=httpx.ASGITransport(api.app), base_url="http://192.0.2.1") as http:
            return await http.get(path, headers={"Host": "localhost"})

    refusal(asyncio.run(get("/v1/jobs")), 401)
    assert asyncio.run(get("/v2/health/ready")).status_code == 200


def test_pages_load_nothing_from_elsewhere(service):
    for path in ("/", "/console/main.js"):
        headers = service.http.get(path).headers
        assert headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
        assert headers["x-content-type-options"] == "nosniff"
    assert "://" not in service.http.get("/docs").text
    refusal(service.http.get("/console/%2e%2e/app.py"), 404)
