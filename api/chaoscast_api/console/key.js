// Asking for a key, over whatever page is open, and showing what the key may do.

import { html } from "./dom.js";
import { FieldError, field, form } from "./forms.js";
import { ServiceError, key, scopeOf } from "./service.js";
import { hint } from "./widgets.js";

let asking;

/** The style sheet hides what a read key may not use. */
export function showScope(scope) {
  document.body.dataset.scope = scope;
  document.querySelector("#forget-key").hidden = !key.get();
}

function ask(resolve, reject) {
  const input = html("input", { type: "password", required: true, autofocus: true });
  async function submit() {
    const secret = input.value.trim();
    const refused = new FieldError(input, "the service does not accept it.");
    if (!/^[!-~]+$/.test(secret)) throw refused;
    const scope = await scopeOf(secret).catch((error) => Promise.reject(error.status === 401 ? refused : error));
    key.set(secret);
    showScope(scope);
    dialog.close("accepted");
  }
  function onclose() {
    dialog.remove();
    if (dialog.returnValue) resolve();
    else reject(new ServiceError("The service needs a key.", 401));
  }
  const dialog = html(
    "dialog",
    { class: "card", "aria-labelledby": "key-title", onclose },
    html("h2", { id: "key-title" }, "This service needs a key"),
    key.get() && hint("Yours is no longer accepted. What you were doing goes on once you give another."),
    form("Continue", submit, field("Key", input, "Ask whoever runs the service. It is kept until you close this tab.")),
  );
  document.body.append(dialog);
  dialog.showModal();
}

/** All the requests that are refused meanwhile wait for the same answer. */
export const askForKey = () => (asking ??= new Promise(ask).finally(() => (asking = null)));
