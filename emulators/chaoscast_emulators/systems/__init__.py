"""Known dynamical systems, and simulations of them."""

from chaoscast_emulators.systems.request import Simulation
from chaoscast_emulators.systems.simulator import simulate
from chaoscast_emulators.systems.table import SYSTEMS, SystemDescription, describe_systems

__all__ = ["SYSTEMS", "Simulation", "SystemDescription", "describe_systems", "simulate"]
