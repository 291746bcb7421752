"""Commands that make and manage datasets."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chaoscast.cli import common, output
from chaoscast.cli.common import AsJson, NoWait, connect
from chaoscast.options import given

if TYPE_CHECKING:
    from chaoscast.resources.datasets import Dataset

commands = typer.Typer(help="List, show, download and delete datasets.", no_args_is_help=True)


def print_dataset(dataset: "Dataset", as_json: bool) -> None:
    if as_json:
        output.print_json(dataset.info)
        return
    fields = ("id", "name", "variables", "forcings", "samples", "fragments", "dt", "time_unit", "layout")
    output.print_facts(dataset.info | common.by_name(dataset.info), fields)
    output.remark("note", dataset.notes)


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
    target: common.Saved = None,
    as_json: AsJson = False,
) -> None:
    """Make a dataset from a known system."""
    common.check_target(target, *common.DATA_SUFFIXES)
    options = given(noise=noise, trajectories=trajectories, seed=seed, forcing=common.forcing_values(forcing))
    options["parameters"] = common.json_values(parameter, "--parameter")
    dataset = connect(context).simulate(system, samples, dt, **options)
    print_dataset(dataset, as_json)
    if target:
        dataset.save(target)


def upload(
    context: typer.Context,
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="CSV or other text, xlsx, Parquet, NPY or NetCDF.")
    ],
    variables: common.Variables = None,
    forcings: common.ForcingColumns = None,
    time: common.TimeColumn = None,
    dt: common.Dt = None,
    layout: common.Layout = None,
    read: common.Reading = None,
    no_wait: NoWait = False,
    as_json: AsJson = False,
) -> None:
    """Make a dataset from a file, or from several runs of one system."""
    options = common.reading(read, variables=variables, forcings=forcings, time=time, dt=dt, layout=layout)
    job = connect(context).start_upload(files, **options)
    if no_wait:
        output.print_job(job, as_json)
    else:
        print_dataset(job.see_through(), as_json)


@commands.command("list")
def list_datasets(context: typer.Context, limit: common.Limit = 50, as_json: AsJson = False) -> None:
    """List the datasets."""
    records = (dataset.info for dataset in connect(context).datasets(limit))
    fields = ("id", "name", "samples", "dt", "variables", "created_at")
    output.print_list(records, fields, as_json, "There are no datasets. Try `chaoscast upload` or `simulate`.")


@commands.command()
def show(context: typer.Context, id: str, as_json: AsJson = False) -> None:
    """Describe a dataset."""
    print_dataset(connect(context).dataset(id), as_json)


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
