"""The warnings that an answer carries, and their wording."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

from chaoscast_emulators.base import Strict

Code: TypeAlias = Literal["unfamiliar_state", "forcing_out_of_range", "diverged", "collapsed", "wrong_climate"]


class Alert(Strict):
    code: Code
    step: int
    """Where it begins. Step 0 is the present state."""
    detail: str


def in_order(alerts: Iterable[Alert]) -> tuple[Alert, ...]:
    return tuple(sorted(alerts, key=lambda alert: (alert.step, alert.code)))


def diverged(step: int, member: int | None = None) -> Alert:
    who = "The run" if member is None else f"Member {member} of the ensemble"
    return Alert(code="diverged", step=step, detail=f"{who} blew up, far past the range of the training data.")


def unfamiliar(step: int, site: str | None) -> Alert:
    what = "The state" if site is None else f"The state of {site}"
    return Alert(
        code="unfamiliar_state",
        step=step,
        detail=f"{what} is unlike any in the training data, so the model was never checked there.",
    )


def out_of_range(step: int, name: str, value: float, low: float, high: float) -> Alert:
    # Enough digits to tell the value from the range, even on a large offset.
    digits = next((n for n in range(4, 17) if f"{value:.{n}g}" not in (f"{low:.{n}g}", f"{high:.{n}g}")), 17)
    detail = f"{name} = {value:.{digits}g}; trained on {low:.{digits}g} to {high:.{digits}g}"
    return Alert(code="forcing_out_of_range", step=step, detail=detail)
