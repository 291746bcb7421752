"""Each takes a case, and gives its forecasts (origin, step, output), or `None` if it does not apply."""

import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from chaoscast_emulators import ForecastRequest, forecast, train
from chaoscast_emulators.data.readers import ReadOptions, read

ORDERS = 2, 5, 10, 20, 50, 100, 200
MOST_TERMS, MOST_ROWS, CHECKED_STEPS = 500, 20_000, 2000


def uploaded(case):
    with tempfile.TemporaryDirectory() as folder:
        case.train.to_csv(path := Path(folder) / "record.csv", index_label="time")
        return read(path, options=ReadOptions(forcings=case.inputs or None))


def chaoscast(case, seed):
    """The default search, told only which columns are inputs and, if it is short, the length of the history."""
    outcome = train(uploaded(case), max_history=min(case.history, 200), seed=seed)
    print(
        outcome.emulator.spec.model_dump_json(exclude_defaults=True), *outcome.summary.notes, sep="\n", file=sys.stderr
    )
    return answers(outcome.emulator, case)


def answers(emulator, case):
    found, dated = [], isinstance(case.train.index, pd.DatetimeIndex)
    for history, future in case.forecasts():
        forcing = {name: [*history[name], *future[name]] for name in case.inputs}
        time = history.index[-1].isoformat() if dated else None
        states = history[case.outputs].to_numpy()
        request = ForecastRequest(history=states, steps=len(future), forcing=forcing, time=time, trust=False)
        found.append(forecast(emulator, request).states)
    return found


def arx(case, seed):
    """Least squares with a direct term, and the order that runs the last fifth of the training rows best."""
    width, columns = len(case.outputs), [*case.outputs, *case.inputs]
    table = case.train[columns].tail(MOST_ROWS).to_numpy(float)
    cut, steps = len(table) * 4 // 5, min(case.steps, CHECKED_STEPS, len(table) // 10)
    bridged = pd.DataFrame(table).interpolate().to_numpy()

    def error(order):
        starts = np.linspace(cut, len(table) - steps, 10).astype(int)
        windows = np.array([bridged[start - order : start + steps] for start in starts])
        runs = _run_arx(_fit_arx(table[:cut], order, width), windows, order)
        return np.nan_to_num(np.mean((runs - windows[:, order:, :width]) ** 2), nan=np.inf)

    order = min((n for n in ORDERS if n <= case.history and n * len(columns) <= min(MOST_TERMS, cut / 4)), key=error)
    windows = [
        pd.concat([history.tail(order), future])[columns].to_numpy(float) for history, future in case.forecasts()
    ]
    return _run_arx(_fit_arx(table, order, width), np.array(windows), order)


def _terms(windows, width):
    """Of windows (sample, row, column) whose last row's outputs are sought."""
    return np.hstack([windows[:, :-1].reshape(len(windows), -1), windows[:, -1, width:], np.ones((len(windows), 1))])


def _fit_arx(table, order, width):
    windows = sliding_window_view(table, order + 1, axis=0).transpose(0, 2, 1)
    windows = windows[~np.isnan(windows).any(axis=(1, 2))]
    return np.linalg.lstsq(_terms(windows, width), windows[:, -1, :width])[0]


def _run_arx(weights, windows, order):
    windows, width = windows.copy(), weights.shape[1]
    with np.errstate(all="ignore"):
        for row in range(order, windows.shape[1]):
            windows[:, row, :width] = _terms(windows[:, row - order : row + 1], width) @ weights
    return windows[:, order:, :width]


def statsforecast(case, seed):
    """AutoETS for each column and origin, after an MSTL decomposition where there is a season. It takes no inputs."""
    if case.inputs:
        return None
    from statsforecast.models import MSTL, AutoETS

    model = MSTL(season_length=case.season) if case.season > 1 else AutoETS()
    return [
        np.column_stack([model.forecast(history[name].to_numpy(float), case.steps)["mean"] for name in case.outputs])
        for history, _ in case.forecasts()
    ]


def chronos(case, seed):
    """The median of Chronos-2, from the same histories. Free runs of a plant are far beyond its horizon."""
    if case.inputs:
        return None
    histories = [history.to_numpy(np.float32).T.copy() for history, _ in case.forecasts()]
    medians, _ = chronos_pipeline().predict_quantiles(histories, prediction_length=case.steps, quantile_levels=[0.5])
    return [median[..., 0].numpy().T for median in medians]


@cache
def chronos_pipeline():
    from chronos import Chronos2Pipeline

    return Chronos2Pipeline.from_pretrained("amazon/chronos-2")


FORECASTERS = {"chaoscast": chaoscast, "ARX": arx, "statsforecast": statsforecast, "Chronos-2": chronos}
