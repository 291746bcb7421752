"""What every form of the family promises, on awkward data too."""

import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from chaoscast_emulators import Artifact, Emulator, InputError, Trajectories
from chaoscast_emulators.families.polynomial import PolynomialSpec
from tests.emulators.fields.flows import fit, forecast, lorenz63, noisy, run

FORMS = {
    "field": {"degree": 2},
    "map": {"form": "map", "degree": 2},
    "delays": {"degree": 2, "delays": 2, "spacing": 2},
    "units": {"form": "map", "degree": 1, "tanh_units": 10},
    "hidden": {"degree": 1, "hidden_states": 1},
    "horizon": {"degree": 1, "hidden_states": 1, "tanh_units": 3, "horizon": 4},
    "shared": {"degree": 2, "shared": True},
    "season": {"degree": 1, "season": True},
    "ring": {"degree": 2},
    "ring with units": {"degree": 1, "tanh_units": 5},
    "delays with units": {"degree": 1, "delays": 2, "tanh_units": 5},
    "hidden map with units": {"hidden_states": 1, "form": "map", "degree": 1, "tanh_units": 3},
}
each_form = pytest.mark.parametrize("name", FORMS)
STARTS = np.array([40, 100, 200])
SERIES = np.sin(np.arange(60) / 3)
AWKWARD = {
    "constant": np.full((60, 2), 5.0),
    "a constant column": np.column_stack([SERIES, np.zeros(60)]),
    "twin columns": np.column_stack([SERIES, SERIES]),
    "five rows": SERIES[:5],
    "fragments of four rows": SERIES.reshape(15, 4, 1),
    "white noise": np.random.default_rng(0).normal(size=(60, 2)),
    "one spike": np.eye(60)[30],
    "far from zero": 1e9 + SERIES,
}


@cache
def fitted(name):
    dates = {"time_unit": "months", "origin": "2000-01-01", "layout": "ring" if "ring" in name else "vector"}
    data = Trajectories.of(noisy(run(lorenz63, 3, 250, 0.02), 0.02), np.random.default_rng(0).random(250), **dates)
    emulator = fit(data, **FORMS[name])
    return emulator, emulator.standardise(data)


@each_form
def test_a_model_that_has_run_can_be_sent_to_another_process(name):
    emulator, data = fitted(name)
    forcing = data.forcing[:27].reshape(3, 9, -1)

    def states(model):
        return model.stepper(3).advance(model.hindcast(data, STARTS, 30).carry, forcing)[1]

    before, copy = states(emulator), pickle.loads(pickle.dumps(emulator))
    np.testing.assert_array_equal(states(copy), before)
    assert copy.digest == emulator.digest


@each_form
def test_numbers_depend_on_neither_the_batch_nor_the_cuts(name):
    emulator, data = fitted(name)
    rng, stepper = np.random.default_rng(1), emulator.stepper(3)
    forcing, noise = data.forcing[:27].reshape(3, 9, -1), 1e-3 * rng.normal(size=(3, 9, 3))
    together, alone = emulator.hindcast(data, STARTS, 30).carry, emulator.hindcast(data, STARTS[1:2], 30).carry
    _, whole = stepper.advance(together, forcing, noise)
    alone, first = stepper.advance(alone, forcing[1:2, :4], noise[1:2, :4])
    _, second = stepper.advance(alone, forcing[1:2, 4:], noise[1:2, 4:])
    np.testing.assert_array_equal(np.vstack([first[0], second[0]]), whole[1])
    np.testing.assert_allclose(whole[:, 0] - stepper.advance(together, forcing)[1][:, 0], noise[:, 0], atol=1e-12)
    assert not np.isfinite(stepper.advance(together * np.nan, forcing)[1]).any()


@each_form
def test_a_stored_model_is_the_same_and_damage_is_refused(name):
    emulator, data = fitted(name)
    loaded = Emulator.from_artifact(Artifact.from_bytes(emulator.to_artifact().to_bytes()))
    loaded.check()
    np.testing.assert_array_equal(
        loaded.hindcast(data, STARTS, 30).until(9), emulator.hindcast(data, STARTS, 30).until(9)
    )
    assert loaded.equations() == emulator.equations()
    for key, array in emulator.weights.items():
        for damaged in [array[1:], *([array + 100, array - 100] if array.dtype == np.int64 else [])]:
            with pytest.raises(InputError, match="damaged"):
                replace(emulator, weights=emulator.weights | {key: damaged}).check()


def test_a_fields_cost_counts_the_substeps_that_its_fit_chose():
    data = Trajectories.of(run(lorenz63, 3, 250, 0.05))
    chosen = fit(data, degree=2)
    single = replace(chosen, weights=chosen.weights | {"substeps": np.array([1])})
    assert chosen.step_cost(3) / single.step_cost(3) == chosen.weights["substeps"][0] > 8


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("awkward", AWKWARD)
@pytest.mark.parametrize("name", ["field", "map", "delays", "units", "hidden", "horizon"])
def test_awkward_data_give_a_sound_model(name, awkward):
    data = Trajectories.of(AWKWARD[awkward])
    emulator = fit(data, **FORMS[name])
    emulator.check()
    assert all(np.isfinite(array).all() for array in emulator.weights.values())
    assert "nan" not in str(emulator.equations())
    if awkward == "constant":
        np.testing.assert_allclose(forecast(emulator, data, [20], 5), 5.0)


@pytest.mark.parametrize("name", ["field", "delays", "units", "horizon"])
def test_a_fit_repeats_from_its_seed_and_answers_when_overdue(name):
    data, spec = Trajectories.of(noisy(run(lorenz63, 3, 250, 0.02), 0.02)), PolynomialSpec(**FORMS[name])
    first, second = (Emulator.fit(spec, data, seed=3).to_artifact().to_bytes() for _ in range(2))
    assert first == second
    assert np.abs(forecast(Emulator.fit(spec, data, deadline=0), data, [100], 1) - data.states[101]).max() < 5


@pytest.mark.parametrize(
    ("settings", "width", "layout", "cause"),
    [
        ({"form": "field", "delays": 2}, 3, "vector", "delays: only a map"),
        ({"delays": 2, "horizon": 5}, 3, "vector", "delays: only a map"),
        ({"form": "map", "substeps": 2}, 3, "vector", "only a field"),
        ({"hidden_states": 1}, 8, "ring", "ring has neither"),
        ({"degree": 2}, 30, "vector", "14,880 coefficients"),
        ({"degree": 20, "delays": 10_000}, 500, "vector", "the limit is 6,000"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, width, layout, cause):
    with pytest.raises(ValueError, match=cause):
        fit(Trajectories.of(np.zeros((9, width)), layout=layout), **settings)
