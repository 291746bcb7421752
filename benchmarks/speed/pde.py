"""A fitted Kuramoto-Sivashinsky equation, beside the true one by Kassam and Trefethen's ETDRK4 in NumPy."""

from collections.abc import Iterator

import numpy as np

from benchmarks.speed.race import Row, race
from chaoscast_emulators import Emulator
from chaoscast_emulators.base import Floats
from chaoscast_emulators.families.pde import PdeSpec
from chaoscast_emulators.systems import Simulation, simulate

_DT, _LENGTH, _STEPS, _SUBSTEPS = 0.25, 22.0, 40, 8


def rows() -> Iterator[Row]:
    data = simulate(Simulation(system="kuramoto_sivashinsky", samples=2000, dt=_DT))
    emulator, start = Emulator.fit(PdeSpec(substeps=_SUBSTEPS), data), data.states[-1]
    stepper, forcing = emulator.stepper(data.width), np.empty((1, _STEPS, 0))
    carry = stepper.start(emulator.scaling.states(start)[None, None], forcing[:, :1])
    peer = _etdrk4(data.width, _DT / _SUBSTEPS)
    times = race(
        lambda: emulator.scaling.restore(stepper.advance(carry, forcing)[1][0]), {"NumPy": lambda: peer(start)}, 1e-3
    )
    work = f"a fitted Kuramoto-Sivashinsky equation, {data.width} points, a step"
    yield Row(work, "ETDRK4 in NumPy", times["ours"] / _STEPS, times["NumPy"] / _STEPS, target=5)


def _etdrk4(points: int, length: float):
    waves = 2 * np.pi * np.fft.rfftfreq(points, _LENGTH / points)
    linear = length * (waves**2 - waves**4)
    z = linear[:, None] + np.exp(1j * np.pi * (np.arange(16) + 0.5) / 16)  # means over a circle do not cancel
    whole, half, midway = np.exp(linear), np.exp(linear / 2), length * ((np.exp(z / 2) - 1) / z).mean(axis=1).real
    parts = (
        -4 - z + np.exp(z) * (4 - 3 * z + z**2),
        4 + 2 * z + np.exp(z) * (2 * z - 4),
        -4 - 3 * z - z**2 + np.exp(z) * (4 - z),
    )
    first, middle, last = (length * (part / z**3).mean(axis=1).real for part in parts)
    slope = -0.5j * waves

    def advection(modes: Floats) -> Floats:
        return slope * np.fft.rfft(np.fft.irfft(modes) ** 2)

    def run(start: Floats) -> Floats:
        modes, states = np.fft.rfft(start), []
        for _ in range(_STEPS):
            for _ in range(_SUBSTEPS):
                at_start = advection(modes)
                early = half * modes + midway * at_start
                at_early = advection(early)
                at_late = advection(half * modes + midway * at_early)
                at_end = advection(half * early + midway * (2 * at_late - at_start))
                modes = whole * modes + first * at_start + middle * (at_early + at_late) + last * at_end
            states.append(np.fft.irfft(modes))
        return np.array(states)

    return run
