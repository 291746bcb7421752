"""A model version as one file, to carry between registries: its artifact, with its plan and scorecards."""

from sqlalchemy import exc

from chaoscast_emulators.artifact import Artifact, digest
from chaoscast_emulators.base import InputError, Strict
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.selection.plan import Plan
from chaoscast_emulators.selection.scorecard import Summary
from chaoscast_registry.idempotency import Idempotency
from chaoscast_registry.limits import Limits
from chaoscast_registry.models import Resolved
from chaoscast_registry.registry import Registry

_PROVENANCE = "provenance"
_MOST_BYTES = 999_000_000  # one value in SQLite holds 10⁹


class _Provenance(Strict):
    digest: str | None = None
    plan: Plan | None = None
    summary: Summary | None = None


def export_model(registry: Registry, resolved: Resolved) -> bytes:
    """The file is an artifact like any other, so the library opens it too."""
    version = registry.models.get(resolved)
    artifact = Artifact.from_bytes(registry.models.artifact(resolved))
    provenance = {"digest": version.digest, "plan": version.plan, "summary": version.summary}
    return Artifact(artifact.manifest | {_PROVENANCE: provenance}, artifact.arrays).to_bytes()


def import_model(registry: Registry, name: str, content: bytes, key: str | None = None, owner: str = "") -> Resolved:
    """Register an exported file, or an artifact that the library saved, as the next version of `name`.

    A retry with the same idempotency `key` gets the version that the first try added.
    """
    idempotency = None if key is None else Idempotency(key, f"{name}/{digest(content)}", owner)
    if earlier := registry.models.replay(idempotency):
        return earlier
    artifact, provenance = _checked(content, registry.settings.limits)
    known = provenance.model_dump(mode="json", exclude_unset=True)
    try:
        with registry.db.write() as connection:
            return registry.models.add(
                connection,
                name,
                artifact,
                plan=known.get("plan"),
                summary=known.get("summary"),
                idempotency=idempotency,
            )
    except exc.IntegrityError:
        if earlier := registry.models.replay(idempotency):
            return earlier
        raise


def _checked(content: bytes, limits: Limits) -> tuple[Artifact, _Provenance]:
    if len(content) > _MOST_BYTES:
        raise InputError("file: a model of more than 1 GB does not fit in the database.")
    try:
        artifact = Artifact.from_bytes(content)
        provenance = _Provenance.model_validate(artifact.manifest.pop(_PROVENANCE, {}))
        address = digest(artifact.to_bytes())
        emulator = Emulator.from_artifact(artifact)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError("file: this is not a chaoscast model, or it is damaged.") from error
    if provenance.digest not in (None, address):
        raise InputError("file: the model has been damaged or changed since it was exported.")
    if artifact.arrays.keys() != emulator.to_artifact().arrays.keys():
        raise InputError("file: the model is damaged: it holds arrays that are no part of it.")
    if provenance.summary and (fault := _contradiction(provenance.summary, emulator)):
        raise InputError(f"file: its scorecards are damaged: {fault}.")
    size = emulator.pipeline.parameter_count()
    limits.enforce("model_parameters", size, "file", "ask the operator to raise it")
    return artifact, provenance


def _contradiction(summary: Summary, emulator: Emulator) -> str | None:
    """The digest does not cover the scorecards, and whatever shows them relies on these rules."""
    cards = {card.index: card for card in summary.candidates}
    if len(cards) < len(summary.candidates):
        return "two candidates have the same index"
    for index, card in cards.items():
        if card.family != card.spec.family:
            return f"candidate {index} is not of the family that its spec names"
        if (card.failure is None) == (card.skill is None):
            return f"candidate {index} must have either scores or a failure"
    chosen = cards.get(summary.chosen)
    if chosen is None or chosen.skill is None or chosen.dropped:
        return "the chosen candidate is not one that finished"
    return None if chosen.family == emulator.spec.family else "the chosen candidate is not of the model's family"
