import { previewControl } from "../controls/preview.js";
import { html } from "../dom.js";
import { kept } from "../drafts.js";
import { field, fields, more, select, textIn, textInput } from "../forms.js";
import { jobForm } from "../progress.js";
import { clearRefusal } from "../refusals.js";
import { post } from "../service.js";
import { action, card, heading, row } from "../widgets.js";

// Each preview sends the whole file, so a larger one is sent only when asked.
const UNASKED_BYTES = 20e6;
// These decide which columns there are.
const SHAPING = ["header", "skip", "sheet", "encoding"];
const LAYOUTS = [
  ["", "As the file suggests"],
  ["vector", "Different quantities"],
  ["sites", "One quantity at many sites"],
  ["ring", "Sites on a ring"],
  ["grid", "Fields on a grid"],
];
const DECIMAL_MARKS = [
  ["", "Found from the numbers"],
  [".", "Point"],
  [",", "Comma"],
];
const EMPTY_ROWS = [
  ["", "Left out"],
  ["true", "Kept as holes"],
];
const CALENDARS = [
  ["", "As the file suggests"],
  ["standard", "Every day"],
  ["business", "Monday to Friday"],
  ["noleap", "365 days a year"],
  ["all_leap", "366 days a year"],
  ["360_day", "360 days a year"],
];

function readOptions() {
  const text = (label, name, placeholder, help) => field(label, textInput({ name, placeholder }), help);
  return fields(
    text("Time step", "dt", "From the times, or 1"),
    text("Header line", "header", null, "Counted from 1; 0 if there are no names."),
    text("Lines to skip", "skip", null, "Such as 1-20,22."),
    text("Footer lines", "footer"),
    text("Missing values", "missing", null, "Such as -999,9999."),
    text("Not missing", "not_missing", null, "Numbers that only look like such marks."),
    field("Empty rows", select(EMPTY_ROWS, "", { name: "keep_empty" })),
    field("Decimal mark", select(DECIMAL_MARKS, "", { name: "decimal" })),
    text("Date format", "date_format", null, "Such as %d/%m/%Y."),
    text("Time zone", "time_zone", null, "Such as Europe/Berlin."),
    field("Calendar", select(CALENDARS, "", { name: "calendar" })),
    field("The columns are", select(LAYOUTS, "", { name: "layout" })),
    text("Periodic axes", "periodic", null, "Those of a grid that wrap around."),
    text("Sheet", "sheet"),
    text("Encoding", "encoding", "utf-8"),
  );
}

function uploadForm(draft) {
  const file = html("input", { type: "file", name: "file", required: true, multiple: true });
  const name = textInput({ name: "name", placeholder: "That of the file" });
  const options = readOptions();
  function request() {
    const body = new FormData();
    const typed = [name, ...options.querySelectorAll("[name]")].map((control) => [control.name, textIn(control)]);
    for (const each of file.files) body.append("file", each);
    for (const [option, value] of [...typed, ...Object.entries(preview.roles())])
      for (const each of [value].flat().filter(Boolean)) body.append(option, each);
    return body;
  }
  const fold = more("How to read it", options);
  const preview = previewControl(request, () => (fold.open = true));
  const asking = row(action("Preview", preview.refresh));
  function changed({ target }) {
    const bytes = [...file.files].reduce((sum, { size }) => sum + size, 0);
    clearRefusal(file.form);
    if (target === file || SHAPING.includes(target.name)) preview.reset();
    asking.hidden = bytes <= UNASKED_BYTES;
    if (file.files.length && asking.hidden) preview.refresh();
  }
  asking.hidden = true;
  file.addEventListener("change", changed);
  options.addEventListener("change", changed);
  const content = [
    field(
      "File",
      file,
      "CSV or other text, xlsx, Parquet, NPY, NetCDF or MATLAB. Several files are runs of one system.",
    ),
    asking,
    preview.element,
    fold,
    fields(field("Name", name)),
  ];
  return jobForm("Upload", () => post("/v1/datasets", request()), content, draft.discard);
}

export const uploadPage = async () => [
  heading("Upload a file", "Nothing is filled in or resampled."),
  card(null, await kept("upload", uploadForm)),
];
