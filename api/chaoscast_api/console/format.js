// Numbers, dates and lists as people read them.

export function number(value, digits = 3) {
  if (value == null) return "–";
  if (Number.isInteger(value) && Math.abs(value) < 1e15) return value.toLocaleString("en");
  const size = Math.abs(value);
  if (size < 1e-3 || size >= 1e7) return value.toExponential(digits - 1);
  return value.toLocaleString(
    "en",
    size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits },
  );
}

export const count = (amount, noun) => `${number(amount, 6)} ${noun}${amount === 1 ? "" : "s"}`;

export const moment = (iso) => new Date(iso).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

/** One of a dataset's or a forecast's times: a date, or a plain number. */
export const instant = (time) => (typeof time === "string" ? time.replace("T", " ") : String(+time.toPrecision(12)));

export function names(list, most = 6) {
  if (list.length <= most) return list.join(", ") || "none";
  return `${list.slice(0, most).join(", ")} and ${list.length - most} more`;
}

const SECONDS = { hour: 3600, minute: 60 };

export function step({ dt, time_unit: unit, units }) {
  if (!unit) return `${number(dt, 6)} ${units.time ?? ""}`.trim();
  const whole = unit === "seconds" && Object.entries(SECONDS).find(([, length]) => dt % length === 0);
  return whole ? count(dt / whole[1], whole[0]) : count(dt, unit.slice(0, -1));
}

export const withUnit = (name, unit) => (unit ? `${name} (${unit})` : name);

/** The median of forecasts that outlasted the held-out data is only a lower bound. */
export const validSteps = (skill) => `${skill?.censored ? "at least " : ""}${number(skill?.valid_steps)}`;

/** Settings as `name value` pairs. */
export function settings(values) {
  const brief = (value) => {
    if (value?.ramp && value.ramp[0] === value.ramp[1]) return brief(value.ramp[0]);
    if (value?.ramp) return `from ${number(value.ramp[0], 6)} to ${number(value.ramp[1], 6)}`;
    return typeof value === "number" ? number(value, 6) : JSON.stringify(value).replaceAll('"', "");
  };
  return Object.entries(values)
    .map(([name, value]) => `${name} ${brief(value)}`)
    .join(", ");
}

export const versionRef = ({ model, version }) => `${model}@${version}`;

export const sentenceCase = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
