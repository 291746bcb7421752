import numpy as np
import pandas as pd

SIGNAL = np.random.default_rng(0).standard_normal(3000)
DAYS = pd.date_range("2004-02-10", periods=30)


def stamped(times, name="time"):
    return f"{name};x\n" + "".join(f"{time};{x}\n" for time, x in zip(times, SIGNAL, strict=False))
