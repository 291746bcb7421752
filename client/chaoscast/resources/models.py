"""One version of a model, and all that can be asked of it."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, Unpack, cast

import numpy as np
import pandas as pd

from chaoscast.convert import first_few, is_xarray, time_index
from chaoscast.errors import Refused
from chaoscast.grids import quantities
from chaoscast.options import BacktestOptions, EnsembleOptions, ReadOptions, ReconstructionOptions, ReportOptions, given
from chaoscast.resources.datasets import Dataset, Picture, Source
from chaoscast.resources.forecasts import TABLES, Forecast, Rollout, announce
from chaoscast.resources.jobs import Job, Session
from chaoscast.resources.leaderboard import leaderboard
from chaoscast.resources.modes import Modes
from chaoscast.resources.records import Backtest, sample_step, start_on_record
from chaoscast.resources.reports import Report, start_report
from chaoscast.resources.starts import Forcing, Moment, StartOptions, Starts
from chaoscast.transport import Record, route


class BandOptions(EnsembleOptions, total=False):
    level: float
    """How often the band is to hold the truth; 0.9 by default."""
    trust: bool
    """`False` gives the states alone, and sooner."""


class ForecastOptions(StartOptions, BandOptions, total=False):
    pass


class RolloutOptions(StartOptions, EnsembleOptions, total=False):
    stride: int
    name: str


class Model:
    """It stays the version that it was fetched as, wherever aliases move afterwards."""

    def __init__(self, session: Session, info: Record) -> None:
        self._session, self._http = session, session.http
        self.info = info
        self.name: str = info["model"]
        self.version: int = info["version"]
        self.ref = f"{self.name}@{self.version}"
        self.family: str = info["family"]
        self.variables: list[str] = info["variables"]
        self.forcings: list[str] = info["forcings"]
        self.dt: float = info["dt"]
        self.history_needed: int = info["history_needed"]
        self.equations: list[str] | None = info["equations"]
        self.formulas: list[dict[str, Any]] | None = info["formulas"]
        self.notes: list[str] = info["notes"]

    @classmethod
    def fetch(cls, session: Session, ref: str) -> Self:
        return cls(session, session.http.get(route("models", ref)))

    def __repr__(self) -> str:
        step = f"{self.dt:g} {self.info['time_unit'] or ''}".strip()
        return f"<Model {self.ref}: {self.family} of {first_few(quantities(self.info))}, dt {step}>"

    def leaderboard(self) -> pd.DataFrame:
        """The scorecard of every candidate of its training, the chosen one first, and the baselines last."""
        return leaderboard(self.info)

    def figure(self) -> Picture:
        """Its attractor beside the training data."""
        return Picture(self._http, self._route("figure"))

    def modes(self, count: int = 10, kind: str | None = None) -> Modes:
        """Its `normal` modes, with their periods and decay times, if it is linear; or else its EOFs, the kind `eof`."""
        return Modes(self._http.get(self._route("modes"), count=count, kind=kind), self.info)

    def forecast(self, history: Source, steps: int, **options: Unpack[ForecastOptions]) -> Forecast:
        """From the end of a DataFrame, xarray object, array, file or stored dataset."""
        with Starts(self._session, self.info, steps) as starts:
            body, like = _request(starts, history, steps, options)
            answer = self._http.arrays(self._route("forecast"), body)
        forecast = Forecast.of(answer, self.info, options.get("quantiles", ()), like)
        announce(forecast.warnings)
        return forecast

    def truth(self, data: Dataset, steps: int, row: int = -1) -> pd.DataFrame:
        """What the dataset holds at each step of a forecast from `row`, in the model's columns. Gaps are NaN."""
        found = self._http.get(self._route("truth"), dataset=data.id, steps=steps, row=row)
        blank = [None] * len(found["variables"])
        index = time_index(found["times"][1:], data.info, None, data.info["time_zone"])
        return pd.DataFrame([values or blank for values in found["states"][1:]], index, found["variables"], np.float64)

    def forecast_many(
        self,
        histories: Iterable[Source],
        steps: int,
        *,
        forcing: Forcing | Sequence[Forcing] | None = None,
        times: Sequence[Moment] | None = None,
        every: int | None = None,
        **options: Unpack[BandOptions],
    ) -> list[Forecast]:
        """Many forecasts in one request. `forcing` is one for all, or one for each."""
        if isinstance(histories, str | os.PathLike | Dataset | pd.DataFrame | Mapping) or is_xarray(histories):
            raise Refused("histories: give a list of them. For one, use forecast.")
        with Starts(self._session, self.info, steps) as starts:
            each = [starts.history(history, cast(StartOptions, given(every=every))) for history in histories]
            if isinstance(forcing, Sequence) and not isinstance(forcing, str):
                drives = [starts.forcing(drive) for drive in forcing]
                body = {"forcing": [drive.get("forcing", {}) for drive in drives]}
                body["forcing_from"] = [drive.get("forcing_from") for drive in drives]
            else:
                body = starts.forcing(forcing)
            body |= given(steps=steps, every=every or 1, times=None if times is None else list(times), **options)
            answer = self._http.arrays(
                self._route("forecasts"), body | {"histories": [one["history"] for one, _ in each]}
            )
        tables = {name: answer[name] for name in TABLES if name in answer}
        tables["history"] = np.split(answer["history"], np.cumsum(answer["history_rows"]))
        forecasts = [
            Forecast.of(
                one | {name: tables[name][at] for name in tables}, self.info, options.get("quantiles", ()), like
            )
            for at, (one, (_, like)) in enumerate(zip(answer["forecasts"], each, strict=True))
        ]
        # One of each kind: a thousand forecasts must not bury the output. Each keeps its own.
        announce({alert.code: alert for each in reversed(forecasts) for alert in each.warnings}.values())
        return forecasts

    def start_rollout(self, history: Source, steps: int, **options: Unpack[RolloutOptions]) -> Job[Rollout]:
        with Starts(self._session, self.info, steps) as starts:
            return self._start_rollout(_request(starts, history, steps, options)[0])

    def rollout(self, history: Source, steps: int, **options: Unpack[RolloutOptions]) -> Rollout:
        """A run of any length, of which every `stride`-th step is stored."""
        return self.start_rollout(history, steps, **options).see_through()

    def start_continuation(
        self,
        rollout: Dataset,
        steps: int,
        *,
        forcing: Mapping[str, Any] | None = None,
        stride: int | None = None,
        quantiles: Sequence[float] | None = None,
    ) -> Job[Rollout]:
        if not isinstance(forcing, Mapping | None):
            raise Refused("forcing: a continued rollout takes each under its name, as a number, a ramp or a list.")
        before = rollout.info["source"]
        stride = before.get("stride") if stride is None else stride
        quantiles = before.get("quantiles") if quantiles is None else list(quantiles) or None
        body = given(continue_from=rollout.id, steps=steps, forcing=forcing, stride=stride, quantiles=quantiles)
        return self._start_rollout(body)

    def continue_rollout(self, rollout: Dataset, steps: int, **options: Any) -> Rollout:
        """Go on where a rollout ended, with the numbers of one long run.

        It keeps the stride and the quantiles unless given others; `quantiles=[]` stores every member.
        """
        return self.start_continuation(rollout, steps, **options).see_through()

    def start_report(
        self, data: Source, *, read: ReadOptions | None = None, **options: Unpack[ReportOptions]
    ) -> Job[Report]:
        return start_report(self._session, self._route("reports"), self.info, data, read or {}, options)

    def report(self, data: Source, *, read: ReadOptions | None = None, **options: Unpack[ReportOptions]) -> Report:
        """Errors by region and lead on `data`, and the climate of a long run beside theirs."""
        return self.start_report(data, read=read, **options).see_through()

    def start_reconstruction(
        self, data: Source, *, read: ReadOptions | None = None, **options: Unpack[ReconstructionOptions]
    ) -> Job[Dataset]:
        def fetch(result: Record) -> Dataset:
            return Dataset.fetch(self._session, result["dataset"])

        path, reading = self._route("reconstructions"), {"keep_empty": True, **(read or {})}
        return start_on_record(self._session, path, self.info, data, reading, dict(options), fetch)

    def reconstruct(
        self, data: Source, *, read: ReadOptions | None = None, **options: Unpack[ReconstructionOptions]
    ) -> Dataset:
        """The same rows and times, with every state the model's best estimate, given the whole record."""
        return self.start_reconstruction(data, read=read, **options).see_through()

    def start_retraining(self, data: Source, *, read: ReadOptions | None = None, **plan: Any) -> "Job[Model]":
        def fetch(result: Record) -> Model:
            return Model.fetch(self._session, f"{result['model']}@{result['version']}")

        body, reading = {"model": self.name, **plan, "like": self.ref}, {"dt": sample_step(self.info), **(read or {})}
        return start_on_record(self._session, route("trainings"), self.info, data, reading, body, fetch, keep=True)

    def retrain(self, data: Source, *, read: ReadOptions | None = None, **plan: Any) -> "Model":
        """The next version: the same Spec, fitted to all the rows of `data`. The keywords are those of a training."""
        return self.start_retraining(data, read=read, **plan).see_through()

    def start_backtest(
        self, data: Source, *, read: ReadOptions | None = None, **options: Unpack[BacktestOptions]
    ) -> Job[Backtest]:
        reading, body = {"dt": sample_step(self.info), **(read or {})}, dict(options)
        return start_on_record(self._session, self._route("backtests"), self.info, data, reading, body, Backtest.of)

    def backtest(
        self, data: Source, *, read: ReadOptions | None = None, **options: Unpack[BacktestOptions]
    ) -> Backtest:
        """Refit its Spec at several origins in `data`, and score the forecasts of what followed each."""
        return self.start_backtest(data, read=read, **options).see_through()

    def set_alias(self, alias: str) -> None:
        """Point an alias at this version. The bare name of a model means its `champion`."""
        self._http.call("PUT", route("models", self.name, "aliases", alias), {"version": self.version})

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Save it to a file that `Client.import_model` loads into any service. It warns if that shows training data."""
        if self.info["holds_training_states"]:
            warnings.warn(f"The export of {self.ref} holds some of its training states.", stacklevel=2)
        return self._http.save(self._route("export"), path)

    def delete(self) -> None:
        """This version only."""
        self._http.send("DELETE", self._route())

    def _route(self, *segments: str) -> str:
        return route("models", self.ref, *segments)

    def _start_rollout(self, body: Record) -> Job[Rollout]:
        return self._session.start(self._route("rollouts"), body, lambda result: Rollout.of(self._session, result))


def _request(
    starts: Starts, history: Source, steps: int, options: ForecastOptions | RolloutOptions
) -> tuple[Record, Any]:
    fields, like = starts.history(history, options)
    rest = {name: value for name, value in options.items() if name not in StartOptions.__annotations__}
    return given(steps=steps, **fields, **starts.forcing(options.get("forcing")), **rest), like
