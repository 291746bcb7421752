"""What the columns and the clock of a time series mean."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, tzinfo
from typing import Literal, Self, TypeAlias
from zoneinfo import ZoneInfo

from pydantic import Field, NaiveDatetime, model_validator

from chaoscast_emulators.base import InputError, Strict
from chaoscast_emulators.domains import DOMAINS, Layout
from chaoscast_emulators.domains.domain import Domain

TimeUnit: TypeAlias = Literal["seconds", "days", "months", "years"]
Calendar: TypeAlias = Literal["standard", "business", "noleap", "all_leap", "360_day"]


class Schema(Strict):
    variables: tuple[str, ...] = Field(min_length=1)
    forcings: tuple[str, ...] = ()
    dt: float = Field(1.0, gt=0)
    layout: Layout = "vector"
    """`vector`, `sites` (one quantity at many places) or `ring` (sites on a periodic grid)."""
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

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        repeated = [name for name, count in Counter(self.columns).items() if count > 1]
        if repeated:
            raise InputError(f"The column {repeated[0]!r} is named more than once.")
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

    @property
    def columns(self) -> tuple[str, ...]:
        return self.variables + self.forcings

    @property
    def domain(self) -> Domain:
        return DOMAINS[self.layout](len(self.variables))

    @property
    def has_dates(self) -> bool:
        return self.time_unit is not None

    def as_vector(self, variables: Sequence[str]) -> Self:
        """With other variables, which lie nowhere."""
        return self.model_copy(update={"variables": tuple(variables), "layout": "vector"})

    def undated(self) -> Self:
        return self.model_copy(update={"time_unit": None, "origin": None, "calendar": "standard", "time_zone": None})

    def picked(self, variables: Sequence[str] | None = None, forcings: Sequence[str] | None = None) -> "Schema":
        """The schema of a choice of columns. Any column may take either role; `None` keeps what is left of a role."""
        positions(variables or (), self.columns, "variables")
        positions(forcings or (), self.columns, "forcings")
        if variables is None:
            variables = [name for name in self.variables if name not in (forcings or ())]
        if forcings is None:
            forcings = [name for name in self.forcings if name not in variables]
        if not variables:
            raise InputError("variables: at least one column must be a variable.")
        if repeated := [name for name, count in Counter([*variables, *forcings]).items() if count > 1]:
            raise InputError(f"variables, forcings: the column {repeated[0]!r} is chosen more than once.")
        dropped = set(self.columns) - {*variables, *forcings}
        return self.model_copy(
            update={
                "variables": tuple(variables),
                "forcings": tuple(forcings),
                "layout": self.layout if tuple(variables) == self.variables else self.domain.layout_of_part,
                "units": {name: unit for name, unit in self.units.items() if name not in dropped},
            }
        )


def zone_of(name: str) -> tzinfo:
    try:
        return (datetime.strptime(name, "%z").tzinfo if name.startswith(("+", "-")) else None) or ZoneInfo(name)
    except (ValueError, LookupError, OSError):
        raise InputError(f"time_zone: {name[:40]!r} is not a zone such as 'Europe/Berlin' or '+01:00'.") from None


def positions(names: Sequence[str], known: Sequence[str], field: str) -> list[int]:
    """Where each name stands among `known`. An unknown one is refused in the name of the request's `field`."""
    index = {name: position for position, name in enumerate(known)}
    for name in names:
        if name not in index:
            raise InputError(f"{field}: there is no {name!r}; the choices are {listing(known)}.")
    return [index[name] for name in names]


def listing(names: Sequence[str], most: int = 12) -> str:
    """Names for a message, cut short when there are many."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return (", ".join(names[:most]) or "none") + more
