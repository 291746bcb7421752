"""Trainings, models, versions and aliases."""

import math
from datetime import datetime
from typing import Self

from fastapi import UploadFile
from pydantic import Field, computed_field

from chaoscast_api.shapes.common import Answer
from chaoscast_api.shapes.datasets import Columns
from chaoscast_emulators.base import Strict
from chaoscast_emulators.families import FamilySpec
from chaoscast_emulators.families.modes import Kind
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.metrics.skill import Skill
from chaoscast_emulators.selection import choice
from chaoscast_emulators.selection.plan import Plan
from chaoscast_emulators.selection.scorecard import Criterion, Scorecard
from chaoscast_emulators.terms.equations import Formula
from chaoscast_registry.aliases import AliasMove
from chaoscast_registry.models import Version, VersionDetail
from chaoscast_registry.names import NAME_PATTERN


class Training(Plan):
    model: str = Field(json_schema_extra={"pattern": NAME_PATTERN})
    """The name under which the winner is registered, as its next version."""
    dataset: str
    like: str | None = None
    """A model whose Spec, columns and step to train again, on all the rows. Other fields overrule its plan's."""


class _Ranked(Answer):
    candidates: list[Scorecard] = Field(default_factory=list)
    """The trials that have ended, in the order of their `index`."""
    chosen: int | None = None
    """The `index` of the winner, once there is one."""
    criterion: Criterion | None = None
    """The field of `skill` by which their forecasts are compared, once one has scores."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ranking(self) -> list[int]:
        """Each candidate's `index`: the winner, and then the best first, once size and a bad long run are paid for."""
        if (error := self.criterion or "score") != "score":  # as version 0.1 could rank them
            order = sorted(self.candidates, key=lambda card: getattr(card.skill, error, None) or math.inf)
        else:
            order = [each.card for each in choice.ranking(self.candidates)]
            order += sorted(self.candidates, key=lambda card: -card.skill.score if card.skill else math.inf)
        return sorted(dict.fromkeys(card.index for card in order), key=lambda index: index != self.chosen)


class Leaderboard(_Ranked):
    pending: int
    """How many more are queued or running. A search may yet add others."""


class _Registered(Answer):
    model: str
    version: int
    family: str
    dataset: str | None
    """The training data, unless the version was imported."""
    digest: str
    """The SHA-256 of the stored artifact."""
    created_at: datetime


class ModelBrief(_Registered):
    """A model, by its newest version."""

    aliases: dict[str, int]

    @classmethod
    def of(cls, newest: Version, aliases: dict[str, int]) -> Self:
        return cls(**dict(newest), dataset=newest.dataset_id, aliases=aliases)


class VersionBrief(_Registered):
    aliases: list[str]
    """Those that point to this version."""

    @classmethod
    def of(cls, version: Version, aliases: dict[str, int]) -> Self:
        own = [alias for alias, number in aliases.items() if number == version.version]
        return cls(**dict(version), dataset=version.dataset_id, aliases=own)


class VersionView(_Ranked, Columns, VersionBrief):
    spec: FamilySpec
    shared: bool
    """Whether the model takes any number of columns."""
    needs_time: bool
    history_needed: int
    """The fewest rows of history that a forecast must give."""
    context: int
    """The most rows of history that are of use."""
    parameters: int
    holds_training_states: bool
    """Whether its export shows some of the data that it was trained on."""
    equations: list[str] | None
    """The model in the data's names and units, if its family can be read."""
    formulas: list[Formula] | None
    """The same equations for SymPy and LaTeX, with standard errors."""
    plan: Plan | None
    """What the training asked for."""
    refitted: bool | None = None
    baselines: dict[str, Skill] = Field(default_factory=dict)
    beats_baselines: bool | None = None
    notes: list[str] = Field(default_factory=list)

    @classmethod
    def describing(cls, version: VersionDetail, aliases: dict[str, int], emulator: Emulator) -> Self:
        spec = emulator.spec
        fitted = {
            "spec": spec,
            "shared": spec.shared,
            "needs_time": spec.needs_time,
            "history_needed": spec.history_needed,
            "context": emulator.context,
            "parameters": emulator.pipeline.parameter_count(),
            "holds_training_states": emulator.holds_training_states,
            "equations": emulator.equations(),
            "formulas": emulator.formulas(),
            "plan": version.plan,
        }
        brief = VersionBrief.of(version, aliases)
        return cls.model_validate((version.summary or {}) | dict(brief) | dict(emulator.schema) | fitted)


class ModesView(Answer):
    """Normal modes come with the slowest to decay first, and EOFs with the largest. What does not apply is null."""

    kind: Kind
    periods: list[float | None]
    decay_times: list[float | None]
    """In which a mode falls to 1/e; negative if it grows. Both are in the unit of `dt`."""
    variance_shares: list[float | None]
    patterns: list[list[float]]
    """For each mode, a value for each of the model's `variables`, in its unit."""
    quadratures: list[list[float]]
    """What each pattern turns into a quarter of a period later, before its decay."""


class ModelFile(Strict):
    file: UploadFile
    """An exported model, or one that the library saved."""


class AliasTarget(Strict):
    version: int = Field(ge=1, lt=10**9, strict=True)


class Aliases(Answer):
    aliases: dict[str, int]
    moves: list[AliasMove]
    """A page of the record of changes, newest first."""
    next: str | None
