"""The messages of the Open Inference Protocol, version 2."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field, StrictFloat

from chaoscast_api.shapes.common import Answer
from chaoscast_emulators.base import Strict

Datatype: TypeAlias = Literal[
    "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64", "FP16", "FP32", "FP64"
]
Numbers: TypeAlias = Annotated[list[StrictFloat], Field(fail_fast=True)]
Parameters: TypeAlias = dict[str, bool | int | float | str]


class InputTensor(Strict):
    name: str
    shape: list[Annotated[int, Field(ge=0, le=10**9)]] = Field(max_length=8)
    datatype: Datatype
    parameters: Parameters | None = None
    data: Numbers | Annotated[list[Numbers], Field(fail_fast=True)] | None = None
    """In row-major order, flat or nested. A tensor with the parameter `binary_data_size` has none."""


class WantedOutput(Strict):
    name: Literal["states", "lower", "upper"]
    parameters: Parameters | None = None


class InferenceRequest(Strict, extra="ignore"):
    """The protocol allows further fields, such as the `model_name` that KServe's client sends."""

    id: str | None = None
    parameters: Parameters | None = None
    """`time` is that of the last history row."""
    inputs: list[InputTensor]
    outputs: list[WantedOutput] | None = Field(None, max_length=3)


class TensorDescription(Answer):
    name: str
    datatype: Datatype
    shape: list[int]
    """-1 stands for any length."""


class OutputTensor(TensorDescription):
    parameters: Parameters | None = None
    data: list[float | None] | None = None


class InferenceResponse(Answer):
    model_name: str
    model_version: str
    id: str | None = None
    parameters: Parameters
    """`trusted_steps`, and `warnings` as a JSON string."""
    outputs: list[OutputTensor]


class ModelMetadata(Answer):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorDescription]
    outputs: list[TensorDescription]


class ServerMetadata(Answer):
    name: str
    version: str
    extensions: list[str]


class InferenceError(Answer):
    error: str
