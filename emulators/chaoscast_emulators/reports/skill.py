"""Forecast errors by region, lead and variable, and on a grid by cell and of each area's mean."""

from collections.abc import Iterator, Mapping

import numpy as np

from chaoscast_emulators.base import Flags, Floats, Integers, NamedArrays, Progress
from chaoscast_emulators.data.calendar import years_of
from chaoscast_emulators.metrics.divergence import divergence_bounds
from chaoscast_emulators.reports.baselines import Baselines
from chaoscast_emulators.reports.context import Context, Part
from chaoscast_emulators.reports.findings import Row, VariableRow, number
from chaoscast_emulators.training.windows import batches

_TERMS = (
    *("absolute", "squared", "signed", "change", "squared change", "squared damped"),
    *("product", "forecast power", "observed power"),
)
_DRAWN_ROWS, _DRAWN_INDICES, _DRAWN_LEADS = 1500, 8, 24


class ErrorSums:
    """Sums over forecasts, so that memory grows with neither their number nor their length.

    Each index is summed as one more column.
    """

    def __init__(self, context: Context, baselines: Baselines, most_starts: dict[int, int]) -> None:
        """`most_starts` has the leads, in rising order."""
        self.context, self.baselines, self.leads = context, baselines, list(most_starts)
        self.cutoffs = np.array([_cutoffs(context, lead, most) for lead, most in most_starts.items()])
        """(lead, part): how many of the context's starts are drawn from."""
        shape = len(self.leads), len(context.parts)
        self.counts, self._diverged = np.zeros(shape, dtype=np.int64), np.zeros(shape, dtype=np.int64)
        # A spatial part has all the rows, so the whole's sums serve it.
        self._summed = [place for place, part in enumerate(context.parts) if not (place and part.is_spatial)]
        self._std = context.with_indices(context.scaling.state_std)
        self._sums = {term: np.zeros((len(self.leads), len(self._summed), len(self._std))) for term in _TERMS}
        self.first_errors = np.full((2, len(context.data)), np.nan)
        """By starting row, the mean absolute error of the model and of persistence at the first lead."""
        drawn = min(len(self.leads), _DRAWN_LEADS), min(len(context.data), _DRAWN_ROWS)
        self._index_forecasts = np.full((*drawn, min(len(context.indices), _DRAWN_INDICES)), np.nan)

    def measure(self, progress: Progress) -> None:
        context = self.context
        longest = np.zeros(len(context.starts), dtype=np.int64)
        for lead, cutoffs in zip(self.leads, self.cutoffs, strict=True):
            for part, cutoff in zip(context.parts, cutoffs, strict=True):
                starts = context.starts[:cutoff]
                longest[:cutoff][part.rows[starts] & (context.rows_after[starts] >= lead)] = lead
        done, total = 0, int(longest.sum())
        for ranks in batches(np.flatnonzero(longest), context.batch_size):
            hindcast = context.hindcast(context.starts[ranks])
            bounds = divergence_bounds(context.standard.states[hindcast.starts], context.emulator.wanders)
            for at, lead in enumerate(self.leads):
                hindcast.keep(longest[ranks[hindcast.running]] >= lead)
                if len(running := hindcast.running):
                    states, _ = hindcast.at(lead)
                    self._add(at, ranks[running], states, ~(np.abs(states) <= bounds[running, None]))
            done += int(longest[ranks].sum())
            progress(done / total)

    def _add(self, at: int, ranks: Integers, standard: Floats, diverged: Flags) -> None:
        context, starts, lead = self.context, self.context.starts[ranks], self.leads[at]
        observed, present = context.data.states[starts + lead], context.data.states[starts]
        states = context.emulator.scaling.restore(standard)
        lost = context.with_indices(context.past_limits(states)) > 0
        states, usual = context.capped(states, observed), self.baselines.climatology(starts + lead)
        nearest, width = context.ranges.nearest, context.data.width  # angles err the short way round
        differences = states - observed, nearest(present - observed, 0), observed - usual
        error, change, truth, anomaly = (
            context.with_indices(difference) / self._std
            for difference in (*differences, present - self.baselines.climatology(starts))
        )
        forecast, damped = truth + error, anomaly * self.baselines.memory**lead - truth
        if context.emulator.schema.has_angles:
            damped[:, :width] = nearest(damped[:, :width] * self._std[:width], 0) / self._std[:width]
        # A value past the limits says nothing, for or against, about the observed anomaly.
        product, power = np.where(lost, 0, forecast * truth), np.where(lost, truth**2, forecast**2)
        terms = np.abs(error), error**2, error, np.abs(change), change**2, damped**2, product, power, truth**2
        inside = np.stack([part.rows[starts] for part in context.parts]) & (ranks < self.cutoffs[at, :, None])
        weights = inside[self._summed].astype(np.float64)
        for term, values in zip(_TERMS, terms, strict=True):
            self._sums[term][at] += weights @ values
        self.counts[at] += inside.sum(axis=1)
        if diverged.any():
            for place, part in enumerate(context.parts):
                self._diverged[at, place] += diverged[inside[place]][:, part.columns].any(axis=1).sum()
        if at == 0:
            shares = context.parts[0].shares
            self.first_errors[:, starts] = np.abs(error[:, :width]) @ shares, np.abs(change[:, :width]) @ shares
        if context.indices and at < _DRAWN_LEADS:
            drawn = starts + lead < _DRAWN_ROWS
            self._index_forecasts[at, starts[drawn] + lead] = self._shown(states[drawn], usual[drawn])

    def _shown(self, states: Floats, usual: Floats) -> Floats:
        """The indices that are drawn, as anomalies if there are seasons."""
        indices = self.context.with_indices(states - usual if self.baselines.is_seasonal else states)
        return indices[:, self.context.data.width :][:, :_DRAWN_INDICES]

    def rows(self, training_samples: list[int | None]) -> Iterator[Row]:
        for place, part in enumerate(self.context.parts):
            for at, lead in enumerate(self.leads):
                means = self._means(at, place)
                mean = {term: np.float64(means[term][part.columns] @ part.shares) for term in means}
                yield Row(
                    region=part.name,
                    lead=lead,
                    count=self.counts[at, place],
                    diverged=self._diverged[at, place],
                    **_errors(mean, 1.0),
                    persistence_mae=number(mean["change"]),
                    training_samples=training_samples[place],
                )

    def variable_rows(self) -> Iterator[VariableRow]:
        for place, part in enumerate(self.context.parts):
            names, opens = self.context.quantities_in(part)
            totals = np.add.reduceat(part.shares, opens)
            for at, lead in enumerate(self.leads):
                means = {
                    term: np.add.reduceat(values[part.columns] * part.shares, opens) / totals
                    for term, values in self._means(at, place).items()
                }
                for index, (name, std) in enumerate(zip(names, self._std[part.columns[opens]], strict=True)):
                    yield _variable_row(part.name, lead, name, {term: means[term][index] for term in means}, std)

    def index_rows(self) -> Iterator[VariableRow]:
        means = [self._means(at, 0) for at in range(len(self.leads))] if self.context.indices else []
        for column, (region, name) in enumerate(self.context.indices, self.context.data.width):
            for lead, mean in zip(self.leads, means, strict=True):
                yield _variable_row(region, lead, name, {term: mean[term][column] for term in mean}, self._std[column])

    def by_cell(self) -> NamedArrays:
        """Each as (lead, column). `skill` is the share of climatology's squared error that the model removes."""
        width, counts = self.context.data.width, np.where(self.counts[:, :1] > 0, self.counts[:, :1], np.nan)
        mean = {term: sums[:, 0, :width] / counts for term, sums in self._sums.items()}
        varies = np.where(np.ptp(self.context.data.states, axis=0) > 0, mean["observed power"], np.nan)
        with np.errstate(all="ignore"):
            maps = {
                "rmse": np.sqrt(mean["squared"]) * self._std[:width],
                "bias": mean["signed"] * self._std[:width],
                "correlation": np.clip(mean["product"] / np.sqrt(mean["forecast power"] * varies), -1, 1),
                "skill": 1 - mean["squared"] / varies,
            }
            return {name: values.astype(np.float32) for name, values in maps.items()}

    def index_series(self) -> NamedArrays:
        """Over the first rows: `observed` as (row, index), and what was `forecast` for them as (lead, row, index).

        It has their `years` too, if they are dated and run forwards.
        """
        rows = np.arange(self._index_forecasts.shape[1])
        blocks = batches(rows, self.context.batch_size)
        observed = [self._shown(self.context.data.states[part], self.baselines.climatology(part)) for part in blocks]
        schema, times = self.context.data.schema, self.context.data.times(rows)
        series: NamedArrays = {"observed": np.concatenate(observed), "forecast": self._index_forecasts}
        is_dated = schema.has_dates and (np.diff(times) > 0).all()
        return series | {"years": years_of(schema, times)} if is_dated else series

    def _means(self, at: int, place: int) -> dict[str, Floats]:
        """For each column and index, over the part's forecasts; NaN if there are none."""
        slot, count = self._summed.index(place) if place in self._summed else 0, self.counts[at, place] or np.nan
        return {term: sums[at, slot] / count for term, sums in self._sums.items()}


