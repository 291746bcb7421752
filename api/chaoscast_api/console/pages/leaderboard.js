import { html } from "../dom.js";
import { number } from "../format.js";
import { badge, hint, table } from "../widgets.js";

const VERDICTS = { sound: ["sound", "good"], wrong_climate: ["wrong climate", "warn"], diverged: ["diverged", "bad"] };

const CRITERIA = { score: "Skill", early_rmse: "Early error", driven_rmse: "Error of the whole run" };

/** The fields of a candidate that differ from its family's defaults. */
function settings({ spec }, families) {
  const standard = (name) => JSON.stringify(families[spec.family]?.properties[name]?.default);
  const brief = (value) => (typeof value === "number" ? number(value) : JSON.stringify(value).replaceAll('"', ""));
  const changed = Object.entries(spec).filter(([name, value]) => JSON.stringify(value) !== standard(name));
  return changed.map(([name, value]) => `${name} ${brief(value)}`).join(", ") || "default settings";
}

/** Scorecards, best first, with the baselines below them. `families` holds each family's JSON schema. */
export function leaderboard({ candidates, chosen, criterion, baselines = {} }, families) {
  criterion ??= "score";
  const value = ({ skill }) => skill?.[criterion];
  const merit = (card) => (value(card) == null ? 0 : criterion === "score" ? Math.max(value(card), 0) : 1 / (value(card) + 1e-16));
  const rows = [
    ...candidates.toSorted((a, b) => merit(b) - merit(a)),
    ...Object.entries(baselines).map(([family, skill]) => ({ family, skill, baseline: true })),
  ];
  const best = Math.max(...rows.map(merit)) || 1;
  const isChosen = (card) => !card.baseline && card.index === chosen;
  const name = (card) => [
    html("strong", {}, card.family),
    isChosen(card) && [" ", badge("chosen", "good")],
    html("small", {}, card.baseline ? "baseline" : settings(card, families)),
    card.failure && html("small", {}, card.failure),
  ];
  const score = (card) => [number(value(card)), html("meter", { value: merit(card) / best, "aria-hidden": "true" })];
  const verdict = (card) =>
    card.failure || card.dropped ? badge(card.dropped ? "dropped early" : "no result") : card.long_run && badge(...VERDICTS[card.long_run.verdict]);
  const columns = [
    { title: "Candidate", cell: name },
    { title: CRITERIA[criterion], cell: score, numeric: true },
    { title: "Valid steps", cell: ({ skill }) => number(skill?.valid_steps), numeric: true },
    { title: "One-step error", cell: ({ skill }) => number(skill?.one_step_rmse, 2), numeric: true },
    { title: "Long run", cell: verdict },
    { title: "Parameters", cell: (card) => number(card.parameters), numeric: true },
    { title: "Seconds", cell: (card) => number(card.seconds, 2), numeric: true },
  ];
  return [
    table("Leaderboard", columns, rows, (card) => (card.baseline ? "baseline" : isChosen(card) ? "chosen" : null)),
    hint(
      "Scores come from forecasts of held-out data. Errors are in standard deviations, and a forecast is valid until its error passes 0.4. Of near ties, the smaller model wins.",
    ),
  ];
}
