"""The place of other runs, the training's or the model's own, in the dataset's regions and planes."""

from dataclasses import replace

import numpy as np

from chaoscast_emulators.base import Flags, Floats
from chaoscast_emulators.data.regions import Region, amplitudes
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.reports.context import Context


def training_as_fed(context: Context) -> Trajectories | None:
    """The training data, with each of the model's columns named as the dataset's column that stands for it."""
    if context.training is None:
        return None
    own, fed, schema = context.emulator.schema, context.data.schema, context.training.schema
    names = dict(zip(own.forcings, fed.forcings, strict=True))
    if not context.emulator.spec.shared:
        names |= dict(zip(own.variables, fed.variables, strict=True))
    # A column that the model does not read keeps its name, unless another has taken it.
    names |= {name: f"\0{name}" for name in {*names.values()} - {*names}}
    renamed = {
        role: tuple(names.get(name, name) for name in getattr(schema, role)) for role in ("variables", "forcings")
    }
    return replace(context.training, schema=schema.model_copy(update=renamed))


def training_samples(context: Context) -> list[int | None]:
    """For each of the context's parts."""
    training = training_as_fed(context)
    if training is None:
        return [None] * len(context.parts)
    sites = (context.emulator.schema if context.data.schema.domain.has_sites else training.schema).variables
    counts: list[int | None] = [len(training)]
    for region, part in zip(context.regions, context.parts[1:], strict=True):
        if part.is_spatial and context.data.schema.domain.gridded:
            counts.append(len(training) if context.trained[part.columns].any() else 0)
        elif region.variables:
            counts.append(0 if {*sites}.isdisjoint(region.variables) else len(training))
        else:
            inside = rows_inside(context, region, training)
            counts.append(None if inside is None else int(inside.sum()))
    return counts


def rows_inside(context: Context, region: Region, run: Trajectories) -> Flags | None:
    """`None` if the run lacks what the region is defined by."""
    known = all(_has(context, run, coordinate) for coordinate in region.box or region.spectrum or ())
    return region.holds(run, context.ring_standard if region.spectrum else None) if known else None


def coordinate_values(context: Context, run: Trajectories, coordinate: str | int) -> Floats | None:
    """A column, or the amplitude of a wavenumber; `None` if the run has no such thing."""
    if not _has(context, run, coordinate):
        return None
    if isinstance(coordinate, str):
        return run.columns([coordinate])[:, 0]
    return np.ravel(amplitudes(run.states, [coordinate], context.ring_standard))


def _has(context: Context, run: Trajectories, coordinate: str | int) -> bool:
    if isinstance(coordinate, str):
        return coordinate in run.schema.columns
    return coordinate in run.schema.domain.wavenumbers and run.width == context.dataset.width
