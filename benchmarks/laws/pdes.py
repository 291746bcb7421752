"""Three PDEs, integrated by SciPy, beside PySINDy and a large reservoir."""

import itertools
import warnings
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pysindy
from reservoirpy.nodes import Reservoir, Ridge
from scipy.integrate import odeint, solve_ivp

from chaoscast_emulators import ForecastRequest, Trajectories, forecast, train
from chaoscast_emulators.domains.geometry import Geometry

NOISES = (0, 0.02)
HISTORY, FORECASTS, VALID = 100, 4, 0.4
MOST_RESERVOIR_INPUTS, UNITS = 100, 2000


def wavenumbers(shape, spacing):
    return np.meshgrid(*(2 * np.pi * np.fft.fftfreq(size, spacing) for size in shape), indexing="ij")


def kuramoto_sivashinsky(times, rng):
    (k,) = wavenumbers([64], 22 / 64)
    modes, flux = np.fft.fft(np.eye(64), axis=0), 1j * k * (np.arange(64) != 32)
    linear, slope = (np.fft.ifft(symbol[:, None] * modes, axis=0).real for symbol in (k**2 - k**4, flux))
    start = rng.normal(0, 0.1, 64)
    return odeint(
        lambda u, t: linear @ u - slope @ u**2 / 2, start - start.mean(), times,
        Dfun=lambda u, t: linear - slope * u, rtol=1e-10, atol=1e-10, mxstep=10**5,
    )[:, None]  # fmt: skip


def ginzburg_landau(times, rng):
    diffusion = -(1 + 1j) * sum(k**2 for k in wavenumbers([32, 32], 0.5))

    def field(t, flat):
        a = flat.reshape(32, 32)
        return (a + np.fft.ifft2(diffusion * np.fft.fft2(a)) - (1 - 1.5j) * np.abs(a) ** 2 * a).ravel()

    run = solve_ivp(
        field, times[[0, -1]], rng.normal(0, 0.1, (1024, 2)) @ [1, 1j], t_eval=times, rtol=1e-8, atol=1e-8
    ).y.T
    return np.stack([run.real, run.imag], axis=1).reshape(len(times), 2, 32, 32)


def bvam(times, rng):
    def field(state, t):
        u, v = both = state.reshape(2, -1)
        curves, reaction = np.diff(both, 2, prepend=both[:, :1], append=both[:, -1:]) / 0.04, u * v * (v - 1.58)
        return np.append(0.08 * curves[0] + u - v - reaction, curves[1] - 1.5 * v + 3 * u + reaction)

    return odeint(field, rng.uniform(-0.1, 0.1, 64), times, rtol=1e-10, atol=1e-10).reshape(len(times), 2, -1)


class System(NamedTuple):
    run: Callable
    dt: float
    spacing: float
    periodic: bool
    rows: int
    steps: int
    substeps: int
    """Of PySINDy's equation."""


SYSTEMS = {
    "Kuramoto-Sivashinsky": System(kuramoto_sivashinsky, 0.25, 22 / 64, True, 6000, 1400, 16),
    "Ginzburg-Landau": System(ginzburg_landau, 0.2, 0.5, True, 600, 300, 4),
    "BVAM": System(bvam, 0.1, 0.2, False, 6000, 1000, 4),
}


@cache
def truth(name, seed):
    """(row, variable, *axes), after 500 rows of spin-up."""
    system = SYSTEMS[name]
    return system.run(np.arange(500 + system.rows + 2 * system.steps) * system.dt, np.random.default_rng(seed))[500:]


def measure(name, noise, seed):
    system, run = SYSTEMS[name], truth(name, seed)
    seen = run + noise * run.std() * np.random.default_rng(seed).standard_normal(run.shape)
    starts = np.linspace(system.rows, len(run) - system.steps, FORECASTS).astype(int)
    histories = seen[starts[:, None] + np.arange(-HISTORY, 0)]

    def valid_steps(predictions):
        """`predictions` yields the state of every forecast, a step at a time."""
        valid, counts = np.ones(FORECASTS, dtype=bool), np.zeros(FORECASTS)
        for step, states in zip(range(system.steps), predictions, strict=False):
            errors = (states.reshape(FORECASTS, -1) - run[starts + step].reshape(FORECASTS, -1)) / run.std()
            if not (valid := valid & (np.sqrt((errors**2).mean(axis=1)) <= VALID)).any():
                break
            counts += valid
        return int(np.median(counts))

    emulator = train(on_grid(seen[: system.rows], system), seed=seed).emulator
    requests = (ForecastRequest(history=each.reshape(HISTORY, -1), steps=system.steps) for each in histories)
    ours = np.stack([forecast(emulator, request).states for request in requests], axis=1)
    row = {"System": name, "Noise": noise, "chaoscast": valid_steps(ours), "Family": emulator.spec.family}
    with warnings.catch_warnings(action="ignore"):
        for peer, forecasts in ("PySINDy", sindy_forecasts), ("ReservoirPy", reservoir_forecasts):
            row[peer] = max(map(valid_steps, forecasts(seen[: system.rows], histories, system)), default="")
    return row


