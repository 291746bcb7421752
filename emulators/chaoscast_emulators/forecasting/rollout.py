"""Long runs, streamed in flat memory. Their numbers depend neither on blocks, nor on the stride, nor on resuming."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from chaoscast_emulators.artifact import Artifact, prefixed
from chaoscast_emulators.base import Floats, Strict
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.forecasting import alerts
from chaoscast_emulators.forecasting.alerts import Alert
from chaoscast_emulators.forecasting.assessment import divergence_bounds, forcing_alert, unfamiliar_alert
from chaoscast_emulators.forecasting.checkpoint import Checkpoint
from chaoscast_emulators.forecasting.climate_watch import ClimateWatch, Notes
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.initial_condition import InitialCondition
from chaoscast_emulators.forecasting.request import RolloutRequest
from chaoscast_emulators.uncertainty.inflation import surprise
from chaoscast_emulators.uncertainty.spread import Perturbation, quantiles_of
from chaoscast_emulators.uncertainty.trust import Trust, as_arrays, from_arrays

_BLOCK_WORK, _BLOCK_VALUES = 10**9, 2**17


@dataclass(frozen=True, eq=False)
class Block:
    """Stored rows, in the data's units. There may be none."""

    first: int
    """The index of the first among the rollout's stored rows."""
    states: Floats
    """(series, row, variable)"""
    forcing: Floats
    """(row, forcing)"""


class RunClimate(Strict):
    """For each variable, over every step and member; `null` if not one step was finite."""

    mean: list[float | None]
    std: list[float | None]


class RolloutSummary(Strict):
    """Of the whole run, with any rollouts that it continues."""

    steps: int
    warnings: tuple[Alert, ...]
    climate: RunClimate


