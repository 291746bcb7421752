"""Running forecasts with their bands, and finding the steps at which things go wrong. All is in standard units."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from chaoscast_emulators.base import Floats, InputError, Integers
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.initial_condition import InitialCondition
from chaoscast_emulators.metrics.divergence import blank_diverged, divergence_bounds
from chaoscast_emulators.uncertainty import alerts
from chaoscast_emulators.uncertainty.alerts import Alert
from chaoscast_emulators.uncertainty.bands import COVERAGE, deviate
from chaoscast_emulators.uncertainty.extrapolation import doubt
from chaoscast_emulators.uncertainty.inflation import inflation, recent_error
from chaoscast_emulators.uncertainty.noise import Perturbation
from chaoscast_emulators.uncertainty.out_of_distribution import ForcingRange
from chaoscast_emulators.uncertainty.predictors import Runs
from chaoscast_emulators.uncertainty.trust import Trust
from chaoscast_emulators.uncertainty.twins import SMALLER, distance, error_axes, kicked, with_twins


def forcing_alert(known: ForcingRange, initial: InitialCondition, first: int, stop: int) -> Alert | None:
    """The first value outside its range, on the steps from `first` up to `stop`. The history's count as step 0."""
    if not known.low.size:
        return None
    rows = initial.given_forcing(first, stop + 1)
    forcing = np.where(initial.emulator.is_immediate, rows[1:], rows[:-1])
    outside = known.excludes(forcing)
    if not outside.any():
        return None
    row, column = divmod(int(outside.argmax()), outside.shape[1])
    name, value = initial.emulator.schema.forcings[column], forcing[row, column]
    return alerts.out_of_range(max(first + row, 0), name, value, known.low[column], known.high[column])


def unfamiliar_alert(initial: InitialCondition, steps: Integers) -> Alert:
    """From the first unfamiliar step of each site, if the model is shared."""
    site = initial.variables[steps.argmin()] if initial.emulator.spec.shared else None
    return alerts.unfamiliar(int(steps.min()), site)


@dataclass(frozen=True, eq=False)
class Assessment:
    """The arrays have one entry for each run."""

    states: Floats
    """NaN from where a run diverges."""
    finite: Integers
    """How many steps come before that."""
    lower: Floats
    upper: Floats
    trusted_steps: Integers
    """By the spread alone."""
    unfamiliar: Integers
    """(run, site or 1): the first unfamiliar step. If there is none, the step after the last that is a number."""


