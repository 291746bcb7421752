"""The climate test of rollouts and of selection: a long run is watched for a collapse, or for wrong statistics."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.families.model import Model
from chaoscast_emulators.metrics.climate import STEADY_FORCING, STILL, WATCHED_SITES, likeness
from chaoscast_emulators.transforms.scaling import Scaling
from chaoscast_emulators.uncertainty.alerts import Alert
from chaoscast_emulators.uncertainty.trust import TrainingDistribution

_FIRST_WINDOWS = 16  # all of these are inspected, and then one in so many
_LONGEST_SPELL = 64  # windows whose statistics are judged together
_SAMPLES = 256  # of a window, for its statistics
_REPEATS, _LASTING = 0.995, 3  # the correlation of a cycle with itself, and the windows for which it must hold
_TOLERANCE, _CHANCE = 0.2, 4.0  # standard deviations, and standard errors
_LEAST_FAMILIAR = 0.01


@dataclass(eq=False)
class WatchState:
    """All that the watch remembers."""

    tail: Floats
    """The latest rows: the watched columns, then the forcings in the user's units."""
    spot: Floats
    sums: Floats
    """(3, column), over the present spell: how many samples counted, their sum, and the sum of their squares."""
    still: int = 0
    """For how many steps the run has been at `spot`."""
    cycling_since: int = 0
    """The step from which every inspection has found a cycle, or 0."""
    spell_began: int = 0
    spell_windows: int = 0
    spell_length: int = 1

    @classmethod
    def blank(cls, model: Model, width: int) -> Self:
        """`width` counts the columns that the training distribution watches."""
        columns = min(width, WATCHED_SITES) if model.spec.shared else width
        tail = np.empty((0, columns + len(model.schema.forcings)))
        return cls(tail, np.full(columns, np.inf), np.zeros((3, columns)))


@dataclass(frozen=True, eq=False)
class ClimateWatch:
    """Windows end at fixed steps, so its findings do not depend on how the run is cut."""

    scaling: Scaling
    seen: TrainingDistribution
    names: tuple[str, ...]
    notes: WatchState

    def feed(self, states: Floats, forcing: Floats, elapsed: int) -> list[Alert]:
        """Take the states (step, watched column) that follow step `elapsed`, and the forcing that drove them."""
        from chaoscast_emulators.kernels.running import stillness

        notes, window, found = self.notes, self.seen.climate.window, []
        while len(states):
            period = window if elapsed < _FIRST_WINDOWS * window else _FIRST_WINDOWS * window
            count = min(len(states), period - elapsed % period)
            watched = states[:count, : len(notes.spot)]
            notes.still, _ = stillness(watched, notes.spot, notes.still, STILL)
            latest = np.hstack([watched[-window:], forcing[:count][-window:]])
            notes.tail = np.concatenate([notes.tail, latest])[-window:]
            states, forcing, elapsed = states[count:], forcing[count:], elapsed + count
            if elapsed % period == 0 and self._is_comparable():
                self._note_cycle(elapsed)
                found += self._drift(elapsed)
        return found

    def at_end(self, elapsed: int) -> list[Alert]:
        """What the last rows show. The notes stay as they are, for a run that continues."""
        if not (elapsed and self._is_comparable()):
            return []
        closing = replace(self, notes=replace(deepcopy(self.notes), spell_length=0))
        closing._note_cycle(elapsed)
        return closing._collapse(elapsed) + closing._drift(elapsed)

    @property
    def _states(self) -> Floats:
        return self.notes.tail[:, : len(self.notes.spot)]

    def _is_comparable(self) -> bool:
        """Under a forcing that the data never had, or one that moves fast, any behaviour may be the right one."""
        forcing = self.notes.tail[:, len(self.notes.spot) :]
        if self.seen.forcing.excludes(forcing).any():
            return False
        return bool((self.scaling.forcing(forcing).std(axis=0) <= STEADY_FORCING).all())

    def _note_cycle(self, elapsed: int) -> None:
        notes, rows = self.notes, self.seen.climate.cycle_window
        cycling = 0 < rows <= len(notes.tail) and likeness(self._states[-rows:, :WATCHED_SITES])[0] >= _REPEATS
        notes.cycling_since = (notes.cycling_since or elapsed - rows + 1) if cycling else 0

    def _collapse(self, elapsed: int) -> list[Alert]:
        """Only the end of a run is judged: chaos too lingers near fixed points and cycles, but it leaves again."""
        climate, still, since = self.seen.climate, self.notes.still, self.notes.cycling_since
        if 0 < climate.patience <= still:
            detail = "The run has come to rest at a fixed point, which the training data never do."
            return [Alert(code="collapsed", step=elapsed - still, detail=detail)]
        if since and elapsed - since >= min(_LASTING * climate.window, elapsed // 2):
            detail = "The run has fallen into a cycle, while the training data do not repeat."
            return [Alert(code="collapsed", step=since, detail=detail)]
        return []

    def _drift(self, elapsed: int) -> list[Alert]:
        """Spells of more and more windows are judged: short ones find gross errors soon, and long ones fine errors."""
        climate, notes = self.seen.climate, self.notes
        if not len(climate.low) or len(notes.tail) < max(climate.window, 2 * self.seen.states.span):
            return []
        if notes.spell_windows == 0:
            notes.spell_began = elapsed - climate.window + 1
        samples = self._count(self._states)
        notes.spell_windows = windows = notes.spell_windows + 1
        if windows < notes.spell_length:
            return []
        detail = self._verdict(notes.sums, notes.sums[0].mean() / (samples * windows), windows)
        notes.sums[:], notes.spell_windows, notes.spell_length = 0, 0, min(2 * windows, _LONGEST_SPELL)
        return [Alert(code="wrong_climate", step=notes.spell_began, detail=detail)] if detail else []

    def _count(self, states: Floats) -> int:
        """Add a window to the sums. Data from part of an attractor say nothing of the rest, so that is left out."""
        known = self.seen.states
        every = 1 if self.seen.climate.whole else len(states) // _SAMPLES | 1
        counted = np.ones((1, 1)) if self.seen.climate.whole else known.holds(states, every)
        samples = states[known.span - 1 :: every]
        self.notes.sums += [(counted * samples**power).sum(axis=0) for power in range(3)]
        return len(samples)

    def _verdict(self, sums: Floats, share: float, windows: int) -> str | None:
        climate = self.seen.climate
        if share < _LEAST_FAMILIAR:
            return "The run has left the training data, and does not come back to them." if windows > 4 else None
        count, total, squares = sums[:, sums[0] > 0]
        moments = np.array([total / count, np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))])
        if climate.pooled:
            moments = np.average(moments, axis=1, weights=count)[:, None]
        slack = _TOLERANCE + _CHANCE * climate.scatter / np.sqrt(share * windows * climate.window)
        excess = np.maximum(climate.low - moments, moments - climate.high) - slack
        if excess.max() <= 0:
            return None
        which, column = divmod(int(excess.argmax()), excess.shape[1])
        scaling, at = self.scaling, self.seen.states.of_watched(np.arange(len(self.names)))[column]
        offset = 0 if which else scaling.state_mean[at]
        found, low, high = (
            table[which, column] * scaling.state_std[at] + offset for table in (moments, climate.low, climate.high)
        )
        what = f"{('mean', 'standard deviation')[which]} of {'the sites' if climate.pooled else self.names[at]}"
        return f"The {what} is {found:.7g} in the run, and the training data allow {low:.7g} to {high:.7g}."
