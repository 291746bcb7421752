"""Where chance drives a system, a model is as good as its ensembles, and its run without noise says little."""

from dataclasses import dataclass

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.families.model import Model
from chaoscast_emulators.forecasting.verification import crps
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.metrics.autocorrelation import evenly
from chaoscast_emulators.metrics.hindcast import capped
from chaoscast_emulators.metrics.skill import scored_leads
from chaoscast_emulators.selection.fold import Fold
from chaoscast_emulators.uncertainty.hindcast_errors import Forecasts, HeldOut
from chaoscast_emulators.uncertainty.noise import Perturbation
from chaoscast_emulators.uncertainty.noise_fit import Residuals

_STARTS, _MEMBERS, _STEPS, _RESIDUALS = 192, 4, 100, 4000
_CLIMATOLOGY = 1 / np.sqrt(np.pi)  # the CRPS of a standard Gaussian for its own draws


def crps_score(model: Model, fold: Fold) -> float:
    """The mean over leads of log(climatology's CRPS so far / that of members that are fed the model's residuals).

    Every candidate gets the same random numbers. Later leads than are run count as no better than climatology.
    """
    held = HeldOut(model, model.standardise(fold.held), fold.starts)
    noise = Residuals.of([Forecasts(held, model.spec.history_needed, _RESIDUALS, model.scaling)], shared=False).noise
    ahead = held.data.rows_after(fold.starts)
    steps = int(min(_STEPS, fold.early, fold.horizon, np.median(ahead)))
    starts = evenly(fold.starts[ahead >= steps], _STARTS)
    hindcast = model.hindcast(held.data, starts, min(fold.context, model.spec.lookback))
    carry, forcing = (each.repeat(_MEMBERS, axis=0) for each in (hindcast.carry, hindcast.forcing(0, steps)))
    kicks = noise.residuals(np.random.default_rng(0), len(carry), steps, held.data.width)
    members = hindcast.stepper.advance(carry, forcing, kicks)[1].reshape(len(starts), _MEMBERS, steps, -1)
    truth = held.data.states[hindcast.rows(1, steps + 1)]
    errors = capped(members, truth[:, None]) * model.scaling.state_std / fold.std
    by_lead = np.append(crps(errors, 0 * truth).mean(axis=(0, 2)), np.full(fold.horizon - steps, _CLIMATOLOGY))
    leads = scored_leads(fold.horizon, driven=False)
    return float(np.log(_CLIMATOLOGY * leads / np.cumsum(by_lead)[leads - 1]).mean())


@dataclass(eq=False)
class Member:
    """A stepper for one member of an ensemble."""

    plain: Stepper
    perturbation: Perturbation
    elapsed: int = 0

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        return self.plain.start(histories, forcing)

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        carry, _, observed = self.perturbation.advance(self.plain, carry, forcing, None, self.elapsed)
        self.elapsed += forcing.shape[1]
        return carry, observed