@dataclass(frozen=True, eq=False)
class Launch:
    """Runs that are about to start from histories (run, row, variable) of one length."""

    emulator: Emulator
    histories: Floats
    past_forcing: Floats
    carry: Floats
    recent: Floats | None
    """(run, variable): the model's errors on the last rows, if they were checked."""

    @classmethod
    def of(cls, emulator: Emulator, histories: Floats, forcing: Floats, check: bool = True) -> Self:
        carry = emulator.stepper(histories.shape[2]).start(histories, forcing)
        return cls(emulator, histories, forcing, carry, recent_error(emulator, histories, forcing) if check else None)

    def estimated(self, doubts: Floats) -> Self:
        """For histories that are the model's own estimates, with standard deviations (run, variable) at the present.

        Its errors on such rows flatter it, and what it does not know of the present adds to them.
        """
        usual = self.trust.norms.error
        return replace(self, recent=np.hypot(usual if self.recent is None else np.fmax(self.recent, usual), doubts))

    @property
    def trust(self) -> Trust:
        if self.emulator.trust is None:
            raise InputError("The model was never calibrated, so it has neither bands nor ensembles.")
        return self.emulator.trust

    @property
    def inflation(self) -> Floats:
        """(run, site or 1)"""
        (runs, rows, width), shared = self.histories.shape, self.emulator.spec.shared
        if self.recent is None or self.emulator.trust is None:
            return np.ones((runs, width if shared else 1))
        return inflation(self.recent, self.trust.bands[self.trust.tier(rows)].rare_error, shared)

    def plain(self, forcing: Floats) -> tuple[Floats, Integers]:
        """The states alone, and how many steps of each run are numbers."""
        return self._blanked(self.emulator.stepper(self.histories.shape[2]).advance(self.carry, forcing)[1])

    def assess(self, forcing: Floats, years: Floats | None, level: float = COVERAGE) -> Assessment:
        """`forcing` is (run, step, column) as the stepper takes it, and `years` (run, step, 1) dates each step."""
        emulator, trust, (count, rows, width) = self.emulator, self.trust, self.histories.shape
        bands, norms, known = trust.bands[trust.tier(rows)], trust.norms, trust.seen.states
        stepper, shared = emulator.stepper(width), emulator.spec.shared
        states = np.empty((count, forcing.shape[1], width))
        twins, done = np.empty_like(states) if len(bands.kicks) else None, 0
        axes = error_axes(emulator, self.histories, self.past_forcing) if bands.start_error else None
        noise = kicked(bands.kicks, count, width, axes, bands.start_error)
        for block, squares in with_twins(stepper, self.carry, forcing, noise):
            now, done = np.s_[:, done : done + block.shape[1]], done + block.shape[1]
            states[now] = block
            if twins is not None:
                twins[now] = distance(squares, shared) / SMALLER
        states, finite = self._blanked(states)
        series, inflated = np.concatenate([self.histories[:, -known.span :], states], axis=1), self.inflation[:, None]
        recent = None if self.recent is None else self.recent[:, None] / inflated
        runs = Runs(states, series[:, known.span - 1 : -1], twins, recent, years)
        unfamiliar = known.first_unfamiliar(known.of_watched(series), 0)
        forced = self._forcing_strangeness(forcing)
        with np.errstate(invalid="ignore", over="ignore"):
            spread = bands.spread(runs, norms, inflated)
            lower, upper = bands.around(states, spread, norms, level)
            for run in np.flatnonzero((unfamiliar.min(axis=1) < finite) | forced.any(axis=(1, 2))):
                one, strange = np.s_[run : run + 1], known.strangeness(known.of_watched(series[run]))[:-1]
                own = Runs(states[one], runs.before[one])
                extra = doubt(stepper, self.carry[one], forcing[one], own, np.fmax(strange, forced[run]), norms, shared)
                # With no forcing to steer it back, the true system may have settled somewhere else.
                extra = extra if emulator.schema.forcings else np.fmax.accumulate(extra, axis=1)
                extra *= deviate(level) / deviate(COVERAGE)
                lower[one] = states[one] - np.hypot(states[one] - lower[one], extra)
                upper[one] = states[one] + np.hypot(upper[one] - states[one], extra)
            kept = slice(None) if emulator.pooled or len(trust.kept) == width else trust.kept
            apart = None if runs.twins is None else (runs.twins * inflated)[..., kept]
            trusted = (bands.risks(spread[..., kept], apart, norms.tolerance[kept]) < bands.risk).sum(axis=1)
        return Assessment(states, finite, lower, upper, trusted, unfamiliar)

    def ensemble(
        self, run: int, members: int, forcing: Floats, years: Floats | None, rng: np.random.Generator
    ) -> tuple[Floats, Integers]:
        """The members (member, step, variable) of one of the runs, and how many steps of each are numbers."""
        (_, rows, width), present = self.histories.shape, self.histories[run, -1:].repeat(members, axis=0)
        bounds = divergence_bounds(present, self.emulator.wanders)
        noise = perturbation(
            self.emulator, self.trust, rows, self.inflation[[run]], rng, np.zeros_like(present), present
        )
        carry, drive = (each[[run]].repeat(members, axis=0) for each in (self.carry, forcing))
        *_, observed = noise.advance(
            self.emulator.stepper(width), carry, drive, years if years is None else years[[run]], 0
        )
        return observed, blank_diverged(observed, bounds)

    def _blanked(self, states: Floats) -> tuple[Floats, Integers]:
        states = np.ascontiguousarray(states)
        return states, blank_diverged(states, divergence_bounds(self.histories[:, -1], self.emulator.wanders))

    def _forcing_strangeness(self, forcing: Floats) -> Floats:
        """(run, step, 1)"""
        scaling, is_immediate = self.emulator.scaling, self.emulator.is_immediate
        if not (count := len(is_immediate)):
            return np.zeros((len(forcing), 1, 1))
        columns = np.arange(count) + is_immediate * (forcing.shape[2] // 2)  # a drive's second half is the next row's
        given = forcing[..., columns] * scaling.forcing_std + scaling.forcing_mean
        return np.asarray(self.trust.seen.forcing.strangeness(given).max(axis=2, keepdims=True))


def perturbation(
    emulator: Emulator,
    trust: Trust,
    rows: int,
    inflated: Floats,
    rng: np.random.Generator,
    latest: Floats,
    present: Floats,
) -> Perturbation:
    """For members that began from a history of so many `rows`."""
    gains = trust.noise.gains[trust.tier(rows)]
    return Perturbation(trust.noise, trust.norms, gains, inflated, emulator.spec.shared, rng, latest, present)
