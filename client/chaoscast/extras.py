"""The optional parts of an installation."""

from importlib.util import find_spec
from typing import Literal

from chaoscast.errors import MissingExtra

_MODULES = {
    "plot": ("matplotlib",),
    "xarray": ("netCDF4", "xarray"),
    "server": ("celery", "fastapi", "numba", "sqlalchemy", "zarr"),
}


def require(extra: Literal["plot", "xarray", "server"], purpose: str) -> None:
    """Say what to install if `extra` is missing. Nothing is imported."""
    if not all(find_spec(module) for module in _MODULES[extra]):
        raise MissingExtra(
            f"{purpose} needs the {extra} extra, which is not installed. "
            f'In a checkout of chaoscast, run: pip install ".[{extra}]"'
        )
