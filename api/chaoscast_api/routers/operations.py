"""The service's version, limits and metrics."""

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from chaoscast_api.service import VERSION, Serving
from chaoscast_api.shapes.common import Answer
from chaoscast_registry.keys import Scope

router = APIRouter(tags=["service"])


class About(Answer):
    version: str
    keys: bool
    """Whether requests need a key."""
    scope: Scope
    """What this request's sender may do."""
    limits: dict[str, float]


@router.get("/v1/service")
async def describe_service(request: Request, service: Serving) -> About:
    key = request.scope["key"]
    return About(version=VERSION, keys=bool(key), scope=key.scope if key else "write", limits=dict(service.limits))


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(service: Serving) -> PlainTextResponse:
    """For Prometheus. With keys on, give it a read key."""
    return PlainTextResponse(service.metrics.exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
