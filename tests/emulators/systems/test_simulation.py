import subprocess
import sys

import numpy as np
import pytest
from scipy.integrate import odeint

from chaoscast_emulators.base import InputError
from chaoscast_emulators.systems import Simulation, describe_systems, simulate


def run(system="lorenz63", samples=200, dt=0.01, **options):
    return simulate(Simulation(system=system, samples=samples, dt=dt, **options))


@pytest.mark.parametrize("described", describe_systems(), ids=lambda described: described.name)
def test_every_system_runs_as_it_is_described(described):
    first = described.forcings[0]
    plain = run(described.name, 20, described.dt)
    forced = run(described.name, 20, described.dt, forcing={first: [described.parameters[first]] * 20})
    names = [each.name for each in plain.schema.grid.variables] if plain.schema.grid else list(plain.schema.variables)
    assert (names, plain.schema.layout) == (described.variables, described.layout)
    assert plain.states.std(axis=0).min() > 0
    assert forced.states == pytest.approx(plain.states, abs=1e-9)
    assert all(described.meanings.values())


def test_the_forcing_on_a_row_drives_the_step_to_the_next():
    rho = np.random.default_rng(0).uniform(20, 200, 60)
    data = run(samples=60, forcing={"rho": rho.tolist(), "sigma": {"ramp": [7, 8]}})
    assert data.schema.forcings == ("rho", "sigma")
    assert data.forcing == pytest.approx(np.column_stack([rho, np.linspace(7, 8, 60)]))
    for before, after, (r, s) in zip(data.states, data.states[1:], data.forcing, strict=False):

        def field(v, t, r=r, s=s):
            return s * (v[1] - v[0]), v[0] * (r - v[2]) - v[1], v[0] * v[1] - 8 / 3 * v[2]

        assert np.abs(odeint(field, before, [0, 0.01], rtol=1e-12, atol=1e-12)[1] - after).max() < 1e-5


def test_a_ramp_stays_aligned_across_blocks():
    data = run("lorenz96", 4000, 0.1, forcing={"F": {"ramp": [0.1, 0.5]}})
    # So weak a force leaves a uniform state, which relaxes towards it at rate 1.
    x, force = data.states[:, 0], data.forcing[:, 0]
    assert x[1:] == pytest.approx(force[:-1] + (x[:-1] - force[:-1]) * np.exp(-0.1), abs=1e-9)


def test_trajectories_start_apart_and_on_the_attractor():
    data = run(samples=2, trajectories=300)
    starts = data.states[::2]
    assert data.lengths.tolist() == [2] * 300
    assert starts.mean(axis=0) == pytest.approx([0, 0, 23.5], abs=1.6)
    assert starts.std(axis=0) == pytest.approx([7.9, 9.0, 8.6], rel=0.15)


def test_noise_is_a_share_of_each_spread_on_the_same_run():
    clean, noisy = run(samples=20_000, seed=3).states, run(samples=20_000, seed=3, noise=0.05).states
    assert (noisy - clean).std(axis=0) / clean.std(axis=0) == pytest.approx([0.05] * 3, rel=0.03)
    assert not np.allclose(run(seed=4).states, clean[:200])


def test_progress_rises_to_one():
    shares = []
    simulate(Simulation(system="lorenz63", samples=300_000, dt=0.01), shares.append)
    assert len(shares) > 3
    assert shares == sorted(shares)
    assert shares[-1] == 1


@pytest.mark.parametrize(
    "request_",
    [
        {"parameters": {"beta": -3}},
        {"parameters": {"rho": 1e300}},
        {"forcing": {"sigma": {"ramp": [10, -500]}}, "samples": 2000},
        {"system": "bvam", "parameters": {"spacing": 0.05}},
    ],
)
def test_a_blow_up_is_refused(request_):
    with pytest.raises(InputError, match="blows up"):
        run(**request_)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"system": "lorenz64"}, "system: there is no 'lorenz64'"),
        ({"parameters": {"gamma": 1}}, "parameters: there is no 'gamma'"),
        ({"parameters": {"rho": "high"}}, "parameters.rho"),
        ({"parameters": {"rho": "nan"}}, "parameters.rho"),
        ({"system": "lorenz96", "parameters": {"size": 10**9}}, "parameters.size"),
        ({"system": "lorenz96", "forcing": {"size": 40}}, "forcing: there is no 'size'"),
        ({"parameters": {"rho": 20}, "forcing": {"rho": 30}}, "one place"),
        ({"forcing": {"rho": [28] * 9}}, "needs 10 values"),
        ({"system": "bvam", "dt": 0.015}, "multiple"),
        ({"system": "kuramoto", "parameters": {"size": 3, "frequencies": [1, 2]}}, "2 frequencies"),
        ({"system": "kuramoto_sivashinsky", "forcing": {"L": {"ramp": [22, 100]}}}, "size of 125"),
    ],
)
def test_what_can_be_known_is_refused_before_running(request_, message):
    with pytest.raises(InputError, match=message):
        Simulation(**{"system": "lorenz63", "samples": 10, "dt": 0.01} | request_).check()


def test_the_cost_grows_with_the_time_that_is_simulated():
    short, long = (Simulation(system="lorenz96", samples=10**6, dt=dt, trajectories=2) for dt in (0.05, 5))
    assert short.values() == long.values() == 80 * 10**6
    assert long.work() / short.work() == pytest.approx(100, rel=0.01)


def test_the_request_models_import_nothing_heavy():
    code = (
        "import sys, chaoscast_emulators.systems as s; from chaoscast_emulators.data import readers, writers;"
        "s.describe_systems(); print({'numba', 'pandas', 'pyarrow', 'netCDF4'} & sys.modules.keys())"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
