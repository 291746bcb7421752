"""Bands and ensembles from many rows of a dataset at once, for scoring them. All is in standard units."""

import numpy as np

from chaoscast_emulators.base import Floats, InputError, Integers
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.forecasting.assessment import assess, blank_diverged, divergence_bounds
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.uncertainty.inflation import excess, recent_miss_at
from chaoscast_emulators.uncertainty.spread import Perturbation
from chaoscast_emulators.uncertainty.trust import Trust


def banded(
    emulator: Emulator, standard: Trajectories, starts: Integers, steps: int, context: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """`Emulator.hindcast`, and the lower and upper bounds that forecasts from those rows would have."""
    trust, needed, scaling = _trust(emulator), emulator.spec.history_needed, emulator.scaling
    states, truth = emulator.hindcast(standard, starts, steps, context)
    blank_diverged(states, divergence_bounds(emulator, standard.states[starts]))
    forcing = standard.forcing[_rows(standard, starts, 1 - needed, steps), : len(scaling.forcing_mean)]
    outside = np.asarray(trust.forcing.excludes(forcing * scaling.forcing_std + scaling.forcing_mean).any(axis=2))
    forced_out = np.where(outside.any(axis=1), np.maximum(outside.argmax(axis=1) + 1 - needed, 0), steps)
    recent = standard.states[starts[:, None] + np.arange(1 - trust.support.span, 1)]
    rows = emulator.history_rows(standard, starts, context)
    surprises = _surprises(emulator, standard, starts, rows)
    found = assess(trust, recent, states, trust.bands.tier(rows), surprises, forced_out)
    return states, truth, found.lower, found.upper


def ensemble(
    emulator: Emulator, standard: Trajectories, starts: Integers, steps: int, context: int, members: int, seed: int
) -> Floats:
    """(start, member, step, variable), NaN where a member has diverged."""
    trust, width, rng = _trust(emulator), standard.width, np.random.default_rng(seed)
    lengths = emulator.history_rows(standard, starts, context)
    tiers, surprises = trust.bands.tier(lengths), _surprises(emulator, standard, starts, lengths)
    runs = np.empty((len(starts), members, steps, width))
    for tier in np.unique(tiers):
        rows = starts[tiers == tier]
        carry = emulator.start(standard, rows, context).repeat(members, axis=0)
        forcing = standard.forcing[_rows(standard, rows, 0, steps)].repeat(members, axis=0)
        noise = Perturbation(
            trust.spread,
            tier,
            surprises[tiers == tier].repeat(members, axis=0),
            rng,
            np.zeros((len(carry), width)),
        )
        *_, observed = noise.advance(emulator.stepper(width), carry, forcing, 0)
        blank_diverged(observed, divergence_bounds(emulator, standard.states[rows]).repeat(members))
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


def _surprises(emulator: Emulator, data: Trajectories, starts: Integers, lengths: Integers) -> Floats:
    bands = _trust(emulator).bands
    return excess(recent_miss_at(emulator, data, starts, lengths), bands.rare_miss[bands.tier(lengths), None])


def _rows(data: Trajectories, starts: Integers, first: int, stop: int) -> Integers:
    """(start, step): the rows of those steps. Past the end of a fragment its last row repeats."""
    last = (starts + data.rows_after(starts))[:, None]
    return np.asarray(np.minimum(starts[:, None] + np.arange(first, stop), last))
