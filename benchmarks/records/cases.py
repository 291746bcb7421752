"""The records, and how each is split. docs/skill.md says where the files come from."""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Case:
    unit: str
    train: pd.DataFrame
    test: pd.DataFrame
    """The rows from which histories and futures are cut."""
    origins: range
    """The first row of each forecast."""
    history: int
    steps: int
    inputs: tuple[str, ...] = ()
    season: int = 1
    """The rows in a cycle, for the peers that must be told."""
    factor: float = 1.0
    """From the file's unit to `unit`."""
    scored: tuple[str, ...] = ()

    @property
    def outputs(self):
        return [name for name in self.train if name not in self.inputs]

    def forecasts(self):
        """Each history, with its holes bridged from its own rows, and its future."""
        for origin in self.origins:
            known = self.test.iloc[:origin]
            if known.iloc[-1].notna().all():
                yield known.interpolate().tail(self.history), self.test.iloc[origin : origin + self.steps]

    def rmse(self, forecasts):
        columns = [self.outputs.index(name) for name in self.scored or self.outputs]
        truth = np.array([future[self.outputs].to_numpy(float) for _, future in self.forecasts()])
        errors = (np.asarray(forecasts) - truth)[..., columns]
        return self.factor * np.sqrt(np.mean(errors[~np.isnan(truth[..., columns])] ** 2))


def simulated(unit, train, test, history, inputs, **more):
    """One free run, from the first `history` rows of the test."""
    return Case(unit, train, test, range(history, history + 1), history, len(test) - history, inputs, **more)


def experiment(path, unit, history, factor=1e3):
    with np.load(path) as arrays:
        train, test = (pd.DataFrame(arrays[part], columns=["output", "input"]) for part in ("train", "test"))
    return simulated(unit, train, test, history, ("input",), factor=factor)


def rolled(unit, record, split, steps, every, history=400, **more):
    return Case(unit, record.iloc[:split], record, range(split, len(record) - steps + 1, every), history, steps, **more)


def by_date(path):
    table = pd.read_csv(path, index_col=0, dtype={0: str})
    return table.set_index(pd.to_datetime(table.index.astype(str)))


def until(record, year):
    return int((record.index.year <= year).sum())


def exchanger(path):
    record = pd.read_csv(path, usecols=[1, 2], header=0, names=["flow", "temperature"])
    return simulated("°C", record.iloc[:3000], record.iloc[2800:], 200, ("flow",))


def groundwater(path):
    split = until(record := by_date(path), 2016)
    return simulated("m", record.iloc[:split], record.iloc[split - 730 :], 730, tuple(record.columns.drop("head")))


def co2(path):
    return rolled("ppm", record := by_date(path), until(record, 1991), 104, 13, season=52)


def measles(path):
    counts = [float(word) for line in path.read_text().splitlines()[1:] for word in line.split()][:432]
    record = pd.DataFrame({"cases": counts}, pd.date_range("1928-01", periods=len(counts), freq="MS"))
    return rolled("cases", record, 312, 24, 1, 300, season=12)


def melbourne(path):
    return rolled("°C", record := by_date(path).asfreq("D"), until(record, 1988), 90, 7)


def transformer(path):
    record = by_date(path).head(14_400)
    first_year = record.head(8640)
    return rolled("std", (record - first_year.mean()) / first_year.std(ddof=0), 11_520, 96, 23, 720, season=24)


def pendulum(path):
    rows = pd.DataFrame(np.loadtxt(path, comments="%")[:, :6], columns=["run", "time", "a", "b", "da", "db"])
    rows = rows[rows.run == 0]
    frames = rows.set_index((rows.time * 100).round().astype(int)).drop(columns=["run", "time"])
    return rolled("rad", frames.reindex(pd.RangeIndex(frames.index[-1] + 1)), 650, 50, 5, 200, scored=("a", "b"))


RECORDS = {
    "Silverbox": ("silverbox.npz", lambda path: experiment(path, "mV", 50)),
    "Wiener-Hammerstein": ("wiener_hammerstein.npz", lambda path: experiment(path, "mV", 50)),
    "EMPS": ("emps.npz", lambda path: experiment(path, "mm", 20)),
    "F-16": ("f16.npz", lambda path: experiment(path, "as recorded", 200, 1)),
    "exchanger": ("exchanger.csv", exchanger),
    "groundwater": ("groundwater.csv", groundwater),
    "CO2": ("co2_weekly.csv", co2),
    "measles": ("measlnyc.dat", measles),
    "Melbourne": ("daily-min-temperatures.csv", melbourne),
    "ETTh1": ("ETTh1.csv", transformer),
    "pendulum": ("real_double_pend_h_1.txt", pendulum),
}


def load(name, folder):
    file, case_of = RECORDS[name]
    if (path := next(folder.rglob(file), None)) is None:
        sys.exit(f"There is no {file} below {folder}.")
    return case_of(path)
