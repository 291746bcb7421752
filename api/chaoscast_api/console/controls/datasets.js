// Choosing a dataset, and what tells one from another.

import { fill, path } from "../dom.js";
import { count, moment, number, settings, versionRef } from "../format.js";
import { options, select } from "../forms.js";
import { find, get } from "../service.js";
import { forWriters, link } from "../widgets.js";

export const waysToData = () =>
  forWriters([link("#/upload", "Upload a file", "button primary"), link("#/simulate", "Simulate a system", "button")]);

/** How a dataset was made, in a few words. */
export function origin({ name, source }) {
  const set = (values) => settings(Object.fromEntries(Object.entries(values).filter(([, value]) => value != null)));
  const joined = (...parts) => parts.filter(Boolean).join(", ");
  if (source.kind === "simulation") {
    const { system, parameters, forcing, noise, seed } = source;
    return joined(`Simulation of ${system}`, set({ ...parameters, ...forcing, noise: noise || null, seed }));
  }
  if (source.kind === "rollout") {
    const ensemble = source.members && `${count(source.members, "member")}, seed ${source.seed}`;
    return joined(`Rollout of ${versionRef(source)}`, count(source.steps, "step"), set(source.forcing ?? {}), ensemble);
  }
  if (source.kind === "reconstruction") return `Reconstruction by ${versionRef(source)}`;
  return source.files && String(source.files) !== name ? `Upload of ${source.files.join(", ")}` : "Upload";
}

const label = (dataset) =>
  [dataset.name, origin(dataset), `${number(dataset.samples)} samples`, moment(dataset.created_at)].join(" · ");

/**
 * The newest datasets, with `wanted` among them however old it is. They are listed again on each return to the draft.
 * `select(chosen, attributes, others)` makes a control whose values are their ids, and `get(id)` gives one.
 */
export async function datasetList(draft, wanted) {
  const controls = [];
  let byId;
  const pairs = (others) => [...[...byId.values()].map((dataset) => [dataset.id, label(dataset)]), ...others];
  async function load() {
    const { items } = await get("/v1/datasets", { limit: 100 });
    const needed = new Set([wanted, ...controls.map(([control]) => byId.get(control.value)?.id)]);
    const older = [...needed].filter((id) => id && !items.some((item) => item.id === id));
    items.push(...(await Promise.all(older.map((id) => find(path`/v1/datasets/${id}`)))).filter(Boolean));
    byId = new Map(items.map((dataset) => [dataset.id, dataset]));
    for (const [control, others] of controls) {
      const before = control.value;
      if (fill(control, options(pairs(others), before)).value !== before) control.dispatchEvent(new Event("change"));
    }
  }
  await load();
  draft.onReturn.push(load);
  return {
    get: (id) => byId.get(id),
    select(chosen, attributes, others = []) {
      const control = select(pairs(others), chosen, attributes);
      controls.push([control, others]);
      return control;
    },
  };
}
