"""Which of the data's columns are a model's, and whether their units agree."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import permutations, product

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.alignment.cells import as_known, matched_cells
from chaoscast_emulators.data.alignment.sources import Grid
from chaoscast_emulators.data.schema import Schema, listing
from chaoscast_emulators.domains.geometry import Geometry

_UNIT = re.compile(r"[(\[]([^(\[]*)[)\]]$")
_NUMBERED = re.compile(r"^x(?=\d+$)")


def find_columns(
    wanted: Sequence[str], names: Sequence[str], model: Schema, grid: Geometry | None = None
) -> dict[str, str]:
    """The name under which each of `wanted` is held, if it is: its own, or else in any letter case or with a unit.

    A column `0` is `x0`. A column with the very name of one of the model's never stands in for another. Where the
    data have a `grid`, cells are matched by their coordinates.
    """
    cells = matched_cells(model, wanted, grid, names, {})
    held, alike, found = {*names}, defaultdict(list), dict[str, str]()
    for name in () if held.issuperset(name for name in wanted if name not in cells) else held.difference(model.columns):
        alike[_NUMBERED.sub("", _UNIT.sub("", name).strip().casefold())].append(name)
    for name in wanted:
        if name in cells or name in held:
            found[name] = cells.get(name, name)
            continue
        for match in alike.get(_NUMBERED.sub("", name.casefold()), ()):
            if found.setdefault(name, match) != match:
                raise InputError(f"Both {found[name]!r} and {match!r} could be the column {name!r}.")
    return found


def units_in(headings: Iterable[str], model: Schema) -> dict[str, str]:
    """The unit of each heading such as `level [m]`, unless the brackets are part of the model's own name."""
    return {name: unit[1].strip() for name in {*headings}.difference(model.columns) if (unit := _UNIT.search(name))}


def needed_columns(
    model: Schema,
    role: str,
    given: Sequence[str] | None,
    names: Sequence[str],
    holder: str,
    grid: Geometry | None = None,
) -> Sequence[str]:
    """The columns for the model's `variables` or `forcings`: those given, or else those of the same names.

    One name may be given for all the cells of a gridded variable.
    """
    needed = getattr(model, role)
    if given is not None and len(given) == len(needed):
        return given
    if given is not None and len(given) != len(known := as_known(needed, model.grid, model.columns)):
        raise InputError(f"{role}: the model takes {len(known)} ({listing(known)}), not {len(given)}.")
    try:
        if given is None:
            found = find_columns(needed, names, model, grid)
        else:
            stands_for = dict(zip(known, given, strict=True))
            found = stands_for | matched_cells(model, needed, grid, names, stands_for)
    except InputError as error:
        raise InputError(f"{holder}: {error}") from None
    if missing := [name for name in needed if name not in found]:
        lacking, held = as_known(missing, model.grid, model.columns) if grid else missing, as_known(names, grid, names)
        raise InputError(f"{role}: the model needs {listing(lacking)}, and the {holder} has {listing(held)}.")
    return [found[name] for name in needed]


def check_units(model: Schema, columns: Mapping[str, str], units: Mapping[str, str], field: str) -> None:
    """`columns` gives the model's name for each of the data's. A new site needs the unit that all the model's have."""
    of_sites = {model.units.get(name) for name in model.variables}
    common, own = of_sites.pop() if len(of_sites) == 1 else None, {*model.columns}
    for name, known_as in columns.items():
        unit = model.units.get(known_as) if known_as in own else common
        if unit and (stated := units.get(name) or unit) != unit and stated.split() != unit.split():
            raise InputError(
                f"{field}: {name!r} is in {stated}, but the model learnt it in {unit}. "
                "Convert it or, if that is the same unit, spell it so."
            )


def known_sites(model: Schema, data: Schema, others: Sequence[str] = ()) -> Sequence[str]:
    """What a shared model reads of a dataset: its own sites and `others`, or every variable if there are none."""
    if cells := own_cells(model, data.grid, data.variables):
        return cells
    wanted = {*model.variables, *others}
    return (
        data.variables if {*model.variables}.isdisjoint(data.variables) else [n for n in data.variables if n in wanted]
    )


def own_cells(model: Schema, grid: Geometry | None, names: Sequence[str]) -> list[str]:
    """Every cell of the gridded variables that a shared model learnt, also those that it never saw."""
    learnt = {cells.name for cells in model.domain.gridded}
    return (
        [name for each in grid.variables if each.name in learnt for name in names[grid.columns(each)]] if grid else []
    )


def matched_schema(
    model: Schema, shared: bool, data: Schema, variables: Sequence[str] | None, forcings: Sequence[str] | None
) -> Schema:
    """The dataset's columns to feed the model, in its order and on its grid."""
    if not shared:
        variables = needed_columns(model, "variables", variables, data.columns, "dataset", data.grid)
    fed = data.picked(variables, needed_columns(model, "forcings", forcings, data.columns, "dataset", data.grid))
    known_as = fed.variables + model.forcings if shared else model.columns
    check_units(model, dict(zip(fed.columns, known_as, strict=True)), fed.units, "dataset")
    return fed if shared or model.grid is None else fed.model_copy(update={"layout": "grid", "grid": model.grid})


def cell_names(name: str, grid: Grid, model: Schema) -> Sequence[str]:
    """For a model that has only its cells' names, such as `sst_-5_120`: the name of each cell of the grid."""
    labelled = {axis: range(labels) if isinstance(labels, int) else labels for axis, labels in grid.axes.items()}
    axes = [_spellings(axis, labels) for axis, labels in labelled.items() if len(labels) > 1]
    cells = [own.removeprefix(f"{name}_").split("_") for own in model.columns if own.startswith(f"{name}_")]
    if (cells or name in model.columns) and len(axes) > max(map(len, cells), default=0):
        raise InputError(
            f"{name!r} has more axes than the model's: {listing(list(grid.axes))}. "
            "If one of them parts several series, give those to forecast_many."
        )
    if not cells and len(axes) == 1 and all(label[:1].isalpha() for label in axes[0][0]):
        return axes[0][0]  # stations, which have names of their own
    known = [{cell[at] for cell in cells if len(cell) == len(axes)} for at in range(len(axes))]
    # The spelling of each axis that best fits each place in a name, and then the best order.
    fits = [[max(axis, key=lambda labels: len(place.intersection(labels))) for place in known] for axis in axes]
    order = max(
        permutations(range(len(axes))),
        key=lambda order: sum(len(known[place].intersection(fits[axis][place])) for place, axis in enumerate(order)),
    )
    labels = [fit[order.index(axis)] for axis, fit in enumerate(fits)]
    return ["_".join([name, *(cell[axis] for axis in order)]) for cell in product(*labels)]


def _spellings(axis: str, labels: Sequence[float | str]) -> list[list[str]]:
    """A coordinate as floats and as integers, and a longitude also from 0 and from -180."""
    if isinstance(labels[0], str):
        return [list(map(str, labels))]
    numbers, wests = list(map(float, labels)), (0, -180) if axis.casefold().startswith("lon") else ()
    turned = ([(number - west) % 360 + west for number in numbers] for west in wests)
    return [[format(number, form) for number in each] for each in (numbers, *turned) for form in ("g", ".15g")]
