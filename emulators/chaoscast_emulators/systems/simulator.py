"""Runs a simulation, with steps as short as its parameters need."""

from collections.abc import Callable, Iterator

import numpy as np

from chaoscast_emulators.base import Floats, InputError, Progress, ignore_progress
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.systems.request import Simulation, substeps

_BLOCK_WORK = 1_000_000
_TOLERANCE = 1e-8
"""The error allowed in the time of the system's longest step, as a share of the largest value in the state."""
_LARGEST_STATE = 1e12
_PROBES = 16
_MOST_REFINEMENT = 64


def simulate(simulation: Simulation, progress: Progress = ignore_progress) -> Trajectories:
    simulation.check()
    simulator = _Simulator(simulation)
    count, samples, schema = simulation.trajectories, simulation.samples, simulation.schema()
    # Two streams, so that the same seed gives the same run with and without noise.
    starts, noise = np.random.default_rng(simulation.seed).spawn(2)
    states = np.empty((count * samples, len(schema.variables)))
    filled = 0
    for _ in range(count):
        for block in simulator.trajectory(starts):
            states[filled : filled + len(block)] = block
            filled += len(block)
            progress(filled / len(states))
    if simulation.noise:
        _add_noise(states, simulation.noise, noise)
    forcing = np.tile(simulator.schedule.rows(0, samples), (count, 1))
    return Trajectories(schema, states, forcing, np.arange(count + 1) * samples, np.zeros(count))


def _add_noise(states: Floats, level: float, rng: np.random.Generator) -> None:
    for column in states.T:
        column += rng.normal(0, level * column.std(), len(column))


class _Simulator:
    """Steps are equal within a block, which keeps the map from one sample to the next smooth."""

    def __init__(self, simulation: Simulation) -> None:
        self.simulation = simulation
        self.system = simulation.configured()
        self.schedule = simulation.schedule()
        self.advance = self.system.integrator()
        self.step_cost = self.system.step_cost()
        names = self.system.real_parameters()
        self.unforced = np.array([[getattr(self.system, name) for name in names]], dtype=np.float64)
        self.forced = [names.index(name) for name in simulation.forcing]

    def trajectory(self, rng: np.random.Generator) -> Iterator[Floats]:
        """Blocks of observed rows."""
        state, dt = self.system.start(rng), self.system.typical_dt
        at_first = self._parameters(0, 1)
        rows = round(self.system.spin_up / dt)
        # A rough start would call for needlessly short steps; only the end of the spin-up must be exact.
        for length, tolerance in ((rows - rows // 8, 1000 * _TOLERANCE), (rows // 8, _TOLERANCE)):
            for tape in self._tapes(state, dt, length, lambda first, stop: at_first, tolerance):
                state = tape[-1]
        yield self.system.observe(state[None])
        for tape in self._tapes(state, self.simulation.dt, self.simulation.samples - 1, self._parameters, _TOLERANCE):
            yield self.system.observe(tape[1:])

    def _parameters(self, first: int, stop: int) -> Floats:
        if not self.forced:
            return self.unforced
        table = np.repeat(self.unforced, stop - first, axis=0)
        table[:, self.forced] = self.schedule.rows(first, stop)
        return table

    def _tapes(
        self, state: Floats, dt: float, rows: int, drive: Callable[[int, int], Floats], tolerance: float
    ) -> Iterator[Floats]:
        """Each begins with the last row of the one before. One that is not accurate is redone with half the step."""
        steps, done = substeps(dt, self.system), 0
        while done < rows:
            length = min(rows - done, 1 + int(_BLOCK_WORK / (steps * self.step_cost)))
            tape, parameters = np.empty((length + 1, len(state))), drive(done, done + length)
            tape[0] = state
            self.advance(tape, parameters, dt / steps, steps)
            if np.abs(tape[-1]).max() < _LARGEST_STATE and self._is_accurate(tape, parameters, dt / steps, tolerance):
                yield tape
                state, done = tape[-1], done + length
            elif self.system.has_fixed_step() or dt / steps <= self.system.step / _MOST_REFINEMENT:
                raise self._blow_up(tape, parameters)
            else:
                steps *= 2

    def _is_accurate(self, tape: Floats, parameters: Floats, step: float, tolerance: float) -> bool:
        """Compares one step with two of half the length: along the tape, and where the forcing is most extreme."""
        if self.system.has_fixed_step():
            return True
        rows = np.linspace(len(tape) - 1, 0, min(_PROBES, len(tape) - 1)).astype(int).tolist()
        for column in self.forced:
            rows += [parameters[:, column].argmin(), parameters[:, column].argmax()]
        coarse = np.repeat(tape[rows, None], 2, axis=1)
        fine = coarse.copy()
        for probe, row in enumerate(rows):
            held = parameters[min(row, len(parameters) - 1)][None]
            self.advance(coarse[probe], held, step, 1)
            self.advance(fine[probe], held, step / 2, 2)
        allowed = tolerance * step / self.system.step + 1e-14
        with np.errstate(invalid="ignore", over="ignore"):
            return bool(np.abs(coarse - fine).max() <= allowed * max(np.abs(coarse[:, 0]).max(), 1))

    def _blow_up(self, tape: Floats, parameters: Floats) -> InputError:
        last_sane = np.flatnonzero(np.abs(tape).max(axis=1) < _LARGEST_STATE)[-1]
        held = parameters[min(last_sane, len(parameters) - 1)]
        values = ", ".join(f"{n} = {v:.4g}" for n, v in zip(self.system.real_parameters(), held, strict=True))
        return InputError(
            f"{self.simulation.system} blows up, or moves too fast to follow, at {values}. "
            "Choose parameters and forcings nearer to the defaults."
        )
