"""A network as its users would otherwise run it: in a loop over torch, or over ONNX Runtime."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
import torch
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from chaoscast_emulators.base import Singles
from chaoscast_emulators.training.network import Network

Loop = Callable[[Singles, int], NDArray[Any]]
"""From states (member, variable) and a count of steps to (member, step, variable)."""


def torch_module(network: Network) -> torch.nn.Sequential:
    modules: list[torch.nn.Module] = []
    for weights, bias in (*network.hidden, network.readout):
        taps, inputs, units = weights.shape
        layer = (
            torch.nn.Conv1d(inputs, units, taps, padding=taps // 2, padding_mode="circular")
            if network.ring
            else torch.nn.Linear(inputs, units)
        )
        layer.load_state_dict({"weight": torch.tensor(weights.T).view_as(layer.weight), "bias": torch.tensor(bias)})
        modules += [layer, {"relu": torch.nn.ReLU, "silu": torch.nn.SiLU}[network.activation]()]
    return torch.nn.Sequential(*modules[:-1])


def torch_loop(network: Network) -> Loop:
    module = torch_module(network)

    @torch.inference_mode()
    def loop(start: Singles, steps: int) -> NDArray[Any]:
        state, states = torch.tensor(start[:, None] if network.ring else start), []
        for _ in range(steps):
            state = module(state) + state if network.increments else module(state)
            states.append(state)
        return torch.stack(states, dim=1).reshape(len(start), steps, -1).numpy()

    return loop


def onnx_loop(network: Network, members: int, variables: int) -> Loop:
    shape = (members, 1, variables) if network.ring else (members, variables)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(_onnx_model(network, shape), options, ["CPUExecutionProvider"])

    def loop(start: Singles, steps: int) -> NDArray[Any]:
        state, states = start.reshape(shape), []
        for _ in range(steps):
            (state,) = session.run(None, {"state": state})
            states.append(state)
        return np.stack(states, axis=1).reshape(members, steps, -1)

    return loop


def _onnx_model(network: Network, shape: tuple[int, ...]) -> bytes:
    nodes, constants = [], []

    def constant(array: NDArray[Any]) -> str:
        constants.append(numpy_helper.from_array(array, f"constant{len(constants)}"))
        return str(constants[-1].name)

    def node(operation: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operation, inputs, [f"value{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    value = "state"
    for index, layer in enumerate((*network.hidden, network.readout)):
        weights, bias = (part.astype(np.float32) for part in layer)
        if index:
            value = node("Relu", value) if network.activation == "relu" else node("Mul", value, node("Sigmoid", value))
        if network.ring:
            reach = len(weights) // 2
            value = node("Pad", value, constant(np.array([0, 0, reach, 0, 0, reach])), mode="wrap")
            value = node("Conv", value, constant(weights.T), constant(bias))
        else:
            value = node("Gemm", value, constant(weights[0]), constant(bias))
    if network.increments:
        value = node("Add", value, "state")
    ends = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name in ("state", value))
    graph = helper.make_graph(nodes, "network", *ends, initializer=constants)
    return bytes(helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 19)]).SerializeToString())
