import { fill, html, path } from "../dom.js";
import {
  field,
  fields,
  form,
  group,
  jsonIn,
  more,
  numberIn,
  numberInput,
  select,
  textInput,
  wholeInput,
} from "../forms.js";
import { get, post } from "../service.js";
import { card, empty, go, heading, hint, row } from "../widgets.js";
import { datasetChoices, waysToData } from "./datasets.js";

const MOST_ROLES = 12;
const ROLES = [
  ["variables", "Forecast"],
  ["forcings", "Forcing"],
  ["", "Leave out"],
];

/** A role for each column, unless there are too many to choose one by one. */
function columnRoles(dataset) {
  const columns = [...dataset.variables, ...dataset.forcings];
  if (columns.length > MOST_ROLES) return { element: null, read: () => ({}) };
  const choices = columns.map((name) => select(ROLES, dataset.variables.includes(name) ? "variables" : "forcings"));
  const having = (role) => columns.filter((_, at) => choices[at].value === role);
  return {
    element: group("Columns", fields(columns.map((name, at) => field(name, choices[at])))),
    read: () => ({ variables: having("variables"), forcings: having("forcings") }),
  };
}

export async function trainPage(signal, wanted) {
  const [{ options, byId }, { families }] = await Promise.all([datasetChoices(wanted), get("/v1/families")]);
  const title = heading(
    "Train a model",
    "Candidates are scored on held-out data, and the best becomes the model's next version.",
  );
  if (!options.length)
    return [
      title,
      card(null, empty("There is nothing to learn from yet", "A training needs a dataset.", waysToData())),
    ];

  const name = textInput({ required: true, "data-first": true, maxlength: 100 });
  const dataset = select(options, wanted);
  const budget = numberInput({ min: 1, placeholder: 60 });
  const boxes = Object.keys(families).map((family) => html("input", { type: "checkbox", value: family }));
  const delays = wholeInput({ placeholder: 1 });
  const repeats = wholeInput({ placeholder: 1 });
  const extra = html("textarea", {
    rows: 4,
    spellcheck: "false",
    placeholder: '{"exclude": [{"name": "right", "box": {"x": [0, null]}}]}',
  });
  const columns = html("div", { class: "stack" });
  let roles;
  function chooseDataset() {
    roles = columnRoles(byId.get(dataset.value));
    fill(columns, roles.element);
  }
  const candidate = ({ value: family }) => ({
    family,
    delays: "delays" in families[family].properties ? numberIn(delays) : undefined,
  });
  async function submit() {
    const candidates = boxes.filter((box) => box.checked).map(candidate);
    if (!candidates.length && delays.value) throw new Error("Delays: tick the families that should have them.");
    const job = await post("/v1/trainings", {
      model: name.value.trim(),
      dataset: dataset.value,
      budget_seconds: numberIn(budget),
      repeats: numberIn(repeats),
      candidates: candidates.length ? candidates : undefined,
      ...roles.read(),
      ...jsonIn(extra, "Other fields"),
    });
    go(path`#/jobs/${job.id}`);
  }
  dataset.addEventListener("change", chooseDataset);
  chooseDataset();

  const content = [
    field("Dataset", dataset),
    fields(
      field("Model name", name, "Letters, digits, dots and hyphens."),
      field("Budget in seconds", budget, "How long to search for."),
    ),
    columns,
    group(
      "Families",
      row(boxes.map((box) => html("label", { class: "choice" }, box, box.value))),
      hint("With none ticked, the service searches among families and their settings by itself."),
    ),
    more(
      "More options",
      fields(
        field("Delays", delays, "Rows that a ticked family reads."),
        field("Repeats", repeats, "Seeds for each candidate."),
      ),
      field("Other fields", extra, "Any other fields of the training request, as JSON."),
    ),
  ];
  return [title, card(null, form("Start training", submit, content))];
}
