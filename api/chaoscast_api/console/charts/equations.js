// A model's equations, typeset as MathML by Temml, and as text to copy.

import { html } from "../dom.js";
import { more } from "../forms.js";
import { card, hint } from "../widgets.js";

const MOST_EQUATIONS = 40;

let loading;

const loadTemml = () =>
  (loading ??= new Promise((onload, onerror) =>
    document.head.append(html("script", { src: "/console/vendor/temml/temml.min.js", onload, onerror })),
  ));

export function equationsCard({ equations, formulas }) {
  const lines = equations.slice(0, MOST_EQUATIONS).map((text) => html("div", { class: "equation" }, text));
  // Temml builds elements, and by default refuses links and other markup. What it cannot set stays as plain text.
  const typeset = async (line, at) => {
    await loadTemml();
    const set = html("span");
    temml.render(`\\displaystyle ${formulas[at].latex}`, set, { throwOnError: true, wrap: "tex" });
    line.replaceChildren(set);
  };
  Promise.allSettled(lines.map(typeset));
  const left = equations.length - lines.length;
  return card(
    "Equations",
    html("div", { class: "scroller", role: "region", "aria-label": "Equations", tabindex: 0 }, lines),
    left > 0 && hint(`And ${left} more.`),
    more("As text", html("pre", {}, equations.join("\n"))),
    more("As LaTeX", html("pre", {}, (formulas ?? []).map(({ latex }) => latex).join("\n"))),
  );
}
