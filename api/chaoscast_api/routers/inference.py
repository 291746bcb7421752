"""The Open Inference Protocol, version 2. Its health routes are the service's probes."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from chaoscast_api import openapi, tensors
from chaoscast_api.encoding import BINARY
from chaoscast_api.errors import Refusal
from chaoscast_api.forecasting import Forecaster
from chaoscast_api.service import VERSION, Service, Serving, service_of
from chaoscast_api.shapes.common import Name, Ref
from chaoscast_api.shapes.inference import InferenceRequest, InferenceResponse, ModelMetadata, ServerMetadata
from chaoscast_api.thread_pools import Computation

router = APIRouter(prefix="/v2", tags=["open inference protocol"])

Version = Annotated[str, Path(description="A version's number, or an alias.", examples=["1"])]

_MOST_VERSIONS = 1000
_INPUTS = [
    {"name": "history", "shape": [1, 3], "datatype": "FP64", "data": [1.0, 1.0, 20.0]},
    {"name": "steps", "shape": [1], "datatype": "INT64", "data": [100]},
]
_BODY = openapi.own_body(InferenceRequest, plain={"id": "7", "inputs": _INPUTS})
_BINARY = openapi.files(BINARY)


@router.post("/models/{ref}/infer", response_model=InferenceResponse, responses=_BINARY, openapi_extra=_BODY)
async def infer(ref: Ref, request: Request) -> Response:
    """A forecast: `history`, `steps` and a tensor for each forcing in; `states`, `lower` and `upper` out."""
    service = service_of(request)
    if request.headers.get("content-encoding", "identity") != "identity":
        raise Refusal(415, "Content-Encoding: send the body without compression.")
    content = await request.body()

    def prepare() -> Computation[Response]:
        asked, arrays = tensors.read_request(content, request.headers.get(tensors.JSON_LENGTH))
        forecaster = Forecaster.of(service, ref)
        wanted = tensors.as_forecast(asked, arrays, forecaster.emulator)
        return forecaster.one(wanted, lambda fields: tensors.write_response(asked, fields))

    return await service.pools.compute(prepare, len(content))


@router.post(
    "/models/{name}/versions/{version}/infer", response_model=InferenceResponse, responses=_BINARY, openapi_extra=_BODY
)
async def infer_with_version(name: Name, version: Version, request: Request) -> Response:
    return await infer(f"{name}@{version}", request)


@router.get("")
@router.get("/", include_in_schema=False)  # as the protocol's own OpenAPI document spells it
async def get_server_metadata() -> ServerMetadata:
    return ServerMetadata(name="chaoscast", version=VERSION, extensions=["binary_tensor_data"])


@router.get("/health/live")
async def check_live() -> dict[str, bool]:
    return {"live": True}


@router.get("/health/ready")
async def check_ready(service: Serving) -> dict[str, bool]:
    """503 while the database does not answer, or the array store refuses the service or has never answered."""
    await service.keys.keyring(max_age=0)
    await service.store_check.require()
    return {"ready": True}


@router.get("/models/{ref}")
def get_model_metadata(ref: Ref, service: Serving) -> ModelMetadata:
    return _metadata(service, ref)


@router.get("/models/{name}/versions/{version}")
def get_version_metadata(name: Name, version: Version, service: Serving) -> ModelMetadata:
    return _metadata(service, f"{name}@{version}")


@router.get("/models/{ref}/ready")
def check_model_ready(ref: Ref, service: Serving) -> dict[str, str | bool]:
    resolved, _ = service.models.get(ref)
    return {"name": resolved.model, "ready": True}


@router.get("/models/{name}/versions/{version}/ready")
def check_version_ready(name: Name, version: Version, service: Serving) -> dict[str, str | bool]:
    return check_model_ready(f"{name}@{version}", service)


def _metadata(service: Service, ref: str) -> ModelMetadata:
    resolved, emulator = service.models.get(ref)
    versions = service.registry.models.versions(resolved.model, _MOST_VERSIONS).items
    return ModelMetadata(
        name=resolved.model,
        versions=[str(each.version) for each in reversed(versions)],
        platform=f"chaoscast_{emulator.spec.family}",
        inputs=tensors.describe_inputs(emulator),
        outputs=tensors.describe_outputs(emulator),
    )
