// The horizontal axis of a chart: `x` places each point, and `labels` say what the service calls it.

import { instant, number, withUnit } from "../format.js";

const DAY = 86_400;
const MONTH_DAYS = { "360_day": 30, all_leap: 31 };

const seconds = (iso) => Date.parse(iso.includes("T") ? `${iso}Z` : iso) / 1000;

/** Any date of any calendar, in order. All months are given the same length. */
function decimalYear(iso, calendar) {
  const [year, month, day, hour = 0, minute = 0] = iso.split(/[-T:]/).map(Number);
  return year + (month - 1 + (day - 1 + (hour + minute / 60) / 24) / (MONTH_DAYS[calendar] ?? 31)) / 12;
}

/** The pixels that a date's label needs. A year alone needs fewer. */
export const dateRoom = (span) => (span > 10 * 365 * DAY ? 48 : 84);

export function dateTick(time, gap) {
  const [date, clock] = new Date(time * 1000).toISOString().split("T");
  if (gap >= DAY) return date.slice(0, gap >= 365 * DAY ? 4 : gap >= 28 * DAY ? 7 : 10);
  return `${clock.slice(0, gap >= 60 ? 5 : gap >= 1 ? 8 : 12)}\n${date}`;
}

/** `times` are ISO dates or numbers, on the clock of a dataset or a model. */
export function timeAxis(times, { calendar, origin, time_unit: unit, time_zone: zone, units }) {
  const labels = times.map(instant);
  if (typeof times[0] !== "string")
    return { x: times, labels, title: withUnit("Time", unit ? `${unit} from the origin` : units.time) };
  // JavaScript has no 30 February, and takes the years before 100 for 19xx.
  if (calendar in MONTH_DAYS || origin < "0100")
    return { x: times.map((iso) => decimalYear(iso, calendar)), labels, title: withUnit("Year", calendar) };
  return { x: times.map(seconds), labels, dated: true, title: withUnit("Date", zone && unit === "seconds" && "UTC") };
}

export function stepAxis(first, last) {
  const x = Array.from({ length: last - first + 1 }, (_, at) => first + at);
  return { x, labels: x.map((step) => `Step ${number(step)}`), title: "Steps ahead" };
}
