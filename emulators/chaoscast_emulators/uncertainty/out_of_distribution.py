"""Telling what is out of distribution, by the training forcings' ranges and by anchors that cover the states."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from chaoscast_emulators.base import Flags, Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.domains.ring import rotation_invariants
from chaoscast_emulators.metrics.autocorrelation import duration, evenly, places

BLOCK = 64
LEVELS = 48
_ANCHORS, _AXES, _LAGS, _WINDOW = 1024, 24, 8, 256
_POINT_VALUES, _MOST_POINTS, _TESTED = 240_000, 40_000, 12_000
_THINNEST = 0.25  # of the widest axis: thinner ones are not stretched further, or a model's own small errors would show
_FIRST_STEP_ALARMS, _PEAKS = 0.002, 20
_LEAST_RADIUS = 0.1
_LEAST_TAIL = 0.6  # over the root of the number of episodes: a short record may by luck have had no excursion
_THIN = 0.15  # data that keep closer than this to one curve are that much less likely to have an excursion
_BEYOND_RETURNS = 1.5
_FORCING_SLACK = 0.02


@dataclass(frozen=True, eq=False)
class ForcingRange:
    """In the user's units."""

    low: Floats
    high: Floats

    def excludes(self, forcing: Floats) -> Flags:
        return self.strangeness(forcing) > 0

    def strangeness(self, forcing: Floats) -> Floats:
        """By how many half-ranges each value lies outside, or 0."""
        extent = self.high - self.low + 1e-10 * np.abs(self.high) + 1e-300
        with np.errstate(over="ignore"):
            return np.asarray(
                2 * np.maximum(np.maximum(self.low - forcing, forcing - self.high) / extent - _FORCING_SLACK, 0)
            )


