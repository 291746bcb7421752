// The service's refusals, in a form's own words and beside the control at fault. A control's `name` is its field in
// the request, and `data-also` lists other fields for which it answers.

import { html } from "./dom.js";

const FIELDS = /(?:^|(?<=\. ))([a-z_][^\s:]*(?:, [a-z_]+)*): /g;
const MENTION = /(?<!\w)'[^']*'|(?<=\b(?:[Ss]et|[Gg]ive) (?:[a-z_]+(?:,| or) )*)[a-z_]+\b|\b[a-z]+(?:_[a-z]+)+\b/g;

const labelOf = (control) => (control.labels?.[0] ?? control.querySelector("legend"))?.textContent ?? control.ariaLabel;

function controlFor(form, field) {
  const shown = [...form.querySelectorAll("[name]")].filter((control) => !control.closest("[hidden]"));
  const named = (name) =>
    shown.find((control) => control.name === name) ??
    shown.find((control) => control.dataset.also?.split(" ").includes(name));
  return named(field) ?? named(field.split(/[.[]/)[0]);
}

/** The message with labels in place of the API's names, and the first control that it blames. */
export function reworded(form, message) {
  let blamed;
  const labelled = (whole, fields, at) => {
    const controls = fields.split(", ").map((field) => controlFor(form, field));
    const control = controls.find(Boolean);
    blamed ??= control;
    return control ? `${labelOf(control)}: ` : at ? whole : "";
  };
  // Quoted text is the user's own.
  const mentioned = (word) => {
    const control = !word.startsWith("'") && form.querySelector(`:is(input, select)[name="${word}"]`);
    return control ? `“${labelOf(control)}”` : word;
  };
  const text = message.replace(FIELDS, labelled).replace(MENTION, mentioned).replaceAll("Input should", "it must");
  return { text: text.charAt(0).toUpperCase() + text.slice(1), control: blamed };
}

export function clearRefusal(form) {
  form.querySelector(".refusal")?.remove();
  form.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
}

/** Bring the reason into view. An error that names no control of the form stands above its button. */
export function showRefusal(form, error) {
  clearRefusal(form);
  const { text, control } = error.control
    ? { text: `${labelOf(error.control)}: ${error.message}`, control: error.control }
    : reworded(form, error.message);
  const notice = html("p", { class: "notice bad refusal", role: "alert" }, text);
  if (control) (control.closest(".fields, .field:not(.fields *)") ?? control).after(notice);
  else form.lastElementChild.before(notice);
  for (let fold = notice; (fold = fold.parentElement?.closest("details"));) fold.open = true;
  control?.setAttribute("aria-invalid", "true");
  control?.focus({ preventScroll: true });
  notice.scrollIntoView({ block: "center" });
}
