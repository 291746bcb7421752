"""Kuramoto oscillators: a joint machine against shared ones that saw 10, 4 and 1 of 20 (their figures 2 and 3)."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from chaoscast import Dataset
from studies import drawing
from studies.feng.sites import Trial, machine, named
from studies.lab import SEARCH, Lab, Record

PAPERS_BOUNDS = {"mu": 0.03, "nu": 0.45, "beta": 0.05, "b": 40}
SEGMENT = 500


def measure(lab: Lab) -> Record:
    bounds = PAPERS_BOUNDS if lab.size == "paper" else PAPERS_BOUNDS | {"mu": 0.1}  # for a fifth of the units
    joint = machine(lab, 200, 200, bounds)
    shared = machine(lab, 200, 200, bounds | {"nu": 1.4}) | {"shared": True}  # for a tenth of the inputs
    rows = []
    spectra: Record = {}
    for draw in range(lab.seeds(4)):
        data, trial = _runs(lab, {"K": 0.3, "frequency_seed": draw})
        found = _compare(lab, data, trial, joint, shared)
        if lab.size != "smoke":
            linear = {"family": "linear", "shared": True, "delays": 200, "ridge": 0.01}
            found += [trial.score("linear, 10", *lab.train(data, linear, variables=data.variables[:10]))]
        found += [trial.score(SEARCH, lab.search(data, shared=True, variables=data.variables[:10]))]
        for coupling in (0, 0.1)[: lab.pick(1, 2, 2)]:
            data, trial = _runs(lab, {"K": coupling, "frequency_seed": draw})
            found += [trial.score(f"shared, 1, K = {coupling}", *lab.train(data, shared, variables=named(data, [1])))]
            spectra.setdefault(f"K = {coupling}", _spectrum(data))
        rows += [row | {"draw": draw} for row in found]
    return {
        "rows": rows,
        "spectra": spectra,
        "papers_settings": _papers_settings(lab),
        "hundred": _hundred(lab, shared),
    }


def _runs(lab: Lab, parameters: Record, dt: float = 1, history: int = 200) -> tuple[Dataset, Trial]:
    samples = lab.pick(600, 4000, 20_000) + history
    data, test = (lab.simulate("kuramoto", samples, dt, parameters=parameters, seed=seed) for seed in (0, 1))
    return data, Trial(test, history, steps=round(50 / dt), starts=lab.pick(2, 20 if dt == 1 else 3, 100))


def _compare(lab: Lab, data: Dataset, trial: Trial, joint: Record, shared: Record) -> list[Record]:
    rows = [trial.score("joint, 10", *lab.train(data, joint, variables=data.variables[:10]))]
    for count in lab.pick([10], [10, 4, 1], [10, 4, 1]):
        rows += [trial.score(f"shared, {count}", *lab.train(data, shared, variables=data.variables[:count]))]
    return rows


def _papers_settings(lab: Lab) -> list[Record]:
    """Its coupling locks the phases, so that every oscillator has the same frequency."""
    joint = machine(lab, 2000, 100, PAPERS_BOUNDS)
    data, trial = _runs(lab, {"K": 0.8}, dt=0.1, history=joint["delays"])
    return _compare(lab, data, trial, joint, joint | {"shared": True})


def _hundred(lab: Lab, shared: Record) -> list[Record]:
    """Ten evenly spaced oscillators have ten frequencies on the line, and only five on the sine."""
    curves = {"line": np.linspace(0.4, 0.6, 100), "sine": 0.5 + 0.1 * np.sin(2 * np.pi * np.arange(100) / 100)}
    rows = []
    for curve in list(curves)[: lab.pick(1, 2, 2)]:
        data, trial = _runs(lab, {"K": 0.05, "frequencies": curves[curve].tolist()})
        models = lab.train(data, shared, lab.seeds(), variables=data.variables[::10])
        rows += [trial.score("shared, 10", model) | {"frequencies": curve} for model in models]
    return rows


def _spectrum(data: Dataset) -> list[float]:
    """The first oscillator's power, by Welch's method."""
    series = data.to_numpy()[:, 0]
    segments = np.lib.stride_tricks.sliding_window_view(series, SEGMENT)[:: SEGMENT // 2]
    return list((np.abs(np.fft.rfft(segments * np.hanning(SEGMENT))) ** 2).mean(axis=0))


def draw(numbers: Record) -> Figure:
    figure, axes = drawing.panels(3, 3, height_ratios=[1.3, 1, 1])
    settings = {"K = 0.3, 200 delays of 1": numbers["rows"], "K = 0.8, 2,000 delays of 0.1": numbers["papers_settings"]}
    for (title, rows), panel in zip(settings.items(), axes[0], strict=False):
        table = pd.DataFrame(rows)
        drawing.dots(panel, table["model"], table[["seen", "unseen"]])
        panel.set(xlabel="RMS error over 50 time units", xlim=(0, None))
        panel.set_title(title, fontsize=10)
    axes[0, 1].legend()
    for label, power in numbers["spectra"].items():
        axes[0, 2].semilogy(2 * np.pi * np.fft.rfftfreq(SEGMENT), power, label=label)
    axes[0, 2].set(xlim=(0, 1.2), ylim=(1e-6, None), xlabel="angular frequency", ylabel="power of oscillator 1")
    axes[0, 2].legend()
    joint, shared = numbers["rows"][:2]
    drawing.space_time(axes[1, 0], joint["truth"], "20 oscillators", (-1.5, 1.5))
    for row, panel in zip((joint, shared), axes[1, 1:], strict=True):
        drawing.space_time(panel, np.subtract(row["forecast"], row["truth"]), f"error of {row['model']}", (-1.5, 1.5))
    truth, forecast = (np.array(numbers["hundred"][0][part]) for part in ("truth", "forecast"))
    images = {"100 oscillators": truth, "forecast, learnt from 10": forecast, "error": forecast - truth}
    for (title, states), panel in zip(images.items(), axes[2], strict=True):
        drawing.space_time(panel, states, title, (-1.5, 1.5))
    return figure
