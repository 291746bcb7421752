"""A rollout's numbers are those of one long forecast, however it is cut, thinned, resumed or continued."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chaoscast_emulators import InputError
from chaoscast_emulators.forecasting.request import RolloutRequest
from chaoscast_emulators.forecasting.rollout import Rollout
from tests.emulators.forecasting.models import (
    ask,
    attractor,
    chaotic,
    explosive,
    forced,
    red_noise,
    roll,
    shared,
    steps_of,
)

seeded = settings(derandomize=True, deadline=None, max_examples=12, database=None)
CASES = {
    "chaotic": lambda: (chaotic(), {"history": attractor()[1][:20]}),
    "ensemble": lambda: (chaotic(), {"history": attractor()[1][:20], "members": 3, "seed": 5}),
    "quantiles": lambda: (shared(), {"history": red_noise(9, 1, 20), "members": 4, "quantiles": [0.1, 0.5]}),
    "collapsing": lambda: (shared(), {"history": red_noise(9, 1, 3)}),
    "forced": lambda: (forced(), {"history": [[0], [1]], "forcing": {"u": {"ramp": [0, 9]}}}),
}


@pytest.mark.parametrize("name", CASES)
def test_it_equals_the_forecast_and_its_climate_is_over_every_step(name):
    emulator, fields = CASES[name]()
    answer = ask(emulator, steps=400, **fields)
    rollout, states = roll(emulator, steps=400, block_steps=33, **fields)
    stored = next(table for table in (answer.quantiles, answer.members, answer.states[None]) if table is not None)
    np.testing.assert_array_equal(states, stored)
    assert states.shape[:2] == (rollout.series, rollout.rows)
    if "members" not in fields:
        assert set(answer.warnings) <= set(rollout.summary().warnings)
    _, runs = roll(emulator, steps=400, **fields | {"quantiles": None})
    climate = rollout.summary().climate
    np.testing.assert_allclose([climate.mean, climate.std], [runs.mean((0, 1)), runs.std((0, 1))], rtol=1e-9)


@seeded
@given(st.sampled_from(sorted(CASES)), st.integers(40, 2000), st.integers(1, 700))
def test_blocks_stride_and_resuming_change_nothing(name, block_steps, stride):
    emulator, fields = CASES[name]()
    whole, states = roll(emulator, steps=3000, **fields)
    request, checkpoint, rows = RolloutRequest(steps=3000, stride=stride, **fields), None, []
    while block := next(iter(part := Rollout(emulator, request, checkpoint, block_steps=block_steps)), None):
        assert block.first == sum(piece.shape[1] for piece in rows)
        rows.append(block.states)
        checkpoint = part.checkpoint()
    np.testing.assert_array_equal(np.concatenate(rows, axis=1), states[:, stride - 1 :: stride])
    assert (part.summary(), part.progress) == (whole.summary(), 1)


@seeded
@given(st.sampled_from(["chaotic", "ensemble", "collapsing"]), st.integers(10, 2990), st.integers(1, 10))
def test_a_continued_rollout_equals_one_long_run(name, cut, stride):
    emulator, fields = CASES[name]()
    whole, states = roll(emulator, steps=3000, stride=stride, time=7, **fields)
    first, early = roll(emulator, steps=cut, stride=stride, time=7, **fields)
    first.summary()
    second, late = roll(emulator, after=first.checkpoint(), steps=3000 - cut, stride=stride)
    np.testing.assert_array_equal(np.concatenate([early, late], axis=1), states)
    assert second.summary() == whole.summary()
    assert second.start_time == 7 + stride * (early.shape[1] + 1)


def test_forcings_are_stored_on_their_rows_and_go_on_in_a_continuation():
    listed = np.random.default_rng(0).normal(size=22).tolist()
    start = {"history": [[0], [1]]}
    _, states = roll(forced(), steps=20, forcing={"u": listed}, **start)
    first = Rollout(forced(), RolloutRequest(steps=9, stride=3, forcing={"u": listed[:11]}, **start))
    assert np.concatenate([block.forcing for block in first])[:, 0].tolist() == listed[4:11:3]
    assert first.schema.dt == 1.5
    _, late = roll(forced(), after=first.checkpoint(), steps=11, forcing={"u": listed[10:]})
    np.testing.assert_array_equal(late, states[:, 9:])


@pytest.mark.parametrize("block_steps", [1, 7, None])
def test_a_run_that_diverges_ends_at_its_last_finite_step(block_steps):
    answer = ask(explosive(), [[1.0]], 100)
    rollout, states = roll(explosive(), history=[[1.0]], steps=10**9, block_steps=block_steps)
    summary = rollout.summary()
    assert summary.warnings == answer.warnings
    assert states.shape[1] == summary.steps == steps_of(answer.warnings)["diverged"] - 1
    assert summary.climate.mean == pytest.approx([states.mean()])
    with pytest.raises(InputError, match="diverged"):
        roll(explosive(), after=rollout.checkpoint(), steps=1)


def test_a_run_with_no_finite_step_has_no_climate():
    rollout, states = roll(explosive(), history=[[1e200]], steps=5)
    assert (states.shape[1], rollout.summary().climate.mean) == (0, [None])


def test_what_a_run_remembers_does_not_grow():
    sizes = [len(roll(shared(), history=red_noise(2), steps=n, stride=n)[0].checkpoint()) for n in (10**4, 10**6)]
    assert sizes[1] < 1.01 * sizes[0]


def test_refusals_name_the_cause():
    history = attractor()[1][:1]
    after = roll(chaotic(), history=history, steps=5)[0].checkpoint()
    for emulator, fields, words in [
        (chaotic(), {}, "history"),
        (chaotic(), {"history": history, "stride": 6}, "stride"),
        (chaotic(), {"history": history, "after": after}, "history"),
        (chaotic(), {"members": 2, "after": after}, "members"),
        (explosive(), {"after": after}, "version"),
    ]:
        with pytest.raises(InputError, match=words):
            roll(emulator, steps=5, **fields)
