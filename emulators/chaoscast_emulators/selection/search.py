"""A training: rounds of trials, each of which may run anywhere, and then the choice."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from chaoscast_emulators.base import InputError, Progress, ignore_progress
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.selection import default_search
from chaoscast_emulators.selection.choice import beats, choose, ranking
from chaoscast_emulators.selection.filling import Fill, filled, training_rows
from chaoscast_emulators.selection.notes import budget_notes, finding_notes, winner_notes
from chaoscast_emulators.selection.plan import Plan, Trial
from chaoscast_emulators.selection.scorecard import Scorecard, Summary
from chaoscast_emulators.selection.split import Split
from chaoscast_emulators.selection.trials import Trials
from chaoscast_emulators.selection.winner import OutOfTimeError, Winner
from chaoscast_emulators.training.device import device_notes

MOST_PARAMETERS = 50_000_000
_BAR_SHARE, _BAR_SLACK = 0.5, 0.1  # below half the leader's score, less a block's luck, no other block would save it


@dataclass(frozen=True, eq=False)
class Outcome:
    emulator: Emulator
    summary: Summary


class Search:
    """Cheap to build and free of state, so that each worker can have its own."""

    def __init__(
        self,
        data: Observations,
        plan: Plan,
        reference: Observations | None = None,
        max_parameters: int = MOST_PARAMETERS,
        fill: Fill = filled,
    ) -> None:
        plan.check(data.schema, len(data))
        data, self.plan = training_rows(data, plan, fill)
        split = Split.of(data, self.plan)
        reference = reference.pick(split.data.schema.variables, ()).complete() if reference else split.data
        self.trials = Trials(
            split, self.plan, None if plan.rule in ("skill", "one_step") else reference, max_parameters
        )

    def next_round(self, scorecards: Sequence[Scorecard]) -> list[Trial]:
        """The trials to run next, cheapest first. None are left when it is time to conclude."""
        if self.plan.candidates:
            return [] if scorecards else self.plan.trials()
        leaders = ranking(scorecards)[:1] if self.plan.rule == "skill" else []
        bars = (
            _BAR_SHARE * score - _BAR_SLACK for each in leaders for score in each.skill.block_scores[:1] if score > 0
        )
        return self.plan.repeated(self._round(scorecards).specs, first=len(scorecards), bar=next(bars, None))

    def _round(self, scorecards: Sequence[Scorecard]) -> default_search.Round:
        return default_search.next_round(self.trials.profile, scorecards, self.plan.repeats, self.trials.work)

    def run(
        self, trial: Trial, deadline: float = math.inf, progress: Progress = ignore_progress
    ) -> tuple[Scorecard, Emulator | None]:
        """The scorecard and, unless the candidate failed or was dropped, its model of the first fold."""
        return self.trials.run(trial, deadline, progress)

    def conclude(
        self,
        scorecards: Sequence[Scorecard],
        load: Callable[[int], Emulator],
        deadline: float = math.inf,
        progress: Progress = ignore_progress,
    ) -> Outcome:
        """Choose, refit and calibrate. `load` gives the emulator of the trial with that index."""
        plan, trials, ranked = self.plan, self.trials, ranking(scorecards)
        if not ranked:
            raise InputError(f"No candidate could be trained. {scorecards[0].failure}")
        best = choose(ranked, plan.rule)
        winner = Winner(trials, best, load(best.card.index), deadline)
        emulator, refit_was_cut, notes = winner.checked, False, [*trials.data.notes]
        if winner.wants_refit:
            try:
                with device_notes(notes):
                    emulator = winner.refitted(progress)
            except OutOfTimeError:
                refit_was_cut = True
        is_refit, baselines = emulator is not winner.checked, winner.baselines()
        if plan.refit and not (is_refit or refit_was_cut):
            notes.append("The refit went wrong, so the model has not learnt from the latest, held-out rows.")
        unbeaten = [name for name, baseline in baselines.items() if not beats(best.skill, baseline)]
        left = None if plan.candidates else self._round(scorecards)
        emulator, calibration_was_cut = winner.calibrated(emulator)
        record = Summary(
            candidates=sorted(scorecards, key=lambda card: card.index),
            chosen=best.card.index,
            refitted=is_refit,
            baselines=baselines,
            beats_baselines=not unbeaten,
            notes=[
                *winner_notes(best, unbeaten, trials.confounded, winner.has_sound_members(emulator)),
                *trials.split.notes,
                *([] if plan.candidates else finding_notes(emulator.spec, emulator.schema)),
                *budget_notes(plan, scorecards, best, left, refit_was_cut, calibration_was_cut),
                *dict.fromkeys([*notes, *(note for card in scorecards for note in card.notes)]),
            ],
        )
        return Outcome(emulator, record)
