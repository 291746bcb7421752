"""How many patterns wide data hold, and whether a forcing can be told from the state."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from chaoscast_emulators.data.correlation import effective_count
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.metrics.autocorrelation import evenly
from chaoscast_emulators.transforms.response import MOST_FORCINGS
from chaoscast_emulators.transforms.scaling import Scaling
from chaoscast_emulators.transforms.svd import leading_series

_SAMPLED_ROWS, _SAMPLED_FORCING = 300, 2000
_NEGLIGIBLE = 1e-12  # of the variance: what single precision rounds away
_NEARLY_ALL = 0.999
_NOISE_EDGE = 2.858**2  # times the median eigenvalue: the most that white noise reaches (Gavish and Donoho 2014)
_FEW_SWINGS = 10
_LEADING, _EXPLAINED = 5, 0.8


@dataclass(frozen=True)
class Spectrum:
    """Of the EOFs of a sample of the rows."""

    rank: int
    """How many hold more than rounding. Where the sample runs out first, all that the data could have."""
    signal: int
    """How many stand above the noise, up to where they hold nearly all the variance."""
    left: tuple[float, ...]
    """The variance that the first so many leave out, in standard units, from none on."""

    @classmethod
    def of(cls, standard: Trajectories) -> Self:
        sample = standard.states[evenly(np.arange(len(standard)), _SAMPLED_ROWS)]
        sample = (sample - sample.mean(axis=0)) * np.sqrt(standard.schema.domain.weights)
        values = np.linalg.eigvalsh(sample @ sample.T if len(sample) < standard.width else sample.T @ sample)[::-1]
        rank = max(1, int(np.sum(values > _NEGLIGIBLE * values.sum())))
        holding = 1 + np.sum(np.cumsum(values) < _NEARLY_ALL * values.sum())
        signal = int(min(holding, np.sum(values > _NOISE_EDGE * np.median(values))))
        left = tuple((np.cumsum(values[::-1])[::-1] / sample.size).tolist())
        return cls(min(len(standard), standard.width) if rank >= len(sample) - 1 else rank, signal, left)


def slow_forcings(data: Trajectories) -> list[int]:
    """Those that swing only a few times in the data, as a trend does."""
    forcing = data.forcing[:: 1 + len(data) // _SAMPLED_FORCING, :MOST_FORCINGS]
    return [
        column for column, series in enumerate(forcing.T) if np.ptp(series) and effective_count(series) < _FEW_SWINGS
    ]


def confounded_forcings(data: Trajectories, scaling: Scaling) -> list[str]:
    """The slow forcings that the state's leading patterns follow closely."""
    if not (slow := slow_forcings(data)):
        return []
    rows = evenly(np.arange(len(data)), _SAMPLED_ROWS)
    states, forcing = scaling.states(data.states[rows]), data.forcing[rows] - data.forcing[rows].mean(axis=0)
    series, _ = leading_series(states, min(_LEADING, 1 + len(rows) // 20), states.mean(axis=0))
    followed = np.sum((series.T @ forcing) ** 2, axis=0)
    return [data.schema.forcings[at] for at in slow if followed[at] > _EXPLAINED * np.sum(forcing[:, at] ** 2)]
