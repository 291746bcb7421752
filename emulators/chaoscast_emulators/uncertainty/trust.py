"""All that calibration learns about an emulator, and its stored form."""

from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from chaoscast_emulators.artifact import prefixed, section
from chaoscast_emulators.base import InputError, Integers, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.model import Model
from chaoscast_emulators.families.spec import Spec, expect
from chaoscast_emulators.metrics.autocorrelation import decorrelation_time, wanders
from chaoscast_emulators.metrics.climate import WIDEST_WINDOW, Climate
from chaoscast_emulators.transforms.scaling import Scaling
from chaoscast_emulators.uncertainty.bands import Bands
from chaoscast_emulators.uncertainty.out_of_distribution import BLOCK, ForcingRange, StateDistribution
from chaoscast_emulators.uncertainty.spread import Spread

Part = TypeVar("Part")
_SECTIONS = {
    "bands": Bands,
    "spread": Spread,
    "support": StateDistribution,
    "forcing": ForcingRange,
    "climate": Climate,
}
_STORED_AS = {"log_half_width": "log_reach", "rare_error": "rare_miss"}


@dataclass(frozen=True, eq=False)
class TrainingDistribution:
    """What the training data were like."""

    states: StateDistribution
    forcing: ForcingRange
    climate: Climate

    @classmethod
    def of(cls, data: Trajectories, scaling: Scaling, history: int, shared: bool) -> Self:
        """For a model that looks at `history` rows."""
        standard = scaling.apply(data)
        decorrelation = decorrelation_time(standard)
        wandering = wanders(standard, decorrelation, shared=shared)
        return cls(
            StateDistribution.of(standard, history, decorrelation, shared=shared, wandering=wandering),
            ForcingRange(data.forcing.min(axis=0), data.forcing.max(axis=0)),
            Climate.of(standard, history, decorrelation, shared=shared, wandering=wandering),
        )


@dataclass(frozen=True, eq=False)
class Trust:
    bands: Bands
    spread: Spread
    seen: TrainingDistribution

    def arrays(self) -> NamedArrays:
        parts = zip(_SECTIONS, (self.bands, self.spread, *vars(self.seen).values()), strict=True)
        return {key: array for name, part in parts for key, array in prefixed(name, as_arrays(part)).items()}

    @classmethod
    def of(cls, arrays: NamedArrays) -> Self:
        parts: list[Any] = [from_arrays(kind, section(arrays, name)) for name, kind in _SECTIONS.items()]
        return cls(parts[0], parts[1], TrainingDistribution(*parts[2:]))

    def check(self, model: Model) -> None:
        """Refuse arrays from outside that a kernel would misread, or that would make a run take unbounded memory."""
        arrays, spec, schema, pooled = self.arrays(), model.spec, model.schema, model.pooled
        width, forcings = len(schema.variables), len(schema.forcings)
        columns = 1 if pooled else width
        for name, array in arrays.items():
            _require(np.isfinite(array).all(), name)
        self._check_bands(arrays, columns)
        self._check_states(arrays, spec, schema)
        self._check_climate(arrays, columns, pooled)
        expect(arrays, "forcing/low", forcings)
        expect(arrays, "forcing/high", forcings)
        expect(arrays, "spread/gains", len(self.bands.contexts), 3)
        expect(arrays, "spread/persistence")
        _require(0 <= self.spread.persistence < 1, "spread/persistence")
        _require(self.spread.per_site is spec.shared, "spread/per_site")
        shapes = [(1, 1)] if spec.shared else [(1, width), (width, width)]
        _require(expect(arrays, "spread/factor", None, None) in shapes, "spread/factor")

    def _check_bands(self, arrays: NamedArrays, columns: int) -> None:
        (tiers,) = expect(arrays, "bands/contexts", None, dtype=np.int64)
        (leads,) = expect(arrays, "bands/leads", None, dtype=np.int64)
        expect(arrays, "bands/log_error", tiers, leads)
        expect(arrays, "bands/rare_miss", tiers)
        expect(arrays, "bands/log_reach", tiers, leads, columns)
        expect(arrays, "bands/log_drift", leads, columns)
        expect(arrays, "bands/middle", columns)
        expect(arrays, "bands/half", columns)
        bands = self.bands
        _require(_rises(bands.contexts, 1) and tiers <= 8, "bands/contexts")
        _require(_rises(bands.leads, 1), "bands/leads")
        _require((bands.half > 0).all(), "bands/half")
        _require((bands.rare_error > 0).all(), "bands/rare_miss")

    def _check_states(self, arrays: NamedArrays, spec: Spec, schema: Schema) -> None:
        states = self.seen.states
        for name, wanted in (("per_site", spec.shared), ("ring", schema.domain.periodic and not spec.shared)):
            _require(getattr(states, name) is wanted, f"support/{name}")
        (lags,) = expect(arrays, "support/lags", None, dtype=np.int64)
        _require(_rises(states.lags, 0) and states.span <= spec.history_needed, "support/lags")
        (size,) = expect(arrays, "support/centre", lags * states.columns(len(schema.variables)))
        axes, _ = expect(arrays, "support/axes", None, size)
        (coordinates,) = expect(arrays, "support/scales", axes + 2 * (axes < size))
        _, anchors = expect(arrays, "support/anchors", coordinates, None, dtype=np.float32)
        _require(0 < anchors <= 64 * BLOCK and anchors % BLOCK == 0 and coordinates <= 64, "support/anchors")
        expect(arrays, "support/radius")
        expect(arrays, "support/tail")

    def _check_climate(self, arrays: NamedArrays, columns: int, pooled: bool) -> None:
        climate = self.seen.climate
        for name in ("window", "patience", "cycle_window"):
            expect(arrays, f"climate/{name}", dtype=np.int64)
        expect(arrays, "climate/whole", dtype=np.bool_)
        _require(climate.pooled is pooled, "climate/pooled")
        _require(512 <= climate.window <= WIDEST_WINDOW, "climate/window")
        _require(climate.cycle_window == 0 or 32 <= climate.cycle_window <= climate.window, "climate/cycle_window")
        rows, _ = expect(arrays, "climate/low", None, columns)
        _require(rows in (0, 2), "climate/low")
        expect(arrays, "climate/high", rows, columns)
        expect(arrays, "climate/scatter", rows, columns)


def as_arrays(part: object) -> NamedArrays:
    """The fields of a dataclass of arrays and numbers. `from_arrays` is the inverse."""
    return {_STORED_AS.get(name, name): np.asarray(value) for name, value in vars(part).items()}


def from_arrays(kind: type[Part], arrays: NamedArrays) -> Part:
    fields = {stored: name for name, stored in _STORED_AS.items()}
    return kind(**{fields.get(name, name): array if array.ndim else array.item() for name, array in arrays.items()})


def _rises(values: Integers, least: int) -> bool:
    return bool(len(values) and values.min() >= least and (np.diff(values) > 0).all())


def _require(holds: Any, name: str) -> None:
    if not holds:
        raise InputError(f"The model is damaged: its array {name!r} holds impossible values.")
