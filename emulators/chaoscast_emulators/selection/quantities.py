"""What the data show about their own variables: angles, floors at zero, skew, and wild readings."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from chaoscast_emulators.base import Floats, InputError
from chaoscast_emulators.data.calendar import iso_dates
from chaoscast_emulators.data.ranges import Range
from chaoscast_emulators.data.schema import listing
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.domains.domain import by_column

_CIRCLES = [
    Range(low=low, high=high, wraps=True) for low, high in ((0, 2 * np.pi), (-np.pi, np.pi), (0, 360), (-180, 180))
]
_ROUNDED = 1e-3  # of a turn: 6.284 is still an angle
_JUMP_STEPS = 5  # usual steps: fast ones are the likeliest to cross the end of the circle
_SKEWED, _PILED, _SWINGS = 0.5, 0.02, 5
_SAMPLED_VALUES, _SAMPLED_COLUMNS = 200_000, 64
_WILD, _FEWEST_WILD, _ROWS_PER_WILD = 8, 2, 1000
_FEWEST_STEPS = 50  # from which to tell what is wild
_NAMED = 3


def _groups(data: Trajectories, pooled: bool) -> list[tuple[list[str], slice]]:
    """The variables that are one quantity, with their columns."""
    if pooled or (data.schema.domain.has_sites and data.schema.grid is None):
        return [(list(data.schema.quantities), slice(0, data.width))]
    return [([name], columns) for name, columns in data.schema.quantities.items()]


def _sample(data: Trajectories, columns: slice) -> Floats:
    table = data.states[:, columns]
    return table[:, :: 1 + table.shape[1] // _SAMPLED_COLUMNS]


def with_ranges(data: Trajectories, given: Mapping[str, Range], pooled: bool) -> tuple[Trajectories, list[str]]:
    """The data with the given ranges and those that they show, and a note on each kind of those.

    Angles are cut opposite their mean, where they jump least often.
    """
    found: dict[str, Range] = {}
    lows, highs = (extreme(by_column(data.states), axis=1) for extreme in (np.min, np.max))
    for names, columns in _groups(data, pooled):
        low, high = lows[columns].min(), highs[columns].max()
        circle = None if data.schema.grid else _circle(data, columns, low, high)
        if known := circle or (Range(low=0) if low >= 0 and _rests_on_zero(data, _sample(data, columns)) else None):
            found |= {name: known for name in names if name not in given}
    quantities = data.schema.quantities
    for name, known in given.items():
        columns = quantities[name]
        if not known.wraps and (lows[columns].min() < known.ends[0] or highs[columns].max() > known.ends[1]):
            raise InputError(f"ranges: {name!r} runs from {lows[columns].min():g} to {highs[columns].max():g}.")
    ranges = {name: known for name, known in (found | dict(given)).items() if known != Range()}
    if not (ranges or data.schema.ranges):
        return data, []
    schema = data.schema.model_copy(update={"ranges": ranges})
    turns, centres = schema.column_ranges.turn, np.zeros(data.width)
    radians = 2 * np.pi / turns[turns > 0]
    centres[turns > 0] = np.angle(np.exp(1j * radians * data.states[:, turns > 0]).sum(axis=0)) / radians
    notes = [
        _range_note([name for name in found if found[name] == known], known) for known in dict.fromkeys(found.values())
    ]
    return replace(data, schema=schema, states=schema.column_ranges.nearest(data.states, centres)), notes


def _range_note(names: list[str], known: Range) -> str:
    kind = f"an angle that wraps from {known.high:.4g} to {known.low:.4g}" if known.wraps else "never below zero"
    return f"The training took {listing(names)} to be {kind}. If that is wrong, set ranges."


def _circle(data: Trajectories, columns: slice, low: float, high: float) -> Range | None:
    """A circle that the values fit and jump across, landing a usual step from where they left."""
    for circle in _CIRCLES:
        (first, last), turn = circle.ends, circle.turn
        if first - _ROUNDED * turn <= low and high <= last + _ROUNDED * turn and high - low > 0.75 * turn:
            values, rows = _sample(data, columns), data.starts(1)
            steps = np.abs(values[rows + 1] - values[rows]) / turn
            jumps, others = 1 - steps[steps > 0.75], steps[steps <= 0.75]
            halves = np.count_nonzero(np.abs(others - 0.5) < 0.125)
            if len(jumps) > halves and others.size and np.median(jumps) < _JUMP_STEPS * np.sqrt(np.mean(others**2)):
                return circle
    return None


def _rests_on_zero(data: Trajectories, values: Floats) -> bool:
    """Whether values that are not negative crowd towards zero again and again, as counts and flows do."""
    if values.min() >= values.std() / 2:
        return False
    above, ends = values > values.mean(), values[np.append(data.bounds[:-1], data.bounds[1:] - 1)]
    # Fragments that end at zero were cut there: the quantity went on.
    was_cut = len(data.lengths) > 2 and np.median(ends) < np.quantile(values, 0.1)
    swings = np.count_nonzero(above[1:] & ~above[:-1]) / values.shape[1]
    return bool(swings >= _SWINGS and not was_cut and (np.mean(values == 0) > _PILED or _skewness(values) > _SKEWED))


def _skewness(values: Floats) -> float:
    sample = values[:: 1 + values.size // _SAMPLED_VALUES]
    return float(np.mean(((sample - sample.mean()) / (sample.std() or 1)) ** 3))


def skewed(data: Trajectories, pooled: bool) -> tuple[str, ...]:
    """The variables that are never negative, and have a long tail of values several times their least."""
    found: list[str] = []
    for names, columns in _groups(data, pooled):
        values, is_angle = _sample(data, columns), data.schema.ranges.get(names[0], Range()).wraps
        if not is_angle and 0 <= 3 * data.states[:, columns].min() < values.max() and _skewness(values) > _SKEWED:
            found += names
    return tuple(found)


def without_wild_readings(data: Trajectories) -> tuple[Trajectories, list[str]]:
    """Without the rows where one reading leaves both its neighbours by far more than the variable otherwise moves."""
    rows = data.starts(1)
    if len(rows) < _FEWEST_STEPS:
        return data, []
    rank = len(rows) - 1 - 2 * max(_FEWEST_WILD, len(rows) // _ROWS_PER_WILD)
    wild: dict[int, int] = {}
    for _, columns in _groups(data, pooled=False):
        values = data.states[:, columns]
        block = 1 + _SAMPLED_VALUES // values.shape[1]
        steps = (np.diff(values[first : first + block + 1], axis=0) for first in range(0, len(values), block))
        sizes = np.concatenate([np.abs(each).max(axis=1) for each in steps])[rows]
        if not 0 < (limit := _WILD * np.partition(sizes, rank)[rank]) < sizes.max():
            continue
        suspects = np.union1d(rows[sizes > limit], rows[sizes > limit] + 1)
        suspects = suspects[data.lengths[data.fragment_of(suspects)] > 2]
        middles = suspects + (data.rows_before(suspects) == 0) - (data.rows_after(suspects) == 0)
        gaps = np.abs(values[suspects] - np.median([values[middles + shift] for shift in (-1, 0, 1)], axis=0))
        is_wild = gaps.max(axis=1) > limit
        wild |= zip(suspects[is_wild].tolist(), (columns.start + gaps.argmax(axis=1)[is_wild]).tolist(), strict=True)
    if not wild:
        return data, []
    named = ", ".join(_reading(data, row, wild[row]) for row in sorted(wild)[:_NAMED])
    more = f" and {len(wild) - _NAMED} more" if len(wild) > _NAMED else ""
    note = f"The training left out the rows of wild readings: {named}{more}. If they are true, set outliers to keep."
    return data.keep(~np.isin(np.arange(len(data)), list(wild))), [note]


def _reading(data: Trajectories, row: int, column: int) -> str:
    time = data.times(np.array([row]))
    when = iso_dates(data.schema, time)[0] if data.schema.has_dates else f"time {time[0]:.10g}"
    return f"{data.schema.variables[column]} = {data.states[row, column]:g} at {when}"
