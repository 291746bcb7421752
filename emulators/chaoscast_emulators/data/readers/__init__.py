"""Files in. Each format's reader gives a `Table`, and one place turns that into `Trajectories`."""

from pathlib import Path

from chaoscast_emulators.data.readers.options import ReadOptions
from chaoscast_emulators.data.trajectories import Trajectories

__all__ = ["ReadOptions", "read"]


def read(
    path: Path | str, filename: str | None = None, options: ReadOptions | None = None, max_bytes: int = 2**32
) -> Trajectories:
    """The time series in a local file, whose content decides the format.

    `filename` is what the user called it. A file that holds more than `max_bytes`, at 8 bytes a value, is refused.
    """
    # The formats' libraries are slow to import, and `ReadOptions` must not wait for them.
    from chaoscast_emulators.data.readers.assembly import assemble
    from chaoscast_emulators.data.readers.formats import read_table

    options = options or ReadOptions()
    options.check()
    return assemble(read_table(Path(path), filename or Path(path).name, options, max_bytes), options)
