import { extent } from "../charts/canvas.js";
import { planeChoice, wholeOf } from "../charts/fields.js";
import { colourScale, gridMap } from "../charts/map.js";
import { quantities, scalars, unitOf } from "../columns.js";
import { fill, html } from "../dom.js";
import { number, withUnit } from "../format.js";
import { field, fields, select } from "../forms.js";
import { get } from "../service.js";
import { card, empty, hint, stack, table } from "../widgets.js";

/** A normal mode that swings has a second pattern. */
const partsOf = (modes, at) => [
  ["Pattern", modes.patterns[at]],
  ...(modes.periods[at] == null ? [] : [["A quarter of a period later", modes.quadratures[at]]]),
];

function maps(plane, { name, unit }, parts) {
  const cells = wholeOf(plane);
  const [low, high] = extent(...parts.map(([, values]) => cells.map(({ column }) => values[column]))) ?? [0, 0];
  const size = Math.max(-low, high) || 1;
  const colours = colourScale([-size, size]);
  function drawn([label, values]) {
    const map = gridMap(`${label}: ${withUnit(name, unit)}`, plane);
    map.show(values, colours);
    return map;
  }
  return [html("div", { class: "side-by-side" }, parts.map(drawn)), colours.bar];
}

function loadings(model, names, parts) {
  const places = new Map(model.variables.map((name, column) => [name, column]));
  const columns = [
    { title: "Variable", cell: (name) => withUnit(name, unitOf(model, name)) },
    ...parts.map(([title, values]) => ({ title, cell: (name) => number(values[places.get(name)]), numeric: true })),
  ];
  const element = table("The mode's pattern", columns, names);
  element.classList.add("long");
  return element;
}

function summary(model, modes) {
  const time = (title, times) => ({
    title: withUnit(title, model.time_unit ?? model.units.time),
    cell: (at) => number(times[at]),
    numeric: true,
  });
  const share = { title: "Variance", cell: (at) => `${number(100 * modes.variance_shares[at])} %`, numeric: true };
  const figures =
    modes.kind === "eof" ? [share] : [time("Period", modes.periods), time("Decay time", modes.decay_times)];
  return table("Modes", [{ title: "Mode", cell: (at) => at + 1 }, ...figures], [...modes.patterns.keys()]);
}

export async function modesTab(signal, model) {
  const modes = await get(`${model.url}/modes`).catch((error) =>
    error.status === 422 ? error : Promise.reject(error),
  );
  if (!modes.patterns?.length)
    return card(null, empty("There are no modes", modes.message ?? "They all vanish at once."));
  const mapped = model.grid?.variables.filter(({ start }) => start < model.variables.length) ?? [];
  const plain = scalars(model, quantities(model, "variables"));
  const [mapHolder, tableHolder] = [stack(), stack()];
  let drawMaps = () => {};
  const choice = select(
    modes.patterns.map((_, at) => [at, `Mode ${at + 1}`]),
    0,
    { onchange: show },
  );
  function show() {
    drawMaps();
    fill(tableHolder, plain.length > 0 && loadings(model, plain, partsOf(modes, +choice.value)));
  }
  function onPlane(plane, variable) {
    drawMaps = () => fill(mapHolder, maps(plane, variable, partsOf(modes, +choice.value)));
    return drawMaps();
  }
  show();
  const explanation =
    modes.kind === "eof"
      ? "The patterns in which the model sees its data, the largest first."
      : "The slowest to decay come first. A mode falls to 1/e in its decay time, which is negative if it grows.";
  return [
    card(
      "Pattern",
      fields(field("Shown", choice)),
      mapped.length > 0 && planeChoice(model.grid, mapped, onPlane),
      tableHolder,
    ),
    card(modes.kind === "eof" ? "EOFs" : "Normal modes", hint(explanation), summary(model, modes)),
  ];
}
