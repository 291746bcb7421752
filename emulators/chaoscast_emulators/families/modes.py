"""The patterns that a model works with: its EOFs and, where it is linear, its normal modes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np
from pydantic import Field

from chaoscast_emulators.base import Floats, InputError, NamedArrays, Strict
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.families.model import Model
from chaoscast_emulators.transforms.eofs import Eofs
from chaoscast_emulators.transforms.transform import Transform

if TYPE_CHECKING:
    import xarray

Kind: TypeAlias = Literal["normal", "eof"]
_MOST_STATES = 2000  # their eigenvectors take some ten seconds
_VANISHING = 1e-8


class ModesRequest(Strict):
    count: int = Field(10, ge=1, le=1000)
    """The most modes to give."""
    kind: Kind | None = None
    """By default, normal modes if the model has them, and otherwise its EOFs."""


@dataclass(frozen=True, eq=False)
class Modes:
    """Normal modes come with the slowest to decay first, and EOFs with the largest. What does not apply is NaN."""

    schema: Schema
    kind: Kind
    patterns: Floats
    """(mode, variable), in the data's units."""
    quadratures: Floats
    """What each pattern turns into a quarter of a period later, before its decay."""
    periods: Floats
    decay_times: Floats
    """In which a mode falls to 1/e; negative if it grows. Both are in the unit of `dt`."""
    variance_shares: Floats

    def to_xarray(self) -> "xarray.Dataset":
        """Each variable `x` on its axes, with `x_quadrature`."""
        from chaoscast_maps.arrays import of_modes

        return of_modes(vars(self), self.schema.model_dump())


def modes(model: Model, count: int = 10, kind: Kind | None = None) -> Modes:
    request = ModesRequest(count=count, kind=kind)
    pipeline, unit = model.pipeline, model.scaling.state_std
    stages = pipeline.fitted_stages(model.weights)
    if not all(isinstance(transform, Eofs) or transform.is_additive for transform, _ in stages):
        raise InputError("A shared model has no modes, and neither has one whose transforms are not linear.")
    reductions = [at for at, (transform, _) in enumerate(stages) if isinstance(transform, Eofs)]
    propagator = (
        None if kind == "eof" else model.spec.propagator(pipeline.family_weights(model.weights), pipeline.inner)
    )
    if propagator:
        if (states := len(propagator[0]) * (max(propagator) + 1)) <= _MOST_STATES:
            return _normal_modes(model, propagator, stages, request.count)
        if kind or not reductions:
            raise InputError(f"The model's window holds {states:,} values; normal modes allow {_MOST_STATES:,}.")
    if kind == "normal" or not reductions:
        raise InputError(
            "The model has no such modes. Normal modes need the family linear or inverse, and EOFs the transform eofs."
        )
    shares = stages[reductions[0]][1]["shares"]
    chosen = np.flatnonzero(shares > 0)[: request.count]
    patterns = _outward(np.diag(np.sqrt(shares / (shares[0] or 1)))[chosen], stages[: reductions[0] + 1]) * unit
    unknown = np.full(len(chosen), np.nan)
    return Modes(model.schema, "eof", patterns, np.zeros_like(patterns), unknown, unknown, shares[chosen])


def _outward(patterns: Floats, stages: list[tuple[Transform, NamedArrays]]) -> Floats:
    """Patterns of what the last stage passes on, in the columns that the first takes."""
    for transform, arrays in reversed(stages):
        patterns = patterns @ arrays["patterns"] if isinstance(transform, Eofs) else patterns
    return patterns


def _normal_modes(
    model: Model, propagator: dict[int, Floats], stages: list[tuple[Transform, NamedArrays]], count: int
) -> Modes:
    """The eigenvectors of the companion matrix, which steps the whole window."""
    width, span, dt = len(propagator[0]), max(propagator) + 1, model.schema.dt
    companion = np.eye(span * width, k=-width)
    for lag, matrix in propagator.items():
        companion[:width, lag * width : (lag + 1) * width] = matrix
    values, vectors = np.linalg.eig(companion)
    found = []
    # Of each conjugate pair, the one that turns forwards. An EOF beyond the data's rank gives a mode with no pattern.
    for index in (
        each for each in np.argsort(-abs(values)) if values[each].imag >= 0 and abs(values[each]) > _VANISHING
    ):
        vector = vectors[:width, index] / np.linalg.norm(vectors[:width, index])
        parts = _outward(np.array([vector.real, -vector.imag]), stages)
        if (size := np.linalg.norm(model.schema.domain.rms(parts))) > _VANISHING:
            found.append((values[index], _upright(parts / size, model.schema) * model.scaling.state_std))
        if len(found) == count:
            break
    roots = np.array([root for root, _ in found], dtype=complex)
    patterns, quadratures = np.reshape([pair for _, pair in found], (-1, 2, len(model.schema.variables))).swapaxes(0, 1)
    with np.errstate(divide="ignore"):
        times = 2 * np.pi * dt / abs(np.angle(roots)), -dt / np.log(abs(roots))
    periods, decay_times = (np.where(np.isinf(each), np.nan, each) for each in times)
    return Modes(model.schema, "normal", patterns, quadratures, periods, decay_times, np.full(len(found), np.nan))


def _upright(parts: Floats, schema: Schema) -> Floats:
    """A pattern and its quadrature, from the phase at which the pattern is largest and its extreme is positive."""
    wave = parts[0] - 1j * parts[1]
    wave *= np.exp(-0.5j * np.angle(np.sum(schema.domain.weights * wave**2)))
    wave *= np.sign(wave.real[np.argmax(abs(wave.real))])
    return np.array([wave.real, -wave.imag])
