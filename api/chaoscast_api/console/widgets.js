// The pieces that pages are made of.

import { fill, html } from "./dom.js";
import { number, sentenceCase } from "./format.js";
import { get, send } from "./service.js";

export const link = (href, text, kind) => html("a", { href, class: kind }, text);

export const badge = (text, tone = "") => html("span", { class: `badge ${tone}` }, text);

export const hint = (...text) => html("p", { class: "hint" }, text);

export const problem = (message) => html("p", { class: "notice bad", role: "alert" }, message);

export const notes = (sentences) => sentences.map((sentence) => html("p", { class: "notice" }, sentence));

/** Those of a forecast or a rollout. */
export const warnings = (alerts = []) =>
  alerts.map(({ code, step, detail }) =>
    html("p", { class: "notice warn" }, html("strong", {}, `${sentenceCase(code)} at step ${number(step)}. `), detail),
  );

export const card = (title, ...content) => html("section", { class: "card" }, title && html("h2", {}, title), content);

export const row = (...content) => html("div", { class: "row" }, content);

export const stack = (...content) => html("div", { class: "stack" }, content);

export const mayWrite = () => document.body.dataset.scope === "write";

/** Hidden from a key that may only read. */
export function forWriters(content) {
  for (const element of [content].flat()) element.classList.add("writes");
  return content;
}

export const readOnly = () => card(null, hint("Your key may read and forecast, but not change anything."));

export const empty = (title, explanation, ...actions) =>
  html("div", { class: "empty" }, html("h2", {}, title), html("p", {}, explanation), row(actions));

export const heading = (title, subtitle, ...actions) =>
  html("div", { class: "heading" }, html("div", {}, html("h1", {}, title), subtitle && hint(subtitle)), row(actions));

/** Labelled values. Those that are null are left out. */
export function facts(values) {
  const pairs = Object.entries(values).filter(([, value]) => value != null);
  return html(
    "dl",
    { class: "facts" },
    pairs.map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))),
  );
}

/**
 * `columns` are `{title, cell(item), numeric, writes}`. A table that is too wide scrolls, from the keyboard too.
 * Its `show(items)` changes the rows, and leaves the scroll and the focus where they are.
 */
export function table(label, columns, items, rowClass = () => null) {
  const kind = ({ numeric, writes }) => (numeric ? "numeric" : writes ? "writes" : null);
  const titles = columns.map((column) => html("th", { scope: "col", class: kind(column) }, column.title));
  const cells = (item) => columns.map((column) => html("td", { class: kind(column) }, column.cell(item)));
  const body = html("tbody");
  const element = html(
    "div",
    { class: "scroller", role: "region", "aria-label": label, tabindex: 0 },
    html("table", {}, html("thead", {}, html("tr", {}, titles)), body),
  );
  element.show = (shown) =>
    fill(
      body,
      shown.map((item) => html("tr", { class: rowClass(item) }, cells(item))),
    );
  element.show(items);
  return element;
}

/** A list of the service's, as a table that grows by a page at a time. It is null if the list is empty. */
export async function pagedTable(label, columns, url, query) {
  const items = [];
  const list = table(label, columns, items);
  const footer = row();
  async function extend(cursor) {
    const page = await get(url, { ...query, limit: 25, cursor });
    items.push(...page.items);
    list.show(items);
    if (cursor) list.focus({ preventScroll: true });
    fill(footer, page.next && action("Show more", () => extend(page.next)));
  }
  await extend();
  return items.length ? stack(list, footer) : null;
}

/** Run `work` for a button, unless it is running already. The button keeps its focus. */
export async function once(button, work) {
  if (button.ariaDisabled === "true") return;
  button.ariaDisabled = "true";
  try {
    await work();
  } finally {
    button.ariaDisabled = null;
  }
}

/** A button, and the place where its failure is shown. */
export function action(text, work, { kind, question } = {}) {
  const outlet = html("div", { class: "outlet" });
  function onclick() {
    if (question && !confirm(question)) return;
    fill(outlet);
    once(button, work).catch((error) => fill(outlet, problem(error.message)).scrollIntoView({ block: "nearest" }));
  }
  const button = html("button", { type: "button", class: kind, onclick }, text);
  return [button, outlet];
}

/** News of something that ended while the user was elsewhere. It stays until it is clicked. */
export function announce(...content) {
  const dismiss = html("button", { type: "button", class: "quiet" }, "Dismiss");
  const news = html("p", { class: "card row", onclick: () => news.remove() }, html("span", {}, content), dismiss);
  document.querySelector("#news").append(news);
}

/** A fold whose content is made when it is first opened. */
export function lazyFold(summary, make) {
  const details = html("details", {}, html("summary", {}, summary));
  details.addEventListener("toggle", () => details.append(make()), { once: true });
  return details;
}

/** A figure that the service draws, fetched with the key. */
export function figure(url, description, signal) {
  const holder = html("figure", { "aria-busy": "true" }, hint("Drawing…"));
  async function load() {
    const address = URL.createObjectURL(await (await send(url, { signal })).blob());
    signal.addEventListener("abort", () => URL.revokeObjectURL(address));
    fill(holder, html("a", { href: address, target: "_blank" }, html("img", { src: address, alt: description })));
  }
  load()
    .catch((error) => fill(holder, problem(error.message)))
    .finally(() => holder.removeAttribute("aria-busy"));
  return holder;
}

export function go(hash) {
  if (location.hash === hash) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = hash;
}

export const reload = () => go(location.hash);
