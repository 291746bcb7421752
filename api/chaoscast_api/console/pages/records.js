// A model put to work on a whole record: its reconstruction, and a backtest.

import { datasetList } from "../controls/datasets.js";
import { columnMatching } from "../controls/matching.js";
import { fill } from "../dom.js";
import { kept } from "../drafts.js";
import { instant, number } from "../format.js";
import { field, fields, numberIn, numbersIn, select, wholeInput } from "../forms.js";
import { jobForm } from "../progress.js";
import { post } from "../service.js";
import { card, hint, notes, stack, table } from "../widgets.js";

const ROWS = [
  ["", "The dataset's own"],
  ["even", "One for each step of the model"],
];
const SCORES = {
  lead: "Lead",
  count: "Forecasts",
  rmse: "RMSE",
  persistence_rmse: "Persistence",
  coverage: "In the 90 % band",
};

/** A form that posts a dataset to `url`, with its columns matched to the model's and the fields that `read()` gives. */
async function recordForm(model, draft, { button, url, inputs, read }) {
  const datasets = await datasetList(draft, model.dataset);
  const choice = datasets.select(model.dataset, { name: "dataset", required: true, onchange: choose });
  const holder = stack();
  let matching;
  function choose() {
    matching = choice.value && columnMatching(model, datasets.get(choice.value));
    fill(holder, matching?.element);
  }
  choose();
  const submit = () => post(url, { dataset: choice.value, ...matching.read(), ...read() });
  return jobForm(button, submit, [field("Dataset", choice), holder, fields(inputs)]);
}

function reconstructionForm(model, draft) {
  const rows = select(ROWS, "", { name: "even" });
  return recordForm(model, draft, {
    button: "Reconstruct",
    url: `${model.url}/reconstructions`,
    inputs: field("Rows", rows),
    read: () => ({ even: Boolean(rows.value) }),
  });
}

function backtestForm(model, draft) {
  const origins = wholeInput({ name: "origins", placeholder: 4 });
  const leads = wholeInput({ name: "leads", "data-also": "starts", inputmode: "text", placeholder: "1, 10" });
  return recordForm(model, draft, {
    button: "Run the backtest",
    url: `${model.url}/backtests`,
    inputs: [field("Refits", origins, "Over the later half."), field("Leads", leads, "In steps.")],
    read: () => ({ origins: numberIn(origins), leads: numbersIn(leads) }),
  });
}

export const reconstructTab = async (signal, model) =>
  card(
    null,
    hint("The model's best estimate of every state, with the noise smoothed and the holes filled, as a new dataset."),
    await kept(`${model.page}/reconstruct`, (draft) => reconstructionForm(model, draft)),
  );

export const backtestTab = async (signal, model) =>
  card(
    null,
    hint("Fits the model again at several times, and scores its forecasts of what came after each."),
    await kept(`${model.page}/backtest`, (draft) => backtestForm(model, draft)),
  );

export function backtestResult({ rows, variable_rows: variableRows, notes: sentences }) {
  const scores = Object.entries(SCORES).map(([name, title]) => ({
    title,
    cell: (item) => number(item[name]),
    numeric: true,
  }));
  const origin = { title: "Fitted up to", cell: ({ time }) => instant(time) };
  const variable = { title: "Variable", cell: (item) => item.variable };
  return [
    notes(sentences),
    hint("Each refit, in the record's standard deviations."),
    table("By refit", [origin, ...scores], rows),
    variableRows.length > 0 && [
      hint("Each variable, in its own unit."),
      table("By variable", [variable, ...scores], variableRows),
    ],
  ];
}
