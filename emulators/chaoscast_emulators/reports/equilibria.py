"""Where a model rests, and whether it stays there."""

import cmath
import math

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.metrics.fixed_points import ITERATIONS, fixed_points
from chaoscast_emulators.reports.context import Context
from chaoscast_emulators.reports.findings import Equilibrium, numbers

_LARGEST_CARRY = 100
_MOST_STARTS, _FEWEST_STARTS = 40, 4
_SPREADS = (1, 1, 0, 3, 10)  # starts are the data's states, and states so many times as far from their mean
_MOST_POINTS = 12
_NEUTRAL = 1e-6  # a growth in one step that finite differences cannot tell from none


def equilibria(context: Context, forcing: Floats) -> list[Equilibrium] | None:
    """Under a constant forcing in the data's units. `None` if the model is too large, or depends on the time."""
    emulator, schema = context.emulator, context.data.schema
    size = context.hindcast(context.starts[:1]).carry.shape[1]
    count = min(context.budget.newton_starts((2 * size + 1) * ITERATIONS), _MOST_STARTS)
    if emulator.spec.needs_time or size > _LARGEST_CARRY or count < _FEWEST_STARTS:
        return None
    hindcast, rng = context.hindcast(np.resize(context.starts, count)), np.random.default_rng(context.request.seed)
    spreads, mean = np.resize(_SPREADS, count)[:, None], hindcast.carry.mean(axis=0)
    starts = mean + spreads * (hindcast.carry - mean) + np.maximum(spreads - 1, 0) * rng.normal(size=(count, size)) / 2
    drive = emulator.drive(np.stack([forcing, forcing]), schema, np.zeros(2))[0]
    found = []
    for state, multiplier in fixed_points(hindcast.stepper, starts, drive)[:_MOST_POINTS]:
        growth = math.log(max(abs(multiplier), 1e-300))
        found.append(
            Equilibrium(
                state=numbers(emulator.scaling.restore(state)),
                stability="neutral" if abs(growth) < _NEUTRAL else "stable" if growth < 0 else "unstable",
                growth_rate=growth / schema.dt,
                frequency=abs(cmath.phase(multiplier)) / (2 * math.pi * schema.dt),
            )
        )
    return found
