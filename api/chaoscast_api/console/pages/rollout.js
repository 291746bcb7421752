import { datasetList } from "../controls/datasets.js";
import { scenarioControl } from "../controls/scenario.js";
import { startControl } from "../controls/start.js";
import { kept } from "../drafts.js";
import { step } from "../format.js";
import { field, fields, numberIn, numbersIn, textIn, textInput, wholeInput } from "../forms.js";
import { jobForm } from "../progress.js";
import { post } from "../service.js";
import { card, hint } from "../widgets.js";

async function rolloutForm(model, draft) {
  const datasets = await datasetList(draft, model.dataset);
  const [start, scenario] = [startControl(model, datasets), scenarioControl(model, datasets)];
  const steps = wholeInput({ name: "steps", value: model.grid ? 1000 : 100_000, required: true });
  const stride = wholeInput({ name: "stride", placeholder: 1 });
  const members = wholeInput({ name: "members", placeholder: "No ensemble" });
  const seed = wholeInput({ name: "seed", placeholder: 0 });
  const quantiles = textInput({ name: "quantiles", placeholder: "Every member" });
  const name = textInput({ name: "name", placeholder: model.ref });
  async function submit() {
    const numbers = Object.fromEntries([steps, stride, members, seed].map((each) => [each.name, numberIn(each)]));
    const body = { ...numbers, quantiles: numbersIn(quantiles), name: textIn(name), ...scenario.read().request };
    return post(`${model.url}/rollouts`, { ...body, ...(await start.read()) });
  }
  return jobForm("Start the rollout", submit, [
    start.element,
    fields(
      field("Steps", steps, `Of ${step(model)} each.`),
      field("Stride", stride, "Store one step in this many."),
      field("Members", members),
      field("Seed", seed, "Of the ensemble."),
      field("Quantiles", quantiles, "Such as 0.1, 0.5, 0.9."),
      field("Name", name),
    ),
    scenario.element,
  ]);
}

export const rolloutTab = async (signal, model) =>
  card(
    null,
    hint("A run of any length, which is stored as a dataset. It goes on if you leave this page."),
    await kept(`${model.page}/rollout`, (draft) => rolloutForm(model, draft)),
  );
