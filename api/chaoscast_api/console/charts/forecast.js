// Forecasts beside what was observed. A run is `{label, forecast}`, and the truth is `{first_step, times, states}`.

import { quantities, scalars, unitOf } from "../columns.js";
import { fill, html } from "../dom.js";
import { withUnit } from "../format.js";
import { fields } from "../forms.js";
import { hint, stack } from "../widgets.js";
import { stepAxis, timeAxis } from "./axis.js";
import { extent } from "./canvas.js";
import { chart, legend } from "./chart.js";
import { planeChoice, slider, wholeOf } from "./fields.js";
import { colourScale, gridMap } from "./map.js";
import { areaOf, cellsIn, describeArea } from "./plane.js";
import { groupChoice } from "./record.js";

const PANELS = 4;
const MOST_MEMBERS = 30;
const KINDS = ["forecast", "rival"];

const hasDiverged = ({ forecast }) => forecast.warnings.some(({ code }) => code === "diverged");

/** The steps of a run that may set a scale. One that blows up must not flatten the rest of the picture. */
const saneRows = (run) => run.forecast.states.slice(0, hasDiverged(run) ? run.forecast.trusted_steps : undefined);

/** A mean over cells, which is null if any of them is. */
function meanOf(cells) {
  const total = cells.reduce((sum, { weight }) => sum + weight, 0);
  return (row) => {
    const mean = cells.reduce((sum, { column, weight }) => sum + (row?.[column] ?? NaN) * weight, 0) / total;
    return Number.isNaN(mean) ? null : mean;
  };
}

/** `valueOf(row)` gives the panel's quantity. Bands belong to single columns, and do not hold for their mean. */
function panel({ runs, truth }, title, valueOf, banded = true) {
  const length = runs[0].forecast.states.length - truth.first_step + 1;
  const observed = Array.from({ length }, (_, at) => valueOf(truth.states[at]));
  const ahead = (rows) => [...Array(-truth.first_step).fill(null), observed[-truth.first_step], ...rows.map(valueOf)];
  const members = (runs[0].forecast.members ?? []).slice(0, MOST_MEMBERS);
  const series = [
    ...members.map((rows) => ({ kind: "member", values: ahead(rows) })),
    ...runs.map(({ label, forecast: { states, lower, upper } }, at) => ({
      label,
      kind: KINDS[at],
      values: ahead(states),
      ...(banded && { low: ahead(lower), high: ahead(upper) }),
    })),
    { label: "Observed", kind: "observed", values: observed },
  ];
  const sane = runs.some(hasDiverged) && extent(observed, ...runs.map((run) => saneRows(run).map(valueOf)));
  const margin = sane && ((sane[1] - sane[0]) / 2 || Math.abs(sane[0]) || 1);
  return { title, series, range: sane && [sane[0] - margin, sane[1] + margin] };
}

function chartOf(view, panels) {
  const { runs, truth, axis, level, observedLabel } = view;
  const at = (step) => axis.x[step - truth.first_step];
  const horizons = runs.map(({ forecast }, run) => ({
    x: at(forecast.trusted_steps),
    kind: runs[1] ? KINDS[run] : "horizon",
  }));
  const members = runs[0].forecast.members?.length;
  const banded = panels[0].series.some(({ low }) => low) && runs[0].forecast.lower.some(Boolean);
  const entries = [
    ["observed", observedLabel],
    ...runs.map(({ label }, run) => [KINDS[run], label]),
    banded && ["forecast-band", `${+(100 * level).toFixed(1)} % band`],
    members && ["member", members > MOST_MEMBERS ? `${MOST_MEMBERS} of the ${members} members` : "Members"],
    [runs[1] ? "horizon plain" : "horizon", "Trusted up to here"],
  ];
  const marks = [{ x: at(0), kind: "present" }, ...horizons];
  return [chart("The forecast", axis, panels, { marks }), legend(entries.filter(Boolean))];
}

function seriesView(view, info, names) {
  const holder = stack();
  const places = new Map(info.variables.map((name, column) => [name, column]));
  const panelOf = (name) => panel(view, withUnit(name, unitOf(info, name)), (row) => row?.[places.get(name)] ?? null);
  const show = (chosen) => fill(holder, chartOf(view, chosen.map(panelOf)));
  show(names.slice(0, PANELS));
  return [fields(groupChoice(names, PANELS, show)), holder];
}

function mapsView(view, plane, { name, unit }) {
  const { runs, truth, axis, observedLabel } = view;
  const followed = truth.states.slice(1 - truth.first_step);
  const tables = runs.map(({ label, forecast }) => [label, forecast.states]);
  if (followed.some(Boolean)) tables.push([observedLabel, followed]);
  const cells = wholeOf(plane);
  const scaled = [...runs.flatMap(saneRows), ...followed, truth.states[-truth.first_step]];
  const colours = colourScale(
    extent(...scaled.map((row) => extent(cells.map(({ column }) => row?.[column])))) ?? [0, 1],
  );
  const series = stack();
  function pick(box) {
    const inside = cellsIn(plane, box);
    for (const map of maps) map.outline(box);
    if (!inside.length) return fill(series, hint("That area has no values."));
    const mean = inside.length > 1 ? `${plane.y.kind === "latitude" ? "Area mean" : "Mean"} of ` : "";
    const title = `${mean}${withUnit(name, unit)}, ${describeArea(areaOf(plane, box))}`;
    fill(series, chartOf(view, [panel(view, title, meanOf(inside), inside.length === 1)]));
  }
  const maps = tables.map(([label]) => gridMap(`${label}: ${withUnit(name, unit)}`, plane, { onPick: pick }));
  function show(step) {
    maps.forEach((map, at) => map.show(tables[at][1][step - 1], colours));
    const doubted = runs.some(({ forecast }) => step > forecast.trusted_steps);
    return `${axis.labels[step - truth.first_step]}${doubted ? ", past the trusted steps" : ""}`;
  }
  pick([
    [0, 0],
    [plane.x.size - 1, plane.y.size - 1],
  ]);
  return [
    html("div", { class: "side-by-side" }, maps),
    colours.bar,
    slider("Step", 1, runs[0].forecast.states.length, 1, show),
    hint("Click a cell, or drag over an area, to follow it through time."),
    series,
  ];
}

/** One or two runs with the same variables and step. `clock` is the dataset or the model that the times belong to. */
export function forecastView({ model, clock, ...view }) {
  const { variables, grid, states } = view.runs[0].forecast;
  const isOwn = String(variables) === String(model.variables);
  const info = { variables, forcings: [], units: model.units, grid: grid ?? (isOwn ? model.grid : null) };
  view.axis = view.truth.times ? timeAxis(view.truth.times, clock) : stepAxis(view.truth.first_step, states.length);
  const plain = scalars(info, quantities(info, "variables"));
  const mapped = info.grid?.variables.filter(({ start }) => start < variables.length) ?? [];
  return [
    mapped.length > 0 && planeChoice(info.grid, mapped, (plane, variable) => mapsView(view, plane, variable)),
    plain.length > 0 && seriesView(view, info, plain),
  ];
}
