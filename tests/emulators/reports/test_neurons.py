import numpy as np
import pytest

from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.cnn import CnnSpec
from chaoscast_emulators.families.mlp import MlpSpec
from tests.emulators.reports.cases import autoregression, relu_network, report_on

# x' = 0.9 x, from a dead neuron, one for each sign, and a faint one that feeds nothing
LAYERS = [([[[0, 1, -1, 0.1]]], [-1, 0, 0, 9]), ([[[5], [0.9], [-0.9], [0]]], [0])]
SIGNS = [{"name": "low", "box": {"x0": [None, 0]}}, {"name": "high", "box": {"x0": [0, None]}}]


def test_freezing_the_quiet_neurons_of_one_region_spoils_only_the_other():
    data = Trajectories.of(autoregression(0.9, 1000))
    model = relu_network(MlpSpec(hidden=[4], activation="relu"), data.schema, LAYERS)
    neurons = report_on(model, data, leads=[1], regions=SIGNS, freeze=[1, 9]).findings.neurons
    now, then = data.states[:-1, 0], data.states[1:, 0]
    low = now < 0

    (described,) = (layer for layer in neurons.activations if layer.region == "low")
    assert described.std == pytest.approx([0, 0, now[low].std(), 0.1 * now[low].std()], rel=1e-4)
    assert described.quantiles[2] == pytest.approx(np.quantile(-now[low], [0.05, 0.25, 0.5, 0.75, 0.95]), rel=1e-4)

    errors = {(row.region, row.frozen): row.mae * data.states.std() for row in neurons.frozen if row.quiet_in == "low"}
    assert errors["low", 1] == errors["low", 0] == pytest.approx(np.abs(0.9 * now - then)[low].mean())
    assert errors["high", 1] == pytest.approx(np.abs(then[~low]).mean())
    assert errors["low", 9] == pytest.approx(np.abs(0.9 * now[low].mean() - then[low]).mean())


@pytest.mark.parametrize(
    "spec",
    [MlpSpec(hidden=[4], activation="relu", shared=True), CnnSpec(channels=[4], kernel=1, activation="relu")],
    ids=["shared", "cnn"],
)
def test_networks_that_work_site_by_site_are_described_on_a_regions_sites(spec):
    data = Trajectories.of(autoregression(0.9, 300, width=4) + np.array([50, 50, -50, 50]), layout="ring")
    regions = [{"name": "below", "variables": ["x2"]}]
    (layer,) = report_on(relu_network(spec, data.schema, LAYERS), data, regions=regions).findings.neurons.activations
    assert layer.mean[1:3] == pytest.approx([0, -data.states[:-1, 2].mean()])
