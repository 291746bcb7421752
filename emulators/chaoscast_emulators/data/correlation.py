"""How much a series whose rows resemble their neighbours is worth."""

import numpy as np

from chaoscast_emulators.base import Floats


def effective_count(series: Floats, mean: float | None = None) -> float:
    """How many independent rows a series or a table is worth, by its autocorrelation up to the first zero.

    About a `mean` that is given, a bias that all rows share counts as dependence.
    """
    rows = len(series)
    centred = (series - (series.mean(axis=0) if mean is None else mean)).reshape(rows, -1)
    covariances = np.fft.irfft((np.abs(np.fft.rfft(centred, 2 * rows, axis=0)) ** 2).sum(axis=1))[:rows]
    if rows < 3 or covariances[0] <= 0:
        return float(rows)
    positive = covariances[1 : np.argmax(np.append(covariances, 0) <= 0)]
    return float(rows / (1 + 2 * positive.sum() / covariances[0]))
