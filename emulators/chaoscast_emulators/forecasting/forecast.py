"""Forecasts, with their bands, warnings and ensembles."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.data.ranges import ColumnRanges
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.forecasting.assessment import Assessment, Launch, forcing_alert, unfamiliar_alert
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.initial_condition import InitialCondition
from chaoscast_emulators.forecasting.request import BandedRequest, BatchRequest, ForecastRequest
from chaoscast_emulators.metrics.hindcast import BLOCK_VALUES
from chaoscast_emulators.metrics.quantiles import quantiles_of
from chaoscast_emulators.uncertainty import alerts
from chaoscast_emulators.uncertainty.alerts import Alert
from chaoscast_emulators.uncertainty.bands import COVERAGE

if TYPE_CHECKING:
    import xarray


@dataclass(frozen=True, eq=False)
class Forecast:
    """Arrays are in the data's units, and NaN from where a run diverges."""

    variables: tuple[str, ...]
    states: Floats
    """(step, variable): the unperturbed run."""
    lower: Floats | None
    upper: Floats | None
    trusted_steps: int | None
    """These three are `None` if the request had `trust` off."""
    warnings: tuple[Alert, ...]
    times: list[str] | list[float] | None
    members: Floats | None = None
    """(member, step, variable), for an ensemble without `quantiles`."""
    quantiles: Floats | None = None
    """(level, step, variable), over the members that have not diverged."""
    level: float = COVERAGE
    """How often the band holds the future observation."""
    levels: tuple[float, ...] = ()
    schema: Schema | None = None
    """The model's, with the columns of this forecast."""
    notes: tuple[str, ...] = ()
    """What was estimated, if the history has holes or uneven times."""

    def to_xarray(self) -> "xarray.Dataset":
        """Each variable `x` on its axes, with `x_lower`, `x_upper`, and an ensemble's `x_members` or `x_quantiles`."""
        from chaoscast_emulators.data.writers.forecasts import decoded

        return decoded(self)


def forecast(emulator: Emulator, request: ForecastRequest) -> Forecast:
    return forecast_from(request, request.initials(emulator))[0]


def forecast_batch(emulator: Emulator, request: BatchRequest) -> list[Forecast]:
    """Each is what a request for that history alone would give."""
    return forecast_from(request, request.initials(emulator))


def forecast_from(request: BandedRequest, initials: list[InitialCondition]) -> list[Forecast]:
    """For a caller who has the request's `initials` already. Histories of one length run together."""
    initials = [initial.estimated() for initial in initials]
    groups, answers = defaultdict(list), dict[int, Forecast]()
    for index, initial in enumerate(initials):
        groups[len(initial.history), initial.time is None, initial.doubt is None].append(index)
    size = 1 + BLOCK_VALUES // (request.steps * len(initials[0].variables))
    for indices in (group[at : at + size] for group in groups.values() for at in range(0, len(group), size)):
        answers.update(zip(indices, _run(request, [initials[index] for index in indices]), strict=True))
    return [answers[index] for index in range(len(initials))]


def _run(request: BandedRequest, initials: list[InitialCondition]) -> Iterator[Forecast]:
    emulator = initials[0].emulator
    steps, restore, histories = request.steps, emulator.scaling.restore, np.array([each.history for each in initials])
    past, forcing = np.hsplit(
        np.array([initial.forcing(1 - histories.shape[1], steps) for initial in initials]), [histories.shape[1]]
    )
    forcing = np.concatenate([past[:, -1:], forcing], axis=1)
    uncertain = emulator.trust is not None and (request.trust or bool(request.members))
    launch = Launch.of(emulator, histories, np.ascontiguousarray(past), check=uncertain)
    if uncertain and initials[0].doubt is not None:
        launch = launch.estimated(np.array([initial.doubt for initial in initials]))
    dated = uncertain and initials[0].years(0, 1) is not None
    years = np.array([initial.years(1, steps + 1) for initial in initials]) if dated else None
    found = launch.assess(forcing, years, request.level) if request.trust and emulator.trust else None
    states, finite = (found.states, found.finite) if found else launch.plain(forcing)
    for run, initial in enumerate(initials):
        times = initial.stamps(1, steps + 1)
        answer = Forecast(initial.variables, restore(states[run]), None, None, None, (), times, level=request.level)
        answer = replace(answer, levels=request.quantiles or (), schema=initial.schema, notes=initial.notes)
        if found:
            lower, upper = restore(found.lower[run]), restore(found.upper[run])
            answer = replace(answer, lower=lower, upper=upper, trusted_steps=int(found.trusted_steps[run]))
            answer = _warned(answer, _warnings(launch, found, run, initial, steps))
        elif request.trust:  # of a model that was never calibrated
            answer = replace(answer, lower=states[run] * np.nan, upper=states[run] * np.nan, trusted_steps=0)
        if finite[run] < steps:
            answer = _warned(answer, [alerts.diverged(int(finite[run]) + 1)])
        if request.members:
            members, alive = launch.ensemble(run, request.members, forcing, years, np.random.default_rng(request.seed))
            if alive.min() < steps == finite[run]:
                answer = _warned(answer, [alerts.diverged(int(alive.min()) + 1, int(alive.argmin()))])
            members = np.ascontiguousarray(initial.ranges.nearest(restore(members), answer.states))
            levels = request.quantiles
            answer = (
                replace(answer, quantiles=quantiles_of(members, levels)) if levels else replace(answer, members=members)
            )
        yield _confined(answer, initial.ranges) if emulator.schema.ranges else answer


def _confined(answer: Forecast, ranges: ColumnRanges) -> Forecast:
    """With each variable in its range."""
    around = {"states": None, "members": None} | dict.fromkeys(("lower", "upper", "quantiles"), answer.states)
    parts = {name: part for name in around if (part := getattr(answer, name)) is not None}
    confined: dict[str, Any] = {name: ranges.confined(part, around[name]) for name, part in parts.items()}
    return replace(answer, **confined)


def _warnings(launch: Launch, found: Assessment, run: int, initial: InitialCondition, steps: int) -> list[Alert]:
    forced = forcing_alert(launch.trust.seen.forcing, initial, 1 - launch.emulator.spec.history_needed, steps)
    is_unfamiliar = found.unfamiliar[run].min() <= found.finite[run]
    return [*filter(None, [forced]), *([unfamiliar_alert(initial, found.unfamiliar[run])] if is_unfamiliar else [])]


def _warned(answer: Forecast, warnings: list[Alert]) -> Forecast:
    if not warnings:
        return answer
    # The step of a divergence is the first without a value.
    ends = [alert.step - (alert.code == "diverged") for alert in warnings]
    trusted = answer.trusted_steps and min(answer.trusted_steps, *ends)
    return replace(answer, trusted_steps=trusted, warnings=alerts.in_order([*answer.warnings, *warnings]))
