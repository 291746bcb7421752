"""What a report is asked for."""

from collections import Counter
from typing import Annotated, Self

from pydantic import Field, model_validator

from chaoscast_emulators.base import InputError, Strict
from chaoscast_emulators.data.alignment.columns import known_sites, matched_schema
from chaoscast_emulators.data.alignment.times import samples_per_step
from chaoscast_emulators.data.regions import Region, check_wavenumbers
from chaoscast_emulators.data.schema import Schema, positions
from chaoscast_emulators.families.network import NetworkSpec
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.reports.areas import columns_in
from chaoscast_emulators.reports.budget import MOST_RUN_VALUES, Budget
from chaoscast_emulators.reports.held_out import covering

EVERYWHERE = "all"
DEFAULT_LEADS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
_DEFAULT_FREEZE = (1, 2, 3, 5, 10, 15, 20, 30, 50, 75, 100)
_MOST_ROWS, _MOST_SUMS = 200_000, 10_000_000


class Sweep(Strict):
    forcing: str
    """One of the model's forcings. Any others are held at their mean in the dataset."""
    values: tuple[float, ...] = Field(min_length=1, max_length=200)


class ReportRequest(Strict):
    leads: tuple[Annotated[int, Field(ge=1, le=100_000)], ...] | None = Field(None, min_length=1, max_length=200)
    """In the model's steps. By default 1, 2, 5, … 1000, as far as the data reach."""
    regions: tuple[Region, ...] | None = Field(None, max_length=100)
    """By default a partition that suits the data. The region `all` is always added."""
    variables: tuple[str, ...] | None = Field(None, min_length=1)
    """The dataset's columns to feed the model, if not those of the same names."""
    forcings: tuple[str, ...] | None = None
    """The same for the model's forcings."""
    starts: int | None = Field(None, ge=1)
    """The most forecasts for each region and lead, from rows drawn at random.

    By default every row starts one if `leads` are given, and otherwise as many as take a few seconds. Bands and
    neurons then rest on smaller samples.
    """
    history: int | None = Field(None, ge=1, le=10_000)
    """The most rows of history that each forecast gets. By default all that the model can use."""
    members: int | None = Field(None, ge=2, le=200)
    """Score ensembles of this size by their CRPS."""
    plane: tuple[str, str] | tuple[int, int] | None = None
    """The axes of the error map: two columns, or two wavenumbers of a ring. By default those of the regions."""
    climate_steps: int | None = Field(None, ge=0, le=MOST_RUN_VALUES)
    """The length of each long run; 0 leaves the climate out. By default up to 100,000, fewer for a slow model."""
    sweep: Sweep | None = None
    """Also find the climate at each of these constant values of a forcing."""
    freeze: tuple[Annotated[int, Field(ge=1)], ...] | None = Field(None, max_length=200)
    """For a network: how many of each layer's quietest neurons to freeze, in turn. `[]` leaves the neurons out."""
    seed: int = Field(0, ge=0, lt=2**63)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        names = Counter(region.name for region in self.regions or ())
        if EVERYWHERE in names:
            raise InputError(f"regions: the name {EVERYWHERE!r} is taken; every report has that region.")
        if repeated := [name for name, count in names.items() if count > 1]:
            raise InputError(f"regions: the name {repeated[0]!r} is used more than once.")
        if self.plane and self.plane[0] == self.plane[1]:
            raise InputError("plane: the two axes must differ.")
        if self.sweep and self.climate_steps == 0:
            raise InputError("sweep: it needs long runs, but climate_steps is 0.")
        return self

    def check(self, emulator: Emulator, schema: Schema) -> None:
        """Refuse what this model cannot be asked about data of this schema."""
        emulator = covering(emulator, schema)
        fed = self.fed(emulator, schema)
        samples_per_step(emulator.schema, schema)
        if emulator.spec.needs_time and not schema.has_dates:
            raise InputError("dataset: the model uses the time of year or of day, and the dataset has no dates.")
        for region in self.regions or ():
            if not region.is_spatial:
                region.check(schema)
            columns_in(region, schema, fed)
        self._check_plane(schema)
        self._check_size(fed, Budget.of(emulator, len(fed.variables), self.history))
        if self.members and emulator.trust is None:
            raise InputError("members: the model is not calibrated in these columns, so it has no ensembles.")
        if self.freeze and not self.network(emulator):
            raise InputError(f"freeze: a model of the family {emulator.spec.family} has no neurons that read the data.")
        if self.sweep:
            positions([self.sweep.forcing], emulator.schema.forcings, "sweep.forcing")

    def work(self, emulator: Emulator, schema: Schema, samples: int) -> int:
        """About how many multiplications the report takes."""
        budget = Budget.of(emulator, len(self.fed(emulator, schema).variables), self.history)
        regions = 1 + (4 if self.regions is None else len(self.regions))
        runs = 7 + 2 * len(self.sweep.values if self.sweep else ())
        work = runs * self.run_steps(budget) * budget.step
        starts = self.most_starts(budget, samples, samples // samples_per_step(emulator.schema, schema))
        sampled = {lead: min(most, self.band_starts(budget, lead, regions)) for lead, most in starts.items()}
        drawn = {lead: min(samples, most * (regions if self.starts else 2)) for lead, most in starts.items()}
        work += budget.forecasts(drawn) + budget.forecasts(sampled) * regions * (1 + (self.members or 0))
        if (network := self.network(emulator)) and (counts := len(self.freeze_counts(network))):
            scored = min(samples, regions * self.neuron_starts(budget, counts, regions))
            work += scored * counts * regions * budget.step
        return work

    def most_starts(self, budget: Budget, samples: int, longest: int) -> dict[int, int]:
        """The most forecasts for each lead, in rising order, when none can be checked beyond `longest` steps."""
        if self.leads:
            return {lead: min(self.starts or samples, samples) * (lead <= longest) for lead in sorted({*self.leads})}
        leads = [lead for lead in DEFAULT_LEADS if lead <= max(1, longest // 2) and budget.affords(lead)]
        return {lead: min(self.starts or budget.starts(lead), samples) for lead in leads}

    def band_starts(self, budget: Budget, lead: int, regions: int) -> int:
        """The most forecasts of each region whose bands are checked."""
        return self.starts or budget.band_starts(lead, regions * (1 + (self.members or 0)))

    @staticmethod
    def network(emulator: Emulator) -> NetworkSpec | None:
        """Its Spec, if it is a network that reads the data's own columns, and not a cnn on a grid."""
        spec = emulator.spec
        if not isinstance(spec, NetworkSpec) or spec.transforms or emulator.schema.has_angles:
            return None
        return None if spec.ring and emulator.schema.domain.gridded else spec

    def freeze_counts(self, spec: NetworkSpec) -> list[int]:
        default = [count for count in _DEFAULT_FREEZE if count <= max(spec.architecture.hidden)]
        return default if self.freeze is None else sorted({*self.freeze})

    def neuron_starts(self, budget: Budget, counts: int, regions: int) -> int:
        """The most samples of each region on which neurons are studied."""
        return self.starts or budget.neuron_starts(counts * regions**2)

    def run_steps(self, budget: Budget) -> int:
        return budget.run_steps if self.climate_steps is None else self.climate_steps

    def fed(self, emulator: Emulator, schema: Schema) -> Schema:
        """The dataset's columns that the model reads, in its order."""
        sites = [name for region in self.regions or () for name in region.variables or ()]
        model, shared, variables = emulator.schema, emulator.spec.shared, self.variables
        chosen = known_sites(model, schema, sites) if shared and variables is None else variables
        return matched_schema(model, shared, schema, chosen, self.forcings)

    def _check_plane(self, schema: Schema) -> None:
        for axis in self.plane or ():
            if isinstance(axis, str):
                positions([axis], schema.columns, "plane")
            else:
                check_wavenumbers([axis], schema, "plane")

    def _check_size(self, fed: Schema, budget: Budget) -> None:
        width, regions, variables = len(fed.variables), self.regions or (), len(fed.quantities)
        leads = self.leads or [lead for lead in DEFAULT_LEADS if budget.affords(lead)]
        if (rows := (len(regions) + 1) * len(leads) * variables) > _MOST_ROWS:
            raise InputError(f"regions, leads: with {variables} variables that makes {rows} rows, over {_MOST_ROWS}.")
        if (sums := (1 + sum(not region.is_spatial for region in regions)) * len(leads) * width) > _MOST_SUMS:
            raise InputError(f"regions, leads: with {width} cells that makes {sums} errors, over {_MOST_SUMS}.")
        values = max(leads) * width * (self.members or 1)
        if values > MOST_RUN_VALUES:
            raise InputError(f"leads, members: one forecast would hold {values} values, over {MOST_RUN_VALUES}.")
        if (self.climate_steps or 0) * width > MOST_RUN_VALUES:
            raise InputError(
                f"climate_steps: at most {MOST_RUN_VALUES // width} with {width} variables; use a rollout for more."
            )
