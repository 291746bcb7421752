"""The NetCDF library is not safe in two threads at once, even on different files."""

import threading

NETCDF_LOCK = threading.Lock()
