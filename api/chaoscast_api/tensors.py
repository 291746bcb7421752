"""Forecasts in the terms of the Open Inference Protocol, with Triton's extension for binary tensors."""

import io
import math
from itertools import chain
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from starlette.responses import Response

from chaoscast_api import encoding
from chaoscast_api.decoding import parse_json
from chaoscast_api.errors import validated
from chaoscast_api.shapes.inference import InferenceRequest, InputTensor, TensorDescription, WantedOutput
from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.schema import positions
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.request import ForecastRequest

JSON_LENGTH = "Inference-Header-Content-Length"
_REQUIRED = ("history", "steps")
_EVERY_OUTPUT = [WantedOutput(name="states"), WantedOutput(name="lower"), WantedOutput(name="upper")]


def describe_inputs(emulator: Emulator) -> list[TensorDescription]:
    return [
        TensorDescription(name="history", datatype="FP64", shape=_table_shape(emulator)),
        TensorDescription(name="steps", datatype="INT64", shape=[1]),
        *(TensorDescription(name=name, datatype="FP64", shape=[-1]) for name in _forcing_tensors(emulator)),
    ]


def describe_outputs(emulator: Emulator) -> list[TensorDescription]:
    return [TensorDescription(name=each.name, datatype="FP64", shape=_table_shape(emulator)) for each in _EVERY_OUTPUT]


def read_request(content: bytes, json_length: str | None) -> tuple[InferenceRequest, dict[str, NDArray[Any]]]:
    """The request and its arrays. `json_length` says where binary tensors begin, if there are any."""
    try:
        split = len(content) if json_length is None else int(json_length)
    except ValueError:
        split = -1
    if not 0 <= split <= len(content):
        raise InputError(f"{JSON_LENGTH}: give the length in bytes of the JSON with which the body begins.")
    request = validated(InferenceRequest, parse_json(content[:split]))
    binary = io.BytesIO(content[split:])
    arrays = {tensor.name: _array(tensor, binary) for tensor in request.inputs}
    if len(arrays) < len(request.inputs):
        raise InputError("inputs: a tensor is given more than once.")
    if binary.read(1):
        raise InputError("body: it goes on after the last binary tensor.")
    return request, arrays


def as_forecast(request: InferenceRequest, arrays: dict[str, NDArray[Any]], emulator: Emulator) -> ForecastRequest:
    forcings = _forcing_tensors(emulator)
    positions(list(arrays), [*_REQUIRED, *forcings], "inputs")
    if missing := [name for name in (*_REQUIRED, *forcings) if name not in arrays]:
        raise InputError(f"inputs: the tensor {missing[0]!r} is missing.")
    fields = {
        "history": arrays["history"],
        "steps": _plain(arrays["steps"]),
        "forcing": {name: _plain(arrays[tensor]) for tensor, name in forcings.items()},
        "time": (request.parameters or {}).get("time"),
    }
    return validated(ForecastRequest, fields)


def write_response(request: InferenceRequest, fields: dict[str, Any]) -> Response:
    outputs, binary = [], []
    all_binary = (request.parameters or {}).get("binary_data_output", False)
    for wanted in request.outputs or _EVERY_OUTPUT:
        table = fields[wanted.name]
        output = {"name": wanted.name, "datatype": "FP64", "shape": table.shape}
        if (wanted.parameters or {}).get("binary_data", all_binary):
            binary.append(table.astype("<f8", copy=False).tobytes())
            outputs.append(output | {"parameters": {"binary_data_size": table.nbytes}})
        else:
            outputs.append(output | {"data": table.ravel()})
    document = {
        "model_name": fields["model"],
        "model_version": str(fields["version"]),
        **({} if request.id is None else {"id": request.id}),
        "parameters": {"trusted_steps": fields["trusted_steps"], "warnings": orjson.dumps(fields["warnings"]).decode()}
        | ({"notes": " ".join(fields["notes"])} if "notes" in fields else {}),
        "outputs": outputs,
    }
    if not binary:
        return encoding.json_response(document)
    head = b"".join(encoding.json_pieces(document))
    return Response(b"".join(chain([head], binary)), headers={JSON_LENGTH: str(len(head))}, media_type=encoding.BINARY)


def _table_shape(emulator: Emulator) -> list[int]:
    return [-1, -1 if emulator.spec.shared else len(emulator.schema.variables)]


def _forcing_tensors(emulator: Emulator) -> dict[str, str]:
    """The forcing that each tensor carries."""
    return {f"forcing:{name}" if name in _REQUIRED else name: name for name in emulator.schema.forcings}


def _array(tensor: InputTensor, binary: io.BytesIO) -> NDArray[Any]:
    count = math.prod(tensor.shape)
    if not count:
        raise InputError(f"{tensor.name}: the tensor is empty.")
    dtype = np.dtype(tensor.datatype.lower().replace("fp", "float")).newbyteorder("<")
    size = (tensor.parameters or {}).get("binary_data_size")
    if (size is None) == (tensor.data is None):
        raise InputError(f"{tensor.name}: give either data or the parameter binary_data_size.")
    if size is None:
        return _listed(tensor, count)
    if size != count * dtype.itemsize or size > len(binary.getbuffer()) - binary.tell():
        raise InputError(f"{tensor.name}: the binary data do not fill the shape {tensor.shape} of {tensor.datatype}.")
    return np.frombuffer(binary.read(count * dtype.itemsize), dtype).reshape(tensor.shape)


def _listed(tensor: InputTensor, count: int) -> NDArray[Any]:
    try:
        array = np.array(tensor.data)
    except ValueError:
        raise InputError(f"{tensor.name}: the rows of its data differ in length.") from None
    if list(array.shape) not in ([count], tensor.shape):
        raise InputError(f"{tensor.name}: data of the shape {list(array.shape)} do not fill the shape {tensor.shape}.")
    return array.reshape(tensor.shape)


def _plain(array: NDArray[Any]) -> Any:
    return array.item() if array.size == 1 else array.squeeze().tolist()
