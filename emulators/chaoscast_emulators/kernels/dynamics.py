"""A model of how a state changes in one sample, and the filter that estimates its state from observations."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from chaoscast_emulators.base import Flags, Floats, Integers
from chaoscast_emulators.kernels.kalman import run_filter
from chaoscast_emulators.kernels.monomials import Monomials
from chaoscast_emulators.kernels.polynomial import Tables, run_ring, run_vector
from chaoscast_emulators.kernels.stepper import NO_NOISE

_DESIGN_VALUES = 500_000


@dataclass(frozen=True, eq=False)
class Dynamics:
    """The rate of a vector field or the increment of a map: a weighted sum of monomials and of tanh units.

    Their inputs are the states that a site reads, and then the forcings. A vector is one site that reads every state.
    """

    monomials: Monomials
    units: Floats
    """(input + 1, unit). The last row holds the biases."""
    coefficients: Floats
    """(output, monomial + unit). A ring has one output."""
    neighbours: Integers
    """(site, input)"""
    substeps: int
    """RK4 steps in a sample; 0 for a map."""

    @property
    def size(self) -> int:
        return len(self.neighbours) * len(self.coefficients)

    @property
    def is_ring(self) -> bool:
        return len(self.neighbours) > 1

    def having(self, coefficients: Floats) -> Self:
        return replace(self, coefficients=np.ascontiguousarray(coefficients).reshape(self.coefficients.shape))

    def basis(self, states: Floats, forcing: Floats) -> Floats:
        """(row · site, monomial + unit)"""
        local = states[:, self.neighbours].reshape(-1, self.neighbours.shape[1])
        inputs = np.hstack([local, np.repeat(forcing, len(self.neighbours), axis=0)])
        return np.hstack([self.monomials.values(inputs), np.tanh(inputs @ self.units[:-1] + self.units[-1])])

    def advance(
        self, carry: Floats, forcing: Floats, noise: Floats | None = None, width: int | None = None
    ) -> tuple[Floats, Floats]:
        """As `Stepper.advance`. The first `width` states are the observed ones."""
        carry, states = carry.copy(), np.empty((*forcing.shape[:2], width or self.size))
        noise = NO_NOISE if noise is None else np.ascontiguousarray(noise)
        (run_ring if self.is_ring else run_vector)(self.tables, carry, np.ascontiguousarray(forcing), noise, states)
        return carry, states

    @cached_property
    def tables(self) -> Tables:
        parents, factors, neighbours = (
            np.ascontiguousarray(indices, dtype=np.uint32)
            for indices in (self.monomials.parents, self.monomials.factors, self.neighbours)
        )
        return parents, factors, neighbours, self.units, self.coefficients, self._gradients(), self.substeps

    def _gradients(self) -> Floats:
        """(output · state read, term): derivatives, as weights on the lower monomials and on the units' slopes."""
        outputs, local, count = len(self.coefficients), self.neighbours.shape[1], len(self.monomials)
        term, factor, power, quotient = self.monomials.divisions[:, self.monomials.divisions[1] < local]
        of_monomials = np.zeros((outputs, local, quotient.max(initial=0) + 1))
        of_monomials[:, factor, quotient] = self.coefficients[:, term] * power
        of_units = self.coefficients[:, None, count:] * self.units[:local]
        return np.concatenate([of_monomials, of_units], axis=2).reshape(outputs * local, -1)


class Record(NamedTuple):
    """Rows for a filter, from any number of fragments."""

    observed: Floats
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
    misses: Floats
    variances: Floats
    design: Floats


@dataclass(frozen=True, eq=False)
class Filter:
    dynamics: Dynamics
    noise: Floats
    """The variance of each state's observation or, for a hidden state, of the first guess, which is 0."""
    drift: Floats
    """The variance that the model's own error adds to each state in a step."""
    reach: Floats
    """How far from 0 each hidden state may be estimated to lie. The hidden states follow the observed ones."""
    seam: int = 0
    """For a patch of a ring, modelled as a small ring: the sites at each end that the false join spoils."""

    @property
    def width(self) -> int:
        return self.dynamics.size - len(self.reach)

    @property
    def is_exact(self) -> bool:
        """Whether a row of observations is the state itself."""
        return not self.noise.any()

    def track(self, record: Record) -> Track:
        return next(self._tracks(record, 0, len(record.opens)))

    def differentiate(self, record: Record) -> Iterator[Track]:
        """The track with its derivatives by the coefficients, a batch of rows at a time."""
        count = self.dynamics.coefficients.size
        return self._tracks(record, count, 1 + max(_DESIGN_VALUES // count, count) // self.width)

    def _tracks(self, record: Record, count: int, batch: int) -> Iterator[Track]:
        size, uncertain = self.dynamics.size, 0 if self.is_exact else self.dynamics.size
        flow, covariance = np.zeros((size, 1 + uncertain + count)), np.zeros((uncertain, uncertain))
        drift = self.drift.copy()
        drift[: self.seam] = drift[size - self.seam :] = 1.0
        for first in range(0, len(record.opens), batch):
            rows = slice(first, first + batch)
            part = Record(record.observed[rows], record.driving[rows], record.opens[rows])
            shape = part.observed.shape
            track = Track(np.empty((shape[0], size)), np.empty(shape), np.empty(shape), np.empty((*shape, count)))
            run_filter(self.dynamics.tables, *part, self.noise, drift, self.reach, flow, covariance, *track)
            yield track
