// Where a forecast or a rollout starts: at a time of a dataset, or after rows that are typed in.

import { recordChart } from "../charts/record.js";
import { fill, path } from "../dom.js";
import { count, instant, names } from "../format.js";
import { field, fields, numberIn, numbersIn, textArea, textIn, textInput } from "../forms.js";
import { get, latestOnly } from "../service.js";
import { stack } from "../widgets.js";
import { columnMatching } from "./matching.js";

const TYPED = "typed";

function fromDataset(model, dataset) {
  const matching = columnMatching(model, dataset);
  const time = textInput({ name: "time", "data-also": "row history", placeholder: "The end of the record" });
  const locate = (signal) => get(path`/v1/datasets/${dataset.id}/row`, { time: textIn(time), run: record.run }, signal);
  // A time that cannot be found gets no mark here, and its reason when the form is sent.
  const mark = latestOnly(async (signal) => {
    const found = textIn(time) && (await locate(signal).catch(() => null));
    if (!signal.aborted) record.mark(found?.time);
  });
  function onPick(picked) {
    time.value = instant(picked);
    mark();
  }
  const known = dataset.variables.includes(model.variables[0]) ? model.variables[0] : dataset.variables[0];
  const record = recordChart(dataset, { names: [known], onPick, onRun: mark });
  time.addEventListener("change", () => mark());
  const help = `${dataset.time_unit ? "A date such as 2004-12-01" : "A time"}, or click the chart.`;
  return {
    elements: [record, fields(field("Start at", time, help)), matching.element],
    read: async () => ({ dataset: dataset.id, ...matching.read(), row: (await locate()).row }),
  };
}

function fromTypedRows(model) {
  const rows = textArea({ name: "history", "data-also": "variables", required: true });
  const time = textInput({ name: "time", placeholder: model.time_unit && "2004-12-01", required: model.needs_time });
  const columns = model.shared ? "one value for each site" : names(model.variables, 8);
  const help = `A line for each time (${columns}), ending at the present. At least ${count(model.history_needed, "line")}.`;
  function read() {
    const values = rows.value
      .split("\n")
      .filter((line) => line.trim())
      .map((line) => numbersIn(rows, line.trim()));
    return { history: { columns: values[0]?.length, values }, time: model.time_unit ? textIn(time) : numberIn(time) };
  }
  return {
    elements: [
      field("History", rows, help),
      fields(field(`${model.time_unit ? "Date" : "Time"} of the last line`, time)),
    ],
    read,
  };
}

/** Only the controls of the chosen kind of start are on the page, so that neither can override the other. */
export function startControl(model, datasets) {
  const choice = datasets.select(model.dataset, { name: "dataset", onchange: choose }, [[TYPED, "Rows that I type"]]);
  const [typed, holder] = [fromTypedRows(model), stack()];
  let start;
  function choose() {
    start = choice.value === TYPED ? typed : fromDataset(model, datasets.get(choice.value));
    fill(holder, start.elements);
  }
  choose();
  return { element: [field("Start from", choice), holder], read: () => start.read() };
}
