import { html, path } from "../dom.js";
import { moment, names, number, step } from "../format.js";
import { download, get } from "../service.js";
import { action, badge, card, empty, facts, figure, heading, hint, link, notes, pagedTable, row } from "../widgets.js";
import { forecastTab } from "./forecast.js";
import { leaderboard } from "./leaderboard.js";
import { errorsTab } from "./reports.js";
import { versionsTab } from "./versions.js";

const MOST_EQUATIONS = 40;

const TABS = {
  overview: ["Overview", overviewTab],
  leaderboard: ["Leaderboard", leaderboardTab],
  forecast: ["Forecast", forecastTab],
  errors: ["Errors", errorsTab],
  versions: ["Versions", versionsTab],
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
  const train = () => link("#/train", "Train a model", "button primary");
  const whenEmpty = empty(
    "There are no models yet",
    "A training tries many candidates on a dataset, and keeps the one that forecasts best.",
    train(),
  );
  const list = await pagedTable("Models", columns, "/v1/models", { whenEmpty });
  return [heading("Models", "Emulators, each with its versions.", list !== whenEmpty && train()), card(null, list)];
}

function equations(lines) {
  const left = lines.length - MOST_EQUATIONS;
  return card(
    "Equations",
    html("pre", {}, lines.slice(0, MOST_EQUATIONS).join("\n")),
    left > 0 && hint(`And ${left} more.`),
  );
}

function overviewTab(signal, model) {
  const summary = facts({
    Family: model.family,
    Variables: model.shared ? "any number of sites" : names(model.variables),
    Forcings: names(model.forcings),
    "Time step": step(model),
    "Rows of history": number(model.history_needed),
    "Valid steps": model.candidates
      .filter(({ index }) => index === model.chosen)
      .map(({ skill }) => number(skill.valid_steps))[0],
    "Training data": model.dataset && link(path`#/datasets/${model.dataset}`, "Open"),
  });
  return [
    card(null, summary, notes(model.notes)),
    model.equations && equations(model.equations),
    model.dataset &&
      card("Attractor", figure(`${model.url}/figure`, "A free run of the model beside its training data", signal)),
  ];
}

async function leaderboardTab(signal, model) {
  if (!model.candidates.length)
    return card(null, empty("There are no scorecards", "This version was imported without them."));
  return card(null, leaderboard(model, (await get("/v1/families")).families));
}

export async function modelPage(signal, ref, tab = "overview", ...rest) {
  const model = await get(path`/v1/models/${ref}`);
  // Tabs are given the version's own addresses, so that they stay with it when an alias moves.
  model.ref = `${model.model}@${model.version}`;
  model.url = `/v1/models/${model.ref}`;
  model.page = `#/models/${model.ref}`;
  if (!Object.hasOwn(TABS, tab)) tab = "overview";
  const tabs = Object.entries(TABS).map(([name, [label]]) =>
    html("a", { href: `${model.page}/${name}`, "aria-current": name === tab && "page" }, label),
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
    await TABS[tab][1](signal, model, ...rest),
  ];
}
