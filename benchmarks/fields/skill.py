"""The default search beside tuned peers. Errors are RMS, by area, in the variable's unit."""

from itertools import permutations

import numpy as np
import xarray as xr

from benchmarks.fields import peers
from chaoscast_emulators import train
from chaoscast_emulators.data.readers import ReadOptions, read
from chaoscast_emulators.data.season import harmonics, years

LEADS = 1, 3, 6
HARMONICS, LAST_ROWS = 4, 20


def load(path):
    """The file's first gridded variable. Series with no axes are its forcings."""
    with xr.open_dataset(path) as file:
        field = next(str(name) for name, each in file.data_vars.items() if each.ndim > 2)
        forcings = [str(name) for name, each in file.data_vars.items() if each.ndim == 1]
    return read(path, options=ReadOptions(variables=[field], forcings=forcings))


def roots_of(data):
    return np.sqrt(data.schema.domain.weights / data.width)


def forecasts(data, budget):
    """Trained on the first four fifths, and started from every later row."""
    cut, roots = len(data) * 4 // 5, roots_of(data)
    starts, table = np.arange(cut - 1, len(data) - max(LEADS)), data.states * roots
    cycle = np.column_stack([np.ones(len(data)), harmonics(years(data.schema, data.times()), HARMONICS)])
    anomalies = table - cycle @ np.linalg.lstsq(cycle[:cut], table[:cut], 1e-3)[0]
    rivals = {"Climatology": lambda present, lead: 0}
    rivals |= {
        name: peers.tuned(peer, anomalies[:cut], LEADS) for name, peer in (("LIM", peers.lim), ("PyDMD", peers.dmd))
    }
    found = {name: peers.errors(rival, anomalies, starts, LEADS) for name, rival in rivals.items()}
    model = train(data.window(0, cut), budget_seconds=budget).emulator
    hindcast = model.hindcast(model.standardise(data), starts, model.spec.lookback)
    misses = (np.subtract(*hindcast.at(lead)) * model.scaling.state_std * roots for lead in LEADS)
    return found | {"chaoscast": [np.sqrt(np.mean(np.sum(miss**2, axis=1))) for miss in misses]}


def scenario(source, target, budget):
    """Trained on one run, and run under the other's forcing from where they part: all rows, and the last rows' mean."""
    first, roots = max(1, int(np.argmax((source.forcing != target.forcing).any(axis=1)))), roots_of(source)
    model = train(source, budget_seconds=budget).emulator
    states, _ = model.hindcast(model.standardise(target), np.array([first - 1]), first).until(len(target) - first)
    runs = {
        "Pattern scaling": peers.pattern_scaling(source.states * roots, roots, source.forcing)(target.forcing[first:]),
        "chaoscast": model.scaling.restore(states[0]) * roots,
    }
    misses = {name: run - target.states[first:] * roots for name, run in runs.items()}
    return {
        name: [np.sqrt(np.mean(np.sum(miss**2, axis=1))), np.linalg.norm(miss[-LAST_ROWS:].mean(axis=0))]
        for name, miss in misses.items()
    }


def tables(folder, budget):
    """Each table's heading, and its rows as they are worked out."""
    records = {path.stem: load(path) for path in sorted(folder.glob("*.nc"))}
    free = {name: data for name, data in records.items() if not data.schema.forcings}
    pairs = [
        (source, target)
        for source, target in permutations(sorted(records.keys() - free.keys()), 2)
        if records[source].schema == records[target].schema and len(records[source]) == len(records[target])
    ]
    yield f"Leads {', '.join(map(str, LEADS))}", ((name, forecasts(data, budget)) for name, data in free.items())
    yield (
        f"All rows, mean of the last {LAST_ROWS}",
        ((f"{source} to {target}", scenario(records[source], records[target], budget)) for source, target in pairs),
    )
