import json
from concurrent.futures import ThreadPoolExecutor

from tests.api.support import SIMULATION, refusal
from tests.support.waiting import until

KEY = {"Idempotency-Key": "once"}


def submit(api, **change):
    return api.http.post("/v1/simulations", json=SIMULATION | change).json()


def events(lines):
    return (json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: "))


def test_a_retry_finds_its_job_and_another_use_of_the_key_is_refused(api):
    first = api.http.post("/v1/simulations", json=SIMULATION, headers=KEY)
    assert (first.status_code, first.headers["location"]) == (202, f"/v1/jobs/{first.json()['id']}")
    reordered = dict(reversed(SIMULATION.items()))
    assert api.http.post("/v1/simulations", json=reordered, headers=KEY).json()["id"] == first.json()["id"]
    assert "Idempotency-Key" in refusal(
        api.http.post("/v1/simulations", json=SIMULATION | {"seed": 1}, headers=KEY), 422
    )


def test_uploads_that_race_under_one_key_make_one_job(api):
    def upload(content=b"x\n1\n2\n", **fields):
        return api.http.post("/v1/datasets", files={"file": ("a.csv", content)}, data=fields, headers=KEY)

    with ThreadPoolExecutor(4) as pool:
        assert len({answer.json()["id"] for answer in pool.map(lambda _: upload(), range(4))}) == 1
    refusal(upload(b"x\n1\n3\n"), 422)
    refusal(upload(dt="2"), 422)
    assert len(api.http.get("/v1/jobs").json()["items"]) == 1


def test_a_retry_finds_its_job_after_the_model_is_gone(api, exported):
    api.add_model("m", exported)
    request = {"json": {"history": [[1, 1, 20]], "steps": 10}, "headers": KEY}
    job = api.http.post("/v1/models/m/rollouts", **request).json()
    assert job["id"] in refusal(api.http.delete("/v1/models/m"), 409)
    api.http.post(f"/v1/jobs/{job['id']}/cancel")
    assert api.http.delete("/v1/models/m").status_code == 204
    assert api.http.post("/v1/models/m/rollouts", **request).json()["id"] == job["id"]


def test_a_wait_ends_with_the_job_or_with_its_time(api):
    path = f"/v1/jobs/{submit(api)['id']}"
    assert api.http.get(path, params={"wait": 0.05}).json()["state"] == "queued"
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(api.http.get, path, params={"wait": 3600})
        assert "still queued" in refusal(api.http.delete(path), 409)
        assert api.http.post(f"{path}/cancel").json()["state"] == "cancelled"
        assert waiting.result().json()["state"] == "cancelled"
    assert api.http.delete(path).status_code == 204
    refusal(api.http.get(path), 404)


def test_events_tell_each_change_and_end_with_the_job(api):
    path = f"/v1/jobs/{submit(api)['id']}"
    with api.http.stream("GET", f"{path}/events") as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        told = events(stream.iter_lines())
        assert next(told)["state"] == "queued"
        api.http.post(f"{path}/cancel")
        assert [job["state"] for job in told] == ["cancelled"]


def test_pages_hold_every_job_once_while_others_arrive(api):
    made = [submit(api, seed=seed)["id"] for seed in range(5)]
    api.http.post(f"/v1/jobs/{made[1]}/cancel")
    seen, query = [], {"limit": 2}
    while query.get("cursor", "") is not None:
        page = api.http.get("/v1/jobs", params=query).json()
        seen += [job["id"] for job in page["items"]]
        query["cursor"] = page["next"]
        submit(api)
    assert seen == made[::-1]
    assert [job["id"] for job in api.http.get("/v1/jobs?state=cancelled").json()["items"]] == [made[1]]
    assert api.http.get("/v1/jobs?kind=training").json() == {"items": [], "next": None}


def test_the_leaderboard_grows_to_the_model_s_scorecards(service, lorenz_data):
    candidates = [{"family": "linear", "delays": delays} for delays in (1, 2)]
    job = service.submit("/v1/trainings", model="leaderboard", dataset=lorenz_data, candidates=candidates)
    path = f"/v1/jobs/{job['id']}/candidates"
    board = until(lambda: len((board := service.get(path))["candidates"]) == 2 and board, "both scorecards")
    service.result(job)
    model = service.get("/v1/models/leaderboard")
    final = {name: model[name] for name in ("candidates", "ranking", "criterion", "chosen")} | {"pending": 0}
    assert board | {"chosen": model["chosen"]} == service.get(path) == final
