// Maps of gridded data, with a choice of the variable and the level, and a slider through time.

import { fill, html, path } from "../dom.js";
import { instant, withUnit } from "../format.js";
import { field, fields, select } from "../forms.js";
import { get, latestOnly } from "../service.js";
import { problem, stack } from "../widgets.js";
import { extent } from "./canvas.js";
import { colourScale, gridMap } from "./map.js";
import { axesOf, cellsIn, planeOf } from "./plane.js";

export const wholeOf = (plane) =>
  cellsIn(plane, [
    [0, 0],
    [plane.x.size - 1, plane.y.size - 1],
  ]);

/** What `make(plane, variable)` gives, made again whenever another variable or level is chosen. */
export function planeChoice(grid, variables, make) {
  const [controls, holder] = [fields(), stack()];
  const choice = select(
    variables.map(({ name }, at) => [at, name]),
    0,
    { onchange: choose },
  );
  const named = variables.length > 1 && field("Variable", choice);
  function choose() {
    const variable = variables[choice.value];
    const { level } = axesOf(grid, variable);
    const show = (at) => fill(holder, make(planeOf(grid, variable, at), variable));
    const levels = level && select([...level.labels.entries()], 0, { onchange: ({ target }) => show(+target.value) });
    fill(controls, named, levels && field(level.name, levels));
    show(0);
  }
  choose();
  return stack(controls, holder);
}

/** `onMove(value)` gives the text for that place on the slider, at once or as a promise. */
export function slider(label, min, max, value, onMove) {
  const output = html("output", { "aria-live": "off" });
  const move = latestOnly(async (signal) => {
    const text = await onMove(input.valueAsNumber, signal);
    signal.throwIfAborted();
    input.ariaValueText = fill(output, text).textContent;
  });
  const oninput = () => move().catch((error) => fill(output, problem(error.message)));
  const input = html("input", { type: "range", min, max, value, "aria-label": label, oninput });
  oninput();
  return html("div", { class: "slider" }, input, output);
}

/** A dataset's maps, one row at a time. `onPick` is given the plane and a box on it. */
export function datasetMaps(dataset, { onPick, boxes }) {
  return planeChoice(dataset.grid, dataset.grid.variables, (plane, { name, unit }) => {
    const map = gridMap(withUnit(name, unit), plane, { boxes, onPick: (box) => onPick(plane, box) });
    const [bar, cells] = [html("div"), wholeOf(plane)];
    let range;
    async function show(row, signal) {
      const rows = await get(path`/v1/datasets/${dataset.id}/rows`, { start: row, stop: row + 1 }, signal);
      signal.throwIfAborted();
      const values = [...(rows.states[0] ?? dataset.variables.map(() => null)), ...(rows.forcing[0] ?? [])];
      // The scale only ever widens, so that a colour keeps its meaning from one time to the next.
      range = extent(
        range,
        cells.map(({ column }) => values[column]),
      );
      const colours = colourScale(range ?? [0, 1]);
      map.show(values, colours);
      fill(bar, colours.bar);
      return instant(rows.times[0]);
    }
    return [map, bar, slider("Time", 0, dataset.samples - 1, 0, show)];
  });
}
