"""A run as a stream of its events."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from toten.run.journal import Listener
from toten.trace.events import Event, RunFinished


async def streamed(start: Callable[[Listener], Coroutine[Any, Any, object]]) -> AsyncIterator[Event]:
    """What the listener of some work hears. The last event has the work's `result`, and leaving early cancels it."""
    events: asyncio.Queue[Event | None] = asyncio.Queue()
    running = asyncio.create_task(start(events.put_nowait))
    running.add_done_callback(lambda _: events.put_nowait(None))
    finished: Event | None = None
    try:
        while event := await events.get():
            if isinstance(event, RunFinished):
                finished = event  # it may not be the last: a session's turn that overflows is resumed
            else:
                yield event
        result = await running
        if finished:
            yield finished.model_copy(update={"result": result})
    finally:
        running.cancel()
        await asyncio.wait([running])
