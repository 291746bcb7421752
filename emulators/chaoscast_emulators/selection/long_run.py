"""Whether a model, left to run, stays finite and keeps the data's climate."""

from dataclasses import replace

import numpy as np

from chaoscast_emulators.base import Flags, Floats
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.evaluation.density import density_rmse, has_repeated_points
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.selection.plan import Plan
from chaoscast_emulators.selection.scorecard import LongRun

_MEMBERS = 4
_WORK, _FEWEST_STEPS, _MOST_STEPS = 1e9, 2000, 100_000  # a check takes about a tenth of a second
_MOST_VALUES = 20_000_000
_ESCAPED = 100.0  # times the data's farthest value
_LEVELS = np.linspace(0.025, 0.975, 20)
_TOLERANCE = 0.15


def judge(emulator: Emulator, data: Trajectories, plan: Plan, reference: Trajectories | None) -> LongRun:
    """Run from rows of `data`, under their forcing. The paper's rules get its single run of 10⁵ steps."""
    by_density = plan.rule not in ("skill", "one_step")
    affordable = np.clip(_WORK / emulator.spec.step_cost(data.schema), _FEWEST_STEPS, _MOST_STEPS)
    total = int(min(_MOST_STEPS if by_density else affordable, _MOST_VALUES // data.width))
    run = _run(emulator, data, 1 if by_density else _MEMBERS, total)
    if run is None:
        return LongRun(steps=total, verdict="diverged")
    error, tolerance = _climate_error(run, data, plan)
    found = LongRun(steps=total, verdict="sound" if error <= tolerance else "wrong_climate", climate_error=error)
    if not by_density:
        return found
    density = density_rmse(run.states, (reference or data).states, data.schema.layout)
    return found.model_copy(update={"density_rmse": density, "repeats_points": has_repeated_points(run.states)})


def _run(emulator: Emulator, data: Trajectories, members: int, total: int) -> Trajectories | None:
    standard = emulator.standardise(data)
    possible = data.starts(emulator.spec.history_needed, 0)
    starts = possible[(np.arange(members) * len(possible)) // members]
    rows = (starts[:, None] + np.arange(total // members)) % len(data)
    carry = emulator.start(standard, starts, context=1)
    _, states = emulator.stepper(data.width).advance(carry, standard.forcing[rows])
    if not np.abs(states).max() <= _ESCAPED * np.abs(standard.states).max():
        return None
    return replace(
        data,
        states=emulator.scaling.restore(states).reshape(-1, data.width),
        forcing=data.forcing[rows.ravel()],
        bounds=np.arange(members + 1) * rows.shape[1],
        start_times=np.zeros(members),
    )


def _climate_error(run: Trajectories, data: Trajectories, plan: Plan) -> tuple[float, float]:
    """The mean gap between quantiles, and how large it may be, given how much the data's halves differ."""
    pooled = data.schema.layout == "ring"
    spread = data.states.std() if pooled else data.states.std(axis=0)

    def quantiles(states: Floats) -> Floats:
        thinned = states[:: 1 + states.size // 200_000]
        return np.asarray(np.quantile(thinned, _LEVELS, axis=None if pooled else 0) / spread)

    # Fragments may cover only part of the attractor. The right model then leaves them, and must not lose for it.
    partial = len(data.lengths) > plan.lead
    inside = _covered(run, data, plan) if partial else np.ones(len(run), dtype=bool)
    judged = run.states[inside] if inside.mean() > 0.05 else run.states
    halves = np.abs(np.subtract(*map(quantiles, np.array_split(data.states, 2)))).mean()
    return float(np.abs(quantiles(judged) - quantiles(data.states)).mean()), float(max(_TOLERANCE, 1.5 * halves))


def _covered(run: Trajectories, data: Trajectories, plan: Plan) -> Flags:
    inside = ((data.states.min(axis=0) <= run.states) & (run.states <= data.states.max(axis=0))).all(axis=1)
    columns = set(data.schema.variables + data.schema.forcings)
    for region in plan.exclude:
        if (region.box and columns.issuperset(region.box)) or (region.spectrum and data.schema.layout == "ring"):
            inside &= ~region.holds(run)
    return np.asarray(inside)
