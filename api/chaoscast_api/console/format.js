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

export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;

export const moment = (iso) => new Date(iso).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

/** One of a dataset's or a forecast's times: a date, or a plain number. */
export const instant = (time) => (typeof time === "string" ? time.replace("T00:00:00", "") : number(time, 9));

export function names(list, most = 6) {
  if (list.length <= most) return list.join(", ") || "none";
  return `${list.slice(0, most).join(", ")} and ${list.length - most} more`;
}

export function step({ dt, time_unit: unit }) {
  return unit ? `${number(dt, 6)} ${dt === 1 ? unit.slice(0, -1) : unit}` : number(dt, 6);
}

export const sentenceCase = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
