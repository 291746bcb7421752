"""The extended Kalman filter of a vector field or a map, whose state may be partly hidden."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from chaoscast_emulators.base import Flags, Floats, Integers
from chaoscast_emulators.kernels.kalman import run_filter
from chaoscast_emulators.terms.dynamics import Dynamics
from chaoscast_emulators.terms.library import stencil

_DESIGN_VALUES = 500_000
_PATCH_INTERIOR = 32
_SEAM_HOPS = 4


class Record(NamedTuple):
    """Rows for a filter, from any number of fragments."""

    observed: Floats
    """NaN where a value is missing."""
    driving: Floats
    """The forcing of the step that leads to each row."""
    opens: Flags

    @classmethod
    def of(cls, observed: Floats, forcing: Floats, opens: Flags) -> Self:
        return cls(np.ascontiguousarray(observed), np.ascontiguousarray(np.roll(forcing, 1, axis=0)), opens)

    @property
    def forcing(self) -> Floats:
        return np.roll(self.driving, -1, axis=0)


class Track(NamedTuple):
    """What a filter made of some rows; `run_filter` describes the parts."""

    states: Floats
    innovations: Floats
    variances: Floats
    design: Floats
    moments: Floats


@dataclass(frozen=True, eq=False)
class Filter:
    dynamics: Dynamics
    observation_noise: Floats
    """The variance of each state's observation or, for a hidden state, of the first guess, which is 0."""
    process_noise: Floats
    """The variance that the model's own error adds to each state in a step."""
    hidden_bounds: Floats
    """How far from 0 each hidden state may be estimated to lie. The hidden states follow the observed ones."""
    seam: int = 0
    """For a patch of a ring, modelled as a small ring: the sites at each end that the false join spoils."""
    curvature: float = 0.0
    """Linearising about an uncertain state errs. A step adds this times the square of the states' mean variance."""

    @property
    def width(self) -> int:
        return self.dynamics.size - len(self.hidden_bounds)

    @property
    def is_exact(self) -> bool:
        """Whether a row of observations is the state itself."""
        return not self.observation_noise.any()

    def scaled(self, observation: Floats | float, process: Floats | float) -> Self:
        return replace(
            self, observation_noise=self.observation_noise * observation, process_noise=self.process_noise * process
        )

    def in_patches(self) -> tuple["Filter", Integers]:
        """The filter for one patch, and the (patch, site) columns whose interiors cover the variables, in order.

        A filter's cost grows as the cube of its size, so a large ring is cut up. Anything else is one patch.
        """
        sites, local = self.dynamics.neighbours.shape
        seam = _SEAM_HOPS * (local // 2)
        size = _PATCH_INTERIOR + 2 * seam
        if sites <= size or self.is_exact:
            return self, np.arange(self.width)[None]
        dynamics = replace(self.dynamics, neighbours=stencil(size, local // 2))
        columns = (np.arange(0, sites, _PATCH_INTERIOR)[:, None] + np.arange(size) - seam) % sites
        patch = Filter(dynamics, self.observation_noise[:size], self.process_noise[:size], self.hidden_bounds, seam)
        return patch, columns

    def track(self, record: Record, moments: bool = False) -> Track:
        return next(self._tracks(record, 0, len(record.opens), moments))

    def differentiate(self, record: Record) -> Iterator[Track]:
        """The track with its derivatives by the parameters, a batch of rows at a time."""
        count = len(self.dynamics.parameters)
        return self._tracks(record, count, 1 + max(_DESIGN_VALUES // count, count) // self.width)

    def _tracks(self, record: Record, count: int, batch: int, moments: bool = False) -> Iterator[Track]:
        size, uncertain = self.dynamics.size, 0 if self.is_exact else self.dynamics.size
        flow, covariance = np.zeros((size, 1 + uncertain + count)), np.zeros((uncertain, uncertain))
        process_noise = self.process_noise.copy()
        process_noise[: self.seam] = process_noise[size - self.seam :] = 1.0
        settings = self.observation_noise, process_noise, self.hidden_bounds
        for first in range(0, len(record.opens), batch):
            rows = slice(first, first + batch)
            part = Record(record.observed[rows], record.driving[rows], record.opens[rows])
            shape = part.observed.shape
            tables = map(np.empty, [(shape[0], size), shape, shape, (*shape, count)])
            track = Track._make([*tables, np.zeros((shape[0] * moments, uncertain, 3 * uncertain + 1))])
            run_filter(*self.dynamics.compiled, *part, *settings, self.curvature, flow, covariance, *track)
            yield track
