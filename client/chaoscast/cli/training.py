"""`chaoscast train`, from a file or a dataset to a registered model."""

from typing import Annotated, Any, Literal

import typer

from chaoscast.cli import common, output
from chaoscast.cli.common import AsJson, NoWait, connect
from chaoscast.cli.models import print_model
from chaoscast.options import given

_SEARCH = "The search"


def _search(help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=_SEARCH)


def train(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="The model's name. Each training adds a version.")],
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="A file, several runs, or the id of a dataset.")],
    variables: common.Variables = None,
    forcings: common.ForcingColumns = None,
    time: common.TimeColumn = None,
    dt: common.Dt = None,
    layout: common.Layout = None,
    read: common.Reading = None,
    budget: Annotated[float | None, _search("The most seconds that the training may take.")] = None,
    candidate: Annotated[
        list[str] | None, _search('A family, or JSON such as {"family": "mlp", "delays": 4}. May be repeated.')
    ] = None,
    grid: Annotated[list[str] | None, _search("Values to try for a field.", metavar="FIELD=JSON")] = None,
    repeats: Annotated[int | None, _search("From how many seeds to train each candidate.")] = None,
    exclude: Annotated[list[str] | None, _search("A region to leave out.", metavar="JSON")] = None,
    standardise: Annotated[
        Literal["seen", "all"] | None, _search("With all, excluded rows count in the means and scales.")
    ] = None,
    ranges: Annotated[
        list[str] | None,
        _search('The values that a variable takes, such as flow={"low": 0}.', "--range", metavar="NAME=JSON"),
    ] = None,
    logarithm: Annotated[list[str] | None, _search("A variable to model in logarithms. May be repeated.")] = None,
    outliers: Annotated[Literal["drop", "keep"] | None, _search("What to do with single wild readings.")] = None,
    lead: Annotated[int | None, _search("How many samples one step of the model covers.")] = None,
    shared: Annotated[bool, _search("Only models that forecast any number of sites.", "--shared")] = False,
    max_history: Annotated[int | None, _search("The most rows that the model may need.")] = None,
    rule: Annotated[
        Literal["skill", "one_step", "density", "reference_density", "no_repeats"] | None,
        _search("How the winner is chosen.", metavar="RULE"),
    ] = None,
    reference: Annotated[str | None, _search("The dataset for the rule reference_density.")] = None,
    like: Annotated[str | None, _search("Train this model's Spec again, on all the rows.", metavar="REF")] = None,
    seed: common.Seed = None,
    no_wait: NoWait = False,
    as_json: AsJson = False,
) -> None:
    """Train candidates on a file or a dataset, and register the best."""
    candidates = [text if text.isidentifier() else common.parse_json(text, "--candidate") for text in candidate or ()]
    reading = common.reading(read, variables=variables, forcings=forcings, time=time, dt=dt, layout=layout)
    plan = given(
        budget_seconds=budget,
        candidates=candidates or None,
        grid=common.json_values(grid, "--grid"),
        repeats=repeats,
        exclude=[common.parse_json(text, "--exclude") for text in exclude or ()] or None,
        standardise=standardise,
        ranges=common.json_values(ranges, "--range"),
        logarithms=logarithm,
        outliers=outliers,
        lead=lead,
        shared=shared or None,
        max_history=max_history,
        rule=rule,
        like=like,
        seed=seed,
    )
    client = connect(context)
    compared = None if reference is None else client.dataset(reference)
    source = data if len(data) > 1 else common.source(client, data[0])
    job = client.start_training(name, source, reference=compared, **plan | reading)
    output.remark("note", client.dataset(job.info["subject"]["dataset"]).notes)
    if no_wait:
        output.print_job(job, as_json)
    else:
        print_model(job.see_through(), as_json)
