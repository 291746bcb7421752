import { unitOf } from "../columns.js";
import { datasetList } from "../controls/datasets.js";
import { columnMatching } from "../controls/matching.js";
import { regionsControl } from "../controls/regions.js";
import { fill, path } from "../dom.js";
import { kept } from "../drafts.js";
import { moment, number, sentenceCase, versionRef, withUnit } from "../format.js";
import { field, fields, numberIn, numbersIn, wholeInput } from "../forms.js";
import { jobForm } from "../progress.js";
import { download, find, get, post, send } from "../service.js";
import {
  action,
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
  mayWrite,
  pagedTable,
  row,
  stack,
  table,
} from "../widgets.js";

const OPEN_FIGURES = 2;
const EXPLANATION = "A report maps a model's errors, and sets its climate beside the data's.";
const SCORES = {
  count: "Forecasts",
  rmse: "RMSE",
  persistence_rmse: "Persistence",
  climatology_rmse: "Climatology",
  correlation: "Correlation",
  coverage: "In the 90 % band",
  training_samples: "Training samples",
};
const OWN_UNITS = {
  rmse: "RMSE",
  bias: "Bias",
  persistence_rmse: "Persistence",
  climatology_rmse: "Climatology",
  correlation: "Correlation",
};

/** `named` are the columns that say what a row is about, and `scores` the titles of its numbers. */
function scoresTable(label, named, scores, rows) {
  const figures = Object.entries({ lead: "Lead", ...scores }).map(([name, title]) => ({
    title,
    cell: (item) => number(item[name]),
    numeric: true,
  }));
  const element = table(label, [{ title: "Region", cell: (item) => item.region }, ...named, ...figures], rows);
  element.classList.add("long");
  return element;
}

function errorsCard(report, url) {
  const variable = { title: "Variable", cell: (item) => withUnit(item.variable, unitOf(report, item.variable)) };
  const fold = (label, rows) =>
    rows?.length > 0 && lazyFold(label, () => scoresTable(label, [variable], OWN_UNITS, rows));
  const tables = report.tables.map((name) =>
    action(`${name}.csv`, () => download(url + path`/tables/${name}`, {}, `${name}.csv`)),
  );
  return card(
    "Errors by region and lead",
    hint("In the dataset's standard deviations."),
    scoresTable("Errors by region and lead", [], SCORES, report.rows),
    fold("Each variable, in its own unit", report.variable_rows),
    fold("The mean over each area", report.index_rows),
    row(tables),
  );
}

function reportsTable(query) {
  const asked = new Map();
  function datasetName({ dataset: id }) {
    const cell = stack();
    if (!asked.has(id)) asked.set(id, find(path`/v1/datasets/${id}`));
    asked.get(id).then(
      (found) => fill(cell, found?.name ?? "Deleted"),
      () => fill(cell, id),
    );
    return cell;
  }
  const columns = [
    { title: "Report on", cell: (report) => link(path`#/reports/${report.id}`, versionRef(report)) },
    { title: "Dataset", cell: datasetName },
    { title: "Made", cell: (report) => moment(report.created_at) },
  ];
  return pagedTable("Reports", columns, "/v1/reports", query);
}

export async function reportsPage() {
  const none = empty("There are no reports yet", `${EXPLANATION} One is made on the model's page.`);
  return [
    heading("Reports", "They stay when their model or dataset is deleted."),
    card(null, (await reportsTable()) ?? none),
  ];
}

/** The first few are shown. The others are drawn only when opened, since each costs the service a moment. */
function figures(report, url, signal) {
  const drawn = (name) => figure(url + path`/figures/${name}`, sentenceCase(name), signal);
  const rest = report.figures.slice(OPEN_FIGURES).map((name) => lazyFold(sentenceCase(name), () => drawn(name)));
  return [
    report.figures.slice(0, OPEN_FIGURES).map((name) => card(sentenceCase(name), drawn(name))),
    rest.length > 0 && card("More figures", rest),
  ];
}

export async function reportPage(signal, id) {
  const url = path`/v1/reports/${id}`;
  const report = await get(url);
  const ref = versionRef(report);
  const [model, dataset] = await Promise.all([
    find(path`/v1/models/${ref}`),
    find(path`/v1/datasets/${report.dataset}`),
  ]);
  const remove = () => send(url, { method: "DELETE" }).then(() => signal.aborted || go("#/reports"));
  const about = facts({
    Model: model ? link(path`#/models/${ref}`, ref) : `${ref}, since deleted`,
    Dataset: dataset ? link(path`#/datasets/${dataset.id}`, dataset.name) : "Since deleted",
  });
  return [
    heading(
      `Report on ${ref}`,
      `Made ${moment(report.created_at)}`,
      forWriters(action("Delete", remove, { kind: "danger", question: "Delete this report?" })),
    ),
    card(null, about),
    figures(report, url, signal),
    errorsCard(report, url),
  ];
}

async function reportForm(model, draft) {
  const datasets = await datasetList(draft, model.dataset);
  const choice = datasets.select(model.dataset, { name: "dataset", required: true, onchange: choose });
  const leads = wholeInput({ name: "leads", inputmode: "text", placeholder: "1, 2, 5, … 1000" });
  const members = wholeInput({ name: "members", placeholder: "No ensembles" });
  const holder = stack();
  let matching, regions;
  function choose() {
    const dataset = datasets.get(choice.value);
    matching = dataset && columnMatching(model, dataset);
    regions = dataset && regionsControl("Regions", "regions", "With none, a partition that suits the data.", dataset);
    fill(holder, matching?.element, regions?.element);
  }
  function submit() {
    const body = {
      dataset: choice.value,
      leads: numbersIn(leads),
      members: numberIn(members),
      regions: regions.read(),
    };
    return post(`${model.url}/reports`, { ...body, ...matching.read() });
  }
  choose();
  return jobForm("Make a report", submit, [
    field("Dataset", choice, "Data that the model has not seen give the fairest picture."),
    fields(field("Leads", leads, "In steps."), field("Members", members, "To score ensembles of this size.")),
    holder,
  ]);
}

export async function reportsTab(signal, model) {
  const list = await reportsTable({ model: model.ref });
  const making = mayWrite() && (await kept(`${model.page}/reports`, (draft) => reportForm(model, draft)));
  return [
    (list || !making) && card(null, list ?? empty("This version has no reports", EXPLANATION)),
    making && forWriters(card(list ? "A new report" : "Where does the model fail?", hint(EXPLANATION), making)),
  ];
}
