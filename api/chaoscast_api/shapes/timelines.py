"""Datasets by their times."""

from pydantic import Field

from chaoscast_api.shapes.common import Answer
from chaoscast_api.shapes.datasets import RowRange
from chaoscast_emulators.base import Strict
from chaoscast_emulators.data.alignment.truth import TruthRequest


class InRun(Strict):
    run: int = Field(0, ge=0)
    """Counted from 0. A new run begins wherever the times start again, as for each member of an ensemble."""


class OutlineQuery(RowRange, InRun):
    columns: tuple[str, ...] = Field((), max_length=50)
    """Variables or forcings. By default, the first variable."""
    bins: int = Field(1000, ge=2, le=10_000)


class OutlineView(Answer):
    runs: int
    """How many the dataset has."""
    start: int
    stop: int
    """The rows that are outlined."""
    partial: bool
    """Whether more were asked for than can be read at once. Ask again from `stop`."""
    columns: list[str]
    rows: list[int]
    """The first of each bin. The last row, and the last before each gap, is a bin by itself."""
    times: list[str] | list[float]
    """Of those rows."""
    gaps: list[int]
    """The bins that follow a gap. Of very many gaps, these are the longest."""
    low: list[list[float | None] | None]
    high: list[list[float | None] | None]
    """`[bin][column]`"""


class Moment(InRun):
    time: str | None = Field(None, max_length=100)
    """An ISO date, or a number if the data have no dates. By default, that of the run's last measured state."""


class RowView(Answer):
    row: int
    time: str | float


class TruthQuery(TruthRequest):
    dataset: str


class TruthView(Answer):
    variables: list[str]
    first_step: int
    """That of the first row. Step 0 is the present, and a forecast's first row is step 1."""
    times: list[str] | list[float]
    """On the dataset's clock."""
    states: list[list[float | None] | None]
    """`[step][variable]`. Rows are null in gaps, and past the end of the run."""
