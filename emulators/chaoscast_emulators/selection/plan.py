"""What a user asks of a training."""

import itertools
import math
from typing import Literal, Self, TypeAlias

from pydantic import Field, JsonValue, ValidationError, model_validator

from chaoscast_emulators.base import InputError, Strict
from chaoscast_emulators.data.ranges import Range
from chaoscast_emulators.data.regions import Region
from chaoscast_emulators.data.schema import Schema, positions
from chaoscast_emulators.families import SPECS, FamilySpec
from chaoscast_emulators.families.pipeline import Pipeline

Rule: TypeAlias = Literal["skill", "one_step", "density", "reference_density", "no_repeats"]

FEWEST_SAMPLES = 12
MOST_TRIALS = 10_000
_DEFAULT_SECONDS, _WORK_PER_SECOND = 60, 2e10  # about what two cores do
_TRIALS_SHARE = 0.8  # of the default search's budget; the rest is for refitting and calibrating the winner


class Trial(Strict):
    """One candidate, fitted from one seed."""

    index: int
    spec: FamilySpec
    seed: int
    bar: float | None = None
    """It is dropped if it scores less than this on the first held-out block."""


class Plan(Strict):
    variables: tuple[str, ...] | None = Field(None, min_length=1)
    """The columns to forecast. By default, the dataset's variables."""
    forcings: tuple[str, ...] | None = None
    """The columns that drive them. By default, the dataset's forcings; `[]` ignores those."""
    exclude: tuple[Region, ...] = Field((), max_length=100)
    """Regions that nothing in the training may see."""
    standardise: Literal["seen", "all"] = "seen"
    """Which rows give the means and scales. `all` lets in the excluded and held-out ones, as Scher & Messori did."""
    ranges: dict[str, Range] = Field(default_factory=dict, max_length=100_000)
    """The values that variables can take. Angles and floors at zero are found unasked; `{}` says there is neither."""
    logarithms: tuple[str, ...] | None = None
    """The variables that the default search models in logarithms. By default it tries those of skewed ones."""
    outliers: Literal["drop", "keep"] = "drop"
    """What to do with a row that has a single wild reading."""
    lead: int = Field(1, ge=1, le=10_000)
    """How many samples one step of the model covers."""
    candidates: tuple[FamilySpec, ...] | None = Field(None, min_length=1)
    """What to try. By default the service searches by itself."""
    grid: dict[str, list[JsonValue]] = Field(default_factory=dict, max_length=50)
    """Values for fields of the candidates. Each candidate is tried with every combination."""
    repeats: int = Field(1, ge=1, le=1000)
    """From how many seeds each candidate is trained."""
    refit: bool | None = None
    """Fit the winner again, on the held-out rows too. By default only the default search and shared models do."""
    rule: Rule = "skill"
    """How the winner is chosen."""
    reference: str | None = None
    """The dataset that the rule `reference_density` compares long runs with."""
    shared: bool = False
    """Search only among shared models, which forecast sites that they never saw."""
    max_history: int = Field(200, ge=1, le=100_000)
    """The most rows that a model from the default search may need."""
    budget_seconds: float | None = Field(None, gt=0)
    """Wall time for the training. Without it the default search is bounded by counted work, about a minute's."""
    seed: int = Field(0, ge=0, lt=2**32)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.rule == "reference_density") != (self.reference is not None):
            raise InputError("rule, reference: the rule reference_density and a reference dataset go together.")
        if self.grid and not self.candidates:
            raise InputError("grid: a grid varies the fields of candidates, and none are given.")
        if self.shared and self.candidates:
            raise InputError("shared: this steers the default search; with candidates, set shared in each of them.")
        if self.logarithms and self.candidates:
            raise InputError("logarithms: this steers the default search; give candidates the transform logarithm.")
        for field, values in self.grid.items():
            if not values:
                raise InputError(f"grid: {field} has no values.")
        count = len(self.candidates or ()) * math.prod(map(len, self.grid.values())) * self.repeats
        if count > MOST_TRIALS:
            raise InputError(f"candidates, grid, repeats: {count:,} trainings are more than {MOST_TRIALS:,}.")
        return self

    @property
    def trials_budget(self) -> float | None:
        """The seconds by whose end the trials must have finished."""
        return self.budget_seconds and self.budget_seconds * (1 if self.candidates else _TRIALS_SHARE)

    @property
    def allowance(self) -> float:
        """The multiplications that the trials of the default search may take."""
        return _TRIALS_SHARE * (self.budget_seconds or _DEFAULT_SECONDS) * _WORK_PER_SECOND

    def trials(self) -> list[Trial]:
        """The given candidates, on the grid, repeated."""
        points = [dict(zip(self.grid, values, strict=True)) for values in itertools.product(*self.grid.values())]
        return self.repeated([_varied(spec, point) for spec in self.candidates or () for point in points], first=0)

    def repeated(self, specs: list[FamilySpec], first: int, bar: float | None = None) -> list[Trial]:
        # Every candidate has its first try before any has a second, in case the budget runs out.
        tries = itertools.product(range(self.repeats), specs)
        return [
            Trial(index=index, spec=spec, seed=self.seed * 1000 + repeat, bar=bar)
            for index, (repeat, spec) in enumerate(tries, first)
        ]

    def model_schema(self, schema: Schema) -> Schema:
        """The schema of the model that this plan trains on a dataset of `schema`."""
        for region in self.exclude:
            region.check(schema)
        picked = schema.picked(self.variables, self.forcings)
        spatial = (region.columns(schema) for region in self.exclude if region.is_spatial)
        left_out = {name for inside in spatial for name in itertools.compress(schema.variables, inside)}
        kept = tuple(name for name in picked.variables if name not in left_out) if left_out else picked.variables
        if not kept:
            raise InputError("exclude: no variable is left to train on.")
        return picked.picked(kept, picked.forcings).model_copy(update={"dt": schema.dt * self.lead})

    def check(self, schema: Schema, samples: int) -> None:
        """Refuse what cannot work on a dataset of this schema and size."""
        fitted = self.model_schema(schema)
        for field, names in ("ranges", [*self.ranges]), ("logarithms", self.logarithms):
            if names:
                positions(names, [*fitted.quantities], field)
        if fitted.grid and any(known.wraps for known in self.ranges.values()):
            raise InputError("ranges: the variables of a grid cannot wrap. Give an angle's sine and cosine instead.")
        steps = samples // self.lead
        at_lead = f" at a lead of {self.lead}" if self.lead > 1 else ""
        if steps < FEWEST_SAMPLES:
            raise InputError(f"dataset: {samples} samples are too few{at_lead}; training needs {FEWEST_SAMPLES} steps.")
        specs = [trial.spec for trial in self.trials()]
        for spec in specs:
            Pipeline(spec, fitted).check()
        if specs and (needed := min(spec.history_needed for spec in specs)) + 4 > steps:
            raise InputError(
                f"candidates: {samples} samples are too few{at_lead} for a window of {needed} rows. "
                "Use fewer delays or more data."
            )


def _varied(spec: FamilySpec, point: dict[str, JsonValue]) -> FamilySpec:
    if not point:
        return spec
    try:
        return SPECS.validate_python(spec.model_dump(exclude_unset=True) | {"family": spec.family} | point)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"][1:]))
        raise InputError(f"grid: {where} does not suit the family {spec.family}: {problem['msg']}.") from error
