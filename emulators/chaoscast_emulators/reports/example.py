"""One forecast beside what really followed, for the figures."""

import numpy as np

from chaoscast_emulators.base import NamedArrays
from chaoscast_emulators.reports.baselines import Baselines
from chaoscast_emulators.reports.context import Context
from chaoscast_emulators.reports.long_runs import Leg

_MOST_VALUES, _MOST_ROWS = 200_000, 2000


def example(context: Context, steps: int, baselines: Baselines, mapped: list[int]) -> NamedArrays:
    """From a random start among those with most history and room: `observed` and `forecast` at `steps`, from 0.

    For maps it also gives both at the `mapped` leads, as anomalies if there are seasons.
    """
    data, starts = context.data, context.starts
    steps = min(max([steps, *mapped]), int(context.rows_after[starts].max()))
    roomy = starts[context.rows_after[starts] >= steps]
    start = int(roomy[np.minimum(data.rows_before()[roomy], context.history - 1).argmax()])
    observed = data.states[start : start + steps + 1]
    made = Leg(context, start, data.forcing[start : start + steps + 1]).states()
    forecast = np.full_like(observed, np.nan)
    forecast[0], forecast[1 : len(made) + 1] = observed[0], made
    kept = np.arange(0, steps + 1, 1 + max(steps // _MOST_ROWS, min(observed.size // _MOST_VALUES, steps // 10)))
    samples: NamedArrays = {"steps": kept, "observed": observed[kept], "forecast": forecast[kept]}
    if not mapped:
        return samples
    leads = np.array(mapped)
    usual = baselines.climatology(start + leads) if baselines.is_seasonal else 0
    return samples | {
        "map_leads": leads,
        "map_observed": observed[leads] - usual,
        "map_forecast": forecast[leads] - usual,
    }
