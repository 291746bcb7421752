import { forecastChart } from "../chart.js";
import { forecastCsv } from "../csv.js";
import { fill, html, path } from "../dom.js";
import { count, instant, number, sentenceCase } from "../format.js";
import { field, fields, form, more, numberIn, select, textInput, wholeInput } from "../forms.js";
import { get, post, save } from "../service.js";
import { action, card, hint, row } from "../widgets.js";
import { datasetChoices } from "./datasets.js";

const PANELS = 4;

function numbersIn(text, name) {
  const values = text
    .trim()
    .split(/\s*[,;:]\s*|\s+/)
    .map((part) => (part === "" ? NaN : Number(part)));
  if (!values.every(Number.isFinite)) throw new Error(`${name}: “${text.trim()}” is not made of numbers.`);
  return values;
}

function forcingIn(input, name) {
  if (!input.value.trim()) return undefined;
  const values = numbersIn(input.value, name);
  if (input.value.includes(":")) return { ramp: values };
  return values.length === 1 ? values[0] : values;
}

/** The dataset's rows around the present, in the forecast's columns and steps, to draw beside it. */
async function observedIn(dataset, present, forecast) {
  const ratio = forecast.dt / dataset.dt;
  const every = Number.isInteger(Math.round(ratio * 1e6) / 1e6) ? Math.round(ratio) : 1;
  const steps = forecast.states.length;
  const back = Math.min(Math.max(Math.ceil(steps / 4), 20), Math.floor(present / every));
  const span = { start: present - back * every, stop: present + steps * every + 1, step: every };
  const found = await get(path`/v1/datasets/${dataset.id}/rows`, span);
  const places = new Map([...found.variables, ...found.forcings].map((name, at) => [name, at]));
  const columns = forecast.variables.map((name) => places.get(name));
  const picked = (at) =>
    columns.map((column) => found.states[at][column] ?? found.forcing[at][column - found.variables.length]);
  return {
    firstStep: -back,
    rows: found.fragment.map((fragment, at) => (fragment === found.fragment[back] ? picked(at) : null)),
  };
}

function result(forecast, observed) {
  const steps = forecast.states.length;
  const warnings = forecast.warnings.map(({ code, step, detail }) =>
    html("p", { class: "notice warn" }, html("strong", {}, `${sentenceCase(code)} at step ${number(step)}. `), detail),
  );
  const all = [...forecast.variables.keys()];
  const chart = html("div", {}, forecastChart(forecast, observed, all.slice(0, PANELS)));
  const groups = all
    .filter((at) => at % PANELS === 0)
    .map((at) => [at, forecast.variables.slice(at, at + PANELS).join(", ")]);
  const onchange = ({ target }) =>
    fill(chart, forecastChart(forecast, observed, all.slice(+target.value, +target.value + PANELS)));
  return card(
    `Trust ${number(forecast.trusted_steps)} of ${count(steps, "step")}`,
    forecast.times && hint(`From ${instant(forecast.times[0])} to ${instant(forecast.times.at(-1))}.`),
    warnings,
    groups.length > 1 && fields(field("Variables shown", select(groups, 0, { onchange }))),
    chart,
    row(action("Download CSV", () => save(forecastCsv(forecast), `${forecast.model}-forecast.csv`))),
  );
}

export async function forecastTab(signal, model) {
  const { options, byId } = await datasetChoices(model.dataset);
  const dataset = select(options, model.dataset);
  const validSteps = model.candidates.find(({ index }) => index === model.chosen)?.skill.valid_steps ?? 100;
  const steps = wholeInput({
    value: Math.min(Math.max(Math.ceil(validSteps / 50) * 100, 20), 2000),
    max: 20000,
    required: true,
  });
  const start = wholeInput({ min: 0, placeholder: "The last" });
  const forcings = model.forcings.map((name) => [name, textInput({ placeholder: "As recorded" })]);
  const typed = html("textarea", { rows: 3, spellcheck: "false" });
  const time = textInput({ placeholder: model.time_unit ? "2004-12-01" : "0" });
  const outlet = html("div", { class: "stack", "aria-live": "polite" });

  async function fromDataset(request) {
    const chosen = byId.get(dataset.value);
    if (!chosen) throw new Error("There is no dataset to start from. Type a history, or upload one.");
    const present = numberIn(start) ?? chosen.samples - 1;
    const forecast = await post(`${model.url}/forecast`, { ...request, dataset: chosen.id, row: present });
    return result(forecast, await observedIn(chosen, present, forecast));
  }
  async function fromTyped(request) {
    const history = typed.value
      .trim()
      .split("\n")
      .map((line) => numbersIn(line, "History"));
    const moment = model.time_unit ? time.value.trim() || undefined : undefined;
    const forecast = await post(`${model.url}/forecast`, { ...request, history, time: moment });
    return result(forecast, { firstStep: 1 - history.length, rows: history });
  }
  async function submit() {
    fill(outlet);
    const request = {
      steps: numberIn(steps),
      forcing: Object.fromEntries(forcings.map(([name, input]) => [name, forcingIn(input, name)])),
    };
    fill(outlet, await (ownHistory.open && typed.value.trim() ? fromTyped : fromDataset)(request));
  }

  const columns = model.shared ? "one value for each site" : model.variables.slice(0, 8).join(", ");
  const inputs = fields(
    field("Present row", start, "An earlier one shows what followed."),
    field("Steps", steps),
    forcings.map(([name, input]) =>
      field(`Forcing ${name}`, input, "A number, or a ramp such as 10:12. Needed past the end of the record."),
    ),
  );
  const ownHistory = more(
    "Type a history instead",
    field(
      "History",
      typed,
      `A line for each time (${columns}), ending at the present. At least ${count(model.history_needed, "line")}.`,
    ),
    model.time_unit && fields(field("Date of the last line", time)),
  );
  ownHistory.open = !options.length;
  return [card(null, form("Forecast", submit, field("Start from", dataset), inputs, ownHistory)), outlet];
}
