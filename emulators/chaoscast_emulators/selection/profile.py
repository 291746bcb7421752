"""All that the default search knows of the data before it has tried anything."""

from dataclasses import dataclass
from typing import Self

from chaoscast_emulators.assimilation.noise import noise_level
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.metrics.climatology import calendar_cycles, seasonal_cycle
from chaoscast_emulators.selection.dead_times import dead_times
from chaoscast_emulators.selection.locality import Locality
from chaoscast_emulators.selection.periods import exact_period, strong_period
from chaoscast_emulators.selection.plan import Plan
from chaoscast_emulators.selection.quantities import skewed
from chaoscast_emulators.selection.split import Split
from chaoscast_emulators.selection.structure import Spectrum, slow_forcings
from chaoscast_emulators.transforms.anomalies import Anomalies
from chaoscast_emulators.transforms.logarithm import Logarithm

WIDEST_RECORD = 100
"""The most columns for which long windows and logarithms are tried. Wider data are only reduced."""
_WIDE = 20  # columns, from which a reduced model may pay


@dataclass(frozen=True)
class Profile:
    schema: Schema
    rows: int
    steps: int
    """How many of the model's steps the rows cover."""
    short: bool
    folds: int
    history: int
    """The most rows that a candidate may need."""
    decorrelation_time: int
    noise: float
    """The standard deviation of the white noise in the noisiest variable, in standard units."""
    seasonal: bool
    """Whether the data resolve the year, and cover several."""
    cycles: tuple[Anomalies, ...]
    """The cycles of the calendar in their mean."""
    period: int | None
    """The rows of their strongest cycle, if the history can hold one."""
    tide: Anomalies | None
    """A cycle of dated data that keeps its phase, and is not the calendar's."""
    dead_time: tuple[int, ...]
    logarithm: Logarithm | None
    """Of the variables that the user names, or else of the skewed ones."""
    needs_logarithm: bool
    """Whether the user named them."""
    logarithm_cycles: tuple[Anomalies, ...]
    """The calendar's cycles in the logarithms, where the troughs count as much as the peaks."""
    spectrum: Spectrum | None
    """Of wide data, with the calendar's cycles taken off, where a joint model may be tried."""
    locality: Locality | None
    """Of a grid, where a joint model may be tried."""
    slow_forcing: bool
    shared: bool
    allowance: float
    """The multiplications that all trials may take."""

    @classmethod
    def of(cls, split: Split, plan: Plan, context: int) -> Self:
        data = split.scaling.apply(split.data)
        steps = len(data) // plan.lead
        history = min(context, max(1, steps // 8))
        logarithm = _logarithm(split, plan)
        return cls(
            schema=data.schema,
            rows=len(data),
            steps=steps,
            short=split.is_short,
            folds=split.block_count(rotate=True),
            history=history,
            decorrelation_time=split.decorrelation_time,
            noise=float(noise_level(data).max()),
            seasonal=split.resolves_year,
            cycles=split.cycles,
            period=split.period(context),
            tide=_tide(split) if data.schema.has_dates and data.width < _WIDE else None,
            dead_time=dead_times(data, split.scaling, history),
            logarithm=logarithm,
            needs_logarithm=bool(plan.logarithms),
            logarithm_cycles=_logarithm_cycles(split, logarithm, steps),
            spectrum=Spectrum.of(split.anomalies()) if len(data.schema.columns) >= _WIDE and not plan.shared else None,
            locality=Locality.of(split.anomalies()) if data.schema.domain.gridded and not plan.shared else None,
            slow_forcing=bool(slow_forcings(data)),
            shared=plan.shared,
            allowance=plan.allowance,
        )

    @property
    def noisy(self) -> bool:
        return self.noise > 0

    @property
    def width(self) -> int:
        return len(self.schema.variables)


def _logarithm(split: Split, plan: Plan) -> Logarithm | None:
    names = plan.logarithms
    if names is None:
        names = skewed(split.data, plan.shared) if split.data.width <= WIDEST_RECORD else ()
    return Logarithm(variables=None if {*names} == {*split.data.schema.quantities} else names) if names else None


def _logarithm_cycles(split: Split, logarithm: Logarithm | None, steps: int) -> tuple[Anomalies, ...]:
    if not (logarithm and split.data.schema.has_dates):
        return ()
    return calendar_cycles(logarithm.fit(split.scaling.apply(split.data), split.scaling)[1], steps, split.scaling)


def _tide(split: Split) -> Anomalies | None:
    anomalies = split.anomalies()
    rows = strong_period(anomalies, len(anomalies))
    return seasonal_cycle(anomalies, max(exact_period(anomalies, rows), 2)) if rows else None
