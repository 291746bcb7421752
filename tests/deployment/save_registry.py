"""Save a small registry with a model of each family, and their forecasts, for later versions to reproduce.

Run `python -m tests.deployment.save_registry` when releasing. What a released version saved is never made again.
"""

import json
import shutil
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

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


ON_A_GRID = [
    {"family": "inverse", "transforms": [{"kind": "response"}, {"kind": "eofs", "count": 3}]},
    {"family": "cnn", "channels": [4], "kernel": 3, **NETWORK},
]
ON_A_RECORD = [
    {
        "family": "linear",
        "dead_time": [0],
        "transforms": [{"kind": "logarithm", "variables": ["flow"]}, {"kind": "anomalies"}],
    }
]


def record(service):
    """Ten years of a seasonal flow with holes, a direction that wraps, and the rain that drives them."""
    rng, months = np.random.default_rng(0), np.arange(120)
    rain = rng.random(120)
    flow = np.exp(np.sin(months * np.pi / 6) + rain + 0.1 * rng.normal(size=120))
    columns = {"flow": np.where(months % 7 == 0, np.nan, flow), "heading": rng.normal(0, 30, 120) % 360, "rain": rain}
    table = pd.DataFrame(columns, pd.date_range("2000", periods=120, freq="MS", name="date"))
    return service.upload("record.csv", table.to_csv().encode(), forcings="rain")


def fill(service):
    """Returns what was asked of the service, and what it answered."""
    forced = service.simulate("lorenz63", 400, 0.02, forcing={"rho": {"ramp": [27, 29]}}, noise=0.01)
    ring = service.simulate("lorenz96", 200, 0.05, parameters={"size": 6})
    grid = service.simulate("ginzburg_landau", 120, 0.25, parameters={"size": 4}, forcing={"mu": {"ramp": [1, 1.2]}})
    holed, cases = record(service), {}
    for candidate in CANDIDATES:
        is_spatial = candidate["family"] in ("cnn", "pde")
        cases[candidate["family"]] = (
            (candidate, ring, {}) if is_spatial else (candidate, forced, {"forcing": {"rho": 28}})
        )
    cases |= {f"{each['family']}-grid": (each, grid, {"forcing": {"mu": 1.1}}) for each in ON_A_GRID}
    cases |= {
        f"{each['family']}-record": (each, holed, {"forcing": {"rain": 0.5}, "time": "2009-04-01"})
        for each in ON_A_RECORD
    }
    forecasts = {}
    for name, (candidate, dataset, more) in cases.items():
        service.train(dataset, candidate, model=name)
        rows = service.download(dataset)[100:112]
        request = {"history": np.where(np.isnan(rows), None, rows).tolist(), "steps": 8, **more}
        answer = service.call("POST", f"/v1/models/{name}/forecast", json=request).json()
        forecasts[name] = {"request": request, **{field: answer[field] for field in ("states", "lower", "upper")}}
    service.call("PUT", "/v1/models/polynomial/aliases/champion", json={"version": 1})
    begun = forecasts["polynomial"]["request"] | {"steps": 4}
    rollout = service.result(service.submit("/v1/models/polynomial/rollouts", **begun))["dataset"]
    asked = {"dataset": forced, "leads": [1], "climate_steps": 0}
    report = service.result(service.submit("/v1/models/linear/reports", **asked))["report"]
    return {
        "forecasts": forecasts,
        "holed": holed,
        "rollout": rollout,
        "report": service.get(f"/v1/reports/{report}")["rows"],
    }


def main():
    folder = SAVED / version("chaoscast")
    if folder.exists():
        sys.exit(f"{folder} exists. Install the new version first or, if this one is not released, remove the folder.")
    with tempfile.TemporaryDirectory() as scratch:
        with Service(Path(scratch)) as service:
            expected = fill(service)
        backup = Path(scratch) / "backup"
        chaoscast("backup", backup, "--home", service.home).check_returncode()
        (backup / "expected.json").write_text(json.dumps(expected) + "\n")
        shutil.copytree(backup, folder, ignore=shutil.ignore_patterns("*.lock"))


if __name__ == "__main__":
    main()
