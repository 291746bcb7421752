"""What a forecast must beat: the climatology, and an anomaly that fades as it does in the data."""

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.metrics.climatology import resolves, seasonal_cycle
from chaoscast_emulators.reports.context import Context
from chaoscast_emulators.transforms.anomalies import Anomalies
from chaoscast_emulators.transforms.scaling import Scaling

_MOST_VALUES, _FEWEST_PAIRS = 5_000_000, 200


class Baselines:
    """Learnt from the training data where those have the report's columns, and else from the dataset itself."""

    def __init__(self, context: Context) -> None:
        self._context, training, data = context, context.training, context.data
        has_columns = training is not None and context.trained.all() and training.width == data.width
        is_aligned = not context.emulator.spec.shared or context.emulator.schema.variables == data.schema.variables
        source = training if training is not None and has_columns and is_aligned else data
        self._cycle: Anomalies | None = None
        for candidate in dict.fromkeys([source, data]):
            if data.schema.has_dates and resolves(candidate, _steps(candidate)):
                scaling = Scaling.of(source := candidate)
                self._cycle = seasonal_cycle(scaling.apply(source))
                self._arrays = self._cycle.fit(source, scaling)[0] if self._cycle else {}
                break
        self.memory = self._memory(source)
        """The autocorrelation at one step, of each column and then each index."""

    @property
    def is_seasonal(self) -> bool:
        return self._cycle is not None

    def climatology(self, rows: Integers) -> Floats:
        """At rows of the context's data: the seasonal cycle if there is one, and else the dataset's mean."""
        return self._at(self._context.data, rows, self._context.scaling.state_mean)

    def _at(self, data: Trajectories, rows: Integers, mean: Floats) -> Floats:
        if self._cycle is None:
            return np.broadcast_to(mean, (len(rows), data.width))
        moments = Trajectories(
            data.schema, data.states[rows, :0], data.forcing[rows], np.arange(len(rows) + 1), data.times(rows)
        )
        return self._cycle.values(self._arrays, moments)

    def _memory(self, source: Trajectories) -> Floats:
        rows, mean = source.starts(1), source.states.mean(axis=0)
        rows = rows[:: 1 + len(rows) // max(_FEWEST_PAIRS, _MOST_VALUES // source.width)]
        now, after = (
            self._context.with_indices(source.states[each] - self._at(source, each, mean)) for each in (rows, rows + 1)
        )
        power = np.sqrt(np.einsum("ij,ij->j", now, now)) * np.sqrt(np.einsum("ij,ij->j", after, after))
        return np.asarray(np.einsum("ij,ij->j", now, after) / np.where(power > 0, power, np.inf))


def _steps(data: Trajectories) -> int:
    """How long the record lasts. Members and the phases of a thinned series cover the same time."""
    return int(min(np.ptp(data.times()) / data.schema.dt + 1, len(data)))
