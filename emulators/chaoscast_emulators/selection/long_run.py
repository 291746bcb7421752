"""Whether a model, left to run, stays finite and keeps the data's climate."""

from dataclasses import replace

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.metrics.density import density_rmse, has_repeated_points
from chaoscast_emulators.selection.plan import Plan
from chaoscast_emulators.selection.scorecard import LongRun
from chaoscast_emulators.transforms.scaling import moments

_MEMBERS, _MOST_SITES = 4, 128
_WORK, _FEWEST_STEPS, _MOST_STEPS = 1e9, 2000, 100_000  # a check takes about a tenth of a second
_MOST_VALUES = 20_000_000
_ESCAPED = 100.0  # times the data's farthest value
_LEVELS = np.linspace(0.025, 0.975, 20)
_TOLERANCE, _TREND = 0.15, 1.0
_FEWEST_INSIDE = 0.05
_SAMPLED_VALUES = 200_000


def judge(emulator: Emulator, data: Trajectories, context: int, plan: Plan, reference: Trajectories | None) -> LongRun:
    """Run from rows of `data`, under their forcing. The paper's rules get its single run of 10⁵ steps."""
    if emulator.spec.shared and data.width > _MOST_SITES:
        some = data.schema.variables[:: -(-data.width // _MOST_SITES)]
        data, reference = data.pick(some), None if reference is None else reference.pick(some)
    by_density = plan.rule not in ("skill", "one_step")
    drift = _gap(data.states[: len(data) // 2], data.states[len(data) // 2 :], data)
    # Data with a trend have no climate to keep, and the right model leaves their range in the end.
    has_climate = drift < _TREND
    affordable = np.clip(_WORK / emulator.step_cost(data.width), _FEWEST_STEPS, _MOST_STEPS)
    wanted = _MOST_STEPS if by_density else affordable if has_climate else min(affordable, _MEMBERS * len(data))
    total = int(min(wanted, _MOST_VALUES // data.width))
    run = _run(emulator, data, context, 1 if by_density else _MEMBERS, total)
    if run is None:
        return LongRun(steps=total, verdict="diverged")
    error = _gap(_where_data_have_been(run, data, plan), data.states, data) if has_climate else None
    is_sound = error is None or error <= max(_TOLERANCE, 1.5 * drift)
    found = LongRun(steps=total, verdict="sound" if is_sound else "wrong_climate", climate_error=error)
    if not by_density:
        return found
    density = density_rmse(run.states, (reference or data).states, data.schema.layout)
    return found.model_copy(update={"density_rmse": density, "repeats_points": has_repeated_points(run.states)})


def _run(emulator: Emulator, data: Trajectories, context: int, members: int, total: int) -> Trajectories | None:
    standard = emulator.standardise(data)
    possible = data.starts(max(context, emulator.spec.history_needed), 0)
    starts = possible[(np.arange(members) * len(possible)) // members]
    rows = (starts[:, None] + np.arange(total // members)) % len(data)
    carry = emulator.start(standard, starts, context)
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


def _gap(first: Floats, second: Floats, data: Trajectories) -> float:
    """The mean distance between the quantiles of two sets of states, in the data's standard deviations."""
    axis = None if data.schema.layout == "ring" else 0
    first, second, whole = (states[:: 1 + states.size // _SAMPLED_VALUES] for states in (first, second, data.states))
    gaps = np.quantile(first, _LEVELS, axis=axis) - np.quantile(second, _LEVELS, axis=axis)
    return float(np.mean(np.abs(gaps) / moments(whole.reshape(-1, 1) if axis is None else whole)[1]))


def _where_data_have_been(run: Trajectories, data: Trajectories, plan: Plan) -> Floats:
    """Fragments may cover only part of the attractor. The right model then leaves them, and must not lose for it."""
    if len(data.lengths) <= plan.lead:
        return run.states
    inside = ((data.states.min(axis=0) <= run.states) & (run.states <= data.states.max(axis=0))).all(axis=1)
    columns = set(data.schema.columns)
    for region in plan.exclude:
        if (region.box and columns.issuperset(region.box)) or (region.spectrum and data.schema.layout == "ring"):
            inside &= ~region.holds(run, (data.states.mean(), data.states.std()))
    return run.states[inside] if inside.mean() > _FEWEST_INSIDE else run.states
