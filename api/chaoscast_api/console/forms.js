// Labelled controls, and forms that show the service's refusals in place.

import { html } from "./dom.js";
import { attempt, row } from "./widgets.js";

let fieldsMade = 0;

export function field(label, control, help) {
  const id = `field-${++fieldsMade}`;
  control.id = id;
  if (help) control.setAttribute("aria-describedby", `${id}-help`);
  return html(
    "div",
    { class: "field" },
    html("label", { for: id }, label),
    control,
    help && html("small", { id: `${id}-help` }, help),
  );
}

export const fields = (...content) => html("div", { class: "fields" }, content);

export const group = (legend, ...content) => html("fieldset", {}, html("legend", {}, legend), content);

export const more = (summary, ...content) => html("details", {}, html("summary", {}, summary), content);

export const textInput = (attributes) =>
  html("input", { type: "text", autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

export const numberInput = (attributes) => html("input", { type: "number", step: "any", ...attributes });

export const wholeInput = (attributes) => numberInput({ step: 1, min: 1, ...attributes });

/** `options` are `[value, text]` pairs. */
export const select = (options, chosen, attributes) =>
  html(
    "select",
    attributes,
    options.map(([value, text]) => html("option", { value, selected: value === chosen }, text)),
  );

/** An empty control is `undefined`, which JSON leaves out, so that the service's default holds. */
export const numberIn = (input) => (input.value === "" ? undefined : input.valueAsNumber);

export function jsonIn(control, name) {
  try {
    return control.value.trim() ? JSON.parse(control.value) : undefined;
  } catch (error) {
    throw new Error(`${name}: this is not JSON (${error.message}).`);
  }
}

export function form(buttonText, submit, ...content) {
  const button = html("button", { type: "submit", class: "primary" }, buttonText);
  const outlet = html("div", { class: "outlet" });
  function onsubmit(event) {
    event.preventDefault();
    attempt(button, outlet, submit);
  }
  return html("form", { onsubmit }, content, row(button, outlet));
}
