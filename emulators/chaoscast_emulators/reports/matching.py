"""How a dataset's columns and clock meet a model's."""

import math
from collections.abc import Sequence

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.schema import Schema, listing
from chaoscast_emulators.forecasting.emulator import Emulator

_SECONDS = {
    "ns": 1e-9,
    "us µs": 1e-6,
    "ms": 1e-3,
    "s sec seconds": 1,
    "min minutes": 60,
    "h hr hours": 3600,
    "d days": 86_400,
}
_MONTHS = {"months": 1, "yr years": 12}
_CLOCKS = {
    unit: (clock, ticks)
    for clock, lengths in (("seconds", _SECONDS), ("months", _MONTHS))
    for units, ticks in lengths.items()
    for unit in units.split()
}
_DT_TOLERANCE = 1e-4  # a time column with few digits gives a slightly different dt in each file


def matched_schema(
    emulator: Emulator,
    schema: Schema,
    variables: Sequence[str] | None,
    forcings: Sequence[str] | None,
    sites: Sequence[str],
) -> Schema:
    """The dataset's columns to feed the model: those given, or else those of the same names.

    A shared model is also fed the `sites`, or every variable of a dataset that has none of its names.
    """
    own, shared = emulator.schema, emulator.spec.shared
    if variables is None and shared:
        known = {*own.variables} & {*schema.variables}
        variables = [name for name in schema.variables if name in (known | {*sites} if known else schema.variables)]
    if not shared:
        variables = _columns(variables, own.variables, schema, "variables")
    fed = schema.picked(variables, _columns(forcings, own.forcings, schema, "forcings"))
    _check_units(own, fed, shared)
    return fed


def _check_units(own: Schema, fed: Schema, shared: bool) -> None:
    """Where both state one. A new site must be in the unit that all the model's sites have."""
    expected = [own.units.get(name) for name in own.variables]
    if shared:
        common = expected[0] if len({*expected}) == 1 else None
        expected = [own.units.get(name, common) for name in fed.variables]
    for name, unit in zip(fed.columns, [*expected, *map(own.units.get, own.forcings)], strict=True):
        if unit and (stated := fed.units.get(name, unit)).split() != unit.split():
            raise InputError(
                f"dataset: {name!r} is in {stated}, but the model learnt it in {unit}. "
                "Convert it or, if that is the same unit, spell it so."
            )


def _columns(given: Sequence[str] | None, needed: Sequence[str], schema: Schema, field: str) -> Sequence[str]:
    if given is None and (missing := sorted({*needed} - {*schema.columns}, key=needed.index)):
        raise InputError(
            f"{field}: the model needs {listing(missing)}, and the dataset has {listing(schema.columns)}. "
            f"Name the columns to use in `{field}`."
        )
    if given is not None and len(given) != len(needed):
        raise InputError(f"{field}: the model takes {len(needed)} ({listing(needed)}), not {len(given)}.")
    return needed if given is None else given


def samples_per_step(model: Schema, data: Schema) -> int:
    """How many of the data's samples one step of the model spans."""
    ratio = model.dt / data.dt
    if _unit(model) in _CLOCKS and _unit(data) in _CLOCKS:
        (clock, ticks), (data_clock, data_ticks) = _CLOCKS[_unit(model)], _CLOCKS[_unit(data)]
        ratio = ratio * ticks / data_ticks if clock == data_clock else 0
    if not (0.5 < ratio < 2**31 and math.isclose(ratio, round(ratio), rel_tol=_DT_TOLERANCE)):
        raise InputError(
            f"dataset: the model's step of {_step(model)} is not a whole number of the dataset's, of {_step(data)}."
        )
    return round(ratio)


def _unit(schema: Schema) -> str:
    return schema.time_unit or schema.units.get("time", "")


def _step(schema: Schema) -> str:
    return f"{schema.dt:g} {_unit(schema)}".strip()
