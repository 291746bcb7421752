import { allQuantities, quantities } from "../columns.js";
import { datasetList, waysToData } from "../controls/datasets.js";
import { regionsControl } from "../controls/regions.js";
import { fill, html, path } from "../dom.js";
import { kept } from "../drafts.js";
import {
  FieldError,
  field,
  fields,
  form,
  group,
  jsonIn,
  more,
  numberIn,
  numberInput,
  select,
  textArea,
  textIn,
  textInput,
  wholeInput,
} from "../forms.js";
import { get, post } from "../service.js";
import { card, empty, go, heading, hint, row, stack } from "../widgets.js";
import { senders } from "./jobs.js";

const MOST_ROLES = 24;
const ROLES = [
  ["variables", "Forecast"],
  ["forcings", "Forcing"],
  ["", "Leave out"],
];

/** A new version of an existing model can change what its users' requests get, so the user is asked first. */
export async function agreesToReuse(name) {
  // A name that is free or not allowed needs no question. The service judges it next.
  const found = await get(path`/v1/models/${name}/versions`, { limit: 1 }).catch((error) =>
    [404, 422].includes(error.status) ? null : Promise.reject(error),
  );
  if (!found?.items.length) return true;
  const { aliases } = await get(path`/v1/models/${name}/aliases`);
  const effect = aliases.champion ? `stay with its champion, version ${aliases.champion}` : "then go to the new one";
  return confirm(`The model ${name} exists. Add a version to it? Requests for plain “${name}” will ${effect}.`);
}

/** A role for each column, unless there are too many to choose one by one. */
function columnRoles(dataset) {
  const [columns, variables] = [allQuantities(dataset), quantities(dataset, "variables")];
  if (columns.length > MOST_ROLES) return { element: null, read: () => ({}) };
  const choices = columns.map((name) => select(ROLES, variables.includes(name) ? "variables" : "forcings"));
  const having = (role) => columns.filter((_, at) => choices[at].value === role);
  const inputs = fields(columns.map((name, at) => field(name, choices[at])));
  const element = group("Columns", { name: "variables", "data-also": "forcings" }, inputs);
  function read() {
    if (!having("variables").length) throw new FieldError(element, "at least one must be forecast.");
    return { variables: having("variables"), forcings: having("forcings") };
  }
  return { element, read };
}

function familyChoice(families, delays) {
  // Some families are made of others, or need equations: those go in the other fields.
  const plain = Object.keys(families).filter((family) => !families[family].required?.some((name) => name !== "family"));
  const boxes = plain.map((family) => html("input", { type: "checkbox", value: family }));
  const hasDelays = (family) => "delays" in families[family].properties;
  function read() {
    const ticked = boxes.filter((box) => box.checked).map((box) => box.value);
    if (textIn(delays) && !ticked.some(hasDelays)) throw new FieldError(delays, "tick a family that has them.");
    const candidate = (family) => ({ family, delays: hasDelays(family) ? numberIn(delays) : undefined });
    return ticked.length ? ticked.map(candidate) : undefined;
  }
  const element = group(
    "Families",
    { name: "candidates" },
    row(boxes.map((box) => html("label", { class: "choice" }, box, box.value))),
    hint("With none ticked, the service searches among families and their settings by itself."),
  );
  return { element, read };
}

async function trainForm(wanted, draft) {
  const [datasets, { families }] = await Promise.all([datasetList(draft, wanted), get("/v1/families")]);
  const name = textInput({ name: "model", "data-also": "name", required: true, "data-first": true, maxlength: 100 });
  const choice = datasets.select(wanted, { name: "dataset", required: true, onchange: choose });
  const budget = numberInput({ name: "budget_seconds", placeholder: "None" });
  const lead = wholeInput({ name: "lead", placeholder: 1 });
  const repeats = wholeInput({ name: "repeats", placeholder: 1 });
  const seed = wholeInput({ name: "seed", placeholder: 0 });
  const delays = wholeInput({ name: "delays" });
  const extra = textArea({ placeholder: '{"shared": true}' });
  const candidates = familyChoice(families, delays);
  const [columns, excluded] = [stack(), stack()];
  let roles, regions;
  function choose() {
    const dataset = datasets.get(choice.value);
    roles = dataset && columnRoles(dataset);
    regions = dataset && regionsControl("Leave out", "exclude", "Regions that the training may not see.", dataset);
    fill(columns, roles?.element);
    fill(excluded, regions?.element);
  }
  async function submit(element) {
    const address = location.hash;
    const body = {
      model: textIn(name),
      dataset: choice.value,
      ...Object.fromEntries([budget, lead, repeats, seed].map((each) => [each.name, numberIn(each)])),
      candidates: candidates.read(),
      exclude: regions.read(),
      ...roles.read(),
      ...jsonIn(extra),
    };
    if (!(await agreesToReuse(body.model))) return;
    const job = await post("/v1/trainings", body);
    senders.set(job.id, { form: element, address });
    if (location.hash === address) go(path`#/jobs/${job.id}`);
  }
  choose();
  const options = fields(
    field("Lead", lead, "Samples in one step of the model."),
    field("Delays", delays, "Rows that a ticked family reads."),
    field("Repeats", repeats, "Seeds for each candidate."),
    field("Seed", seed),
  );
  return form(
    "Start training",
    submit,
    field("Dataset", choice),
    fields(
      field("Model name", name, "Letters, digits, dots and hyphens."),
      field("Budget in seconds", budget, "With none, the search does a fixed amount of work."),
    ),
    columns,
    candidates.element,
    more(
      "More options",
      options,
      excluded,
      field("Other fields", extra, "Any others of the training request, as JSON."),
    ),
  );
}

export async function trainPage(signal, wanted) {
  const { items } = await get("/v1/datasets", { limit: 1 });
  const content = items.length
    ? await kept(`train/${wanted}`, (draft) => trainForm(wanted, draft))
    : empty("There is nothing to learn from yet", "A training needs a dataset.", waysToData());
  return [
    heading("Train a model", "Candidates are scored on held-out data, and the best becomes the model's next version."),
    card(null, content),
  ];
}
