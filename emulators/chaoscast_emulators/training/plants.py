"""The stages by which a driven plant is fitted: a linear first guess, its free runs, and then the tanh units."""

from dataclasses import replace

import numpy as np

from chaoscast_emulators.base import Floats, InputError, ignore_progress, stage
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.metrics.autocorrelation import decorrelation_time
from chaoscast_emulators.training.realisation import realise
from chaoscast_emulators.training.simulation_error import Plant, SimulationError, minimise
from chaoscast_emulators.training.task import Task

_RIDGES, _LINEAR_ITERATIONS = (1e-3, 1e-2, 1e-1), 12  # a first guess for each
_SLOWEST_GUESS = 0.999
_RUN_ROWS, _RUN_TIMES = 1000, 10  # a run is at least so many rows and decorrelation times long, if the data are
_MOST_FIRSTS = 400  # each run's first state is fitted too
_SHARPNESS, _FRICTION_SHARPNESS = 0.7, 20.0
_FIRST_SPREAD = 3.0


class PlantFitting:
    def __init__(self, task: Task, order: int, rows: int, integrating: bool) -> None:
        """It fits to about so many `rows`. If the plant is `integrating`, the model's outputs are increments.

        `direct` is the error in the model's own outputs, which is the easier to fit, and `error` that in the data.
        """
        self.task, self.order, self.rng = task, order, np.random.default_rng(task.seed)
        runs = self._runs(rows)
        if integrating:
            self.pace = np.maximum(np.sqrt(np.mean(_increments(runs).states ** 2, axis=0)), 1e-12)
            self._whole, self.direct = _increments(task.data, self.pace), SimulationError(_increments(runs, self.pace))
            self.error = SimulationError(runs, self.pace)
        else:
            self.pace, self._whole = np.zeros(runs.width), task.data
            self.direct = self.error = SimulationError(runs)

    def _runs(self, rows: int) -> Trajectories:
        """Pieces of the fragments: those with an output's extremes, and then long ones in random order.

        Each cut frees a first state, with which a slow mode can hide a drift. So pieces are short only where many
        are needed to stand for a long record.
        """
        data = self.task.data
        length = min(max(_RUN_ROWS, _RUN_TIMES * decorrelation_time(data), rows**2 // len(data)), rows)
        counts = np.repeat(-(-data.lengths // length), data.lengths)
        pieces = data.rows_before() * counts // np.repeat(data.lengths, data.lengths)
        firsts = np.flatnonzero((data.rows_before() == 0) | (np.diff(pieces, prepend=0) > 0))
        sizes = np.diff(firsts, append=len(data))
        # Tanh units level off beyond the rows that they saw, so a sample must reach as far as the record.
        extremes = np.searchsorted(firsts, [data.states.argmin(axis=0), data.states.argmax(axis=0)], "right") - 1
        is_usual = ~np.isin(np.arange(len(sizes)), extremes)
        order = np.lexsort((self.rng.random(len(sizes)), -np.minimum(sizes, length // 2), is_usual))
        order = order[sizes[order] > self.order + 2][: _MOST_FIRSTS // self.order]
        if not len(order):
            raise InputError(f"order: {self.order} states need longer unbroken stretches than {sizes.max()} rows.")
        order = order[: 1 + np.searchsorted(np.cumsum(sizes[order]), rows)]
        kept = np.concatenate([np.arange(firsts[piece], firsts[piece] + sizes[piece]) for piece in order])
        bounds, times = np.append(0, np.cumsum(sizes[order])), data.times(firsts[order])
        return Trajectories(data.schema, data.states[kept], data.forcing[kept], bounds, times)

    def linear(self) -> Plant:
        """The best of a few first guesses, each fitted a little."""
        firsts, fits = np.zeros((len(self.error.data.lengths), self.order)), []
        quiet = replace(self.task, progress=ignore_progress)
        for ridge in _RIDGES:
            readout = realise(self._whole, self.order, ridge)
            guess = self.whitened(Plant(readout, np.zeros((0, readout.shape[1])), firsts).stabilised(_SLOWEST_GUESS))
            guess = replace(guess, firsts=firsts)
            fits.append(self._minimise(self.direct, guess, _LINEAR_ITERATIONS, quiet))
        return self.whitened(min(fits, key=self.direct.misfit))

    def refined(self, linear: Plant, units: int, friction: bool, iterations: int, task: Task) -> Plant:
        """With new units, which start idle, so that the fit starts from the linear one."""
        added = np.vstack([self._random_units(linear, units), self._friction_units(linear)[: None if friction else 0]])
        plant = Plant(np.pad(linear.readout, ((0, 0), (0, len(added)))), added, linear.firsts)
        errors = dict.fromkeys([self.direct, self.error])
        for done, error in enumerate(errors):
            part = replace(task, progress=stage(task.progress, done / len(errors), (done + 1) / len(errors)))
            plant = self._minimise(error, plant, iterations // len(errors), part)
        return self.whitened(plant)

    def _inputs(self, plant: Plant) -> Floats:
        """(step, state + forcing + 1) of all runs."""
        data, runs = self.error.data, zip(plant.firsts, self.error.results(plant), strict=True)
        states = np.vstack([part for first, run in runs for part in (first, run[:, : self.order])])
        return np.hstack([states, data.forcing, np.ones((len(data), 1))])

    def _random_units(self, linear: Plant, count: int) -> Floats:
        """Each crosses zero on a row of the data."""
        centres = self.rng.choice(self._inputs(linear)[:, :-1], count)
        slopes = self.rng.standard_normal(centres.shape)
        slopes *= _SHARPNESS / np.linalg.norm(slopes, axis=1, keepdims=True)
        return np.column_stack([slopes, -(slopes * centres).sum(axis=1)])

    def _friction_units(self, linear: Plant) -> Floats:
        """For each output, nearly the sign of its rate of change."""
        rates = linear.readout[self.order :]
        if not self.pace.any():
            rates = rates[:, : self.order] @ (linear.readout[: self.order] - np.eye(self.order, rates.shape[1]))
        spreads = np.sqrt(np.mean((self._inputs(linear) @ rates.T) ** 2, axis=0))
        return np.asarray(_FRICTION_SHARPNESS * rates / np.maximum(spreads, 1e-12)[:, None])

    def speeds(self, plant: Plant) -> Floats:
        """The usual step of each state."""
        steps = np.vstack([np.diff(run[:, : self.order], axis=0) for run in self.error.results(plant)])
        return np.asarray(np.sqrt(np.mean(steps**2, axis=0)).clip(1e-3, 1))

    def _minimise(self, error: SimulationError, plant: Plant, iterations: int, task: Task) -> Plant:
        """A priori a weight changes a state by its usual step, and a unit keeps about its sharpness."""
        rows = np.append(self.speeds(plant), np.ones(len(self.pace)))
        readout = np.broadcast_to(rows[:, None], plant.readout.shape)
        sharpness = np.maximum(np.linalg.norm(plant.units[:, :-1], axis=1, keepdims=True), 1)
        spreads = Plant(
            readout, np.broadcast_to(sharpness, plant.units.shape), np.full_like(plant.firsts, _FIRST_SPREAD)
        )
        return minimise(error, plant, spreads.parameters**-2, iterations, task)

    def whitened(self, plant: Plant) -> Plant:
        """The same plant, with states of zero mean and unit covariance."""
        order, constant = self.order, plant.units.shape[1] - 1
        states = self._inputs(plant)[:, :order]
        mean = states.mean(axis=0)
        variances, axes = np.linalg.eigh((states - mean).T @ (states - mean) / len(states))
        spreads = np.sqrt(np.maximum(variances, 1e-8 * variances.max() + 1e-20))
        readout, units = plant.readout.copy(), plant.units.copy()
        for array in readout, units:
            array[:, constant] += array[:, :order] @ mean
            array[:, :order] = array[:, :order] @ (axes * spreads)
        readout[:order, constant] -= mean
        readout[:order] = (axes / spreads).T @ readout[:order]
        return Plant(readout, units, (plant.firsts - mean) @ (axes / spreads))


def _increments(data: Trajectories, pace: Floats | float = 1.0) -> Trajectories:
    """Each row's change since the last. A fragment's first row has none."""
    changes = np.diff(data.states, axis=0, prepend=0) * (data.rows_before() > 0)[:, None]
    return replace(data, states=changes / pace)
