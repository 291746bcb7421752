"""Training a model's Spec again, on a record that has grown."""

from typing import Any

from chaoscast_emulators.data.alignment.columns import matched_schema
from chaoscast_emulators.data.alignment.times import nearest_samples_per_step, samples_per_step
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.families.model import Model
from chaoscast_emulators.selection.plan import Plan

_INHERITED = {"variables", "exclude", "standardise", "max_history", "seed", "outliers", "ranges"}


def plan_like(model: Model, data: Schema, given: dict[str, Any], earlier: Plan | None, even: bool = True) -> Plan:
    """With the model's Spec, columns and step, for all rows. `given` fields overrule those of its `earlier` plan."""
    spec, fields = model.spec, earlier.model_dump(include=_INHERITED, exclude_unset=True) if earlier else {}
    variables = given.get("variables") or (fields.get("variables") if spec.shared else None)
    fed = matched_schema(model.schema, spec.shared, data, variables, given.get("forcings"))
    if earlier and not spec.shared:  # its variables already lack the excluded sites
        fields["exclude"] = [region for region in earlier.exclude if not region.is_spatial]
    # The Spec's transforms count on its angles. Other ranges that were found are found again.
    angles = {name: known for name, known in fed.with_ranges_of(model.schema).ranges.items() if known.wraps}
    fields["ranges"] = fields.get("ranges", {}) | angles
    lead = given.get("lead") or (samples_per_step if even else nearest_samples_per_step)(model.schema, data)
    columns = {role: getattr(fed, role) for role in ("variables", "forcings")}
    columns = {role: None if names == getattr(data, role) else names for role, names in columns.items()}
    return Plan.model_validate(fields | {"candidates": [spec], "refit": True, "lead": lead} | given | columns)
