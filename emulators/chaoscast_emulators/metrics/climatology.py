"""What can be said of a date without a forecast. The score is measured from it, so the seasons count as no skill."""

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.data.season import harmonics, years, years_per_step
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.transforms.anomalies import Anomalies
from chaoscast_emulators.transforms.scaling import Scaling

_MOST_HARMONICS = 6  # all that monthly data resolve
_SAMPLED_COLUMNS = 500


def resolves_year(data: Trajectories, steps: int) -> bool:
    """Whether the data, which last `steps` steps, sample each year several times and cover several."""
    return data.schema.has_dates and 3 / steps < years_per_step(data.schema) < 0.3


def seasonal_cycle(standard: Trajectories) -> Anomalies | None:
    """The annual cycle with as many harmonics as repeat from year to year, if any do."""
    dates = years(standard.schema, standard.times())
    order = np.argsort(dates, kind="stable")
    dates, rest = dates[order], standard.states[order, :: 1 + standard.width // _SAMPLED_COLUMNS]
    opens = np.flatnonzero(np.diff((dates - dates[0]) // 1)) + 1
    gains = [0.0]
    for number in range(1, min(_MOST_HARMONICS, round(0.5 / years_per_step(standard.schema))) + 1):
        waves = harmonics(number * dates, 1)
        yearly = np.array(
            [wave.T @ part for wave, part in zip(np.split(waves, opens), np.split(rest, opens), strict=True)]
        )
        # Akaike's criterion, with whole years as the independent samples.
        gains.append(gains[-1] + np.sum(yearly.sum(axis=0) ** 2) - 2 * np.sum(yearly**2))
        rest = rest - waves @ (np.linalg.pinv(waves, 1e-3) @ rest)
    count = int(np.argmax(gains))
    return Anomalies(harmonics=count) if count else None


def climatology(cycle: Anomalies | None, scaling: Scaling, train: Trajectories, held: Trajectories) -> Floats:
    """For each row of `held`, in the data's units: the cycle that `train` shows or, with no cycle, the mean."""
    if cycle is None:
        return np.broadcast_to(scaling.state_mean, held.states.shape)
    return cycle.values(cycle.fit(train, scaling)[0], held)
