"""A filter for states too large for a covariance: the Kalman filter with one variance for every cell."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from chaoscast_emulators.base import Floats

MEMORY = 100
"""The most rows that it reads."""
_LOST = 30.0  # standard deviations


@dataclass(frozen=True, eq=False)
class Nudging:
    advance: Callable[[Floats, Floats], tuple[Floats, Floats]]
    """As `Stepper.advance`."""
    gain: float
    """The share of an innovation that it takes in, once settled; 1 takes the rows as exact."""

    def track(self, observed: Floats, forcing: Floats) -> Iterator[tuple[Floats, Floats]]:
        """The estimates and the innovations (member, variable), from the second of (member, row, variable) on."""
        state = observed[:, 0]
        for row in range(1, observed.shape[1]):
            predicted = self.advance(state, forcing[:, row - 1 : row])[0]
            innovation = observed[:, row] - predicted
            state = predicted + max(self.gain, 1 / (row + 1)) * innovation
            # After a wild row the model may diverge. The filter then starts afresh.
            lost = ~(abs(innovation).max(axis=1) < _LOST)
            state[lost], innovation[lost] = observed[lost, row], _LOST
            yield state, innovation

    def present(self, observed: Floats, forcing: Floats) -> Floats:
        """Rows older than a few times 1/gain are forgotten in any case."""
        rows = min(round(5 / self.gain), MEMORY) if self.gain < 1 else 1
        state = observed[:, -1].copy()
        for state, _ in self.track(observed[:, -rows:], forcing[:, -rows:]):  # noqa: B007
            pass
        return state
