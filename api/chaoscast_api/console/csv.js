// A forecast as the table that `chaoscast forecast` writes.

const PARTS = { states: "", lower: "_lower", upper: "_upper" };

/** A spreadsheet would run a name that begins like a formula. */
const title = (name) => `"${/^(\s*[=+\-@＝＋－＠]|[\t\r\n])/.test(name) ? "'" : ""}${name.replaceAll('"', '""')}"`;

export function forecastCsv(forecast) {
  const { times, variables, states, members = [], trusted_steps: trusted } = forecast;
  const parts = [
    ...Object.entries(PARTS).map(([part, suffix]) => [suffix, forecast[part]]),
    ...members.map((rows, member) => [`_member${member}`, rows]),
  ];
  const titles = parts.flatMap(([suffix]) => variables.map((name) => title(name + suffix)));
  const values = (at) => parts.flatMap(([, rows]) => variables.map((_, column) => rows[at]?.[column]));
  const rows = states.map((_, at) => [times?.[at] ?? at + 1, ...values(at), at < trusted ? "True" : "False"]);
  const lines = [[times ? "time" : "step", ...titles, "trusted"], ...rows].map((cells) => `${cells.join(",")}\n`);
  return new Blob(lines, { type: "text/csv" });
}
