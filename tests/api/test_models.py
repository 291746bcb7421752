import numpy as np
import pytest

from chaoscast_emulators.artifact import Artifact
from tests.api.support import PRESENT, refusal

BODY = {"history": PRESENT, "steps": 20}


def test_a_version_describes_itself(service, lorenz, lorenz_data):
    found = service.get(f"/v1/models/{lorenz}")
    expected = {"family": "features", "variables": ["x", "y", "z"], "forcings": [], "dt": 0.01, "dataset": lorenz_data}
    assert expected.items() <= found.items()
    assert [card["family"] for card in found["candidates"]] == ["features", "linear"]
    assert found["candidates"][found["chosen"]]["spec"] == found["spec"]
    assert 1 <= found["history_needed"] <= found["context"]


def test_every_family_has_a_schema(service):
    families = service.get("/v1/families")["families"]
    assert {"linear", "features", "mlp", "average"} <= families.keys()
    assert "delays" in families["linear"]["properties"]


def test_an_alias_move_is_seen_at_once_by_another_replica(start_api, exported):
    one, other = start_api(), start_api()
    assert [one.add_model("m", exported)["version"] for _ in range(3)] == [1, 2, 3]

    def served(ref):
        return other.http.post(f"/v1/models/{ref}/forecast", json=BODY).json()["version"]

    assert served("m") == 3
    for version in (1, 2):
        assert one.http.put("/v1/models/m/aliases/champion", json={"version": version}).json()["version"] == version
        assert (served("m"), served("m@champion"), served("m@latest")) == (version, version, 3)
    aliases = other.http.get("/v1/models/m/aliases").json()
    assert aliases["aliases"] == other.http.get("/v1/models").json()["items"][0]["aliases"] == {"champion": 2}
    assert [(move["previous"], move["version"]) for move in aliases["moves"]] == [(1, 2), (None, 1)]
    assert [each["aliases"] for each in other.http.get("/v1/models/m/versions").json()["items"]] == [
        [],
        ["champion"],
        [],
    ]
    refusal(one.http.put("/v1/models/m/aliases/7", json={"version": 1}), 422)
    refusal(one.http.put("/v1/models/m/aliases/best", json={"version": 7}), 404)


def test_deleting_spares_what_is_in_use_and_outdates_no_cache(api, exported):
    for _ in range(2):
        api.add_model("m", exported)
    api.http.put("/v1/models/m/aliases/live", json={"version": 1})
    assert "alias live" in refusal(api.http.delete("/v1/models/m"), 409)
    for ref in ("m@live", "m@latest", "m@"):
        assert "by its number" in refusal(api.http.delete(f"/v1/models/{ref}"), 422)
    assert api.http.delete("/v1/models/m@2").status_code == 204
    refusal(api.http.post("/v1/models/m@2/forecast", json=BODY), 404)
    assert api.http.delete("/v1/models/m/aliases/live").status_code == 204
    assert api.http.delete("/v1/models/m").status_code == 204
    assert api.http.get("/v1/models").json()["items"] == []


def test_an_imported_model_forecasts_as_it_did_at_home(service, lorenz, exported, api):
    at_home, abroad = service.get(f"/v1/models/{lorenz}"), api.add_model("guest", exported)
    assert (abroad["digest"], abroad["candidates"], abroad["dataset"]) == (
        at_home["digest"],
        at_home["candidates"],
        None,
    )
    before, after = (
        service.submit(f"/v1/models/{lorenz}/forecast", **BODY),
        api.http.post("/v1/models/guest/forecast", json=BODY).json(),
    )
    assert before | {"model": "guest"} == after


def test_a_retried_import_finds_its_version_and_another_use_of_the_key_is_refused(api, exported):
    def send(name="m", content=exported):
        return api.http.post(f"/v1/models/{name}/versions", files={"file": content}, headers={"Idempotency-Key": "k"})

    first = send()
    assert api.add_model("m", exported)["version"] == 2
    retry = send()
    assert (retry.status_code, retry.headers["location"], retry.json()) == (201, "/v1/models/m@1", first.json())
    for other in (send(name="n"), send(content=exported + b" ")):
        assert "Idempotency-Key" in refusal(other, 422)


@pytest.mark.parametrize(
    "damage",
    [lambda array: array[..., None], lambda array: array.astype(np.float16), None],
    ids=["another shape", "another type", "missing"],
)
def test_no_damaged_array_is_registered(api, exported, damage):
    whole = Artifact.from_bytes(exported)
    del whole.manifest["provenance"]  # its digest would give every change away
    for name, array in whole.arrays.items():
        if not damage and name.endswith("/start_error"):  # stored models may lack it
            continue
        arrays = {other: each for other, each in whole.arrays.items() if other != name}
        damaged = Artifact(whole.manifest, arrays | ({name: damage(array)} if damage else {}))
        answer = api.http.post("/v1/models/m/versions", files={"file": damaged.to_bytes()})
        is_read_as_a_number = damage and damage(array).ndim == 0
        assert is_read_as_a_number or answer.status_code == 422, (name, answer.text)
    assert api.add_model("m", whole.to_bytes())["candidates"] == []


def test_a_file_that_is_no_model_is_refused(api, exported):
    flipped = exported[:-9] + bytes([exported[-9] ^ 1]) + exported[-8:]
    for content in (b"x,y\n1,2\n", exported[:-100], flipped):
        assert "damaged" in refusal(api.http.post("/v1/models/m/versions", files={"file": content}), 422)
