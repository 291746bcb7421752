"""Commands that make and manage datasets."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from chaoscast.cli import common, output
from chaoscast.cli.common import AsJson, NoWait, connect
from chaoscast.errors import Refused
from chaoscast.options import given

if TYPE_CHECKING:
    from chaoscast.resources.datasets import Dataset

commands = typer.Typer(help="List, show, rename, download and delete datasets.", no_args_is_help=True)

Name: TypeAlias = Annotated[str | None, typer.Option(help="What to call the dataset.")]


def print_dataset(dataset: "Dataset", as_json: bool) -> None:
    if as_json:
        output.print_json(dataset.info)
        return
    fields = ("id", "name", "variables", "forcings", "samples", "fragments", "dt", "time_unit", "layout", "models")
    output.print_facts(dataset.info | common.by_name(dataset.info), fields)
    output.remark("note", dataset.notes)


def _print_preview(preview: dict[str, Any], as_json: bool) -> None:
    if as_json:
        output.print_json(preview)
    else:
        columns = [column | {"role": column["role"] or "left out"} for column in preview["columns"]]
        output.print_list(columns, ("name", "unit", "role", "first_values"), False, "No table was found.")
        if dataset := preview["dataset"]:
            output.print_facts(dataset, ("samples", "fragments", "dt", "time_unit", "first_time", "last_time"))
            output.remark("note", dataset["notes"])
    if preview["refusal"]:
        raise Refused(preview["refusal"])


def systems(context: typer.Context, as_json: AsJson = False) -> None:
    """List the systems that can be simulated."""
    output.print_list(connect(context).systems().values(), ("name", "dt", "layout", "parameters"), as_json, "")


def simulate(
    context: typer.Context,
    system: Annotated[str, typer.Argument(help="One of `chaoscast systems`.")],
    samples: Annotated[int, typer.Option(help="For each trajectory.")] = 10_000,
    dt: Annotated[float | None, typer.Option(help="The time between samples.", show_default="the system's")] = None,
    parameter: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Change a parameter.")] = None,
    forcing: common.Forcings = None,
    noise: Annotated[float | None, typer.Option(help="As a share of each standard deviation.")] = None,
    trajectories: Annotated[int | None, typer.Option(help="How many separate runs.")] = None,
    seed: common.Seed = None,
    name: Name = None,
    target: common.Saved = None,
    as_json: AsJson = False,
) -> None:
    """Make a dataset from a known system."""
    common.check_target(target, *common.DATA_SUFFIXES)
    options = given(
        name=name, noise=noise, trajectories=trajectories, seed=seed, forcing=common.forcing_values(forcing)
    )
    options["parameters"] = common.json_values(parameter, "--parameter")
    dataset = connect(context).simulate(system, samples, dt, **options)
    print_dataset(dataset, as_json)
    if target:
        dataset.save(target)


def upload(
    context: typer.Context,
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="CSV or other text, xlsx, Parquet, NPY, NetCDF or MATLAB.")
    ],
    variables: common.Variables = None,
    forcings: common.ForcingColumns = None,
    time: common.TimeColumn = None,
    dt: common.Dt = None,
    layout: common.Layout = None,
    read: common.Reading = None,
    name: Name = None,
    preview: Annotated[bool, typer.Option("--preview", help="Show how it would be read, and store nothing.")] = False,
    no_wait: NoWait = False,
    as_json: AsJson = False,
) -> None:
    """Make a dataset from a file, or from several runs of one system."""
    options = common.reading(read, variables=variables, forcings=forcings, time=time, dt=dt, layout=layout)
    if preview:
        _print_preview(connect(context).preview(files, **options), as_json)
        return
    job = connect(context).start_upload(files, name, **options)
    if no_wait:
        output.print_job(job, as_json)
    else:
        print_dataset(job.see_through(), as_json)


@commands.command("list")
def list_datasets(context: typer.Context, limit: common.Limit = 50, as_json: AsJson = False) -> None:
    """List the datasets."""
    records = (dataset.info for dataset in connect(context).datasets(limit))
    fields = ("id", "name", "samples", "dt", "variables", "models", "created_at")
    output.print_list(records, fields, as_json, "There are no datasets. Try `chaoscast upload` or `simulate`.")


@commands.command()
def show(context: typer.Context, id: str, as_json: AsJson = False) -> None:
    """Describe a dataset."""
    dataset = connect(context).dataset(id)
    print_dataset(dataset, as_json)
    alerts = dataset.info["source"].get("warnings", ())
    output.remark("warning", (f"{alert['code']} at step {alert['step']:,}: {alert['detail']}" for alert in alerts))


@commands.command()
def rename(context: typer.Context, id: str, name: str, as_json: AsJson = False) -> None:
    """Give a dataset another name."""
    dataset = connect(context).dataset(id)
    dataset.rename(name)
    print_dataset(dataset, as_json)


@commands.command()
def download(
    context: typer.Context,
    id: str,
    file: Annotated[Path, typer.Argument(help="Ending in .csv, .parquet, .nc or .npy.")],
    as_json: AsJson = False,
) -> None:
    """Save a dataset to a file."""
    connect(context).dataset(id).save(file)
    output.print_done(f"Saved {file}.", {"file": str(file)}, as_json)


@commands.command()
def delete(context: typer.Context, id: str, as_json: AsJson = False) -> None:
    """Delete a dataset that no model or job needs."""
    connect(context).dataset(id).delete()
    output.print_done(f"Deleted the dataset {id}.", {"deleted": id}, as_json)
