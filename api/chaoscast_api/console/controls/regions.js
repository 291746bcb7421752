// Regions of phase space or of a grid, to report on or to leave out of a training.

import { datasetMaps } from "../charts/fields.js";
import { areaOf } from "../charts/plane.js";
import { quantities, scalars, sizeOf } from "../columns.js";
import { fill, html } from "../dom.js";
import { FieldError, field, fields, group, numberIn, numberInput, select, textIn, textInput } from "../forms.js";
import { action, hint, row, stack } from "../widgets.js";

const pairsOf = (names) => names.map((name) => [name, name]);

const limits = () => [numberInput({ placeholder: "No limit" }), numberInput({ placeholder: "No limit" })];

/** The intervals by name. Those that are open at both ends say nothing, and are left out. */
function intervalsIn(conditions) {
  const closed = conditions.filter(([, ends]) => ends.some(textIn));
  if (!closed.length) throw new FieldError(conditions[0][1][0], "a region needs at least one limit.");
  const twice = closed.find(([name], at) => closed.findIndex(([other]) => other === name) < at);
  if (twice) throw new FieldError(twice[1][0], `the region has limits for ${twice[0]} already.`);
  return Object.fromEntries(closed.map(([name, ends]) => [name, ends.map((end) => numberIn(end) ?? null)]));
}

function byLimits(label, names) {
  const [conditions, holder] = [[], stack()];
  function add() {
    const [choice, ends] = [select(pairsOf(names), names[conditions.length]), limits()];
    conditions.push([choice, ends]);
    holder.append(fields(field(label, choice), field("At least", ends[0]), field("Below", ends[1])));
  }
  add();
  return {
    elements: [holder, names.length > 1 && row(action("Add a limit", add, { kind: "quiet" }))],
    read: () => intervalsIn(conditions.map(([choice, ends]) => [choice.value, ends])),
  };
}

function byArea(dataset) {
  const { grid } = dataset;
  const conditions = grid.axes.filter(({ name }) => sizeOf(grid, name) > 1).map(({ name }) => [name, limits()]);
  function onPick(plane, box) {
    const area = areaOf(plane, box);
    for (const [name, ends] of conditions) ends.forEach((end, side) => (end.value = area[name]?.[side] ?? end.value));
  }
  const inputs = conditions.map(([name, [low, high]]) => [field(`${name} from`, low), field(`${name} to`, high)]);
  return {
    elements: [hint("Drag over the map, or type the limits."), datasetMaps(dataset, { onPick }), fields(inputs)],
    read: () => intervalsIn(conditions),
  };
}

function byVariables(names) {
  const choice = select(pairsOf(names), null, { multiple: true, required: true, size: Math.min(names.length, 8) });
  return { elements: field("Variables", choice), read: () => [...choice.selectedOptions].map(({ value }) => value) };
}

/** The kinds of region that suit a dataset, by their field in the request. */
function kindsFor(dataset) {
  const [columns, variables] = [scalars(dataset), quantities(dataset, "variables")];
  const wavenumbers = () => Array.from({ length: (variables.length >> 1) + 1 }, (_, at) => String(at));
  return [
    dataset.grid && ["area", "An area of the grid", () => byArea(dataset)],
    columns.length && ["box", "A range of values", () => byLimits("Column", columns)],
    variables.length > 1 && ["variables", "Some of the variables", () => byVariables(variables)],
    dataset.layout === "ring" && ["spectrum", "A range of amplitudes", () => byLimits("Wavenumber", wavenumbers())],
  ].filter(Boolean);
}

function region(dataset, number, onRemove) {
  const kinds = kindsFor(dataset);
  const name = textInput({ value: `region ${number}`, required: true });
  const kind = select(kinds, null, { onchange: choose });
  const holder = stack();
  let chosen;
  function choose() {
    chosen = kinds[kind.selectedIndex][2]();
    fill(holder, chosen.elements);
  }
  choose();
  const remove = row(action("Remove the region", onRemove, { kind: "quiet danger" }));
  return {
    element: html(
      "div",
      { class: "stack inset" },
      fields(field("Region name", name), field("Kind", kind)),
      holder,
      remove,
    ),
    read: () => ({ name: textIn(name), [kind.value]: chosen.read() }),
  };
}

/** `name` is the field of the request. `read()` is undefined while there are no regions. */
export function regionsControl(legend, name, help, dataset) {
  const [regions, holder] = [new Set(), stack()];
  let made = 0;
  function add() {
    const added = region(dataset, ++made, () => {
      regions.delete(added);
      added.element.remove();
      adding[0].focus();
    });
    regions.add(added);
    holder.appendChild(added.element).querySelector("input").focus();
  }
  const adding = action("Add a region", add);
  return {
    element: group(legend, { name }, hint(help), holder, row(adding)),
    read: () => (regions.size ? [...regions].map(({ read }) => read()) : undefined),
  };
}
