"""Forecasts, with their bands, warnings and ensembles."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.forecasting.assessment import (
    assess,
    forcing_alert,
    unfamiliar_alert,
)
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.initial_condition import InitialCondition
from chaoscast_emulators.forecasting.request import BatchRequest, ForecastRequest, RunRequest
from chaoscast_emulators.metrics.divergence import blank_diverged, divergence_bounds
from chaoscast_emulators.uncertainty import alerts
from chaoscast_emulators.uncertainty.alerts import Alert
from chaoscast_emulators.uncertainty.inflation import inflation, overall
from chaoscast_emulators.uncertainty.spread import Perturbation, quantiles_of

if TYPE_CHECKING:
    import xarray


@dataclass(frozen=True, eq=False)
class Forecast:
    """Arrays are in the data's units, and NaN from where a run diverges."""

    variables: tuple[str, ...]
    states: Floats
    """(step, variable): the unperturbed run."""
    lower: Floats
    upper: Floats
    trusted_steps: int
    warnings: tuple[Alert, ...]
    times: list[str] | list[float] | None
    members: Floats | None = None
    """(member, step, variable), for an ensemble without `quantiles`."""
    quantiles: Floats | None = None
    """(level, step, variable), over the members that have not diverged."""
    levels: tuple[float, ...] = ()
    schema: Schema | None = None
    """The model's, with the columns of this forecast."""

    def to_xarray(self) -> "xarray.Dataset":
        """Each variable `x` on its axes, with `x_lower`, `x_upper`, and an ensemble's `x_members` or `x_quantiles`."""
        from chaoscast_emulators.data.writers.forecasts import decoded

        return decoded(self)


def forecast(emulator: Emulator, request: ForecastRequest) -> Forecast:
    return forecast_from(request, request.initials(emulator))[0]


def forecast_batch(emulator: Emulator, request: BatchRequest) -> list[Forecast]:
    """Each is what a request for that history alone would give."""
    return forecast_from(request, request.initials(emulator))


def forecast_from(request: RunRequest, initials: list[InitialCondition]) -> list[Forecast]:
    """For a caller who has the request's `initials` already."""
    emulator = initials[0].emulator
    times = [initial.stamps(1, request.steps + 1) for initial in initials]
    carry, inflations = _starts(initials)
    forcing = np.array([initial.forcing(0, request.steps) for initial in initials])
    _, states = emulator.stepper(initials[0].history.shape[1]).advance(carry, forcing)
    states = np.ascontiguousarray(states)
    finite = blank_diverged(
        states, divergence_bounds(np.array([initial.history[-1] for initial in initials]), emulator.wanders)
    )
    restored = emulator.scaling.restore(states)
    lower, upper, horizons, warnings = _judge(emulator, initials, inflations, states, finite)
    forecasts = []
    for run, initial in enumerate(initials):
        plain = Forecast(
            initial.variables,
            restored[run],
            lower[run],
            upper[run],
            horizons[run],
            (),
            times[run],
            levels=request.quantiles or (),
            schema=initial.schema,
        )
        if finite[run] < request.steps:
            warnings[run].append(alerts.diverged(int(finite[run]) + 1))
        answer = _warned(plain, warnings[run])
        if request.members and emulator.trust:
            tier, rng = int(emulator.trust.bands.tier(len(initial.history))), np.random.default_rng(request.seed)
            latest = np.zeros((request.members, len(initial.variables)))
            noise = Perturbation(emulator.trust.spread, tier, inflations[run, None], rng, latest)
            answer = _with_ensemble(answer, noise, request, initial, carry[run], forcing[run])
        forecasts.append(answer)
    return forecasts


def _starts(initials: list[InitialCondition]) -> tuple[Floats, Floats]:
    """The carry and the inflation of each. Histories of one length are started together."""
    emulator = initials[0].emulator
    stepper = emulator.stepper(len(initials[0].variables))
    by_length = defaultdict(list)
    for run, initial in enumerate(initials):
        by_length[len(initial.history)].append(run)
    carries, inflations = [], []
    for rows, runs in by_length.items():
        histories = np.array([initials[run].history for run in runs])
        forcing = np.array([initials[run].forcing(1 - rows, 1) for run in runs])
        carries.append(stepper.start(histories, forcing))
        inflations.append(inflation(emulator, emulator.trust, histories, forcing))
    order = np.argsort([run for runs in by_length.values() for run in runs])
    return np.concatenate(carries)[order], np.concatenate(inflations)[order]


def _judge(
    emulator: Emulator, initials: list[InitialCondition], inflations: Floats, states: Floats, finite: Integers
) -> tuple[Floats, Floats, list[int], list[list[Alert]]]:
    """The bands in the data's units, the horizons, and the warnings that rest on calibration."""
    trust, steps = emulator.trust, states.shape[1]
    if trust is None:
        return np.full_like(states, np.nan), np.full_like(states, np.nan), [0] * len(initials), [[] for _ in initials]
    forced = [
        forcing_alert(trust.seen.forcing, initial, 1 - emulator.spec.history_needed, steps) for initial in initials
    ]
    tiers = trust.bands.tier(np.array([len(initial.history) for initial in initials]))
    recent = np.array([initial.history[-trust.seen.states.span :] for initial in initials])
    found = assess(
        trust, recent, states, tiers, inflations, np.array([alert.step if alert else steps for alert in forced])
    )
    horizons = [min(trust.bands.horizon(*pair), steps) for pair in zip(tiers, overall(inflations), strict=True)]
    warnings = [[alert] if alert else [] for alert in forced]
    for run in np.flatnonzero(found.unfamiliar.min(axis=1) <= finite):
        warnings[run].append(unfamiliar_alert(initials[run], found.unfamiliar[run]))
    restore = emulator.scaling.restore
    return restore(found.lower), restore(found.upper), horizons, warnings


def _warned(answer: Forecast, warnings: list[Alert]) -> Forecast:
    if not warnings:
        return answer
    # The step of a divergence is the first without a value.
    trusted = min(answer.trusted_steps, *(alert.step - (alert.code == "diverged") for alert in warnings))
    return replace(answer, trusted_steps=trusted, warnings=alerts.in_order([*answer.warnings, *warnings]))


def _with_ensemble(
    answer: Forecast,
    noise: Perturbation,
    request: RunRequest,
    initial: InitialCondition,
    carry: Floats,
    forcing: Floats,
) -> Forecast:
    emulator, (size, width) = initial.emulator, noise.latest.shape
    *_, members = noise.advance(emulator.stepper(width), np.tile(carry, (size, 1)), np.tile(forcing, (size, 1, 1)), 0)
    finite = blank_diverged(members, divergence_bounds(initial.history[-1:], emulator.wanders).repeat(size))
    if finite.min() < request.steps and all(alert.code != "diverged" for alert in answer.warnings):
        answer = _warned(answer, [alerts.diverged(int(finite.min()) + 1, int(finite.argmin()))])
    members = np.ascontiguousarray(emulator.scaling.restore(members))
    if request.quantiles:
        return replace(answer, quantiles=quantiles_of(members, request.quantiles))
    return replace(answer, members=members)
