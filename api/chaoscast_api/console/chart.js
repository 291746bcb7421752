// A forecast as one panel per variable: what was observed, the forecast, its band and the trusted horizon.

import { fill, html, svg } from "./dom.js";
import { row } from "./widgets.js";

const HEIGHT = 140;
const MARGIN = { top: 20, right: 14, bottom: 22, left: 52 };
const LEGEND = { observed: "Observed", forecast: "Forecast", band: "90 % band", horizon: "Trusted up to here" };

const scale =
  ([low, high], [from, to]) =>
  (value) =>
    from + ((value - low) / (high - low)) * (to - from);

function extent(values) {
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  const pad = (high - low) * 0.05 || Math.abs(high) * 0.05 || 1;
  return [low - pad, high + pad];
}

/** At most about `most` round values in a range, with labels that tell them apart. */
function ticks([low, high], most, finest = 0) {
  const rough = Math.max((high - low) / most, finest);
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / gap);
  return Array.from({ length: Math.floor(high / gap) - first + 1 }, (_, index) => {
    const value = Number(((first + index) * gap).toPrecision(12));
    const extreme = value !== 0 && (Math.abs(value) < 1e-3 || Math.abs(value) >= 1e6);
    return [value, extreme ? value.toExponential() : String(value)];
  });
}

/** `[step, value]` for one column of rows that begin at `firstStep`. A diverged forecast's null rows are left out. */
const points = (rows, column, firstStep) =>
  rows.map((values, index) => [firstStep + index, values?.[column]]).filter(([, value]) => value != null);

function panel(forecast, observed, column, width) {
  const [states, lower, upper] = [forecast.states, forecast.lower, forecast.upper].map((rows) =>
    points(rows, column, 1),
  );
  const seen = points(observed.rows, column, observed.firstStep);
  const steps = [observed.firstStep, forecast.states.length];
  // A run that blows up must not flatten the rest of the picture.
  const diverged = forecast.warnings.some((warning) => warning.code === "diverged");
  const scaled = [seen, lower, upper].flat().filter(([step]) => !diverged || step <= forecast.trusted_steps);
  const range = extent(scaled.map(([, value]) => value));
  const [top, bottom, right] = [MARGIN.top, HEIGHT - MARGIN.bottom, width - MARGIN.right];
  const x = scale(steps, [MARGIN.left, right]);
  const y = scale(range, [bottom, top]);
  const spot = ([step, value]) => `${x(step).toFixed(1)} ${Math.min(Math.max(y(value), top), bottom).toFixed(1)}`;
  const curve = (kind, line) => line.length > 0 && svg("path", { class: kind, d: `M${line.map(spot).join("L")}` });
  const upright = (kind, step) => svg("line", { class: kind, x1: x(step), x2: x(step), y1: top, y2: bottom });
  const present = seen.filter(([step]) => step === 0);
  const name = forecast.variables[column];
  return svg(
    "svg",
    { width, height: HEIGHT, role: "img", "aria-label": `The forecast of ${name}` },
    ticks(range, 4).map(([value, label]) => [
      svg("line", { class: "grid", x1: MARGIN.left, x2: right, y1: y(value), y2: y(value) }),
      svg("text", { x: MARGIN.left - 6, y: y(value) + 4, "text-anchor": "end" }, label),
    ]),
    ticks(steps, width / 70, 1).map(([step, label]) =>
      svg("text", { x: x(step), y: HEIGHT - 7, "text-anchor": "middle" }, step === 0 ? "now" : label),
    ),
    upright("grid", 0),
    curve("band", [...present, ...upper, ...lower.toReversed()]),
    curve("forecast", [...present, ...states]),
    curve("observed", seen),
    upright("horizon", forecast.trusted_steps),
    svg("text", { class: "name", x: MARGIN.left, y: 13 }, name),
  );
}

function legend() {
  const sample = (kind) => svg("path", { class: kind, d: kind === "band" ? "M0 0H24V12H0Z" : "M0 6H24" });
  const entries = Object.entries(LEGEND).map(([kind, text]) =>
    html("span", {}, svg("svg", { width: 24, height: 12, "aria-hidden": "true" }, sample(kind)), text),
  );
  const element = row(entries, html("span", {}, "Across: steps ahead"));
  element.classList.add("legend");
  return element;
}

/** `observed` has `rows` in the forecast's columns, the first of them at `firstStep` (0 is the present). */
export function forecastChart(forecast, observed, columns) {
  const chart = html("figure", { class: "chart" });
  let drawnWidth = 0;
  const draw = () =>
    fill(
      chart,
      columns.map((column) => panel(forecast, observed, column, drawnWidth)),
      legend(),
    );
  new ResizeObserver(() => {
    if (!chart.clientWidth || chart.clientWidth === drawnWidth) return;
    drawnWidth = chart.clientWidth;
    requestAnimationFrame(draw);
  }).observe(chart);
  return chart;
}
