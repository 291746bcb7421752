"""The Python client of a chaoscast service.

service = chaoscast.Client()
model = service.train("tanks", "tanks.csv")
model.forecast("tanks.csv", steps=100).plot()
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from chaoscast.errors import (
    ChaoscastError,
    Conflict,
    JobFailed,
    MissingExtra,
    NotAuthorized,
    NotFound,
    Refused,
    TrustWarning,
    Unavailable,
)
from chaoscast.options import ramp

if TYPE_CHECKING:
    from chaoscast.client import Client
    from chaoscast.own_service import embedded
    from chaoscast.resources.datasets import Dataset
    from chaoscast.resources.forecasts import Forecast, Rollout
    from chaoscast.resources.jobs import Job
    from chaoscast.resources.models import Model
    from chaoscast.resources.modes import Modes
    from chaoscast.resources.reports import Report

__all__ = [
    "ChaoscastError",
    "Client",
    "Conflict",
    "Dataset",
    "Forecast",
    "Job",
    "JobFailed",
    "MissingExtra",
    "Model",
    "Modes",
    "NotAuthorized",
    "NotFound",
    "Refused",
    "Report",
    "Rollout",
    "TrustWarning",
    "Unavailable",
    "embedded",
    "ramp",
]

# These load on first use, so that `chaoscast --help` does not wait for pandas.
_MODULES = {
    "Client": "client",
    "Dataset": "resources.datasets",
    "Forecast": "resources.forecasts",
    "Job": "resources.jobs",
    "Model": "resources.models",
    "Modes": "resources.modes",
    "Report": "resources.reports",
    "Rollout": "resources.forecasts",
    "embedded": "own_service",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'chaoscast' has no attribute {name!r}")
        return getattr(import_module(f"chaoscast.{_MODULES[name]}"), name)
