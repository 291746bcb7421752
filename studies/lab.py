"""The client at one of three sizes, with a memory: studies that need the same run or model share it."""

import json
from collections.abc import Callable
from typing import Any, Literal, TypeAlias, TypeVar

from chaoscast import Client, Dataset, Model, Report

Size: TypeAlias = Literal["smoke", "quick", "paper"]
Record: TypeAlias = dict[str, Any]
T = TypeVar("T")

SEARCH = "default search"
_MODEL = "studies"
_PAPERS_SEEDS = 10


class Lab:
    def __init__(self, service: Client, size: Size, most_seeds: int = _PAPERS_SEEDS) -> None:
        self.service, self.size, self._most_seeds = service, size, most_seeds
        self._made: dict[str, Any] = {}

    def pick(self, smoke: T, quick: T, paper: T) -> T:
        return {"smoke": smoke, "quick": quick, "paper": paper}[self.size]

    def seeds(self, quick: int = 2, *, smoke: int = 1, paper: int = _PAPERS_SEEDS) -> int:
        return min(self.pick(smoke, quick, paper), self._most_seeds)

    def simulate(self, system: str, samples: int, dt: float, **options: Any) -> Dataset:
        return self._once([system, samples, dt, options], lambda: self.service.simulate(system, samples, dt, **options))

    def train(self, data: Dataset, candidate: Record, seeds: int = 1, **plan: Any) -> list[Model]:
        """One model from each seed. The trainings run side by side."""

        def trained() -> list[Model]:
            start = self.service.start_training
            jobs = [start(_MODEL, data, candidates=[candidate], seed=seed, **plan) for seed in range(seeds)]
            return [job.see_through() for job in jobs]

        return self._once([data.id, candidate, seeds, plan], trained)

    def search(self, data: Dataset, *, shared: bool = False, stand_in: str = "linear", **plan: Any) -> Model:
        """The winner of the default search. At the smoke size a model of one family stands in for it."""
        if self.size == "smoke":
            return self.train(data, {"family": stand_in, "shared": shared}, **plan)[0]
        plan |= {"shared": shared}
        return self._once([data.id, plan], lambda: self.service.train(_MODEL, data, **plan))

    def _once(self, request: list[Any], make: Callable[[], T]) -> T:
        key = json.dumps(request, sort_keys=True)
        if key not in self._made:
            self._made[key] = make()
        made: T = self._made[key]
        return made


def report(model: Model, data: Dataset, **options: Any) -> Report:
    """One-step errors, and of a report's costlier parts only those that are asked for."""
    least: Record = {"leads": [1], "regions": [], "climate_steps": 0, "freeze": []}
    return model.report(data, **least | options)


def mae(found: Report, region: str = "all") -> float:
    """At the first lead."""
    return float(found.to_pandas().loc[region]["mae"].iloc[0])


def described(label: str, model: Model) -> Record:
    """How a row of results begins."""
    return {"model": label, "seed": int(model.leaderboard()["seed"].iloc[0]), "spec": model.info["spec"]}
