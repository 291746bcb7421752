import subprocess
import sys
import tracemalloc
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from pydantic import ValidationError

from chaoscast_emulators.artifact import Artifact
from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families import SPECS
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.training.adam import AdamSettings, Trainee, descend
from chaoscast_emulators.training.examples import Examples, Recipe
from chaoscast_emulators.training.holdout import last_share, spread_blocks
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.training.windows import Windows
from tests.emulators.networks.reference import ACTIVATIONS, forward
from tests.emulators.truth import driven, lorenz

SMALL = {
    "mlp": {"family": "mlp", "hidden": [24, 20], "updates": 200},
    "cnn": {"family": "cnn", "channels": [12, 8], "kernel": 3, "updates": 200},
    "tdm": {"family": "tdm", "units": 30, "tries": 60_000},
    "adam": {"family": "tdm", "units": 30, "trainer": "adam", "updates": 200},
}


@pytest.fixture(autouse=True, scope="module")
def _one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@cache
def ring(seed=0):
    """Each site follows its left neighbour and the forcing."""
    rng = np.random.default_rng(seed)
    forcing, states = rng.normal(size=(20, 30)), rng.normal(size=(20, 30, 5))
    for now in range(29):
        states[:, now + 1] = np.sin(1.5 * np.roll(states[:, now], 1, axis=1)) + 0.3 * forcing[:, now, None]
    return Trajectories.of(states, forcing, layout="ring")


def fit(options, data, **keywords):
    return Emulator.fit(SPECS.validate_python(options), data, **keywords)


@cache
def fitted(name):
    return fit(SMALL[name], ring())


def error(emulator, data, steps=1):
    starts = data.starts(emulator.spec.history_needed, steps)[::7]
    forecasts, truth = emulator.hindcast(emulator.standardise(data), starts, 1).until(steps)
    return np.sqrt(np.mean((forecasts - truth) ** 2))


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("taps", "increments"), [(1, True), (1, False), (3, True), (4, False)])
def test_trainer_and_kernel_are_the_same_network(activation, taps, increments):
    data, lags = ring(), np.arange(3) * 2
    windows = Windows(data, lags)
    examples = Examples(windows, Recipe(increments, 0), taps > 1, np.random.default_rng(0))
    trainee, rows = Trainee(examples, (9, 20), taps, activation), windows.rows[::11]
    descend(trainee, rows, rows, AdamSettings(5, 16, 0.03, False, 5, None), Task(data, None))
    outputs = trainee(torch.tensor(examples.batch(rows)[0], device=trainee.device)).detach().cpu().numpy()
    expected = (outputs * examples.target_scale).reshape(len(rows), -1) + increments * data.states[rows]
    stepper, history = trainee.network().stepper(lags), rows[:, None] + np.arange(-4, 1)
    _, states = stepper.advance(stepper.start(data.states[history], data.forcing[history]), data.forcing[rows, None])
    np.testing.assert_allclose(states[:, 0], expected, atol=1e-5)


@pytest.mark.parametrize(("name", "most"), [("mlp", 0.5), ("cnn", 0.3), ("tdm", 0.5), ("adam", 0.5)])
def test_a_family_learns_and_is_stored_whole(name, most):
    emulator = fitted(name)
    assert error(emulator, ring(1)) < most
    stored = Emulator.from_artifact(Artifact.from_bytes(emulator.to_artifact().to_bytes()))
    stored.check()
    assert error(stored, ring(1), 3) == error(emulator, ring(1), 3)
    assert fit(SMALL[name], ring()).to_artifact().to_bytes() == emulator.to_artifact().to_bytes()


@pytest.mark.parametrize("name", SMALL)
def test_damaged_weights_are_refused(name):
    emulator = fitted(name)
    for key, array in emulator.weights.items():
        with pytest.raises(InputError, match="damaged"):
            emulator.pipeline.check_weights(emulator.weights | {key: array[..., :-1]})


