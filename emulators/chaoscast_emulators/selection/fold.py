"""Rows to fit, and held-out forecasts that every candidate makes alike."""

from dataclasses import dataclass, replace

import numpy as np

from chaoscast_emulators.base import Flags, Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.model import Model
from chaoscast_emulators.metrics.skill import Errors, Validation
from chaoscast_emulators.selection.baselines import Repeating
from chaoscast_emulators.selection.forced_runs import ForcedRuns
from chaoscast_emulators.transforms.scaling import Scaling


@dataclass(frozen=True, eq=False)
class Fold:
    data: Trajectories
    """All that is usable."""
    is_held: Flags
    held: Trajectories
    """The held-out rows, after the rows that lead up to them."""
    starts: Integers
    """The rows of `held` that have a next row, and after which every row is held out."""
    context: int
    """The most rows of history that a forecast is given."""
    forecasts: int
    horizon: int
    early: int
    """The steps that count as the early part of a forecast."""
    climatology: Floats
    """For each row of `held`: the seasonal cycle, or the mean if the data have none."""
    std: Floats
    """Of each held-out column over all usable rows, so that errors compare between models of any scaling."""
    forced_runs: ForcedRuns | None
    sites: tuple[str, ...] | None = None
    """Those that are fitted, if not all."""

    @property
    def train(self) -> Trajectories:
        """Made when it is needed, so that the folds do not each hold a copy of the data."""
        return self.data.keep(~self.is_held).pick(self.sites)

    def without_sites(self, unseen: Integers, score_all: bool) -> "Fold":
        """For a shared model, some sites are held out too. Beside joint models it is scored, as they are, on all."""
        names = np.array(self.data.schema.variables, dtype=object)
        if len(names) == 1:
            return self
        sites = tuple(np.delete(names, unseen))
        if score_all:
            return replace(self, sites=sites)
        held = self.held.pick(tuple(names[unseen]))
        return replace(self, sites=sites, held=held, climatology=self.climatology[:, unseen], std=self.std[unseen])

    def errors(self, model: Model) -> Errors:
        validation, scaling = self._validation(model.standardise(self.held), model.spec.lookback), model.scaling
        errors = validation.errors(
            model.stepper(self.held.width), scaling.states(self.climatology), scaling.state_std / self.std
        )
        return replace(errors, forced_score=self.forced_runs.score(model)) if self.forced_runs else errors

    def baseline_errors(self, baseline: Repeating) -> Errors:
        departures = replace(self.held, states=self.held.states - self.climatology)
        anomalies = Scaling(np.zeros(1), self.std, np.zeros(1), np.ones(1)).apply(departures)
        return self._validation(anomalies, baseline.rows).errors(baseline)

    def _validation(self, standard: Trajectories, lookback: int) -> Validation:
        context = min(self.context, lookback)
        return Validation.spread(standard, self.starts, context, self.forecasts, self.horizon, self.early)
