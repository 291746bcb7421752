import { rampIn } from "../controls/scenario.js";
import { fill } from "../dom.js";
import { kept } from "../drafts.js";
import {
  FieldError,
  field,
  fields,
  group,
  jsonIn,
  numberIn,
  numberInput,
  select,
  textIn,
  textInput,
  wholeInput,
} from "../forms.js";
import { jobForm } from "../progress.js";
import { get, post } from "../service.js";
import { card, heading, hint, stack } from "../widgets.js";

function parameterControl(system, name, standard) {
  const placeholder = typeof standard === "number" ? Number(standard.toPrecision(6)) : standard;
  const input = textInput({ name: `parameters.${name}`, placeholder });
  const read = { number: numberIn, string: textIn }[typeof standard] ?? jsonIn;
  return { name, read: () => read(input), element: field(name, input, system.meanings[name]) };
}

function rampControl(system) {
  const forced = select([["", "None"], ...system.forcings.map((name) => [name, name])], "", { name: "forcing" });
  const [from, to] = [numberInput(), numberInput({ placeholder: "No ramp" })];
  function read() {
    const value = rampIn(from, to);
    if (value !== undefined && !forced.value) throw new FieldError(forced, "choose the one that From and To are for.");
    if (value === undefined && forced.value) throw new FieldError(from, "this is needed.");
    return forced.value ? { [forced.value]: value } : {};
  }
  return { read, element: fields(field("Forced parameter", forced), field("From", from), field("To", to)) };
}

function systemControls(system) {
  const parameters = Object.entries(system.parameters).map((entry) => parameterControl(system, ...entry));
  const ramp = rampControl(system);
  return {
    elements: [
      group("Parameters", { name: "parameters" }, fields(parameters.map(({ element }) => element))),
      group("Forcing", {}, hint("A parameter that changes through the run, and is kept as a column."), ramp.element),
    ],
    read: () => ({
      parameters: Object.fromEntries(parameters.map(({ name, read }) => [name, read()])),
      forcing: ramp.read(),
    }),
  };
}

async function simulateForm() {
  const { systems } = await get("/v1/systems");
  const choice = select(
    systems.map(({ name }) => [name, name]),
    null,
    { name: "system", onchange: choose },
  );
  const name = textInput({ name: "name", placeholder: "That of the system" });
  const samples = wholeInput({ name: "samples", value: 10000, required: true });
  const dt = numberInput({ name: "dt", required: true });
  const noise = numberInput({ name: "noise", placeholder: 0 });
  const trajectories = wholeInput({ name: "trajectories", placeholder: 1 });
  const seed = wholeInput({ name: "seed", placeholder: 0 });
  const [description, particular] = [hint(), stack()];
  let controls;
  function choose() {
    const system = systems[choice.selectedIndex];
    controls = systemControls(system);
    dt.value = system.dt;
    fill(description, system.description.split("\n\n")[0]);
    fill(particular, controls.elements);
  }
  function submit() {
    const numbers = Object.fromEntries(
      [samples, dt, noise, trajectories, seed].map((each) => [each.name, numberIn(each)]),
    );
    return post("/v1/simulations", { system: choice.value, name: textIn(name), ...numbers, ...controls.read() });
  }
  choose();
  return jobForm("Simulate", submit, [
    fields(field("System", choice), field("Name", name)),
    description,
    fields(
      field("Samples", samples),
      field("Time step", dt),
      field("Noise", noise, "As a share of each standard deviation."),
      field("Trajectories", trajectories),
      field("Seed", seed),
    ),
    particular,
  ]);
}

export const simulatePage = async () => [
  heading("Simulate a system", "Each run starts on the attractor."),
  card(null, await kept("simulate", simulateForm)),
];
