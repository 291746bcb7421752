"""Training under a slow ramp of a forcing, and testing where it is held at other values."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.axes import Axes

import chaoscast
from chaoscast import Dataset, Model
from studies import drawing
from studies.lab import SEARCH, Lab, Record, described, mae, report

VALUES = [4, 5, 6, 7, 8, 8.5, 9, 10, 12, 14]
_AT_REST = 0.1  # a standard deviation below which a run has settled on a fixed point


@dataclass(frozen=True)
class Experiment:
    system: str
    forcing: str
    dt: float
    samples: int
    test_samples: int
    ramps: Sequence[tuple[float, float]]
    values: Sequence[float]
    network: Record
    seeds: int
    starts: int | None
    climate_steps: int = 0

    def measure(self, lab: Lab) -> Record:
        """Errors are in the standard deviations of all the test runs together."""
        runs = [self._simulate(lab, value, self.test_samples, seed=1) for value in self.values]
        frames = dict(enumerate(run.to_pandas() for run in runs))
        joined = pd.concat(frames, names=["trajectory", "time"])
        test = lab.service.upload(joined, forcings=[self.forcing], layout=runs[0].info["layout"])
        # Below the paper's size, the two references get one seed, and only the first ramp is searched.
        few, searched = lab.pick(1, 1, self.seeds), self.ramps[: lab.pick(1, 1, None)]
        rows, truth = [], []
        for low, high in self.ramps:
            data = self._simulate(lab, chaoscast.ramp(low, high), self.samples)
            models = {
                "input": lab.train(data, self.network, self.seeds),
                "no input": lab.train(data, self.network, few, forcings=[]),
                SEARCH: [lab.search(data)] if (low, high) in searched else [],
            }
            for label, group in models.items():
                for model in group:
                    rows += [row | {"ramp": [low, high]} for row in self._rows(label, model, test, self.values)]
        for value, frame in zip(self.values, frames.values(), strict=True):
            states = frame[test.variables]
            truth.append({"value": value, "mean": states.mean().mean(), "std": states.std().mean()})
            if truth[-1]["std"] > _AT_REST:
                for model in lab.train(self._simulate(lab, value, self.samples), self.network, few, forcings=[]):
                    rows += [row | {"ramp": None} for row in self._rows("fixed", model, test, [value])]
        return {"forcing": self.forcing, "ramps": self.ramps, "rows": rows, "truth": truth}

    def _simulate(self, lab: Lab, forcing: float | Record, samples: int, seed: int = 0) -> Dataset:
        return lab.simulate(self.system, samples, self.dt, forcing={self.forcing: forcing}, seed=seed)

    def _rows(self, label: str, model: Model, test: Dataset, values: Sequence[float]) -> list[Record]:
        regions = [{"name": str(value), "box": {self.forcing: [value - 0.01, value + 0.01]}} for value in values]
        sweep = {"climate_steps": self.climate_steps, "sweep": {"forcing": self.forcing, "values": values}}
        sweeping = self.climate_steps and model.forcings
        found = report(model, test, regions=regions, starts=self.starts, **sweep if sweeping else {})
        rows = [described(label, model) | {"value": value, "mae": mae(found, str(value))} for value in values]
        for row, climate in zip(rows, found.info["sweep"]["rows"] if sweeping else (), strict=False):
            row |= {name: pd.Series(climate[name], dtype=float).mean() for name in ("mean", "std")}
        return rows


def draw_ramp(axes: Axes, numbers: Record, ramp: list[float], column: str, labels: Sequence[str]) -> None:
    rows = [row for label in labels for row in numbers["rows"] if row["model"] == label and row["ramp"] in (ramp, None)]
    axes.axvspan(ramp[0], ramp[1], color="0.88")
    drawing.lines(axes, pd.DataFrame(rows), "value", column)
    axes.set_xlabel(numbers["forcing"])
