"""What a user can say about a file."""

import re
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, Field

from chaoscast_emulators.base import InputError, Strict
from chaoscast_emulators.data.schema import Calendar, zone_of
from chaoscast_emulators.domains import Layout


def _split(items: Any) -> Any:
    """A form sends its items in one comma-separated field, which its parser may wrap in a list."""
    if isinstance(items, list) and len(items) == 1:
        items = items[0]
    if isinstance(items, str | int | float):
        return [item.strip() for item in str(items).split(",") if item.strip()]
    return [str(item) for item in items] if isinstance(items, list | tuple | range) else items


Names: TypeAlias = Annotated[tuple[str, ...], BeforeValidator(_split)]
Numbers: TypeAlias = Annotated[tuple[float, ...], BeforeValidator(_split)]


class ReadOptions(Strict):
    """Column names match in any letter case, with or without their unit."""

    variables: Names | None = None
    """By default, every column of numbers that has no other role."""
    forcings: Names | None = None
    optional: Names | None = None
    """Those of `variables` and `forcings` that the file need not hold."""
    time: str | None = None
    """The column of times or dates, or several such as `year,month`. Found by its name or its dates if left out."""
    trajectory: str | None = None
    """The column that says which run a row belongs to, or several such as `store,item`."""
    dt: float | None = Field(None, gt=0)
    """The time between rows. It must agree with a column of even times; of uneven ones, it is the step to model."""
    default_dt: float = Field(1.0, gt=0)
    """The time between rows if neither `dt` nor the file gives one."""
    layout: Layout | None = None
    """By default `vector`, or `grid` for NetCDF variables on spatial axes."""
    periodic: Names = ()
    """The grid's axes that wrap around. Longitudes that circle the globe do so unasked."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for numbers such as 1,234 that can be read both ways."""
    date_format: str | None = Field(None, max_length=100)
    """Such as `%d/%m/%Y`, for dates that can be read both ways."""
    missing: Numbers | None = None
    """Numbers, such as -999, that stand for a missing value."""
    not_missing: Numbers = ()
    """Numbers that look like such marks, and are measurements."""
    keep_empty: bool = False
    """Keep every row that has no value at all, as a hole. By default such rows are left out of a complete table."""
    calendar: Calendar | None = None
    """`business` for Monday to Friday, `standard` to keep weekends as gaps, or a climate model's calendar."""
    time_zone: str | None = Field(None, max_length=64)
    """Such as `Europe/Berlin` or `+01:00`. Dates that name no zone are on its clock."""
    header: int | None = Field(None, ge=0, le=10**9)
    """The line that holds the names, counted from 1; earlier lines are not read. 0 if there are no names."""
    skip: Names = Field((), max_length=100)
    """Lines that are not read, counted from 1: such as `2`, `1-20,22`, or `500-` for all from there on."""
    footer: int = Field(0, ge=0, le=10**9)
    """How many lines at the end are not read, besides empty ones after them."""
    sheet: str | None = None
    """The sheet of a workbook that has several tables."""
    encoding: str = Field("utf-8", max_length=40)
    """That of a text file with no byte-order mark, such as `windows-1252`."""

    def skipped(self, last_line: int = 0) -> list[range]:
        """The numbers of the lines that are not read. `last_line` is the last that is not empty."""
        spans = [range(1, self.header or 1), range(last_line + 1 - self.footer, last_line + 1)]
        for span in self.skip:
            if match := re.fullmatch(r"([1-9]\d{0,9})( *- *(\d{0,10}))?", span):
                spans.append(range(int(match[1]), int(match[3] or (2**62 if match[2] else match[1])) + 1))
            if not (match and spans[-1]):
                raise InputError(f"skip: {span[:40]!r} is not a line or a range of lines, such as 2, 1-20 or 500-.")
        return [span for span in spans if span]

    def check(self) -> None:
        """Refuse what is wrong whatever the file holds."""
        self.skipped()
        zone_of(self.time_zone or "+00:00")
        if self.variables == ():
            raise InputError("variables: name at least one column, or leave the field out.")
        variables, forcings = self.variables or (), self.forcings or ()
        if min(len(variables), len(forcings)) > 1 and variables != forcings:
            forcings = ()  # Only the file can tell whether `Temp, air` and `Rain, air` are two names or four.
        seen: set[str] = set()
        for name in (*variables, *forcings, *filter(None, [self.time, self.trajectory])):
            if name in seen:
                raise InputError(f"variables, forcings, time, trajectory: {name!r} is named more than once.")
            seen.add(name)
