"""The table of file formats. A new format is one file, and one line here."""

import errno
import importlib
from pathlib import Path

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.readers.options import ReadOptions
from chaoscast_emulators.data.readers.table import Allowance, Table

_READERS = {
    b"\x93NUMPY": ("npy", "NPY"),
    b"PAR1\x15": ("parquet", "Parquet"),
    b"\x89HDF": ("netcdf", "NetCDF"),
    b"CDF\x01": ("netcdf", "NetCDF"),
    b"CDF\x02": ("netcdf", "NetCDF"),
    b"MATLAB 5": ("matlab", "MATLAB"),
    b"PK\x03\x04": ("workbook", "xlsx"),
    b"": ("text", "text"),
}
_UNREAD = {
    b"\x1f\x8b": "is compressed; unpack it first",
    b"\xd0\xcf\x11\xe0": "is an old or password-protected workbook; save it as xlsx or CSV",
    b"CDF\x05": "is in NetCDF's 64-bit data format; convert it with `nccopy -k nc4`",
    b"MATLAB 7": "is a MATLAB file of version 7.3, which is HDF5; save it again with `save(name, '-v7')`",
    b"\x80": "is a pickle, which is never opened; save the data as CSV, Parquet or NPY",
}
_UNREAD_SUFFIXES = (".json", ".jsonl", ".xml", ".html", ".yaml", ".yml", ".pdf")


def read_table(path: Path, filename: str, options: ReadOptions, max_bytes: int) -> Table:
    with path.open("rb") as file:
        start = file.read(8)
    if not start:
        raise InputError("file: it is empty.")
    for signature, reason in _UNREAD.items():
        if start.startswith(signature):
            raise InputError(f"file: it {reason}.")
    if filename.lower().endswith(_UNREAD_SUFFIXES):
        raise InputError("file: this kind is not read; send CSV or other text, xlsx, Parquet, NPY, NetCDF or MATLAB.")
    module, title = next(reader for signature, reader in _READERS.items() if start.startswith(signature))
    if module not in ("text", "workbook") and (options.header is not None or options.skip or options.footer):
        raise InputError(f"header, skip, footer: they count the lines of text or a workbook, and this is {title}.")
    reader = importlib.import_module(f"{__package__}.{module}")
    try:
        table: Table = reader.read_table(path, options, Allowance(max_bytes))
    except (InputError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.EIO, errno.EMFILE, errno.ENOMEM):
            raise
        # Parsers meet damage with any kind of exception, and their words can hold the server's paths.
        raise InputError(f"file: it is damaged, cut short, or not a valid {title} file.") from error
    return table
