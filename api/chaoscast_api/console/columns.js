// The columns of a dataset or a model. On a grid, one quantity has a column for each of its cells.

export const gridded = (info, name) => info.grid?.variables.find((variable) => variable.name === name);

export const sizeOf = (grid, axis) => grid.axes.find(({ name }) => name === axis).size;

const cellCount = (grid, { axes, mask }) =>
  mask ? mask.replaceAll("0", "").length : axes.reduce((cells, axis) => cells * sizeOf(grid, axis), 1);

/** The names of the "variables" or the "forcings", with a gridded one's cells as its one name. */
export function quantities(info, role) {
  const offset = role === "forcings" ? info.variables.length : 0;
  const found = [];
  for (let at = 0; at < info[role].length;) {
    const variable = info.grid?.variables.find(({ start }) => start === offset + at);
    found.push(variable?.name ?? info[role][at]);
    at += variable ? cellCount(info.grid, variable) : 1;
  }
  return found;
}

export const allQuantities = (info) => [...quantities(info, "variables"), ...quantities(info, "forcings")];

/** Those that are one column each. */
export const scalars = (info, names = allQuantities(info)) => names.filter((name) => !gridded(info, name));

export const unitOf = (info, name) => (Object.hasOwn(info.units, name) ? info.units[name] : gridded(info, name)?.unit);
