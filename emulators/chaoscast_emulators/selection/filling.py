"""From a record with holes or uneven times to the even, complete rows that candidates learn from.

Long complete stretches are taken as they are. Otherwise a first model is fitted through the holes, and fills each with
a random draw of what might have been measured. Its best guesses would be smoother than any real record, and would tell
each forecast of the measurements that follow it. Draws leave errors and bands as they would be on complete data.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from chaoscast_emulators.artifact import Artifact
from chaoscast_emulators.assimilation.autoregression import Autoregressions
from chaoscast_emulators.base import Floats, InputError, Integers
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.data.placement import PASSES, Placement, in_long_gap, interpolated
from chaoscast_emulators.data.ranges import ColumnRanges
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.pipeline import Pipeline
from chaoscast_emulators.families.polynomial import PolynomialSpec
from chaoscast_emulators.selection.plan import FEWEST_SAMPLES, Plan
from chaoscast_emulators.selection.quantities import with_ranges
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.transforms.scaling import Scaling, check_squarable

if TYPE_CHECKING:
    from chaoscast_emulators.assimilation.kalman import Filter

MOST_VALUES = 2**24
"""In a record that is filled."""
_LONG, _LONG_IF_WHOLE = 200, 20  # steps in a stretch that needs no filling; fewer if only whole rows are missing
_GAIN = 4  # how much longer filling must make the stretches
_HIDDEN_SHARE, _TESTED_VALUES = 0.1, 30_000
_MOST_COEFFICIENTS, _VALUES_PER_COEFFICIENT = 500, 10
_SMOOTHING_WORK = 4e9
_LARGEST_FILTER = 48
_WORST_ERROR = 3.0
_WILD = 3.0  # times the span of a column's middle 98 %, beyond it
_PRICE = 1.02  # on the error of each larger model, so that a tie goes to the plainer

Smoother: TypeAlias = Callable[[Floats, Floats, Integers, np.random.Generator | None], Floats]
"""Completes a table, given its forcing and bounds: with the likeliest values, or with a draw."""
Fill: TypeAlias = Callable[[Observations, int], Trajectories]
"""`filled`, or what stands in for it where a caller has a deadline or keeps its result."""


class TrainingRows(NamedTuple):
    data: Trajectories
    """Its `notes` say what was done about holes."""
    plan: Plan
    """Without the choices of columns and rows that `data` has already been through."""


def training_rows(data: Observations, plan: Plan, fill: Fill) -> TrainingRows:
    is_whole = isinstance(data, Trajectories)
    enough = plan.lead * (_LONG_IF_WHOLE if is_whole else _LONG)
    if isinstance(data, Trajectories) and (len(data.lengths) == 1 or _typical(data.lengths) >= enough):
        return TrainingRows(replace(data, notes=()), plan)
    schema = plan.model_schema(data.schema)
    used = data.pick(schema.variables, schema.forcings)
    narrowed = plan.model_copy(update={"variables": None, "forcings": None, "exclude": ()})
    regions = [region for region in plan.exclude if not region.is_spatial]
    if len(empty := np.flatnonzero(np.isnan(np.hstack([used.states, used.forcing])).all(axis=0))):
        raise InputError(f"dataset: the column {schema.columns[empty[0]]!r} has no value. Leave it out.")
    stretches = (data if regions else used).complete()
    if (typical := _typical(stretches.lengths)) < enough:
        series = used.series(used.schema.dt)
        if regions:
            guess = _interpolated(data)
            series = series.keep(~np.any([region.holds(guess) for region in regions], axis=0))
        is_parted = is_whole and np.array_equal(series.bounds, data.bounds)
        if not is_parted and _filled_length(series) >= max(_GAIN * typical, FEWEST_SAMPLES):
            told = series.schema.model_copy(update={"ranges": dict(plan.ranges)})
            return TrainingRows(fill(replace(series, schema=told), plan.seed), narrowed)
    if len(stretches) == len(data) and (is_whole or len(stretches.lengths) == len(data.lengths)):
        return TrainingRows(replace(stretches, notes=()), plan if regions else narrowed)
    if not len(stretches):
        raise InputError("dataset: no row is complete, and its columns are too seldom measured near each other.")
    note = (
        f"The model learnt from the {len(stretches):,} complete rows of {len(data):,}, in "
        f"{len(stretches.lengths):,} evenly spaced stretches. Nothing was filled in."
    )
    return TrainingRows(replace(stretches, notes=(note,)), plan if regions else narrowed)


def filled(series: Observations, seed: int, deadline: float = math.inf) -> Trajectories:
    """Even rows, whose `measured` flags tell the measurements from the draws. Long gaps stay gaps."""
    rng, placement, angles = np.random.default_rng(seed), _placement(series), _angles(series)
    series = replace(series, states=angles.unwrapped(series.states))
    table, forcing, bounds = placement.table(series.states), placement.forcing(series.forcing), placement.bounds
    kept = ~in_long_gap(np.hstack([table, forcing]), bounds)
    guesses = (_guessed(each, bounds) for each in (table, forcing))
    guess = Trajectories(series.schema, next(guesses), next(guesses), bounds, placement.start_times)
    check_squarable(guess)
    scaling = Scaling.of(guess)
    standard, values, measured = scaling.apply(guess), scaling.states(_tamed(series.states)), np.isfinite(table)

    def path(smoother: Smoother, guess: Floats | None) -> Floats | None:
        """Along which values at uneven times move to their steps."""
        for _ in range(0 if placement.is_even else PASSES - 1):
            guess = smoother(placement.table(values, guess), standard.forcing, bounds, None)
        return guess

    own_past = Autoregressions.fit(placement.table(values), bounds, rng)
    plainest: Smoother = partial(_by_own_past, own_past)
    smoothers, along = {"an autoregression of each variable": plainest}, path(plainest, None)
    table = placement.table(values, along)
    if not measured.all():
        start = replace(standard, states=plainest(table, standard.forcing, bounds, rng), measured=np.isfinite(table))
        smoothers |= _fields(Task(start.keep(kept), scaling, seed, deadline), len(table), int(measured.sum()))
    errors = [_error(each, table, standard, seed) * _PRICE**rank for rank, each in enumerate(smoothers.values())]
    name = list(smoothers)[np.argmin(errors)]
    along = path(smoothers[name], along)
    drawn = _like(
        series.states, scaling.restore(smoothers[name](placement.table(values, along), standard.forcing, bounds, rng))
    )
    placed = placement.table(series.states, None if along is None else scaling.restore(along))
    states = np.where(measured, placed if placement.is_even else _like(series.states, placed), drawn)
    notes = [
        f"The record has few complete, evenly spaced stretches. A first model, {name}, was fitted through its holes "
        f"and filled {1 - measured[kept].mean():.0%} of the values for the candidates to learn from. "
        "Their errors count measured values only.",
        *["Values at uneven times were moved to the nearest step, along that model's path."] * (not placement.is_even),
        *["Missing values of the forcings were interpolated."] * bool(np.isnan(forcing[kept]).any()),
        *[f"{np.sum(~kept):,} steps in long gaps were left out."] * (not kept.all()),
    ]
    return replace(guess, states=angles.confined(states), measured=measured, notes=tuple(notes)).keep(kept)


def _angles(series: Observations) -> ColumnRanges:
    """The ranges that wrap: those of its schema, and those that the jumps from one measurement to the next show."""
    latest = np.maximum.accumulate(np.where(np.isnan(series.states), 0, np.arange(len(series))[:, None]))
    held = _guessed(np.take_along_axis(series.states, latest, axis=0), series.bounds)
    rows = Trajectories(series.schema, held, series.forcing, series.bounds, series.start_times)
    schema = with_ranges(rows, series.schema.ranges, pooled=False)[0].schema
    wrapping = {name: known for name, known in schema.ranges.items() if known.wraps}
    return schema.model_copy(update={"ranges": wrapping}).column_ranges


def _tamed(values: Floats) -> Floats:
    """Without the wild readings, which would make every draw wild."""
    low, high = np.nanquantile(values, [0.01, 0.99], axis=0, method="nearest")
    reach = np.where(high > low, _WILD * (high - low), np.inf)
    return np.where((values < low - reach) | (values > high + reach), np.nan, values)


def _like(measured: Floats, values: Floats) -> Floats:
    """Within the range of each measured column, and whole if that is: counts must stay counts."""
    is_whole = ((measured == np.rint(measured)) | np.isnan(measured)).all(axis=0)
    return np.clip(
        np.where(is_whole, np.rint(values), values), np.nanmin(measured, axis=0), np.nanmax(measured, axis=0)
    )


def to_bytes(data: Trajectories) -> bytes:
    """What `filled` gave, for the trials of a training to share."""
    arrays = {name: value for name, value in vars(data).items() if isinstance(value, np.ndarray)}
    return Artifact({"notes": data.notes}, arrays).to_bytes()


def from_bytes(content: bytes, schema: Schema) -> Trajectories:
    artifact = Artifact.from_bytes(content)
    fields: dict[str, Any] = {"notes": tuple(artifact.manifest["notes"]), **artifact.arrays}
    return Trajectories(schema, **fields)


def _fields(task: Task, rows: int, values: int) -> Iterator[tuple[str, Smoother]]:
    """The smoothers of the polynomial fields that the data can pin down, each fitted by its Kalman filter."""
    data = task.data
    if rows * data.width * min(data.width, _LARGEST_FILTER) ** 2 > _SMOOTHING_WORK:
        return
    most = min(_MOST_COEFFICIENTS, values // _VALUES_PER_COEFFICIENT)
    for spec in (PolynomialSpec(degree=degree) for degree in (1, 2, 3)):
        pipeline = Pipeline(spec, data.schema)
        with suppress(InputError, np.linalg.LinAlgError, ArithmeticError):
            pipeline.check()
            if pipeline.parameter_count() > most or task.overdue:
                return
            if filter := spec.filter(pipeline.fit(task), data.schema):
                yield f"a polynomial field of degree {spec.degree}", partial(_by_filter, filter)


def _by_own_past(
    model: Autoregressions, table: Floats, forcing: Floats, bounds: Integers, rng: np.random.Generator | None
) -> Floats:
    return np.asarray(model.filled(table, bounds, rng)[0])


def _by_filter(
    filter: "Filter", table: Floats, forcing: Floats, bounds: Integers, rng: np.random.Generator | None
) -> Floats:
    from chaoscast_emulators.assimilation.smoother import smooth

    return smooth(filter, table, forcing, np.isin(np.arange(len(table)), bounds), rng).states


def _error(smoother: Smoother, table: Floats, standard: Trajectories, seed: int) -> float:
    """On measured values that are hidden from it, in the columns that have holes."""
    rows = min(len(table), max(_TESTED_VALUES // table.shape[1], _LONG))
    part, table = standard.window(0, rows), table[:rows]
    hidden = np.isfinite(table) & (np.random.default_rng([seed, 1]).random(table.shape) < _HIDDEN_SHARE)
    hidden &= np.isnan(table).any(axis=0)
    errors = (smoother(np.where(hidden, np.nan, table), part.forcing, part.bounds, None) - table)[hidden]
    return float(np.sum(np.fmin(np.abs(errors), _WORST_ERROR) ** 2))


def _filled_length(series: Observations) -> int:
    """Of a typical stretch, once it is filled; 0 if the record cannot be."""
    if not len(series) or len(placement := _placement(series)) * len(series.schema.columns) > MOST_VALUES:
        return 0
    kept = ~in_long_gap(placement.table(np.hstack([series.states, series.forcing])), placement.bounds)
    return _typical(np.bincount(np.cumsum(~kept | placement.opens)[kept]))


def _placement(series: Observations) -> Placement:
    return Placement.of(series.times(), series.bounds, series.schema.dt)


def _typical(lengths: Integers) -> int:
    """Half of the rows lie in stretches at least so long."""
    ordered = np.sort(lengths)
    return int(ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2, side="left")]) if len(ordered) else 0


def _guessed(table: Floats, bounds: Integers) -> Floats:
    """A fragment in which a column has no value is later left out. Until then it has that of its neighbours."""
    return np.nan_to_num(interpolated(interpolated(table, bounds), bounds[[0, -1]]))


def _interpolated(data: Observations) -> Trajectories:
    """For telling which rows lie in a region."""
    tables = (_guessed(table, data.bounds) for table in (data.states, data.forcing))
    return Trajectories(data.schema, next(tables), next(tables), data.bounds, data.start_times)
