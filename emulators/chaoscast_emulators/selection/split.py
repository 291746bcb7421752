"""Which rows a training may use, and which of them are held out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from chaoscast_emulators.base import Flags, Floats, InputError, Integers
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.metrics.skill import EARLY
from chaoscast_emulators.selection.fold import Fold
from chaoscast_emulators.selection.plan import FEWEST_SAMPLES, Plan
from chaoscast_emulators.transforms.scaling import by_column, check_squarable, moments

_HELD_SHARE, _MOST_HELD = 0.15, 20_000
_SHORT_HELD_SHARE = 0.2
SHORT = 2500  # below this many steps, one held-out block would leave the choice to luck
_FORECASTS = 32, 160
_TIME_SCALES, _LONGEST_EARLY = 4, 200
_SAMPLED_VALUES = 100_000


def usable(data: Trajectories, plan: Plan) -> Trajectories:
    """The rows and columns that the plan lets a training see, in steps of the model."""
    return _unthinned(data, plan).thinned(plan.lead)


def _unthinned(data: Trajectories, plan: Plan) -> Trajectories:
    schema = plan.model_schema(data.schema)
    picked = data.pick(schema.variables, schema.forcings)
    cuts = [region.holds(data) for region in plan.exclude if region.variables is None]
    return picked.keep(~np.any(cuts, axis=0)) if cuts else picked


def _check_columns(data: Trajectories) -> None:
    check_squarable(data)
    for name, extent in zip(data.schema.variables, np.ptp(by_column(data.states), axis=1), strict=True):
        if extent == 0:
            raise InputError(
                f"The variable {name!r} is constant, so there is nothing to learn. Leave it out with variables."
            )


@dataclass(frozen=True, eq=False)
class Split:
    data: Trajectories
    """All that is usable."""
    ranks: Integers
    """Each row's place in time. Thinning deals rows out to fragments, and held-out blocks must not follow that."""
    lead: int
    scaled_like: Trajectories | None
    """The rows that set the standard units, unless each fit's own do."""

    @classmethod
    def of(cls, data: Trajectories, plan: Plan) -> Self:
        rows = _unthinned(data, plan)
        whole = data.pick(rows.schema.variables, rows.schema.forcings) if plan.standardise == "all" else None
        split = cls(rows.thinned(plan.lead), rows.thinning_order(plan.lead), plan.lead, whole)
        pairs = len(split.data.starts(1))
        if pairs < FEWEST_SAMPLES - 1:
            cause = "exclude: the excluded regions leave" if plan.exclude else "dataset: its fragments have"
            raise InputError(f"{cause} only {pairs} unbroken steps to learn from; training needs {FEWEST_SAMPLES - 1}.")
        for checked in filter(None, (rows, whole)):
            _check_columns(checked)
        return split

    @property
    def is_short(self) -> bool:
        return len(self.data) // self.lead < SHORT

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        return moments(self.data.states)

    @cached_property
    def time_scale(self) -> int:
        """The steps after which the state has lost half its correlation."""
        states = self.data.states
        sampled = np.arange(0, len(states), 1 + states.size // _SAMPLED_VALUES)
        ahead, variance, lag = self.data.rows_after(sampled), self._moments[1] ** 2, 1
        while len(rows := sampled[ahead >= lag]):
            if np.mean((states[rows + lag] - states[rows]) ** 2 / variance) >= 1:
                break
            lag = math.ceil(1.2 * lag)
        return lag

    def folds(self, history: int, context: int, *, rotate: bool) -> list[Fold]:
        """Blocks to hold out from a model that needs `history` rows: the last or, to `rotate`, each in turn.

        The last block comes first. Up to `context` rows lead up to each.
        """
        # Blocks are measured in rows that can start a forecast, so that a tail of scraps does not use one up.
        ranks = np.sort(self.ranks[self.data.starts(history)])
        if len(ranks) < 4:
            raise InputError(
                f"Too few samples for a window of {history} rows: the longest unbroken stretch has "
                f"{self.data.lengths.max()}. Use fewer delays or more data."
            )
        share = _SHORT_HELD_SHARE if self.is_short else _HELD_SHARE
        size = int(np.clip(share * len(ranks), 1, _MOST_HELD * self.lead))
        edges = [len(self.data), *(ranks[-size * block] + self.lead for block in range(1, len(ranks) // size + 1))]
        blocks = list(zip(edges[1:], edges, strict=False))[: round(1 / share) if rotate else 1]
        held = [(low <= self.ranks) & (self.ranks < high) for low, high in blocks]
        return [self._fold(rows, history, max(history, context)) for rows in held]

    def _fold(self, held: Flags, history: int, context: int) -> Fold:
        data = self.data
        starts = data.starts(history)
        starts = starts[held[starts + 1]]
        change = np.zeros(len(data) + 2, dtype=np.int64)
        np.add.at(change, starts - np.minimum(data.rows_before(starts), context - 1), 1)
        np.add.at(change, starts + 2, -1)
        shown = np.cumsum(change)[: len(data)] > 0
        stretch = _TIME_SCALES * self.time_scale  # forecasts that start within one of each other tell much the same
        count, early = int(np.clip(len(starts) / stretch, *_FORECASTS)), int(np.clip(stretch, EARLY, _LONGEST_EARLY))
        starts = (np.cumsum(shown) - 1)[starts]
        return Fold(data.keep(~held), data.keep(shown), starts, history, count, early, *self._moments)

    def context(self, wanted: int, needs: Sequence[int]) -> int:
        """The history for every candidate: up to `wanted` rows if most rows have so many, or else one of `needs`."""
        starts = self.data.starts(1)
        behind = self.data.rows_before(starts[:: 1 + len(starts) // _SAMPLED_VALUES]) + 1
        usual, rare = np.quantile(behind, [0.25, 0.75])
        return int(max([min(wanted, usual), *(need for need in needs if need <= rare)]))