def on_grid(run, system):
    sizes, cells = dict(zip("xy", run.shape[2:], strict=False)), run[0, 0].size
    grid = {
        "axes": [{"name": name, "size": size, "periodic": system.periodic} for name, size in sizes.items()],
        "coordinates": [
            {"name": name, "axes": [name], "values": (np.arange(size) * system.spacing).tolist()}
            for name, size in sizes.items()
        ],
        "variables": [
            {"name": name, "axes": list(sizes), "start": at * cells} for at, name in enumerate("uv"[: run.shape[1]])
        ],
    }
    return Trajectories.of(run.reshape(len(run), -1), dt=system.dt, layout="grid", grid=Geometry.model_validate(grid))


def sindy_forecasts(run, histories, system):
    """Derivatives of the variables up to the fourth, and of their products up to the second, along each axis."""
    size, count, axes = run.shape[-1], run.shape[1], tuple(range(2 - run.ndim, 0))
    run, present = run[: 400_000 // run[0].size], histories[:, -1]
    if not system.periodic:  # mirrored, with the central differences that made the data
        run, present = (np.concatenate([each, each[..., ::-1]], axis=-1) for each in (run, present))
    waves = wavenumbers(run.shape[2:], system.spacing)
    slopes = [1j * k if system.periodic else 2j * np.sin(k * system.spacing / 2) / system.spacing for k in waves]
    products = [list(each) for n in (1, 2, 3) for each in itertools.combinations_with_replacement(range(count), n)]
    orders = range(1, 5) if system.periodic else (2, 4)
    symbols = [(0, np.ones_like(slopes[0])), *((order, slope**order) for slope in slopes for order in orders)]
    terms = [
        (at, symbol) for at, each in enumerate(products) for order, symbol in symbols if len(each) == 1 or order <= 2
    ]

    def transformed(fields):
        return np.fft.fftn(np.stack([fields[:, each].prod(axis=1) for each in products], axis=1), axes=axes)

    def steps(coefficients):
        """RK4 with an integrating factor for each variable's own linear terms."""
        weights = np.zeros((count, len(products), *waves[0].shape), dtype=complex)
        for (at, symbol), values in zip(terms, coefficients.T, strict=True):
            weights[:, at] += np.multiply.outer(values, symbol)
        h, own, modes = system.dt / system.substeps, np.arange(count), np.fft.fftn(present, axes=axes)
        half, weights[own, own] = np.exp(h / 2 * weights[own, own]), 0

        def rate(modes):
            return h * (weights * transformed(np.fft.ifftn(modes, axes=axes).real)[:, None]).sum(axis=2)

        while True:
            for _ in range(system.substeps):
                a = rate(modes)
                b = rate(half * (modes + a / 2))
                c = rate(half * modes + b / 2)
                modes = half * (half * (modes + a / 6) + (b + c) / 3) + rate(half * (half * modes + c)) / 6
            fields = np.fft.ifftn(modes, axes=axes).real
            modes = np.fft.fftn(fields, axes=axes)
            yield fields[..., :size]

    rates, spectra = pysindy.FiniteDifference(order=6, axis=0)(run, system.dt), transformed(run)
    for cutoff in 1, 0.3:  # both sides of the regression may be cut to the longer waves, which noise spoils less
        kept = sum(k**2 for k in waves) <= (cutoff * np.pi / system.spacing) ** 2 * len(waves)
        design = np.column_stack(
            [np.fft.ifftn(kept * symbol * spectra[:, at], axes=axes).real.ravel() for at, symbol in terms]
        )
        targets = np.fft.ifftn(kept * np.fft.fftn(rates, axes=axes), axes=axes).real.swapaxes(0, 1).reshape(count, -1).T
        some = np.random.default_rng(0).permutation(len(design))[:50_000]
        for threshold in 0.03, 0.2:
            yield steps(pysindy.STLSQ(threshold, alpha=1e-6).fit(design[some], targets[some]).coef_)


def reservoir_forecasts(run, histories, system):
    """Half of the units are squared before the read-out, as is usual for these systems."""
    rows, histories, scale = run.reshape(len(run), -1), histories.reshape(*histories.shape[:2], -1), run.std()

    def features(states):
        return np.where(np.arange(UNITS) % 2, states, states**2)

    def steps(reservoir, readout):
        state, inputs = np.zeros((FORECASTS, UNITS)), list(histories.swapaxes(0, 1) / scale)
        for step in itertools.count():
            state = np.tanh((reservoir.W @ state.T + reservoir.Win @ inputs[step].T).T + reservoir.bias)
            if step >= HISTORY - 1:
                inputs.append(features(state) @ readout.Wout + readout.bias)
                yield inputs[-1] * scale

    for gain in (0.03, 0.1, 0.3) if rows.shape[1] <= MOST_RESERVOIR_INPUTS else ():
        bias = np.random.default_rng(0).uniform(-0.5, 0.5, UNITS)
        reservoir = Reservoir(UNITS, sr=0.4, input_scaling=gain, rc_connectivity=0.002, bias=bias, seed=0)
        states = features(reservoir.run(rows[:-1] / scale))
        for ridge in 1e-7, 1e-3:
            yield steps(reservoir, Ridge(ridge).fit(states, rows[1:] / scale, warmup=HISTORY))
