"""Forecast errors by region, lead and variable."""

from collections.abc import Iterator

import numpy as np

from chaoscast_emulators.base import Floats, Integers, Progress
from chaoscast_emulators.evaluation.bench import Bench, Part
from chaoscast_emulators.evaluation.findings import Row, VariableRow, number
from chaoscast_emulators.training.windows import batches

_TERMS = ("absolute", "squared", "signed", "change", "squared change", "product", "forecast power", "observed power")


class Skill:
    """Sums over forecasts, so that memory grows with neither their number nor their length."""

    def __init__(self, bench: Bench, most_starts: dict[int, int]) -> None:
        """`most_starts` has the leads, in rising order."""
        self.bench, self.leads = bench, list(most_starts)
        self.cutoffs = np.array([_cutoffs(bench, lead, most) for lead, most in most_starts.items()])
        """(lead, part): how many of the bench's starts are drawn from."""
        shape = len(self.leads), len(bench.parts)
        self.counts, self._diverged = np.zeros(shape, dtype=np.int64), np.zeros(shape, dtype=np.int64)
        self._sums = {term: np.zeros((*shape, bench.data.width)) for term in _TERMS}
        self.first_errors = np.full((2, len(bench.data)), np.nan)
        """By starting row, the mean absolute error of the model and of persistence at the first lead."""

    def measure(self, progress: Progress) -> None:
        bench = self.bench
        reach = np.zeros(len(bench.starts), dtype=np.int64)
        for lead, cutoffs in zip(self.leads, self.cutoffs, strict=True):
            for part, cutoff in zip(bench.parts, cutoffs, strict=True):
                starts = bench.starts[:cutoff]
                reach[:cutoff][part.rows[starts] & (bench.rows_after[starts] >= lead)] = lead
        done, total = 0, int(reach.sum())
        for ranks in batches(np.flatnonzero(reach), bench.batch_size):
            starts = bench.starts[ranks]
            for at, (running, states) in enumerate(bench.forecasts(starts, self.leads, reach[ranks])):
                self._add(at, ranks[running], states)
            done += int(reach[ranks].sum())
            progress(done / total)

    def _add(self, at: int, ranks: Integers, states: Floats) -> None:
        bench, scaling, starts = self.bench, self.bench.scaling, self.bench.starts[ranks]
        observed = bench.data.states[starts + self.leads[at]]
        lost = bench.ran_away(states)
        states = bench.reined(states, observed)
        error, change = (
            (states - observed) / scaling.state_std,
            (bench.data.states[starts] - observed) / scaling.state_std,
        )
        forecast, truth = scaling.states(states), scaling.states(observed)
        # A value that ran away says nothing, for or against, about the observed anomaly.
        product, power = np.where(lost, 0, forecast * truth), np.where(lost, truth**2, forecast**2)
        terms = np.abs(error), error**2, error, np.abs(change), change**2, product, power, truth**2
        inside = np.stack([part.rows[starts] for part in bench.parts]) & (ranks < self.cutoffs[at, :, None])
        weights = inside.astype(np.float64)
        for term, values in zip(_TERMS, terms, strict=True):
            self._sums[term][at] += weights @ values
        self.counts[at] += inside.sum(axis=1)
        if lost.any():
            for place, part in enumerate(bench.parts):
                self._diverged[at, place] += lost[inside[place]][:, part.columns].any(axis=1).sum()
        if at == 0:
            self.first_errors[:, starts] = np.abs(error).mean(axis=1), np.abs(change).mean(axis=1)

    def rows(self, training_samples: list[int | None]) -> Iterator[Row]:
        for place, part in enumerate(self.bench.parts):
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
        for place, part in enumerate(self.bench.parts):
            for at, lead in enumerate(self.leads):
                means = self._means(at, place)
                for index, column in enumerate(part.columns):
                    mean = {term: values[index] for term, values in means.items()}
                    std = self.bench.scaling.state_std[column]
                    yield VariableRow(
                        region=part.name,
                        lead=lead,
                        variable=self.bench.data.schema.variables[column],
                        mae=number(mean["absolute"] * std),
                        rmse=number(np.sqrt(mean["squared"]) * std),
                        bias=number(mean["signed"] * std),
                        correlation=_correlation(mean),
                        persistence_rmse=number(np.sqrt(mean["squared change"]) * std),
                    )

    def _means(self, at: int, place: int) -> dict[str, Floats]:
        """For each column of the part; NaN if it is empty."""
        columns, count = self.bench.parts[place].columns, self.counts[at, place] or np.nan
        return {term: sums[at, place, columns] / count for term, sums in self._sums.items()}


def _cutoffs(bench: Bench, lead: int, most: int) -> list[int]:
    """The whole gets `most` forecasts. A region gets those that fall in it, and more if they are too few."""

    def holding(count: int, part: Part) -> int:
        if count >= len(bench.starts):
            return len(bench.starts)
        possible = np.flatnonzero((part.rows & (bench.rows_after >= lead))[bench.starts])
        return int(possible[count]) if count < len(possible) else len(bench.starts)

    whole, fewest = holding(most, bench.parts[0]), bench.request.starts or most // len(bench.parts)
    return [whole if whole == len(bench.starts) else max(whole, holding(fewest, part)) for part in bench.parts]


def _correlation(mean: dict[str, np.float64]) -> float | None:
    power = np.sqrt(mean["forecast power"] * mean["observed power"])
    return min(1.0, max(-1.0, float(mean["product"] / power))) if power > 0 else None
