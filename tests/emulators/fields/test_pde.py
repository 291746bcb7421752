"""Partial differential equations, against closed forms and runs from SciPy."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.integrate import odeint

from chaoscast_emulators import Artifact, Emulator, InputError, Trajectories
from chaoscast_emulators.domains.geometry import Geometry
from chaoscast_emulators.forecasting.forecast import forecast as answer
from chaoscast_emulators.forecasting.request import ForecastRequest, RolloutRequest
from chaoscast_emulators.forecasting.rollout import Rollout
from tests.emulators.fields.flows import fit, forecast, miss, noisy

DT = 0.05


def slope(u, order=1):
    """Spectral, on a ring whose cells are 1 apart."""
    return np.fft.irfft((2j * np.pi * np.fft.rfftfreq(len(u))) ** order * np.fft.rfft(u), len(u))


def waves(shape, seed):
    """A smooth periodic field."""
    squares = sum(np.meshgrid(*(np.fft.fftfreq(size) ** 2 for size in shape), indexing="ij"))
    field = np.fft.ifftn(np.fft.fftn(np.random.default_rng(seed).normal(size=shape)) * np.exp(-150 * squares)).real
    return field / field.std()


def solve(field, start, rows):
    return odeint(lambda state, time: field(state), start, np.arange(rows) * DT, rtol=1e-10, atol=1e-10)


def burgers(sites, viscosity, seed, rows=30):
    return solve(lambda u: viscosity * slope(u, 2) - 0.5 * slope(u * u), waves([sites], seed), rows)


def on_grid(states, sizes, spacing, periodic, names="uv", **more):
    axes = [{"name": name, "size": size, "periodic": periodic} for name, size in sizes.items()]
    points = [{"name": name, "axes": [name], "values": (spacing * np.arange(n)).tolist()} for name, n in sizes.items()]
    cells = int(np.prod(list(sizes.values())))
    variables = [{"name": name, "axes": list(sizes), "start": at * cells, **more} for at, name in enumerate(names)]
    grid = Geometry.model_validate({"axes": axes, "coordinates": points, "variables": variables})
    return Trajectories.of(states, dt=DT, layout="grid", grid=grid)


@cache
def from_burgers():
    viscosities = [1.0, 1.2, 1.4]
    runs = [burgers(40, viscosity, seed) for seed, viscosity in enumerate(viscosities)]
    return fit(Trajectories.of(runs, np.repeat(viscosities, 30), forcings=["nu"], dt=DT, layout="ring"), family="pde")


def test_burgers_is_found_and_holds_under_a_far_stiffer_forcing():
    emulator, truth = from_burgers(), burgers(40, 60.0, 9, rows=5)
    assert emulator.equations() == ["dx/dt = -0.5*d(x^2)/di + d^2(x*nu)/di^2"]
    assert miss(emulator, Trajectories.of(truth, np.full(5, 60.0)), truth, [0], 4) < 1e-3


def test_it_runs_on_a_longer_ring():
    truth = burgers(90, 2.0, 5)
    request = ForecastRequest(history=truth[:1], steps=29, forcing={"nu": 2.0})
    np.testing.assert_allclose(answer(from_burgers(), request).states, truth[1:], atol=1e-6)
    with pytest.raises(InputError, match="each row needs 40 values"):
        answer(from_burgers(), request.model_copy(update={"history": truth[:1, :39]}))


def test_a_rollout_on_a_longer_ring_can_be_continued():
    truth, settings = burgers(90, 2.0, 5), {"steps": 10, "forcing": {"nu": 2.0}}
    first = Rollout(from_burgers(), RolloutRequest(history=truth[:1], **settings))
    list(first)
    (block,) = Rollout(from_burgers(), RolloutRequest(**settings), after=first.checkpoint())
    np.testing.assert_allclose(block.states.reshape(10, 90), truth[11:21], atol=1e-6)


def test_numbers_depend_on_neither_the_batch_nor_the_cuts():
    rng, stepper = np.random.default_rng(0), from_burgers().stepper(40)
    carry, forcing = np.stack([waves([40], seed) for seed in range(3)]), rng.normal(size=(3, 6, 1))
    noise = 1e-3 * rng.normal(size=(3, 6, 40))
    alone, first = stepper.advance(carry[1:2], forcing[1:2, :2], noise[1:2, :2])
    second = stepper.advance(alone, forcing[1:2, 2:], noise[1:2, 2:])[1]
    np.testing.assert_array_equal(np.vstack([first[0], second[0]]), stepper.advance(carry, forcing, noise)[1][1])
    assert not np.isfinite(stepper.advance(carry * np.nan, forcing * np.nan)[1]).any()


def test_coupled_waves_on_a_plane_follow_their_closed_form():
    k = np.meshgrid(*(2 * np.pi * np.fft.fftfreq(size, 0.5) for size in (12, 16)), indexing="ij")
    rates = -0.7j * (k[0] ** 2 + k[1] ** 2) - 0.2

    def run(seed):
        start = np.fft.fft2(waves([12, 16], seed) + 1j * waves([12, 16], seed + 1))
        field = np.fft.ifft2(start * np.exp(rates * DT * np.arange(40)[:, None, None])).reshape(40, -1)
        return np.hstack([field.real, field.imag])

    emulator, truth = fit(on_grid(run(0), {"y": 12, "x": 16}, 0.5, True), family="pde", degree=1), run(5)
    assert emulator.equations()[0] == "du/dt = -0.2*u - 0.7*d^2(v)/dx^2 - 0.7*d^2(v)/dy^2"
    np.testing.assert_allclose(forecast(emulator, Trajectories.of(truth), [0], 39)[0], truth[1:], atol=1e-8)


def bvam(state):
    u, v = state.reshape(2, -1)
    curves, reaction = [np.diff(np.pad(each, 1, "edge"), 2) / 0.2**2 for each in (u, v)], u * v * (v - 1.58)
    return np.append(0.08 * curves[0] + u - v - reaction, curves[1] - 1.5 * v + 3 * u + reaction)


@cache
def bvam_run():
    return solve(bvam, np.random.default_rng(0).uniform(-0.1, 0.1, 64), 1500)[500:]


def test_bvam_is_found_between_closed_edges():
    emulator = fit(on_grid(bvam_run()[:500], {"x": 32}, 0.2, False), family="pde")
    assert emulator.equations() == [
        "du/dt = u + 0.08*d^2(u)/dx^2 - v + 1.58*u*v - u*v^2",
        "dv/dt = 3*u - 1.5*v + d^2(v)/dx^2 - 1.58*u*v + u*v^2",
    ]
    assert miss(emulator, Trajectories.of(bvam_run()), bvam_run(), [600], 300) < 1e-5


@pytest.mark.slow
def test_the_filter_takes_most_noise_out_of_the_start():
    seen = noisy(bvam_run(), 0.02)
    emulator = fit(on_grid(seen[:800], {"x": 32}, 0.2, False), family="pde")
    one, many = (miss(emulator, Trajectories.of(seen), bvam_run(), [900, 950], 1, rows) for rows in (1, 100))
    assert many < one / 3


@pytest.mark.parametrize("mode", ["edge", "reflect"])
def test_a_current_between_closed_edges_is_found_wherever_the_mirror_lies(mode):
    def field(u):
        padded = np.pad(u, 1, mode)
        return 2 * np.diff(padded, 2) - u * (padded[2:] - padded[:-2]) / 2

    states = [solve(field, waves([60], seed)[:25], 40) for seed in range(3)]
    emulator = fit(on_grid(states, {"x": 25}, 1.0, False, "u"), family="pde")
    assert emulator.equations() == ["du/dt = 2*d^2(u)/dx^2 - u*du/dx"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("states", [np.random.default_rng(0).normal(size=(60, 8)), np.ones((9, 8)), np.eye(8)[:3]])
def test_data_with_no_law_give_a_sound_model(states):
    emulator = fit(Trajectories.of(states, layout="ring"), family="pde")
    emulator.check()
    assert emulator.spec.law(emulator.weights) == "none"
    assert "nan" not in str(emulator.formulas())


def test_a_stored_model_is_the_same_and_damage_is_refused():
    emulator = from_burgers()
    loaded = Emulator.from_artifact(Artifact.from_bytes(emulator.to_artifact().to_bytes()))
    assert loaded.formulas() == emulator.formulas()
    for key, array in emulator.weights.items():
        for damaged in [array[..., 1:], *([array + 100, array - 100] if array.dtype == np.int64 else [])]:
            with pytest.raises(InputError, match="damaged"):
                replace(emulator, weights=emulator.weights | {key: damaged}).check()


def test_data_with_no_even_cells_are_refused():
    states = np.random.default_rng(0).normal(size=(9, 7))
    for data in Trajectories.of(states), on_grid(states, {"x": 8}, 1.0, False, "u", mask="11101111"):
        with pytest.raises(InputError, match="needs a ring, or a grid"):
            fit(data, family="pde")
