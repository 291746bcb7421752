import { waysToData } from "../controls/datasets.js";
import { fill, html, path } from "../dom.js";
import { count, moment, sentenceCase } from "../format.js";
import { outcome, progress, stateBadge } from "../progress.js";
import { showRefusal } from "../refusals.js";
import { get, hasEnded } from "../service.js";
import { card, empty, heading, hint, link, pagedTable, problem, row, stack, warnings } from "../widgets.js";
import { leaderboard } from "./leaderboard.js";
import { backtestResult } from "./records.js";

/** For the jobs that this tab has sent to their own page: the `form` that made each, and its `address`. */
export const senders = new Map();

function subjectOf({ subject }) {
  const { model, version, system, file } = subject ?? {};
  return version ? `${model}@${version}` : (model ?? system ?? file ?? "");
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
  const list = await pagedTable("Jobs", columns, "/v1/jobs");
  const explanation = "Uploads, simulations, trainings, rollouts, reports and other jobs appear here.";
  return [
    heading("Jobs", "They go on when you close this page."),
    card(null, list ?? empty("Nothing has run yet", explanation, waysToData())),
  ];
}

function ending(job) {
  const sender = senders.get(job.id);
  const back = sender && row(link(sender.address, "Back to the form", "button"));
  if (job.state === "cancelled") return [hint("It was cancelled, and has stored nothing."), back];
  if (job.state === "failed") {
    if (sender) showRefusal(sender.form, new Error(job.error));
    return [problem(job.error), back];
  }
  if (job.kind === "backtest") return backtestResult(job.result);
  if (job.result.preview) return hint("This was a preview, which stores nothing.");
  return [warnings(job.result.warnings), row(link(...outcome(job), "button primary"))];
}

/** A card for a training's scorecards, and the way to bring it up to date. */
async function liveLeaderboard(signal) {
  const board = leaderboard((await get("/v1/families")).families);
  const waiting = hint();
  const element = card("Leaderboard", waiting, board.element);
  let shown;
  async function update(job) {
    const url = job.result
      ? path`/v1/models/${`${job.result.model}@${job.result.version}`}`
      : path`/v1/jobs/${job.id}/candidates`;
    // The job's own state is shown whatever becomes of this; its model may since have been deleted.
    const found = await get(url, {}, signal).catch(() => null);
    if (!found || JSON.stringify(found) === shown) return;
    shown = JSON.stringify(found);
    fill(waiting, found.pending > 0 && `${count(found.pending, "candidate")} still to finish.`);
    board.show(found);
    element.hidden = !found.pending && !found.candidates.length;
  }
  element.hidden = true;
  return { element, update };
}

export async function jobPage(signal, id) {
  const job = await get(path`/v1/jobs/${id}`);
  const board = job.kind === "training" ? await liveLeaderboard(signal) : null;
  const [{ element, follow }, end] = [progress(job), stack()];
  follow(signal, board?.update).then(
    (ended) => fill(end, ending(ended)),
    (error) => fill(end, problem(error.message)),
  );
  const title = heading(
    `${sentenceCase(job.kind)} of ${subjectOf(job)}`,
    `Job ${job.id}, submitted ${moment(job.created_at)}`,
  );
  return [title, card(null, element, end), board?.element];
}