def _cutoffs(context: Context, lead: int, most: int) -> list[int]:
    """The whole gets `most` forecasts. A region gets those that fall in it, and more if they are too few."""

    def holding(count: int, part: Part) -> int:
        if count >= len(context.starts):
            return len(context.starts)
        possible = np.flatnonzero((part.rows & (context.rows_after >= lead))[context.starts])
        return int(possible[count]) if count < len(possible) else len(context.starts)

    whole, fewest = holding(most, context.parts[0]), context.request.starts or most // len(context.parts)
    is_all = whole == len(context.starts)
    return [whole if is_all or part.is_spatial else max(whole, holding(fewest, part)) for part in context.parts]


def _variable_row(region: str, lead: int, name: str, mean: Mapping[str, np.float64], std: float) -> VariableRow:
    return VariableRow(region=region, lead=lead, variable=name, bias=number(mean["signed"] * std), **_errors(mean, std))


def _errors(mean: Mapping[str, np.float64], std: float) -> dict[str, float | None]:
    power = np.sqrt(mean["forecast power"] * mean["observed power"])
    return {
        "mae": number(mean["absolute"] * std),
        "rmse": number(np.sqrt(mean["squared"]) * std),
        "correlation": min(1.0, max(-1.0, float(mean["product"] / power))) if power > 0 else None,
        "persistence_rmse": number(np.sqrt(mean["squared change"]) * std),
        "damped_persistence_rmse": number(np.sqrt(mean["squared damped"]) * std),
        "climatology_rmse": number(np.sqrt(mean["observed power"]) * std),
    }
