"""What a user must know about a training's result."""

import itertools
from collections.abc import Sequence

from chaoscast_emulators.data.schema import Schema, listing
from chaoscast_emulators.families.average import AverageSpec
from chaoscast_emulators.families.spec import Spec
from chaoscast_emulators.selection.choice import Finisher
from chaoscast_emulators.selection.default_search import Round
from chaoscast_emulators.selection.plan import Plan
from chaoscast_emulators.selection.scorecard import Scorecard


def winner_notes(winner: Finisher, unbeaten: list[str], confounded: list[str], members_are_sound: bool) -> list[str]:
    notes = [f"The model does not beat {name.replace('_', ' ')} on held-out data." for name in unbeaten]
    if confounded:
        credit = (
            "may credit the state with its effect" if winner.card.confounded else "credits the change to the forcing"
        )
        notes.append(
            f"The state moves with the slow forcing {listing(confounded)}, so the data cannot tell the effect of one "
            f"from that of the other. The model {credit}. Train or test it on another scenario too."
        )
    if winner.long_run.verdict == "diverged":
        notes.append("The model's long run diverged: use it for short forecasts only.")
    if members_are_sound:
        notes.append("Chance drives these data, so a run without noise is too calm: for statistics, ask for members.")
    elif winner.long_run.verdict == "wrong_climate":
        notes.append("The model's long run does not keep the data's climate: use it for forecasts, not for statistics.")
    return notes


def finding_notes(spec: Spec, schema: Schema) -> list[str]:
    """What the default search has found to pay, where a user would not guess it."""
    parts = [spec, *(spec.members if isinstance(spec, AverageSpec) else ())]
    notes = []
    for part in parts:
        for each in part.transforms:
            if each.kind == "logarithm":
                notes.append(f"The model works on the logarithm of {listing(each.variables or [*schema.quantities])}.")
        for name, rows in zip(schema.forcings, itertools.cycle(part.dead_time)):
            if rows != 1:
                when = f"no sooner than {rows} rows later" if rows else "on its own row"
                notes.append(f"In the model, the forcing {name} acts {when}.")
    return [*dict.fromkeys(notes)]


def budget_notes(
    plan: Plan,
    cards: Sequence[Scorecard],
    winner: Finisher,
    left: Round | None,
    refit_was_cut: bool,
    calibration_was_cut: bool,
) -> list[str]:
    """`left` is what the default search would still have tried."""
    late = [card.spec for card in cards if card.cut_short or "budget" in (card.failure or "")]
    missed = [*late, *([*left.specs, *left.skipped] if left else [])]
    budget = f"The budget of {plan.budget_seconds:g} s" if plan.budget_seconds else "The default budget of work"
    notes = []
    if missed:
        families = ", ".join(sorted({spec.family for spec in missed}))
        notes.append(
            f"{budget} cut {len(missed)} of the candidates ({families}). A larger budget_seconds may do better."
        )
    if winner.card.cut_short:
        notes.append(f"{budget} ended during the chosen model's own trial, so its fit may be unfinished.")
    if calibration_was_cut:
        notes.append(f"{budget} cut the calibration short, so the bands rest on fewer forecasts.")
    if refit_was_cut:
        notes.append(f"{budget} left no time to refit the model, so it has not learnt from the held-out data.")
    return notes
