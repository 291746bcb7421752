import { fill, html, path } from "../dom.js";
import { count, moment, sentenceCase } from "../format.js";
import { get, hasEnded, post, watch } from "../service.js";
import { action, badge, card, empty, heading, hint, link, notes, pagedTable, problem, row } from "../widgets.js";
import { waysToData } from "./datasets.js";
import { leaderboard } from "./leaderboard.js";

const TONES = { running: "warn", succeeded: "good", failed: "bad" };

const stateBadge = (job) => badge(job.state, TONES[job.state]);

function subjectOf({ subject }) {
  const { model, version, system, file } = subject ?? {};
  return version ? `${model}@${version}` : (model ?? system ?? file ?? "");
}

/** Where to see what a job made, and what to call the way there. */
function outcome({ result, subject }) {
  if (result.report)
    return [`${path`#/models/${subject.model}`}@${subject.version}/errors/${result.report}`, "Open the report"];
  if (result.model)
    return [`${path`#/models/${result.model}`}@${result.version}`, `Open ${result.model}@${result.version}`];
  return [path`#/datasets/${result.dataset}`, "Open the dataset"];
}

export async function jobsPage(signal) {
  function liveState(job) {
    const cell = html("span");
    const follow = async (latest) => {
      fill(cell, stateBadge(latest), latest.state === "running" && ` ${Math.floor(100 * latest.progress)} %`);
      // Plain polls: a browser has few connections, and a waiting request for each row would use them up.
      if (!hasEnded(latest))
        setTimeout(
          () => cell.isConnected && get(path`/v1/jobs/${job.id}`, {}, signal).then(follow, () => follow(latest)),
          2000,
        );
    };
    follow(job);
    return cell;
  }
  const columns = [
    { title: "Job", cell: (job) => link(path`#/jobs/${job.id}`, sentenceCase(job.kind)) },
    { title: "State", cell: liveState },
    { title: "Of", cell: subjectOf },
    { title: "Submitted", cell: (job) => moment(job.created_at) },
  ];
  const whenEmpty = empty(
    "Nothing has run yet",
    "Uploads, simulations, trainings, rollouts and reports appear here.",
    waysToData(),
  );
  return [
    heading("Jobs", "They go on when you close this page."),
    card(null, await pagedTable("Jobs", columns, "/v1/jobs", { whenEmpty })),
  ];
}

function ending(job) {
  if (job.state === "failed") return [problem(job.error), row(action("Go back", () => history.back()))];
  if (job.state === "cancelled") return hint("It was cancelled, and has stored nothing.");
  const warnings = (job.result.warnings ?? []).map(
    ({ code, step, detail }) => `${sentenceCase(code)} at step ${step}: ${detail}`,
  );
  return [notes(warnings), row(link(...outcome(job), "button primary"))];
}

/** A card for a training's scorecards, and the way to bring it up to date. */
async function liveLeaderboard(signal) {
  const { families } = await get("/v1/families");
  const element = html("div", { class: "stack" });
  let shown;
  async function update(job) {
    const url = job.result
      ? path`/v1/models/${`${job.result.model}@${job.result.version}`}`
      : path`/v1/jobs/${job.id}/candidates`;
    // The job's own state is shown whatever becomes of this; its model may since have been deleted.
    const board = await get(url, {}, signal).catch(() => null);
    if (!board || JSON.stringify(board) === shown) return;
    shown = JSON.stringify(board);
    const waiting = board.pending > 0 && hint(`${count(board.pending, "candidate")} still to finish.`);
    const scored = board.candidates.length > 0 && leaderboard(board, families);
    fill(element, (waiting || scored) && card("Leaderboard", waiting, scored));
  }
  return { element, update };
}

/** With `then` set to "open", the page gives way to the job's result as soon as there is one. */
export async function jobPage(signal, id, then) {
  const url = path`/v1/jobs/${id}`;
  const first = await get(url);
  const board = first.kind === "training" ? await liveLeaderboard(signal) : null;
  const state = html("div", { class: "row", role: "status" });
  const bar = html("progress", { max: 1, "aria-label": "Progress" });
  const controls = html(
    "div",
    { class: "stack" },
    row(action("Cancel", () => post(`${url}/cancel`), { kind: "danger" })),
  );
  async function follow() {
    for await (const job of watch(first, signal)) {
      const shown = job ? stateBadge(job) : badge("no answer from the service; trying again", "bad");
      const reason = job?.waiting_reason ?? "";
      if (shown.textContent + reason !== state.textContent) fill(state, shown, reason && hint(reason));
      if (!job) continue;
      if (job.state !== "queued") bar.value = job.progress;
      if (job.state === "succeeded" && then === "open" && !signal.aborted) return location.replace(outcome(job)[0]);
      await board?.update(job);
      if (hasEnded(job)) fill(controls, ending(job));
      bar.hidden = hasEnded(job);
    }
  }
  follow().catch((error) => fill(controls, problem(error.message)));
  const title = heading(
    `${sentenceCase(first.kind)} of ${subjectOf(first)}`,
    `Job ${first.id}, submitted ${moment(first.created_at)}`,
  );
  return [title, card(null, state, bar, controls), board?.element];
}