@pytest.mark.parametrize("name", SMALL)
def test_neurons_can_be_read_and_frozen(name):
    emulator = fitted(name)
    spec, data = emulator.spec, emulator.standardise(ring(1))
    network, rows = spec.network(emulator.weights), data.starts(1)[:40]
    inputs = Windows(data, spec.lags).inputs(rows)
    arranged = np.stack([inputs[:, :5], np.repeat(inputs[:, 5:], 5, 1)], 1) if spec.ring else inputs[:, :, None]
    for found, expected in zip(spec.activations(emulator.weights, inputs), forward(network, arranged)[1], strict=True):
        np.testing.assert_allclose(found, expected.transpose(0, 2, 1).reshape(found.shape), atol=1e-5)

    levels = [np.where(np.arange(width) % 3, np.nan, 0.4) for width in spec.architecture.hidden]
    frozen = replace(emulator, weights=spec.frozen(emulator.weights, levels))
    expected = forward(network, arranged, levels)[0].reshape(40, 5) + network.increments * data.states[rows]
    np.testing.assert_allclose(frozen.hindcast(data, rows, 1).until(1)[0][:, 0], expected, atol=1e-3)


def test_the_refit_gains_digits_on_clean_data():
    data, test = Trajectories.of(lorenz(4000)), Trajectories.of(lorenz(4000)[500:1500])
    plain, refit = (error(fit({"family": "mlp", "updates": 100, "refit": each}, data), test) for each in (False, None))
    assert refit < min(plain / 100, 1e-4)


def test_the_recipe_of_the_paper_learns():
    paper = {"family": "mlp", "activation": "relu", "target": "state", "batch_size": 32, "learning_rate": 0.003}
    paper |= {"schedule": "constant", "epochs": 5, "patience": 4, "validation": 0.1, "refit": False}
    data = Trajectories.of(lorenz(4000))
    assert error(fit(paper, data), data) < 0.05


def test_delays_and_forcing_line_up_and_the_noise_is_chosen():
    data, test = (Trajectories.of(*driven(1500, seed)) for seed in (0, 1))
    shares = []
    emulator = fit({"family": "mlp", "hidden": [32], "delays": 2, "updates": 300}, data, progress=shares.append)
    assert error(emulator, test, 20) < 0.02
    assert np.diff(shares).min() >= -1e-12
    assert shares[-1] == pytest.approx(1)


def test_a_forcing_without_effect_barely_moves_the_forecast():
    states = lorenz(4000)
    emulator = fit({"family": "mlp", "updates": 300}, Trajectories.of(states, np.linspace(7, 8, len(states))))
    assert error(emulator, Trajectories.of(states, np.full(len(states), 10))) < 2e-3


def test_a_shared_network_forecasts_other_sites():
    def sites(frequencies):
        return Trajectories.of(np.sin(np.arange(300)[:, None] * frequencies), layout="sites")

    emulator = fit({"family": "mlp", "shared": True, "delays": 12, "updates": 800}, sites(np.linspace(0.5, 0.9, 9)))
    assert (emulator.spec.hidden, emulator.spec.activation) == ((64, 64), "tanh")
    assert error(emulator, sites([0.62, 0.78]), 10) < 0.2


def test_patience_ends_a_training_that_only_memorises():
    noise, shares = np.random.default_rng(0).normal(size=(2, 200, 6)), []
    options = {"family": "mlp", "epochs": 500, "patience": 4, "target": "state"}
    emulator = fit(options, Trajectories.of(noise[0]), progress=shares.append)
    assert shares[-1] < 0.2
    assert error(emulator, Trajectories.of(noise[1])) < 1.15


@pytest.mark.parametrize("options", [{"family": "mlp", "updates": 10**7}, {"family": "tdm", "tries": 10**10}])
@pytest.mark.parametrize("delays", [1, 2])
def test_a_fit_past_its_deadline_returns_what_it_has(options, delays):
    assert np.isfinite(error(fit(options | {"delays": delays}, ring(), deadline=0), ring()))


