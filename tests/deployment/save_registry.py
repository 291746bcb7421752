"""Save a small registry with a model of each family, and their forecasts, for later versions to reproduce.

Run `python -m tests.deployment.save_registry` when releasing. What a released version saved is never made again.
"""

import json
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.support.service import Service, chaoscast

SAVED = Path(__file__).with_name("saved")
NETWORK = {"updates": 300}
CANDIDATES = [
    {"family": "linear", "delays": 3},
    {"family": "features", "units": 40},
    {"family": "polynomial"},
    {"family": "state_space", "order": 2},
    {"family": "equations"},
    {"family": "pde"},
    {"family": "inverse"},
    {"family": "esn", "units": 40, "warmup": 10},
    {"family": "climatology", "transforms": [{"kind": "level"}]},
    {"family": "local", "delays": 2},
    {"family": "average", "members": [{"family": "linear"}, {"family": "features", "units": 20}]},
    {"family": "mlp", "hidden": [8], **NETWORK},
    {"family": "tdm", "units": 8, "delays": 3, "tries": 5000},
    {"family": "cnn", "channels": [4], "kernel": 3, **NETWORK},
]


def fill(service):
    """Returns what was asked of the service, and what it answered."""
    forced = service.simulate("lorenz63", 400, 0.02, forcing={"rho": {"ramp": [27, 29]}}, noise=0.01)
    ring = service.simulate("lorenz96", 200, 0.05, parameters={"size": 6})
    forecasts = {}
    for candidate in CANDIDATES:
        name = candidate["family"]
        dataset, forcing = (ring, {}) if name in ("cnn", "pde") else (forced, {"rho": 28})
        service.train(dataset, candidate, model=name)
        request = {"history": service.download(dataset)[100:112].tolist(), "steps": 8, "forcing": forcing}
        answer = service.call("POST", f"/v1/models/{name}/forecast", json=request).json()
        forecasts[name] = {"request": request, **{field: answer[field] for field in ("states", "lower", "upper")}}
    service.call("PUT", "/v1/models/polynomial/aliases/champion", json={"version": 1})
    begun = forecasts["polynomial"]["request"] | {"steps": 4}
    rollout = service.result(service.submit("/v1/models/polynomial/rollouts", **begun))["dataset"]
    asked = {"dataset": forced, "leads": [1], "climate_steps": 0}
    report = service.result(service.submit("/v1/models/linear/reports", **asked))["report"]
    return {"forecasts": forecasts, "rollout": rollout, "report": service.get(f"/v1/reports/{report}")["rows"]}


def main():
    folder = SAVED / version("chaoscast")
    with tempfile.TemporaryDirectory() as scratch:
        with Service(Path(scratch)) as service:
            expected = fill(service)
        backup = Path(scratch) / "backup"
        chaoscast("backup", backup, "--home", service.home).check_returncode()
        (backup / "expected.json").write_text(json.dumps(expected) + "\n")
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(backup, folder, ignore=shutil.ignore_patterns("*.lock"))


if __name__ == "__main__":
    main()