@dataclass(frozen=True, eq=False)
class StateDistribution:
    """A state is familiar if its window, along the training windows' principal axes, lies near an anchor."""

    per_site: bool
    """Judge each column by itself, as a shared model sees it."""
    ring: bool
    """Judge what a rotation leaves unchanged."""
    watched: Integers
    """Of wide data, the columns that are judged. Empty if all are."""
    lags: Integers
    centre: Floats
    axes: Floats
    scales: Floats
    anchors: NDArray[np.float32]
    """(coordinate, anchor), in whole blocks. They are points of a coarse lattice, and not training states."""
    radius: float
    tail: float
    """How much wider a radius makes false alarms e times rarer. 0 if the data wander."""

    @classmethod
    def of(cls, data: Trajectories, history: int, decorrelation: int, *, shared: bool, wandering: bool) -> Self:
        """From standardised data, for a model that looks at `history` rows."""
        from chaoscast_emulators.kernels.anchors import farthest_first, nearest_apart

        ring, watched = data.schema.domain.periodic and not shared, np.empty(0, np.int64)
        if data.width > _WINDOW and not (ring or shared):
            watched = evenly(np.flatnonzero(np.ptp(data.states, axis=0)), _WINDOW)
            data = replace(data, states=data.states[:, watched])
        data = _continued(data) if wandering else data
        columns = 1 if shared else rotation_invariants(data.states[:1]).shape[-1] if ring else data.width
        lags = _lags(history, columns)
        windows, at, apart = _sample(data, lags, decorrelation, shared, ring)
        centre, axes, scales = _principal_axes(windows.reshape(len(windows), -1))
        unanchored = cls(shared, ring, watched, lags, centre, axes, scales, np.empty((0, 0), np.float32), 0.0, 0.0)
        points = unanchored._embed(windows[:, ::-1], np.arange(len(lags)))[:, 0]
        chosen = farthest_first(points, points.T.copy(), min(_ANCHORS, -(-len(points) // (2 * BLOCK)) * BLOCK))
        gap = np.linalg.norm(points[chosen[:-1]] - points[chosen[-1]], axis=1).min()
        cell = np.float32(max(gap, _LEAST_RADIUS) / np.sqrt(len(scales)))
        anchors = (np.rint(points[chosen] / cell) * cell).T.copy()
        # Anchors from a point's own stretch of time are left out, so that it stands for data that were never seen.
        tested = evenly(np.arange(len(points)), _TESTED)
        distances = nearest_apart(points[tested], at[tested], anchors, at[chosen], apart)
        roughness, stride = _texture(data)
        radius, tail = _radius(distances, at[tested] // apart if apart > 1 else tested // BLOCK, roughness)
        farthest = distances.max() if wandering else np.inf
        if roughness < _THIN and not shared:
            # Where a smooth curve does not come back, the nearest anchor is only further along it, or at one of its
            # ends, and says nothing of how far across it the model was checked.
            inner = np.abs(2 * at[chosen] - at.min() - at.max()) <= np.ptp(at) - apart // 2
            others = anchors[:, inner].copy(), at[chosen][inner]
            returns = np.isclose(distances, nearest_apart(points[tested], at[tested], *others, 2 * apart))
            farthest = min(farthest, max(_BEYOND_RETURNS * distances[returns].max(initial=0), stride))
        shrunk = float(np.clip(farthest, _LEAST_RADIUS, radius))
        # A run that leaves data that wander is on new ground, so its warning is no false alarm to be made rare.
        radius, tail = shrunk, 0.0 if wandering else tail * shrunk / radius
        return replace(unanchored, anchors=anchors, radius=radius, tail=tail)

    @property
    def span(self) -> int:
        return int(self.lags[-1]) + 1

    @property
    def wanders(self) -> bool:
        return self.tail == 0

    def first_unfamiliar(self, series: Floats, first_step: int) -> Integers:
        """The first unfamiliar window of `series` (run, row, variable), as (run, site or 1).

        Windows count from the one that ends at row `span - 1`, which is step `first_step`. If all are familiar, the
        answer is their number.
        """
        from chaoscast_emulators.kernels.anchors import first_outside

        points = self._points(series)
        radii = self._radii(len(points) // len(series))
        firsts = np.array([first_outside(run, self.anchors, radii, first_step, BLOCK) for run in points])
        return firsts.reshape(len(series), -1)

    def strangeness(self, series: Floats) -> Floats:
        """(window, site or 1) for one run from step 0: how far outside each window lies, in spreads or in radii."""
        distances = self._distances(series, 1)
        radii = self._radii(distances.shape[1])[np.frexp(np.arange(len(distances)))[1], None]
        return np.asarray(np.maximum(distances - radii, 0) / np.maximum(radii, 1))

    def holds(self, series: Floats, every: int) -> Flags:
        """Whether every `every`-th window of `series` (row, variable) is familiar, as (window, site or 1)."""
        return self._distances(series, every) <= self.radius

    def of_watched(self, states: NDArray[Any]) -> NDArray[Any]:
        """The columns that are judged. The other methods take only these."""
        return states[..., self.watched] if len(self.watched) else states

    def _radii(self, sites: int) -> Floats:
        """Every step and site is another chance of a false alarm. Radii that widen keep the chances' sum small."""
        return np.asarray(self.radius + self.tail * np.log(2.0 ** np.arange(LEVELS) * sites))

    def _distances(self, series: Floats, every: int) -> Floats:
        from chaoscast_emulators.kernels.anchors import nearest_apart

        points = self._points(series[None])[:, ::every]
        flat = np.ascontiguousarray(points).reshape(-1, points.shape[2])
        anywhere = np.zeros(max(len(flat), self.anchors.shape[1]), dtype=np.int64)
        return nearest_apart(flat, anywhere, self.anchors, anywhere, 0).reshape(len(points), -1).T

    def _points(self, series: Floats) -> NDArray[np.float32]:
        if self.per_site:
            series = series.transpose(0, 2, 1).reshape(-1, series.shape[1], 1)
        return self._embed(rotation_invariants(series) if self.ring else series, self.lags)

    def _embed(self, series: Floats, lags: Integers) -> NDArray[np.float32]:
        from chaoscast_emulators.kernels.anchors import embed

        points = np.empty((len(series), series.shape[1] - lags[-1], len(self.scales)), dtype=np.float32)
        embed(series, lags, self.centre, self.axes, self.scales, points)
        return points

    def columns(self, width: int) -> int:
        """How many numbers one row of `width` variables adds to a window."""
        if self.ring:
            return rotation_invariants(np.zeros(width)).size
        return 1 if self.per_site else len(self.watched) or width


def _continued(data: Trajectories) -> Trajectories:
    """With a copy that lies half their length further along every trend that is steady to the end."""
    quarters = np.array_split(np.argsort(data.times(), kind="stable"), min(4, len(data)))
    moves = np.diff([data.states[rows].mean(axis=0) for rows in quarters], axis=0)
    usual = moves.mean(axis=0)
    steady = (moves * usual > 0).all(axis=0) & (np.abs(moves[-1]) > np.abs(usual) / 2)
    if not steady.any():
        return data
    return replace(
        data,
        states=np.vstack([data.states, data.states + 2 * moves[-1] * steady]),
        bounds=np.append(data.bounds, len(data) + data.bounds[1:]),
        start_times=np.tile(data.start_times, 2),
    )


def _texture(data: Trajectories) -> tuple[float, float]:
    """The size of second differences, which are small if the data lie on a thin curve; and the longest step."""
    rows, states = evenly(data.starts(2), _TESTED), data.states
    if not len(rows):
        return 1.0, 1.0
    before, after = states[rows] - states[rows - 1], states[rows + 1] - states[rows]
    return float(np.std(after - before)), float(np.linalg.norm(before, axis=1).max())


def _lags(history: int, columns: int) -> Integers:
    """A few rows of the window. Close ones show its roughness, and far ones its shape."""
    count = min(_LAGS, history, max(2, _WINDOW // columns))
    return np.unique(np.rint(np.geomspace(1, history, count)).astype(np.int64)) - 1


def _sample(
    data: Trajectories, lags: Integers, decorrelation: int, shared: bool, ring: bool
) -> tuple[Floats, Integers, int]:
    """Windows (window, lag, column), a place for each, and how far apart the places of independent windows are."""
    span = int(lags[-1]) + 1
    rows = data.starts(span, steps=0)
    most = min(_MOST_POINTS, _POINT_VALUES // min(_AXES, len(lags) * (1 if shared else data.width)))
    apart = max(1, min(2 * decorrelation + span, min(len(rows), duration(data)) // 10))
    if not shared:
        rows = evenly(rows, min(most, max(_ANCHORS, 20 * _POINT_VALUES // (len(lags) * data.width))))
        windows = data.states[rows[:, None] - lags]
        return rotation_invariants(windows) if ring else windows, places(data)[rows], apart
    sites, at = np.divmod(evenly(np.arange(len(rows) * data.width), most), len(rows))
    windows = data.states[rows[at, None] - lags, sites[:, None], None]
    return (windows, sites, 1) if data.width > 2 else (windows, places(data)[rows[at]], apart)


def _principal_axes(windows: Floats) -> tuple[Floats, Floats, Floats]:
    centre = windows.mean(axis=0)
    centred = windows[evenly(np.arange(len(windows)), max(300, 100_000 // windows.shape[1]))] - centre
    axes = np.ascontiguousarray(np.linalg.svd(centred, full_matrices=False)[2][:_AXES])
    along = centred @ axes.T
    if len(axes) < len(centre):
        missed = np.linalg.norm(centred - along @ axes, axis=1)
        along = np.column_stack([along, missed, np.abs(centred).max(axis=1)])
    spreads = along.std(axis=0)
    return centre, axes, 1 / np.maximum(spreads, max(_THINNEST * spreads[0], 1e-3))


def _radius(distances: Floats, episodes: Integers, roughness: float) -> tuple[float, float]:
    """The radius that a familiar state seldom passes, and the scale of an exponential tail beyond it.

    The tail is fitted to the peaks of separate episodes, since one excursion yields a whole row of large distances.
    """
    finite = np.isfinite(distances)
    peaks = np.zeros(episodes.max() + 1)
    np.maximum.at(peaks, episodes[finite], distances[finite])
    peaks = np.sort(peaks[np.unique(episodes[finite])] if len(np.unique(episodes)) >= 4 else distances[finite])
    if len(peaks) < 2:
        return 1.0, 1.0
    top = min(_PEAKS, len(peaks) // 2)
    threshold = peaks[-top - 1]
    excesses = peaks[-top:] - threshold
    tail = np.minimum(excesses, 8 * np.median(excesses)).mean()  # one glitch in the data must not blind the test
    tail = max(tail, _LEAST_TAIL * np.clip(max(threshold, roughness) / _THIN, 0.1, 1) / np.sqrt(len(peaks)))
    rarer = np.log(np.mean(distances >= threshold) / _FIRST_STEP_ALARMS)
    return max(float(threshold + tail * rarer), _LEAST_RADIUS), float(tail)
