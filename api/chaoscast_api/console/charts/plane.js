// A gridded variable as a plane of cells that can be drawn: two of its axes, at one point of any third.

import { sizeOf } from "../columns.js";
import { number } from "../format.js";

/** Longitudes go on past 360 or 180, so that neighbours stay neighbours. */
function unwrapped(longitudes) {
  let before = longitudes[0];
  return longitudes.map((value) => (before = value - 360 * Math.round((value - before) / 360)));
}

function axisOf(grid, name) {
  const size = name ? sizeOf(grid, name) : 1;
  const own = grid.coordinates.find((each) => each.name === name && each.axes.length === 1);
  const numeric = own && own.values.every(Number.isFinite);
  const values = numeric ? own.values : [...Array(size).keys()];
  const points = own?.kind === "longitude" ? unwrapped(values) : values;
  const outer = (end, next) => (size > 1 ? end + (end - next) / 2 : end);
  const middles = points.slice(1).map((point, at) => (point + points[at]) / 2);
  const edges = size > 1 ? [outer(points[0], points[1]), ...middles, outer(points.at(-1), points.at(-2))] : [-0.5, 0.5];
  const labels = (own?.values ?? values).map((value) => (typeof value === "number" ? number(value, 6) : value));
  return { name, size, kind: numeric ? own.kind : null, values, points, edges, labels };
}

/** The axes that run across (`x`) and up (`y`), and the one that is left to choose a `level` of, if any. */
export function axesOf(grid, variable) {
  const long = variable.axes.filter((name) => sizeOf(grid, name) > 1).map((name) => axisOf(grid, name));
  const take = (kind) => {
    const at = long.findIndex((axis) => axis.kind === kind);
    return at < 0 ? null : long.splice(at, 1)[0];
  };
  const [longitude, latitude] = [take("longitude"), take("latitude")];
  const x = longitude ?? long.pop() ?? axisOf(grid, null);
  return { x, y: latitude ?? long.pop() ?? axisOf(grid, null), level: long.pop() };
}

/** `column(i, j)` is that of the cell at `x[i]`, `y[j]`, or null if it is masked. */
export function planeOf(grid, variable, at = 0) {
  const { x, y, level } = axesOf(grid, variable);
  const stride = (axis) =>
    axis?.name
      ? variable.axes.slice(variable.axes.indexOf(axis.name) + 1).reduce((cells, name) => cells * sizeOf(grid, name), 1)
      : 0;
  const [across, up, first] = [stride(x), stride(y), stride(level) * at];
  let next = variable.start;
  const columns = variable.mask && Array.from(variable.mask, (flag) => (flag === "1" ? next++ : null));
  const column = (i, j) => {
    const cell = first + i * across + j * up;
    return columns ? columns[cell] : variable.start + cell;
  };
  return { x, y, column };
}

const between = (from, to) => Array.from({ length: Math.abs(to - from) + 1 }, (_, at) => Math.min(from, to) + at);

/** The cells with values in a box, which is given by two corners `[i, j]`. Each has its `column` and `weight`. */
export function cellsIn({ y, column }, [[i0, j0], [i1, j1]]) {
  const weight = (j) => (y.kind === "latitude" ? Math.cos((y.points[j] * Math.PI) / 180) : 1);
  return between(j0, j1)
    .flatMap((j) => between(i0, i1).map((i) => ({ column: column(i, j), weight: weight(j) })))
    .filter((cell) => cell.column != null);
}

/** A box as the `area` of a region: the lowest and the highest coordinate on each axis. */
export function areaOf({ x, y }, corners) {
  const ends = (axis, side) =>
    corners
      .map((corner) => corner[side])
      .sort((a, b) => axis.points[a] - axis.points[b])
      .map((at) => axis.values[at]);
  return Object.fromEntries(
    [
      [y.name, ends(y, 1)],
      [x.name, ends(x, 0)],
    ].filter(([name]) => name),
  );
}

export const describeArea = (area) =>
  Object.entries(area)
    .map(([axis, [low, high]]) => `${axis} ${number(low, 6)}${low === high ? "" : ` to ${number(high, 6)}`}`)
    .join(", ");
