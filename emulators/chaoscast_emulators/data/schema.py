"""What the columns and the clock of a time series mean."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime, tzinfo
from typing import Literal, Self, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
from pydantic import Field, NaiveDatetime, model_validator

from chaoscast_emulators.base import Flags, InputError, Strict
from chaoscast_emulators.data.ranges import ColumnRanges, Range
from chaoscast_emulators.domains import Layout, domain_of
from chaoscast_emulators.domains.domain import Domain
from chaoscast_emulators.domains.geometry import Geometry, mask_of

TimeUnit: TypeAlias = Literal["seconds", "days", "months", "years"]
Calendar: TypeAlias = Literal["standard", "business", "noleap", "all_leap", "360_day"]
NO_GRID = "it needs variables on spatial axes, as in a NetCDF file or an xarray object."


class Schema(Strict):
    variables: tuple[str, ...] = Field(min_length=1)
    forcings: tuple[str, ...] = ()
    dt: float = Field(1.0, gt=0)
    layout: Layout = "vector"
    """`vector`, `sites` (one quantity at many places), `ring` (sites on a circle) or `grid`."""
    grid: Geometry | None = Field(None, exclude_if=lambda grid: grid is None)
    """The axes, coordinates and masks of the layout `grid`."""
    time_unit: TimeUnit | None = None
    """What `dt` and times count, when the data have dates."""
    origin: NaiveDatetime | None = None
    """The date of time zero, when the data have dates."""
    # These two are stored only where they say something, so that the digests of older models hold.
    calendar: Calendar = Field("standard", exclude_if=lambda calendar: calendar == "standard")
    """Which days there are: all, Monday to Friday (`business`), or those of a climate model's year."""
    time_zone: str | None = Field(None, exclude_if=lambda zone: zone is None)
    """Such as `Europe/Berlin` or `+01:00`, if the dates had one.

    Dates that count `seconds` are then in UTC. Daily and slower ones are on the zone's own clock.
    """
    units: dict[str, str] = Field(default_factory=dict)
    """The unit of each column that states one and, under `time`, that of times that are not dates."""
    ranges: dict[str, Range] = Field(default_factory=dict, exclude_if=lambda ranges: not ranges)
    """Of a model's variables, where they cannot take every value."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (twice := repeated(self.columns)) is not None:
            raise InputError(f"The column {twice!r} is named more than once.")
        self._check_grid()
        if (self.time_unit is None) != (self.origin is None):
            raise InputError("Dates need both a time_unit and an origin.")
        if self.time_unit in ("months", "years") and self.calendar != "standard":
            raise InputError("calendar: months and years are the same on every calendar, so leave it out.")
        if self.calendar == "business" and (
            self.time_unit != "days" or self.origin is None or self.origin.weekday() > 4
        ):
            raise InputError("calendar: business days are counted in days, from a Monday to Friday.")
        if self.time_zone is not None:
            zone_of(self.time_zone)
            if self.calendar not in ("standard", "business"):
                raise InputError("time_zone: a climate model's calendar has no zones, so leave it out.")
        return self

    def _check_grid(self) -> None:
        if (self.layout == "grid") != (self.grid is not None):
            raise InputError(f"layout: {NO_GRID}")
        if self.grid is None:
            return
        spans, width = [self.grid.columns(variable) for variable in self.grid.variables], len(self.variables)
        limits = [*(span.start for span in spans[1:]), width + len(self.forcings)]
        for span, limit in zip(spans, limits, strict=True):
            if span.stop > limit or span.start < width < span.stop or spans[0].start >= width:
                raise InputError("grid: its cells do not fit the columns.")

    @property
    def columns(self) -> tuple[str, ...]:
        return self.variables + self.forcings

    @property
    def domain(self) -> Domain:
        return domain_of(self.layout, len(self.variables), self.grid)

    @property
    def quantities(self) -> dict[str, slice]:
        """The columns of each variable, with a gridded one under its own name."""
        return self.domain.quantities(self.variables)

    @property
    def column_ranges(self) -> ColumnRanges:
        return ColumnRanges.of(self.ranges, self.quantities if self.ranges else {}, len(self.variables))

    @property
    def has_angles(self) -> bool:
        return any(known.wraps for known in self.ranges.values())

    def with_ranges_of(self, other: "Schema") -> Self:
        """Other variables than those of `other` get a range only if all of its own have the same."""
        ranges = other.ranges
        if ranges and self.variables != other.variables:
            common = {ranges.get(name, Range()) for name in other.quantities}
            ranges = dict.fromkeys(self.quantities, *common) if len(common) == 1 else {}
        return self if ranges == self.ranges else self.model_copy(update={"ranges": ranges})

    @property
    def has_dates(self) -> bool:
        return self.time_unit is not None

    def as_vector(self, variables: Sequence[str]) -> Self:
        """With other variables, which lie nowhere."""
        return self.model_copy(update={"variables": tuple(variables), "layout": "vector", "grid": None, "ranges": {}})

    def with_cells(self, added: Mapping[str, Flags]) -> Self:
        """With columns for more cells of its gridded variables, which are flagged on their axes."""
        assert self.grid is not None
        names, units, variables, done = list[str](), dict(self.units), [], 0
        for variable in self.grid.variables:
            names += self.columns[done : variable.start]
            present = self.grid.present(variable) | added.get(variable.name, False)
            mask, done = mask_of(present, self.grid.left_out(variable)), self.grid.columns(variable).stop
            variables.append(wider := variable.model_copy(update={"start": len(names), "mask": mask}))
            names += (cells := list(self.grid.cell_names(wider)))
            units |= dict.fromkeys(cells if variable.unit else (), variable.unit)
        names += self.columns[done:]
        columns = {"variables": tuple(names[: len(names) - len(self.forcings)]), "units": units}
        return self.model_copy(update=columns | {"grid": self.grid.with_variables(variables)})

    def undated(self) -> Self:
        return self.model_copy(update={"time_unit": None, "origin": None, "calendar": "standard", "time_zone": None})

    def picked(self, variables: Sequence[str] | None = None, forcings: Sequence[str] | None = None) -> "Schema":
        """The schema of a choice of columns. Any column may take either role; `None` keeps what is left of a role."""
        if variables in (None, self.variables) and forcings in (None, self.forcings):
            return self
        variables, forcings = (
            None if names is None else expanded(names, self.grid, self.columns) for names in (variables, forcings)
        )
        positions(forcings or (), self.columns, "forcings")
        taken = {*(variables or ()), *(forcings or ())}
        if variables is None:
            variables = tuple(name for name in self.variables if name not in taken)
        if forcings is None:
            forcings = tuple(name for name in self.forcings if name not in taken)
        chosen = positions(variables + forcings, self.columns, "variables")
        if not variables:
            raise InputError("variables: at least one column must be a variable.")
        if (twice := repeated(variables + forcings)) is not None:
            raise InputError(f"variables, forcings: the column {twice!r} is chosen more than once.")
        dropped = set(self.columns).difference(variables, forcings)
        grid = self.grid and self.grid.picked(np.array(chosen), len(variables))
        same = variables == self.variables and self.grid is None
        return self.model_copy(
            update={
                "variables": variables,
                "forcings": forcings,
                "layout": "grid" if grid else self.layout if same else self.domain.layout_of(chosen[: len(variables)]),
                "grid": self.grid if grid == self.grid else grid,
                "units": {name: unit for name, unit in self.units.items() if name not in dropped},
                "ranges": {name: known for name, known in self.ranges.items() if name not in dropped},
            }
        )


def expanded(names: Sequence[str], grid: Geometry | None, columns: Sequence[str]) -> tuple[str, ...]:
    """With each gridded variable of a table of these columns replaced by its cells."""
    cells = {variable.name: columns[grid.columns(variable)] for variable in grid.variables} if grid else {}
    return tuple(cell for name in names for cell in cells.get(name, (name,)))


def repeated(names: Sequence[str]) -> str | None:
    if len(set(names)) == len(names):
        return None
    return next(name for name, count in Counter(names).items() if count > 1)


def zone_of(name: str) -> tzinfo:
    try:
        return (datetime.strptime(name, "%z").tzinfo if name.startswith(("+", "-")) else None) or ZoneInfo(name)
    except (ValueError, LookupError, OSError):
        raise InputError(f"time_zone: {name[:40]!r} is not a zone such as 'Europe/Berlin' or '+01:00'.") from None


def positions(names: Sequence[str], known: Sequence[str], field: str) -> list[int]:
    """Where each name stands among `known`. An unknown one is refused in the name of the request's `field`."""
    index = {name: position for position, name in enumerate(known)} if names else {}
    for name in names:
        if name not in index:
            raise InputError(f"{field}: there is no {name!r}; the choices are {listing(known)}.")
    return [index[name] for name in names]


def listing(names: Sequence[str], most: int = 12) -> str:
    """Names for a message, cut short when there are many."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return (", ".join(names[:most]) or "none") + more
