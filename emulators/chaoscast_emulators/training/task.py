"""What a family is given to fit."""

import math
import time
from dataclasses import dataclass

from chaoscast_emulators.base import Progress, ignore_progress
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.transforms.scaling import Scaling


@dataclass(frozen=True, eq=False)
class Task:
    data: Trajectories
    """In standard units. For a shared model it has one variable, and for a seasonal one two more forcings."""
    scaling: Scaling
    """How the data were standardised."""
    seed: int = 0
    deadline: float = math.inf
    """On `time.monotonic`. An iterative fit that reaches it returns the best that it has."""
    progress: Progress = ignore_progress

    @property
    def overdue(self) -> bool:
        return time.monotonic() > self.deadline
