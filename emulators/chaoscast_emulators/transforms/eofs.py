"""Empirical orthogonal functions (EOFs): the few patterns that hold most of the variance of wide data."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field

from chaoscast_emulators.base import Floats, InputError, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.kernels.stepper import NO_NOISE, Stepper
from chaoscast_emulators.transforms.scaling import Scaling
from chaoscast_emulators.transforms.svd import leading_series, svd_work
from chaoscast_emulators.transforms.transform import MixedForcingStepper, Transform, mixed

_SLOWEST_DECAY = 0.999  # so that what is left out stays stationary
_PASSES = 150  # what the passes over each value cost, in multiplications
_BLOCK_VALUES = 100_000


class Eofs(Transform):
    """The family forecasts the coefficients of the leading EOFs. What those leave out decays, column by column.

    Columns are weighted by their area. The coefficients share one scale, so each counts by the variance that it holds.
    """

    kind: Literal["eofs"] = "eofs"
    count: int = Field(20, ge=1, le=2000)
    """How many are kept."""
    forcing_count: int | None = Field(None, ge=1, le=2000)
    """For a wide forcing: the family sees only the coefficients of so many of the forcing's own EOFs."""

    def check(self, schema: Schema) -> None:
        if self.count > len(schema.variables):
            raise InputError(f"count: {len(schema.variables)} columns cannot have {self.count} EOFs.")
        if (self.forcing_count or 0) > len(schema.forcings):
            raise InputError(f"forcing_count: {len(schema.forcings)} forcings cannot have {self.forcing_count} EOFs.")

    def inner(self, schema: Schema) -> Schema:
        # The user's own names are replaced too, since one of them might be that of a coefficient.
        forcings = tuple(f"forcing{number + 1}" for number in range(self.forcing_count or len(schema.forcings)))
        inner = schema.as_vector([f"eof{number + 1}" for number in range(self.count)])
        return inner.model_copy(update={"forcings": forcings, "units": {}})

    def shapes(self, schema: Schema) -> dict[str, tuple[int, ...]]:
        width = len(schema.variables)
        shapes = {"patterns": (self.count, width), "mean": (width,), "decay": (width,), "shares": (self.count,)}
        return shapes | ({"forcing": (len(schema.forcings), self.forcing_count)} if self.forcing_count else {})

    def work(self, schema: Schema, rows: int) -> float:
        tables = (len(schema.variables), self.count), (len(schema.forcings), self.forcing_count)
        return sum(svd_work(rows, width, count) + rows * width * (count + _PASSES) for width, count in tables if count)

    def fit(self, data: Trajectories, scaling: Scaling) -> tuple[NamedArrays, Trajectories]:
        mean, weights = data.states.mean(axis=0), data.schema.domain.weights
        patterns, shares = leading_patterns(data.states, mean, weights, self.count)
        encoder = projector(patterns, weights)
        coefficients = data.states @ encoder - mean @ encoder
        arrays = {"patterns": patterns, "mean": mean, "shares": shares}
        arrays["decay"] = _remainder_decay(data, mean, coefficients, patterns)
        forcing = data.forcing
        if self.forcing_count:
            arrays["forcing"] = projector(
                leading_patterns(forcing, forcing.mean(axis=0), 1.0, self.forcing_count)[0], 1.0
            )
            forcing = forcing @ arrays["forcing"]
        return arrays, replace(data, schema=self.inner(data.schema), states=coefficients, forcing=forcing)

    def stepper(self, arrays: NamedArrays, schema: Schema, inner: Stepper) -> Stepper:
        patterns = arrays["patterns"]
        if self.forcing_count:
            inner = MixedForcingStepper(inner, arrays["forcing"])
        return _EofStepper(inner, patterns, projector(patterns, schema.domain.weights), arrays["mean"], arrays["decay"])


def leading_patterns(table: Floats, mean: Floats, weights: Floats | float, count: int) -> tuple[Floats, Floats]:
    """The EOFs (count, column), and each one's share of the variance. Those beyond the table's rank are zero.

    All have the size of the first at one standard deviation of its coefficient.
    """
    series, total = leading_series(table, count, mean, weights)
    # A regression on the series gives values even to columns that have no weight.
    patterns, shares = np.zeros((count, table.shape[1])), np.zeros(count)
    found = np.matmul(series.T, table, out=patterns[: series.shape[1]])
    for pattern, share_of_mean in zip(found, series.sum(axis=0), strict=True):
        pattern -= share_of_mean * mean
    energies = _squared_sizes(found, weights)
    signs = np.where(found.max(axis=1) >= -found.min(axis=1), 1, -1)
    found *= (signs * np.sqrt(energies[:1] / energies / len(table)))[:, None]
    shares[: len(found)] = energies / total
    return patterns, shares


def projector(patterns: Floats, weights: Floats | float) -> Floats:
    """(column, pattern): what turns a state into its coefficients, for patterns that are orthogonal under `weights`."""
    sizes = _squared_sizes(patterns, weights)
    encoder: Floats = np.multiply(patterns.T, np.reshape(weights, (-1, 1)), order="C")
    encoder /= np.where(sizes > 0, sizes, 1)
    return encoder


def _squared_sizes(patterns: Floats, weights: Floats | float) -> Floats:
    return np.array([(pattern * weights) @ pattern for pattern in patterns])


def _remainder_decay(data: Trajectories, mean: Floats, coefficients: Floats, patterns: Floats) -> Floats:
    """Each column's correlation from one row to the next, in what the patterns leave out."""
    has_next, decay = (data.rows_after() > 0)[:-1].astype(float), np.zeros(data.width)
    size = max(128, _BLOCK_VALUES // len(data))
    for block in (slice(first, first + size) for first in range(0, data.width, size)):
        left = data.states[:, block] - mean[block] - coefficients @ patterns[:, block]
        squares = left**2
        variance = has_next @ (squares[:-1] + squares[1:]) / 2
        np.divide(has_next @ (left[:-1] * left[1:]), variance, out=decay[block], where=variance > 0)
    return np.clip(decay, -_SLOWEST_DECAY, _SLOWEST_DECAY)


@dataclass(frozen=True, eq=False)
class _EofStepper:
    """The carry is what the patterns leave out of the present state, and then the inner one."""

    inner: Stepper
    patterns: Floats
    encoder: Floats
    mean: Floats
    decay: Floats

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        with np.errstate(all="ignore"):
            coefficients = mixed(histories, self.encoder) - mixed(self.mean, self.encoder)
            remainder = histories[:, -1] - self.mean - mixed(coefficients[:, -1], self.patterns)
        return np.hstack([remainder, self.inner.start(coefficients, forcing)])

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        from chaoscast_emulators.kernels.reduced import add_remainder

        remainder, carry = (part.copy() for part in np.hsplit(carry, [len(self.mean)]))
        inner_noise, outer_noise = None, NO_NOISE
        if noise is not None:
            inner_noise = mixed(noise, self.encoder)
            outer_noise = mixed(-inner_noise, self.patterns)
            outer_noise += noise
        carry, coefficients = self.inner.advance(carry, forcing, inner_noise)
        states = mixed(coefficients, self.patterns)
        add_remainder(states, self.mean, remainder, self.decay, outer_noise)
        return np.hstack([remainder, carry]), states
