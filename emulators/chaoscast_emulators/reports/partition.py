"""Regions for a report that names none."""

import math
from itertools import compress, pairwise, product
from typing import TypeVar

import numpy as np

from chaoscast_emulators.base import Flags, Floats
from chaoscast_emulators.data.alignment.cells import as_known
from chaoscast_emulators.data.places import Interval
from chaoscast_emulators.data.regions import Region, amplitudes
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.reports.areas import default_areas

Key = TypeVar("Key", str, int)

_MOST_ROWS, _MOST_CANDIDATES, _SITE_GROUPS, _MOST_FORCINGS = 20_000, 64, 4, 2
_LONGEST_NAME = 24


def partition(data: Trajectories, trained: Flags) -> tuple[Region, ...]:
    """Areas, groups of sites, or quarters of the plane that says most about the state; then thirds of each forcing."""
    if data.schema.domain.gridded:
        regions = default_areas(data.schema, trained)
    elif data.schema.domain.exchangeable and data.width > 1:
        regions = _site_groups(data.schema.variables, trained)
    elif spectrum := telling_wavenumbers(data):
        regions = [Region(name=name, spectrum=cell) for name, cell in _cells(spectrum)]
    else:
        regions = [Region(name=name, box=cell) for name, cell in _cells(telling_variables(data))]
    plain = {*as_known(data.schema.forcings, data.schema.grid, data.schema.columns)}
    forcings = [
        (name, values) for name, values in _varying(data.schema.forcings, data.forcing).items() if name in plain
    ]
    for name, values in forcings[:_MOST_FORCINGS]:
        regions += [Region(name=label, box=cell) for label, cell in _cells({name: values})]
    return tuple({region.name: region for region in regions}.values())


def plane(data: Trajectories, regions: tuple[Region, ...]) -> tuple[str | int, str | int]:
    """The axes for maps: those that the regions are drawn in, and then the most telling. A lone series is both."""
    named: list[str | int] = [key for region in regions for key in region.box or region.spectrum or ()]
    telling: list[str | int] = [*(telling_wavenumbers(data) or telling_variables(data))]
    axes = list(dict.fromkeys([*named, *telling, *data.schema.variables, *data.schema.forcings]))[:2]
    return axes[0], axes[-1]


def telling_variables(data: Trajectories) -> dict[str, Floats]:
    """The two least correlated variables with samples of their values, or fewer if fewer vary."""
    columns = _varying(data.schema.variables, data.states[_sample(data), :_MOST_CANDIDATES])
    return _least_correlated(columns, tie=0.05)


def telling_wavenumbers(data: Trajectories) -> dict[int, Floats]:
    """The same for the amplitudes of a ring, which do not change when it is turned. Other layouts have none."""
    wavenumbers = list(data.schema.domain.wavenumbers[1 : _MOST_CANDIDATES + 1])
    if not wavenumbers:
        return {}
    table = amplitudes(data.states[_sample(data)], wavenumbers)
    # Waves that the ring does not have are rounding error, which is correlated with nothing.
    present = table.std(axis=0) > 1e-3 * math.sqrt(data.width)
    return _least_correlated({k: table[:, column] for column, k in enumerate(wavenumbers) if present[column]}, tie=0)


def _sample(data: Trajectories) -> slice:
    return slice(None, None, math.ceil(len(data) / _MOST_ROWS))


def _varying(names: tuple[str, ...], table: Floats) -> dict[str, Floats]:
    return {name: values for name, values in zip(names, table.T, strict=False) if np.ptp(values) > 0}


def _least_correlated(columns: dict[Key, Floats], tie: float) -> dict[Key, Floats]:
    """The first pair within `tie` of the least correlation."""
    if len(columns) <= 2:
        return columns
    keys, (first, second) = list(columns), np.triu_indices(len(columns), 1)
    correlations = np.abs(np.corrcoef(list(columns.values())))[first, second]
    best = np.argmax(correlations <= correlations.min() + tie)
    return {key: columns[key] for key in (keys[first[best]], keys[second[best]])}


def _cells(columns: dict[Key, Floats]) -> list[tuple[str, dict[Key, Interval]]]:
    """Halves of each of two columns, or thirds of one."""
    shares = [1 / 2] if len(columns) == 2 else [1 / 3, 2 / 3]
    sides = [_intervals(_cuts(values, shares)) for values in columns.values()]
    cells = [dict(zip(columns, intervals, strict=True)) for intervals in product(*sides)] if columns else []
    return [(", ".join(_label(key, *interval) for key, interval in cell.items()), cell) for cell in cells]


def _intervals(cuts: list[float]) -> list[Interval]:
    return [(None, cuts[0]), *pairwise(cuts), (cuts[-1], None)]


def _cuts(values: Floats, shares: list[float]) -> list[float]:
    """Round numbers near the quantiles, with values on both sides of each."""
    digits = 1 - math.floor(math.log10(np.ptp(values) / 2))
    cuts = {round(float(cut), digits) + 0.0 for cut in np.quantile(values, shares)}
    middle = round(float(values.min() + values.max()) / 2, digits)
    return sorted(cut for cut in cuts if values.min() < cut <= values.max()) or [middle]


def _label(key: str | int, low: float | None, high: float | None) -> str:
    name = key[:_LONGEST_NAME] if isinstance(key, str) else f"wave {key}"
    if high is None:
        return f"{name} ≥ {low:.12g}"
    return f"{name} < {high:.12g}" if low is None else f"{name} {low:.12g} to {high:.12g}"


def _site_groups(sites: tuple[str, ...], trained: Flags) -> list[Region]:
    seen, others = tuple(compress(sites, trained)), tuple(compress(sites, ~trained))
    if seen and others:
        return [Region(name="trained sites", variables=seen), Region(name="other sites", variables=others)]
    edges = np.linspace(0, len(sites), min(_SITE_GROUPS, len(sites)) + 1).round().astype(int)
    groups = [sites[first:stop] for first, stop in pairwise(edges)]
    return [Region(name=_group_name(group), variables=group) for group in groups]


def _group_name(sites: tuple[str, ...]) -> str:
    first, last = sites[0][: 2 * _LONGEST_NAME - 4], sites[-1][: 2 * _LONGEST_NAME - 4]
    return f"site {first}" if len(sites) == 1 else f"{first} to {last}"
