import { html, path } from "../dom.js";
import { moment, number, sentenceCase } from "../format.js";
import { field, fields, form, jsonIn, more, select, textInput } from "../forms.js";
import { download, get, post, send } from "../service.js";
import { action, card, empty, figure, go, hint, link, row, table } from "../widgets.js";
import { datasetChoices, waysToData } from "./datasets.js";

const OPEN_FIGURES = 2;
const SCORES = {
  count: "Forecasts",
  rmse: "RMSE",
  persistence_rmse: "Persistence",
  correlation: "Correlation",
  coverage: "In the 90 % band",
  training_samples: "Training samples",
};

function reportForm(model, options) {
  const dataset = select(options, model.dataset);
  const leads = textInput({ placeholder: "1, 2, 5, … 1000", pattern: "\\s*\\d+(\\s*,\\s*\\d+)*\\s*" });
  const regions = html("textarea", {
    rows: 3,
    spellcheck: "false",
    placeholder: '[{"name": "right", "box": {"x": [0, null]}}]',
  });
  async function submit() {
    const body = {
      dataset: dataset.value,
      leads: leads.value ? leads.value.split(",").map(Number) : undefined,
      regions: jsonIn(regions, "Regions"),
    };
    go(path`#/jobs/${(await post(`${model.url}/reports`, body)).id}/open`);
  }
  return form(
    "Make a report",
    submit,
    field("Dataset", dataset, "Data that the model has not seen give the fairest picture."),
    more(
      "More options",
      fields(field("Leads", leads, "In steps.")),
      field("Regions", regions, "As JSON. By default, a partition that suits the data."),
    ),
  );
}

/** The first few are shown. The others are drawn only when opened, since each costs the service a moment. */
function figures(report, url, signal) {
  const drawn = (name) => figure(url + path`/figures/${name}`, sentenceCase(name), signal);
  function folded(name) {
    const details = more(sentenceCase(name));
    details.addEventListener("toggle", () => details.append(drawn(name)), { once: true });
    return details;
  }
  const rest = report.figures.slice(OPEN_FIGURES);
  return [
    report.figures.slice(0, OPEN_FIGURES).map((name) => card(sentenceCase(name), drawn(name))),
    rest.length > 0 && card("More figures", rest.map(folded)),
  ];
}

async function shownReport(signal, model, id) {
  const url = path`/v1/reports/${id}`;
  const report = await get(url);
  const columns = [
    { title: "Region", cell: (item) => item.region },
    { title: "Lead", cell: (item) => number(item.lead), numeric: true },
    ...Object.entries(SCORES).map(([name, title]) => ({ title, cell: (item) => number(item[name]), numeric: true })),
  ];
  const tables = report.tables.map((name) =>
    action(`${name}.csv`, () => download(url + path`/tables/${name}`, {}, `${name}.csv`)),
  );
  const remove = () => send(url, { method: "DELETE" }).then(() => go(`${model.page}/errors`));
  const errors = table("Errors by region and lead", columns, report.rows);
  errors.classList.add("long");
  return [
    hint(
      `The report of ${moment(report.created_at)}, on `,
      link(path`#/datasets/${report.dataset}`, "this dataset"),
      ".",
    ),
    figures(report, url, signal),
    card(
      "Errors by region and lead",
      hint("In the dataset's standard deviations."),
      errors,
      row(tables, action("Delete", remove, { kind: "danger", question: "Delete this report?" })),
    ),
  ];
}

export async function errorsTab(signal, model, wanted) {
  const [{ items }, { options }] = await Promise.all([
    get("/v1/reports", { model: model.ref, limit: 20 }),
    datasetChoices(model.dataset),
  ]);
  const shown = wanted ?? items[0]?.id;
  const others = items
    .filter(({ id }) => id !== shown)
    .map(({ id, created_at }) => link(`${model.page}/errors/${id}`, moment(created_at), "button"));
  const explanation = "A report maps the model's errors over phase space, and sets its climate beside the data's.";
  return [
    shown && (await shownReport(signal, model, shown)),
    others.length > 0 && card("Other reports", row(others)),
    options.length
      ? card(shown ? "A new report" : "Where does the model fail?", hint(explanation), reportForm(model, options))
      : card(null, empty("A report needs a dataset", explanation, waysToData())),
  ];
}
