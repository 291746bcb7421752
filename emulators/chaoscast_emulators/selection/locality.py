"""Whether a grid's cells are moved by their neighbours, so that a cnn can pay for its long training."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from chaoscast_emulators.base import Floats, InputError, Integers
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.cnn import CnnSpec
from chaoscast_emulators.families.grid_cnn import GridCnn
from chaoscast_emulators.metrics.autocorrelation import evenly

_ROWS, _CELLS, _REACHES = 100, 200, (1, 2, 4, 8)
_FEWEST_VALUES = 100_000  # a network has some 15,000 weights
_CARRIED = 0.03  # of the squared error. Direction explains 7 % in daily weather, and under 1 % in monthly means.
_BETTER, _WITHIN_REACH = 0.8, 2  # times the leader's error
_SOLVED = 0.01  # in standard units; a network trained for seconds does no better
_SHARE, _STEPS_AFFORDED, _FEWEST_UPDATES = 0.22, 10_000, 200
_CHANNELS, _UNROLL = (24, 24, 24, 24), 3


@dataclass(frozen=True)
class Locality:
    """One-step RMS errors, in standard units, of linear laws that are the same in every cell."""

    even: float
    """From the last two values of a cell and its neighbours, with the same weight for those on opposite sides."""
    directed: float
    """With a weight for each neighbour, as a flow needs."""

    @classmethod
    def of(cls, standard: Trajectories) -> Self | None:
        rows, squares = evenly(standard.starts(2), _ROWS), []
        for cells in standard.schema.domain.gridded if len(rows) else ():
            axes = np.eye(len(cells.shape), dtype=np.int64)[np.array(cells.shape) > 1]
            ahead = np.concatenate([reach * axes for reach in _REACHES])
            sampled = evenly(np.arange(len(cells.areas)), _CELLS)
            own, *sides = (cells.neighbours(each.tolist())[sampled] for each in (0 * axes[:1], ahead, -ahead))
            middle, first, second = (
                np.hstack([_values(standard, rows - back, np.where(at < 0, own, at)) for back in (0, 1)])
                for at in (own, *sides)
            )
            designs = np.hstack([middle, first + second]), np.hstack([middle, first, second])
            squares.append([_squared_error(design, _values(standard, rows + 1, own)) for design in designs])
        return cls(*np.sqrt(np.mean(squares, axis=0)).tolist()) if squares else None

    def promises(self, error: float) -> bool:
        """Beside a leader with this one-step error: a local law is better already, or close and carried by a flow."""
        is_carried = self.directed**2 < (1 - _CARRIED) * self.even**2
        return error > _SOLVED and self.directed < error * (_WITHIN_REACH if is_carried else _BETTER)


def _values(data: Trajectories, rows: Integers, columns: Integers) -> Floats:
    """(row × cell, neighbour)"""
    return np.reshape(data.states[rows[:, None, None], columns], (-1, columns.shape[1]))


def _squared_error(design: Floats, targets: Floats) -> float:
    return float(np.mean((design @ np.linalg.lstsq(design, targets)[0] - targets) ** 2))


def affordable_cnn(schema: Schema, rows: int, delays: int, allowance: float, folds: int) -> list[dict[str, Any]]:
    """One with as many updates as its share of the allowance pays for on each fold, if that is enough to learn."""
    fields = {"family": "cnn", "delays": delays, "channels": _CHANNELS, "unroll": _UNROLL}
    with suppress(InputError):  # its variables may not share a mesh
        one = GridCnn(CnnSpec.model_validate(fields | {"updates": 1}), schema)
        updates = min(int(_SHARE * allowance / folds / one.work(rows)), 2 * CnnSpec.default_updates)
        has_data = rows * len(schema.variables) >= _FEWEST_VALUES
        if has_data and updates >= _FEWEST_UPDATES and _STEPS_AFFORDED * one.step_cost() <= allowance:
            return [fields | {"updates": updates}]
    return []
