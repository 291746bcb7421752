"""What the OpenAPI document needs beyond what FastAPI reads from the routes."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from chaoscast_api.encoding import JSON, NPY
from chaoscast_api.errors import PROBLEM_JSON, Problem
from chaoscast_api.shapes.inference import InferenceError

_REFERENCE = "#/components/schemas/{model}"
_UNSEEN_BY_FASTAPI: list[type[BaseModel]] = [Problem, InferenceError]
_FILE = {"schema": {"type": "string", "contentMediaType": "application/octet-stream"}}
_FAULTS = {
    "4XX": "Refused: 401 and 403 for the key, 404 for what is not there, 409 for what is in use, 413, 415 and 422 "
    "for the request (400 under /v2), and 429 when too much is waiting.",
    "5XX": "Failed: 503 while the database or the array store is away, and 507 when the storage is full.",
}


def own_body(model: type[BaseModel], *, npy: bool = False, **bodies: dict[str, Any]) -> dict[str, Any]:
    """The `openapi_extra` of a route whose body FastAPI does not read."""
    _UNSEEN_BY_FASTAPI.append(model)
    content = {JSON: {"schema": _reference(model), "examples": _named(bodies)}} | ({NPY: _FILE} if npy else {})
    return {"requestBody": {"required": True, "content": content}}


def files(*media_types: str) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route that can answer with a file."""
    return {200: {"content": dict.fromkeys(media_types, _FILE)}}


def complete(app: FastAPI) -> dict[str, Any]:
    """FastAPI's document, with this service's errors and keys. It is made when it is first asked for."""
    if app.openapi_schema is not None:
        return app.openapi_schema
    document = FastAPI.openapi(app)
    _, unseen = models_json_schema([(model, "validation") for model in _UNSEEN_BY_FASTAPI], ref_template=_REFERENCE)
    components = document["components"]
    schemas = unseen["$defs"] | components["schemas"]
    components["schemas"] = {name: schemas[name] for name in sorted(schemas) if not name.endswith("ValidationError")}
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"key": []}, {}]
    for path, operations in document["paths"].items():
        media_type, shape = (JSON, InferenceError) if path.startswith("/v2") else (PROBLEM_JSON, Problem)
        for operation in operations.values():
            operation["responses"].pop("422", None)
            _describe_events_in_version_3_1(operation["responses"].get("200", {}).get("content", {}))
            for statuses, meaning in _FAULTS.items():
                content = {media_type: {"schema": _reference(shape)}}
                operation["responses"][statuses] = {"description": meaning, "content": content}
    return document


def _describe_events_in_version_3_1(content: dict[str, Any]) -> None:
    """FastAPI writes `itemSchema`, of OpenAPI 3.2, into a document that says 3.1. Validators refuse that."""
    for media in content.values():
        if "itemSchema" in media:
            media["schema"] = media.pop("itemSchema")


def _reference(model: type[BaseModel]) -> dict[str, str]:
    return {"$ref": _REFERENCE.format(model=model.__name__)}


def _named(bodies: dict[str, dict[str, Any]]) -> dict[str, Any]:
    return {name: {"summary": name.replace("_", " ").capitalize(), "value": body} for name, body in bodies.items()}
