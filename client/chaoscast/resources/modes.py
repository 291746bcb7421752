"""A model's normal modes or EOFs."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from chaoscast.errors import Refused
from chaoscast.extras import require
from chaoscast.grids import new_figure, to_map
from chaoscast.transport import Record

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure


class Modes:
    """Normal modes come with the slowest to decay first, and EOFs with the largest. What does not apply is NaN."""

    def __init__(self, info: Record, model: Record) -> None:
        self.info, self._model = info, model
        self.kind: str = info["kind"]
        self.patterns, self.quadratures = (
            np.reshape(info[name], (-1, len(model["variables"]))) for name in ("patterns", "quadratures")
        )
        self.periods, self.decay_times, self.variance_shares = (
            np.array(info[name], dtype=float) for name in ("periods", "decay_times", "variance_shares")
        )

    def __repr__(self) -> str:
        return repr(self.to_pandas())

    def to_pandas(self) -> pd.DataFrame:
        """Each normal mode's period and decay time, in the unit of the model's `dt`, or each EOF's share."""
        times = {"period": self.periods, "decay_time": self.decay_times}
        columns = times if self.kind == "normal" else {"variance_share": self.variance_shares}
        return pd.DataFrame(columns, pd.RangeIndex(1, len(self.patterns) + 1, name="mode"))

    def to_xarray(self) -> "xarray.Dataset":
        """Each variable `x` on its axes, and `x_quadrature`: what the pattern is a quarter of a period later."""
        require("xarray", "to_xarray")
        from chaoscast_maps.arrays import NameClash, of_modes

        try:
            return of_modes(vars(self), self._model)
        except NameClash as error:
            raise Refused(f"{error} Use patterns and quadratures.") from None

    def plot(self, count: int = 4, variable: str | None = None) -> "Figure":
        """Maps of the first `count` modes of a gridded variable."""
        names = to_map(self._model.get("grid"), len(self._model["variables"]), [variable] if variable else None)
        if not names or min(count, len(self.patterns)) < 1:
            raise Refused("Only the modes of a gridded variable are drawn. Use to_xarray, or patterns.")
        data = self.to_xarray().isel(mode=slice(count))
        require("plot", "Plotting")
        from chaoscast_maps.figures import draw_maps, mode_maps

        return draw_maps(mode_maps(data, names[0]), new_figure)[0]
