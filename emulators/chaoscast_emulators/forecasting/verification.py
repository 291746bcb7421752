"""Bands and ensembles from many rows of a dataset at once, for scoring them. All is in standard units."""

import numpy as np

from chaoscast_emulators.base import Floats, InputError, Integers
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.forecasting.assessment import assess
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.metrics.divergence import blank_diverged, divergence_bounds
from chaoscast_emulators.metrics.hindcast import history_rows
from chaoscast_emulators.uncertainty.inflation import excess, recent_error_at
from chaoscast_emulators.uncertainty.spread import Perturbation
from chaoscast_emulators.uncertainty.trust import Trust


def banded(
    emulator: Emulator, standard: Trajectories, starts: Integers, steps: int, context: int
) -> tuple[Floats, Floats]:
    """The lower and upper bounds (start, step, variable) that forecasts from those rows would have."""
    trust, needed, scaling = _trust(emulator), emulator.spec.history_needed, emulator.scaling
    hindcast = emulator.hindcast(standard, starts, context)
    forcing = hindcast.forcing(1 - needed, steps)[..., : len(scaling.forcing_mean)]
    states, _ = hindcast.until(steps)
    blank_diverged(states, divergence_bounds(standard.states[starts], emulator.wanders))
    outside = np.asarray(trust.seen.forcing.excludes(forcing * scaling.forcing_std + scaling.forcing_mean).any(axis=2))
    forced_out = np.where(outside.any(axis=1), np.maximum(outside.argmax(axis=1) + 1 - needed, 0), steps)
    recent = standard.states[starts[:, None] + np.arange(1 - trust.seen.states.span, 1)]
    found = assess(trust, recent, states, *_tiers_and_inflations(emulator, standard, starts, context), forced_out)
    return found.lower, found.upper


def ensemble(
    emulator: Emulator, standard: Trajectories, starts: Integers, steps: int, context: int, members: int, seed: int
) -> Floats:
    """(start, member, step, variable), NaN where a member has diverged."""
    spread, width, rng = _trust(emulator).spread, standard.width, np.random.default_rng(seed)
    tiers, inflations = _tiers_and_inflations(emulator, standard, starts, context)
    runs = np.empty((len(starts), members, steps, width))
    for tier in np.unique(tiers):
        rows = starts[tiers == tier]
        hindcast = emulator.hindcast(standard, rows, context)
        carry, forcing, inflated = (
            each.repeat(members, axis=0)
            for each in (hindcast.carry, hindcast.forcing(0, steps), inflations[tiers == tier])
        )
        noise = Perturbation(spread, tier, inflated, rng, np.zeros((len(carry), width)))
        *_, observed = noise.advance(hindcast.stepper, carry, forcing, 0)
        blank_diverged(observed, divergence_bounds(standard.states[rows], emulator.wanders).repeat(members))
        runs[tiers == tier] = observed.reshape(len(rows), members, steps, width)
    return runs


def crps(members: Floats, truth: Floats) -> Floats:
    """The fair continuous ranked probability score, which does not favour large ensembles.

    `members` is (start, member, ...) with at least two members, and `truth` is (start, ...).
    """
    size = members.shape[1]
    errors = np.sort(members - truth[:, None], axis=1)
    weights = (2 * np.arange(size) - size + 1) / (size * (size - 1))
    return np.asarray(np.abs(errors).mean(axis=1) - np.tensordot(errors, weights, axes=(1, 0)))


def _trust(emulator: Emulator) -> Trust:
    if emulator.trust is None:
        raise InputError("The model was never calibrated, so it has neither bands nor ensembles.")
    return emulator.trust


def _tiers_and_inflations(
    emulator: Emulator, data: Trajectories, starts: Integers, context: int
) -> tuple[Integers, Floats]:
    bands, lengths = _trust(emulator).bands, history_rows(data, starts, max(context, emulator.spec.history_needed))
    tiers = bands.tier(lengths)
    return tiers, excess(recent_error_at(emulator, data, starts, lengths), bands.rare_error[tiers, None])
