"""Standard units, in which every family works, so that no result depends on the user's units."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from chaoscast_emulators.base import Floats, InputError
from chaoscast_emulators.data.ranges import Range
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.domains.domain import by_column, moments

LARGEST = 1e100  # squares and sums of states must stay finite


@dataclass(frozen=True, eq=False)
class Scaling:
    """The state's arrays have one entry for each variable or, when pooled, one for all."""

    state_mean: Floats
    state_std: Floats
    forcing_mean: Floats
    forcing_std: Floats

    @classmethod
    def of(cls, data: Trajectories, shared: bool = False) -> Self:
        states = moments(data.states.reshape(-1, 1)) if shared else data.schema.domain.moments(data.states)
        return cls(*states, *moments(data.forcing))

    def without_state_units(self, width: int) -> Self:
        return replace(self, state_mean=np.zeros(width), state_std=np.ones(width))

    def widened(self, width: int) -> Self:
        """For data with further columns, which have no units."""
        more = np.zeros(max(width - len(self.state_mean), 0))
        return replace(self, state_mean=np.append(self.state_mean, more), state_std=np.append(self.state_std, 1 + more))

    def states(self, states: Floats) -> Floats:
        standard = states - self.state_mean
        standard /= self.state_std  # in place, since fresh memory costs more than the arithmetic
        return standard

    def forcing(self, forcing: Floats) -> Floats:
        return (forcing - self.forcing_mean) / self.forcing_std

    def apply(self, data: Trajectories) -> Trajectories:
        """Angles come to lie within half a turn of their mean."""
        schema, states = data.schema, self.states(data.states)
        if schema.has_angles:
            halves = schema.column_ranges.turn / self.state_std / 2
            columns = ((name, float(halves[at.start])) for name, at in schema.quantities.items())
            ranges = {name: Range(low=-half, high=half, wraps=True) for name, half in columns if half}
            schema = schema.model_copy(update={"ranges": ranges})
            states = schema.column_ranges.nearest(states, 0)
        return replace(data, schema=schema, states=states, forcing=self.forcing(data.forcing))

    def restore(self, states: Floats) -> Floats:
        with np.errstate(over="ignore"):
            restored = states * self.state_std
            restored += self.state_mean
        return restored


def check_squarable(data: Trajectories) -> None:
    """Refuses a column whose variance would overflow, or vanish though the column is not constant."""
    for names, table in (data.schema.variables, data.states), (data.schema.forcings, data.forcing):
        columns = by_column(table)
        for name, low, high in zip(names, columns.min(axis=1).tolist(), columns.max(axis=1).tolist(), strict=True):
            if max(-low, high) > LARGEST or 0 < high - low < 1 / LARGEST:
                raise InputError(
                    f"The column {name!r} runs from {low:g} to {high:g}, too extreme to square. Change its units."
                )
