"""Angles as points on a circle, so that no family sees them jump."""

from dataclasses import dataclass, replace

import numpy as np

from chaoscast_emulators.base import Floats, Integers, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.transforms.scaling import Scaling
from chaoscast_emulators.transforms.transform import Transform


class Angles(Transform):
    """Each variable whose range wraps becomes its sine, and its cosine is added after the other columns."""

    def inner(self, schema: Schema) -> Schema:
        cosines = [f"cos({schema.variables[column]})" for column in _columns(schema)]
        return schema.as_vector([*schema.variables, *cosines])

    def shapes(self, schema: Schema) -> dict[str, tuple[int, ...]]:
        return {"circles": (3, len(_columns(schema)))}

    def step_cost(self, schema: Schema, inner: int) -> int:
        return inner + 200 * len(_columns(schema))

    def fit(self, data: Trajectories, scaling: Scaling) -> tuple[NamedArrays, Trajectories]:
        columns = _columns(data.schema)
        radians = 2 * np.pi / data.schema.column_ranges.turn[columns]
        points = np.exp(1j * radians * data.states[:, columns])
        circles = np.array([radians, points.real.mean(axis=0), np.maximum(points.std(axis=0), 1e-12)])
        states = _Circles(columns, *circles).points(data.states)
        return {"circles": circles}, replace(data, schema=self.inner(data.schema), states=states)

    def stepper(self, arrays: NamedArrays, schema: Schema, inner: Stepper) -> Stepper:
        return _AngleStepper(inner, _Circles(_columns(schema), *arrays["circles"]))


def _columns(schema: Schema) -> Integers:
    return np.flatnonzero(schema.column_ranges.turn)


@dataclass(frozen=True, eq=False)
class _Circles:
    columns: Integers
    radians: Floats
    """In one standard unit."""
    centre: Floats
    """The mean cosine. Angles count from their mean, so the mean sine is near zero."""
    spread: Floats

    def points(self, states: Floats) -> Floats:
        angles = states[..., self.columns] * self.radians
        return self._joined(states, np.sin(angles), np.cos(angles) - self.centre)

    def moves(self, changes: Floats, angles: Floats) -> Floats:
        """What small changes of the states do to the points at these `angles`."""
        turned, angles = changes[..., self.columns] * self.radians, angles * self.radians
        return self._joined(changes, turned * np.cos(angles), -turned * np.sin(angles))

    def states(self, points: Floats) -> Floats:
        states, cosines = points[..., : -len(self.columns)].copy(), points[..., -len(self.columns) :]
        angles = np.arctan2(states[..., self.columns] * self.spread, cosines * self.spread + self.centre)
        states[..., self.columns] = angles / self.radians
        return states

    def _joined(self, states: Floats, sines: Floats, cosines: Floats) -> Floats:
        points = np.concatenate([states, cosines / self.spread], axis=-1)
        points[..., self.columns] = sines / self.spread
        return points


@dataclass(frozen=True, eq=False)
class _AngleStepper:
    """The carry is the present angles, and then the inner one."""

    inner: Stepper
    circles: _Circles

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        carry = self.inner.start(self.circles.points(histories), forcing)
        return np.hstack([histories[:, -1, self.circles.columns], carry])

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        if noise is None:
            return self._advance(carry, forcing, None)
        # Noise moves a point along its circle, in a direction that changes with each step.
        states = np.empty_like(noise)
        for step in range(noise.shape[1]):
            moves = self.circles.moves(noise[:, step], carry[:, : len(self.circles.columns)])
            carry, states[:, step : step + 1] = self._advance(carry, forcing[:, step : step + 1], moves[:, None])
        return carry, states

    def _advance(self, carry: Floats, forcing: Floats, noise: Floats | None) -> tuple[Floats, Floats]:
        inner, forcing = (np.ascontiguousarray(each) for each in (carry[:, len(self.circles.columns) :], forcing))
        inner, points = self.inner.advance(inner, forcing, noise)
        with np.errstate(all="ignore"):
            states = self.circles.states(np.where(np.isfinite(points), points, np.nan))
        return np.hstack([states[:, -1, self.circles.columns], inner]), states
