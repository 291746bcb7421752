"""The forcings that a family sees."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from chaoscast_emulators.base import Floats, InputError, Integers, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.season import SEASON, harmonics, years
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.transforms.scaling import Scaling
from chaoscast_emulators.transforms.transform import Transform, split_drive


class Inputs(Transform):
    """The innermost transform. It takes the family's forcings from the drive, and may add the time of year.

    A family's forcing acts on the next row, so each column is moved there from where its dead time puts it.
    """

    is_additive: ClassVar[bool] = True

    season: bool
    dead_time: tuple[int, ...]

    @property
    def shifts(self) -> bool:
        return set(self.dead_time) != {1}

    @property
    def waiting(self) -> int:
        """How many rows before the present hold a forcing that has yet to act."""
        return max(*self.dead_time, 1) - 1

    def check(self, schema: Schema) -> None:
        if len(self.dead_time) not in (1, len(schema.forcings)) or (self.shifts and not schema.forcings):
            raise InputError(
                f"dead_time: give one number, or one for each forcing; the data have {len(schema.forcings)} forcings."
            )

    def inner(self, schema: Schema) -> Schema:
        return schema.model_copy(update={"forcings": schema.forcings + SEASON}) if self.season else schema

    def fit(self, data: Trajectories, scaling: Scaling) -> tuple[NamedArrays, Trajectories]:
        forcing = data.forcing
        if self.shifts:
            if (kept := data.rows_before() >= self.waiting).sum() < 2:
                raise InputError(
                    f"dead_time: it is as long as the longest unbroken stretch, {data.lengths.max()} rows."
                )
            ahead = np.minimum(1 - self._dead_times(data.schema), data.rows_after()[:, None])[kept]
            forcing = np.take_along_axis(forcing, np.flatnonzero(kept)[:, None] + ahead, axis=0)
            data = data.keep(kept)
        if self.season:
            forcing = np.hstack([forcing, harmonics(years(data.schema, data.times()), 1)])
        return {}, replace(data, schema=self.inner(data.schema), forcing=forcing)

    def stepper(self, arrays: NamedArrays, schema: Schema, inner: Stepper) -> Stepper:
        return _InputStepper(inner, self._dead_times(schema), self.waiting, self.season)

    def of_rows(self, standard: Trajectories, rows: Integers) -> Floats:
        """The family's forcing on the steps after `rows`, an array of any shape, of data whose forcing is a drive."""
        drive = standard.forcing[rows.reshape(-1, 1) + np.arange(-self.waiting, 1)]
        forcing = _family_forcing(drive, self._dead_times(standard.schema), self.waiting, self.season)
        return forcing.reshape(*rows.shape, -1)

    def _dead_times(self, schema: Schema) -> Integers:
        return np.resize(self.dead_time, len(schema.forcings))


@dataclass(frozen=True, eq=False)
class _InputStepper:
    """The carry is the inner one, and then the drive of the `waiting` rows before the present."""

    inner: Stepper
    dead_times: Integers
    waiting: int
    season: bool

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        carry = self.inner.start(histories[:, self.waiting :], self._forcing(forcing))
        return self._joined(carry, forcing[:, :-1])

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        if self.waiting:
            carry, earlier = np.hsplit(carry, [-self.waiting * forcing.shape[2]])
            forcing = np.concatenate([earlier.reshape(len(carry), self.waiting, -1), forcing], axis=1)
        carry, states = self.inner.advance(np.ascontiguousarray(carry), self._forcing(forcing), noise)
        return self._joined(carry, forcing), states

    def _forcing(self, drive: Floats) -> Floats:
        return _family_forcing(drive, self.dead_times, self.waiting, self.season)

    def _joined(self, carry: Floats, drive: Floats) -> Floats:
        return np.hstack([carry, drive[:, -self.waiting :].reshape(len(carry), -1)]) if self.waiting else carry


def _family_forcing(drive: Floats, dead_times: Integers, waiting: int, season: bool) -> Floats:
    """On all but the first `waiting` rows of a drive (member, row, column)."""
    (now, following), rows = split_drive(drive), drive.shape[1] - waiting
    forcing = np.empty((len(drive), rows, len(dead_times)))
    for column, dead in enumerate(dead_times.tolist()):
        forcing[:, :, column] = (now[:, waiting + 1 - dead :] if dead else following[:, waiting:])[:, :rows, column]
    return np.concatenate([forcing, harmonics(now[:, waiting:, len(dead_times)], 1)], axis=-1) if season else forcing
