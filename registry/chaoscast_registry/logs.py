"""Structured logs on standard error, for every process of a service."""

import logging
import sys
import traceback
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

from chaoscast_registry.settings import Settings


def configure_logging(settings: Settings) -> None:
    """Lines carry whatever `structlog.contextvars` has bound, such as `request_id` and `job_id`."""
    common: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        _summarise_exception,
    ]
    structlog.configure(
        processors=[*common, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=lambda *_: logging.getLogger("chaoscast"),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    render: Processor = structlog.processors.JSONRenderer()
    if settings.log_format == "text":
        render = structlog.dev.ConsoleRenderer(colors=False, repr_native_str=False)
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(render, foreign_pre_chain=common))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("chaoscast").setLevel(logging.INFO)


def _summarise_exception(_: Any, __: str, event: EventDict) -> EventDict:
    """An exception's type and where it was raised. Its message and traceback may hold secrets, data or paths."""
    raised = event.pop("exc_info", None)
    error = sys.exception() if raised is True else raised[1] if isinstance(raised, tuple) else raised
    if isinstance(error, BaseException):
        frames = [f"{frame.f_globals.get('__name__')}:{line}" for frame, line in traceback.walk_tb(error.__traceback__)]
        ours = [frame for frame in frames if frame.startswith("chaoscast")]
        event.update(exception_type=type(error).__name__, raised_at=(ours or frames or ["unknown"])[-1])
    return event
