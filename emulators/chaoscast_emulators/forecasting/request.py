"""What users ask of an emulator."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Self, cast

import numpy as np
from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from chaoscast_emulators.base import InputError, Strict
from chaoscast_emulators.data.alignment.forcings import GivenForcing, given_forcings
from chaoscast_emulators.data.alignment.history import Aligner, Start
from chaoscast_emulators.data.alignment.rows import Datasets
from chaoscast_emulators.data.alignment.sources import Labelled, Names, Source
from chaoscast_emulators.domains.geometry import Geometry
from chaoscast_emulators.forecasting.checkpoint import Checkpoint
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.initial_condition import InitialCondition
from chaoscast_emulators.uncertainty.bands import COVERAGE

_MOST_CARRIED = 20_000_000  # values in the windows of all the members of an ensemble
_VALUE_COST = 200  # what perturbing, watching and summing one value of a rollout costs, in multiplications


def _sized(emulator: Emulator, history: Source | None) -> Emulator:
    """Rows with no names may be those of a longer ring."""
    if (
        emulator.spec.fits_any_ring
        and isinstance(history, Labelled)
        and isinstance(history.columns, int)
        and not history.grids
    ):
        (history,) = history.tables()
    return emulator.for_width(history.shape[1]) if isinstance(history, np.ndarray) else emulator


class RunRequest(Strict):
    steps: int = Field(ge=1, le=10**6)
    members: int | None = Field(None, ge=1, le=10_000)
    """Run an ensemble of this size, perturbed by the state's uncertainty and the model's residuals."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Of the ensemble's perturbations."""
    quantiles: tuple[Annotated[float, Field(ge=0, le=1)], ...] | None = Field(None, min_length=1, max_length=101)
    """Return these quantiles of the ensemble, in place of every member."""

    def work(self, initials: Sequence[InitialCondition]) -> int:
        """About how many multiplications the answer takes."""
        rows = sum(len(initial.history) + self.steps * (1 + (self.members or 0)) for initial in initials)
        estimating = sum(initial.estimation_work for initial in initials)
        return rows * initials[0].emulator.step_cost(len(initials[0].variables)) + estimating

    def values(self, initials: Sequence[InitialCondition]) -> int:
        """How many states' values are held at once."""
        series = 1 + max(self.members or 0, len(self.quantiles or ()))
        return len(initials) * self.steps * len(initials[0].variables) * series

    def _aligner(self, emulator: Emulator, datasets: Datasets | None) -> Aligner:
        spec, rows = emulator.spec, (emulator.spec.history_needed, emulator.spec.lookback, emulator.context)
        immediate = spec.immediate(emulator.schema.forcings)
        return Aligner(emulator.schema, spec.shared, *rows, self.steps, datasets, immediate)

    def _check_ensemble(self, emulator: Emulator, members: int | None, width: int) -> None:
        if self.quantiles and members is None:
            raise InputError("quantiles: they are those of an ensemble, so give members too.")
        if members is not None and emulator.trust is None:
            raise InputError("members: the model was never calibrated, so its ensembles would have no spread.")
        window = emulator.spec.history_needed * (width + len(emulator.schema.forcings))
        if members is not None and members * window > _MOST_CARRIED:
            raise InputError(
                f"members: each holds {window:,} values of history, so at most {_MOST_CARRIED // window:,} fit."
            )


class BandedRequest(RunRequest):
    level: float = Field(COVERAGE, ge=0.01, le=0.999)
    """How often the bands are to hold the future observation."""
    trust: bool = True
    """`false` gives the states alone, and sooner: no bands, no `trusted_steps`, and no warning but `diverged`."""

    def work(self, initials: Sequence[InitialCondition]) -> int:
        emulator, width = initials[0].emulator, len(initials[0].variables)
        twins = len(emulator.trust.bands[-1].kicks) if self.trust and emulator.trust else 0
        return super().work(initials) + twins * len(initials) * self.steps * emulator.step_cost(width)


class ForecastRequest(Start, BandedRequest):
    def initials(self, emulator: Emulator, datasets: Datasets | None = None) -> list[InitialCondition]:
        emulator = _sized(emulator, self.history)
        start = self._aligner(emulator, datasets).align(self)
        self._check_ensemble(emulator, self.members, len(start.variables))
        return [InitialCondition.of(emulator, start, self.steps)]


class BatchRequest(BandedRequest):
    """Its fields are a forecast's. `forcing` and `forcing_from` are one for all histories, or one for each."""

    histories: Annotated[list[Source], Field(fail_fast=True)] = Field(min_length=1, max_length=10_000)
    """They may differ in length."""
    variables: Names | None = None
    times: list[float | str | None] | None = None
    """Of each history's last row."""
    every: int | None = Field(None, ge=1, lt=2**31)
    forcing: dict[str, GivenForcing] | list[dict[str, GivenForcing]] = Field(default_factory=dict)
    forcing_from: Annotated[list[Source | None], Field(fail_fast=True)] | Source | None = Field(
        None, union_mode="left_to_right"
    )

    @model_validator(mode="after")
    def _has_one_of_each(self) -> Self:
        for field in ("forcing", "forcing_from", "times"):
            if isinstance(given := getattr(self, field), list) and len(given) != (count := len(self.histories)):
                raise InputError(f"{field}: give one for each of the {count} histories, not {len(given)}.")
        return self

    def initials(self, emulator: Emulator, datasets: Datasets | None = None) -> list[InitialCondition]:
        emulator = _sized(emulator, self.histories[0])
        aligner, initials, common = self._aligner(emulator, datasets), [], None
        if not (isinstance(self.forcing, list) or isinstance(self.forcing_from, list)):
            common = given_forcings(self.forcing, self.forcing_from, emulator.schema, datasets)
        blank = Start.model_construct(variables=self.variables, every=self.every, history=self.histories[0])
        fields = {
            "history": self.histories,
            "time": self.times,
            "forcing": self.forcing,
            "forcing_from": self.forcing_from,
        }
        for index in range(len(self.histories)):
            own = {name: value[index] if isinstance(value, list) else value for name, value in fields.items()}
            try:
                start = aligner.align(blank.model_copy(update=own), common)
                initials.append(InitialCondition.of(emulator, start, self.steps))
            except InputError as error:
                raise InputError(f"histories[{index}]: {error}") from None
        if len({len(initial.variables) for initial in initials}) > 1:
            raise InputError("histories: all must have the same number of columns.")
        self._check_ensemble(emulator, self.members, len(initials[0].variables))
        return initials


