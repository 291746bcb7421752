"""The few types that every part of the library speaks."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
NamedArrays: TypeAlias = dict[str, NDArray[Any]]

Law: TypeAlias = Literal["none", "approximate", "exact"]
"""Whether a few terms leave much of the motion unexplained, little of it, or nothing but noise and rounding."""
LAWS: tuple[Law, ...] = get_args(Law)

Progress: TypeAlias = Callable[[float], None]
"""Told the share of the work that is done, from 0 to 1. It must be cheap to call often."""


def ignore_progress(share: float) -> None:
    """The `Progress` of a caller who is not watching."""


def stage(progress: Progress, first: float, last: float) -> Progress:
    """The `Progress` of a stage that takes the whole from `first` to `last`."""
    return lambda share: progress(first + (last - first) * share)


class InputError(ValueError):
    """The request or the data are at fault. The message is a sentence for the user, and names the cause."""


class Strict(BaseModel):
    """A frozen record that refuses unknown fields, NaN and infinity."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)
