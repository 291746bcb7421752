"""A fitted model with all that a forecast needs, and its stored form."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from chaoscast_emulators.artifact import Artifact, digest, prefixed, section
from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.domains.lattice import common_stem, unused
from chaoscast_emulators.families import SPECS
from chaoscast_emulators.families.model import Model
from chaoscast_emulators.families.spec import Spec
from chaoscast_emulators.transforms.scaling import Scaling
from chaoscast_emulators.uncertainty.inflation import CHECKED_ROWS
from chaoscast_emulators.uncertainty.legacy import is_legacy
from chaoscast_emulators.uncertainty.trust import Trust

_SECTIONS = ("scaling/", "weights/", "trust/")
_IDENTITY = ("_artifact", "digest")
_LONGER = 1.25  # rows that are only a little too wide are more likely a slip than another ring


@dataclass(frozen=True, eq=False)
class Emulator(Model):
    trust: Trust | None = None
    """What calibration adds. Without it forecasts have no bands, and warn of nothing but divergence."""

    @classmethod
    def fit(cls, spec: Spec, data: Trajectories, *args: Any, **options: Any) -> Self:
        return super().fit(spec, data.with_immediate(spec.immediate(data.schema.forcings)), *args, **options)

    def standardise(self, data: Trajectories) -> Trajectories:
        return super().standardise(data.with_immediate(self.spec.immediate(data.schema.forcings)))

    def __getstate__(self) -> dict[str, object]:
        """A copy keeps the digest, which for a stored model is that of its file."""
        return super().__getstate__() | {name: kept for name, kept in vars(self).items() if name in _IDENTITY}

    @property
    def context(self) -> int:
        """The most rows of history that are of use."""
        return max(self.spec.lookback, self.spec.history_needed + CHECKED_ROWS)

    @property
    def wanders(self) -> bool:
        """Whether its training data moved on, and did not come back."""
        return bool(self.trust and self.trust.seen.states.wanders)

    @property
    def holds_training_states(self) -> bool:
        """Whether its file shows some of the data that it was trained on. Version 0.1 kept some in every model."""
        return self.spec.memorises or is_legacy(section(self._artifact.arrays, "trust"))

    def for_width(self, width: int) -> Self:
        """The same law on a longer ring, if it can run there. Its calibration holds only for its own ring."""
        schema, spec = self.schema, self.spec
        if width < _LONGER * len(schema.columns) or not (spec.fits_any_ring and schema.domain.periodic):
            return self
        stem = unused(common_stem(schema.variables), [name.rstrip("0123456789") for name in schema.forcings])
        resized = schema.model_copy(update={"variables": tuple(f"{stem}{site}" for site in range(width))})
        other = replace(self, schema=resized, trust=None)
        other.check()
        vars(other)["digest"] = self.digest
        return other

    def to_artifact(self) -> Artifact:
        return self._artifact

    @cached_property
    def _artifact(self) -> Artifact:
        manifest = {"spec": self.spec.model_dump(mode="json"), "schema": self.schema.model_dump(mode="json")}
        arrays = prefixed("scaling", vars(self.scaling)) | prefixed("weights", self.weights)
        return Artifact(manifest, arrays | prefixed("trust", self.trust.arrays() if self.trust else {}))

    @classmethod
    def from_artifact(cls, artifact: Artifact) -> Self:
        """Refuses a damaged one."""
        trust = section(artifact.arrays, "trust")
        try:
            manifest = {name: artifact.manifest[name] for name in ("spec", "schema")}
            schema = Schema.model_validate(manifest["schema"])
            emulator = cls(
                SPECS.validate_python(manifest["spec"]),
                schema,
                Scaling(**section(artifact.arrays, "scaling")),
                section(artifact.arrays, "weights"),
                Trust.of(trust, len(schema.variables)) if trust else None,
            )
        except (LookupError, TypeError, ValueError) as error:
            raise InputError("The model is damaged: its description or some of its arrays cannot be read.") from error
        emulator.check()
        # What has changed form since it was stored must not change the digest, by which its rollouts know it.
        own = {name: array for name, array in artifact.arrays.items() if name.startswith(_SECTIONS)}
        vars(emulator)["_artifact"] = Artifact(manifest, own)
        return emulator

    @cached_property
    def digest(self) -> str:
        return digest(self.to_artifact().to_bytes())

    def check(self) -> None:
        super().check()
        if self.trust:
            self.trust.check(self)
