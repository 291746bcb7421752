"""Fitting and scoring one candidate. All candidates of a training make the same held-out forecasts."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from chaoscast_emulators.base import InputError, Law, Progress, stage
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.pipeline import Pipeline
from chaoscast_emulators.families.spec import Spec
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.metrics.skill import Errors, Skill, summary
from chaoscast_emulators.selection import long_run
from chaoscast_emulators.selection.chance import crps_score
from chaoscast_emulators.selection.fold import Fold
from chaoscast_emulators.selection.plan import Plan, Trial
from chaoscast_emulators.selection.profile import Profile
from chaoscast_emulators.selection.reduced import responds
from chaoscast_emulators.selection.scorecard import LongRun, Scorecard
from chaoscast_emulators.selection.split import Split
from chaoscast_emulators.selection.structure import confounded_forcings
from chaoscast_emulators.training.device import device_notes

_LAW_ERROR, _ABOVE_NOISE = 1e-4, 3.0  # a law errs by the integrator's error, and by the noise of two rows
_USUAL_STEPS = 250  # for which a held-out forecast is followed
_VALUE_WORK = 150  # what it takes to copy, scale and score one value, in multiplications

_log = logging.getLogger(__name__)


class FitError(Exception):
    """Says why a fit gave no model."""


class Trials:
    def __init__(self, split: Split, plan: Plan, reference: Trajectories | None, max_parameters: int) -> None:
        """`reference` is what the paper's rules hold long runs against."""
        self.split, self.data, self.plan, self._max_parameters = split, split.data, plan, max_parameters
        self._long_run_test = cache(lambda shared: long_run.LongRunTest.of(self.data, shared, reference))

    @cached_property
    def context(self) -> int:
        """The rows of history that every candidate is given."""
        return self.split.context(self.plan.max_history, [trial.spec.history_needed for trial in self.plan.trials()])

    @cached_property
    def profile(self) -> Profile:
        return Profile.of(self.split, self.plan, self.context)

    @cached_property
    def confounded(self) -> list[str]:
        return confounded_forcings(self.data, self.split.scaling)

    def work(self, spec: Spec) -> float:
        """About how many multiplications a trial takes."""
        pipeline = self._checked(spec)
        step = pipeline.parameter_count() * (self.data.width if spec.shared else 1)
        rows, split, blocks = len(self.data), self.split, self.split.block_count(rotate=True)
        steps = split.forecasts * min(_USUAL_STEPS, rows // 5, split.horizon)
        scoring = blocks * (steps * step + (rows + steps) * self.data.width * _VALUE_WORK)
        fitting = pipeline.work(rows) * (1 if spec.seeks_law else blocks)
        return fitting + scoring + long_run.WORK + self.data.states.size * _VALUE_WORK

    def _checked(self, spec: Spec) -> Pipeline:
        pipeline = Pipeline(spec, self.data.schema)
        pipeline.check()
        if (count := pipeline.parameter_count()) > self._max_parameters:
            raise InputError(f"The model would have {count:,} parameters; the limit is {self._max_parameters:,}.")
        return pipeline

    def run(self, trial: Trial, deadline: float, progress: Progress) -> tuple[Scorecard, Emulator | None]:
        began, spec = time.monotonic(), trial.spec
        notes: list[str] = []
        try:
            self._checked(spec)
            folds = self.folds(spec)
            fits = 1 if spec.seeks_law else len(folds)

            def fitted(number: int) -> Emulator:
                own_deadline = time.monotonic() + (deadline - time.monotonic()) / (fits - number)
                part = stage(progress, number / fits, (number + 1) / fits)
                with device_notes(notes):
                    return self.fit(spec, folds[number].train, trial.seed, own_deadline, part)

            emulator = fitted(0)
            errors = [folds[0].errors(emulator)]
            is_lawless = emulator.law == "none" and not self.plan.candidates
            dropped = is_lawless or (trial.bar is not None and errors[0].score < trial.bar)
            for number in range(1, 0 if dropped else len(folds)):
                # A law is costly to find again, and has too few numbers to be flattered by rows that it has seen.
                errors.append(folds[number].errors(emulator if spec.seeks_law else fitted(number)))
        except (InputError, FitError) as failure:
            return Scorecard.failed(trial, str(failure)), None
        emulator, skill = replace(emulator, schema=self.data.schema), self.skill(errors)
        run = None if dropped else self.long_run(emulator)
        if skill.chance_rules and self.split.shows_chance and not (dropped or spec.shared):
            skill = skill.model_copy(update={"crps_score": crps_score(emulator, folds[0])})
        card = Scorecard.of(
            trial,
            skill=skill,
            long_run=run,
            dropped=dropped,
            confounded=bool(self.confounded) and not responds(spec),
            parameters=emulator.size,
            law=self._tested_law(emulator.law, errors[0], run),
            seconds=round(time.monotonic() - began, 3),
            cut_short=time.monotonic() > deadline,
            notes=notes,
        )
        return card, None if dropped else emulator

    def _tested_law(self, law: Law | None, held_out: Errors, run: LongRun | None) -> Law | None:
        """An exact law leaves only noise in the held-out rows too.

        It may well run away beyond a short transient, but not from data that stayed bounded for long.
        """
        if law != "exact":
            return law
        fits = self.skill([held_out]).one_step_rmse < _ABOVE_NOISE * self.profile.noise + _LAW_ERROR
        runs_away = run is not None and run.verdict == "diverged" and not self.split.is_short
        return law if fits and not runs_away else "approximate"

    def fit(self, spec: Spec, data: Trajectories, seed: int, deadline: float, progress: Progress) -> Emulator:
        try:
            emulator = Emulator.fit(spec, data, seed, deadline, progress, self.split.scaled_like)
            if not all(np.isfinite(array).all() for array in emulator.weights.values()):
                raise FloatingPointError("Some weights are not finite.")
        except (np.linalg.LinAlgError, ArithmeticError) as error:
            _log.info("A fit of %s broke down.", spec.family, exc_info=True)
            raise FitError("The fit broke down numerically.") from error
        except InputError:
            raise
        except ValueError as error:
            _log.exception("A fit of %s failed.", spec.family)
            raise FitError(f"The fit failed on an error in chaoscast, which the log shows: {error}") from error
        return emulator

    def folds(self, spec: Spec) -> list[Fold]:
        history = max(spec.history_needed, self.context)
        folds = self.split.folds(history, self.plan.max_history, rotate=not self.plan.candidates)
        if not spec.shared:
            return folds
        specs = [trial.spec for trial in self.plan.trials()]
        all_shared = all(each.shared for each in specs) if specs else self.plan.shared
        return [fold.without_sites(self.split.unseen_sites(turn), not all_shared) for turn, fold in enumerate(folds)]

    def skill(self, errors: Sequence[Errors]) -> Skill:
        return summary(errors, self.split.early, driven=bool(self.data.schema.forcings))

    def long_run(self, emulator: Emulator, *, member: bool = False) -> LongRun:
        return self._long_run_test(emulator.spec.shared).judge(emulator, self.context, member=member)
