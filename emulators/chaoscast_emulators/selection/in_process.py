"""A whole training without a server."""

import math
import time
from functools import partial
from typing import Any

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.families.model import Model
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.selection.filling import filled
from chaoscast_emulators.selection.plan import Plan
from chaoscast_emulators.selection.retraining import plan_like
from chaoscast_emulators.selection.scorecard import OUT_OF_BUDGET, Scorecard
from chaoscast_emulators.selection.search import Outcome, Search


def train(
    data: Observations, reference: Observations | None = None, like: Model | None = None, **fields: Any
) -> Outcome:
    """The keywords are the fields of `Plan`, but for `reference`, which is data. `like` trains that model's Spec."""
    if not isinstance(data, Observations):
        raise InputError(f"data: a {type(data).__name__} must first become Trajectories, as by Trajectories.of.")
    fields |= {"reference": None if reference is None else "given"}
    plan = plan_like(like, data.schema, fields, None, data.stamps is None) if like else Plan.model_validate(fields)
    return carry_out(data, plan, reference)


def carry_out(data: Observations, plan: Plan, reference: Observations | None = None) -> Outcome:
    began = time.monotonic()
    deadline = began + (plan.trials_budget or math.inf)
    search = Search(data, plan, reference, fill=partial(filled, deadline=deadline))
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
