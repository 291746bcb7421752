"""Commands that manage models, their versions and their aliases."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chaoscast.cli import common, output
from chaoscast.cli.common import AsJson, Ref, connect

if TYPE_CHECKING:
    from chaoscast.resources.models import Model

commands = typer.Typer(help="List, show, alias, export, import and delete models.", no_args_is_help=True)

_BRIEF = 8


def print_model(model: "Model", as_json: bool, in_full: bool = False) -> None:
    if as_json:
        output.print_json(model.info)
        return
    fields = ("model", "aliases", "family", "variables", "forcings", "dt", "time_unit", "history_needed", "dataset")
    output.print_facts(model.info | common.by_name(model.info) | {"model": model.ref}, fields)
    if model.equations:
        output.say("\n" + "\n".join(model.equations[: None if in_full else _BRIEF]))
    if model.info["candidates"]:
        _print_leaderboard(model, None if in_full else _BRIEF)
    output.remark("note", model.notes)


def _print_leaderboard(model: "Model", most: int | None) -> None:
    rows = output.rows_of(model.leaderboard(), "candidate")
    count = len(model.info["candidates"])
    shown = rows[:count][:most]
    shown[0]["candidate"] = f"* {shown[0]['candidate']}"
    baselines = [row | {"candidate": ""} for row in rows[count:]]
    typer.echo()
    fields = ("candidate", "family", model.info["criterion"], "valid_steps", "one_step_rmse", "verdict", "parameters")
    for row in shown + baselines:
        if row["censored"] is True:
            row["valid_steps"] = f">= {output.plain(row['valid_steps'])}"
    output.print_table(shown + baselines, fields)
    more = f" These are the best {len(shown)} of {count} candidates." if len(shown) < count else ""
    output.say(f"* was chosen.{more}")
    failed: dict[str, list[str]] = {}
    for row in shown:
        if reason := output.plain(row["failure"]):
            failed.setdefault(reason, []).append(str(row["candidate"]))
    output.remark("note", (f"candidate {', '.join(which)}: {reason}" for reason, which in failed.items()))


@commands.command("list")
def list_models(context: typer.Context, limit: common.Limit = 50, as_json: AsJson = False) -> None:
    """List the models, each by its newest version."""
    fields = ("model", "version", "family", "aliases", "created_at")
    output.print_list(connect(context).models(limit), fields, as_json, "There are no models. Try `chaoscast train`.")


@commands.command()
def show(context: typer.Context, ref: Ref, as_json: AsJson = False) -> None:
    """Describe a version, with its equations and every candidate's scores."""
    print_model(connect(context).model(ref), as_json, in_full=True)


@commands.command()
def modes(
    context: typer.Context,
    ref: Ref,
    count: Annotated[int, typer.Option(help="The most modes to give.")] = 10,
    kind: Annotated[str | None, typer.Option(help="normal or eof. By default, normal if the model is linear.")] = None,
    out: Annotated[Path | None, typer.Option("--output", "-o", dir_okay=False, help="A .nc file for patterns.")] = None,
    plot: Annotated[Path | None, typer.Option(dir_okay=False, help="Map the first, as .png, .svg or .pdf.")] = None,
    as_json: AsJson = False,
) -> None:
    """List a version's normal modes, with their periods and decay times, or its EOFs."""
    common.check_target(out, ".nc")
    common.check_target(plot, ".png", ".svg", ".pdf")
    found = connect(context).model(ref).modes(count, kind)
    if out:
        found.to_xarray().to_netcdf(out)
    if plot:
        found.plot().savefig(plot)
    if as_json:
        output.print_json(found.info)
    else:
        table = found.to_pandas()
        output.print_table(output.rows_of(table, "mode"), ["mode", *table.columns])


@commands.command()
def versions(context: typer.Context, name: str, limit: common.Limit = 50, as_json: AsJson = False) -> None:
    """List a model's versions."""
    fields = ("version", "family", "aliases", "dataset", "created_at")
    output.print_list(connect(context).versions(name, limit), fields, as_json, "There are no versions.")


@commands.command()
def alias(
    context: typer.Context,
    ref: Ref,
    alias: Annotated[str, typer.Argument(help="A model's bare name means its champion.")] = "champion",
    as_json: AsJson = False,
) -> None:
    """Point an alias at a version."""
    model = connect(context).model(ref)
    model.set_alias(alias)
    record = {"model": model.name, "alias": alias, "version": model.version}
    output.print_done(f"{model.name}@{alias} is now {model.ref}.", record, as_json)


@commands.command()
def unalias(context: typer.Context, name: str, alias: str, as_json: AsJson = False) -> None:
    """Remove an alias."""
    connect(context).remove_alias(name, alias)
    output.print_done(f"Removed {name}@{alias}.", {"deleted": f"{name}@{alias}"}, as_json)


@commands.command()
def export(context: typer.Context, ref: Ref, file: Path, as_json: AsJson = False) -> None:
    """Save a version as one .safetensors file."""
    model = connect(context).model(ref)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.export(file)
    output.print_done(f"Saved {model.ref} as {file}.", {"model": model.ref, "file": str(file)}, as_json)
    output.remark("warning", [str(each.message) for each in caught])


@commands.command("import")
def import_model(context: typer.Context, name: str, file: Path, as_json: AsJson = False) -> None:
    """Register an exported file as a model's next version."""
    model = connect(context).import_model(name, file)
    output.print_done(f"Registered {model.ref}.", model.info, as_json)


@commands.command()
def delete(
    context: typer.Context,
    ref: Annotated[str, typer.Argument(metavar="MODEL", help="name@3, or name with --all.")],
    everything: Annotated[bool, typer.Option("--all", help="Delete every version.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete a version, or a whole model."""
    if everything == ("@" in ref):
        raise typer.BadParameter("Give either one version, as name@3, or a name and --all.")
    connect(context).delete_model(ref)
    output.print_done(f"Deleted {ref}.", {"deleted": ref}, as_json)
