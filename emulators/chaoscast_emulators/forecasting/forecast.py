"""Forecasts, with their bands, warnings and ensembles."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.calendar import iso_dates
from chaoscast_emulators.forecasting import alerts
from chaoscast_emulators.forecasting.alerts import Alert
from chaoscast_emulators.forecasting.assessment import assess, blank_diverged, divergence_bounds, forcing_alert
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.outset import Outset
from chaoscast_emulators.forecasting.request import BatchRequest, ForecastRequest, RunRequest
from chaoscast_emulators.forecasting.spread import Perturbation, quantiles_of
from chaoscast_emulators.forecasting.trust import Trust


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


def forecast(emulator: Emulator, request: ForecastRequest) -> Forecast:
    return _run(emulator, request, request.outsets(emulator))[0]


def forecast_batch(emulator: Emulator, request: BatchRequest) -> list[Forecast]:
    """Each is what a request for that history alone would give."""
    return _run(emulator, request, request.outsets(emulator))


def _run(emulator: Emulator, request: RunRequest, outsets: list[Outset]) -> list[Forecast]:
    times = [_times(outset, request.steps) for outset in outsets]
    carry = _carries(outsets)
    forcing = np.array([outset.forcing(0, request.steps) for outset in outsets])
    _, states = emulator.stepper(outsets[0].history.shape[1]).advance(carry, forcing)
    states = np.ascontiguousarray(states)
    finite = blank_diverged(states, divergence_bounds(np.array([outset.history[-1] for outset in outsets])))
    restored = emulator.scaling.restore(states)
    lower, upper, horizons, warnings = _judge(emulator, outsets, states, finite)
    forecasts = []
    for run, outset in enumerate(outsets):
        plain = Forecast(outset.variables, restored[run], lower[run], upper[run], horizons[run], (), times[run])
        if finite[run] < request.steps:
            warnings[run].append(alerts.diverged(int(finite[run]) + 1))
        answer = _warned(plain, warnings[run])
        if request.members and emulator.trust:
            answer = _with_ensemble(answer, emulator.trust, request, outset, carry[run], forcing[run])
        forecasts.append(answer)
    return forecasts


def _times(outset: Outset, steps: int) -> list[str] | list[float] | None:
    if outset.time is None:
        return None
    schema, times = outset.emulator.schema, outset.times(np.arange(1, steps + 1))
    return iso_dates(schema, times) if schema.has_dates else [float(time) for time in times]


def _carries(outsets: list[Outset]) -> Floats:
    """Histories of one length are started together."""
    stepper = outsets[0].emulator.stepper(outsets[0].history.shape[1])
    by_length = defaultdict(list)
    for run, outset in enumerate(outsets):
        by_length[len(outset.history)].append(run)
    carries = {}
    for rows, runs in by_length.items():
        histories = np.array([outsets[run].history for run in runs])
        forcing = np.array([outsets[run].forcing(1 - rows, 1) for run in runs])
        carries |= dict(zip(runs, stepper.start(histories, forcing), strict=True))
    return np.array([carries[run] for run in range(len(outsets))])


def _judge(
    emulator: Emulator, outsets: list[Outset], states: Floats, finite: Integers
) -> tuple[Floats, Floats, list[int], list[list[Alert]]]:
    """The bands in the data's units, the horizons, and the warnings that rest on calibration."""
    trust, steps = emulator.trust, states.shape[1]
    if trust is None:
        return np.full_like(states, np.nan), np.full_like(states, np.nan), [0] * len(outsets), [[] for _ in outsets]
    forced = [forcing_alert(trust.forcing, outset, 1 - emulator.spec.history_needed, steps) for outset in outsets]
    found = assess(
        trust,
        np.array([outset.history[-trust.support.span :] for outset in outsets]),
        states,
        np.array([len(outset.history) for outset in outsets]),
        np.array([alert.step if alert else steps for alert in forced]),
    )
    warnings = [[alert] if alert else [] for alert in forced]
    for run in np.flatnonzero(found.unfamiliar <= finite):
        site = outsets[run].variables[found.site[run]] if emulator.spec.shared else None
        warnings[run].append(alerts.unfamiliar(int(found.unfamiliar[run]), site))
    restore = emulator.scaling.restore
    return restore(found.lower), restore(found.upper), np.minimum(found.horizon, steps).tolist(), warnings


def _warned(answer: Forecast, warnings: list[Alert]) -> Forecast:
    if not warnings:
        return answer
    # The step of a divergence is the first without a value.
    trusted = min(answer.trusted_steps, *(alert.step - (alert.code == "diverged") for alert in warnings))
    return replace(answer, trusted_steps=trusted, warnings=alerts.in_order([*answer.warnings, *warnings]))


def _with_ensemble(
    answer: Forecast, trust: Trust, request: RunRequest, outset: Outset, carry: Floats, forcing: Floats
) -> Forecast:
    emulator, size = outset.emulator, request.members or 1
    rows, width = outset.history.shape
    noise = Perturbation(trust.spread, int(trust.bands.tier(rows)), np.random.default_rng(request.seed), width)
    *_, members = noise.advance(emulator.stepper(width), np.tile(carry, (size, 1)), np.tile(forcing, (size, 1, 1)), 0)
    finite = blank_diverged(members, divergence_bounds(outset.history[-1:]).repeat(size))
    if finite.min() < request.steps and all(alert.code != "diverged" for alert in answer.warnings):
        answer = _warned(answer, [alerts.diverged(int(finite.min()) + 1, int(finite.argmin()))])
    members = np.ascontiguousarray(emulator.scaling.restore(members))
    if request.quantiles:
        return replace(answer, quantiles=quantiles_of(members, request.quantiles))
    return replace(answer, members=members)
