// Shows the page that the address names.

import { fill } from "./dom.js";
import { askForKey, showScope } from "./key.js";
import { datasetPage, datasetsPage } from "./pages/datasets.js";
import { jobPage, jobsPage } from "./pages/jobs.js";
import { importPage, modelPage, modelsPage } from "./pages/models.js";
import { reportPage, reportsPage } from "./pages/reports.js";
import { simulatePage } from "./pages/simulate.js";
import { trainPage } from "./pages/train.js";
import { uploadPage } from "./pages/upload.js";
import { get, key } from "./service.js";
import { action, card, heading, link, mayWrite, problem, readOnly, reload, row } from "./widgets.js";

// A page is given a signal, which aborts when the user leaves it, and the rest of the address.
const PAGES = {
  datasets: { show: datasetsPage, showOne: datasetPage },
  upload: { show: uploadPage, section: "datasets", writes: true },
  simulate: { show: simulatePage, section: "datasets", writes: true },
  models: { show: modelsPage, showOne: modelPage },
  train: { show: trainPage, section: "models", writes: true },
  import: { show: importPage, section: "models", writes: true },
  reports: { show: reportsPage, showOne: reportPage },
  jobs: { show: jobsPage, showOne: jobPage },
};

const main = document.querySelector("main");
let visit;

function errorPage(error) {
  const missing = error.status === 404;
  const wayOn = missing ? link("#/datasets", "Go to the datasets", "button") : action("Try again", reload);
  return [
    heading(missing ? "Not found" : "This page could not be shown"),
    card(null, problem(error.message), row(wayOn)),
  ];
}

async function content(signal, name, segments) {
  if (!Object.hasOwn(PAGES, name)) return errorPage({ status: 404, message: "The console has no such page." });
  const { show, showOne = show, writes } = PAGES[name];
  try {
    if (!document.body.dataset.scope) showScope((await get("/v1/service")).scope);
    if (writes && !mayWrite()) return [heading("This page needs a write key"), readOnly()];
    return await (segments.length ? showOne : show)(signal, ...segments.map(decodeURIComponent));
  } catch (error) {
    return errorPage(error);
  }
}

async function navigate(event) {
  visit?.abort();
  const { signal } = (visit = new AbortController());
  const [, name = "datasets", ...segments] = location.hash.split("/").filter(Boolean);
  main.ariaBusy = "true";
  const page = await content(signal, name, segments);
  if (signal.aborted) return;
  fill(main, page).ariaBusy = null;
  document.title = `${main.querySelector("h1").textContent} · chaoscast`;
  for (const entry of document.querySelectorAll(".masthead nav a")) {
    entry.ariaCurrent = entry.hash === `#/${PAGES[name]?.section ?? name}` ? "page" : null;
  }
  if (event) scrollTo(0, 0);
  (main.querySelector("[data-first]") ?? (event && main))?.focus({ preventScroll: true });
  main.querySelector("form [role=alert]")?.scrollIntoView({ block: "center" });
}

key.renew = askForKey;
document.querySelector("#skip").addEventListener("click", () => main.focus());
document.querySelector("#forget-key").addEventListener("click", () => {
  key.forget();
  location.reload(); // and with it every draft and forecast that the tab holds
});
addEventListener("hashchange", navigate);
navigate();
