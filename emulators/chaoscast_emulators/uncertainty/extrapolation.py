"""How wrong a forecast may be once it has left what the model was checked on. No hindcast can measure that."""

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.uncertainty.predictors import Norms, Runs
from chaoscast_emulators.uncertainty.twins import distance, with_twins

_LEAST = 1e-3  # of a step: being exact on the data promises no more than this beyond them
_OVERSHOOT = 0.25  # of the distance beyond the data's extremes


def doubt(
    stepper: Stepper, carry: Floats, forcing: Floats, run: Runs, strangeness: Floats, norms: Norms, shared: bool
) -> Floats:
    """(1, step, variable): how far two twins move if every step errs as much as its `strangeness` (step, site) allows.

    From 0 to 1, that error rises from the model's usual one to a whole step's worth.
    """
    states, weight = np.nan_to_num(run.states).clip(-1e100, 1e100), np.fmin(strangeness, 1)
    beyond = np.maximum(norms.low - states, states - norms.high)
    whole = np.fmax(np.fmin(np.abs(states - run.before), 1e100), np.maximum(norms.rate, _OVERSHOOT * beyond))
    signs = np.random.default_rng(0).choice([-1.0, 1.0], 1 if shared else states.shape[2])
    signs = np.array([signs, signs * np.resize([-1, 1], len(signs))])[:, None, None]
    pushes = weight * np.maximum(norms.error, _LEAST * whole) ** (1 - weight) * whole**weight
    blocks = with_twins(stepper, carry, forcing, signs * pushes)
    apart = np.concatenate([distance(squares, shared) for _, squares in blocks], axis=1)
    return np.asarray(np.minimum(apart, np.maximum(norms.ceiling, np.abs(states - norms.middle))))
