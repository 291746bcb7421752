"""The statistics of a long run beside the data's, also as a function of a constant forcing."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from chaoscast_emulators.base import Flags, Floats, Integers, NamedArrays, Progress, ignore_progress
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.metrics.density import density_rmse, has_repeated_points
from chaoscast_emulators.metrics.lyapunov import data_exponent, kaplan_yorke
from chaoscast_emulators.metrics.spectra import second_order, segment_length
from chaoscast_emulators.reports.context import Context
from chaoscast_emulators.reports.equilibria import equilibria
from chaoscast_emulators.reports.error_map import bin_edges, plane_points
from chaoscast_emulators.reports.findings import (
    ClimateByForcing,
    ClimateComparison,
    Statistics,
    SweepRow,
    curves,
    number,
    numbers,
)
from chaoscast_emulators.reports.locating import coordinate_values, rows_inside, training_as_fed
from chaoscast_emulators.reports.long_runs import Leg, as_trajectories, climate_legs, first_start
from chaoscast_emulators.reports.request import Sweep

_MOST_EXPONENTS, _MOST_PEAKS, _SAMPLES_A_PEAK = 40, 50, 8
_MOST_CURVES, _DENSITY_BINS, _MOST_POINTS, _MOST_COMPARED = 8, 50, 20_000, 2_000_000
_MOST_POOLED = 1000  # of a grid's cells; their neighbours tell much the same


def climate(context: Context, steps: int, progress: Progress) -> tuple[ClimateComparison, NamedArrays]:
    """The findings, and the points of both attractors for their figure."""
    legs, compared = climate_legs(context, steps)
    data = context.data if compared.all() else context.data.keep(compared)
    runs = [leg.states(progress if len(legs) == 1 else ignore_progress) for leg in legs]
    run = as_trajectories(legs, runs)
    cut_short = [len(made) for leg, made in zip(legs, runs, strict=True) if len(made) < len(leg)]
    length = min(segment_length(side) for side in ([data] if cut_short else [data, run]))
    edges = {name: _density_edges(data, run, columns) for name, columns in _curve_columns(data).items()}
    areas = [
        (region, part) for region, part in zip(context.regions, context.parts[1:], strict=True) if not region.is_spatial
    ]

    observed = _statistics(
        data, edges, length, _data_exponent(context, data), {part.name: part.rows[compared] for _, part in areas}
    )
    spectrum, complete = (np.empty(0), False) if cut_short else legs[0].exponents(steps, _MOST_EXPONENTS)
    modelled = None
    if len(run):
        inside = {region.name: rows_inside(context, region, run) for region, _ in areas}
        largest = None if cut_short else _largest(legs[0].exponents(steps, 1)[0])
        modelled = _statistics(run, edges, length, largest, inside)
    findings = ClimateComparison(
        steps=sum(map(len, legs)),
        diverged_at=min(cut_short) + 1 if cut_short else None,
        density_rmse=None if cut_short else number(density_rmse(run.states, data.states, data.schema.domain.periodic)),
        repeated_points=has_repeated_points(runs[0][-_MOST_COMPARED // data.width :]),
        curves=list(edges),
        density_edges=[side.tolist() for side in edges.values()],
        frequencies=np.fft.rfftfreq(length, data.schema.dt).tolist(),
        data=observed,
        model=modelled,
        lyapunov_spectrum=spectrum.tolist(),
        dimension=kaplan_yorke(spectrum, complete),
        fixed_points=equilibria(context, context.data.forcing.mean(axis=0)),
    )
    return findings, _attractors(context, {"data": data, "model": run, "training": training_as_fed(context)})


def _largest(exponents: Floats) -> float | None:
    return float(exponents[0]) if len(exponents) else None


def _peaks(series: Floats) -> Floats:
    """The last few local maxima, each refined by a parabola; of a run that has none, its end."""
    before, middle, after = series[:-2], series[1:-1], series[2:]
    at = np.flatnonzero((middle > before) & (middle >= after))[-_MOST_PEAKS:]
    rise, fall = middle[at] - before[at], middle[at] - after[at]
    # The values of a map are points of its orbit, with nothing between them.
    smooth = len(series) > _SAMPLES_A_PEAK * ((middle > before) & (middle >= after)).sum()
    return np.asarray(middle[at] + smooth * (rise - fall) ** 2 / (8 * (rise + fall))) if len(at) else series[-1:]


def _data_exponent(context: Context, data: Trajectories) -> float | None:
    """The data's largest Lyapunov exponent. There is none under a varying forcing, which also parts close states."""
    if np.ptp(data.forcing, axis=0).any():
        return None
    standard = context.scaling.apply(data)
    per_step = data_exponent(replace(standard, states=standard.states[:, :: 1 + data.width // _MOST_POOLED]))
    return None if per_step is None else per_step / data.schema.dt


def _curve_columns(data: Trajectories) -> dict[str, Integers]:
    """Sites that are alike, or too many to show, are pooled."""
    domain = data.schema.domain
    if domain.gridded:
        quantities = islice(data.schema.quantities.items(), _MOST_CURVES)
        return {name: np.arange(at.start, at.stop, 1 + (at.stop - at.start) // _MOST_POOLED) for name, at in quantities}
    if domain.pooled or (domain.has_sites and data.width > _MOST_CURVES):
        return {"all sites": np.arange(data.width)}
    return {name: np.array([column]) for column, name in enumerate(data.schema.variables[:_MOST_CURVES])}


def _density_edges(data: Trajectories, run: Trajectories, columns: Integers) -> Floats:
    """Over the data, and over the run as far as leaves the data a third of the bins."""
    low, high = data.states.min(axis=0)[columns].min(), data.states.max(axis=0)[columns].max()
    reached = run.states.min(axis=0, initial=high)[columns].min(), run.states.max(axis=0, initial=low)[columns].max()
    return bin_edges(np.array([low, high, *np.clip(reached, 2 * low - high, 2 * high - low)]), _DENSITY_BINS)


def _statistics(
    run: Trajectories, edges: dict[str, Floats], length: int, exponent: float | None, inside: Mapping[str, Flags | None]
) -> Statistics:
    groups = list(_curve_columns(run).values())
    autocorrelation, spectrum = zip(*(second_order(run, columns, length) for columns in groups), strict=True)
    density = [
        sum(np.histogram(run.states[:, column], side)[0] for column in columns)
        / (len(run) * len(columns) * np.diff(side))
        for columns, side in zip(groups, edges.values(), strict=True)
    ]
    return Statistics(
        samples=len(run),
        mean=numbers(run.states.mean(axis=0)),
        std=numbers(run.states.std(axis=0)),
        lyapunov=exponent,
        time_in_region={name: None if rows is None else float(rows.mean()) for name, rows in inside.items()},
        density=curves(np.array(density)),
        autocorrelation=curves(np.array(autocorrelation)),
        spectrum=curves(np.array(spectrum)),
    )


def _attractors(context: Context, runs: dict[str, Trajectories | None]) -> NamedArrays:
    """Each run that has the plane's coordinates, as (point, 2), drawn from all of its length."""
    points: NamedArrays = {}
    for name, run in runs.items():
        if run is not None and (plane := plane_points(context, run)) is not None:
            chosen = np.random.default_rng(0).permutation(len(run))[:_MOST_POINTS]
            points[name] = np.stack([values[chosen] for values in plane], axis=1)
    return points


def climate_by_forcing(context: Context, sweep: Sweep, steps: int, progress: Progress) -> ClimateByForcing:
    data, column = context.data, context.emulator.schema.forcings.index(sweep.forcing)
    start, spin_up = first_start(context, int(data.lengths.argmax())), steps // 10
    values, rows = np.unique(sweep.values), []
    # A row of the data speaks for a value that is much nearer to its forcing than the next value is.
    tolerance = np.diff(values).min() / 4 if len(values) > 1 else 0.01 * abs(values[0])
    for value in values:
        forcing = data.forcing.mean(axis=0)
        forcing[column] = value
        leg = Leg.under(context, start, forcing, spin_up + steps)
        states, near = leg.states(), data.states[np.abs(data.forcing[:, column] - value) <= tolerance]
        whole = len(states) == len(leg)
        rows.append(
            SweepRow(
                value=value,
                diverged_at=None if whole else len(states) + 1,
                mean=numbers(states[spin_up:].mean(axis=0)) if whole else None,
                std=numbers(states[spin_up:].std(axis=0)) if whole else None,
                lyapunov=_largest(leg.exponents(len(leg) // 4, 1)[0]) if whole else None,
                peaks=curves(_peaks(states[spin_up:, 0])[None])[0] if whole else [],
                fixed_points=equilibria(context, forcing),
                data_samples=len(near),
                data_mean=numbers(near.mean(axis=0)) if len(near) > 1 else None,
                data_std=numbers(near.std(axis=0)) if len(near) > 1 else None,
            )
        )
        progress(len(rows) / len(values))
    training = training_as_fed(context)
    trained = None if training is None else coordinate_values(context, training, data.schema.forcings[column])
    trained_range = None if trained is None else (trained.min(), trained.max())
    return ClimateByForcing(forcing=sweep.forcing, steps=steps, trained_range=trained_range, rows=rows)
