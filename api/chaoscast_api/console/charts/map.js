// One map of a plane, with values under the pointer or the arrow keys, on which a box can be picked.

import { fill, html } from "../dom.js";
import { number } from "../format.js";
import { FONT, colour, drawing } from "./canvas.js";

const MARGIN = { left: 40, right: 12, top: 6, bottom: 20 };
const MOST_HEIGHT = 380;
const KEYS = "Arrow keys read the cells, with Shift they span a box, and Enter picks it.";
const MOVES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const PALETTES = {
  rising: [
    [68, 1, 84],
    [59, 82, 139],
    [33, 145, 140],
    [94, 201, 98],
    [253, 231, 37],
  ], // viridis
  signed: [
    [33, 102, 172],
    [146, 197, 222],
    [247, 247, 247],
    [244, 165, 130],
    [178, 24, 43],
  ],
};

let coasts;

/** `[longitude, latitude]` in degrees, with null where the pen lifts. The file is NPY, in hundredths as int16. */
async function coastlines() {
  const bytes = await (await fetch("/console/coasts.npy")).arrayBuffer();
  const values = new Int16Array(bytes, 10 + new DataView(bytes).getUint16(8, true));
  const point = (at) => (Math.abs(values[at + 1]) > 9000 ? null : [values[at] / 100, values[at + 1] / 100]);
  return Array.from({ length: values.length / 2 }, (_, at) => point(2 * at));
}

/** Colours for a range of values. Anomalies, which lie about zero, get a scale that is white there. */
export function colourScale([low, high]) {
  const signed = low < 0 && high > 0 && Math.max(-low / high, -high / low) < 5;
  if (signed) [low, high] = [Math.min(low, -high), Math.max(-low, high)];
  const stops = PALETTES[signed ? "signed" : "rising"];
  function of(value) {
    const place = Math.min(Math.max((value - low) / (high - low) || 0, 0), 1) * (stops.length - 1);
    const [before, after] = [stops[Math.floor(place)], stops[Math.ceil(place)]];
    return `rgb(${before.map((part, at) => Math.round(part + (after[at] - part) * (place % 1)))})`;
  }
  const bar = html("i");
  bar.style.background = `linear-gradient(to right, ${stops.map((stop) => `rgb(${stop})`)})`;
  return { of, bar: html("div", { class: "colour-bar" }, number(low), bar, number(high)) };
}

function scaleOf({ edges }, from, to) {
  const [low, high] = [Math.min(edges[0], edges.at(-1)), Math.max(edges[0], edges.at(-1))];
  return Object.assign((value) => from + ((value - low) / (high - low)) * (to - from), { low, high });
}

function drawTicks(context, axis, scale, room, write) {
  const every = Math.ceil(axis.size / Math.max(Math.floor(room), 2));
  for (let at = Math.floor(every / 2); axis.name && at < axis.size; at += every)
    write(context, axis.labels[at], scale((axis.edges[at] + axis.edges[at + 1]) / 2));
}

function coastPath(points, across, up) {
  const line = (turn) =>
    points.map((point, at) => (point ? `${points[at - 1] ? "L" : "M"}${across(point[0] + turn)} ${up(point[1])}` : ""));
  return new Path2D([-360, 0, 360, 720].flatMap(line).join(""));
}

