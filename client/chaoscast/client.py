"""The way in: a connection to one service."""

import os
from collections.abc import Iterator
from typing import Self, Unpack, cast

from chaoscast.errors import Refused
from chaoscast.grids import with_masks
from chaoscast.options import ReadOptions, SimulationOptions, TrainingOptions, given, names
from chaoscast.resources.datasets import Dataset, Source, deleted_if_refused, start_upload
from chaoscast.resources.jobs import Job, Session
from chaoscast.resources.models import Model
from chaoscast.resources.reports import Report
from chaoscast.transport import Record, Transport, route
from chaoscast.uploads import Data, existing_file, runs_of


class Client:
    """A service at `url`, reached with `key`; by default those in `CHAOSCAST_URL` and `CHAOSCAST_KEY`.

    Each method that waits for a job has a `start_` twin, which returns the job at once.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = 120,
        retries: int = 3,
        progress: bool = True,
    ) -> None:
        self._http = Transport(url, key, timeout, retries)
        self._session = Session(self._http, progress)
        self.url = self._http.url

    def __repr__(self) -> str:
        return f"<Client of {self.url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def status(self) -> Record:
        """The service's version and limits, and what this key may do."""
        return self._record("service")

    def systems(self) -> dict[str, Record]:
        """What can be simulated, with each system's variables, parameters and defaults."""
        return {system["name"]: system for system in self._record("systems")["systems"]}

    def families(self) -> dict[str, Record]:
        """The JSON schema of each family's candidates."""
        return dict(self._record("families")["families"])

    def start_simulation(
        self, system: str, samples: int, dt: float | None = None, **options: Unpack[SimulationOptions]
    ) -> Job[Dataset]:
        if dt is None:
            systems = self.systems()
            if system not in systems:
                raise Refused(f"system: there is no {system!r}; the choices are {', '.join(systems)}.")
            dt = systems[system]["dt"]
        body = {"system": system, "samples": samples, "dt": dt, **options}
        return self._session.start(route("simulations"), body, lambda result: self.dataset(result["dataset"]))

    def simulate(
        self, system: str, samples: int, dt: float | None = None, **options: Unpack[SimulationOptions]
    ) -> Dataset:
        """A run of a known system, by default at a `dt` that resolves its motion."""
        return self.start_simulation(system, samples, dt, **options).see_through()

    def start_upload(self, data: Data, name: str | None = None, **options: Unpack[ReadOptions]) -> Job[Dataset]:
        return start_upload(self._session, data, name, options)

    def upload(self, data: Data, name: str | None = None, **options: Unpack[ReadOptions]) -> Dataset:
        """Store a file, DataFrame, xarray object or array, or a list of runs. Its `notes` say how it was read."""
        return self.start_upload(data, name, **options).see_through()

    def preview(self, data: Data, **options: Unpack[ReadOptions]) -> Record:
        """How `upload` would read it: each column's role and first values, and any `refusal`. Nothing is stored."""
        job = self._session.start_upload(data, None, {**options, "preview": True}, lambda done: dict(done["preview"]))
        return job.see_through()

    def dataset(self, id: str) -> Dataset:
        return Dataset.fetch(self._session, id)

    def datasets(self, limit: int | None = None) -> Iterator[Dataset]:
        """Newest first, as in every listing."""
        return (Dataset(self._session, info) for info in self._http.pages(route("datasets"), limit))

    def start_training(
        self, name: str, data: Source, *, reference: Dataset | None = None, **options: Unpack[TrainingOptions]
    ) -> Job[Model]:
        plan = given(model=name, reference=None if reference is None else reference.id, **options)
        if isinstance(candidates := plan.get("candidates"), list | tuple):
            plan["candidates"] = [{"family": each} if isinstance(each, str) else each for each in candidates]
        plan |= given(exclude=with_masks(plan.get("exclude")))
        read = {field: plan.pop(field) for field in ReadOptions.__annotations__ if field in plan}
        if isinstance(data, Dataset):
            columns = {role: names(read.pop(role)) for role in ("variables", "forcings") if role in read}
            if read:
                raise Refused(f"{', '.join(read)}: a stored dataset has been read already. Give this to its upload.")
            return self._start_training(data, plan | columns)
        if names(read.get("forcings")) == []:
            plan["forcings"] = []
        if "like" in plan:
            return self.model(plan["like"]).start_retraining(data, read=cast(ReadOptions, read), **plan)
        label = None if isinstance(runs_of(data)[0], str | os.PathLike) else name
        with deleted_if_refused(start_upload(self._session, data, label, read).see_through()) as dataset:
            return self._start_training(dataset, plan)

    def train(
        self, name: str, data: Source, *, reference: Dataset | None = None, **options: Unpack[TrainingOptions]
    ) -> Model:
        """Train on a dataset, or on anything that `upload` takes, and register the best candidate as a new version."""
        return self.start_training(name, data, reference=reference, **options).see_through()

    def model(self, ref: str) -> Model:
        """`name@3`, `name@alias`, or `name` for the alias `champion` if it is set and else the newest version."""
        return Model.fetch(self._session, ref)

    def models(self, limit: int | None = None) -> Iterator[Record]:
        return self._http.pages(route("models"), limit)

    def versions(self, name: str, limit: int | None = None) -> Iterator[Record]:
        return self._http.pages(route("models", name, "versions"), limit)

    def aliases(self, name: str) -> dict[str, int]:
        return dict(self._record("models", name, "aliases")["aliases"])

    def remove_alias(self, name: str, alias: str) -> None:
        self._http.send("DELETE", route("models", name, "aliases", alias))

    def import_model(self, name: str, path: str | os.PathLike[str]) -> Model:
        """Register an exported model as the next version of `name`."""
        with existing_file(path).open("rb") as file:
            made = self._http.call("POST", route("models", name, "versions"), files={"file": file})
        return self._trained(made)

    def delete_model(self, ref: str) -> None:
        """`name@3` deletes one version, and a bare name all of them."""
        self._http.send("DELETE", route("models", ref))

    def report(self, id: str) -> Report:
        return Report.fetch(self._session, id)

    def reports(self, model: str | None = None, limit: int | None = None) -> Iterator[Record]:
        return self._http.pages(route("reports"), limit, model=model)

    def job(self, id: str) -> Job[Record]:
        """Any job, whoever started it. Waiting for it gives its `result`."""
        return self._session.job(self._record("jobs", id), dict)

    def jobs(
        self, state: str | None = None, kind: str | None = None, limit: int | None = None
    ) -> Iterator[Job[Record]]:
        return (
            self._session.job(info, dict) for info in self._http.pages(route("jobs"), limit, state=state, kind=kind)
        )

    def _record(self, *segments: str) -> Record:
        return dict(self._http.get(route(*segments)))

    def _start_training(self, dataset: Dataset, plan: Record) -> Job[Model]:
        return self._session.start(route("trainings"), {"dataset": dataset.id, **plan}, self._trained)

    def _trained(self, result: Record) -> Model:
        return self.model(f"{result['model']}@{result['version']}")
