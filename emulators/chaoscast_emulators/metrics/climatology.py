"""What can be said of a date without a forecast. The score is measured from it, so the seasons count as no skill."""

from collections.abc import Sequence

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.data.season import Period, harmonics, periods_per_year, years, years_per_step
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.metrics.autocorrelation import evenly
from chaoscast_emulators.transforms.anomalies import Anomalies
from chaoscast_emulators.transforms.scaling import Scaling

# All that monthly data resolve of a year and hourly ones of a day, and four swings on each day of a week.
_MOST_HARMONICS: dict[Period, int] = {"year": 6, "day": 12, "week": 28}
_SAMPLED_COLUMNS, _SAMPLED_ROWS = 500, 20_000
_FAINT = 1e-4  # of the variance: a cycle that holds less is not worth the need for dates


def period_rows(data: Trajectories, period: Period) -> float:
    return 1 / (years_per_step(data.schema) * periods_per_year(data.schema, period))


def resolves(data: Trajectories, steps: int, period: Period = "year") -> bool:
    """Whether the data, which last `steps` steps, sample each period several times and cover several."""
    return data.schema.has_dates and 1 / 0.3 < period_rows(data, period) < steps / 3


def calendar_cycles(standard: Trajectories, steps: int, scaling: Scaling) -> tuple[Anomalies, ...]:
    """Those of the year, the day and the week that the data show, each in what the earlier ones leave."""
    found: list[Anomalies] = []
    for period in _MOST_HARMONICS:
        if resolves(standard, steps, period):
            standard = without(found[-1:], scaling, standard)
            found += filter(None, [seasonal_cycle(standard, period)])
    return tuple(found)


def seasonal_cycle(standard: Trajectories, period: Period = "year") -> Anomalies | None:
    """The cycle with as many harmonics as repeat from one period to the next, if any do."""
    dates = years(standard.schema, standard.times()) * periods_per_year(standard.schema, period)
    order = evenly(np.argsort(dates, kind="stable"), _SAMPLED_ROWS)
    dates, rest = dates[order], standard.states[order, :: 1 + standard.width // _SAMPLED_COLUMNS]
    opens = np.append(0, np.flatnonzero(np.diff((dates - dates[0]) // 1)) + 1)
    # Whole periods are the independent samples. Most data have a year, so Akaike's criterion will do for it. Other
    # cycles must pass Schwarz's, which seldom finds one that is not there.
    price = 2 if period == "year" else max(np.log(len(opens)), 2)
    gains, variance = [0.0], np.sum(rest**2)
    for number in range(1, min(_MOST_HARMONICS.get(period, 6), round(period_rows(standard, period) / 2)) + 1):
        waves = harmonics(number * dates, 1)
        sums = np.array([np.add.reduceat(wave[:, None] * rest, opens) for wave in waves.T])
        gains.append(gains[-1] + np.sum(sums.sum(axis=1) ** 2) - price * np.sum(sums**2))
        rest = rest - waves @ (np.linalg.pinv(waves, 1e-3) @ rest)
    count = int(np.argmax(gains))
    return Anomalies(period=period, harmonics=count) if gains[count] > _FAINT * variance * len(dates) / 2 else None


def without(cycles: Sequence[Anomalies], scaling: Scaling, data: Trajectories) -> Trajectories:
    for cycle in cycles:
        data = cycle.fit(data, scaling)[1]
    return data


def climatology(cycles: Sequence[Anomalies], scaling: Scaling, train: Trajectories, held: Trajectories) -> Floats:
    """For each row of `held`, in the data's units: the cycles that `train` shows or, with none, the mean."""
    if not cycles:
        return np.broadcast_to(scaling.state_mean, held.states.shape)
    total = np.zeros_like(held.states)
    for cycle in cycles:
        arrays, train = cycle.fit(train, scaling)
        total += cycle.values(arrays, held)
    return total
