"""A model's closed-loop forecasts beside what followed, at a ladder of leads."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.model import Model
from chaoscast_emulators.metrics.autocorrelation import effective_count, evenly, ladder, places
from chaoscast_emulators.metrics.hindcast import capped
from chaoscast_emulators.transforms.scaling import Scaling

LEADS = ladder(2**30)
TINY = 1e-15  # errors below this are rounding
_NO_SKILL = 1.1  # in standard units: a typical error beyond this is no better than climatology's
_FEWEST, _MOST, _USUAL_STEPS, _LONGEST = 32, 500, 1200, 20_000
_OVERHEAD = 1000  # per column, so that cheap models too are bounded in time and memory


@dataclass(frozen=True, eq=False)
class HindcastErrors:
    """The states are (start, lead, variable) in standard units, at the first of `LEADS`; NaN where the data end."""

    starts: Integers
    forecasts: Floats
    truth: Floats
    worst: Floats
    """For each lead, the median over the starts of the largest error at any step so far."""

    @classmethod
    def measure(cls, model: Model, data: Trajectories, rows: Integers, context: int, work: float) -> Self:
        """From some of the `rows` of standardised data, until skill, the data or `work` multiplications run out."""
        affordable = work / (model.step_cost(data.width) + _OVERHEAD * data.width)
        in_order = rows[np.argsort(places(data)[rows], kind="stable")]  # so that `counts` sees which are neighbours
        starts = evenly(in_order, int(np.clip(affordable / _USUAL_STEPS, _FEWEST, _MOST)))
        hindcast = model.hindcast(data, starts, context)
        longest = min(np.quantile(hindcast.ahead, 0.9), _LONGEST, max(affordable / len(starts), 32))
        forecasts, observed, largest, worst = [], [], np.zeros(len(starts)), []
        for lead in LEADS[max(longest, 1) >= LEADS].tolist():
            hindcast.keep(hindcast.ahead[hindcast.running] >= lead)
            live = hindcast.running
            for states, truth in hindcast.blocks(lead):
                errors = capped(states, truth)
                largest[live] = np.maximum(largest[live], _rms(errors).max(axis=1))
            pair = np.full((2, len(starts), data.width), np.nan)
            pair[:, live] = truth[:, -1] + errors[:, -1], truth[:, -1]
            forecasts.append(pair[0])
            observed.append(pair[1])
            worst.append(np.median(largest[live]))
            if np.median(_rms(errors[:, -1])) > _NO_SKILL:
                break
        return cls(starts, np.stack(forecasts, axis=1), np.stack(observed, axis=1), np.array(worst))

    def __len__(self) -> int:
        return int(self.truth.shape[1])

    def rescaled(self, old: Scaling, new: Scaling) -> Self:
        return replace(
            self, forecasts=new.states(old.restore(self.forecasts)), truth=new.states(old.restore(self.truth))
        )

    def shrunk(self, factors: Floats) -> Self:
        """With the errors of each (start, variable) divided by its factor."""
        return replace(self, forecasts=self.truth + (self.forecasts - self.truth) / factors[:, None])

    def of_columns(self, columns: list[int]) -> Self:
        return replace(self, forecasts=self.forecasts[:, :, columns], truth=self.truth[:, :, columns])

    def at(self, index: int, *, pooled: bool) -> tuple[Floats, Floats]:
        """The forecasts and the truth (sample, variable) at one lead. Pooled variables become samples of one."""
        live = np.isfinite(self.truth[:, index, 0])
        forecasts, truth = self.forecasts[live, index], self.truth[live, index]
        return (forecasts.reshape(-1, 1), truth.reshape(-1, 1)) if pooled else (forecasts, truth)

    def errors(self) -> list[Floats]:
        """For each lead, the root mean square error of each start that reaches it."""
        return [errors[np.isfinite(errors)] for errors in np.maximum(_rms(self.forecasts - self.truth), TINY).T]

    def counts(self, *, pooled: bool) -> Floats:
        """For each lead, how many independent errors there are: neighbouring starts share their luck."""
        sites = np.sqrt(self.truth.shape[2]) if pooled else 1
        return np.asarray(np.array([effective_count(np.log(errors)) for errors in self.errors()]) * sites)

    def log_quantile(self, level: float, *, pooled: bool) -> Floats:
        """For each lead, the log of a quantile of the absolute errors, averaged over the variables."""
        pairs = (self.at(index, pooled=pooled) for index in range(len(self)))
        quantiles = [np.quantile(np.abs(forecasts - truth), level, axis=0) for forecasts, truth in pairs]
        return np.asarray(np.log(np.maximum(quantiles, TINY)).mean(axis=1))


def _rms(errors: Floats) -> Floats:
    return np.asarray(np.sqrt((errors**2).mean(axis=-1)))
