"""A whole training without a server."""

import math
import time
from typing import Any

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.selection.plan import Plan
from chaoscast_emulators.selection.scorecard import OUT_OF_BUDGET, Scorecard
from chaoscast_emulators.selection.search import Outcome, Search


def train(data: Trajectories, reference: Trajectories | None = None, **fields: Any) -> Outcome:
    """The keywords are the fields of `Plan`, but for `reference`, which is data."""
    if not isinstance(data, Trajectories):
        raise InputError(f"data: a {type(data).__name__} must first become Trajectories, as by Trajectories.of.")
    plan = Plan.model_validate(fields | {"reference": None if reference is None else "given"})
    search = Search(data, plan, reference)
    began = time.monotonic()
    deadline = began + (plan.trials_budget or math.inf)
    cards: list[Scorecard] = []
    emulators: dict[int, Emulator] = {}
    while not (emulators and time.monotonic() > deadline) and (trials := search.next_round(cards)):
        for trial in trials:
            if emulators and time.monotonic() > deadline:
                cards.append(Scorecard.failed(trial, OUT_OF_BUDGET))
                continue
            card, emulator = search.run(trial, deadline)
            cards.append(card)
            if emulator:
                emulators[trial.index] = emulator
    return search.conclude(cards, emulators.__getitem__, began + (plan.budget_seconds or math.inf))
