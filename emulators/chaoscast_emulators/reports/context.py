"""A model and a dataset, made ready to be compared."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaoscast_emulators.base import Flags, Floats, InputError, Integers
from chaoscast_emulators.data.alignment.times import samples_per_step
from chaoscast_emulators.data.regions import Region
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.domains.domain import moments
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.metrics.hindcast import BLOCK_VALUES, WORST_ERROR, Hindcast
from chaoscast_emulators.reports.areas import columns_in, trained_columns
from chaoscast_emulators.reports.budget import Budget, history_rows
from chaoscast_emulators.reports.held_out import covering
from chaoscast_emulators.reports.partition import partition, plane
from chaoscast_emulators.reports.request import EVERYWHERE, ReportRequest
from chaoscast_emulators.transforms.scaling import Scaling, check_squarable


@dataclass(frozen=True, eq=False)
class Part:
    """A region, as rows and columns of the context's data."""

    name: str
    rows: Flags
    columns: Integers
    shares: Floats
    """Of each of the columns in a mean over them."""
    is_spatial: bool
    """Whether it has every row."""


class Context:
    """`dataset` is as it was given. `data` has the model's columns and step, and `standard` its units too."""

    def __init__(
        self, emulator: Emulator, dataset: Trajectories, request: ReportRequest, training: Trajectories | None
    ) -> None:
        request.check(emulator, dataset.schema)
        learnt, emulator = emulator.schema, covering(emulator, dataset.schema)
        self.emulator, self.dataset, self.request, self.training = emulator, dataset, request, training
        fed, lead = request.fed(emulator, dataset.schema), samples_per_step(emulator.schema, dataset.schema)
        thinned = replace(dataset.pick(fed.variables, fed.forcings), schema=fed).thinned(lead)
        self.data = thinned.with_immediate(emulator.spec.immediate(fed.forcings))
        self.ranges = fed.with_ranges_of(emulator.schema).column_ranges
        if emulator.schema.has_angles:  # within half a turn of their mean, as the model has them
            self.data = replace(self.data, states=self.ranges.nearest(self.data.states, emulator.scaling.state_mean))
        self.trained = trained_columns(fed, learnt, emulator.spec.shared)
        """Which of the data's columns the model learnt from."""
        check_squarable(self.data)
        self.standard = emulator.standardise(self.data)
        self.dataset_rows = dataset.thinning_order(lead)
        self.rows_after = self.data.rows_after()
        self.history = history_rows(emulator, request.history)
        self.budget = Budget.of(emulator, self.data.width, request.history)
        self.starts = np.random.default_rng(request.seed).permutation(self._possible_starts())
        """In random order, so that the first few of any kind are a fair sample of that kind."""
        by_variable = fed.domain.moments if fed.domain.gridded else moments
        self.scaling = Scaling(*by_variable(self.data.states), *moments(self.data.forcing))
        """The dataset's own, in which errors are given."""
        self.regions = partition(self.data, self.trained) if request.regions is None else request.regions
        self.plane = request.plane or plane(self.data, self.regions)

    def _possible_starts(self) -> Integers:
        needed = self.emulator.spec.history_needed
        starts = self.data.starts(needed)
        if not len(starts):
            raise InputError(
                f"dataset: a forecast needs {needed} unbroken rows and one more to check it, at the model's step; "
                f"the longest stretch has {self.data.lengths.max(initial=0)}."
            )
        return starts

    @cached_property
    def parts(self) -> list[Part]:
        """The whole, and then the regions."""
        whole = self._part(EVERYWHERE, None, np.ones(self.data.width, dtype=bool))
        # The default regions were made for the data's own grid, and a user's for the dataset's.
        schema = self.data.schema if self.request.regions is None else self.dataset.schema
        return [
            whole,
            *(self._part(each.name, each, columns_in(each, schema, self.data.schema)) for each in self.regions),
        ]

    def _part(self, name: str, region: Region | None, inside: Flags) -> Part:
        weights = np.broadcast_to(self.data.schema.domain.weights, inside.shape)[inside]
        rows = region.holds(self.dataset)[self.dataset_rows] if region else np.ones(len(self.data), dtype=bool)
        return Part(name, rows, np.flatnonzero(inside), weights / weights.sum(), region is None or region.is_spatial)

    def quantities_in(self, part: Part) -> tuple[list[str], Integers]:
        """The variables that a part holds, with a gridded one by its name, and where each begins among its columns."""
        names, firsts = self._quantities
        held, opens = np.unique(np.searchsorted(firsts, part.columns, side="right") - 1, return_index=True)
        return [names[at] for at in held], opens

    @cached_property
    def _quantities(self) -> tuple[list[str], list[int]]:
        quantities = self.data.schema.quantities
        return list(quantities), [columns.start for columns in quantities.values()]

    @cached_property
    def indices(self) -> dict[tuple[str, str], tuple[Integers, Floats]]:
        """By area and gridded variable, the columns and the weights of its mean. The whole grid's come last."""
        found = {}
        for part in (each for each in (*self.parts[1:], self.parts[0]) if each.is_spatial):
            for cells in self.data.schema.domain.gridded:
                own = slice(*np.searchsorted(part.columns, [cells.columns.start, cells.columns.stop]))
                if len(shares := part.shares[own]):
                    found[part.name, cells.name] = part.columns[own], shares / shares.sum()
        return found

    def with_indices(self, table: NDArray[Any]) -> Floats:
        """A table of the data's columns, with one more column for each index."""
        if not self.indices:
            return table
        return np.concatenate([table, (self._index_weights @ table.T).T], axis=-1)

    @cached_property
    def _index_weights(self) -> Any:
        from scipy.sparse import csr_array

        columns, shares = zip(*self.indices.values(), strict=True)
        entries = np.concatenate(shares), np.concatenate(columns), np.cumsum([0, *map(len, columns)])
        return csr_array(entries, shape=(len(columns), self.data.width))

    @cached_property
    def ring_standard(self) -> tuple[float, float]:
        """The dataset's one mean and standard deviation, so that a spectral box holds the same states in any run."""
        return float(self.dataset.states.mean()), float(self.dataset.states.std()) or 1.0

    @cached_property
    def limits(self) -> tuple[Floats, Floats]:
        """Errors count no further than these. The model's scale counts too: the data may rest on a fixed point."""
        trained = self.emulator.scaling
        margin = WORST_ERROR * np.maximum(self.scaling.state_std, trained.state_std)
        low, high = self.data.states.min(axis=0), self.data.states.max(axis=0)
        return np.minimum(low, trained.state_mean) - margin, np.maximum(high, trained.state_mean) + margin

    def capped(self, states: Floats, observed: Floats) -> Floats:
        """The states, with each value past the limits put at the limit farther from what was observed."""
        low, high = self.limits
        return np.where(self.past_limits(states), np.where(observed - low > high - observed, low, high), states)

    def past_limits(self, states: Floats) -> Flags:
        low, high = self.limits
        return ~((states >= low) & (states <= high))

    def draw(self, rows: Flags, most: int) -> Integers:
        """A random sample of the flagged rows that can start a forecast."""
        return np.array(self.starts[rows[self.starts]][:most])

    def hindcast(self, starts: Integers) -> Hindcast:
        return self.emulator.hindcast(self.standard, starts, self.history)

    @cached_property
    def columns(self) -> int:
        return self.standard.width + len(self.standard.forcing.T)

    @cached_property
    def batch_size(self) -> int:
        """How many forecasts to make at once."""
        size = max(self.hindcast(self.starts[:1]).carry.size, self.history * self.columns)
        return int(np.clip(BLOCK_VALUES // size, 1, 10_000))
