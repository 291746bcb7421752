import { fill, html } from "../dom.js";
import { number, settings, validSteps } from "../format.js";
import { badge, hint, stack, table } from "../widgets.js";

const VERDICTS = { sound: ["sound", "good"], wrong_climate: ["wrong climate", "warn"], diverged: ["diverged", "bad"] };

const CRITERIA = { score: "Skill", early_rmse: "Early error", driven_rmse: "Error of the whole run" };

/** The fields of a candidate that differ from its family's defaults. */
function changes({ spec }, families) {
  const standard = (name) => JSON.stringify(families[spec.family]?.properties[name]?.default);
  const changed = Object.entries(spec).filter(([name, value]) => JSON.stringify(value) !== standard(name));
  return settings(Object.fromEntries(changed)) || "default settings";
}

function verdict({ failure, dropped, long_run: run }) {
  if (failure || dropped) return badge(dropped ? "dropped early" : "no result");
  return run && badge(...VERDICTS[run.verdict]);
}

/** Scorecards in the service's order, and then the baselines. Each gets its `value`, and its bar's `share` of the longest. */
function ranked({ candidates, ranking, chosen, baselines = {} }, criterion) {
  const rated = (card) => {
    const value = card.skill?.[criterion];
    const bar = value == null ? 0 : criterion === "score" ? Math.max(value, 0) : 1 / (value + 1e-16);
    return { ...card, value, bar };
  };
  const cards = new Map(candidates.map((card) => [card.index, card]));
  const rows = [
    ...ranking.map((index) => rated({ ...cards.get(index), chosen: index === chosen })),
    ...Object.entries(baselines).map(([family, skill]) => rated({ family, skill, baseline: true })),
  ];
  const longest = Math.max(...rows.map(({ bar }) => bar), 1e-16);
  return rows.map((card) => ({ ...card, share: card.bar / longest }));
}

/** `families` holds each family's JSON schema. `show` takes a model, or a training's scorecards so far. */
export function leaderboard(families) {
  const scoreTitle = html("span");
  const name = (card) => [
    html("strong", {}, card.family),
    card.chosen && [" ", badge("chosen", "good")],
    html("small", {}, card.baseline ? "baseline" : changes(card, families)),
    card.failure && html("small", {}, card.failure),
  ];
  const score = ({ value, share }) => [number(value), html("meter", { value: share, "aria-hidden": "true" })];
  const columns = [
    { title: "Candidate", cell: name },
    { title: scoreTitle, cell: score, numeric: true },
    { title: "Valid steps", cell: ({ skill }) => validSteps(skill), numeric: true },
    { title: "One-step error", cell: ({ skill }) => number(skill?.one_step_rmse, 2), numeric: true },
    { title: "Long run", cell: verdict },
    { title: "Parameters", cell: (card) => number(card.parameters), numeric: true },
    { title: "Seconds", cell: (card) => number(card.seconds, 2), numeric: true },
  ];
  const list = table("Leaderboard", columns, [], (card) =>
    card.baseline ? "baseline" : card.chosen ? "chosen" : null,
  );
  const explanation = hint(
    "Scores come from forecasts of held-out data. Errors are in standard deviations. A forecast is valid until its error passes 0.4, or at least until its test ends. The order also counts a model's size and its long run.",
  );
  const element = stack(list, explanation);
  function show(board) {
    const criterion = board.criterion ?? "score";
    fill(scoreTitle, CRITERIA[criterion]);
    list.show(ranked(board, criterion));
    element.hidden = !board.candidates.length;
  }
  return { element, show };
}
