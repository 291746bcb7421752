import { forecastView } from "../charts/forecast.js";
import { datasetList } from "../controls/datasets.js";
import { scenarioControl } from "../controls/scenario.js";
import { startControl } from "../controls/start.js";
import { forecastCsv } from "../csv.js";
import { fill, html, path } from "../dom.js";
import { kept } from "../drafts.js";
import { count, instant, number, step, versionRef } from "../format.js";
import { FieldError, field, fields, form, more, numberIn, numberInput, options, select, wholeInput } from "../forms.js";
import { get, post, save } from "../service.js";
import { action, card, hint, notes, row, stack, warnings } from "../widgets.js";

// What a browser draws with ease.
const MOST_STEPS = 20_000;
const USUAL_VALUES = 100_000;
const NOT_A_TEST = "What was observed happened under the recorded forcing, so it is no test of another scenario.";
const IN_SAMPLE = "The model learnt from this dataset, so other data are a fairer test.";

/** About twice as far as the model's forecasts were valid, and a round number. */
function usualSteps(model) {
  const valid = model.candidates.find(({ index }) => index === model.chosen)?.skill.valid_steps ?? 100;
  const most = Math.min(2000, USUAL_VALUES / model.variables.length);
  return Number(Math.max(Math.min(Math.max(2 * valid, 20), most), 1).toPrecision(1));
}

/** A second run from the same start: by another version under the first run's forcing, or under another forcing. */
async function rivalControl(model, datasets, draft, firstScenario) {
  const scenario = scenarioControl(model, datasets, "Forcing of the second run");
  const holder = stack();
  const choose = () => fill(holder, choice.value === model.ref && scenario.element);
  const choice = select([], null, { onchange: choose });
  const element = more("Compare", fields(field("Compare with", choice)), holder);
  async function list() {
    const { items } = await get(path`/v1/models/${model.model}/versions`, { limit: 100 });
    const others = items.filter(({ version }) => version !== model.version);
    const pairs = [
      ["", "Nothing"],
      ...(model.forcings.length ? [[model.ref, "Another scenario"]] : []),
      ...others.map((item) => [versionRef(item), `${versionRef(item)} (${item.family})`]),
    ];
    fill(choice, options(pairs, choice.value));
    element.hidden = pairs.length < 2;
  }
  async function read() {
    if (choice.value === model.ref) return { model, scenario };
    return choice.value && { model: await get(path`/v1/models/${choice.value}`), scenario: firstScenario };
  }
  await list();
  draft.onReturn.push(list);
  return { element, read };
}

/** What was observed around the present, on the model's steps. */
async function truthOf(url, start, forecast) {
  if (!start.dataset) {
    const { history, history_times: past, times } = forecast;
    return { first_step: 1 - history.length, states: history, times: times && [...past, ...times] };
  }
  const { dataset, row, variables } = start;
  const steps = forecast.states.length;
  return get(`${url}/truth`, { dataset, row, variables, steps, before: Math.max(Math.ceil(steps / 4), 20) });
}

async function run({ model, scenario }, start, common) {
  const url = path`/v1/models/${versionRef(model)}`;
  const { request, description } = scenario.read(model);
  const forecast = await post(`${url}/forecast`, { ...start, ...common, ...request });
  return { model, description, forecast, truth: await truthOf(url, start, forecast) };
}

