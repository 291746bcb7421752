"""Which rows a training may use, and which of them are held out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from chaoscast_emulators.base import Flags, Floats, InputError, Integers
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.domains.domain import by_column
from chaoscast_emulators.metrics.autocorrelation import decorrelation_time
from chaoscast_emulators.metrics.climatology import calendar_cycles, climatology, period_rows, resolves, without
from chaoscast_emulators.metrics.skill import EARLY, HORIZON, VALID
from chaoscast_emulators.selection.fold import Fold
from chaoscast_emulators.selection.forced_runs import ForcedRuns, forced_rows
from chaoscast_emulators.selection.periods import ranks_by_phase, repeat_length, strong_period
from chaoscast_emulators.selection.plan import FEWEST_SAMPLES, Plan
from chaoscast_emulators.selection.quantities import with_ranges, without_wild_readings
from chaoscast_emulators.transforms.anomalies import Anomalies
from chaoscast_emulators.transforms.scaling import Scaling, check_squarable

_HELD_SHARE, _MOST_HELD = 0.15, 20_000  # more rows would hardly steady the score
_SHORT_HELD_SHARE = 0.2
SHORT = 2500  # below this many steps, one held-out block would leave the choice to luck
_FORECASTS = 32, 160  # fewer would leave the score to luck, and more would hardly steady it
_INDEPENDENT, _LONGEST_EARLY = 4, 200  # forecasts that start within 4 decorrelation times tell much the same
_BLOCK_VALUES = 10_000_000  # in the forecasts of one block; wide data get fewer and shorter ones
_ROTATED_VALUES = 40_000_000  # in the fits of all blocks; the many columns of larger data steady the score instead
_SAMPLED_VALUES = 100_000
_EXACT_CYCLE = 1e-3  # data that are nothing but their cycle have no anomalies to forecast
_FEW_VARIABLES = 16
_HELD_SITE_EVERY, _ENOUGH_SITES = 4, 64  # a quarter of the sites is held out, or enough for a steady mean
_USEFUL = 0.8  # of the climatology's error: an anomaly correlation of 0.6, below which forecasters see no useful skill


def usable(data: Observations, plan: Plan) -> Trajectories:
    """The complete rows and the columns that the plan lets a training see, in steps of the model."""
    return _unthinned(data.complete(), plan).thinned(plan.lead)


def _unthinned(data: Trajectories, plan: Plan) -> Trajectories:
    schema = plan.model_schema(data.schema)
    picked = data.pick(schema.variables, schema.forcings)
    cuts = [region.holds(data) for region in plan.exclude if not region.is_spatial]
    return picked.keep(~np.any(cuts, axis=0)) if cuts else picked


def _check_columns(data: Trajectories) -> None:
    check_squarable(data)
    extents = np.ptp(by_column(data.states), axis=1)
    for name, columns in data.schema.quantities.items():
        if not extents[columns].any():
            raise InputError(
                f"The variable {name!r} is constant, so there is nothing to learn. Leave it out with variables."
            )


@dataclass(frozen=True, eq=False)
class Split:
    data: Trajectories
    """All that is usable."""
    ranks: Integers
    """Each row's place in time. Thinning deals rows out to fragments, and held-out blocks must not follow that.

    In an experiment that repeats, it is the place within the repeat: the other repeats would give a block away.
    """
    lead: int
    scaled_like: Trajectories | None
    """The rows that set the standard units, unless each fit's own do."""
    notes: tuple[str, ...] = ()
    """What was found out about the data."""
    is_by_phase: bool = False
    """Whether the ranks are places within a repeat."""

    @classmethod
    def of(cls, data: Trajectories, plan: Plan) -> Self:
        rows = _unthinned(data, plan)
        notes: list[str] = []
        if len(rows):
            check_squarable(rows)
            rows, notes = with_ranges(rows, plan.ranges, plan.shared)
        if plan.outliers == "drop":
            rows, dropped = without_wild_readings(rows)
            notes += dropped
        whole = data.pick(rows.schema.variables, rows.schema.forcings) if plan.standardise == "all" else None
        split = cls(rows.thinned(plan.lead), rows.thinning_order(plan.lead), plan.lead, whole, tuple(notes))
        pairs = len(split.data.starts(1))
        if pairs < FEWEST_SAMPLES - 1:
            cause = "exclude: the excluded regions leave" if plan.exclude else "dataset: its fragments have"
            raise InputError(f"{cause} only {pairs} unbroken steps to learn from; training needs {FEWEST_SAMPLES - 1}.")
        for checked in filter(None, (rows, whole)):
            _check_columns(checked)
        # What repeats with the calendar will go on doing so, and a season that is never seen cannot be learnt.
        if (repeat := repeat_length(rows)) and not split.cycles:
            note = (
                f"The experiment repeats every {repeat:,} rows, so the same part of every repeat was held out. "
                "Test the model on another input too."
            )
            ranks = ranks_by_phase(len(rows), repeat)[split.ranks]
            return replace(split, ranks=ranks, notes=(*notes, note), is_by_phase=True)
        return split

    @property
    def is_short(self) -> bool:
        return len(self.data) // self.lead < SHORT

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling.of(self.data)

    @property
    def resolves_year(self) -> bool:
        return resolves(self.data, len(self.data) // self.lead)

    @cached_property
    def cycles(self) -> tuple[Anomalies, ...]:
        """Those of the calendar that the data show."""
        if not self.data.schema.has_dates:
            return ()
        return calendar_cycles(self.scaling.apply(self.data), len(self.data) // self.lead, self.scaling)

    def period(self, most: int) -> int | None:
        """In up to `most` rows: the shortest of the calendar's cycles, or else a strong period of the data's own."""
        lengths = [rows for cycle in self.cycles if (rows := round(period_rows(self.data, cycle.period))) <= most]
        return min(lengths) if lengths else strong_period(self.data, most)

    @property
    def shows_chance(self) -> bool:
        """Whether candidates can be told apart by their ensembles: in a long record that no forcing or clock drives."""
        schema = self.data.schema
        return not (self.is_short or schema.forcings or schema.has_dates or self.data.width > _FEW_VARIABLES)

    def anomalies(self) -> Trajectories:
        """The data in standard units, less their seasonal cycles."""
        return without(self.cycles, self.scaling, self.scaling.apply(self.data))

    def tolerance(self, scaling: Scaling) -> Floats | float:
        """For each column, in the standard units of `scaling`: the RMS error at which a forecast is lost."""
        domain = self.data.schema.domain
        if not (self.cycles or (self.resolves_year and domain.is_spatial)):
            return VALID
        variances = self.anomalies().states.var(axis=0) * self.scaling.state_std**2
        for cells in domain.gridded:
            variances[cells.columns] = np.average(variances[cells.columns], weights=cells.areas)
        spread = np.sqrt(variances if len(scaling.state_std) > 1 else variances.mean()) / scaling.state_std
        return np.asarray(np.clip(_USEFUL * spread, _EXACT_CYCLE, None if domain.is_spatial else VALID))

    @cached_property
    def decorrelation_time(self) -> int:
        return decorrelation_time(self.scaling.apply(self.data))

    @property
    def early(self) -> int:
        return int(np.clip(_INDEPENDENT * self.decorrelation_time, EARLY, _LONGEST_EARLY))

    @property
    def forecasts(self) -> int:
        """How many each held-out block starts."""
        independent = min(self._held_share * len(self.data), _MOST_HELD) / (_INDEPENDENT * self.decorrelation_time)
        return int(np.clip(min(independent, _BLOCK_VALUES / (self.early * self.data.width)), *_FORECASTS))

    @property
    def horizon(self) -> int:
        """The most steps for which they are followed."""
        return int(np.clip(_BLOCK_VALUES / (self.forecasts * self.data.width), EARLY, HORIZON))

    @property
    def _held_share(self) -> float:
        return _SHORT_HELD_SHARE if self.is_short else _HELD_SHARE

    def block_count(self, *, rotate: bool) -> int:
        affordable = max(1, _ROTATED_VALUES // self.data.states.size)
        return min(round(1 / self._held_share), affordable) if rotate and self.is_short else 1

    def folds(self, history: int, context: int, *, rotate: bool) -> list[Fold]:
        """Blocks to hold out from a model that needs `history` rows: the last or, to `rotate` a short record, each.

        The last block comes first. Up to `context` rows lead up to each.
        """
        # Blocks are measured in rows that can start a forecast, so that a tail of scraps does not use one up.
        ranks = np.sort(self.ranks[self.data.starts(history)])
        if len(ranks) < 4:
            raise InputError(
                f"Too few samples for a window of {history} rows: the longest unbroken stretch has "
                f"{self.data.lengths.max()}. Use fewer delays or more data."
            )
        size = int(np.clip(self._held_share * len(ranks), 1, _MOST_HELD * self.lead))
        edges = [len(self.data), *(ranks[-size * block] + self.lead for block in range(1, len(ranks) // size + 1))]
        blocks = list(zip(edges[1:], edges, strict=False))[: self.block_count(rotate=rotate)]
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
        train, tested = data.keep(~held), data.keep(shown)
        usual = climatology(self.cycles, self.scaling, train, tested)
        std = np.broadcast_to(self.scaling.state_std, data.width)
        runs = None
        if data.schema.forcings:
            passed = forced_rows(data, starts + 1, history)
            rows, scored = data.keep(passed), np.isin(np.flatnonzero(passed), starts + 1)
            runs = ForcedRuns(rows, scored, climatology(self.cycles, self.scaling, train, rows), std)
        starts = (np.cumsum(shown) - 1)[starts]
        return Fold(data, held, tested, starts, context, self.forecasts, self.horizon, self.early, usual, std, runs)

    def unseen_sites(self, turn: int) -> Integers:
        """Those that a shared model is not fitted to: others at each `turn`, as any may be an odd one.

        They are taken evenly by the size of their steps, since a few taken by their place may all be of one kind.
        """
        every = min(self.data.width, max(_HELD_SITE_EVERY, self.data.width // _ENOUGH_SITES))
        return np.sort(self._by_step_size[turn % every :: every])

    @cached_property
    def _by_step_size(self) -> Integers:
        """The sites, from that with the largest."""
        rows = self.data.starts(1)[:: 1 + self.data.states.size // _BLOCK_VALUES]
        return np.argsort(-np.abs(self.data.states[rows + 1] - self.data.states[rows]).mean(axis=0), kind="stable")

    def context(self, wanted: int, needs: Sequence[int]) -> int:
        """The history for every candidate: up to `wanted` rows if most rows have so many, or else one of `needs`."""
        starts = self.data.starts(1)
        behind = self.data.rows_before(starts[:: 1 + len(starts) // _SAMPLED_VALUES]) + 1
        usual, rare = np.quantile(behind, [0.25, 0.75])
        return int(max([min(wanted, usual), *(need for need in needs if need <= rare)]))
