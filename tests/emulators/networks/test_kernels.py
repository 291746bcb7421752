import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from chaoscast_emulators.training.network import Layer, Network
from tests.emulators.networks.reference import ACTIVATIONS, closed_loop, random_network

STEPS = 4


@st.composite
def runs(draw):
    ring, width, forcings = draw(st.booleans()), draw(st.integers(1, 13)), draw(st.integers(0, 2))
    lags = np.arange(draw(st.integers(1, 3))) * draw(st.integers(1, 2))
    outputs = 1 if ring else width
    network = random_network(
        [len(lags) * (outputs + forcings), *draw(st.lists(st.integers(1, 90), min_size=1, max_size=3)), outputs],
        draw(st.sampled_from(list(ACTIVATIONS))),
        draw(st.integers(1, 6)) if ring else 1,
        ring,
        draw(st.booleans()),
    )
    rng, members, span = np.random.default_rng(1), draw(st.sampled_from([1, 2, 5, 11, 29])), lags[-1] + 1
    shapes = (members, span, width), (members, span + STEPS, forcings), (members, STEPS, width)
    return network, lags, *(rng.normal(size=shape) for shape in shapes)


def run(network, lags, history, forcing, noise, cuts=()):
    stepper, span = network.stepper(lags), history.shape[1]
    carry, parts = stepper.start(history, forcing[:, :span]), []
    for steps in np.split(np.arange(STEPS), cuts):
        carry, states = stepper.advance(carry, forcing[:, span - 1 + steps], noise[:, steps])
        parts.append(states)
    return np.concatenate(parts, axis=1)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(runs())
def test_the_kernels_agree_with_torch(case):
    np.testing.assert_allclose(run(*case), closed_loop(*case), atol=3e-5)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(runs())
def test_a_member_depends_neither_on_its_batch_nor_on_cuts(case):
    network, lags, *arrays = case
    together = run(*case)
    for member in range(len(together)):
        alone = run(network, lags, *(array[member : member + 1] for array in arrays), cuts=(1, 3))
        np.testing.assert_array_equal(alone[0], together[member])


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_are_right_to_single_precision(name):
    identity = Layer(np.ones((1, 1, 1), np.float32), np.zeros(1, np.float32))
    x = np.concatenate([np.linspace(-30, 30, 20_001), [-1e4, -200, 200, 1e4, np.nan]]).astype(np.float32)
    found = Network((identity,), identity, name, False, False).activations(x[:, None, None])[0].ravel()
    np.testing.assert_allclose(found, ACTIVATIONS[name](torch.tensor(x).double()), rtol=3e-7, atol=3e-7)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_a_lost_member_stays_lost_and_harms_no_other(name):
    stepper = random_network([2, 20, 2], name).stepper(np.arange(1))
    carry = np.ones((7, 2))
    carry[3, 0] = np.nan
    _, states = stepper.advance(carry, np.empty((7, 3, 0)))
    assert np.isnan(states[3]).all()
    assert np.isfinite(np.delete(states, 3, axis=0)).all()


def test_the_state_keeps_steps_too_small_for_float32():
    network = random_network([1, 4, 1], increments=True)
    network.readout.weights[:], network.readout.bias[:] = 0, 1e-12
    _, states = network.stepper(np.arange(1)).advance(np.ones((1, 1)), np.empty((1, 1000, 0)))
    assert states[0, -1, 0] - 1 == pytest.approx(1e-9, rel=1e-3)
