"""Running a driven plant, from the state that a Kalman filter finds in the history."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from chaoscast_emulators.assimilation.noise import MEMORY
from chaoscast_emulators.base import Floats
from chaoscast_emulators.kernels.state_space import filter_plant, run_plant
from chaoscast_emulators.kernels.stepper import NO_NOISE


@dataclass(frozen=True, eq=False)
class PlantStepper:
    """What the forcing does not explain is an offset on each output, which fades. The carry is the state and those."""

    readout: Floats
    units: Floats
    pace: Floats
    """For each output, 0 or, if the model gives its increments, their scale."""
    fading: Floats
    """The share of each offset that a step keeps."""
    process_noise: Floats
    """The variance that a step adds to each state, and then to each offset."""
    observation_noise: Floats

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        histories, forcing = (np.ascontiguousarray(table[:, -MEMORY:]) for table in (histories, forcing))
        order, integral = len(self.readout) - len(self.pace), self.pace > 0
        settled = self.process_noise[order:] / np.where(integral, 1, 1 - self.fading**2)
        prior = np.diag(np.append(np.ones(order), np.where(integral, self.observation_noise, settled)))
        kicks = np.diag(self.process_noise[order:])
        added = np.block([[kicks, kicks], [kicks, kicks + np.diag(self.observation_noise)]])
        noise = block_diag(np.diag(self.process_noise[:order]), added)
        carry = np.hstack([np.zeros((len(histories), order)), histories[:, 0] * integral])
        filter_plant(self.units, self.readout, self.fading, self.pace, prior, noise, carry, histories, forcing)
        return carry

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        carry, kicks = carry.copy(), NO_NOISE if noise is None else np.ascontiguousarray(noise)
        forcing = np.ascontiguousarray(forcing)
        return carry, run_plant(self.units, self.readout, self.fading, self.pace, carry, forcing, kicks)
