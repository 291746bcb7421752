"""Runs that reach held-out rows from long before them, so that only the forcing can tell them what to expect."""

from dataclasses import dataclass

import numpy as np

from chaoscast_emulators.base import Flags, Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.model import Model
from chaoscast_emulators.metrics.autocorrelation import evenly
from chaoscast_emulators.metrics.skill import HORIZON, departures_from, log_error, run_errors

_MOST_RUNS, _MOST_VALUES = 4, 20_000_000


@dataclass(frozen=True, eq=False)
class ForcedRuns:
    data: Trajectories
    """A fragment for each run."""
    scored: Flags
    """Its rows that are held out."""
    climatology: Floats
    std: Floats

    def score(self, model: Model) -> float:
        """log(climatology's RMS error / the model's), or 0 if that is less.

        A right model of chaos does worse than climatology so far from its start, and must lose nothing by it.
        """
        scaling, standard, needed = model.scaling, model.standardise(self.data), model.spec.history_needed
        hindcast = model.hindcast(standard, self.data.bounds[:-1] + needed - 1, needed)
        errors = run_errors(hindcast, scaling.state_std / self.std)[self.scored]
        reference = departures_from(self.climatology, self.data, 1 / self.std)[self.scored]
        return max(0.0, log_error(reference[None]) - log_error(errors[None]))


def forced_rows(data: Trajectories, held: Integers, history: int) -> Flags:
    """The rows of the runs. Each ends in some of the rows `held`, all of which have `history` rows before them."""
    stretches = np.split(held, np.flatnonzero(np.diff(held) > 1) + 1)
    chosen, shown = evenly(np.arange(len(stretches)), _MOST_RUNS), np.zeros(len(data), dtype=bool)
    length = min(HORIZON, 1 + _MOST_VALUES // (2 * len(chosen) * data.width))
    for rows in (stretches[index][:length] for index in chosen):
        shown[rows[0] - min(data.rows_before(rows[:1])[0], history + length) : rows[-1] + 1] = True
    return shown
