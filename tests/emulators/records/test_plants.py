"""Driven plants: dead times, long windows and the state-space family, against simulations of known plants."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from chaoscast_emulators import Emulator, ForecastRequest, InputError, Trajectories, forecast
from chaoscast_emulators.assimilation.plant import PlantStepper
from chaoscast_emulators.families import SPECS
from chaoscast_emulators.training.lagged import solve_lagged
from chaoscast_emulators.training.least_squares import LeastSquares
from chaoscast_emulators.training.plants import PlantFitting
from chaoscast_emulators.training.simulation_error import Plant, SimulationError
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.training.windows import Windows
from chaoscast_emulators.transforms.scaling import Scaling


def fit(data, **spec):
    return Emulator.fit(SPECS.validate_python({"family": "state_space"} | spec), data)


def free_run_error(emulator, outputs, inputs, known=50):
    """As a share of the outputs' spread."""
    outputs, inputs = outputs.reshape(len(outputs), -1), inputs.reshape(len(inputs), -1)
    forcing = {f"u{index}": column.tolist() for index, column in enumerate(inputs.T)}
    request = ForecastRequest(history=outputs[:known], steps=len(outputs) - known, forcing=forcing)
    return np.sqrt(np.mean(((forecast(emulator, request).states - outputs[known:]) / outputs.std(axis=0)) ** 2))


def noise(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape)


def late(inputs):
    """The first acts on its own row, and the second after seven."""
    return lfilter([1], [1, -0.8], inputs[:, 0]) + lfilter([0] * 7 + [2], [1, -0.8], inputs[:, 1])


def test_one_draw_that_strays_does_not_move_the_forecast():
    inputs, test = noise(0, 400), noise(1, 150)
    emulator = fit(Trajectories.of(lfilter([0, 1], [1, -0.8], inputs), inputs), order=1, tanh_units=1, draws=3)
    readout = emulator.weights["readout"].copy()
    readout[0] *= -1
    spoilt = replace(emulator, weights=emulator.weights | {"readout": readout})
    assert free_run_error(spoilt, lfilter([0, 1], [1, -0.8], test), test) < 1e-3


def test_each_forcing_acts_after_its_own_dead_time():
    inputs, test = noise(0, 300, 2), noise(1, 120, 2)
    data = Trajectories.of(late(inputs), inputs).keep(np.arange(300) != 150)
    emulator = fit(data, family="linear", dead_time=[0, 7])
    assert emulator.spec.history_needed == 7
    assert free_run_error(emulator, late(test), test, known=7) < 1e-9


@pytest.mark.parametrize(("dead_time", "forcings"), [([0], 0), ([1, 2], 3), ([400], 1)])
def test_a_dead_time_that_does_not_suit_the_data_is_refused(dead_time, forcings):
    with pytest.raises(InputError, match="dead_time"):
        fit(
            Trajectories.of(noise(0, 99), noise(1, 99, forcings) if forcings else None),
            family="linear",
            dead_time=dead_time,
        )


def test_the_fast_fit_of_a_long_window_equals_the_plain_one():
    data = Trajectories.of(noise(0, 400, 2).cumsum(axis=0) / 9, noise(1, 400)).keep(
        ~np.isin(np.arange(400), [5, 90, 113])
    )
    windows, penalties = Windows(data, np.arange(20)), np.append(0, np.linspace(0.01, 0.1, 60))
    plain = LeastSquares(61, 2)
    plain.add(np.column_stack([np.ones(len(windows)), windows.inputs(windows.rows)]), windows.increments(windows.rows))
    np.testing.assert_allclose(solve_lagged(data, 20, penalties), plain.solve(penalties), atol=1e-9)


@pytest.mark.parametrize("pace", [None, np.array([0.1, 0.3])])
def test_the_derivatives_of_a_free_run_equal_finite_differences(pace):
    plant = Plant(noise(0, 5, 10) / 5, noise(1, 4, 6), noise(2, 1, 3))
    error, direction = SimulationError(Trajectories.of(noise(3, 30, 2), noise(4, 30, 2)), pace), noise(5, 77)
    below, above = (error.residuals(plant.moved(step * direction))[0] for step in (-1e-6, 1e-6))
    np.testing.assert_allclose(error.jacobians(plant)[0] @ direction, (below - above) / 2e-6, atol=1e-6)


