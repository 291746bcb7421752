// Panels over one time axis, drawn by uPlot, with values under the pointer or the arrow keys.

import { fill, html } from "../dom.js";
import { number } from "../format.js";
import { row } from "../widgets.js";
import { dateRoom, dateTick } from "./axis.js";
import { FONT, colour, drawing } from "./canvas.js";

const ZOOM = 4;
const WIDTHS = { forecast: 2.2, rival: 2.2, member: 0.6 };
const KEYS = "Arrow keys read the values, + zooms in and - shows all.";

const tick = (value) =>
  value !== 0 && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e6)
    ? (+value.toPrecision(8)).toExponential()
    : String(+value.toPrecision(10));

/** A value between two gaps has no line, so it gets a dot. */
function lonePoints(plot, index) {
  const values = plot.data[index];
  const lone = [...values.keys()].filter((at) => values[at] != null && (values[at - 1] ?? values[at + 1]) == null);
  return lone.length ? lone : null;
}

function axisOptions({ dated }) {
  const line = { stroke: colour("rule"), width: 1 };
  const look = { font: FONT, stroke: colour("faint"), grid: line, ticks: { ...line, size: 4 }, gap: 3 };
  const ticks = (_, splits) => splits.map(tick);
  const dates = (_, splits, __, ___, gap) => splits.map((time) => dateTick(time, gap));
  return [
    {
      ...look,
      size: dated ? 38 : 24,
      space: dated ? (_, __, min, max) => dateRoom(max - min) : 56,
      values: dated ? dates : ticks,
    },
    { ...look, size: 58, space: 26, values: ticks },
  ];
}

/** A series is a line of `values`, a band from `low` to `high`, or both. A band alone has its edges drawn. */
function seriesOptions(axis, series) {
  const [data, lines, bands] = [[axis.x], [{}], []];
  for (const { kind, values, low, high } of series) {
    const stroke = colour(kind);
    const add = (column, width) => {
      data.push(column);
      lines.push({ stroke, width, points: { show: false, size: 4, fill: stroke, filter: width ? lonePoints : null } });
    };
    if (low) {
      bands.push({ series: [data.length, data.length + 1], fill: colour(values ? `${kind}-band` : kind) });
      for (const edge of [high, low]) add(edge, values ? 0 : 1);
    }
    if (values) add(values, WIDTHS[kind] ?? 1.2);
  }
  return { data, lines, bands };
}

function drawMarks({ ctx, bbox, valToPos }, marks) {
  for (const { x, kind } of marks) {
    const left = valToPos(x, "x", true);
    if (left < bbox.left - 1 || left > bbox.left + bbox.width + 1) continue;
    ctx.save();
    Object.assign(ctx, { strokeStyle: colour(kind), lineWidth: 1.5 * devicePixelRatio });
    ctx.setLineDash(kind === "present" ? [] : [5 * devicePixelRatio, 4 * devicePixelRatio]);
    ctx.stroke(new Path2D(`M${left} ${bbox.top}v${bbox.height}`));
    ctx.restore();
  }
}

function reading({ label, values, low, high }, at) {
  const [value, ...ends] = [values, low, high].map((list) => list?.[at] != null && number(list[at], 5));
  const range = ends[0] && [...new Set(ends)].join(" to ");
  const text = values ? value && `${value}${range && ends[0] !== ends[1] ? ` (${range})` : ""}` : range;
  return text && html("span", {}, label && `${label} `, text);
}

export const legend = (entries) =>
  html(
    "div",
    { class: "row legend" },
    entries.map(([kind, text]) => html("span", {}, html("i", { class: kind }), text)),
  );

/**
 * `panels` are `{title, series, range}`, and `marks` are upright lines `{x, kind}`; `mark(marks)` moves them.
 * `onPick` is given a point's index. With `onZoom`, the owner zooms: it is given two indices, or none to show all.
 */
