import { html } from "../dom.js";
import { field, form } from "../forms.js";
import { key } from "../service.js";
import { heading, problem, reload } from "../widgets.js";

/** Stands in for any page until the service has a key that it accepts. */
export function keyPage() {
  const refused = Boolean(key.get());
  key.forget();
  const input = html("input", { type: "password", required: true, "data-first": true, pattern: "\\s*[!-~]+\\s*" });
  function submit() {
    key.set(input.value.trim());
    reload();
  }
  return html(
    "section",
    { class: "card narrow" },
    heading("This service needs a key"),
    refused && problem("The service does not accept that key."),
    form("Continue", submit, field("Key", input, "Ask whoever runs the service. It is kept until you close this tab.")),
  );
}
