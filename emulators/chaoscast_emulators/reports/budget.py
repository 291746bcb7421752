"""How much a report computes when it is not told. Sizes follow from counts, not clocks, so that reports repeat."""

from dataclasses import dataclass
from typing import Self

from chaoscast_emulators.forecasting.emulator import Emulator

MOST_RUN_VALUES = 20_000_000
_ALLOWANCE = 1_000_000_000  # multiplications: a few tenths of a second
_HANDLING = 100  # what moving one value of one step about costs, in multiplications
_FEWEST_STARTS = 30


def history_rows(emulator: Emulator, history: int | None) -> int:
    """How many rows a forecast's state is made from."""
    used = emulator.spec.lookback
    return max(emulator.spec.history_needed, min(history or used, used))


@dataclass(frozen=True)
class Budget:
    """Costs in multiplications, for one member."""

    step: int
    start: int
    width: int

    @classmethod
    def of(cls, emulator: Emulator, width: int, history: int | None) -> Self:
        step = emulator.step_cost(width) + _HANDLING * width
        return cls(step, step * (history_rows(emulator, history) - emulator.spec.history_needed), width)

    def forecast(self, lead: int) -> int:
        return self.start + self.step * lead

    def forecasts(self, starts: dict[int, int]) -> int:
        """For so many starts at each rising lead. A forecast passes the shorter leads on its way."""
        fewer = [*starts.values(), 0][1:]
        return sum(
            (most - rest) * self.forecast(lead) for (lead, most), rest in zip(starts.items(), fewer, strict=True)
        )

    def starts(self, lead: int) -> int:
        """The first step gets more than the rest, because the error map is made of it."""
        return max(_FEWEST_STARTS, _ALLOWANCE * (10 if lead == 1 else 1) // self.forecast(lead))

    def band_starts(self, lead: int, runs: int) -> int:
        return min(1000, max(_FEWEST_STARTS, self.starts(lead) // runs))

    def neuron_starts(self, passes: int) -> int:
        return min(4000, max(_FEWEST_STARTS, self.starts(1) // passes))

    def newton_starts(self, steps: int) -> int:
        """For a search for fixed points that takes so many steps from each start."""
        return _ALLOWANCE // (steps * self.step + self.start)

    def affords(self, lead: int) -> bool:
        return lead == 1 or _FEWEST_STARTS * self.step * lead <= 10 * _ALLOWANCE

    @property
    def run_steps(self) -> int:
        return min(100_000, max(500, 5 * _ALLOWANCE // self.step), MOST_RUN_VALUES // self.width)
