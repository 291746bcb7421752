// The pieces that pages are made of.

import { fill, html } from "./dom.js";
import { get, send } from "./service.js";

export const link = (href, text, kind) => html("a", { href, class: kind }, text);

export const badge = (text, tone = "") => html("span", { class: `badge ${tone}` }, text);

export const hint = (...text) => html("p", { class: "hint" }, text);

export const problem = (message) => html("p", { class: "notice bad", role: "alert" }, message);

export const notes = (sentences) => sentences.map((sentence) => html("p", { class: "notice" }, sentence));

export const card = (title, ...content) => html("section", { class: "card" }, title && html("h2", {}, title), content);

export const row = (...content) => html("div", { class: "row" }, content);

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

/** `columns` are `{title, cell(item), numeric}`. A table that is too wide scrolls, from the keyboard too. */
export function table(label, columns, items, rowClass = () => null) {
  const align = (column) => (column.numeric ? "numeric" : null);
  const titles = columns.map((column) => html("th", { scope: "col", class: align(column) }, column.title));
  const cells = (item) => columns.map((column) => html("td", { class: align(column) }, column.cell(item)));
  const rows = items.map((item) => html("tr", { class: rowClass(item) }, cells(item)));
  return html(
    "div",
    { class: "scroller", role: "region", "aria-label": label, tabindex: 0 },
    html("table", {}, html("thead", {}, html("tr", {}, titles)), html("tbody", {}, rows)),
  );
}

/** A list of the service's, as a table that grows by a page at a time. */
export async function pagedTable(label, columns, url, { query, whenEmpty }) {
  const items = [];
  const holder = html("div");
  async function extend(cursor) {
    const page = await get(url, { ...query, limit: 25, cursor });
    items.push(...page.items);
    fill(holder, table(label, columns, items), page.next && row(action("Show more", () => extend(page.next))));
    if (cursor) holder.firstChild.focus({ preventScroll: true });
  }
  await extend();
  return items.length ? holder : whenEmpty;
}

/** Run `work` for a button: once at a time, with a failure shown in `outlet`. The button keeps its focus. */
export async function attempt(button, outlet, work) {
  if (button.ariaDisabled === "true") return;
  button.ariaDisabled = "true";
  fill(outlet);
  try {
    await work();
  } catch (error) {
    fill(outlet, problem(error.message));
  } finally {
    button.ariaDisabled = null;
  }
}

export function action(text, work, { kind, question } = {}) {
  const outlet = html("div", { class: "outlet" });
  const onclick = () => (!question || confirm(question)) && attempt(button, outlet, work);
  const button = html("button", { type: "button", class: kind, onclick }, text);
  return [button, outlet];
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
