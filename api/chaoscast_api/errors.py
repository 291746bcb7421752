"""Every error that a request can end in, and the one place where each becomes an HTTP answer."""

import errno
import re
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any, TypeVar

import orjson
import structlog
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Scope

from chaoscast_emulators.base import InputError
from chaoscast_registry.errors import InUse, NotFound, QueueFull, StorageFull, Unavailable

log = structlog.get_logger()
Model = TypeVar("Model", bound=BaseModel)

PROBLEM_JSON = "application/problem+json"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "2"}}
_TYPE_NAME = re.compile(r"[a-z-]+\[.*\]")
_MOST_FAULTS = 3
_LONGEST_DETAIL = 1000


class Problem(BaseModel, use_attribute_docstrings=True):
    """A refusal or failure, in the form of RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    """The field at fault and the cause."""
    request_id: str
    """Finds this request in the service's log."""


class Refusal(HTTPException):
    """A fault in the use of HTTP itself. FastAPI lets only an `HTTPException` out of its reading of a body."""


class TooBusy(Exception):
    """This process holds as much of the client's work as it will."""


_STATUSES = {
    InputError: 422,
    NotFound: 404,
    InUse: 409,
    QueueFull: 429,
    TooBusy: 429,
    StorageFull: 507,
    Unavailable: 503,
}


def validated(model: type[Model], fields: Any) -> Model:
    """A request that FastAPI has not seen, refused as those that it has."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise InputError(_describe(error.errors(include_input=False, include_url=False))) from None


def answer(error: Exception, scope: Scope) -> Response:
    status, detail = _classify(error, scope)
    # A detail may quote what the user sent, which need be neither short nor valid Unicode.
    detail = detail[:_LONGEST_DETAIL].encode(errors="replace").decode()
    headers = {**_HEADERS.get(status, {}), **((isinstance(error, HTTPException) and error.headers) or {})}
    if scope["path"].split("/")[1:2] == ["v2"]:
        # The Open Inference Protocol has a shape of its own, and 400 for any bad request.
        status = 400 if status == 422 else status
        return Response(orjson.dumps({"error": detail}), status, headers, "application/json")
    problem = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, request_id=scope["request_id"])
    return Response(problem.model_dump_json(), status, headers, PROBLEM_JSON)


def _classify(error: BaseException, scope: Scope) -> tuple[int, str]:
    if any(isinstance(cause, OSError) and cause.errno == errno.ENOSPC for cause in (error, error.__cause__)):
        error = StorageFull()
    if isinstance(error, RequestValidationError):
        return 422, _describe([{**fault, "loc": fault["loc"][1:]} for fault in error.errors()])
    if isinstance(error, HTTPException):
        unrouted = {404: f"There is nothing at {scope['path']}.", 405: f"{scope['path']} takes no {scope['method']}."}
        return error.status_code, unrouted.get(error.status_code, error.detail)
    if isinstance(error, ClientDisconnect):
        return 400, "The connection closed before the request was complete."
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status, str(error)
    log.error("request failed", exc_info=error)
    return 500, f"The service failed. Its log has the cause, under the request id {scope['request_id']}."


def _describe(faults: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's findings as sentences. They never quote the input, which may be huge or hold NaN."""
    # A list whose items are all wrong is also reported as too short, which it is not.
    within = {fault["loc"][:-cut] for fault in faults[:_MOST_FAULTS] for cut in range(1, len(fault["loc"]))}
    faults = [fault for fault in faults if not (fault["type"] == "too_short" and fault["loc"] in within)]
    sentences = [*dict.fromkeys(map(_sentence, faults[:_MOST_FAULTS]))]
    if len(faults) > _MOST_FAULTS:
        sentences.append(f"And {len(faults) - _MOST_FAULTS} more.")
    return " ".join(sentences)


def _sentence(fault: Mapping[str, Any]) -> str:
    # A union adds the name of each type that it tried, such as `list[float]`.
    path = [part for part in fault["loc"] if fault["type"] == "extra_forbidden" or not _TYPE_NAME.fullmatch(str(part))]
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
    match fault["type"]:
        case "extra_forbidden":
            cause = "there is no such field"
        case "missing":
            cause = "this is required"
        case "tuple_type":
            cause = "this must be a list"
        case "union_tag_invalid":
            context = fault["ctx"]
            kind = context["discriminator"].strip("'")
            cause = f"there is no {kind} {context['tag'][:100]!r}; the choices are {context['expected_tags']}"
        case "union_tag_not_found":
            cause = f"it needs a {fault['ctx']['discriminator']}"
        case "value_error":
            cause = str(fault["ctx"]["error"])
            if not field or cause.startswith(f"{field}:"):
                return cause
        case _:
            cause = fault["msg"].replace("Tuple", "List").replace(" after validation", "")
    return f"{field or 'body'}: {cause.removesuffix('.')}."
