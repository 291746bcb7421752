"""Emulators of dynamical systems, as a plain library.

>>> outcome = train(Trajectories.of(states, dt=0.01))
>>> answer = forecast(outcome.emulator, ForecastRequest(history=states[-200:], steps=500))
"""

from chaoscast_emulators.artifact import Artifact
from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.modes import modes
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.forecast import forecast
from chaoscast_emulators.forecasting.reconstruction import reconstruct
from chaoscast_emulators.forecasting.request import ForecastRequest
from chaoscast_emulators.selection.backtest import backtest
from chaoscast_emulators.selection.in_process import train

__all__ = [
    "Artifact",
    "Emulator",
    "ForecastRequest",
    "InputError",
    "Observations",
    "Trajectories",
    "backtest",
    "forecast",
    "modes",
    "reconstruct",
    "train",
]
