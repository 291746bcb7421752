"""Forecast errors by region, lead and variable."""

from collections.abc import Iterator

import numpy as np

from chaoscast_emulators.base import Flags, Floats, Integers, Progress
from chaoscast_emulators.metrics.divergence import divergence_bounds
from chaoscast_emulators.reports.context import Context, Part
from chaoscast_emulators.reports.findings import Row, VariableRow, number
from chaoscast_emulators.training.windows import batches

_TERMS = ("absolute", "squared", "signed", "change", "squared change", "product", "forecast power", "observed power")


class ErrorSums:
    """Sums over forecasts, so that memory grows with neither their number nor their length."""

    def __init__(self, context: Context, most_starts: dict[int, int]) -> None:
        """`most_starts` has the leads, in rising order."""
        self.context, self.leads = context, list(most_starts)
        self.cutoffs = np.array([_cutoffs(context, lead, most) for lead, most in most_starts.items()])
        """(lead, part): how many of the context's starts are drawn from."""
        shape = len(self.leads), len(context.parts)
        self.counts, self._diverged = np.zeros(shape, dtype=np.int64), np.zeros(shape, dtype=np.int64)
        self._sums = {term: np.zeros((*shape, context.data.width)) for term in _TERMS}
        self.first_errors = np.full((2, len(context.data)), np.nan)
        """By starting row, the mean absolute error of the model and of persistence at the first lead."""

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
        context, scaling, starts = self.context, self.context.scaling, self.context.starts[ranks]
        observed = context.data.states[starts + self.leads[at]]
        states = context.emulator.scaling.restore(standard)
        lost = context.past_limits(states)
        states = context.capped(states, observed)
        error, change = (
            (states - observed) / scaling.state_std,
            (context.data.states[starts] - observed) / scaling.state_std,
        )
        forecast, truth = scaling.states(states), scaling.states(observed)
        # A value past the limits says nothing, for or against, about the observed anomaly.
        product, power = np.where(lost, 0, forecast * truth), np.where(lost, truth**2, forecast**2)
        terms = np.abs(error), error**2, error, np.abs(change), change**2, product, power, truth**2
        inside = np.stack([part.rows[starts] for part in context.parts]) & (ranks < self.cutoffs[at, :, None])
        weights = inside.astype(np.float64)
        for term, values in zip(_TERMS, terms, strict=True):
            self._sums[term][at] += weights @ values
        self.counts[at] += inside.sum(axis=1)
        if diverged.any():
            for place, part in enumerate(context.parts):
                self._diverged[at, place] += diverged[inside[place]][:, part.columns].any(axis=1).sum()
        if at == 0:
            self.first_errors[:, starts] = np.abs(error).mean(axis=1), np.abs(change).mean(axis=1)

    def rows(self, training_samples: list[int | None]) -> Iterator[Row]:
        for place, part in enumerate(self.context.parts):
            for at, lead in enumerate(self.leads):
                mean = {term: values.mean() for term, values in self._means(at, place).items()}
                yield Row(
                    region=part.name,
                    lead=lead,
                    count=self.counts[at, place],
                    diverged=self._diverged[at, place],
                    mae=number(mean["absolute"]),
                    rmse=number(np.sqrt(mean["squared"])),
                    correlation=_correlation(mean),
                    persistence_mae=number(mean["change"]),
                    persistence_rmse=number(np.sqrt(mean["squared change"])),
                    training_samples=training_samples[place],
                )

    def variable_rows(self) -> Iterator[VariableRow]:
        for place, part in enumerate(self.context.parts):
            for at, lead in enumerate(self.leads):
                means = self._means(at, place)
                for index, column in enumerate(part.columns):
                    mean = {term: values[index] for term, values in means.items()}
                    std = self.context.scaling.state_std[column]
                    yield VariableRow(
                        region=part.name,
                        lead=lead,
                        variable=self.context.data.schema.variables[column],
                        mae=number(mean["absolute"] * std),
                        rmse=number(np.sqrt(mean["squared"]) * std),
                        bias=number(mean["signed"] * std),
                        correlation=_correlation(mean),
                        persistence_rmse=number(np.sqrt(mean["squared change"]) * std),
                    )

    def _means(self, at: int, place: int) -> dict[str, Floats]:
        """For each column of the part; NaN if it is empty."""
        columns, count = self.context.parts[place].columns, self.counts[at, place] or np.nan
        return {term: sums[at, place, columns] / count for term, sums in self._sums.items()}


def _cutoffs(context: Context, lead: int, most: int) -> list[int]:
    """The whole gets `most` forecasts. A region gets those that fall in it, and more if they are too few."""

    def holding(count: int, part: Part) -> int:
        if count >= len(context.starts):
            return len(context.starts)
        possible = np.flatnonzero((part.rows & (context.rows_after >= lead))[context.starts])
        return int(possible[count]) if count < len(possible) else len(context.starts)

    whole, fewest = holding(most, context.parts[0]), context.request.starts or most // len(context.parts)
    return [whole if whole == len(context.starts) else max(whole, holding(fewest, part)) for part in context.parts]


def _correlation(mean: dict[str, np.float64]) -> float | None:
    power = np.sqrt(mean["forecast power"] * mean["observed power"])
    return min(1.0, max(-1.0, float(mean["product"] / power))) if power > 0 else None
