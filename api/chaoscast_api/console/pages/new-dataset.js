import { fill, html, path } from "../dom.js";
import {
  field,
  fields,
  form,
  group,
  jsonIn,
  more,
  numberIn,
  numberInput,
  select,
  textInput,
  wholeInput,
} from "../forms.js";
import { get, post } from "../service.js";
import { card, go, heading, hint } from "../widgets.js";

export function uploadPage() {
  const layouts = [
    ["", "As the file suggests"],
    ["vector", "Different quantities"],
    ["sites", "One quantity at many sites"],
    ["ring", "Sites on a ring"],
    ["grid", "Fields on a grid"],
  ];
  const marks = [
    ["", "Found from the numbers"],
    [".", "Point"],
    [",", "Comma"],
  ];
  const calendars = [
    ["", "As the file suggests"],
    ["standard", "Every day"],
    ["business", "Monday to Friday"],
    ["noleap", "365 days a year"],
    ["all_leap", "366 days a year"],
    ["360_day", "360 days a year"],
  ];
  async function submit() {
    const filled = new FormData();
    for (const [name, value] of new FormData(upload)) if (value !== "") filled.append(name, value);
    go(path`#/jobs/${(await post("/v1/datasets", filled)).id}/open`);
  }
  const upload = form(
    "Upload",
    submit,
    field(
      "File",
      html("input", { type: "file", name: "file", required: true }),
      "CSV or other text, xlsx, Parquet, NPY or NetCDF, with a row for each time.",
    ),
    fields(
      field(
        "Variables",
        textInput({ name: "variables", placeholder: "Every column of numbers" }),
        "The columns to forecast, with commas between.",
      ),
      field("Forcings", textInput({ name: "forcings", placeholder: "None" }), "The columns that drive them."),
      field("Time column", textInput({ name: "time", placeholder: "Found by its name or dates" })),
      field("Time step", numberInput({ name: "dt", min: 0, placeholder: "From the times, or 1" })),
    ),
    more(
      "More options",
      fields(
        field("Trajectory column", textInput({ name: "trajectory" }), "Says which run a row belongs to."),
        field("The columns are", select(layouts, "", { name: "layout" })),
        field("Line of the names", wholeInput({ name: "header", min: 0 }), "Counted from 1; 0 if there are none."),
        field("Lines to skip", textInput({ name: "skip", placeholder: "1-20,22" })),
        field("Lines of footer", wholeInput({ name: "footer", min: 0 })),
        field("Missing values", textInput({ name: "missing", placeholder: "-999,-9999" })),
        field("True values", textInput({ name: "not_missing" }), "Numbers that only look like such marks."),
        field("Decimal mark", select(marks, "", { name: "decimal" })),
        field("Date format", textInput({ name: "date_format", placeholder: "%d/%m/%Y" })),
        field("Time zone", textInput({ name: "time_zone", placeholder: "Europe/Berlin" })),
        field("Calendar", select(calendars, "", { name: "calendar" })),
        field("Sheet", textInput({ name: "sheet" })),
        field("Encoding", textInput({ name: "encoding", placeholder: "utf-8" })),
      ),
    ),
  );
  return [
    heading("Upload a file", "Gaps split a series into fragments. Nothing is filled in or resampled."),
    card(null, upload),
  ];
}

/** A control for each parameter, and a way to read those that the user has changed. */
function parameterControls(system) {
  const controls = Object.entries(system.parameters).map(([name, standard]) => {
    const placeholder = typeof standard === "number" ? Number(standard.toPrecision(6)) : standard;
    const input = typeof standard === "number" ? numberInput({ placeholder }) : textInput({ placeholder });
    const read = () => (typeof standard === "string" ? input.value.trim() || undefined : jsonIn(input, name));
    return {
      name,
      read: typeof standard === "number" ? () => numberIn(input) : read,
      element: field(name, input, system.meanings[name]),
    };
  });
  const forced = select([["", "None"], ...system.forcings.map((name) => [name, name])]);
  const ends = [numberInput(), numberInput()];
  forced.addEventListener("change", () => ends.forEach((input) => (input.required = Boolean(forced.value))));
  return {
    elements: [
      group("Parameters", fields(controls.map(({ element }) => element))),
      more("Ramp a parameter", fields(field("Forcing", forced), field("From", ends[0]), field("To", ends[1]))),
    ],
    read: () => ({
      parameters: Object.fromEntries(controls.map(({ name, read }) => [name, read()])),
      forcing: forced.value ? { [forced.value]: { ramp: ends.map(numberIn) } } : {},
    }),
  };
}

export async function simulatePage() {
  const { systems } = await get("/v1/systems");
  const choice = select(systems.map(({ name }) => [name, name]));
  const inputs = {
    samples: wholeInput({ value: 10000, min: 2, required: true }),
    dt: numberInput({ min: 0, required: true }),
    noise: numberInput({ min: 0, placeholder: 0 }),
    trajectories: wholeInput({ placeholder: 1 }),
    seed: wholeInput({ min: 0, placeholder: 0 }),
  };
  const description = hint();
  const particular = html("div", { class: "stack" });
  let parameters;
  function choose() {
    const system = systems[choice.selectedIndex];
    parameters = parameterControls(system);
    inputs.dt.value = system.dt;
    fill(description, system.description.split("\n\n")[0]);
    fill(particular, parameters.elements);
  }
  async function submit() {
    const numbers = Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, numberIn(input)]));
    const job = await post("/v1/simulations", { system: choice.value, ...numbers, ...parameters.read() });
    go(path`#/jobs/${job.id}/open`);
  }
  choice.addEventListener("change", choose);
  choose();
  const common = fields(
    field("Samples", inputs.samples),
    field("Time step", inputs.dt),
    field("Noise", inputs.noise, "As a share of each standard deviation."),
    field("Trajectories", inputs.trajectories),
    field("Seed", inputs.seed),
  );
  return [
    heading("Simulate a system", "Each run starts on the attractor."),
    card(null, form("Simulate", submit, fields(field("System", choice)), description, common, particular)),
  ];
}
