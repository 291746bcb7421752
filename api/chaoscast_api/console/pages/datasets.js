import { path } from "../dom.js";
import { count, instant, moment, names, number, step } from "../format.js";
import { download, get, send } from "../service.js";
import { action, card, empty, facts, figure, go, heading, link, notes, pagedTable, row, table } from "../widgets.js";

const DOWNLOADS = {
  csv: ["CSV", "csv"],
  parquet: ["Parquet", "parquet"],
  netcdf: ["NetCDF", "nc"],
  npy: ["NPY", "npy"],
};
const PREVIEW = { rows: 8, columns: 12 };

export const waysToData = () => [
  link("#/upload", "Upload a file", "button primary"),
  link("#/simulate", "Simulate a system", "button"),
];

/** The newest datasets as options of a `select`, with `wanted` among them however old it is. */
export async function datasetChoices(wanted) {
  const { items } = await get("/v1/datasets", { limit: 100 });
  if (wanted && !items.some(({ id }) => id === wanted)) items.push(await get(path`/v1/datasets/${wanted}`));
  const label = (dataset) => `${dataset.name} (${count(dataset.samples, "sample")}, ${moment(dataset.created_at)})`;
  return {
    options: items.map((dataset) => [dataset.id, label(dataset)]),
    byId: new Map(items.map((dataset) => [dataset.id, dataset])),
  };
}

export async function datasetsPage() {
  const columns = [
    { title: "Name", cell: (dataset) => link(path`#/datasets/${dataset.id}`, dataset.name) },
    { title: "Variables", cell: (dataset) => names(dataset.variables, 4) },
    { title: "Samples", cell: (dataset) => number(dataset.samples), numeric: true },
    { title: "Time step", cell: step, numeric: true },
    { title: "Added", cell: (dataset) => moment(dataset.created_at) },
  ];
  const whenEmpty = empty(
    "Start with a time series",
    "Upload your own record, or simulate a known system. chaoscast learns an emulator of it, and says how far each forecast can be trusted.",
    waysToData(),
  );
  const list = await pagedTable("Datasets", columns, "/v1/datasets", { whenEmpty });
  return [
    heading("Datasets", "Time series to learn from, and long runs of models.", list !== whenEmpty && waysToData()),
    card(null, list),
  ];
}

function firstRows(dataset, rows) {
  const title = (name) => (Object.hasOwn(dataset.units, name) ? `${name} (${dataset.units[name]})` : name);
  const values = (index) => [...rows.states[index], ...rows.forcing[index]];
  const columns = [...rows.variables, ...rows.forcings]
    .slice(0, PREVIEW.columns)
    .map((name, at) => ({ title: title(name), cell: (index) => number(values(index)[at], 6), numeric: true }));
  const time = (index) => instant(rows.times[index]);
  return table("First rows", [{ title: "Time", cell: time }, ...columns], [...rows.times.keys()]);
}

export async function datasetPage(signal, id) {
  const url = path`/v1/datasets/${id}`;
  const [dataset, rows] = await Promise.all([get(url), get(`${url}/rows`, { stop: PREVIEW.rows })]);
  async function remove() {
    await send(url, { method: "DELETE" });
    go("#/datasets");
  }
  const downloads = Object.entries(DOWNLOADS).map(([format, [label, suffix]]) =>
    action(label, () => download(`${url}/data`, { format }, `${dataset.name.replace(/\.\w+$/, "")}.${suffix}`)),
  );
  return [
    heading(
      dataset.name,
      `Dataset ${dataset.id}, added ${moment(dataset.created_at)}`,
      link(path`#/train/${id}`, "Train a model", "button primary"),
      action("Delete", remove, { kind: "danger", question: `Delete the dataset ${dataset.name}?` }),
    ),
    card(
      null,
      facts({
        Variables: names(dataset.variables),
        Forcings: names(dataset.forcings),
        Samples: number(dataset.samples),
        Fragments: number(dataset.fragments),
        "Time step": step(dataset),
        Layout: dataset.layout,
      }),
      notes(dataset.notes),
      figure(`${url}/figure`, `The time series of ${dataset.name}`, signal),
    ),
    card("First rows", firstRows(dataset, rows)),
    card("Download", row(downloads)),
  ];
}
