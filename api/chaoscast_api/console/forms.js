// Labelled controls, and forms that show what is wrong in place.

import { html } from "./dom.js";
import { clearRefusal, showRefusal } from "./refusals.js";
import { once, row } from "./widgets.js";

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

let fieldsMade = 0;

/** A fault that the console finds itself. Its message follows the control's label. */
export class FieldError extends Error {
  constructor(control, message) {
    super(message);
    this.control = control;
  }
}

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

export const group = (legend, attributes, ...content) =>
  html("fieldset", attributes, html("legend", {}, legend), content);

export const more = (summary, ...content) => html("details", {}, html("summary", {}, summary), content);

export const textInput = (attributes) =>
  html("input", { type: "text", autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

/** Not of the type `number`, which drops a typed comma without a word: 1,5 would become 15. */
export const numberInput = textInput;

export const wholeInput = (attributes) => textInput({ inputmode: "numeric", "data-whole": true, ...attributes });

export const textArea = (attributes) => html("textarea", { rows: 3, spellcheck: "false", ...attributes });

/** `pairs` are `[value, text]`. */
export const options = (pairs, chosen) =>
  pairs.map(([value, text]) => html("option", { value, selected: value === chosen }, text));

export const select = (pairs, chosen, attributes) => html("select", attributes, options(pairs, chosen));

/** An empty control is `undefined`, which JSON leaves out, so that the service's default holds. */
export const textIn = (control) => control.value.trim() || undefined;

function parsed(control, text) {
  const value = NUMBER.test(text.replace("−", "-")) ? Number(text.replace("−", "-")) : NaN;
  if (!Number.isFinite(value)) throw new FieldError(control, `“${text}” is not a number such as 1500 or 0.25.`);
  if ("whole" in control.dataset && !Number.isSafeInteger(value))
    throw new FieldError(control, `“${text}” is not a whole number.`);
  return value;
}

export const numberIn = (control) => textIn(control) && parsed(control, textIn(control));

/** Numbers with commas, semicolons or spaces between them. */
export const numbersIn = (control, text = textIn(control)) =>
  text?.split(/\s*[,;]\s*|\s+/).map((part) => parsed(control, part));

export function jsonIn(control) {
  try {
    return textIn(control) && JSON.parse(control.value);
  } catch (error) {
    throw new FieldError(control, `this is not JSON (${error.message}).`);
  }
}

/** `submit` is given the form. */
export function form(buttonText, submit, ...content) {
  const button = html("button", { type: "submit", class: "primary" }, buttonText);
  async function checked() {
    clearRefusal(element);
    const empty = [...element.querySelectorAll("[required]:invalid")].find((control) => !control.closest("[hidden]"));
    if (empty) throw new FieldError(empty, "this is needed.");
    await submit(element);
  }
  function onsubmit(event) {
    event.preventDefault();
    once(button, checked).catch((error) => showRefusal(element, error));
  }
  const element = html("form", { onsubmit, novalidate: true }, content, row(button));
  return element;
}