def test_the_filter_gives_the_least_squares_state_of_a_linear_plant():
    readout, forcing, first = (
        np.array([[0.9, 0.3, 1, 0], [-0.3, 0.9, 0, 0], [1, 0.5, 0.2, 0.1]]),
        noise(0, 12, 1),
        noise(1, 2),
    )

    def run(state):
        outputs = []
        for value in forcing[:-1, 0]:
            *state, output = readout @ [*state, value, 1]
            outputs.append(output)
        return np.array(outputs), state

    seen = run(first)[0] + 0.1 * noise(2, 11)
    design = np.column_stack([run(axis)[0] - run([0, 0])[0] for axis in np.eye(2)])
    best = np.linalg.solve(design.T @ design + 0.01 * np.eye(2), design.T @ (seen - run([0, 0])[0]))
    stepper = PlantStepper(readout, np.zeros((0, 4)), np.zeros(1), np.zeros(1), np.zeros(3), np.array([0.01]))
    np.testing.assert_allclose(stepper.start(np.append(0, seen)[None, :, None], forcing[None])[0, :2], run(best)[1])


def test_noise_does_not_bias_a_plant_with_two_inputs_and_two_outputs():
    def plant(inputs):
        resonance = lfilter([0, 1], [1, -1.7, 0.9], inputs[:, 0])
        return np.column_stack([resonance, resonance + lfilter([0, 3], [1, -0.9], inputs[:, 1])])

    inputs, test = noise(0, 2000, 2), noise(1, 500, 2)
    data = Trajectories.of(plant(inputs) + 1.5 * noise(2, 2000, 2), inputs)
    assert free_run_error(fit(data, order=3, tanh_units=0), plant(test), test) < 0.03


def test_a_saturation_between_two_filters_is_learnt():
    def plant(inputs):
        return lfilter([0.3], [1, -0.7], np.tanh(lfilter([0.4], [1, -1.2, 0.6], inputs) + 0.5))

    inputs, test = noise(0, 1500), noise(1, 500)
    emulator = fit(Trajectories.of(plant(inputs), inputs), order=3, tanh_units=3, dead_time=[0])
    assert free_run_error(emulator, plant(test), test) < 0.01


@pytest.mark.parametrize("holes", [[], [12_290, 12_710]])
@pytest.mark.parametrize("seed", range(3))
def test_a_sample_of_a_long_record_holds_its_one_large_swing(seed, holes):
    def plant(inputs):
        return np.tanh(lfilter([0, 0.3], [1, -0.7], inputs))

    inputs, test = 0.1 * noise(0, 30_000), 3 * noise(1, 300)
    inputs[12_300:12_700] *= 30
    spec = SPECS.validate_python({"family": "state_space", "order": 1, "tanh_units": 3, "samples": 2000})
    data = Trajectories.of(plant(inputs), inputs).keep(~np.isin(np.arange(len(inputs)), holes))
    assert free_run_error(Emulator.fit(spec, data, seed), plant(test), test) < 0.05


def test_a_plant_runs_through_its_whole_record_as_well_as_it_was_fitted():
    """A hidden level has steps. If the record were cut into runs, a slow mode would take those as first states."""
    inputs, level = noise(0, 4000), np.repeat([0, 3, -2, 1], 1000)
    data = Trajectories.of(lfilter([0, 1], [1, -0.8], inputs) + level, inputs)
    fitting = PlantFitting(Task(data, Scaling.of(data)), order=2, rows=10_000, integrating=False)
    plant = fitting.linear()
    unbroken = SimulationError(data).misfit(replace(plant, firsts=plant.firsts[:1]))
    assert unbroken == pytest.approx(fitting.error.misfit(plant))


def test_a_position_with_dry_friction_is_followed_far_from_where_it_was_learnt():
    def position(forces):
        speeds = [0.0]
        for force in forces[:-1]:
            speeds.append(0.95 * speeds[-1] + 0.1 * force - 0.04 * np.tanh(30 * speeds[-1]))
        return np.cumsum(speeds)

    forces, test = np.repeat(noise(0, 60), 40), np.repeat(noise(1, 30), 40)
    data, settings = Trajectories.of(position(forces), forces), {"order": 1, "tanh_units": 0, "integrating": True}
    dry, viscous = (
        free_run_error(fit(data, **settings, friction=friction), 1e4 + position(test), test)
        for friction in (True, False)
    )
    assert dry < 0.03 < viscous


def test_a_state_space_model_needs_a_forcing():
    with pytest.raises(InputError, match="needs a forcing"):
        fit(Trajectories.of(noise(0, 100)))


@pytest.mark.parametrize("integrating", [False, True])
@pytest.mark.parametrize("forcing", [np.ones(40), noise(0, 40), np.eye(40)[20]], ids=["constant", "noise", "pulse"])
def test_a_forcing_that_explains_nothing_still_gives_a_finite_model(forcing, integrating):
    data = Trajectories.of(np.column_stack([noise(1, 40), 1.1 ** np.arange(40)]), forcing)
    emulator = fit(data, friction=True, integrating=integrating, iterations=10)
    assert np.isfinite(free_run_error(emulator, data.states, forcing, known=5))
