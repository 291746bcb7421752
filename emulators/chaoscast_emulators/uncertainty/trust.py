"""All that calibration learns about an emulator, and its stored form."""

from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from chaoscast_emulators.artifact import Artifact, prefixed
from chaoscast_emulators.base import InputError, Integers, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.families.spec import Spec, expect
from chaoscast_emulators.metrics.climate import WIDEST_WINDOW, Climate
from chaoscast_emulators.uncertainty.bands import Bands
from chaoscast_emulators.uncertainty.out_of_distribution import BLOCK, ForcingRange, Support
from chaoscast_emulators.uncertainty.spread import Spread

Part = TypeVar("Part")


@dataclass(frozen=True, eq=False)
class Trust:
    bands: Bands
    support: Support
    forcing: ForcingRange
    climate: Climate
    spread: Spread

    def arrays(self) -> NamedArrays:
        stored: NamedArrays = {}
        for name, part in vars(self).items():
            stored |= prefixed(name, as_arrays(part))
        return stored

    @classmethod
    def of(cls, arrays: NamedArrays) -> Self:
        stored = Artifact({}, arrays)
        return cls(
            from_arrays(Bands, stored.section("bands")),
            from_arrays(Support, stored.section("support")),
            from_arrays(ForcingRange, stored.section("forcing")),
            from_arrays(Climate, stored.section("climate")),
            from_arrays(Spread, stored.section("spread")),
        )

    def check(self, spec: Spec, schema: Schema) -> None:
        """Refuse arrays from outside that a kernel would misread, or that would make a run take unbounded memory."""
        arrays = self.arrays()
        pooled = spec.shared or schema.layout == "ring"
        width, forcings = len(schema.variables), len(schema.forcings)
        columns = 1 if pooled else width
        for name, array in arrays.items():
            _require(np.isfinite(array).all(), name)
        self._check_bands(arrays, columns)
        self._check_support(arrays, spec, schema)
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
        _require((bands.rare_miss > 0).all(), "bands/rare_miss")

    def _check_support(self, arrays: NamedArrays, spec: Spec, schema: Schema) -> None:
        support = self.support
        for name, wanted in (("per_site", spec.shared), ("ring", schema.layout == "ring" and not spec.shared)):
            _require(getattr(support, name) is wanted, f"support/{name}")
        (lags,) = expect(arrays, "support/lags", None, dtype=np.int64)
        _require(_rises(support.lags, 0) and support.span <= spec.history_needed, "support/lags")
        (size,) = expect(arrays, "support/centre", lags * support.columns(len(schema.variables)))
        axes, _ = expect(arrays, "support/axes", None, size)
        (coordinates,) = expect(arrays, "support/scales", axes + 2 * (axes < size))
        _, anchors = expect(arrays, "support/anchors", coordinates, None, dtype=np.float32)
        _require(0 < anchors <= 64 * BLOCK and anchors % BLOCK == 0 and coordinates <= 64, "support/anchors")
        expect(arrays, "support/radius")
        expect(arrays, "support/tail")

    def _check_climate(self, arrays: NamedArrays, columns: int, pooled: bool) -> None:
        climate = self.climate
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
    return {name: np.asarray(value) for name, value in vars(part).items()}


def from_arrays(kind: type[Part], arrays: NamedArrays) -> Part:
    return kind(**{name: array if array.ndim else array.item() for name, array in arrays.items()})


def _rises(values: Integers, least: int) -> bool:
    return bool(len(values) and values.min() >= least and (np.diff(values) > 0).all())


def _require(holds: Any, name: str) -> None:
    if not holds:
        raise InputError(f"The model is damaged: its array {name!r} holds impossible values.")