class Rollout:
    """Iterate to run it. `resume` is a checkpoint of this same request, and `after` the last of the one it continues.

    An ensemble ends when any member diverges. Its other warnings are those of its first member.
    """

    def __init__(
        self,
        emulator: Emulator,
        request: RolloutRequest,
        resume: bytes | None = None,
        after: bytes | None = None,
        block_steps: int | None = None,
    ) -> None:
        self._emulator, self._request = emulator, request
        self._initial = initial = request.initial(emulator, Checkpoint.of(after) if after else None)
        saved = resume or after
        state = Artifact.from_bytes(saved) if saved else _beginning(initial, request)
        self._position = position = Checkpoint.model_validate(state.manifest)
        self._carry, self._moments, self._recent = (state.arrays[name] for name in ("carry", "moments", "recent"))
        self._latest_noise = state.arrays["noise"]
        self._notes = from_arrays(Notes, state.section("notes"))
        self._stepper = emulator.stepper(position.width)
        self._noise = _perturbation(emulator.trust, position, self._latest_noise)
        self._watch = emulator.trust and ClimateWatch(emulator, emulator.trust, initial.variables, self._notes)
        self._last = initial.elapsed + request.steps
        by_work = _BLOCK_WORK // emulator.step_cost(position.width)
        by_memory = _BLOCK_VALUES // (position.width + len(emulator.schema.forcings))
        self._block_steps = block_steps or max(1, min(by_work, by_memory) // max(len(self._carry), self.series))

    @property
    def schema(self) -> Schema:
        """Of the stored rows. They have dates only if the request gave a time."""
        schema = self._initial.schema.undated() if self._initial.time is None else self._initial.schema
        return schema.model_copy(update={"dt": schema.dt * self._request.stride})

    @property
    def series(self) -> int:
        """How many trajectories are stored: one, or an ensemble's members or quantiles."""
        return len(self._request.quantiles or self._carry)

    @property
    def rows(self) -> int:
        """How many rows each will have, unless the run diverges."""
        return self._stored_by(self._last)

    @property
    def start_time(self) -> float:
        stride = self._request.stride
        return float(self._initial.times(np.array((self._initial.elapsed // stride + 1) * stride)))

    @property
    def notes(self) -> tuple[str, ...]:
        members, levels = self._position.members, self._request.quantiles
        if levels:
            return (f"The trajectories are the quantiles {', '.join(map(str, levels))} of {members} members.",)
        return (f"The trajectories are the {members} members of an ensemble.",) if members else ()

    @property
    def progress(self) -> float:
        return (self._position.elapsed - self._initial.elapsed) / self._request.steps

    def __iter__(self) -> Iterator[Block]:
        while self._position.elapsed < self._last and not self._position.diverged:
            yield self._advance(min(self._block_steps, self._last - self._position.elapsed))

    def checkpoint(self) -> bytes:
        generator = self._noise.rng.bit_generator.state if self._noise else None
        position = self._position.model_copy(update={"generator": generator})
        arrays = {"carry": self._carry, "noise": self._latest_noise, "moments": self._moments, "recent": self._recent}
        return Artifact(position.model_dump(mode="json"), arrays | prefixed("notes", as_arrays(self._notes))).to_bytes()

    def summary(self) -> RolloutSummary:
        position, scaling = self._position, self._emulator.scaling
        mean: list[float | None] = [None] * position.width
        std = mean
        if position.elapsed:
            mean = scaling.restore(self._moments[0]).tolist()
            std = (np.sqrt(self._moments[1] / (position.elapsed * len(self._carry))) * scaling.state_std).tolist()
        closing = self._watch.at_end(position.elapsed) if self._watch and not position.diverged else []
        warnings = _first_of_each(position.alerts, closing)
        return RolloutSummary(steps=position.elapsed, warnings=warnings, climate=RunClimate(mean=mean, std=std))

    def _advance(self, steps: int) -> Block:
        from chaoscast_emulators.kernels.running import add_moments, steps_within

        position, members = self._position, len(self._carry)
        elapsed = position.elapsed
        forcing = np.tile(self._initial.forcing(elapsed, elapsed + steps), (members, 1, 1))
        if self._noise:
            self._carry, states, observed = self._noise.advance(self._stepper, self._carry, forcing, elapsed)
        else:
            self._carry, states = self._stepper.advance(self._carry, forcing)
            observed = states
        finite = steps_within(observed, np.full(members, position.bound))
        good = int(finite.min())
        found = self._inspect(states[0, :good], min(good + 1, steps))
        if good < steps:
            found.append(alerts.diverged(elapsed + good + 1, int(finite.argmin()) if self._noise else None))
        add_moments(observed[:, :good], elapsed * members, self._moments)
        update = {"elapsed": elapsed + good, "alerts": _first_of_each(position.alerts, found)}
        self._position = position.model_copy(update=update)
        return self._stored(observed[:, :good], elapsed)

    def _inspect(self, states: Floats, driven: int) -> list[Alert]:
        """The warnings for the next states (step, variable), and for the forcing on `driven` steps."""
        if not self._watch:
            return []
        trust, initial, elapsed = self._watch.trust, self._initial, self._position.elapsed
        known = {alert.code for alert in self._position.alerts}
        found = self._watch.feed(states, initial.given_forcing(elapsed, elapsed + len(states)), elapsed)
        if "forcing_out_of_range" not in known:
            first = elapsed or 1 - self._emulator.spec.history_needed
            found += filter(None, [forcing_alert(trust.forcing, initial, first, elapsed + driven)])
        if "unfamiliar_state" not in known:
            series = np.concatenate([self._recent, states])
            steps = elapsed + trust.support.first_unfamiliar(series[None], elapsed)[0]
            if steps.min() <= elapsed + len(states):
                found.append(unfamiliar_alert(initial, steps))
                series = series[:0]  # no longer needed, and which rows it ends with would depend on the blocks
            self._recent = series[-trust.support.span :].copy()
        return found

    def _stored(self, observed: Floats, elapsed: int) -> Block:
        stride, levels = self._request.stride, self._request.quantiles
        kept = slice(-(elapsed + 1) % stride, None, stride)
        states = np.ascontiguousarray(self._emulator.scaling.restore(observed[:, kept]))
        forcing = self._initial.given_forcing(elapsed + 1, elapsed + 1 + observed.shape[1])[kept].copy()
        return Block(self._stored_by(elapsed), quantiles_of(states, levels) if levels else states, forcing)

    def _stored_by(self, step: int) -> int:
        return step // self._request.stride - self._initial.elapsed // self._request.stride


def _beginning(initial: InitialCondition, request: RolloutRequest) -> Artifact:
    emulator, history = initial.emulator, initial.history
    rows, width = history.shape
    forcing = initial.forcing(1 - rows, 1)[None]
    position = Checkpoint(
        model=emulator.digest,
        variables=initial.variables,
        members=request.members,
        seed=request.seed,
        time=initial.time,
        context=rows,
        surprise=tuple(surprise(emulator, history[None], forcing)[0]),
        bound=float(divergence_bounds(emulator, history[-1:])[0]),
    )
    carry = emulator.stepper(width).start(history[None], forcing)
    recent = history[-emulator.trust.support.span :] if emulator.trust else history[:0]
    members = request.members or 1
    arrays = {
        "carry": np.tile(carry, (members, 1)),
        "noise": np.zeros((members, width)),
        "moments": np.zeros((2, width)),
        "recent": recent,
    }
    return Artifact(
        position.model_dump(mode="json"), arrays | prefixed("notes", as_arrays(Notes.blank(emulator, width)))
    )


def _perturbation(trust: Trust | None, position: Checkpoint, latest: Floats) -> Perturbation | None:
    if trust is None or position.members is None:
        return None
    rng = np.random.default_rng(position.seed)
    if position.generator:
        rng.bit_generator.state = position.generator
    return Perturbation(
        trust.spread, int(trust.bands.tier(position.context)), np.array([position.surprise]), rng, latest
    )


def _first_of_each(known: tuple[Alert, ...], found: list[Alert]) -> tuple[Alert, ...]:
    return alerts.in_order({alert.code: alert for alert in reversed([*known, *found])}.values())
