// Following a job: its state, its progress, and the way to what it made.

import { fill, html, path } from "./dom.js";
import { sentenceCase, versionRef } from "./format.js";
import { form } from "./forms.js";
import { hasEnded, post, watch } from "./service.js";
import { action, announce, badge, forWriters, go, hint, link, row, stack } from "./widgets.js";

const TONES = { running: "warn", succeeded: "good", failed: "bad" };

export const stateBadge = (job) => badge(job.state, TONES[job.state]);

/** Where to see what a job made, and what to call the way there. A backtest or a preview has only its job. */
export function outcome({ id, result }) {
  if (result.report) return [path`#/reports/${result.report}`, "Open the report"];
  if (result.model) return [path`#/models/${versionRef(result)}`, `Open ${versionRef(result)}`];
  if (result.dataset) return [path`#/datasets/${result.dataset}`, "Open the dataset"];
  return [path`#/jobs/${id}`, "Open the result"];
}

/** `follow` calls `onState` about once a second, and gives the job as it ended. */
export function progress(first) {
  const state = html("div", { class: "row", role: "status" });
  const bar = html("progress", { max: 1, "aria-label": "Progress" });
  const cancel = forWriters(row(action("Cancel", () => post(path`/v1/jobs/${first.id}/cancel`), { kind: "danger" })));
  async function follow(signal, onState) {
    for await (const job of watch(first, signal)) {
      const shown = job ? stateBadge(job) : badge("no answer from the service; trying again", "bad");
      const reason = job?.waiting_reason ?? "";
      if (shown.textContent + reason !== state.textContent) fill(state, shown, reason && hint(reason));
      if (!job) continue;
      if (job.state !== "queued") bar.value = job.progress;
      bar.hidden = cancel.hidden = hasEnded(job);
      await onState?.(job);
      if (hasEnded(job)) return job;
    }
  }
  return { element: stack(state, bar, cancel), follow };
}

/**
 * A form whose `submit` gives a job. The job is followed in place, so that a refusal finds the form as it was.
 * Its result is opened only if the user has stayed and waited.
 */
export function jobForm(buttonText, submit, content, onSuccess) {
  const outlet = stack();
  async function run(element) {
    const address = location.hash;
    let edited = false;
    element.addEventListener("input", () => (edited = true), { once: true });
    const { element: shown, follow } = progress(await submit(element));
    fill(outlet, shown);
    const job = await follow().finally(() => fill(outlet));
    const kind = sentenceCase(job.kind);
    if (job.state === "failed") {
      if (!element.isConnected) announce(`${kind} refused. `, link(address, "See why"));
      throw new Error(job.error);
    }
    if (job.state === "cancelled") return fill(outlet, hint("It was cancelled, and has stored nothing."));
    if (!edited) onSuccess?.();
    if (location.hash === address && !edited) go(outcome(job)[0]);
    else announce(`${kind} finished. `, link(...outcome(job)));
  }
  return form(buttonText, run, content, outlet);
}
