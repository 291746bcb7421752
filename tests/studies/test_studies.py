"""Every study at its smoke size. Its models are tiny, so only the plainest findings are asked of them."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import chaoscast
from studies.lab import SEARCH, Lab
from studies.scher_messori.setting import NETWORK, convolutional, dense
from studies.table import STUDIES, draw, measure

ROOT = Path(__file__).parents[2]


def rows(numbers, index, key="rows"):
    return pd.DataFrame(numbers[key]).set_index(index).sort_index()


def attractor(numbers):
    networks = pd.DataFrame(numbers["networks"])
    assert networks["chosen"][networks["density_rmse"].idxmin()]
    assert 0.02 < rows(numbers, "model")["mae"][NETWORK] < 0.08
    assert np.shape(numbers["runs"][NETWORK]) == (1000, 3)


def cuts(numbers):
    found = rows(numbers, "model")
    assert (found["cut_mae"] > 2 * found["seen_mae"]).all()
    assert found["seen_mae"]["tendency"] < found["seen_mae"]["state"]
    assert ("reference_density" in found["chosen_by"]["state"]) != found["diverged"]["state"]
    assert found["true_steps_to_return"].between(10, 300).all()


def neurons(numbers):
    errors = rows(numbers, ["model", "quiet_in", "region", "frozen"])["mae"]["chosen network"]
    assert errors["left", "right", 15] > 3 * errors["left", "right", 0]
    assert errors["left", "right", 15] > errors["left", "left", 15]


def spectra(numbers):
    found = rows(numbers, ["model", "cut", "region"]).loc[NETWORK]
    assert found["true_time_in_region"]["square", "square"] == pytest.approx(0.25, abs=0.1)
    assert found["training_samples"]["square", "square"] < found["training_samples"]["nothing", "square"] / 4
    assert found["mae"].between(0.1, 0.25).all()


def ramps63(numbers):
    errors = rows(numbers, "model")["mae"]
    assert set(errors.index) == {"input", "no input", "fixed", SEARCH}
    # Far outside its ramp, a network that reads the forcing is worse than one that never saw it.
    assert errors["input"] > 3 * errors["no input"] > 3 * errors["fixed"]
    assert errors[["no input", "fixed", SEARCH]].between(0.025, 0.15).all()


def ramps96(numbers):
    [truth], errors = numbers["truth"], rows(numbers, "model")["mae"]
    assert (truth["mean"], truth["std"]) == pytest.approx((2.95, 5.7), rel=0.1)
    assert errors["input"] > 2 * errors["no input"]
    assert errors[["no input", "fixed"]].between(0.18, 0.45).all()
    assert {"mean", "std"} <= numbers["rows"][0].keys()


def tuning(numbers):
    grid = pd.DataFrame(numbers["convolutional_grid"])
    assert grid["chosen"][grid["one_step_rmse"].idxmin()]
    assert sorted(row["hidden"] for row in numbers["dense_grid"]) == [[4], [8]]
    errors = rows(numbers, ["model", "time"])["rmse"]["trained at 0.1"]
    assert errors[0.1] < 0.5 < errors[4]


def kuramoto(numbers):
    found = rows(numbers, "model")
    assert found["seen"]["shared, 1, K = 0"] < found["unseen"]["shared, 1, K = 0"]
    power = np.array(numbers["spectra"]["K = 0"])
    peak = 2 * np.pi * np.fft.rfftfreq(2 * len(power) - 2)[power.argmax()]
    assert peak == pytest.approx(np.random.default_rng(0).uniform(), abs=0.02)
    assert np.shape(numbers["hundred"][0]["forecast"]) == (50, 100)
    assert np.shape(numbers["papers_settings"][0]["forecast"]) == (500, 20)


def bvam(numbers):
    found = rows(numbers, "model")
    penalty = found["unseen"] / found["seen"]
    assert penalty["joint, 9-16"] > 1.4
    assert penalty["shared, 9-16"] == pytest.approx(1, abs=0.25)
    assert np.shape(found["forecast"]["joint, 9-16"]) == (30, 32)


def echo_and_noise(numbers):
    found = rows(numbers, "model")
    assert len(found) == 3
    assert (found["seen"] < found["unseen"]).all()


def two_level(numbers):
    assert numbers["error_of_truncated_fit"] < 1e-6
    errors = rows(numbers, ["model", "time"])["rmse"]["truncated equations"]
    assert 0.005 < errors[0.05] < 0.05 < errors[2]
    assert rows(numbers, "model", "climates")["std"]["truncated equations"] > numbers["true_climate"]["std"]


def yu_wang(numbers):
    wing = rows(numbers, "model", "wing")
    assert wing["unseen"][NETWORK] > 4 * wing["seen"][NETWORK]
    errors = rows(numbers, "model")["mae"]
    assert errors["input"] > 3 * errors["no input"]
    assert errors[["no input", "fixed"]].between(0.025, 0.15).all()


def tipping(numbers):
    assert numbers["true_tipping"] == pytest.approx(2.604, abs=0.001)
    (found,) = numbers["models"]
    assert found["last_safe"] < numbers["true_tipping"] < found["first_tipped"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::chaoscast.TrustWarning")
def test_every_study_gives_sane_numbers_and_a_figure(service, tmp_path):
    with chaoscast.Client(service.url) as client:
        lab = Lab(client, "smoke")
        for name in STUDIES:
            measure(name, lab, tmp_path)
            draw(name, tmp_path)
            globals()[name](json.loads((tmp_path / f"{name}.json").read_text(), parse_constant=pytest.fail))
            assert imread(tmp_path / f"{name}.png").std() > 0.05


@pytest.mark.parametrize("size", ["quick", "paper"])
@pytest.mark.parametrize("network", [dense, convolutional])
def test_the_larger_networks_are_valid_candidates(network, size):
    from chaoscast_emulators.families import SPECS

    spec = SPECS.validate_python(network(Lab(None, size)))
    assert spec.architecture.hidden == (128, 128)


def test_studies_import_only_the_public_client():
    nodes = [node for path in (ROOT / "studies").rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    assert {module for module in modules if module.startswith("chaoscast")} == {"chaoscast"}


def test_the_command_names_the_studies_when_given_another():
    done = subprocess.run([sys.executable, "-m", "studies", "wings"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 2
    assert "no study 'wings'; the choices are attractor, cuts" in done.stderr
