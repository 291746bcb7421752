import { datasetMaps } from "../charts/fields.js";
import { cellsIn } from "../charts/plane.js";
import { recordChart } from "../charts/record.js";
import { quantities, scalars, unitOf } from "../columns.js";
import { origin, waysToData } from "../controls/datasets.js";
import { html, path } from "../dom.js";
import { instant, moment, names, number, step, withUnit } from "../format.js";
import { field, fields, form, more, textIn, textInput } from "../forms.js";
import { download, find, get, send } from "../service.js";
import {
  action,
  badge,
  card,
  empty,
  facts,
  figure,
  forWriters,
  go,
  heading,
  hint,
  lazyFold,
  link,
  notes,
  pagedTable,
  reload,
  row,
  table,
  warnings,
} from "../widgets.js";

const DOWNLOADS = {
  csv: ["CSV", "csv"],
  parquet: ["Parquet", "parquet"],
  netcdf: ["NetCDF", "nc"],
  npy: ["NPY", "npy"],
};
const PREVIEW = { rows: 8, columns: 12 };

const learners = (dataset) => row(dataset.models.map((ref) => link(path`#/models/${ref}`, ref)));

export async function datasetsPage() {
  const named = (dataset) => [
    link(path`#/datasets/${dataset.id}`, dataset.name),
    dataset.source.warnings?.map(({ code }) => [" ", badge(code.replaceAll("_", " "), "warn")]),
    html("small", {}, origin(dataset)),
  ];
  const columns = [
    { title: "Name", cell: named },
    { title: "Variables", cell: (dataset) => html("small", {}, names(quantities(dataset, "variables"), 4)) },
    { title: "Samples", cell: (dataset) => number(dataset.samples), numeric: true },
    { title: "Time step", cell: step, numeric: true },
    { title: "Learnt by", cell: (dataset) => learners({ models: dataset.models.slice(0, 2) }) },
    { title: "Added", cell: (dataset) => moment(dataset.created_at) },
  ];
  const list = await pagedTable("Datasets", columns, "/v1/datasets");
  const explanation =
    "Upload your own record, or simulate a known system. chaoscast learns an emulator of it, and says how far each forecast can be trusted.";
  return [
    heading("Datasets", "Time series to learn from, and long runs of models.", list && waysToData()),
    card(null, list ?? empty("Start with a time series", explanation, waysToData())),
  ];
}

function firstRows(dataset, rows) {
  const all = [...rows.variables, ...rows.forcings];
  const value = (index, at) =>
    at < rows.variables.length ? rows.states[index]?.[at] : rows.forcing[index]?.[at - rows.variables.length];
  const columns = all.slice(0, PREVIEW.columns).map((name, at) => ({
    title: withUnit(name, unitOf(dataset, name)),
    cell: (index) => number(value(index, at), 6),
    numeric: true,
  }));
  const time = { title: "Time", cell: (index) => instant(rows.times[index]) };
  return [
    table("First rows", [time, ...columns], [...rows.times.keys()]),
    all.length > columns.length && hint(`The first ${columns.length} of ${number(all.length)} columns.`),
  ];
}

async function pictures(dataset, signal) {
  const { kind, dataset: original } = dataset.source;
  const beside = kind === "reconstruction" && (await find(path`/v1/datasets/${original}`));
  const overview = () => figure(path`/v1/datasets/${dataset.id}/figure`, `An overview of ${dataset.name}`, signal);
  const series = scalars(dataset).length > 0 && card("Time series", recordChart(dataset, { beside }));
  if (!dataset.grid) {
    series.append(lazyFold(dataset.layout === "vector" ? "Phase portrait" : "All the sites", overview));
    return series;
  }
  const cell = recordChart(dataset, { names: [], beside });
  const columns = [...dataset.variables, ...dataset.forcings];
  const onPick = (plane, box) => cell.show(cellsIn(plane, box).map(({ column }) => columns[column]));
  const maps = datasetMaps(dataset, { onPick, boxes: false });
  return [card("Maps", maps, hint("Click a cell to follow it through time."), cell), series];
}

function renaming(dataset, url) {
  const name = textInput({ name: "name", value: dataset.name, required: true });
  const submit = () => send(url, { method: "PATCH", body: { name: textIn(name) } }).then(reload);
  return forWriters(more("Rename it", form("Rename", submit, fields(field("Name", name)))));
}

export async function datasetPage(signal, id) {
  const url = path`/v1/datasets/${id}`;
  const [dataset, rows] = await Promise.all([get(url), get(`${url}/rows`, { stop: PREVIEW.rows })]);
  const remove = () => send(url, { method: "DELETE" }).then(() => signal.aborted || go("#/datasets"));
  const stem = dataset.name.replace(/\.[a-z]\w*$/i, "");
  const downloads = Object.entries(DOWNLOADS).map(([format, [label, suffix]]) =>
    action(label, () => download(`${url}/data`, { format }, `${stem}.${suffix}`)),
  );
  return [
    heading(
      dataset.name,
      `${origin(dataset)}. Added ${moment(dataset.created_at)}, as ${dataset.id}.`,
      forWriters(link(path`#/train/${id}`, "Train a model", "button primary")),
      forWriters(action("Delete", remove, { kind: "danger", question: `Delete the dataset ${dataset.name}?` })),
    ),
    card(
      null,
      warnings(dataset.source.warnings),
      facts({
        Variables: names(quantities(dataset, "variables")),
        Forcings: names(quantities(dataset, "forcings")),
        Samples: number(dataset.samples),
        Fragments: number(dataset.fragments),
        "Missing values": dataset.missing_values ? number(dataset.missing_values) : null,
        "Time step": `${dataset.even ? "" : "uneven, usually "}${step(dataset)}`,
        Layout: dataset.layout,
        "Learnt by": dataset.models.length ? learners(dataset) : null,
      }),
      notes(dataset.notes),
      renaming(dataset, url),
    ),
    dataset.samples > 0 && [await pictures(dataset, signal), card("First rows", firstRows(dataset, rows))],
    card("Download", row(downloads)),
  ];
}