export function chart(label, axis, panels, { marks = [], onPick, onZoom, zoomed = false } = {}) {
  const last = axis.x.length - 1;
  const moment = html("strong", {}, axis.title);
  const readouts = panels.map(() => html("span", { class: "readout" }));
  const holders = panels.map(() => html("div", { class: axis.dated ? "plot dated" : "plot", role: "img" }));
  let [plots, cursor, view] = [[], null, [0, last]];

  function read(at, source) {
    cursor = at ?? cursor;
    fill(moment, at == null ? axis.title : axis.labels[at]);
    panels.forEach(({ series }, panel) => {
      const shown = at == null ? [] : series.filter(({ kind }) => kind !== "member");
      fill(readouts[panel], ...shown.map((each) => reading(each, at)));
    });
    for (const plot of plots.filter((each) => each !== source))
      plot.setCursor({ left: at == null ? -10 : plot.valToPos(axis.x[at], "x"), top: at == null ? -10 : 0 }, false);
  }
  function zoom(from, to) {
    if (from != null && to - from < 2) return;
    if (onZoom) return onZoom(from, to);
    view = [from ?? 0, to ?? last];
    for (const plot of plots) plot.setScale("x", { min: axis.x[view[0]], max: axis.x[view[1]] });
    showAll.hidden = from == null;
  }
  function zoomIn() {
    const length = Math.min(Math.max(Math.round((view[1] - view[0]) / ZOOM), 4), last);
    const middle = cursor ?? (view[0] + view[1]) / 2;
    const from = Math.min(Math.max(Math.round(middle - length / 2), 0), last - length);
    zoom(from, from + length);
  }
  function onSelect(plot) {
    const { left, width } = plot.select;
    plot.setSelect({ left: 0, width: 0 }, false);
    if (width > 4) zoom(plot.posToIdx(left), plot.posToIdx(left + width));
  }
  function plotOf({ title, series, range }, holder, width) {
    const { data, lines, bands } = seriesOptions(axis, series);
    const describe = ({ scales: { y } }) => (holder.ariaLabel = `${title}, from ${number(y.min)} to ${number(y.max)}`);
    const options = {
      width,
      height: holder.clientHeight,
      padding: [8, 28, 0, 0],
      series: lines,
      bands,
      axes: axisOptions(axis),
      scales: {
        x: { time: Boolean(axis.dated), min: axis.x[view[0]], max: axis.x[view[1]] },
        y: range ? { range } : {},
      },
      tzDate: (time) => uPlot.tzDate(new Date(time * 1000), "Etc/UTC"),
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { setScale: false }, bind: { dblclick: () => null } },
      hooks: {
        draw: [(plot) => drawMarks(plot, marks), describe],
        setCursor: [(plot) => plot.cursor.event && read(plot.cursor.idx, plot)],
        setSelect: [onSelect],
      },
    };
    const plot = new uPlot(options, data, holder);
    plot.over.addEventListener("click", () => plot.cursor.idx != null && onPick?.(plot.cursor.idx));
    return plot;
  }
  function draw(width) {
    plots = panels.map((panel, at) => plotOf(panel, holders[at], width));
    return () => plots.splice(0).forEach((plot) => plot.destroy());
  }
  function onkeydown(event) {
    const [from, to] = view;
    const leap = Math.ceil((to - from) / 10);
    const now = cursor ?? from - 1;
    const moves = {
      ArrowLeft: now - 1,
      ArrowRight: now + 1,
      PageUp: now - leap,
      PageDown: now + leap,
      Home: from,
      End: to,
    };
    const commands = { "+": zoomIn, "-": () => zoom(), Enter: () => cursor != null && onPick?.(cursor) };
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key in moves) read(Math.min(Math.max(moves[event.key], from), to));
    else if (event.key in commands) commands[event.key]();
    else return;
    event.preventDefault();
  }

  const button = (text, onclick, hidden) => html("button", { type: "button", class: "quiet", onclick, hidden }, text);
  const showAll = button("Show all", () => zoom(), !zoomed);
  const body = drawing(
    draw,
    {
      role: "application",
      tabindex: 0,
      "aria-label": label,
      "aria-description": KEYS,
      "aria-live": "polite",
      onkeydown,
    },
    html("div", { class: "moment" }, moment),
    panels.map(({ title }, at) => [
      html("div", { class: "caption" }, html("strong", {}, title), readouts[at]),
      holders[at],
    ]),
  );
  const element = html("figure", { class: "chart" }, body, row(showAll, button("Zoom in", zoomIn)));
  element.mark = (moved) => {
    marks = moved;
    for (const plot of plots) plot.redraw(false);
  };
  return element;
}
