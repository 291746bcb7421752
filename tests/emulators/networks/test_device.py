"""No GPU is needed: the CPU stands in for one, and fails as one would."""

import numpy as np
import pytest
import torch

from chaoscast_emulators import train
from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.training import adam

DATA = Trajectories.of(np.sin(0.3 * np.arange(200)[:, None] + np.arange(6) * np.pi / 3), layout="ring")
CNN = {"family": "cnn", "channels": [4], "kernel": 3, "updates": 10}


@pytest.fixture(scope="module")
def on_cpu():
    return train(DATA, candidates=[CNN])


def device_notes(outcome):
    return [note for note in outcome.summary.notes if "GPU" in note]


def pretend(monkeypatch, error=None):
    """Returns the list of whether torch was deterministic at each update on the pretended GPU."""
    monkeypatch.setenv("CHAOSCAST_DEVICE", "cuda:1")
    modes, real = [], adam.Trainee

    class Trainee(real):
        def __init__(self, *arguments, device):
            super().__init__(*arguments, device="cpu")
            self.asked = device

        def loss(self, rows):
            if self.asked == "cuda:1":
                modes.append(torch.are_deterministic_algorithms_enabled())
                if error and len(modes) > 3:
                    raise error
            return super().loss(rows)

    monkeypatch.setattr(adam, "Trainee", Trainee)
    return modes


def test_a_gpu_trains_in_torch_s_deterministic_mode_which_is_then_left(monkeypatch, on_cpu):
    modes = pretend(monkeypatch)
    assert device_notes(train(DATA, candidates=[CNN])) == device_notes(on_cpu) == []
    assert (set(modes), torch.are_deterministic_algorithms_enabled()) == ({True}, False)


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (torch.OutOfMemoryError("CUDA out of memory."), "ran out of memory"),
        (RuntimeError("CUDA error: unspecified launch failure"), "could not be used"),
    ],
)
def test_a_failure_midway_gives_the_cpu_s_model_and_one_note(monkeypatch, on_cpu, error, words):
    pretend(monkeypatch, error)
    outcome = train(DATA, candidates=[CNN, CNN])
    assert [words in note for note in device_notes(outcome)] == [True]
    assert outcome.summary.candidates[0].skill == on_cpu.summary.candidates[0].skill


def test_a_gpu_that_is_not_there_is_a_note_and_a_wrong_name_an_error(monkeypatch, on_cpu):
    monkeypatch.setenv("CHAOSCAST_DEVICE", "cuda:99")
    outcome = train(DATA, candidates=[CNN])
    assert (len(device_notes(outcome)), outcome.emulator.digest) == (1, on_cpu.emulator.digest)
    monkeypatch.setenv("CHAOSCAST_DEVICE", "gpu")
    with pytest.raises(InputError, match="CHAOSCAST_DEVICE"):
        train(DATA, candidates=[CNN])
