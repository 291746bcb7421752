// A dataset over the whole of its time. Each point is the range of the rows that it stands for, so no peak is lost.

import { scalars, unitOf } from "../columns.js";
import { fill, path } from "../dom.js";
import { number, withUnit } from "../format.js";
import { field, fields, select } from "../forms.js";
import { get, latestOnly } from "../service.js";
import { action, notes, problem, row, stack } from "../widgets.js";
import { timeAxis } from "./axis.js";
import { chart, legend } from "./chart.js";

const MOST_RUNS = 1000;

/** A choice among `names`, `size` at a time. It is null if all fit. */
export function groupChoice(names, size, onChoice) {
  if (names.length <= size) return null;
  const firsts = [...names.keys()].filter((at) => at % size === 0);
  const groups = firsts.map((at) => [at, names.slice(at, at + size).join(", ")]);
  const onchange = ({ target }) => onChoice(names.slice(+target.value, +target.value + size));
  return field("Shown", select(groups, 0, { onchange }));
}

/** The outline's points, with a null wherever the record has a gap. */
function withGaps(outline) {
  const cuts = new Set(outline.gaps);
  return [...outline.rows.keys()].flatMap((at) => (cuts.has(at) ? [null, at] : [at]));
}

function axisOf(outline, points, dataset) {
  const axis = timeAxis(outline.times, dataset);
  const label = (at) => {
    const rows = (outline.rows[at + 1] ?? outline.stop) - outline.rows[at];
    return rows > 1 ? `${number(rows)} rows from ${axis.labels[at]}` : axis.labels[at];
  };
  const middle = (next) => (axis.x[next - 1] + axis.x[next]) / 2;
  return {
    ...axis,
    x: points.map((at, place) => (at == null ? middle(points[place + 1]) : axis.x[at])),
    labels: points.map((at) => (at == null ? "A gap" : label(at))),
  };
}

function seriesOf(outline, points, column, look) {
  const [low, high] = [outline.low, outline.high].map((rows) => points.map((at) => rows[at]?.[column] ?? null));
  return outline.rows.length === outline.stop - outline.start ? { ...look, values: low } : { ...look, low, high };
}

/**
 * `size` columns at a time. `onPick` is given the `time` of a chosen point, and `beside` is a dataset to draw too
 * where it has the same rows. The result has `show(columns)`, `mark(time)` and the `run` that is shown.
 */
export function recordChart(dataset, { names = scalars(dataset), size = 6, onPick, onRun, beside } = {}) {
  const [controls, holder] = [fields(), stack()];
  const element = stack(controls, holder);
  let [columns, span, marks, drawn] = [names.slice(0, size), {}, [], null];

  function draw(outline, other) {
    const points = withGaps(outline);
    const near = (place) => points[place] ?? points[place - 1];
    const panels = columns.map((name, column) => ({
      title: withUnit(name, unitOf(dataset, name)),
      series: [
        seriesOf(outline, points, column, { kind: dataset.forcings.includes(name) ? "forcing" : "record" }),
        ...(other ? [seriesOf(other, points, column, { kind: "observed", label: "Measured" })] : []),
      ],
    }));
    function onZoom(from, to) {
      span = from == null ? {} : { start: outline.rows[near(from)], stop: outline.rows[near(to) + 1] ?? outline.stop };
      load();
    }
    const hadFocus = holder.contains(document.activeElement);
    drawn = chart(`The time series of ${dataset.name}`, axisOf(outline, points, dataset), panels, {
      marks,
      onZoom,
      zoomed: "start" in span,
      onPick: onPick && ((place) => onPick(outline.times[near(place)])),
    });
    const key =
      other &&
      legend([
        ["record", "Reconstructed"],
        ["observed", "Measured"],
      ]);
    const shown = `There are too many rows to draw at once. These are ${number(outline.start)} to ${number(outline.stop - 1)}.`;
    function later() {
      span = { ...span, start: outline.stop };
      load();
    }
    fill(holder, drawn, key, outline.partial && [notes([shown]), row(action("Later rows", later))]);
    if (hadFocus) drawn.firstChild.focus({ preventScroll: true });
  }
  function runChoice(runs) {
    const pairs = Array.from({ length: Math.min(runs, MOST_RUNS) }, (_, run) => [run, `${run + 1} of ${number(runs)}`]);
    function onchange({ target }) {
      [element.run, span] = [+target.value, {}];
      onRun?.();
      load();
    }
    return runs > 1 && field("Trajectory", select(pairs, 0, { onchange }));
  }
  const fetchAndDraw = latestOnly(async (signal) => {
    const outlineOf = ({ id }) => get(path`/v1/datasets/${id}/outline`, { columns, run: element.run, ...span }, signal);
    const [outline, other] = await Promise.all([outlineOf(dataset), beside && outlineOf(beside).catch(() => null)]);
    signal.throwIfAborted();
    if (!drawn) fill(controls, groupChoice(names, size, element.show), runChoice(outline.runs));
    draw(outline, String(other?.times) === String(outline.times) ? other : null);
  });
  const load = () => columns.length && fetchAndDraw().catch((error) => fill(holder, problem(error.message)));

  element.run = 0;
  element.show = (chosen) => {
    columns = chosen;
    load();
  };
  element.mark = (time) => {
    marks = time == null ? [] : [{ x: timeAxis([time], dataset).x[0], kind: "horizon" }];
    drawn?.mark(marks);
  };
  load();
  return element;
}
