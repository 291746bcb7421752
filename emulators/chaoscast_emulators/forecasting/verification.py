"""Bands and ensembles from many rows of a dataset at once, for scoring them. All is in standard units."""

from collections.abc import Iterator

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.season import years
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.forecasting.assessment import Launch
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.metrics.hindcast import history_rows, windows


def banded(
    emulator: Emulator, standard: Trajectories, starts: Integers, steps: int, context: int
) -> tuple[Floats, Floats]:
    """The lower and upper bounds (start, step, variable) that forecasts from those rows would have."""
    lower, upper = np.empty((2, len(starts), steps, standard.width))
    for runs, launch, forcing, dates in _launches(emulator, standard, starts, steps, context):
        found = launch.assess(forcing, dates)
        lower[runs], upper[runs] = found.lower, found.upper
    return lower, upper


def ensemble(
    emulator: Emulator, standard: Trajectories, starts: Integers, steps: int, context: int, members: int, seed: int
) -> Floats:
    """(start, member, step, variable), NaN where a member has diverged."""
    rng, found = np.random.default_rng(seed), np.empty((len(starts), members, steps, standard.width))
    for runs, launch, forcing, dates in _launches(emulator, standard, starts, steps, context):
        found[runs] = [launch.ensemble(run, members, forcing, dates, rng)[0] for run in range(len(runs))]
    return found


def crps(members: Floats, truth: Floats) -> Floats:
    """The fair continuous ranked probability score, which does not favour large ensembles.

    `members` is (start, member, ...) with at least two members, and `truth` is (start, ...).
    """
    size = members.shape[1]
    errors = np.sort(members - truth[:, None], axis=1)
    weights = (2 * np.arange(size) - size + 1) / (size * (size - 1))
    return np.asarray(np.abs(errors).mean(axis=1) - np.tensordot(errors, weights, axes=(1, 0)))


def _launches(
    emulator: Emulator, data: Trajectories, starts: Integers, steps: int, context: int
) -> Iterator[tuple[Integers, Launch, Floats, Floats | None]]:
    """Some of the starts, their launch, and its forcing and years. A fragment's last forcing stands for later ones."""
    schema, ahead = data.schema, np.arange(steps)
    for runs, rows in windows(
        starts, history_rows(data, starts, max(context, emulator.spec.history_needed)), data.width
    ):
        present = rows[:, -1]
        forcing = data.forcing[present[:, None] + np.minimum(ahead, data.rows_after(present)[:, None])]
        times = data.times(present)[:, None] + (1 + ahead) * schema.dt
        dates = years(schema, times)[..., None] if schema.has_dates else None
        yield runs, Launch.of(emulator, data.states[rows], data.forcing[rows]), forcing, dates
