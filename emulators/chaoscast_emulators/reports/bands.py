"""Whether bands and ensembles keep their promise, by region and lead."""

from collections.abc import Iterator

import numpy as np

from chaoscast_emulators.base import Flags, Floats, Integers, Progress
from chaoscast_emulators.forecasting.verification import banded, crps, ensemble
from chaoscast_emulators.metrics.hindcast import BLOCK_VALUES
from chaoscast_emulators.reports.context import Context
from chaoscast_emulators.reports.findings import Row, number
from chaoscast_emulators.training.windows import batches


def with_bands(context: Context, rows: list[Row], progress: Progress) -> list[Row]:
    """Bands cost more than forecasts, so each region gets a random sample of its own."""
    leads = np.unique([row.lead for row in rows])
    longest, ranks = np.zeros((2, len(context.data)), dtype=np.int64)
    ranks[context.starts] = np.arange(len(context.starts))
    # A sample is the first starts of its kind, so the rank of its last one tells which belong to it.
    counts, last_ranks = np.zeros((2, len(context.parts), len(leads)), dtype=np.int64)
    for place, part in enumerate(context.parts):
        for at, lead in enumerate(leads.tolist()):
            starts = _draw(context, part.rows, lead)
            longest[starts] = np.maximum(longest[starts], lead)
            counts[place, at], last_ranks[place, at] = len(starts), ranks[starts].max(initial=-1)
    sums, done, total = np.zeros((*counts.shape, 3)), 0, int(longest.sum())
    for starts, steps in _groups(context, longest):
        scores = _scores(context, starts, leads[leads <= steps])
        for place, part in enumerate(context.parts):
            for at in range(scores.shape[1]):
                counted = scores[part.rows[starts] & (ranks[starts] <= last_ranks[place, at]), at]
                sums[place, at] += part.shares @ counted[:, part.columns].sum(axis=0)
        done += len(starts) * steps
        progress(done / total)
    return [
        row.model_copy(
            update={"band_count": count}
            | dict(zip(("coverage", "band_width", "crps"), map(number, summed / (count or np.nan)), strict=True))
        )
        for row, count, summed in zip(rows, counts.ravel().tolist(), sums.reshape(-1, 3), strict=True)
    ]


def _draw(context: Context, inside: Flags, lead: int) -> Integers:
    most = context.request.band_starts(context.budget, lead, len(context.parts))
    return context.draw(inside & (context.rows_after >= lead), most)


def _groups(context: Context, longest: Integers) -> Iterator[tuple[Integers, int]]:
    """Batches of starts that are followed for the same number of steps."""
    members = context.request.members or 1
    for steps in np.unique(longest[longest > 0]).tolist():
        size = min(context.batch_size, BLOCK_VALUES // (steps * context.columns)) // members
        for starts in batches(np.flatnonzero(longest == steps), max(1, size)):
            yield starts, steps


def _scores(context: Context, starts: Integers, leads: Integers) -> Floats:
    """(start, lead, variable, score): whether the band held, its width, and the CRPS or NaN."""
    run = (
        context.emulator,
        context.standard,
        starts,
        int(leads[-1]),
        context.request.history or context.emulator.context,
    )
    observed, std = context.data.states[starts[:, None] + leads], context.scaling.state_std
    lower, upper = (context.emulator.scaling.restore(edge[:, leads - 1]) for edge in banded(*run))
    # A forecast that diverged has no band: it holds nothing, and is as wide as can be.
    facing = context.ranges.nearest(observed, (lower + upper) / 2)
    held = (lower <= facing) & (facing <= upper)
    width = (np.fmin(upper, context.limits[1]) - np.fmax(lower, context.limits[0])) / std
    width = np.where(width >= 0, width, (context.limits[1] - context.limits[0]) / std)
    score = np.full_like(width, np.nan)
    if context.request.members:
        seed = int(np.random.default_rng([context.request.seed, starts[0]]).integers(2**31))
        members = context.emulator.scaling.restore(ensemble(*run, context.request.members, seed)[:, :, leads - 1])
        members = context.ranges.nearest(members, observed[:, None])
        score = crps(context.capped(members, observed[:, None]), observed) / std
    return np.stack([held, width, score], axis=-1)
