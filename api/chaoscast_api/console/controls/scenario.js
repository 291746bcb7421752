// What drives a run: the forcing as it was recorded, that of another dataset, or values and ramps.

import { quantities, scalars } from "../columns.js";
import { settings } from "../format.js";
import { FieldError, field, fields, group, numberIn, numberInput } from "../forms.js";
import { hint } from "../widgets.js";

const MOST_FORCINGS = 12;

/** A number or a ramp, as the service takes a forcing. It is undefined if both inputs are empty. */
export function rampIn(from, to) {
  const ends = [numberIn(from), numberIn(to)];
  if (ends[1] === undefined) return ends[0];
  if (ends[0] === undefined) throw new FieldError(from, "a ramp needs its first value too.");
  return { ramp: ends };
}

/**
 * `read()` gives the fields of a `request`, and a `description` unless the forcing is as recorded.
 * Given another version, it leaves out the forcings which that one lacks.
 */
export function scenarioControl(model, datasets, legend = "Forcing") {
  if (!model.forcings.length) return { element: null, read: () => ({ request: {} }) };
  const source = datasets.select("", { name: "forcing_from" }, [["", "The dataset that the run starts from"]]);
  const ramps = scalars(model, quantities(model, "forcings"))
    .slice(0, MOST_FORCINGS)
    .map((name) => [name, numberInput({ placeholder: "As recorded" }), numberInput({ placeholder: "No ramp" })]);
  function read({ forcings } = model) {
    const given = ramps
      .map(([name, from, to]) => [name, rampIn(from, to)])
      .filter(([name, value]) => value !== undefined && forcings.includes(name));
    const [forcing, other] = [Object.fromEntries(given), datasets.get(source.value)];
    return {
      request: { forcing, forcing_from: other && { dataset: other.id } },
      description: [settings(forcing), other && `the forcing of ${other.name}`].filter(Boolean).join(", ") || undefined,
    };
  }
  const element = group(
    legend,
    { name: "forcing" },
    field("Recorded in", source),
    fields(ramps.map(([name, from, to]) => [field(`${name} at the start`, from), field(`${name} at the end`, to)])),
    hint("A value holds from the present on, and two make a ramp. Past the end of a record, one is needed."),
  );
  return { element, read };
}