class RolloutRequest(Start, RunRequest):
    """Where its methods take `after`, that is the last checkpoint of the rollout that this one continues."""

    history: Source | None = None  # type: ignore[assignment]
    """As in a forecast. A rollout that continues another has none, and its one history row is the other's last."""
    steps: int = Field(ge=1, le=10**9)
    stride: int = Field(1, ge=1, le=10**9)
    """Store the steps that are multiples of this. The run itself is the same."""
    grid: SkipJsonSchema[Geometry | None] = None
    """Set by `aligned`: where the plain rows of a shared model lie."""
    notes: SkipJsonSchema[tuple[Annotated[str, Field(max_length=500)], ...]] = Field((), max_length=1)
    """Set by `aligned`: what was estimated of them."""
    doubt: SkipJsonSchema[Annotated[list[float], Field(fail_fast=True)] | None] = None
    """Set by `aligned`: the standard deviations of that estimate at the present, in standard units."""

    def aligned(self, emulator: Emulator, datasets: Datasets) -> Self:
        """The same run as a plain request, which needs no dataset."""
        if self.history is None:
            return self
        start = self._aligner(_sized(emulator, self.history), datasets).align(self)
        forcing = {
            name: each.tolist() if isinstance(each, np.ndarray) else each for name, each in start.forcing.items()
        }
        plain = {"history": start.history, "forcing": forcing, "time": start.time}
        if start.measurements:
            initial = InitialCondition.of(emulator, start, self.steps).estimated()
            history, doubt = emulator.scaling.restore(initial.history), np.asarray(initial.doubt).tolist()
            plain |= {"history": history, "notes": initial.notes, "doubt": doubt}
        named = {"variables": start.variables if emulator.spec.shared else None, "grid": start.grid}
        return self.model_copy(update=dict.fromkeys(Start.model_fields) | plain | named)

    def initial(self, emulator: Emulator, after: Checkpoint | None = None) -> InitialCondition:
        emulator = _sized(emulator, self.history) if after is None else emulator.for_width(after.width)
        if after is not None:
            initial = self._continuation(emulator, after)
        elif self.history is None:
            raise InputError("history: give one, or a rollout to continue.")
        else:
            start = self._aligner(emulator, None).align(self)
            initial = InitialCondition.of(emulator, replace(start, grid=start.grid or self.grid), self.steps)
            if self.doubt is not None:
                if len(self.doubt) != len(initial.variables):
                    raise InputError("doubt: the service sets this field, so leave it out.")
                initial = replace(initial, doubt=np.array(self.doubt))
        self._check_ensemble(emulator, after.members if after else self.members, len(initial.variables))
        if (initial.elapsed + self.steps) // self.stride == initial.elapsed // self.stride:
            raise InputError(f"stride: one of {self.stride} would store none of the {self.steps} steps.")
        return initial

    def _continuation(self, emulator: Emulator, after: Checkpoint) -> InitialCondition:
        if after.model != emulator.digest:
            raise InputError("A rollout can be continued only with the version of the model that began it.")
        if after.diverged:
            raise InputError(f"The rollout diverged at step {after.elapsed + 1}, so it cannot be continued.")
        given = [name for name in Start.model_fields if name != "forcing" and getattr(self, name) is not None]
        if given and (given, self.variables) != (["variables"], after.variables):
            raise InputError(f"{', '.join(given)}: a continued rollout takes its start from the one before it.")
        if self.members not in (None, after.members) or self.seed not in (0, after.seed):
            raise InputError("members, seed: a continued rollout keeps those of the one before it.")
        if any(isinstance(value, Labelled) for value in self.forcing.values()):
            raise InputError("forcing: a continued rollout takes each as a number, a ramp or a list.")
        return InitialCondition.continued(emulator, after, cast(Any, self.forcing), self.steps)

    def total_work(self, emulator: Emulator, after: bytes | None = None) -> int:
        """About how many multiplications the rollout takes."""
        checkpoint = Checkpoint.of(after) if after else None
        width = len(self.initial(emulator, checkpoint).variables)
        members = (checkpoint.members if checkpoint else self.members) or 1
        return self.steps * members * (emulator.step_cost(width) + _VALUE_COST * width)

    def stored_values(self, emulator: Emulator, after: bytes | None = None) -> int:
        """How many numbers the rollout stores. A request that cannot be run is refused."""
        checkpoint = Checkpoint.of(after) if after else None
        width = len(self.initial(emulator, checkpoint).variables) + len(emulator.schema.forcings)
        series = len(self.quantiles or ()) or (checkpoint.members if checkpoint else self.members) or 1
        return self.steps // self.stride * series * width
