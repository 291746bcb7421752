import { path } from "../dom.js";
import { moment, versionRef } from "../format.js";
import { field, fields, form, numberIn, textInput, wholeInput } from "../forms.js";
import { get, send } from "../service.js";
import { action, badge, card, forWriters, go, hint, link, pagedTable, reload, row, table } from "../widgets.js";

function aliasesCard(model, aliases) {
  const url = (alias) => path`/v1/models/${model.model}/aliases/${alias}`;
  const name = textInput({ name: "alias", value: "champion", required: true });
  const version = wholeInput({ name: "version", value: model.version, required: true });
  const move = () => send(url(name.value.trim()), { method: "PUT", body: { version: numberIn(version) } }).then(reload);
  const remove = (alias) => () => send(url(alias), { method: "DELETE" }).then(reload);
  const columns = [
    { title: "Alias", cell: ([alias]) => alias },
    { title: "Points to", cell: ([, number]) => `${model.model}@${number}` },
    {
      title: "Remove",
      writes: true,
      cell: ([alias]) =>
        action("Remove", remove(alias), { kind: "quiet danger", question: `Remove the alias ${alias}?` }),
    },
  ];
  return card(
    "Aliases",
    hint(`Requests for plain “${model.model}” go to the champion, or to the newest version while there is none.`),
    Object.keys(aliases).length > 0 && table("Aliases", columns, Object.entries(aliases)),
    forWriters(form("Move the alias", move, fields(field("Alias", name), field("Version", version)))),
  );
}

export async function versionsTab(signal, model) {
  async function remove(item) {
    await send(`/v1/models/${versionRef(item)}`, { method: "DELETE" });
    if (!signal.aborted) go(item.version === model.version ? "#/models" : location.hash);
  }
  const columns = [
    { title: "Version", cell: (item) => link(`#/models/${versionRef(item)}`, versionRef(item)) },
    { title: "Family", cell: (item) => item.family },
    { title: "Aliases", cell: (item) => row(item.aliases.map((alias) => badge(alias, "good"))) },
    { title: "Added", cell: (item) => moment(item.created_at) },
    {
      title: "Delete",
      writes: true,
      cell: (item) =>
        action("Delete", () => remove(item), { kind: "quiet danger", question: `Delete ${versionRef(item)}?` }),
    },
  ];
  const [versions, { aliases }] = await Promise.all([
    pagedTable("Versions", columns, path`/v1/models/${model.model}/versions`),
    get(path`/v1/models/${model.model}/aliases`),
  ]);
  return [card(null, versions), aliasesCard(model, aliases)];
}
