// Shows the page that the address names.

import { fill } from "./dom.js";
import { datasetPage, datasetsPage } from "./pages/datasets.js";
import { jobPage, jobsPage } from "./pages/jobs.js";
import { keyPage } from "./pages/key.js";
import { modelPage, modelsPage } from "./pages/models.js";
import { simulatePage, uploadPage } from "./pages/new-dataset.js";
import { trainPage } from "./pages/train.js";
import { key } from "./service.js";
import { action, card, heading, link, problem, reload, row } from "./widgets.js";

// A page is given a signal, which aborts when the user leaves it, and the rest of the address.
const PAGES = {
  datasets: { section: "datasets", show: (signal, id) => (id ? datasetPage(signal, id) : datasetsPage()) },
  upload: { section: "datasets", show: uploadPage },
  simulate: { section: "datasets", show: simulatePage },
  models: { section: "models", show: (signal, ref, ...rest) => (ref ? modelPage(signal, ref, ...rest) : modelsPage()) },
  train: { section: "models", show: trainPage },
  jobs: { section: "jobs", show: (signal, id, then) => (id ? jobPage(signal, id, then) : jobsPage(signal)) },
};

const main = document.querySelector("main");
const forgetKey = document.querySelector("#forget-key");
let visit;

function errorPage(error) {
  if (error.status === 401) return keyPage();
  const missing = error.status === 404;
  const wayOn = missing ? link("#/datasets", "Go to the datasets", "button") : action("Try again", reload);
  return [
    heading(missing ? "Not found" : "This page could not be shown"),
    card(null, problem(error.message), row(wayOn)),
  ];
}

async function content(signal, name, segments) {
  if (!Object.hasOwn(PAGES, name)) return errorPage({ status: 404, message: "The console has no such page." });
  try {
    return await PAGES[name].show(signal, ...segments.map(decodeURIComponent));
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
  forgetKey.hidden = !key.get();
  for (const entry of document.querySelectorAll(".masthead nav a")) {
    entry.ariaCurrent = entry.hash === `#/${PAGES[name]?.section}` ? "page" : null;
  }
  if (event) scrollTo(0, 0);
  (main.querySelector("[data-first]") ?? (event && main))?.focus({ preventScroll: true });
}

document.querySelector("#skip").addEventListener("click", () => main.focus());
forgetKey.addEventListener("click", () => {
  key.forget();
  reload();
});
addEventListener("hashchange", navigate);
navigate();
