// A file as the service understands it, with a role to pick for each column.

import { fill, html, path } from "../dom.js";
import { count, instant, number, step, withUnit } from "../format.js";
import { group, select } from "../forms.js";
import { reworded } from "../refusals.js";
import { latestOnly, post, send, watch } from "../service.js";
import { facts, hint, notes, problem, stack, table } from "../widgets.js";

const ROLES = [
  ["variable", "Variable"],
  ["forcing", "Forcing"],
  ["time", "Time"],
  ["trajectory", "Trajectory"],
  ["", "Leave out"],
];

/** The job's result. The job is forgotten at its end, so that previews do not fill the list of jobs. */
async function previewOf(body, signal, onWait) {
  let job = await post("/v1/datasets", body);
  const url = path`/v1/jobs/${job.id}`;
  try {
    for await (const state of watch(job, signal)) onWait((job = state ?? job).waiting_reason);
    signal.throwIfAborted();
  } finally {
    (job.finished_at ? Promise.resolve() : post(`${url}/cancel`))
      .then(() => send(url, { method: "DELETE" }))
      .catch(() => {});
  }
  if (!job.result) throw new Error(job.error ?? "The preview was cancelled.");
  return job.result.preview;
}

function summary({ dataset }) {
  return facts({
    Samples: number(dataset.samples),
    Fragments: number(dataset.fragments),
    "Time step": step(dataset),
    From: instant(dataset.first_time),
    To: instant(dataset.last_time),
    Layout: dataset.layout,
  });
}

/** `request()` gives the upload's form data. `roles()` gives what the user has picked, as fields of an upload. */
export function previewControl(request, onRefusal) {
  const [status, verdict, grid] = [hint(), stack(), stack()];
  const element = group(
    "Preview",
    { name: "variables", "data-also": "forcings time trajectory", hidden: true },
    status,
    verdict,
    grid,
  );
  let [picked, choices] = [{}, []];

  function pick({ columns, more_columns: hidden }) {
    const having = (role) => choices.filter(([, choice]) => choice.value === role).map(([name]) => name);
    const before = (role) => columns.filter((column) => column.role === role).map(({ name }) => name);
    // The parts of a date that the service has found are in an order of its own, so they are left to it.
    const changed = (role) => (String(having(role)) === String(before(role)) ? picked[role] : String(having(role)));
    picked = {
      variables: hidden ? [] : having("variable"),
      forcings: having("forcing"),
      time: changed("time"),
      trajectory: changed("trajectory"),
    };
    refresh();
  }
  function columnsTable(preview) {
    const { columns, more_columns: hidden, first_row: first } = preview;
    // Without the names of all the columns, those to keep cannot be listed.
    const roles = hidden ? ROLES.slice(0, -1) : ROLES;
    const choiceFor = ({ name, role }) =>
      select(role ? roles : ROLES, role ?? "", { "aria-label": `Role of ${name}`, onchange: () => pick(preview) });
    choices = columns.map((column) => [column.name, choiceFor(column)]);
    const titled = columns.map(({ name, unit, cells, first_values: values }, at) => ({
      title: [withUnit(name, unit), cells && html("small", {}, ` on ${count(cells, "cell")}`), choices[at][1]],
      cell: (row) => values[row] ?? "",
    }));
    return [
      table("The first rows", titled, [...columns[0].first_values.keys()]),
      hint(`From ${first} on.`, hidden > 0 && ` ${count(hidden, "more column")} are not shown.`),
    ];
  }
  function show(preview) {
    const focused = choices.findIndex(([, choice]) => choice === document.activeElement);
    const scrolled = grid.firstChild?.scrollLeft;
    const refusal = preview.refusal && problem(reworded(element.form, preview.refusal).text);
    if (refusal) onRefusal();
    fill(verdict, refusal ?? [summary(preview), notes(preview.dataset.notes)]);
    fill(grid, preview.columns.length > 0 && columnsTable(preview));
    grid.firstChild?.scrollTo(scrolled, 0);
    choices[focused]?.[1].focus({ preventScroll: true });
  }
  const load = latestOnly(async (signal, wanted) => {
    element.hidden = !wanted;
    if (!wanted) return;
    const wait = (reason) => fill(status, `Reading the file… ${reason ?? ""}`);
    const body = request();
    body.append("preview", "true");
    wait();
    element.ariaBusy = "true";
    try {
      show(await previewOf(body, signal, wait));
    } catch (error) {
      signal.throwIfAborted();
      fill(verdict, problem(reworded(element.form, error.message).text));
    }
    fill(status);
    element.ariaBusy = null;
  });
  const refresh = () => load(true);

  /** Forget the roles, which belong to the columns as they were read. */
  function reset() {
    [picked, choices] = [{}, []];
    fill(verdict);
    fill(grid);
    load(false);
  }
  return { element, refresh, reset, roles: () => picked };
}
