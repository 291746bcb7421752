"""Files in. Each format's reader gives a `Table`, and one place turns that into `Trajectories`."""

from chaoscast_emulators.data.readers.options import ReadOptions

__all__ = ["ReadOptions"]
