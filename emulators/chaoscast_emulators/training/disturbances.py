"""How a fitted plant's filter shares what the model misses among its states, its offsets and the sensors."""

import numpy as np

from chaoscast_emulators.assimilation.noise import MEMORY
from chaoscast_emulators.assimilation.plant import PlantStepper
from chaoscast_emulators.base import Floats
from chaoscast_emulators.metrics.skill import Validation
from chaoscast_emulators.training.plants import PlantFitting
from chaoscast_emulators.training.simulation_error import Plant, autocovariance

_STATE_SHARES = 0.0, 0.01, 0.3, 10.0  # of the error's variance, for each unit of a state's squared step
_STARTS, _HORIZON = 32, 200
_LEAST_SHARE = 1e-3  # of the error's variance: no part of it is taken to be exactly absent
_SLOWEST = 0.999


def with_filter(fitting: PlantFitting, plant: Plant) -> PlantStepper:
    """The offsets follow the autocovariance of the free runs' errors. The states' noise is chosen on forecasts."""
    residuals, pace = fitting.direct.residuals(plant), fitting.pace
    variance, first, second = (autocovariance(residuals, lag) for lag in range(3))
    least = _LEAST_SHARE * variance
    if pace.any():
        # White noise on a level makes neighbouring increments err in opposite directions.
        sensors = np.clip(-first, least, variance / 2 - least)
        fading, offsets, sensors = np.ones_like(pace), (variance - 2 * sensors) * pace**2, sensors * pace**2
    else:
        fading = np.clip(second / np.maximum(first, least), 0, _SLOWEST)
        slow = np.clip(first / np.maximum(fading, _LEAST_SHARE), least, variance - least)
        offsets, sensors = slow * (1 - fading**2), variance - slow
    states = variance.mean() * fitting.speeds(plant) ** 2

    def stepper(share: float) -> PlantStepper:
        process: Floats = np.append(share * states, offsets)
        return PlantStepper(plant.readout, plant.units, pace, fading, process, sensors)

    data = fitting.error.data
    context = min(MEMORY, 1 + int(data.lengths.max()) // 4)
    return stepper(
        Validation.spread(data, data.starts(context), context, _STARTS, _HORIZON).best(_STATE_SHARES, stepper)
    )
