"""Normal draws. They are NumPy's own, in its order, and come more than twice as fast."""

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.kernels.compiler import kernel


@kernel("UniTuple(f8[:, ::1], 2)(npy_rng, i8, i8, f8[::1])", reorder=False)
def normal_draws(rng: np.random.Generator, rows: int, count: int, scales: Floats) -> tuple[Floats, Floats]:
    """For each row in turn, `count` standard draws, and then one of each of the standard deviations `scales`."""
    standard, scaled = np.empty((rows, count)), np.empty((rows, len(scales)))
    for row in range(rows):
        for column in range(count):
            standard[row, column] = rng.standard_normal()
        for column in range(len(scales)):
            scaled[row, column] = scales[column] * rng.standard_normal()
    return standard, scaled
