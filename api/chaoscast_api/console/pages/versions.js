import { path } from "../dom.js";
import { moment } from "../format.js";
import { field, fields, form, textInput, wholeInput } from "../forms.js";
import { get, send } from "../service.js";
import { action, badge, card, go, hint, link, pagedTable, reload, row, table } from "../widgets.js";

function aliasesCard(model, aliases) {
  const url = (alias) => path`/v1/models/${model.model}/aliases/${alias}`;
  const name = textInput({ value: "champion", required: true });
  const version = wholeInput({ value: model.version, required: true });
  const move = () =>
    send(url(name.value.trim()), { method: "PUT", body: { version: version.valueAsNumber } }).then(reload);
  const remove = (alias) => () => send(url(alias), { method: "DELETE" }).then(reload);
  const columns = [
    { title: "Alias", cell: ([alias]) => alias },
    { title: "Points to", cell: ([, number]) => `${model.model}@${number}` },
    {
      title: "Remove",
      cell: ([alias]) =>
        action("Remove", remove(alias), { kind: "quiet danger", question: `Remove the alias ${alias}?` }),
    },
  ];
  return card(
    "Aliases",
    hint(`Requests for plain “${model.model}” go to the champion, or to the newest version while there is none.`),
    Object.keys(aliases).length > 0 && table("Aliases", columns, Object.entries(aliases)),
    form("Move the alias", move, fields(field("Alias", name), field("Version", version))),
  );
}

export async function versionsTab(signal, model) {
  const ref = ({ version }) => `${model.model}@${version}`;
  async function remove(item) {
    await send(`/v1/models/${ref(item)}`, { method: "DELETE" });
    go(item.version === model.version ? "#/models" : location.hash);
  }
  const columns = [
    { title: "Version", cell: (item) => link(`#/models/${ref(item)}`, ref(item)) },
    { title: "Family", cell: (item) => item.family },
    { title: "Aliases", cell: (item) => row(item.aliases.map((alias) => badge(alias, "good"))) },
    { title: "Added", cell: (item) => moment(item.created_at) },
    {
      title: "Delete",
      cell: (item) => action("Delete", () => remove(item), { kind: "quiet danger", question: `Delete ${ref(item)}?` }),
    },
  ];
  const [versions, { aliases }] = await Promise.all([
    pagedTable("Versions", columns, path`/v1/models/${model.model}/versions`, {}),
    get(path`/v1/models/${model.model}/aliases`),
  ]);
  return [card(null, versions), aliasesCard(model, aliases)];
}
