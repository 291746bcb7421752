"""Calibration copes with any data and family, and what it stores is checked before it is believed."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chaoscast_emulators import Artifact, Emulator, InputError, Trajectories
from chaoscast_emulators.uncertainty.calibration import calibrate
from tests.emulators.forecasting.models import ask, attractor, calibrated, chaotic, forced, held_out, red_noise, roll


def reloaded(artifact):
    emulator = Emulator.from_artifact(Artifact.from_bytes(artifact.to_bytes()))
    emulator.check()
    return emulator


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    shape=st.sampled_from([(1, 8), (1, 21), (2, 9), (30, 4), (1, 200)]),
    width=st.sampled_from([1, 2, 5, 70]),
    layout=st.sampled_from(["vector", "sites", "ring"]),
    kind=st.sampled_from(["noise", "trend", "spike", "flip"]),
    forcing=st.sampled_from([None, 0.0, 1.0]),
    delays=st.integers(1, 2),
    shared=st.booleans(),
)
def test_odd_and_tiny_data_give_sound_answers(shape, width, layout, kind, forcing, delays, shared):
    rows = np.arange(np.prod(shape))[:, None]
    series = {"noise": red_noise(len(rows), 0, width), "trend": rows, "spike": rows == 1, "flip": rows % 2}[kind]
    states = (series * np.arange(1.0, width + 1)).reshape(*shape, width)
    data = Trajectories.of(states, None if forcing is None else forcing * np.sin(rows), layout=layout)
    emulator = reloaded(calibrated(data, delays=delays, shared=shared).to_artifact())
    fields = {"history": states[0, :3], "steps": 600, "members": 2, "forcing": {} if forcing is None else {"u0": 0}}
    answer = ask(emulator, **fields)
    alive = np.isfinite(answer.states)
    assert ((answer.lower <= answer.states) & (answer.states <= answer.upper) & np.isfinite(answer.upper))[alive].all()
    rollout, members = roll(emulator, **fields)
    np.testing.assert_array_equal(members, answer.members[:, : rollout.summary().steps])


@pytest.mark.parametrize(
    "spec",
    [
        {"family": "polynomial", "degree": 2},
        {"family": "esn", "units": 30, "warmup": 10},
        {"family": "local", "neighbours": 12},
        {"family": "tdm", "units": 10, "delays": 2, "tries": 3000},
    ],
    ids=lambda spec: spec["family"],
)
def test_other_families_are_covered_and_roll_out_as_they_forecast(spec):
    noisy = attractor()[0] + 0.2 * red_noise(6000, 0, 3, 0)
    emulator = calibrated(Trajectories.of(noisy[:1000]), **spec)
    starts = np.arange(1000, 5900, 50)
    for rows in emulator.spec.history_needed, 60:
        answers = [ask(emulator, noisy[start - rows : start], 10) for start in starts]
        within = [
            (a.lower <= noisy[s : s + 10]) & (noisy[s : s + 10] <= a.upper)
            for a, s in zip(answers, starts, strict=True)
        ]
        assert 0.82 < np.mean(within) < 0.99
    fields = {"history": noisy[:60], "steps": 30, "members": 2}
    np.testing.assert_array_equal(roll(emulator, block_steps=7, **fields)[1], ask(emulator, **fields).members)


def test_a_stored_model_answers_the_same_and_calibration_repeats():
    fields = {"history": attractor()[1][:20], "steps": 50, "members": 2}
    np.testing.assert_equal(vars(ask(reloaded(chaotic().to_artifact()), **fields)), vars(ask(chaotic(), **fields)))
    assert forced.__wrapped__().digest == forced().digest


def test_calibration_needs_something_held_out():
    data = Trajectories.of(attractor()[0][:100])
    with pytest.raises(InputError, match="held out"):
        calibrate(chaotic(), data, [held_out(chaotic(), data.keep(np.arange(100) == 99))])


def damaged_versions(array):
    yield array[None]
    if array.size and array.dtype.kind == "f":
        yield array * np.nan
    if array.ndim and array.size:
        yield array[..., :0]
        yield array.astype(np.float16)


@pytest.mark.filterwarnings("ignore:overflow")
def test_every_damaged_array_is_refused():
    artifact = forced().to_artifact()
    for name, array in artifact.arrays.items():
        if name.startswith("weights/"):
            continue
        rest = {key: value for key, value in artifact.arrays.items() if key != name}
        missing = [] if name.endswith("/start_error") else [rest]  # stored models may lack it
        for arrays in [*missing, *(rest | {name: damaged} for damaged in damaged_versions(array))]:
            with pytest.raises(InputError, match="damaged"):
                reloaded(Artifact(artifact.manifest, arrays))


def test_a_model_stored_without_a_start_error_kicks_every_start_alike():
    artifact = forced().to_artifact()
    arrays = {name: array for name, array in artifact.arrays.items() if not name.endswith("/start_error")}
    assert len(arrays) < len(artifact.arrays)
    assert {bands.start_error for bands in reloaded(Artifact(artifact.manifest, arrays)).trust.bands} == {0}


@pytest.mark.parametrize(
    ("name", "value"),
    [("support/lags", [0, 10**9]), ("support/lags", [-5, 0]), ("climate/window", 10**12), ("support/ring", True)],
)
def test_values_that_would_mislead_a_kernel_are_refused(name, value):
    artifact = forced().to_artifact()
    with pytest.raises(InputError, match="damaged"):
        reloaded(Artifact(artifact.manifest, artifact.arrays | {f"trust/{name}": np.array(value)}))
