"""Where networks train: on the CPU, or on the GPU that `CHAOSCAST_DEVICE` names, with the CPU to fall back on."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from chaoscast_emulators.base import InputError

Result = TypeVar("Result")

DEVICE_PATTERN = r"^(cpu|cuda(:[0-9]+)?)$"
_NOTES: ContextVar[list[str]] = ContextVar("device_notes")
_log = logging.getLogger(__name__)


@contextmanager
def device_notes(notes: list[str]) -> Iterator[None]:
    """The list gains a note if a training in the block falls back to the CPU. While it has one, no GPU is tried."""
    token = _NOTES.set(notes)
    try:
        yield
    finally:
        _NOTES.reset(token)


def on_device(train: Callable[[str], Result]) -> Result:
    """Call `train` with the device's name. If it fails on a GPU, it is called again for the CPU, to start afresh."""
    device, notes = os.environ.get("CHAOSCAST_DEVICE") or "cpu", _NOTES.get([])
    if not re.fullmatch(DEVICE_PATTERN, device):
        raise InputError("CHAOSCAST_DEVICE: it must be cpu, cuda, or a GPU's number such as cuda:1.")
    if device != "cpu" and not notes:
        import torch

        try:
            with _deterministic():
                return train(device)
        except (RuntimeError, AssertionError) as error:  # a build of torch without CUDA raises the second
            fault = "ran out of memory" if isinstance(error, torch.OutOfMemoryError) else "could not be used"
            notes.append(f"The GPU ({device}) {fault}, so a network was trained on the CPU.")
            _log.warning("%s %s", notes[0], str(error).partition("\n")[0])
    return train("cpu")


@contextmanager
def _deterministic() -> Iterator[None]:
    """On CUDA, the gradient of a convolution's `index_select` is otherwise summed in an order that varies."""
    import torch

    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # which some versions of torch require in this mode
    mode = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("error")
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(mode)
