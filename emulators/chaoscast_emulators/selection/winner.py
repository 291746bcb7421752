"""What is done with the chosen candidate: it is fitted to all the data, calibrated, and held against the baselines."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from chaoscast_emulators.base import InputError, Progress, ignore_progress
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.metrics.skill import Skill
from chaoscast_emulators.selection.baselines import baselines_for
from chaoscast_emulators.selection.choice import Finisher
from chaoscast_emulators.selection.fold import Fold
from chaoscast_emulators.selection.trials import FitError, Trials
from chaoscast_emulators.uncertainty.calibration import WORK, calibrate, work_until
from chaoscast_emulators.uncertainty.hindcast_errors import HeldOut

_REFIT_SLACK = 0.9  # of the merit: a refit has seen the held-out rows, so only a fit that went wrong does worse
# A model without the held-out rows is of little use to someone who asked for them, or if it has then never met a part
# of a repeated input.
_NEEDED_REFIT_SLACK = 0.4


class OutOfTimeError(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Winner:
    trials: Trials
    finisher: Finisher
    checked: Emulator
    """Its model of the first fold, which is the only one that a trial keeps."""
    deadline: float

    @cached_property
    def _folds(self) -> list[Fold]:
        return self.trials.folds(self.checked.spec)

    @property
    def _fit_seconds(self) -> float:
        return (self.finisher.card.seconds or 0) / (1 if self.checked.spec.seeks_law else len(self._folds))

    @property
    def wants_refit(self) -> bool:
        """Given candidates stay as they were scored, except shared ones, which have yet to see some of the sites.

        So do the winners of the paper's rules, which judge one fit's luck, and laws, which take only a sample of a
        long record.
        """
        plan, spec = self.trials.plan, self.checked.spec
        is_sampled = spec.seeks_law and not self.trials.split.is_short
        is_usual = plan.rule == "skill" and (spec.shared or not (plan.candidates or is_sampled))
        return is_usual if plan.refit is None else plan.refit

    def refitted(self, progress: Progress) -> Emulator:
        """On all the data, unless that makes it worse. A fit that the deadline reaches is never kept."""

        def watched(share: float) -> None:
            if time.monotonic() > self.deadline:
                raise OutOfTimeError
            progress(share)

        trials, card = self.trials, self.finisher.card
        if time.monotonic() + self._fit_seconds / 2 > self.deadline:
            raise OutOfTimeError
        try:
            refit = trials.fit(card.spec, trials.data, card.seed, self.deadline, watched)
        except FitError:
            return self.checked
        watched(1)
        before, after = (
            Finisher(card, trials.skill([self._folds[0].errors(emulator)]), run).merit
            for emulator, run in ((self.checked, self.finisher.long_run), (refit, trials.long_run(refit)))
        )
        slack = _NEEDED_REFIT_SLACK if trials.plan.refit or trials.split.is_by_phase else _REFIT_SLACK
        return refit if after >= before - (1 - slack) * abs(before) else self.checked

    def calibrated(self, emulator: Emulator) -> tuple[Emulator, bool]:
        """And whether the deadline cut the calibration."""
        trials, card, (first, *others) = self.trials, self.finisher.card, self._folds
        held, is_late = [HeldOut(self.checked, first.held, first.starts)], False
        for fold in [] if card.spec.seeks_law else others:
            if is_late := time.monotonic() + 2 * self._fit_seconds > self.deadline:
                break
            with suppress(InputError, FitError):
                model = trials.fit(card.spec, fold.train, card.seed, self.deadline, ignore_progress)
                held.append(HeldOut(model, fold.held, fold.starts))
        fitted, lost_at = None if held[1:] else first.train, trials.split.tolerance(emulator.scaling)
        work = work_until(self.deadline)
        trust = calibrate(emulator, trials.data, held, fitted, tolerance=lost_at, seed=trials.plan.seed, work=work)
        return replace(emulator, trust=trust), is_late or work < WORK / 2

    def baselines(self) -> dict[str, Skill]:
        baselines = baselines_for(self.trials.split.period(self.trials.context)).items()
        return {
            name: self.trials.skill([fold.baseline_errors(each) for fold in self._folds]) for name, each in baselines
        }

    def has_sound_members(self, emulator: Emulator) -> bool:
        """Whether a member of an ensemble keeps the climate that the run without noise loses."""
        is_too_calm = self.finisher.long_run.verdict == "wrong_climate" and self.finisher.skill.chance_rules
        return is_too_calm and self.trials.long_run(emulator, member=True).verdict == "sound"