@pytest.mark.parametrize("options", [{"family": "mlp", "updates": 20}, {"family": "tdm", "tries": 100}])
@pytest.mark.parametrize("delays", [1, 2])
def test_the_shortest_record_trains(options, delays):
    data = Trajectories.of(lorenz(400)[: delays + 2])
    assert np.isfinite(error(fit(options | {"delays": delays}, data), data))


@pytest.mark.parametrize("options", [{"family": "mlp", "hidden": [8], "updates": 5}, {"family": "tdm", "tries": 100}])
def test_the_matrix_of_windows_is_never_built(options):
    data = Trajectories.of(np.sin(0.1 * np.arange(200_000)))
    fit(options, data)
    tracemalloc.start()
    fit(options | {"delays": 2000, "input_noise": 0.1}, data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000 * 2000 * 4 / 16


def test_held_out_windows_are_not_fitted():
    windows = Windows(Trajectories.of(lorenz(4000)).thinned(5), np.arange(1))
    for fitted_rows, held in (spread_blocks(windows, np.random.default_rng(0)), last_share(windows, 0.1)):
        assert sorted([*fitted_rows, *held]) == windows.rows.tolist()
        assert len(held) == pytest.approx(400, abs=12)
    times = windows.data.times()
    assert times[held].min() > times[fitted_rows].max()


def test_noisy_increments_lead_to_the_clean_next_state():
    windows = Windows(ring(), np.arange(2))
    inputs, targets = Examples(windows, Recipe(True, 0.2), False, np.random.default_rng(0)).batch(windows.rows)
    noise = (inputs[:, 0] - windows.inputs(windows.rows)).reshape(-1, 2, 6)
    assert noise[:, :, :5].std() == pytest.approx(0.2, rel=0.05)
    assert np.abs(noise[:, :, 5]).max() < 1e-6
    np.testing.assert_allclose(inputs[:, 0, :5] + targets[:, 0], windows.next_states(windows.rows), atol=1e-5)


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"family": "mlp", "hidden": [10**7] * 2}, "hidden"),
        ({"family": "mlp", "hidden": []}, "hidden"),
        ({"family": "mlp", "hidden": [4096] * 8}, "hidden"),
        ({"family": "mlp", "hidden": [4096], "batch_size": 65_536}, "batch_size"),
        ({"family": "mlp", "epochs": 3, "updates": 3}, "epochs"),
        ({"family": "cnn", "channels": [4096, 4096]}, "channels"),
        ({"family": "cnn", "channels": [2048], "refit": True}, "refit"),
        ({"family": "cnn", "shared": True}, "shared"),
        ({"family": "tdm", "units": 10_000, "delays": 10_000}, "units"),
        ({"family": "tdm", "windows": 10**7}, "windows"),
        ({"family": "tdm", "levels": [0, 2]}, "levels"),
        ({"family": "tdm", "epochs": 3}, "epochs"),
        ({"family": "tdm", "trainer": "adam", "bounds": {"mu": 1}}, "bounds"),
    ],
)
def test_a_refusal_names_the_field(options, field):
    with pytest.raises((InputError, ValidationError)) as refusal:
        SPECS.validate_python(options).check(ring().schema)
    problem = refusal.value
    assert field in str(problem.errors(include_input=False) if isinstance(problem, ValidationError) else problem)


def test_a_cnn_needs_a_ring():
    with pytest.raises(InputError, match="layout ring or grid, not vector"):
        fit(SMALL["cnn"], Trajectories.of(lorenz(400)))


def test_serving_loads_no_torch(tmp_path):
    for name in SMALL:
        (tmp_path / name).write_bytes(fitted(name).to_artifact().to_bytes())
    script = """
import pathlib, sys
import numpy as np
from chaoscast_emulators.artifact import Artifact
from chaoscast_emulators.forecasting.emulator import Emulator
for path in pathlib.Path(sys.argv[1]).iterdir():
    stepper = Emulator.from_artifact(Artifact.from_bytes(path.read_bytes())).stepper(5)
    stepper.advance(stepper.start(np.zeros((1, 1, 5)), np.zeros((1, 1, 1))), np.zeros((1, 3, 1)))
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
