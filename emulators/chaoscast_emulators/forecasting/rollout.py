"""Long runs, streamed in flat memory. Their numbers depend neither on blocks, nor on the stride, nor on resuming."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from chaoscast_emulators.artifact import Artifact, prefixed, section
from chaoscast_emulators.base import Floats, Strict
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.forecasting.assessment import Launch, forcing_alert, perturbation, unfamiliar_alert
from chaoscast_emulators.forecasting.checkpoint import Checkpoint
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.initial_condition import InitialCondition
from chaoscast_emulators.forecasting.request import RolloutRequest
from chaoscast_emulators.metrics.divergence import divergence_bounds
from chaoscast_emulators.metrics.quantiles import quantiles_of
from chaoscast_emulators.uncertainty import alerts
from chaoscast_emulators.uncertainty.alerts import Alert
from chaoscast_emulators.uncertainty.climate_watch import ClimateWatch, WatchState
from chaoscast_emulators.uncertainty.noise import Perturbation
from chaoscast_emulators.uncertainty.trust import as_arrays, from_arrays

_BLOCK_WORK, _BLOCK_VALUES = 10**9, 2**17
# Each block reads a wide model's patterns from memory, so it should have some rows.
_WIDE_ROWS, _WIDE_VALUES = 24, 2**20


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
        self._initial = initial = request.initial(emulator, Checkpoint.of(after) if after else None)
        self._emulator = emulator = initial.emulator
        self._request = request
        saved = resume or after
        state = Artifact.from_bytes(saved) if saved else _beginning(initial.estimated(), request)
        self._reached = reached = Checkpoint.model_validate(state.manifest)
        self._carry, self._moments, self._recent = (state.arrays[name] for name in ("carry", "moments", "recent"))
        self._latest_noise = state.arrays["noise"]
        self._present = state.arrays.get("present", np.zeros_like(self._latest_noise))  # version 0.1 needed none
        self._notes = from_arrays(WatchState, section(state.arrays, "notes"))
        self._stepper = emulator.stepper(reached.width)
        self._noise = _perturbation(emulator, reached, self._latest_noise, self._present)
        self._watch = emulator.trust and ClimateWatch(
            emulator.scaling, emulator.trust.seen, initial.variables, self._notes
        )
        self._last = initial.elapsed + request.steps
        by_work = _BLOCK_WORK // emulator.step_cost(reached.width)
        columns = reached.width + len(emulator.schema.forcings)
        by_memory = max(_BLOCK_VALUES // columns, min(_WIDE_ROWS, _WIDE_VALUES // columns))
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
        members, levels = self._reached.members, self._request.quantiles
        start = self._initial.notes or self._request.notes
        if levels:
            return *start, f"The trajectories are the quantiles {', '.join(map(str, levels))} of {members} members."
        return (*start, f"The trajectories are the {members} members of an ensemble.") if members else start

    @property
    def progress(self) -> float:
        return (self._reached.elapsed - self._initial.elapsed) / self._request.steps

    def __iter__(self) -> Iterator[Block]:
        while self._reached.elapsed < self._last and not self._reached.diverged:
            yield self._advance(min(self._block_steps, self._last - self._reached.elapsed))

    def checkpoint(self) -> bytes:
        generator = self._noise.rng.bit_generator.state if self._noise else None
        reached = self._reached.model_copy(update={"generator": generator})
        arrays = {"carry": self._carry, "noise": self._latest_noise, "moments": self._moments, "recent": self._recent}
        arrays |= {"present": self._present} | prefixed("notes", as_arrays(self._notes))
        return Artifact(reached.model_dump(mode="json"), arrays).to_bytes()

    def summary(self) -> RolloutSummary:
        reached, scaling = self._reached, self._emulator.scaling
        mean: list[float | None] = [None] * reached.width
        std = mean
        if reached.elapsed:
            mean = scaling.restore(self._moments[0]).tolist()
            std = (np.sqrt(self._moments[1] / (reached.elapsed * len(self._carry))) * scaling.state_std).tolist()
        closing = self._watch.at_end(reached.elapsed) if self._watch and not reached.diverged else []
        warnings = _first_of_each(reached.alerts, closing)
        return RolloutSummary(steps=reached.elapsed, warnings=warnings, climate=RunClimate(mean=mean, std=std))

    def _advance(self, steps: int) -> Block:
        from chaoscast_emulators.kernels.running import add_moments, steps_within

        reached, members = self._reached, len(self._carry)
        elapsed = reached.elapsed
        forcing = np.tile(self._initial.forcing(elapsed, elapsed + steps), (members, 1, 1))
        if self._noise:
            years = self._initial.years(elapsed + 1, elapsed + steps + 1) if self._noise.noise.slopes.any() else None
            years = None if years is None else years[None]
            self._carry, states, observed = self._noise.advance(self._stepper, self._carry, forcing, years, elapsed)
        else:
            self._carry, states = self._stepper.advance(self._carry, forcing)
            observed = states
        finite = steps_within(observed, np.full(members, reached.bound))
        good = int(finite.min())
        found = self._inspect(states[0, :good], min(good + 1, steps))
        if good < steps:
            found.append(alerts.diverged(elapsed + good + 1, int(finite.argmin()) if self._noise else None))
        add_moments(observed[:, :good], elapsed * members, self._moments)
        update = {"elapsed": elapsed + good, "alerts": _first_of_each(reached.alerts, found)}
        self._reached = reached.model_copy(update=update)
        return self._stored(observed[:, :good], elapsed)

    def _inspect(self, states: Floats, driven: int) -> list[Alert]:
        """The warnings for the next states (step, variable), and for the forcing on `driven` steps."""
        if not self._watch:
            return []
        seen, initial, elapsed = self._watch.seen, self._initial, self._reached.elapsed
        known, states = {alert.code for alert in self._reached.alerts}, seen.states.of_watched(states)
        found = self._watch.feed(states, initial.given_forcing(elapsed, elapsed + len(states)), elapsed)
        if "forcing_out_of_range" not in known:
            first = elapsed or 1 - self._emulator.spec.history_needed
            found += filter(None, [forcing_alert(seen.forcing, initial, first, elapsed + driven)])
        if "unfamiliar_state" not in known:
            series = np.concatenate([self._recent, states])
            steps = elapsed + seen.states.first_unfamiliar(series[None], elapsed)[0]
            if steps.min() <= elapsed + len(states):
                found.append(unfamiliar_alert(initial, steps))
                series = series[:0]  # no longer needed, and which rows it ends with would depend on the blocks
            self._recent = series[-seen.states.span :].copy()
        return found

    def _stored(self, observed: Floats, elapsed: int) -> Block:
        stride, levels = self._request.stride, self._request.quantiles
        kept = slice(-(elapsed + 1) % stride, None, stride)
        states = np.ascontiguousarray(self._emulator.scaling.restore(observed[:, kept]))
        stored = quantiles_of(self._initial.ranges.around_their_mean(states), levels) if levels else states
        forcing = self._initial.given_forcing(elapsed + 1, elapsed + 1 + observed.shape[1])[kept].copy()
        return Block(self._stored_by(elapsed), self._initial.ranges.confined(stored), forcing)

    def _stored_by(self, step: int) -> int:
        return step // self._request.stride - self._initial.elapsed // self._request.stride


def _beginning(initial: InitialCondition, request: RolloutRequest) -> Artifact:
    emulator, history = initial.emulator, initial.history
    rows, width = history.shape
    launch = Launch.of(emulator, history[None], initial.forcing(1 - rows, 1)[None])
    if emulator.trust and initial.doubt is not None:
        launch = launch.estimated(initial.doubt[None])
    reached = Checkpoint(
        model=emulator.digest,
        variables=initial.variables,
        grid=initial.grid,
        members=request.members,
        seed=request.seed,
        time=initial.time,
        context=rows,
        outside=initial.outside,
        inflation=tuple(launch.inflation[0]),
        bound=float(divergence_bounds(history[-1:], emulator.wanders)[0]),
    )
    known = emulator.trust.seen.states if emulator.trust else None
    recent = known.of_watched(history[-known.span :]) if known else history[:0]
    members = request.members or 1
    arrays = {
        "carry": np.tile(launch.carry, (members, 1)),
        "present": np.tile(history[-1], (members, 1)),
        "noise": np.zeros((members, width)),
        "moments": np.zeros((2, width)),
        "recent": recent,
    }
    return Artifact(
        reached.model_dump(mode="json"),
        arrays | prefixed("notes", as_arrays(WatchState.blank(emulator, recent.shape[1]))),
    )


def _perturbation(emulator: Emulator, reached: Checkpoint, latest: Floats, present: Floats) -> Perturbation | None:
    if emulator.trust is None or reached.members is None:
        return None
    rng = np.random.default_rng(reached.seed)
    if reached.generator:
        rng.bit_generator.state = reached.generator
    return perturbation(emulator, emulator.trust, reached.context, np.array([reached.inflation]), rng, latest, present)


def _first_of_each(known: tuple[Alert, ...], found: list[Alert]) -> tuple[Alert, ...]:
    return alerts.in_order({alert.code: alert for alert in reversed([*known, *found])}.values())
