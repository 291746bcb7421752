"""Forecasting every site with a machine that learnt from only some."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaoscast import Dataset, Model
from studies.lab import Lab, Record, described


def machine(lab: Lab, delays: int, units: int, bounds: Record) -> Record:
    """The paper's, trained by Monte Carlo. It does not say how many tries it took."""
    effort: Record = lab.pick(
        {"delays": 10, "units": 8, "tries": 3000, "windows": 200, "bounds": {}},
        {"tries": 1_000_000, "windows": 4000},
        {"units": 1000, "tries": 100_000_000, "windows": 10_000},
    )
    return {"family": "tdm", "target": "state", "delays": delays, "units": units, "bounds": bounds} | effort


def named(data: Dataset, sites: Sequence[int]) -> list[str]:
    """The paper counts sites from 1."""
    return [data.variables[site - 1] for site in sites]


@dataclass(frozen=True)
class Trial:
    """Forecasts of `steps` from `starts` rows, spread over the part of a run from `first`, which no model saw."""

    test: Dataset
    history: int
    steps: int
    starts: int
    first: int = 0

    def score(self, label: str, model: Model) -> Record:
        """The RMS error over all steps, in each site's standard deviations, and the first forecast."""
        states = self.test.to_numpy(start=self.first)
        rows = np.linspace(self.history, len(states) - self.steps, self.starts).astype(int)
        forecasts = np.array([self._forecast(model, states[row - self.history : row]) for row in rows])
        truth = states[rows[:, None] + np.arange(self.steps)]
        squares = (((forecasts - truth) / states.std(axis=0)) ** 2).mean(axis=(0, 1))
        seen = np.isin(self.test.variables, model.variables)
        return described(label, model) | {
            "seen": np.sqrt(squares[seen].mean()),
            "unseen": np.sqrt(squares[~seen].mean()),
            "by_site": np.sqrt(squares),
            "refitted": model.info["refitted"],
            "forecast": forecasts[0].round(2),
            "truth": truth[0].round(2),
        }

    def _forecast(self, model: Model, history: NDArray[Any]) -> NDArray[Any]:
        """A joint machine takes the sites in blocks as wide as the one that it learnt."""
        blocks = 1 if model.info["shared"] else history.shape[1] // len(model.variables)
        return np.hstack([model.forecast(block, self.steps).states for block in np.hsplit(history, blocks)])
