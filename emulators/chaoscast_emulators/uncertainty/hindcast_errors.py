"""The forecasts that calibration learns from: those of every held-out fold, beside what followed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.season import years
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.model import Model
from chaoscast_emulators.metrics.autocorrelation import evenly, ladder, places
from chaoscast_emulators.metrics.hindcast import BLOCK_VALUES, capped
from chaoscast_emulators.transforms.scaling import LARGEST, Scaling
from chaoscast_emulators.uncertainty.inflation import recent_error_at
from chaoscast_emulators.uncertainty.predictors import Norms, Runs
from chaoscast_emulators.uncertainty.twins import SMALLER, distance, error_axes_at, kicked, with_twins

LEADS = ladder(2**30)
_NO_SKILL = 1.15  # in standard units: a typical error beyond this is no better than climatology's
_LONGEST_BLOCK = 64


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A model, and data that it was not fitted to."""

    model: Model
    data: Trajectories
    starts: Integers
    """The rows after which it has seen nothing."""
    optimism: float = 1.0
    """If it was fitted to these data after all: how many times larger its errors are on others."""


class Forecasts:
    """From up to `count` starts of one fold, in order of time. They come in the standard units of `scaling`."""

    def __init__(self, fold: HeldOut, context: int, count: int, scaling: Scaling) -> None:
        """The fold's data are in its own model's standard units."""
        data, own = fold.data, fold.model.scaling
        rows = fold.starts[data.rows_before(fold.starts) >= context - 1]
        self.model, self.data, self._optimism, self._context = fold.model, data, fold.optimism, context
        self.starts = evenly(rows[np.argsort(places(data)[rows], kind="stable")], count)
        self.hindcast = fold.model.hindcast(data, self.starts, context)
        self.factor, self._shift = own.state_std / scaling.state_std, scaling.states(own.state_mean)

    @cached_property
    def recent(self) -> Floats:
        return recent_error_at(self.model, self.data, self.starts) * self.factor * self._optimism

    def converted(self, states: Floats) -> Floats:
        return states * self.factor + self._shift

    def years(self, steps: Integers) -> Floats:
        schema = self.data.schema
        return years(schema, self.data.times(self.starts)[:, None] + steps * schema.dt)[..., None]

    def blocks(self, steps: int, kicks: Floats, size: int) -> Iterator[tuple[Floats, Floats, Floats]]:
        """The states, their errors and their twins' distance. The errors are NaN where the data end."""
        hindcast, done = self.hindcast, 0
        axes, usual = error_axes_at(self.model, self.data, self.starts, self._context) if len(kicks) else (None, 0.0)
        noise = kicked(kicks / self.factor, len(self.starts), self.data.width, axes, usual)
        for states, squares in with_twins(hindcast.stepper, hindcast.carry, hindcast.forcing(0, steps), noise, size):
            leads, done = done + 1 + np.arange(states.shape[1]), done + states.shape[1]
            truth = self.data.states[self.starts[:, None] + np.minimum(leads, hindcast.ahead[:, None])]
            truth[leads > hindcast.ahead[:, None]] = np.nan
            apart = distance(squares * (self.factor / SMALLER) ** 2, self.model.spec.shared) if len(kicks) else states
            nearest = truth + self.model.differences(states, truth) if self.data.schema.has_angles else states
            bounded = np.fmax(np.fmin(states, LARGEST), -LARGEST)
            yield self.converted(bounded), -capped(nearest, truth) * (self.factor * self._optimism), apart


@dataclass(frozen=True, eq=False)
class HindcastErrors:
    """Only some columns are kept whole, so that wide data take little memory."""

    kept: Integers
    kicks: Floats
    runs: Runs
    errors: Floats
    """(run, step, kept column): the truth less the forecast."""
    rms: Floats
    lost: Floats
    """(run, step): the RMS error over all columns, and the same in tolerances."""
    squares: Floats
    """(lead, column): every column's mean square error."""

    @classmethod
    def measure(cls, folds: Sequence[Forecasts], steps: int, kicks: Floats, norms: Norms, kept: Integers) -> Self:
        """For up to `steps` steps, or until the skill is gone."""
        width, count = min(fold.data.width for fold in folds), sum(len(fold.starts) for fold in folds)
        size = min(_LONGEST_BLOCK, 1 + BLOCK_VALUES // (count * width * (1 + len(kicks))))
        parts, squares, done = [], [], 0
        for blocks in zip(*(fold.blocks(steps, kicks, size) for fold in folds), strict=True):
            tables = []
            for fold, (states, errors, apart) in zip(folds, blocks, strict=True):
                rms = fold.data.schema.domain.rms
                whole = [_kept(each, kept, fold.model.pooled) for each in (states, errors, apart)]
                tables.append([*whole, rms(errors), rms(errors / norms.tolerance)])
            parts.append([np.concatenate(each) for each in zip(*tables, strict=True)])
            length = blocks[0][0].shape[1]
            for lead in LEADS[(done < LEADS) & (done + length >= LEADS)]:
                at_lead = np.concatenate([errors[:, lead - done - 1, :width] for _, errors, _ in blocks])
                squares.append(np.mean(at_lead[np.isfinite(at_lead[:, 0])] ** 2, axis=0))
            done += length
            if np.nanmedian(parts[-1][3][:, -1]) > _NO_SKILL:
                break
        states, errors, apart, sizes, lost = (np.concatenate(each, axis=1) for each in zip(*parts, strict=True))
        present = np.concatenate(
            [_kept(fold.converted(fold.data.states[fold.starts, None]), kept, fold.model.pooled) for fold in folds]
        )
        recent = np.concatenate([_kept(fold.recent[:, None], kept, fold.model.pooled) for fold in folds])
        checked = np.isfinite(recent[:, 0, 0])
        recent[~checked] = np.median(recent[checked], axis=0) if checked.any() else np.nan
        dated = folds[0].data.schema.has_dates
        runs = Runs(
            states,
            np.concatenate([present, states[:, :-1]], axis=1),
            apart if len(kicks) else None,
            recent if checked.any() else None,
            np.concatenate([fold.years(np.arange(1, done + 1)) for fold in folds]) if dated else None,
        )
        return cls(kept, kicks, runs, errors, sizes, lost, np.array(squares))

    @property
    def leads(self) -> Integers:
        return LEADS[: len(self.squares)]

    @property
    def valid_steps(self) -> Integers:
        return np.asarray(np.logical_and.accumulate(self.lost <= 1, axis=1).sum(axis=1))

    def at_leads(self) -> tuple[Runs, Floats]:
        """The runs and their errors at `leads` alone."""
        at = self.leads - 1
        tables = (each if each is None or each.shape[1] == 1 else each[:, at] for each in vars(self.runs).values())
        return Runs(*tables), self.errors[:, at]


def _kept(table: Floats, columns: Integers, pooled: bool) -> Floats:
    """Pooled columns take turns from run to run, and folds may have different numbers of them."""
    if not pooled or len(columns) == table.shape[2]:
        return table[..., columns]
    turns = np.arange(len(columns)) * table.shape[2] // len(columns) + np.arange(len(table))[:, None, None]
    return np.take_along_axis(table, turns % table.shape[2], axis=2)
