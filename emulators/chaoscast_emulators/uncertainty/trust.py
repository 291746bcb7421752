"""All that calibration learns about an emulator, and its stored form."""

from dataclasses import dataclass, fields, replace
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
from chaoscast_emulators.uncertainty.bands import LEVELS, Bands
from chaoscast_emulators.uncertainty.legacy import is_legacy, upgraded
from chaoscast_emulators.uncertainty.noise import Noise
from chaoscast_emulators.uncertainty.out_of_distribution import BLOCK, ForcingRange, StateDistribution
from chaoscast_emulators.uncertainty.predictors import PREDICTORS, Norms

Part = TypeVar("Part")
_MOST_TIERS, _MOST_TWINS = 8, 8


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
        states = StateDistribution.of(standard, history, decorrelation, shared=shared, wandering=wandering)
        watched = replace(standard, states=states.of_watched(standard.states))
        climate = Climate.of(watched, history, decorrelation, shared=shared, wandering=wandering)
        return cls(states, ForcingRange(data.forcing.min(axis=0), data.forcing.max(axis=0)), climate)


@dataclass(frozen=True, eq=False)
class Trust:
    norms: Norms
    kept: Integers
    """Unless the columns are pooled, those from whose spread the trusted steps are read."""
    bands: tuple[Bands, ...]
    """For rising lengths of history. A model that filters its history needs several."""
    noise: Noise
    seen: TrainingDistribution

    def tier(self, rows: int) -> int:
        """Which of the bands serve a history of so many rows."""
        return sum(bands.context <= rows for bands in self.bands[1:])

    def arrays(self) -> NamedArrays:
        seen, parts = self.seen, {f"bands/{tier}": bands for tier, bands in enumerate(self.bands)}
        others = {"support": seen.states, "forcing": seen.forcing, "climate": seen.climate}
        named = (parts | others | {"norms": self.norms, "noise": self.noise}).items()
        arrays = {key: array for name, part in named for key, array in prefixed(name, as_arrays(part)).items()}
        return arrays | {"kept": self.kept}

    @classmethod
    def of(cls, arrays: NamedArrays, width: int) -> Self:
        arrays = upgraded(arrays, width) if is_legacy(arrays) else arrays

        def part(kind: type[Part], name: str) -> Part:
            return from_arrays(kind, section(arrays, name))

        bands = tuple(part(Bands, f"bands/{tier}") for tier in range(len(arrays["noise/gains"][:_MOST_TIERS])))
        seen = part(StateDistribution, "support"), part(ForcingRange, "forcing"), part(Climate, "climate")
        return cls(part(Norms, "norms"), arrays["kept"], bands, part(Noise, "noise"), TrainingDistribution(*seen))

    def check(self, model: Model) -> None:
        """Refuse arrays from outside that a kernel would misread, or that would make a run take unbounded memory."""
        arrays, spec, schema = self.arrays(), model.spec, model.schema
        width = len(schema.variables)
        columns, joint = 1 if model.pooled else width, 1 if spec.shared else width
        for name, array in arrays.items():
            _require(np.isfinite(array).all(), name)
        for name, norm in vars(self.norms).items():
            expect(arrays, f"norms/{name}", columns)
            _require(name in ("low", "high", "middle") or (norm > 0).all(), f"norms/{name}")
        for name in ("kept", "support/watched"):
            expect(arrays, name, None, dtype=np.int64)
            _require(((arrays[name] >= 0) & (arrays[name] < width)).all() and len(arrays[name]) <= width, name)
        _require(len(self.kept) and self.bands, "kept")
        for tier in range(len(self.bands)):
            _check_bands(section(arrays, f"bands/{tier}"), columns, joint)
        _, groups = expect(arrays, "noise/slopes", len(PREDICTORS), None)
        _require(groups in (1, columns) and 0 <= np.min(self.noise.persistence) < 1, "noise")
        shapes = {"patterns": (None, joint), "diagonal": (joint,), "centres": (len(PREDICTORS), groups)}
        for name, shape in (shapes | {"gains": (len(self.bands), 3), "persistence": ()}).items():
            expect(arrays, f"noise/{name}", *shape)
        _require(len(self.noise.patterns) <= joint * (joint > 1), "noise/patterns")
        _require(len(self.noise.patterns) or self.noise.diagonal.any(), "noise/diagonal")
        expect(arrays, "forcing/low", len(schema.forcings))
        expect(arrays, "forcing/high", len(schema.forcings))
        self._check_states(arrays, spec, schema)
        self._check_climate(arrays, 1 if model.pooled else len(self.seen.states.watched) or width, model.pooled)

    def _check_states(self, arrays: NamedArrays, spec: Spec, schema: Schema) -> None:
        states = self.seen.states
        for name, wanted in (("per_site", spec.shared), ("ring", schema.domain.periodic and not spec.shared)):
            _require(getattr(states, name) is wanted, f"support/{name}")
        _require(not (len(states.watched) and (states.ring or states.per_site)), "support/watched")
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


def _check_bands(arrays: NamedArrays, columns: int, joint: int) -> None:
    (leads,) = expect(arrays, "leads", None, dtype=np.int64)
    *_, groups = table = expect(arrays, "slopes", len(PREDICTORS), leads, None)
    twins, _ = expect(arrays, "kicks", None, joint if arrays["kicks"].size else 1)
    shapes = {"log_spread": (leads, columns), "centres": table, "unknown": (len(PREDICTORS), leads, 1)}
    shapes |= {"multiples": (leads, len(LEVELS)), "limits": (2,)}
    numbers = "rare_error", "growth_rate", "even_odds", "risk", "start_error"
    for name, shape in (shapes | dict.fromkeys(numbers, ())).items():
        expect(arrays, name, *shape)
    expect(arrays, "context", dtype=np.int64)
    expect(arrays, "fades", dtype=np.bool_)
    _require(_rises(arrays["leads"], 1) and groups in (1, columns) and twins <= _MOST_TWINS, "bands")
    _require(
        min(arrays["rare_error"], arrays["even_odds"]) > 0
        and min(arrays["growth_rate"], arrays["start_error"]) >= 0
        and (arrays["multiples"] > 0).all(),
        "bands",
    )


def as_arrays(part: Any) -> NamedArrays:
    """The fields of a dataclass of arrays and numbers. `from_arrays` is the inverse."""
    return {field.name: np.asarray(getattr(part, field.name)) for field in fields(part)}


def from_arrays(kind: type[Part], arrays: NamedArrays) -> Part:
    return kind(**{name: array if array.ndim else array.item() for name, array in arrays.items()})


def _rises(values: Integers, least: int) -> bool:
    return bool(len(values) and values.min() >= least and (np.diff(values) > 0).all())


def _require(holds: Any, name: str) -> None:
    if not holds:
        raise InputError(f"The model is damaged: its array {name!r} holds impossible values.")
