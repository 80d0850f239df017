"""Events as structlog lines on the standard `toten` logger. They hold no goals, arguments or results."""

import logging
import sys
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from toten.trace import events as ev

LOGGER = logging.getLogger("toten")
LOGGER.addHandler(logging.NullHandler())

_FIELDS = ("address", "model", "tool", "outcome", "by", "status", "seconds")
_PHASES = {"plan": "planner", "critic": "critic"}


def logs_events() -> bool:
    return LOGGER.isEnabledFor(logging.INFO)


def log_event(event: ev.Event) -> None:
    """Log a stored event at INFO."""
    if logs_events():
        fields = {name: vars(event)[name] for name in _FIELDS if vars(event).get(name)}
        _logger().info(event.type, **_binding(event), **fields)


def log_warning(message: str, correlation_id: str, **fields: object) -> None:
    """Log something that the caller may want to mend."""
    _logger().warning(message, correlation_id=correlation_id, **fields)


def bound_for_tools(run_id: str, correlation_id: str) -> AbstractContextManager[object]:
    """Put the run's ids on the lines that the user's own code logs with structlog, if it uses structlog."""
    if "structlog" not in sys.modules:
        return nullcontext()
    from structlog.contextvars import bound_contextvars

    return bound_contextvars(correlation_id=correlation_id, run_id=run_id)


def _binding(event: ev.Event) -> dict[str, object]:
    iteration = event.iteration
    phase = _PHASES.get([*event.address.split("/"), ""][1], "actor") if iteration else "run"
    return {"correlation_id": event.correlation_id, "run_id": event.run_id, "iteration": iteration, "phase": phase}


@cache
def _logger() -> Any:
    import structlog  # slow to import, and most runs log nothing

    return structlog.wrap_logger(
        LOGGER,
        processors=[structlog.processors.LogfmtRenderer(key_order=["event", "correlation_id"])],
        wrapper_class=structlog.stdlib.BoundLogger,
        context_class=dict,
    ).bind()
