// Which of a dataset's columns stands for each of a model's.

import { allQuantities, quantities } from "../columns.js";
import { FieldError, field, fields, group, more, select } from "../forms.js";
import { hint } from "../widgets.js";

const MOST_CHOICES = 24;
const BLANKS = { variables: "Choose a column", forcings: "Not in the dataset" };

/** `read()` gives `variables` and `forcings` only where the service would not find them by name. */
export function columnMatching(model, dataset) {
  const held = allQuantities(dataset);
  const alike = (name) =>
    held.find((each) => each === name) ?? held.find((each) => each.toLowerCase() === name.toLowerCase());
  function choicesFor(role) {
    const needed = model.shared && role === "variables" ? [] : quantities(model, role);
    const pairs = [["", BLANKS[role]], ...held.map((name) => [name, name])];
    const choice = (name) => ({ name, control: select(pairs, alike(name), { required: role === "variables" }) });
    return needed.length > MOST_CHOICES ? [] : needed.map(choice);
  }
  function chosen(choices) {
    if (choices.every(({ name, control }) => control.value === (alike(name) ?? ""))) return undefined;
    const blank = choices.find(({ control }) => !control.value);
    if (blank)
      throw new FieldError(blank.control, "choose a column for every forcing, or leave them all as they were.");
    return choices.map(({ control }) => control.value);
  }
  const [variables, forcings] = [choicesFor("variables"), choicesFor("forcings")];
  const all = [...variables, ...forcings];
  const element = more(
    "Match the columns",
    group(
      "Columns",
      { name: "variables", "data-also": "forcings" },
      hint("For each of the model's, the dataset's column that holds it."),
      fields(all.map(({ name, control }) => field(`Column for ${name}`, control))),
    ),
  );
  element.open = all.some(({ control }) => !control.value);
  return {
    element: all.length > 0 && element,
    read: () => ({ variables: chosen(variables), forcings: chosen(forcings) }),
  };
}
