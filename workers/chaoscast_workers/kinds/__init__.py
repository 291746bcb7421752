"""The table of job kinds. Each does its work and ends its attempt."""

from collections.abc import Callable

from chaoscast_workers.attempt import Attempt
from chaoscast_workers.kinds import backtest, reconstruction, report, rollout, simulation, training, trial, upload

KINDS: dict[str, Callable[[Attempt], None]] = {
    "simulation": simulation.run,
    "upload": upload.run,
    "training": training.run,
    trial.TRIAL: trial.run,
    trial.NETWORK_TRIAL: trial.run,
    "rollout": rollout.run,
    "report": report.run,
    "reconstruction": reconstruction.run,
    "backtest": backtest.run,
}