/** The result has `show(values, colours)`, for values by column, and `outline(box)`. A box is two corners `[i, j]`. */
export function gridMap(title, plane, { onPick, boxes = true } = {}) {
  const { x, y } = plane;
  const onEarth = x.kind === "longitude" && y.kind === "latitude";
  const [picture, overlay, readout] = [html("canvas"), html("canvas"), html("span", { class: "readout" })];
  let [values, colours, across, up, shore, box, cursor, dragging] = [];

  const rectangle = ([[i0, j0], [i1, j1]]) => {
    const [left, right] = [Math.min(i0, i1), Math.max(i0, i1) + 1].map((i) => Math.round(across(x.edges[i])));
    const [bottom, top] = [Math.min(j0, j1), Math.max(j0, j1) + 1].map((j) => Math.round(up(y.edges[j])));
    return [left, top, right - left, bottom - top];
  };
  function cleared(canvas) {
    const context = canvas.getContext("2d");
    context.reset();
    context.scale(devicePixelRatio, devicePixelRatio);
    return context;
  }
  function paint() {
    if (!across) return;
    const context = cleared(picture);
    Object.assign(context, { font: FONT, fillStyle: colour("faint"), textAlign: "center" });
    drawTicks(context, x, across, picture.clientWidth / 80, (pen, text, at) => pen.fillText(text, at, up(up.low) + 15));
    context.textAlign = "right";
    drawTicks(context, y, up, picture.clientHeight / 50, (pen, text, at) =>
      pen.fillText(text, MARGIN.left - 4, at + 4),
    );
    const frame = new Path2D();
    frame.rect(
      ...rectangle([
        [0, 0],
        [x.size - 1, y.size - 1],
      ]),
    );
    context.clip(frame);
    context.fillStyle = colour("masked");
    context.fill(frame);
    for (let j = 0; values && j < y.size; j++) {
      for (let i = 0; i < x.size; i++) {
        const value = values[plane.column(i, j)];
        if (value == null) continue;
        context.fillStyle = colours.of(value);
        context.fillRect(
          ...rectangle([
            [i, j],
            [i, j],
          ]),
        );
      }
    }
    Object.assign(context, { strokeStyle: "#222", lineWidth: 0.6 });
    if (shore) context.stroke(coastPath(shore, across, up));
    paintOverlay();
  }
  function paintOverlay() {
    if (!across) return;
    const context = cleared(overlay);
    for (const shown of [box, cursor && [cursor, cursor]].filter(Boolean)) {
      for (const [strokeStyle, lineWidth] of [
        ["#fff", 3.5],
        ["#000", 1.5],
      ])
        Object.assign(context, { strokeStyle, lineWidth }).strokeRect(...rectangle(shown));
    }
    const place =
      cursor &&
      [
        [y, cursor[1]],
        [x, cursor[0]],
      ].filter(([axis]) => axis.name);
    const value = cursor && values?.[plane.column(...cursor)];
    const where = place?.map(([axis, at]) => `${axis.name} ${axis.labels[at]}`).join(", ");
    fill(readout, where && `${where}: ${value == null ? "no value" : number(value, 5)}`);
  }
  function draw(room) {
    const shape = onEarth ? Math.abs((y.edges.at(-1) - y.edges[0]) / (x.edges.at(-1) - x.edges[0])) : y.size / x.size;
    const inner = Math.min(room - MARGIN.left - MARGIN.right, MOST_HEIGHT / Math.min(shape, 2));
    const tall = Math.min(Math.max(inner * shape, 40), MOST_HEIGHT);
    const [width, height] = [inner + MARGIN.left + MARGIN.right, tall + MARGIN.top + MARGIN.bottom];
    for (const canvas of [picture, overlay]) {
      Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
      Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    }
    [across, up] = [scaleOf(x, MARGIN.left, MARGIN.left + inner), scaleOf(y, MARGIN.top + tall, MARGIN.top)];
    paint();
  }

  function cellAt({ offsetX, offsetY }) {
    const nearest = ({ edges, size }, scale, pixel) => {
      const distance = (at) => Math.abs(scale((edges[at] + edges[at + 1]) / 2) - pixel);
      return [...Array(size).keys()].reduce((best, at) => (distance(at) < distance(best) ? at : best));
    };
    return [nearest(x, across, offsetX), nearest(y, up, offsetY)];
  }
  function moveTo(cell, spanning) {
    if (spanning && boxes) box = [dragging ?? (dragging = cursor ?? cell), cell];
    else dragging = null;
    cursor = cell;
    paintOverlay();
  }
  function pick() {
    box = [dragging ?? cursor, cursor];
    dragging = null;
    paintOverlay();
    onPick?.(box);
  }
  function onkeydown(event) {
    const [i, j] = cursor ?? [x.size >> 1, y.size >> 1];
    const moved = (axis, at, by) =>
      Math.min(Math.max(at + by * Math.sign(axis.edges.at(-1) - axis.edges[0]), 0), axis.size - 1);
    if (event.key in MOVES)
      moveTo([moved(x, i, MOVES[event.key][0]), moved(y, j, MOVES[event.key][1])], event.shiftKey);
    else if (event.key === "Enter" && cursor && onPick) pick();
    else return;
    event.preventDefault();
  }
  overlay.onpointermove = (event) => moveTo(cellAt(event), onPick && overlay.hasPointerCapture(event.pointerId));
  overlay.onpointerdown = (event) => {
    overlay.setPointerCapture(event.pointerId);
    moveTo(cellAt(event));
  };
  overlay.onpointerup = () => onPick && cursor && pick();

  const element = drawing(
    draw,
    { class: "map", role: "application", tabindex: 0, "aria-label": title, "aria-description": KEYS, onkeydown },
    html("div", { class: "caption", "aria-live": "polite" }, html("strong", {}, title), readout),
    html("div", { class: "layers" }, picture, overlay),
  );
  element.show = (...shown) => {
    [values, colours] = shown;
    paint();
  };
  element.outline = (picked) => {
    box = picked;
    paintOverlay();
  };
  // A map without its coasts is still true.
  if (onEarth) (coasts ??= coastlines().catch(() => null)).then((points) => (shore = points) && paint());
  return element;
}
