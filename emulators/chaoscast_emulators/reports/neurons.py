"""Which of a network's neurons serve which region: Scher & Messori's test of a local against a global mapping."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaoscast_emulators.base import Floats, Integers, Progress
from chaoscast_emulators.families.network import NetworkSpec
from chaoscast_emulators.metrics.hindcast import BLOCK_VALUES
from chaoscast_emulators.reports.context import Context, Part
from chaoscast_emulators.reports.error_map import PlaneCells
from chaoscast_emulators.reports.findings import Activations, FrozenRow, Neurons, curves, number, numbers
from chaoscast_emulators.training.windows import batches

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_MOST_ACTIVATIONS = 4_000_000
_MAPPED_SHARE = 20 / 128  # the paper's


def neurons(context: Context, spec: NetworkSpec, grid: PlaneCells, progress: Progress) -> Neurons:
    counts = context.request.freeze_counts(spec)
    most = context.request.neuron_starts(context.budget, len(counts), len(context.parts))
    drawn = {part: context.draw(part.rows, most) for part in context.parts}
    found = {part: _describe(context, spec, part, starts) for part, starts in drawn.items() if len(starts)}
    spreads = np.array([np.concatenate([layer.std for layer in layers]) for layers in found.values()], dtype=np.float64)
    alive = np.split(spreads.max(axis=0) > 0, np.cumsum(spec.architecture.hidden)[:-1])
    # Sets of sites are all one to a network that reads every site at once.
    distinct = [
        part for part in found if not part.rows.all() or (_by_site(spec) and len(part.columns) < context.data.width)
    ]
    compared = distinct or context.parts[:1]

    starts = np.unique(np.concatenate(list(drawn.values())))
    mapped = min(counts, key=lambda count: abs(count - _MAPPED_SHARE * max(spec.architecture.hidden)))
    intact, rows, maps = _errors(context, spec, [np.full(len(layer), np.nan) for layer in alive], starts), [], {}
    for quiet in compared:
        for count in (0, *counts):
            levels = [_levels(layer, live, count) for layer, live in zip(found[quiet], alive, strict=True)]
            errors = _errors(context, spec, levels, starts) if count else intact
            rows += [_row(quiet, count, part, errors[np.searchsorted(starts, own)]) for part, own in drawn.items()]
            if count == mapped:
                maps[quiet.name] = curves(grid.means(starts, errors.mean(axis=1)))
        progress(len(maps) / len(compared))
    activations = [layer for part in compared for layer in found[part]]
    return Neurons(activations=activations, frozen=rows, frozen_maps=maps, mapped=mapped)


def _by_site(spec: NetworkSpec) -> bool:
    return spec.shared or spec.ring


def _describe(context: Context, spec: NetworkSpec, part: Part, starts: Integers) -> list[Activations]:
    sites = context.data.width if _by_site(spec) else 1
    starts = starts[: max(2, _MOST_ACTIVATIONS // (sites * sum(spec.architecture.hidden)))]
    size = max(1, BLOCK_VALUES // (spec.delays * context.columns))
    layers = zip(*(_activations(context, spec, part, rows) for rows in batches(starts, size)), strict=True)
    return [
        Activations(
            region=part.name,
            layer=index + 1,
            mean=numbers(values.mean(axis=0)),
            std=numbers(values.std(axis=0)),
            quantiles=curves(np.quantile(values, _QUANTILES, axis=0).T),
        )
        for index, values in enumerate(np.concatenate(pieces, dtype=np.float64) for pieces in layers)
    ]


def _activations(context: Context, spec: NetworkSpec, part: Part, starts: Integers) -> list[NDArray[Any]]:
    """(sample, neuron) for each hidden layer."""
    rows, width, weights = starts[:, None] - spec.lags, context.data.width, context.emulator.weights
    states = context.standard.states[rows]
    forcing = spec.inputs.of_rows(context.standard, rows) if spec.takes_drive else context.standard.forcing[rows]
    if spec.shared:
        states = states[:, :, part.columns].transpose(0, 2, 1).reshape(-1, spec.delays, 1)
        forcing = forcing.repeat(len(part.columns), axis=0)
    layers = spec.activations(weights, np.concatenate([states, forcing], axis=2).reshape(len(states), -1))
    if not spec.ring:
        return layers
    return [layer.reshape(len(starts), width, -1)[:, part.columns].reshape(-1, layer.shape[1]) for layer in layers]


def _levels(layer: Activations, alive: NDArray[np.bool_], count: int) -> Floats:
    """The means of the `count` quietest neurons, and NaN for the rest. Those that are dead everywhere do not count."""
    order = np.argsort(np.array(layer.std, dtype=np.float64), kind="stable")
    quietest, levels = order[alive[order]][:count], np.full(len(alive), np.nan)
    levels[quietest] = np.array(layer.mean, dtype=np.float64)[quietest]
    return levels


def _errors(context: Context, spec: NetworkSpec, levels: list[Floats], starts: Integers) -> Floats:
    """Absolute one-step errors (start, variable)."""
    frozen = replace(context.emulator, weights=spec.frozen(context.emulator.weights, levels))
    runs = (
        frozen.hindcast(context.standard, rows, context.history).at(1)[0]
        for rows in batches(starts, context.batch_size)
    )
    states, observed = context.emulator.scaling.restore(np.concatenate(list(runs))), context.data.states[starts + 1]
    return np.abs(context.capped(states, observed) - observed) / context.scaling.state_std


def _row(quiet: Part, count: int, part: Part, errors: Floats) -> FrozenRow:
    errors = errors[:, part.columns]
    size = errors.size or np.nan
    mae, rmse = number(errors.sum() / size), number(np.sqrt(np.square(errors).sum() / size))
    return FrozenRow(quiet_in=quiet.name, frozen=count, region=part.name, count=len(errors), mae=mae, rmse=rmse)
