import { equationsCard } from "../charts/equations.js";
import { quantities } from "../columns.js";
import { html, path } from "../dom.js";
import { moment, names, number, step, validSteps, versionRef } from "../format.js";
import { field, fields, form, textIn, textInput } from "../forms.js";
import { download, get, post } from "../service.js";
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
  link,
  mayWrite,
  notes,
  pagedTable,
  readOnly,
  row,
} from "../widgets.js";
import { forecastTab } from "./forecast.js";
import { leaderboard } from "./leaderboard.js";
import { modesTab } from "./modes.js";
import { backtestTab, reconstructTab } from "./records.js";
import { reportsTab } from "./reports.js";
import { rolloutTab } from "./rollout.js";
import { agreesToReuse } from "./train.js";
import { versionsTab } from "./versions.js";

const TABS = {
  overview: { label: "Overview", show: overviewTab },
  leaderboard: { label: "Leaderboard", show: leaderboardTab },
  modes: { label: "Modes", show: modesTab },
  forecast: { label: "Forecast", show: forecastTab },
  rollout: { label: "Rollout", show: rolloutTab, writes: true },
  reconstruct: { label: "Reconstruct", show: reconstructTab, writes: true },
  backtest: { label: "Backtest", show: backtestTab, writes: true },
  reports: { label: "Reports", show: reportsTab },
  versions: { label: "Versions", show: versionsTab },
};

export async function modelsPage() {
  const aliases = (model) =>
    row(Object.entries(model.aliases).map(([alias, version]) => badge(`${alias} → ${version}`, "good")));
  const columns = [
    { title: "Name", cell: (model) => link(path`#/models/${model.model}`, model.model) },
    { title: "Newest version", cell: (model) => number(model.version), numeric: true },
    { title: "Family", cell: (model) => model.family },
    { title: "Aliases", cell: aliases },
    { title: "Added", cell: (model) => moment(model.created_at) },
  ];
  const ways = forWriters([
    link("#/train", "Train a model", "button primary"),
    link("#/import", "Import one", "button"),
  ]);
  const list = await pagedTable("Models", columns, "/v1/models");
  const explanation = "A training tries many candidates on a dataset, and keeps the one that forecasts best.";
  return [
    heading("Models", "Emulators, each with its versions.", list && ways),
    card(null, list ?? empty("There are no models yet", explanation, ways)),
  ];
}

export function importPage(signal) {
  const file = html("input", { type: "file", name: "file", required: true });
  const name = textInput({ name: "model", "data-also": "name", required: true });
  async function submit() {
    if (!(await agreesToReuse(textIn(name)))) return;
    const body = new FormData();
    body.append("file", file.files[0]);
    const made = await post(path`/v1/models/${textIn(name)}/versions`, body);
    if (!signal.aborted) go(path`#/models/${versionRef(made)}`);
  }
  return [
    heading("Import a model", "A file that any chaoscast service has exported."),
    card(null, form("Import", submit, field("File", file), fields(field("Model name", name)))),
  ];
}

async function overviewTab(signal, model) {
  const dataset = model.dataset && (await get(path`/v1/datasets/${model.dataset}`));
  const skill = model.candidates.find(({ index }) => index === model.chosen)?.skill;
  const summary = facts({
    Family: model.family,
    Variables: model.shared && !model.grid ? "any number of sites" : names(quantities(model, "variables")),
    Forcings: names(quantities(model, "forcings")),
    "Time step": step(model),
    "Rows of history": number(model.history_needed),
    "Valid steps": skill && validSteps(skill),
    "Training data": dataset && link(path`#/datasets/${dataset.id}`, dataset.name),
  });
  return [
    card(null, summary, notes(model.notes)),
    model.equations && equationsCard(model),
    dataset &&
      card("A free run", figure(`${model.url}/figure`, "A free run of the model beside its training data", signal)),
  ];
}

async function leaderboardTab(signal, model) {
  if (!model.candidates.length)
    return card(null, empty("There are no scorecards", "This version was imported without them."));
  const board = leaderboard((await get("/v1/families")).families);
  board.show(model);
  return card(null, board.element);
}

export async function modelPage(signal, ref, tab = "overview") {
  const model = await get(path`/v1/models/${ref}`);
  // Tabs are given the version's own addresses, so that they stay with it when an alias moves.
  model.ref = versionRef(model);
  model.url = `/v1/models/${model.ref}`;
  model.page = `#/models/${model.ref}`;
  if (!Object.hasOwn(TABS, tab)) tab = "overview";
  const tabs = Object.entries(TABS).map(([name, { label, writes }]) =>
    html(
      "a",
      { href: `${model.page}/${name}`, class: writes && "writes", "aria-current": name === tab && "page" },
      label,
    ),
  );
  const save = () => download(`${model.url}/export`, {}, `${model.model}-${model.version}.safetensors`);
  return [
    heading(
      model.ref,
      `Of the family ${model.family}, added ${moment(model.created_at)}`,
      model.aliases.map((alias) => badge(alias, "good")),
      action("Export", save),
    ),
    html("nav", { class: "tabs", "aria-label": "Model" }, tabs),
    TABS[tab].writes && !mayWrite() ? readOnly() : await TABS[tab].show(signal, model),
  ];
}
