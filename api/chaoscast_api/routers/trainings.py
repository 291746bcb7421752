"""Families, trainings, and how a training's candidates fare."""

from contextlib import suppress
from typing import Annotated, Any, get_args

from fastapi import APIRouter

from chaoscast_api.decoding import json_body
from chaoscast_api.openapi import own_body
from chaoscast_api.service import Serving
from chaoscast_api.shapes.common import Answer
from chaoscast_api.shapes.models import Leaderboard, Training
from chaoscast_api.submitting import Submitting
from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.schema import Schema, positions
from chaoscast_emulators.families.average import AverageSpec
from chaoscast_emulators.families.pipeline import Pipeline
from chaoscast_emulators.families.single import SingleSpec
from chaoscast_emulators.selection.plan import Plan
from chaoscast_emulators.selection.retraining import plan_like
from chaoscast_emulators.selection.scorecard import Summary
from chaoscast_registry.errors import NotFound
from chaoscast_registry.jobs import Job
from chaoscast_registry.limits import Limits
from chaoscast_registry.names import check_name
from chaoscast_registry.work import TrainingWork, scorecard_of

router = APIRouter(prefix="/v1", tags=["models"])

_SEARCH = {"model": "lorenz", "dataset": "the id of a dataset"}
_BODY = own_body(
    Training,
    default_search=_SEARCH,
    given_candidates=_SEARCH | {"candidates": [{"family": "mlp"}, {"family": "linear", "delays": 8}], "repeats": 3},
    next_version=_SEARCH | {"like": "lorenz"},
    without_a_region=_SEARCH | {"exclude": [{"name": "right", "box": {"x": [0, None]}}]},
)


class Families(Answer):
    families: dict[str, dict[str, Any]]
    """The JSON Schema of each family's candidate."""


@router.get("/families")
def list_families() -> Families:
    specs = *get_args(get_args(SingleSpec)[0]), AverageSpec
    return Families(families={spec.model_fields["family"].default: spec.model_json_schema() for spec in specs})


@router.post("/trainings", status_code=202, openapi_extra=_BODY)
def train(training: Annotated[Training, json_body(Training)], service: Serving, submitter: Submitting) -> Job:
    """Try candidates and register the best. The job's result is `{"model": name, "version": number}`."""

    def prepare() -> TrainingWork:
        check_name(training.model)
        dataset = service.usable_dataset(training.dataset, "dataset")
        plan: Plan = training
        if training.like is not None:
            resolved, emulator = service.models.get(training.like)
            given = {name: getattr(training, name) for name in training.model_fields_set & {*Plan.model_fields}}
            plan = plan_like(emulator, dataset.columns, given, service.plan_of(resolved), dataset.even)
        fitted = plan.model_schema(dataset.columns)
        _check_size(plan, fitted, service.limits)
        plan.check(dataset.columns, dataset.samples)
        if training.reference is not None:
            reference = service.usable_dataset(training.reference, "reference").columns
            positions(fitted.variables, reference.columns, "reference")
        return TrainingWork(model=training.model, dataset=training.dataset, plan=plan)

    return submitter.submit(training, prepare)


@router.get("/jobs/{id}/candidates")
def get_leaderboard(id: str, service: Serving) -> Leaderboard:
    """The scorecards of a training so far. Those of one that failed or was cancelled are not kept."""
    # In this order, a training that ends between the two reads is seen to have ended.
    trials = service.registry.jobs.parts(id)
    job = service.registry.jobs.get(id)
    if job.kind != "training":
        raise InputError(f"id: only a training has candidates, and this job's kind is {job.kind}.")
    if job.result is not None:
        version = service.registry.models.resolve("{model}@{version}".format(**job.result))
        summary = Summary.model_validate(service.registry.models.get(version).summary)
        return Leaderboard(candidates=summary.candidates, chosen=summary.chosen, criterion=summary.criterion, pending=0)
    scorecards = []
    with suppress(NotFound):  # trials are deleted as their training ends
        scorecards = [scorecard_of(service.registry, trial) for trial in trials if trial.has_ended]
    pending = sum(not trial.has_ended for trial in trials)
    return Leaderboard(
        candidates=scorecards, criterion="score" if any(card.skill for card in scorecards) else None, pending=pending
    )


def _check_size(training: Plan, schema: Schema, limits: Limits) -> None:
    trials = training.trials()
    limits.enforce("candidates", len(trials) or training.repeats, "candidates, grid, repeats", "try fewer at a time")
    for spec in (trial.spec for trial in trials):
        settings = ", ".join(sorted(spec.model_fields_set - {"family"})) or "its defaults"
        field = f"candidates ({spec.family}, with {settings})"
        limits.enforce("model_parameters", Pipeline(spec, schema).parameter_count(), field, "choose a smaller model")