function resultCard(runs, dataset, level) {
  const [{ model, truth }] = runs;
  const trust = ({ forecast: { trusted_steps: trusted, states } }) =>
    `${number(trusted)} of ${count(states.length, "step")}`;
  const followed = truth.states.slice(1 - truth.first_step).some(Boolean);
  const whatIf = followed && runs.some(({ description }) => description);
  const seen = runs.some((each) => each.model.dataset === dataset?.id);
  const present = truth.times && `from ${instant(truth.times[-truth.first_step])}`;
  const authors = [...new Set(runs.map((each) => versionRef(each.model)))].join(" and ");
  const download = ({ label, forecast: each }) =>
    action(runs[1] ? `Download ${label}` : "Download CSV", () => save(forecastCsv(each), `${each.model}-forecast.csv`));
  return card(
    runs[1] ? "Two forecasts" : `Trust ${trust(runs[0])}`,
    hint(
      [`By ${authors}`, present, dataset && `in ${dataset.name}`, `in steps of ${step(model)}.`]
        .filter(Boolean)
        .join(", "),
    ),
    runs.map((each) => [
      runs[1] && html("p", {}, html("strong", {}, each.label), `: trust ${trust(each)}.`),
      warnings(each.forecast.warnings),
      notes(each.forecast.notes ?? []),
    ]),
    notes([whatIf && NOT_A_TEST, followed && !whatIf && seen && IN_SAMPLE].filter(Boolean)),
    forecastView({
      runs,
      truth,
      model,
      level,
      clock: dataset ?? model,
      observedLabel: whatIf ? "Observed, under the recorded forcing" : "Observed",
    }),
    row(runs.map(download)),
  );
}

/** Runs with the same variables and step share their panels. Others get a card each. */
function results(runs, dataset, level) {
  const versions = new Set(runs.map(({ forecast }) => forecast.version));
  for (const each of runs) {
    const name = versions.size > 1 ? versionRef(each.forecast) : "Forecast";
    each.label = each.description ? `${name} with ${each.description}` : name;
  }
  const shapes = new Set(runs.map(({ forecast, model }) => JSON.stringify([forecast.variables, step(model)])));
  return (shapes.size > 1 ? runs.map((each) => [each]) : [runs]).map((group) => resultCard(group, dataset, level));
}

async function forecastForm(model, draft) {
  const datasets = await datasetList(draft, model.dataset);
  const [start, scenario] = [startControl(model, datasets), scenarioControl(model, datasets)];
  const rival = await rivalControl(model, datasets, draft, scenario);
  const steps = wholeInput({ name: "steps", value: usualSteps(model), required: true });
  const level = numberInput({ name: "level", placeholder: 90 });
  const members = wholeInput({ name: "members", placeholder: "No ensemble" });
  const seed = wholeInput({ name: "seed", placeholder: 0 });
  const outlet = stack();
  async function submit() {
    if (numberIn(steps) > MOST_STEPS)
      throw new FieldError(steps, `at most ${number(MOST_STEPS)} are drawn here. A rollout takes more.`);
    const percent = numberIn(level);
    if (percent < 1 || percent > 99.9) throw new FieldError(level, "it must be from 1 to 99.9.");
    const common = {
      steps: numberIn(steps),
      level: percent && percent / 100,
      members: numberIn(members),
      seed: numberIn(seed),
    };
    const [from, second] = [await start.read(), await rival.read()];
    // The columns were matched to this version's, and another's are found by their names.
    const same = (role) => (String(second.model[role]) === String(model[role]) ? from[role] : undefined);
    const runs = await Promise.all([
      run({ model, scenario }, from, common),
      ...(second ? [run(second, { ...from, variables: same("variables"), forcings: same("forcings") }, common)] : []),
    ]);
    fill(outlet, results(runs, datasets.get(from.dataset), common.level ?? 0.9));
    outlet.firstChild.tabIndex = -1;
    outlet.firstChild.focus({ preventScroll: true });
    outlet.scrollIntoView({ block: "nearest" });
  }
  const numbers = fields(
    field("Steps", steps, `Of ${step(model)} each.`),
    field("Band in %", level, "How often it holds what follows."),
    field("Members", members),
    field("Seed", seed, "Of the ensemble."),
  );
  return [card(null, form("Forecast", submit, start.element, numbers, scenario.element, rival.element)), outlet];
}

export const forecastTab = (signal, model) => kept(`${model.page}/forecast`, (draft) => forecastForm(model, draft));
